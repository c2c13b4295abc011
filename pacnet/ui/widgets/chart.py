"""The training monitor's learning curve, drawn with pygame because Matplotlib is too slow."""

from typing import NamedTuple

import numpy as np
import pygame
from numpy.typing import ArrayLike
from pygame import Rect, Surface

from pacnet.rendering import theme
from pacnet.rendering.theme import Color, draw_text
from pacnet.training import curves
from pacnet.training.state import TrainingState

_LEFT_MARGIN = 90
_TOP_MARGIN = 32
_BOTTOM_MARGIN = 42
_RIGHT_MARGIN = 20
_FONT_SIZE = 14


def _parse_color(text: str) -> Color:
    color = pygame.Color(text)
    return color.r, color.g, color.b


_BEST_COLOR = _parse_color(curves.BEST_COLOR)
_MEAN_COLOR = _parse_color(curves.MEAN_COLOR)
_VALIDATION_COLOR = _parse_color(curves.VALIDATION_COLOR)
_BAND_COLOR = theme.blend_colors(theme.BACKGROUND, _MEAN_COLOR, 0.3)


class _Axes(NamedTuple):
    """A panel's rectangle, and the ranges of steps and values that it spans."""

    rect: Rect
    last_step: int
    low: float
    high: float

    def to_pixels(self, steps: ArrayLike, values: ArrayLike) -> list[tuple[float, float]]:
        x = self.rect.x + np.divide(steps, self.last_step) * self.rect.width
        fractions = np.subtract(values, self.low) / (self.high - self.low)
        return list(zip(x, self.rect.bottom - fractions * self.rect.height, strict=True))


def _draw_axes(surface: Surface, axes: _Axes, unit: str) -> None:
    rect = axes.rect
    for value in curves.create_tick_locator(max_tick_count=4).tick_values(axes.low, axes.high):
        if axes.low <= value <= axes.high:
            ((_, y),) = axes.to_pixels([0], [value])
            pygame.draw.line(surface, theme.CARD, (rect.x, y), (rect.right, y), 2)
            draw_text(surface, f"{value:,.10g}", _FONT_SIZE, theme.GRAY, midright=(rect.x - 8, y))
    for step in curves.create_tick_locator(integer=True).tick_values(0, axes.last_step):
        if step <= axes.last_step:
            ((x, _),) = axes.to_pixels([step], [0])
            draw_text(surface, f"{step:,.0f}", _FONT_SIZE, theme.GRAY, midtop=(x, rect.bottom + 3))
    draw_text(surface, unit, _FONT_SIZE, midtop=(rect.centerx, rect.bottom + 21))


def _draw_line(surface: Surface, color: Color, points: list[tuple[float, float]]) -> None:
    if points:
        pygame.draw.lines(surface, color, False, [points[0], *points], 2)
        pygame.draw.circle(surface, color, points[-1], 3)


def _draw_scores(surface: Surface, axes: _Axes, plot: curves.StagePlot, label: str) -> None:
    _draw_axes(surface, axes, plot.unit)
    position = (axes.rect.x - 60, 6)
    draw_text(surface, f"{label}, 95% interval", _FONT_SIZE, _VALIDATION_COLOR, topleft=position)
    steps, *columns = plot.scores
    means, lows, highs = (axes.to_pixels(steps, column) for column in columns)
    for mean, low, high in zip(means, lows, highs, strict=True):
        pygame.draw.line(surface, theme.GRAY, low, high)
        pygame.draw.circle(surface, _VALIDATION_COLOR, mean, 4)
    _draw_line(surface, _VALIDATION_COLOR, means)


def _draw_fitness(surface: Surface, rect: Rect, plot: curves.StagePlot) -> None:
    generations, best, mean, deviation = plot.fitness
    limits = curves.get_axis_limits(best, mean - deviation, mean + deviation)
    axes = _Axes(rect, max(plot.step_count, 1), *limits)
    _draw_axes(surface, axes, plot.unit)
    label = draw_text(surface, "fitness:", _FONT_SIZE, topleft=(rect.x - 60, 6))
    for text, color in (("best", _BEST_COLOR), ("mean ± deviation", _MEAN_COLOR)):
        label = draw_text(surface, text, _FONT_SIZE, color, topleft=(label.right + 10, 6))
    if len(generations) > 1:
        lower_edge = axes.to_pixels(generations, mean - deviation)
        upper_edge = axes.to_pixels(generations, mean + deviation)
        pygame.draw.polygon(surface, _BAND_COLOR, lower_edge + upper_edge[::-1])
    _draw_line(surface, _MEAN_COLOR, axes.to_pixels(generations, mean))
    _draw_line(surface, _BEST_COLOR, axes.to_pixels(generations, best))


def render_chart(state: TrainingState, size: tuple[int, int]) -> Surface:
    """Draw the genomes' fitness, if there are generations, and each stage's validated scores."""
    surface = theme.create_surface(size)
    stage_plots = curves.get_stage_plots(state)
    has_fitness = stage_plots[0].unit == "generation"
    panel_count = len(stage_plots) + has_fitness
    panel_width = (size[0] - _RIGHT_MARGIN) // panel_count
    height = size[1] - _TOP_MARGIN - _BOTTOM_MARGIN
    rects = [
        Rect(index * panel_width + _LEFT_MARGIN, _TOP_MARGIN, panel_width - _LEFT_MARGIN, height)
        for index in range(panel_count)
    ]
    if has_fitness:
        _draw_fitness(surface, rects.pop(0), stage_plots[0])
    limits = curves.get_axis_limits(*(plot.scores[1:] for plot in stage_plots))
    for rect, plot in zip(rects, stage_plots, strict=True):
        axes = _Axes(rect, max(plot.step_count, 1), *limits)
        _draw_scores(surface, axes, plot, curves.get_score_label(state))
    return surface
