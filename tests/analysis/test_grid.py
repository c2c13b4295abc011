"""`grid`, from the command line and from Python."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pacnet
from pacnet import PacnetError, compare, grid
from pacnet.cli.grid import parse_vary_options
from tests.helpers.experiments import (
    ONE_LIFE_OPTIONS,
    ONE_LIFE_RULES,
    TINY_OPTIONS,
    evolve_tiny,
    interrupt_at_generation,
    list_labels_and_seed_counts,
)
from tests.helpers.fixtures import BASIC_AGENT

BUDGET_OPTIONS = ("--generations", 2, "--games", 4)
TINY_ARENA = {"level": "tiny", "rules": ONE_LIFE_RULES}
TINY_TRAINING = {**TINY_ARENA, "agent": BASIC_AGENT, "population": 4}


@pytest.fixture
def no_plot(monkeypatch, no_curve):
    monkeypatch.setattr(pacnet.Comparison, "save", lambda self, path: None)


@pytest.mark.parametrize("vary", [{"pellet_points": range(1, 13)}, {"population": range(4, 16)}])
def test_large_grid_has_one_table_and_small_figure(vary):
    comparison = grid(
        pacnet.evolve, vary, 1, agent="greedy", generations=1, games=2, workers=1, **TINY_ARENA
    )
    figure = comparison.figure()
    assert all(figure.get_size_inches() * figure.dpi <= (1366, 768))
    ((name, values),) = vary.items()
    tick_labels = [label.get_text() for label in figure.axes[1].get_yticklabels()]
    assert tick_labels == [f"{name}={value}" for value in values]
    assert repr(comparison).count("95% +/-") == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("my maze.lay,b.lay", ["my maze.lay", "b.lay"]),
        ("my maze.lay", ["my maze.lay"]),
        ("a.lay b.lay", ["a.lay", "b.lay"]),
        ('"x y.lay" "a,b.lay"', ["x y.lay", "a,b.lay"]),
        ("8, 16", ["8", "16"]),
        ("0 16,8", ["0", "16,8"]),
        ("[1, 2],[[3], [4]]", ["[1, 2]", "[[3], [4]]"]),
    ],
)
def test_vary_splits_values(cli, text, expected):
    Path("my maze.lay").touch()
    assert parse_vary_options([f"level={text}"]) == {"level": expected}


def test_grid_varies_level_path_with_space(cli, yard, no_plot):
    for name in ("my maze.lay", "b.lay"):
        shutil.copy(yard, name)
    options = ["--vary", "level=my maze.lay,b.lay", "--seeds", 1, "--population", 4, "--json"]
    summaries = json.loads(cli("grid", "evolve", *options, *ONE_LIFE_OPTIONS, *BUDGET_OPTIONS).out)
    assert {summary["level"] for summary in summaries} == {"my maze.lay", "b.lay"}


@pytest.mark.parametrize("missing_file", ["evolved.curve.png", "evolved.npz"])
def test_grid_repairs_files_of_killed_training(tmp_path, no_plot, missing_file):
    arguments = TINY_TRAINING | {"generations": 1, "games": 1, "output": tmp_path}
    grid(pacnet.evolve, {}, 1, **arguments)
    directory = tmp_path / "seed=0"
    expected = sorted(directory.iterdir())
    (directory / missing_file).rename(directory / ".0123456789ab.part")
    grid(pacnet.evolve, {}, 1, **arguments)
    assert sorted(directory.iterdir()) == expected


def test_grid_matches_single_commands_and_python(cli, no_plot):
    training_options = [*TINY_OPTIONS, "--population", 4, "--generations", 2]
    vary_options = ["--vary", "hidden=0 3,2", "--vary", "prices.death=default,50"]
    grid_options = ["--seeds", 2, "--seed", 7, "--games", 4, "-o", "g", "--json"]
    summaries = json.loads(
        cli("grid", "evolve", *vary_options, *grid_options, *training_options).out
    )
    assert [summary["label"] for summary in summaries] == [
        "hidden=0",
        "hidden=0 prices.death=50",
        "hidden=3,2",
        "hidden=3,2 prices.death=50",
    ]
    for summary in summaries:
        assert [run["seed"] for run in summary["runs"]] == [7, 8]

    last_cell_options = ["--hidden", "3,2", "--set", "prices.death=50", "--seed", 8]
    cli("evolve", *last_cell_options, *training_options, "-o", "single.npz")
    assert Path("single.npz").read_bytes() == Path(summaries[3]["runs"][1]["path"]).read_bytes()
    compared = json.loads(cli("compare", "g", "--games", 4, "--json").out)
    assert compared[3]["ci95"] == summaries[3]["ci95"]

    vary = {"hidden": [0, [3, 2]], "prices.death": [None, 50]}
    arguments = TINY_ARENA | {"sensors": "basic", "generations": 2, "population": 4}
    python_summaries = grid(
        pacnet.evolve, vary, 2, seed=7, games=4, workers=1, **arguments
    ).summary()
    expected = [summary["ci95"] for summary in summaries]
    assert [summary["ci95"] for summary in python_summaries] == expected


def test_interrupted_grid_resumes_without_repeating_work(tmp_path, no_plot):
    arguments = TINY_TRAINING | {"generations": 2, "rounds": 1, "round_moves": 5000}

    def run_grid(**overrides):
        vary = {"learning_rate": [0.1, 0.01]}
        comparison = grid(pacnet.train, vary, 1, games=4, workers=1, **arguments | overrides)
        return [(group.label, group.game_scores.tolist()) for group in comparison.groups]

    expected = run_grid()
    with pytest.raises(KeyboardInterrupt):
        run_grid(output=tmp_path, progress=interrupt_at_generation(3))
    # The first training is finished, and the second has completed one of its two generations.
    assert run_grid(output=tmp_path, progress=interrupt_at_generation(2)) == expected
    assert run_grid(output=tmp_path, progress=interrupt_at_generation(1)) == expected
    for change in ({"population": 5}, {"rounds": 2}):
        with pytest.raises(PacnetError, match=r"other.*--force"):
            run_grid(output=tmp_path, **change)
    assert run_grid(output=tmp_path, population=5, force=True) != expected


@pytest.mark.parametrize(
    ("command", "name", "values", "expected"),
    [
        ("evolve", "grow", [False, True], ["grow=no", "grow=yes"]),
        ("train", "teacher", [None, "greedy"], ["defaults", "teacher=greedy"]),
    ],
)
def test_grid_varies_training_algorithm(cli, no_plot, command, name, values, expected):
    text = ",".join("default" if value is None else str(value) for value in values)
    options = ["--vary", f"{name}={text}", "--seeds", 1, "--moves", 10_000, "--games", 2]
    summaries = json.loads(cli("grid", command, *options, *TINY_OPTIONS, "--json", "-o", "g").out)
    assert [summary["label"][:14] for summary in summaries] == expected

    steps = []
    arguments = TINY_ARENA | {"sensors": "basic", "moves": 10_000, "games": 2, "output": "g"}
    training = getattr(pacnet, command)
    repeated = grid(training, {name: values}, 1, progress=steps.append, **arguments)
    assert repeated.summary() == summaries
    assert steps == []


def test_grid_keeps_reached_target_in_label(tmp_path, no_plot):
    steps = []
    arguments = TINY_TRAINING | {"agent": "greedy", "generations": 9, "games": 2}
    vary = {"target": [1, 10**6]}
    for _ in range(2):
        comparison = grid(
            pacnet.evolve, vary, 1, output=tmp_path, progress=steps.append, **arguments
        )
        reached, missed = comparison.groups
        assert reached.label == "target=1"
        assert missed.label == "target=1000000"
        assert reached.runs[0].state.reached_target == 1
        assert len(steps) == reached.runs[0].state.step_count + 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--vary", "population=8,2"], "population=2,seed=0: the population must be"),
        (["--vary", "population=8,many"], "not a valid integer"),
        (["--vary", "popluation=8,9"], "did you mean population"),
        (["--vary", "population"], "must have the form"),
        (["--vary", "blend=0.1,.1"], "the same training"),
        (["--vary", "generations=1,2"], "both fixed and varied"),
        (["--vary", "elite=1", "--vary", "elite=2"], "twice"),
        (["--vary", "seed=1,2"], "number of seeds"),
        (["--vary", "pellet_points=1,x"], "pellet_points"),
        (["--vary", "hidden=4,0", "--activation", "tanh"], "hidden layers"),
        (["--vary", "elite=1,2", "--seeds", 501], "trainings in a grid"),
        (["--games", 0], "number of games"),
        (["--force"], "is for -o"),
    ],
)
def test_grid_command_validates_cells_before_training(cli, options, message):
    assert message in cli("grid", "evolve", *TINY_OPTIONS, *BUDGET_OPTIONS, *options, status=1).err
    assert not list(Path().glob("runs/*"))


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"learning_rate": [0.1]}, "unknown setting"),
        ({"population": 8}, "list of values"),
        ({"level": "tiny"}, "list of values"),
        ({"generations": [1]}, "both fixed and varied"),
        ({"hidden": [4], "agent": ["greedy"]}, "new network"),
        ({"hidden": [4], "grow": [True]}, "hidden does not go with grow"),
        ({"activation": ["tanh"], "grow": [True]}, "activation does not go with grow"),
        ({"activation": ["tanh"]}, "hidden layers"),
    ],
)
def test_grid_rejects_invalid_vary(vary, message):
    with pytest.raises(PacnetError, match=message):
        grid(pacnet.evolve, vary, generations=1)


def test_resumed_cell_keeps_its_budget(tmp_path, no_plot):
    budget = {"generations": 2, "rounds": 4, "moves": 30_000, "round_moves": 5000}
    arguments = TINY_TRAINING | budget | {"games": 1, "workers": 1, "output": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        grid(pacnet.train, {}, 1, progress=interrupt_at_generation(1), **arguments)
    for _ in range(2):
        (run,) = grid(pacnet.train, {}, 1, **arguments).groups[0].runs
        assert run.budget.moves == 30_000
        assert run.budget.rounds == 4


def make_fitness(move_reward):
    def reward_survival(start, end):
        return end.states["score"] + move_reward * end.states["moves"]

    return reward_survival


def test_grid_distinguishes_fitness_functions_of_one_name(tmp_path, no_plot):
    arguments = TINY_TRAINING | {"generations": 1, "games": 1, "output": tmp_path, "workers": 1}
    for _ in range(2):
        grid(pacnet.evolve, {}, 1, fitness=make_fitness(1), **arguments)
    with pytest.raises(PacnetError, match=r"fitness function.*--force"):
        grid(pacnet.evolve, {}, 1, fitness=make_fitness(2), **arguments)
    grid(pacnet.evolve, {"fitness": [make_fitness(2), make_fitness(3)]}, 1, **arguments)
    groups = list_labels_and_seed_counts(compare(tmp_path, games=1))
    names = [(label.split()[0], seed_count) for label, seed_count in groups]
    assert names == [("fitness=reward_survival", 1)] * 3
    with pytest.raises(PacnetError, match=r"fitness (is|must be) a function"):
        grid(pacnet.evolve, {"fitness": [make_fitness(2), "score"]}, 1, **arguments)


def test_grid_of_raw_sensors_matches_evolve_command(cli, no_plot):
    options = ["--sensors", "raw", "--population", 4, "--generations", 1]
    cli("evolve", *TINY_OPTIONS, *options, "-o", "a.npz")
    vary = {"sensors": ["basic", "raw"]}
    comparison = grid(pacnet.evolve, vary, 1, population=4, generations=1, games=1, **TINY_ARENA)
    assert list_labels_and_seed_counts(comparison) == [("sensors=basic", 1), ("sensors=raw", 1)]
    weights = comparison.groups[1].runs[0].state.best_agent.network.weights
    assert np.array_equal(weights, pacnet.load_agent("a.npz").network.weights)


def test_settings_accept_numpy_scalars(tmp_path, no_plot):
    path = tmp_path / "a.npz"
    evolve_tiny(seed=np.int64(1), population=np.int64(5), generations=np.int64(1), output=path)
    assert pacnet.evolve(resume=path, generations=2).state.settings.evolution.population == 5
    vary = {"population": np.arange(4, 5), "blend": np.linspace(0, 0.3, 4)[1:3]}
    comparison = grid(
        pacnet.evolve, vary, 1, agent=BASIC_AGENT, generations=1, games=1, **TINY_ARENA
    )
    summaries = json.loads(json.dumps(comparison.summary()))
    assert [summary["label"] for summary in summaries] == ["blend=0.1", "blend=0.2"]
