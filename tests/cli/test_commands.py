"""The commands, run in this process: their outputs, their options and their errors."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

import pacnet
from pacnet.cli import run_command
from tests.helpers.fixtures import skip_curves

BASIC_OPTIONS = ("--sensors", "basic")
EVOLUTION_OPTIONS = ("--population", 8, "--generations", 2)
QUICK_OPTIONS = ("--last-board", 2, *EVOLUTION_OPTIONS, *BASIC_OPTIONS)


def run_info(cli, source):
    return json.loads(cli("info", source, "--json").out)


def load_weights(path):
    return pacnet.load_agent(path).network.weights.tolist()


def test_pipeline_commands_chain_without_overwriting(cli, yard):
    assert "Next: pacnet record" in cli("evolve", "--level", yard, *QUICK_OPTIONS).out
    (directory,) = Path("runs").iterdir()
    assert f"Recording {directory / 'evolved.npz'}" in cli("record", "--games", 12).err
    cli("record", "--games", 20)
    report = cli("filter", "--moves", 50_000)
    assert f"Filtering {directory / 'recording-2.npz'}" in report.err
    assert "no-difference" in report.out
    assert f"Wrote {directory / 'finetuned.npz'}" in cli("finetune").out
    assert str(directory / "finetuned.npz") in cli("play", "--save", "last.png").err
    (summary,) = json.loads(cli("eval", "--games", 2, "--json").out)
    assert summary["agent"] == str(directory / "finetuned.npz")
    assert run_info(cli, directory / "recording.npz")["games"] == 12
    assert run_info(cli, directory / "filtered.npz")["games"] == 20


def test_train_writes_run_directory(cli, yard):
    cli("train", "-o", "out", "--level", yard, *QUICK_OPTIONS, "--rounds", 2, "--round-moves", 1000)
    assert {path.name for path in Path("out").iterdir()} == {
        "evolved.npz",
        "finetuned.npz",
        "checkpoint.npz",
        "metrics.csv",
        "generations.csv",
        "curve.png",
    }
    rows = list(csv.DictReader(Path("out/metrics.csv").read_text(encoding="utf-8").splitlines()))
    assert (rows[0]["stage"], rows[-1]["stage"], rows[-1]["step"]) == ("evolve", "finetune", "2")
    assert int(rows[-1]["simulated_moves"]) > int(rows[-1]["played_moves"]) > 0
    assert run_info(cli, "out/checkpoint.npz")["stage"] == "finetune"


def test_time_budget_prints_reproducible_budget(cli, yard):
    options = ["--level", yard, "--last-board", 2, "--population", 8, *BASIC_OPTIONS]
    status_text = cli("evolve", "-o", "a.npz", "--seconds", 0.2, *options).err
    budget_options = re.search("use (.*) in place of", status_text)[1].split()
    cli("evolve", "-o", "b.npz", *budget_options, *options)
    assert load_weights("a.npz") == load_weights("b.npz")


@pytest.fixture(scope="module")
def train_one_round(yard, tmp_path_factory):
    """A function of options that returns the weights after one round, before model selection."""

    def train(*options):
        directory = tmp_path_factory.mktemp("run")
        arguments = ["train", "-o", directory, "--level", yard, "--last-board", 1]
        arguments += [*EVOLUTION_OPTIONS, "--rounds", 1, "--round-moves", 1]
        if "--agent" not in options:
            arguments += BASIC_OPTIONS
        with pytest.MonkeyPatch.context() as patch:
            skip_curves(patch)
            assert run_command([str(argument) for argument in (*arguments, *options)]) == 0
        with np.load(directory / "checkpoint.npz") as file:
            return file["latest"].tolist()

    return train


@pytest.fixture(scope="module")
def default_weights(train_one_round):
    return train_one_round()


@pytest.mark.parametrize(
    "option",
    [
        "--population 12", "--survivors 0.5", "--elite 0", "--crossover 0", "--blend 0",
        "--mutation-rate 0.5", "--mutation-size 0.5", "--cooling 1",
    ],
)  # fmt: skip
@pytest.mark.usefixtures("no_curve")
def test_evolve_option_changes_population(cli, yard, option):
    def evolve_population(name, *options):
        base_options = ["--level", yard, "--last-board", 1, *EVOLUTION_OPTIONS, *BASIC_OPTIONS]
        cli("evolve", "-o", f"{name}.npz", *base_options, *options)
        with np.load(f"{name}.checkpoint.npz") as file:
            return file["genomes"].tolist()

    assert evolve_population("default") != evolve_population("changed", *option.split())


@pytest.mark.parametrize(
    "option",
    [
        "--seed 1",
        "--learning-rate 0.1", "--epochs 1", "--batch-size 16", "--loss squared", "--optimiser sgd",
        "--anchor 1", "--widen 5", "--horizon 5", "--with fatal", "--without routine",
        "--round-moves 200000", "--agent greedy", "--hidden 3", "--sensors basic,trapped",
    ],
)  # fmt: skip
def test_train_option_changes_weights(train_one_round, default_weights, option):
    assert train_one_round(*option.split()) != default_weights


def test_network_options_set_architecture(cli, yard):
    options = ["--hidden", "5, 3", "--activation", "tanh", "--sensors", "pellet_way,trapped"]
    cli("evolve", "-o", "a.npz", "--level", yard, *QUICK_OPTIONS, *options)
    agent = run_info(cli, "a.npz")
    assert (agent["layers"], agent["weights"]) == ([2, 5, 3, 1], 15 + 18 + 4)
    assert (agent["activations"][0], agent["sensors"]) == ("tanh", ["pellet_way", "trapped"])


@pytest.mark.parametrize(
    "option",
    [
        "--seed 1", "--level random", "--rules berkeley", "--ghosts 1", "--ghost-kind random",
        "--randomness 1", "--lives 1", "--last-board 1", "--lookahead", "--games 4",
    ],
)  # fmt: skip
def test_eval_option_changes_scores(cli, yard, option):
    def get_scores(*options):
        arguments = ["greedy", "--games", 6, "--last-board", 1 if "berkeley" in option else 2]
        if "--level" not in options:
            arguments += ["--level", yard]
        return json.loads(cli("eval", *arguments, *options, "--json").out)[0]["scores"]

    assert get_scores(*option.split()) != get_scores()


def test_eval_reports_paired_difference(cli):
    first, second = json.loads(cli("eval", "random", "greedy", "--games", 9, "--json").out)
    assert set(first) == {
        "agent", "level", "rules", "seed", "version", "games", "mean_score", "ci95", "median_score",
        "best_score", "mean_boards", "win_rate", "mean_moves", "stalled", "capped", "scores",
        "changed_rules", "board", "distinct_games", "deaths", "boards_played", "deaths_per_board",
        "cut_off", "timed_out",
    }  # fmt: skip
    assert first["mean_score"] == pytest.approx(sum(first["scores"]) / 9)
    assert second["difference"] == pytest.approx(second["mean_score"] - first["mean_score"])
    table = cli("eval", "random", "greedy", "--games", 9).out
    assert f"{second['difference']:+,.0f} (95%: +" in table


def test_eval_rejects_agents_of_different_arenas(cli, evolved):
    evolved.save("yard.npz")
    assert "--level" in cli("eval", "yard.npz", "pretrained", status=1).err
    assert "--rules" in cli("eval", "yard.npz", "pretrained", "--level", "random", status=1).err


def test_info_describes_level(cli):
    counts = {"rows": 31, "columns": 28, "pellets": 240, "power_pellets": 4, "ghosts": 4}
    assert run_info(cli, "classic") == {"kind": "level", **counts}


def test_maze_matches_generate_level(cli):
    cli("maze", "--seed", 3, "-o", "m.lay")
    assert pacnet.load_level("m.lay") == pacnet.generate_level(3) != pacnet.generate_level(0)
    assert pacnet.parse_level(cli("maze", "--rows", 20, "--columns", 60).out).shape == (19, 60)


def test_filter_and_finetune_work_outside_run_directory(cli, recording):
    recording.save("mine.npz")
    report = json.loads(cli("filter", "mine.npz", "--moves", 20_000, "--json").out)
    assert report["output"] == "mine-filtered.npz"
    assert report["kept"] + sum(report["dropped"].values()) == report["moves"] == recording.moves
    cli("filter", "mine.npz", "--moves", 20_000, "--agent", "greedy", "-o", "other.npz")
    assert pacnet.load_recording("other.npz").judge.sensors == pacnet.load_agent("greedy").sensors
    options = ["--from-scratch", "--hidden", 4, "--epochs", 2, "-o", "new.npz"]
    assert "Agreement on held-out games" in cli("finetune", "mine.npz", "other.npz", *options).out
    assert run_info(cli, "new.npz")["layers"][1:] == [4, 1]


def test_record_lookahead_changes_games(cli, yard):
    arguments = ["record", "greedy", "--level", yard, "--last-board", 1, "--games", 3]
    cli(*arguments, "-o", "plain.npz")
    cli(*arguments, "-o", "searched.npz", "--lookahead")
    assert run_info(cli, "plain.npz")["moves"] != run_info(cli, "searched.npz")["moves"]


def test_eval_warns_about_unused_ghost_starts(cli):
    Path("five.lay").write_text("%%%%%%%%%%\n%P..GGGGG%\n%%%%%%%%%%\n", encoding="utf-8")
    arguments = ["eval", "greedy", "--level", "five.lay", "--rules", "berkeley"]
    assert "the first 4 play" in cli(*arguments).err
    assert "play" not in cli(*arguments, "--ghosts", 5).err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evolve --population 0", "population must be"),
        ("evolve --population 1000000000", "population must be"),
        ("evolve --generations -1", "must be an integer"),
        ("evolve --seconds nan", "seconds must be"),
        ("evolve --seed -1", "seed must be"),
        ("evolve --workers 0", "workers must be"),
        ("evolve --hidden 9999", "size must be"),
        ("evolve --hidden big", "sizes such as"),
        ("evolve --sensors pelet", "did you mean pellet"),
        ("evolve --level clasic", "did you mean classic"),
        ("evolve --agent greedy --hidden 4", "--hidden is for a new network"),
        ("evolve --resume nothing.npz", "nothing to resume"),
        ("evolve --resume a.npz --seed 1", "--seed cannot change"),
        ("evolve -o existing.npz", "--force"),
        ("evolve -o existing.npz/a.npz", "cannot write"),
        ("evolve --plugin no_such_module", "cannot import plugin"),
        ("evolve --activation tanh", "--activation is for hidden layers"),
        ("evolve --force", "--force is for -o"),
        ("evolve --mutation-rate 0 --cooling 1", "--cooling does nothing"),
        ("evolve --blend 1 --crossover 0.5", "--crossover does nothing"),
        ("evolve --survivors 0 --blend 0.1", "--blend does nothing"),
        ("evolve --resume existing.npz", "not a pacnet file"),
        ("train --with idle --without idle", "idle"),
        ("train --without blunder --without no-difference --horizon 9", "--horizon is for the"),
        ("train --without blunder --without no-difference --anchor 1", "--anchor is for the"),
        ("train -o existing.npz --force", "cannot write"),
        ("finetune r.npz --imitate --anchor 1", "--anchor does not go"),
        ("finetune r.npz --from-scratch --widen 8", "--widen does not go"),
        ("finetune r.npz --from-scratch --hidden 0 --activation tanh", "for hidden layers"),
        ("finetune r.npz --hidden 4", "--hidden is for --from-scratch"),
        ("train --rounds 0", "must be an integer"),
        ("train --without nonsense", "unknown filter rule"),
        ("train --rules berkeley --ghost-kind arcade", "random or directional"),
        ("record", "no run yet"),
        ("record greedy --games 0", "games must be"),
        ("record greedy --speed 2", "--speed is for --human"),
        ("record greedy -o existing.npz", "--force"),
        ("filter existing.npz", "not a pacnet file"),
        ("finetune missing.npz", "cannot read"),
        ("eval gredy", "did you mean greedy"),
        ("eval --games x", "not a valid integer"),
        ("eval --ghosts 9", "ghosts must be"),
        ("info existing.npz", "not a pacnet file"),
        ("maze --rows 3", "rows must be"),
        ("fly", "No such command"),
    ],
)
def test_invalid_input_prints_one_line_and_writes_nothing(cli, capsys, command, message):
    Path("existing.npz").write_bytes(b"mine")
    assert run_command(command.split()) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    files = [(path.name, path.read_bytes()) for path in Path().rglob("*") if path.is_file()]
    assert files == [("existing.npz", b"mine")]


def test_force_overwrites_output(cli):
    Path("existing.npz").write_bytes(b"mine")
    cli("record", "random", "--games", 1, "-o", "existing.npz", "--force")
    assert run_info(cli, "existing.npz")["games"] == 1
