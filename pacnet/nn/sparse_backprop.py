"""Regression by backpropagation through a `SparseNetwork`.

The dense layers use the same forward pass, backward pass and Adam as `Backprop`. An example's
gradient with respect to each of its active embeddings is the same vector, the first layer's
deltas, and is zero for all others. So only those rows are updated, at once, by Adagrad (Duchi,
Hazan and Singer, 2011) with one accumulator for each row: rare inputs take larger steps.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.errors import PacnetError
from pacnet.kernels.jit import inline, kernel
from pacnet.kernels.simd import VECTOR_WIDTH, load, store
from pacnet.nn.arrays import Float32Array, IndexArray
from pacnet.nn.backward import Workspace, create_workspace, run_backward_pass, transpose_weights
from pacnet.nn.forward import run_forward_pass
from pacnet.nn.network import MAX_WEIGHT
from pacnet.nn.optimizers import ADAM, OptimizerConfig, update_weights
from pacnet.nn.sparse import SparseNetwork, SparseRows, run_sparse_layer

#: An error larger than this has a constant gradient (the Huber loss).
HUBER_THRESHOLD = 0.3
#: The embeddings' learning rate, as a multiple of the dense layers'.
EMBEDDING_RATE_FACTOR = 40.0
_BATCH_SIZE = 512
# Each accumulator counts as if it also held this many typical examples, which bounds a first step.
_PRIOR_EXAMPLE_COUNT = 64
_TYPICAL_SQUARE_RATE = 0.001  # of the moving average that defines a typical example
_EPSILON = 1e-12
_ACCUMULATOR_HALF_LIFE = 131_072  # in examples


class _SparseLayer(NamedTuple):
    embeddings: Float32Array
    accumulators: Float32Array  # each row's sum of squared gradients, then a typical example's


@inline
def _update_embeddings(
    layer: _SparseLayer,
    workspace: Workspace,
    row: int,
    indices: NDArray[np.uint32],
    learning_rate: float,
) -> None:
    """Apply the first layer's deltas in `row` of the workspace to the embeddings at `indices`."""
    width = layer.embeddings.shape[1]
    deltas = workspace.deltas
    square = np.float32(0)
    for column in range(width):
        deltas[row, column] *= np.float32(workspace.activations[row, column] > 0)  # ReLU's slope
        square += deltas[row, column] * deltas[row, column]
    square /= np.float32(width)
    accumulators = layer.accumulators
    accumulators[-1] += _TYPICAL_SQUARE_RATE * (square - accumulators[-1])
    prior = np.float32(_PRIOR_EXAMPLE_COUNT * accumulators[-1] + _EPSILON)
    for index in indices:
        accumulators[index] += square
        step_size = np.float32(learning_rate) / np.sqrt(accumulators[index] + prior)
        for column in range(0, width, VECTOR_WIDTH):
            offset = index * width + column
            step = load(deltas, row * deltas.shape[1] + column) * step_size
            store(layer.embeddings, offset, load(layer.embeddings, offset) - step)


@kernel
def _run_minibatches(
    layer: _SparseLayer,
    workspace: Workspace,
    inputs: SparseRows,
    targets: Float32Array,
    order: IndexArray,
    optimizer: OptimizerConfig,
) -> float:
    """Train on the examples in `order`, and return their summed loss."""
    activations = workspace.activations
    output_column = workspace.layers[-1].output_offset
    embedding_rate = EMBEDDING_RATE_FACTOR * optimizer.learning_rate
    loss_sum = 0.0
    step = optimizer.completed_steps
    for batch_start in range(0, len(order), optimizer.batch_size):
        batch = order[batch_start : batch_start + optimizer.batch_size]
        transpose_weights(workspace)
        workspace.gradient[:] = 0
        for chunk_start in range(0, len(batch), len(activations)):
            chunk = batch[chunk_start : chunk_start + len(activations)]
            for row, example in enumerate(chunk):
                indices = inputs.indices[inputs.starts[example] : inputs.starts[example + 1]]
                run_sparse_layer(layer.embeddings, indices, activations, row)
            run_forward_pass(workspace.layers, workspace.weights, activations, len(chunk))
            for row, example in enumerate(chunk):
                residual = activations[row, output_column] - targets[example]
                derivative = min(max(residual, -HUBER_THRESHOLD), HUBER_THRESHOLD)
                loss_sum += derivative * (residual - derivative / 2)
                workspace.deltas[row, output_column] = derivative
            run_backward_pass(workspace, len(chunk))
            for row, example in enumerate(chunk):
                indices = inputs.indices[inputs.starts[example] : inputs.starts[example + 1]]
                _update_embeddings(layer, workspace, row, indices, embedding_rate)
        step += 1
        update_weights(workspace, optimizer, len(batch), step)
    return loss_sum


class SparseBackprop:
    """Trains a copy of a `SparseNetwork`. Call `run_epoch` repeatedly, then read `network`.

    Args:
        network: The initial network, which is not modified.
        seed: The seed for shuffling the examples.
        accumulators: Those of an earlier instance, to continue its step sizes.

    Attributes:
        accumulators: Adagrad's sum for each input, followed by the moving average of all inputs.
    """

    def __init__(
        self, network: SparseNetwork, seed: int = 0, accumulators: Float32Array | None = None
    ) -> None:
        self._network = network.with_weights(network.weights)
        self._workspace = create_workspace(network.dense, needs_input_deltas=True)
        self._rng = np.random.default_rng(seed)
        self._completed_steps = 0
        self.accumulators = np.zeros(network.sizes[0] + 1, np.float32)
        if accumulators is not None:
            self.accumulators[:] = np.abs(accumulators)

    @property
    def network(self) -> SparseNetwork:
        """A new network with the current weights.

        Raises:
            PacnetError: If training diverged.
        """
        weights = self._network.weights
        dense_weights = self._network.dense.layout.unpack_weights(self._workspace.weights)
        weights[-len(dense_weights) :] = dense_weights
        if not -MAX_WEIGHT <= weights.min() <= weights.max() <= MAX_WEIGHT:
            raise PacnetError("training diverged: lower the learning rate")
        return self._network.with_weights(weights)

    def run_epoch(self, inputs: SparseRows, targets: Float32Array, learning_rate: float) -> float:
        """Train once, in random order, on each row of `inputs` that has an active input.

        Args:
            inputs: The examples' active inputs.
            targets: The expected output for each row.
            learning_rate: Adam's step size.

        Returns:
            The mean Huber loss, or 0 if there are no examples.

        Raises:
            PacnetError: If an index is out of range, or the numbers of rows differ.
        """
        if len(targets) != len(inputs.starts) - 1:
            raise PacnetError(f"expected {len(inputs.starts) - 1} targets, not {len(targets)}")
        if inputs.indices.max(initial=0) >= self._network.sizes[0]:
            raise PacnetError(f"input indices must be below {self._network.sizes[0]}")
        order = self._rng.permutation(np.flatnonzero(np.diff(inputs.starts)))
        self.accumulators[:-1] *= np.float32(0.5 ** (len(order) / _ACCUMULATOR_HALF_LIFE))
        optimizer = OptimizerConfig(ADAM, float(learning_rate), _BATCH_SIZE, self._completed_steps)
        layer = _SparseLayer(self._network.embeddings, self.accumulators)
        loss_sum = _run_minibatches(layer, self._workspace, inputs, targets, order, optimizer)
        self._completed_steps += math.ceil(len(order) / _BATCH_SIZE)
        return loss_sum / max(len(order), 1)
