"""The training loop: determinism, resuming, budgets, and that it learns."""

import json
import shutil
from dataclasses import asdict, replace
from types import SimpleNamespace

import numpy as np
import pytest
from numba.core import event

import pacnet
from pacnet import EvolutionSettings, PacnetError, Rules
from pacnet.engine.arena import Arena
from pacnet.seeding import SeedPurpose, draw_rng_keys
from pacnet.training import metrics
from tests.helpers.fixtures import BASIC_AGENT, STORED_DIRECTORY, TWO_BOARD_RULES
from tests.helpers.training import assert_same_training, get_weights, make_interrupting_callback

pytestmark = pytest.mark.usefixtures("no_curve")

SMALL_EVOLUTION = EvolutionSettings(population=12)
LONG_GAME_RULES = Rules(ghosts=0, last_board=40)  # Games are far longer than trials.
UNUSUAL_MAZES = {
    "dead ends": "#########\n#.#.#.#.#\n#...P...#\n#.#####.#\n#...G...#\n#########",
    "open area": "#######\n#P....#\n#.....#\n#....G#\n#######",
    "no ghosts": "#####\n#P..#\n#.#.#\n#####",
    "enclosed ghost": "#######\n#P..#G#\n#######",
    "no junction": "#####\n#P..#\n#.#.#\n#..G#\n#####",
    "long corridor": "#" * 303 + "\n#P" + " " * 299 + ".#\n" + "#" * 303,
}


def run_small_training(level, agent=BASIC_AGENT, **kwargs):
    defaults = {"generations": 3, "rounds": 2, "round_moves": 100_000, "evolution": SMALL_EVOLUTION}
    return pacnet.train(agent, level=[level, "random"], rules=TWO_BOARD_RULES, **defaults | kwargs)


def count_eaten_pellets(start, end):
    return start.states["pellets"] - end.states["pellets"]


def penalize_eaten_pellets(start, end):
    return -count_eaten_pellets(start, end)


@pytest.fixture(scope="module")
def uninterrupted_run(yard):
    return run_small_training(yard, workers=1)


@pytest.fixture
def small_arguments(yard):
    return {
        "agent": BASIC_AGENT,
        "level": yard,
        "rules": TWO_BOARD_RULES,
        "evolution": SMALL_EVOLUTION,
    }


def test_train_is_independent_of_worker_count(yard, uninterrupted_run):
    assert_same_training(run_small_training(yard, workers=3), uninterrupted_run)


def test_train_with_search_sensors_is_independent_of_worker_count(yard):
    kwargs = {
        "agent": None,
        "generations": 1,
        "rounds": 1,
        "moves": 200_000,
        "tuning": pacnet.TuningSettings(epochs=1),
    }
    serial = run_small_training(yard, workers=1, **kwargs)
    parallel = run_small_training(yard, workers=3, **kwargs)
    assert serial.agent.uses_search
    assert serial.rounds == 1
    assert_same_training(serial, parallel)


@pytest.mark.parametrize("step", ["generation 2", "playing round 2"])
def test_resume_after_interrupt_equals_uninterrupted_run(yard, uninterrupted_run, tmp_path, step):
    with pytest.raises(KeyboardInterrupt):
        run_small_training(yard, output=tmp_path, progress=make_interrupting_callback(step))
    assert_same_training(pacnet.train(resume=tmp_path), uninterrupted_run)


def test_extended_run_equals_longer_run(small_arguments, tmp_path):
    checkpoint = tmp_path / "c.npz"
    pacnet.evolve(generations=2, checkpoint=checkpoint, **small_arguments)
    extended = pacnet.evolve(generations=4, checkpoint=checkpoint, **small_arguments)
    assert_same_training(extended, pacnet.evolve(generations=4, **small_arguments))


def test_extended_run_repeats_truncated_round(yard, tmp_path):
    kwargs = {"rounds": None, "round_moves": 400_000}
    checkpoint = tmp_path / "c.npz"
    run_small_training(yard, moves=300_000, checkpoint=checkpoint, **kwargs)
    extended = run_small_training(yard, moves=700_000, checkpoint=checkpoint, **kwargs)
    assert_same_training(extended, run_small_training(yard, moves=700_000, **kwargs))


@pytest.mark.parametrize(
    ("original", "changed"),
    [
        ({}, {"seed": 1}),
        ({}, {"rules": Rules(last_board=2, prices=pacnet.Prices(death=100))}),
        ({}, {"fitness": count_eaten_pellets}),
        ({"fitness": count_eaten_pellets}, {}),
        (  # These two functions have the same name.
            {"fitness": lambda start, end: count_eaten_pellets(start, end)},
            {"fitness": lambda start, end: -count_eaten_pellets(start, end)},
        ),
        ({"agent": pacnet.Agent.new([2])}, {"agent": pacnet.Agent.new([2], "tanh")}),
        (
            {"agent": pacnet.Agent.new(sensors="reverse")},
            {"agent": pacnet.Agent.new(sensors="pellet")},
        ),
    ],
)
def test_checkpoint_rejects_different_settings(small_arguments, tmp_path, original, changed):
    kwargs = small_arguments | {"checkpoint": tmp_path / "c.npz"}
    pacnet.evolve(generations=1, **kwargs | original)
    with pytest.raises(PacnetError, match="other settings"):
        pacnet.evolve(generations=2, **kwargs | changed)
    assert pacnet.evolve(generations=2, **kwargs | original).generations == 2


def test_format_1_checkpoint_resumes_with_all_its_data(tmp_path):
    checkpoint = shutil.copy(STORED_DIRECTORY / "checkpoint-1.npz", tmp_path / "checkpoint.npz")
    with np.load(checkpoint) as file:
        old_arrays = dict(file)
    old_header = json.loads(old_arrays.pop("header").item())

    resumed = pacnet.train(resume=tmp_path)
    assert (resumed.generations, resumed.rounds) == (20, 1)
    assert get_weights(resumed.evolved) == old_arrays["evolved"].tolist()
    assert [list(entry[:7]) for entry in resumed.journal.entries[:3]] == old_header["entries"]
    with np.load(checkpoint) as file:
        assert all(np.array_equal(file[name], array) for name, array in old_arrays.items())
        new_header = json.loads(file["header"].item())
    expected_settings = old_header["plan"] | {"teaches": False, "teacher": None, "reward": None}
    expected_settings["filter"]["moves"] = None  # the default budget
    expected_settings["evolution"] |= {"grow": False, "wire_cost": 0.008}
    assert new_header["format"] == 4
    assert new_header["plan"] == expected_settings
    assert new_header["work"] == old_header["work"]

    extended = pacnet.train(resume=tmp_path, rounds=2)
    assert extended.rounds == 2
    assert extended.score > 0.8 * old_header["standing"]["score"]


def test_format_1_checkpoint_resumes_repeatedly_with_original_call(tmp_path):
    """Its sensors and prices were the defaults of format 1, and are not the defaults now."""
    path = shutil.copy(STORED_DIRECTORY / "checkpoint-1-defaults.npz", tmp_path / "c.npz")
    with np.load(path) as file:
        evolved_weights = file["evolved"].tolist()
    kwargs = {
        "level": "small",
        "rules": Rules(last_board=1),
        "evolution": EvolutionSettings(population=8),
        "generations": 2,
        "rounds": 1,
        "checkpoint": path,
    }
    first = pacnet.train(**kwargs)
    second = pacnet.train(**kwargs)
    assert (first.generations, first.rounds, len(first.agent.sensors)) == (2, 1, 53)
    assert get_weights(first.evolved) == evolved_weights
    assert_same_training(first, second)
    with pytest.raises(PacnetError, match="other settings: seed"):
        pacnet.train(**kwargs, seed=1)


@pytest.mark.parametrize(
    ("rules", "budget"),
    [
        (TWO_BOARD_RULES, {"moves": 400_000, "rounds": 0}),
        (LONG_GAME_RULES, {"moves": 400_000, "rounds": 0}),
        (TWO_BOARD_RULES, {"moves": 200_000, "generations": 10_000}),
        (LONG_GAME_RULES, {"moves": 1_200_000}),
        (TWO_BOARD_RULES, {"moves": 1_200_000, "generations": 2, "rounds": 50}),
    ],
)
def test_move_budget_holds_within_ten_percent(small_arguments, rules, budget):
    trained = pacnet.train(**small_arguments | {"rules": rules}, **budget)
    assert trained.journal.simulated_moves == pytest.approx(budget["moves"], rel=0.1)


@pytest.mark.parametrize("budget", [{"moves": 1}, {"seconds": 0.001}])
def test_tiny_budget_runs_one_generation(yard, budget):
    trained = run_small_training(yard, generations=60, **budget)
    assert (trained.generations, trained.rounds) == (1, 0)


def test_time_budget_holds_and_reports_equivalent_budget(small_arguments, monkeypatch):
    """The fake clock advances one second for every million moves."""
    clock = SimpleNamespace(seconds=0.0)
    add_moves = metrics.MoveCounter.add_moves

    def add_moves_and_time(counter, *move_counts):
        add_moves(counter, *move_counts)
        clock.seconds += sum(move_counts) / 1e6

    monkeypatch.setattr(metrics.MoveCounter, "add_moves", add_moves_and_time)
    monkeypatch.setattr(metrics, "time", SimpleNamespace(perf_counter=lambda: clock.seconds))
    trained = pacnet.train(seconds=1.5, **small_arguments)
    assert trained.rounds
    assert trained.journal.simulated_moves == pytest.approx(1.5e6, rel=0.15)
    assert_same_training(pacnet.train(**asdict(trained.budget), **small_arguments), trained)


def test_round_respects_filter_budget(yard):
    trained = run_small_training(yard, rounds=1, filtering=pacnet.FilterSettings(moves=10_000))
    assert 1000 < trained.journal.simulated_moves - trained.journal.played_moves < 11_000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rounds": 0, "tuning": pacnet.TuningSettings(epochs=2)}, "with rounds"),
        ({"evolution": {"population": 8}}, "evolution must be of type EvolutionSettings"),
        ({"tuning": pacnet.BackpropSettings()}, "tuning must be of type TuningSettings"),
        ({"output": 5}, "output must be of type"),
        ({"fitness": count_eaten_pellets}, "evolution alone"),
        ({"resume": "run", "seed": 1}, "only the budget"),
        ({"output": "run", "checkpoint": "c.npz"}, "only one of"),
    ],
)
def test_train_rejects_invalid_arguments(arguments, message):
    with pytest.raises(PacnetError, match=message):
        pacnet.train(**arguments)


def test_each_stage_improves_agent():
    trained = pacnet.train(
        BASIC_AGENT,
        level="crossroads",
        rules=Rules(last_board=6, lives=1),
        generations=12,
        rounds=4,
        evolution=EvolutionSettings(population=32),
        round_moves=1_500_000,
    )
    untrained = pacnet.evaluate(replace(BASIC_AGENT, arena=trained.agent.arena), 100)
    evolved = pacnet.evaluate(trained.evolved, 100)
    tuned = pacnet.evaluate(trained.agent, 100)
    assert evolved.against(untrained)["difference_ci95"][0] > 0
    assert tuned.against(evolved)["difference_ci95"][0] > 0
    assert tuned.mean_score > 1.3 * evolved.mean_score


def test_evolve_optimizes_custom_fitness(small_arguments):
    kwargs = small_arguments | {"rules": Rules(ghosts=0, last_board=1), "generations": 12}
    rewarded = pacnet.evolve(fitness=count_eaten_pellets, **kwargs).agent
    penalized = pacnet.evolve(fitness=penalize_eaten_pellets, **kwargs).agent
    assert pacnet.evaluate(rewarded, 2).mean_score > 5 * pacnet.evaluate(penalized, 2).mean_score
    with pytest.raises(PacnetError, match=r"one finite number.*got shape \(\)"):
        pacnet.evolve(fitness=lambda start, end: 1.0, **kwargs)


@pytest.mark.parametrize(("rule_set", "has_weights"), [("berkeley", True), ("arcade", False)])
def test_peril_sensor_has_weights_only_where_it_varies(small_arguments, rule_set, has_weights):
    rules = Rules.from_rule_set(rule_set, last_board=1)
    agent = pacnet.evolve(generations=3, **small_arguments | {"rules": rules}).agent
    input_weights = agent.network.get_layer_matrices()[0]
    assert input_weights[:, agent.sensors.index("peril")].any() == has_weights


def test_score_weights_ranks_trained_genome_above_its_negation(evolved):
    weights = evolved.network.weights
    scores = pacnet.score_weights(evolved, [weights, -weights, weights])
    assert scores[0] == scores[2] > scores[1]
    with pytest.raises(PacnetError, match="rows of"):
        pacnet.score_weights(evolved, np.zeros((2, 3)))


def test_training_games_and_mazes_are_disjoint_from_test_set():
    test_keys = draw_rng_keys(SeedPurpose.TEST, 200, 0)
    other_purposes = [purpose for purpose in SeedPurpose if purpose != SeedPurpose.TEST]
    other_keys = np.concatenate([draw_rng_keys(purpose, 200, 0) for purpose in other_purposes])
    assert other_keys.max() < test_keys.min()
    arena = Arena.from_sources("random")
    test_mazes = {arena.get_maze(0, int(key)).level.name for key in test_keys[:8]}
    other_mazes = {arena.get_maze(0, int(key)).level.name for key in other_keys[:8]}
    assert len(test_mazes) == 8
    assert not test_mazes & other_mazes


@pytest.mark.parametrize("name", UNUSUAL_MAZES)
def test_train_wins_unusual_maze(name):
    trained = pacnet.train(
        BASIC_AGENT,
        level=pacnet.parse_level(UNUSUAL_MAZES[name]),
        rules=Rules(last_board=1),
        generations=25,
        rounds=1,
        round_moves=1,
        evolution=EvolutionSettings(population=32),
        workers=1,
    )
    assert pacnet.evaluate(trained.agent, 20).summary()["win_rate"] >= 0.75


def test_clock_excludes_compilation(monkeypatch):
    now = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(metrics.time, "perf_counter", lambda: now.seconds)
    monkeypatch.setattr("numba.core.event.timer", lambda: now.seconds)
    clock = metrics.Clock()
    with event.trigger_event("numba:compile"):
        now.seconds += 20
    now.seconds += 3
    assert clock.seconds == pytest.approx(3)
