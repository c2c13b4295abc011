"""The arguments of `train`, and the initial `TrainingState` that they describe."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pacnet.agents.agent import Agent, load_agent
from pacnet.api.arguments import (
    AgentSource,
    LevelSources,
)
from pacnet.engine.arena import Arena
from pacnet.engine.rule_files import RulesSource
from pacnet.engine.rules import Rules
from pacnet.errors import PacnetError, check_type
from pacnet.progress import ProgressCallback
from pacnet.recordings.filter import FilterSettings
from pacnet.settings import EvolutionSettings, TuningSettings
from pacnet.storage.atomic import PathLike
from pacnet.training.agent_source import unwrap_agent
from pacnet.training.budget import Budget
from pacnet.training.config import ONLINE_TRAINING_REASON, TrainingSettings
from pacnet.training.files import TrainingOutput
from pacnet.training.fitness import FitnessFunction
from pacnet.training.online import ONLINE_ROUND_MOVES
from pacnet.training.reporting import StepCallback
from pacnet.training.stage_selection import create_initial_state
from pacnet.training.state import TrainingState
from pacnet.training.value_learning import VALUE_ROUND_MOVES, can_continue, suits_value_learning

type TrainingOutputLike = TrainingOutput | PathLike | None

_ARGUMENT_TYPES = {
    "evolution": EvolutionSettings,
    "filtering": FilterSettings,
    "tuning": TuningSettings,
    "output": (TrainingOutput, str, os.PathLike),
    "resume": (TrainingOutput, str, os.PathLike),
    "checkpoint": (str, os.PathLike),
    "watch": bool,
}
_INITIAL_WEIGHT_SCALE = 0.1
_TEACHER_DIGEST_LENGTH = 6


def get_network_defaults(finetunes: bool, grow: bool) -> dict[str, Any]:
    """Return the arguments of `Agent.new` for a training's default agent.

    Whatever its sensors, a network that only evolves starts linear and with small weights, and one
    that grows starts with no connections.
    """
    if grow:
        return {"hidden": (), "scale": 0}
    if not finetunes:
        return {"hidden": (), "scale": _INITIAL_WEIGHT_SCALE}
    return {}


@dataclass(frozen=True, kw_only=True)
class TrainingRequest:
    """The arguments of `train`, which documents them. None stands for an omitted argument."""

    agent: AgentSource | None = None
    level: LevelSources = None
    rules: RulesSource | None = None
    moves: int | None = None
    seconds: float | None = None
    generations: int | None = None
    rounds: int | None = None
    target: float | None = None
    round_moves: int | None = None
    evolution: EvolutionSettings | None = None
    filtering: FilterSettings | None = None
    tuning: TuningSettings | None = None
    teacher: AgentSource | None = None
    reward: str | None = None
    fitness: FitnessFunction | None = None
    output: TrainingOutputLike = None
    resume: TrainingOutputLike = None
    checkpoint: PathLike | None = None
    progress: ProgressCallback | StepCallback | None = None
    watch: bool = False
    seed: int | None = None
    workers: int | None = None
    cluster: str | None = None

    def __post_init__(self) -> None:
        for name, expected_type in _ARGUMENT_TYPES.items():
            value = getattr(self, name)
            if value is not None:
                check_type(name, value, expected_type)

    @property
    def finetunes(self) -> bool:
        """Whether rounds follow the evolution."""
        return self.rounds != 0

    def build_state(self) -> TrainingState:
        """Return the initial state of a new training, after the checks that need no output file."""
        budget = Budget(
            moves=self.moves,
            seconds=self.seconds,
            generations=self.generations,
            rounds=self.rounds if self.finetunes else None,
            target=self.target,
        )
        setting_values = self._get_given_settings()
        changes_training = (
            setting_values or self.agent or self.level or self.rules or self.teacher is not None
        )
        if self.resume is not None and changes_training:
            raise PacnetError("only the budget can change on resuming")
        grow = self.evolution is not None and self.evolution.grow
        agent = self._load_initial_agent(grow=grow)
        arena = agent.arena.changed(self.level, self.rules)
        teacher = None
        if self.teacher is not None:
            if not self.finetunes:
                raise PacnetError("a teacher is for a training with rounds")
            teacher, setting_values["teacher"] = _load_teacher(self.teacher)
        reward = self._choose_reward(agent, arena)
        if reward:
            setting_values["reward"] = reward
            setting_values.setdefault("round_moves", VALUE_ROUND_MOVES)
            if agent.is_value_only or can_continue(agent, arena, reward):
                setting_values["teaches"] = True
        elif agent.is_value_only or teacher:
            agent = agent.without_value_function()
        if teacher or (self.finetunes and agent.uses_raw_sensors and not (grow or reward)):
            setting_values["teaches"] = True
            setting_values.setdefault("round_moves", ONLINE_ROUND_MOVES)
        if setting_values.get("teaches") and _has_new_prices(agent, arena):
            raise PacnetError(f"prices would have no effect: {ONLINE_TRAINING_REASON}")
        settings = TrainingSettings(arena, finetunes=self.finetunes, **setting_values)
        return create_initial_state(agent, settings, budget, teacher)

    def _choose_reward(self, agent: Agent, arena: Arena) -> str | None:
        """Return the reward of the value function to learn, or None for any other training."""
        if self.reward is not None or not self.finetunes or self.teacher is not None:
            return self.reward
        for name in ("shaped", "score"):
            if can_continue(agent, arena, name):
                return name
        if agent.is_value_only:
            return "shaped"
        asks_for_policy_iteration = (
            self.filtering
            or self.tuning
            or self.round_moves
            or (self.evolution and self.evolution.grow)
            or (self.agent and not agent.value_function)
            or _has_new_prices(agent, arena)
        )
        return "shaped" if not asks_for_policy_iteration and suits_value_learning(arena) else None

    def _get_given_settings(self) -> dict[str, Any]:
        """Return the given arguments that are fields of `TrainingSettings`, by field name."""
        values = {
            "seed": self.seed,
            "evolution": self.evolution,
            "filter": self.filtering,
            "tuning": self.tuning,
            "round_moves": self.round_moves,
            "reward": self.reward,
        }
        return {name: value for name, value in values.items() if value is not None}

    def _load_initial_agent(self, *, grow: bool) -> Agent:
        if self.agent:
            return load_agent(unwrap_agent(self.agent))
        seed = 0 if self.seed is None else self.seed
        return Agent.new(**get_network_defaults(self.finetunes, grow), seed=seed)

    def resolve_output(self) -> TrainingOutput | None:
        """Return the files that `output`, `resume` or `checkpoint` names, or None if none does."""
        arguments = (self.output, self.resume, self.checkpoint)
        destinations = [argument for argument in arguments if argument is not None]
        if not destinations:
            return None
        if len(destinations) > 1:
            raise PacnetError("give only one of output, resume and checkpoint")
        (destination,) = destinations
        if isinstance(destination, TrainingOutput):
            return destination
        return TrainingOutput(destination)


def _has_new_prices(agent: Agent, arena: Arena) -> bool:
    return arena.rules.prices not in (agent.arena.rules.prices, Rules(arena.rules.name).prices)


def build_training_state(**arguments: Any) -> TrainingState:
    """Return the state in which `train(**arguments)` would start a new training."""
    return TrainingRequest(**arguments).build_state()


def _load_teacher(source: AgentSource) -> tuple[Agent, str]:
    """Return the teacher, and the name and digest that identify it in the settings."""
    agent_or_path = unwrap_agent(source)
    teacher = load_agent(agent_or_path)
    name = "agent" if isinstance(agent_or_path, Agent) else Path(agent_or_path).stem
    return teacher, f"{name} {teacher.compute_digest()[:_TEACHER_DIGEST_LENGTH]}"
