"""Custom sensors: the `sensor` decorator, and the compilation of a user's function.

Kernels call custom sensors by address, so registering one does not invalidate the kernel cache.
"""

import ctypes
import pickle
import re
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import cloudpickle
import numba
import numpy as np
from numba import types

from pacnet.engine.state import Flags, Record
from pacnet.errors import PacnetError, check_number, check_type, convert_to_tuple, format_value
from pacnet.kernels.calls import call_address
from pacnet.kernels.interrupts import guard_compilation
from pacnet.kernels.jit import inline, to_int64
from pacnet.kernels.simd import VECTOR_WIDTH
from pacnet.sensors.definition_site import DefinitionSite, find_definition_site
from pacnet.sensors.distances import Distances
from pacnet.sensors.planes import PLANES
from pacnet.sensors.registry import GROUPS, SENSORS
from pacnet.sensors.view_types import GAME_VIEW_TYPE, MAZE_VIEW_TYPE

_MAX_MAGNITUDE = 1e30  # A larger value counts as infinite.
_UNBOUNDED = (-np.inf, np.inf)
_RESERVED_NAMES = {*SENSORS, *GROUPS, *PLANES, "all", "basic", "raw"}
_ANSI_COLOR_PATTERN = re.compile(r"\x1b\[[\d;]*m")
_MAX_REASON_LENGTH = 200

_NONFINITE_ERROR = 0
_EXCEPTION_ERROR = 1
_ERROR_MESSAGES = {
    _NONFINITE_ERROR: "returned NaN or an infinite value",
    _EXCEPTION_ERROR: "raised an error, such as an index out of range",
}
# A kernel cannot raise, so a sensor's error is stored here until the kernel returns.
_pending_error = threading.local()
# A `SensorWorkspace` holds only a function's address, and can outlive the sensor's redefinition.
# So compiled functions and their ctypes callbacks are never freed.
_compiled_functions: list[Any] = []


class View(NamedTuple):
    """The argument of a custom sensor. `game` and `pellets` are copies; the rest is read-only.

    Attributes:
        maze: The fixed data: `ghosts` (their number), `power_tiles`, `fruit_tile`, and `tiles[t]`
            with `row`, `column` and `next[direction]`.
        game: The state, without its RNG key. `game.ghosts` has one entry for each ghost in play.
        pellets: For each tile, 1 if it holds a pellet of either kind, and else 0.
        distance: `distance[a, b]` is the number of moves between the tiles `a` and `b`.
        direction: The direction that is being scored.
        tile: The index of the tile to which `direction` leads.
    """

    maze: Record
    game: Record
    pellets: Flags
    distance: Distances
    direction: int
    tile: int


def _compile_entry_point(
    function: Callable[[View], float], bounds: tuple[float, float], report_error: Any
) -> Any:
    """Compile `function` into the C function that `call_custom_sensor` calls.

    The result is clipped to `bounds`. On an error it is 0, and the ctypes callback `report_error`
    gets a key of `_ERROR_MESSAGES`.
    """
    python_function = getattr(function, "py_func", function)  # It may be compiled already.
    read_value = numba.njit(python_function, boundscheck=True, error_model="numpy")
    low, high = bounds

    def call_function(
        maze: Any, game: Any, pellet_data: Any, distance_data: Any, tile_count: int, direction: int
    ) -> float:
        game.ghost_count = maze.ghosts
        pellets = np.zeros(tile_count, np.uint8)
        for tile in range(maze.pellet_tiles):
            pellets[tile] = pellet_data[tile]
        padded_width = (tile_count + VECTOR_WIDTH - 1) // VECTOR_WIDTH * VECTOR_WIDTH
        distance = numba.carray(distance_data, (tile_count, padded_width))[:, :tile_count]
        next_tile = to_int64(maze.tiles[game.tile].next[direction])
        view = View(maze, game, pellets, distance, direction, next_tile)
        try:
            value = np.float64(read_value(view))
        except Exception:
            report_error(_EXCEPTION_ERROR)
            return 0.0
        if abs(value) <= _MAX_MAGNITUDE:  # False for NaN.
            return min(max(value, low), high)
        report_error(_NONFINITE_ERROR)
        return 0.0

    signature = types.float64(
        MAZE_VIEW_TYPE,
        GAME_VIEW_TYPE,
        types.CPointer(types.uint8),
        types.CPointer(types.int16),
        types.intp,
        types.intp,
    )
    local_types = {"distance": types.Array(types.int16, 2, "A", readonly=True)}
    return numba.cfunc(signature, locals=local_types)(call_function)


def _summarize_compile_error(error: Exception) -> str:
    """Return the cause of Numba's `error` in one short line."""
    text = _ANSI_COLOR_PATTERN.sub("", str(error))
    if re.search("read-?only", text) and re.search("is read-only|setitem", text):
        return "view.maze and view.distance are read-only"
    # Skip the headers, such as "Failed in nopython mode pipeline".
    lines = [line for line in text.splitlines() if line and "pipeline" not in line]
    return lines[0][:_MAX_REASON_LENGTH]


@dataclass(eq=False)
class CustomSensor:
    """A registered function. Its code is pickled, so other processes do not need its module."""

    name: str
    function: Callable[[View], float]
    bounds: tuple[float, float] = _UNBOUNDED
    site: DefinitionSite | None = None  # None if it was unpickled

    @cached_property
    def pickled(self) -> bytes:
        """The function and the bounds, in the form that `unpickle_sensor` takes."""
        module = sys.modules.get(self.function.__module__)
        with ExitStack() as stack:
            if module and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            try:
                return bytes(cloudpickle.dumps((self.function, self.bounds)))
            except (pickle.PicklingError, TypeError) as error:
                raise PacnetError(f"sensor {self.name!r} cannot be pickled: {error}") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle_sensor, (self.name, self.pickled)

    def __deepcopy__(self, _: object) -> CustomSensor:
        return self

    def _record_error(self, error_code: int) -> None:
        _pending_error.message = f"sensor {self.name!r} {_ERROR_MESSAGES[error_code]}"

    @cached_property
    def compiled(self) -> Any:
        """The compiled C function. Kernels call its `address`."""
        report_error = ctypes.CFUNCTYPE(None, ctypes.c_int64)(self._record_error)
        try:
            with guard_compilation():
                entry_point = _compile_entry_point(self.function, self.bounds, report_error)
        except Exception as error:  # Numba's errors have no common base class.
            raise PacnetError(
                f"Numba cannot compile sensor {self.name!r}, which must take a View and return "
                f"a number: {_summarize_compile_error(error)}"
            ) from error
        _compiled_functions.append((entry_point, report_error))
        return entry_point


@lru_cache(maxsize=64)
def unpickle_sensor(name: str, pickled: bytes) -> CustomSensor:
    """Rebuild a sensor. Equal arguments return the same object, so that it compiles only once."""
    try:
        function, bounds = pickle.loads(pickled)
    except (ImportError, AttributeError) as error:
        raise PacnetError(f"this process lacks code that sensor {name!r} needs: {error}") from error
    return CustomSensor(name, function, bounds)


def raise_pending_sensor_error() -> None:
    """Raise and clear this thread's pending error. Call this after a kernel that reads sensors."""
    message = vars(_pending_error).pop("message", None)
    if message:
        raise PacnetError(message)


#: The registered custom sensors, by name.
CUSTOM_SENSORS: dict[str, CustomSensor] = {}


def _validate_bounds(bounds: tuple[float, float]) -> tuple[float, float]:
    values = convert_to_tuple("bounds", bounds)
    for value in values:
        check_number("each of bounds", value, -np.inf, np.inf)
    match values:
        case (low, high) if low <= 0 <= high and low < high:
            return float(low), float(high)
    raise PacnetError(
        "bounds must be (low, high) with low < high and must include 0, the value for a wall, "
        f"not {format_value(bounds)}"
    )


def sensor[Function: Callable[[View], float]](
    name: str, bounds: tuple[float, float] = _UNBOUNDED
) -> Callable[[Function], Function]:
    """Register a function of a `View` as the sensor `name`. Numba compiles it on first use.

    Args:
        name: One word that names no built-in sensor or group. A script or a notebook may
            redefine a custom sensor, and a reloaded module may redefine its own.
        bounds: The values are clipped to this range, which Gymnasium's space then states.

    Returns:
        A decorator that registers its function and returns it unchanged.

    Raises:
        PacnetError: If `bounds` does not include 0, if `name` is reserved, or if an imported
            module registers `name` twice, or after another module.
    """
    check_type("a sensor's name", name, str)
    bounds = _validate_bounds(bounds)
    if name in _RESERVED_NAMES or not re.fullmatch(r"\w+", name):
        raise PacnetError(f"{name!r} cannot name a new sensor: it is reserved, or is not one word")
    site = find_definition_site()

    def register_function(function: Function) -> Function:
        check_type(f"sensor {name!r}", function, Callable)
        previous_site = CUSTOM_SENSORS[name].site if name in CUSTOM_SENSORS else None
        if previous_site and site.collides_with(previous_site):
            modules = " and ".join(dict.fromkeys([previous_site.module, site.module]))
            raise PacnetError(f"sensor {name!r} is defined twice, in {modules}: rename one")
        CUSTOM_SENSORS[name] = CustomSensor(name, function, bounds, site)
        return function

    return register_function


@inline
def call_custom_sensor(
    address: int, maze: Record, game: Record, pellets: Flags, distance: Distances, direction: int
) -> float:
    """Call the compiled sensor at `address`. `game` must be a copy, because it is modified."""
    arguments = (maze, game, pellets, distance, len(distance), np.intp(direction))
    return call_address(address, arguments)  # type: ignore[no-any-return]
