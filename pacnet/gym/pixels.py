"""The `pixels` observation. `MazeRenderer` draws the assets once, and a kernel composites them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.engine import appearance
from pacnet.engine.appearance import GHOST_SPRITE_COUNT, SPRITES_PER_VARIANT
from pacnet.engine.fruit import get_fruit_tile_in_kernel
from pacnet.engine.ghosts import get_board_config
from pacnet.engine.maze import Maze
from pacnet.engine.state import Flags, Record, Records
from pacnet.gym.encode import ByteArray, copy_row
from pacnet.kernels.jit import inline, kernel, noinline
from pacnet.rendering.renderer import MazeRenderer

# Indices into the result of `MazeRenderer.render_sprite_atlas`.
_FIRST_PACMAN_SPRITE = GHOST_SPRITE_COUNT
_FIRST_FRUIT_SPRITE = GHOST_SPRITE_COUNT + SPRITES_PER_VARIANT
_MAX_TILE_PIXELS = 256
_LUMINANCE_WEIGHTS = 0.299, 0.587, 0.114
# By luminance alone, Pac-Man would look like Pinky, and Blinky would be as dim as a wall. So in
# grayscale each sprite variant is scaled to a mean intensity: the four dangerous ghosts, then the
# eaten, frightened and flashing ghost, then Pac-Man, and then all fruit.
_GRAYSCALE_INTENSITIES = 180, 190, 200, 210, 230, 115, 140, 255, 210

_get_ghost_sprite_index = inline(appearance.get_ghost_sprite_index)
_get_ghost_position = inline(appearance.get_ghost_position)
_get_center_pixels = inline(appearance.get_center_pixels)


class RenderAssets(NamedTuple):
    """The arrays from which `write_pixels` composites the images of one maze."""

    background: ByteArray  # The flattened image of the maze without pellets.
    pellet_offsets: NDArray[np.uint32]  # The offset of each image byte that a pellet covers.
    pellet_tiles: NDArray[np.uint16]  # For each such byte, the tile of its pellet.
    pellet_values: ByteArray  # For each such byte, its value without and with the pellet.
    sprite_colors: ByteArray  # [sprite, row, column * channel]
    sprite_alphas: ByteArray  # [sprite, row, column * channel]
    height: int
    width: int
    channel_count: int


def _convert_to_grayscale(sprites: ByteArray) -> ByteArray:
    """Convert RGBA sprites to one channel, with the means of `_GRAYSCALE_INTENSITIES`."""
    luminance = sprites[..., :3] @ _LUMINANCE_WEIGHTS
    alpha = sprites[..., 3].astype(float)
    mean_luminance = (luminance * alpha).sum((1, 2)) / alpha.sum((1, 2))
    variants = np.arange(len(sprites)) // SPRITES_PER_VARIANT
    gains = np.take(_GRAYSCALE_INTENSITIES, variants, mode="clip") / mean_luminance
    return np.asarray(np.minimum(luminance * gains[:, None, None], 255), np.uint8)[..., None]


def render_assets(
    maze: Maze, tile: int, shape: tuple[int, int] | None, is_grayscale: bool
) -> RenderAssets:
    """Draw the backgrounds and sprites of `maze`.

    Args:
        maze: The maze to draw.
        tile: The pixels per tile, if `shape` is None.
        shape: The image's height and width.
        is_grayscale: Whether to keep one channel. For the background that is the red channel, in
            which the blue walls are dim and the pellets are bright.
    """
    if shape is None:
        renderer = MazeRenderer(maze, tile)
    else:
        tile = min(round(np.divide(shape, maze.level.shape).min()), _MAX_TILE_PIXELS)
        renderer = MazeRenderer(maze, tile, shape[::-1])
    height, width, _ = renderer.shape
    channel_count = 1 if is_grayscale else 3
    without_pellets = renderer.render_background(False)[..., :channel_count].flatten()
    with_pellets = renderer.render_background(True)[..., :channel_count].flatten()

    offsets_by_tile = []
    for top, bottom, left, right in renderer.get_pellet_bounds():
        row_offsets = np.arange(top, bottom) * width * channel_count
        column_offsets = np.arange(left * channel_count, right * channel_count)
        offsets_by_tile.append(np.add.outer(row_offsets, column_offsets))
    pellet_offsets = np.concatenate(offsets_by_tile, axis=None).astype(np.uint32)
    tiles = np.arange(len(offsets_by_tile), dtype=np.uint16)

    sprites = renderer.render_sprite_atlas()
    colors = _convert_to_grayscale(sprites) if is_grayscale else sprites[..., :3]
    return RenderAssets(
        background=without_pellets,
        pellet_offsets=pellet_offsets,
        pellet_tiles=np.repeat(tiles, [offsets.size for offsets in offsets_by_tile]),
        pellet_values=np.stack(
            [without_pellets[pellet_offsets], with_pellets[pellet_offsets]], axis=1
        ),
        sprite_colors=colors.reshape(*sprites.shape[:2], -1).copy(),
        sprite_alphas=sprites[..., 3].repeat(channel_count, axis=2),
        height=height,
        width=width,
        channel_count=channel_count,
    )


@inline
def _blend_sprite(assets: RenderAssets, sprite: int, top: int, left: int, out: ByteArray) -> None:
    """Alpha-blend a sprite, clipped to the image. `top` counts rows, and `left` counts bytes."""
    colors = assets.sprite_colors[sprite]
    alphas = assets.sprite_alphas[sprite]
    row_bytes = assets.width * assets.channel_count
    column_start = max(-left, 0)
    column_stop = min(colors.shape[1], row_bytes - left)
    for row in range(max(-top, 0), min(len(colors), assets.height - top)):
        for column in range(column_start, column_stop):
            sprite_column = np.uint32(column)  # Numba skips wraparound for unsigned indices.
            offset = np.uint64((top + row) * row_bytes + left + column)
            alpha = np.uint16(alphas[row, sprite_column])
            blended = colors[row, sprite_column] * alpha + out[offset] * (255 - alpha)
            out[offset] = np.uint16(blended + 127) // 255  # Rounds to the nearest integer.


@noinline
def _draw_sprite(
    maze: Record, assets: RenderAssets, sprite: int, row: float, column: float, out: ByteArray
) -> None:
    """Draw a sprite centered on a position in tiles, on both sides if it crosses an edge."""
    radius = assets.sprite_colors.shape[1] // 2
    for y in _get_center_pixels(row, maze.rows, assets.height):
        for x in _get_center_pixels(column, maze.columns, assets.width):
            _blend_sprite(assets, sprite, y - radius, (x - radius) * assets.channel_count, out)


@inline
def _draw_sprite_on_tile(
    maze: Record, assets: RenderAssets, sprite: int, tile_index: int, out: ByteArray
) -> None:
    tile = maze.tiles[tile_index]
    _draw_sprite(maze, assets, sprite, np.float64(tile.row), np.float64(tile.column), out)


@kernel
def write_pixels(
    mazes: Records,
    assets: RenderAssets,
    states: Records,
    pellets: Flags,
    out: ByteArray,
    full_write: bool,
) -> None:
    """Write each game's image, flattened."""
    maze = mazes[0]
    last_sprite = len(assets.sprite_colors) - 1
    for index in range(len(states)):
        game = states[index]
        pellet_flags = pellets[index]
        image = out[index]
        copy_row(assets.background, image)
        for byte_index in range(len(assets.pellet_offsets)):
            has_pellet = pellet_flags[assets.pellet_tiles[byte_index]]
            image[assets.pellet_offsets[byte_index]] = assets.pellet_values[byte_index, has_pellet]
        if game.fruit:
            fruit_sprite = min(_FIRST_FRUIT_SPRITE + game.board - 1, last_sprite)
            fruit_tile = get_fruit_tile_in_kernel(maze, game)
            _draw_sprite_on_tile(maze, assets, fruit_sprite, fruit_tile, image)
        _draw_sprite_on_tile(maze, assets, _FIRST_PACMAN_SPRITE + game.heading, game.tile, image)
        for ghost_index in range(maze.ghosts):
            ghost = game.ghosts[ghost_index]
            row, column = _get_ghost_position(maze, ghost)
            ghost_sprite = _get_ghost_sprite_index(get_board_config(maze, game), ghost, ghost_index)
            _draw_sprite(maze, assets, ghost_sprite, row, column, image)
