"""The learning curve of a training: validated scores and death rates, and the genomes' fitness."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator
from numpy.typing import NDArray

from pacnet.evaluation.measurement import IntervalEstimate, format_number
from pacnet.rendering.figure_output import save_figure
from pacnet.storage.atomic import PathLike
from pacnet.storage.output import Output
from pacnet.training.metrics import ValidationEntry
from pacnet.training.stage_selection import build_stages
from pacnet.training.state import TrainingState

type Series = NDArray[np.float64]  # [column, point]

BEST_COLOR = "#30a060"
MEAN_COLOR = "#2f80e0"
VALIDATION_COLOR = "#e07b10"
_MAX_POINTS = 500
_ROW_HEIGHTS = {"score": 2, "deaths": 1.5, "fitness": 1}
_DEATH_RATE_TICKS = (0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)


class StagePlot(NamedTuple):
    """The measurements of one stage, by generation or round."""

    unit: str
    step_count: int
    scores: Series  # columns: step, mean, low, high
    deaths_per_board: Series  # the same columns
    fitness: Series  # columns: generation, best, mean, standard deviation


def _to_series(points: Iterable[tuple[int, IntervalEstimate | None]]) -> Series:
    """Of several validations of one step, keep the last, which has the most recent games."""
    estimates = {step: estimate for step, estimate in points if estimate}
    return np.reshape([(step, *estimates[step]) for step in sorted(estimates)], (-1, 4)).T


def get_stage_plots(state: TrainingState) -> list[StagePlot]:
    """Return the data of each stage that has begun. Each starts at its predecessor's result."""
    plots = []
    entries: list[ValidationEntry] = []
    for stage, step_count in zip(build_stages(state.settings), state.step_counts, strict=False):
        entries = [entry._replace(step=0) for entry in entries[-1:]]
        entries += [entry for entry in state.log.entries if entry.stage == stage.name]
        rows = []
        if stage.unit == "generation":
            rows = [
                (entry.generation, entry.best, entry.mean, entry.spread)
                for entry in state.log.generations
                if not entry.projected
            ]
            # Subsample from the end, so that the latest generation is always plotted.
            stride = 1 + len(rows) // _MAX_POINTS
            rows = rows[::-stride][::-1]
        plot = StagePlot(
            unit=stage.unit,
            step_count=step_count,
            scores=_to_series((entry.step, entry.score_estimate) for entry in entries),
            deaths_per_board=_to_series((entry.step, entry.deaths_estimate) for entry in entries),
            fitness=np.reshape(rows, (-1, 4)).T,
        )
        plots.append(plot)
    return plots[1:] if state.settings.teaches else plots  # online training has no generations


def get_axis_limits(*values: NDArray[np.float64]) -> tuple[float, float]:
    """Return limits that include zero and all `values`, with a little padding."""
    all_values = np.concatenate([[0], *(array.ravel() for array in values)])
    padding = 0.05 * float(np.ptp(all_values)) or 1.0
    return float(all_values.min()) - padding, float(all_values.max()) + padding


def create_tick_locator(integer: bool = False, max_tick_count: int = 6) -> MaxNLocator:
    """Return a locator of round ticks, which are integers if `integer` is set."""
    return MaxNLocator(max_tick_count, steps=[1, 2, 5, 10], integer=integer)


def get_score_label(state: TrainingState) -> str:
    """Return the axis label of the validations."""
    return "mean fitness" if state.fitness_fingerprint else "mean score"


def _plot_estimates(axes: Axes, series: Series) -> None:
    steps, means, lows, highs = series
    axes.errorbar(
        steps,
        means,
        (means - lows, highs - means),
        fmt="o-",
        color=VALIDATION_COLOR,
        markersize=4,
        elinewidth=0.8,
        capsize=2,
        label="validation, with its 95% interval",
    )


def _plot_fitness(axes: Axes, series: Series) -> None:
    generations, best, mean, deviation = series
    axes.plot(generations, best, color=BEST_COLOR, linewidth=1, label="best genome")
    axes.plot(generations, mean, color=MEAN_COLOR, linewidth=1, label="population mean")
    axes.fill_between(
        generations,
        mean - deviation,
        mean + deviation,
        facecolor=MEAN_COLOR,
        alpha=0.25,
        label="± one standard deviation",
    )


def _set_death_rate_scale(axes: Axes, plots: list[StagePlot]) -> None:
    """Use a logarithmic scale that is linear near zero, which an interval may reach."""
    values = np.concatenate([plot.deaths_per_board[1:].ravel() for plot in plots])
    axes.set_yscale("symlog", linthresh=_DEATH_RATE_TICKS[1], linscale=0.5)
    axes.yaxis.set_major_locator(FixedLocator(_DEATH_RATE_TICKS))
    axes.set(ylabel="deaths per board", ylim=(0.8 * values.min(), 1.25 * values.max()))


def _get_stage_title(plot: StagePlot) -> str:
    name = "Evolution" if plot.unit == "generation" else "Backpropagation"
    means = plot.scores[1]
    if len(means) <= 1:
        return name
    return f"{name}: {format_number(means[0])} → {format_number(means[-1])}"


def _style_panel(axes: Axes, plot: StagePlot) -> None:
    axes.set(xlabel=plot.unit, xlim=np.array([-0.03, 1.03]) * max(plot.step_count, 1))
    axes.xaxis.set_major_locator(create_tick_locator(integer=True))
    axes.yaxis.set_major_locator(create_tick_locator())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)


def _add_legend(figure: Figure, panels: Iterable[Axes]) -> None:
    """Add one legend above `figure`, with each distinct label of `panels`."""
    handles_by_label: dict[str, Artist] = {}
    for axes in panels:
        handles, labels = axes.get_legend_handles_labels()
        handles_by_label.update(zip(labels, handles, strict=True))
    figure.legend(
        handles_by_label.values(),
        list(handles_by_label),
        loc="outside upper center",
        ncols=4,
        frameon=False,
    )


def plot_learning_curve(state: TrainingState) -> Figure:
    """Draw a column of panels for each stage: scores, deaths per board, and genomes' fitness."""
    plots = get_stage_plots(state)
    has_deaths = any((plot.deaths_per_board[1] > 0).any() for plot in plots)
    has_fitness = plots[0].fitness.size > 0
    row_names = ["score"]
    if has_deaths:
        row_names.append("deaths")
    if has_fitness:
        row_names.append("fitness")
    figure = Figure(figsize=(9, 2.4 + 1.6 * len(row_names)), dpi=110, layout="constrained")
    grid = figure.subplots(
        len(row_names),
        len(plots),
        sharey="row",
        squeeze=False,
        height_ratios=[_ROW_HEIGHTS[name] for name in row_names],
    )
    rows = dict(zip(row_names, grid, strict=True))
    for column, plot in enumerate(plots):
        _plot_estimates(rows["score"][column], plot.scores)
        rows["score"][column].set_title(_get_stage_title(plot), fontsize=11)
        if has_deaths:
            _plot_estimates(rows["deaths"][column], plot.deaths_per_board)
        for axes in grid[:, column]:
            _style_panel(axes, plot)

    score_limits = get_axis_limits(*(plot.scores[1:] for plot in plots))
    rows["score"][0].set(ylabel=get_score_label(state), ylim=score_limits)
    if has_deaths:
        _set_death_rate_scale(rows["deaths"][0], plots)
    if has_fitness:
        _plot_fitness(rows["fitness"][0], plots[0].fitness)
        rows["fitness"][0].set(ylabel="fitness in\nshort trials")
        for axes in rows["fitness"][1:]:
            axes.set_visible(False)
    for axes in grid[:, 0]:
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    _add_legend(figure, grid[:, 0])
    return figure


def save_curve(state: TrainingState, path: PathLike) -> None:
    """Write the learning curve of `state` to `path` as a PNG."""
    save_figure(plot_learning_curve(state), Output(path, force=True))
