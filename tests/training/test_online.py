"""Online training: DAgger with a teacher, and Q-learning on raw sensors without one."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pacnet
from pacnet.engine.arena import Arena
from pacnet.engine.batch import StateBatch
from pacnet.recordings.trajectory_buffer import collect_trajectories
from pacnet.training.online_examples import (
    AUXILIARY_SENSORS,
    build_dagger_examples,
    build_q_learning_examples,
)
from tests.helpers.training import get_weights

pytestmark = pytest.mark.usefixtures("no_curve")

ONE_BOARD_RULES = pacnet.Rules(last_board=1)
RAW_AGENT = pacnet.Agent.new([16], sensors="paths,dots,hunters,far_dots,reverse")


def collect_six_games(agent, level, max_moves):
    games = StateBatch.start_games(Arena.from_sources(level).get_maze(0, 0), range(6))
    return collect_trajectories(agent, games, max_moves)


def test_dagger_targets_are_teacher_policy_in_student_states(yard):
    # The student has `greedy`'s sensors, so the teacher's outputs follow from its inputs.
    student = pacnet.Agent.new(sensors="pellet_way,hunters_way,reverse")
    teacher = pacnet.load_agent("greedy")
    trajectories = collect_six_games(replace(student, whim=1.0), yard, 200)
    examples = build_dagger_examples(trajectories, student, teacher, np.random.default_rng(0))
    assert 50 < len(examples) < len(trajectories)

    auxiliary_targets = examples.targets[:, 1:]
    is_available = np.isfinite(auxiliary_targets[0])
    assert is_available.tolist() == [name == "pellet_way" for name in AUXILIARY_SENSORS]
    assert np.corrcoef(auxiliary_targets[:, is_available].T, examples.inputs[:, 0])[0, 1] > 0.999

    boundaries = examples.starts[1:-1]
    teacher_outputs = np.split(examples.inputs @ [1, -2.5, -0.1], boundaries)
    policies = np.split(examples.targets[:, 0], boundaries)
    for outputs, probabilities in zip(teacher_outputs, policies, strict=True):
        assert probabilities.sum() == pytest.approx(1)
        assert outputs[probabilities.argmax()] == pytest.approx(outputs.max())


def test_lambda_returns_match_plain_recursion(yard):
    trajectories = collect_six_games(replace(RAW_AGENT, whim=0.5), yard, 60)
    indices = np.arange(len(trajectories))
    q_values = RAW_AGENT.score_batch(trajectories.reconstruct_games(indices))
    max_values = np.nanmax(q_values, axis=1)
    chosen_values = q_values[indices, trajectories.actions]
    states = trajectories.states
    died = trajectories.get_next_values("deaths") > states["deaths"]
    points = trajectories.get_next_values("score") - states["score"]
    expected = np.zeros(len(trajectories))
    for index in reversed(indices):
        if died[index]:
            expected[index] = -3
        elif index + 1 in trajectories.game_starts:
            expected[index] = chosen_values[index]
        else:
            ate_pellet = states["pellets"][index + 1] != states["pellets"][index]
            reward = 0.1 * ate_pellet * (1 + 20 / states["pellets"][index])
            reward += 3 * points[index] / trajectories.maze.reward_scale.board_points
            next_error = expected[index + 1] - chosen_values[index + 1]
            expected[index] = reward + 0.975 * (max_values[index + 1] + 0.75 * next_error)
    assert died.any()
    assert points.any()
    assert 60 in trajectories.final_states["moves"]
    examples = build_q_learning_examples(trajectories, RAW_AGENT)
    assert np.allclose(examples.targets[:, 0], expected, atol=1e-3)


@pytest.mark.parametrize("teacher", ["pretrained", None])
def test_online_training_learns_from_raw_sensors(yard, teacher):
    arena = {"level": yard, "rules": ONE_BOARD_RULES}
    trained = pacnet.train(RAW_AGENT, teacher=teacher, rounds=12, round_moves=30_000, **arena)
    initial_score = pacnet.evaluate(RAW_AGENT, 30, **arena).mean_score
    assert pacnet.evaluate(trained.agent, 30, **arena).mean_score > 2 * initial_score
    assert (trained.generations, len(trained.journal.rounds)) == (0, 12)


def test_dagger_student_matches_teacher_actions(yard):
    greedy = pacnet.load_agent("greedy")
    games = collect_six_games(greedy, yard, 100).reconstruct_games(np.arange(200))
    greedy_actions = np.nanargmax(greedy.score_batch(games), axis=1)

    def measure_agreement_with_greedy(teacher):
        steps = []
        pacnet.train(
            pacnet.Agent.new(sensors="basic"),
            teacher=teacher,
            level=yard,
            rules=ONE_BOARD_RULES,
            rounds=3,
            round_moves=9000,
            progress=steps.append,
        )
        return np.mean(np.nanargmax(steps[-1].agent.score_batch(games), axis=1) == greedy_actions)

    assert measure_agreement_with_greedy(greedy) > 0.8
    assert measure_agreement_with_greedy(greedy.with_weights(-greedy.network.weights)) < 0.2


def test_dagger_resumes_without_teacher_file_on_other_worker_count(cli, yard):
    pacnet.load_agent("greedy").save("teacher.npz")
    options = ("--sensors", "raw", "--hidden", 8, "--level", yard, "--last-board", 1)
    options += ("--teacher", "teacher.npz", "--round-moves", 40_000)
    cli("train", *options, "--rounds", 3, "-o", "uninterrupted", "--workers", 1)
    cli("train", *options, "--rounds", 2, "-o", "resumed")
    Path("teacher.npz").unlink()
    cli("train", "--resume", "resumed", "--rounds", 3)
    expected = pacnet.load_agent("uninterrupted/finetuned.npz")
    assert get_weights(pacnet.load_agent("resumed/finetuned.npz")) == get_weights(expected)
    assert expected.origin["step"] == 3
    assert not Path("uninterrupted/evolved.npz").exists()


@pytest.mark.parametrize(
    "unused_option",
    [
        "--generations=2",
        "--population=8",
        "--horizon=9",
        "--loss=squared",
        "--anchor=1",
        "--set=prices.death=5",
    ],
)
@pytest.mark.parametrize("online_option", ["--teacher=greedy", "--sensors=raw"])
def test_online_training_rejects_unused_options(cli, online_option, unused_option):
    assert "neither evolves nor filters" in cli("train", online_option, unused_option, status=1).err
    assert not Path("runs").exists()


@pytest.mark.parametrize("teacher", ["greedy", None])
def test_online_training_handles_maze_without_choices(teacher):
    level = pacnet.parse_level("####\n#P.#\n####", "two tiles")
    trained = pacnet.train(RAW_AGENT, teacher=teacher, level=level, rules=ONE_BOARD_RULES, rounds=1)
    assert trained.score == 10


def test_run_directory_is_accepted_as_agent(cli):
    Path("run").mkdir()
    pacnet.load_agent("greedy").save("run/evolved.npz")
    assert pacnet.load_agent("run").sensors == pacnet.load_agent("greedy").sensors
    assert "pellet_way" in cli("info", "run").out


def test_train_rejects_lookahead_as_teacher():
    with pytest.raises(pacnet.PacnetError, match="not Lookahead"):
        pacnet.train(teacher=pacnet.Lookahead(RAW_AGENT))
