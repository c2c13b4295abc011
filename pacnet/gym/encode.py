"""The kernels that write the `state`, `sensors` and `grid` observations.

Each takes its observer's arguments, and then `states`, `pellets`, `out` and `full_write`, as
`Observer` describes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.fruit import get_fruit_tile_in_kernel
from pacnet.engine.ghosts import get_board_config
from pacnet.engine.maze_dtypes import MASK_SIZE, DistanceTables
from pacnet.engine.state import (
    COLUMN_STEP,
    EYES,
    ROAMING,
    ROW_STEP,
    STOP,
    TILE_PROGRESS,
    Flags,
    Record,
    Records,
)
from pacnet.kernels.jit import inline, kernel
from pacnet.kernels.simd import VECTOR_WIDTH, count_trailing_zeros, get_nonzero_mask, load, store
from pacnet.sensors.reader import SensorWorkspace, read_all_sensors

type FloatArray = NDArray[np.float32]
type ByteArray = NDArray[np.uint8]
#: Indices into a flattened grid observation.
type CellIndices = NDArray[np.uint32]

POSE_FIELDS = ("row", "column", "down", "right")
GAME_FIELDS = (*POSE_FIELDS, "lives", "board", "hunger", "chase", "phase_left", "fruit")
GHOST_FIELDS = (*POSE_FIELDS, "progress", "scared", "mode")
#: The grid's planes. `hunter`, `prey` and `eyes` hold dangerous, frightened and eaten ghosts.
PLANES = ("wall", "pellet", "power", "fruit", "pacman", "hunter", "prey", "eyes", "trail")
WALL_PLANE = PLANES.index("wall")
PELLET_PLANE = PLANES.index("pellet")
POWER_PLANE = PLANES.index("power")
_FRUIT_PLANE = PLANES.index("fruit")
_PACMAN_PLANE = PLANES.index("pacman")
_DANGEROUS_PLANE = PLANES.index("hunter")
_FRIGHTENED_PLANE = PLANES.index("prey")
_EATEN_PLANE = PLANES.index("eyes")
_TRAIL_PLANE = PLANES.index("trail")
MAX_INTENSITY = 255

_POSE_FIELD_COUNT = len(POSE_FIELDS)
_GAME_FIELD_COUNT = len(GAME_FIELDS)
_GHOST_FIELD_COUNT = len(GHOST_FIELDS)
_WORD_BITS = 64
_HEADING_VECTORS = np.stack([ROW_STEP, COLUMN_STEP], axis=1).astype(np.float32)
_MODE_VALUES = np.zeros(EYES + 1, np.float32)  # A ghost in the house has 0.
_MODE_VALUES[ROAMING] = 1
_MODE_VALUES[EYES] = -1
_MAX_VALUE = np.float32(1)
_PROGRESS_SCALE = np.float32(1 / TILE_PROGRESS)
_MOVE_SCALE = np.float32(1 / 100)
_LIFE_SCALE = np.float32(1 / 10)
_BOARD_SCALE = np.float32(1 / 32)


@inline
def copy_row(source: NDArray[Any], out: NDArray[Any]) -> None:
    """Copy `source` to the start of `out`."""
    for index in range(len(source)):
        out[index] = source[index]


@inline
def _scale_and_clip(value: int, scale: np.float32) -> np.float32:
    return min(np.float32(value) * scale, _MAX_VALUE)


@inline
def _write_pose(positions: FloatArray, actor: Record, out: FloatArray, start: int) -> np.uint32:
    """Write the `POSE_FIELDS` of `actor` at `start`, and return the offset of the next field."""
    offset = np.uint32(start)  # Numba skips wraparound for unsigned indices.
    out[offset] = positions[actor.tile, 0]
    out[offset + 1] = positions[actor.tile, 1]
    out[offset + 2] = _HEADING_VECTORS[actor.heading, 0]
    out[offset + 3] = _HEADING_VECTORS[actor.heading, 1]
    return np.uint32(offset + _POSE_FIELD_COUNT)


@inline
def _write_pellet_flags(pellets: Flags, flag_count: int, out: FloatArray) -> None:
    if flag_count < VECTOR_WIDTH:
        for tile in range(flag_count):
            out[tile] = pellets[tile]
        return
    last_start = flag_count - VECTOR_WIDTH
    for start in range(0, last_start, VECTOR_WIDTH):
        store(out, start, load(pellets, start))
    store(out, last_start, load(pellets, last_start))  # This may overlap the previous vector.


@kernel
def write_states(
    mazes: Records,
    positions: FloatArray,
    states: Records,
    pellets: Flags,
    out: FloatArray,
    full_write: bool,
) -> None:
    """Write each game's pellet flags, its `GAME_FIELDS`, and the `GHOST_FIELDS` of each ghost.

    `positions` holds each tile's row and column, scaled to 0..1. Unless `full_write`, `out` holds
    the previous step, and until a new life or board only the flag under Pac-Man can have changed.
    """
    maze = mazes[0]
    flag_count = maze.pellet_tiles
    ghost_count = maze.ghosts
    stall_scale = np.float32(1 / maze.stall_moves)
    for index in range(len(states)):
        game = states[index]
        row = out[index]
        if full_write or game.moves == 0 or game.left_from >= 0:
            _write_pellet_flags(pellets[index], flag_count, row)
        else:
            # Pellet tiles come first. On any other tile, this rewrites the last flag.
            tile = np.uint32(min(game.tile, flag_count - 1))
            row[tile] = pellets[index, tile]
        tick_scale = get_board_config(maze, game).moves_per_tick * _MOVE_SCALE
        offset = _write_pose(positions, game, row, flag_count)
        row[offset] = _scale_and_clip(game.lives, _LIFE_SCALE)
        row[offset + 1] = _scale_and_clip(game.board, _BOARD_SCALE)
        row[offset + 2] = _scale_and_clip(game.hunger, stall_scale)
        row[offset + 3] = game.phase & 1  # Odd phases are chase, and even ones scatter.
        row[offset + 4] = _scale_and_clip(game.phase_left, tick_scale)
        row[offset + 5] = _scale_and_clip(game.fruit, tick_scale)
        for ghost_index in range(ghost_count):
            ghost = game.ghosts[ghost_index]
            ghost_start = flag_count + _GAME_FIELD_COUNT + ghost_index * _GHOST_FIELD_COUNT
            offset = _write_pose(positions, ghost, row, ghost_start)
            row[offset] = _scale_and_clip(ghost.progress, _PROGRESS_SCALE)
            row[offset + 1] = _scale_and_clip(ghost.scared, tick_scale)
            row[offset + 2] = _MODE_VALUES[ghost.mode]


@kernel
def write_sensors(
    mazes: Records,
    tables: DistanceTables,
    workspace: SensorWorkspace,
    states: Records,
    pellets: Flags,
    out: FloatArray,
    full_write: bool,
) -> None:
    """Write each game's sensors as [direction, sensor], with zeros for a direction into a wall."""
    observations = out.reshape(len(out), 4, workspace.value_indices.shape[1])
    for index in range(len(states)):
        rows = observations[index]
        exits = mazes[0].tiles[states[index].tile].exits
        read_all_sensors(mazes[0], tables, workspace, states[index], pellets[index], rows)
        # The legal directions fill the first rows. Move each to its direction's row, starting
        # with the last, so that no row is overwritten before it has been moved.
        for direction in range(3, -1, -1):
            if exits >> direction & 1:
                earlier_exits = exits & ((1 << direction) - 1)
                copy_row(rows[MASK_SIZE[earlier_exits]], rows[direction])
            else:
                rows[direction] = 0


@inline
def _mark_actor(
    maze: Record, cells: CellIndices, grid: ByteArray, plane: int, actor: Record, intensity: int
) -> None:
    """Mark the actor's tile in `plane`, and the tile behind it in the trail plane."""
    cell = cells[plane, actor.tile]
    grid[cell] = max(grid[cell], intensity)
    if actor.heading != STOP:
        reverse_heading = actor.heading ^ 2
        grid[cells[_TRAIL_PLANE, maze.tiles[actor.tile].next[reverse_heading]]] = MAX_INTENSITY


@inline
def _write_pellet_cells(
    pellets: Flags, flag_count: int, flag_value: int, cells: CellIndices, grid: ByteArray
) -> None:
    """Write the cells of those among the first `flag_count` flags that equal `flag_value`."""
    for word_start in range(0, flag_count, _WORD_BITS):
        word_stop = min(word_start + _WORD_BITS, flag_count)
        present_bits = 0
        for start in range(word_start, word_stop, VECTOR_WIDTH):
            present_bits |= get_nonzero_mask(load(pellets, start)) << (start - word_start)
        # This is `(1 << bit_count) - 1`, but a shift by 64 would be undefined.
        valid_bits = (2 << (word_stop - word_start - 1)) - 1
        remaining_bits = (present_bits if flag_value else ~present_bits) & valid_bits
        while remaining_bits:
            tile = np.uint32(word_start + count_trailing_zeros(remaining_bits))
            grid[cells[tile]] = flag_value * MAX_INTENSITY
            remaining_bits &= remaining_bits - 1  # Clears the lowest set bit.


@kernel
def write_grids(
    mazes: Records,
    backgrounds: ByteArray,
    cells: CellIndices,
    states: Records,
    pellets: Flags,
    out: ByteArray,
    full_write: bool,
) -> None:
    """Write each game's `PLANES`, flattened.

    `backgrounds` holds two grids of the walls: with all pellets, and with none. `cells` is indexed
    by [plane, tile]; in its pellet row, a power pellet's tile points into the power plane.
    """
    maze = mazes[0]
    for index in range(len(states)):
        game = states[index]
        grid = out[index]
        # Start from the more similar background, and write only the flags that differ from it.
        rarer_flag_value = int(2 * game.pellets < maze.pellets)
        copy_row(backgrounds[rarer_flag_value], grid)
        _write_pellet_cells(
            pellets[index], maze.pellet_tiles, rarer_flag_value, cells[PELLET_PLANE], grid
        )
        if game.fruit:
            grid[cells[_FRUIT_PLANE, get_fruit_tile_in_kernel(maze, game)]] = MAX_INTENSITY
        _mark_actor(maze, cells, grid, _PACMAN_PLANE, game, MAX_INTENSITY)
        for ghost_index in range(maze.ghosts):
            ghost = game.ghosts[ghost_index]
            if ghost.scared:
                frightened_time = max(get_board_config(maze, game).frightened_time, 1)
                remaining_fraction = min(ghost.scared / frightened_time, 1.0)
                intensity = max(int(remaining_fraction * MAX_INTENSITY), 1)
                _mark_actor(maze, cells, grid, _FRIGHTENED_PLANE, ghost, intensity)
            else:
                plane = _EATEN_PLANE if ghost.mode == EYES else _DANGEROUS_PLANE
                _mark_actor(maze, cells, grid, plane, ghost, MAX_INTENSITY)
