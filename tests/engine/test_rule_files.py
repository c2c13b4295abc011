"""Rules as data: rules files, `--set`, serialization and new rule sets."""

import json
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import pacnet
from pacnet import PacnetError, Rules
from pacnet.engine.arena import Arena
from pacnet.engine.rule_files import format_rules, load_rules, parse_settings
from pacnet.engine.rule_sets import RULE_SETS
from pacnet.engine.rules import FIELDS, Board


def load_rules_text(tmp_path, text):
    (tmp_path / "r.toml").write_bytes(text.encode())
    return load_rules(tmp_path / "r.toml")


UNUSUAL_CHANGES = {
    "lives": 5,
    "boards.blue_seconds": [2.5, 1],
    "schedule": [[1, 2], []],
    "prices.death": 2e4,
}


@pytest.mark.parametrize("rules", [Rules(), Rules("berkeley"), Rules().changed(UNUSUAL_CHANGES)])
def test_rules_round_trip_through_toml_and_json(tmp_path, rules):
    assert load_rules_text(tmp_path, format_rules(rules)) == rules
    assert load_rules_text(tmp_path, "\ufeff" + format_rules(rules).replace("\n", "\r\n")) == rules
    assert Rules.from_json(json.loads(json.dumps(rules.to_json()))) == rules


def test_rules_file_gives_base_and_changes(tmp_path):
    rules = load_rules_text(tmp_path, 'base = "berkeley"\nghosts = 2\n[prices]\ndeath = 100')
    assert rules == Rules.from_rule_set("berkeley", **{"ghosts": 2, "prices.death": 100})
    assert rules.get_changes() == {"ghosts": 2, "prices.death": 100}
    assert rules.describe() == "berkeley rules with ghosts=2"


def test_board_table_repeats_last_entry():
    rules = Rules().changed(parse_settings(["boards.ghost_speed=40", "boards.flashes=[1,2]"]))
    assert {board.ghost_speed for board in rules.boards} == {40}
    assert [board.flashes for board in rules.boards[:4]] == [1, 2, 2, 2]
    assert rules.describe() == "arcade rules with boards.ghost_speed=40, other boards.flashes"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lifes = 2", "unknown rule 'lifes': did you mean lives"),
        ("ghost_speed = 40", "did you mean boards.ghost_speed"),
        ("lives = 100", "lives must be .* from 1 to 99"),
        ("[prices]\ndeath = -1", "prices.death must be"),
        ("[prices]\nlives = 2", "lives belongs above"),
        ("wraps = 1", "wraps must be true or false"),
        ("fruit_dots = [1]", "fruit_dots must be a list of 2"),
        ("fruit_seconds = [9, 1]", "minimum first"),
        ("own_dots = [[1, 2]]", "each entry of own_dots"),
        ('base = "arcad"', "did you mean arcade"),
        ('base = "berkeley"\nextra_life = 5', "extra_life has no effect unless turns = false"),
        ("scared_moves = 5", "scared_moves has no effect unless turns = true"),
        ("", "no rules in it"),
        ("lives: 2", r"line 1, column 6"),
    ],
)
def test_load_rules_names_invalid_field(tmp_path, text, message):
    with pytest.raises(PacnetError, match=rf"r\.toml: .*{message}"):
        load_rules_text(tmp_path, text)


def test_format_1_rules_get_original_values():
    rules = Rules.from_json({"name": "berkeley", "ghosts": 2})
    assert (rules.turns, rules.wraps, rules.prices.death) == (True, False, 3500)


def test_rules_command_output_is_valid_input(cli):
    Path("slow.toml").write_text(cli("rules", "--set", "boards.ghost_speed=40").out, "utf-8")

    def evaluate_scores(*options):
        printed = cli("eval", "greedy", "--games", 3, "--last-board", 1, "--json", *options)
        return json.loads(printed.out)[0]["scores"]

    file_scores = evaluate_scores("--rules", "slow.toml")
    assert file_scores == evaluate_scores("--set", "boards.ghost_speed=40") != evaluate_scores()
    assert "set twice" in cli("eval", "--lives", 2, "--set", "lives=3", status=1).err
    assert "lives=5" in cli("rules", "--set", "lives", status=1).err


def test_new_rule_set_needs_no_code(monkeypatch, tmp_path, yard):
    third = RULE_SETS["berkeley"] | {"wraps": True, "power_needed": True, "move_points": 0}
    monkeypatch.setitem(RULE_SETS, "third", third)
    pacnet.record("greedy", 2, level=yard, rules="third").save(tmp_path / "r.npz")
    recording = pacnet.load_recording(tmp_path / "r.npz")
    assert recording.arena.rules.describe() == "third rules"
    assert recording.game(0).states["pellets"][0] == len(pacnet.new_game(yard).pellets)
    env = gymnasium.make("pacnet.gym:PacNet-v0", level=yard, rules="third", observation="pixels")
    env.reset(seed=0)
    assert env.step(1)[1] == 10


def test_manual_lists_every_field():
    manual = (Path(__file__).parents[2] / "docs" / "rules.md").read_text("utf-8")
    assert not [name for name in FIELDS if f"`{name}`" not in manual]


def test_docstrings_list_every_field():
    docstrings = {"": Rules.__doc__, "boards": Board.__doc__, "prices": pacnet.Prices.__doc__}
    for name in FIELDS:
        section, _, key = name.rpartition(".")
        assert f"\n    {key}: " in docstrings[section]


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("ghost_kind=[path,line]", ["path", "line"]),
        ("ghost_kind=[ Path, 'line', \"random\" ]", ["path", "line", "random"]),
        ("randomness=[.1,0.5,1e-2]", [0.1, 0.5, 0.01]),
        ("extra_life=20_000", 20_000),
        ("eyes=False", False),
        ("prices.death=derived", "derived"),
    ],
)
def test_parse_settings_reads_unquoted_values(setting, expected):
    assert list(parse_settings([setting]).values()) == [expected]


@pytest.mark.parametrize(
    ("name", "value", "other_value"),
    [("lives", "2", "3"), ("extra_life", "5000", "6000"), ("ghost_kind", "[path,line]", "path")],
)
def test_parse_settings_compares_repeated_field_by_value(name, value, other_value):
    setting = f"{name}={value}"
    assert parse_settings([setting, setting]) == parse_settings([setting])
    with pytest.raises(PacnetError, match="set twice"):
        parse_settings([setting, f"{name}={other_value}"])


@pytest.mark.parametrize("number", ["9" * 4301, "0x" + "f" * 4301], ids=["decimal", "hexadecimal"])
def test_rules_command_rejects_long_integer_in_one_line(cli, number):
    Path("long.toml").write_text(f"lives = {number}", "utf-8")
    for arguments in (["long.toml"], ["--set", f"lives={number}"]):
        assert cli("rules", *arguments, status=1).err.count("\n") == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [("schedule", []), ("schedule", [7, 20]), ("idle_seconds", 2), ("own_dots", [0, 0, 5, 9])],
)
def test_rules_constructor_accepts_file_values(tmp_path, name, value):
    assert Rules(**{name: value}) == load_rules_text(tmp_path, f"{name} = {value}") != Rules()


def test_rules_accept_arrays_and_integral_floats():
    rules = Rules(fruit_dots=np.array([5, 9]), extra_life=2e4, eyes=np.False_)
    expected = Rules(fruit_dots=(5, 9), extra_life=20_000, eyes=False)
    assert json.dumps(rules.to_json()) == json.dumps(expected.to_json())


@pytest.mark.parametrize(("fruit_dots", "has_fruit"), [([], False), ([70, 170], True)])
def test_empty_fruit_dots_give_no_fruit(tmp_path, fruit_dots, has_fruit):
    rules = Rules(fruit_dots=fruit_dots, ghosts=0, last_board=1)
    assert load_rules_text(tmp_path, format_rules(rules)) == rules
    game = pacnet.new_game("small", rules=rules)
    agent = pacnet.load_agent("greedy")
    fruit_appeared = False
    fruit_was_due = False
    while not game.over:
        fruit_was_due |= game.sensors("fruit_due").any()
        game.step(agent.act(game))
        fruit_appeared |= game.batch.states[0].fruit > 0
    assert game.ending == pacnet.Ending.WON
    assert fruit_appeared == fruit_was_due == has_fruit


def test_format_rules_omits_ineffective_field(tmp_path):
    text = format_rules(Rules(ghost_kind="random", randomness=0.5))
    assert load_rules_text(tmp_path, text) == Rules(ghost_kind="random")


def test_rules_are_read_from_run_directory(cli):
    rules = Rules(lives=7, last_board=1)
    agent = replace(pacnet.load_agent("greedy"), arena=Arena.from_sources("tiny", rules))
    for directory in ("run", "berkeley"):
        Path(directory).mkdir()
        agent.save(f"{directory}/evolved.npz")
    assert "lives = 7" in cli("rules", "run").out
    assert 'base = "berkeley"' in cli("rules", "berkeley").out
    for source in ("run", "run/evolved.npz"):
        assert pacnet.new_game("tiny", rules=source).lives == 7
        assert "lives=7" in cli("eval", "random", "--games", 2, "--rules", source).out


def test_rules_file_with_more_ghosts_than_starts_is_reported(cli):
    Path("many.toml").write_text("ghosts = 7", "utf-8")
    printed = cli("eval", "random", "--games", 2, "--level", "tiny", "--rules", "many.toml")
    assert "tiny has starts for only" in printed.out + printed.err


def test_load_rules_names_file_of_another_kind(yard):
    with pytest.raises(PacnetError, match="this is a level, not a rules file"):
        load_rules(yard)
