"""An executor on a Dask cluster. Dask schedules the tasks, and retries those of a dead worker."""

import asyncio
import logging
import pickle
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Executor, Future, InvalidStateError, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from pacnet.errors import PacnetError, check_number
from pacnet.signals import defer_signals

try:
    import distributed

    from pacnet.parallel import remote_task
except ImportError as error:
    raise PacnetError("a cluster needs Dask: pip install 'dask[distributed]'") from error


# Dask's table of differing versions. The handshake reports another Python in one line instead.
_PYTHON_MISMATCH_WARNING = r"(?s)Mismatched versions found.*\| python "
_POLL_SECONDS = 0.2
_DASK_LOGGERS = [
    logging.getLogger(name)
    for name in ("tornado.application", "distributed.client", "distributed.batched")
]


def _translate_error(error: BaseException) -> BaseException:
    """Return a `PacnetError` that names the remedy for a known worker failure, or else `error`."""
    if isinstance(error, distributed.KilledWorker):
        return PacnetError(
            "several workers died on one task: check their logs and their memory limits"
        )
    if isinstance(error, ImportError) and (error.name or "").startswith("pacnet"):
        return PacnetError(
            "a worker has no pacnet, or an old one: install the same version everywhere"
        )
    return error


async def _is_scheduler(address: str, timeout: float) -> bool:
    connection_args = distributed.Security().get_connection_args("client")
    async with (
        asyncio.timeout(timeout),
        distributed.rpc(address, timeout=timeout, connection_args=connection_args) as server,
    ):
        identity = await server.identity()
        return bool(identity["type"] == "Scheduler")


def _check_scheduler(address: str, timeout: float) -> None:
    """Raise unless a scheduler answers at `address` within `timeout` seconds.

    Dask's client would wait forever on a port that accepts it but sends nothing, as the dashboard's
    port does.
    """
    # A separate thread, because a notebook's main thread already runs an event loop.
    with ThreadPoolExecutor(1) as executor:
        if not executor.submit(asyncio.run, _is_scheduler(address, timeout)).result():
            raise ConnectionError(f"{address} belongs to a worker or a nanny, not a scheduler")


class ClusterExecutor(Executor):
    """An `Executor` whose tasks run on the workers of a Dask scheduler.

    Args:
        address: The scheduler's address, such as `tcp://HOST:8786`.
        timeout: The seconds to wait for the scheduler to answer, and then for its first worker.

    Attributes:
        thread_count: The number of tasks that the workers run at once.

    Raises:
        PacnetError: If no scheduler answers, it has no workers, or a worker has another build.
    """

    def __init__(self, address: str, timeout: float = 5.0) -> None:
        check_number("timeout", timeout, 0.01, 1e6)
        # Given no address, Dask would start a local cluster.
        if not (isinstance(address, str) and address.rpartition(":")[2].isdecimal()):
            raise PacnetError(f"a cluster's address looks like tcp://HOST:8786, not {address!r}")
        self._address = address
        self._is_closing = False
        self._pending: set[Future[Any]] = set()
        with ExitStack() as cleanup:
            self._connect_client(timeout, cleanup)
            for logger in _DASK_LOGGERS:
                logger.addFilter(self._should_log)
            self.thread_count = self._count_worker_threads(timeout)
            self._check_worker_builds()
            self._executor = self._client.get_executor(pure=False)
            cleanup.pop_all()
        threading.Thread(target=self._monitor_connection, daemon=True).start()

    def _connect_client(self, timeout: float, cleanup: ExitStack) -> None:
        """Create the Dask client, and register its shutdown with `cleanup`."""
        try:
            _check_scheduler(self._address, timeout)
            # A partly constructed client can be neither used nor closed.
            with defer_signals(), warnings.catch_warnings():
                warnings.filterwarnings("ignore", _PYTHON_MISMATCH_WARNING)
                self._client = distributed.Client(
                    self._address, timeout=timeout, set_as_default=False
                )
                cleanup.callback(self.shutdown, wait=False)
        except Exception as error:  # Another kind of server can make Dask raise any exception.
            raise PacnetError(
                f"no Dask scheduler answers at {self._address}: check that it runs, and that this "
                "is the scheduler's port (8786 by default) and not its dashboard's"
            ) from error

    def _count_worker_threads(self, timeout: float) -> int:
        with suppress(TimeoutError):
            self._client.wait_for_workers(1, timeout=timeout)
        threads_by_worker: dict[str, int] = self._client.nthreads()
        if not threads_by_worker:
            raise PacnetError(
                f"the cluster has no workers: start one with `dask worker {self._address}`"
            )
        return sum(threads_by_worker.values())

    def _check_worker_builds(self) -> None:
        handshake = remote_task.serialize_handshake()
        replies = self._client.run(pickle.loads, handshake, on_error="return")
        for worker, reply in replies.items():
            # An OSError means that the worker has just died, and the others can continue.
            if isinstance(reply, Exception) and not isinstance(reply, OSError):
                raise PacnetError(f"{worker}: {_translate_error(reply)}")

    def _make_connection_error(self) -> PacnetError:
        return PacnetError(f"lost the Dask scheduler at {self._address}")

    def _monitor_connection(self) -> None:
        """Fail the pending futures once the client has closed.

        If the scheduler dies while a result is in transit, Dask never completes that future.
        """
        while self._client.status != "closed":
            time.sleep(_POLL_SECONDS)
        for future in self._pending.copy():
            with suppress(InvalidStateError):
                future.set_exception(self._make_connection_error())

    def _should_log(self, record: logging.LogRecord) -> bool:
        """Filter out Dask's redundant tracebacks.

        It logs them for a broken connection, which a `PacnetError` already reports, and for each
        result that is in transit during `shutdown`.
        """
        error = record.exc_info[1] if record.exc_info else None
        return not (self._is_closing or isinstance(error, OSError | asyncio.CancelledError))

    def _forward_result(self, future: Future[Any], remote_future: Future[bytes]) -> None:
        with suppress(InvalidStateError):  # It was cancelled, or `_monitor_connection` failed it.
            try:
                if remote_future.cancelled():
                    raise self._make_connection_error()
                future.set_result(pickle.loads(remote_future.result()))
            except BaseException as error:
                future.set_exception(_translate_error(error))

    def submit[T](self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """Schedule `function(*args, **kwargs)` on a worker, and return the future of its result.

        Raises:
            PacnetError: If the connection is lost, or the call cannot be pickled.
        """
        if self._client.status != "running":
            raise self._make_connection_error()
        task = remote_task.serialize_task(function, *args, **kwargs)
        # A signal here would leave Dask with a partial task, and a finalizer could swallow it.
        with defer_signals():
            remote_future = self._executor.submit(pickle.loads, task)
        future: Future[T] = Future()
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        remote_future.add_done_callback(partial(self._forward_result, future))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Disconnect from the cluster, which drops this client's tasks and keeps running.

        Args:
            wait: Whether to wait for the unfinished tasks first.
            cancel_futures: Whether to drop the unfinished tasks even if `wait` is true.
        """
        if wait and not cancel_futures:
            self._executor.shutdown(wait=True)
        with defer_signals():
            self._is_closing = True
            self._client.close()
            for logger in _DASK_LOGGERS:
                logger.removeFilter(self._should_log)
