"""The window that shows one playback source: the maze, the network panel and the timeline."""

import time
from functools import lru_cache
from pathlib import Path

import pygame
from pygame import Rect, Surface
from pygame.event import Event

from pacnet.engine.rules import Rules
from pacnet.engine.state import STOP
from pacnet.errors import check_number
from pacnet.rendering import theme
from pacnet.ui.playback import KeyHints, PlaybackSource, SeekableSource
from pacnet.ui.replay import ReplaySource
from pacnet.ui.widgets import timeline
from pacnet.ui.widgets.footer import MARGIN, STATUS_SEPARATOR, draw_footer, get_content_area
from pacnet.ui.widgets.maze_view import MazeView
from pacnet.ui.widgets.panel import Panel
from pacnet.ui.window import is_left_click, is_quit_event

PANEL_WIDTH = 700
MIN_SPEED = 1 / 16
MAX_SPEED = 1024.0
_GAME_OVER_SECONDS = 3.0  # before the next game starts
# The time limits in one frame: for playing or seeking, and for simulating ahead when idle.
_SIMULATION_SECONDS = 0.012
_PREFETCH_SECONDS = 0.004
_SPEED_FACTOR_BY_KEY = {
    pygame.K_PLUS: 2,
    pygame.K_EQUALS: 2,
    pygame.K_KP_PLUS: 2,
    pygame.K_MINUS: 0.5,
    pygame.K_KP_MINUS: 0.5,
}

# Without the cache, this would take a fifth of each frame.
_describe_rules = lru_cache(maxsize=8)(Rules.describe)


class Viewer:
    """The `App` in which games are watched, played and replayed.

    Args:
        source: The source of the moves.
        speed: The playback speed relative to the arcade, from `MIN_SPEED` to `MAX_SPEED`.
        panel: Whether to show the network panel, if `source` has an agent.
        targets: Whether to show the ghosts' targets.

    Attributes:
        animation_time: The unpaused seconds, which drive the ghosts' and pellets' animation.
    """

    def __init__(
        self, source: PlaybackSource, speed: float = 1.0, panel: bool = True, targets: bool = False
    ) -> None:
        check_number("the speed", speed, MIN_SPEED, MAX_SPEED)
        self.source = source
        self.speed = speed
        self.show_panel = panel
        self.show_targets = targets
        self.is_running = True
        self.is_paused = False
        self.maze_view = MazeView()
        self.panel = Panel()
        self.animation_time = 0.0
        self._seconds_since_game_over = 0.0
        self._timeline_bar = Rect(0, 0, 0, 0)  # empty, and so false, until a timeline is drawn

    def handle_event(self, event: Event) -> None:
        self.panel.handle_event(event)
        if self.source.handle_event(event) or self._handle_timeline_event(event):
            # Seeking pauses the playback, and steering in keyboard play resumes it.
            self.is_paused = isinstance(self.source, SeekableSource)
        elif is_quit_event(event):
            self.is_running = False
        elif event.type == pygame.KEYDOWN:
            self._handle_key(event.key)

    def _handle_timeline_event(self, event: Event) -> bool:
        """Seek on a click or drag on the timeline, and return whether `event` was one."""
        bar = self._timeline_bar
        if not bar or not isinstance(self.source, SeekableSource):
            return False
        is_drag = event.type == pygame.MOUSEMOTION and event.buttons[0]
        if not (is_left_click(event) or is_drag):
            return False
        if not bar.inflate(2 * MARGIN, 2 * MARGIN).collidepoint(event.pos):
            return False
        fraction = (event.pos[0] - bar.x) / bar.width
        self.source.seek(round(fraction * timeline.get_move_span(self.source)))
        return True

    def _handle_key(self, key: int) -> None:
        if key == pygame.K_SPACE:
            self.is_paused = not self.is_paused
        elif key == pygame.K_PERIOD:
            self.is_paused = True
            self.source.step()
        elif key in _SPEED_FACTOR_BY_KEY:
            self.speed = min(max(self.speed * _SPEED_FACTOR_BY_KEY[key], MIN_SPEED), MAX_SPEED)
        elif key == pygame.K_r:
            self.source.start_game(self.source.game_index)
        elif key == pygame.K_n:
            self.source.start_game(self.source.game_index + 1)
        elif key == pygame.K_t:
            self.show_targets = not self.show_targets
        elif key == pygame.K_v:
            self.show_panel = not self.show_panel

    def update(self, seconds: float) -> None:
        source = self.source
        if isinstance(source, SeekableSource) and (self._timeline_bar or source.is_seeking):
            time_limit = _SIMULATION_SECONDS if source.is_seeking else _PREFETCH_SECONDS
            source.prefetch_moves(deadline=time.perf_counter() + time_limit)
        if not self.is_paused:
            self._advance_playback(seconds)
        if source.should_close:
            self.is_running = False

    def _advance_playback(self, seconds: float) -> None:
        source = self.source
        self.animation_time += seconds
        source.advance(seconds * self.speed, deadline=time.perf_counter() + _SIMULATION_SECONDS)
        if not source.is_over:
            self._seconds_since_game_over = 0.0
            return
        self._seconds_since_game_over += seconds
        if self._seconds_since_game_over > _GAME_OVER_SECONDS:
            self._seconds_since_game_over = 0.0
            source.start_game(source.game_index + 1)

    def draw(self, surface: Surface) -> None:
        surface.fill(theme.BACKGROUND)
        self.draw_game(surface, get_content_area(surface), is_interactive=True)
        draw_footer(surface, self.format_status(), self._list_key_hints())

    def _list_key_hints(self) -> KeyHints:
        hints = [("Space", "pause"), (".", "step"), ("− +", "speed")]
        hints.extend(self.source.key_hints)
        hints.append(("T", "targets"))
        if self.source.agent:
            hints.append(("V", "network"))
        hints.append(("Esc", "quit"))
        return tuple(hints)

    def format_status(self) -> str:
        """Return the footer's status line: the player, game, speed, level and rules."""
        source = self.source
        fields = [source.title, f"game {source.game_index + 1}", f"speed {self.speed:g}×"]
        if self.is_paused:
            fields.append("PAUSED")
        fields.append(Path(source.scene.game.maze.level.name).name)
        fields.append(_describe_rules(source.arena.rules))
        return STATUS_SEPARATOR.join(fields)

    def draw_game(self, surface: Surface, bounds: Rect, is_interactive: bool = False) -> None:
        """Draw everything except the footer.

        Args:
            surface: The surface to draw on.
            bounds: The area to fill, including its margins.
            is_interactive: Whether the user can seek. If not, only a replay gets a timeline.
        """
        source = self.source
        area = bounds.inflate(-2 * MARGIN, -2 * MARGIN)
        review = source.review_move() if isinstance(source, ReplaySource) else None
        has_timeline = is_interactive or isinstance(source, ReplaySource)
        if has_timeline and isinstance(source, SeekableSource):
            timeline_height = timeline.get_height(source)
            area.height -= timeline_height
            timeline_area = Rect(area.bottomleft, (area.width, timeline_height))
            timeline.draw_timeline(surface, timeline_area, source, review)
            self._timeline_bar = timeline.get_bar_rect(timeline_area)
        if self.show_panel and source.agent:
            panel_area = area.copy()
            panel_area.width = min(max(PANEL_WIDTH, area.width * 2 // 5), area.width * 4 // 7)
            panel_area.right = area.right
            area.width -= panel_area.width + MARGIN
            self.panel.draw(surface, panel_area, source.agent, source)
        self.maze_view.draw(surface, area, source, self.animation_time, self.show_targets)
        if review and review.better_action != STOP:
            self.maze_view.draw_arrow(surface, source.scene, review.better_action, theme.GREEN)
            if source.scene.action != STOP:
                self.maze_view.draw_arrow(surface, source.scene, source.scene.action, theme.RED)
