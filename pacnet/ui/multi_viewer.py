"""Several agents side by side, each in its own copy of one game."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pygame import Rect, Surface

from pacnet.engine.maze import Maze
from pacnet.rendering import theme
from pacnet.ui.playback import PlaybackSource
from pacnet.ui.viewer import Viewer
from pacnet.ui.widgets.footer import MARGIN
from pacnet.ui.widgets.maze_view import SCORE_LINE_HEIGHT, MazeView

_TITLE_HEIGHT = 28
_HEADER_HEIGHT = _TITLE_HEIGHT + SCORE_LINE_HEIGHT  # above each maze
_MIN_CELL_WIDTH = 150  # fits the compact score line
_MIN_EXPORT_CELL_WIDTH = 250  # fits the full score line
_MAX_EXPORT_TILE_SIZE = 24


class SyncedSources(PlaybackSource):
    """Sources that start together and share one clock. A game is over when it is in all of them."""

    def __init__(self, sources: Sequence[PlaybackSource], title: str) -> None:
        self.sources = sources
        self.title = title
        self.arena = sources[0].arena
        self.game_index = sources[0].game_index
        self.scene = sources[0].scene

    def start_game(self, game_index: int) -> None:
        self.go_to_move(game_index + 1)

    def go_to_move(self, game_number: int, move_count: int = 0) -> None:
        for source in self.sources:
            source.go_to_move(game_number, move_count)
        self.game_index = game_number - 1
        self.scene = self.sources[0].scene

    def step(self) -> None:
        for source in self.sources:
            source.step()

    def advance(self, seconds: float, deadline: float = math.inf) -> None:
        """Advance in slices of at most a second, so that all drop the same time at `deadline`."""
        slice_count = 1 if deadline == math.inf else math.ceil(seconds)
        for _ in range(slice_count):
            for source in self.sources:
                source.advance(seconds / slice_count)
            if time.perf_counter() > deadline:
                return

    @property
    def is_over(self) -> bool:
        return all(source.is_over for source in self.sources)


class _Grid(NamedTuple):
    """A layout of equal mazes."""

    tile_size: int
    row_count: int
    column_count: int


def _fit_grid(maze: Maze, maze_count: int, size: tuple[int, int]) -> _Grid:
    """Return the layout of `maze_count` mazes in `size` that has the largest tiles."""
    maze_rows, maze_columns = maze.level.shape
    width, height = size

    def compute_tile_size(column_count: int) -> float:
        row_count = math.ceil(maze_count / column_count)
        tile_width = (width / column_count - MARGIN) / maze_columns
        tile_height = (height / row_count - _HEADER_HEIGHT) / maze_rows
        return min(tile_width, tile_height)

    max_column_count = min(maze_count, max(width // _MIN_CELL_WIDTH, 1))
    column_count = max(range(1, max_column_count + 1), key=compute_tile_size)
    return _Grid(
        tile_size=max(int(compute_tile_size(column_count)), 1),
        row_count=math.ceil(maze_count / column_count),
        column_count=column_count,
    )


def compute_grid_image_size(source: SyncedSources, max_size: tuple[int, int]) -> tuple[int, int]:
    """Return the size of an image that encloses the mazes tightly and is about `max_size`."""
    maze = source.scene.game.maze
    grid = _fit_grid(maze, len(source.sources), max_size)
    tile_size = min(grid.tile_size, _MAX_EXPORT_TILE_SIZE)
    maze_rows, maze_columns = maze.level.shape
    cell_width = max(maze_columns * tile_size + MARGIN, _MIN_EXPORT_CELL_WIDTH)
    cell_height = max(maze_rows * tile_size + _HEADER_HEIGHT, 3 * _HEADER_HEIGHT)
    return grid.column_count * cell_width + MARGIN, grid.row_count * cell_height + MARGIN


class MultiViewer(Viewer):
    """A viewer that shows its sources in a grid, with no network panel or timeline."""

    source: SyncedSources

    def __init__(self, source: SyncedSources, speed: float = 1.0, targets: bool = False) -> None:
        super().__init__(source, speed, panel=False, targets=targets)
        self._maze_views: defaultdict[int, MazeView] = defaultdict(MazeView)

    def draw_game(self, surface: Surface, bounds: Rect, is_interactive: bool = False) -> None:
        maze = self.source.scene.game.maze
        area = bounds.inflate(-MARGIN, -MARGIN)
        grid = _fit_grid(maze, len(self.source.sources), area.size)
        maze_height = grid.tile_size * maze.level.shape[0]
        cell_width = area.width // grid.column_count
        cell_height = min(maze_height + _HEADER_HEIGHT, area.height // grid.row_count)
        top = area.centery - grid.row_count * cell_height // 2
        for index, source in enumerate(self.source.sources):
            row, column = divmod(index, grid.column_count)
            x = area.x + column * cell_width + MARGIN // 2
            y = top + row * cell_height + _TITLE_HEIGHT
            cell = Rect(x, y, cell_width - MARGIN, cell_height - _TITLE_HEIGHT)
            theme.draw_text(
                surface,
                source.title,
                16,
                theme.YELLOW,
                bold=True,
                max_width=cell.width,
                midbottom=cell.midtop,
            )
            maze_view = self._maze_views[index]
            maze_view.draw(surface, cell, source, self.animation_time, self.show_targets)


def create_viewer(source: PlaybackSource, speed: float, *, panel: bool, targets: bool) -> Viewer:
    """Return a `MultiViewer` if `source` is a `SyncedSources`, and otherwise a `Viewer`."""
    if isinstance(source, SyncedSources):
        return MultiViewer(source, speed, targets=targets)
    return Viewer(source, speed, panel=panel, targets=targets)
