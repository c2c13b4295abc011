"""The genetic algorithm: each operator in isolation, and complete runs."""

from itertools import pairwise

import numpy as np
import pytest

from pacnet.errors import PacnetError
from pacnet.nn import Evolution, EvolutionSettings, Network

NETWORK = Network([4, 8, 2])
NEURON_OFFSETS = [*range(0, 40, 5), 40, 49, 58]
POPULATION = 200
SELECTION_ONLY = {"elite": 0, "crossover": 0, "blend": 0, "mutation_rate": 0, "cooling": 0}


def run_generation(**settings):
    """Breed from 200 genomes, in each of which every gene equals the fitness, from 0 to 199."""
    evolution = Evolution(NETWORK, EvolutionSettings(POPULATION, **SELECTION_ONLY | settings))
    fitness = np.random.default_rng(0).permutation(POPULATION)
    evolution.genomes[:] = fitness[:, np.newaxis]
    evolution.tell(fitness)
    return evolution


def test_selection_breeds_exactly_from_fittest():
    evolution = run_generation(survivors=0.05)
    assert set(evolution.ask().ravel()) == set(range(190, 200))
    assert set(evolution.best) == {199}
    assert set(evolution.centre) == {194.5}


def test_elite_are_copied_unchanged():
    genomes = run_generation(elite=3, survivors=0.01, mutation_rate=1, crossover=1, blend=0.5).ask()
    assert (genomes[:3].T == [199, 198, 197]).all()
    assert (genomes[3:].std(axis=1) > 0).all()


@pytest.mark.parametrize("crossover", [0, 0.5, 1])
def test_crossover_takes_complete_neurons_from_two_parents(crossover):
    genomes = run_generation(survivors=1, crossover=crossover).ask()
    for start, end in pairwise(NEURON_OFFSETS):
        assert (genomes[:, start:end] == genomes[:, start, np.newaxis]).all()
    parent_counts = np.array([len(set(genome)) for genome in genomes])
    assert parent_counts.max() <= 2
    assert (parent_counts == 2).mean() == pytest.approx(crossover, abs=0.1)


@pytest.mark.parametrize(("rate", "size"), [(1, 0.02), (0.25, 0.5), (0.05, 2)])
def test_mutation_has_requested_rate_and_size(rate, size):
    noise = run_generation(survivors=0, mutation_rate=rate, mutation_size=size).ask() - 199
    changes = noise[noise != 0]
    assert len(changes) / noise.size == pytest.approx(rate, rel=0.12)
    assert changes.std() == pytest.approx(size, rel=0.1)
    assert abs(changes.mean()) < 4 * size / len(changes) ** 0.5
    assert np.abs(np.corrcoef(noise.T) - np.eye(58)).mean() < 0.08


def test_mutation_supports_small_rates():
    settings = EvolutionSettings(4000, mutation_rate=0.001)
    is_mutated = Evolution(NETWORK, settings).ask() != NETWORK.weights
    assert is_mutated.mean() == pytest.approx(0.001, rel=0.3)


@pytest.mark.parametrize(("blend", "expected_genes"), [(0.5, {198.25, 198.75}), (1, {198.5})])
def test_blend_moves_children_toward_parent_mean(blend, expected_genes):
    assert set(run_generation(survivors=0.01, blend=blend).ask().ravel()) == expected_genes


def test_cooling_decays_mutation_size():
    evolution = run_generation(survivors=0, mutation_rate=1, mutation_size=1, cooling=0.5)
    for _ in range(5):
        evolution.tell(np.zeros(POPULATION))
    assert (evolution.ask() - evolution.best).std() == pytest.approx(1 / 2, rel=0.03)


def test_evolution_solves_xor():
    network = Network([2, 4, 1])
    inputs = [[0, 0], [0, 1], [1, 0], [1, 1]]

    def compute_error(weights):
        return np.sum((network.with_weights(weights)(inputs)[:, 0] - [0, 1, 1, 0]) ** 2)

    evolution = Evolution(network, EvolutionSettings(40, mutation_size=0.3))
    for _ in range(60):
        evolution.tell([-compute_error(genome) for genome in evolution.ask()])
    assert compute_error(evolution.best) < 0.02


def test_seed_generation_and_genomes_determine_run():
    def advance_generation(evolution):
        evolution.tell(evolution.ask().sum(axis=1))
        return evolution.ask()

    original = Evolution(NETWORK, seed=1)
    genomes = advance_generation(original)
    assert not np.array_equal(genomes, advance_generation(Evolution(NETWORK, seed=2)))
    resumed = Evolution(NETWORK, seed=1)
    resumed.genomes = genomes
    resumed.generation = original.generation
    assert np.array_equal(advance_generation(original), advance_generation(resumed))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Evolution(NETWORK).tell([1, 2]), "expected 96 fitness values"),
        (lambda: Evolution(NETWORK).tell([0] * 95 + [np.nan]), "genome 95 is NaN"),
        (lambda: Evolution(Network([99, 99]), EvolutionSettings(99_999)), "population times"),
        (lambda: EvolutionSettings(population=1), "population"),
        (lambda: EvolutionSettings(population=8, elite=8), "elite"),
        (lambda: EvolutionSettings(mutation_rate=2), "mutation.rate"),
        (lambda: EvolutionSettings(mutation_size=0), "mutation.size"),
    ],
)
def test_evolution_rejects_invalid_arguments(call, message):
    with pytest.raises(PacnetError, match=message):
        call()
