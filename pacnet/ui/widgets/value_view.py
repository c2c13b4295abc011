"""What the viewer shows of a value function: a description, and a heat map over the maze."""

import numpy as np
import pygame
from pygame import Rect, Surface

from pacnet.engine.batch import StateBatch
from pacnet.engine.maze import Maze
from pacnet.engine.state import STOP
from pacnet.nn.arrays import Float32Array
from pacnet.rendering import theme
from pacnet.rendering.theme import draw_text
from pacnet.rollout.action_values import predict_action_values
from pacnet.rollout.value_function import ValueFunction

_FONT_SIZE = 14
_LINE_HEIGHT = 22
# A few fatal tiles would otherwise leave no contrast among the rest.
_LOW_QUANTILE = 0.1


def compute_tile_values(value_function: ValueFunction, game: StateBatch) -> Float32Array:
    """Return, for each tile, the best action value if Pac-Man stood there. NaN where it cannot."""
    tiles = game.maze.tiles
    (open_tiles,) = np.nonzero((tiles["exits"] > 0) & (tiles["direction_to_exit"] == STOP))
    games = game.copy_games(np.zeros(len(open_tiles), np.int64))
    games.states["tile"] = open_tiles
    values = np.full(len(tiles), np.nan, np.float32)
    values[open_tiles] = np.fmax.reduce(predict_action_values(value_function, games), axis=1)
    return values


def _draw_heat_map(surface: Surface, area: Rect, maze: Maze, values: Float32Array) -> None:
    """Draw `maze` with each tile colored by its value, and the color scale below it."""
    row_count, column_count = maze.level.shape
    tile_size = max(min(area.width // column_count, (area.height - _LINE_HEIGHT) // row_count), 1)
    map_rect = Rect(0, area.y, column_count * tile_size, row_count * tile_size)
    map_rect.centerx = area.centerx
    pygame.draw.rect(surface, theme.CARD, map_rect)
    low = float(np.nanquantile(values, _LOW_QUANTILE))
    high = float(np.nanmax(values))
    for (row, column), value in zip(maze.positions, values.tolist(), strict=True):
        if not np.isnan(value):
            fraction = min(max((value - low) / max(high - low, 1), 0), 1)
            corner = (map_rect.x + column * tile_size, map_rect.y + row * tile_size)
            color = theme.blend_colors(theme.NEGATIVE, theme.POSITIVE, fraction)
            pygame.draw.rect(surface, color, Rect(corner, (tile_size, tile_size)))
    x = map_rect.centerx
    y = map_rect.bottom + 4
    draw_text(surface, f"■ {low:,.0f} or less", _FONT_SIZE, theme.NEGATIVE, topright=(x - 10, y))
    draw_text(surface, f"■ {high:,.0f}", _FONT_SIZE, theme.POSITIVE, topleft=(x + 10, y))


def render_value_view(
    value_function: ValueFunction, game: StateBatch, size: tuple[int, int]
) -> Surface:
    """Return an image of `size` that describes `value_function` and maps its values in `game`."""
    surface = theme.create_surface(size)
    input_count, *layer_sizes = value_function.network.sizes
    lines = (
        f"Value network: {input_count:,} one-hot inputs, layers {'-'.join(map(str, layer_sizes))}.",
        "The map shows the expected reward if Pac-Man stood on each tile.",
    )
    for index, line in enumerate(lines):
        position = (2, index * _LINE_HEIGHT)
        draw_text(surface, line, _FONT_SIZE, theme.GRAY, max_width=size[0], topleft=position)
    top = (len(lines) + 1) * _LINE_HEIGHT
    values = compute_tile_values(value_function, game)
    if not np.isnan(values).all():
        _draw_heat_map(surface, Rect(0, top, size[0], size[1] - top), game.maze, values)
    return surface
