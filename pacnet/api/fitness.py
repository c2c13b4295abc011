"""The fitness of candidate weights, for external optimizers."""

from collections.abc import Callable
from types import NoneType

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pacnet.agents.agent import Agent
from pacnet.api.arguments import (
    LevelSources,
)
from pacnet.engine.rule_files import RulesSource
from pacnet.errors import check_number, check_type
from pacnet.nn.network import validate_weights
from pacnet.parallel.pool import WorkerPool
from pacnet.seeding import SeedPurpose, create_rng
from pacnet.training.agent_source import unwrap_agent
from pacnet.training.fitness import FitnessEvaluator, FitnessFunction

_MAX_SCORED_GENOMES = 1_000_000
_MAX_TRIALS = 100_000


def score_weights(
    agent: Agent,
    weights: ArrayLike,
    trials: int = 8,
    *,
    level: LevelSources = None,
    rules: RulesSource | None = None,
    fitness: FitnessFunction | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
) -> NDArray[np.float64]:
    """Compute the fitness of candidate weights, for use with an external optimizer.

    All candidates play the same short trials, so change `seed` in every generation.

    Args:
        agent: The agent whose network the weights are for.
        weights: One row for each candidate, with the length of `agent.network.weights`.
        trials: The number of trials, from 1 to 100,000.
        level: A level or a list of levels to play. Defaults to the agent's.
        rules: A `Rules`, the name of a rule set or a TOML file. Defaults to the agent's.
        fitness: A custom fitness function, as for `evolve`. Defaults to the shaped reward.
        seed: The seed of the trials.
        workers: The number of threads. Defaults to all cores; it does not affect the result.
        cluster: The address of a Dask scheduler, to use instead of local threads.

    Returns:
        The mean fitness of each row of `weights`. Higher is better.

    Raises:
        PacnetError: If `weights` has the wrong shape, or another argument is invalid.
    """
    agent = unwrap_agent(agent)
    check_type("agent", agent, Agent)
    check_type("fitness", fitness, (Callable, NoneType))
    agent = agent.without_value_function()
    genomes = validate_weights(weights, len(agent.network.weights), dimensions=2)
    check_number("the number of rows", len(genomes), 1, _MAX_SCORED_GENOMES)
    check_number("the number of trials", trials, 1, _MAX_TRIALS)
    with WorkerPool(workers, cluster) as pool:
        evaluator = FitnessEvaluator(agent, agent.arena.changed(level, rules), pool, fitness)
        rng = create_rng(SeedPurpose.FITNESS, seed)
        start_states = evaluator.sample_trials(genomes.mean(axis=0), trials, rng)
        return evaluator.evaluate_genomes(genomes, start_states).fitness
