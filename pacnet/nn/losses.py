"""Loss functions and their derivatives.

Each function takes one example, as arrays [row, output]. It returns the loss, and writes the
derivative with respect to each output to `deltas`. `targets` sets the shape, so the other arrays
may be larger. A NaN target masks its output, which then adds no loss and has a derivative of 0.
"""

import math

from pacnet.kernels.jit import inline
from pacnet.nn.arrays import Float32Array

_MIN_LOGIT = -40.0  # a smaller exponential would lead to slow subnormal numbers


@inline
def compute_squared_loss(
    outputs: Float32Array, targets: Float32Array, weight: float, deltas: Float32Array
) -> float:
    """Return `weight * sum((outputs - targets)**2) / 2`.

    The derivative is `weight * (outputs - targets)`.
    """
    row_count, column_count = targets.shape
    loss = 0.0
    for row in range(row_count):
        for column in range(column_count):
            target = targets[row, column]
            residual = 0.0 if math.isnan(target) else outputs[row, column] - target
            deltas[row, column] = weight * residual
            loss += 0.5 * residual * residual
    return weight * loss


@inline
def _find_max_output(outputs: Float32Array, targets: Float32Array) -> float:
    """Return the largest output that is not masked."""
    max_output = -math.inf
    for row in range(targets.shape[0]):
        for column in range(targets.shape[1]):
            if not math.isnan(targets[row, column]):
                max_output = max(max_output, outputs[row, column])
    return max_output


@inline
def compute_softmax_loss(
    outputs: Float32Array, targets: Float32Array, costs: Float32Array, deltas: Float32Array
) -> float:
    """Return `sum(p * costs) - sum(targets * log(p))`, where `p` is the softmax of all `outputs`.

    This is the cross-entropy if the costs are zero, and the expected cost if the targets are. The
    derivative is `p * (costs - sum(p * costs) + sum(targets)) - targets`.
    """
    row_count, column_count = targets.shape
    # Subtracting a constant from the outputs leaves `p` unchanged, and prevents overflow.
    max_output = _find_max_output(outputs, targets)

    exponential_sum = 0.0
    target_sum = 0.0
    target_logit_sum = 0.0
    cost_sum = 0.0
    for row in range(row_count):
        for column in range(column_count):
            target = targets[row, column]
            exponential = 0.0
            if not math.isnan(target):
                logit = outputs[row, column] - max_output
                exponential = math.exp(max(logit, _MIN_LOGIT))
                exponential_sum += exponential
                target_sum += target
                target_logit_sum += target * logit
                cost_sum += exponential * costs[row, column]
            deltas[row, column] = exponential  # temporary storage for the next loop
    if exponential_sum == 0:  # every output is masked
        return 0.0

    expected_cost = cost_sum / exponential_sum
    for row in range(row_count):
        for column in range(column_count):
            target = targets[row, column]
            if not math.isnan(target):
                probability = deltas[row, column] / exponential_sum
                relative_cost = costs[row, column] - expected_cost
                deltas[row, column] = probability * (relative_cost + target_sum) - target
    # The last two terms are the cross-entropy, since log(p) = logit - log(exponential_sum).
    return expected_cost + target_sum * math.log(exponential_sum) - target_logit_sum
