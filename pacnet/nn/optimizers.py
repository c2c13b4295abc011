"""The weight updates: stochastic gradient descent, and Adam (Kingma and Ba, 2015)."""

import math
from typing import NamedTuple

import numpy as np

from pacnet.kernels.jit import inline
from pacnet.nn.backward import Workspace

# Kernels identify an optimizer by its index in `settings.OPTIMISERS`.
ADAM, SGD = range(2)

_BETA1 = np.float32(0.9)  # the decay rate of the first moment
_BETA2 = np.float32(0.999)  # the decay rate of the second moment
_EPSILON = np.float32(1e-8)  # prevents a division by zero
_MOMENT_FLOOR = np.float32(1e-30)  # keeps decaying moments from becoming slow subnormal numbers


class OptimizerConfig(NamedTuple):
    """The parameters of the weight updates.

    Attributes:
        algorithm: `ADAM` or `SGD`.
        learning_rate: The step size. At 0 there are no updates.
        batch_size: The number of examples for each update.
        completed_steps: The number of earlier updates, for Adam's bias correction.
    """

    algorithm: int
    learning_rate: float
    batch_size: int
    completed_steps: int


@inline
def update_weights(
    workspace: Workspace, optimizer: OptimizerConfig, example_count: int, step: int
) -> None:
    """Take update number `step` (from 1), given a gradient summed over `example_count` examples."""
    gradient_scale = np.float32(1 / example_count)
    if optimizer.algorithm == SGD:
        _apply_sgd(workspace, optimizer.learning_rate, gradient_scale)
    else:
        _apply_adam(workspace, optimizer.learning_rate, gradient_scale, step)


@inline
def _apply_sgd(workspace: Workspace, learning_rate: float, gradient_scale: np.float32) -> None:
    """Move each weight against its mean gradient."""
    step_size = np.float32(learning_rate) * gradient_scale
    for index in range(len(workspace.weights)):
        workspace.weights[index] -= step_size * workspace.gradient[index]


@inline
def _apply_adam(
    workspace: Workspace, learning_rate: float, gradient_scale: np.float32, step: int
) -> None:
    """Move each weight against its average gradient, divided by the gradient's root mean square."""
    # Both moving averages start at zero. Dividing by `1 - beta**step` corrects that bias.
    step_size = np.float32(learning_rate / (1 - float(_BETA1) ** step))
    square_correction = np.float32(1 / (1 - float(_BETA2) ** step))
    one = np.float32(1)
    mean = workspace.first_moment
    square = workspace.second_moment
    for index in range(len(workspace.weights)):
        gradient = workspace.gradient[index] * gradient_scale
        mean[index] = _BETA1 * mean[index] + (one - _BETA1) * gradient + _MOMENT_FLOOR
        square[index] = (
            _BETA2 * square[index] + (one - _BETA2) * gradient * gradient + _MOMENT_FLOOR
        )
        root_mean_square = math.sqrt(square[index] * square_correction)
        workspace.weights[index] -= step_size * mean[index] / (root_mean_square + _EPSILON)
