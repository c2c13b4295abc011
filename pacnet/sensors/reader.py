"""Reading a selection of sensors for every legal direction."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.batch import StateBatch
from pacnet.engine.capture_table import EMPTY_CAPTURE_TABLE, CaptureTable
from pacnet.engine.ghosts import get_board_config
from pacnet.engine.maze import Maze
from pacnet.engine.maze_dtypes import MASK_DIRECTIONS, MASK_SIZE, DistanceTables
from pacnet.engine.state import STOP, Flags, Record, Records
from pacnet.errors import PacnetError
from pacnet.kernels.jit import inline, kernel, noinline, to_int64
from pacnet.kernels.simd import allocate_aligned
from pacnet.sensors import registry
from pacnet.sensors.custom import CUSTOM_SENSORS, call_custom_sensor, raise_pending_sensor_error
from pacnet.sensors.distances import SensorValues, read_ghosts, read_pellets, read_situation
from pacnet.sensors.planes import CELL_COUNT, CELLS, read_planes
from pacnet.sensors.probabilities import read_capture_probability
from pacnet.sensors.registry import SENSOR_COUNT, SENSORS
from pacnet.sensors.risk import compute_risk, get_search_limits, scale_risk
from pacnet.sensors.route_search import find_safe_route
from pacnet.sensors.search import create_search_state
from pacnet.sensors.selection import resolve_sensor_names, split_sensor_selection
from pacnet.sensors.simulation import (
    SimulationStack,
    copy_for_simulation,
    create_simulation_stack,
    read_corridor,
    read_escape,
)
from pacnet.sensors.territory import ArrivalTimes, compute_ghost_arrival_times, read_territory

# The value of the `hunger` sensor from which a route to a pellet is searched: 40 moves by default.
_ROUTE_SEARCH_THRESHOLD = 0.32
_FIRST_CUSTOM_INDEX = SENSOR_COUNT + CELL_COUNT
# `direction ^ heading` for a reversal, and for the two perpendicular directions.
_REVERSAL = 2
_PERPENDICULAR = (1, 3)
# Without this lock, each thread would build its own copy of a maze's large tables.
_TABLE_BUILD_LOCK = threading.Lock()


class SensorWorkspace(NamedTuple):
    """A selection of sensors in the form that kernels take, with one thread's scratch space."""

    group_mask: int  # the groups to compute
    value_indices: NDArray[np.uint32]  # [direction, selected sensor]: an index into `values`
    custom_addresses: NDArray[np.int64]  # of the custom sensors' compiled functions
    values: SensorValues  # the built-in sensors, then the raw cells, then the custom sensors
    stack: SimulationStack
    arrival_times: ArrivalTimes  # row 0 for the real game, and row 1 for a simulated one
    capture_table: CaptureTable  # empty unless `peril` is selected
    search: Records  # one record, from `create_search_state`
    risk_column: int  # the index of `risk` among the selected sensors, or -1


@lru_cache(maxsize=64)
def _compute_selection_layout(
    names: tuple[str, ...], custom_names: tuple[str, ...]
) -> tuple[int, NDArray[np.uint32]]:
    """Return the `group_mask` and the `value_indices` of a `SensorWorkspace`."""
    indices = {name: index for index, name in enumerate([*SENSORS, *CELLS, *custom_names])}
    group_mask = 0
    value_indices = np.empty((4, len(names)), np.uint32)
    for column, name in enumerate(names):
        if name in CELLS:
            group_mask |= registry.RAW
            value_indices[:, column] = SENSOR_COUNT + CELLS[name]
        else:
            value_indices[:, column] = indices[name]
        if name in SENSORS:
            group_mask |= SENSORS[name].group
    return group_mask, value_indices


def create_sensor_workspace(
    maze: Maze, names: Sequence[str], deep: bool = False
) -> SensorWorkspace:
    """Prepare to read the sensors `names` on `maze`, in one thread.

    Args:
        maze: The maze of the games to read.
        names: Sensor names, with groups already expanded.
        deep: Whether the risk search uses the look-ahead's larger limits.

    Raises:
        PacnetError: If a custom sensor is not registered, or does not compile.
    """
    custom_names = tuple(name for name in names if name not in SENSORS and name not in CELLS)
    for name in custom_names:
        if name not in CUSTOM_SENSORS:
            raise PacnetError(
                f"sensor {name!r} is not built in: "
                "import the module that defines it (--plugin MODULE)"
            )
    with _TABLE_BUILD_LOCK:
        tables = maze.tables
        capture_table = maze.capture_table if "peril" in names else EMPTY_CAPTURE_TABLE
    group_mask, value_indices = _compute_selection_layout(tuple(names), custom_names)
    custom_addresses = [CUSTOM_SENSORS[name].compiled.address for name in custom_names]
    junction_width = tables.pacman_to_junction.shape[2]
    return SensorWorkspace(
        group_mask=group_mask,
        value_indices=value_indices,
        custom_addresses=np.array(custom_addresses, np.int64),
        values=allocate_aligned(_FIRST_CUSTOM_INDEX + len(custom_names), np.float32),
        stack=create_simulation_stack(maze.pellet_width),
        arrival_times=allocate_aligned((2, 2 * junction_width), np.int16),
        capture_table=capture_table,
        search=create_search_state(get_search_limits(maze, deep)),
        risk_column=list(names).index("risk") if "risk" in names else -1,
    )


@inline
def _find_route_directions(
    maze: Record, tables: DistanceTables, workspace: SensorWorkspace, game: Record, pellets: Flags
) -> tuple[int, int]:
    """Return the first moves of safe routes to the fruit and to a pellet, or STOP for none.

    The fruit has priority until the `hunger` sensor reaches 1.
    """
    fruit_direction = STOP
    pellet_direction = STOP
    if workspace.group_mask & registry.RAID:
        search = workspace.search[0]
        hunger = workspace.values[registry.HUNGER]
        if game.fruit and hunger < 1:
            fruit_direction = find_safe_route(maze, tables, search, game, pellets, True)
        if fruit_direction == STOP and hunger >= _ROUTE_SEARCH_THRESHOLD:
            pellet_direction = find_safe_route(maze, tables, search, game, pellets, False)
    return fruit_direction, pellet_direction


@inline
def _read_direction(
    maze: Record,
    tables: DistanceTables,
    workspace: SensorWorkspace,
    game: Record,
    pellets: Flags,
    direction: int,
) -> None:
    """Compute the selected groups that depend on `direction`, except for the two searches."""
    values = workspace.values
    stack = workspace.stack
    tile = maze.tiles[game.tile].next[direction]
    values[registry.REVERSE] = (direction ^ game.heading) == _REVERSAL
    values[registry.CORNER] = (direction ^ game.heading) in _PERPENDICULAR
    if workspace.group_mask & registry.PELLETS:
        read_pellets(maze, tables.distance, game, pellets, tile, values)
    if workspace.group_mask & registry.GHOSTS:
        read_ghosts(maze, tables.distance, game, tile, values)
    if workspace.group_mask & registry.TERRITORY:
        read_territory(tables, game.tile, direction, workspace.arrival_times[0], values)
    if len(workspace.capture_table.sqrt_probabilities):
        values[registry.PERIL] = read_capture_probability(
            maze, tables.distance, workspace.capture_table, game, pellets, tile
        )
    if workspace.group_mask & (registry.FORESIGHT | registry.ESCAPE):
        copy_for_simulation(stack, 0, game, pellets)
        read_corridor(maze, tables, stack, direction, workspace.arrival_times[1], values)
    if workspace.group_mask & registry.ESCAPE:
        read_escape(maze, tables, stack, game, workspace.arrival_times[1], values)
    for index in range(len(workspace.custom_addresses)):
        address = workspace.custom_addresses[index]
        game_copy = copy_for_simulation(stack, 0, game, pellets)
        values[_FIRST_CUSTOM_INDEX + index] = call_custom_sensor(
            address, maze, game_copy, stack.pellets[0], tables.distance, direction
        )


@noinline
def read_sensors_without_risk(
    maze: Record,
    tables: DistanceTables,
    workspace: SensorWorkspace,
    game: Record,
    pellets: Flags,
    out: SensorValues,
) -> None:
    """Do as `read_all_sensors`, but write 0 for `risk`, which is by far the slowest."""
    values = workspace.values
    exits = maze.tiles[game.tile].exits
    read_situation(maze, tables.distance, game, pellets, values)
    if workspace.group_mask & registry.TERRITORY:
        compute_ghost_arrival_times(maze, tables, game, workspace.arrival_times[0])
    if workspace.group_mask & registry.RAW:
        read_planes(maze, len(tables.distance), game, pellets, values[SENSOR_COUNT:])
    fruit_direction, pellet_direction = _find_route_directions(
        maze, tables, workspace, game, pellets
    )
    for row in range(MASK_SIZE[exits]):
        direction = MASK_DIRECTIONS[exits, row]
        values[registry.PELLET_RAID] = 0
        values[registry.FRUIT_RAID] = 0
        if direction == pellet_direction:
            values[registry.PELLET_RAID] = 2 + 3 * values[registry.HUNGER]
        if direction == fruit_direction:
            values[registry.FRUIT_RAID] = 2 * get_board_config(maze, game).fruit_fraction
        _read_direction(maze, tables, workspace, game, pellets, direction)
        for column in range(workspace.value_indices.shape[1]):
            out[row, column] = values[workspace.value_indices[direction, column]]


@inline
def read_all_sensors(
    maze: Record,
    tables: DistanceTables,
    workspace: SensorWorkspace,
    game: Record,
    pellets: Flags,
    out: SensorValues,
) -> None:
    """Write the selected sensors to the first rows of `out`: one row for each legal direction."""
    read_sensors_without_risk(maze, tables, workspace, game, pellets, out)
    if workspace.risk_column < 0:
        return
    exits = maze.tiles[game.tile].exits
    for row in range(MASK_SIZE[exits]):
        direction = to_int64(MASK_DIRECTIONS[exits, row])
        risk = compute_risk(maze, tables, workspace.search[0], game, pellets, direction)
        out[row, workspace.risk_column] = scale_risk(maze, game, risk)


@kernel
def _read_batch(
    mazes: Records,
    tables: DistanceTables,
    workspace: SensorWorkspace,
    states: Records,
    pellets: Flags,
    out: SensorValues,
) -> None:
    row = 0
    for index in range(len(states)):
        read_all_sensors(mazes[0], tables, workspace, states[index], pellets[index], out[row:])
        row += MASK_SIZE[mazes[0].tiles[states[index].tile].exits]


def read_sensor_rows(games: StateBatch, workspace: SensorWorkspace) -> SensorValues:
    """Return one row of sensor values for each true entry of `games.get_legal_mask()`, in order."""
    maze = games.maze
    row_count = MASK_SIZE[maze.tiles["exits"][games.states["tile"]]].sum()
    rows = np.empty((row_count, workspace.value_indices.shape[1]), np.float32)
    _read_batch(maze.array, maze.tables, workspace, games.states, games.pellets, rows)
    raise_pending_sensor_error()
    return rows


@lru_cache(maxsize=32)
def _get_cached_workspace(maze: Maze, terms: tuple[str, ...], cache_key: object) -> SensorWorkspace:
    """Return a cached workspace, because creating one takes longer than using it."""
    return create_sensor_workspace(maze, resolve_sensor_names(terms))


def read_sensors(games: StateBatch, names: str | Sequence[str]) -> SensorValues:
    """Read sensors for a batch of games.

    Args:
        games: The games to read. They are not modified.
        names: A selection of sensors and groups, as for `resolve_sensor_names`.

    Returns:
        An array of shape [game, direction, sensor], with zeros for a wall.

    Raises:
        PacnetError: If a state or a name is invalid, or if a custom sensor fails.
    """
    games.validate_states()
    # A workspace is one thread's scratch space, and has the addresses of the custom sensors.
    cache_key = (threading.get_ident(), *CUSTOM_SENSORS.values())
    workspace = _get_cached_workspace(games.maze, split_sensor_selection(names), cache_key)
    rows = read_sensor_rows(games, workspace)
    values = np.zeros((len(games), 4, rows.shape[1]), np.float32)
    values[games.get_legal_mask()] = rows
    return values
