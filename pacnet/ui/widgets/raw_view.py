"""The raw sensor planes as two images: the tiles near Pac-Man, and a coarse map of the maze."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame import Rect, Surface

from pacnet.nn.arrays import Float32Array
from pacnet.rendering import theme
from pacnet.rendering.theme import Color, draw_text
from pacnet.sensors.planes import PLANES, list_cell_names

_TITLE_HEIGHT = 18
_GAP = 8
# The number of cells along a side of each image.
_NEAR_CELL_COUNT = max(plane.side_length for plane in PLANES.values())
_FAR_CELL_COUNT = PLANES["far_dots"].side_length
_FAR_SCALE = 0.7  # the side of the far image, relative to that of the near image


class _MarkerStyle(NamedTuple):
    """The appearance of a plane's cells."""

    color: Color
    width: float  # in cells; a marker of width 1 is a square, and a smaller one is a circle


class _Marker(NamedTuple):
    """The shape that shows one cell's value."""

    plane_index: int  # the drawing order
    color: Color
    bounds: Rect
    border_radius: int


_GHOST_PLANE_NAMES = list(PLANES)[-len(theme.GHOSTS) :]
_STYLE_BY_PLANE = {
    "paths": _MarkerStyle(theme.BORDER, 1.0),
    "dots": _MarkerStyle(theme.PELLET, 0.3),
    "powers": _MarkerStyle(theme.PELLET, 0.7),
    "hunters": _MarkerStyle(theme.RED, 0.95),
    "hunters_next": _MarkerStyle(theme.RED, 0.5),
    "prey": _MarkerStyle(theme.ACCENT, 0.95),
    "far_dots": _MarkerStyle(theme.blend_colors(theme.CARD, theme.PELLET, 0.4), 1.0),
    "far_powers": _MarkerStyle(theme.WHITE, 0.25),
    "far_fruit": _MarkerStyle(theme.GREEN, 0.3),
    "far_fruit_age": _MarkerStyle(theme.GRAY, 0.2),
    "far_prey": _MarkerStyle(theme.ACCENT, 0.3),
} | {
    name: _MarkerStyle(color, 0.3)
    for name, color in zip(_GHOST_PLANE_NAMES, theme.GHOSTS, strict=True)
}
# The planes that share a cell have different offsets in it, so that each can be clicked.
_PLANE_OFFSETS = np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)]) / 3  # in cells


class RawView:
    """Draws an agent's raw cells, rotated so that the direction being scored points up.

    Args:
        sensors: The names of all the agent's sensors.
        area: The largest area that the images may cover.

    Attributes:
        area: The area that they do cover.
        positions: By sensor index, the (x, y) of each raw cell.
    """

    def __init__(self, sensors: Sequence[str], area: Rect) -> None:
        self._lay_out_images(area)
        bottom = self._near_rect.union(self._far_rect).bottom
        self.area = Rect(area.topleft, (area.width, bottom - area.y))
        self.positions: dict[int, NDArray[np.float64]] = {}
        self._markers: dict[int, _Marker] = {}
        index_by_name = {name: index for index, name in enumerate(sensors)}
        for plane_index, plane_name in enumerate(PLANES):
            self._lay_out_plane(plane_index, plane_name, index_by_name)

    def _lay_out_images(self, area: Rect) -> None:
        """Put the far image below or beside the near one, whichever makes them larger."""
        vertical_side = min(area.width, (area.height - 2 * _TITLE_HEIGHT) / (1 + _FAR_SCALE))
        horizontal_side = min((area.width - _GAP) / (1 + _FAR_SCALE), area.height - _TITLE_HEIGHT)
        near_cell_size = max(int(max(vertical_side, horizontal_side) / _NEAR_CELL_COUNT), 1)
        near_side = near_cell_size * _NEAR_CELL_COUNT
        far_side = int(_FAR_SCALE * near_side) // _FAR_CELL_COUNT * _FAR_CELL_COUNT
        near = Rect(area.centerx - near_side // 2, area.y + _TITLE_HEIGHT, near_side, near_side)
        far = Rect(area.centerx - far_side // 2, near.bottom + _TITLE_HEIGHT, far_side, far_side)
        if horizontal_side > vertical_side:
            near.left = area.left
            far.topleft = near.right + _GAP, near.top
        self._near_rect = near
        self._far_rect = far

    def _lay_out_plane(
        self, plane_index: int, plane_name: str, index_by_name: dict[str, int]
    ) -> None:
        """Add a position and a marker for each cell of the plane that is in `index_by_name`."""
        plane = PLANES[plane_name]
        style = _STYLE_BY_PLANE[plane_name]
        is_far = plane_name.startswith("far_")
        image_rect = self._far_rect if is_far else self._near_rect
        cell_size = image_rect.width / (_FAR_CELL_COUNT if is_far else _NEAR_CELL_COUNT)
        marker_size = cell_size * style.width
        border_radius = 0 if style.width == 1 else int(cell_size)
        plane_offset = cell_size * _PLANE_OFFSETS[plane_index % len(_PLANE_OFFSETS)]
        for cell_index, cell_name in enumerate(list_cell_names(plane_name)):
            if cell_name not in index_by_name:
                continue
            sensor_index = index_by_name[cell_name]
            row, column = divmod(cell_index, plane.side_length)
            cell_center = image_rect.center + cell_size * (np.array([column, row]) - plane.radius)
            position = cell_center + plane_offset
            marker_center = position if is_far and style.width < 1 else cell_center
            bounds = Rect(marker_center - marker_size / 2 + 0.5, (marker_size, marker_size))
            self.positions[sensor_index] = position
            self._markers[sensor_index] = _Marker(plane_index, style.color, bounds, border_radius)

    def draw(self, surface: Surface, values: Float32Array, arrow: str) -> None:
        """Draw the sensor `values` of the direction whose symbol is `arrow`."""
        surface.fill(theme.CARD, self.area)
        for rect, title in ((self._near_rect, f"near, {arrow} is up"), (self._far_rect, "far")):
            surface.fill(theme.BACKGROUND, rect)
            draw_text(surface, title, 12, theme.GRAY, midbottom=(rect.centerx, rect.y - 2))
        indices = [index for index in np.flatnonzero(values).tolist() if index in self._markers]
        for index in sorted(indices, key=lambda index: self._markers[index].plane_index):
            marker = self._markers[index]
            brightness = min(0.3 + float(values[index]), 1)
            color = theme.blend_colors(theme.BACKGROUND, marker.color, brightness)
            pygame.draw.rect(surface, color, marker.bounds, border_radius=marker.border_radius)
        pacman_radius = self._near_rect.width / _NEAR_CELL_COUNT / 2
        for rect in (self._near_rect, self._far_rect):
            pygame.draw.circle(surface, theme.YELLOW, rect.center, pacman_radius)
            pygame.draw.rect(surface, theme.BORDER, rect.inflate(2, 2), width=1)
