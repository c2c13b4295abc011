"""The vector environment's threads: equal results, and their life cycle."""

import multiprocessing
import subprocess
import sys
import threading
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from pacnet import PacnetError
from pacnet.gym.observers import OBSERVATIONS
from pacnet.gym.thread_pool import StepThreadPool
from pacnet.sensors.custom import CUSTOM_SENSORS, sensor
from tests.helpers.gym_envs import (
    COPY_FUNCTIONS,
    ENV_ID,
    LOOP_LEVEL,
    SHORT_EPISODE_OPTIONS,
    assert_same_result,
    assert_same_rollout,
)


@pytest.fixture(autouse=True)
def force_threads(monkeypatch):
    """Use threads for any batch size, on any machine."""
    min_games = dict.fromkeys(OBSERVATIONS, 1)
    monkeypatch.setattr("pacnet.gym.vector.count_usable_cpus", lambda: 8)
    monkeypatch.setattr("pacnet.gym.env_state._MIN_GAMES_PER_THREAD", min_games)
    monkeypatch.setattr("pacnet.gym.env_state._MIN_EXPENSIVE_GAMES_PER_THREAD", 1)


def start_envs(game_count=128, workers=2, observation="state", **options):
    """Return a vector environment after its first step, which starts its threads."""
    envs = gymnasium.make_vec(
        ENV_ID, game_count, workers=workers, observation=observation, **options
    )
    envs.reset(seed=0)
    envs.step(np.ones(game_count, int))
    return envs


def collect_scores(envs):
    actions = np.random.default_rng(0).integers(4, size=(50, envs.num_envs))
    return [envs.step(row)[-1]["score"].tolist() for row in actions]


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("game_count", "workers", "options"),
    [
        (37, 2, {"observation": "sensors"}),
        (131, 3, {"observation": "state", "copy": False}),
        (3, 5, {"observation": "grid", "start": "random"}),
        (7, 2, {"observation": "pixels", "tile": 4}),
        (5, 2, {"sensors": "pellet,risk", "level": [LOOP_LEVEL, "tiny"]}),
    ],
)
def test_results_do_not_depend_on_workers(game_count, workers, options, mode):
    options = SHORT_EPISODE_OPTIONS | options | {"autoreset_mode": mode}
    env_pair = [
        gymnasium.make_vec(ENV_ID, game_count, workers=worker_count, **options)
        for worker_count in (1, workers)
    ]
    assert assert_same_rollout(env_pair, 60).any()


def test_pool_runs_first_task_on_calling_thread():
    pool = StepThreadPool(2)
    first_id, second_id = pool.map(lambda _: threading.get_ident(), [0, 1])
    pool.shutdown()
    assert first_id == threading.get_ident() != second_id


def test_pool_finishes_tasks_before_raising():
    finished = []

    def run_task(is_interrupted):
        if is_interrupted:
            raise KeyboardInterrupt("first task")
        time.sleep(0.05)
        finished.append(True)
        return 1

    pool = StepThreadPool(2)
    with pytest.raises(KeyboardInterrupt, match="first task"):
        pool.map(run_task, [True, False])
    assert finished == [True]
    assert pool.map(run_task, [False, False]) == [1, 1]
    pool.shutdown()


def test_sensor_error_on_worker_thread_reaches_caller():
    sensor("faulty")(lambda view: np.nan if view.game.lives == 1 else 0.0)
    try:
        envs = start_envs(32, observation="sensors", sensors="faulty")
    finally:
        del CUSTOM_SENSORS["faulty"]
    envs.games.states["lives"][-1] = 1  # The last game is in the worker thread's slice.
    with pytest.raises(PacnetError, match="'faulty' returned NaN"):
        envs.step(np.ones(32, int))


def test_threads_exit_on_close_or_collection():
    initial_threads = set(threading.enumerate())
    closed_envs = start_envs()
    deleted_envs = start_envs()
    assert len(set(threading.enumerate()) - initial_threads) == 2
    closed_envs.close()
    (thread,) = set(threading.enumerate()) - initial_threads
    del deleted_envs
    thread.join(timeout=30)
    assert not thread.is_alive()


@pytest.mark.parametrize(
    ("cpu_count", "game_count", "options", "expected_thread_count"),
    [
        (1, 2048, {"observation": "state"}, 0),
        (2, 2047, {"observation": "state"}, 0),
        (2, 2048, {"observation": "state"}, 1),
        (2, 16, {"observation": "pixels"}, 1),
        (2, 16, {"observation": "pixels", "level": ["classic", "tiny"]}, 1),
    ],
)
def test_threads_need_cpus_and_enough_games(
    cpu_count, game_count, options, expected_thread_count, monkeypatch
):
    monkeypatch.undo()
    monkeypatch.setattr("pacnet.gym.vector.count_usable_cpus", lambda: cpu_count)
    initial_threads = set(threading.enumerate())
    envs = start_envs(game_count, workers=4, **options)
    assert len(set(threading.enumerate()) - initial_threads) == expected_thread_count
    envs.close()


@pytest.mark.parametrize("copy_envs", COPY_FUNCTIONS)
def test_copy_outlives_closed_original(copy_envs):
    envs = start_envs()
    clone = copy_envs(envs)
    expected_scores = collect_scores(envs)
    envs.close()
    assert collect_scores(clone) == expected_scores


@pytest.mark.skipif(sys.platform != "linux", reason="it needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_process_steps_without_threads():
    def run_child():
        scores = collect_scores(envs)
        envs.close()
        score_queue.put(scores)

    envs = start_envs()
    context = multiprocessing.get_context("fork")
    score_queue = context.Queue()
    context.Process(target=run_child, daemon=True).start()
    assert score_queue.get(timeout=60) == collect_scores(envs)


def test_invalid_action_in_worker_slice_moves_no_game():
    threaded_envs = start_envs()
    with pytest.raises(PacnetError, match="expected 128 actions"):
        threaded_envs.step([0] * 127 + [5])
    assert_same_result((threaded_envs, start_envs(workers=1)), "step", [3] * 128)


INTERRUPTED_PROGRAM = f"""
import _thread, signal, threading, gymnasium, numpy

signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs inherit SIG_IGN.
envs = gymnasium.make_vec({ENV_ID!r}, 2048, observation="state", workers=2)
stop_actions = numpy.full(2048, 4)
left_actions = numpy.full(2048, 1)
envs.reset(seed=0)
envs.step(stop_actions)
first_scores = set()
for _ in range(20):
    try:
        threading.Timer(0.002, _thread.interrupt_main).start()
        while True:
            envs.step(stop_actions)
    except KeyboardInterrupt:
        envs.reset()
        first_scores.update(envs.step(left_actions)[-1]["score"].tolist())
print(first_scores)
"""


def test_ctrl_c_leaves_env_usable():
    command = [sys.executable, "-c", INTERRUPTED_PROGRAM]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], timeout=300)
    assert output.strip() == b"{10}"
