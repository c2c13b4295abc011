"""Counterfactual evaluation: Monte Carlo estimates of the value of every legal action."""

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.batch import StateBatch
from pacnet.rollout.runner import Runner

_ROLLOUTS_PER_CHUNK = 2048


def estimate_action_values(
    runner: Runner,
    games: StateBatch,
    rollout_counts: NDArray[np.int64],
    rng_keys: NDArray[np.uint64],
    horizon: int,
    death_penalty: float,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Force each legal direction in each game, and let `runner` play on until a death.

    Args:
        runner: The policy after the forced move.
        games: The positions to evaluate. They are not modified.
        rollout_counts: For each game, the number of rollouts for each direction.
        rng_keys: `rollout_counts.sum()` keys, in the order of the games, that replace the games'
            own. A game's directions share its keys (common random numbers), to reduce the variance.
        horizon: The maximum number of moves in a rollout.
        death_penalty: The penalty for a death.

    Returns:
        The mean discounted shaped return, and the exact risk. Both have the shape
        [game, direction], with NaN for a wall.
    """
    legal_mask = games.get_legal_mask()
    return_sums = np.zeros(legal_mask.shape)
    risks = np.full(legal_mask.shape, np.nan)
    game_index_by_key = np.repeat(np.arange(len(games)), rollout_counts)
    key_indices, directions = np.nonzero(legal_mask[game_index_by_key])
    for start in range(0, len(key_indices), _ROLLOUTS_PER_CHUNK):
        chunk = slice(start, start + _ROLLOUTS_PER_CHUNK)
        game_indices = game_index_by_key[key_indices[chunk]]
        first_actions = np.array(directions[chunk], np.int64)
        copies = games.copy_games(game_indices)
        copies.states["rng_key"] = rng_keys[key_indices[chunk]]
        returns = runner.play_games(
            copies,
            horizon,
            first_actions=first_actions,
            stop_at_death=True,
            discount=games.maze.prices.discount,
            death_penalty=death_penalty,
        )
        risks[game_indices, first_actions] = runner.first_action_risks
        np.add.at(return_sums, (game_indices, first_actions), returns)
    return np.where(legal_mask, return_sums / rollout_counts[:, None], np.nan), risks
