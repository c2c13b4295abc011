"""A maze on which the risk search can be exhaustive, and limits that make it so."""

from typing import NamedTuple

import numpy as np

from pacnet.engine.state import LEFT, RIGHT
from pacnet.sensors.search import SearchLimits
from tests.helpers.drawn_mazes import ACTION_LETTERS, DrawnGame

SEARCH_DEPTH = 18
MOVE_TICKS = 8000  # at speed 80
_ARM_LENGTH = 50
_DEAD_END_LENGTH = 5
_OFFSETS = ((-1, 0), (0, -1), (1, 0), (0, 1))


class GhostState(NamedTuple):
    kind: str
    position: tuple[int, int]
    heading: int
    frightened_moves: int


def disable_pruning(monkeypatch, discrepancies_are_rare=True):
    """Make the risk search exhaustive to `SEARCH_DEPTH`."""
    unlimited = 10**9
    limits = SearchLimits(
        max_discrepancies=20,
        horizon=SEARCH_DEPTH,
        window=SEARCH_DEPTH,
        discrepancy_horizon=SEARCH_DEPTH,
        discrepancy_window=SEARCH_DEPTH,
        root_safe_count=unlimited,
        leaf_safe_count=unlimited,
        final_leaf_safe_count=unlimited,
        horizon_penalty=0,
        acceptable_risk=0,
        max_ghost_distance=unlimited,
        max_ghost_delay=unlimited,
        budget=unlimited,
        max_work=10**18,
        discrepancies_are_rare=discrepancies_are_rare,
    )
    monkeypatch.setattr("pacnet.sensors.reader.get_search_limits", lambda *_: limits)


def _draw_tree_maze():
    """Draw three junctions in a row, a dead end above the last, and five arms.

    Nothing returns from an arm within `SEARCH_DEPTH`. So the ghosts soon have no more decisions,
    and a longer horizon changes no risk.
    """
    symbols = np.full((2 * _ARM_LENGTH + 3, 2 * _ARM_LENGTH + 7), "#")
    row = _ARM_LENGTH + 1
    column = _ARM_LENGTH + 1
    symbols[row, 1:-1] = " "
    symbols[1:-1, column] = " "
    symbols[row:-1, column + 2] = " "
    symbols[row - _DEAD_END_LENGTH : row, column + 4] = " "
    symbols[row, column] = "P"
    symbols[1, column] = "."
    symbols[row, 1] = "1"
    symbols[row, -2] = "2"
    open_positions = set(map(tuple, np.argwhere(symbols != "#").tolist()))
    return "\n".join(map("".join, symbols)), open_positions, (row, column + 2)


TREE_MAZE, OPEN_POSITIONS, CENTER = _draw_tree_maze()
DEAD_END = [(CENTER[0] - rows, CENTER[1] + 2) for rows in range(2, _DEAD_END_LENGTH + 1)]


def shift_position(position, direction, tile_count=1):
    row_step, column_step = _OFFSETS[direction]
    return position[0] + tile_count * row_step, position[1] + tile_count * column_step


def place_actors(game, pacman, ghosts):
    """Place Pac-Man at the position `pacman`, and a ghost for each `GhostState` of `ghosts`."""
    game.place_pacman(pacman, "L")
    for index, ghost in enumerate(ghosts):
        game.place_ghost(index, ghost.position, ACTION_LETTERS[ghost.heading])
        game.ghosts[index].scared = ghost.frightened_moves * MOVE_TICKS
        game.state.blue = ghost.frightened_moves * MOVE_TICKS


def create_dead_end_game(**rules):
    """Return a game in which a ghost is about to enter, or to pass, Pac-Man's dead end."""
    game = DrawnGame(TREE_MAZE, "berkeley", ghosts=1, **rules)
    ghost = GhostState("", shift_position(CENTER, RIGHT, 3), LEFT, frightened_moves=0)
    place_actors(game, DEAD_END[-1], [ghost])
    return game
