"""The supernet: one fixed, layered network that contains every topology that `Growth` can evolve.

A genome is the supernet's flat weights, in which zero means "no connection". A gene's index
therefore identifies its connection, as an innovation number does in NEAT, and the ordinary forward
pass runs every genome.
"""

from itertools import pairwise

import numpy as np

from pacnet.nn.arrays import BoolArray, Float32Array, IndexArray
from pacnet.nn.editing import add_neurons
from pacnet.nn.network import MAX_WEIGHT, Network
from pacnet.settings import MAX_LAYER_WIDTH

_UNUSED_NEURONS_PER_LAYER = 15
_BIAS_OFFSET_FACTOR = 32


def _add_skip_neurons(network: Network) -> Network:
    """Give a network without a hidden layer one ReLU *skip neuron* for each output.

    A connection cannot skip a layer, so this neuron holds the output's direct connections. A large
    bias, which the output subtracts again, keeps the ReLU in its linear range.
    """
    (matrix,) = network.get_layer_matrices()
    input_count, output_count = network.sizes
    max_weight_sum = np.abs(matrix).sum(axis=1).max()
    bias_offset = min(_BIAS_OFFSET_FACTOR * (1 + max_weight_sum), MAX_WEIGHT / 2)
    hidden_layer = np.column_stack([matrix[:, :-1], np.full(output_count, bias_offset)])
    output_layer = np.column_stack([np.eye(output_count), matrix[:, -1] - bias_offset])
    return Network(
        sizes=[input_count, output_count, output_count],
        activation=["relu", *network.activations],
        weights=np.append(hidden_layer, output_layer),
    )


def _add_unused_neurons(network: Network, count: int) -> Network:
    """Append `count` neurons without connections to each hidden layer."""
    for layer, size in enumerate(network.sizes[1:-1], start=1):
        network = add_neurons(network, layer, count)
        network.get_layer_matrices()[layer - 1][size:] = 0
    return network


def _list_gene_endpoints(
    layer_neurons: list[IndexArray], bias_neuron: int
) -> tuple[IndexArray, IndexArray]:
    """Return the source neuron and the target neuron of each gene."""
    gene_sources = []
    gene_targets = []
    for previous_layer, layer in pairwise(layer_neurons):
        sources, targets = np.meshgrid(np.append(previous_layer, bias_neuron), layer)
        gene_sources.append(sources.ravel())
        gene_targets.append(targets.ravel())
    return np.concatenate(gene_sources), np.concatenate(gene_targets)


class Supernet:
    """A network with unused neurons into which it can grow.

    Neurons are numbered through all layers, from the inputs. One more, the last, is the source of
    every bias.

    Args:
        network: The initial network.

    Attributes:
        network: The supernet, whose outputs equal those of the initial network.
        skip_neuron_count: The number of skip neurons, which come first in the hidden layer. It is
            0 if the initial network has a hidden layer.
        gene_sources: The neuron at which each gene's connection starts.
        gene_targets: The neuron at which it ends.
        connection_genes: A mask of the connections that evolve.
        bias_genes: A mask of the biases that evolve.
        removable_neurons: A mask of the neurons that evolution adds and removes.
        unused_neurons: The indices [slot, hidden layer] that are reserved for new neurons.
    """

    def __init__(self, network: Network) -> None:
        self.skip_neuron_count = 0
        if len(network.activations) == 1:
            self.skip_neuron_count = network.sizes[-1]
            network = _add_skip_neurons(network)
        unused_count = min(_UNUSED_NEURONS_PER_LAYER, MAX_LAYER_WIDTH - max(network.sizes[1:-1]))
        self.network = _add_unused_neurons(network, unused_count)

        layer_starts = np.cumsum([0, *self.network.sizes])
        bias_neuron = int(layer_starts[-1])
        self._layer_neurons = [np.arange(start, end) for start, end in pairwise(layer_starts)]
        self._skip_neurons = self._layer_neurons[1][: self.skip_neuron_count]
        self.gene_sources, self.gene_targets = _list_gene_endpoints(
            self._layer_neurons, bias_neuron
        )

        # A skip neuron's outgoing weights and its bias never change.
        is_bias = self.gene_sources == bias_neuron
        is_fixed = np.isin(self.gene_sources, self._skip_neurons)
        is_fixed |= is_bias & np.isin(self.gene_targets, self._skip_neurons)
        self.connection_genes = ~is_bias & ~is_fixed
        self.bias_genes = is_bias & ~is_fixed

        self.removable_neurons = np.zeros(bias_neuron + 1, bool)
        self.removable_neurons[layer_starts[1] + self.skip_neuron_count : layer_starts[-2]] = True
        hidden_layer_ends = layer_starts[2:-1]
        slots = np.arange(unused_count)[:, np.newaxis]
        self.unused_neurons = hidden_layer_ends - unused_count + slots

    def find_active_neurons(self, genomes: Float32Array) -> BoolArray:
        """Find the neurons that exist. A hidden one must be on a path from an input to an output.

        Args:
            genomes: A matrix [genome, gene].

        Returns:
            A mask [genome, neuron].
        """
        layers = self._layer_neurons
        layer_gene_starts = np.searchsorted(self.gene_targets, [layer[0] for layer in layers[2:]])
        layer_genes = np.split(genomes != 0, layer_gene_starts, axis=1)
        # `connections[i]` is a mask [genome, neuron of layer i + 1, neuron of layer i].
        connections = [
            genes.reshape(len(genomes), len(layer), -1)[..., :-1]
            for genes, layer in zip(layer_genes, layers[1:], strict=True)
        ]
        is_active = np.ones((len(genomes), len(self.removable_neurons)), bool)
        hidden_layers = range(1, len(layers) - 1)
        for index in hidden_layers:  # reachable from an input
            active_sources = is_active[:, np.newaxis, layers[index - 1]]
            is_active[:, layers[index]] = (connections[index - 1] & active_sources).any(axis=2)
        for index in reversed(hidden_layers):  # and able to reach an output
            active_targets = is_active[:, layers[index + 1], np.newaxis]
            is_active[:, layers[index]] &= (connections[index] & active_targets).any(axis=1)
        is_active[:, self._skip_neurons] = True
        return is_active

    def find_genes_between(self, neuron_mask: BoolArray) -> BoolArray:
        """Find the genes whose source and target both exist.

        Args:
            neuron_mask: A mask [..., neuron] of the neurons that exist.

        Returns:
            A mask [..., gene].
        """
        return neuron_mask[..., self.gene_sources] & neuron_mask[..., self.gene_targets]

    def prune_genome(self, genome: Float32Array) -> Network:
        """Convert a genome to the smallest layered network with the same outputs.

        Args:
            genome: A flat weight vector of `network`.

        Returns:
            A network with only the active neurons, and without a hidden layer if it needs none.
        """
        network = self.network.with_weights(genome)
        is_active = self.find_active_neurons(network.weights[np.newaxis])[0]
        if self.skip_neuron_count and not is_active[self.removable_neurons].any():
            hidden_layer, output_layer = network.get_layer_matrices()
            matrix = hidden_layer[: self.skip_neuron_count]
            matrix[:, -1] += output_layer[:, -1]  # the bias offsets cancel
            sizes = [network.sizes[0], self.skip_neuron_count]
            return Network(sizes, network.activations[1:], matrix.ravel())

        weights = network.weights * self.find_genes_between(is_active)
        for layer in self._layer_neurons:
            if not is_active[layer].any():
                is_active[layer[0]] = True  # a layer cannot be empty
        sizes = [int(is_active[layer].sum()) for layer in self._layer_neurons]
        return Network(sizes, network.activations, weights[self.find_genes_between(is_active)])
