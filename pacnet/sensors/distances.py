"""The sensors that need only distances: the groups `situation`, `pellets` and `ghosts`.

Each `read_` function writes its sensors to `values`. `tile` is the tile that the scored move leads
to. The *approach* to an object is the decrease in its distance by that move: 1, 0 or -1.
"""

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.fruit import get_fruit_tile_in_kernel
from pacnet.engine.ghosts import get_board_config, get_elroy_stage
from pacnet.engine.maze_dtypes import UNREACHABLE
from pacnet.engine.rules import PHASE_COUNT
from pacnet.engine.state import EYES, ROAMING, STOP, Flags, Record
from pacnet.kernels.jit import inline
from pacnet.kernels.simd import (
    VECTOR_WIDTH,
    fill_int16,
    load,
    maximum,
    minimum,
    reduce_min,
    reduce_sum,
)
from pacnet.sensors import registry
from pacnet.sensors.registry import inverse_distance, saturate

type Distances = NDArray[np.int16]  # [tile, tile], in moves
type SensorValues = NDArray[np.float32]

_FRIGHTENED_SCALE = 0.025  # 40 moves read as 1
# The arcade's longest duration. Longer ones, which no training has seen, must not read as larger.
_MAX_FRIGHTENED_VALUE = 1.2
_PACMAN_PACE = 16  # Pac-Man's time for a tile, in the unit of `board.ghost_pace`
_CLOSING_SPEED = 0.5  # tiles that Pac-Man gains on a frightened ghost in each move
_CATCHABLE_RANGE_FACTOR = 1.25  # tiles of distance for each frightened move that is left

_DENSITY_RADIUS = 8  # moves
# Power pellets that a clear does not need can outnumber the pellets that it does, so clip.
_MAX_MEAN_APPROACH = 8.0
# These two keep `deep_way` below about 1, down to the last pellet.
_TYPICAL_DEPTH = 8
_PELLET_COUNT_OFFSET = 25
_PELLET_PRIORITY_SCALE = 32

_FRUIT_DUE_PELLETS = 12
_FRUIT_DETOUR_MOVES = 20  # the moves that evading ghosts may add to the route


@inline
def _clip_magnitude(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inline
def is_dangerous(board: Record, ghost: Record, moves: int) -> bool:
    """Return whether `ghost`, at a distance of `moves`, can kill Pac-Man when they first meet."""
    return bool(ghost.mode != EYES and ghost.scared * board.moves_per_tick < 1 + moves * 0.5)


@inline
def _scale_frightened_time(board: Record, ticks: int) -> float:
    return float(min(ticks * board.moves_per_tick * _FRIGHTENED_SCALE, _MAX_FRIGHTENED_VALUE))


@inline
def read_situation(
    maze: Record, distance: Distances, game: Record, pellets: Flags, values: SensorValues
) -> None:
    """Write the sensors that are equal for all directions."""
    board = get_board_config(maze, game)
    proximity_sum = 0.0
    frightened_ticks = 0
    for index in range(maze.ghosts):
        ghost = game.ghosts[index]
        frightened_ticks = max(frightened_ticks, ghost.scared)
        if ghost.mode != EYES and not ghost.scared:
            proximity_sum += inverse_distance(distance[game.tile, ghost.tile] * 0.5)
    power_count = 0
    for power_tile in range(maze.power_tiles):
        power_count += pellets[power_tile] != 0
    has_next_phase = not maze.turns and game.phase < PHASE_COUNT - 1
    moves_to_next_phase = (game.phase_left + game.blue) * board.moves_per_tick

    values[registry.HUNGER] = min(2.0 * game.hunger / maze.stall_normalizer, 2.0)
    values[registry.PELLETS_LEFT] = game.pellets / maze.pellets
    values[registry.BLUE_LEFT] = _scale_frightened_time(board, frightened_ticks)
    values[registry.BLUE_LENGTH] = _scale_frightened_time(board, board.frightened_time)
    values[registry.GHOST_SPEED] = _clip_magnitude(_PACMAN_PACE - board.ghost_pace, 1) * 0.5
    values[registry.ELROY] = get_elroy_stage(board, game) * 0.5
    values[registry.U_TURN] = inverse_distance(moves_to_next_phase) if has_next_phase else 0.0
    values[registry.CROWD] = proximity_sum / max(maze.ghosts, 1)
    values[registry.POWER_LEFT] = power_count / max(maze.power_tiles, 1)


@inline
def find_nearest_pellet_distance(
    maze: Record, distance: Distances, pellets: Flags, tile: int
) -> int:
    """Return the distance from `tile` to the nearest pellet of either kind, or `UNREACHABLE`."""
    min_distance = fill_int16(UNREACHABLE)
    offset = tile * distance.shape[1]
    for start in range(0, len(pellets), VECTOR_WIDTH):
        # Without a branch: 0 if the tile has a pellet, else UNREACHABLE.
        penalty = (fill_int16(1) - load(pellets, start)) * UNREACHABLE
        min_distance = minimum(min_distance, load(distance, offset + start) + penalty)
    return reduce_min(min_distance)


@inline
def _read_fruit(
    maze: Record, distance: Distances, game: Record, tile: int, values: SensorValues
) -> None:
    board = get_board_config(maze, game)
    fruit_tile = get_fruit_tile_in_kernel(maze, game)
    moves = distance[tile, fruit_tile]
    approach = distance[game.tile, fruit_tile] - moves
    moves_left = (game.fruit - maze.fruit_spread // 2) * board.moves_per_tick
    is_reachable = moves < moves_left
    time_pressure = 0.0
    if is_reachable:
        time_pressure = 0.5 + 1.5 * min((moves + _FRUIT_DETOUR_MOVES) / moves_left, 1.0)
    values[registry.FRUIT_HURRY] = approach * time_pressure * board.fruit_fraction
    values[registry.FRUIT_WAY] = (
        approach * (0.5 + 0.5 * inverse_distance(moves)) if is_reachable else 0.0
    )

    next_fruit_index = 0 if game.pellets > maze.fruit_thresholds[0] else 1
    pellets_until_fruit = game.pellets - maze.fruit_thresholds[next_fruit_index]
    is_due = 0 < pellets_until_fruit <= _FRUIT_DUE_PELLETS and not maze.turns
    values[registry.FRUIT_DUE] = approach * saturate(moves * 0.25) if is_due else 0.0


@inline
def _compute_catchable_fraction(
    maze: Record, distance: Distances, game: Record, power_tile: int
) -> float:
    """Estimate the fraction of the ghosts that the power pellet on `power_tile` makes catchable."""
    board = get_board_config(maze, game)
    loss_per_tile = 1 / (1 + _CLOSING_SPEED * board.frightened_time * board.moves_per_tick)
    catchable_count = 0.0
    for index in range(maze.ghosts):
        ghost = game.ghosts[index]
        is_affected = ghost.mode == ROAMING and not ghost.scared
        weight = max(1 - distance[power_tile, ghost.tile] * loss_per_tile, 0.0)
        catchable_count += is_affected * weight  # Without a branch: add `weight` if `is_affected`.
    return catchable_count / max(maze.ghosts, 1)


@inline
def _read_power_pellets(
    maze: Record, distance: Distances, game: Record, pellets: Flags, tile: int, values: SensorValues
) -> None:
    moves = UNREACHABLE
    moves_before = UNREACHABLE
    nearest_tile = 0
    for power_tile in range(maze.power_tiles):
        # Without a branch: 0 if the tile has a pellet, else UNREACHABLE.
        penalty = UNREACHABLE * (pellets[power_tile] == 0)
        if distance[tile, power_tile] + penalty < moves:
            nearest_tile = power_tile
        moves = min(moves, distance[tile, power_tile] + penalty)
        moves_before = min(moves_before, distance[game.tile, power_tile] + penalty)
    values[registry.POWER] = moves == 0
    values[registry.POWER_WAY] = (moves_before - moves) * inverse_distance(moves * 0.5)
    values[registry.AMBUSH] = values[registry.POWER_WAY] * values[registry.CROWD] * 2
    catchable = 0.0
    if values[registry.BLUE_LENGTH]:
        catchable = _compute_catchable_fraction(maze, distance, game, nearest_tile)
    values[registry.FEAST] = values[registry.POWER_WAY] * catchable * 2
    values[registry.WASTE] = values[registry.POWER] * values[registry.BLUE_LENGTH] * (1 - catchable)


@inline
def read_pellets(
    maze: Record, distance: Distances, game: Record, pellets: Flags, tile: int, values: SensorValues
) -> None:
    """Write the pellet and fruit sensors. `read_situation` must have been called.

    A tile's *depth* grows with its distance from a junction. A pellet's *priority* is its depth
    minus its distance from Pac-Man, and its *cost* is the negative of that.
    """
    width = distance.shape[1]
    min_distance = fill_int16(UNREACHABLE)
    min_distance_before = fill_int16(UNREACHABLE)
    min_cost = fill_int16(UNREACHABLE)
    min_cost_before = fill_int16(UNREACHABLE)
    density = fill_int16(0)
    approach_sum = fill_int16(0)
    weighted_approach_sum = fill_int16(0)
    for start in range(0, len(pellets), VECTOR_WIDTH):
        has_pellet = load(pellets, start)
        # Without a branch: 0 if the tile has a pellet, else UNREACHABLE.
        penalty = (fill_int16(1) - has_pellet) * UNREACHABLE
        distances = load(distance, tile * width + start) + penalty
        distances_before = load(distance, game.tile * width + start) + penalty
        min_distance = minimum(min_distance, distances)
        min_distance_before = minimum(min_distance_before, distances_before)
        density = density + maximum(fill_int16(_DENSITY_RADIUS) - distances, 0)
        approaches = (distances_before - distances) * has_pellet
        depths = load(maze.depths, start)
        approach_sum = approach_sum + approaches
        weighted_approach_sum = weighted_approach_sum + approaches * depths
        min_cost = minimum(min_cost, distances - depths)
        min_cost_before = minimum(min_cost_before, distances_before - depths)

    moves = reduce_min(min_distance)
    approach = reduce_min(min_distance_before) - moves
    values[registry.PELLET] = moves == 0
    values[registry.PELLET_NEAR] = inverse_distance(moves * 0.5)
    values[registry.PELLET_WAY] = approach
    values[registry.HUNGRY_WAY] = approach * values[registry.HUNGER]
    values[registry.PELLETS_AROUND] = saturate(reduce_sum(density) * 0.1)

    mean_approach = reduce_sum(approach_sum) / max(game.pellets, 1)
    values[registry.PELLETS_WAY] = _clip_magnitude(mean_approach, _MAX_MEAN_APPROACH)
    weight_sum = _TYPICAL_DEPTH * (game.pellets + _PELLET_COUNT_OFFSET)
    weighted_approach = reduce_sum(weighted_approach_sum) / weight_sum
    values[registry.DEEP_WAY] = _clip_magnitude(weighted_approach, _MAX_MEAN_APPROACH)

    priority = -reduce_min(min_cost_before)
    priority_gain = -reduce_min(min_cost) - priority
    values[registry.DEEPEST_WAY] = priority_gain * max(priority, 0) * (1 / _PELLET_PRIORITY_SCALE)
    _read_power_pellets(maze, distance, game, pellets, tile, values)
    _read_fruit(maze, distance, game, tile, values)


@inline
def read_ghosts(
    maze: Record, distance: Distances, game: Record, tile: int, values: SensorValues
) -> None:
    """Write the ghost sensors. In their names, a hunter is dangerous and prey is frightened."""
    board = get_board_config(maze, game)
    dangerous_distance = UNREACHABLE
    approaching_distance = UNREACHABLE
    catchable_distance = UNREACHABLE
    dangerous_approach_sum = 0.0
    frightened_approach_sum = 0.0
    catchable_approach = 0
    for index in range(maze.ghosts):
        ghost = game.ghosts[index]
        moves = distance[tile, ghost.tile]
        moves_before = distance[game.tile, ghost.tile]
        weighted_approach = (moves_before - moves) * inverse_distance(moves)
        if is_dangerous(board, ghost, moves):
            dangerous_distance = min(dangerous_distance, moves)
            dangerous_approach_sum += weighted_approach
            direction = ghost.heading if ghost.plan == STOP else ghost.plan
            is_receding = distance[tile, maze.tiles[ghost.tile].next[direction]] > moves > 0
            approaching_distance = min(approaching_distance, UNREACHABLE if is_receding else moves)
        elif ghost.mode == ROAMING:
            frightened_approach_sum += weighted_approach
            catchable_range = ghost.scared * board.moves_per_tick * _CATCHABLE_RANGE_FACTOR
            if moves < catchable_distance and moves_before < catchable_range:
                catchable_distance = moves
                catchable_approach = moves_before - moves
    values[registry.HUNTER_NEAR] = inverse_distance(dangerous_distance * 2.0)
    values[registry.HUNTER_FACING] = inverse_distance(approaching_distance * 2.0)
    values[registry.HUNTERS_WAY] = dangerous_approach_sum
    values[registry.PREY_NEAR] = inverse_distance(catchable_distance * 0.5)
    values[registry.PREY_WAY] = catchable_approach
    values[registry.PREYS_WAY] = frightened_approach_sum
