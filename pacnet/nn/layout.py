"""The memory layout that the forward and backward passes share.

`Network.weights` is compact and ordered neuron by neuron. Kernels need every row to be a multiple
of the SIMD vector width, so they use two zero-padded arrays instead:

    packed weights:     | W1 [input, neuron] | b1 | W2 [input, neuron] | b2 | ...
    activation buffer:  | inputs | outputs of layer 1 | outputs of layer 2 | ...

The activation buffer has one such row for each input vector. A *layer table* has one record for
each layer, with its sizes and its offsets into both arrays.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.kernels.simd import allocate_aligned, pad_to_vector_width
from pacnet.nn.activations import ACTIVATIONS
from pacnet.nn.arrays import Float32Array, IndexArray
from pacnet.nn.matmul import BLOCK_ROWS

type Layer = Any  # one record of a layer table, whose fields are attributes
type LayerTable = NDArray[np.void]

_LAYER_FIELDS = (
    "input_count",
    "neuron_count",
    "padded_neuron_count",
    "activation",  # an index into `ACTIVATIONS`
    "weight_offset",  # in the packed weights
    "bias_offset",
    "input_offset",  # a column of the activation buffer
    "output_offset",
)
_LAYER_DTYPE = np.dtype((np.record, [(name, np.int64) for name in _LAYER_FIELDS]))


class PackedLayout(NamedTuple):
    """The layout of one network shape.

    Attributes:
        layers: The layer table.
        packed_indices: For each of `Network.weights`, its index in the packed weights.
        size: The length of the packed weights.
    """

    layers: LayerTable
    packed_indices: IndexArray
    size: int

    def pack_weights(self, weights: Float32Array) -> Float32Array:
        """Return the packed form of one flat weight vector, or of each row of a matrix."""
        packed_weights = allocate_aligned((*weights.shape[:-1], self.size), np.float32)
        packed_weights[..., self.packed_indices] = weights
        return packed_weights

    def unpack_weights(self, packed_weights: Float32Array) -> Float32Array:
        """Return the flat form of one packed vector: the inverse of `pack_weights`."""
        return packed_weights[self.packed_indices]

    def allocate_activations(self, row_count: int = BLOCK_ROWS) -> Float32Array:
        """Return an activation buffer of zeros, with `row_count` rounded up to complete blocks."""
        output_layer = self.layers[-1]
        column_count = output_layer["output_offset"] + output_layer["padded_neuron_count"]
        padded_row_count = math.ceil(row_count / BLOCK_ROWS) * BLOCK_ROWS
        return allocate_aligned((padded_row_count, column_count), np.float32)


@lru_cache(maxsize=64)
def compute_layout(sizes: tuple[int, ...], activations: tuple[str, ...]) -> PackedLayout:
    """Return the layout of a network with these layer sizes and activation functions."""
    layers = np.zeros(len(activations), _LAYER_DTYPE)
    packed_indices = []
    weight_offset = 0
    input_offset = 0
    for index, layer in enumerate(layers):
        input_count = sizes[index]
        neuron_count = sizes[index + 1]
        padded_input_count = pad_to_vector_width(input_count)
        padded_neuron_count = pad_to_vector_width(neuron_count)
        bias_offset = weight_offset + padded_input_count * padded_neuron_count

        layer["input_count"] = input_count
        layer["neuron_count"] = neuron_count
        layer["padded_neuron_count"] = padded_neuron_count
        layer["activation"] = ACTIVATIONS.index(activations[index])
        layer["weight_offset"] = weight_offset
        layer["bias_offset"] = bias_offset
        layer["input_offset"] = input_offset
        layer["output_offset"] = input_offset + padded_input_count

        # A neuron's flat weights become one column of the matrix, followed by its bias.
        row_offsets = weight_offset + np.arange(input_count) * padded_neuron_count
        first_neuron_indices = np.append(row_offsets, bias_offset)
        packed_indices.append(np.add.outer(np.arange(neuron_count), first_neuron_indices).ravel())

        weight_offset = bias_offset + padded_neuron_count
        input_offset += padded_input_count
    return PackedLayout(layers, np.concatenate(packed_indices), size=weight_offset)
