"""Decoding the RAM of Ms. Pac-Man on the Atari 2600, for the levels `atari1` to `atari4`.

A tile is 4 pixels wide and 6 high, which makes Ms. Pac-Man's speed about equal on both axes.
"""

from functools import lru_cache

from pacnet.engine.corner_patrol import CORNER_COUNT
from pacnet.engine.level import PELLETS, POWER, Position, load_level
from pacnet.engine.rule_sets import ATARI_FRUIT, DEFAULT_LEVELS
from pacnet.engine.state import DOWN, LEFT, RIGHT, UP
from pacnet.external.observations import ActorObservation

RAM_BYTES = 128
LEVELS = [load_level(name) for name in DEFAULT_LEVELS["atari"]]
#: The ghosts' indices in the RAM, in the order in which they leave the house.
GHOST_SLOTS = (3, 0, 1, 2)

# Addresses. Each address of a ghost is the first of four, one for each slot.
_MAZE_ADDRESS = 0  # bits 0-1: the maze
_GHOST_STATE_ADDRESS = 1  # bits 0-1: heading; 3-5: random walk timer; 4-6: mode; 7: frightened
_HEADING_ADDRESS = 5  # bits 0-1
_GHOST_X_ADDRESS = 6
_PACMAN_X_ADDRESS = 10
_FRUIT_X_ADDRESS = 11  # 0 while there is no fruit
_GHOST_Y_ADDRESS = 12
_PACMAN_Y_ADDRESS = 16
_FRUIT_Y_ADDRESS = 17
_PAUSE_ADDRESS = 39
_PELLET_ADDRESSES = slice(59, 101)
_FRIGHTENED_ADDRESS = 116  # bits 0-5: the frightened timer; 6-7: the number of eaten ghosts
_POWER_PELLET_ADDRESS = 117
_FLAGS_ADDRESS = 118  # bit 6: set from the eighth board
_EATEN_PELLETS_ADDRESS = 119
_FRUIT_KIND_ADDRESS = 123  # bits 4-6
# The high bytes of the pointers to the score's six digits, which depend only on the ROM.
_DIGIT_POINTER_ADDRESSES = slice(104, 115, 2)

_ROM_SIGNATURE = b"\xd9" * 6
_NOT_PAUSED = 255
_HEADINGS = (UP, RIGHT, DOWN, LEFT)
_FRAMES_PER_MOVE = 6
_FRAMES_PER_TIMER_UNIT = 8

# A ghost's modes. A mode below `CORNER_COUNT` is the corner that it is moving to.
_EATEN_MODES = (4, 6)
_IN_HOUSE_MODE = 7
_FRIGHTENED_BIT = 1 << 7
_RANDOM_WALK_BIT = 1 << 2
_TILES_PER_RANDOM_WALK_UNIT = 2

# Screen geometry, in pixels.
_TILE_WIDTH = 4
_TILE_HEIGHT = 6
_ORIGIN_X = 10
_ORIGIN_Y = -4
_CENTER_X = 88
_CENTER_RANGE = 6

# Level geometry, in tiles.
_COLUMN_COUNT = 40
_HOUSE_COLUMN = 19
_HOUSE_HALF_WIDTH = 3
_HOUSE_TOP_ROW = 9
_HOUSE_BOTTOM_ROW = 14

_POWER_PELLET_MASKS = {(25, 37): 4, (3, 37): 8, (25, 2): 16, (3, 2): 32}
_ALL_POWER_PELLETS_MASK = sum(_POWER_PELLET_MASKS.values())
_BITS_PER_PELLET_ROW = 24  # every second row of tiles is a pellet row
_PELLET_BIT_BY_COLUMN = dict(
    zip(
        (*range(2, 19, 2), *range(21, 38, 2)),
        (6, 15, 13, 11, 9, 16, 18, 20, 22, 14, 12, 10, 8, 17, 19, 21, 23, 4),
        strict=True,
    )
)


def _get_bits(value: int, first: int, last: int) -> int:
    """Return the bit field from bit `first` to bit `last` of `value`, inclusive."""
    return (value & ((1 << (last + 1)) - 1)) >> first


def _convert_to_position(x: int, y: int) -> tuple[float, float]:
    """Convert sprite coordinates to a fractional (row, column).

    The center of the screen lies between two columns. A sprite there is shifted by half a tile
    into the left one, and the shift fades out over `_CENTER_RANGE` pixels.
    """
    center_shift = max(_CENTER_RANGE - abs(x - _CENTER_X), 0) / (2 * _CENTER_RANGE)
    return (y - _ORIGIN_Y) / _TILE_HEIGHT, (x - _ORIGIN_X) / _TILE_WIDTH - center_shift


def matches_rom(ram: bytes) -> bool:
    """Return whether `ram` is that of Ms. Pac-Man, and not of another cartridge."""
    return ram[_DIGIT_POINTER_ADDRESSES] == _ROM_SIGNATURE


def is_running(ram: bytes) -> bool:
    """Return False while the game pauses for a tune, a death, an eaten ghost or a new board."""
    return ram[_PAUSE_ADDRESS] == _NOT_PAUSED


def read_maze_index(ram: bytes) -> int:
    """Return the index of the current maze in `LEVELS`."""
    return _get_bits(ram[_MAZE_ADDRESS], 0, 1)


def read_board(ram: bytes) -> int:
    """Return an equivalent board of the `atari` rules. From board 8, only the fruit differs."""
    board = 1 + _get_bits(ram[_FRUIT_KIND_ADDRESS], 4, 6)
    if _get_bits(ram[_FLAGS_ADDRESS], 6, 6):
        board += len(ATARI_FRUIT)
    return board


def read_pacman(ram: bytes) -> ActorObservation:
    position = _convert_to_position(ram[_PACMAN_X_ADDRESS], ram[_PACMAN_Y_ADDRESS])
    return ActorObservation(position, _HEADINGS[_get_bits(ram[_HEADING_ADDRESS], 0, 1)])


def read_ghost(ram: bytes, slot: int) -> ActorObservation:
    state = ram[_GHOST_STATE_ADDRESS + slot]
    mode = _get_ghost_mode(state)
    if mode in _EATEN_MODES and not _is_on_random_walk(state):
        # An eaten ghost returns through the walls, so it is reported as already at home.
        return ActorObservation((_HOUSE_BOTTOM_ROW, _HOUSE_COLUMN), eyes=True)

    row, column = _convert_to_position(ram[_GHOST_X_ADDRESS + slot], ram[_GHOST_Y_ADDRESS + slot])
    heading = _HEADINGS[_get_bits(state, 0, 1)]
    is_in_house = (
        _HOUSE_TOP_ROW < row <= _HOUSE_BOTTOM_ROW + 1
        and abs(column - _HOUSE_COLUMN) < _HOUSE_HALF_WIDTH
    )
    if is_in_house:
        is_leaving = mode == _IN_HOUSE_MODE and row < _HOUSE_BOTTOM_ROW
        heading = UP if is_leaving else DOWN
        row = min(row, _HOUSE_BOTTOM_ROW)
        column = _HOUSE_COLUMN
    scared_moves = _read_frightened_moves(ram) if state & _FRIGHTENED_BIT else 0.0
    return ActorObservation((row, column), heading, scared_moves)


def _get_ghost_mode(state: int) -> int:
    return _get_bits(state, 4, 6)


def _is_on_random_walk(state: int) -> bool:
    return bool(state & _RANDOM_WALK_BIT) and not state & _FRIGHTENED_BIT


def _read_frightened_moves(ram: bytes) -> float:
    """Return the remaining frightened time, taking the current timer unit as half elapsed."""
    timer = _get_bits(ram[_FRIGHTENED_ADDRESS], 0, 5)
    frame_count = timer * _FRAMES_PER_TIMER_UNIT - _FRAMES_PER_TIMER_UNIT // 2
    return max(frame_count, 1) / _FRAMES_PER_MOVE


def read_corner_patrol(ram: bytes, slot: int) -> int:
    """Return a ghost's entry for `game.trips`, as `pacnet.engine.corner_patrol` defines it."""
    state = ram[_GHOST_STATE_ADDRESS + slot]
    if _is_on_random_walk(state):
        return CORNER_COUNT + 1 + _TILES_PER_RANDOM_WALK_UNIT * _get_bits(state, 3, 5)
    mode = _get_ghost_mode(state)
    return mode + 1 if mode < CORNER_COUNT else 0


def read_eaten_ghost_count(ram: bytes) -> int:
    """Return the number of ghosts eaten on the current power pellet."""
    return _get_bits(ram[_FRIGHTENED_ADDRESS], 6, 7)


def read_fruit_position(ram: bytes) -> Position | None:
    if not ram[_FRUIT_X_ADDRESS]:
        return None
    return _find_open_tile(read_maze_index(ram), ram[_FRUIT_X_ADDRESS] - 1, ram[_FRUIT_Y_ADDRESS])


@lru_cache(maxsize=4096)
def _find_open_tile(maze_index: int, x: int, y: int) -> Position:
    """Return the open tile nearest to a sprite. The fruit bounces, and so overlaps walls."""
    row, column = _convert_to_position(x, y)
    nearest_column = round(column) % _COLUMN_COUNT
    open_tiles = _find_reachable_tiles(maze_index)
    nearby_tiles = [(round(row) + offset, nearest_column) for offset in (0, -1, 1)]
    candidates = open_tiles.intersection(nearby_tiles) or open_tiles
    return min(candidates, key=lambda tile: abs(tile[0] - row) + abs(tile[1] - nearest_column))


@lru_cache
def _find_reachable_tiles(maze_index: int) -> frozenset[Position]:
    level = LEVELS[maze_index]
    return frozenset(level.compute_distances(level.find_positions(POWER)[0]))


def read_eaten_pellet_count(ram: bytes) -> int:
    """Return the number of pellets eaten on the current board."""
    return ram[_EATEN_PELLETS_ADDRESS]


def read_pellets(ram: bytes) -> frozenset[Position]:
    """Return the positions of the remaining pellets, power pellets included."""
    power_bits = ram[_POWER_PELLET_ADDRESS] & _ALL_POWER_PELLETS_MASK
    return _decode_pellets(read_maze_index(ram), ram[_PELLET_ADDRESSES], power_bits)


@lru_cache(maxsize=16)
def _decode_pellets(maze_index: int, pellet_bytes: bytes, power_bits: int) -> frozenset[Position]:
    pellet_bits = int.from_bytes(pellet_bytes, "little")
    pellet_masks = _compute_pellet_masks(maze_index)
    pellets = [position for position, mask in pellet_masks.items() if pellet_bits & mask]
    pellets += [position for position, mask in _POWER_PELLET_MASKS.items() if power_bits & mask]
    return frozenset(pellets)


@lru_cache
def _compute_pellet_masks(maze_index: int) -> dict[Position, int]:
    """Map the position of each pellet in a maze to its bit in the pellet bytes."""
    return {
        (row, column): 1 << (row // 2 * _BITS_PER_PELLET_ROW + _PELLET_BIT_BY_COLUMN[column])
        for row, column in LEVELS[maze_index].find_positions(PELLETS)
    }
