"""The native vector environment, compared with a `SyncVectorEnv` of single environments."""

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from pacnet import PacnetError
from pacnet.gym import PacNetVectorEnv
from pacnet.gym.observers import OBSERVATIONS
from tests.helpers.gym_envs import (
    ENV_ID,
    GAME_COUNT,
    SHORT_EPISODE_OPTIONS,
    assert_same_result,
    assert_same_rollout,
    copy_by_pickle,
    make_native_and_sync,
)


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_rollout_equals_sync(observation, mode, copy):
    native, sync = make_native_and_sync(
        mode, copy, observation=observation, reward="shaped", **SHORT_EPISODE_OPTIONS
    )
    assert native.metadata["autoreset_mode"] is mode
    assert native.observation_space == sync.observation_space
    assert native.action_space == sync.action_space
    assert assert_same_rollout((native, sync), 150).all()


@pytest.mark.parametrize("rules", ["arcade", "berkeley"])
def test_rollout_equals_sync_on_classic_maze(rules):
    env_pair = make_native_and_sync(copy=False, observation="state", rules=rules)
    terminated_count, _ = assert_same_rollout(env_pair, 600)
    assert terminated_count > 0


def test_rollout_in_several_chunks_equals_sync(monkeypatch):
    monkeypatch.setattr("pacnet.gym.stepper._MAX_CHUNK_GAMES", GAME_COUNT - 1)
    env_pair = make_native_and_sync(AutoresetMode.SAME_STEP, **SHORT_EPISODE_OPTIONS)
    assert assert_same_rollout(env_pair, 50).any()


def test_partial_seeding_equals_sync():
    env_pair = make_native_and_sync(observation="state")
    reset_mask = np.array([True, False, False, True])
    assert_same_result(env_pair, "reset", seed=[5, 5, 6, 7])
    assert_same_result(env_pair, "reset", seed=[None, 1, None, None])
    assert_same_result(env_pair, "reset", seed=9, options={"reset_mask": reset_mask})
    native, sync = env_pair
    expected_keys = [env.unwrapped.games.states["rng_key"][0] for env in sync.envs]
    assert native.games.states["rng_key"].tolist() == expected_keys


@pytest.mark.parametrize("mode", AutoresetMode)
def test_start_board_equals_sync(mode):
    env_pair = make_native_and_sync(mode, observation="state", board=3, **SHORT_EPISODE_OPTIONS)
    assert assert_same_rollout(env_pair, 50).any()
    _, info = assert_same_result(env_pair, "reset", options={"board": 9})
    assert info["board"].tolist() == [9] * GAME_COUNT


@pytest.mark.parametrize("copy", [True, False])
def test_pickled_copy_continues_identically(copy):
    envs = gymnasium.make_vec(ENV_ID, 4, observation="state", copy=copy, render_mode="rgb_array")
    envs.reset(seed=0)
    envs.render()
    env_pair = envs, copy_by_pickle(envs)
    for _ in range(30):
        assert_same_result(env_pair, "step", [0, 1, 2, 3])


def test_live_game_edits_one_game():
    envs = PacNetVectorEnv(2, observation="state", copy=False)
    envs.reset(seed=0)
    envs.game(1).set_pellets([(1, 1)])
    assert envs.step([4, 4])[0][:, :244].sum(axis=1).tolist() == [244, 1]
    with pytest.raises(PacnetError, match="from 0 to 1"):
        envs.game(2)


def test_invalid_edit_moves_no_game():
    envs = PacNetVectorEnv(2, observation="state", copy=False)
    envs.reset(seed=0)
    envs.step([4, 4])
    envs.games.states["ghosts"]["tile"][1, 0] = 999
    with pytest.raises(PacnetError, match=r"game 1 .*: .*tile"):
        envs.step([4, 4])
    assert envs.games.states["moves"].tolist() == [1, 1]


def test_unseeded_games_differ():
    rng_keys = set()
    for _ in range(2):
        envs = PacNetVectorEnv(GAME_COUNT, observation="state")
        envs.reset()
        rng_keys.update(envs.games.states["rng_key"].tolist())
    assert len(rng_keys) == 2 * GAME_COUNT


def test_render_equals_sync():
    env_pair = make_native_and_sync(observation="state", render_mode="rgb_array")
    assert_same_rollout(env_pair, 5)
    assert len(assert_same_result(env_pair, "render")) == GAME_COUNT


def test_max_episode_steps_truncates():
    envs = gymnasium.make_vec(ENV_ID, 1, observation="state", max_episode_steps=3)
    envs.reset(seed=0)
    assert [envs.step([4])[3][0] for _ in range(7)] == [0, 0, 1, 0, 0, 0, 1]


@pytest.mark.parametrize("copy", [True, False])
def test_copy_option_controls_buffer_reuse(copy):
    envs = PacNetVectorEnv(2, observation="state", copy=copy)
    first = envs.reset(seed=0)[0]
    second = envs.step([1, 3])[0]
    assert np.shares_memory(first, second) != copy
    assert second.flags.writeable == copy


def test_episode_statistics_wrapper_sums_rewards():
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(
        gymnasium.make_vec(ENV_ID, 2, observation="state", max_episode_steps=5)
    )
    envs.reset(seed=0)
    for _ in range(5):
        info = envs.step(np.array([1, 3], np.uint8))[-1]
    assert info["episode"]["r"].tolist() == info["score"].tolist() != [0, 0]


@pytest.mark.parametrize("actions", [[0, 5], [-1, 0], [0], [0.0, 1.0], [[0], [1]], None, "up"])
def test_invalid_actions_move_no_game(actions):
    envs = PacNetVectorEnv(2, observation="state")
    envs.reset(seed=0)
    with pytest.raises(PacnetError, match="expected 2 actions"):
        envs.step(actions)
    assert not envs.games.states["moves"].any()


def test_step_rejects_games_that_need_reset():
    envs = PacNetVectorEnv(2, max_episode_steps=1, autoreset_mode="Disabled", observation="state")
    with pytest.raises(PacnetError, match="game 0 is not running"):
        envs.step([0, 0])
    envs.reset()
    envs.step([0, 0])
    envs.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(PacnetError, match="game 1 is not running"):
        envs.step([0, 0])


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"seed": [1]}, "seed must be"),
        ({"seed": 1.5}, "seed must be"),
        ({"options": {"reset_mask": np.array([1, 0])}}, "reset_mask must"),
        ({"options": {"reset_mask": np.array([True])}}, "reset_mask must"),
        ({"options": {"reset_mask": np.array([False, False])}}, "reset_mask must"),
        ({"options": {"bored": 2}}, "unknown reset option"),
    ],
)
def test_reset_rejects_invalid_argument(kwargs, message):
    with pytest.raises(PacnetError, match=message):
        PacNetVectorEnv(2, observation="state").reset(**kwargs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_envs": 0}, "num_envs must be"),
        ({"max_episode_steps": 0}, "max_episode_steps must be"),
        ({"autoreset_mode": "x"}, "unknown autoreset mode"),
        ({"render_mode": "ansi"}, "unknown render mode"),
    ],
)
def test_constructor_rejects_invalid_option(options, message):
    with pytest.raises(PacnetError, match=message):
        PacNetVectorEnv(**options)
