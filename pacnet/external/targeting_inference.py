"""Inferring each ghost's kind and randomness from the directions that it takes at junctions."""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.ghost_decision import get_preferred_mask, unpack_ghost_decision
from pacnet.engine.ghosts import choose_direction
from pacnet.engine.level import Level
from pacnet.engine.maze import Maze, compile_maze
from pacnet.engine.rules import Rules
from pacnet.engine.state import MAX_GHOSTS, Records
from pacnet.external.directions import has_direction
from pacnet.external.state_estimator import StateEstimator
from pacnet.external.tracking import Track
from pacnet.kernels.jit import bind_signature, kernel

_GHOST_KINDS = ("manhattan", "path", "line", "pinky", "inky", "clyde")  # earlier kinds win ties
_DIRECT_KIND_COUNT = 3  # the first kinds, whose target is Pac-Man's own tile
_MOVE_ORDER_COUNT = 2  # the ghosts decide either before Pac-Man's move or after it
_RANDOMNESS_VALUES = (0.05, 0.2, 0.5, 1.0)  # few, because each change of the rules compiles a maze

# The likelihood model: a ghost takes a direction that its kind prefers, or else a random one.
_PREFERRED_PROBABILITY = 0.8
_RANDOM_PROBABILITY = 0.2

# The evidence that a ghost needs to get another kind, or another randomness, than the pooled one.
_MIN_LOG_LIKELIHOOD_GAIN = 6
_MIN_EXPECTED_MISMATCHES = 6
_MIN_RANDOMNESS_DIFFERENCE = 0.25

_CHASE_PHASE = 1
_MASK_BITS = 4
_FULL_MASK = 0b1111
_HALF_TILE = 0.5


class JunctionDecision(NamedTuple):
    """An observed choice of a ghost between several directions."""

    ghost_index: int
    tile: int
    allowed_mask: int
    direction: int


class GhostTargeting(NamedTuple):
    """One ghost's values for the rules `ghost_kind` and `randomness`."""

    kind: str
    randomness: float


class _ScratchMaze(NamedTuple):
    """A maze record that the kernel may modify, to try each ghost kind."""

    level: Level
    owner: Maze  # keeps alive the tables that `records` points into
    records: Records
    targeting_modes: NDArray[np.int64]  # the engine's number for each of `_GHOST_KINDS`


@bind_signature
@kernel
def _compute_preferred_masks(
    mazes: Records,
    states: Records,
    targeting_modes: NDArray[np.int64],
    pacman_tile: int,
    pacman_heading: int,
    ghost_index: int,
    ghost_tile: int,
    allowed_mask: int,
) -> int:
    """Return the directions that each targeting mode prefers, packed at `_MASK_BITS` per mode.

    This modifies the first record of `mazes` and of `states`.
    """
    maze = mazes[0]
    game = states[0]
    game.deterministic = 1
    game.forced_decisions = 0
    game.phase = _CHASE_PHASE
    game.tile = pacman_tile
    game.heading = pacman_heading
    game.ghosts[ghost_index].tile = ghost_tile
    packed_masks = 0
    for mode_index in range(len(targeting_modes)):
        maze.ghost_configs[ghost_index].targeting_mode = targeting_modes[mode_index]
        game.decision_count = 0
        choose_direction(maze, game, ghost_index, allowed_mask)
        decision = unpack_ghost_decision(game.decision_log[0])
        packed_masks |= get_preferred_mask(decision.distribution) << (_MASK_BITS * mode_index)
    return packed_masks


def find_nearest_value(value: float, candidates: Sequence[float]) -> float:
    return min(candidates, key=lambda candidate: abs(candidate - value))


def _estimate_randomness(mismatch_count: float, expected_mismatch_count: float) -> float:
    """Return the smoothed ratio of a ghost's mismatches to those of a fully random ghost."""
    return min(float((mismatch_count + 1) / (expected_mismatch_count + 2)), 1)


class TargetingEstimator:
    """Accumulates how well each ghost kind predicts each ghost's decisions.

    Attributes:
        decision_count: The number of recorded decisions, of all ghosts.
    """

    def __init__(self) -> None:
        self.decision_count = 0
        self._scratch_maze: _ScratchMaze | None = None
        # Each array is indexed by [move order, ghost, kind].
        shape = (_MOVE_ORDER_COUNT, MAX_GHOSTS, len(_GHOST_KINDS))
        self._mismatch_count = np.zeros(shape)  # decisions that the kind does not prefer
        self._expected_mismatch_count = np.zeros(shape)  # the same for uniformly random decisions
        self._negative_log_likelihood = np.zeros(shape)  # of all decisions, in nats

    def record_decision(
        self, decision: JunctionDecision, estimator: StateEstimator, previous_pacman: Track
    ) -> None:
        """Score `decision` under each kind, with Pac-Man's previous and current location."""
        assert estimator.pacman_track
        self.decision_count += 1
        allowed_count = decision.allowed_mask.bit_count()
        for move_order, pacman in enumerate((previous_pacman, estimator.pacman_track)):
            preferred_masks = self._predict_directions(decision, estimator, pacman)
            for kind_index, preferred_mask in enumerate(preferred_masks):
                index = (move_order, decision.ghost_index, kind_index)
                preferred_count = preferred_mask.bit_count()
                likelihood = _RANDOM_PROBABILITY / allowed_count
                if has_direction(preferred_mask, decision.direction):
                    likelihood += _PREFERRED_PROBABILITY / preferred_count
                else:
                    self._mismatch_count[index] += 1
                self._expected_mismatch_count[index] += 1 - preferred_count / allowed_count
                self._negative_log_likelihood[index] -= log(likelihood)

    def _predict_directions(
        self, decision: JunctionDecision, estimator: StateEstimator, pacman: Track
    ) -> list[int]:
        """Return the mask of the directions that each kind prefers at the decision's junction."""
        scratch_maze = self._get_scratch_maze(estimator.maze.level)
        pacman_tile = pacman.tile
        if pacman.fraction > _HALF_TILE:
            pacman_tile = estimator.graph.neighbors[pacman.tile][pacman.heading]
        packed_masks = _compute_preferred_masks(
            scratch_maze.records,
            estimator.game.batch.copy_games().states,
            scratch_maze.targeting_modes,
            pacman_tile,
            pacman.heading,
            decision.ghost_index,
            decision.tile,
            decision.allowed_mask,
        )
        return [
            (packed_masks >> (_MASK_BITS * kind_index)) & _FULL_MASK
            for kind_index in range(len(_GHOST_KINDS))
        ]

    def _get_scratch_maze(self, level: Level) -> _ScratchMaze:
        if self._scratch_maze is None or self._scratch_maze.level is not level:
            maze = compile_maze(level, Rules(ghost_kind=_GHOST_KINDS, schedule=((),)))
            targeting_modes = maze.record.ghost_configs["targeting_mode"][: len(_GHOST_KINDS)]
            self._scratch_maze = _ScratchMaze(
                level=level,
                owner=maze,
                records=maze.array.copy(),
                targeting_modes=targeting_modes.astype(np.int64),
            )
        return self._scratch_maze

    def estimate_targeting(self, ghost_count: int, *, is_turn_based: bool) -> list[GhostTargeting]:
        """Return the most likely kind and randomness of the first `ghost_count` ghosts.

        Each ghost gets the estimate pooled over all ghosts, unless its own decisions contradict
        it. A turn-based game has only the direct kinds.
        """
        move_order = self._negative_log_likelihood.min(axis=2).sum(axis=1).argmin()
        # From here on, the arrays are indexed by [ghost, kind].
        losses = self._negative_log_likelihood[move_order]
        mismatches = self._mismatch_count[move_order]
        expected_mismatches = self._expected_mismatch_count[move_order]

        kind_penalties = np.arange(_DIRECT_KIND_COUNT)  # in nats, as a prior for earlier kinds
        pooled_kind = int((losses.sum(axis=0)[:_DIRECT_KIND_COUNT] + kind_penalties).argmin())
        pooled_randomness = _estimate_randomness(
            mismatches.sum(axis=0)[pooled_kind], expected_mismatches.sum(axis=0)[pooled_kind]
        )

        kind_count = _DIRECT_KIND_COUNT if is_turn_based else len(_GHOST_KINDS)
        estimates = []
        for ghost in range(ghost_count):
            kind = int(losses[ghost, :kind_count].argmin())
            if losses[ghost, pooled_kind] - losses[ghost, kind] <= _MIN_LOG_LIKELIHOOD_GAIN:
                kind = pooled_kind
            randomness = _estimate_randomness(
                mismatches[ghost, kind], expected_mismatches[ghost, kind]
            )
            is_outlier = (
                expected_mismatches[ghost, kind] >= _MIN_EXPECTED_MISMATCHES
                and abs(randomness - pooled_randomness) > _MIN_RANDOMNESS_DIFFERENCE
            )
            if kind == pooled_kind and not is_outlier:
                randomness = pooled_randomness
            randomness = find_nearest_value(randomness, _RANDOMNESS_VALUES)
            # The kind of a fully random ghost is unobservable.
            kind_name = "manhattan" if randomness == 1 else _GHOST_KINDS[kind]
            estimates.append(GhostTargeting(kind_name, randomness))
        return estimates
