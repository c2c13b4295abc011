"""Signal handling that lets interrupted work save its results.

Every request to stop becomes a `KeyboardInterrupt`, and work that has results to save runs inside
`save_on_exit`. All commands use this one mechanism.
"""

import _thread
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType

from pacnet.errors import PacnetError

_STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_SIGNAL_EXIT_STATUS_BASE = 128
_RESEND_DELAY_SECONDS = 0.01


class SignalInterrupt(KeyboardInterrupt):
    """The exception that a stop signal raises.

    Attributes:
        exit_status: The exit status by which shells report the signal.
    """

    def __init__(self, signal_number: int) -> None:
        self.exit_status = _SIGNAL_EXIT_STATUS_BASE + signal_number


@contextmanager
def _install_handler(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Install `handler` for the stop signals during the block.

    Only the main thread receives signals. An ignored signal, as under `nohup`, stays ignored.
    """
    previous_handlers = {}
    if threading.current_thread() is threading.main_thread():
        for signal_number in _STOP_SIGNALS:
            if signal.getsignal(signal_number) not in (signal.SIG_IGN, None):
                previous_handlers[signal_number] = signal.signal(signal_number, handler)
    try:
        yield
    finally:
        for signal_number, previous_handler in previous_handlers.items():
            signal.signal(signal_number, previous_handler)


def _is_handling_interrupt() -> bool:
    """Return whether the exception being handled is, or was raised during, an interrupt."""
    error = sys.exception()
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


def _is_on_stack(code: CodeType, frame: FrameType | None) -> bool:
    return any(caller.f_code is code for caller, _ in traceback.walk_stack(frame))


def _resend_signal(signal_number: int) -> None:
    threading.Timer(_RESEND_DELAY_SECONDS, _thread.interrupt_main, [signal_number]).start()


@contextmanager
def interrupt_on_signals() -> Iterator[None]:
    """Raise `SignalInterrupt` on SIGINT, SIGTERM and SIGHUP during the block.

    A signal that arrives while an interrupt is being handled is ignored, so saving can finish.
    """
    received_signals: list[int] = []
    previous_hook = sys.unraisablehook

    def handle_signal(signal_number: int, frame: FrameType | None) -> None:
        if _is_on_stack(handle_unraisable.__code__, frame):
            _resend_signal(signal_number)  # an exception raised inside the hook would be lost
        elif not _is_handling_interrupt():
            received_signals.append(signal_number)
            raise SignalInterrupt(signal_number)

    def handle_unraisable(unraisable: sys.UnraisableHookArgs) -> None:
        """Resend an interrupt that Python discarded, as it does in a finalizer or a C callback."""
        if isinstance(unraisable.exc_value, SignalInterrupt):
            _resend_signal(received_signals[-1] if received_signals else signal.SIGINT)
        else:
            previous_hook(unraisable)

    sys.unraisablehook = handle_unraisable
    try:
        with _install_handler(handle_signal):
            yield
    except Exception as error:
        # A library that is interrupted while it loads or compiles may raise a different error.
        if received_signals and not isinstance(error, PacnetError):
            raise SignalInterrupt(received_signals[0]) from error
        raise
    finally:
        sys.unraisablehook = previous_hook


@contextmanager
def defer_signals() -> Iterator[None]:
    """Delay stop signals until the block ends, and then deliver the first."""
    pending_signals: list[int] = []
    try:
        with _install_handler(lambda signal_number, _: pending_signals.append(signal_number)):
            yield
    finally:
        if pending_signals:
            signal.raise_signal(pending_signals[0])


@contextmanager
def save_on_exit(save: Callable[[], object]) -> Iterator[None]:
    """Call `save`, with signals deferred, when the block completes, fails or is interrupted."""
    try:
        yield
    finally:
        with defer_signals():
            save()
