"""A training's metrics: its clock, its move counter, and the log of its results."""

import csv
import io
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from numba.core import event

from pacnet.evaluation.measurement import IntervalEstimate
from pacnet.storage.atomic import PathLike, open_atomic

_compile_timer = event.TimingListener()
event.register("numba:compile", _compile_timer)


def _get_time_without_compilation() -> float:
    compile_seconds = float(_compile_timer.duration) if _compile_timer.done else 0.0
    return time.perf_counter() - compile_seconds


class Clock:
    """Measures time without kernel compilation, so that a first run gets its full budget."""

    def __init__(self, initial_seconds: float = 0.0) -> None:
        self._start_time = _get_time_without_compilation() - initial_seconds

    @property
    def seconds(self) -> float:
        """The elapsed time, including `initial_seconds`."""
        return _get_time_without_compilation() - self._start_time


@dataclass
class MoveCounter:
    """Counts the moves that a training has simulated.

    Attributes:
        played: The moves in games that count as experience: fitness, validation and recording.
        simulated: Those, plus the moves of the filter's rollouts and the queries to a teacher.
    """

    played: int = 0
    simulated: int = 0

    def add_moves(self, played_moves: int, auxiliary_moves: int = 0) -> None:
        """Count `played_moves` in both totals, and `auxiliary_moves` only in `simulated`."""
        self.played += int(played_moves)
        self.simulated += int(played_moves + auxiliary_moves)


class ValidationEntry(NamedTuple):
    """One validation, and a row of `metrics.csv`. A field that an old format lacks is None.

    Attributes:
        stage: The name of the stage.
        step: The generation or round that produced the agent; 0 for the stage's initial agent.
        seconds: The training time so far.
        played_moves: The moves so far in games that count as experience.
        simulated_moves: All moves so far.
        score: The mean score on validation games.
        best_score: The highest `score` so far.
        games: The number of complete games, or of samples of single boards, behind `score`.
        margin: Half the width of the 95% interval of `score`.
        score_low: The lower bound of that interval.
        score_high: Its upper bound.
        boards: The number of boards in the samples; 0 for complete games.
        deaths_per_board: The death rate; None under a custom fitness.
        deaths_low: The lower bound of its 95% interval.
        deaths_high: Its upper bound.
    """

    stage: str
    step: int
    seconds: float
    played_moves: int
    simulated_moves: int
    score: float
    best_score: float
    games: int | None = None
    margin: float | None = None
    score_low: float | None = None
    score_high: float | None = None
    boards: int | None = None
    deaths_per_board: float | None = None
    deaths_low: float | None = None
    deaths_high: float | None = None

    @property
    def score_estimate(self) -> IntervalEstimate | None:
        """The score with its interval, if one was stored."""
        if self.score_low is not None and self.score_high is not None:
            return IntervalEstimate(self.score, self.score_low, self.score_high)
        if self.margin is not None:
            return IntervalEstimate(self.score, self.score - self.margin, self.score + self.margin)
        return None

    @property
    def deaths_estimate(self) -> IntervalEstimate | None:
        """The deaths per board with their interval, if they were measured."""
        if self.deaths_per_board is None or self.deaths_low is None or self.deaths_high is None:
            return None
        return IntervalEstimate(self.deaths_per_board, self.deaths_low, self.deaths_high)


class GenerationEntry(NamedTuple):
    """A population's fitness on the trials that all genomes played; a row of `generations.csv`.

    Attributes:
        generation: The generation's number, from 1.
        best: The highest fitness.
        mean: The mean fitness.
        spread: The standard deviation of the fitness.
        simulated_moves: All moves so far.
        seconds: The training time so far.
        projected: 1 in rows of format 3, which hold projected game scores instead of fitness.
    """

    generation: int
    best: float
    mean: float
    spread: float
    simulated_moves: int
    seconds: float
    projected: int = 0


class RoundEntry(NamedTuple):
    """The totals after one round.

    Attributes:
        round: The round's number, from 1.
        score: The mean score of the last validation before the round.
        simulated_moves: All moves so far.
        seconds: The training time so far.
    """

    round: int
    score: float
    simulated_moves: int
    seconds: float


def write_csv(
    path: PathLike, column_names: Iterable[str], rows: Iterable[Iterable[object]]
) -> None:
    """Write a header of `column_names` and then `rows` to `path` atomically."""
    text = io.StringIO()
    csv.writer(text).writerows([column_names, *rows])
    with open_atomic(path) as file:
        file.write(text.getvalue().encode())


@dataclass(frozen=True)
class TrainingLog:
    """A training's results and totals so far.

    Steps that were run under formats 1 and 2 have no rows in `generations` and `rounds`.

    Attributes:
        entries: One entry for each validation.
        played_moves: The moves in games that count as experience.
        simulated_moves: All moves, including the filter's rollouts. Budgets count these.
        seconds: The training time, excluding compilation.
        generations: One entry for each generation.
        rounds: One entry for each round.
    """

    entries: tuple[ValidationEntry, ...] = ()
    played_moves: int = 0
    simulated_moves: int = 0
    seconds: float = 0.0
    generations: tuple[GenerationEntry, ...] = field(default=(), repr=False)
    rounds: tuple[RoundEntry, ...] = field(default=(), repr=False)

    def save(self, path: PathLike) -> None:
        """Write `entries` as CSV.

        Args:
            path: The file to write or replace.

        Raises:
            PacnetError: If the file cannot be written.
        """
        write_csv(path, ValidationEntry._fields, self.entries)
