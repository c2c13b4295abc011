"""The search for a safe route: the shortest one to a pellet or fruit that leaves an escape.

The last pellets lie in corners while the ghosts follow Pac-Man closely. The shortest path then
fails, and a detour that leads the ghosts away succeeds. This iterative deepening search (IDA*)
finds such a detour, assuming that the ghosts take their default directions. The risk search then
evaluates the escape. The sensors `pellet_raid` and `fruit_raid` mark the route's first move.
"""

from typing import NamedTuple

from pacnet.engine.fruit import get_fruit_tile_in_kernel
from pacnet.engine.ghosts import get_board_config
from pacnet.engine.maze_dtypes import MASK_DIRECTIONS, MASK_SIZE, DistanceTables
from pacnet.engine.state import STOP, Flags, Record
from pacnet.kernels.jit import inline, noinline, to_int64
from pacnet.sensors.distances import find_nearest_pellet_distance
from pacnet.sensors.risk import compute_risk_from_slot, compute_risk_tolerance_factor
from pacnet.sensors.search import (
    is_junction,
    remove_pellet_from_hash,
    restore_pellet,
    select_next_direction,
    set_root,
    simulate_move,
)

_MAX_ROUTE_LENGTH = 100  # moves
_LENGTH_INCREMENT = 6  # moves that each iteration adds to the allowed length
# The risk tolerance factor multiplies the next two, and the budget by `_MAX_BUDGET_FACTOR` at most.
_MAX_ESCAPE_RISK = 0.02
_BUDGET = 1500  # simulated moves, over all iterations
_MAX_BUDGET_FACTOR = 4


class _Goal(NamedTuple):
    """What one iteration searches for."""

    is_fruit: bool  # if false, any pellet
    deadline: int  # the value of `game.moves` by which the route must arrive
    pellet_width: int  # the number of entries of `search.pellets` that the maze uses


@inline
def _compute_goal_distance(
    maze: Record, tables: DistanceTables, game: Record, pellets: Flags, tile: int, is_fruit: bool
) -> int:
    """Return the distance from `tile` to the fruit or the nearest pellet: the heuristic of IDA*."""
    if is_fruit:
        return to_int64(tables.distance[get_fruit_tile_in_kernel(maze, game), tile])
    return to_int64(find_nearest_pellet_distance(maze, tables.distance, pellets, tile))


@inline
def _prioritize_directions(
    maze: Record, tables: DistanceTables, search: Record, slot: int, goal: _Goal
) -> int:
    """Return the mask of the directions to try from `slot`, and set their priorities.

    A priority is minus the distance to `goal` after the move.
    """
    game = search.slots[slot].game
    current_tile = maze.tiles[game.tile]
    can_reverse = slot == 0 or is_junction(maze, game.tile)
    mask = current_tile.exits if can_reverse else current_tile.forward_mask[game.heading]
    pellets = search.pellets[: goal.pellet_width]
    for index in range(MASK_SIZE[mask]):
        direction = MASK_DIRECTIONS[mask, index]
        tile = to_int64(current_tile.next[direction])
        distance = _compute_goal_distance(maze, tables, game, pellets, tile, goal.is_fruit)
        search.priorities[slot, direction] = -distance
    return to_int64(mask)


@noinline
def _search_route(
    maze: Record, tables: DistanceTables, search: Record, slot: int, goal: _Goal
) -> int:
    """Return the first move of a safe route from the game in `slot` to `goal`, or STOP."""
    game = search.slots[slot].game
    tolerance_factor = compute_risk_tolerance_factor(maze, search.slots[0].game)
    max_risk = _MAX_ESCAPE_RISK * tolerance_factor
    budget = _BUDGET * min(tolerance_factor, _MAX_BUDGET_FACTOR)
    untried = _prioritize_directions(maze, tables, search, slot, goal)
    while untried and search.budget_used < budget:
        direction = select_next_direction(search, slot, untried)
        untried &= ~(1 << direction)
        tile = maze.tiles[game.tile].next[direction]
        pellet = search.pellets[tile]
        goal_distance = -search.priorities[slot, direction]
        if game.moves + goal_distance > goal.deadline:
            break
        if goal_distance == 0:
            if max_risk > 1:
                return direction
            if compute_risk_from_slot(maze, tables, search, slot, direction, max_risk) < max_risk:
                return direction
        elif not (pellet and game.pellets == 1):  # Clearing the board would remove the fruit.
            survives = simulate_move(maze, search, slot, slot + 1, direction, to_int64(0))
            remove_pellet_from_hash(search, tile, pellet)
            is_found = survives and _search_route(maze, tables, search, slot + 1, goal) != STOP
            restore_pellet(search, tile, pellet)
            if is_found:
                return direction
    return to_int64(STOP)


@noinline
def find_safe_route(
    maze: Record,
    tables: DistanceTables,
    search: Record,
    game: Record,
    pellets: Flags,
    to_fruit: bool,
) -> int:
    """Return the first move of the shortest safe route that the budget finds, or STOP.

    The route leads to the fruit if `to_fruit`, and otherwise to any pellet.
    """
    set_root(maze, search, game, pellets)
    length = _compute_goal_distance(maze, tables, game, pellets, to_int64(game.tile), to_fruit)
    max_length = _MAX_ROUTE_LENGTH
    if to_fruit:
        fruit_moves_left = int(game.fruit * get_board_config(maze, game).moves_per_tick)
        max_length = min(fruit_moves_left, max_length)
    while length < max_length:
        goal = _Goal(is_fruit=to_fruit, deadline=game.moves + length, pellet_width=len(pellets))
        direction = _search_route(maze, tables, search, to_int64(0), goal)
        if direction != STOP:
            return direction
        length += _LENGTH_INCREMENT
    return STOP
