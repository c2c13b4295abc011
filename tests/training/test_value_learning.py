"""Training a value function, and using an agent that has one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pacnet
from pacnet import EvolutionSettings, PacnetError, Rules
from pacnet.api.training_request import build_training_state
from pacnet.training.stage_selection import build_current_agent
from tests.helpers.fixtures import STORED_DIRECTORY
from tests.helpers.training import make_interrupting_callback

pytestmark = pytest.mark.usefixtures("no_curve")

GAME = {"level": "small", "rules": Rules("berkeley")}
VALUE_ONLY = pacnet.Agent.new(sensors="afterstate")
SHORT_ROUNDS = {"round_moves": 70_000, **GAME}


@pytest.fixture(scope="module")
def value_agent():
    return pacnet.train(VALUE_ONLY, reward="score", rounds=5, round_moves=300_000, **GAME).agent


@pytest.fixture(scope="module")
def combined_agent():
    agent = pacnet.Agent.new(sensors="basic")
    options = {"generations": 1, "evolution": EvolutionSettings(4), "round_moves": 700_000}
    return pacnet.train(agent, reward="shaped", rounds=2, **options, **GAME).agent


def test_score_alone_teaches_winning(value_agent):
    assert pacnet.evaluate(value_agent, 200).summary()["win_rate"] > 0.7
    assert pacnet.evaluate(VALUE_ONLY, 20, **GAME).summary()["win_rate"] == 0


def test_initial_value_predicts_discounted_score():
    game_options = {"level": "tiny", "rules": Rules("berkeley", ghosts=1)}
    agent = pacnet.train(VALUE_ONLY, rounds=12, round_moves=200_000, **game_options).agent
    returns = []
    for game in map(pacnet.record(agent, 200).game, range(200)):
        points = game.get_next_values("score") - game.states["score"]
        returns.append(points @ 0.997 ** np.arange(len(points)))
    predicted = np.nanmax(agent.predict_values(pacnet.new_game(**game_options)))
    assert predicted == pytest.approx(np.mean(returns), rel=0.15)


def test_workers_and_interrupts_change_nothing(tmp_path):
    expected = pacnet.train(VALUE_ONLY, rounds=3, workers=1, **SHORT_ROUNDS).agent
    interrupt = make_interrupting_callback("round 1")
    with pytest.raises(KeyboardInterrupt):
        pacnet.train(VALUE_ONLY, rounds=3, output=tmp_path, progress=interrupt, **SHORT_ROUNDS)
    pacnet.train(resume=tmp_path, workers=3)
    assert pacnet.load_agent(tmp_path).compute_digest() == expected.compute_digest()


def test_reward_and_learning_rate_have_effect():
    options = {"level": "tiny", "rules": Rules(last_board=1), "rounds": 1, "round_moves": 5000}
    tuning = pacnet.TuningSettings(pacnet.BackpropSettings(learning_rate=0.001))
    variants = [{"reward": "score"}, {"reward": "shaped"}, {"reward": "shaped", "tuning": tuning}]
    trainings = [pacnet.train(VALUE_ONLY, **variant, **options) for variant in variants]
    assert len({trained.state.weights["mean"].tobytes() for trained in trainings}) == 3


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (GAME, "shaped"),
        ({"rules": Rules(last_board=4)}, "shaped"),
        ({"reward": "score"}, "score"),
        ({}, None),
        ({"level": "large", "rules": Rules(last_board=1)}, None),
        (GAME | {"level": "random"}, None),
        (GAME | {"rounds": 0}, None),
        (GAME | {"agent": "pretrained"}, None),
        (GAME | {"tuning": pacnet.TuningSettings()}, None),
        (GAME | {"teacher": "greedy"}, None),
    ],
)
def test_default_algorithm_suits_game(arguments, expected):
    assert build_training_state(**arguments).settings.reward == expected


@pytest.mark.parametrize(
    ("options", "expected"), [([], "shaped"), (["--sensors", "all"], None), (["--widen", 0], None)]
)
def test_command_chooses_default_algorithm(cli, options, expected):
    game = ["--level", "tiny", "--rules", "berkeley", "--population", 4]
    cli("train", "-o", "run", "--moves", 1, *game, *options)
    with np.load("run/checkpoint.npz") as checkpoint:
        assert json.loads(checkpoint["header"].item())["plan"]["reward"] == expected


def test_grid_cells_share_one_algorithm():
    options = {"moves": 1, "population": 4, "level": "tiny", "rules": "berkeley", "games": 1}
    steps = []
    pacnet.grid(pacnet.train, {"learning_rate": [None, 0.01]}, 1, progress=steps.append, **options)
    assert [step.state.settings.reward for step in steps] == [None, None]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reward": "points"}, "unknown reward"),
        ({"reward": "score", "teacher": "greedy"}, "no teacher"),
        ({"reward": "score", "tuning": pacnet.TuningSettings(epochs=2)}, "only learning_rate"),
        ({"agent": VALUE_ONLY, "generations": 2}, "no effect"),
        ({"agent": VALUE_ONLY, "rounds": 0}, "no sensor network"),
    ],
)
def test_ineffective_arguments_are_rejected(arguments, message):
    with pytest.raises(PacnetError, match=message):
        pacnet.train(**arguments)


def test_sensor_network_plays_other_levels(combined_agent):
    sensor_agent = combined_agent.without_value_function()
    assert (
        pacnet.evaluate(combined_agent, 100).mean_score
        > pacnet.evaluate(sensor_agent, 100).mean_score
    )
    scores = [
        pacnet.evaluate(agent, 5, level="rooms").scores for agent in (combined_agent, sensor_agent)
    ]
    assert np.array_equal(*scores)


def test_training_continues_value_function(combined_agent):
    trained = pacnet.train(combined_agent, rounds=1, round_moves=1000)
    assert trained.generations == 0
    difference = trained.state.weights["mean"] - combined_agent.value_function.network.weights
    assert 0 < np.abs(difference).mean() < 0.001


def test_finetune_learns_values_from_recording():
    state = pacnet.train(VALUE_ONLY, rounds=1, round_moves=1000, **GAME).state
    weak_agent = build_current_agent(state)
    recording = pacnet.record("greedy", 1500, **GAME)
    tuned = pacnet.finetune(recording, weak_agent, settings=pacnet.TuningSettings(epochs=3))
    assert tuned.gain_ci95[0] > 0
    assert tuned.games + tuned.copies == 1500
    with pytest.raises(PacnetError, match="only learning_rate and epochs"):
        pacnet.finetune(recording, weak_agent, settings=pacnet.TuningSettings(anchor=1.0))


def test_commands_accept_value_agents(cli, value_agent, combined_agent):
    value_agent.save("value.npz")
    combined_agent.save("combined.npz")
    assert json.loads(cli("info", "value.npz", "--json").out)["sensors"] == ["afterstate"]
    cli("record", "combined.npz", "--games", 3, "-o", "games.npz")
    cli("filter", "games.npz", "--moves", 10_000, "-o", "filtered.npz")
    assert (
        pacnet.load_recording("filtered.npz").agent.compute_digest()
        == combined_agent.compute_digest()
    )
    cli("play", "filtered.npz", "--panel", "--seconds", 0, "--save", "frame.png")
    assert Path("frame.png").exists()
    explanation = cli("explain", "combined.npz", "--games", 2, "--trials", 20).out
    assert "without its value function" in " ".join(explanation.split())
    assert "no value function" in cli("edit", "combined.npz", "--save", "-o", "edited.npz").err
    assert pacnet.load_agent("edited.npz").value_function is None
    assert "no sensor network" in cli("edit", "value.npz", "--save", status=1).err


def test_evolve_keeps_better_value_agent(combined_agent):
    trained = pacnet.evolve(combined_agent, generations=1, evolution=EvolutionSettings(4))
    assert trained.agent.compute_digest() == combined_agent.compute_digest()
    assert trained.kept[1].value_function is None


def test_value_agent_teaches_its_values(value_agent):
    student = pacnet.Agent.new([16], sensors="basic", scale=1)
    trained = pacnet.train(student, teacher=value_agent, rounds=6, round_moves=100_000, **GAME)
    assert pacnet.evaluate(trained, 100).summary()["win_rate"] > 0.3


def test_stored_value_training_plays_and_resumes(tmp_path):
    expected = json.loads((STORED_DIRECTORY / "expected-4.json").read_text(encoding="utf-8"))
    agent = pacnet.load_agent(STORED_DIRECTORY / "agent-4-value.npz")
    game = pacnet.new_game(agent.arena.levels[0], rules=agent.arena.rules)
    assert np.nanmax(agent.predict_values(game)) == pytest.approx(expected["initial_value"])
    assert pacnet.evaluate(agent, 4).scores.tolist() == expected["value_agent_scores"]
    path = shutil.copy(STORED_DIRECTORY / "checkpoint-4-value.npz", tmp_path / "checkpoint.npz")
    assert pacnet.train(resume=path, rounds=2).agent.value_function.trained_moves > 0
