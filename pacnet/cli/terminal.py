"""Terminal output. Progress and status messages go to stderr, and results to stdout."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from pacnet.formatting import wrap_text
from pacnet.progress import ProgressCallback

_LINE_INTERVAL_SECONDS = 5.0
_BAR_WIDTH = 20


def print_status(text: str) -> None:
    """Print a status message on stderr."""
    click.echo(text, err=True)


def print_result(text: str, indent: int = 2) -> None:
    """Print a result on stdout, wrapped, with continuation lines indented by `indent` spaces."""
    click.echo(wrap_text(text, indent))


def quote_path(path: object, typed: bool = False) -> str:
    """Quote a path for this system's shell, for use in a suggested command.

    Args:
        path: The path.
        typed: Whether the user typed it as an argument. If not, a path that would parse as an
            option or a built-in name gets the prefix `./`.

    Returns:
        One shell word.
    """
    from pacnet.agents.agent import BUILT_IN_AGENTS
    from pacnet.engine.level import list_level_names

    text = str(path)
    is_built_in = text in BUILT_IN_AGENTS or text in list_level_names()
    is_ambiguous = is_built_in or text.startswith(("-", "random:"))
    if is_ambiguous and not typed:
        text = f".{os.sep}{text}"
    if os.name == "nt":
        return subprocess.list2cmdline([text])
    try:
        text.encode(sys.stdout.encoding)
    except UnicodeEncodeError:
        escaped_bytes = "".join(f"\\x{byte:02x}" for byte in os.fsencode(text))
        return f"$'{escaped_bytes}'"
    return shlex.quote(text)


def format_next_command(arguments: str, label: str = "Next") -> str:
    """Format a suggested command, with the `--plugin` options of the running one."""
    plugins = click.get_current_context().meta.get("plugins", ())
    plugin_options = "".join(f" --plugin {quote_path(plugin, typed=True)}" for plugin in plugins)
    return f"{label}: pacnet {arguments}{plugin_options}"


@contextmanager
def report_compilation() -> Iterator[None]:
    """Print one status message if Numba compiles any of pacnet's kernels within the block."""
    from numba.core import event

    class CompilationListener(event.Listener):  # type: ignore[misc]
        has_reported = False

        def on_start(self, compile_event: Any) -> None:
            dispatcher = compile_event.data["dispatcher"]
            is_pacnet_kernel = dispatcher.py_func.__module__.startswith("pacnet")
            is_custom_sensor = "custom" in dispatcher.__module__
            if is_pacnet_kernel and not is_custom_sensor and not self.has_reported:
                self.has_reported = True
                print_status(
                    "Compiling kernels that are not cached yet, which can take half a minute."
                )

        def on_end(self, compile_event: Any) -> None:
            pass

    with event.install_listener("numba:compile", CompilationListener()):
        yield


@contextmanager
def _show_progress_bars() -> Iterator[ProgressCallback]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
    from rich.table import Column

    bars = Progress(
        "{task.description:<8}",
        BarColumn(_BAR_WIDTH),
        TimeElapsedColumn(),
        # A default `Column` lets the message wrap.
        TextColumn("{task.fields[message]}", markup=False, table_column=Column()),
        console=Console(stderr=True),
    )
    task_ids: dict[str, TaskID] = {}

    def update_bar(stage: str, fraction: float, message: str) -> None:
        if stage not in task_ids:
            task_ids[stage] = bars.add_task(stage, total=1.0, message=message)
        task_id = task_ids[stage]
        if bars.tasks[task_id].finished and fraction < 1:  # The stage repeats, as validation does.
            bars.reset(task_id)
        bars.update(task_id, completed=fraction, message=message)

    with bars:
        yield update_bar


def _make_line_callback() -> ProgressCallback:
    """Return a callback that prints a line every few seconds.

    The stages' speeds vary too much for an estimate of the remaining time, so none is shown.
    """
    start_time = time.monotonic()
    last_time = start_time - _LINE_INTERVAL_SECONDS / 2

    def print_line(stage: str, fraction: float, message: str) -> None:
        nonlocal last_time
        now = time.monotonic()
        if now - last_time >= _LINE_INTERVAL_SECONDS:
            last_time = now
            print_status(f"{stage}: {fraction:.0%} after {now - start_time:.0f} s, {message}")

    return print_line


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that shows progress: as bars if stderr is a terminal, else as lines."""
    with report_compilation():
        if sys.stderr.isatty():
            with _show_progress_bars() as progress:
                yield progress
        else:
            yield _make_line_callback()
