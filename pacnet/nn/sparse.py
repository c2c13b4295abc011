"""A network for one-hot inputs, of which only a few are active at a time.

With inputs that are 0 or 1, the first layer's matrix product is the sum of the active inputs' rows
of weights, their *embeddings*. So its cost depends on the number of active inputs, and not on the
tens of thousands that exist. The layers after it are an ordinary `Network`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pacnet.errors import PacnetError, check_number
from pacnet.kernels.jit import inline
from pacnet.kernels.simd import VECTOR_WIDTH, allocate_aligned, fill_float32, load, maximum, store
from pacnet.nn.arrays import Float32Array, IndexArray
from pacnet.nn.network import Network, validate_weights

MAX_SPARSE_INPUTS = 1_000_000
#: Embeddings are summed two vectors at a time, so their width is a multiple of this.
EMBEDDING_WIDTH_MULTIPLE = 2 * VECTOR_WIDTH
_INITIAL_DEVIATION = 0.05
_INITIAL_OUTPUT_SCALE = 0.3


class SparseRows(NamedTuple):
    """Input vectors, as lists of their active inputs: row i is `indices[starts[i]:starts[i+1]]`."""

    indices: NDArray[np.uint32]
    starts: IndexArray

    @staticmethod
    def concatenate(parts: Sequence[SparseRows]) -> SparseRows:
        """Join the rows of `parts`, in order."""
        lengths = np.concatenate([np.diff(part.starts) for part in parts])
        indices = np.concatenate([part.indices[: part.starts[-1]] for part in parts])
        return SparseRows(indices, np.append(0, np.cumsum(lengths)))


@inline
def run_sparse_layer(
    embeddings: Float32Array, indices: NDArray[np.uint32], activations: Float32Array, row: int
) -> None:
    """Write `relu(embeddings[indices].sum(axis=0))` to the input columns of `activations[row]`."""
    width = embeddings.shape[1]
    for column in range(0, width, EMBEDDING_WIDTH_MULTIPLE):
        left_sums = fill_float32(0)
        right_sums = fill_float32(0)
        for index in indices:
            offset = index * width + column
            left_sums = left_sums + load(embeddings, offset)
            right_sums = right_sums + load(embeddings, offset + VECTOR_WIDTH)
        offset = row * activations.shape[1] + column
        store(activations, offset, maximum(left_sums, 0.0))
        store(activations, offset + VECTOR_WIDTH, maximum(right_sums, 0.0))


class SparseNetwork:
    """A sparse ReLU layer, then dense ReLU layers, then one linear output.

    Args:
        sizes: The number of inputs, the size of each hidden layer, and 1.
        weights: The embeddings row by row, followed by the flat weights of the dense layers. By
            default they are drawn from `seed`.
        seed: The seed of the initial weights.

    Attributes:
        sizes: As given.
        weights: All weights, as one flat vector.
        embeddings: The first layer's weights [input, neuron]: a view of `weights`.
        dense: The layers after the first.

    Raises:
        PacnetError: If `sizes` or `weights` are invalid.
    """

    def __init__(
        self, sizes: Sequence[int], weights: ArrayLike | None = None, seed: int = 0
    ) -> None:
        input_count, *dense_sizes = sizes
        check_number("the number of sparse inputs", input_count, 1, MAX_SPARSE_INPUTS)
        dense = Network(dense_sizes, "relu", seed=seed)
        width = dense.sizes[0]
        if width % EMBEDDING_WIDTH_MULTIPLE or dense.sizes[-1] != 1:
            raise PacnetError(
                f"a sparse network needs one output, and a first hidden layer whose size is a "
                f"multiple of {EMBEDDING_WIDTH_MULTIPLE}, but its sizes are {list(sizes)}"
            )
        embedding_size = input_count * width
        if weights is None:
            dense.get_layer_matrices()[-1][:] *= _INITIAL_OUTPUT_SCALE
            embeddings = np.random.default_rng(seed).normal(0, _INITIAL_DEVIATION, embedding_size)
            weights = np.concatenate([embeddings, dense.weights])
        values = validate_weights(weights, embedding_size + len(dense.weights))
        self.sizes = (int(input_count), *dense.sizes)
        self.weights = allocate_aligned(len(values), np.float32)
        self.weights[:] = values
        self.embeddings = self.weights[:embedding_size].reshape(input_count, width)
        self.dense = dense.with_weights(self.weights[embedding_size:])

    def __reduce__(self) -> tuple[object, ...]:
        return SparseNetwork, (self.sizes, self.weights)

    def with_weights(self, weights: ArrayLike) -> SparseNetwork:
        """Return a network of the same shape with other flat `weights`."""
        return SparseNetwork(self.sizes, weights)
