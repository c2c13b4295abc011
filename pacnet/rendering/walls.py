"""Rounded, outlined walls for any maze.

Each pixel of a wall tile is shaded by its depth: its distance from the nearest open tile. In each
quadrant of the tile, that depends only on the three tiles that touch the quadrant. The glowing
outline lies at a fixed depth.
"""

from functools import lru_cache

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame import Surface

from pacnet.engine.level import DOOR, WALL, Level
from pacnet.rendering import theme
from pacnet.rendering.theme import Color

# Lengths in tiles.
_TILE_CENTER = 0.5
_OUTLINE_DEPTH = 0.27
_OUTLINE_RADIUS = 0.045
_GLOW_RADIUS = 0.11

_GLOW_INTENSITY = 0.4


def _compute_depths(is_wall: NDArray[np.bool_], tile_size: int) -> NDArray[np.float64]:
    """Return the depth [x, y] of each pixel of the center tile of the 3 × 3 mask `is_wall`."""
    pixel_centers = (np.arange(tile_size) + 0.5) / tile_size
    nearest_neighbor = np.where(pixel_centers < _TILE_CENTER, 0, 2)
    edge_distance = np.minimum(pixel_centers, 1 - pixel_centers)
    x = edge_distance[:, None]
    y = edge_distance[None, :]
    horizontal_wall = is_wall[1, nearest_neighbor][:, None]
    vertical_wall = is_wall[nearest_neighbor, 1][None, :]
    diagonal_wall = is_wall[nearest_neighbor[None, :], nearest_neighbor[:, None]]
    is_convex_corner = ~horizontal_wall & ~vertical_wall
    convex_depth = _TILE_CENTER - np.hypot(_TILE_CENTER - x, _TILE_CENTER - y)
    # The first true condition applies, so the last one is a concave corner.
    depths: NDArray[np.float64] = np.select(
        [is_convex_corner, ~horizontal_wall, ~vertical_wall, ~diagonal_wall],
        [convex_depth, x, y, np.hypot(x, y)],
        default=1.0,
    )
    return depths


@lru_cache(maxsize=1024)
def _render_wall_tile(neighborhood: bytes, tile_size: int, color: Color) -> Surface:
    """Render the center tile of a 3 × 3 wall mask, which is passed as bytes to be hashable."""
    is_wall = np.frombuffer(neighborhood, np.bool_).reshape(3, 3)
    depth = _compute_depths(is_wall, tile_size)[..., None]
    outline_distance = np.abs(depth - _OUTLINE_DEPTH)
    outline_radius = max(_OUTLINE_RADIUS, 0.5 / tile_size)  # at least one pixel wide
    outline = np.clip((outline_radius - outline_distance) * tile_size + 0.5, 0, 1)
    glow = _GLOW_INTENSITY * np.exp(-((outline_distance / _GLOW_RADIUS) ** 2))
    pixels = np.where(depth > _OUTLINE_DEPTH, theme.WALL, theme.BACKGROUND)
    pixels = pixels + (color - pixels) * np.maximum(outline, glow)
    surface = theme.create_surface((tile_size, tile_size))
    pygame.surfarray.blit_array(surface, pixels.astype(np.uint8))
    return surface


def render_walls(level: Level, tile_size: int, color: Color) -> Surface:
    """Render the walls and doors of `level`, at `tile_size` pixels a tile, outlined in `color`."""
    row_count, column_count = level.shape
    surface = theme.create_surface((column_count * tile_size, row_count * tile_size))
    # With the padding, the tile (row, column) is `is_wall[row + 1, column + 1]`.
    is_wall = np.pad(np.array([list(row) for row in level.rows]) == WALL, 1)
    for row, column in level.find_positions(WALL):
        neighborhood = is_wall[row : row + 3, column : column + 3].tobytes()
        image = _render_wall_tile(neighborhood, tile_size, color)
        surface.blit(image, (column * tile_size, row * tile_size))
    length_change = tile_size // 3
    thickness_change = -(tile_size * 5 // 6)
    for row, column in level.find_positions(DOOR):
        door = pygame.Rect(column * tile_size, row * tile_size, tile_size, tile_size)
        is_vertical = is_wall[row, column + 1] or is_wall[row + 2, column + 1]
        if is_vertical:
            door.inflate_ip(thickness_change, length_change)
        else:
            door.inflate_ip(length_change, thickness_change)
        surface.fill(theme.DOOR, door)
    return surface
