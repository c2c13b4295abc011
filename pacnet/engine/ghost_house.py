"""The release queue of the ghost house: which waiting ghost leaves, and when."""

import numpy as np

from pacnet.engine.state import (
    BLINKY,
    CLYDE,
    INKY,
    LEAVING,
    MAX_GHOSTS,
    PERSONALITY_MASK,
    PINKY,
    WAITING,
    Record,
)
from pacnet.kernels.jit import inline

# A ghost mask has bit `1 << index` for each ghost. This table gives a mask's lowest index.
_FIRST_GHOST = np.array(
    [(mask & -mask).bit_length() - 1 for mask in range(1 << MAX_GHOSTS)], np.int8
)
_BLINKY_MASK = 0b0001_0001  # the ghosts with Blinky's personality


@inline
def _release_ghost(game: Record, index: int) -> None:
    game.ghosts[index].mode = LEAVING
    if index == CLYDE:
        game.elroy_off = 0


@inline
def can_release_ghost(maze: Record, board: Record, game: Record, waiting_mask: int) -> bool:
    """Return False only if `update_release_queue` has no effect on a move without a pellet.

    That holds on most moves. The conditions are combined by arithmetic in place of `and` and `or`,
    whose branches the processor cannot predict.
    """
    first_index = np.uint8(_FIRST_GHOST[np.uint8(waiting_mask)])
    first_ghost = game.ghosts[first_index]
    shared_count = game.shared_dots
    shared_limits = maze.shared_dots
    at_individual_limit = (shared_count < 0) & (
        first_ghost.dots >= board.own_dots[first_index & PERSONALITY_MASK]
    )
    at_shared_limit = (
        (shared_count == shared_limits[PINKY])
        | (shared_count == shared_limits[INKY])
        | (shared_count == shared_limits[CLYDE])
    )
    is_special_case = (
        waiting_mask & _BLINKY_MASK | first_ghost.rest | maze.timed_release | (maze.eyes == 0)
    )
    is_timer_expired = game.idle >= board.idle_ticks
    return bool(at_individual_limit + at_shared_limit + is_special_case + is_timer_expired)


@inline
def update_release_queue(maze: Record, board: Record, game: Record, ate_pellet: bool) -> None:
    """Count an eaten pellet for the waiting ghosts, and release those that are due."""
    is_first = True
    for index in range(maze.ghosts):
        ghost = game.ghosts[index]
        personality = index & PERSONALITY_MASK
        if ghost.mode != WAITING or ghost.rest:
            continue
        # Blinky never waits, and so never blocks the queue.
        if maze.timed_release or personality == BLINKY:
            _release_ghost(game, index)
            continue
        is_due = False
        if game.shared_dots < 0:
            if ate_pellet and ghost.dots < board.own_dots[personality]:
                ghost.dots += 1
                ate_pellet = False  # only the first ghost below its limit counts the pellet
            is_due = is_first and ghost.dots >= board.own_dots[personality]
        elif game.shared_dots == maze.shared_dots[personality]:
            if personality == CLYDE:
                game.shared_dots = -1  # the individual counters apply again
            else:
                is_due = True
        if is_first and game.idle >= board.idle_ticks:
            is_due = True
            game.idle = 0
        is_first = False
        if is_due:
            _release_ghost(game, index)
