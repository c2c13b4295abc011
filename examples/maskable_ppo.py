"""Train sb3-contrib's MaskablePPO, on one core, until it clears the first board of `classic`.

    pip install sb3-contrib
    python examples/maskable_ppo.py [SEED]

It gets the same inputs as pacnet's own algorithms: all the sensors, and the shaped reward.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

import pacnet

#: Maps observations [game, direction, sensor] and masks [game, action] to an action for each game.
type Policy = Callable[[NDArray[np.float32], NDArray[np.bool_]], NDArray[Any]]

ENV_ID = "pacnet.gym:PacNet-v0"
TEST_GAME_COUNT = 50
REQUIRED_CLEAR_COUNT = 25
TEST_SEED = 1_000_000
ENV_COUNT = 16
ROLLOUT_STEPS = 128
MAX_STEPS = 5_000_000
DISCOUNT = 0.95


def count_cleared_games(policy: Policy, sensors: Any = "all") -> int:
    """Return the number of test games in which `policy` clears the first board."""
    envs: Any = gymnasium.make_vec(ENV_ID, TEST_GAME_COUNT, sensors=sensors)
    observations, _ = envs.reset(seed=TEST_SEED)
    is_playing = np.ones(TEST_GAME_COUNT, bool)
    has_cleared = np.zeros(TEST_GAME_COUNT, bool)
    while is_playing.any():
        actions = policy(observations, envs.unwrapped.action_masks())
        observations, _, terminated, truncated, info = envs.step(actions)
        has_cleared |= is_playing & (info["board"] > 1)
        is_playing &= ~(has_cleared | terminated | truncated)
    return int(has_cleared.sum())


def main(seed: int = 0) -> None:
    # These are imported here so that `count_cleared_games` can be used without them.
    import torch
    from sb3_contrib import MaskablePPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)
    env_kwargs = {"sensors": "all", "reward": "shaped", "rules": pacnet.Rules(last_board=1)}
    envs = VecNormalize(
        make_vec_env(ENV_ID, ENV_COUNT, seed, env_kwargs=env_kwargs), gamma=DISCOUNT
    )
    model = MaskablePPO(
        "MlpPolicy",
        envs,
        learning_rate=1e-3,
        n_steps=ROLLOUT_STEPS,
        batch_size=256,
        n_epochs=4,
        gamma=DISCOUNT,
        gae_lambda=0.9,
        seed=seed,
    )

    def select_actions(observations: NDArray[np.float32], masks: NDArray[np.bool_]) -> NDArray[Any]:
        normalized = envs.normalize_obs(observations)
        actions, _ = model.predict(normalized, action_masks=masks, deterministic=True)
        return np.asarray(actions)

    training_seconds = 0.0  # excludes compilation and the test games
    clear_count = count_cleared_games(select_actions)
    while clear_count < REQUIRED_CLEAR_COUNT:
        if model.num_timesteps >= MAX_STEPS:
            sys.exit(f"The policy has not learned to clear the board in {MAX_STEPS:,} steps.")
        step_count = max(ENV_COUNT * ROLLOUT_STEPS, model.num_timesteps // 10)
        start_time = time.process_time()
        model.learn(step_count, reset_num_timesteps=False)
        training_seconds += time.process_time() - start_time
        clear_count = count_cleared_games(select_actions)
        print(
            f"{model.num_timesteps:>9,} steps, {training_seconds:5.1f} CPU seconds: "
            f"it clears the board in {clear_count} of {TEST_GAME_COUNT} games (arcade rules)"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
