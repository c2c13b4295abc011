"""Interrupting a compilation safely.

An exception that a signal raises inside one of LLVM's callbacks is lost, and can crash the process.
So signals are deferred while Numba compiles, and delivered between its compiler passes.
"""

import atexit
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from pacnet.signals import defer_signals

#: Signals reach only the main thread, so other threads are stopped through these attributes:
#: `stop`, an `Event` that a worker pool sets on shutdown, and `token`, a `CancellationToken`.
thread_state = threading.local()
_process_exiting = threading.Event()


class CancellationToken:
    """Forwards an exception, such as Ctrl-C's, to the thread whose `thread_state.token` it is."""

    def __init__(self) -> None:
        self._error: BaseException | None = None

    def cancel(self, error: BaseException) -> None:
        """Store `error` for the next call of `raise_if_cancelled`."""
        self._error = error

    def raise_if_cancelled(self) -> None:
        """Raise the stored error once, as a signal does, so that the thread can save its work."""
        error = self._error
        if error is not None:
            self._error = None
            raise error


def raise_if_cancelled() -> None:
    """Raise the error that this thread's token holds, if any."""
    token = getattr(thread_state, "token", None)
    if token is not None:
        token.raise_if_cancelled()


def is_shutting_down() -> bool:
    """Return whether this thread's pool has been shut down, or the process is exiting."""
    stop_event = getattr(thread_state, "stop", None)
    return _process_exiting.is_set() or (stop_event is not None and stop_event.is_set())


class _CompilerPassListener(event.Listener):  # type: ignore[misc]
    """Delivers deferred signals and cancellations before and after each compiler pass."""

    def __init__(self, signal_deferral: ExitStack) -> None:
        self._signal_deferral = signal_deferral

    def on_start(self, _: Any) -> None:
        self._signal_deferral.close()
        self._signal_deferral.enter_context(defer_signals())
        raise_if_cancelled()
        if is_shutting_down():
            raise KeyboardInterrupt  # Numba would report any `Exception` as a compilation error.

    on_end = on_start


@contextmanager
def guard_compilation() -> Iterator[None]:
    """Make a block in which Numba compiles or loads code safe to interrupt."""
    with global_compiler_lock, ExitStack() as signal_deferral:
        signal_deferral.enter_context(defer_signals())
        with event.install_listener("numba:run_pass", _CompilerPassListener(signal_deferral)):
            yield


@atexit.register
def _stop_compilations() -> None:
    """Wait for other threads to leave LLVM, because exiting while one is inside it crashes."""
    _process_exiting.set()
    with defer_signals(), global_compiler_lock:
        _process_exiting.clear()
