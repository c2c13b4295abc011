"""The threads that share a step of a vector environment with the calling thread."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

#: The calling thread's slice, relative to another thread's. It starts earlier than threads that
#: must wake up, and if it also finishes last, it never sleeps while it waits for their results.
_CALLER_SLICE_WEIGHT = 1.1


def split_games(game_count: int, thread_count: int) -> list[slice]:
    """Split the games into one contiguous slice per thread, the calling thread's first."""
    total_weight = _CALLER_SLICE_WEIGHT + thread_count - 1
    slices = []
    start = 0
    for thread_index in range(thread_count):
        stop = round(game_count * (_CALLER_SLICE_WEIGHT + thread_index) / total_weight)
        slices.append(slice(start, stop))
        start = stop
    return slices


class StepThreadPool:
    """The calling thread and `thread_count - 1` worker threads.

    The worker threads exit on `shutdown`, or when the pool is garbage collected.
    """

    def __init__(self, thread_count: int) -> None:
        self._worker_count = thread_count - 1
        self._executor = self._create_executor()
        self._process_id = os.getpid()

    def _create_executor(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._worker_count, thread_name_prefix="pacnet-gym")

    def map[T](self, function: Callable[[T], int], tasks: Sequence[T]) -> list[int]:
        """Return `function(task)` for each task. The calling thread runs the first task.

        Before it raises, also on Ctrl-C, it waits for the other tasks. A kernel that kept running
        would write to games that the caller is using.
        """
        if os.getpid() != self._process_id:  # A forked process has no copies of the threads.
            return [function(task) for task in tasks]
        executor = self._executor
        try:
            futures = [executor.submit(function, task) for task in tasks[1:]]
            return [function(tasks[0])] + [future.result() for future in futures]
        except BaseException:
            # An interrupted `submit` returns no future, so only a shutdown waits for every task.
            self._executor = self._create_executor()
            executor.shutdown()
            raise

    def shutdown(self) -> None:
        """Stop the worker threads and wait until they have exited."""
        self._executor.shutdown()
