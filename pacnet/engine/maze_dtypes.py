"""The layout of a game's static data for kernels: tiles, rule parameters and distance tables."""

from dataclasses import fields
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.level import MAX_TILES
from pacnet.engine.rules import MAX_BOARDS, PHASE_COUNT, Prices
from pacnet.engine.state import EYES, MAX_GHOSTS, STOP, Flags, make_record_dtype

# Targeting modes. Modes 0 to 3 are the arcade's four personalities.
LINE, MANHATTAN, PATH = range(4, 7)
# Frightened policies. The first is the arcade's: a random direction, rotated until it is open.
ROTATE_POLICY, RANDOM_POLICY, FLEE_POLICY, CHASE_POLICY = range(4)

DECISION_POINT = 8  # in place of a direction, where a ghost has a choice
UNREACHABLE = 16_000  # the distance between tiles that are not connected
PROBABILITY_SCALE = 65_536  # probabilities are stored as integers out of this
CORNER_GAIN_BITS = 8  # the fractional bits of `MAZE.corner_gain`
PACE_SCALE = 16  # Pac-Man's pace, in the unit of `BOARD.ghost_paces`
MAX_DEPTH = 8  # the cap on a tile's distance from a junction in `MAZE.depths`
MAX_JUNCTION_DISTANCE = 60  # the cap on the entries of the junction tables
MIN_JUNCTION_EXITS = 3


def _list_directions(mask: int) -> list[int]:
    """Return the directions in `mask` in ascending order, padded with STOP to four entries."""
    directions = [direction for direction in range(4) if mask >> direction & 1]
    return directions + [STOP] * (4 - len(directions))


# A direction mask has bit `1 << direction` for each direction. These tables are indexed by mask.
ALL_DIRECTIONS = 0b1111
MASK_SIZE = np.array([mask.bit_count() for mask in range(ALL_DIRECTIONS + 1)])
MASK_DIRECTIONS = np.array([_list_directions(mask) for mask in range(ALL_DIRECTIONS + 1)], np.uint8)

TILE = make_record_dtype(
    ("next", np.uint16, (5,)),  # by direction, the adjacent tile; the tile itself at a wall
    ("row", np.int16),
    ("column", np.int16),
    ("exits", np.uint8),  # the mask of the directions that are open to Pac-Man
    (
        "forward_mask",
        np.uint8,
        (5,),
    ),  # by heading, a ghost's choices: it reverses only at dead ends
    ("allowed_mask", np.uint8, (5,)),  # `forward_mask` without a forbidden upward turn
    ("forced_direction", np.uint8, (5,)),  # by direction, the next tile's exit or DECISION_POINT
    ("tunnel", np.uint8),
    ("direction_to_exit", np.uint8),  # of the ghost house; STOP outside the house
    ("direction_to_home", np.uint8, (MAX_GHOSTS,)),  # by ghost; STOP on its home tile
)

BOARD = make_record_dtype(
    "fruit_points",
    "move_ticks",  # the duration of Pac-Man's move
    "powered_ticks",  # the same while a power pellet is active
    "tunnel_speed",
    "blue_speed",  # a frightened ghost's speed
    "frightened_time",  # in the unit of `GHOST.scared`
    "flash_time",  # in the same unit, the duration of each half of a flash
    "flashes",
    "elroy_dots",
    "idle_ticks",
    "first_phase",
    "ghost_pace",  # the minimum of `ghost_paces` over the ghosts that play
    ("moves_per_tick", np.float32),
    ("fruit_fraction", np.float32),  # a fruit's fraction of the points for it and all pellets
    ("ghost_speeds", np.int16, (MAX_GHOSTS,)),
    ("ghost_paces", np.int16, (MAX_GHOSTS,)),  # time for one tile, where Pac-Man's is PACE_SCALE
    # [Elroy stage, ghost, mode, is frightened, is in a tunnel]
    ("speeds", np.int16, (3, MAX_GHOSTS, EYES + 1, 2, 2)),
    ("own_dots", np.int32, (4,)),  # by personality, the limit of the individual pellet counter
    ("phase_ticks", np.int32, (PHASE_COUNT,)),
)

GHOST_CONFIG = make_record_dtype(
    "random_move_probability",  # out of PROBABILITY_SCALE
    ("targeting_mode", np.uint8),
    ("frightened_policy", np.uint8),
    ("scatters", np.uint8),  # whether the ghost targets `scatter_target` in scatter phases
    ("scatter_target", np.int16, (2,)),  # row and column
    "home_tile",  # where the ghost revives
    "release_ticks",
)

PRICES = make_record_dtype(*((coefficient.name, np.float32) for coefficient in fields(Prices)))

# A field without a comment is the field of `Rules` with that name, or its value in ticks.
MAZE = make_record_dtype(
    "turns",
    "ghosts",  # the number of ghosts that play
    "u_turns",  # out of PROBABILITY_SCALE
    "trip_moves",
    "trip_ticks",
    "catch_distance",  # with TILE_PROGRESS to a tile
    "corner_gain",  # in fixed point
    "pellet_ticks",
    "power_ticks",
    "time_limit",
    "fruit_speed",
    "timed_release",  # whether timers replace the pellet counters in the release queue
    "eyes",
    "revive_ticks",
    "wraps",
    "rows",  # of the level
    "columns",
    "tile_count",  # the entries of `tiles` and `depths` that are not padding
    "lives",
    "last_board",
    "stall_moves",  # scaled to the size of the maze
    # The divisor of `GAME.hunger`. It is `stall_moves`, capped at the default so that a higher
    # limit does not teach agents to wait.
    "stall_normalizer",
    "pellet_points",
    "power_points",
    "ghost_points",
    "move_points",
    "clear_points",
    "death_points",
    "extra_life",
    "power_tiles",  # their count; tiles are numbered power pellets first, then pellets
    "pellet_tiles",  # the count of tiles with a pellet of either kind
    "first_required_tile",  # the first tile whose pellet a clear requires
    "pellets",  # the count that a clear requires
    "start",  # Pac-Man's start tile
    "fruit_tile",  # where fruit appears
    "fruit_ticks",  # the fruit's maximum lifetime
    "fruit_spread",  # its maximum minus its minimum lifetime
    "rest_ticks",  # the minimum time from being eaten to arriving home
    ("last_board_row", np.uint16),  # the last filled row of `boards`, which counts from 1
    ("fruit_thresholds", np.int32, (2,)),  # the remaining pellet counts at which fruit appears
    ("shared_dots", np.int32, (4,)),  # by personality, the limit of the shared pellet counter
    ("ghost_starts", np.int32, (MAX_GHOSTS,)),  # tiles
    ("ghost_configs", GHOST_CONFIG, (MAX_GHOSTS,)),
    ("corner_tiles", np.int32, (4,)),  # the patrol targets, clockwise from the top left
    ("distances", np.int64),  # the address of `DistanceTables.distance`, if a ghost uses PATH
    "distance_width",  # that table's row length
    ("prices", PRICES),  # the reward coefficients
    ("boards", BOARD, (MAX_BOARDS + 1,)),
    ("tiles", TILE, (MAX_TILES,)),
    ("depths", np.uint8, (MAX_TILES,)),  # by tile, the squared distance to the nearest junction
)


class DistanceTables(NamedTuple):
    """Shortest-path lengths in moves. Rows are padded to a multiple of the SIMD vector width.

    Attributes:
        distance: Shape [tile, tile].
        pacman_to_junction: Shape [tile, first direction or STOP for any, junction], over paths
            that reverse only at dead ends.
        ghost_to_junction: The same for a ghost: tunnel tiles count double, and no-up tiles apply.
    """

    distance: NDArray[np.int16]
    pacman_to_junction: Flags
    ghost_to_junction: Flags
