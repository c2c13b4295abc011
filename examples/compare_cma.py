"""Compare pycma with pacnet's genetic algorithm, given equal time, over several training seeds.

Needs `pip install cma`. With the defaults it takes about eight minutes.
"""

import argparse
import itertools
import time

import cma
import numpy as np

import pacnet

INITIAL_STEP_SIZE = 0.1
TEST_GAME_COUNT = 50


def train_with_cma(seed: int, seconds: float, level: str) -> pacnet.Agent:
    agent = pacnet.Agent.new(seed=seed)
    deadline = time.monotonic() + seconds
    options = {"seed": seed + 1, "popsize": 48, "verbose": -9}
    strategy = cma.CMAEvolutionStrategy(agent.network.weights, INITIAL_STEP_SIZE, options)
    for generation in itertools.count():
        genomes = strategy.ask()
        fitness = pacnet.score_weights(agent, genomes, level=level, seed=10_000 * seed + generation)
        strategy.tell(genomes, list(-fitness))  # pycma minimizes
        if time.monotonic() > deadline:
            break
    return agent.with_weights(strategy.mean)


def train_with_pacnet(seed: int, seconds: float, level: str) -> pacnet.Agent:
    return pacnet.evolve(level=level, seconds=seconds, seed=seed).agent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="the number of trainings per method")
    parser.add_argument("--seconds", type=float, default=20, help="the duration of each training")
    parser.add_argument("--level", default="classic")
    options = parser.parse_args()
    pacnet.evolve(level="tiny", generations=1)  # compiles the kernels before any timing starts
    for name, train_agent in {"with_cma": train_with_cma, "with_pacnet": train_with_pacnet}.items():
        agents = [
            train_agent(seed, options.seconds, options.level) for seed in range(options.seeds)
        ]
        scores = [
            pacnet.evaluate(agent, TEST_GAME_COUNT, level=options.level).mean_score
            for agent in agents
        ]
        print(f"{name}: mean {np.mean(scores):,.0f}, {min(scores):,.0f} to {max(scores):,.0f}")
        agents[0].save(f"{name}.npz")


if __name__ == "__main__":
    main()
