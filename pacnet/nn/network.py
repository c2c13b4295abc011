"""A fully connected network (a multilayer perceptron) whose weights are one flat vector."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pacnet.errors import PacnetError, check_choice, check_number, check_seed, convert_to_tuple
from pacnet.nn.activations import ACTIVATIONS
from pacnet.nn.arrays import Float32Array, IndexArray, convert_to_array
from pacnet.nn.forward import compute_outputs
from pacnet.nn.layout import PackedLayout, compute_layout
from pacnet.settings import MAX_LAYER_WIDTH

MAX_LAYERS = 16
MAX_INPUTS = 2048
MAX_WEIGHT = 1e6
_CHUNK_ROWS = 32  # input vectors in one forward pass, few enough to stay in the cache


def validate_weights(weights: ArrayLike, count: int, dimensions: int = 1) -> Float32Array:
    """Return a float32 copy of `weights`.

    Args:
        weights: One weight vector, or a matrix with a vector in each row.
        count: The expected length of a vector.
        dimensions: 1 for a vector, or 2 for a matrix.

    Raises:
        PacnetError: If the shape is wrong, or a weight is NaN or beyond `MAX_WEIGHT`.
    """
    values: NDArray[np.number] = convert_to_array("weights", weights)
    is_numeric = values.dtype.kind in "fiu"
    if not is_numeric or values.ndim != dimensions or values.shape[-1] != count:
        expected = "a vector" if dimensions == 1 else "rows"
        raise PacnetError(f"expected {expected} of {count} weights, not the shape {values.shape}")
    if not np.all(np.abs(values) <= MAX_WEIGHT):
        raise PacnetError(f"weights must be finite and within ±{MAX_WEIGHT:,.0f}, with no NaN")
    return values.astype(np.float32)


def draw_layer_weights(
    input_count: int, neuron_count: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Return a random matrix [neuron, input] with a last column of biases.

    The variance is `1 / input_count` (LeCun initialization), so that the scale of a weighted sum
    does not grow with the number of inputs.
    """
    return rng.normal(0, input_count**-0.5, (neuron_count, input_count + 1))


def _validate_sizes(sizes: Sequence[int]) -> tuple[int, ...]:
    sizes = convert_to_tuple("sizes", sizes)
    check_number("the number of layers", len(sizes) - 1, 1, MAX_LAYERS)
    check_number("a layer's size", sizes[0], 1, MAX_INPUTS)
    for size in sizes[1:]:
        check_number("a layer's size", size, 1, MAX_LAYER_WIDTH)
    return tuple(map(int, sizes))


def _validate_activations(activation: str | Sequence[str], layer_count: int) -> tuple[str, ...]:
    """Return one activation name for each of `layer_count` layers."""
    if isinstance(activation, str):
        check_choice("activation", activation, ACTIVATIONS)
        return (activation,) * (layer_count - 1) + ("linear",)
    names = convert_to_tuple("an activation that is not a name", activation)
    if len(names) != layer_count:
        raise PacnetError(f"{layer_count} layers need as many activations, not {len(names)}")
    for name in names:
        check_choice("activation", name, ACTIVATIONS)
    return names


class Network:
    """A fully connected network. Call it with inputs to get its outputs.

    Args:
        sizes: The number of inputs, then of each layer's neurons. `[3, 8, 2]` has three inputs, a
            hidden layer of eight neurons and two outputs.
        activation: The hidden layers' function, in which case the output layer is linear, or a
            list with a function for each layer, including the output layer. The functions are
            "fast_sigmoid", "sigmoid", "tanh", "relu" and "linear".
        weights: A flat vector, ordered layer by layer and neuron by neuron, with each neuron's
            bias after its weights. Defaults to random values.
        seed: The seed of the random weights.

    Attributes:
        sizes: The layer sizes, as a tuple.
        activations: The activation function of each layer after the inputs.

    Raises:
        PacnetError: If a size is out of range, an activation is unknown, or `weights` has the wrong
            length or a value that is NaN or beyond ±1,000,000.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        activation: str | Sequence[str] = "fast_sigmoid",
        weights: ArrayLike | None = None,
        seed: int = 0,
    ) -> None:
        check_seed(seed)
        self.sizes = _validate_sizes(sizes)
        self.activations = _validate_activations(activation, layer_count=len(self.sizes) - 1)
        if weights is None:
            rng = np.random.default_rng(seed)
            matrices = [
                draw_layer_weights(input_count, neuron_count, rng)
                for input_count, neuron_count in pairwise(self.sizes)
            ]
            weights = np.concatenate([matrix.ravel() for matrix in matrices])
        self.weights = weights

    def __repr__(self) -> str:
        return f"Network({list(self.sizes)}, {list(self.activations)})"

    @property
    def weights(self) -> Float32Array:
        """The flat weight vector. An assignment validates and copies its value."""
        return self._weights

    @weights.setter
    def weights(self, weights: ArrayLike) -> None:
        self._weights = validate_weights(weights, len(self.layout.packed_indices))

    @property
    def layout(self) -> PackedLayout:
        """The memory layout in which kernels hold a network of this shape."""
        return compute_layout(self.sizes, self.activations)

    def with_weights(self, weights: ArrayLike) -> Network:
        """Create a network of the same shape with other weights.

        Args:
            weights: A flat weight vector, which is copied.

        Returns:
            The new network.

        Raises:
            PacnetError: If `weights` has the wrong length or an invalid value.
        """
        return Network(self.sizes, self.activations, weights)

    def get_neuron_offsets(self) -> IndexArray:
        """Return the index in `weights` of each neuron's first weight, then `len(weights)`."""
        neuron_lengths = []
        for input_count, neuron_count in pairwise(self.sizes):
            neuron_lengths += [input_count + 1] * neuron_count
        return np.cumsum([0, *neuron_lengths], dtype=np.int64)

    def get_layer_matrices(self) -> list[Float32Array]:
        """Return each layer as a writable view [neuron, input], with a last column of biases."""
        matrices = []
        start = 0
        for input_count, neuron_count in pairwise(self.sizes):
            end = start + neuron_count * (input_count + 1)
            matrices.append(self.weights[start:end].reshape(neuron_count, input_count + 1))
            start = end
        return matrices

    def __call__(self, inputs: ArrayLike) -> Float32Array:
        """Run the forward pass.

        Args:
            inputs: One input vector, or an array [..., input] of them.

        Returns:
            An array [..., output] with the leading dimensions of `inputs`.

        Raises:
            PacnetError: If `inputs` is not numeric, or its last dimension is not `sizes[0]`.
        """
        rows = self._convert_inputs(inputs)
        outputs = self._compute_outputs(rows, self.layout.allocate_activations(_CHUNK_ROWS))
        return outputs.reshape(*np.shape(inputs)[:-1], self.sizes[-1])

    def compute_activations(self, inputs: ArrayLike) -> list[Float32Array]:
        """Run the forward pass, and keep the values of every layer.

        Args:
            inputs: One input vector, or an array [..., input] of them.

        Returns:
            The inputs and then each layer's outputs, as arrays [row, neuron].

        Raises:
            PacnetError: If `inputs` is not numeric, or its last dimension is not `sizes[0]`.
        """
        rows = self._convert_inputs(inputs)
        activations = self.layout.allocate_activations(max(len(rows), 1))
        self._compute_outputs(rows, activations)
        layer_values = [rows]
        for offset, neuron_count in self.layout.layers[["output_offset", "neuron_count"]].tolist():
            layer_values.append(activations[: len(rows), offset : offset + neuron_count])
        return layer_values

    def _convert_inputs(self, inputs: ArrayLike) -> Float32Array:
        """Return `inputs` as a contiguous matrix [row, input]."""
        values = np.atleast_1d(convert_to_array("inputs", inputs, np.float32))
        if values.shape[-1] != self.sizes[0]:
            raise PacnetError(f"the network takes {self.sizes[0]} inputs, not {values.shape[-1]}")
        return np.ascontiguousarray(values).reshape(-1, self.sizes[0])

    def _compute_outputs(self, rows: Float32Array, activations: Float32Array) -> Float32Array:
        layout = self.layout
        outputs = np.empty((len(rows), self.sizes[-1]), np.float32)
        packed_weights = layout.pack_weights(self.weights)
        compute_outputs(layout.layers, packed_weights, rows, activations, outputs)
        return outputs
