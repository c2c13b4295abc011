"""The sensors' names and their values for each direction, in one or two columns."""

import math
from collections.abc import Sequence

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame import Rect, Surface

from pacnet.nn.arrays import Float32Array
from pacnet.rendering import theme
from pacnet.rendering.theme import Point, draw_text

HEADER_HEIGHT = 14
MIN_ROW_HEIGHT = 14
_MAX_ROW_HEIGHT = 36
_FONT_SIZE = 12
_CELL_WIDTH = 14
_CELLS_WIDTH = 4 * _CELL_WIDTH
_GAP = 6
_MAX_NAME_WIDTH = 130
_ZERO_COLOR = theme.blend_colors(theme.CARD, theme.BORDER, 0.7)


class SensorTable:
    """Rows keep a legible height: the sensors that do not fit go on further pages.

    Args:
        names: The names of all the agent's sensors.
        indices: The indices in `names` of the sensors to list.
        is_inert: By sensor index, whether the sensor cannot affect a move.
        area: The largest area that the table may cover.
        page: The page to show, modulo the number of pages.
    """

    def __init__(
        self,
        names: Sequence[str],
        indices: Sequence[int],
        is_inert: NDArray[np.bool_],
        area: Rect,
        page: int,
    ) -> None:
        self._names = names
        self._is_inert = is_inert
        widths = [theme.render_text(names[index], _FONT_SIZE).get_width() for index in indices]
        self._name_width = min(max(widths, default=0), _MAX_NAME_WIDTH)
        column_width = self._name_width + _CELLS_WIDTH + 2 * _GAP
        height = area.height - HEADER_HEIGHT
        max_row_count = max(height // MIN_ROW_HEIGHT, 1)
        column_count = 2 if len(indices) > max_row_count and 2 * column_width <= area.width else 1
        page_size = column_count * max_row_count
        self.page_count = max(math.ceil(len(indices) / page_size), 1)
        self.page = page % self.page_count
        visible = list(indices[self.page * page_size :][:page_size])
        row_count = max(math.ceil(len(visible) / column_count), 1)
        row_height = min(height // row_count, _MAX_ROW_HEIGHT)
        top = area.y + HEADER_HEIGHT + (height - row_count * row_height) // 2
        self.right = area.x + column_count * column_width
        #: The vertical distance between two of `terminals`.
        self.terminal_pitch = row_height / column_count
        #: By sensor index, the bounds of each visible row.
        self.rows: dict[int, Rect] = {}
        #: By sensor index, the y at which its connections leave the table. For the first of two
        #: columns, that is between two rows of the second.
        self.terminals: dict[int, int] = {}
        self._columns: list[tuple[list[int], Rect]] = []
        for column, start in enumerate(range(0, len(visible), row_count)):
            sensor_indices = visible[start : start + row_count]
            x = area.x + column * column_width
            stagger = column * row_height // 2 - (column_count - 1) * row_height // 4
            for row, index in enumerate(sensor_indices):
                y = top + stagger + row * row_height
                self.rows[index] = Rect(x, y, column_width - _GAP, row_height)
                self.terminals[index] = self.rows[index].centery
            cells_x = x + self._name_width + _GAP
            cells = Rect(cells_x, top + stagger, _CELLS_WIDTH, len(sensor_indices) * row_height)
            self._columns.append((sensor_indices, cells))

    def find_sensor(self, point: Point) -> int | None:
        """Return the index of the sensor whose row contains `point`, if there is one."""
        return next((index for index, row in self.rows.items() if row.collidepoint(point)), None)

    def draw_labels(self, surface: Surface) -> None:
        """Draw the names and headers, which do not depend on the move, on `surface`."""
        for index, row in self.rows.items():
            color = theme.GRAY if self._is_inert[index] else theme.WHITE
            end = row.x + self._name_width, row.centery
            name = self._names[index]
            draw_text(surface, name, _FONT_SIZE, color, max_width=self._name_width, midright=end)
            if self._is_inert[index]:
                center = row.right - _CELLS_WIDTH / 2, row.centery
                draw_text(surface, "no effect", theme.MIN_FONT_SIZE, theme.GRAY, center=center)
        for _, cells in self._columns:
            for direction, arrow in enumerate(theme.ARROWS[:4]):
                x = cells.x + (direction + 0.5) * _CELL_WIDTH
                draw_text(surface, arrow, 13, midbottom=(x, cells.y))

    def draw_values(
        self, surface: Surface, values: Float32Array, legal: list[bool], direction: int
    ) -> None:
        """Draw `values` [direction, sensor] where `legal`, and outline those of `direction`."""
        hues = np.where(values[..., None] > 0, theme.POSITIVE, theme.NEGATIVE)
        colors = _ZERO_COLOR + (hues - _ZERO_COLOR) * np.abs(values).clip(max=1)[..., None]
        colors[np.logical_not(legal)] = theme.CARD
        for sensor_indices, cells in self._columns:
            image = pygame.surfarray.make_surface(colors[:, sensor_indices].astype(np.uint8))
            image = pygame.transform.scale(image, cells.size)
            outline = direction * _CELL_WIDTH, 0, _CELL_WIDTH, cells.height
            pygame.draw.rect(image, theme.YELLOW, outline, 1)
            row_height = cells.height // len(sensor_indices)
            for row in np.flatnonzero(self._is_inert[sensor_indices]).tolist():
                image.fill(theme.CARD, (0, row * row_height, cells.width, row_height))
            image.set_colorkey(theme.CARD)  # so that "no effect" shows through
            surface.blit(image, cells)
