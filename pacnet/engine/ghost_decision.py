"""The packed record of a ghost's decision in a simulated state, and its probabilities.

Each entry of `game.decision_log` has 16 bits:

    0-3    the mask of the directions that the ghost may take, a random U-turn included
    4-5    the default direction, which it takes unless `game.forced_decisions` overrides it
    6-9    the mask of its preferred directions; empty under `ROTATE_POLICY`
    10-12  the ghost's index
    13-15  the direction of a possible random U-turn, plus 1; 0 if there is none

Bits 6 to 15 are the decision's *distribution*. A bare direction mask is also a valid distribution:
that of ghost 0, without U-turns.
"""

from typing import NamedTuple

from pacnet.engine.maze_dtypes import MASK_SIZE, PROBABILITY_SCALE
from pacnet.engine.state import Record
from pacnet.kernels.jit import inline

DIRECTION_BITS = 2  # the width of one entry of `game.forced_decisions`
DIRECTION_FIELD = (1 << DIRECTION_BITS) - 1
NO_U_TURN = -1

_DEFAULT_DIRECTION_SHIFT = 4
_DISTRIBUTION_SHIFT = 6
# These two shifts are relative to the distribution.
_GHOST_INDEX_SHIFT = 4
_U_TURN_SHIFT = 7

_MASK_FIELD = 0b1111
_GHOST_INDEX_FIELD = 0b111


class GhostDecision(NamedTuple):
    """An unpacked entry of `game.decision_log`."""

    choices: int  # the mask of possible directions
    distribution: int  # for `compute_direction_probability` and `get_preferred_mask`
    default_direction: int
    ghost_index: int


@inline
def pack_ghost_decision(
    choices: int,
    default_direction: int,
    preferred_mask: int,
    ghost_index: int,
    u_turn_direction: int,
) -> int:
    """Return an entry for `game.decision_log`. `u_turn_direction` may be `NO_U_TURN`."""
    distribution = (
        preferred_mask | ghost_index << _GHOST_INDEX_SHIFT | (u_turn_direction + 1) << _U_TURN_SHIFT
    )
    return (
        choices
        | default_direction << _DEFAULT_DIRECTION_SHIFT
        | distribution << _DISTRIBUTION_SHIFT
    )


@inline
def unpack_ghost_decision(packed: int) -> GhostDecision:
    """Return the fields of an entry of `game.decision_log`."""
    distribution = packed >> _DISTRIBUTION_SHIFT
    return GhostDecision(
        choices=packed & _MASK_FIELD,
        distribution=distribution,
        default_direction=packed >> _DEFAULT_DIRECTION_SHIFT & DIRECTION_FIELD,
        ghost_index=_get_ghost_index(distribution),
    )


@inline
def get_preferred_mask(distribution: int) -> int:
    """Return the mask of the directions that the ghost takes unless it moves at random."""
    return distribution & _MASK_FIELD


@inline
def _get_ghost_index(distribution: int) -> int:
    return distribution >> _GHOST_INDEX_SHIFT & _GHOST_INDEX_FIELD


@inline
def rotate_until_open(direction: int, choices: int) -> int:
    """Rotate `direction` clockwise until it is in `choices`, as frightened arcade ghosts do."""
    while not choices >> direction & 1:
        direction = (direction - 1) & DIRECTION_FIELD
    return direction


@inline
def compute_direction_probability(
    maze: Record, choices: int, distribution: int, direction: int
) -> float:
    """Return the probability that `choose_direction` selects `direction`, one of `choices`."""
    preferred_mask = get_preferred_mask(distribution)
    u_turn_direction = (distribution >> _U_TURN_SHIFT) - 1
    forward_probability = 1.0
    if u_turn_direction != NO_U_TURN:
        forward_probability -= float(maze.u_turns) * (1 / PROBABILITY_SCALE)
        choices &= ~(1 << u_turn_direction)
        if direction == u_turn_direction:
            return 1 - forward_probability
    probability = 0.0
    if preferred_mask == 0:
        for initial_direction in range(4):
            probability += 0.25 * (rotate_until_open(initial_direction, choices) == direction)
        return forward_probability * probability
    config = maze.ghost_configs[_get_ghost_index(distribution)]
    randomness = config.random_move_probability * (1 / PROBABILITY_SCALE)
    probability += (1 - randomness) * (preferred_mask >> direction & 1) / MASK_SIZE[preferred_mask]
    probability += randomness / MASK_SIZE[choices]
    return float(forward_probability * probability)
