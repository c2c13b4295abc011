"""λ-returns, against values that are worked out by hand."""

import numpy as np
import pytest

from pacnet.training.returns import compute_advantages


def compute_returns(trace_decay, is_terminal, is_truncated=(False, False, False)):
    values = np.array([10.0, 20.0, 30.0])
    advantages = compute_advantages(
        rewards=np.array([1.0, 2.0, 4.0]),
        selected_values=values,
        best_values=values,
        is_terminal=np.array(is_terminal),
        is_truncated=np.array(is_truncated),
        discount=0.5,
        trace_decay=trace_decay,
    )
    return (values + advantages).tolist()


@pytest.mark.parametrize(
    ("trace_decay", "expected"), [(0, [11, 17, 4]), (1, [3, 4, 4]), (0.5, [8.625, 10.5, 4])]
)
def test_returns_interpolate_between_one_step_and_complete(trace_decay, expected):
    assert compute_returns(trace_decay, [False, False, True]) == expected


def test_return_ends_at_terminal_move():
    assert compute_returns(1, [True, False, True]) == [1, 4, 4]


def test_truncated_and_last_moves_keep_their_prediction():
    assert compute_returns(1, [False] * 3, [False, True, False]) == [11, 20, 30]
