"""An ordered parallel map, which hides whether tasks run on threads or on a cluster."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from typing import Any, Self

from pacnet.errors import check_number
from pacnet.kernels import interrupts

MAX_WORKERS = 1024
_POLL_SECONDS = 0.1  # Windows ignores Ctrl-C during a wait that has no timeout.


def check_cancelled() -> None:
    """Raise if this thread's work was cancelled.

    Long tasks call this between kernel calls, so that Ctrl-C need not wait for them to finish.
    """
    interrupts.raise_if_cancelled()
    if interrupts.is_shutting_down():
        raise CancelledError


def count_usable_cpus() -> int:
    """Return how many CPUs this process may use, which a batch system or `taskset` can limit."""
    return min(os.process_cpu_count() or 1, MAX_WORKERS)


def _register_stop_event(stop_event: threading.Event) -> None:
    interrupts.thread_state.stop = stop_event


def _wait_for_result[T](future: Future[T]) -> T:
    while True:
        check_cancelled()
        try:
            return future.result(timeout=_POLL_SECONDS)
        except TimeoutError:
            if future.done():  # The task has just finished, or it raised the TimeoutError itself.
                return future.result()


class WorkerPool:
    """A pool of threads, or a Dask cluster. Leaving its `with` block cancels unfinished tasks.

    Results come back in task order, so they never depend on the number of workers.

    Args:
        count: The number of threads. Defaults to one per usable CPU. With 1, tasks run on the
            calling thread.
        cluster: The address of a Dask scheduler, whose workers then replace the threads.

    Attributes:
        worker_count: The number of tasks that run at once.

    Raises:
        PacnetError: If `count` is not from 1 to `MAX_WORKERS`, or the cluster is unusable.
    """

    def __init__(self, count: int | None = None, cluster: str | None = None) -> None:
        self.worker_count = count_usable_cpus() if count is None else count
        check_number("the number of workers", self.worker_count, 1, MAX_WORKERS)
        self._stop_event = threading.Event()
        self._executor: Executor | None = None
        if cluster is not None:
            from pacnet.parallel.cluster import ClusterExecutor  # Dask is optional.

            self._executor = ClusterExecutor(cluster)
            self.worker_count = self._executor.thread_count
        elif self.worker_count > 1:
            self._executor = ThreadPoolExecutor(
                self.worker_count, initializer=_register_stop_event, initargs=(self._stop_event,)
            )

    def map[T](
        self, function: Callable[..., T], tasks: Iterable[tuple[Any, ...]], prefetch_factor: int = 4
    ) -> Iterator[T]:
        """Yield `function(*task)` for each task, in order.

        Args:
            function: The function to call. For a cluster, it must be picklable.
            tasks: The argument tuples, which are consumed lazily.
            prefetch_factor: The maximum number of pending tasks per worker.
        """
        if self._executor is None:
            for task in tasks:
                yield function(*task)
            return
        pending: deque[Future[T]] = deque()
        try:
            for task in tasks:
                pending.append(self._executor.submit(function, *task))
                if len(pending) >= prefetch_factor * self.worker_count:
                    yield _wait_for_result(pending.popleft())
            while pending:
                yield _wait_for_result(pending.popleft())
        finally:
            for future in pending:
                future.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_event.set()
        if self._executor is not None:
            self._executor.shutdown(wait=False, cancel_futures=True)
