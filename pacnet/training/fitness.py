"""Fitness evaluation: all genomes play the same short trials, and only the better ones play more.

A trial is a game state from which a genome plays until it dies or has made `TRIAL_MOVES` moves.
Sharing the trials (common random numbers) cancels most of the variance of a comparison.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pacnet.agents.agent import Agent
from pacnet.engine.arena import Arena
from pacnet.engine.batch import StateBatch
from pacnet.engine.state import PLAYING
from pacnet.errors import PacnetError
from pacnet.nn.arrays import Float32Array
from pacnet.parallel.pool import WorkerPool
from pacnet.rollout.runner import Runner
from pacnet.rollout.sensor_ranges import merge_ranges
from pacnet.training.metrics import MoveCounter

#: Maps the start and end states of a batch of trials to one value for each. Higher is better.
type FitnessFunction = Callable[[StateBatch, StateBatch], ArrayLike]
type Float64Array = NDArray[np.float64]

TRIAL_MOVES = 200
# The arcade rules stop changing at board 21, and most of a long game comes after it.
MAX_START_BOARD = 60
_WARM_UP_LIVES = 99
# So that one bad trial cannot dominate a mean, this fraction of a loss is removed beyond a
# threshold, which is in multiples of the minimum death cost.
_LOSS_CLIP_FRACTION = 0.98
_LOSS_CLIP_DEATHS = 2.5
_TASKS_PER_WORKER = 2  # Smaller tasks keep the workers from waiting for the slowest.
# Successive halving has this many rungs, and promotes this fraction of each to the next.
RUNG_COUNT = 3
_PROMOTED_FRACTION = 0.6
_MIN_PROMOTED_COUNT = 2


class DeathPenalty(NamedTuple):
    """Determines the penalty for a death in a trial.

    Attributes:
        mean_score: The agent's mean score. A stronger agent loses more by dying.
        weight: A multiplier of the resulting cost.
    """

    mean_score: float = np.inf
    weight: float = 1.0


_MAX_DEATH_PENALTY = DeathPenalty()


class FitnessResult(NamedTuple):
    """The outcome of some genomes' trials.

    Attributes:
        fitness: Each genome's mean value over the trials.
        sensor_ranges: The minimum and maximum of each sensor.
        move_count: The number of moves that were played.
    """

    fitness: Float64Array
    sensor_ranges: Float32Array
    move_count: int


class Ranking(NamedTuple):
    """The result of a generation's evaluation, which is logged and shown in the training window.

    Attributes:
        agent: An agent whose network has the genomes' architecture.
        genomes: The weights, one row for each genome.
        ranks: Each genome's rank. Higher is better.
        sensor_ranges: The minimum and maximum of each sensor.
        fitness: Each genome's fitness in the first rung, which all of them play.
    """

    agent: Agent
    genomes: Float32Array
    ranks: Float64Array
    sensor_ranges: Float32Array
    fitness: Float64Array

    def get_agent(self, index: int) -> Agent:
        """Return the agent at `index` in the ranking, where 0 is the best."""
        return self.agent.with_weights(self.genomes[np.argsort(-self.ranks)[index]])


def _warm_up_trial(agent: Agent, start: StateBatch, move_count: int) -> tuple[StateBatch, int]:
    """Play `move_count` moves from `start`, so that trials also cover a board's middle and end.

    Return the resulting state, or `start` if the game ended, and the number of moves played.
    """
    runner = Runner(agent, start.maze)
    game = start.copy_games()
    game.states["lives"] = _WARM_UP_LIVES
    runner.play_games(game, move_count)
    game.states["lives"] = start.states["lives"]
    trial = game if game.states[0].ending == PLAYING else start
    return trial, runner.move_count


def _call_fitness(fitness: FitnessFunction, start: StateBatch, end: StateBatch) -> Float64Array:
    values = np.asarray(fitness(start, end), np.float64)
    if values.shape != (len(end),) or not np.isfinite(values).all():
        raise PacnetError(
            f"fitness must return one finite number for each game, in shape ({len(end)},); got "
            f"shape {values.shape} with {np.count_nonzero(~np.isfinite(values))} non-finite"
        )
    return values


def _play_trials(
    agent: Agent,
    genomes: Float32Array,
    trials: list[StateBatch],
    fitness: FitnessFunction | None,
    death_penalty: DeathPenalty,
) -> FitnessResult:
    """Roll out every genome from every trial. This is one worker's task."""
    genome_count = len(genomes)
    totals = np.zeros(genome_count)
    mazes = {trial.maze for trial in trials}
    runners = {maze: Runner(agent, maze, genomes) for maze in mazes}
    for trial in trials:
        # Each genome gets a copy of the trial, with the same RNG key.
        games = trial.copy_games(np.zeros(genome_count, np.int64))
        start = games.copy_games() if fitness else games
        reward_scale = trial.maze.reward_scale
        death_cost = death_penalty.weight * reward_scale.compute_death_cost(
            death_penalty.mean_score
        )
        returns = runners[trial.maze].play_games(
            games,
            TRIAL_MOVES,
            genome_indices=np.arange(genome_count, dtype=np.int64),
            stop_at_death=True,
            death_penalty=death_cost,
        )
        if fitness:
            totals += _call_fitness(fitness, start, games)
        else:
            clip_threshold = _LOSS_CLIP_DEATHS * min(death_cost, reward_scale.min_death_cost)
            totals += returns - _LOSS_CLIP_FRACTION * np.minimum(returns + clip_threshold, 0)
    return FitnessResult(
        fitness=totals / len(trials),
        sensor_ranges=merge_ranges(*(runner.sensor_ranges for runner in runners.values())),
        move_count=sum(runner.move_count for runner in runners.values()),
    )


@dataclass(frozen=True)
class FitnessEvaluator:
    """Evaluates genomes on a worker pool.

    Attributes:
        agent: The agent whose weights the genomes replace.
        arena: The levels and rules of the trials.
        workers: The pool that plays them.
        fitness: A custom fitness function, or None for the shaped return.
        counter: Counts the moves that are played.
    """

    agent: Agent
    arena: Arena
    workers: WorkerPool
    fitness: FitnessFunction | None = None
    counter: MoveCounter = field(default_factory=MoveCounter)

    def sample_trials(
        self, reference_genome: Float32Array, trial_count: int, rng: np.random.Generator
    ) -> list[StateBatch]:
        """Return `trial_count` states that `reference_genome` reaches, stratified over boards."""
        agent = self.agent.with_weights(reference_genome)
        last_board = min(MAX_START_BOARD, self.arena.rules.last_board)
        board_offsets = (np.arange(trial_count) + rng.random()) * last_board / trial_count
        boards = rng.permutation(1 + board_offsets.astype(int))
        first_level_index = int(rng.integers(len(self.arena.levels)))
        rng_keys = rng.integers(1 << 63, size=trial_count).tolist()
        tasks = []
        for index, rng_key in enumerate(rng_keys):
            maze = self.arena.get_maze(first_level_index + index, rng_key)
            max_moves = 2 * maze.record.pellets
            # A game of one board is short, so half of its trials have no warm-up.
            min_moves = -max_moves if last_board == 1 else 0
            warm_up_moves = max(int(rng.integers(min_moves, max_moves)), 0)
            start = StateBatch.start_games(maze, rng_key, boards[index])
            tasks.append((agent, start, warm_up_moves))
        results = list(self.workers.map(_warm_up_trial, tasks))
        self.counter.add_moves(sum(move_count for _, move_count in results))
        return [trial for trial, _ in results]

    def evaluate_genomes(
        self,
        genomes: Float32Array,
        trials: list[StateBatch],
        death_penalty: DeathPenalty = _MAX_DEATH_PENALTY,
    ) -> FitnessResult:
        """Play every row of `genomes` on all `trials`, in parallel."""
        task_count = min(len(genomes), self.workers.worker_count * _TASKS_PER_WORKER)
        tasks = [
            (self.agent, chunk, trials, self.fitness, death_penalty)
            for chunk in np.array_split(genomes, task_count)
        ]
        results = list(self.workers.map(_play_trials, tasks))
        move_count = sum(result.move_count for result in results)
        self.counter.add_moves(move_count)
        return FitnessResult(
            fitness=np.concatenate([result.fitness for result in results]),
            sensor_ranges=merge_ranges(*(result.sensor_ranges for result in results)),
            move_count=move_count,
        )

    def rank_genomes(
        self, genomes: Float32Array, trials: list[StateBatch], death_penalty: DeathPenalty
    ) -> Ranking:
        """Rank `genomes` by successive halving, with `trials` divided among `RUNG_COUNT` rungs."""
        genome_count = len(genomes)
        rung_fitness = np.zeros((RUNG_COUNT, genome_count))
        rungs_played = np.zeros(genome_count)
        active_indices = np.arange(genome_count)
        sensor_ranges = []
        for rung in range(RUNG_COUNT):
            result = self.evaluate_genomes(
                genomes[active_indices], trials[rung::RUNG_COUNT], death_penalty
            )
            rung_fitness[rung, active_indices] = result.fitness
            rungs_played[active_indices] += 1
            sensor_ranges.append(result.sensor_ranges)
            total_fitness = rung_fitness.sum(axis=0)
            best_first = np.argsort(-total_fitness[active_indices], kind="stable")
            promoted_count = max(
                round(len(active_indices) * _PROMOTED_FRACTION), _MIN_PROMOTED_COUNT
            )
            active_indices = active_indices[best_first[:promoted_count]]
        # Sort by the rungs played, then by total fitness. The lower index wins a tie.
        worst_first = np.lexsort((-np.arange(genome_count), total_fitness, rungs_played))
        return Ranking(
            agent=self.agent,
            genomes=genomes,
            ranks=np.argsort(worst_first).astype(np.float64),
            sensor_ranges=merge_ranges(*sensor_ranges),
            fitness=rung_fitness[0],
        )
