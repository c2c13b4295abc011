"""The options and the printed reports of record, filter, eval, play and info."""

import json
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pacnet
from pacnet import Output, play
from pacnet.formatting import Table
from tests.helpers.fixtures import STORED_DIRECTORY, list_distinct_scores

FILTER_BUDGET = ("--moves", 20_000)


def get_max_line_width(text):
    return max(map(len, text.splitlines()))


def test_board_option_sets_first_board(cli, yard):
    arguments = ["greedy", "--level", yard, "--ghosts", 0, "--last-board", 6, "--board", 5]
    (result,) = json.loads(cli("eval", *arguments, "--games", 2, "--json").out)
    assert (result["board"], result["mean_boards"], result["capped"]) == (5, 2, 2)
    assert "from board 5" in " ".join(cli("eval", *arguments, "--games", 2).out.split())
    cli("record", *arguments, "--games", 1, "-o", "r.npz")
    assert set(pacnet.load_recording("r.npz").game(0).states["board"]) == {5, 6}
    for board in (1, 13):
        cli("play", "greedy", "--board", board, "--save", f"{board}.png", "--seconds", 0)
    assert Path("1.png").read_bytes() != Path("13.png").read_bytes()


def test_summary_counts_deaths_per_board_played(yard):
    rules = pacnet.Rules(lives=2, stall_moves=0)
    stationary = pacnet.evaluate(lambda game: 4, 3, level=yard, rules=rules).summary()
    assert [stationary[key] for key in ("deaths", "boards_played", "deaths_per_board")] == [6, 3, 2]
    won = pacnet.evaluate(
        "greedy", 3, level=yard, rules=pacnet.Rules.from_rule_set("berkeley", ghosts=0)
    )
    assert [won.summary()[key] for key in ("capped", "boards_played", "deaths")] == [3, 3, 0]


def test_reports_name_changed_rules(cli):
    arguments = ["greedy", "--games", 2, "--lives", 1, "--randomness", 0.5]
    changes = {"randomness": 0.5, "lives": 1}
    outputs = [
        cli("eval", *arguments),
        cli("record", *arguments, "-o", "r.npz"),
        cli("filter", "r.npz", *FILTER_BUDGET),
    ]
    assert all("arcade rules with randomness=0.5, lives=1" in output.out for output in outputs)
    assert "randomness 0.5, lives 1" in cli("info", "r.npz").out
    assert json.loads(cli("eval", *arguments, "--json").out)[0]["changed_rules"] == changes
    assert json.loads(cli("info", "r.npz", "--json").out)["changed_rules"] == changes
    evolution_options = ["--last-board", 1, "--generations", 1, "--population", 4]
    cli("evolve", "-o", "e.npz", "--lives", 1, *evolution_options)
    assert all("lives 1" in cli("info", name).out for name in ("e.npz", "e.checkpoint.npz"))
    assert json.loads(cli("info", "greedy", "--json").out)["changed_rules"] == {}


def test_eval_reports_repeated_games(cli):
    arguments = ["eval", "greedy", "--games", 6, "--last-board", 1]
    assert "only 1 distinct" in " ".join(cli(*arguments, "--ghosts", 0).out.split())
    assert "distinct" not in cli(*arguments).out


def test_eval_uses_terminal_width(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "160")
    name = "an-agent-with-a-name-as-long-as-a-path.npz"
    pacnet.load_agent("greedy").save(name)
    lines = cli("eval", name, "--games", 2, "--level", "tiny").out.splitlines()
    assert len(lines) == 4  # the caption, the header, the row and its note
    assert lines[2].startswith(name)
    assert 80 < len(lines[2]) <= 160


def test_table_splits_columns_in_narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    table = Table("caption", [["name", "first", "second", "third"], ["a", "1", "2", "3"]])
    expected = [
        "caption",
        "name  first  second",
        "a         1       2",
        "name  third",
        "a         3",
    ]
    assert str(table).splitlines() == expected


def test_eval_accepts_agents_that_differ_only_in_prices(cli, evolved):
    evolved.save("a.npz")
    replace(evolved, arena=evolved.arena.changed(**{"prices.death": 5})).save("b.npz")
    first, second = json.loads(cli("eval", "a.npz", "b.npz", "--games", 2, "--json").out)
    assert first["scores"] == second["scores"]


def test_eval_checks_all_plugins_before_playing(cli):
    pacnet.Agent(pacnet.Network([1, 1]), ("unregistered",)).save("a.npz")
    output = cli("eval", "greedy", "a.npz", "--games", 2, status=1)
    assert "--plugin" in output.err
    assert not output.out


def test_info_marks_inert_sensors(cli):
    pacnet.Agent(pacnet.Network([2, 1], weights=[9, 1, 0]), ("crowd", "pellet")).save("a.npz")
    lines = [" ".join(line.split()) for line in cli("info", "a.npz").out.splitlines()]
    assert lines[-3:] == ["no effect crowd", "score +9 crowd (no effect)", "+1 pellet"]
    assert json.loads(cli("info", "a.npz", "--json").out)["inert_sensors"] == ["crowd"]


def test_info_gives_interval_of_recording_score(cli, recording):
    recording.save("r.npz")
    margin = 2.045 * np.std(recording.scores, ddof=1) / 30**0.5  # Student's t for 30 games
    low, high = json.loads(cli("info", "r.npz", "--json").out)["ci95"]
    assert (high - low) / 2 == pytest.approx(margin, rel=1e-3)
    assert f"(95%: {low:,.0f} to {high:,.0f})" in cli("info", "r.npz").out


def test_reports_fit_80_columns(cli, recording, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    name = "an-agent-with-a-name-as-long-as-a-path.npz"
    pacnet.load_agent("greedy").save(name)
    high_score_options = ["--ghosts", 0, "--set", "pellet_points=500", "--last-board", 30]
    table = cli("eval", name, "greedy", "--games", 2, *high_score_options).out
    assert get_max_line_width(table) <= 80
    assert "deaths/board" in table
    pacnet.record("greedy", 2).save("r.npz")
    assert get_max_line_width(cli("filter", "r.npz", *FILTER_BUDGET).out) <= 80
    assert get_max_line_width(cli("info", "pretrained").out) <= 80


def test_filter_merges_recordings_without_duplicates(cli, evolved, filtered):
    Path("mine").mkdir()
    filtered.save("mine/b.npz")
    evolved.save("mine/agent.npz")
    first = pacnet.record(evolved, 3, output="mine/a.npz")  # the first three of the same games
    others = pacnet.record(evolved, 2, seed=9, output="mine/c.npz")
    output = cli("filter", "mine", *FILTER_BUDGET).out
    assert "pacnet finetune mine/filtered.npz" in output.replace("\\", "/")
    merged = pacnet.load_recording("mine/filtered.npz")
    assert (merged.scores, merged.unjudged) == (list_distinct_scores(filtered, others), 0)
    cli("filter", "mine/a.npz", "mine/c.npz", "mine/a.npz", "-o", "two.npz", *FILTER_BUDGET)
    assert pacnet.load_recording("two.npz").games == len(list_distinct_scores(first, others)) > 3
    pacnet.record(evolved, 1, rules="arcade", output="mine/d.npz")
    assert "differ in rules" in cli("filter", "mine", status=1).err


def test_api_default_outputs_match_commands(cli, evolved):
    Path("runs/one").mkdir(parents=True)
    evolved.save("runs/one/evolved.npz")
    stages = set()

    def add_stage(stage, fraction, message):
        stages.add(stage)

    pacnet.record(games=2, lookahead=True, output=Output(), progress=add_stage)
    pacnet.filter_moves(
        settings=pacnet.FilterSettings(moves=9999), output=Output(), progress=add_stage
    )
    assert pacnet.evaluate(games=2, progress=add_stage).arena == evolved.arena
    play(save="game.png", seconds=0)
    names = {path.name for path in Path("runs/one").iterdir()}
    assert names == {"evolved.npz", "recording.npz", "filtered.npz"}
    assert stages == {"record", "filter", "eval"}
    assert Path("game.png").exists()


@pytest.mark.parametrize(
    ("command", "next_options"),
    [
        ("record greedy --games 1 -o ./-a.npz", "--moves 9999"),
        ("maze -o ./small", "--save a.png --seconds 0"),
        ("maze -o ./random", "--save a.png --seconds 0"),
        ("edit greedy --save -o ./pretrained", "--generations 1 --population 4 --last-board 1"),
    ],
)
def test_suggested_command_finds_output(cli, command, next_options):
    next_command = cli(*command.split()).out.partition("Next: pacnet")[2]
    arguments = shlex.split(next_command.replace("\\", "/"))
    assert arguments[-1] == command.split()[-1]
    cli(*arguments, *next_options.split())


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("filter r.npz --with idle --without idle", "both"),
        ("filter r.npz --without blunder --without no-difference --moves 9", "--moves is for"),
        ("filter r.npz --without blunder --without no-difference --agent greedy", "--agent is"),
        ("filter r.npz --without blunder --without no-difference --horizon 9", "--horizon is"),
        ("filter r.npz --force", "--force is for -o"),
        ("filter empty", "no recording in empty"),
        ("record greedy --force", "--force is for -o"),
        ("record greedy --level random --games 1000000", "games must be"),
        ("record greedy --board 0", "board must be"),
        ("eval greedy --board 3 --last-board 2", "board must be"),
        ("eval greedy --set prices.death=5", "prices.death has no effect"),
        ("play r.npz --board 2 --save a.png", "--board cannot change"),
        ("play r.npz --set lives=1 --save a.png", "--set cannot change"),
        ("maze --force", "--force is for -o"),
        ("edit greedy --save --seed 1", "--seed is for"),
    ],
)
def test_commands_reject_ineffective_options(cli, command, message):
    shutil.copy(STORED_DIRECTORY / "recording-1.npz", "r.npz")
    Path("empty").mkdir()
    (line,) = cli(*command.split(), status=1).err.splitlines()
    assert message in line
    assert [path.name for path in Path().rglob("*") if path.is_file()] == ["r.npz"]


def test_record_writes_into_given_run_directory(cli, evolved):
    Path("mine").mkdir()
    evolved.save("mine/evolved.npz")
    cli("record", "mine", "--games", 1)
    assert pacnet.load_recording("mine/recording.npz").games == 1


@pytest.mark.parametrize("command", ["record a.npz", "filter r.npz --agent a.npz"])
def test_recording_commands_never_overwrite_their_agent(cli, evolved, recording, command):
    evolved.save("a.npz")
    recording.save("r.npz")
    expected = Path("a.npz").read_bytes()
    assert "agent" in cli(*command.split(), "-o", "a.npz", "--force", status=1).err
    assert Path("a.npz").read_bytes() == expected


def test_edit_seed_initializes_new_neurons(cli):
    for seed in (1, 2):
        cli("edit", "pretrained", "--add-neurons", 1, 2, "--seed", seed, "-o", f"{seed}.npz")
    assert Path("1.npz").read_bytes() != Path("2.npz").read_bytes()
