"""The figure of an explanation: the sensors' effects, beside maps of the deaths."""

from collections import Counter
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from pacnet.analysis.ablation import Ablation
from pacnet.analysis.deaths import Death, count_deaths_by_tile
from pacnet.engine.level import DOOR, WALL, Level, Position
from pacnet.engine.state import COLUMN_STEP, ROW_STEP
from pacnet.rendering.figure_text import escape_text
from pacnet.stats import Estimate

_MAX_BARS = 20
_MIN_BAR_ROWS = 6  # so that a few bars are not drawn very thick
_MAX_MAZES = 4
_MAX_MAZE_COLUMNS = 2
_MAX_ARROWS = 30
_MAX_LEVEL_NAME_LENGTH = 30
_TITLE_WIDTH = 100  # characters
# A circle's area is proportional to its deaths, relative to the maximum but at least to this count.
_MIN_FULL_SCALE_DEATHS = 3
_MIN_RADIUS = 0.3  # tiles
_MAX_RADIUS = 0.9

_LOSS_COLOR = "#1f6fd0"
_GAIN_COLOR = "#e07b10"
_INSIGNIFICANT_COLOR = "0.8"
_DEATH_COLOR = "#d62728"
_ESCAPE_COLOR = "#0b7a4b"
_MAZE_COLORMAP = ListedColormap(["white", "#c9d1e6"])  # floor, wall


def _get_bar_color(change: Estimate) -> str:
    if not change.excludes_zero:
        return _INSIGNIFICANT_COLOR
    return _LOSS_COLOR if change.mean > 0 else _GAIN_COLOR


def _draw_changes(axes: Axes, changes: list[Estimate], label: str) -> None:
    colors = [_get_bar_color(change) for change in changes]
    means, margins = np.reshape(changes, (-1, 2)).T
    axes.barh(range(len(changes)), means, height=0.7, xerr=margins, color=colors)
    axes.axvline(0, color="0.3", linewidth=0.8)
    axes.xaxis.set_major_locator(MaxNLocator(3))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    axes.set_xlabel(label)
    axes.spines[["top", "right", "left"]].set_visible(False)
    if not changes:
        axes.set(xticks=[0], xlim=(0, 1))


def _draw_sensors(subfigure: SubFigure, ablation: Ablation) -> None:
    """Draw a row for each significant sensor. Deaths and stalls get a panel only if they change."""
    findings = dict(list(ablation.findings.items())[:_MAX_BARS])
    effects = findings.values()
    panels = {f"points lost\nper {ablation.trial}": [effect.loss for effect in effects]}
    optional_panels = {
        "extra deaths\nper board": [effect.extra_deaths for effect in effects],
        "extra stalls\nper board": [effect.extra_stalls for effect in effects],
    }
    for label, changes in optional_panels.items():
        if any(change.excludes_zero for change in changes):
            panels[label] = changes
    all_axes = subfigure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (label, changes) in zip(all_axes, panels.items(), strict=True):
        _draw_changes(axes, changes, label)
    all_axes[0].set_yticks(range(len(findings)), [escape_text(name) for name in findings])
    all_axes[0].set_ylim(max(len(findings), _MIN_BAR_ROWS) - 0.5, -0.7)
    subfigure.suptitle(
        f"Sensors with a significant effect: {len(ablation.findings)} of {len(ablation.effects)}"
    )
    subfigure.supxlabel("lines: 95% intervals; gray: not significant", fontsize="medium")


def _draw_death_counts(axes: Axes, level: Level, counts: Counter[Position]) -> None:
    is_wall = np.isin([list(row) for row in level.rows], (WALL, DOOR))
    axes.imshow(is_wall, cmap=_MAZE_COLORMAP, vmin=0, vmax=1)
    axes.set_axis_off()
    name = level.name[-_MAX_LEVEL_NAME_LENGTH:]
    axes.set_title(escape_text(f"{name}: {counts.total():,}"), size=8)
    full_scale_count = max([_MIN_FULL_SCALE_DEATHS, *counts.values()])
    for (row, column), count in counts.items():
        radius = max(_MAX_RADIUS * (count / full_scale_count) ** 0.5, _MIN_RADIUS)
        axes.add_patch(Circle((column, row), radius, color=_DEATH_COLOR, alpha=0.75, linewidth=0))


def _draw_escapes(axes: Axes, deaths: list[Death]) -> None:
    """Draw an arrow for each escape, and a dotted line from it to its death."""
    for death in deaths:
        if death.escape is None:
            continue
        row, column = death.escape.position
        death_row, death_column = death.position
        axes.plot(
            (column, death_column),
            (row, death_row),
            ":",
            color=_DEATH_COLOR,
            linewidth=0.8,
            alpha=0.6,
        )
        axes.arrow(
            column,
            row,
            dx=float(COLUMN_STEP[death.escape.way]),
            dy=float(ROW_STEP[death.escape.way]),
            width=0.16,
            head_length=0.6,
            color=_ESCAPE_COLOR,
            linewidth=0,
        )


def _draw_deaths(subfigure: SubFigure, deaths: list[Death], default_level: Level) -> None:
    maps = count_deaths_by_tile(deaths)[:_MAX_MAZES] or [(default_level, Counter())]
    row_count = 2 if len(maps) > _MAX_MAZE_COLUMNS else 1
    column_count = min(len(maps), _MAX_MAZE_COLUMNS)
    shows_escapes = len(deaths) <= _MAX_ARROWS
    for index, (level, counts) in enumerate(maps):
        axes = subfigure.add_subplot(row_count, column_count, index + 1)
        _draw_death_counts(axes, level, counts)
        if shows_escapes:
            _draw_escapes(axes, [death for death in deaths if death.level == level])
    title = f"Deaths: {len(deaths):,}"
    if len(maps) > 1:
        title += " (the mazes with the most)"
    legend = "red: deaths, by area"
    if shows_escapes:
        legend += "; green: the last escape"
    subfigure.suptitle(title)
    subfigure.supxlabel(legend if deaths else "", fontsize="medium")


def plot_explanation(
    ablation: Ablation, deaths: list[Death], default_level: Level, title: str
) -> Figure:
    """Plot an explanation.

    Args:
        ablation: The sensors' effects.
        deaths: The deaths to mark on their levels.
        default_level: The level to draw if there are no deaths.
        title: The figure's title.

    Returns:
        A new figure.
    """
    figure = Figure(figsize=(11.5, 5.6), dpi=110, layout="constrained")
    figure.suptitle(escape_text(fill(title, _TITLE_WIDTH)))
    grid = figure.add_gridspec(1, 2, width_ratios=(3, 2))
    _draw_sensors(figure.add_subfigure(grid[0]), ablation)
    _draw_deaths(figure.add_subfigure(grid[1]), deaths, default_level)
    return figure
