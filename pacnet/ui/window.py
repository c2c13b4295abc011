"""Display detection, and the event loop that runs a window."""

import os
import sys
from typing import Protocol

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame import Surface
from pygame.event import Event

from pacnet.errors import PacnetError
from pacnet.rendering import theme

FRAMES_PER_SECOND = 60
WINDOW_SIZE = 1280, 840
_MIN_LAYOUT_WIDTH = 640
_MIN_LAYOUT_HEIGHT = 480
_DESKTOP_RESERVED_HEIGHT = 60  # for the title bar and the task bar
_MAX_FRAME_SECONDS = 0.1  # After a slower frame, the game continues without skipping ahead.
_HEADLESS_DRIVERS = ("dummy", "offscreen", "evdev")  # SDL falls back on these without a display.
_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")
_DEFAULT_ALTERNATIVE = "`pacnet play --save FILE.gif` renders a game without one"

# Otherwise SDL turns SIGTERM into a close event.
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")


def sanitize_text(text: str) -> str:
    """Replace the surrogates that stand for a file name's undecodable bytes, which SDL rejects."""
    return text.encode(errors="replace").decode()


def has_display() -> bool:
    """Return whether there is a display. Any driver that `SDL_VIDEODRIVER` names counts as one."""
    needs_variable = sys.platform not in ("win32", "darwin")
    if needs_variable and not any(os.environ.get(name) for name in _DISPLAY_VARIABLES):
        return False
    try:
        # It stays initialized, because an X server may reset when its last client disconnects.
        pygame.display.init()
    except pygame.error:
        return False
    if os.environ.get("SDL_VIDEODRIVER"):
        return True
    return pygame.display.get_driver() not in _HEADLESS_DRIVERS


def require_display(alternative: str = _DEFAULT_ALTERNATIVE) -> None:
    """Raise a `PacnetError` that suggests `alternative` if there is no display."""
    if not has_display():
        raise PacnetError(f"there is no display to open a window on; {alternative}")


def is_quit_event(event: Event) -> bool:
    """Return whether `event` is the close button, Q or Escape."""
    if event.type == pygame.KEYDOWN:
        return event.key in (pygame.K_q, pygame.K_ESCAPE)
    return event.type == pygame.QUIT


def is_left_click(event: Event) -> bool:
    """Return whether `event` is a press of the left mouse button."""
    return event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT


def _open_window(title: str, size: tuple[int, int]) -> None:
    require_display()
    pygame.display.init()
    desktop_width, desktop_height = pygame.display.get_desktop_sizes()[0]
    width = min(size[0], desktop_width)
    height = min(size[1], desktop_height - _DESKTOP_RESERVED_HEIGHT)
    pygame.display.set_caption(sanitize_text(title))
    pygame.display.set_mode((width, height), pygame.RESIZABLE)


def _get_screen() -> Surface:
    screen = pygame.display.get_surface()
    if screen is None:
        raise PacnetError("the window is closed")
    return screen


def _draw_scaled_to_fit(screen: Surface, image: Surface) -> None:
    bounds = image.get_rect().fit(screen.get_rect())
    screen.fill(theme.BACKGROUND)
    screen.blit(pygame.transform.smoothscale(image, bounds.size), bounds)


class ImageWindow:
    """A window that shows RGB arrays. It opens with the first one.

    Args:
        title: The window's title.
        fps: The maximum number of images per second, or 0 for no limit.

    Attributes:
        closed: Whether `close` was called or the user closed the window.
    """

    def __init__(self, title: str = "pacnet", fps: float = 0) -> None:
        self.closed = False
        self._title = title
        self._fps = fps
        self._clock = pygame.time.Clock()
        self._was_opened = False

    def show(self, rgb: NDArray[np.uint8]) -> bool:
        """Show `rgb` [row, column, channel], and return whether the window is still open."""
        if self.closed:
            return False
        size = rgb.shape[1], rgb.shape[0]
        # All instances share SDL's one window, so another instance may have closed it.
        if not self._was_opened or pygame.display.get_surface() is None:
            _open_window(self._title, size)
            self._was_opened = True
        if any(is_quit_event(event) for event in pygame.event.get()):
            self.close()
            return False
        _draw_scaled_to_fit(_get_screen(), pygame.image.frombytes(rgb.tobytes(), size, "RGB"))
        pygame.display.flip()
        self._clock.tick(self._fps)
        return True

    def close(self) -> None:
        """Close the window. Further calls have no effect."""
        if self._was_opened and not self.closed:
            pygame.display.quit()
        self.closed = True


class App(Protocol):
    """The contents of a window, which closes when `is_running` becomes false."""

    is_running: bool

    def handle_event(self, event: Event) -> None:
        """Respond to one keyboard, mouse or window event."""

    def update(self, seconds: float) -> None:
        """Advance by the `seconds` that have elapsed since the previous frame."""

    def draw(self, surface: Surface) -> None:
        """Draw one frame on the whole of `surface`."""


def _draw_frame(app: App, screen: Surface) -> None:
    """Draw `app` on `screen`, cropped if `screen` is too small for the layout."""
    width = max(screen.get_width(), _MIN_LAYOUT_WIDTH)
    height = max(screen.get_height(), _MIN_LAYOUT_HEIGHT)
    if (width, height) == screen.get_size():
        app.draw(screen)
    else:
        frame = theme.create_surface((width, height))
        app.draw(frame)
        screen.blit(frame, (0, 0))


def run_app(app: App, title: str) -> None:
    """Open a resizable window with `title`, and run `app` in it until it stops."""
    require_display()
    # The first frame compiles kernels, which would leave an open window unresponsive.
    app.draw(theme.create_surface(WINDOW_SIZE))
    _open_window(title, WINDOW_SIZE)
    try:
        pygame.key.set_repeat(300, 40)  # delay and interval, in milliseconds
        clock = pygame.time.Clock()
        while app.is_running:
            _draw_frame(app, _get_screen())
            pygame.display.flip()
            seconds = min(clock.tick(FRAMES_PER_SECOND) / 1000, _MAX_FRAME_SECONDS)
            for event in pygame.event.get():
                app.handle_event(event)
            if app.is_running:
                app.update(seconds)
    finally:
        pygame.display.quit()
