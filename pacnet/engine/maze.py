"""Compiles a level and a rule set into the `MAZE` record that kernels read."""

from dataclasses import astuple
from functools import cached_property, lru_cache
from math import ceil

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.capture_table import EMPTY_CAPTURE_TABLE, CaptureTable, build_capture_table
from pacnet.engine.distance_tables import build_distance_tables
from pacnet.engine.ghost_configs import fill_ghost_configs
from pacnet.engine.level import DOOR, FRUIT, NO_UP, PACMAN, PELLETS, POWER, TUNNEL, Level, Position
from pacnet.engine.maze_dtypes import (
    CORNER_GAIN_BITS,
    DECISION_POINT,
    MASK_DIRECTIONS,
    MASK_SIZE,
    MAX_DEPTH,
    MAZE,
    MIN_JUNCTION_EXITS,
    PACE_SCALE,
    PATH,
    DistanceTables,
)
from pacnet.engine.reward_coefficients import compute_reward_scale, derive_reward_coefficients
from pacnet.engine.rules import PHASE_COUNT, Rules, expand_per_ghost, get_board_entry
from pacnet.engine.state import (
    BLINKY,
    EYES,
    FRAME_TICKS,
    REVERSE_BIT,
    ROAMING,
    SECOND_TICKS,
    STOP,
    TILE_PROGRESS,
    UP,
    Record,
)
from pacnet.errors import PacnetError
from pacnet.kernels.simd import pad_to_vector_width

# The rules state pellet counts and the stall limit for a maze of the classic size.
_CLASSIC_PELLET_COUNT = 244
_CLASSIC_TILE_COUNT = 300
_DEFAULT_STALL_MOVES = 250
_LONGEST_PATH_FACTOR = 3  # a maze counts as this many times its longest path, if that is more

_NO_FRUIT = -10_000  # a pellet count that no game reaches or approaches
_NO_LIMIT = 2**31 - 1
_EATEN_GHOST_SPEED = 160
_ELROY_SPEED_GAINS = 0, 5, 10  # by Elroy stage
_MAX_GHOST_PACE = 4 * PACE_SCALE
_HOUSELESS_REST_TICKS = 2 * SECOND_TICKS
_FLASH_TICKS = 14 * FRAME_TICKS
_TURN_BASED_FLASH_MOVES = 2
_TURN_BASED_FLASH_COUNT = 3

# The fields that `MAZE` copies from `Rules`, and `BOARD` from `Board`, without conversion.
_COPIED_RULE_FIELDS = (
    "lives",
    "last_board",
    "turns",
    "wraps",
    "eyes",
    "trip_moves",
    "fruit_speed",
    "pellet_points",
    "power_points",
    "ghost_points",
    "move_points",
    "clear_points",
    "death_points",
)
_COPIED_BOARD_FIELDS = "fruit_points", "tunnel_speed", "blue_speed", "flashes"


class Maze:
    """A level compiled under a rule set. Get one from `compile_maze`, which caches them.

    Attributes:
        level: The source level.
        rules: The source rules.
        index: The tile index of each (row, column) that an actor can reach.
        positions: The (row, column) of each tile, of shape [tile, 2].
        array: A one-element array of `MAZE`, the form in which Python passes it to a kernel.
        record: The element of `array`.
        tiles: The `TILE` records, without padding.
        pellet_width: The length of a game's row of pellet flags.
        reward_scale: The magnitudes of the game's rewards.
        prices: The reward coefficients, with a number for each derived one.
    """

    def __init__(self, level: Level, rules: Rules) -> None:
        """Compile `level` under `rules`.

        Raises:
            PacnetError: If Pac-Man cannot reach a pellet under `rules`.
        """
        self.level = level
        self.rules = rules
        self._pacman_start = level.find_positions(PACMAN)[0]
        self._ghost_starts = level.get_ghost_starts()[: rules.ghosts]
        # The distance from the start to each position that Pac-Man can reach.
        self._floor = self._compute_distances(self._pacman_start, doors=not rules.house)
        pellet_positions = level.find_positions(POWER) + level.find_positions(PELLETS)
        self._check_pellets_reachable(pellet_positions)

        positions = list(pellet_positions)
        for start in (self._pacman_start, *self._ghost_starts):
            positions += sorted(self._compute_distances(start))
        self.index = {position: tile for tile, position in enumerate(dict.fromkeys(positions))}
        self.positions: NDArray[np.int64] = np.array(list(self.index))
        self.array = np.zeros(1, MAZE)
        self.record: Record = self.array[0]
        self.tiles = self.array["tiles"][0, : len(self.index)]
        self.pellet_width = pad_to_vector_width(len(pellet_positions))

        self._fill_rule_parameters()
        self._fill_layout(len(pellet_positions))
        self._fill_fruit()
        self._fill_stall_limits()
        self._fill_reward_coefficients()
        self._fill_boards()
        self._fill_tiles()
        self._fill_house()
        self._fill_depths()
        if PATH in self.record.ghost_configs["targeting_mode"]:
            # The cached property `tables` keeps the array at this address alive.
            distance = self.tables.distance
            self.record.distances = distance.ctypes.data
            self.record.distance_width = distance.shape[1]

    @cached_property
    def tables(self) -> DistanceTables:
        """The shortest-path tables, which are built on first use."""
        return build_distance_tables(self.tiles)

    @cached_property
    def capture_table(self) -> CaptureTable:
        """The capture probabilities of a turn-based game, which are built on first use."""
        if not self.rules.turns:
            return EMPTY_CAPTURE_TABLE
        return build_capture_table(self.array, self.tiles)

    def __reduce__(self) -> tuple[object, ...]:
        return compile_maze, (self.level, self.rules)

    def _compute_distances(self, start: Position, doors: bool = True) -> dict[Position, int]:
        return self.level.compute_distances(start, wrap=self.rules.wraps, doors=doors)

    def _check_pellets_reachable(self, pellet_positions: list[Position]) -> None:
        for row, column in pellet_positions:
            if (row, column) not in self._floor:
                raise PacnetError(
                    f"{self.level.name}, row {row + 1}, column {column + 1}: Pac-Man cannot reach "
                    "this pellet, because borders do not wrap under these rules"
                )

    def _scale_pellet_count(self, classic_count: int) -> int:
        return round(classic_count * int(self.record.pellets) / _CLASSIC_PELLET_COUNT)

    def _fill_rule_parameters(self) -> None:
        """Fill the fields that do not depend on the level."""
        maze = self.record
        rules = self.rules
        for name in _COPIED_RULE_FIELDS:
            maze[name] = getattr(rules, name)
        maze.extra_life = rules.extra_life or _NO_LIMIT
        maze.catch_distance = 0 if rules.turns else round(rules.catch_distance * TILE_PROGRESS)
        maze.corner_gain = round(rules.corner_gain * (1 << CORNER_GAIN_BITS))
        maze.pellet_ticks = round(rules.pellet_frames * FRAME_TICKS)
        maze.power_ticks = round(rules.power_frames * FRAME_TICKS)
        maze.time_limit = ceil(rules.time_limit * SECOND_TICKS)

    def _fill_layout(self, pellet_tile_count: int) -> None:
        """Fill the maze's dimensions, actors and pellet counts."""
        maze = self.record
        rules = self.rules
        maze.rows, maze.columns = self.level.shape
        maze.tile_count = len(self.tiles)
        maze.start = self.index[self._pacman_start]
        maze.ghosts = len(self._ghost_starts)
        maze.ghost_starts[: maze.ghosts] = [self.index[start] for start in self._ghost_starts]
        fill_ghost_configs(
            maze, rules, {position: self.index[position] for position in self._floor}
        )
        maze.power_tiles = len(self.level.find_positions(POWER))
        maze.pellet_tiles = pellet_tile_count
        maze.first_required_tile = 0 if rules.power_needed else maze.power_tiles
        maze.pellets = pellet_tile_count - maze.first_required_tile
        maze.shared_dots[:] = [max(1, self._scale_pellet_count(dots)) for dots in rules.shared_dots]

    def _fill_fruit(self) -> None:
        maze = self.record
        positions = [
            position for position in self.level.find_positions(FRUIT) if position in self._floor
        ]
        maze.fruit_tile = self.index[positions[0]] if positions else maze.start
        maze.fruit_thresholds[:] = _NO_FRUIT
        for index, dots in enumerate(sorted(self.rules.fruit_dots)):
            maze.fruit_thresholds[index] = maze.pellets - max(1, self._scale_pellet_count(dots))
        min_seconds, max_seconds = self.rules.fruit_seconds
        maze.fruit_ticks = round(max_seconds * SECOND_TICKS)
        maze.fruit_spread = maze.fruit_ticks - round(min_seconds * SECOND_TICKS)

    def _fill_stall_limits(self) -> None:
        """Scale the stall limit up for a maze that is larger or longer than the classic one."""
        maze = self.record
        longest_path = max(self._floor.values())
        size = max(len(self._floor), _LONGEST_PATH_FACTOR * longest_path, _CLASSIC_TILE_COUNT)
        maze.stall_moves = self.rules.stall_moves * size // _CLASSIC_TILE_COUNT or _NO_LIMIT
        default_stall_moves = _DEFAULT_STALL_MOVES * size // _CLASSIC_TILE_COUNT
        maze.stall_normalizer = min(maze.stall_moves, default_stall_moves)

    def _fill_reward_coefficients(self) -> None:
        pellet_count = int(self.record.pellet_tiles)
        power_pellet_count = int(self.record.power_tiles)
        ghost_count = int(self.record.ghosts)
        self.reward_scale = compute_reward_scale(
            self.rules, pellet_count - power_pellet_count, power_pellet_count, ghost_count
        )
        self.prices = derive_reward_coefficients(
            self.rules, self.reward_scale, pellet_count, ghost_count
        )
        self.record["prices"] = astuple(self.prices)

    def _fill_boards(self) -> None:
        maze = self.record
        rules = self.rules
        tables = rules.boards, rules.schedule, rules.own_dots, rules.idle_seconds
        maze.last_board_row = max(map(len, tables))
        for board_number in range(1, maze.last_board_row + 1):
            if rules.turns:
                _fill_turn_based_board(maze.boards[board_number], rules)
            else:
                self._fill_real_time_board(maze.boards[board_number], board_number)

    def _fill_real_time_board(self, config: Record, board_number: int) -> None:
        rules = self.rules
        board = get_board_entry(rules.boards, board_number)
        for name in _COPIED_BOARD_FIELDS:
            config[name] = getattr(board, name)
        config.flash_time = _FLASH_TICKS
        config.frightened_time = round(board.blue_seconds * SECOND_TICKS)
        config.move_ticks = TILE_PROGRESS // board.pac_speed
        config.powered_ticks = TILE_PROGRESS // board.powered_speed
        config.moves_per_tick = 1 / config.move_ticks
        pellet_points = max(int(self.record.pellets) * rules.pellet_points, 1)
        config.fruit_fraction = board.fruit_points / (board.fruit_points + pellet_points)

        percentages = expand_per_ghost(rules.own_speed)
        speeds = [round(board.ghost_speed * percentage / 100) for percentage in percentages]
        config.ghost_speeds[:] = speeds
        _fill_speed_table(config)
        config.ghost_paces[:] = [
            min(round(PACE_SCALE * board.pac_speed / speed), _MAX_GHOST_PACE) for speed in speeds
        ]
        config.ghost_pace = config.ghost_paces[: len(self._ghost_starts) or 1].min()
        config.elroy_dots = self._scale_pellet_count(board.elroy_dots)

        config.idle_ticks = round(get_board_entry(rules.idle_seconds, board_number) * SECOND_TICKS)
        pellet_limits = get_board_entry(rules.own_dots, board_number)
        config.own_dots[:] = [self._scale_pellet_count(limit) for limit in pellet_limits]
        _fill_schedule(config, get_board_entry(rules.schedule, board_number))

    def _fill_tiles(self) -> None:
        """Fill each tile's position, neighbors and direction masks."""
        tiles = self.tiles
        level = self.level
        tiles["row"], tiles["column"] = self.positions.T
        next_tiles = [[tile] * (STOP + 1) for tile in range(len(tiles))]
        exits = [0] * len(tiles)
        for position, tile in self.index.items():
            for direction, neighbor in level.iter_neighbors(position, self.rules.wraps):
                next_tiles[tile][direction] = self.index[neighbor]
                if not (self.rules.house and level.get_symbol(neighbor) == DOOR):
                    exits[tile] |= 1 << direction
        tiles["next"] = next_tiles
        tiles["exits"] = exits

        # Each restriction is dropped where it would leave a ghost no direction.
        reverse_masks = np.array([1 << (heading ^ REVERSE_BIT) for heading in range(4)] + [0])
        without_reverse = tiles["exits"][:, None] & ~reverse_masks
        tiles["forward_mask"] = np.where(without_reverse, without_reverse, tiles["exits"][:, None])
        tiles["allowed_mask"] = tiles["forward_mask"]
        if not self.rules.turns:
            symbols = [level.get_symbol(position) for position in self.index]
            tiles["tunnel"] = [symbol == TUNNEL for symbol in symbols]
            is_no_up = np.array([symbol in NO_UP for symbol in symbols])
            without_up = tiles["forward_mask"] & ~(is_no_up[:, None] << UP)
            tiles["allowed_mask"] = np.where(without_up, without_up, tiles["forward_mask"])

        next_choices = tiles["forward_mask"][tiles["next"], range(STOP + 1)]
        is_forced = (MASK_SIZE[next_choices] == 1) & (self.record.u_turns == 0)
        only_directions = MASK_DIRECTIONS[next_choices, 0]
        tiles["forced_direction"] = np.where(is_forced, only_directions, DECISION_POINT)

    def _fill_depths(self) -> None:
        is_junction = MASK_SIZE[self.tiles["exits"]] >= MIN_JUNCTION_EXITS
        depths = np.where(is_junction, 0, MAX_DEPTH)
        for _ in range(MAX_DEPTH):
            depths = np.minimum(depths, depths[self.tiles["next"]].min(axis=1) + 1)
        self.record.depths[: len(depths)] = depths**2

    def _compute_directions_to(self, target: Position) -> NDArray[np.int64]:
        """Return each tile's first direction on a shortest path to `target`, or STOP if none."""
        distance_by_position = self._compute_distances(target)
        reached_tiles = [self.index[position] for position in distance_by_position]
        distances = np.zeros(len(self.index), np.int64)
        distances[reached_tiles] = list(distance_by_position.values())
        is_nearer = distances[self.tiles["next"][:, :STOP]] < distances[:, None]
        return np.where(is_nearer.any(axis=1), is_nearer.argmax(axis=1), STOP)

    def _fill_house(self) -> None:
        """Fill the routes into and out of the ghost house, which is every tile behind a door.

        An eaten ghost returns to the house or, if no ghost starts in one, to its start tile.
        """
        self.tiles["direction_to_exit"] = STOP
        self.tiles["direction_to_home"] = STOP
        if self.rules.turns:
            return
        house = self._compute_distances(self._pacman_start).keys() - self._floor.keys()
        starts_in_house = [start for start in self._ghost_starts if start in house]
        for ghost_index, start in enumerate(self._ghost_starts):
            home = starts_in_house[0] if starts_in_house and start in self._floor else start
            self.tiles["direction_to_home"][:, ghost_index] = self._compute_directions_to(home)
            self.record.ghost_configs[ghost_index]["home_tile"] = self.index[home]
        # Without a house or a delay, a ghost eaten on its start tile would revive on Pac-Man.
        self.record.rest_ticks = 0 if starts_in_house else _HOUSELESS_REST_TICKS

        # A breadth-first search from the floor into the house.
        queue = list(self._floor)
        for position in queue:
            for direction, neighbor in self.level.iter_neighbors(position, self.rules.wraps):
                if neighbor in house:
                    house.remove(neighbor)
                    self.tiles["direction_to_exit"][self.index[neighbor]] = direction ^ REVERSE_BIT
                    queue.append(neighbor)


def _fill_turn_based_board(config: Record, rules: Rules) -> None:
    config.frightened_time = rules.scared_moves
    config.moves_per_tick = 1
    config.ghost_pace = PACE_SCALE
    config.ghost_paces[:] = PACE_SCALE
    config.flash_time = _TURN_BASED_FLASH_MOVES
    config.flashes = _TURN_BASED_FLASH_COUNT


def _fill_speed_table(config: Record) -> None:
    """Fill `config.speeds`. Each assignment overrides those before it."""
    speeds = config.speeds.T  # [is in a tunnel, is frightened, mode, ghost, Elroy stage]
    speeds[:] = config.ghost_speeds[:, None]
    speeds[:, :, :, BLINKY] += _ELROY_SPEED_GAINS
    speeds[:, 1] = config.blue_speed
    speeds[1] = config.tunnel_speed
    speeds[:, :, ROAMING + 1 :] = config.tunnel_speed  # also the speed in the house
    speeds[:, :, EYES] = _EATEN_GHOST_SPEED


def _fill_schedule(config: Record, phase_seconds: tuple[float, ...]) -> None:
    phase_ticks = [round(seconds * SECOND_TICKS) for seconds in phase_seconds]
    if len(phase_ticks) % 2 == 0:  # the schedule ends with a chase, which is the endless one
        phase_ticks = phase_ticks[:-1]
    # The last phase is always the endless chase, so a shorter schedule starts at a later index.
    config.first_phase = PHASE_COUNT - 1 - len(phase_ticks)
    config.phase_ticks[config.first_phase :] = [*phase_ticks, _NO_LIMIT]


@lru_cache(maxsize=128)
def _compile_cached(level: Level, level_name: str, rules: Rules) -> Maze:
    """Compile a maze. `level_name` is in the cache key because equal levels may differ in it."""
    return Maze(level, rules)


def compile_maze(level: Level, rules: Rules) -> Maze:
    """Return the `Maze` of `level` under `rules`, from a cache if possible.

    Raises:
        PacnetError: If Pac-Man cannot reach a pellet under `rules`.
    """
    return _compile_cached(level, level.name, rules)
