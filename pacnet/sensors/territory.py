"""The `territory` sensors: the junctions that Pac-Man can reach before any ghost.

Such a junction is *safe*. Arrival times are integers, in sixteenths of one of Pac-Man's moves.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.ghosts import get_board_config, get_elroy_stage
from pacnet.engine.maze_dtypes import MAX_JUNCTION_DISTANCE, UNREACHABLE, DistanceTables
from pacnet.engine.state import BLINKY, EYES, STOP, TILE_PROGRESS, Record
from pacnet.kernels.jit import inline
from pacnet.kernels.simd import (
    VECTOR_WIDTH,
    fill_int16,
    load,
    maximum,
    minimum,
    reduce_min,
    reduce_sum,
    store,
)
from pacnet.sensors import registry
from pacnet.sensors.distances import SensorValues
from pacnet.sensors.registry import saturate, saturate_signed

#: Two consecutive rows, each with the ghosts' earliest arrival time at every junction.
type ArrivalTimes = NDArray[np.int16]

TIME_UNITS_PER_MOVE = 16
# A junction counts as 1 if Pac-Man's lead is at least this, and in proportion if it is smaller.
_FULL_LEAD = 2 * TIME_UNITS_PER_MOVE
_MAX_TIME = (MAX_JUNCTION_DISTANCE - 1) * TIME_UNITS_PER_MOVE
_ROWS_PER_TILE = STOP + 1  # of the junction tables: one for each first direction, and STOP for any
_FRIGHTENED_DELAY_DIVISOR = 3  # A slow, frightened ghost loses about a third of that time.
_TIE_BREAK_WEIGHT = 0.1


class Territory(NamedTuple):
    """The comparison of arrival times for one direction."""

    safe_count: float  # of junctions, by row 0 of the arrival times: the sensor `room`
    strict_safe_count: float  # by row 1: the sensor `sure_room`
    max_lead: float  # Pac-Man's largest lead at a junction, in moves, by row 1


@inline
def _convert_ticks(board: Record, ticks: int) -> int:
    """Convert `ticks` to time units, up to `_MAX_TIME`."""
    return min(int(ticks * board.moves_per_tick * TIME_UNITS_PER_MOVE), _MAX_TIME)


@inline
def compute_ghost_arrival_times(
    maze: Record, tables: DistanceTables, game: Record, times: ArrivalTimes
) -> int:
    """Fill `times` with the earliest time at which a dangerous ghost can be at each junction.

    In row 0 no ghost reverses, which ignores that an approaching ghost blocks the path to the
    junctions behind it. Row 1 lets such a ghost reach those junctions too.

    Returns:
        The minimum over the ghosts of the distance to Pac-Man plus the frightened moves left.
    """
    board = get_board_config(maze, game)
    width = tables.ghost_to_junction.shape[2]
    for start in range(0, 2 * width, VECTOR_WIDTH):
        store(times, start, fill_int16(_MAX_TIME))
    min_distance = UNREACHABLE
    for index in range(maze.ghosts):
        ghost = game.ghosts[index]
        if ghost.mode == EYES:
            continue
        ghost_tile = maze.tiles[ghost.tile]
        distance = tables.distance[game.tile, ghost.tile]
        frightened_time = _convert_ticks(board, ghost.scared)
        min_distance = min(min_distance, distance + frightened_time // TIME_UNITS_PER_MOVE)

        direction = ghost.plan
        if maze.turns and ghost_tile.forward_mask[ghost.heading] == 1 << ghost.heading:
            direction = ghost.heading
        is_approaching = tables.distance[game.tile, ghost_tile.next[direction]] <= distance
        strict_direction = STOP if is_approaching else direction
        offset = (ghost.tile * _ROWS_PER_TILE + direction) * width
        strict_offset = (ghost.tile * _ROWS_PER_TILE + strict_direction) * width

        elroy_stage = get_elroy_stage(board, game) if index == BLINKY else 0
        time_per_tile = board.ghost_paces[index] - elroy_stage
        time_saved = (ghost.progress + maze.catch_distance) * time_per_tile // TILE_PROGRESS
        delay = frightened_time // _FRIGHTENED_DELAY_DIVISOR - time_saved
        if ghost.rest:
            delay += _convert_ticks(board, ghost.rest)

        for start in range(0, width, VECTOR_WIDTH):
            arrival = load(tables.ghost_to_junction, offset + start) * time_per_tile + delay
            arrival = maximum(arrival, frightened_time)
            store(times, start, minimum(load(times, start), arrival))
            arrival = load(tables.ghost_to_junction, strict_offset + start) * time_per_tile + delay
            arrival = maximum(arrival, frightened_time)
            store(times, width + start, minimum(load(times, width + start), arrival))
    return min_distance


@inline
def compare_arrival_times(
    tables: DistanceTables, tile: int, direction: int, times: ArrivalTimes
) -> Territory:
    """Compare the ghosts' `times` with those of Pac-Man, who leaves `tile` in `direction`."""
    width = tables.pacman_to_junction.shape[2]
    offset = (tile * _ROWS_PER_TILE + direction) * width
    lead_sum = fill_int16(0)
    strict_lead_sum = fill_int16(0)
    min_negated_lead = fill_int16(UNREACHABLE)
    for start in range(0, width, VECTOR_WIDTH):
        moves = load(tables.pacman_to_junction, offset + start)
        # The junction at `tile` is no escape: arrival = _MAX_TIME if moves == 0 else moves * 16.
        arrival = moves * TIME_UNITS_PER_MOVE + (fill_int16(1) - minimum(moves, 1)) * _MAX_TIME
        strict_lead = load(times, width + start) - arrival
        lead_sum += minimum(maximum(load(times, start) - arrival, 0), _FULL_LEAD)
        strict_lead_sum += minimum(maximum(strict_lead, 0), _FULL_LEAD)
        min_negated_lead = minimum(min_negated_lead, fill_int16(0) - strict_lead)
    return Territory(
        safe_count=reduce_sum(lead_sum) * (1.0 / _FULL_LEAD),
        strict_safe_count=reduce_sum(strict_lead_sum) * (1.0 / _FULL_LEAD),
        max_lead=-reduce_min(min_negated_lead) * (1.0 / TIME_UNITS_PER_MOVE),
    )


@inline
def score_territory(territory: Territory) -> float:
    """Return the priority of a direction in a search for an escape. Higher is safer."""
    tie_break = _TIE_BREAK_WEIGHT * (territory.safe_count + territory.max_lead)
    return territory.strict_safe_count + tie_break


@inline
def read_territory(
    tables: DistanceTables, tile: int, direction: int, times: ArrivalTimes, values: SensorValues
) -> None:
    """Write the `territory` sensors to `values`, for a move from `tile` in `direction`."""
    territory = compare_arrival_times(tables, tile, direction, times)
    values[registry.ROOM] = saturate(territory.safe_count)
    values[registry.SURE_ROOM] = saturate(territory.strict_safe_count)
    values[registry.LEAD] = saturate_signed(territory.max_lead)
