"""Creating, playing and comparing Gymnasium environments."""

import copy
import pickle

import gymnasium
import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from pacnet import Rules, parse_level
from pacnet.gym import PacNetVectorEnv

ENV_ID = "pacnet.gym:PacNet-v0"
GAME_COUNT = 4
CORRIDOR_LEVEL = parse_level("#########\n#.Po.  G#\n#########")
#: Random play clears boards here, and also loses, stalls and reaches the step limit.
LOOP_LEVEL = parse_level("#######\n#.P.o #\n# ### #\n#    G#\n#######")
SHORT_EPISODE_OPTIONS = {
    "level": LOOP_LEVEL,
    "rules": Rules(lives=2, stall_moves=8),
    "max_episode_steps": 20,
}


def copy_by_pickle(value):
    return pickle.loads(pickle.dumps(value))


COPY_FUNCTIONS = [copy.deepcopy, copy_by_pickle]


def start_env(seed=0, **options):
    """Return a single environment that has been reset with `seed`."""
    env = gymnasium.make(ENV_ID, **options)
    env.reset(seed=seed)
    return env


def collect_rollout(env, step_count):
    """Play fixed random actions, and return the results of every step and reset."""
    results = []
    for action in np.random.default_rng(1).integers(5, size=step_count):
        results.append(env.step(action))
        _, _, terminated, truncated, _ = results[-1]
        if terminated or truncated:
            results.append(env.reset())
    return results


def make_native_and_sync(mode=AutoresetMode.NEXT_STEP, copy=True, **options):
    """Return the native vector environment, and a `SyncVectorEnv` with the same options."""
    native = gymnasium.make_vec(ENV_ID, GAME_COUNT, autoreset_mode=mode, copy=copy, **options)
    sync = gymnasium.make_vec(ENV_ID, GAME_COUNT, "sync", {"autoreset_mode": mode}, **options)
    assert isinstance(native, PacNetVectorEnv)
    assert isinstance(sync, SyncVectorEnv)
    return native, sync


def assert_same_result(env_pair, method_name, *args, **kwargs):
    """Call a method of two environments, assert that the results are equal, and return one."""
    # Each call gets its own arguments, because `SyncVectorEnv.reset` modifies its options.
    first, second = (getattr(env, method_name)(*args, **copy.deepcopy(kwargs)) for env in env_pair)
    assert data_equivalence(first, second, exact=True)
    return first


def assert_same_rollout(env_pair, step_count):
    """Assert that two vector environments agree on every step.

    Returns:
        An array of the numbers of terminated and of truncated episodes.
    """
    assert_same_result(env_pair, "reset", seed=7)
    needs_manual_reset = env_pair[0].metadata["autoreset_mode"] is AutoresetMode.DISABLED
    end_counts = np.zeros(2, int)
    for actions in np.random.default_rng(0).integers(5, size=(step_count, env_pair[0].num_envs)):
        _, _, terminated, truncated, _ = assert_same_result(env_pair, "step", actions)
        end_counts += terminated.sum(), truncated.sum()
        is_done = terminated | truncated
        if needs_manual_reset and is_done.any():
            assert_same_result(env_pair, "reset", options={"reset_mask": is_done})
    return end_counts
