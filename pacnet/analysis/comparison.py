"""Comparing training runs by evaluating their agents on the same test games.

A run's validation score is noisy, and biased because it selected the agent. So the tables omit it.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

from pacnet.analysis.groups import RunGroup, group_by
from pacnet.analysis.runs import Run
from pacnet.engine.arena import Arena
from pacnet.errors import check_type
from pacnet.evaluation.evaluate import (
    Evaluation,
    evaluate_player,
    evaluate_within_budget,
    format_arena,
    reset_prices,
)
from pacnet.formatting import Table, format_count, format_margin, wrap_text
from pacnet.parallel.pool import WorkerPool
from pacnet.progress import ProgressCallback
from pacnet.rendering.figure_output import format_figure_html, save_figure
from pacnet.storage.output import Output, OutputLike, create_png_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# If no game count is given, this many agents share the default budget of one `pacnet eval`.
_RUNS_PER_BUDGET = 3
_MAX_SINGLE_ROW_TABLES = 3


def evaluate_runs(
    arenas: dict[Run, Arena],
    *,
    game_count: int | None,
    seed: int,
    workers: WorkerPool,
    progress: ProgressCallback,
) -> dict[Run, Evaluation]:
    """Evaluate the agent of each run. Runs with the same levels and rules play the same games.

    Args:
        arenas: The levels and rules on which to test each run.
        game_count: The number of games, or None for as many as a fixed move budget covers.
        seed: Selects the games.
        workers: The pool that plays the games.
        progress: Called with the fraction of all runs that is done.

    Returns:
        The evaluation of each run.
    """
    evaluations: dict[Run, Evaluation] = {}

    def make_progress_callback(run_count: int) -> ProgressCallback:
        def report_progress(stage: str, fraction: float, message: str) -> None:
            progress("eval", (len(evaluations) + fraction * run_count) / len(arenas), message)

        return report_progress

    for runs in group_by(arenas, lambda run: reset_prices(arenas[run])):
        if game_count is None:
            results = evaluate_within_budget(
                [run.state.best_agent for run in runs],
                [arenas[run] for run in runs],
                seed,
                workers,
                progress=make_progress_callback(len(runs)),
                budget_factor=max(len(runs) / _RUNS_PER_BUDGET, 1),
            )
            evaluations.update(zip(runs, results, strict=True))
        else:
            for run in runs:
                evaluations[run] = evaluate_player(
                    run.state.best_agent,
                    arenas[run],
                    games=game_count,
                    seed=seed,
                    workers=workers,
                    progress=make_progress_callback(1),
                )
    return evaluations


def count_distinct_results(runs: Sequence[Run]) -> int:
    """Count the `runs` that differ in their settings, their seed or their final agent."""
    return len(
        {(repr(run.settings), run.seed, run.state.best_agent.compute_digest()) for run in runs}
    )


def _has_single_seed_margin(summary: dict[str, Any]) -> bool:
    return bool(summary["seeds"] == 1 and summary["games"] > 1)


def _format_row(group: RunGroup, summary: dict[str, Any]) -> list[str]:
    if _has_single_seed_margin(summary):
        margin = format_margin(summary["runs"][0]["ci95"]) + "*"
    else:
        margin = format_margin(summary["ci95"])
    million_moves = [run["moves"] / 1e6 for run in summary["runs"]]
    min_moves = f"{min(million_moves):,.2f}"
    max_moves = f"{max(million_moves):,.2f}"
    return [
        group.label,
        str(summary["seeds"]),
        f"{group.scores.mean():,.0f}",
        margin,
        f"{group.scores.min():,.0f}",
        f"{group.scores.max():,.0f}",
        f"{min_moves}M" if min_moves == max_moves else f"{min_moves}-{max_moves}M",
    ]


def _list_differences(summaries: Sequence[dict[str, Any]]) -> list[str]:
    """Return a note for each group whose difference from the baseline has an interval."""
    notes = []
    for summary in summaries:
        low, high = summary.get("difference_ci95", (None, None))
        if low is None:
            continue
        interval = f"95%: {low:+,.0f} to {high:+,.0f}"
        if low <= 0 <= high:
            interval += ", not significant"
        notes.append(
            f"{summary['label']} against {summary['against']}: "
            f"{summary['difference']:+,.0f} ({interval})"
        )
    return notes


def tabulate_groups(groups: Sequence[RunGroup]) -> Table:
    """Build a table of `groups`, with their differences if they all played the same games."""
    first_arena = groups[0].evaluations[0].arena
    if len({reset_prices(group.evaluations[0].arena) for group in groups}) == 1:
        summaries = [group.summarize(baseline=groups[0]) for group in groups]
        games = format_count(summaries[0]["games"], "unseen game")
        caption = f"Each seed's agent on {games} of {format_arena(first_arena)}"
    else:
        summaries = [group.summarize(baseline=group) for group in groups]
        caption = "Each seed's agent on unseen games of its own level and rules"
    rows = [["training", "seeds", "mean", "95% +/-", "worst", "best", "moves"]]
    rows += map(_format_row, groups, summaries, strict=True)
    notes = _list_differences(summaries)
    if any(map(_has_single_seed_margin, summaries)):
        notes.append(
            "* One seed: the margin covers the test games, not the variance between seeds."
        )
    return Table(caption, rows, notes)


@dataclass(frozen=True)
class Comparison:
    """The result of `compare` or `grid`. It prints as tables, and a notebook adds its figure.

    Attributes:
        sections: A list of groups for each level and rules that were tested. Only the groups of
            one section have comparable scores.
        repeated_run_count: The number of runs that were left out because a longer run has the same
            settings and seed.
    """

    sections: list[list[RunGroup]]
    repeated_run_count: int = 0

    @property
    def groups(self) -> list[RunGroup]:
        """The groups of all sections. The runs of a group differ only in their seeds."""
        return [group for section in self.sections for group in section]

    def summary(self) -> list[dict[str, Any]]:
        """Summarize the comparison.

        Returns:
            What `pacnet compare --json` prints: an entry for each group.
        """
        return [group.summarize(section[0]) for section in self.sections for group in section]

    def figure(self) -> Figure:
        """Plot the learning curves beside the test scores.

        Returns:
            A new Matplotlib figure.
        """
        from pacnet.analysis.comparison_figure import plot_comparison

        return plot_comparison(self.groups)

    def save(self, path: OutputLike) -> None:
        """Write `figure()` as a PNG.

        Args:
            path: A path that ends in `.png`, whose file is replaced if it exists, or an `Output`.

        Raises:
            PacnetError: If `path` is not a PNG's path, or cannot be written.
        """
        check_type("path", path, str | os.PathLike | Output)
        output = create_png_output(path, force=True)
        save_figure(self.figure(), output)

    def _build_tables(self) -> list[Table]:
        if len(self.groups) == len(self.sections) > _MAX_SINGLE_ROW_TABLES:
            return [tabulate_groups(self.groups)]
        return [tabulate_groups(section) for section in self.sections]

    def _get_notes(self) -> list[str]:
        notes = []
        if len(self.sections) > 1:
            notes.append("These scores are of different games, so they cannot be compared.")
        if self.repeated_run_count:
            notes.append(
                "Runs left out because a longer one has the same settings and seed: "
                f"{self.repeated_run_count}."
            )
        return notes

    def __repr__(self) -> str:
        return "\n\n".join([*map(str, self._build_tables()), *map(wrap_text, self._get_notes())])

    def _repr_html_(self) -> str:
        tables = [table.to_html() for table in self._build_tables()]
        notes = [f"<p><b>{escape(note)}</b></p>" for note in self._get_notes()]
        return "".join([*tables, *notes, format_figure_html(self.figure(), "The learning curves")])
