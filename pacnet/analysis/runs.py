"""A finished or interrupted training run, and the settings that identify it in a comparison."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pacnet.agents.agent import Agent
from pacnet.errors import PacnetError
from pacnet.nn.network import Network
from pacnet.sensors.selection import AFTERSTATE, resolve_sensor_names
from pacnet.storage.archive import Header
from pacnet.training.budget import Budget
from pacnet.training.config import TrainingSettings
from pacnet.training.online import ONLINE_ROUND_MOVES
from pacnet.training.state import TrainingState
from pacnet.training.value_learning import VALUE_ROUND_MOVES

#: The key of `Run.settings` that holds the simulated moves of an unfinished run.
STOPPED_KEY = "stopped_at_move"

_FINGERPRINT_LENGTH = 6
_MAX_LISTED_SENSORS = 3
_UNUSED_BY_EVOLUTION = ("filter", "tuning", "round_moves", "teacher", "reward")
_UNUSED_BY_ONLINE_TRAINING = ("evolution", "filter")


def compute_fingerprint(value: object) -> str:
    """Return a short hash of `repr(value)`, for a value that is too long for a label."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:_FINGERPRINT_LENGTH]


def _flatten_settings(settings: Header, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each leaf of nested `settings`."""
    for name, value in settings.items():
        if isinstance(value, dict):
            # The filter's `moves` and `rules` would collide with those of the training.
            yield from _flatten_settings(value, "filter." if name == "filter" else "")
        else:
            yield prefix + name, value


def _describe_hyperparameters(settings: TrainingSettings) -> dict[str, Any]:
    """Return the fields of `settings` that its kind of training uses, except for the seed."""
    values = settings.to_json()
    default_round_moves = ONLINE_ROUND_MOVES if settings.teaches else TrainingSettings.round_moves
    if settings.reward:
        default_round_moves = VALUE_ROUND_MOVES
    if values["round_moves"] == default_round_moves:
        # Otherwise, runs that differ only in their teacher would differ in this default too.
        values["round_moves"] = None
    omitted_names = ["seed", "finetunes", "teaches"]
    if settings.teaches:
        omitted_names += _UNUSED_BY_ONLINE_TRAINING
    elif not settings.finetunes:
        omitted_names += _UNUSED_BY_EVOLUTION
    for name in omitted_names:
        del values[name]
    return dict(_flatten_settings(values))


def _format_sensors(names: tuple[str, ...]) -> str:
    for group in ("all", "basic", "raw"):
        with suppress(PacnetError):
            if names == resolve_sensor_names(group):
                return group
    if len(names) <= _MAX_LISTED_SENSORS:
        return ",".join(names)
    return f"{len(names)} ({compute_fingerprint(names)})"


def _describe_architecture(agent: Agent) -> dict[str, Any]:
    hidden_sizes = list(agent.network.sizes[1:-1])
    description = {
        "sensors": AFTERSTATE if agent.is_value_only else _format_sensors(agent.sensors),
        "hidden": hidden_sizes or 0,
    }
    if hidden_sizes:
        description["activation"] = agent.network.activations[0]
    return description


def _find_initialization_scale(agent: Agent, seed: int) -> float | None:
    """Return the scale of weights that were initialized with `seed` or 0, or None for others."""
    if agent.origin:
        return None
    network = agent.network
    for candidate_seed in (seed, 0):
        reference = Network(network.sizes, network.activations, seed=candidate_seed).weights
        scale = float(f"{network.weights @ reference / (reference @ reference):.4g}")
        if np.allclose(network.weights, scale * reference, rtol=1e-3):
            return scale
    return None


def _describe_initial_weights(agent: Agent, settings: TrainingSettings) -> dict[str, Any]:
    """Identify random weights, which vary with the seed, by their scale, and others by a digest."""
    scale = _find_initialization_scale(agent, settings.seed)
    if scale is None:
        return {"agent": agent.compute_digest()[:_FINGERPRINT_LENGTH]}
    default_scale = 1 if agent.uses_raw_sensors and settings.teaches else 0.1
    is_default = scale in (0, default_scale)  # A network that grows starts with scale 0.
    return {"agent": None, "scale": None if is_default else scale}


def _format_fitness(state: TrainingState) -> str | None:
    """Identify a custom fitness function by its name and a hash of its sample values."""
    if state.fitness_fingerprint is None:
        return None
    rounded_values = [f"{value:.5g}" for value in state.fitness_fingerprint]
    return f"{state.fitness_name} {compute_fingerprint(rounded_values)}".lstrip()


@dataclass(frozen=True, eq=False)
class Run:
    """One training run, from memory or from disk.

    Attributes:
        state: Its last state. `state.best_agent` is the agent that the run delivered.
        finished: Whether it ran to the end of its budget, or reached its target.
        path: The file of that agent, or else the checkpoint. It is None for a run in memory.
    """

    state: TrainingState = field(repr=False)
    finished: bool = True
    path: Path | None = None

    @property
    def seed(self) -> int:
        """The seed of the training."""
        return self.state.settings.seed

    @property
    def budget(self) -> Budget:
        """The requested budget, including a target that the state dropped on reaching it."""
        if self.state.reached_target is None:
            return self.state.budget
        return replace(self.state.budget, target=self.state.reached_target)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Everything that determines the result except for the seed, by option name."""
        state = self.state
        arena = state.settings.arena
        initial_agent = state.initial_agents[0]
        return {
            "command": "train" if state.settings.finetunes else "evolve",
            **_describe_hyperparameters(state.settings),
            **_describe_architecture(initial_agent),
            **_describe_initial_weights(initial_agent, state.settings),
            "fitness": _format_fitness(state),
            **asdict(self.budget),
            "level": arena.name,
            "maze": compute_fingerprint([level.rows if level else None for level in arena.levels]),
            "rules": arena.rules.name,
            **arena.rules.get_changes(),
            STOPPED_KEY: None if self.finished else state.log.simulated_moves,
        }
