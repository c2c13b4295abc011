"""Resolves a `progress` argument: a callback of either signature, or a notebook's progress bar."""

import inspect
import sys
import time
from annotationlib import Format
from html import escape
from importlib import import_module
from typing import Any

from pacnet.errors import PacnetError
from pacnet.progress import ProgressCallback, ignore_progress
from pacnet.training.reporting import StepCallback

_UPDATE_INTERVAL_SECONDS = 0.25
_PROGRESS_CALLBACK_ARITY = 3
_STEP_CALLBACK_ARITY = 1


def _accepts_arguments(function: Any, argument_count: int) -> bool:
    """Whether `function` can be called with `argument_count` positional arguments."""
    try:
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        signature.bind(*[None] * argument_count)
    except TypeError:
        return False
    except ValueError:
        # A built-in has no signature. `print` gets the text form, and any other a `Progress`.
        arity = _PROGRESS_CALLBACK_ARITY if function is print else _STEP_CALLBACK_ARITY
        return argument_count == arity
    return True


def get_running_cell_number() -> int | None:
    """Return the execution count of the running notebook cell, or None outside a notebook."""
    if "IPython" not in sys.modules:
        return None
    shell = sys.modules["IPython"].get_ipython()
    return shell.execution_count if shell and hasattr(shell, "kernel") else None


def _create_notebook_progress_bar() -> ProgressCallback:
    display = import_module("IPython.display").display
    display_handle = None
    last_update_time = 0.0

    def update_bar(stage: str, fraction: float, message: str) -> None:
        nonlocal display_handle, last_update_time
        now = time.monotonic()
        if fraction < 1 and now - last_update_time < _UPDATE_INTERVAL_SECONDS:
            return
        last_update_time = now
        text = f"{stage}: {fraction:.0%}, {message}"
        html = f'<progress value="{fraction:.3f}"></progress> {escape(text)}'
        mime_bundle = {"text/plain": text, "text/html": html}
        if display_handle:
            display_handle.update(mime_bundle, raw=True)
        else:
            display_handle = display(mime_bundle, raw=True, display_id=True)

    return update_bar


def resolve_progress_callbacks(progress: Any) -> tuple[ProgressCallback, list[StepCallback]]:
    """Convert the `progress` argument of a training into the trainer's two kinds of callback.

    Args:
        progress: A function of a stage name, a fraction and a message; a function of a `Progress`;
            or None, which shows a progress bar in a notebook and nothing elsewhere.

    Returns:
        The callback of three arguments, and a list of those that take a `Progress`.

    Raises:
        PacnetError: If `progress` has neither signature.
    """
    if progress is None:
        if get_running_cell_number() is None:
            return ignore_progress, []
        return _create_notebook_progress_bar(), []
    if _accepts_arguments(progress, _PROGRESS_CALLBACK_ARITY):
        return progress, []
    if _accepts_arguments(progress, _STEP_CALLBACK_ARITY):
        return ignore_progress, [progress]
    raise PacnetError(
        "progress must be a function of a pacnet.Progress, or of a stage, a fraction and a message"
    )
