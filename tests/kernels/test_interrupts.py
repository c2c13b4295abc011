"""Interrupting a compilation by a signal, by a pool's shutdown, or by the process's exit."""

import os
import signal
import subprocess
import sys
import weakref
from contextlib import nullcontext
from pathlib import Path

import pytest
from numba.core import event

from pacnet.kernels.jit import kernel
from pacnet.parallel.pool import WorkerPool
from pacnet.signals import interrupt_on_signals


class FinalizerListener(event.Listener):
    """Calls `callback` once as Numba enters LLVM.

    It does so inside a finalizer, where exceptions are lost as they are in LLVM's callbacks.
    """

    def __init__(self, callback):
        self.pending_callbacks = [callback]

    def on_start(self, _):
        if self.pending_callbacks and event._registered["numba:run_pass"]:
            weakref.finalize(set(), self.pending_callbacks.pop())

    def on_end(self, _):
        pass


@pytest.fixture
def uncompiled_kernel():
    return kernel(lambda value: 3 * value)


@pytest.mark.parametrize(
    ("signal_number", "handle_signals"),
    [(signal.SIGINT, nullcontext), (signal.SIGTERM, interrupt_on_signals)],
)
def test_signal_inside_llvm_interrupts_cleanly(signal_number, handle_signals, uncompiled_kernel):
    listener = FinalizerListener(lambda: signal.raise_signal(signal_number))
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), handle_signals():
            event.register("numba:llvm_lock", listener)
            uncompiled_kernel(1)
    finally:
        event.unregister("numba:llvm_lock", listener)
        signal.signal(signal.SIGINT, previous_handler)
    assert not uncompiled_kernel.signatures
    assert uncompiled_kernel(2) == 6


def test_pool_shutdown_stops_compilation(uncompiled_kernel):
    with (
        WorkerPool(2) as pool,
        event.install_listener("numba:llvm_lock", FinalizerListener(pool._stop_event.set)),
        pytest.raises(KeyboardInterrupt),
    ):
        list(pool.map(uncompiled_kernel, [(1,)]))
    assert not uncompiled_kernel.signatures


EXITING_PROGRAM = """
import threading, pacnet
from numba.core import event

class LlvmEntered(event.Listener, threading.Event):
    on_start = on_end = lambda self, _: self.set()

llvm_entered = LlvmEntered()
event.register("numba:llvm_lock", llvm_entered)
threading.excepthook = lambda failure: print(failure.exc_type.__name__)
threading.Thread(target=pacnet.evaluate, args=("greedy", 1), daemon=True).start()
llvm_entered.wait()
"""


def test_process_exits_cleanly_during_compilation(tmp_path):
    process = subprocess.run(
        [sys.executable, "-c", EXITING_PROGRAM],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (process.returncode, process.stderr) == (0, "")
