"""A training's log rows, snapshots, callbacks and target, and their display in a notebook."""

import csv
import re
import shutil
import sys
from base64 import b64decode
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import pacnet
from pacnet import EvolutionSettings, PacnetError
from pacnet.training.checkpoint import read_checkpoint
from pacnet.training.curves import plot_learning_curve
from pacnet.training.snapshots import (
    deserialize_snapshots,
    format_generation_ranges,
    is_snapshot_generation,
    serialize_snapshots,
)
from pacnet.training.validation import ValidationBudget, Validator
from tests.helpers.fixtures import BASIC_AGENT, STORED_DIRECTORY, TWO_BOARD_RULES
from tests.helpers.training import assert_same_training, get_weights, make_interrupting_callback

pytestmark = pytest.mark.usefixtures("no_curve")

TWO_ROUND_BUDGET = {"generations": 6, "rounds": 2, "round_moves": 50_000}


@pytest.fixture(scope="module")
def small_arguments(yard):
    return {
        "agent": BASIC_AGENT,
        "level": yard,
        "rules": TWO_BOARD_RULES,
        "evolution": EvolutionSettings(population=12),
        "workers": 1,
    }


@pytest.fixture(scope="module")
def trained(small_arguments):
    return pacnet.train(**TWO_ROUND_BUDGET, **small_arguments)


def read_generation_rows(path):
    """Return the rows of a `generations.csv`, up to the column before `seconds`."""
    with Path(path).open(encoding="utf-8", newline="") as file:
        column_names, *rows = csv.reader(file)
    assert column_names[:4] == ["generation", "best", "mean", "spread"]
    return [tuple(map(float, row[:5])) for row in rows]


def get_weights_by_generation(snapshots):
    return {generation: get_weights(agent) for generation, agent in snapshots.items()}


def list_round_scores(trained):
    return [(row.round, row.score) for row in trained.journal.rounds]


def test_generation_rows_hold_measured_fitness(small_arguments):
    steps = []
    trained = pacnet.evolve(generations=3, progress=steps.append, **small_arguments)
    for row, step in zip(trained.journal.generations, steps, strict=True):
        fitness = step.ranking.fitness
        expected = (fitness.max(), fitness.mean(), fitness.std())
        assert (row.best, row.mean, row.spread) == pytest.approx(expected)


def test_projected_rows_of_format_3_are_flagged_and_not_plotted(tmp_path):
    path = shutil.copy(STORED_DIRECTORY / "checkpoint-3.npz", tmp_path / "checkpoint.npz")
    trained = pacnet.train(resume=path, rounds=2)
    assert [row.projected for row in read_checkpoint(path).log.generations] == [1, 1, 1]
    figure = plot_learning_curve(trained.state)
    assert "best genome" not in [line.get_label() for axes in figure.axes for line in axes.lines]


def test_generation_rows_hold_custom_fitness(small_arguments):
    def score_by_parity(start, end):
        return np.arange(len(end)) % 2 * 0.25  # Each half of the population gets 0, 0.25, 0, ...

    trained = pacnet.evolve(generations=2, fitness=score_by_parity, **small_arguments)
    expected = [(generation, 0.25, 0.125, 0.125) for generation in (1, 2)]
    assert [row[:4] for row in trained.journal.generations] == expected
    assert "your fitness" in trained._repr_html_()


def test_resumed_run_has_each_row_and_snapshot_once(small_arguments, trained, tmp_path):
    expected_rows = [row[:5] for row in trained.journal.generations]
    interrupt = make_interrupting_callback("generation 4")
    with pytest.raises(KeyboardInterrupt):
        pacnet.train(output=tmp_path, progress=interrupt, **TWO_ROUND_BUDGET, **small_arguments)
    assert read_generation_rows(tmp_path / "generations.csv") == expected_rows[:4]
    resumed = pacnet.train(resume=tmp_path, workers=2)
    assert read_generation_rows(tmp_path / "generations.csv") == expected_rows
    assert list_round_scores(resumed) == list_round_scores(trained)
    snapshots = pacnet.load_generations(tmp_path)
    assert get_weights_by_generation(snapshots) == get_weights_by_generation(trained.kept)
    assert list(trained.kept) == list(range(7))


def test_format_2_checkpoint_logs_only_new_steps(tmp_path):
    path = shutil.copy(STORED_DIRECTORY / "checkpoint-2.npz", tmp_path / "checkpoint.npz")
    assert list(pacnet.load_generations(path)) == [0]
    resumed = pacnet.train(resume=tmp_path, rounds=2, workers=1)
    assert [row.round for row in resumed.journal.rounds] == [2]
    assert read_generation_rows(tmp_path / "generations.csv") == []
    assert "round 2" in resumed._repr_html_()


def test_snapshots_include_last_generation(small_arguments, monkeypatch):
    monkeypatch.setattr("pacnet.training.snapshots._MAX_SMALL_NETWORK_WEIGHTS", 0)
    trained = pacnet.train(generations=12, rounds=1, round_moves=1, **small_arguments)
    assert format_generation_ranges(trained.kept) == "0 to 10, 12"


@pytest.mark.parametrize("weight_count", [60, 3_000, 30_000, 100_000])
def test_snapshots_of_100_000_generations_take_under_7_mb(weight_count):
    generations = [
        generation
        for generation in range(1, 100_001)
        if is_snapshot_generation(generation, weight_count)
    ]
    assert {1, 50, 100_000} < set(generations)
    assert (len(generations) + 1) * weight_count * 4 < 7e6
    assert len(format_generation_ranges(generations)) < 160


def test_snapshots_round_trip_with_different_architectures():
    snapshots = {1: pacnet.Agent.new([3], "tanh", "reverse,pellet"), 2: BASIC_AGENT}
    headers, weights = serialize_snapshots(snapshots, BASIC_AGENT)
    restored = deserialize_snapshots(headers, weights, BASIC_AGENT)
    assert get_weights_by_generation(restored) == get_weights_by_generation(snapshots)
    assert restored[1].sensors == snapshots[1].sensors
    assert restored[1].network.activations[0] == "tanh"


def test_step_callback_receives_statistics_and_current_agent(small_arguments, trained):
    steps = []
    result = pacnet.train(progress=steps.append, **TWO_ROUND_BUDGET, **small_arguments)
    assert_same_training(result, trained)
    generation_steps = steps[:6]
    statistics = [(step.generation, step.best, step.mean, step.spread) for step in generation_steps]
    assert statistics == [row[:4] for row in trained.journal.generations]
    assert [(step.round, step.mean) for step in steps[6:]] == list_round_scores(trained)
    for step in generation_steps:
        assert get_weights(step.agent) == get_weights(trained.kept[step.generation])


def test_progress_callback_receives_stage_fraction_and_message(small_arguments, trained):
    calls = []
    pacnet.evolve(generations=1, progress=lambda *args: calls.append(args), **small_arguments)
    stage, fraction, message = calls[0]
    assert (stage, fraction) == ("evolve", 1)
    best_fitness = trained.journal.generations[0].best
    assert message.startswith(f"generation 1, best {best_fitness:,.0f}, mean ")


def test_evolve_rejects_callback_of_two_arguments():
    with pytest.raises(PacnetError, match="progress must be a function"):
        pacnet.evolve(progress=lambda stage, fraction: None)


def test_callback_may_have_undefined_annotation(small_arguments):
    generations = []

    def record_generation(progress: Progress):  # noqa: F821
        generations.append(progress.generation)

    pacnet.evolve(generations=2, progress=record_generation, **small_arguments)
    assert generations == [1, 2]


def test_run_stopped_by_target_resumes_as_if_without_target(small_arguments, tmp_path):
    path = tmp_path / "a.npz"
    complete = pacnet.evolve(generations=40, **small_arguments)
    target = 0.6 * complete.score
    stopped = pacnet.evolve(generations=40, target=target, output=path, **small_arguments)
    assert stopped.reached
    assert not complete.reached
    assert stopped.generations < 40
    assert pacnet.evaluate(path, 200).mean_score > target
    assert_same_training(pacnet.evolve(resume=path), complete)


def test_target_requires_confirmation_on_new_games(small_arguments, monkeypatch):
    measure_agents = Validator.measure_agents
    first_target_key = ValidationBudget.for_target(0, attempt=0).key

    def measure_with_bias(self, agents, budget, *args):
        bias = 1e6 if budget.key < first_target_key else 0
        return [
            replace(measurement, values=measurement.values + bias)
            for measurement in measure_agents(self, agents, budget, *args)
        ]

    monkeypatch.setattr(Validator, "measure_agents", measure_with_bias)
    trained = pacnet.evolve(generations=3, target=500_000, **small_arguments)
    assert (trained.reached, trained.generations) == (False, 3)
    assert "not confirmed" in trained.describe_target()


def test_command_reports_target_outcome(cli, yard):
    options = ("--level", yard, "--sensors", "basic", "--population", 12, "--set", "last_board=2")
    stdout = cli("evolve", *options, "--generations", 2, "--target", 1e9, "-o", "a.npz").out
    assert "target of 1,000,000,000 was not reached" in stdout
    assert "not reached" in cli("evolve", "--resume", "a.npz", "--generations", 3).out
    assert [row[0] for row in read_generation_rows("a.generations.csv")] == [1, 2, 3]
    stdout = cli("train", *options, "--target", 0, "-o", "run").out
    assert re.search(r"Reached the target of 0 after generation \d+\.\n.*--resume run", stdout)
    assert pacnet.load_agent("run/finetuned.npz")
    assert "the target must be" in cli("evolve", "--target", "nan", status=1).err


def test_curve_shows_validations_and_every_generation(trained):
    evolution_scores, round_scores, _, _, fitness, _ = plot_learning_curve(trained.state).axes
    lines = {line.get_label(): list(line.get_ydata()) for line in fitness.lines}
    assert lines["best genome"] == [row.best for row in trained.journal.generations]
    assert lines["population mean"] == [row.mean for row in trained.journal.generations]
    entries = trained.journal.entries
    scores = {(entry.stage, entry.step): entry.score for entry in entries}
    evolved_score = [entry.score for entry in entries if entry.stage == "evolve"][-1]
    assert evolution_scores.lines[0].get_ydata()[-1] == scores["evolve", 6]
    assert round_scores.lines[0].get_ydata()[-1] == scores["finetune", 2]
    assert round_scores.lines[0].get_ydata()[0] == scores.get(("finetune", 0), evolved_score)
    low, high = round_scores.get_ylim()
    assert all(low < entry.score_low <= entry.score_high < high for entry in entries)


def test_online_curve_has_only_rounds(yard):
    trained = pacnet.train(
        BASIC_AGENT,
        teacher="greedy",
        level=yard,
        rules=TWO_BOARD_RULES,
        rounds=1,
        round_moves=5000,
        workers=1,
    )
    assert {axes.get_xlabel() for axes in plot_learning_curve(trained.state).axes} == {"round"}


def test_notebook_shows_progress_bar_curve_and_table(small_arguments, monkeypatch):
    updates = []

    def display(mime_bundle, raw, display_id=False):
        updates.append(SimpleNamespace(is_new=display_id, html=mime_bundle["text/html"]))
        return SimpleNamespace(update=display)

    shell = SimpleNamespace(kernel=object(), execution_count=1)
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    level = replace(pacnet.load_level(small_arguments["level"]), name="<b>$")
    trained = pacnet.evolve(generations=2, **small_arguments | {"level": level})
    assert sum(update.is_new for update in updates) == 1
    assert '<progress value="1.000"></progress> evolve: 100%, generation 2, best' in updates[1].html
    html = trained._repr_html_()
    image_bytes = b64decode(re.search('base64,(.*?)"', html)[1])
    assert Image.open(BytesIO(image_bytes)).format == "PNG"
    assert f"<td>{trained.score:,.0f}</td>" in html
    assert "&lt;b&gt;$" in html
