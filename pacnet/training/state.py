"""The complete, immutable state of a training between two steps."""

from dataclasses import dataclass, field, fields
from typing import NamedTuple

import numpy as np

from pacnet.agents.agent import Agent
from pacnet.errors import PacnetError
from pacnet.nn.arrays import Float32Array
from pacnet.training.budget import Budget
from pacnet.training.config import TrainingSettings
from pacnet.training.metrics import TrainingLog, ValidationEntry
from pacnet.training.snapshots import Snapshots

#: The arrays that a stage updates. A checkpoint stores each under its key.
type Weights = dict[str, Float32Array]


def is_same_agent(first: Agent, second: Agent) -> bool:
    """Whether two agents have equal sensors, layers and weights."""
    return first.compute_digest() == second.compute_digest()


class SavedAgent(NamedTuple):
    """The record of an agent file that a training wrote. Checkpoints store it in this order.

    Attributes:
        stage: The index of the stage that delivered the agent.
        suffix: What was added to the file's stem because the name was taken, such as "-2".
        digest: The agent's `compute_digest`.
        is_provisional: Whether it was written after an interrupt, for a resumed run to replace.
    """

    stage: int
    suffix: str
    digest: str
    is_provisional: bool = False


@dataclass(frozen=True)
class ValidationStatus:
    """The best agent's validation result, and the schedule. Checkpoints store these field names.

    Attributes:
        score: The best agent's mean score.
        games: The number of games behind `score`.
        next_due: The count of simulated moves at which the next periodic validation is due.
        low: The lower bound of the 95% interval of `score`.
    """

    score: float = -np.inf
    games: int = 0
    next_due: int = 0
    low: float = -np.inf


@dataclass(frozen=True, kw_only=True)
class TrainingState:
    """Everything that is needed to continue a training.

    Attributes:
        settings: The settings that determine the result.
        budget: The limits that the user set.
        initial_agents: For each stage that has begun, the agent that it started from.
        step_counts: For each stage that has begun, the generations or rounds that it has run.
        weights: The arrays that the current stage updates.
        best_agent: The best agent so far on validation games.
        validation: The score of `best_agent`, and the time of the next validation.
        log: The metrics so far.
        snapshots: The agents of selected generations.
        teacher: The expert that online training imitates, if any.
        fitness_fingerprint: A custom fitness function's values on fixed trials. It is None without
            such a function, and empty if an old checkpoint did not store the values.
        fitness_name: That function's name.
        saved_agents: The agent files written so far; None if an old checkpoint did not store them.
        reached_target: The target score at which training stopped. It is then removed from
            `budget`.
        final_entries: For a finished training, the last validations, which a longer run would not
            have in its log. It is None for an unfinished one.
    """

    settings: TrainingSettings
    budget: Budget
    initial_agents: tuple[Agent, ...]
    step_counts: tuple[int, ...]
    weights: Weights
    best_agent: Agent
    validation: ValidationStatus = field(default_factory=ValidationStatus)
    log: TrainingLog = field(default_factory=TrainingLog)
    snapshots: Snapshots = field(default_factory=dict)
    teacher: Agent | None = None
    fitness_fingerprint: tuple[float, ...] | None = None
    fitness_name: str = ""
    saved_agents: tuple[SavedAgent, ...] | None = ()
    reached_target: float | None = None
    final_entries: tuple[ValidationEntry, ...] | None = None

    @property
    def stage_index(self) -> int:
        """The index of the current stage."""
        return len(self.initial_agents) - 1

    @property
    def step_count(self) -> int:
        """The number of steps that the current stage has run."""
        return self.step_counts[-1]

    @property
    def generation_count(self) -> int:
        """The number of generations so far."""
        return self.step_counts[0]

    @property
    def round_count(self) -> int:
        """The number of rounds so far."""
        return sum(self.step_counts[1:])

    @property
    def is_finished(self) -> bool:
        """Whether this is the checkpoint state of a training that ran to its end."""
        return self.final_entries is not None

    def check_same_settings(self, other: TrainingState) -> None:
        """Raise `PacnetError` unless `other` has the same settings and initial agent."""
        differences = [
            "levels or rules" if setting.name == "arena" else setting.name
            for setting in fields(TrainingSettings)
            if getattr(self.settings, setting.name) != getattr(other.settings, setting.name)
        ]
        if not is_same_agent(self.initial_agents[0], other.initial_agents[0]):
            differences.append("the initial agent's sensors, layers or weights")
        if differences:
            raise PacnetError(f"the checkpoint has other settings: {'; '.join(differences)}")
