"""The animation of one move: positions interpolated between two states of the engine."""

from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property
from itertools import pairwise

from pacnet.engine.appearance import get_ghost_position
from pacnet.engine.batch import StateBatch
from pacnet.engine.end_tile import get_end_tile
from pacnet.engine.state import EYES, SECOND_TICKS, STOP, Record
from pacnet.rendering.theme import Point


class MoveEvent(StrEnum):
    """An outcome of a move, after which the animation pauses."""

    DEATH = auto()
    BOARD_CLEARED = auto()
    GHOST_EATEN = auto()


_PAUSE_SECONDS = {MoveEvent.DEATH: 1.1, MoveEvent.BOARD_CLEARED: 1.0, MoveEvent.GHOST_EATEN: 0.35}
_MAX_PATH_TILES = 4  # A ghost that gets farther in one move was repositioned, and is not animated.


@dataclass
class Scene:
    """One moment of a move, or of the pause that follows it.

    Positions are (row, column) in tiles. Inside a tunnel, they extend past the maze's border.

    Attributes:
        game: A batch of one game, before the move.
        next_state: The game's state after the move, or None for a static image.
        action: The move.
        elapsed: The seconds since the move began.
    """

    game: StateBatch
    next_state: Record | None = None
    action: int = STOP
    elapsed: float = 0.0

    @cached_property
    def state(self) -> Record:
        """The game's state before the move."""
        return self.game.states[0]

    @cached_property
    def event(self) -> MoveEvent | None:
        """The outcome that pauses the animation after this move, if any."""
        before = self.state
        after = self.next_state
        if after is None:
            return None
        if after["deaths"] > before["deaths"]:
            return MoveEvent.DEATH
        if after["cleared"] > before["cleared"]:
            return MoveEvent.BOARD_CLEARED
        is_eaten = (after["ghosts"]["mode"] == EYES) & (before["ghosts"]["mode"] != EYES)
        return MoveEvent.GHOST_EATEN if is_eaten.any() else None

    @cached_property
    def move_seconds(self) -> float:
        """The duration of the move, without the pause."""
        if self.next_state is None:
            return 0.0
        return max(int(self.next_state["duration"]), 1) / SECOND_TICKS

    @property
    def total_seconds(self) -> float:
        """The duration of the move and the pause."""
        if self.event is None:
            return self.move_seconds
        return self.move_seconds + _PAUSE_SECONDS[self.event]

    @property
    def move_fraction(self) -> float:
        """The elapsed fraction of the move, from 0 to 1."""
        if not self.move_seconds:
            return 0.0
        return min(self.elapsed / self.move_seconds, 1.0)

    @property
    def pause_fraction(self) -> float:
        """The elapsed fraction of the pause. It is 0 during the move."""
        if self.event is None:
            return 0.0
        return max(self.elapsed - self.move_seconds, 0) / _PAUSE_SECONDS[self.event]

    @property
    def visible_state(self) -> Record:
        """The state to draw: a move takes effect only when Pac-Man arrives.

        After a death or a cleared board it remains `state`, because `next_state` already has the
        start positions.
        """
        if self.next_state is None or self.move_fraction < 1 or _was_reset(self.next_state):
            return self.state
        return self.next_state

    @cached_property
    def destination_tile(self) -> int:
        """The tile on which Pac-Man's move ends."""
        if self.next_state is None:
            return int(self.state["tile"])
        return int(get_end_tile(self.next_state))

    @cached_property
    def heading(self) -> int:
        """The direction in which Pac-Man faces during the move."""
        destination = self.destination_tile
        neighbors = self.game.maze.tiles["next"][self.state["tile"]].tolist()
        if destination == self.state["tile"] or destination not in neighbors:
            return int(self.state["heading"])
        if neighbors[self.action] == destination:
            return self.action
        return int(neighbors.index(destination))

    def get_pacman_position(self) -> Point:
        """Return Pac-Man's position at `elapsed`."""
        return _interpolate_path(self._pacman_path, self.move_fraction)

    def get_ghost_positions(self) -> list[Point]:
        """Return each ghost's position at `elapsed`."""
        return [_interpolate_path(path, self.move_fraction) for path in self._ghost_paths]

    @cached_property
    def _pacman_path(self) -> list[Point]:
        start = self._get_tile_center(self.state["tile"])
        end = self._get_tile_center(self.destination_tile)
        return [start, self._unwrap_position(start, end)]

    @cached_property
    def _ghost_paths(self) -> list[list[Point]]:
        return [self._build_ghost_path(index) for index in range(self.game.maze.record.ghosts)]

    def _get_tile_center(self, tile: int) -> Point:
        row, column = self.game.maze.positions[tile].tolist()
        return row, column

    def _unwrap_position(self, start: Point, end: Point) -> Point:
        """Shift `end` past the border if the shortest path from `start` is through a tunnel."""
        if not self.game.maze.rules.wraps:
            return end
        row_count, column_count = self.game.maze.level.shape
        row_wraps = round((end[0] - start[0]) / row_count)
        column_wraps = round((end[1] - start[1]) / column_count)
        return end[0] - row_wraps * row_count, end[1] - column_wraps * column_count

    def _build_ghost_path(self, ghost_index: int) -> list[Point]:
        """Return a path through the center of each tile that the ghost visits, to cut no corner."""
        maze = self.game.maze
        ghost = self.state["ghosts"][ghost_index]
        path = [get_ghost_position(maze.record, ghost)]
        if self.next_state is None:
            return path
        next_ghost = self.next_state["ghosts"][ghost_index]
        direction = int(ghost["heading" if maze.rules.turns else "plan"])
        center_ahead = self._get_tile_center(maze.tiles["next"][ghost["tile"], direction])
        end = get_ghost_position(maze.record, next_ghost)
        if _was_reset(self.next_state):
            waypoints = [center_ahead]
        elif next_ghost["tile"] == ghost["tile"]:
            waypoints = [end]
        elif maze.rules.turns:
            waypoints = [self._get_tile_center(next_ghost["tile"]), end]
        else:
            waypoints = [center_ahead, self._get_tile_center(next_ghost["tile"]), end]
        for waypoint in waypoints:
            path.append(self._unwrap_position(path[-1], waypoint))
        if sum(_measure_segments(path)) > _MAX_PATH_TILES:
            return path[:1]
        return path


def _was_reset(state: Record) -> bool:
    """Return whether the move that led to `state` put everyone back on their start tiles."""
    return bool(state["left_from"] >= 0)


def _measure_segments(path: list[Point]) -> list[float]:
    """Return the Manhattan length of each segment of `path`."""
    return [abs(end[0] - start[0]) + abs(end[1] - start[1]) for start, end in pairwise(path)]


def _interpolate_path(path: list[Point], fraction: float) -> Point:
    """Return the point at `fraction` of the length of `path`."""
    lengths = _measure_segments(path)
    remaining = fraction * sum(lengths)
    for (start, end), length in zip(pairwise(path), lengths, strict=True):
        if remaining < length:
            segment_fraction = remaining / length
            row = start[0] + (end[0] - start[0]) * segment_fraction
            column = start[1] + (end[1] - start[1]) * segment_fraction
            return row, column
        remaining -= length
    return path[-1]
