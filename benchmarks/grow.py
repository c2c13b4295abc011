"""Evolve a network for XOR with pacnet and with neat-python, and print a Markdown table.

    python -m benchmarks.grow [--seeds FIRST COUNT]

It needs neat-python, which `benchmarks/peers.py` installs in its environment. The task and the
settings are those of neat-python's own example. The libraries alternate, seed by seed, and each
evaluates its genomes one at a time through its own public network class. Times are CPU time.
"""

import argparse
import random
import statistics
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import neat
import numpy as np

from benchmarks.reporting import print_header, print_row, time_call
from pacnet.nn import EvolutionSettings, Growth, Network
from pacnet.nn.editing import count_connections

INPUTS = [(0.0, 0.0), (0.0, 1.0), (1.0, 0.0), (1.0, 1.0)]
TARGETS = [0.0, 1.0, 1.0, 0.0]
POPULATION_SIZE = 150
MAX_GENERATIONS = 300
FITNESS_THRESHOLD = 3.9


def build_gene_settings(gene_name: str, **values: float) -> dict[str, float]:
    values |= {"min_value": -30, "max_value": 30}
    return {f"{gene_name}_{key}": value for key, value in values.items()}


#: The values of examples/xor/config-feedforward in neat-python's repository.
NEAT_SETTINGS: dict[str, dict[str, Any]] = {
    "NEAT": {
        "fitness_criterion": "max",
        "fitness_threshold": FITNESS_THRESHOLD,
        "pop_size": POPULATION_SIZE,
        "reset_on_extinction": False,
        "no_fitness_termination": False,
    },
    "DefaultGenome": {
        "num_inputs": 2,
        "num_hidden": 0,
        "num_outputs": 1,
        "feed_forward": True,
        "initial_connection": "full",
        "activation_default": "sigmoid",
        "activation_options": "sigmoid",
        "activation_mutate_rate": 0,
        "aggregation_default": "sum",
        "aggregation_options": "sum",
        "aggregation_mutate_rate": 0,
        "compatibility_disjoint_coefficient": 1,
        "compatibility_weight_coefficient": 0.5,
        "conn_add_prob": 0.5,
        "conn_delete_prob": 0.5,
        "node_add_prob": 0.2,
        "node_delete_prob": 0.2,
        "enabled_default": True,
        "enabled_mutate_rate": 0.01,
        **build_gene_settings(
            "bias", init_mean=0, init_stdev=1, mutate_power=0.5, mutate_rate=0.7, replace_rate=0.1
        ),
        **build_gene_settings(
            "weight", init_mean=0, init_stdev=1, mutate_power=0.5, mutate_rate=0.8, replace_rate=0.1
        ),
        **build_gene_settings(
            "response", init_mean=1, init_stdev=0, mutate_power=0, mutate_rate=0, replace_rate=0
        ),
    },
    "DefaultSpeciesSet": {"compatibility_threshold": 3},
    "DefaultStagnation": {
        "species_fitness_func": "max",
        "max_stagnation": 20,
        "species_elitism": 2,
    },
    "DefaultReproduction": {"elitism": 2, "survival_threshold": 0.2},
}


class Outcome(NamedTuple):
    is_solved: bool
    generation_count: int
    hidden_neuron_count: int
    connection_count: int


def compute_fitness(outputs: list[float]) -> float:
    errors = (output - target for output, target in zip(outputs, TARGETS, strict=True))
    return len(TARGETS) - sum(error**2 for error in errors)


def evolve_with_pacnet(seed: int) -> Outcome:
    """Use neat-python's population and mutation size, starting from no connections."""
    settings = EvolutionSettings(POPULATION_SIZE, mutation_size=0.5, cooling=0, grow=True)
    growth = Growth(Network([2, 1], ["sigmoid"], [0, 0, 0]), settings, seed)
    supernet = growth.room.network
    inputs = np.array(INPUTS, np.float32)

    def evaluate_network(network: Network) -> float:
        return compute_fitness(network(inputs)[:, 0].tolist())

    best_fitness = 0.0
    while best_fitness < FITNESS_THRESHOLD and growth.generation < MAX_GENERATIONS:
        growth.tell([evaluate_network(supernet.with_weights(genome)) for genome in growth.ask()])
        best_network = growth.network(growth.best)
        best_fitness = evaluate_network(best_network)
    return Outcome(
        is_solved=best_fitness >= FITNESS_THRESHOLD,
        generation_count=growth.generation,
        hidden_neuron_count=sum(best_network.sizes[1:-1]),
        connection_count=count_connections(best_network),
    )


def build_neat_config() -> neat.Config:
    lines = []
    for section, values in NEAT_SETTINGS.items():
        lines.append(f"[{section}]")
        lines += [f"{name} = {value}" for name, value in values.items()]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "xor.ini"
        path.write_text("\n".join(lines), encoding="utf-8")
        return neat.Config(
            neat.DefaultGenome,
            neat.DefaultReproduction,
            neat.DefaultSpeciesSet,
            neat.DefaultStagnation,
            str(path),
        )


def evolve_with_neat(seed: int) -> Outcome:
    random.seed(seed)
    population = neat.Population(build_neat_config())
    generation_count = 0

    def evaluate_genomes(genomes: list[Any], config: neat.Config) -> None:
        nonlocal generation_count
        generation_count += 1
        for _, genome in genomes:
            network = neat.nn.FeedForwardNetwork.create(genome, config)
            genome.fitness = compute_fitness([network.activate(row)[0] for row in INPUTS])

    best_genome = population.run(evaluate_genomes, MAX_GENERATIONS)
    node_count, connection_count = best_genome.size()
    return Outcome(
        is_solved=best_genome.fitness >= FITNESS_THRESHOLD,
        generation_count=generation_count,
        hidden_neuron_count=node_count - 1,
        connection_count=connection_count,
    )


LIBRARIES = {"pacnet": evolve_with_pacnet, "neat-python": evolve_with_neat}


def summarize_runs(runs: list[tuple[Outcome, float]]) -> list[str]:
    """Return a row's cells. Times cover all runs, and the other medians only the solved ones."""
    solutions = [outcome for outcome, _ in runs if outcome.is_solved]
    durations = [seconds for _, seconds in runs]
    cells = [
        f"{len(solutions)} of {len(runs)}",
        f"{statistics.mean(durations):.3f}",
        f"{statistics.median(durations):.3f}",
    ]
    if solutions:
        for name in ("generation_count", "hidden_neuron_count", "connection_count"):
            cells.append(f"{statistics.median(getattr(run, name) for run in solutions):g}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare topology evolution with neat-python's.")
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 100), metavar=("FIRST", "COUNT"))
    first_seed, seed_count = parser.parse_args().seeds
    Network([1, 1])([0])  # loads the forward pass before any timing
    runs_by_library: dict[str, list[tuple[Outcome, float]]] = {name: [] for name in LIBRARIES}
    for seed in range(first_seed, first_seed + seed_count):
        for name, evolve_network in LIBRARIES.items():
            runs_by_library[name].append(time_call(evolve_network, seed))
    time_titles = ["Mean seconds", "Median seconds"]
    print_header(["", "Solved", *time_titles, "Generations", "Hidden neurons", "Connections"])
    for name, runs in runs_by_library.items():
        print_row([name, *summarize_runs(runs)])
    print(f"\nneat-python {version('neat-python')}")


if __name__ == "__main__":
    main()
