"""Logs each step and validation, and describes it to callbacks. None of this affects learning."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pacnet.agents.agent import Agent
from pacnet.evaluation.measurement import Measurement, format_number
from pacnet.training.fitness import Ranking
from pacnet.training.metrics import (
    Clock,
    GenerationEntry,
    MoveCounter,
    RoundEntry,
    TrainingLog,
    ValidationEntry,
)
from pacnet.training.snapshots import Snapshots, is_snapshot_generation
from pacnet.training.stage import Stage, StepResult
from pacnet.training.stage_selection import build_stages, get_current_stage
from pacnet.training.state import TrainingState


@dataclass(frozen=True)
class Progress:
    """What a `progress` callback of one argument receives after each generation and round.

    Attributes:
        stage: "evolve" after a generation, and "finetune" after a round.
        share: The completed fraction of the stage, from 0 to 1.
        generation: The number of generations so far.
        round: The number of rounds so far.
        best: The population's highest fitness. After a round, the last validation's score.
        mean: The population's mean fitness. After a round, the last validation's score.
        spread: The standard deviation of the population's fitness. After a round, 0.
        agent: The current agent.
        state: The complete state of the training.
        ranking: The population's genomes and ranks. After a round, None.
    """

    stage: str
    share: float
    generation: int
    round: int
    best: float
    mean: float
    spread: float
    agent: Agent
    state: TrainingState = field(repr=False)
    ranking: Ranking | None = field(repr=False)

    @property
    def journal(self) -> TrainingLog:
        """The training log so far."""
        return self.state.log


type StepCallback = Callable[[Progress], object]


class StepSummary(NamedTuple):
    """The statistics of a step, as `Progress` defines them, and a `text` that states them."""

    best: float
    mean: float
    spread: float
    text: str


def _round_value(value: float) -> float:
    """Round `value` to 7 significant digits, which keeps the CSV files readable."""
    return float(f"{value:.7g}")


def record_work(state: TrainingState, counter: MoveCounter, clock: Clock) -> TrainingState:
    """Return `state` with the current totals of `counter` and `clock` in its log."""
    log = replace(
        state.log,
        played_moves=counter.played,
        simulated_moves=counter.simulated,
        seconds=clock.seconds,
    )
    return replace(state, log=log)


def append_validation(
    log: TrainingLog, stage_name: str, step: int, measurement: Measurement
) -> TrainingLog:
    """Return `log` with an entry for the `measurement` of the agent from `step` of a stage."""
    mean, low, high = map(_round_value, measurement.score)
    entry = ValidationEntry(
        stage=stage_name,
        step=step,
        seconds=round(log.seconds, 2),
        played_moves=log.played_moves,
        simulated_moves=log.simulated_moves,
        score=mean,
        best_score=max([mean, *(earlier.score for earlier in log.entries)]),
        games=measurement.game_count,
        margin=_round_value(measurement.score.margin),
        score_low=low,
        score_high=high,
        boards=measurement.board_count,
    )
    if measurement.deaths_per_board:
        mean, low, high = map(_round_value, measurement.deaths_per_board)
        entry = entry._replace(deaths_per_board=mean, deaths_low=low, deaths_high=high)
    return replace(log, entries=(*log.entries, entry))


def record_step(state: TrainingState, stage: Stage, result: StepResult) -> TrainingState:
    """Return `state` with a log entry for the step that it just ran, and a snapshot if due."""
    log = state.log
    seconds = round(log.seconds, 2)
    if result.ranking is None:
        round_entry = RoundEntry(
            round=state.step_count,
            score=log.entries[-1].score,
            simulated_moves=log.simulated_moves,
            seconds=seconds,
        )
        return replace(state, log=replace(log, rounds=(*log.rounds, round_entry)))
    fitness = result.ranking.fitness
    generation_entry = GenerationEntry(
        generation=state.step_count,
        best=_round_value(fitness.max()),
        mean=_round_value(fitness.mean()),
        spread=_round_value(fitness.std()),
        simulated_moves=log.simulated_moves,
        seconds=seconds,
    )
    if is_snapshot_generation(state.step_count, len(result.ranking.agent.network.weights)):
        state = _add_snapshot(state, stage)
    return replace(state, log=replace(log, generations=(*log.generations, generation_entry)))


def _add_snapshot(state: TrainingState, stage: Stage) -> TrainingState:
    snapshots = state.snapshots | {state.step_count: stage.build_candidate(state)}
    return replace(state, snapshots=snapshots)


def add_final_snapshot(state: TrainingState) -> TrainingState:
    """Add a snapshot of the latest generation, which `state.weights` hold until the stage ends."""
    stage = get_current_stage(state)
    if stage.unit != "generation" or not state.step_count:
        return state
    return _add_snapshot(state, stage)


def get_snapshots(state: TrainingState) -> Snapshots:
    """Return the agents of the selected generations. Generation 0 is the initial agent."""
    origin = {"stage": build_stages(state.settings)[0].name, **state.settings.to_json()}
    snapshots = {0: state.initial_agents[0]}
    for generation, agent in add_final_snapshot(state).snapshots.items():
        snapshots[generation] = replace(agent, origin=origin | {"step": generation})
    return snapshots


def format_score(entry: ValidationEntry) -> str:
    """Format a validation's score with its interval."""
    return str(entry.score_estimate or format_number(entry.score))


def summarize_last_step(state: TrainingState, stage: Stage) -> StepSummary:
    """Summarize the last generation's fitness or, in rounds, the last validation's score."""
    log = state.log
    if stage.unit == "generation" and log.generations:
        generation = log.generations[-1]
        text = (
            f"best {format_number(generation.best)}, mean {format_number(generation.mean)}, "
            f"spread {format_number(generation.spread)} (fitness in short trials)"
        )
        return StepSummary(generation.best, generation.mean, generation.spread, text)
    if not log.entries:
        return StepSummary(best=np.nan, mean=np.nan, spread=0.0, text="not validated yet")
    entry = log.entries[-1]
    text = f"last validated score {format_score(entry)}"
    return StepSummary(best=entry.score, mean=entry.score, spread=0.0, text=text)
