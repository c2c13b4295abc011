"""The fruit's position, random walk and expiry."""

from pacnet.engine.maze_dtypes import ALL_DIRECTIONS, MASK_DIRECTIONS
from pacnet.engine.rng import (
    FRUIT_DIRECTION_STREAM,
    FRUIT_EXPIRY_STREAM,
    draw_random_bits,
    sample_direction,
)
from pacnet.engine.state import STOP, TILE_PROGRESS, Record
from pacnet.kernels.jit import inline, noinline


def get_fruit_tile(maze: Record, game: Record) -> int:
    """Return the fruit's tile or, without fruit, the tile on which the next one will appear."""
    return int(game.fruit_tile if game.fruit and game.fruit_way else maze.fruit_tile)


get_fruit_tile_in_kernel = inline(get_fruit_tile)


@inline
def get_fruit_direction(game: Record) -> int:
    """Return the direction in which the fruit leaves its tile, or STOP if it does not move."""
    return MASK_DIRECTIONS[game.fruit_way & ALL_DIRECTIONS, 0]  # type: ignore[no-any-return]


@noinline
def expire_fruit(maze: Record, game: Record) -> None:
    """Remove the fruit if its random lifetime is over.

    Each call derives the lifetime from `game.rng_key`, so that no observable field reveals it.
    """
    fruit_index = 2 * game.board + (game.pellets <= maze.fruit_thresholds[1])
    expiry_ticks = draw_random_bits(game, FRUIT_EXPIRY_STREAM, fruit_index) % maze.fruit_spread
    if game.deterministic or game.fruit <= expiry_ticks:
        game.fruit = 0


@noinline
def move_fruit(maze: Record, game: Record, ticks: int) -> None:
    """Advance the fruit's random walk by `ticks`. A simulated state follows one possible path."""
    bits = draw_random_bits(game, FRUIT_DIRECTION_STREAM, game.moves)
    if not game.fruit_way:
        game.fruit_tile = maze.fruit_tile
        game.fruit_progress = 0
        game.fruit_way = 1 << sample_direction(maze.tiles[maze.fruit_tile].forward_mask[STOP], bits)
    game.fruit_progress += ticks * maze.fruit_speed
    while game.fruit_progress >= TILE_PROGRESS:
        game.fruit_progress -= TILE_PROGRESS
        direction = get_fruit_direction(game)
        game.fruit_tile = maze.tiles[game.fruit_tile].next[direction]
        choices = maze.tiles[game.fruit_tile].forward_mask[direction]
        game.fruit_way = 1 << sample_direction(choices, bits)
