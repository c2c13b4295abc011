"""The valid range of each field of a game's state, for edited games and for stored ones."""

from pacnet.engine.maze import Maze
from pacnet.engine.rules import PHASE_COUNT
from pacnet.engine.state import EYES, STOP, TILE_PROGRESS, TIMED_OUT

MAX_COUNT = 2_000_000_000  # a kernel can add to this without overflowing 32 bits
#: The range of a field that `get_state_ranges` does not list.
COUNT_RANGE = 0, MAX_COUNT
# A ghost that ends the game keeps its unspent progress. At the limits of the rules, it covers
# about 100 tiles during one move of Pac-Man.
MAX_PROGRESS = 200 * TILE_PROGRESS
_INT32_RANGE = -(2**31), 2**31 - 1
_MAX_PATROL_STATE = 255


def get_state_ranges(maze: Maze) -> dict[str, tuple[int, int]]:
    """Return the inclusive ranges that hold every reachable state and are safe for kernels.

    Args:
        maze: The level and rules of the games.

    Returns:
        The minimum and maximum by field name. Ghosts share the entries `tile` and `heading`.
    """
    last_tile = len(maze.tiles) - 1
    return {
        "tile": (0, last_tile),
        "fruit_tile": (0, last_tile),
        "left_from": (-1, last_tile),
        "heading": (0, STOP),
        "plan": (0, STOP),
        "mode": (0, EYES),
        "progress": (0, MAX_PROGRESS),
        "board": (1, maze.rules.last_board),
        "pellets": (0, int(maze.record.pellets)),
        "phase": (0, PHASE_COUNT - 1),
        "phase_left": (0, _INT32_RANGE[1]),
        "ending": (0, TIMED_OUT),
        "trip": (0, _MAX_PATROL_STATE if maze.rules.trip_moves else 0),
        **dict.fromkeys(("score", "idle", "dots", "shared_dots"), _INT32_RANGE),
    }
