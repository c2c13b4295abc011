"""The public interface to one game, which Python code can read, set up, copy and step."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.batch import StateBatch
from pacnet.engine.level import DOOR, WALL, Position
from pacnet.engine.maze_dtypes import MASK_DIRECTIONS
from pacnet.engine.state import PLAYING, ROAMING, STOP, WAITING, Action, Ending, Mode, Record
from pacnet.errors import PacnetError, check_number, check_seed, check_type, convert_to_tuple
from pacnet.sensors.reader import read_sensors

_MAX_SCARED_MOVES = 10_000


class Ghost(NamedTuple):
    """A ghost's state, as `Game.ghosts` reports it.

    Attributes:
        position: Its (row, column).
        heading: The direction in which it entered its tile, or `Action.STOP` if none.
        mode: Whether it roams, waits for its release, leaves the house, or was eaten.
        scared: Whether it is frightened, so that Pac-Man can eat it.
    """

    position: Position
    heading: Action
    mode: Mode
    scared: bool


class Game:
    """One game. Create it with `pacnet.new_game`.

    Positions are (row, column), from the top left. `str(game)` draws the game as text, and a
    notebook shows it as an image.

    Attributes:
        batch: The state arrays of this one game, the form in which agents and kernels take it.
    """

    def __init__(self, batch: StateBatch) -> None:
        """Wrap `batch`, which holds one game, without copying it.

        Raises:
            PacnetError: If `batch` is not a `StateBatch`.
        """
        check_type("the argument of Game (see pacnet.new_game)", batch, StateBatch)
        self.batch = batch
        self._maze = batch.maze

    @property
    def _state(self) -> Record:
        return self.batch.states[0]

    def _get_position(self, tile: int) -> Position:
        row, column = self._maze.positions[tile].tolist()
        return row, column

    def _get_tile(self, position: Sequence[int]) -> int:
        try:
            return self._maze.index[tuple(position)]  # type: ignore[index]
        except KeyError, TypeError:
            level_name = self._maze.level.name
            raise PacnetError(f"{position!r} is not an open tile of {level_name}") from None

    @property
    def score(self) -> int:
        """The points scored so far."""
        return int(self._state.score)

    @property
    def lives(self) -> int:
        """The number of lives that remain, including the current one."""
        return int(self._state.lives)

    @property
    def board(self) -> int:
        """The current board, counted from 1."""
        return int(self._state.board)

    @property
    def moves(self) -> int:
        """The number of moves played so far."""
        return int(self._state.moves)

    @property
    def ending(self) -> Ending:
        """Why the game has ended, or `Ending.PLAYING`."""
        return Ending(self._state.ending)

    @property
    def over(self) -> bool:
        """Whether the game has ended."""
        return bool(self.batch.states["ending"][0] != PLAYING)

    @property
    def pacman(self) -> Position:
        """Pac-Man's position."""
        return self._get_position(self._state.tile)

    @property
    def heading(self) -> Action:
        """The direction that Pac-Man faces, or `Action.STOP` if none."""
        return Action(self._state.heading)

    @property
    def ghosts(self) -> list[Ghost]:
        """The position, heading, mode and frightened state (`scared`) of each ghost."""
        return [
            Ghost(
                position=self._get_position(ghost.tile),
                heading=Action(ghost.heading),
                mode=Mode(ghost.mode),
                scared=bool(ghost.scared),
            )
            for ghost in self._state.ghosts[: self._maze.record.ghosts]
        ]

    @property
    def pellets(self) -> list[Position]:
        """The positions of the remaining pellets, with the power pellets first."""
        return [self._get_position(tile) for tile in np.flatnonzero(self.batch.pellets[0]).tolist()]

    @property
    def legal_actions(self) -> list[Action]:
        """The directions that are open to Pac-Man."""
        directions = np.flatnonzero(self.batch.get_legal_mask()[0]).tolist()
        return [Action(direction) for direction in directions]

    def distance(self, start: Position, end: Position) -> int:
        """Return the number of moves on a shortest path, or 16,000 if there is no path.

        Args:
            start: The position at which the path starts.
            end: The position at which it ends.

        Raises:
            PacnetError: If a position is not an open tile.
        """
        return int(self._maze.tables.distance[self._get_tile(start), self._get_tile(end)])

    def sensors(self, names: str | Sequence[str] = "all") -> NDArray[np.float32]:
        """Read sensors for each of the four directions.

        Args:
            names: The names of sensors or sensor groups, as a list or separated by commas.

        Returns:
            An array of shape [direction, sensor], with zeros for a direction that is not open.

        Raises:
            PacnetError: If a name is unknown.
        """
        values: NDArray[np.float32] = read_sensors(self.batch, names)[0]
        return values

    def step(self, action: int) -> int:
        """Play one move.

        Args:
            action: An `Action`, or its value from 0 to 4.

        Returns:
            The points that the move scored.

        Raises:
            PacnetError: If the game is over, or `action` is invalid.
        """
        if self.over:
            raise PacnetError("the game is over")
        previous_score = self.score
        self.batch.step(int(action) if isinstance(action, Integral) else action)
        return self.score - previous_score

    def copy(self, seed: int | None = None) -> Game:
        """Return an independent copy.

        Args:
            seed: A seed for the copy's random outcomes. By default, they equal this game's.

        Raises:
            PacnetError: If `seed` is not an unsigned 64-bit integer.
        """
        batch = self.batch.copy_games()
        if seed is not None:
            check_seed(seed)
            batch.states["rng_key"] = np.random.SeedSequence(seed).generate_state(1, np.uint64)
        return Game(batch)

    def place_pacman(self, position: Position, heading: int = STOP) -> None:
        """Move Pac-Man to a tile, without eating or colliding there.

        Args:
            position: The tile's (row, column).
            heading: The `Action` that Pac-Man faces. The default is none.

        Raises:
            PacnetError: If Pac-Man cannot reach `position`, or `heading` is invalid.
        """
        tile = self._get_tile(position)
        check_number("the heading", heading, 0, STOP)
        rules = self._maze.rules
        reachable = self._maze.level.compute_distances(
            self.pacman, wrap=rules.wraps, doors=not rules.house
        )
        if self._get_position(tile) not in reachable:
            raise PacnetError(f"Pac-Man cannot reach {position}")
        self._state.tile = tile
        self._state.heading = heading

    def place_ghost(
        self, index: int, position: Position, heading: int = STOP, scared_moves: int = 0
    ) -> None:
        """Move a ghost to a tile. In the ghost house it waits, and elsewhere it roams.

        Args:
            index: The ghost's index in `ghosts`.
            position: The tile's (row, column).
            heading: The `Action` in which the ghost entered the tile. In a real-time game, it also
                leaves in that direction, if it is open.
            scared_moves: The number of moves for which the ghost is frightened, up to 10,000.

        Raises:
            PacnetError: If `position` is not an open tile, or another argument is out of range.
        """
        maze = self._maze.record
        tile_index = self._get_tile(position)
        check_number("the ghost's index", index, 0, int(maze.ghosts) - 1)
        check_number("the heading", heading, 0, STOP)
        check_number("scared_moves", scared_moves, 0, _MAX_SCARED_MOVES)
        state = self._state
        tile = maze.tiles[tile_index]
        board = maze.boards[min(state.board, maze.last_board_row)]
        time_per_move = 1 if maze.turns else int(board.powered_ticks)

        ghost = state.ghosts[index]
        ghost.tile = tile_index
        ghost.heading = heading
        ghost.plan = STOP
        ghost.progress = 0
        ghost.reverse = 0
        ghost.rest = 0
        ghost.scared = scared_moves * time_per_move
        ghost.mode = ROAMING if tile.direction_to_exit == STOP else WAITING
        if maze.turns:
            return
        state.blue = max(state.blue, ghost.scared)
        if ghost.mode == ROAMING:
            is_open = tile.exits >> heading & 1
            ghost.plan = heading if is_open else MASK_DIRECTIONS[tile.forward_mask[heading], 0]

    def set_pellets(self, positions: Iterable[Position]) -> None:
        """Replace the remaining pellets.

        Args:
            positions: The positions that are to have a pellet. Each must have one in the level,
                and gets the same kind.

        Raises:
            PacnetError: If the level has no pellet at a position, or the board would be cleared.
        """
        maze = self._maze.record
        tiles = {self._get_tile(position) for position in convert_to_tuple("positions", positions)}
        for tile in tiles:
            if tile >= maze.pellet_tiles:
                raise PacnetError(f"the level has no pellet at {self._get_position(tile)}")
        required_tiles = [tile for tile in tiles if tile >= maze.first_required_tile]
        if not required_tiles:
            raise PacnetError("at least one pellet must be left")
        self.batch.pellets[0] = np.isin(np.arange(self._maze.pellet_width), list(tiles))
        self._state.pellets = len(required_tiles)

    def __repr__(self) -> str:
        status = (
            f"score {self.score:,}, lives {self.lives}, board {self.board}, move {self.moves:,}"
        )
        if self.over:
            status += f", {self.ending.name.lower().replace('_', ' ')}"
        return f"<Game of {self._maze.level.name}: {status}>"

    def _repr_png_(self) -> bytes:
        # Only notebooks call this, so other users do not wait for the import of pygame.
        from pacnet.rendering.renderer import render_png

        return render_png(self.batch)

    def __str__(self) -> str:
        symbols = {}
        for position in self.pellets:
            is_power_pellet = self._get_tile(position) < self._maze.record.power_tiles
            symbols[position] = "o" if is_power_pellet else "."
        for ghost in self.ghosts:
            symbols[ghost.position] = "g" if ghost.scared else "G"
        symbols[self.pacman] = "P"
        grid = [
            [symbol if symbol in WALL + DOOR else " " for symbol in row]
            for row in self._maze.level.rows
        ]
        for (row, column), symbol in symbols.items():
            grid[row][column] = symbol
        return "\n".join(map("".join, grid))
