"""The learning curves of groups of trainings, beside their agents' test scores."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, StrMethodFormatter
from matplotlib.typing import ColorType

from pacnet.analysis.groups import RunGroup, format_settings, group_by
from pacnet.engine.arena import Arena
from pacnet.evaluation.evaluate import format_arena, reset_prices
from pacnet.formatting import format_count
from pacnet.rendering.figure_text import escape_text

_PANEL_WIDTH = 8.0  # inches
_PANEL_HEIGHT = 3.8  # inches
_LEGEND_ROW_HEIGHT = 0.22  # inches
_OVERVIEW_SIZE = (11.0, 6.0)  # inches
_DPI = 120
_MAX_PANELS = 3
_MAX_LEGEND_ENTRIES = 10  # the length of Matplotlib's color cycle
_MAX_LEGEND_COLUMNS = 3
_LEGEND_WIDTH = 110  # characters
_LEGEND_ENTRY_PADDING = 22  # characters, for an entry's line and seed count
_MAX_TICK_LABELS = 30
_TICK_LABEL_WIDTH = 45  # characters
_SCORE_FORMAT = "{x:,.10g}"


def _draw_curves(axes: Axes, groups: Sequence[RunGroup], colors: Sequence[ColorType]) -> None:
    run_count = sum(len(group.runs) for group in groups)
    band_alpha = max(0.2 / math.sqrt(run_count), 0.02)
    for group, color in zip(groups, colors, strict=True):
        for moves, scores, lows, highs in group.curves:
            axes.plot(moves, scores, "o-", color=color, linewidth=1, markersize=3)
            axes.fill_between(moves, lows, highs, facecolor=color, alpha=band_alpha)
    quantities = {"fitness" if group.runs[0].settings["fitness"] else "score" for group in groups}
    axes.set_xlabel("simulated moves (a line for each seed, with its 95% band)")
    axes.set_ylabel(f"validation {' or '.join(sorted(quantities))}")
    axes.update_datalim([(0, 0)])
    axes.autoscale()
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(StrMethodFormatter(_SCORE_FORMAT))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)


def _draw_test_scores(
    axes: Axes, groups: Sequence[RunGroup], colors: Sequence[ColorType], *, horizontal: bool
) -> None:
    """Draw a dot for each seed, and a line for the 95% interval of each group's mean."""
    for index, (group, color) in enumerate(zip(groups, colors, strict=True)):
        for scores, style in ((group.scores, "o"), (group.estimate.bounds, "-")):
            positions = np.full(len(scores), index)
            x_values = scores if horizontal else positions
            y_values = positions if horizontal else scores
            axes.plot(x_values, y_values, style, color=color, alpha=0.7, markersize=3.5)
    axes.update_datalim([(0, 0)])
    axes.autoscale()
    score_axis = axes.xaxis if horizontal else axes.yaxis
    score_axis.set_major_formatter(StrMethodFormatter(_SCORE_FORMAT))
    score_axis.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def _get_panel_key(group: RunGroup) -> tuple[Arena, str | None]:
    """Return the training game and fitness function, which set the scale of validation scores."""
    run = group.runs[0]
    return reset_prices(run.state.settings.arena), run.settings["fitness"]


def _count_legend_columns(groups: Sequence[RunGroup]) -> int:
    entry_width = max(len(group.label) for group in groups) + _LEGEND_ENTRY_PADDING
    return max(min(_LEGEND_WIDTH // entry_width, _MAX_LEGEND_COLUMNS), 1)


def _draw_panel(subfigure: SubFigure, groups: Sequence[RunGroup]) -> None:
    """Draw groups that have the same training game and fitness function."""
    first_run = groups[0].runs[0]
    arena = first_run.state.settings.arena
    is_same_game = reset_prices(arena) == reset_prices(groups[0].evaluations[0].arena)
    is_same_scale = is_same_game and not first_run.settings["fitness"]
    curve_axes, test_axes = subfigure.subplots(1, 2, sharey=is_same_scale, width_ratios=(5, 1))
    colors = [f"C{index}" for index in range(len(groups))]
    _draw_curves(curve_axes, groups, colors)
    _draw_test_scores(test_axes, groups, colors, horizontal=False)
    test_games = "unseen games" if is_same_game else "the table's game"
    test_axes.set(
        xlabel=f"final agents on\n{test_games}", xticks=[], xlim=(-0.7, len(groups) - 0.3)
    )
    subfigure.suptitle(escape_text(textwrap.fill(format_arena(arena), 80)), fontsize="medium")
    labels = [f"{group.label} ({format_count(len(group.runs), 'seed')})" for group in groups]
    subfigure.legend(
        [Line2D([], [], color=color) for color in colors],
        [escape_text(textwrap.fill(label, 100)) for label in labels],
        loc="outside lower center",
        ncols=_count_legend_columns(groups),
        frameon=False,
        fontsize=9,
    )


def _draw_overview(groups: Sequence[RunGroup]) -> Figure:
    """Draw all groups in a figure of fixed size. The rows of test scores serve as the legend."""
    figure = Figure(figsize=_OVERVIEW_SIZE, dpi=_DPI, layout="constrained")
    curve_axes, test_axes = figure.subplots(1, 2, width_ratios=(3, 2))
    colors = [colormaps["turbo"](fraction) for fraction in np.linspace(0.05, 0.95, len(groups))]
    _draw_curves(curve_axes, groups, colors)
    _draw_test_scores(test_axes, groups, colors, horizontal=True)
    labels = [textwrap.fill(format_settings(group.settings), _TICK_LABEL_WIDTH) for group in groups]
    line_count = max(label.count("\n") + 1 for label in labels)
    stride = math.ceil(len(groups) * line_count / _MAX_TICK_LABELS)
    tick_labels = [escape_text(label) for label in labels[::stride]]
    test_axes.set_yticks(range(0, len(groups), stride), tick_labels, fontsize=9)
    test_axes.set(xlabel="final agents on unseen games, 95%", ylim=(len(groups), -1))
    test_axes.xaxis.set_major_locator(MaxNLocator(4))
    arenas = {reset_prices(group.evaluations[0].arena) for group in groups}
    title = format_arena(groups[0].evaluations[0].arena)
    if len(arenas) > 1:
        title = f"{len(arenas)} different games, each scored under its own level and rules"
    figure.suptitle(escape_text(textwrap.fill(title, 110)), fontsize="medium")
    return figure


def plot_comparison(groups: Sequence[RunGroup]) -> Figure:
    """Plot a comparison.

    Args:
        groups: The groups to plot, in the order of their settings.

    Returns:
        A panel for each training game and fitness function, or one overview if there are too many
        panels or legend entries to read.
    """
    panels = group_by(groups, _get_panel_key)
    if len(panels) > _MAX_PANELS or max(map(len, panels)) > _MAX_LEGEND_ENTRIES:
        return _draw_overview(groups)
    heights = []
    for panel in panels:
        legend_row_count = math.ceil(len(panel) / _count_legend_columns(panel))
        heights.append(_PANEL_HEIGHT + _LEGEND_ROW_HEIGHT * legend_row_count)
    figure = Figure(figsize=(_PANEL_WIDTH, sum(heights)), dpi=_DPI, layout="constrained")
    grid = figure.add_gridspec(len(panels), height_ratios=heights)
    for row, panel in enumerate(panels):
        _draw_panel(figure.add_subfigure(grid[row]), panel)
    return figure
