"""A genetic algorithm that evolves a network's topology with its weights.

As in NEAT (Stanley and Miikkulainen, 2002), mutations add and remove connections and neurons,
crossover aligns genes by their origin, and a new topology competes only within its own species
while its weights adapt. Here a *species* is the genomes that contain one recently added neuron.
`supernet` explains how a genome encodes a topology.
"""

from typing import NamedTuple, override

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from pacnet.errors import check_type
from pacnet.nn.arrays import BoolArray, Float32Array, IndexArray
from pacnet.nn.evolution import INHERITANCE_PROBABILITY, Evolution
from pacnet.nn.network import MAX_WEIGHT, Network, validate_weights
from pacnet.nn.supernet import Supernet
from pacnet.settings import EvolutionSettings


class _MutationRate(NamedTuple):
    """The frequency of one kind of structural mutation."""

    expected_count: float  # in each child
    max_probability: float  # for each candidate connection or neuron


_ADD_CONNECTION = _MutationRate(expected_count=3.0, max_probability=0.15)
# Added to that in the first generations: a connection that seldom matters cannot catch up later.
_INITIAL_GROWTH = _MutationRate(expected_count=20.0, max_probability=0.5)
_INITIAL_GROWTH_GENERATIONS = 5  # until the addition has halved
# These removals do not depend on the weights' magnitudes.
_REMOVE_CONNECTION = _MutationRate(expected_count=0.2, max_probability=0.05)
_REMOVE_NEURON = _MutationRate(expected_count=0.05, max_probability=0.05)

_NEW_WEIGHT_SCALE = 2.0  # the standard deviation of a new weight, in units of `mutation_size`
# Some new weights are instead on the scale of their neuron's largest weight.
_LARGE_WEIGHT = _MutationRate(expected_count=0.5, max_probability=1)
_LARGE_WEIGHT_SCALE = 1.5

_NEW_NEURON_INPUT_COUNT = 2
_NEW_NEURON_INPUT_DEVIATION = 1.0
_NEW_NEURON_BIAS_DEVIATION = 0.5

_NEW_SPECIES_INTERVAL = 4  # generations
_PROTECTED_SPECIES_COUNT = 3  # a species is protected until this many newer ones exist
_SPECIES_OFFSPRING_FRACTION = 0.1  # of all children, for a protected species of average fitness
_MAJORITY_FRACTION = 0.5


def _average_nonzero_genes(genomes: Float32Array) -> Float32Array:
    """Return the mean of each gene over the genomes in which it is not zero."""
    nonzero_counts = np.maximum(np.count_nonzero(genomes, axis=0), 1)
    return np.asarray(genomes.sum(axis=0, dtype=np.float64) / nonzero_counts, np.float32)


def _draw_mask(shape: tuple[int, ...], probability: ArrayLike, rng: Generator) -> BoolArray:
    """Return a mask in which each element is true with `probability`."""
    return np.less(rng.random(shape, np.float32), probability)


def _sample_candidates(candidates: BoolArray, rate: _MutationRate, rng: Generator) -> BoolArray:
    """Return a random subset of each row of the mask `candidates`."""
    candidate_counts = np.maximum(candidates.sum(axis=1, keepdims=True), 1)
    probability = np.minimum(rate.expected_count / candidate_counts, rate.max_probability)
    return candidates & _draw_mask(candidates.shape, probability, rng)


class Growth(Evolution):
    """A genetic algorithm for a network's connections, neurons and weights.

    It has the `ask` and `tell` loop of `Evolution`. A genome is a weight vector of `room.network`,
    in which zero means "no connection". Higher fitness is better.

    Args:
        network: The initial topology and weights. To start without connections, give it zeros.
        settings: The parameters of the algorithm. Defaults to `EvolutionSettings()`.
        seed: The seed of all random choices.
        generation: To resume a run, the `generation` that it had reached.
        genomes: To resume a run, its `genomes`.

    Attributes:
        room: The `Supernet`. `room.network` is `network` with unused neurons added.
        centre: The parents' mean, with only the connections that most parents have.
        settings, seed, generation, genomes, best: As in `Evolution`.

    Raises:
        PacnetError: If an argument has the wrong type or is out of range, or the population has
            too many weights in total.
    """

    _EVOLVES_TOPOLOGY = True
    _MAX_POPULATION_GENES = 20_000_000

    def __init__(
        self,
        network: Network,
        settings: EvolutionSettings | None = None,
        seed: int = 0,
        generation: int = 0,
        genomes: Float32Array | None = None,
    ) -> None:
        check_type("network", network, Network)
        self.room = Supernet(network)
        super().__init__(self.room.network, settings, seed, generation, genomes)

    def network(self, genome: Float32Array) -> Network:
        """Convert a genome to an ordinary network.

        Args:
            genome: A row of `ask()`, or `best` or `centre`.

        Returns:
            A network with all the inputs, but only the hidden neurons that the genome uses.

        Raises:
            PacnetError: If `genome` has the wrong length or an invalid value.
        """
        return self.room.prune_genome(validate_weights(genome, len(self.room.network.weights)))

    @override
    def _rank_genomes(self, fitness: NDArray[np.float64]) -> IndexArray:
        """Order all genomes by their fitness rank minus the cost of their connections.

        The fittest is first regardless of cost, with a tie broken by the fewest connections.
        """
        fractional_ranks = np.searchsorted(np.sort(fitness), fitness) / len(fitness)
        connection_counts = np.count_nonzero(self.genomes[:, self.room.connection_genes], axis=1)
        penalized_ranks = fractional_ranks - self.settings.wire_cost * connection_counts
        fittest = np.lexsort((connection_counts, -fitness))[0]
        penalized_ranks[fittest] = np.inf
        return np.argsort(-penalized_ranks, kind="stable")

    @override
    def _compute_parent_mean(self, parents: Float32Array) -> Float32Array:
        is_in_majority = np.mean(parents != 0, axis=0) > _MAJORITY_FRACTION
        return np.where(is_in_majority, _average_nonzero_genes(parents), np.float32(0))

    @override
    def _breed_population(self, ranked: Float32Array) -> Float32Array:
        """Return the elite, the children of the best genomes, and those of protected species."""
        rng = self._create_rng()
        elite = ranked[: self.settings.elite]
        species_offspring = self._breed_protected_species(ranked, rng)
        child_count = self.settings.population - len(elite) - sum(map(len, species_offspring))
        children = self._breed_children(self._select_parents(ranked), child_count, rng)
        population = np.concatenate([elite, children, *species_offspring])
        active_genes = self.room.find_genes_between(self.room.find_active_neurons(population))
        return np.clip(population * active_genes, -MAX_WEIGHT, MAX_WEIGHT)

    def _list_protected_neurons(self) -> list[IndexArray]:
        """Return the neurons that define each protected species, oldest first.

        New species use the supernet's slots in rotation, so the generation determines the result.
        """
        slots = self.room.unused_neurons
        if len(slots) == 0:
            return []
        species_count = self.generation // _NEW_SPECIES_INTERVAL
        oldest = max(species_count - _PROTECTED_SPECIES_COUNT, 0)
        return [slots[species % len(slots)] for species in range(oldest, species_count)]

    def _breed_protected_species(self, ranked: Float32Array, rng: Generator) -> list[Float32Array]:
        """Return the children of each protected species, and create a species if one is due."""
        settings = self.settings
        mean_child_count = _SPECIES_OFFSPRING_FRACTION * (settings.population - settings.elite)
        active_neurons = self.room.find_active_neurons(ranked)
        protected_neurons = self._list_protected_neurons()
        offspring = []

        if protected_neurons and self.generation % _NEW_SPECIES_INTERVAL == 0:
            new_neurons = protected_neurons[-1]
            if not active_neurons[:, new_neurons].any():
                child_count = max(round(mean_child_count), 1)
                children = self._breed_children(self._select_parents(ranked), child_count, rng)
                self._connect_neurons(children, new_neurons, rng)
                offspring.append(children)

        species_members = []  # indices into `ranked`, so best first
        for neurons in protected_neurons:
            members = np.flatnonzero(active_neurons[:, neurons].any(axis=1))
            if len(members) > 0:
                species_members.append(members)

        # Fitness sharing: a species' mean rank, and not its size, sets its number of children.
        species_fitness = np.array([len(ranked) - members.mean() for members in species_members])
        for members, fitness in zip(species_members, species_fitness, strict=True):
            parents = ranked[members[: self._count_parents(len(members))]]
            child_count = round(mean_child_count * fitness / species_fitness.mean())
            offspring.append(self._breed_children(parents, child_count, rng))
        return offspring

    def _breed_children(
        self, parents: Float32Array, child_count: int, rng: Generator
    ) -> Float32Array:
        """Return `child_count` genomes, by crossover, weight mutation and structural mutation."""
        settings = self.settings
        supernet = self.room
        mutation_size = np.float32(self.mutation_size)
        children, neurons = self._apply_crossover(parents, child_count, rng)
        connections = (children != 0) & supernet.connection_genes

        # Blend and mutate the weights that exist.
        genes = connections | supernet.bias_genes
        noise = mutation_size * rng.standard_normal(children.shape, np.float32)
        parent_mean = _average_nonzero_genes(parents)
        children += genes * np.float32(settings.blend) * (parent_mean - children)
        children += (genes & _draw_mask(children.shape, settings.mutation_rate, rng)) * noise

        # Remove connections. One that selection does not maintain drifts to a weight near zero.
        removal_probability = np.exp(-np.square(children / mutation_size))
        children[connections & _draw_mask(children.shape, removal_probability, rng)] = 0
        children[_sample_candidates(connections, _REMOVE_CONNECTION, rng)] = 0

        self._add_connections(children, neurons, connections, noise, rng)

        # Remove neurons, with their connections.
        neurons &= ~_sample_candidates(neurons & supernet.removable_neurons, _REMOVE_NEURON, rng)
        return np.where(supernet.find_genes_between(neurons), children, np.float32(0))

    def _apply_crossover(
        self, parents: Float32Array, child_count: int, rng: Generator
    ) -> tuple[Float32Array, BoolArray]:
        """Return the children's genomes, and a mask of their neurons.

        A child has its first parent's neurons. A gene between neurons that both parents have comes
        from either parent.
        """
        parents_a, parents_b = self._draw_parent_pairs(len(parents), child_count, rng)
        neurons = self.room.find_active_neurons(parents)
        shared_genes = self.room.find_genes_between(neurons[parents_a] & neurons[parents_b])
        is_from_b = shared_genes & _draw_mask(shared_genes.shape, INHERITANCE_PROBABILITY, rng)
        return np.where(is_from_b, parents[parents_b], parents[parents_a]), neurons[parents_a]

    def _compute_connection_rate(self) -> _MutationRate:
        """Return the rate of new connections, which decays toward `_ADD_CONNECTION`."""
        decay = 1 / (1 + (self.generation / _INITIAL_GROWTH_GENERATIONS) ** 2)
        return _MutationRate(
            _ADD_CONNECTION.expected_count + _INITIAL_GROWTH.expected_count * decay,
            _ADD_CONNECTION.max_probability + _INITIAL_GROWTH.max_probability * decay,
        )

    def _add_connections(
        self,
        children: Float32Array,
        neurons: BoolArray,
        connections: BoolArray,
        noise: Float32Array,
        rng: Generator,
    ) -> None:
        """Add random connections to `children`, in place.

        Args:
            children: The genomes [child, gene].
            neurons: A mask [child, neuron] of their neurons.
            connections: A mask [child, gene] of their inherited connections.
            noise: Normal noise [child, gene] with a standard deviation of `mutation_size`.
            rng: This generation's generator.
        """
        possible = self.room.find_genes_between(neurons) & self.room.connection_genes
        is_new = _sample_candidates(possible & ~connections, self._compute_connection_rate(), rng)

        # Beside large weights a small one may have no effect, and so could never be selected.
        offsets = self._segment_offsets
        neuron_maximums = np.maximum.reduceat(np.abs(children) * connections, offsets[:-1], axis=1)
        is_large = _sample_candidates(is_new, _LARGE_WEIGHT, rng)
        large_weights = neuron_maximums.repeat(np.diff(offsets), axis=1) * is_large
        extra_scale = _LARGE_WEIGHT_SCALE * large_weights[is_new] / np.float32(self.mutation_size)
        children[is_new] = (_NEW_WEIGHT_SCALE + extra_scale) * noise[is_new]

    def _connect_neurons(
        self, genomes: Float32Array, new_neurons: IndexArray, rng: Generator
    ) -> None:
        """Give each new neuron two random inputs, a bias and one weak output, in place."""
        supernet = self.room
        neurons = supernet.find_active_neurons(genomes)
        neurons[:, new_neurons] = True
        possible_genes = supernet.find_genes_between(neurons)
        genome_indices = np.arange(len(genomes))[:, np.newaxis]

        def set_random_genes(candidates: BoolArray, count: int, deviation: float) -> None:
            genes = np.flatnonzero(candidates)
            # Adding the mask ranks the genes between active neurons above all others.
            priorities = rng.random((len(genomes), len(genes))) + possible_genes[:, genes]
            selected = genes[np.argsort(-priorities, axis=1)[:, :count]]
            genomes[genome_indices, selected] = rng.normal(0, deviation, selected.shape)

        for neuron in new_neurons:
            incoming = supernet.connection_genes & (supernet.gene_targets == neuron)
            bias = supernet.bias_genes & (supernet.gene_targets == neuron)
            outgoing = supernet.connection_genes & (supernet.gene_sources == neuron)
            set_random_genes(incoming, _NEW_NEURON_INPUT_COUNT, _NEW_NEURON_INPUT_DEVIATION)
            set_random_genes(bias, count=1, deviation=_NEW_NEURON_BIAS_DEVIATION)
            set_random_genes(outgoing, count=1, deviation=_NEW_WEIGHT_SCALE * self.mutation_size)
