"""The sensors that simulate the next corridor (`foresight`), and an escape from its end (`escape`).

They step deterministic copies of the game, whose ghosts draw no random numbers and take their
default directions. So they reveal nothing about the real game's future random outcomes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.maze_dtypes import MASK_DIRECTIONS, MASK_SIZE, DistanceTables
from pacnet.engine.state import GAME, PLAYING, STOP, Flags, Record, Records
from pacnet.engine.step import step_game
from pacnet.kernels.jit import inline
from pacnet.kernels.simd import VECTOR_WIDTH, allocate_aligned, load, store
from pacnet.sensors import registry
from pacnet.sensors.distances import SensorValues
from pacnet.sensors.registry import inverse_distance, saturate, saturate_signed
from pacnet.sensors.territory import (
    ArrivalTimes,
    compare_arrival_times,
    compute_ghost_arrival_times,
    score_territory,
)

_MAX_CORRIDOR_MOVES = 12
_MIN_LEAD = -8.0  # moves
# An escape is a junction with this many safe junctions, or survival for this many moves.
_ESCAPE_SAFE_COUNT = 5
_ESCAPE_HORIZON = 36
_ESCAPE_BUDGET = 50  # the simulated moves after which the search stops


class SimulationStack(NamedTuple):
    """Simulated games by depth. Each is one corridor farther than the one below it."""

    games: Records
    pellets: Flags  # [depth, tile]
    untried_masks: NDArray[np.int64]  # the directions that are left to try from each game
    exit_scores: SensorValues  # [depth, direction]; at STOP, the safe junctions of all exits


class _ExitSummary(NamedTuple):
    """The territories of all exits of a tile."""

    strict_safe_count: float  # the sum over the exits
    max_safe_count: float
    safe_exit_count: float
    max_lead: float
    ghost_distance: int  # to the nearest dangerous ghost


def create_simulation_stack(pellet_width: int) -> SimulationStack:
    """Allocate a stack for games that have `pellet_width` pellet flags."""
    max_depth = _ESCAPE_HORIZON  # Each corridor has at least one move.
    return SimulationStack(
        games=allocate_aligned(max_depth, GAME),
        pellets=allocate_aligned((max_depth, pellet_width), np.uint8),
        untried_masks=allocate_aligned(max_depth, np.int64),
        exit_scores=allocate_aligned((max_depth, STOP + 1), np.float32),
    )


@inline
def copy_for_simulation(stack: SimulationStack, depth: int, game: Record, pellets: Flags) -> Record:
    """Copy `game` and `pellets` to `depth` of `stack` without the RNG key, and return the copy."""
    stack.games[depth] = game
    stack.games[depth].deterministic = 1
    stack.games[depth].rng_key = 0
    for start in range(0, len(pellets), VECTOR_WIDTH):
        store(stack.pellets, depth * len(pellets) + start, load(pellets, start))
    return stack.games[depth]


@inline
def _is_terminal(game: Record) -> bool:
    """Return whether the last move ended a life, a board or the game."""
    return bool(game.left_from >= 0 or game.ending != PLAYING)


@inline
def _simulate_corridor(
    maze: Record, game: Record, pellets: Flags, direction: int
) -> tuple[int, int]:
    """Step `game` along the corridor that starts in `direction`.

    Returns:
        The number of pellets eaten, and how many of them were power pellets.
    """
    pellet_count = 0
    power_count = 0
    for _ in range(_MAX_CORRIDOR_MOVES):
        tile = maze.tiles[game.tile].next[direction]
        power_count += tile < maze.power_tiles and pellets[tile] != 0
        game.hunger = 0  # A simulated game does not stall.
        step_game(maze, game, pellets, direction)
        pellet_count += game.hunger == 0
        forward_mask = maze.tiles[tile].exits & ~(1 << (direction ^ 2))
        if _is_terminal(game) or MASK_SIZE[forward_mask] != 1:
            break
        direction = MASK_DIRECTIONS[forward_mask, 0]
    return pellet_count, power_count


@inline
def _score_exits(
    maze: Record, tables: DistanceTables, game: Record, times: ArrivalTimes, scores: SensorValues
) -> _ExitSummary:
    """Fill `scores`, a row of `exit_scores`, for Pac-Man's tile, and summarize its exits."""
    ghost_distance = compute_ghost_arrival_times(maze, tables, game, times)
    strict_safe_count = 0.0
    max_safe_count = 0.0
    safe_exit_count = 0.0
    max_lead = _MIN_LEAD
    exits = maze.tiles[game.tile].exits
    for index in range(MASK_SIZE[exits]):
        direction = MASK_DIRECTIONS[exits, index]
        territory = compare_arrival_times(tables, game.tile, direction, times)
        scores[direction] = score_territory(territory)
        safe_exit_count += min(territory.strict_safe_count, 1.0)
        strict_safe_count += territory.strict_safe_count
        max_safe_count = max(max_safe_count, territory.safe_count)
        max_lead = max(max_lead, territory.max_lead)
    scores[STOP] = strict_safe_count
    return _ExitSummary(
        strict_safe_count=strict_safe_count,
        max_safe_count=max_safe_count,
        safe_exit_count=safe_exit_count,
        max_lead=max_lead,
        ghost_distance=ghost_distance,
    )


@inline
def read_corridor(
    maze: Record,
    tables: DistanceTables,
    stack: SimulationStack,
    direction: int,
    times: ArrivalTimes,
    values: SensorValues,
) -> None:
    """Step the game at depth 0 of `stack` to the next junction, and write the `ahead_` sensors."""
    simulated = stack.games[0]
    score_before = simulated.score
    deaths_before = simulated.deaths
    cleared_before = simulated.cleared
    moves_before = simulated.moves
    pellet_count, power_count = _simulate_corridor(maze, simulated, stack.pellets[0], direction)
    dies = simulated.deaths != deaths_before
    clears = simulated.cleared != cleared_before
    length = simulated.moves - moves_before
    pellet_points = (pellet_count - power_count) * maze.pellet_points
    bonus_points = simulated.score - score_before - pellet_points - power_count * maze.power_points

    values[registry.AHEAD_DEATH] = dies
    values[registry.AHEAD_SOON] = inverse_distance(2.0 * (length - 1)) if dies else 0.0
    values[registry.AHEAD_LENGTH] = length * 0.125
    values[registry.AHEAD_PELLETS] = pellet_count / length
    values[registry.AHEAD_POWER] = power_count > 0
    values[registry.AHEAD_CLEAR] = clears
    if _is_terminal(simulated):
        values[registry.AHEAD_PRIZE] = 0.0
        values[registry.AHEAD_EXITS] = clears
        values[registry.AHEAD_ROOM] = clears
        values[registry.AHEAD_SURE_ROOM] = clears
        values[registry.AHEAD_LEAD] = 1.0 if clears else -1.0
        values[registry.AHEAD_HUNTER] = dies
    else:
        summary = _score_exits(maze, tables, simulated, times, stack.exit_scores[0])
        values[registry.AHEAD_PRIZE] = saturate(max(bonus_points, 0) * 0.01)
        values[registry.AHEAD_EXITS] = summary.safe_exit_count * (1 / 3)
        values[registry.AHEAD_ROOM] = saturate(summary.max_safe_count)
        values[registry.AHEAD_SURE_ROOM] = saturate(summary.strict_safe_count)
        values[registry.AHEAD_LEAD] = saturate_signed(summary.max_lead)
        values[registry.AHEAD_HUNTER] = inverse_distance(summary.ghost_distance * 2.0)


@inline
def _pop_best_direction(stack: SimulationStack, depth: int) -> int:
    """Remove the untried direction with the highest score at `depth`, and return it."""
    untried = stack.untried_masks[depth]
    best = MASK_DIRECTIONS[untried, 0]
    for index in range(1, MASK_SIZE[untried]):
        direction = MASK_DIRECTIONS[untried, index]
        if stack.exit_scores[depth, direction] > stack.exit_scores[depth, best]:
            best = direction
    stack.untried_masks[depth] = untried & ~(1 << best)
    return best  # type: ignore[no-any-return]


@inline
def read_escape(
    maze: Record,
    tables: DistanceTables,
    stack: SimulationStack,
    game: Record,
    times: ArrivalTimes,
    values: SensorValues,
) -> None:
    """Search depth-first for an escape from where `read_corridor` ended, and write its sensors.

    `stack` holds one simulated game for each junction on the current line. `game` is the real one.
    """
    simulated = stack.games[0]
    depth = 0
    max_survived_moves = 0
    budget_used = 0
    death_count = 0
    max_safe_count = 0.0
    has_escaped = False
    while True:
        # Evaluate the top game: discard it if Pac-Man is dead, and stop if it is an escape.
        survived_moves = simulated.moves - game.moves
        max_survived_moves = max(max_survived_moves, survived_moves)
        if simulated.deaths != game.deaths:
            death_count += 1
            depth -= 1
        else:
            safe_count = stack.exit_scores[depth, STOP]
            if depth and not _is_terminal(simulated):
                summary = _score_exits(maze, tables, simulated, times, stack.exit_scores[depth])
                safe_count = summary.strict_safe_count
            max_safe_count = max(max_safe_count, safe_count)
            has_escaped = (
                _is_terminal(simulated)
                or safe_count >= _ESCAPE_SAFE_COUNT
                or survived_moves >= _ESCAPE_HORIZON
            )
            if has_escaped:
                break
            tile = maze.tiles[simulated.tile]
            untried = tile.forward_mask[simulated.heading] if depth else tile.exits
            stack.untried_masks[depth] = untried

        # Backtrack to the deepest junction with an untried direction, and simulate its best one.
        while depth >= 0 and stack.untried_masks[depth] == 0:
            depth -= 1
        if depth < 0 or budget_used >= _ESCAPE_BUDGET:
            break
        parent = stack.games[depth]
        direction = _pop_best_direction(stack, depth)
        simulated = copy_for_simulation(stack, depth + 1, parent, stack.pellets[depth])
        depth += 1
        _simulate_corridor(maze, simulated, stack.pellets[depth], direction)
        budget_used += simulated.moves - parent.moves

    values[registry.TRAPPED] = not has_escaped
    values[registry.ESCAPE_TIME] = 0.0 if has_escaped else 1 - max_survived_moves / _ESCAPE_HORIZON
    values[registry.ESCAPE_TRAPS] = saturate(2.0 * death_count)
    values[registry.ESCAPE_LENGTH] = saturate(budget_used * 0.25)
    ends_safely = has_escaped and _is_terminal(simulated)
    values[registry.ESCAPE_ROOM] = 1.0 if ends_safely else saturate(max_safe_count)
