"""Recognizes a custom fitness function when a training resumes.

A checkpoint cannot store a function, so it stores the function's values for the `greedy` agent's
play on fixed trials.
"""

from dataclasses import replace

import numpy as np

from pacnet.agents.agent import load_agent
from pacnet.engine.arena import Arena
from pacnet.errors import PacnetError
from pacnet.parallel.pool import WorkerPool
from pacnet.training.fitness import FitnessEvaluator, FitnessFunction
from pacnet.training.state import TrainingState
from pacnet.training.validation import ValidationBudget, Validator

type Fingerprint = tuple[float, ...]


def _compute_fingerprint(fitness: FitnessFunction, arena: Arena) -> Fingerprint:
    greedy = load_agent("greedy")
    with WorkerPool(1) as workers:
        validator = Validator(FitnessEvaluator(greedy, arena, workers, fitness), seed=0)
        (measurement,) = validator.measure_agents([greedy], ValidationBudget.for_check(0))
    return tuple(measurement.values.tolist())


def _is_same_fingerprint(new: Fingerprint | None, stored: Fingerprint | None) -> bool:
    if new and stored:
        return len(new) == len(stored) and np.allclose(new, stored)
    # The empty fingerprint of a format 1 checkpoint matches any function.
    return (new is None) == (stored is None)


def attach_fitness(state: TrainingState, fitness: FitnessFunction | None) -> TrainingState:
    """Return `state` with the fingerprint and name of `fitness`.

    Raises:
        PacnetError: If `fitness` is not callable, is given for a training with rounds, or differs
            from the function with which `state` was trained.
    """
    fingerprint = None
    if fitness is not None:
        if state.settings.finetunes:
            raise PacnetError("a fitness function is for evolution alone")
        if not callable(fitness):
            raise PacnetError("fitness is a function of two batches: the start and end states")
        fingerprint = _compute_fingerprint(fitness, state.settings.arena)
    if state.log.entries and not _is_same_fingerprint(fingerprint, state.fitness_fingerprint):
        raise PacnetError("the checkpoint has other settings: the fitness function")
    function = getattr(fitness, "func", fitness)  # This unwraps a `functools.partial`.
    name = getattr(function, "__name__", "").strip("<>")
    return replace(state, fitness_fingerprint=fingerprint, fitness_name=name)
