"""The timeline below the maze: the game's moves, its deaths, and the filter's labels."""

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame import Rect, Surface

from pacnet.recordings.trajectories import FilterLabel
from pacnet.rendering import theme
from pacnet.rendering.theme import Color, draw_text
from pacnet.ui.playback import SeekableSource
from pacnet.ui.replay import MoveReview, ReplaySource

_HEIGHT = 42
_HEIGHT_WITH_REVIEW = 84
_BAR_TOP = 24
_BAR_HEIGHT = 14
_MIN_POSITION_WIDTH = 230  # Legend entries are left out to reserve this for the move number.
_DROPPED_COLOR = (140, 144, 168)
_LABEL_LEGEND = (("■ dropped", _DROPPED_COLOR), ("■ blunder", theme.RED), ("■ kept", theme.GREEN))


def get_height(source: SeekableSource) -> int:
    """Return the height in pixels of the timeline for `source`."""
    if isinstance(source, ReplaySource) and source.is_filtered:
        return _HEIGHT_WITH_REVIEW
    return _HEIGHT


def get_bar_rect(area: Rect) -> Rect:
    """Return the bounds of the bar of a timeline that fills `area`."""
    return Rect(area.x, area.y + _BAR_TOP, area.width, _BAR_HEIGHT)


def get_move_span(source: SeekableSource) -> int:
    """Return the number of moves that the bar represents. It grows until the end is known."""
    return max(source.known_move_count, source.move_index, 1)


def _get_label_color(label: FilterLabel) -> Color:
    if label == FilterLabel.KEPT:
        return theme.GREEN
    if label == FilterLabel.BLUNDER:
        return theme.RED
    return _DROPPED_COLOR


def _draw_filter_labels(surface: Surface, bar: Rect, labels: NDArray[np.uint8]) -> None:
    """Color each pixel by the label of its first move, or as a blunder if any of its moves is."""
    move_count = len(labels)
    pixel_labels = labels[np.arange(bar.width) * move_count // bar.width]
    blunder_moves = np.flatnonzero(labels == FilterLabel.BLUNDER)
    pixel_labels[blunder_moves * bar.width // move_count] = FilterLabel.BLUNDER
    color_by_label = np.array([_get_label_color(label) for label in FilterLabel], np.uint8)
    image = pygame.surfarray.make_surface(color_by_label[pixel_labels][:, None])
    surface.blit(pygame.transform.scale(image, bar.size), bar)


def _format_total(count: int, source: SeekableSource) -> str:
    """Format `count`, with a `+` if the rest of the game may increase it."""
    return f"{count:,}" if source.is_complete else f"{count:,}+"


def _format_deaths(source: SeekableSource) -> str:
    death_count = len(source.fatal_moves)
    total = _format_total(death_count, source)
    if source.move_index in source.fatal_moves:
        return f"death {source.fatal_moves.index(source.move_index) + 1} of {total}"
    return f"{total} death" if death_count == 1 else f"{total} deaths"


def _draw_header(surface: Surface, area: Rect, source: SeekableSource) -> None:
    """Draw the move number on the left, and as much of the legend as fits on the right."""
    text = f"move {source.move_index:,} of {_format_total(get_move_span(source), source)}"
    legend = [(f"◆ {_format_deaths(source)}", theme.YELLOW)]
    if isinstance(source, ReplaySource):
        text = f"game {source.game_index + 1:,} of {source.game_count:,}, {text}"
        if source.is_filtered:
            legend.extend(_LABEL_LEGEND)
    right = area.right
    for entry, color in legend:
        if right > area.x + _MIN_POSITION_WIDTH:
            right = draw_text(surface, entry, 12, color, topright=(right, area.y + 6)).x - 8
    max_width = max(right - area.x, 1)
    draw_text(surface, text, 13, theme.GRAY, max_width=max_width, topleft=(area.x, area.y + 5))


def _draw_diamond(surface: Surface, color: Color, center: tuple[int, int], radius: int) -> None:
    x, y = center
    corners = (x - radius, y), (x, y - radius), (x + radius, y), (x, y + radius)
    pygame.draw.polygon(surface, color, corners)


def draw_timeline(
    surface: Surface, area: Rect, source: SeekableSource, review: MoveReview | None
) -> None:
    """Draw the timeline of `source` in `area`, with any `review` of the current move below it."""
    bar = get_bar_rect(area)
    move_span = get_move_span(source)
    surface.fill(theme.BORDER, bar)
    if isinstance(source, ReplaySource) and source.is_filtered:
        _draw_filter_labels(surface, bar, source.trajectory.filter_labels)
    _draw_header(surface, area, source)
    for move_index in source.fatal_moves:
        center = bar.x + bar.width * move_index // move_span, bar.centery
        _draw_diamond(surface, theme.BACKGROUND, center, radius=9)
        _draw_diamond(surface, theme.YELLOW, center, radius=6)
    cursor_x = bar.x + bar.width * source.move_index // move_span
    surface.fill(theme.WHITE, (cursor_x - 1, bar.y - 3, 3, bar.height + 6))
    if review:
        is_dropped = review.label > FilterLabel.BLUNDER
        color = theme.WHITE if is_dropped else _get_label_color(review.label)
        position = area.x, bar.y + 21
        draw_text(surface, review.reason, 14, color, max_width=area.width, topleft=position)
        draw_text(surface, review.advice, 14, max_width=area.width, topleft=(area.x, bar.y + 41))
