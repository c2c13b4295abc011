"""The four kinds of observation. An observer has one game's space, and observes a batch."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from pacnet.engine import level
from pacnet.engine.batch import StateBatch
from pacnet.engine.maze import Maze
from pacnet.errors import PacnetError
from pacnet.gym import encode
from pacnet.sensors.custom import CUSTOM_SENSORS, CustomSensor, raise_pending_sensor_error
from pacnet.sensors.planes import CELLS
from pacnet.sensors.reader import create_sensor_workspace
from pacnet.sensors.registry import SENSORS

OBSERVATIONS = ("sensors", "state", "grid", "pixels")
#: The default sensors of `PacNet-v0`. Users' trained models depend on this list: never change it.
V0_SENSORS = (
    "hunger", "pellets_left", "blue_left", "blue_length", "ghost_speed", "elroy", "u_turn", "crowd",
    "power_left", "reverse", "corner", "pellet", "pellet_near", "pellet_way", "hungry_way",
    "pellets_around", "pellets_way", "deep_way", "deepest_way", "power", "power_way", "ambush",
    "feast", "waste", "fruit_way", "fruit_due", "hunter_near", "hunter_facing", "hunters_way",
    "prey_near", "prey_way", "preys_way", "room", "sure_room", "lead", "peril", "ahead_death",
    "ahead_soon", "ahead_length", "ahead_pellets", "ahead_prize", "ahead_power", "ahead_clear",
    "ahead_exits", "ahead_room", "ahead_sure_room", "ahead_lead", "ahead_hunter", "trapped",
    "escape_time", "escape_traps", "escape_length", "escape_room",
)  # fmt: skip
MAX_SIDE_LENGTH = 2048
_MIN_PIXELS_PER_TILE = 2  # With fewer, a power pellet looks like an ordinary pellet.


class Observer:
    """Computes one kind of observation on one maze.

    Attributes:
        space: The observation space of one game.
        kernel: Takes `make_kernel_args()`, and then `states`, `pellets`, `out` and `full_write`.
            `out` has a flat row for each game. Unless `full_write`, its rows hold the same games
            one step earlier, so the kernel may skip values that cannot have changed.
    """

    space: Box
    kernel: Callable[..., None]
    _kernel_args: tuple[Any, ...]

    def make_kernel_args(self) -> tuple[Any, ...]:
        """Return the kernel's first arguments for one thread. All mazes give equal types."""
        return self._kernel_args

    def observe(self, games: StateBatch) -> NDArray[Any]:
        """Return a new array with one observation for each of `games`."""
        out = np.empty((len(games.states), self.space.low.size), self.space.dtype)
        self.kernel(*self._kernel_args, games.states, games.pellets, out, True)
        raise_pending_sensor_error()
        return out.reshape(-1, *self.space.shape)


def _is_side_length(value: object) -> bool:
    return isinstance(value, Integral) and 1 <= int(value) <= MAX_SIDE_LENGTH


def _parse_size(size: Any, maze: Maze, min_cells_per_tile: int) -> tuple[int, int]:
    """Return `size` as a height and a width, and check that all of `maze` fits in it."""
    try:
        height, width = size
    except TypeError, ValueError:
        height = width = None
    if not (_is_side_length(height) and _is_side_length(width)):
        raise PacnetError(
            f"size must be a height and a width from 1 to {MAX_SIDE_LENGTH}, such as (84, 84), "
            f"not {size!r}"
        )
    row_count, column_count = maze.level.shape
    min_height = row_count * min_cells_per_tile
    min_width = column_count * min_cells_per_tile
    if height < min_height or width < min_width:
        raise PacnetError(
            f"{maze.level.name} needs a size of at least ({min_height}, {min_width}), not {size!r}"
        )
    return int(height), int(width)


class SensorObserver(Observer):
    """The `sensors` observation: a row of sensor values for each direction.

    Args:
        maze: The maze of the games.
        names: The sensor names, in column order.
        custom_sensors: The custom sensors among `names`. They are used even if other sensors are
            registered under their names later.
    """

    def __init__(
        self, maze: Maze, names: Sequence[str], custom_sensors: Sequence[CustomSensor]
    ) -> None:
        for sensor in custom_sensors:
            # In another process, this registers the sensor as importing its module would.
            CUSTOM_SENSORS.setdefault(sensor.name, sensor)
        self._maze = maze
        self._names = names
        self._custom_sensors = custom_sensors
        self.kernel = encode.write_sensors
        self._kernel_args = self.make_kernel_args()
        bounds = {name: (sensor.low, sensor.high) for name, sensor in SENSORS.items()}
        bounds |= dict.fromkeys(CELLS, (0, 1))
        bounds |= {sensor.name: sensor.bounds for sensor in custom_sensors}
        low_row, high_row = np.array([bounds[name] for name in names], np.float32).T
        self.space = Box(np.tile(low_row, (4, 1)), np.tile(high_row, (4, 1)))

    def make_kernel_args(self) -> tuple[Any, ...]:
        """Return the kernel's first arguments, with a new workspace, which threads cannot share."""
        workspace = create_sensor_workspace(self._maze, self._names)
        workspace.custom_addresses[:] = [sensor.compiled.address for sensor in self._custom_sensors]
        return self._maze.array, self._maze.tables, workspace


class StateObserver(Observer):
    """The `state` observation: a flag for each pellet, and then the fields of each actor."""

    def __init__(self, maze: Maze) -> None:
        max_position = np.maximum(np.array(maze.level.shape) - 1, 1)
        scaled_positions = (maze.positions / max_position).astype(np.float32)
        self.kernel = encode.write_states
        self._kernel_args = maze.array, scaled_positions
        field_count = len(encode.GAME_FIELDS) + maze.record.ghosts * len(encode.GHOST_FIELDS)
        self.space = Box(-1, 1, (int(maze.record.pellet_tiles + field_count),), np.float32)


class GridObserver(Observer):
    """The `grid` observation: a plane of tiles for each kind of object.

    Args:
        maze: The maze of the games.
        size: The height and width, to which the maze is padded with zeros below and to the right.
    """

    def __init__(self, maze: Maze, size: tuple[int, int] | None = None) -> None:
        shape = maze.level.shape if size is None else _parse_size(size, maze, min_cells_per_tile=1)
        empty_grid = np.zeros((len(encode.PLANES), *shape), np.uint8)
        wall_symbols = level.WALL + level.DOOR if maze.rules.house else level.WALL
        for row, column in maze.level.find_positions(wall_symbols):
            empty_grid[encode.WALL_PLANE, row, column] = encode.MAX_INTENSITY

        planes = np.arange(len(encode.PLANES))[:, None]
        cells = np.ravel_multi_index((planes, *maze.positions.T), empty_grid.shape)
        power_tiles = slice(maze.record.power_tiles)
        cells[encode.PELLET_PLANE, power_tiles] = cells[encode.POWER_PLANE, power_tiles]
        full_grid = empty_grid.flatten()
        full_grid[cells[encode.PELLET_PLANE, : maze.record.pellet_tiles]] = encode.MAX_INTENSITY

        backgrounds = np.stack([full_grid, empty_grid.ravel()])
        self.kernel = encode.write_grids
        self._kernel_args = maze.array, backgrounds, cells.astype(np.uint32, order="C")
        self.space = Box(0, encode.MAX_INTENSITY, empty_grid.shape, np.uint8)


class PixelObserver(Observer):
    """The `pixels` observation: the image that the viewer draws.

    Args:
        maze: The maze of the games.
        tile: The pixels per tile, if `size` is None.
        size: The height and width to which the image is scaled.
        grey: Whether the image has one channel instead of three.
    """

    def __init__(
        self, maze: Maze, tile: int, size: tuple[int, int] | None = None, grey: bool = False
    ) -> None:
        from pacnet.gym import pixels  # It imports pygame, which the other observers do not need.

        shape = None if size is None else _parse_size(size, maze, _MIN_PIXELS_PER_TILE)
        assets = pixels.render_assets(maze, tile, shape, is_grayscale=grey)
        self.kernel = pixels.write_pixels
        self._kernel_args = maze.array, assets
        image_shape = assets.height, assets.width, assets.channel_count
        self.space = Box(0, encode.MAX_INTENSITY, image_shape, np.uint8)
