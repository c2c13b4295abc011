"""The actors' sprites and drawn positions. The renderer calls these, and kernels compile them."""

from pacnet.engine.state import (
    COLUMN_STEP,
    EYES,
    PERSONALITY_MASK,
    ROW_STEP,
    STOP,
    TILE_PROGRESS,
    Record,
)

#: A ghost's sprite index is its variant times `SPRITES_PER_VARIANT`, plus the direction that it
#: faces. Variants 0 to 3 are the colors of the four personalities.
EATEN_VARIANT, FRIGHTENED_VARIANT, FLASHING_VARIANT = range(4, 7)
SPRITES_PER_VARIANT = STOP + 1
GHOST_SPRITE_COUNT = (FLASHING_VARIANT + 1) * SPRITES_PER_VARIANT


def get_ghost_sprite_index(board: Record, ghost: Record, index: int) -> int:
    """Return the sprite index of `ghost`, which is the game's ghost `index`."""
    if ghost.scared:
        remaining_half_flashes = ghost.scared // board.flash_time
        is_white = remaining_half_flashes < 2 * board.flashes and remaining_half_flashes % 2 == 1
        return SPRITES_PER_VARIANT * (FLASHING_VARIANT if is_white else FRIGHTENED_VARIANT)
    variant = EATEN_VARIANT if ghost.mode == EYES else index & PERSONALITY_MASK
    direction = int(ghost.heading if ghost.plan == STOP else ghost.plan)
    return SPRITES_PER_VARIANT * variant + direction


def get_ghost_position(maze: Record, ghost: Record) -> tuple[float, float]:
    """Return the row and column of `ghost`, interpolated towards its next tile."""
    tile = maze.tiles[ghost.tile]
    direction = ghost.heading if maze.turns else ghost.plan
    fraction = min(ghost.progress / TILE_PROGRESS, 1.0)
    row = tile.row + fraction * ROW_STEP[direction]
    column = tile.column + fraction * COLUMN_STEP[direction]
    return row, column


def get_center_pixels(coordinate: float, tile_count: int, pixel_count: int) -> range:
    """Return the pixels on which an actor is centered, along one axis of an image.

    There are two if the actor is wrapping around the border, where it shows on both sides.

    Args:
        coordinate: The actor's row or column.
        tile_count: The length of the axis in tiles.
        pixel_count: The length of the axis in pixels.
    """
    coordinate %= tile_count
    pixel = int((coordinate + 0.5) * (pixel_count / tile_count))
    copy_count = 2 if coordinate > tile_count - 1 else 1
    return range(pixel, pixel - pixel_count * copy_count, -pixel_count)
