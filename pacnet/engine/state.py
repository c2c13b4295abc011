"""The state of a game: a `GAME` record and a row of pellet flags.

Recordings store the fields of `GAME` and `GHOST` as columns under these names, and a missing column
reads as zero. Renaming a field that `recordings.columns` stores therefore corrupts older files.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Action(IntEnum):
    """Pac-Man's actions. The four directions are in the order in which ghosts break ties.

    Attributes:
        UP: Move to the previous row.
        LEFT: Move to the previous column.
        DOWN: Move to the next row.
        RIGHT: Move to the next column.
        STOP: Stay on the tile. As a heading, it means that the actor has none.
    """

    UP = 0
    LEFT = 1
    DOWN = 2
    RIGHT = 3
    STOP = 4


class Ending(IntEnum):
    """Whether a game has ended, and why.

    Attributes:
        PLAYING: The game has not ended.
        LOST: Pac-Man lost the last life.
        WON: Pac-Man cleared the last board.
        STALLED: Pac-Man reached the limit on moves without a pellet (`Rules.stall_moves`).
        TIMED_OUT: The game reached `Rules.time_limit`.
    """

    PLAYING = 0
    LOST = 1
    WON = 2
    STALLED = 3
    TIMED_OUT = 4


class Mode(IntEnum):
    """A ghost's stage in its cycle from the ghost house to the maze and back.

    Attributes:
        ROAMING: The ghost is in the maze, dangerous or frightened.
        WAITING: The ghost waits for its release.
        LEAVING: The ghost was released, and moves to the exit of the house.
        EYES: The ghost was eaten, and returns to its home tile.
    """

    ROAMING = 0
    WAITING = 1
    LEAVING = 2
    EYES = 3


# Kernels use plain integers in place of the enumerations.
UP, LEFT, DOWN, RIGHT, STOP = range(5)
PLAYING, LOST, WON, STALLED, TIMED_OUT = range(5)
ROAMING, WAITING, LEAVING, EYES = range(4)

# A ghost's personality sets its rank in the release queue. It is `index & PERSONALITY_MASK`.
BLINKY, PINKY, INKY, CLYDE = range(4)
PERSONALITY_MASK = 3

REVERSE_BIT = 2  # `direction ^ REVERSE_BIT` is the opposite direction
ROW_STEP = np.array([-1, 0, 1, 0, 0])  # by action
COLUMN_STEP = np.array([0, -1, 0, 1, 0])

MAX_GHOSTS = 8
MAX_DECISIONS = 8  # ghost decisions in one move that a search can override
FRAME_TICKS = 1000
SECOND_TICKS = 60_606  # the arcade draws 60.606 frames a second
TILE_PROGRESS = 640 * FRAME_TICKS  # ticks times percent speed: 6.4 frames at full speed

type Record = Any  # one element of a structured array; a bare pointer in kernels
type Records = NDArray[Any]
type Flags = NDArray[np.uint8]


def make_record_dtype(*fields: Any) -> np.dtype[Any]:
    """Return an aligned dtype whose fields read as attributes.

    Args:
        fields: NumPy field specifications. A bare name is a 32-bit integer.
    """
    layout = [(field, np.int32) if isinstance(field, str) else field for field in fields]
    return np.dtype((np.record, np.dtype(layout, align=True)))


# Fields that index arrays are unsigned, so that kernels skip the check for a negative index.
GHOST = make_record_dtype(
    ("tile", np.uint16),
    ("heading", np.uint8),  # the direction in which the ghost entered the tile
    ("plan", np.uint8),  # the direction in which it will leave; STOP in a turn-based game
    ("mode", np.uint8),
    ("reverse", np.uint8),  # 1 while a U-turn is pending
    ("dots", np.int16),  # its individual pellet counter for the release queue
    "progress",  # towards the next tile, out of TILE_PROGRESS
    "scared",  # remaining frightened time: ticks, or its moves in a turn-based game
    "rest",  # ticks until it may revive or be released
    "draw_count",  # random draws from its stream so far
)

GAME = make_record_dtype(
    # The risk search uses these three in simulated states: see `ghost_decision`.
    ("forced_decisions", np.uint16),
    ("decision_count", np.uint8),
    ("decision_log", np.uint16, (MAX_DECISIONS,)),
    ("rng_key", np.uint64),  # the key of this game's random streams
    "deterministic",  # 1 in a simulated state, whose ghosts make no random draws
    ("tile", np.uint16),
    ("heading", np.uint8),
    ("fruit_way", np.uint8),  # the fruit's next direction as a mask; 0 until it starts to move
    "left_from",  # the tile where the last move ended, if a reset then moved Pac-Man; else -1
    "score",
    "lives",
    "deaths",
    ("board", np.uint16),
    ("fruit_tile", np.uint16),  # see `fruit.get_fruit_tile`
    "cleared",  # boards cleared
    "pellets",  # remaining on this board, including the power pellets that a clear requires
    "moves",
    "hunger",  # moves since the last pellet
    "ending",
    "duration",  # of the last move, in ticks
    "phase",  # of the ghosts' schedule: even is scatter, odd is chase
    "phase_left",  # remaining ticks of the phase
    "blue",  # remaining ticks of frightened time
    "chain",  # ghosts eaten since the last power pellet
    "fruit",  # an upper bound on the ticks until the fruit expires; 0 without fruit
    "fruit_progress",
    "clock",  # ticks played, counted only under a time limit
    "idle",  # ticks since the last pellet, for the release timer
    "shared_dots",  # the shared pellet counter after a death; -1 while individual ones apply
    "elroy_off",  # 1 from a death until Clyde is released
    ("trips", np.uint8, (MAX_GHOSTS,)),  # each ghost's patrol state: see `corner_patrol`
    ("ghosts", GHOST, (MAX_GHOSTS,)),
)
