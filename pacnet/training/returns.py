"""λ-returns: the targets of Q(λ), for value functions and for networks on raw tiles."""

import numpy as np
from numpy.typing import NDArray

from pacnet.kernels.jit import kernel


@kernel
def _accumulate_backward(values: NDArray[np.float64], decays: NDArray[np.float64]) -> None:
    for index in range(len(values) - 2, -1, -1):
        values[index] += decays[index] * values[index + 1]


def compute_advantages(
    *,
    rewards: NDArray[np.floating],
    selected_values: NDArray[np.floating],
    best_values: NDArray[np.floating],
    is_terminal: NDArray[np.bool_],
    is_truncated: NDArray[np.bool_],
    discount: float,
    trace_decay: float,
) -> NDArray[np.float64]:
    """Return each move's λ-return minus its predicted value: a discounted sum of TD errors.

    Args:
        rewards: The reward of each move. Consecutive entries are consecutive moves of an episode.
        selected_values: The predicted value of the move that was made.
        best_values: The highest predicted value of any move in that state.
        is_terminal: Whether the move ended its episode.
        is_truncated: Whether the next entry is not its successor, although the episode went on.
            Such a move has no TD error. The last entry is truncated unless it is terminal.
        discount: The discount factor per move.
        trace_decay: λ, from 0 for one-step targets to 1 for complete returns.
    """
    is_last = np.arange(len(rewards)) == len(rewards) - 1
    has_successor = ~(is_terminal | is_truncated | is_last)
    next_values = np.where(has_successor, np.roll(best_values, -1), 0).astype(np.float64)
    td_errors = rewards + discount * next_values - selected_values
    advantages = np.where(has_successor | is_terminal, td_errors, 0.0)
    _accumulate_backward(advantages, discount * trace_decay * has_successor)
    return advantages
