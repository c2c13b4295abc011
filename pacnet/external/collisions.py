"""Inferring, from consecutive states, what Pac-Man touched and scored in an external game."""

import numpy as np

from pacnet.engine.maze import Maze
from pacnet.engine.state import EYES, TILE_PROGRESS, Record

#: The path distance within which two actors may have met by the next observation.
CONTACT_DISTANCE = 3
_MAX_GHOST_POINT_DOUBLINGS = 3


def _get_board_config(maze: Maze, state: Record) -> Record:
    return maze.record.boards[min(state.board, maze.record.last_board_row)]


def can_touch_ghost(maze: Maze, state: Record, pacman_tile: int, ghost_tile: int) -> bool:
    """Return whether a ghost on `ghost_tile` can touch Pac-Man during a move to `pacman_tile`."""
    path_distance = maze.tables.distance[pacman_tile, ghost_tile]
    if maze.rules.turns:
        return bool(path_distance < CONTACT_DISTANCE)
    board_config = _get_board_config(maze, state)
    move_ticks = int(board_config.move_ticks) + int(maze.record.pellet_ticks)
    # The ghost may already be almost one tile past `ghost_tile`.
    ghost_range = 1 + move_ticks * int(board_config.ghost_speeds.max()) / TILE_PROGRESS
    if path_distance < max(ghost_range, CONTACT_DISTANCE):
        return True
    # `catch_distance` is a Manhattan distance, which also reaches through walls.
    offset = np.abs(maze.positions[pacman_tile] - maze.positions[ghost_tile])
    if maze.rules.wraps:
        offset = np.minimum(offset, maze.level.shape - offset)
    catch_distance = maze.rules.catch_distance
    return bool(catch_distance and offset.sum() < catch_distance + ghost_range)


def score_eaten_ghosts(maze: Maze, state: Record, next_state: Record) -> int:
    """Return the points for the ghosts eaten between two states, and set `next_state.chain`."""
    has_new_power_pellet = next_state.blue > state.blue
    next_state.chain = 0 if has_new_power_pellet else state.chain
    moves_per_tick = _get_board_config(maze, state).moves_per_tick
    tile = int(next_state.tile)
    points = 0
    for ghost, next_ghost in zip(
        state.ghosts[: maze.record.ghosts], next_state.ghosts, strict=False
    ):
        if not ghost.scared or next_ghost.scared:
            continue
        # A ghost that stops being frightened well before its time was eaten, too.
        is_eaten = next_ghost.mode == EYES or ghost.scared * moves_per_tick > CONTACT_DISTANCE
        is_near = maze.tables.distance[tile, ghost.tile] <= CONTACT_DISTANCE
        if is_eaten and (is_near or can_touch_ghost(maze, state, tile, ghost.tile)):
            doublings = 0 if maze.rules.turns else min(next_state.chain, _MAX_GHOST_POINT_DOUBLINGS)
            points += maze.rules.ghost_points * 2 ** int(doublings)
            next_state.chain += 1
    return points


def score_eaten_fruit(maze: Maze, state: Record, next_state: Record) -> int:
    """Return the fruit's points if it disappeared within Pac-Man's reach between two states."""
    if not state.fruit or next_state.fruit:
        return 0
    max_distance = 1 + maze.rules.catch_distance
    if maze.rules.fruit_speed:
        max_distance += 1
    if maze.tables.distance[next_state.tile, state.fruit_tile] > max_distance:
        return 0
    return int(_get_board_config(maze, state).fruit_points)
