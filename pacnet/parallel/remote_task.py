"""Serializing a task for a cluster, together with a version check and the custom sensors.

A remote task is plain bytes, and `pickle.loads` of those bytes runs it. The scheduler therefore
needs no pacnet, and never inspects a task's arguments.
"""

import pickle
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import cloudpickle

from pacnet.errors import PacnetError
from pacnet.kernels.cache import DIGEST
from pacnet.sensors.custom import CUSTOM_SENSORS, unpickle_sensor
from pacnet.version import __version__

# Functions are pickled as bytecode, which crashes an interpreter of another minor version.
_PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
#: The client and its workers must have the same build ID.
BUILD_ID = f"{__version__} on Python {_PYTHON_VERSION} (kernels {DIGEST[:8]})"
_PROCESS_TOKEN = uuid.uuid4().hex


class _DeferredCall:
    """An object that unpickles as the result of `function(*args)`."""

    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        self._function = function
        self._args = args

    def __reduce__(self) -> tuple[Any, ...]:
        return self._function, self._args


def _serialize_value(value: Any, description: str) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except (pickle.PicklingError, TypeError) as error:
        raise PacnetError(f"{description} cannot be sent to a cluster: {error}") from error


class _SensorRegistryLock:
    """Lets tasks on a worker run concurrently only if they have the same custom sensors.

    The sensor registry is global, and two clients may give one name to different sensors.
    """

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._pickled_sensors: dict[str, bytes] = {}
        self._task_count = 0

    @contextmanager
    def use_sensors(self, pickled_sensors: dict[str, bytes]) -> Iterator[None]:
        """Wait until the registry can hold `pickled_sensors`, and keep them for the block."""
        with self._condition:
            self._condition.wait_for(
                lambda: self._pickled_sensors == pickled_sensors or self._task_count == 0
            )
            if self._task_count == 0:
                sensors = {
                    name: unpickle_sensor(name, data) for name, data in pickled_sensors.items()
                }
                CUSTOM_SENSORS.clear()
                CUSTOM_SENSORS.update(sensors)
            self._pickled_sensors = pickled_sensors
            self._task_count += 1
        try:
            yield
        finally:
            with self._condition:
                self._task_count -= 1
                self._condition.notify_all()


_registry_lock = _SensorRegistryLock()


def check_edition(client_build_id: str) -> None:
    """On a worker, raise `PacnetError` unless `client_build_id` equals the worker's `BUILD_ID`.

    Workers of other versions look this function up by name, so keep its name and its argument.
    """
    if client_build_id != BUILD_ID:
        raise PacnetError(
            f"a worker has pacnet {BUILD_ID} and this is {client_build_id}: "
            "install the same pacnet and Python everywhere"
        )


def _run_task(
    _build_check: None, client_token: str, pickled_sensors: dict[str, bytes], pickled_call: bytes
) -> bytes:
    """Run a call on a worker. Unpickling `_build_check` has already checked the build ID."""
    with ExitStack() as stack:
        if client_token != _PROCESS_TOKEN:  # A worker in the client's process has its sensors.
            stack.enter_context(_registry_lock.use_sensors(pickled_sensors))
        try:
            function, args, kwargs = pickle.loads(pickled_call)
        except (ImportError, AttributeError) as error:
            raise PacnetError(f"a worker lacks code that the task needs: {error}") from error
        return _serialize_value(function(*args, **kwargs), "the result")


def serialize_handshake() -> bytes:
    """Return a remote task that only checks the worker's build ID."""
    return pickle.dumps(_DeferredCall(check_edition, BUILD_ID))


def serialize_task(function: Callable[..., Any], *args: Any, **kwargs: Any) -> bytes:
    """Return a remote task whose result is the pickled value of `function(*args, **kwargs)`.

    It also checks the build ID, because a worker may join after the handshake.
    """
    pickled_sensors = {name: sensor.pickled for name, sensor in CUSTOM_SENSORS.items()}
    pickled_call = _serialize_value((function, args, kwargs), "the task")
    build_check = _DeferredCall(check_edition, BUILD_ID)
    return pickle.dumps(
        _DeferredCall(_run_task, build_check, _PROCESS_TOKEN, pickled_sensors, pickled_call)
    )
