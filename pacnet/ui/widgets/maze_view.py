"""The maze scaled to fit an area, with its score line and overlays."""

import pygame
from pygame import Rect, Surface, Vector2

from pacnet.engine.state import COLUMN_STEP, RIGHT, ROW_STEP
from pacnet.rendering import sprites, theme
from pacnet.rendering.ghost_targets import find_ghost_targets
from pacnet.rendering.renderer import MazeRenderer, fit_tile_size
from pacnet.rendering.scene import Scene
from pacnet.rendering.theme import Color, draw_text
from pacnet.ui.playback import PlaybackSource

SCORE_LINE_HEIGHT = 44
MIN_SCORE_LINE_WIDTH = 400
_COMPACT_WIDTH = 230  # A narrower score line cannot fit three columns.
_MAX_TILE_SIZE = 64
_MAX_LIFE_ICONS = 5
_LIFE_ICON_SIZE = 20
_LIFE_ICON_PITCH = 24


class MazeView:
    """Draws a playback source's game, and reuses its renderer while the layout is unchanged."""

    def __init__(self) -> None:
        self._renderer: MazeRenderer | None = None
        self._maze_rect = Rect(0, 0, 0, 0)

    def draw(
        self,
        surface: Surface,
        area: Rect,
        source: PlaybackSource,
        animation_time: float,
        show_targets: bool,
    ) -> None:
        """Draw the maze, the score line and the source's notice.

        Args:
            surface: The surface to draw on.
            area: The bounds on `surface` in which the maze is centered.
            source: The source of the current move.
            animation_time: The seconds that drive the ghosts' and pellets' animation.
            show_targets: Whether to draw the ghosts' targets.
        """
        scene = source.scene
        maze = scene.game.maze
        available = Rect(0, 0, area.width, area.height - SCORE_LINE_HEIGHT)
        tile_size = fit_tile_size(maze, available.size, _MAX_TILE_SIZE)
        renderer = self._renderer
        if renderer is None or renderer.maze is not maze or renderer.tile_size != tile_size:
            renderer = MazeRenderer(maze, tile_size)
            self._renderer = renderer

        maze_rect = Rect((0, 0), renderer.size)
        # A very large maze does not fit even at one pixel a tile, and is scaled down.
        is_scaled = not available.contains(maze_rect)
        if is_scaled:
            maze_rect = maze_rect.fit(available)
        maze_rect.center = area.centerx, area.y + SCORE_LINE_HEIGHT + available.height // 2
        self._maze_rect = maze_rect
        image = theme.create_surface(renderer.size) if is_scaled else surface.subsurface(maze_rect)
        renderer.draw(image, scene, animation_time)
        if show_targets and not scene.pause_fraction:
            _draw_ghost_targets(image, renderer, scene)
        if is_scaled:
            surface.blit(pygame.transform.smoothscale(image, maze_rect.size), maze_rect)

        score_width = min(max(maze_rect.width, MIN_SCORE_LINE_WIDTH), area.width)
        score_rect = Rect(0, 0, score_width, SCORE_LINE_HEIGHT)
        score_rect.midbottom = maze_rect.midtop
        _draw_score_line(surface, score_rect, scene)
        if source.notice:
            font_size = 24 if area.width >= _COMPACT_WIDTH else 14
            self._draw_notice(surface, renderer, source, font_size)

    def _draw_notice(
        self, surface: Surface, renderer: MazeRenderer, source: PlaybackSource, font_size: int
    ) -> None:
        """Draw the notice near the maze's center, or below Pac-Man if it would hide the sprite."""
        image = theme.render_text(source.notice, font_size, theme.YELLOW, bold=True)
        box = image.get_rect(center=self._maze_rect.center).inflate(28, 16)
        box.y += self._maze_rect.height // 16
        pacman_y = self._maze_rect.y + renderer.to_pixel(source.scene.get_pacman_position())[1]
        if abs(pacman_y - box.centery) < box.height / 2 + renderer.tile_size:
            box.top = pacman_y + renderer.tile_size
        pygame.draw.rect(surface, theme.BACKGROUND, box, border_radius=8)
        pygame.draw.rect(surface, theme.YELLOW, box, width=2, border_radius=8)
        surface.blit(image, image.get_rect(center=box.center))

    def draw_arrow(self, surface: Surface, scene: Scene, direction: int, color: Color) -> None:
        """Draw an arrowhead in `direction` beside Pac-Man's tile, on the maze last drawn."""
        renderer = self._renderer
        if renderer is None:
            return
        forward = Vector2(int(COLUMN_STEP[direction]), int(ROW_STEP[direction]))
        forward *= renderer.tile_size
        sideways = forward.rotate(90) / 2
        tile_center = renderer.to_pixel(renderer.maze.positions[scene.state["tile"]])
        base = self._maze_rect.topleft + Vector2(tile_center) + forward * 0.85
        tip = base + forward * 0.7
        pygame.draw.polygon(surface, color, [base + sideways, tip, base - sideways])


def _draw_score_line(surface: Surface, area: Rect, scene: Scene) -> None:
    state = scene.state
    if scene.pause_fraction and scene.next_state is not None:
        state = scene.next_state
    score_text = f"{state['score']:,}"
    board = int(scene.state["board"])
    life_count = int(state["lives"])
    label_y = area.y + 3
    if area.width < _COMPACT_WIDTH:
        draw_text(surface, score_text, 18, bold=True, midtop=(area.centerx, label_y))
        details = f"board {board}, lives {life_count}"
        draw_text(surface, details, 12, theme.GRAY, midtop=(area.centerx, area.y + 26))
        return
    left = area.x + 8
    right = area.right - 8
    value_y = area.y + 16

    draw_text(surface, "SCORE", 12, theme.GRAY, topleft=(left, label_y))
    max_width = max(area.width // 2 - 36, 1)
    draw_text(surface, score_text, 22, bold=True, max_width=max_width, topleft=(left, value_y))

    draw_text(surface, "BOARD", 12, theme.GRAY, midtop=(area.centerx, label_y))
    board_rect = draw_text(surface, str(board), 22, bold=True, midtop=(area.centerx, value_y))
    if not scene.game.maze.rules.turns:
        surface.blit(sprites.render_fruit(22, board), (board_rect.right + 8, value_y + 1))

    draw_text(surface, "LIVES", 12, theme.GRAY, topright=(right, label_y))
    max_icon_count = min(_MAX_LIFE_ICONS, (area.width // 2 - 60) // _LIFE_ICON_PITCH)
    icon_count = life_count if life_count <= max_icon_count else 1
    icon = sprites.render_pacman(_LIFE_ICON_SIZE, RIGHT, mouth_angle=36)
    for index in range(icon_count):
        surface.blit(icon, (right - _LIFE_ICON_SIZE - _LIFE_ICON_PITCH * index, value_y + 3))
    if icon_count < life_count:
        draw_text(surface, f"{life_count} ×", 18, bold=True, topright=(right - 26, value_y + 2))


def _draw_ghost_targets(surface: Surface, renderer: MazeRenderer, scene: Scene) -> None:
    """Draw a line from each ghost to its target, which is clamped to the maze."""
    row_count, column_count = renderer.maze.level.shape
    ghost_positions = scene.get_ghost_positions()
    line_width = max(renderer.tile_size // 10, 1)
    for ghost_index, (row, column) in find_ghost_targets(scene.game).items():
        color_index = ghost_index % len(theme.GHOSTS)
        color = theme.GHOSTS[color_index]
        clamped_row = min(max(row, 0), row_count - 1)
        clamped_column = min(max(column, 0), column_count - 1)
        target = renderer.to_pixel((clamped_row, clamped_column))
        # The radii differ, so that all rings on one tile are visible.
        radius = renderer.tile_size * (0.4 + 0.06 * color_index)
        pygame.draw.aaline(surface, color, renderer.to_pixel(ghost_positions[ghost_index]), target)
        pygame.draw.circle(surface, color, target, radius, line_width)
        pygame.draw.circle(surface, color, target, line_width + 1)
