"""The public interface to many games at once, for policies that are vectorized with NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pacnet.engine.batch import StateBatch
from pacnet.engine.state import PLAYING
from pacnet.errors import PacnetError
from pacnet.game import Game
from pacnet.sensors.reader import read_sensors

type IntArray = NDArray[np.int64]


@dataclass(frozen=True, eq=False, repr=False)
class Batch:
    """Games on one maze, as a policy with `@pacnet.batched` receives them.

    Its properties correspond to those of `Game`, as arrays with a row for each game. `batch[i]`
    is a copy of one game.

    Attributes:
        batch: The state arrays, the form in which agents and kernels take the games.
        numbers: Each game's index in its series, by which a policy can keep state between calls.
    """

    batch: StateBatch
    numbers: IntArray

    def __len__(self) -> int:
        return len(self.batch)

    def __getitem__(self, index: int) -> Game:
        """Return a copy of the game in row `index`."""
        row = range(len(self))[index]  # resolves a negative index, or raises IndexError
        return Game(self.batch.copy_games(row))

    def __repr__(self) -> str:
        return f"<Batch: {len(self):,} games of {self.batch.maze.level.name}>"

    def _get_field(self, name: str) -> IntArray:
        return self.batch.states[name].astype(np.int64)

    def _get_ghost_field(self, name: str) -> IntArray:
        ghost_count = self.batch.maze.record.ghosts
        return self.batch.states["ghosts"][name][:, :ghost_count].astype(np.int64)

    @property
    def score(self) -> IntArray:
        """The points scored so far, of shape [game]."""
        return self._get_field("score")

    @property
    def lives(self) -> IntArray:
        """The number of lives that remain, including the current one, of shape [game]."""
        return self._get_field("lives")

    @property
    def board(self) -> IntArray:
        """The current board, counted from 1, of shape [game]."""
        return self._get_field("board")

    @property
    def moves(self) -> IntArray:
        """The number of moves played so far, of shape [game]."""
        return self._get_field("moves")

    @property
    def heading(self) -> IntArray:
        """The value of the `Action` that Pac-Man faces, of shape [game]."""
        return self._get_field("heading")

    @property
    def over(self) -> NDArray[np.bool_]:
        """Whether the game has ended, of shape [game]."""
        return np.asarray(self.batch.states["ending"] != PLAYING)

    @property
    def pacman(self) -> IntArray:
        """Pac-Man's row and column, of shape [game, 2]."""
        return np.take(self.batch.maze.positions, self.batch.states["tile"], axis=0)

    @property
    def ghosts(self) -> IntArray:
        """Each ghost's row and column, of shape [game, ghost, 2]."""
        return np.take(self.batch.maze.positions, self._get_ghost_field("tile"), axis=0)

    @property
    def ghost_headings(self) -> IntArray:
        """The direction in which each ghost entered its tile, of shape [game, ghost]."""
        return self._get_ghost_field("heading")

    @property
    def ghost_modes(self) -> IntArray:
        """Each ghost's mode, of shape [game, ghost]: 0 roaming, 1 waiting, 2 leaving, 3 eaten."""
        return self._get_ghost_field("mode")

    @property
    def scared(self) -> NDArray[np.bool_]:
        """Whether each ghost is frightened, of shape [game, ghost]."""
        return self._get_ghost_field("scared") > 0

    @property
    def pellets(self) -> NDArray[np.bool_]:
        """Whether a tile has a pellet of either kind, of shape [game, row, column]."""
        maze = self.batch.maze
        rows, columns = maze.positions[: maze.record.pellet_tiles].T
        grid = np.zeros((len(self), *maze.level.shape), bool)
        grid[:, rows, columns] = self.batch.pellets[:, : len(rows)]
        return grid

    @property
    def legal(self) -> NDArray[np.bool_]:
        """Whether each direction is open to Pac-Man, of shape [game, direction]."""
        return self.batch.get_legal_mask()

    def distance(self, start: ArrayLike, end: ArrayLike) -> IntArray:
        """Return the number of moves on shortest paths, or 16,000 where there is no path.

        Args:
            start: The rows and columns at which the paths start, of shape [..., 2].
            end: Those at which they end, of a shape that broadcasts with `start`.

        Raises:
            PacnetError: If a position is not an open tile, or the shapes do not broadcast.
        """
        maze = self.batch.maze
        distances = maze.tables.distance
        # A wall gets an index beyond the table, so that the lookup raises IndexError.
        tile_grid = np.full(maze.level.shape, distances.size)
        tile_grid[tuple(maze.positions.T)] = np.arange(len(maze.positions))
        try:
            start_tiles = _look_up_tiles(tile_grid, start)
            end_tiles = _look_up_tiles(tile_grid, end)
            return np.asarray(distances[start_tiles, end_tiles], np.int64)
        except IndexError, TypeError, ValueError:
            raise PacnetError(
                "start and end must be arrays of open tiles, of shapes [..., 2] that broadcast"
            ) from None

    def sensors(self, names: str | Sequence[str] = "all") -> NDArray[np.float32]:
        """Read sensors for each game and direction.

        Args:
            names: The names of sensors or sensor groups, as a list or separated by commas.

        Returns:
            An array of shape [game, direction, sensor], with zeros for a direction that is not
            open.

        Raises:
            PacnetError: If a name is unknown.
        """
        return read_sensors(self.batch, names)

    def step(self, actions: ArrayLike) -> IntArray:
        """Play one move in each game that is not over.

        Args:
            actions: One action from 0 to 4 for each game.

        Returns:
            The points that each move scored, of shape [game].

        Raises:
            PacnetError: If `actions` is not one valid action for each game.
        """
        previous_scores = self.score
        self.batch.step(actions)
        return self.score - previous_scores

    def copy(self) -> Batch:
        """Return an independent copy, whose random outcomes equal this batch's."""
        return Batch(self.batch.copy_games(), self.numbers.copy())


def _look_up_tiles(tile_grid: IntArray, positions: ArrayLike) -> IntArray:
    """Return the entries of `tile_grid` at `positions`, of shape [..., 2].

    Unlike plain indexing, this rejects negative coordinates.
    """
    coordinates = tuple(np.moveaxis(np.asarray(positions), -1, 0))
    tiles: IntArray = np.take(tile_grid, np.ravel_multi_index(coordinates, tile_grid.shape))
    return tiles
