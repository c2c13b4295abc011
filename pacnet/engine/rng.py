"""The counter-based random number generator of a game.

A draw is the SplitMix64 hash of the game's `rng_key`, a stream id and a counter. Two rollouts with
one key therefore give each ghost the same random outcomes, whatever the other actors do.
"""

import numpy as np

from pacnet.engine.maze_dtypes import MASK_DIRECTIONS, MASK_SIZE
from pacnet.engine.state import Record
from pacnet.kernels.jit import inline

# A ghost's stream id is its index. The ids are part of every seeded result.
PATROL_STREAM = 12
FRUIT_DIRECTION_STREAM = 13
FRUIT_EXPIRY_STREAM = 15
_STREAM_COUNT = 16

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


@inline
def draw_random_bits(game: Record, stream_id: int, counter: int) -> int:
    """Return the 32 random bits at position `counter` of a stream."""
    bits = game.rng_key + np.uint64(counter * _STREAM_COUNT + stream_id + 1) * _INCREMENT
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MULTIPLIER
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MULTIPLIER
    return np.int64(bits >> np.uint64(32))  # type: ignore[return-value]


@inline
def draw_ghost_bits(game: Record, index: int) -> int:
    """Advance the stream of ghost `index`, and return its next 32 random bits."""
    ghost = game.ghosts[index]
    ghost.draw_count += 1
    return draw_random_bits(game, index, ghost.draw_count)


@inline
def sample_direction(mask: int, bits: int) -> int:
    """Return a uniformly distributed direction of `mask`, from the upper 16 of 32 random `bits`."""
    rank = (bits >> 16) * MASK_SIZE[mask] >> 16
    return MASK_DIRECTIONS[mask, rank]  # type: ignore[no-any-return]
