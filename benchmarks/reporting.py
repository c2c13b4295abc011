"""Timing and Markdown tables for the benchmarks that run as `python -m benchmarks.NAME`."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

#: The titles of the cells that `format_evaluation` returns.
EVALUATION_COLUMNS = (
    "Games",
    "Mean score",
    "95% interval",
    "Boards",
    "Deaths a board",
    "Finished",
    "Stalled",
)


def time_call[T](function: Callable[..., T], *args: Any, **kwargs: Any) -> tuple[T, float]:
    """Call `function`, and return its result and the CPU seconds that it took."""
    start_time = time.process_time()
    result = function(*args, **kwargs)
    return result, time.process_time() - start_time


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(titles: Sequence[str]) -> None:
    """Start a table whose columns after the first are right-aligned."""
    print_row(titles)
    print("|---" + "|--:" * (len(titles) - 1) + "|")


def format_evaluation(summary: dict[str, Any]) -> list[str]:
    """Return the cells of `EVALUATION_COLUMNS` for an `Evaluation.summary()`."""
    low, high = summary["ci95"]
    return [
        str(len(summary["scores"])),
        f"{summary['mean_score']:,.0f}",
        f"{low:,.0f} to {high:,.0f}",
        f"{summary['mean_boards']:.1f}",
        f"{summary['deaths_per_board']:.4f}",
        str(summary["capped"]),
        str(summary["stalled"]),
    ]
