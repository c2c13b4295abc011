"""Saving the viewer's frames as a GIF or a PNG. It needs no display."""

import os
from collections.abc import Iterator
from pathlib import Path

from PIL import Image
from pygame import Surface

from pacnet.errors import PacnetError, check_number, check_type
from pacnet.rendering import sprites, theme
from pacnet.rendering.gif import write_gif
from pacnet.rendering.renderer import fit_tile_size, to_rgb
from pacnet.rendering.theme import Color
from pacnet.storage.atomic import PathLike
from pacnet.storage.output import Output
from pacnet.ui.multi_viewer import SyncedSources, compute_grid_image_size, create_viewer
from pacnet.ui.playback import PlaybackSource
from pacnet.ui.replay import ReplaySource
from pacnet.ui.viewer import PANEL_WIDTH, Viewer
from pacnet.ui.widgets import timeline
from pacnet.ui.widgets.footer import MARGIN
from pacnet.ui.widgets.maze_view import MIN_SCORE_LINE_WIDTH, SCORE_LINE_HEIGHT

MAX_EXPORT_SECONDS = 600.0
_FRAME_MS = 40
_GAME_OVER_FRAME_MS = 1500
# Sizes in pixels.
_MAX_MAZE_SIZE_BY_SUFFIX = {".gif": (720, 500), ".png": (1100, 750)}
_MAX_GRID_SIZE_BY_SUFFIX = {".gif": (1100, 720), ".png": (1500, 900)}
_MAX_MAZE_SIZE_WITH_PANEL = 760, 660
_MAX_TILE_SIZE = 40


def check_image_suffix(path: PathLike) -> None:
    """Raise `PacnetError` unless `path` ends in .gif or .png."""
    if Path(path).suffix.lower() not in _MAX_MAZE_SIZE_BY_SUFFIX:
        raise PacnetError(f"{path}: an image's file name must end in .gif or .png")


def save_picture(
    feed: PlaybackSource,
    path: PathLike | Output,
    seconds: float = 15.0,
    speed: float = 1.0,
    panel: bool = False,
    targets: bool = False,
) -> None:
    """Render a game to an animated GIF, or its last frame to a PNG. It needs no display.

    Args:
        feed: The source of the moves, such as an `AgentFeed`. Rendering starts at its current
            move, and advances it.
        path: The file to write, ending in `.gif` or `.png`. An existing file is replaced.
        seconds: The length of the animation, from 0 to 600. It stops earlier if the game ends.
        speed: The playback speed relative to the arcade, from 1/16 to 1,024.
        panel: Whether to show the agent's network beside the maze.
        targets: Whether to show the ghosts' targets.

    Raises:
        PacnetError: If an argument has the wrong type or is out of range, if `path` has another
            suffix, or if the file cannot be written.
    """
    check_type("feed", feed, PlaybackSource)
    check_type("path", path, Output | str | os.PathLike)
    check_type("panel", panel, bool)
    check_type("targets", targets, bool)
    output = path if isinstance(path, Output) else Output(path, force=True)
    check_image_suffix(output.target_path)
    check_number("the number of seconds", seconds, 0.0, MAX_EXPORT_SECONDS)
    viewer = create_viewer(feed, speed, panel=panel, targets=targets)
    viewer.panel.help_prompt = ""  # The prompt is about the mouse.
    suffix = output.target_path.suffix.lower()
    has_panel = panel and feed.agent is not None
    surface = theme.create_surface(_compute_image_size(feed, suffix, has_panel))
    with output.open_atomic() as file:
        if suffix == ".gif":
            write_gif(file, _generate_frames(viewer, surface, seconds), _build_palette())
        else:
            feed.advance(seconds * speed)
            _render_frame(viewer, surface).save(file, "PNG")


def _compute_image_size(source: PlaybackSource, suffix: str, has_panel: bool) -> tuple[int, int]:
    if isinstance(source, SyncedSources):
        return compute_grid_image_size(source, _MAX_GRID_SIZE_BY_SUFFIX[suffix])
    maze = source.scene.game.maze
    max_maze_size = _MAX_MAZE_SIZE_WITH_PANEL if has_panel else _MAX_MAZE_SIZE_BY_SUFFIX[suffix]
    tile_size = fit_tile_size(maze, max_maze_size, _MAX_TILE_SIZE)
    row_count, column_count = maze.level.shape
    width = max(column_count * tile_size, MIN_SCORE_LINE_WIDTH)
    height = row_count * tile_size + SCORE_LINE_HEIGHT
    if isinstance(source, ReplaySource):
        height += timeline.get_height(source)
    if has_panel:
        width = max(width, PANEL_WIDTH * 4 // 5) + PANEL_WIDTH + MARGIN
        height = max(height, _MAX_MAZE_SIZE_WITH_PANEL[1] + SCORE_LINE_HEIGHT)
    return width + 2 * MARGIN, height + 2 * MARGIN


def _render_frame(viewer: Viewer, surface: Surface) -> Image.Image:
    surface.fill(theme.BACKGROUND)
    viewer.draw_game(surface, surface.get_rect())
    return Image.fromarray(to_rgb(surface))


def _generate_frames(
    viewer: Viewer, surface: Surface, seconds: float
) -> Iterator[tuple[Image.Image, int]]:
    """Yield each frame and its duration in milliseconds."""
    frame_count = max(round(seconds * 1000 / _FRAME_MS), 1)
    for _ in range(frame_count):
        frame = _render_frame(viewer, surface)
        if viewer.source.is_over:
            yield frame, _GAME_OVER_FRAME_MS
            return
        yield frame, _FRAME_MS
        viewer.animation_time += _FRAME_MS / 1000
        viewer.source.advance(viewer.speed * _FRAME_MS / 1000)


def _build_gradient(start: Color, end: Color, color_count: int) -> list[Color]:
    """Return `color_count` evenly spaced colors after `start`, of which the last is `end`."""
    steps = range(1, color_count + 1)
    return [theme.blend_colors(start, end, step / color_count) for step in steps]


def _build_palette() -> Image.Image:
    """Return a GIF palette of the theme's colors, with gradients for antialiased edges."""
    colors = [theme.BACKGROUND, theme.WALL, theme.CARD, theme.BORDER, theme.DOOR, theme.RED]
    foreground_colors = theme.YELLOW, theme.PELLET, theme.WHITE, theme.BLUE, theme.GREEN
    for color in (*foreground_colors, *theme.GHOSTS, *sprites.FRUIT_COLORS):
        colors += _build_gradient(theme.BACKGROUND, color, 8)
    colors += _build_gradient(theme.BACKGROUND, theme.ACCENT, 20)
    colors += _build_gradient(theme.WALL, theme.ACCENT, 16)
    colors += _build_gradient(theme.CARD, theme.POSITIVE, 16)
    colors += _build_gradient(theme.CARD, theme.NEGATIVE, 16)
    colors += _build_gradient(theme.CARD, theme.GRAY, 10)
    for color in (*theme.GHOSTS, theme.BLUE):
        colors += _build_gradient(theme.WHITE, color, 4)
    palette = Image.new("P", (1, 1))
    palette.putpalette([channel for color in colors for channel in color])
    return palette
