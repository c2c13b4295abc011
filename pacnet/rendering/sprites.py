"""The sprites of Pac-Man, ghosts, pellets and fruit.

Each is drawn in a square of 100 × 100 units at a high resolution, and then scaled down to `size`
pixels, which antialiases it. The returned surfaces are cached, so callers must not modify them.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import pygame
from pygame import Surface

from pacnet.engine.state import COLUMN_STEP, ROW_STEP, STOP
from pacnet.rendering import theme
from pacnet.rendering.theme import Color, Point

_RED = (240, 36, 50)
_GREEN = (70, 200, 80)
_BROWN = (200, 140, 80)
_ORANGE = (255, 160, 30)
_LIGHT_GREEN = (130, 220, 90)
FRUIT_COLORS = (_RED, _GREEN, _BROWN)

_FRUIT_BY_BOARD = (
    "cherries",
    "strawberry",
    "orange",
    "orange",
    "apple",
    "apple",
    "melon",
    "melon",
    "flagship",
    "flagship",
    "bell",
    "bell",
    "key",
)
FRUIT_BOARD_COUNT = len(_FRUIT_BY_BOARD)  # Later boards repeat the last fruit.
_ROUND_FRUIT_COLORS = {"orange": _ORANGE, "apple": _RED, "melon": _LIGHT_GREEN}

_CANVAS_UNITS = 100
_SUPERSAMPLING_FACTOR = 3
_ARC_SEGMENT_COUNT = 48
# Half-angles of Pac-Man's mouth, in degrees.
_MAX_CHEWING_ANGLE = 60  # Wider angles belong to the death animation.
_VANISHED_ANGLE = 180


class _Canvas:
    """A transparent, supersampled square whose coordinates run from 0 to 100."""

    def __init__(self, size: int, edge_color: Color) -> None:
        self._size = max(size, 1)
        side = max(self._size * _SUPERSAMPLING_FACTOR, _CANVAS_UNITS)
        self._pixels_per_unit = side / _CANVAS_UNITS
        self._surface = Surface((side, side), pygame.SRCALPHA, 32)
        self._surface.fill((*edge_color, 0))  # Scaling down blends the outline with this color.

    def _to_pixels(self, points: Sequence[Point]) -> list[Point]:
        return [(x * self._pixels_per_unit, y * self._pixels_per_unit) for x, y in points]

    def draw_ellipse(self, color: Color, center: Point, radius_x: float, radius_y: float) -> None:
        x, y = center
        corner, size = self._to_pixels([(x - radius_x, y - radius_y), (2 * radius_x, 2 * radius_y)])
        pygame.draw.ellipse(self._surface, color, (corner, size))

    def draw_circle(self, color: Color, center: Point, radius: float) -> None:
        self.draw_ellipse(color, center, radius, radius)

    def draw_polygon(self, color: Color, points: Sequence[Point]) -> None:
        pygame.draw.polygon(self._surface, color, self._to_pixels(points))

    def draw_polyline(self, color: Color, points: Sequence[Point], width: float) -> None:
        pixel_width = round(width * self._pixels_per_unit)
        pygame.draw.lines(self._surface, color, False, self._to_pixels(points), pixel_width)

    def to_sprite(self) -> Surface:
        return pygame.transform.smoothscale(self._surface, (self._size, self._size))


def _sample_arc(center: Point, radius: float, start: float, end: float) -> list[Point]:
    """Return points on a circular arc from the angle `start` to `end`, in radians."""
    x, y = center
    steps = range(_ARC_SEGMENT_COUNT + 1)
    angles = [start + (end - start) * step / _ARC_SEGMENT_COUNT for step in steps]
    return [(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in angles]


@lru_cache(maxsize=1024)
def render_disc(size: int, color: Color, outline_color: Color | None = None) -> Surface:
    """Render a filled circle, with an outline of about one pixel if `outline_color` is given."""
    outline_color = outline_color or color
    canvas = _Canvas(size, outline_color)
    canvas.draw_circle(outline_color, (50, 50), 50)
    canvas.draw_circle(color, (50, 50), max(50 - 110 / max(size, 1), 25))
    return canvas.to_sprite()


@lru_cache(maxsize=512)
def render_pacman(size: int, heading: int, mouth_angle: int) -> Surface:
    """Render Pac-Man. `mouth_angle` is half the opening in degrees; at 180 the sprite is empty."""
    canvas = _Canvas(size, theme.YELLOW)
    if mouth_angle < _VANISHED_ANGLE:
        facing = 0 if heading == STOP else math.atan2(ROW_STEP[heading], COLUMN_STEP[heading])
        opening = math.radians(mouth_angle)
        vertex_offset = 10 if mouth_angle <= _MAX_CHEWING_ANGLE else 0
        vertex = 50 - vertex_offset * math.cos(facing), 50 - vertex_offset * math.sin(facing)
        outline = _sample_arc((50, 50), 48, facing + opening, facing + math.tau - opening)
        canvas.draw_polygon(theme.YELLOW, [vertex, *outline])
    return canvas.to_sprite()


def _create_ghost_body(size: int, color: Color, animation_frame: int) -> _Canvas:
    canvas = _Canvas(size, color)
    head = _sample_arc((50, 48), 46, math.pi, math.tau)
    phase = math.pi * animation_frame
    wavy_edge = [
        (96 - 92 * step / 36, 90 + 7 * math.cos(math.tau * step / 12 + phase)) for step in range(37)
    ]
    canvas.draw_polygon(color, head + wavy_edge)
    return canvas


@lru_cache(maxsize=512)
def render_ghost(size: int, color: Color | None, direction: int, animation_frame: int) -> Surface:
    """Render a ghost that looks in `direction`, in `animation_frame` 0 or 1.

    If `color` is None, render an eaten ghost, which has only eyes.
    """
    if color is None:
        canvas = _Canvas(size, theme.WHITE)
    else:
        canvas = _create_ghost_body(size, color, animation_frame)
    dx = int(COLUMN_STEP[direction])
    dy = int(ROW_STEP[direction])
    for x in (31, 69):
        canvas.draw_ellipse(theme.WHITE, (x + 5 * dx, 42 + 6 * dy), 13, 16)
        canvas.draw_circle(theme.BLUE, (x + 11 * dx, 42 + 14 * dy), 7.5)
    return canvas.to_sprite()


@lru_cache(maxsize=64)
def render_frightened_ghost(size: int, is_flashing: bool, animation_frame: int) -> Surface:
    """Render a frightened ghost, which is white if `is_flashing` and otherwise blue."""
    body_color = theme.WHITE if is_flashing else theme.BLUE
    face_color = _RED if is_flashing else theme.PELLET
    canvas = _create_ghost_body(size, body_color, animation_frame)
    for x in (35, 65):
        canvas.draw_circle(face_color, (x, 40), 7)
    mouth = [(20 + 10 * step, 70 - 9 * (step % 2)) for step in range(7)]
    canvas.draw_polyline(face_color, mouth, width=5)
    return canvas.to_sprite()


def _draw_cherries(canvas: _Canvas) -> None:
    canvas.draw_polyline(_BROWN, [(28, 55), (50, 22), (82, 8), (68, 35), (68, 65)], width=6)
    for x, y in ((27, 64), (69, 75)):
        canvas.draw_circle(_RED, (x, y), 21)
        canvas.draw_circle(theme.WHITE, (x - 8, y - 5), 4)


def _draw_strawberry(canvas: _Canvas) -> None:
    top = _sample_arc((50, 48), 36, 0.8 * math.pi, 2.2 * math.pi)
    canvas.draw_polygon(_RED, [*top, (50, 98)])
    canvas.draw_polygon(_GREEN, [(22, 14), (50, 6), (78, 14), (60, 22), (50, 34), (40, 22)])
    for center in ((32, 44), (52, 48), (70, 42), (40, 64), (62, 64), (50, 80)):
        canvas.draw_circle(theme.WHITE, center, 3)


def _draw_round_fruit(canvas: _Canvas, color: Color) -> None:
    canvas.draw_ellipse(color, (50, 59), 40, 37)
    canvas.draw_polyline(_BROWN, [(48, 30), (52, 6)], width=6)
    canvas.draw_ellipse(_GREEN, (68, 15), 15, 7)
    canvas.draw_ellipse(theme.WHITE, (32, 48), 4, 7)


def _draw_flagship(canvas: _Canvas) -> None:
    canvas.draw_polygon(theme.BLUE, [(6, 18), (50, 50), (94, 18), (90, 55), (50, 78), (10, 55)])
    canvas.draw_polygon(theme.YELLOW, [(22, 36), (78, 36), (55, 62), (50, 98), (45, 62)])
    canvas.draw_polygon(_RED, [(24, 36), (50, 6), (76, 36)])


def _draw_bell(canvas: _Canvas) -> None:
    canvas.draw_circle(theme.WHITE, (50, 84), 12)
    top = _sample_arc((50, 38), 29, math.pi, math.tau)
    canvas.draw_polygon(theme.YELLOW, [*top, (92, 82), (8, 82)])


def _draw_key(canvas: _Canvas) -> None:
    canvas.draw_polyline(theme.WHITE, [(47, 35), (47, 96)], width=11)
    for y in (64, 84):
        canvas.draw_polyline(theme.WHITE, [(47, y), (68, y)], width=9)
    canvas.draw_ellipse(theme.POSITIVE, (48, 24), 27, 21)
    canvas.draw_ellipse(theme.BACKGROUND, (48, 18), 11, 5)


@lru_cache(maxsize=64)
def render_fruit(size: int, board: int) -> Surface:
    """Render the arcade's fruit for `board`, which counts from 1."""
    canvas = _Canvas(size, theme.BACKGROUND)
    fruit = _FRUIT_BY_BOARD[min(board, FRUIT_BOARD_COUNT) - 1]
    match fruit:
        case "cherries":
            _draw_cherries(canvas)
        case "strawberry":
            _draw_strawberry(canvas)
        case "flagship":
            _draw_flagship(canvas)
        case "bell":
            _draw_bell(canvas)
        case "key":
            _draw_key(canvas)
        case _:
            _draw_round_fruit(canvas, _ROUND_FRUIT_COLORS[fruit])
    return canvas.to_sprite()
