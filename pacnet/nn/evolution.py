"""A genetic algorithm that maximizes fitness over flat weight vectors, called *genomes*.

Each generation is bred from the previous one in five steps:

1. Truncation selection: the fittest fraction of the population become the parents.
2. Elitism: the best few genomes are copied unchanged, so a good solution is not lost.
3. Blending: each parent moves toward the parents' mean, which averages out noisy fitness.
4. Crossover: a child takes each neuron from one of two parents (Montana and Davis, 1989).
5. Mutation: noise is added to the child's weights, and decays over the generations.

This module makes the random choices, and `breeding` applies steps 4 and 5 to the genes.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from pacnet.errors import PacnetError, check_number, check_seed, check_type
from pacnet.nn.arrays import Float32Array, IndexArray, convert_to_array
from pacnet.nn.breeding import apply_crossover, mutate_genomes
from pacnet.nn.network import Network, validate_weights
from pacnet.settings import EvolutionSettings

#: The probability that a child inherits a segment from its first parent.
INHERITANCE_PROBABILITY = 0.5
_MAX_GENERATION = 2**63 - 1


def _get_segment_offsets(network: Network) -> IndexArray:
    """Return the gene indices at which crossover may switch parents.

    A neuron's weights work only together, so each neuron is one segment. A network of a single
    neuron has no such boundary, so there each weight is a segment.
    """
    if sum(network.sizes[1:]) == 1:
        return np.arange(len(network.weights) + 1, dtype=np.int64)
    return network.get_neuron_offsets()


class Evolution:
    """A genetic algorithm for a network's weights. Higher fitness is better.

    The caller owns the loop: `ask` for the genomes, evaluate them, and `tell` their fitness.

    Args:
        network: The shape of every genome, and the weights from which the first are mutated.
        settings: The parameters of the algorithm. Defaults to `EvolutionSettings()`.
        seed: The seed of all random choices.
        generation: To resume a run, the `generation` that it had reached.
        genomes: To resume a run, its `genomes`.

    Attributes:
        settings, seed: As given.
        generation: The number of completed generations.
        genomes: The current population [genome, weight].
        best: The fittest genome of the last completed generation.
        centre: The mean of that generation's parents. With noisy fitness it often beats `best`.

    Raises:
        PacnetError: If an argument has the wrong type or is out of range, the population has too
            many weights in total, or `settings.grow` is set, which requires `Growth`.
    """

    _EVOLVES_TOPOLOGY = False
    _MAX_POPULATION_GENES = 200_000_000

    def __init__(
        self,
        network: Network,
        settings: EvolutionSettings | None = None,
        seed: int = 0,
        generation: int = 0,
        genomes: Float32Array | None = None,
    ) -> None:
        check_type("network", network, Network)
        check_type("settings", settings, EvolutionSettings | None)
        check_seed(seed)
        check_number("generation", generation, 0, _MAX_GENERATION)
        self.settings = settings or EvolutionSettings()
        self.seed = seed
        self.generation = generation
        if self.settings.grow and not self._EVOLVES_TOPOLOGY:
            raise PacnetError("Evolution keeps a network's shape: with grow=True, use Growth")
        gene_count = len(network.weights)
        if self.settings.population * gene_count > self._MAX_POPULATION_GENES:
            raise PacnetError(
                f"population times {gene_count:,} weights must be at most "
                f"{self._MAX_POPULATION_GENES:,}, not {self.settings.population * gene_count:,}"
            )
        self._segment_offsets = _get_segment_offsets(network)
        self.best: Float32Array = network.weights.copy()
        self.centre: Float32Array = network.weights.copy()
        if genomes is None:
            genomes = self._breed_population(self.best[np.newaxis])
        self.genomes = validate_weights(genomes, gene_count, dimensions=2)

    @property
    def mutation_size(self) -> float:
        """The current standard deviation of a mutation. `settings.cooling` is its decay rate."""
        decay = np.sqrt(1 + self.settings.cooling * self.generation)
        return float(self.settings.mutation_size / decay)

    def ask(self) -> Float32Array:
        """Return a copy of this generation's genomes, as a matrix [genome, weight]."""
        return self.genomes.copy()

    def tell(self, fitness: ArrayLike) -> None:
        """Update `best` and `centre`, and breed the next generation.

        Args:
            fitness: One number for each row of `ask()`. Higher is better.

        Raises:
            PacnetError: If `fitness` has the wrong length or contains NaN.
        """
        ranked = self.genomes[self._rank_genomes(self._validate_fitness(fitness))]
        self.best = ranked[0]
        self.centre = self._compute_parent_mean(self._select_parents(ranked))
        self.generation += 1
        self.genomes = self._breed_population(ranked)

    def _validate_fitness(self, fitness: ArrayLike) -> NDArray[np.float64]:
        values = convert_to_array("fitness", fitness, np.float64)
        if values.shape != (len(self.genomes),):
            raise PacnetError(
                f"expected {len(self.genomes)} fitness values, not the shape {values.shape}"
            )
        if np.isnan(values).any():
            raise PacnetError(f"the fitness of genome {np.isnan(values).argmax()} is NaN")
        return values

    def _rank_genomes(self, fitness: NDArray[np.float64]) -> IndexArray:
        """Return the indices of the genomes that are parents or elite, best first."""
        selected_count = max(self._count_parents(self.settings.population), self.settings.elite)
        return np.argsort(-fitness, kind="stable")[:selected_count]

    def _count_parents(self, candidate_count: int) -> int:
        return max(round(self.settings.survivors * candidate_count), 1)

    def _select_parents(self, ranked: Float32Array) -> Float32Array:
        """Apply truncation selection to genomes that are sorted best first."""
        return ranked[: self._count_parents(self.settings.population)]

    def _compute_parent_mean(self, parents: Float32Array) -> Float32Array:
        return np.asarray(parents.mean(axis=0))

    def _create_rng(self) -> Generator:
        """Return this generation's generator. A run can therefore resume with no RNG state."""
        return np.random.default_rng([self.seed, self.generation])

    def _draw_parent_pairs(
        self, parent_count: int, child_count: int, rng: Generator
    ) -> tuple[IndexArray, IndexArray]:
        """Return two parent indices for each child. They are equal if it has no crossover."""
        parents_a, parents_b = rng.integers(parent_count, size=(2, child_count))
        has_crossover = rng.random(child_count) < self.settings.crossover
        return parents_a, np.where(has_crossover, parents_b, parents_a)

    def _breed_population(self, ranked: Float32Array) -> Float32Array:
        """Return the next population, given genomes that are sorted best first."""
        settings = self.settings
        rng = self._create_rng()
        population = np.empty((settings.population, ranked.shape[1]), np.float32)

        # 1. Truncation selection.
        parents = self._select_parents(ranked)

        # 2. Elitism. The rest of the population are children.
        elite = ranked[: settings.elite]
        population[: len(elite)] = elite
        children = population[len(elite) :]

        # 3. Blending.
        parents = parents + np.float32(settings.blend) * (self.centre - parents)

        # 4. Crossover: choose the parent that supplies each segment of each child.
        parents_a, parents_b = self._draw_parent_pairs(len(parents), len(children), rng)
        segment_count = len(self._segment_offsets) - 1
        is_from_a = rng.random((len(children), segment_count)) < INHERITANCE_PROBABILITY
        donors = np.where(is_from_a, parents_a[:, np.newaxis], parents_b[:, np.newaxis])
        apply_crossover(children, parents, donors, self._segment_offsets)

        # 5. Mutation.
        rng_keys = rng.integers(2**32, size=len(children), dtype=np.uint32)
        mutate_genomes(children, rng_keys, float(settings.mutation_rate), self.mutation_size)
        return population
