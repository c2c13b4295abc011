"""The footer of every window: a status line above the key hints."""

from pygame import Rect, Surface

from pacnet.rendering import theme
from pacnet.ui.playback import KeyHints
from pacnet.ui.window import sanitize_text

MARGIN = 10  # around a window's contents, and between its parts
STATUS_SEPARATOR = "  ·  "
_HEIGHT = 46
_LINE_HEIGHT = 18
_FONT_SIZE = 13
_HINT_GAP = 14
_MIN_ONE_LINE_WIDTH = 1000  # In a narrower window, the key hints may need a second line.


def get_content_area(surface: Surface) -> Rect:
    """Return the part of `surface` that is above the footer."""
    area = Rect(0, 0, surface.get_width(), surface.get_height() - _HEIGHT)
    if area.width < _MIN_ONE_LINE_WIDTH:
        area.height -= _LINE_HEIGHT
    return area


def draw_footer(surface: Surface, status: str, key_hints: KeyHints) -> None:
    """Draw the `status` line, and below it the `key_hints`, which wrap."""
    area = get_content_area(surface).inflate(-2 * MARGIN, 0)
    x = area.x
    y = area.bottom + 2
    theme.draw_text(
        surface, sanitize_text(status), _FONT_SIZE, max_width=area.width, topleft=(x, y)
    )
    y += _LINE_HEIGHT + 2
    for key, action in key_hints:
        key_image = theme.render_text(key, _FONT_SIZE, theme.YELLOW, bold=True)
        action_image = theme.render_text(f" {action}", _FONT_SIZE, theme.GRAY)
        if x + key_image.get_width() + action_image.get_width() > area.right:
            x = area.x
            y += _LINE_HEIGHT
        x = surface.blit(key_image, (x, y)).right
        x = surface.blit(action_image, (x, y)).right + _HINT_GAP
