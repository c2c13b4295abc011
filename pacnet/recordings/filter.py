"""The filter: labels each recorded move as useful for training or not, by named rules.

Some rules test only the recorded states. The others need each direction's *regret*: how much
lower its return is than the best direction's. Regrets are estimated by counterfactual rollouts, in
which an agent takes each direction from the recorded state and then plays on.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.agents.agent import Agent, load_agent
from pacnet.engine.arena import Arena
from pacnet.engine.batch import get_legal_mask
from pacnet.errors import PacnetError, check_choice, check_number, check_type
from pacnet.nn.arrays import BoolArray, IndexArray
from pacnet.parallel.pool import WorkerPool
from pacnet.progress import ProgressCallback, ignore_progress
from pacnet.recordings.block import Block
from pacnet.recordings.recording import Recording, RecordingWriter
from pacnet.recordings.trajectories import FilterLabel, Trajectories, allocate_regrets_and_risks
from pacnet.rollout.counterfactual import estimate_action_values
from pacnet.rollout.runner import Runner
from pacnet.seeding import SeedPurpose, create_rng
from pacnet.sensors.risk import get_search_limits
from pacnet.signals import save_on_exit
from pacnet.storage.output import Output

_DITHERING_U_TURNS = 4
_FATAL_MOVES = 10
_IDLE_MOVES = 30
# Thresholds on regret, as fractions of the points on one board.
_NO_DIFFERENCE_REGRET = 0.0036
_BLUNDER_REGRET = 0.5

FILTER_RULES = {
    "forced": "only one direction was legal, or Pac-Man did not move",
    "routine": "far from any failure, and not sampled for rollouts",
    "no-difference": "every direction had the same return",
    "dithering": "the fourth or later U-turn in a row",
    "blunder": "another direction was far better: kept, as a correction",
    "fatal": f"one of the last {_FATAL_MOVES} moves before a death",
    "idle": f"no pellet eaten for {_IDLE_MOVES} moves",
}
DEFAULT_FILTER_RULES = ("forced", "routine", "no-difference", "dithering", "blunder")

# The default budget in simulated moves, by whether the rollout agent uses search.
_DEFAULT_BUDGET = 24_000_000
_DEFAULT_SEARCHING_BUDGET = 8_000_000
_MAX_BUDGET = 10**13
_MAX_HORIZON = 1000
_MAX_ROLLOUTS_PER_MOVE = 32  # for each direction
# From this budget per move, it pays to spend one simulated move on the risk of each recorded move.
_RISK_SCAN_BUDGET = 2
_CHUNK_MOVES = 8192  # moves whose games are reconstructed at a time, to bound memory

# Failures are rare, so the moves before them get many rollouts: this fraction of the others' total.
_PRE_FAILURE_FRACTION = 0.4
_MAX_PRE_FAILURE_WEIGHT = 100
_NEAR_STALL_FRACTION = 0.3  # of the stall limit
_NEAR_STALL_WEIGHT = 2.0


def select_filter_rules(on: Sequence[str] = (), off: Sequence[str] = ()) -> tuple[str, ...]:
    """Return the default rules, plus those in `on` and minus those in `off`.

    Raises:
        PacnetError: If a rule is unknown, or is in both arguments.
    """
    for rule in (*on, *off):
        check_choice("filter rule", rule, FILTER_RULES)
        if rule in on and rule in off:
            raise PacnetError(f"the filter rule {rule} cannot be both on and off")
    selected = {*DEFAULT_FILTER_RULES, *on} - set(off)
    return tuple(rule for rule in FILTER_RULES if rule in selected)


@dataclass(frozen=True)
class FilterSettings:
    """The settings of the filter.

    Attributes:
        rules: The rules to apply, from "forced", "routine", "no-difference", "dithering",
            "blunder", "fatal" and "idle". Defaults to the first five.
        horizon: The length of a rollout in moves, from 1 to 1,000.
        moves: The approximate budget for all rollouts, in simulated moves. The default depends
            on whether the rollout agent uses search.

    Raises:
        PacnetError: If a rule is unknown, or a number is out of range.
    """

    rules: tuple[str, ...] = DEFAULT_FILTER_RULES
    horizon: int = 56
    moves: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.rules, list | tuple | set | frozenset):
            raise PacnetError(f"rules must be a list of filter rules, not {self.rules!r:.60}")
        for rule in self.rules:
            check_choice("filter rule", rule, FILTER_RULES)
        # One canonical form, so that equal settings compare equal after they have been stored.
        canonical_rules = tuple(rule for rule in FILTER_RULES if rule in self.rules)
        object.__setattr__(self, "rules", canonical_rules)
        check_number("the horizon", self.horizon, 1, _MAX_HORIZON)
        if self.moves is not None:
            check_number("the number of moves", self.moves, 1, _MAX_BUDGET)

    @property
    def uses_rollouts(self) -> bool:
        """Whether any of `rules` needs regrets."""
        return "no-difference" in self.rules or "blunder" in self.rules


def label_moves(
    trajectories: Trajectories,
    rollout_agent: Agent,
    settings: FilterSettings,
    budget_per_move: float,
    mean_score: float,
    rng: np.random.Generator,
) -> tuple[Trajectories, int]:
    """Apply the filter's rules to every move.

    Args:
        trajectories: The recorded games. Any earlier filter results are ignored.
        rollout_agent: The agent that plays the rollouts.
        settings: The rules and the rollout horizon.
        budget_per_move: The average number of simulated moves to spend on a recorded move.
        mean_score: The player's mean score, which determines the cost of a death.
        rng: The generator for sampling moves and rollouts.

    Returns:
        A copy of `trajectories` with labels, regrets and risks, and the number of simulated moves.
    """
    labels = _apply_state_rules(trajectories, settings.rules)
    regrets, risks = allocate_regrets_and_risks(len(trajectories))
    # The steps below fill in these three arrays in place.
    labeled = replace(trajectories, filter_labels=labels, regrets=regrets, risks=risks)
    if not settings.uses_rollouts:
        return labeled, 0

    maze = labeled.maze
    runner = Runner(rollout_agent, maze)
    if budget_per_move >= _RISK_SCAN_BUDGET and get_search_limits(maze).discrepancies_are_rare:
        _measure_recorded_risks(labeled, runner)
        budget_per_move -= 1

    rollout_counts = _sample_rollout_counts(labeled, budget_per_move, settings.horizon, rng)
    is_unsampled = (labels == FilterLabel.KEPT) & (rollout_counts == 0)
    if "routine" in settings.rules:
        labels[is_unsampled] = FilterLabel.ROUTINE
    else:
        rollout_counts[is_unsampled] = 1

    death_penalty = maze.reward_scale.compute_death_cost(mean_score)
    for indices in _split_into_chunks(rollout_counts > 0):
        counts = rollout_counts[indices]
        returns, risks[indices] = estimate_action_values(
            runner,
            labeled.reconstruct_games(indices),
            rollout_counts=counts,
            rng_keys=rng.integers(1 << 63, size=counts.sum(), dtype=np.uint64),
            horizon=settings.horizon,
            death_penalty=death_penalty,
        )
        best_returns = np.fmax.reduce(returns, axis=1, keepdims=True)  # `fmax` ignores walls' NaN
        regrets[indices] = best_returns - returns

    _apply_regret_rules(labeled, settings.rules)
    return labeled, runner.move_count


def _apply_state_rules(trajectories: Trajectories, rules: tuple[str, ...]) -> NDArray[np.uint8]:
    """Return each move's label under the rules that need no rollouts."""
    states = trajectories.states
    directions = trajectories.directions()
    move_indices = np.arange(len(trajectories))
    is_u_turn = directions == (states["heading"] ^ 2)
    consecutive_u_turns = move_indices - np.maximum.accumulate(
        np.where(is_u_turn, -1, move_indices)
    )
    moves_until_death = trajectories.count_moves_until(trajectories.compute_death_mask())
    legal_counts = get_legal_mask(trajectories.maze, states).sum(axis=1)

    # If several rules match a move, the last one sets its label.
    matches = {
        FilterLabel.IDLE: states["hunger"] >= _IDLE_MOVES,
        FilterLabel.FATAL: moves_until_death < _FATAL_MOVES,
        FilterLabel.DITHERING: consecutive_u_turns >= _DITHERING_U_TURNS,
        FilterLabel.FORCED: (legal_counts <= 1) | (directions < 0),
    }
    labels = np.full(len(trajectories), FilterLabel.KEPT, np.uint8)
    for label, mask in matches.items():
        if label.display_name in rules:
            labels[mask] = label
    return labels


def _split_into_chunks(mask: BoolArray) -> list[IndexArray]:
    """Return the indices at which `mask` is true, in chunks of at most `_CHUNK_MOVES`."""
    return np.array_split(np.flatnonzero(mask), mask.sum() // _CHUNK_MOVES + 1)


def _measure_recorded_risks(trajectories: Trajectories, runner: Runner) -> None:
    """Set `trajectories.risks` for the direction that each move took."""
    directions = trajectories.directions().astype(np.int64)
    for indices in _split_into_chunks(directions >= 0):
        games = trajectories.reconstruct_games(indices)
        runner.play_games(games, max_moves=1, first_actions=directions[indices])
        trajectories.risks[indices, directions[indices]] = runner.first_action_risks


def _compute_sampling_weights(trajectories: Trajectories) -> NDArray[np.float64]:
    """Return each move's weight in the budget: 1 for an ordinary move, and 0 for a dropped one."""
    weights = np.ones(len(trajectories))
    near_stall_moves = _NEAR_STALL_FRACTION * trajectories.maze.record.stall_normalizer
    weights[trajectories.states["hunger"] > near_stall_moves] = _NEAR_STALL_WEIGHT
    pre_failure_mask = trajectories.compute_pre_failure_mask()
    if pre_failure_mask.any():
        weight = _PRE_FAILURE_FRACTION / pre_failure_mask.mean()
        weights[pre_failure_mask] = np.clip(weight, 1, _MAX_PRE_FAILURE_WEIGHT)
    weights[trajectories.filter_labels != FilterLabel.KEPT] = 0
    return weights


def _sample_rollout_counts(
    trajectories: Trajectories, budget_per_move: float, horizon: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Return each move's number of rollouts per direction, in proportion to its sampling weight."""
    move_count = len(trajectories)
    weights = _compute_sampling_weights(trajectories)
    legal_counts = get_legal_mask(trajectories.maze, trajectories.states).sum(axis=1)
    weighted_cost = max(horizon * (weights * legal_counts).sum(), 1)
    expected_counts = weights * budget_per_move * move_count / weighted_cost
    expected_counts = np.minimum(expected_counts, _MAX_ROLLOUTS_PER_MOVE)
    return (expected_counts + rng.random(move_count)).astype(np.int64)  # stochastic rounding


def _apply_regret_rules(trajectories: Trajectories, rules: tuple[str, ...]) -> None:
    """Label moves by their regrets, and clear the regrets that must not be trained on."""
    labels = trajectories.filter_labels
    regrets = trajectories.regrets
    directions = trajectories.directions()
    board_points = trajectories.maze.reward_scale.board_points
    max_regrets = np.fmax.reduce(regrets, axis=1) / board_points
    recorded_regrets = regrets[np.arange(len(trajectories)), directions] / board_points
    if "no-difference" in rules:
        labels[max_regrets <= _NO_DIFFERENCE_REGRET] = FilterLabel.NO_DIFFERENCE
    is_blunder = (directions >= 0) & (recorded_regrets > _BLUNDER_REGRET)
    if "blunder" in rules:
        labels[is_blunder] = FilterLabel.BLUNDER
    else:
        regrets[is_blunder] = np.nan  # without regrets, training imitates the move
    regrets[~trajectories.kept] = np.nan


class _FilterJob(NamedTuple):
    """The arguments that the blocks of one recording share."""

    arena: Arena
    rollout_agent: Agent
    settings: FilterSettings
    budget_per_move: float
    mean_score: float
    seed: int


def _filter_block(block: Block, block_index: int, job: _FilterJob) -> tuple[Block, int]:
    """Return the filtered block and the number of simulated moves. This runs in a worker."""
    rng = create_rng(SeedPurpose.COUNTERFACTUAL, job.seed, block_index)
    trajectories, simulated_moves = label_moves(
        block.unpack(job.arena),
        job.rollout_agent,
        job.settings,
        budget_per_move=job.budget_per_move,
        mean_score=job.mean_score,
        rng=rng,
    )
    return block.with_filter_results(trajectories)._replace(judged=True), simulated_moves


def filter_recording(
    recording: Recording,
    rollout_agent: Agent | None,
    settings: FilterSettings,
    seed: int,
    workers: WorkerPool,
    progress: ProgressCallback = ignore_progress,
    output: Output | None = None,
) -> Recording:
    """Return a copy of `recording` with a new label for every move.

    Args:
        recording: The games to filter.
        rollout_agent: The agent that plays the rollouts. Defaults to the recording's agent, or
            else to "pretrained".
        settings: The rules and the budget.
        seed: The seed of the rollouts.
        workers: The pool in which blocks are filtered.
        progress: Receives the number of filtered moves.
        output: Where to save the result. After an error or interrupt it still gets every game,
            with the remaining blocks unchanged.

    Raises:
        PacnetError: If `recording` is corrupt, or the filter drops every move.
    """
    check_type("settings", settings, FilterSettings)
    rollout_agent = rollout_agent or recording.agent or load_agent("pretrained")
    default_budget = _DEFAULT_SEARCHING_BUDGET if rollout_agent.uses_search else _DEFAULT_BUDGET
    job = _FilterJob(
        arena=recording.arena,
        rollout_agent=rollout_agent,
        settings=settings,
        budget_per_move=(settings.moves or default_budget) / recording.moves,
        mean_score=sum(recording.scores) / recording.games,
        seed=seed,
    )
    filter_origin = {"seed": seed, "simulated": 0, **asdict(settings)}
    writer = RecordingWriter(
        arena=recording.arena,
        origin=recording.origin | {"filter": filter_origin},
        agent=recording.agent,
        judge=rollout_agent if settings.uses_rollouts else None,
        output=output,
    )
    with save_on_exit(lambda: _save_filtered(recording, writer, output)):
        tasks = (
            (recording.read_block(index), index, job) for index in range(recording.block_count)
        )
        for block, simulated_moves in workers.map(_filter_block, tasks, prefetch_factor=2):
            writer.add(block)
            filter_origin["simulated"] += simulated_moves
            progress("filter", writer.move_count / recording.moves, f"{writer.move_count:,} moves")
    return writer.finish()


def _save_filtered(source: Recording, writer: RecordingWriter, output: Output | None) -> None:
    """Save the blocks in `writer`, followed by those of `source` that the filter did not reach."""
    remaining_blocks = range(writer.block_count, source.block_count)
    if not remaining_blocks and writer.finish().kept == 0:
        raise PacnetError("the filter kept no move: record more games, or switch a rule off")
    if not (output and writer.block_count):
        return
    if remaining_blocks:
        # If corruption in this block ended the work, raise the error instead of copying the block.
        source.unpack_block(remaining_blocks[0])
        if not source.is_stored_at(output.target_path):
            output.disable_overwrite()
    for index in remaining_blocks:
        writer.add(source.read_block(index))
    writer.save()
