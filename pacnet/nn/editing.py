"""Changes to a network's shape and weights. No function modifies its argument.

Layer 0 is the inputs. Matrices are [neuron, input], with the biases in the last column.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from pacnet.errors import PacnetError, check_number
from pacnet.nn.arrays import BoolArray, Float32Array
from pacnet.nn.network import MAX_INPUTS, Network, draw_layer_weights
from pacnet.settings import MAX_LAYER_WIDTH

# The slope and intercept of each function's tangent at zero. For ReLU, the mean of its two slopes.
_TANGENTS = {
    "fast_sigmoid": (1, 0),
    "sigmoid": (0.25, 0.5),
    "tanh": (1, 0),
    "relu": (0.5, 0),
    "linear": (1, 0),
}


def _build_network(matrices: Sequence[Float32Array], activations: Sequence[str]) -> Network:
    input_count = matrices[0].shape[1] - 1
    sizes = [input_count, *(len(matrix) for matrix in matrices)]
    return Network(sizes, activations, np.concatenate([matrix.ravel() for matrix in matrices]))


def _check_layer(network: Network, layer: int, min_layer: int) -> None:
    """Raise `PacnetError` unless `layer` is from `min_layer` to the last before the outputs."""
    max_layer = len(network.sizes) - 2
    if max_layer < min_layer:
        raise PacnetError("the network has no hidden layer")
    check_number("the layer", layer, min_layer, max_layer)


def add_neurons(network: Network, layer: int, count: int = 1, seed: int = 0) -> Network:
    """Append `count` neurons to a hidden layer, or inputs to layer 0.

    Their outgoing weights are zero, so the outputs stay exactly the same. Their incoming weights
    are drawn from `seed`.
    """
    _check_layer(network, layer, min_layer=0)
    max_size = MAX_INPUTS if layer == 0 else MAX_LAYER_WIDTH
    check_number("the number of new neurons", count, 0, max_size - network.sizes[layer])
    matrices = network.get_layer_matrices()
    matrices[layer] = np.insert(matrices[layer], [-1] * count, 0, axis=1)  # before the biases
    if layer > 0:
        rng = np.random.default_rng([seed, network.sizes[layer]])
        incoming_weights = draw_layer_weights(network.sizes[layer - 1], count, rng)
        matrices[layer - 1] = np.vstack([matrices[layer - 1], incoming_weights])
    return _build_network(matrices, network.activations)


def remove_neuron(network: Network, layer: int, index: int) -> Network:
    """Remove a hidden neuron, or an input from layer 0, with its connections."""
    _check_layer(network, layer, min_layer=0)
    if network.sizes[layer] == 1:
        raise PacnetError("a layer needs at least one neuron")
    check_number("the neuron", index, 0, network.sizes[layer] - 1)
    matrices = network.get_layer_matrices()
    matrices[layer] = np.delete(matrices[layer], index, axis=1)
    if layer > 0:
        matrices[layer - 1] = np.delete(matrices[layer - 1], index, axis=0)
    return _build_network(matrices, network.activations)


def count_connections(network: Network) -> int:
    """Return the number of nonzero weights, excluding biases."""
    return sum(int(np.count_nonzero(matrix[:, :-1])) for matrix in network.get_layer_matrices())


def find_unused_inputs(network: Network) -> BoolArray:
    """Return a mask of the inputs whose weights are all zero."""
    input_weights = network.get_layer_matrices()[0][:, :-1]
    return ~np.asarray(input_weights.any(axis=0))


def remove_unused_inputs(network: Network) -> Network:
    """Remove the inputs whose weights are all zero."""
    matrices = network.get_layer_matrices()
    matrices[0] = np.delete(matrices[0], np.flatnonzero(find_unused_inputs(network)), axis=1)
    return _build_network(matrices, network.activations)


def fold_constant_inputs(
    network: Network, input_mask: ArrayLike, minimums: Float32Array, maximums: Float32Array
) -> Network:
    """Move the contribution of constant inputs into the biases, and set their weights to zero.

    Training cannot distinguish a constant input from the bias, so its weights are arbitrary, and
    would cause errors once it varies. The outputs do not change while it stays constant.

    Args:
        network: The network to copy.
        input_mask: The inputs that may be folded.
        minimums: The smallest value observed for each input.
        maximums: The largest value observed for each input.
    """
    constant_inputs = np.flatnonzero((minimums == maximums) & input_mask)
    folded = network.with_weights(network.weights)
    first_layer = folded.get_layer_matrices()[0]
    first_layer[:, -1] += first_layer[:, constant_inputs] @ minimums[constant_inputs]
    first_layer[:, constant_inputs] = 0
    return folded


def add_layer(network: Network, after: int) -> Network:
    """Insert a ReLU layer after layer `after`. The outputs stay the same, except for rounding.

    The new layer has two neurons for each input, since `x = relu(x) - relu(-x)`.
    """
    _check_layer(network, after, min_layer=0)
    matrices = network.get_layer_matrices()
    identity = np.eye(network.sizes[after], network.sizes[after] + 1, dtype=np.float32)
    weights = matrices[after][:, :-1]
    biases = matrices[after][:, -1:]
    matrices[after] = np.hstack([weights, -weights, biases])
    matrices.insert(after, np.vstack([identity, -identity]))
    activations = list(network.activations)
    activations.insert(after, "relu")
    return _build_network(matrices, activations)


def remove_layer(network: Network, layer: int) -> Network:
    """Remove a hidden layer, by linearizing its activation at zero and merging two matrices."""
    _check_layer(network, layer, min_layer=1)
    activations = list(network.activations)
    slope, intercept = _TANGENTS[activations.pop(layer - 1)]
    matrices = network.get_layer_matrices()
    incoming = matrices.pop(layer - 1)
    outgoing = matrices[layer - 1]
    merged = slope * outgoing[:, :-1] @ incoming
    merged[:, -1] += outgoing[:, -1] + intercept * outgoing[:, :-1].sum(axis=1)
    matrices[layer - 1] = merged
    return _build_network(matrices, activations)


def set_activation(network: Network, layer: int, activation: str) -> Network:
    """Replace the activation function of a hidden layer."""
    _check_layer(network, layer, min_layer=1)
    activations = list(network.activations)
    activations[layer - 1] = activation
    return Network(network.sizes, activations, network.weights)


def set_weight(network: Network, layer: int, neuron: int, source: int, value: float) -> Network:
    """Set the weight from `source` in the previous layer to `neuron` in `layer`.

    A `source` equal to the size of the previous layer selects the bias.
    """
    check_number("the layer", layer, 1, len(network.sizes) - 1)
    check_number("the neuron", neuron, 0, network.sizes[layer] - 1)
    check_number("the source", source, 0, network.sizes[layer - 1])
    matrices = [matrix.copy() for matrix in network.get_layer_matrices()]
    matrices[layer - 1][neuron, source] = value
    return _build_network(matrices, network.activations)
