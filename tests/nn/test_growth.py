"""Evolution of a network's topology."""

import numpy as np
import pytest

from pacnet import PacnetError
from pacnet.nn import Evolution, EvolutionSettings, Growth, Network
from pacnet.nn.editing import count_connections

XOR_INPUTS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
XOR_TARGETS = np.array([[0], [1], [1], [0]])
RANDOM_INPUTS = np.random.default_rng(0).normal(size=(40, 8))


def create_empty_network(*sizes):
    network = Network(sizes, "relu")
    return network.with_weights(0 * network.weights)


def fit_targets(network, inputs, targets, generation_count, seed=0, **settings):
    """Return a `Growth` that has minimized the squared error for `generation_count` generations."""
    settings = {"population": 60, "mutation_size": 0.3, "cooling": 0} | settings
    growth = Growth(network, EvolutionSettings(grow=True, **settings), seed)
    for _ in range(generation_count):
        networks = map(growth.room.network.with_weights, growth.ask())
        growth.tell([-np.square(candidate(inputs) - targets).mean() for candidate in networks])
    return growth


def find_genomes_with(growth, neurons):
    """Return whether each genome of the current population has `neurons`."""
    return growth.room.find_active_neurons(growth.ask())[:, neurons]


@pytest.mark.parametrize(
    ("sizes", "targets"),
    [((2, 1), XOR_TARGETS), ((2, 1, 1, 1), XOR_INPUTS[:, :1])],
    ids=["xor", "path through empty layers"],
)
def test_growth_adds_required_neurons(sizes, targets):
    growth = fit_targets(create_empty_network(*sizes), XOR_INPUTS, targets, 70)
    assert np.abs(growth.network(growth.best)(XOR_INPUTS) - targets).max() < 0.25


def test_growth_selects_relevant_inputs():
    inputs = RANDOM_INPUTS
    targets = np.column_stack([2 * inputs[:, 1] - inputs[:, 6], inputs[:, 3] + 1])
    growth = fit_targets(
        create_empty_network(8, 2), inputs, targets, 60, cooling=0.5, wire_cost=0.1
    )
    network = growth.network(growth.centre)
    expected = np.zeros((2, 9))
    expected[0, [1, 6]] = (2, -1)
    expected[1, [3, 8]] = 1
    assert network.sizes == (8, 2)
    assert count_connections(network) == 3
    assert network.get_layer_matrices()[0] == pytest.approx(expected, abs=0.15)


def test_wire_cost_removes_useless_structure():
    def evolve_randomly(wire_cost):
        settings = EvolutionSettings(60, grow=True, wire_cost=wire_cost)
        growth = Growth(Network([8, 4, 1], "tanh", seed=1), settings)
        for generation in range(50):
            growth.tell(np.random.default_rng(generation).random(60))
        return growth.network(growth.centre)

    penalized = evolve_randomly(0.2)
    assert count_connections(penalized) < count_connections(evolve_randomly(0.0)) / 2
    assert penalized.sizes[1] < 4


def test_new_species_is_protected_despite_lowest_fitness():
    member_counts = np.zeros((20, 18), int)  # [seed, generation]
    for seed in range(20):
        growth = Growth(create_empty_network(3, 1), EvolutionSettings(100, grow=True), seed)
        for generation in range(18):
            is_member = find_genomes_with(growth, growth.room.unused_neurons[0, 0])
            member_counts[seed, generation] = is_member.sum()
            growth.tell(-1.0 * is_member)
    assert not member_counts[:, :4].any()
    assert member_counts[:, 4:8].all()
    assert (member_counts[:, 15] > 0).mean() > 0.6  # mutation may still remove its connections
    assert not member_counts[:, 16:].any()


@pytest.mark.parametrize(("fitter", "other"), [(0, 1), (1, 0)])
def test_species_offspring_depend_on_mean_fitness(fitter, other):
    growth = Growth(create_empty_network(3, 1), EvolutionSettings(200, survivors=0.01, grow=True))
    neurons = growth.room.unused_neurons[:2, 0]
    for _ in range(9):
        growth.tell(-1.0 * find_genomes_with(growth, neurons).any(axis=1))
    is_member = find_genomes_with(growth, neurons)
    fitness = np.where(is_member[:, fitter], 1.0, -1.0 * is_member.any(axis=1))
    fitness[:2] = 2  # the elite remain the only parents outside the species
    growth.tell(fitness)
    child_counts = find_genomes_with(growth, neurons).sum(axis=0)
    assert child_counts[fitter] > 2 * child_counts[other]


@pytest.mark.parametrize(
    "initial",
    [
        create_empty_network(8, 3),
        Network([8, 2]),
        Network([8, 3, 2, 1], "sigmoid"),
        create_empty_network(8, 2, 1),
    ],
)
def test_pruned_network_matches_genome_outputs(initial):
    growth = Growth(initial, EvolutionSettings(30, survivors=1.0, mutation_size=0.2, grow=True))
    supernet = growth.room.network
    assert supernet(RANDOM_INPUTS) == pytest.approx(initial(RANDOM_INPUTS), abs=1e-4)
    for generation in range(13):
        growth.tell(np.random.default_rng(generation).random(30))
    networks = [growth.network(genome) for genome in growth.ask()]
    assert len({network.sizes for network in networks}) > 1
    for genome, network in zip(growth.ask(), networks, strict=True):
        expected = supernet.with_weights(genome)(RANDOM_INPUTS)
        assert network(RANDOM_INPUTS) == pytest.approx(expected, abs=1e-4)
        assert max(network.sizes[1:]) <= 7


def test_fittest_genome_survives_any_wire_cost():
    settings = EvolutionSettings(20, elite=1, grow=True, wire_cost=1.0)
    growth = Growth(create_empty_network(30, 1), settings)
    nonzero_counts = np.count_nonzero(growth.ask(), axis=1)
    growth.tell(nonzero_counts)
    assert np.count_nonzero(growth.best) == nonzero_counts.max()
    assert growth.ask()[0].tolist() == growth.best.tolist()


@pytest.mark.parametrize(("population", "elite"), [(4, 0), (4, 3), (7, 2), (16, 1)])
def test_population_size_is_constant(population, elite):
    network = create_empty_network(2, 1)
    growth = fit_targets(network, XOR_INPUTS, XOR_TARGETS, 30, population=population, elite=elite)
    assert len(growth.ask()) == population


def test_growth_resumes_from_generation_and_genomes():
    network = create_empty_network(2, 1)
    original = fit_targets(network, XOR_INPUTS, XOR_TARGETS, 9, population=20)
    resumed = Growth(
        network, original.settings, generation=original.generation, genomes=original.ask()
    )
    for growth in (original, resumed):
        for _ in range(9):
            growth.tell(growth.ask().sum(axis=1))
    assert resumed.ask().tolist() == original.ask().tolist()


@pytest.mark.parametrize(
    "change",
    [
        {"survivors": 0.5},
        {"elite": 0},
        {"crossover": 0.0},
        {"blend": 0.0},
        {"cooling": 1.0},
        {"mutation_rate": 0.5},
        {"mutation_size": 0.1},
        {"wire_cost": 0.5},
        {"seed": 1},
    ],
)
def test_each_setting_changes_population(change):
    network = create_empty_network(8, 1)
    targets = RANDOM_INPUTS[:, :1]
    default = fit_targets(network, RANDOM_INPUTS, targets, 2)
    changed = fit_targets(network, RANDOM_INPUTS, targets, 2, **change)
    assert default.ask().tolist() != changed.ask().tolist()


def test_growth_adds_large_connection_beside_large_weight():
    growth = Growth(Network([8, 1], weights=[5] + [0] * 8), EvolutionSettings(grow=True))
    inputs = np.eye(8)[3]
    for _ in range(10):
        growth.tell([growth.network(genome)(inputs)[0] > 3 for genome in growth.ask()])
    assert growth.network(growth.best).weights[3] > 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: EvolutionSettings(wire_cost=0.1), "network that grows"),
        (lambda: EvolutionSettings(grow="yes"), "True or False"),
        (lambda: Evolution(Network([2, 1]), EvolutionSettings(grow=True)), "use Growth"),
        (lambda: Growth(Network([99, 1]), EvolutionSettings(99_999)), "population times"),
        (lambda: Growth(Network([2, 1])).tell([1, 2]), "96 fitness values"),
        (lambda: Growth(Network([2, 1])).network([1, 2]), "weights"),
    ],
)
def test_growth_rejects_invalid_arguments(call, message):
    with pytest.raises(PacnetError, match=message):
        call()
