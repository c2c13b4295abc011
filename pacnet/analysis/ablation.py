"""Mean ablation: measuring what changes when one sensor is held at its mean.

The agent and its ablated copies play the same trials, with common random numbers. A trial is a
complete game or, if games are too long, one board. The sensors that come closest to significance
are measured again on new trials, so that selecting them does not bias their estimates.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pacnet.agents.agent import Agent
from pacnet.analysis.deaths import estimate_moves_per_work_unit
from pacnet.analysis.effects import Baseline, Effect, Outcomes, compute_effects, extract_outcomes
from pacnet.engine.batch import StateBatch
from pacnet.engine.state import PLAYING
from pacnet.evaluation.evaluate import Evaluation
from pacnet.nn.arrays import Float32Array
from pacnet.nn.editing import find_unused_inputs, fold_constant_inputs
from pacnet.parallel.pool import WorkerPool
from pacnet.progress import ProgressCallback
from pacnet.rollout.runner import Runner
from pacnet.seeding import SeedPurpose, create_rng, draw_rng_keys
from pacnet.sensors.reader import create_sensor_workspace, read_sensor_rows

MIN_TRIALS = 20
MAX_TRIALS = 10_000

_MAX_DEFAULT_TRIALS = 1000
# The budget of the first measurement, in work units; see `estimate_moves_per_work_unit`.
_WORK_BUDGET = 190
# Trials are single boards if games average this many boards, and the budget covers fewer games.
_LONG_GAME_BOARDS = 4
_MIN_COMPLETE_GAMES = 50
# A trial is truncated after this many moves, plus, for complete games, a multiple of the longest.
_MAX_BOARD_MOVES = 20_000
_GAME_LENGTH_FACTOR = 4
# One sensor in `_SENSORS_PER_RETEST` is measured again, on `_RETEST_FACTOR` times as many trials.
_SENSORS_PER_RETEST = 7
_RETEST_FACTOR = 4
# The sensors' means are estimated from this many trials, samples per trial and moves per sample.
_SAMPLED_TRIAL_COUNT = 12
_MAX_SAMPLES_PER_TRIAL = 80
_SAMPLE_STRIDE = 9


@dataclass(frozen=True)
class Ablation:
    """The effects of ablating each sensor of an agent.

    Attributes:
        trial: The unit of a trial: "game" or "board".
        baseline: The unablated agent's results on the first set of trials.
        effects: The effect of each sensor, by descending loss.
        unwired: The sensors that have no nonzero weight, and so were not measured.
    """

    trial: str
    baseline: Baseline
    effects: dict[str, Effect]
    unwired: tuple[str, ...]

    @property
    def findings(self) -> dict[str, Effect]:
        """The significant effects, by descending loss.

        A board's score excludes the cost of a death or a stall. So if trials are single boards, a
        significant increase of those ranks first.
        """

        def get_failure_increase(name: str) -> float:
            effect = self.effects[name]
            failures = (effect.extra_deaths, effect.extra_stalls)
            return sum(change.mean for change in failures if change.excludes_zero)

        names = [name for name, effect in self.effects.items() if effect.significant]
        if self.trial == "board":
            names.sort(key=get_failure_increase, reverse=True)
        return {name: self.effects[name] for name in names}


def _build_sensor_masks(agent: Agent) -> dict[str, NDArray[np.bool_]]:
    """Return an input mask for each sensor. Sensors named `PLANE[row,column]` share one mask."""
    names = [name.partition("[")[0] for name in agent.sensors]
    return {name: np.array(names) == name for name in dict.fromkeys(names)}


def _start_games(
    evaluation: Evaluation, boards: NDArray[np.int64], batch_size: int, key_offset: int = 0
) -> Iterator[StateBatch]:
    """Start a game on each of `boards`, with the RNG keys of the test games from `key_offset`."""
    all_keys = draw_rng_keys(SeedPurpose.TEST, key_offset + len(boards), evaluation.seed)
    rng_keys = all_keys[key_offset:]
    for indices, games in evaluation.arena.iter_batches(rng_keys, batch_size):
        yield StateBatch.start_games(games.maze, rng_keys[indices], boards[indices])


def _sample_inputs(agent: Agent, games: StateBatch) -> Float32Array:
    """Play `games`, and return a sample [row, sensor] of the network's inputs."""
    runner = Runner(agent, games.maze)
    workspace = create_sensor_workspace(games.maze, agent.sensors)
    samples: list[Float32Array] = []
    while len(games) and len(samples) < _MAX_SAMPLES_PER_TRIAL:
        samples.append(read_sensor_rows(games, workspace))
        runner.play_games(games, _SAMPLE_STRIDE)
        games = games.copy_games(games.states["ending"] == PLAYING)
    return np.concatenate(samples)


def _build_ablated_genomes(
    agent: Agent, masks: list[NDArray[np.bool_]], inputs: Float32Array
) -> Float32Array:
    """Return the agent's weights and, for each mask, a copy with those inputs' means folded in."""
    means = inputs.mean(axis=0, dtype=np.float64).astype(np.float32)
    ablated_networks = [fold_constant_inputs(agent.network, mask, means, means) for mask in masks]
    return np.array([network.weights for network in (agent.network, *ablated_networks)])


def _play_trials(
    agent: Agent, genomes: Float32Array, starts: StateBatch, max_moves: int, single_board: bool
) -> Outcomes:
    """Play each genome from each of `starts`. Return the outcomes [trial, genome, statistic]."""
    trial_indices, genome_indices = np.divmod(np.arange(len(starts) * len(genomes)), len(genomes))
    games = starts.copy_games(trial_indices)
    runner = Runner(agent, starts.maze, genomes)
    runner.play_games(games, max_moves, genome_indices, stop_at_clear=single_board)
    outcomes = extract_outcomes(games.states, max_moves, single_board=single_board)
    return outcomes.reshape(len(starts), len(genomes), -1)


class _TrialSampler:
    """Chooses games or boards like those of an evaluation, and measures genomes on them.

    Attributes:
        single_board: Whether a trial is one board instead of a complete game.
        default_trial_count: The number of trials that the move budget of one genome covers.
    """

    def __init__(self, agent: Agent, evaluation: Evaluation, move_budget: float) -> None:
        self._agent = agent
        self._evaluation = evaluation
        states = evaluation.final_states
        played_boards = np.concatenate(
            [np.arange(evaluation.board, last_board + 1) for last_board in states["board"]]
        )
        affordable_games = move_budget * len(states) / evaluation.moves
        has_long_games = len(played_boards) >= _LONG_GAME_BOARDS * len(states)
        self.single_board = has_long_games and affordable_games < _MIN_COMPLETE_GAMES
        if self.single_board:
            self._start_boards = np.sort(played_boards)
            self._max_moves = _MAX_BOARD_MOVES
            affordable_trials = affordable_games * (len(played_boards) / len(states))
        else:
            self._start_boards = np.array([evaluation.board])
            self._max_moves = _MAX_BOARD_MOVES + _GAME_LENGTH_FACTOR * int(states["moves"].max())
            affordable_trials = affordable_games
        self._batch_size = max(int(affordable_games / _WORK_BUDGET), 1)
        self.default_trial_count = min(max(int(affordable_trials), MIN_TRIALS), _MAX_DEFAULT_TRIALS)

    def start_trials(self, trial_count: int, key_offset: int = 0) -> Iterator[StateBatch]:
        """Start trials on a shuffled, evenly spaced sample of the start boards."""
        positions = (np.arange(trial_count) + 0.5) * len(self._start_boards) / trial_count
        rng = create_rng(SeedPurpose.COUNTERFACTUAL, self._evaluation.seed)
        boards = rng.permutation(self._start_boards[positions.astype(int)])
        return _start_games(self._evaluation, boards, self._batch_size, key_offset)

    def measure_effects(
        self,
        genomes: Float32Array,
        starts: Iterator[StateBatch],
        workers: WorkerPool,
        add_progress: Callable[[int], None],
    ) -> list[Effect]:
        """Return each genome's effect relative to genome 0. `add_progress` gets trial counts."""
        tasks = (
            (self._agent, genomes, games, self._max_moves, self.single_board) for games in starts
        )
        batches = []
        for outcomes in workers.map(_play_trials, tasks):
            batches.append(outcomes)
            add_progress(len(outcomes) * len(genomes))
        return compute_effects(np.concatenate(batches), self._evaluation.seed)


def ablate_sensors(
    agent: Agent,
    evaluation: Evaluation,
    trial_count: int | None,
    workers: WorkerPool,
    progress: ProgressCallback,
) -> Ablation:
    """Measure the effect of holding each sensor of an agent at its mean.

    Args:
        agent: The agent to ablate.
        evaluation: Its test games, which give the arena, the seed and the length of a game.
        trial_count: The number of trials for each sensor, or None to fill a fixed move budget.
        workers: The pool that plays the trials.
        progress: Called after each batch of trials.

    Returns:
        The effect of each sensor.
    """
    masks = _build_sensor_masks(agent)
    is_unused = find_unused_inputs(agent.network)
    connected_masks = {name: mask for name, mask in masks.items() if not is_unused[mask].all()}
    genome_count = 1 + len(connected_masks)
    first_game = next(_start_games(evaluation, np.array([evaluation.board]), batch_size=1))
    move_budget = _WORK_BUDGET * estimate_moves_per_work_unit(agent, first_game.maze) / genome_count
    sampler = _TrialSampler(agent, evaluation, move_budget)
    trial_count = trial_count or sampler.default_trial_count

    retest_count = len(connected_masks) // _SENSORS_PER_RETEST
    total_count = trial_count * genome_count
    if retest_count:
        total_count += _RETEST_FACTOR * trial_count * (1 + retest_count)
    finished_count = 0

    def add_progress(count: int) -> None:
        nonlocal finished_count
        finished_count += count
        progress("sensors", finished_count / total_count, f"{finished_count:,} trials")

    sampling_tasks = ((agent, games) for games in sampler.start_trials(_SAMPLED_TRIAL_COUNT))
    inputs = np.concatenate(list(workers.map(_sample_inputs, sampling_tasks)))
    genomes = _build_ablated_genomes(agent, list(connected_masks.values()), inputs)
    starts = sampler.start_trials(trial_count)
    effects = sampler.measure_effects(genomes, starts, workers, add_progress)

    candidate_rows = [row for row, effect in enumerate(effects) if effect.retest_priority]
    candidate_rows.sort(key=lambda row: -effects[row].retest_priority)
    retest_rows = candidate_rows[:retest_count]
    if retest_rows:
        starts = sampler.start_trials(_RETEST_FACTOR * trial_count, key_offset=trial_count)
        retests = sampler.measure_effects(genomes[[0, *retest_rows]], starts, workers, add_progress)
        for row, effect in zip(retest_rows, retests[1:], strict=True):
            effects[row] = effect

    zero_effect, *ablated_effects = effects
    effects_by_name = dict.fromkeys(masks, zero_effect)
    effects_by_name.update(zip(connected_masks, ablated_effects, strict=True))
    return Ablation(
        trial="board" if sampler.single_board else "game",
        baseline=zero_effect.baseline,
        effects=dict(sorted(effects_by_name.items(), key=lambda item: -item[1].loss.mean)),
        unwired=tuple(name for name in masks if name not in connected_masks),
    )
