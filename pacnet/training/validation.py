"""Measures agents on validation games, which no learner sees.

This module decides what such a game is and how many are played. Agents that are measured together
play the same games (common random numbers), so their differences are paired.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.agents.agent import Agent
from pacnet.engine.batch import StateBatch
from pacnet.engine.state import Records
from pacnet.evaluation.measurement import Measurement
from pacnet.evaluation.score_model import get_sample_strata, measure_board_samples, measure_games
from pacnet.evaluation.validation_games import OUTCOME, play_boards, play_games
from pacnet.progress import ProgressCallback, ignore_progress
from pacnet.seeding import SeedPurpose, create_rng, draw_rng_keys
from pacnet.training.fitness import FitnessEvaluator

_MAX_GAMES = 4000
_MIN_GAMES = 2
_MIN_SAMPLES_PER_LEVEL = 3
# Stopping early on fewer games would favour samples that lack the rare bad outcomes.
_MIN_GAMES_TO_STOP_EARLY = 60
# A comparison stops early once a difference exceeds its margin this many times (3 standard errors).
_DECISIVE_MARGINS = 1.5
# A game's length is unknown beforehand, so each batch of games is at most this many times larger.
_BATCH_GROWTH = 4
_MIN_BATCH_GROWTH = 1.05  # A smaller increase is not worth another batch.
_TASKS_PER_WORKER = 16
_MAX_GAMES_PER_TASK = 64
_MAX_BOARDS_OF_SHORT_GAME = 8
# Complete games are played if a pilot game takes less than this fraction of the budget.
_PILOT_FRACTION = 1 / 64
_MIN_PILOT_MOVES = 2500
_FITNESS_TRIAL_COUNT = 48  # under a custom fitness, short trials replace games
# Values of `ValidationBudget.key`.
_PERIODIC_KEY = 0
_SELECTION_KEY = 1
_FIRST_TARGET_KEY = 2


class ValidationBudget(NamedTuple):
    """Which validation games are played, and how many.

    Attributes:
        key: Selects the games. Budgets with equal keys play the same ones.
        moves: The number of moves to simulate for each agent.
        relative_margin: Validation stops early once the half-width of its 95% interval is at most
            this fraction of the score.
    """

    key: int
    moves: float
    relative_margin: float = 0.02

    @staticmethod
    def for_check(training_moves: int) -> ValidationBudget:
        """Return the budget of a periodic validation, after `training_moves`."""
        return ValidationBudget(
            _PERIODIC_KEY, max(0.03 * training_moves, 5_000), relative_margin=0.05
        )

    @staticmethod
    def for_stage_end(training_moves: int, is_capped: bool) -> ValidationBudget:
        """Return the budget for a stage's last agent. `is_capped` says that the user set limits."""
        if is_capped:
            return ValidationBudget(_SELECTION_KEY, max(0.08 * training_moves, 10_000))
        # A short training spends a larger fraction of its moves on this measurement.
        short_training_moves = min(0.28 * training_moves, 2_000_000)
        return ValidationBudget(
            _SELECTION_KEY, max(0.1 * training_moves, short_training_moves, 60_000)
        )

    @staticmethod
    def for_selection(training_moves: int, is_capped: bool) -> ValidationBudget:
        """Return the budget for comparing a stage's last agent with an earlier one."""
        if is_capped:
            return ValidationBudget(
                _SELECTION_KEY, max(0.09 * training_moves, 10_000), relative_margin=0.01
            )
        return ValidationBudget(
            _SELECTION_KEY, max(0.06 * training_moves, 150_000), relative_margin=0.01
        )

    @staticmethod
    def for_target(training_moves: int, attempt: int) -> ValidationBudget:
        """Return the budget for confirming a target score. Each `attempt` gets new games."""
        return ValidationBudget(_FIRST_TARGET_KEY + attempt, max(0.08 * training_moves, 60_000))

    @staticmethod
    def for_interrupt() -> ValidationBudget:
        """Return a budget so small that the user can wait for it after Ctrl-C."""
        return ValidationBudget(_SELECTION_KEY, 100_000)

    @staticmethod
    def for_finetune(recorded_moves: int) -> ValidationBudget:
        """Return the budget for comparing an agent before and after `finetune`."""
        moves = min(max(6 * recorded_moves, 100_000), 2_400_000)
        return ValidationBudget(_SELECTION_KEY, moves, relative_margin=0.01)


def _is_precise(measurements: Sequence[Measurement], relative_margin: float) -> bool:
    """Whether more games would add little: to one agent's score, or to a comparison with it."""
    first, *others = measurements
    if first.game_count < _MIN_GAMES_TO_STOP_EARLY:
        return False
    max_margin = relative_margin * abs(first.score.mean)
    if not others:
        return first.score.margin <= max_margin
    gains = [other.estimate_gain(first) for other in others]
    return all(gain.margin <= max(max_margin, abs(gain.mean) / _DECISIVE_MARGINS) for gain in gains)


@dataclass(frozen=True)
class Validator:
    """Plays validation games on an evaluator's workers, and counts their moves in its counter.

    It caches outcomes, so measuring an agent again under the same key plays only additional games.
    """

    evaluator: FitnessEvaluator
    seed: int
    _cache: dict[tuple[str, int, bool], Records] = field(default_factory=dict, init=False)

    def measure_agents(
        self,
        agents: Sequence[Agent],
        budget: ValidationBudget,
        progress: ProgressCallback = ignore_progress,
    ) -> list[Measurement]:
        """Measure each of `agents` on the same games, as many as `budget` allows."""
        if self.evaluator.fitness:
            return self._measure_fitness(agents, budget.key)
        level_count = len(self.evaluator.arena.levels)
        keys = draw_rng_keys(SeedPurpose.VALIDATION, _MAX_GAMES + 1, self.seed, budget.key)
        pilot_key = keys[-1]
        uses_boards = any(self._has_long_games(agent, budget, pilot_key) for agent in agents)
        game_count = level_count * (_MIN_SAMPLES_PER_LEVEL if uses_boards else _MIN_GAMES)
        total_moves = budget.moves * len(agents)
        moves_before = self.evaluator.counter.simulated

        def get_outcomes(agent: Agent, count: int) -> Records:
            """Return the outcomes of the first `count` games, and play those not in the cache."""
            cache_key = (agent.compute_digest(), budget.key, uses_boards)
            cached = self._cache.get(cache_key, np.empty(0, OUTCOME))
            parts = [cached]
            for part in self._play_games(agent, keys[:count], len(cached), uses_boards):
                parts.append(part)
                moves = self.evaluator.counter.simulated - moves_before
                progress("validate", min(moves / total_moves, 0.99), f"{moves:,} moves")
            self._cache[cache_key] = self._join_outcomes(parts, uses_boards)
            return self._cache[cache_key][:count]

        while True:
            outcomes_by_agent = [get_outcomes(agent, game_count) for agent in agents]
            moves = sum(int(outcomes["moves"].sum()) for outcomes in outcomes_by_agent)
            affordable_count = int(game_count * total_moves / max(moves, 1))
            next_count = min(affordable_count, _BATCH_GROWTH * game_count, _MAX_GAMES)
            next_count -= next_count % level_count
            is_last_batch = next_count <= _MIN_BATCH_GROWTH * game_count
            if is_last_batch or game_count >= _MIN_GAMES_TO_STOP_EARLY:
                measurements = [
                    self._summarize_outcomes(outcomes, uses_boards)
                    for outcomes in outcomes_by_agent
                ]
                if is_last_batch or _is_precise(measurements, budget.relative_margin):
                    progress("validate", 1.0, f"{moves:,} moves")
                    return measurements
            game_count = next_count

    def _has_long_games(self, agent: Agent, budget: ValidationBudget, key: np.uint64) -> bool:
        """Whether `budget` affords so few complete games that single boards are more precise."""
        arena = self.evaluator.arena
        if arena.rules.last_board <= _MAX_BOARDS_OF_SHORT_GAME or arena.rules.time_limit:
            return False
        max_moves = max(int(_PILOT_FRACTION * budget.moves), _MIN_PILOT_MOVES)
        task = (agent, StateBatch.start_games(arena.get_maze(0, int(key)), key), max_moves)
        (outcomes,) = self.evaluator.workers.map(play_games, [task])
        self.evaluator.counter.add_moves(outcomes["moves"][0])
        return not outcomes["is_finished"][0]

    def _play_games(
        self, agent: Agent, keys: NDArray[np.uint64], first_index: int, uses_boards: bool
    ) -> Iterator[Records]:
        """Yield, in order, the outcomes of the games or samples from `first_index` on."""
        if uses_boards:
            batches = self._start_board_samples(keys, first_index)
        else:
            batches = self._start_games(keys, first_index)
        play_batch = play_boards if uses_boards else play_games
        tasks = ((agent, batch) for batch in batches)
        for part in self.evaluator.workers.map(play_batch, tasks):
            self.evaluator.counter.add_moves(part["moves"].sum())
            yield part

    def _start_games(self, keys: NDArray[np.uint64], first_index: int) -> Iterator[StateBatch]:
        """Yield batches of consecutive games that share a maze."""
        task_count = _TASKS_PER_WORKER * self.evaluator.workers.worker_count
        batch_size = int(np.clip((len(keys) - first_index) // task_count, 1, _MAX_GAMES_PER_TASK))
        arena = self.evaluator.arena
        indices = range(first_index, len(keys))
        groups = itertools.groupby(indices, lambda index: arena.get_maze(index, int(keys[index])))
        for maze, group in groups:
            for batch in itertools.batched(group, batch_size, strict=False):
                yield StateBatch.start_games(maze, keys[list(batch)])

    def _start_board_samples(
        self, keys: NDArray[np.uint64], first_index: int
    ) -> Iterator[StateBatch]:
        """Yield each sample's boards, in two halves so that even a few samples occupy the pool."""
        arena = self.evaluator.arena
        strata = get_sample_strata(arena.rules.last_board)
        for index in range(first_index, len(keys)):
            rng = np.random.default_rng(int(keys[index]))
            boards = [rng.integers(stratum.start, stratum.stop) for stratum in strata]
            board_keys = rng.integers(1 << 63, size=len(boards), dtype=np.uint64)
            maze = arena.get_maze(index, int(keys[index]))
            sample = StateBatch.start_games(maze, board_keys, boards)
            for half in np.array_split(np.arange(len(sample)), 2):
                yield sample.copy_games(half)

    def _join_outcomes(self, parts: list[Records], uses_boards: bool) -> Records:
        outcomes = np.concatenate([part.ravel() for part in parts])
        if not uses_boards:
            return outcomes
        return outcomes.reshape(-1, len(get_sample_strata(self.evaluator.arena.rules.last_board)))

    def _summarize_outcomes(self, outcomes: Records, uses_boards: bool) -> Measurement:
        arena = self.evaluator.arena
        if uses_boards:
            return measure_board_samples(arena.rules, outcomes, len(arena.levels))
        return measure_games(outcomes)

    def _measure_fitness(self, agents: Sequence[Agent], key: int) -> list[Measurement]:
        """Measure the custom fitness of each of `agents` on the same short trials."""
        rng = create_rng(SeedPurpose.VALIDATION, self.seed, key)
        reference_genome = self.evaluator.agent.network.weights
        trials = self.evaluator.sample_trials(reference_genome, _FITNESS_TRIAL_COUNT, rng)
        measurements = []
        for agent in agents:
            evaluator = replace(self.evaluator, agent=agent)
            genomes = agent.network.weights[None]
            values = [evaluator.evaluate_genomes(genomes, [trial]).fitness[0] for trial in trials]
            measurements.append(Measurement(np.array(values), len(trials)))
        return measurements
