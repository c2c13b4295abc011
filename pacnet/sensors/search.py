"""The state that the risk search and the route search share: limits, and simulated games.

Both searches are depth-first. A *line* is a sequence of simulated moves from the root, and each
position on the current line has its own *slot*. The kernels here take the `search` record that
`create_search_state` allocates.
"""

from typing import NamedTuple

import numpy as np

from pacnet.engine.level import MAX_TILES
from pacnet.engine.maze_dtypes import MASK_SIZE
from pacnet.engine.state import GAME, GHOST, Flags, Record, Records, make_record_dtype
from pacnet.engine.step import step_game
from pacnet.kernels.jit import inline, to_int64
from pacnet.kernels.simd import allocate_aligned, pad_to_vector_width


class SearchLimits(NamedTuple):
    """The limits of the risk search. The defaults are part of the `risk` sensor's definition.

    A *discrepancy* is a ghost decision that differs from the default: see `risk.py`. The counts of
    safe junctions are those of `Territory.strict_safe_count`.

    Attributes:
        max_discrepancies: The largest number of discrepancies on one line.
        horizon: The number of moves that Pac-Man must survive.
        window: The number of initial moves in which a discrepancy can occur.
        discrepancy_horizon: The `horizon` after a discrepancy, counted from it.
        discrepancy_window: The `window` after a discrepancy, counted from it.
        root_safe_count: A first move with this many safe junctions has risk 0, without a search.
        leaf_safe_count: A junction with this many safe junctions ends a line.
        final_leaf_safe_count: The `leaf_safe_count` once a line has no discrepancies left.
        horizon_penalty: The risk of reaching the horizon with no safe junction.
        acceptable_risk: A direction with at most this risk is not compared with the remaining ones.
        max_ghost_distance: Discrepancies of ghosts farther than this from Pac-Man are ignored.
        max_ghost_delay: So are those of ghosts that would reach the end of the line more than this
            many moves after Pac-Man.
        budget: The number of moves to simulate between one discrepancy and the next.
        max_work: The total number of moves to simulate. Each discrepancy divides it by 10.
        discrepancies_are_rare: Whether discrepancies are so improbable that the risk is the whole
            probability of death.
    """

    max_discrepancies: int = 1
    horizon: int = 40
    window: int = 26
    discrepancy_horizon: int = 24
    discrepancy_window: int = 12
    root_safe_count: float = 6
    leaf_safe_count: float = 7
    final_leaf_safe_count: float = 3
    horizon_penalty: float = 0
    acceptable_risk: float = 0.0001
    max_ghost_distance: int = 20
    max_ghost_delay: int = 3
    budget: int = 2000
    max_work: int = 400_000
    discrepancies_are_rare: bool = True


SLOT_COUNT = 256
TRANSPOSITION_TABLE_SIZE = 4096

_CORRIDOR_EXIT_COUNT = 2
_PADDED_TILE_COUNT = pad_to_vector_width(MAX_TILES)
# Zobrist-style keys: the hash of the pellets is the sum of the keys of their tiles.
_PELLET_KEYS = np.random.default_rng(0).integers(1 << 50, size=_PADDED_TILE_COUNT)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HASH_SHIFT = np.uint64(29)
_WORD_BYTES = 8
# The fields before `rng_key` hold the forced decisions and their log, which are not hashed.
_FIRST_HASHED_WORD = GAME.fields["rng_key"][1] // _WORD_BYTES  # type: ignore[index]
_GHOSTS_OFFSET = GAME.fields["ghosts"][1]  # type: ignore[index]
_GHOST_BYTES = GHOST.itemsize

# A union: a game, and the same bytes as words to hash.
_SLOT_DTYPE = np.dtype(
    {
        "names": ["game", "words"],
        "formats": [GAME, (np.uint64, GAME.itemsize // _WORD_BYTES)],
        "offsets": [0, 0],
    },
    align=True,
)
_TABLE_ENTRY_DTYPE = make_record_dtype(("key", np.uint64), ("risk", np.float64), ("work", np.int32))
_SEARCH_DTYPE = make_record_dtype(
    ("limits", make_record_dtype(*SearchLimits.__annotations__.items())),
    ("budget_used", np.int64),
    ("work", np.int64),  # the moves that would have been simulated without the transposition table
    ("pellet_hash", np.int64),
    ("slots", _SLOT_DTYPE, (SLOT_COUNT,)),
    ("priorities", np.float32, (SLOT_COUNT, 4)),  # [slot, direction]: the highest is tried first
    ("pellets", np.uint8, (_PADDED_TILE_COUNT,)),  # for all slots: see `restore_pellet`
    ("arrival_times", np.int16, (2 * _PADDED_TILE_COUNT,)),
    ("transposition_table", _TABLE_ENTRY_DTYPE, (TRANSPOSITION_TABLE_SIZE,)),
)


def create_search_state(limits: SearchLimits) -> Records:
    """Return an array of one `search` record, for one thread's searches on one maze."""
    search = allocate_aligned(1, _SEARCH_DTYPE)
    search["limits"] = tuple(limits)
    return search


@inline
def set_root(maze: Record, search: Record, game: Record, pellets: Flags) -> None:
    """Start a search: copy `game` to slot 0 without its random state, and reset the counters."""
    search.slots[0].game = game
    root = search.slots[0].game
    root.deterministic = 1
    root.rng_key = 0
    for index in range(maze.ghosts):
        root.ghosts[index].draw_count = 0
    pellet_hash = 0
    for tile in range(len(pellets)):
        search.pellets[tile] = pellets[tile]
        pellet_hash += pellets[tile] * _PELLET_KEYS[tile]
    search.pellet_hash = pellet_hash
    search.budget_used = 0
    search.work = 0


@inline
def simulate_move(
    maze: Record, search: Record, parent_slot: int, slot: int, direction: int, forced_decisions: int
) -> bool:
    """Copy the game in `parent_slot` to `slot`, step it, and return whether Pac-Man survives.

    The caller must then call `remove_pellet_from_hash`, and `restore_pellet` when it backtracks.
    """
    search.slots[slot] = search.slots[parent_slot]
    game = search.slots[slot].game
    game.forced_decisions = forced_decisions
    game.decision_count = 0
    game.hunger = 0  # A simulated game does not stall.
    step_game(maze, game, search.pellets, direction)
    search.budget_used += 1
    search.work += 1
    return bool(game.deaths == search.slots[parent_slot].game.deaths)


@inline
def remove_pellet_from_hash(search: Record, tile: int, pellet: int) -> None:
    """Update the hash after a move onto `tile`, whose flag before the move was `pellet`."""
    search.pellet_hash -= pellet * _PELLET_KEYS[tile]


@inline
def restore_pellet(search: Record, tile: int, pellet: int) -> None:
    """Undo a move's change to the pellets, which all slots share, and to their hash."""
    search.pellets[tile] = pellet
    search.pellet_hash += pellet * _PELLET_KEYS[tile]


@inline
def hash_position(maze: Record, search: Record, slot: int, salt: int) -> np.uint64:
    """Hash `salt`, the pellets, and the game in `slot` without its forced decisions."""
    key = np.uint64(search.pellet_hash + salt)
    end_offset = _GHOSTS_OFFSET + maze.ghosts * _GHOST_BYTES
    end_word = (end_offset + _WORD_BYTES - 1) // _WORD_BYTES
    for word in search.slots[slot].words[_FIRST_HASHED_WORD:end_word]:
        key = (key ^ word) * _HASH_MULTIPLIER
        key ^= key >> _HASH_SHIFT
    return key


@inline
def select_next_direction(search: Record, slot: int, direction_mask: int) -> int:
    """Return the direction in the nonempty `direction_mask` with the highest priority in `slot`."""
    priorities = search.priorities[slot]
    best = to_int64(-1)
    for direction in range(4):
        is_in_mask = direction_mask >> direction & 1
        if is_in_mask and (best < 0 or priorities[direction] > priorities[best]):
            best = to_int64(direction)
    return best


@inline
def is_junction(maze: Record, tile: int) -> bool:
    """Return whether `tile` has more exits than a corridor."""
    return bool(MASK_SIZE[maze.tiles[tile].exits] > _CORRIDOR_EXIT_COUNT)
