"""One-hot features of an afterstate: the game state just after a candidate move.

A state is described by the indices of its few dozen active features, out of tens of thousands.
*Shared* features are distances and counters, which have a meaning in every maze. *Tile* features
name the tiles of one level, and each level that is trained on has a block of them.

Stored value functions depend on these indices, so a released feature never changes.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.fruit import get_fruit_tile_in_kernel
from pacnet.engine.ghosts import get_board_config
from pacnet.engine.maze import Maze
from pacnet.engine.maze_dtypes import UNREACHABLE
from pacnet.engine.state import EYES, MAX_GHOSTS, ROAMING, STOP, TILE_PROGRESS, Flags, Record
from pacnet.kernels.jit import inline, noinline

type Distances = NDArray[np.int16]
type FeatureIndices = NDArray[np.uint32]

NO_TILE_FEATURES = -1

_DISTANCES = 48  # distances are clipped to one less than this
_HEADINGS = STOP + 1
_COUNTER_BINS = 32
_MAX_CHAIN = 3
_MAX_POWER_PELLETS = 8
_NEAR_DISTANCE = 4
_PROGRESS_BINS = 4
_MAX_OFFSET = 10  # in rows or columns between Pac-Man and a ghost
_OFFSETS = 2 * _MAX_OFFSET + 1
# A ghost's status. A frightened ghost is catchable if Pac-Man can reach it in time.
_DANGEROUS, _CATCHABLE, _OUT_OF_REACH, _INACTIVE = range(4)
_STATUSES = 4

_SHARED_SHAPES = (
    (_DISTANCES, 2),  # the nearest pellet, and whether Pac-Man faces it
    (_DISTANCES, 2),  # the same for power pellets
    (_DISTANCES, 2),  # the same for fruit
    (_COUNTER_BINS,),  # pellets left
    (_COUNTER_BINS,),  # moves since a pellet
    (_COUNTER_BINS, _MAX_CHAIN + 1),  # frightened time left, and ghosts eaten in it
    (_COUNTER_BINS, _MAX_POWER_PELLETS + 1),  # the board's frightened time, and power pellets left
    (_DISTANCES // 2, _DISTANCES // 2),  # the nearest power pellet, and the ghosts' mean distance
    (_STATUSES, _DISTANCES, 2, _HEADINGS),  # a ghost: whether it approaches, and the way to it
    (_STATUSES, _NEAR_DISTANCE, 2, _PROGRESS_BINS),  # a near ghost's progress between tiles
    (
        2,
        _OFFSETS,
        _OFFSETS,
        _HEADINGS,
    ),  # a ghost's offset from Pac-Man, by whether it is frightened
    (MAX_GHOSTS, _STATUSES, _DISTANCES),  # each ghost's distance
    (MAX_GHOSTS, _STATUSES, _DISTANCES),  # the k-th nearest ghost's distance
)
#: The first index of each family of shared features.
(
    _PELLET,
    _POWER_PELLET,
    _FRUIT,
    _PELLETS_LEFT,
    _HUNGER,
    _FRIGHTENED_TIME,
    _POWER_LEFT,
    _AMBUSH,
    _GHOST_APPROACH,
    _GHOST_PROGRESS,
    _GHOST_OFFSET,
    _GHOST_BY_INDEX,
    _GHOST_BY_RANK,
    SHARED_FEATURE_COUNT,
) = np.cumsum([0, *map(math.prod, _SHARED_SHAPES)]).tolist()

#: The features below this index describe the game as a whole, and several are always active.
SUMMARY_FEATURE_COUNT = _GHOST_APPROACH

# Pellets are grouped along corridors, and each group's pattern of remaining pellets is a feature.
_GROUP_SIZE = 6
_MAX_GROUPS = 44
# Up to this many tiles, every pair of Pac-Man's tile and a ghost's tile is a feature.
_MAX_TILES_FOR_PAIRS = 128
MAX_ACTIVE_FEATURES = 9 + _MAX_POWER_PELLETS + _MAX_GROUPS + 6 * MAX_GHOSTS


class TileFeatures(NamedTuple):
    """The first index of each family of one level's tile features."""

    pacman: int  # [tile, heading]; `NO_TILE_FEATURES` on a level that has none
    ghosts: int  # [frightened, tile, heading]
    power_pellets: int  # [tile]
    pellet_patterns: int  # [group, bit mask of its pellets]
    pairs: int  # [frightened, Pac-Man's tile, ghost's tile]; `NO_TILE_FEATURES` on a large level
    end: int  # one past the last index
    pellet_groups: NDArray[np.uint16]  # [group, bit]: a pellet's tile


def _group_pellets(maze: Maze) -> NDArray[np.uint16]:
    """Group pellets in depth-first order, so that a group is a piece of a corridor."""
    neighbors = maze.tiles["next"][:, :STOP].tolist()
    visited: dict[int, None] = {}
    stack = [int(maze.record.start)]
    while stack:
        tile = stack.pop()
        if tile not in visited:
            visited[tile] = None
            stack.extend(neighbors[tile])
    pellet_range = range(maze.record.power_tiles, maze.record.pellet_tiles)
    tiles = [tile for tile in visited if tile in pellet_range]
    # In a large maze, evenly spaced pellets stand for their neighbors.
    tiles = tiles[:: max(math.ceil(len(tiles) / (_MAX_GROUPS * _GROUP_SIZE)), 1)]
    tiles += tiles[-1:] * (-len(tiles) % _GROUP_SIZE)
    return np.array(tiles, np.uint16).reshape(-1, _GROUP_SIZE)


def build_tile_features(maze: Maze, first_index: int) -> TileFeatures:
    """Lay out the tile features of `maze`, starting at `first_index`."""
    tile_count = len(maze.tiles)
    groups = _group_pellets(maze)
    ghosts = first_index + tile_count * _HEADINGS
    power_pellets = ghosts + 2 * tile_count * _HEADINGS
    pellet_patterns = power_pellets + _MAX_POWER_PELLETS
    end = pellet_patterns + (len(groups) << _GROUP_SIZE)
    pairs = NO_TILE_FEATURES
    if tile_count <= _MAX_TILES_FOR_PAIRS:
        pairs = end
        end += 2 * tile_count * tile_count
    return TileFeatures(first_index, ghosts, power_pellets, pellet_patterns, pairs, end, groups)


def build_empty_tile_features() -> TileFeatures:
    """Return the layout for a level that has no tile features."""
    absent = NO_TILE_FEATURES
    no_groups = np.zeros((0, _GROUP_SIZE), np.uint16)
    return TileFeatures(absent, absent, absent, absent, absent, SHARED_FEATURE_COUNT, no_groups)


@inline
def _encode_target(distance: int, distance_ahead: int) -> int:
    """Combine a target's distance with whether it is nearer from the tile ahead."""
    return 2 * min(distance, _DISTANCES - 1) + (distance_ahead < distance)


@inline
def _find_nearest(distances: Distances, pellets: Flags, tile: int, first: int, end: int) -> int:
    """Return the distance from `tile` to the nearest pellet on the tiles `first` to `end`."""
    row = distances[tile]
    nearest = np.int16(UNREACHABLE)
    for other in range(first, end):
        nearest = min(nearest, row[other] if pellets[other] else np.int16(UNREACHABLE))
    return nearest + 0  # type: ignore[return-value]


@inline
def _get_ghost_status(ghost: Record, distance: int, frightened_moves: float) -> int:
    if ghost.mode == EYES or (ghost.mode != ROAMING and not ghost.scared):
        return _INACTIVE
    if not ghost.scared:
        return _DANGEROUS
    return _CATCHABLE if frightened_moves > distance else _OUT_OF_REACH


@inline
def _encode_ghost(
    maze: Record,
    distances: Distances,
    layout: TileFeatures,
    game: Record,
    ghost_index: int,
    indices: FeatureIndices,
    count: int,
) -> int:
    """Append one ghost's features to the first `count` `indices`, and return the new count."""
    ghost = game.ghosts[ghost_index]
    pacman_tile = maze.tiles[game.tile]
    ghost_tile = maze.tiles[ghost.tile]
    exact_distance = distances[game.tile, ghost.tile]
    distance = min(exact_distance, _DISTANCES - 1)
    frightened_moves = ghost.scared * get_board_config(maze, game).moves_per_tick
    status = _get_ghost_status(ghost, distance, frightened_moves)
    is_frightened = 1 if ghost.scared else 0
    heading = ghost.heading if maze.turns else ghost.plan

    if maze.turns:
        previous_tile = ghost_tile.next[heading ^ 2 if heading != STOP else STOP]
        approaches = 1 if distances[game.tile, previous_tile] > exact_distance else 0
    else:
        approaches = 1 if distances[game.tile, ghost_tile.next[heading]] < exact_distance else 0
    first_step = STOP
    for direction in range(STOP):
        if distances[ghost.tile, pacman_tile.next[direction]] < exact_distance:
            first_step = direction
    rank = 0
    for other in range(maze.ghosts):
        other_distance = distances[game.tile, game.ghosts[other].tile]
        rank += other_distance * MAX_GHOSTS + other < exact_distance * MAX_GHOSTS + ghost_index

    status_distance = status * _DISTANCES + distance
    indices[count] = _GHOST_APPROACH + (status_distance * 2 + approaches) * _HEADINGS + first_step
    indices[count + 1] = _GHOST_BY_INDEX + ghost_index * _STATUSES * _DISTANCES + status_distance
    indices[count + 2] = _GHOST_BY_RANK + rank * _STATUSES * _DISTANCES + status_distance
    count += 3
    if status == _INACTIVE:
        return count
    if distance < _NEAR_DISTANCE:
        progress = min(ghost.progress * _PROGRESS_BINS // TILE_PROGRESS, _PROGRESS_BINS - 1)
        near_state = (status * _NEAR_DISTANCE + distance) * 2 + approaches
        indices[count] = _GHOST_PROGRESS + near_state * _PROGRESS_BINS + progress
        count += 1
    row = ghost_tile.row - pacman_tile.row + _MAX_OFFSET
    column = ghost_tile.column - pacman_tile.column + _MAX_OFFSET
    if layout.pairs != NO_TILE_FEATURES:
        pair = (is_frightened * maze.tile_count + game.tile) * maze.tile_count + ghost.tile
        indices[count] = layout.pairs + pair
        count += 1
    elif 0 <= row < _OFFSETS and 0 <= column < _OFFSETS:
        offset = (is_frightened * _OFFSETS + row) * _OFFSETS + column
        indices[count] = _GHOST_OFFSET + offset * _HEADINGS + heading
        count += 1
    if layout.pacman != NO_TILE_FEATURES:
        tile = is_frightened * maze.tile_count + ghost.tile
        indices[count] = layout.ghosts + tile * _HEADINGS + heading
        count += 1
    return count


@inline
def _encode_tiles(
    maze: Record,
    layout: TileFeatures,
    game: Record,
    pellets: Flags,
    indices: FeatureIndices,
    count: int,
) -> int:
    """Append the tile features of Pac-Man and the pellets, and return the new count."""
    indices[count] = layout.pacman + game.tile * _HEADINGS + game.heading
    count += 1
    for tile in range(min(maze.power_tiles, _MAX_POWER_PELLETS)):
        if pellets[tile]:
            indices[count] = layout.power_pellets + tile
            count += 1
    for group in range(len(layout.pellet_groups)):
        pattern = 0
        for bit in range(_GROUP_SIZE):
            pattern |= pellets[layout.pellet_groups[group, bit]] << bit
        # Branch-free form of `if pattern: append(index)`.
        indices[count] = layout.pellet_patterns + (group << _GROUP_SIZE) + pattern
        count += pattern != 0
    return count


@noinline
def encode_state(
    maze: Record,
    distances: Distances,
    layout: TileFeatures,
    game: Record,
    pellets: Flags,
    indices: FeatureIndices,
) -> tuple[int, int]:
    """Write the active features to `indices`. Return their count, and the distance to a pellet."""
    board = get_board_config(maze, game)
    ahead = maze.tiles[game.tile].next[game.heading]
    first = maze.first_required_tile
    pellet_distance = _find_nearest(distances, pellets, game.tile, first, maze.pellet_tiles)
    pellet_ahead = _find_nearest(distances, pellets, ahead, first, maze.pellet_tiles)
    power_distance = _find_nearest(distances, pellets, game.tile, 0, maze.power_tiles)
    power_ahead = _find_nearest(distances, pellets, ahead, 0, maze.power_tiles)
    power_count = 0
    for tile in range(maze.power_tiles):
        power_count += pellets[tile]
    frightened_time = 0
    distance_sum = 0
    for index in range(maze.ghosts):
        frightened_time = max(frightened_time, game.ghosts[index].scared)
        distance_sum += min(distances[game.tile, game.ghosts[index].tile], _DISTANCES - 1)

    last_bin = _COUNTER_BINS - 1
    # The first half of the bins counts the last pellets exactly.
    exact_bins = _COUNTER_BINS // 2
    pellet_bin = min(game.pellets, exact_bins + (exact_bins - 1) * game.pellets // maze.pellets)
    hunger_bin = min(last_bin * game.hunger // maze.stall_normalizer, last_bin)
    frightened_bin = min(math.ceil(frightened_time * board.moves_per_tick / 2), last_bin)
    board_bin = min(int(board.frightened_time * board.moves_per_tick / 2), last_bin)
    chain = min(game.chain, _MAX_CHAIN) if frightened_time else 0
    power_bin = min(power_count, _MAX_POWER_PELLETS)
    ambush_row = min(power_distance, _DISTANCES - 1) // 2
    ambush_column = distance_sum // (2 * max(maze.ghosts, 1))

    indices[0] = _PELLET + _encode_target(pellet_distance, pellet_ahead)
    indices[1] = _POWER_PELLET + _encode_target(power_distance, power_ahead)
    indices[2] = _PELLETS_LEFT + pellet_bin
    indices[3] = _HUNGER + hunger_bin
    indices[4] = _FRIGHTENED_TIME + frightened_bin * (_MAX_CHAIN + 1) + chain
    indices[5] = _POWER_LEFT + board_bin * (_MAX_POWER_PELLETS + 1) + power_bin
    indices[6] = _AMBUSH + ambush_row * (_DISTANCES // 2) + ambush_column
    count = 7
    if game.fruit:
        fruit = get_fruit_tile_in_kernel(maze, game)
        indices[count] = _FRUIT + _encode_target(
            distances[fruit, game.tile], distances[fruit, ahead]
        )
        count += 1
    for index in range(maze.ghosts):
        count = _encode_ghost(maze, distances, layout, game, index, indices, count)
    if layout.pacman != NO_TILE_FEATURES:
        count = _encode_tiles(maze, layout, game, pellets, indices, count)
    return count, pellet_distance
