"""Buttons, in a grid or in a modal dialog."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pygame
from pygame import Rect, Surface
from pygame.event import Event

from pacnet.rendering import theme
from pacnet.rendering.theme import draw_text
from pacnet.ui.window import is_left_click

_GAP = 5
_DIALOG_ROW_HEIGHT = 40
_DIALOG_COLUMN_WIDTH = 160
_MAX_DIALOG_COLUMNS = 6
_BACKDROP_MULTIPLIER = (90, 90, 90)  # out of 255; darkens the window behind a dialog
_SHORTCUT_MODIFIERS = pygame.KMOD_CTRL | pygame.KMOD_META


class Button(NamedTuple):
    """A labeled action."""

    label: str
    on_press: Callable[[], object]
    shortcut: str = ""  # such as "A", "Delete" or "Ctrl+Z"
    is_active: bool = False  # whether it is highlighted
    hint: str = ""  # shown in a dialog while the mouse is over the button


class Dialog(NamedTuple):
    """The contents of a modal dialog."""

    title: str
    buttons: Sequence[Button]


def format_shortcut(event: Event) -> str:
    """Return the key press `event` in the format of `Button.shortcut`. Command counts as Ctrl."""
    key_name = pygame.key.name(event.key).capitalize()
    return f"Ctrl+{key_name}" if event.mod & _SHORTCUT_MODIFIERS else key_name


class ButtonGroup:
    """Draws buttons, and maps events to the buttons that it drew last.

    Attributes:
        layout: The bounds of each of those buttons, and the button.
    """

    def __init__(self) -> None:
        self.layout: list[tuple[Rect, Button]] = []

    def find_button(self, point: tuple[int, int]) -> Button | None:
        """Return the button at `point`, if any."""
        return next((button for bounds, button in self.layout if bounds.collidepoint(point)), None)

    def find_pressed_button(self, event: Event) -> Button | None:
        """Return the button that `event` presses by click or by shortcut, if any."""
        if event.type == pygame.KEYDOWN:
            shortcut = format_shortcut(event)
            return next((button for _, button in self.layout if button.shortcut == shortcut), None)
        return self.find_button(event.pos) if is_left_click(event) else None

    def draw(
        self,
        surface: Surface,
        area: Rect,
        buttons: Sequence[Button],
        column_count: int,
        mouse_position: tuple[int, int],
    ) -> None:
        """Draw `buttons` in a grid of `column_count` columns that fills `area`."""
        width = (area.width + _GAP) / column_count
        height = (area.height + _GAP) / math.ceil(len(buttons) / column_count)
        self.layout = []
        for index, button in enumerate(buttons):
            row, column = divmod(index, column_count)
            bounds = Rect(area.x + column * width, area.y + row * height, width, height)
            bounds.size = bounds.width - _GAP, bounds.height - _GAP
            _draw_button(surface, bounds, button, is_hovered=bounds.collidepoint(mouse_position))
            self.layout.append((bounds, button))

    def draw_dialog(
        self, surface: Surface, dialog: Dialog, mouse_position: tuple[int, int]
    ) -> None:
        """Draw `dialog` over the darkened `surface`, with the hovered button's hint below it."""
        surface.fill(_BACKDROP_MULTIPLIER, special_flags=pygame.BLEND_RGB_MULT)
        column_count = min(len(dialog.buttons), _MAX_DIALOG_COLUMNS)
        row_count = math.ceil(len(dialog.buttons) / column_count)
        grid = Rect(0, 0, column_count * _DIALOG_COLUMN_WIDTH, row_count * _DIALOG_ROW_HEIGHT)
        grid = grid.clip(Rect(0, 0, surface.get_width() - 60, surface.get_height() - 110))
        grid.center = surface.get_rect().center
        box = grid.inflate(40, 96)
        pygame.draw.rect(surface, theme.CARD, box, border_radius=10)
        pygame.draw.rect(surface, theme.ACCENT, box, width=2, border_radius=10)
        position = grid.x, grid.y - 14
        draw_text(surface, dialog.title, 16, bold=True, max_width=grid.width, bottomleft=position)
        self.draw(surface, grid, dialog.buttons, column_count, mouse_position)
        if hovered := self.find_button(mouse_position):
            position = grid.x, grid.bottom + 14
            draw_text(surface, hovered.hint, 13, max_width=grid.width, topleft=position)


def _draw_button(surface: Surface, bounds: Rect, button: Button, is_hovered: bool) -> None:
    color = theme.blend_colors(theme.CARD, theme.ACCENT, 0.5 if button.is_active else 0.14)
    pygame.draw.rect(surface, color, bounds, border_radius=6)
    if is_hovered:
        pygame.draw.rect(surface, theme.WHITE, bounds, width=1, border_radius=6)
    x, y = bounds.center
    if button.shortcut:
        draw_text(surface, button.shortcut, 11, theme.GRAY, midtop=(x, y + 2))
        y -= 7
    draw_text(surface, button.label, 13, max_width=bounds.width - 8, center=(x, y))
