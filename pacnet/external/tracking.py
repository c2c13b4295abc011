"""Mapping an actor's observed positions to a tile, a heading and a distance moved."""

from typing import NamedTuple

from pacnet.engine.level import WALL, Position
from pacnet.engine.maze import Maze
from pacnet.engine.state import DOWN, LEFT, RIGHT, STOP, UP
from pacnet.errors import PacnetError
from pacnet.external.directions import OPPOSITE
from pacnet.external.observations import ActorObservation, Point

#: In tiles. An actor that moves further between two observations has respawned.
MAX_STEP_DISTANCE = 3
NO_TILE = -1

_CENTER_TOLERANCE = 0.01  # in tiles; an actor that is nearer to a tile's center is on it
_RESPAWNED = -1.0


class Track(NamedTuple):
    """An actor's location in the maze at one observation."""

    position: Point
    tile: int  # the last tile whose center it has reached; NO_TILE in an unreachable area
    heading: int
    fraction: float  # of the distance from `tile` to the next tile along `heading`
    distance_moved: float  # in tiles since the previous observation; -1 if it has respawned

    @property
    def has_respawned(self) -> bool:
        """Whether the actor is new, or has moved further than `MAX_STEP_DISTANCE`."""
        return self.distance_moved < 0


class TileGraph:
    """A maze's tile records as lists by tile, which Python indexes much faster than arrays."""

    def __init__(self, maze: Maze) -> None:
        self.level = maze.level
        self.tile_by_position = maze.index
        self.height, self.width = maze.level.shape
        #: [tile][direction]: the adjacent tile, or the tile itself where there is a wall.
        self.neighbors: list[list[int]] = maze.tiles["next"].tolist()
        #: The directions that are open to Pac-Man.
        self.exit_masks: list[int] = maze.tiles["exits"].tolist()
        #: [tile][heading]: the directions that a ghost may choose.
        self.allowed_masks: list[list[int]] = maze.tiles["allowed_mask"].tolist()
        #: The direction that leads out of the ghost house; STOP outside it.
        self.directions_to_exit: list[int] = maze.tiles["direction_to_exit"].tolist()
        self.is_tunnel: list[int] = maze.tiles["tunnel"].tolist()

    def is_in_ghost_house(self, tile: int) -> bool:
        return self.directions_to_exit[tile] != STOP

    def is_blocked(self, tile: int, direction: int) -> bool:
        return self.neighbors[tile][direction] == tile

    def find_nearest_tile(self, name: str, position: Point) -> Position:
        """Return the (row, column) of the tile that is nearest to `position`.

        Many games let an actor move off the screen in a tunnel, so `position` may lie up to
        `MAX_STEP_DISTANCE` tiles outside the grid.

        Raises:
            PacnetError: If that tile is a wall or is too far outside. The message includes `name`.
        """
        row = round(position[0])
        column = round(position[1])
        if (row, column) in self.tile_by_position:
            return row, column
        margin = MAX_STEP_DISTANCE
        if -margin <= row < self.height + margin and -margin <= column < self.width + margin:
            clamped = (min(max(row, 0), self.height - 1), min(max(column, 0), self.width - 1))
            if self.level.get_symbol(clamped) != WALL:
                wrapped = (row % self.height, column % self.width)
                return clamped if self.level.get_symbol(wrapped) == WALL else wrapped
        raise PacnetError(
            f"{name} at ({position[0]:g}, {position[1]:g}) is not on an open tile of "
            f"{self.level.name}: a position is (row, column), from 0 at the top left"
        )

    def track_actor(
        self, name: str, observation: ActorObservation, previous: Track | None
    ) -> Track:
        """Locate an actor. If `observation` has no heading, infer it from the `previous` track."""
        position = observation.position
        tile = self.tile_by_position.get(self.find_nearest_tile(name, position), NO_TILE)
        if tile == NO_TILE:
            return Track(position, tile, STOP, fraction=0.0, distance_moved=_RESPAWNED)

        heading = observation.heading
        distance_moved = _RESPAWNED
        if previous is not None:
            row_delta, column_delta = self._compute_displacement(previous.position, position)
            distance = abs(row_delta) + abs(column_delta)
            if distance <= MAX_STEP_DISTANCE:
                distance_moved = distance
                if heading == STOP and distance > _CENTER_TOLERANCE:
                    heading = self._infer_heading(tile, row_delta, column_delta)
                elif heading == STOP:
                    heading = previous.heading

        offset_direction, offset = _compute_center_offset(position)
        if offset < _CENTER_TOLERANCE or self.is_blocked(tile, offset_direction):
            fraction = 0.0
        elif heading == OPPOSITE[offset_direction]:  # it has not reached the center of `tile` yet
            tile = self.neighbors[tile][offset_direction]
            fraction = 1 - offset
        else:
            heading = offset_direction
            fraction = offset
        return Track(position, tile, heading, fraction, distance_moved)

    def _compute_displacement(self, start: Point, end: Point) -> tuple[float, float]:
        """Return the shortest (row, column) displacement, which may wrap around a border."""
        row_delta = end[0] - start[0]
        column_delta = end[1] - start[1]
        return (
            row_delta - self.height * round(row_delta / self.height),
            column_delta - self.width * round(column_delta / self.width),
        )

    def _infer_heading(self, tile: int, row_delta: float, column_delta: float) -> int:
        """Return the heading on `tile` after a displacement, which may have passed a corner."""
        vertical = DOWN if row_delta > 0 else UP
        horizontal = RIGHT if column_delta > 0 else LEFT
        if abs(row_delta) > _CENTER_TOLERANCE and abs(column_delta) > _CENTER_TOLERANCE:
            can_enter_vertically = not self.is_blocked(tile, OPPOSITE[vertical])
            can_enter_horizontally = not self.is_blocked(tile, OPPOSITE[horizontal])
            if can_enter_vertically != can_enter_horizontally:
                return vertical if can_enter_vertically else horizontal
        return vertical if abs(row_delta) > abs(column_delta) else horizontal


def _compute_center_offset(position: Point) -> tuple[int, float]:
    """Return the direction and distance from the nearest tile center, along the larger axis."""
    row, column = position
    row_offset = row - round(row)
    column_offset = column - round(column)
    if abs(row_offset) >= abs(column_offset):
        return (DOWN if row_offset > 0 else UP), abs(row_offset)
    return (RIGHT if column_offset > 0 else LEFT), abs(column_offset)
