"""The options that choose an observation, which the environments and `pacnet export` share."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from pacnet.engine.maze import Maze
from pacnet.errors import PacnetError, check_choice, check_number
from pacnet.gym import observers
from pacnet.gym.observers import OBSERVATIONS, V0_SENSORS, Observer
from pacnet.sensors.custom import CUSTOM_SENSORS
from pacnet.sensors.selection import resolve_sensor_names

type Size = tuple[int, int]
DEFAULT_TILE_PIXELS = 8
_MIN_TILE_PIXELS = 4
_MAX_TILE_PIXELS = 64


def check_flag(name: str, value: object) -> None:
    """Raise `PacnetError` unless `value`, the argument `name`, is a boolean."""
    if not isinstance(value, bool | np.bool_):
        raise PacnetError(f"{name} must be True or False, not {value!r}")


class ObservationConfig:
    """The validated observation options, which do not depend on a maze.

    Its parameters are keywords of the environments, and `PacNetEnv` documents them.

    Attributes:
        kind: One of `OBSERVATIONS`.
        tile: The pixels per tile.
        size: The height and width, or None for the maze's. The observers validate it.
        sensors: The sensor names, which are empty unless `kind` is `sensors`.
        custom_sensors: The custom sensors among `sensors`.
    """

    def __init__(
        self,
        observation: str = "sensors",
        sensors: str | Sequence[str] | None = None,
        tile: int | None = None,
        size: int | Size | None = None,
        grey: bool = False,
    ) -> None:
        check_choice("observation", observation, OBSERVATIONS)
        if tile is None:
            tile = DEFAULT_TILE_PIXELS
        check_number("tile", tile, _MIN_TILE_PIXELS, _MAX_TILE_PIXELS)
        check_flag("grey", grey)
        if size is not None and observation not in ("grid", "pixels"):
            raise PacnetError(
                f"size is for the observations `grid` and `pixels`, not `{observation}`"
            )
        if sensors is not None and observation != "sensors":
            raise PacnetError(f"sensors is for the observation `sensors`, not `{observation}`")
        if grey and observation != "pixels":
            raise PacnetError(f"grey is for the observation `pixels`, not `{observation}`")
        self.kind = observation
        self.tile = int(tile)
        self._is_grayscale = bool(grey)
        self.size: Any = (size, size) if isinstance(size, Integral) else size
        names = resolve_sensor_names(V0_SENSORS if sensors is None else sensors)
        self.sensors = names if observation == "sensors" else ()
        self.custom_sensors = [
            CUSTOM_SENSORS[name] for name in self.sensors if name in CUSTOM_SENSORS
        ]

    def fit_mazes(self, max_shape: Size) -> None:
        """Give all mazes of up to `max_shape` rows and columns observations of the same shape."""
        if self.kind == "state":
            raise PacnetError(
                "the observation `state` has a flag for each pellet of one maze: choose one level"
            )
        if self.size is None and self.kind != "sensors":
            cells_per_tile = self.tile if self.kind == "pixels" else 1
            row_count, column_count = max_shape
            self.size = row_count * cells_per_tile, column_count * cells_per_tile

    def make_observer(self, maze: Maze) -> Observer:
        """Return the observer of games on `maze`. Raises `PacnetError` if `size` is invalid."""
        if self.kind == "sensors":
            return observers.SensorObserver(maze, self.sensors, self.custom_sensors)
        if self.kind == "pixels":
            return observers.PixelObserver(maze, self.tile, self.size, self._is_grayscale)
        if self.kind == "grid":
            return observers.GridObserver(maze, self.size)
        return observers.StateObserver(maze)
