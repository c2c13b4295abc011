"""Validates state arrays that user code may have edited, because kernels check no bounds."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.maze import Maze
from pacnet.engine.rules import PHASE_COUNT
from pacnet.engine.state import GAME, PLAYING, STOP, Flags, Record, Records, make_record_dtype
from pacnet.engine.state_ranges import COUNT_RANGE, MAX_COUNT, MAX_PROGRESS, get_state_ranges
from pacnet.errors import PacnetError
from pacnet.kernels.jit import bind_signature, inline, kernel
from pacnet.kernels.simd import VECTOR_WIDTH, fill_int16, load, minimum, reduce_min

_BOUNDED_FIELDS = (
    *("tile", "fruit_tile", "left_from", "heading", "board", "phase", "phase_left", "ending"),
    *("pellets", "moves", "hunger", "blue", "chain", "fruit"),
    *("plan", "mode", "progress", "scared", "rest", "trip"),
)
_BOUNDS = make_record_dtype(*_BOUNDED_FIELDS)
_bounds_by_maze: WeakKeyDictionary[Maze, Records] = WeakKeyDictionary()

_TILE_HINT = "(tile indices come from maze.index, and differ from those in files)"
# In the order of `violations` in `_compute_error_mask`.
_ERROR_MESSAGES = (
    f"tile must be one that Pac-Man can stand on {_TILE_HINT}",
    "heading must be from 0 to 4",
    "board must be from 1 to rules.last_board",
    f"phase must be from 0 to {PHASE_COUNT - 1}",
    "ending must be from 0 to 4",
    "lives must be positive until the game has ended",
    "pellets must be from 1 to the level's pellet count until the game has ended",
    f"moves must be from 0 to {MAX_COUNT:,}",
    "left_from must be a tile index or -1",
    f"hunger, phase_left, blue, chain and fruit must be from 0 to {MAX_COUNT:,}",
    f"a ghost's tile must be a tile of the maze {_TILE_HINT}",
    "a ghost's heading and plan must be from 0 to 4, and its mode from 0 to 3",
    f"a ghost's progress must be from 0 to {MAX_PROGRESS:,}, its scared and rest to {MAX_COUNT:,}",
    "a ghost between two tiles needs a heading",
    "a pellet's flag must be 0 or 1",
    "fruit_tile must be a tile of the maze",
    "trips must be 0 unless rules.trip_moves is positive",
)


@inline
def _has_invalid_flag(pellets: Flags) -> bool:
    min_margin = fill_int16(0)
    for start in range(0, len(pellets), VECTOR_WIDTH):
        min_margin = minimum(min_margin, fill_int16(1) - load(pellets, start))
    return bool(reduce_min(min_margin) < 0)


@inline
def _compute_error_mask(
    maze: Record, low: Record, high: Record, game: Record, pellets: Flags
) -> int:
    """Return a mask with a bit for each entry of `_ERROR_MESSAGES` that applies to `game`."""
    has_invalid_tile = False
    has_invalid_enum = False
    has_missing_heading = False
    has_invalid_patrol = False
    are_counters_valid = True
    for index in range(maze.ghosts):
        ghost = game.ghosts[index]
        has_invalid_tile |= ghost.tile > high.tile
        has_invalid_enum |= (ghost.heading > high.heading) | (ghost.plan > high.plan)
        has_invalid_enum |= ghost.mode > high.mode
        has_missing_heading |= (ghost.progress != 0) & (ghost.heading == STOP)
        has_invalid_patrol |= game.trips[index] > high.trip
        are_counters_valid &= (low.progress <= ghost.progress) & (ghost.progress <= high.progress)
        are_counters_valid &= (low.scared <= ghost.scared) & (ghost.scared <= high.scared)
        are_counters_valid &= (low.rest <= ghost.rest) & (ghost.rest <= high.rest)
    min_count = 1 if game.ending == PLAYING else 0  # of lives and of pellets
    violations = (
        game.tile > high.tile or maze.tiles[game.tile].direction_to_exit != STOP,
        game.heading > high.heading,
        not low.board <= game.board <= high.board,
        not low.phase <= game.phase <= high.phase,
        not low.ending <= game.ending <= high.ending,
        game.lives < min_count,
        not min_count <= game.pellets <= high.pellets,
        not low.moves <= game.moves <= high.moves,
        not low.left_from <= game.left_from <= high.left_from,
        not (
            low.hunger <= game.hunger <= high.hunger
            and low.phase_left <= game.phase_left <= high.phase_left
            and low.blue <= game.blue <= high.blue
            and low.chain <= game.chain <= high.chain
            and low.fruit <= game.fruit <= high.fruit
        ),
        has_invalid_tile,
        has_invalid_enum,
        not are_counters_valid,
        has_missing_heading and maze.turns != 0,
        _has_invalid_flag(pellets),
        game.fruit_tile > high.fruit_tile,
        has_invalid_patrol,
    )
    error_mask = 0
    for bit in range(len(violations)):
        error_mask |= violations[bit] << bit
    return error_mask


@bind_signature
@kernel
def _find_invalid_game(
    mazes: Records, bounds: Records, states: Records, pellets: Flags
) -> tuple[int, int]:
    """Return the index and error mask of the first invalid game. The mask is 0 if there is none."""
    for index in range(len(states)):
        mask = _compute_error_mask(mazes[0], bounds[0], bounds[1], states[index], pellets[index])
        if mask:
            return index, mask
    return 0, 0


def _get_bounds(maze: Maze) -> Records:
    """Return two `_BOUNDS` records: the minimum and the maximum of each field."""
    bounds = _bounds_by_maze.get(maze)
    if bounds is None:
        ranges = get_state_ranges(maze)
        bounds = np.zeros(2, _BOUNDS)
        for name in _BOUNDED_FIELDS:
            bounds[name] = ranges.get(name, COUNT_RANGE)
        _bounds_by_maze[maze] = bounds
    return bounds


def _has_layout(array: NDArray[np.generic], dtype: object, shape: tuple[int, ...]) -> bool:
    flags = array.flags
    return array.dtype == dtype and array.shape == shape and flags.c_contiguous and flags.behaved


def validate_state_arrays(maze: Maze, states: Records, pellets: Flags) -> None:
    """Check arrays that user code may have edited, before they are passed to a kernel.

    Args:
        maze: The maze of the games.
        states: One `GAME` record for each game.
        pellets: The pellet flags, of shape [game, `maze.pellet_width`].

    Raises:
        PacnetError: If an array has the wrong dtype, shape or layout, or a field is out of range.
    """
    game_count = len(states)
    if not (
        _has_layout(states, GAME, (game_count,))
        and _has_layout(pellets, np.uint8, (game_count, maze.pellet_width))
    ):
        raise PacnetError(
            "states and pellets do not fit their maze in dtype or shape: edit them in place only"
        )
    game_index, error_mask = _find_invalid_game(maze.array, _get_bounds(maze), states, pellets)
    if error_mask:
        message = _ERROR_MESSAGES[error_mask.bit_length() - 1]
        raise PacnetError(f"game {game_index} was edited wrongly: {message}")
