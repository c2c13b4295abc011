"""The color palette, and text rendering."""

from bisect import bisect_right
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import pygame
from pygame import Rect, Surface

type Color = tuple[int, int, int]
type Point = tuple[float, float]

BACKGROUND = (5, 5, 16)
CARD = (14, 15, 34)  # the background of cards, dialogs and diagrams
BORDER = (44, 48, 88)
ACCENT = (70, 110, 255)  # wall outlines and buttons
WALL = (11, 14, 52)
DOOR = (255, 170, 220)
PELLET = (255, 204, 170)
GHOSTS = ((255, 48, 48), (255, 160, 230), (40, 230, 240), (255, 170, 60))
GRAY = (176, 182, 212)
WHITE = (240, 242, 255)
YELLOW = (255, 226, 20)
BLUE = (40, 56, 255)
GREEN = (90, 225, 140)
RED = (255, 92, 92)
# Blue and orange remain distinguishable with color blindness.
POSITIVE = (70, 200, 255)
NEGATIVE = (255, 140, 50)

MIN_FONT_SIZE = 11  # pixels
ARROWS = "↑←↓→·"  # indexed by action


def blend_colors(start: Color, end: Color, fraction: float) -> Color:
    """Interpolate linearly from `start` (`fraction` 0) to `end` (`fraction` 1)."""
    red, green, blue = (round(a + (b - a) * fraction) for a, b in zip(start, end, strict=True))
    return red, green, blue


def get_signed_color(value: float) -> Color:
    """Return the color of a `value` from -1 to 1: the hue is its sign, the brightness its size."""
    hue = POSITIVE if value > 0 else NEGATIVE
    return blend_colors(CARD, hue, min(abs(value), 1))


def create_surface(size: tuple[int, int], color: Color = BACKGROUND) -> Surface:
    """Return an opaque surface filled with `color`. It needs no display."""
    surface = Surface(size, flags=0, depth=32)
    surface.fill(color)
    return surface


@lru_cache(maxsize=64)
def _load_font(size: int, bold: bool) -> pygame.font.Font:
    """Load Matplotlib's DejaVu Sans, which has arrows and is the same on every platform."""
    pygame.font.init()
    pygame.register_quit(_load_font.cache_clear)  # `pygame.quit` invalidates every open font.
    package = find_spec("matplotlib")
    font_directory = Path(str(package and package.origin)).parent / "mpl-data" / "fonts" / "ttf"
    path = font_directory / ("DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf")
    return pygame.font.Font(path if path.is_file() else None, size)


@lru_cache(maxsize=2048)
def render_text(text: str, size: int, color: Color = WHITE, bold: bool = False) -> Surface:
    """Return a cached image of one line of `text`, at no less than `MIN_FONT_SIZE`."""
    return _load_font(max(size, MIN_FONT_SIZE), bold).render(text, True, color)


@lru_cache(maxsize=256)
def _fit_text(text: str, size: int, bold: bool, max_width: int) -> tuple[str, int]:
    """Reduce `size` as far as `MIN_FONT_SIZE`, then truncate `text`, to fit `max_width`."""
    for smaller_size in range(size, MIN_FONT_SIZE - 1, -1):
        if _load_font(smaller_size, bold).size(text)[0] <= max_width:
            return text, smaller_size
    font = _load_font(MIN_FONT_SIZE, bold)
    length = bisect_right(
        range(1, len(text)), max_width, key=lambda end: font.size(f"{text[:end]}…")[0]
    )
    return f"{text[:length]}…", MIN_FONT_SIZE


def draw_text(
    surface: Surface,
    text: str,
    size: int,
    color: Color = WHITE,
    *,
    bold: bool = False,
    max_width: int | None = None,
    **anchor: Point,
) -> Rect:
    """Draw one line of text.

    Args:
        surface: The surface to draw on.
        text: The line.
        size: The font size in pixels.
        color: The text color.
        bold: Whether to use the bold font.
        max_width: The width in pixels to which longer text is shrunk, and then truncated.
        **anchor: The position, as an attribute of `Rect`, such as `midleft=(x, y)`.

    Returns:
        The bounds of the text on `surface`.
    """
    image = render_text(text, size, color, bold)
    if max_width and image.get_width() > max_width:
        fitted_text, fitted_size = _fit_text(text, size, bold, max_width)
        image = render_text(fitted_text, fitted_size, color, bold)
    bounds = image.get_rect(**anchor)
    surface.blit(image, bounds)
    return bounds
