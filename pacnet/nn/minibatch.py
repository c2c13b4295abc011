"""The compiled training loop: forward pass, loss, backward pass and update for each mini-batch."""

from typing import NamedTuple

from pacnet.kernels.jit import inline, kernel
from pacnet.nn.arrays import Float32Array, IndexArray
from pacnet.nn.backward import Workspace, run_backward_pass, transpose_weights
from pacnet.nn.forward import run_forward_pass
from pacnet.nn.losses import compute_softmax_loss, compute_squared_loss
from pacnet.nn.optimizers import OptimizerConfig, update_weights


class Dataset(NamedTuple):
    """The arrays of `Examples`, in a form that kernels accept."""

    inputs: Float32Array  # [row, input]
    targets: Float32Array  # [row, output]
    costs: Float32Array  # [row, output]
    starts: IndexArray  # example i consists of rows `starts[i]:starts[i + 1]`


class LossConfig(NamedTuple):
    """The loss function of each output."""

    softmax_output_count: int  # this many leading outputs have the softmax loss
    squared_loss_weight: float  # the others have the squared loss, times this weight


@kernel
def run_minibatches(
    workspace: Workspace,
    dataset: Dataset,
    example_indices: IndexArray,
    loss: LossConfig,
    optimizer: OptimizerConfig,
) -> float:
    """Train on the examples at `example_indices`, in that order, and return their summed loss.

    Afterwards `workspace.gradient` holds the summed gradient of the last mini-batch.
    """
    loss_sum = 0.0
    step = optimizer.completed_steps
    for batch_start in range(0, len(example_indices), optimizer.batch_size):
        batch = example_indices[batch_start : batch_start + optimizer.batch_size]
        transpose_weights(workspace)
        workspace.gradient[:] = 0

        # The gradient is accumulated in chunks, so that the activation buffer stays in the cache.
        remaining = batch
        while len(remaining) > 0:
            example_count, row_count = _load_inputs(workspace.activations, dataset, remaining)
            run_forward_pass(workspace.layers, workspace.weights, workspace.activations, row_count)
            loss_sum = _accumulate_loss(
                workspace, dataset, remaining[:example_count], loss, loss_sum
            )
            run_backward_pass(workspace, row_count)
            remaining = remaining[example_count:]

        if optimizer.learning_rate != 0:
            step += 1
            update_weights(workspace, optimizer, len(batch), step)
    return loss_sum


@inline
def _load_inputs(
    activations: Float32Array, dataset: Dataset, example_indices: IndexArray
) -> tuple[int, int]:
    """Copy the inputs of as many examples as fit. Return the numbers of examples and rows."""
    example_count = 0
    row_count = 0
    for example in example_indices:
        start = dataset.starts[example]
        end = dataset.starts[example + 1]
        if row_count + end - start > len(activations):
            break
        for row in range(start, end):
            source = dataset.inputs[row]
            target = activations[row_count]
            for column in range(len(source)):
                target[column] = source[column]
            row_count += 1
        example_count += 1
    return example_count, row_count


@inline
def _accumulate_loss(
    workspace: Workspace,
    dataset: Dataset,
    example_indices: IndexArray,
    loss: LossConfig,
    loss_sum: float,
) -> float:
    """Set the output layer's deltas for the loaded examples. Return `loss_sum` plus their loss."""
    split = loss.softmax_output_count
    softmax_column = workspace.layers[-1].output_offset
    squared_column = softmax_column + split
    softmax_targets = dataset.targets[:, :split]
    squared_targets = dataset.targets[:, split:]
    buffer_row = 0
    for example in example_indices:
        start = dataset.starts[example]
        end = dataset.starts[example + 1]
        if softmax_targets.shape[1] > 0:
            loss_sum += compute_softmax_loss(
                workspace.activations[buffer_row:, softmax_column:],
                softmax_targets[start:end],
                dataset.costs[start:end],
                workspace.deltas[buffer_row:, softmax_column:],
            )
        if squared_targets.shape[1] > 0:
            loss_sum += compute_squared_loss(
                workspace.activations[buffer_row:, squared_column:],
                squared_targets[start:end],
                loss.squared_loss_weight,
                workspace.deltas[buffer_row:, squared_column:],
            )
        buffer_row += end - start
    return loss_sum
