"""The risk of a move: the probability that Pac-Man dies soon after it, despite the best evasion.

The algorithm is expectimax with limited discrepancy search. At each of its decisions a ghost has a
*default* direction, and a *discrepancy* is any other. The search first follows the line without
discrepancies until Pac-Man is safe or dead. While it backtracks, it tries each discrepancy along
that line, with one fewer left, and weights the result by the discrepancy's exact probability. It
draws no random numbers, and does not read the real game's RNG key.

Pac-Man reverses only at junctions and immediately after a discrepancy. The result after a
discrepancy depends only on the position, and the searches of successive moves reach the same
positions, so it is stored in a transposition table. The table changes no result.

`compute_risk` is the entry point, and `_search_node` is the recursion.
"""

import math
from typing import NamedTuple

import numpy as np

from pacnet.engine.ghost_decision import (
    DIRECTION_BITS,
    GhostDecision,
    compute_direction_probability,
    unpack_ghost_decision,
)
from pacnet.engine.maze import Maze
from pacnet.engine.maze_dtypes import MASK_DIRECTIONS, MASK_SIZE, PROBABILITY_SCALE, DistanceTables
from pacnet.engine.state import MAX_DECISIONS, STOP, Flags, Record
from pacnet.kernels.jit import inline, noinline, to_int64
from pacnet.sensors.search import (
    SLOT_COUNT,
    TRANSPOSITION_TABLE_SIZE,
    SearchLimits,
    hash_position,
    is_junction,
    remove_pellet_from_hash,
    restore_pellet,
    select_next_direction,
    set_root,
    simulate_move,
)
from pacnet.sensors.territory import (
    compare_arrival_times,
    compute_ghost_arrival_times,
    score_territory,
)

# The risks that decide a game are a few percent, so the sensor magnifies them: 1% reads as 1.6.
_SENSOR_GAIN = 16
# The fraction of the stall limit at which the tolerance factor is 2. Below it, it is almost 1.
_TOLERANCE_ONSET = 0.45
_TOLERANCE_EXPONENT = 8

_MAX_HORIZON_OVERRUN = 8  # moves past the horizon, to reach the end of a corridor
_DISCREPANCY_BUDGET_COST = 2  # the same for a hit and a miss in the transposition table
# A discrepancy is improbable, so its subtree gets this much less work and less precision.
_DISCREPANCY_FACTOR = 10
_NO_BOUND = 2.0  # exceeds every probability
_ROUNDING_MARGIN = 1e-9
_NO_TILE = -1

_TILES_PER_JUNCTION = 4  # A random U-turn can occur on each of them.


def _create_short_limits(
    *, max_discrepancies: int, horizon: int, window: int, discrepancy_horizon: int
) -> SearchLimits:
    """Return limits for ghosts that often move at random, so that a long line predicts little."""
    return SearchLimits(
        max_discrepancies=max_discrepancies,
        horizon=horizon,
        window=window,
        discrepancy_horizon=discrepancy_horizon,
        discrepancy_window=8,
        budget=300,
        max_work=20_000,
        discrepancies_are_rare=False,
    )


# The sensor's limits and the look-ahead's, by the minimum probability of a random ghost move.
_SENSOR_LIMITS = {
    0.5: _create_short_limits(max_discrepancies=2, horizon=20, window=12, discrepancy_horizon=14),
    0.19: _create_short_limits(max_discrepancies=1, horizon=14, window=8, discrepancy_horizon=10),
    0.0: SearchLimits(),
}
_DEEP_LIMITS = {
    0.5: _create_short_limits(max_discrepancies=3, horizon=24, window=16, discrepancy_horizon=16),
    0.19: _create_short_limits(max_discrepancies=2, horizon=28, window=18, discrepancy_horizon=20),
    0.0: SearchLimits(
        horizon=56,
        window=42,
        discrepancy_horizon=34,
        root_safe_count=10,
        leaf_safe_count=10,
        final_leaf_safe_count=6,
        horizon_penalty=0.02,
        acceptable_risk=0.001,
        max_ghost_distance=28,
        max_ghost_delay=6,
    ),
}


def get_search_limits(maze: Maze, deep: bool = False) -> SearchLimits:
    """Return the limits that suit the randomness of the ghosts; the look-ahead's if `deep`."""
    ghost_configs = maze.record.ghost_configs[: maze.record.ghosts]
    random_move_rate = ghost_configs["random_move_probability"].max(initial=0)
    u_turn_rate = _TILES_PER_JUNCTION * int(maze.record.u_turns)
    randomness = max(random_move_rate, u_turn_rate) / PROBABILITY_SCALE
    limits_by_randomness = _DEEP_LIMITS if deep else _SENSOR_LIMITS
    threshold = max(minimum for minimum in limits_by_randomness if minimum <= randomness)
    return limits_by_randomness[threshold]


@inline
def compute_risk_tolerance_factor(maze: Record, game: Record) -> float:
    """Return the divisor (>= 1) of the risk of death.

    It grows with `game.hunger`, because a stall ends the game while a death costs one life.
    """
    relative_hunger = game.hunger / (_TOLERANCE_ONSET * maze.stall_normalizer)
    return float(1 + min(relative_hunger, 1 / _TOLERANCE_ONSET) ** _TOLERANCE_EXPONENT)


@inline
def scale_risk(maze: Record, game: Record, risk: float) -> float:
    """Convert the probability `risk` to the value of the `risk` sensor."""
    return _SENSOR_GAIN * math.sqrt(risk / compute_risk_tolerance_factor(maze, game))


class _Node(NamedTuple):
    """A move to search. The recursion needs one type for each field: int64, or else float64."""

    parent_slot: int  # holds the game before the move
    slot: int  # receives the game after the move
    direction: int  # of Pac-Man's move
    forced_decisions: int  # as in the game's state; 0 unless the move has a discrepancy
    forced_count: int  # the number of initial ghost decisions that `forced_decisions` fixes
    discrepancies_left: int
    horizon_end: int  # the value of `game.moves` until which Pac-Man must survive
    window_end: int  # the last value of `game.moves` at which a discrepancy is tried
    bound: float  # the caller needs the exact risk only if it is below this


class _Result(NamedTuple):
    """A risk, and where the best line without further discrepancies ends."""

    risk: float
    end_tile: int  # `_NO_TILE` if no line is known to end safely
    end_move: int  # the value of `game.moves` there


@inline
def _create_successor_node(node: _Node, direction: int, bound: float) -> _Node:
    """Return the node of Pac-Man's next move, after that of `node`."""
    return _Node(
        parent_slot=node.slot,
        slot=node.slot + 1,
        direction=direction,
        forced_decisions=0,
        forced_count=0,
        discrepancies_left=node.discrepancies_left,
        horizon_end=node.horizon_end,
        window_end=node.window_end,
        bound=bound,
    )


@inline
def _create_discrepancy_node(
    search: Record, node: _Node, decision_index: int, decision: GhostDecision, direction: int
) -> _Node:
    """Return a node that repeats the move of `node`, but forces `decision` to be `direction`."""
    forced_bits = (decision.default_direction ^ direction) << DIRECTION_BITS * decision_index
    move_count = search.slots[node.slot].game.moves
    return _Node(
        parent_slot=node.parent_slot,
        slot=node.slot + 1,
        direction=node.direction,
        forced_decisions=to_int64(node.forced_decisions | forced_bits),
        forced_count=to_int64(decision_index + 1),
        discrepancies_left=node.discrepancies_left - 1,
        horizon_end=move_count + search.limits.discrepancy_horizon,
        window_end=move_count + search.limits.discrepancy_window,
        bound=_NO_BOUND,
    )


@inline
def _count_decisions(game: Record, node: _Node) -> int:
    """Return the number of ghost decisions in the move of `node`, or 0 if none may vary."""
    if node.discrepancies_left and game.moves <= node.window_end:
        return to_int64(game.decision_count)
    return 0


@inline
def _compute_probability(maze: Record, decision: GhostDecision, direction: int) -> float:
    """Return the probability that the ghost takes `direction` at `decision`."""
    return compute_direction_probability(maze, decision.choices, decision.distribution, direction)


@inline
def _compute_default_probability(maze: Record, game: Record, start: int, stop: int) -> float:
    """Return the probability that the logged decisions `start:stop` all take their default."""
    probability = 1.0
    for decision_index in range(start, stop):
        decision = unpack_ghost_decision(game.decision_log[decision_index])
        probability *= _compute_probability(maze, decision, decision.default_direction)
    return probability


@inline
def _prioritize_directions(
    maze: Record, tables: DistanceTables, search: Record, slot: int, at_junction: bool
) -> float:
    """Set the priorities of `slot`, and return its number of safe junctions (0 in a corridor).

    At a junction, the direction with the best territory is first. In a corridor, reversing is last.
    """
    game = search.slots[slot].game
    priorities = search.priorities[slot]
    if not at_junction:
        for direction in range(4):
            priorities[direction] = direction != (game.heading ^ 2)
        return 0.0
    compute_ghost_arrival_times(maze, tables, game, search.arrival_times)
    exits = maze.tiles[game.tile].exits
    safe_count = 0.0
    for index in range(MASK_SIZE[exits]):
        exit_direction = MASK_DIRECTIONS[exits, index]
        territory = compare_arrival_times(tables, game.tile, exit_direction, search.arrival_times)
        priorities[exit_direction] = score_territory(territory)
        safe_count += territory.strict_safe_count
    return safe_count


@inline
def _get_leaf_safe_count(limits: Record, node: _Node) -> float:
    """Return the number of safe junctions that ends a line at `node`."""
    return float(
        limits.leaf_safe_count if node.discrepancies_left else limits.final_leaf_safe_count
    )


@inline
def _is_at_depth_limit(game: Record, node: _Node, at_junction: bool) -> bool:
    """Return whether the line has reached its horizon, or has used up the slots."""
    overrun = 0 if at_junction else _MAX_HORIZON_OVERRUN
    is_out_of_slots = node.slot + MAX_DECISIONS + 1 >= SLOT_COUNT
    return bool(game.moves >= node.horizon_end + overrun or is_out_of_slots)


@inline
def _get_acceptable_risk(limits: Record, node: _Node) -> float:
    """Return the risk at or below which Pac-Man's remaining directions are not searched."""
    if node.discrepancies_left == limits.max_discrepancies:
        return float(limits.acceptable_risk)
    penalty = 0.0 if node.discrepancies_left else limits.horizon_penalty
    return float(max(_DISCREPANCY_FACTOR * limits.acceptable_risk, penalty))


@inline
def _has_work_left(search: Record, node: _Node) -> bool:
    """Return whether the limit on work allows another discrepancy at `node`."""
    discrepancy_count = search.limits.max_discrepancies - node.discrepancies_left
    return bool(search.work < search.limits.max_work / _DISCREPANCY_FACTOR**discrepancy_count)


@inline
def _can_affect_line(
    maze: Record,
    tables: DistanceTables,
    limits: Record,
    game: Record,
    line: _Result,
    ghost_index: int,
    direction: int,
) -> bool:
    """Return whether the ghost, by taking `direction`, could intercept Pac-Man on `line`."""
    if line.end_tile < 0:
        return True
    ghost_tile = game.ghosts[ghost_index].tile
    # In a turn-based game the ghost has moved already.
    next_tile = maze.tiles[ghost_tile].next[STOP if maze.turns else direction]
    delay = tables.distance[line.end_tile, next_tile] - (line.end_move - game.moves)
    return bool(
        delay <= limits.max_ghost_delay
        and tables.distance[game.tile, ghost_tile] <= limits.max_ghost_distance
    )


@noinline
def _search_node(maze: Record, tables: DistanceTables, search: Record, node: _Node) -> _Result:
    """Return the risk of the move `node`. A risk of `node.bound` or more is only a lower bound.

    Pac-Man's turn and the ghosts' turn are in one function, because Numba can cache a function that
    calls itself, but not two that call each other.
    """
    # Simulate the move, with the default for every ghost decision that is not forced.
    limits = search.limits
    parent = search.slots[node.parent_slot].game
    tile = maze.tiles[parent.tile].next[node.direction]
    pellet = search.pellets[tile]
    if pellet and parent.pellets == 1 and tile >= maze.first_required_tile:  # It clears the board.
        return _Result(0.0, to_int64(tile), to_int64(parent.moves))
    survives = simulate_move(
        maze, search, node.parent_slot, node.slot, node.direction, node.forced_decisions
    )
    remove_pellet_from_hash(search, tile, pellet)
    game = search.slots[node.slot].game
    decision_count = _count_decisions(game, node)
    default_probability = _compute_default_probability(
        maze, game, node.forced_count, decision_count
    )

    # After a discrepancy the counters start from 0, so the result depends only on the position.
    is_discrepancy = node.forced_decisions != 0
    outer_budget_used = search.budget_used
    outer_work = search.work
    key = np.uint64(0)
    if is_discrepancy:
        key = hash_position(maze, search, node.slot, node.discrepancies_left)
        search.budget_used = 0
        search.work = 0
    entry = search.transposition_table[key % np.uint64(TRANSPOSITION_TABLE_SIZE)]

    # Pac-Man's turn: the minimum risk over the next moves.
    best = _Result(1.0, _NO_TILE, 0)
    if is_discrepancy and entry.key == key:
        best = _Result(entry.risk, _NO_TILE, 0)
        search.work = entry.work
    elif survives:
        at_junction = is_junction(maze, tile)
        safe_count = _prioritize_directions(maze, tables, search, node.slot, at_junction)
        leaf_safe_count = _get_leaf_safe_count(limits, node)
        if safe_count >= leaf_safe_count or _is_at_depth_limit(game, node, at_junction):
            leaf_risk = limits.horizon_penalty * max(1 - safe_count / leaf_safe_count, 0.0)
            best = _Result(leaf_risk, to_int64(tile), to_int64(game.moves))
        else:
            best = _Result(min(node.bound / default_probability, 1.0), _NO_TILE, 0)
            acceptable_risk = _get_acceptable_risk(limits, node)
            untried = maze.tiles[tile].forward_mask[node.direction]
            if at_junction or is_discrepancy:
                untried = maze.tiles[tile].exits
            while untried:
                next_direction = select_next_direction(search, node.slot, untried)
                untried &= ~(1 << next_direction)
                successor = _create_successor_node(node, next_direction, best.risk)
                result = _search_node(maze, tables, search, successor)
                if result.risk < best.risk:
                    best = result
                if best.risk <= acceptable_risk or search.budget_used >= limits.budget:
                    break
        if is_discrepancy:
            entry.key = key
            entry.risk = best.risk
            entry.work = search.work
    if is_discrepancy:
        search.budget_used = outer_budget_used + _DISCREPANCY_BUDGET_COST
        search.work += outer_work
        best = _Result(best.risk, _NO_TILE, 0)  # The table does not store the end of the line.
    restore_pellet(search, tile, pellet)

    # The ghosts' turn: the expected risk over the first decision that is not the default.
    expected_risk = default_probability * best.risk
    prefix_probability = 1.0  # that all earlier decisions take their default
    for decision_index in range(node.forced_count, decision_count):
        decision = unpack_ghost_decision(game.decision_log[decision_index])
        alternatives = decision.choices & ~(1 << decision.default_direction)
        for index in range(MASK_SIZE[alternatives]):
            direction = MASK_DIRECTIONS[alternatives, index]
            probability = prefix_probability * _compute_probability(maze, decision, direction)
            risk = best.risk  # the estimate for a discrepancy that is pruned
            if (
                probability > 0
                and expected_risk < node.bound
                and _has_work_left(search, node)
                and _can_affect_line(
                    maze, tables, limits, game, best, decision.ghost_index, direction
                )
            ):
                sibling = _create_discrepancy_node(
                    search, node, decision_index, decision, direction
                )
                risk = _search_node(maze, tables, search, sibling).risk
            expected_risk += probability * risk
        prefix_probability *= _compute_probability(maze, decision, decision.default_direction)

    # A risk that is below the bound only by a rounding error is no improvement.
    if expected_risk >= node.bound * (1 - _ROUNDING_MARGIN):
        expected_risk = max(expected_risk, node.bound)
    return _Result(expected_risk, best.end_tile, best.end_move)


@inline
def compute_risk_from_slot(
    maze: Record, tables: DistanceTables, search: Record, slot: int, direction: int, bound: float
) -> float:
    """Return the risk of `direction` for the game in `slot`. It is exact only below `bound`."""
    move_count = search.slots[slot].game.moves
    root = _Node(
        parent_slot=slot,
        slot=slot + 1,
        direction=direction,
        forced_decisions=0,
        forced_count=0,
        discrepancies_left=search.limits.max_discrepancies,
        horizon_end=move_count + search.limits.horizon,
        window_end=move_count + search.limits.window,
        bound=bound,
    )
    return min(_search_node(maze, tables, search, root).risk, 1.0)


@noinline
def compute_risk(
    maze: Record,
    tables: DistanceTables,
    search: Record,
    game: Record,
    pellets: Flags,
    direction: int,
) -> float:
    """Return the risk of the legal `direction`. With enough safe junctions it is 0."""
    compute_ghost_arrival_times(maze, tables, game, search.arrival_times)
    territory = compare_arrival_times(tables, game.tile, direction, search.arrival_times)
    if territory.strict_safe_count >= search.limits.root_safe_count:
        return 0.0
    set_root(maze, search, game, pellets)
    return compute_risk_from_slot(maze, tables, search, to_int64(0), direction, 1.0)
