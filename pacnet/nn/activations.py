"""Activation functions and their derivatives.

Each derivative is written in terms of the output `y`, so the backward pass does not need `x`.

    name          y = f(x)           f'(x)
    fast_sigmoid  x / (1 + |x|)      (1 - |y|)^2       also called softsign
    sigmoid       1 / (1 + e^-x)     y (1 - y)
    tanh          tanh(x)            1 - y^2
    relu          max(x, 0)          1 if y > 0 else 0
    linear        x                  1

Both functions process one SIMD vector: `VECTOR_WIDTH` consecutive values from a flat `offset`.
"""

import math

from pacnet.kernels.jit import inline
from pacnet.kernels.simd import VECTOR_WIDTH, Vector, fill_float32, load, maximum, minimum, store
from pacnet.nn.arrays import Float32Array

ACTIVATIONS = ("fast_sigmoid", "sigmoid", "tanh", "relu", "linear")
# Kernels identify an activation function by its index in `ACTIVATIONS`.
FAST_SIGMOID, SIGMOID, TANH, RELU, LINEAR = range(len(ACTIVATIONS))
_STEP_SCALE = 1e30


@inline
def _compute_abs(vector: Vector) -> Vector:
    return maximum(vector, fill_float32(0) - vector)


@inline
def apply_activation(activation: int, values: Float32Array, offset: int) -> None:
    """Replace a vector of weighted sums `x` in `values` with the neurons' outputs `f(x)`."""
    sums = load(values, offset)
    if activation == FAST_SIGMOID:
        store(values, offset, sums / (_compute_abs(sums) + 1))
    elif activation == RELU:
        store(values, offset, maximum(sums, 0))
    elif activation != LINEAR:
        # There is no SIMD tanh, so these two functions process one value at a time.
        row, first_column = divmod(offset, values.shape[1])
        for column in range(first_column, first_column + VECTOR_WIDTH):
            x = float(values[row, column])
            if activation == TANH:
                values[row, column] = math.tanh(x)
            else:
                values[row, column] = 0.5 + 0.5 * math.tanh(0.5 * x)  # sigmoid, without overflow


@inline
def multiply_by_derivative(
    activation: int, outputs: Float32Array, deltas: Float32Array, offset: int
) -> None:
    """Multiply a vector of `deltas` by `f'(x)`, which turns dLoss/dy into dLoss/dx."""
    y = load(outputs, offset)
    one = fill_float32(1)
    if activation == FAST_SIGMOID:
        distance_to_limit = one - _compute_abs(y)
        derivative = distance_to_limit * distance_to_limit
    elif activation == RELU:
        derivative = minimum(y * _STEP_SCALE, 1)  # branch-free `1 if y > 0 else 0`
    elif activation == TANH:
        derivative = one - y * y
    elif activation == SIGMOID:
        derivative = y * (one - y)
    else:
        derivative = one
    store(deltas, offset, load(deltas, offset) * derivative)
