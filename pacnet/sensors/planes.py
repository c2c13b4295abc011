"""Raw sensors: image planes of the tiles around Pac-Man, with no distances and no simulation.

Each plane is a square of cells, centred on Pac-Man. In a *local* plane a cell is one tile. A
*coarse* plane, whose name starts with `far_`, divides the whole maze into 5×5 cells.

`read_planes` draws each plane once for a move, in the maze's orientation. The indices in `CELLS`
then rotate it so that the scored direction points up.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.fruit import get_fruit_tile_in_kernel
from pacnet.engine.ghosts import get_board_config
from pacnet.engine.state import EYES, TILE_PROGRESS, Flags, Record
from pacnet.kernels.jit import inline, noinline
from pacnet.sensors.distances import SensorValues
from pacnet.sensors.registry import saturate


class Plane(NamedTuple):
    """A square of cells, stored row by row."""

    start: int  # the index of its first cell, among the cells of all planes
    radius: int  # the number of cells on each side of Pac-Man's

    @property
    def side_length(self) -> int:
        return 2 * self.radius + 1


PLANES: dict[str, Plane] = {}


def _count_cells() -> int:
    return sum(plane.side_length**2 for plane in PLANES.values())


def _register_plane(name: str, radius: int) -> Plane:
    PLANES[name] = Plane(start=_count_cells(), radius=radius)
    return PLANES[name]


_PATHS = _register_plane("paths", radius=5)
_PELLETS = _register_plane("dots", radius=5)
_POWER_PELLETS = _register_plane("powers", radius=2)
_DANGEROUS_GHOSTS = _register_plane("hunters", radius=7)
_NEXT_GHOST_TILES = _register_plane("hunters_next", radius=7)
_FRIGHTENED_GHOSTS = _register_plane("prey", radius=4)
_COARSE_PELLETS = _register_plane("far_dots", radius=2)
_COARSE_POWER_PELLETS = _register_plane("far_powers", radius=2)
_COARSE_FRUIT = _register_plane("far_fruit", radius=2)
_COARSE_FRUIT_AGE = _register_plane("far_fruit_age", radius=2)
_COARSE_FRIGHTENED_GHOSTS = _register_plane("far_prey", radius=2)
_COARSE_DANGEROUS_GHOSTS = tuple(
    _register_plane(f"far_{name}", radius=2) for name in ("blinky", "pinky", "inky", "clyde")
)
CELL_COUNT = _count_cells()

# The offset of a coarse cell, indexed by the clipped offset in tiles plus `_MAX_TILE_OFFSET`.
_COARSE_OFFSETS = np.array([-2, -1, -1, -1, -1, -1, 0, 0, 0, 1, 1, 1, 1, 1, 2])
_MAX_TILE_OFFSET = len(_COARSE_OFFSETS) // 2


def list_cell_names(name: str) -> list[str]:
    """Return the cells of the plane `name`. `dots[-1,0]` is ahead, and `dots[0,-1]` is left."""
    offsets = range(-PLANES[name].radius, PLANES[name].radius + 1)
    return [f"{name}[{row},{column}]" for row in offsets for column in offsets]


def compute_cell_indices() -> dict[str, NDArray[np.int64]]:
    """Map each cell's name to its four indices in the output of `read_planes`, by direction."""
    cell_indices: dict[str, NDArray[np.int64]] = {}
    for name, plane in PLANES.items():
        side_length = plane.side_length
        square = plane.start + np.arange(side_length**2).reshape(side_length, side_length)
        rotations = [np.rot90(square, -direction).ravel() for direction in range(4)]
        cell_indices.update(zip(list_cell_names(name), np.stack(rotations, axis=1), strict=True))
    return cell_indices


CELLS = compute_cell_indices()


@inline
def _get_cell_index(plane: Plane, row_offset: int, column_offset: int) -> np.uint32:
    side_length = 2 * plane.radius + 1  # Kernels cannot read a property.
    row = row_offset + plane.radius
    return np.uint32(plane.start + row * side_length + column_offset + plane.radius)


@inline
def _wrap_offset(offset: int, period: int) -> int:
    """Return the shortest equivalent of `offset` on an axis that wraps. `period` 0 is no wrap."""
    # Without branches: subtract `period` if offset > period / 2, and add it if < -period / 2.
    return offset - period * (2 * offset > period) + period * (2 * offset < -period)


@inline
def _set_local_cell(
    maze: Record, origin: Record, plane: Plane, tile: int, value: float, out: SensorValues
) -> None:
    """Set the cell of `tile` if it is within the radius of `origin`, possibly through a tunnel."""
    target = maze.tiles[tile]
    row_offset = _wrap_offset(target.row - origin.row, maze.rows * maze.wraps)
    column_offset = _wrap_offset(target.column - origin.column, maze.columns * maze.wraps)
    if max(abs(row_offset), abs(column_offset)) <= plane.radius:
        out[_get_cell_index(plane, row_offset, column_offset)] = value


@inline
def _get_coarse_index(maze: Record, origin: Record, plane: Plane, tile: int) -> np.uint32:
    """Return the index of the cell of the coarse `plane` that contains `tile`."""
    target = maze.tiles[tile]
    row = min(max(target.row - origin.row + _MAX_TILE_OFFSET, 0), 2 * _MAX_TILE_OFFSET)
    column = min(max(target.column - origin.column + _MAX_TILE_OFFSET, 0), 2 * _MAX_TILE_OFFSET)
    return _get_cell_index(plane, _COARSE_OFFSETS[row], _COARSE_OFFSETS[column])


@inline
def _draw_paths_and_pellets(
    maze: Record, origin: Record, tile_count: int, pellets: Flags, out: SensorValues
) -> None:
    # Consecutive tiles are mostly in one row and in one coarse cell. So the visibility of a row is
    # computed, and the pellet count of a cell is stored, only when the row or the cell changes.
    row = -1
    is_row_visible = False
    cell = _get_cell_index(_COARSE_PELLETS, 0, 0)
    pellet_count = 0
    for tile in range(tile_count):
        if maze.tiles[tile].row != row:
            row = maze.tiles[tile].row
            row_offset = _wrap_offset(row - origin.row, maze.rows * maze.wraps)
            is_row_visible = abs(row_offset) <= _PATHS.radius
        has_pellet = pellets[tile] != 0 if tile < maze.pellet_tiles else False
        if is_row_visible:
            _set_local_cell(maze, origin, _PATHS, tile, 1.0, out)
            _set_local_cell(maze, origin, _PELLETS, tile, 1.0 * has_pellet, out)
        if has_pellet:
            next_cell = _get_coarse_index(maze, origin, _COARSE_PELLETS, tile)
            if next_cell != cell:
                out[cell] += pellet_count
                cell = next_cell
                pellet_count = 0
            pellet_count += 1
    out[cell] += pellet_count
    for index in range(_COARSE_PELLETS.start, _COARSE_POWER_PELLETS.start):
        # Without a branch: a count of 0 stays 0, and the others map to between 0.5 and 1.
        out[index] = (out[index] > 0) * (0.5 + 0.5 * saturate(out[index] / 4))


@inline
def _draw_ghosts(maze: Record, origin: Record, game: Record, out: SensorValues) -> None:
    for index in range(maze.ghosts):
        ghost = game.ghosts[index]
        if ghost.scared:
            _set_local_cell(maze, origin, _FRIGHTENED_GHOSTS, ghost.tile, 1.0, out)
            out[_get_coarse_index(maze, origin, _COARSE_FRIGHTENED_GHOSTS, ghost.tile)] = 1
        elif ghost.mode != EYES:
            next_tile = maze.tiles[ghost.tile].next[ghost.plan]
            progress = ghost.progress / TILE_PROGRESS
            _set_local_cell(maze, origin, _DANGEROUS_GHOSTS, ghost.tile, 1.0, out)
            _set_local_cell(maze, origin, _NEXT_GHOST_TILES, next_tile, 0.5 + 0.5 * progress, out)
            plane = _COARSE_DANGEROUS_GHOSTS[index & 3]  # A fifth ghost shares Blinky's plane.
            out[_get_coarse_index(maze, origin, plane, ghost.tile)] = 1


@noinline
def read_planes(
    maze: Record, tile_count: int, game: Record, pellets: Flags, out: SensorValues
) -> None:
    """Write the cells of all planes to the first `CELL_COUNT` entries of `out`."""
    origin = maze.tiles[game.tile]
    for cell in range(CELL_COUNT):
        out[cell] = 0
    _draw_paths_and_pellets(maze, origin, tile_count, pellets, out)
    for tile in range(maze.power_tiles):
        if pellets[tile]:
            _set_local_cell(maze, origin, _POWER_PELLETS, tile, 1.0, out)
            out[_get_coarse_index(maze, origin, _COARSE_POWER_PELLETS, tile)] = 1
    if game.fruit:
        fruit_tile = get_fruit_tile_in_kernel(maze, game)
        fruit_value = min(1.5 * get_board_config(maze, game).fruit_fraction, 1.0)
        fruit_age = max(1 - game.fruit / maze.fruit_ticks, 0.0)
        out[_get_coarse_index(maze, origin, _COARSE_FRUIT, fruit_tile)] = fruit_value
        out[_get_coarse_index(maze, origin, _COARSE_FRUIT_AGE, fruit_tile)] = fruit_age
    _draw_ghosts(maze, origin, game, out)
