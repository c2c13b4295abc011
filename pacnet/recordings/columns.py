"""Delta-encodes game states as named columns, which compress to a few bytes per move.

The column names are the field names of `GAME` and `GHOST`. A column that a file lacks reads as
zero, so renaming a stored field would silently change what older files contain.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.maze import Maze
from pacnet.engine.state import GAME, GHOST, STOP, Records
from pacnet.engine.state_ranges import COUNT_RANGE, get_state_ranges
from pacnet.errors import PacnetError
from pacnet.storage.archive import Arrays

_UNSTORED_FIELDS = (
    "rng_key",
    "draw_count",
    "deterministic",
    "forced_decisions",
    "decision_count",
    "decision_log",
)
_PER_GHOST_FIELDS = ("ghosts", "trips")  # these become columns named `ghostN.*`
# Tiles are stored as cell indices, `row * width + column`, independent of the engine's numbering.
_TILE_COLUMN_SUFFIXES = ("tile", "left_from")
_NO_TILE = -1
_INVALID_TILE = -2  # outside the range of every tile column
_CHUNK_STATES = 8192  # states transposed at a time, so that they stay in the cache
_BIT_WIDTHS = (8, 16, 32)  # a column of zeros has width 0, and is not stored


def _iterate_columns(states: Records, ghost_count: int) -> Iterator[tuple[str, NDArray[Any]]]:
    """Yield the name and a writable view of each stored column of `states`."""
    for name in GAME.names or ():
        if name not in _UNSTORED_FIELDS + _PER_GHOST_FIELDS:
            yield name, states[name]
    for index in range(ghost_count):
        for name in GHOST.names or ():
            if name not in _UNSTORED_FIELDS:
                yield f"ghost{index}.{name}", states["ghosts"][name][:, index]
        yield f"ghost{index}.trip", states["trips"][:, index]


def list_column_names(maze: Maze) -> list[str]:
    """Return the names of the columns that are stored for games on `maze`, in order."""
    return [name for name, _ in _iterate_columns(np.zeros(0, GAME), maze.record.ghosts)]


def _map_tiles_to_cells(maze: Maze) -> NDArray[np.int64]:
    """Return each tile's cell index. An extra last entry maps `_NO_TILE` to itself."""
    rows, columns = maze.positions.T.astype(np.int64)
    return np.append(rows * maze.level.shape[1] + columns, _NO_TILE)


def _map_cells_to_tiles(maze: Maze) -> NDArray[np.int32]:
    """Return the inverse of `_map_tiles_to_cells`, with `_INVALID_TILE` for each other cell."""
    tiles = np.full(np.prod(maze.level.shape) + 1, _INVALID_TILE, np.int32)
    tiles[_map_tiles_to_cells(maze)] = [*range(len(maze.tiles)), _NO_TILE]
    return tiles


def _transpose_states(maze: Maze, parts: tuple[Records, ...]) -> NDArray[np.int32]:
    """Return the concatenated states of `parts` as a table [column, state]."""
    table = np.empty((len(list_column_names(maze)), sum(map(len, parts))), np.int32)
    offset = 0
    for part in parts:
        for start in range(0, len(part), _CHUNK_STATES):
            chunk = part[start : start + _CHUNK_STATES]
            for index, (_, column) in enumerate(_iterate_columns(chunk, maze.record.ghosts)):
                table[index, offset : offset + len(chunk)] = column
            offset += len(chunk)
    return table


def encode_states(maze: Maze, *parts: Records) -> dict[str, NDArray[Any]]:
    """Delta-encode the concatenated states of `parts`.

    Returns:
        `widths`, which has the fewest bits that hold each column's differences, and for each
        width the array [column, state] of those columns: `deltas8`, `deltas16` and `deltas32`.
    """
    table = _transpose_states(maze, parts)
    cells = _map_tiles_to_cells(maze)
    for name, values in zip(list_column_names(maze), table, strict=True):
        if name.endswith(_TILE_COLUMN_SUFFIXES):
            values[:] = cells[values]
        values[1:] = np.diff(values)

    # In two's complement, a negative `x` needs as many bits as `~x`.
    magnitudes = np.maximum(table.max(axis=1), ~table.min(axis=1))
    widths = np.zeros(len(table), np.uint8)
    for width in reversed(_BIT_WIDTHS):
        widths[magnitudes <= np.iinfo(f"int{width}").max] = width
    widths[~table.any(axis=1)] = 0
    arrays: dict[str, NDArray[Any]] = {"widths": widths}
    for width in _BIT_WIDTHS:
        arrays[f"deltas{width}"] = table[widths == width].astype(f"int{width}")
    return arrays


def _read_deltas(names: list[str], arrays: Arrays, state_count: int) -> dict[str, NDArray[Any]]:
    """Return each stored column's differences. A column of zeros has a single element."""
    deltas: dict[str, NDArray[Any]] = dict.fromkeys(names, np.zeros(1, np.int8))
    widths = list(zip(names, arrays["widths"], strict=True))
    for width in _BIT_WIDTHS:
        group = [name for name, column_width in widths if column_width == width]
        rows = arrays[f"deltas{width}"].reshape(len(group), state_count)
        deltas.update(zip(group, rows, strict=True))
    return deltas


def decode_states(maze: Maze, names: list[str], arrays: Arrays, state_count: int) -> Records:
    """Invert `encode_states`. A missing column reads as zero, and an unknown one is ignored.

    Args:
        maze: The maze on which the games were played.
        names: The names of the stored columns.
        arrays: The result of `encode_states`.
        state_count: The number of encoded states.

    Raises:
        PacnetError: If a value is outside the range that kernels can use safely.
    """
    deltas = _read_deltas(names, arrays, state_count)
    tiles = _map_cells_to_tiles(maze)
    ranges = get_state_ranges(maze)
    states = np.zeros(state_count, GAME)
    nonzero_columns = []
    for name, column in _iterate_columns(states, maze.record.ghosts):
        values = np.cumsum(deltas.get(name, 0), dtype=np.int32)
        if name.endswith(_TILE_COLUMN_SUFFIXES) and name in deltas:
            values = tiles[values]
        field = name.rpartition(".")[2]
        minimum, maximum = ranges.get(field, COUNT_RANGE)
        if values.min() < minimum or values.max() > maximum:
            raise PacnetError(
                f"damaged block: column {name} must be from {minimum} to {maximum}, "
                f"but is from {values.min()} to {values.max()}"
            )
        if values.any():
            nonzero_columns.append((column, np.broadcast_to(values, state_count)))

    for start in range(0, state_count, _CHUNK_STATES):
        chunk = slice(start, start + _CHUNK_STATES)
        for column, values in nonzero_columns:
            column[chunk] = values[chunk]

    ghosts = states["ghosts"][:, : maze.record.ghosts]
    if maze.record.turns and np.any((ghosts["progress"] > 0) & (ghosts["heading"] == STOP)):
        raise PacnetError("damaged block: a ghost between two tiles has no heading")
    return states
