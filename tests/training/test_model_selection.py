"""No training delivers an agent that is worse than the one that it starts from or replaces."""

from pathlib import Path

import numpy as np
import pytest

import pacnet
from pacnet import EvolutionSettings, PacnetError, Rules
from pacnet.evaluation.measurement import IntervalEstimate
from pacnet.training import model_selection
from pacnet.training.evolution import EvolutionStage
from pacnet.training.files import TrainingOutput
from tests.helpers.fixtures import BASIC_AGENT
from tests.helpers.training import get_weights

pytestmark = pytest.mark.usefixtures("no_curve")

SMALL_GAME = {"level": "small", "rules": Rules(last_board=1), "workers": 1}


def make_evolution_harmful(monkeypatch):
    """Negate the weights of each generation's agent."""
    build_candidate = EvolutionStage.build_candidate

    def build_negated_candidate(self, state):
        agent = build_candidate(self, state)
        return agent.with_weights(-agent.network.weights)

    monkeypatch.setattr(EvolutionStage, "build_candidate", build_negated_candidate)


@pytest.mark.parametrize(
    ("gain", "expected"),
    [
        (IntervalEstimate(-50, -90, -10), [True, True, True, True]),
        (IntervalEstimate(-50, -110, 10), [False, True, True, True]),
        (IntervalEstimate(50, -200, 300), [False, False, True, True]),
        (IntervalEstimate(50, -10, 110), [False, False, False, True]),
        (IntervalEstimate(50, 10, 90), [False, False, False, False]),
    ],
)
def test_keep_rules_differ_in_required_evidence(gain, expected):
    rules = [
        model_selection.is_significant_loss,
        model_selection.is_likely_loss,
        model_selection.is_possible_loss,
        model_selection.is_unproven_gain,
    ]
    assert [rule(gain, 1000) for rule in rules] == expected


@pytest.mark.parametrize("budget", [{"generations": 2}, {"moves": 1}])
def test_evolve_keeps_better_initial_agent(evolved, budget, monkeypatch):
    make_evolution_harmful(monkeypatch)
    trained = pacnet.evolve(evolved, evolution=EvolutionSettings(population=8), workers=1, **budget)
    assert get_weights(trained.agent) == get_weights(evolved)
    assert "no gain" in trained.describe_stages()[-1]
    assert trained.journal.entries[-1].step == 0
    assert trained.journal.entries[-1].score == pytest.approx(trained.score)


def test_resume_keeps_better_agent_file(tmp_path, monkeypatch):
    path = tmp_path / "agent.npz"
    pacnet.evolve(BASIC_AGENT, generations=6, output=path, **SMALL_GAME)
    content = path.read_bytes()
    # Neither the initial agent nor the last periodic validation's can then win.
    monkeypatch.setattr(model_selection, "list_baselines", lambda *arguments: [])
    make_evolution_harmful(monkeypatch)
    resumed = pacnet.evolve(resume=path, generations=7, workers=1)
    assert path.read_bytes() == content
    assert get_weights(resumed.agent) == get_weights(pacnet.load_agent(path))
    assert "generation 6 scored higher" in resumed.describe_stages()[-1]


def test_train_reports_rounds_without_gain(cli):
    game = ["--level", "small", "--last-board", 1, "--sensors", "basic", "--population", 24]
    rounds = ["--rounds", 1, "--round-moves", 1, "--learning-rate", 10]
    output = cli("train", "-o", "run", "--generations", 8, *game, *rounds).out
    assert "The rounds showed no gain" in output
    assert Path("run/evolved.npz").read_bytes() == Path("run/finetuned.npz").read_bytes()
    metrics = np.genfromtxt("run/metrics.csv", delimiter=",", names=True)
    assert np.array_equal(metrics["best_score"], np.maximum.accumulate(metrics["score"]))


def test_closing_interval_covers_evaluation():
    trained = pacnet.evolve(BASIC_AGENT, generations=5, **SMALL_GAME)
    low, high = trained.score_ci95
    assert low < pacnet.evaluate(trained.agent, 2000).mean_score < high < 1.1 * low
    assert f"(95% interval: {low:,.0f} to {high:,.0f})" in trained.caption


def test_failed_save_after_interrupt_is_reported(tmp_path, monkeypatch, caplog):
    def fail_to_save(*args, **kwargs):
        raise PacnetError("the disk is full")

    def interrupt(stage, fraction, message):
        if stage == "validate":
            monkeypatch.setattr(TrainingOutput, "save_agent", fail_to_save)
        elif message.startswith("generation 2"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pacnet.evolve(BASIC_AGENT, output=tmp_path / "agent.npz", progress=interrupt, **SMALL_GAME)
    assert "not saved: the disk is full" in caplog.text


def test_finetune_saves_rejected_result(cli, evolved):
    evolved.save("evolved.npz")
    negated_agent = evolved.with_weights(-evolved.network.weights)
    pacnet.record(negated_agent, 10, output="moves.npz")
    output = cli("finetune", "moves.npz", "--agent", "evolved.npz", "-o", "a.npz").out
    assert "That is no gain" in output
    assert "The rejected result is in candidate-a.npz" in output
    assert get_weights(pacnet.load_agent("a.npz")) == get_weights(evolved)
    assert pacnet.load_agent("candidate-a.npz").origin["stage"] == "finetune"


def test_finetune_saves_result_when_validation_is_interrupted(filtered, tmp_path):
    def interrupt(stage, fraction, message):
        if stage == "validate":
            raise KeyboardInterrupt

    settings = pacnet.TuningSettings(epochs=1)
    with pytest.raises(KeyboardInterrupt):
        pacnet.finetune(filtered, settings=settings, output=tmp_path / "a.npz", progress=interrupt)
    assert [path.name for path in tmp_path.iterdir()] == ["candidate-a.npz"]


def test_info_counts_truncated_round(tmp_path):
    options = {"generations": 2, "moves": 300_000, "round_moves": 5_000_000} | SMALL_GAME
    trained = pacnet.train(BASIC_AGENT, output=tmp_path, **options)
    description = pacnet.describe(str(tmp_path / "checkpoint.npz"))
    assert (description["step"], description["moves"]) == (1, trained.journal.simulated_moves)
