"""The window of `--watch`: the learning curve, and games of the training's latest agents.

macOS requires windows to run on the main thread, so the training runs on a second thread. The
window only reads the immutable states that the training reports, and sleeps between frames so that
it uses a small fraction of one core.
"""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pygame
from pygame import Rect, Surface
from pygame.event import Event

from pacnet.agents.agent import Agent
from pacnet.errors import PacnetError
from pacnet.kernels import interrupts
from pacnet.rendering import theme
from pacnet.training.reporting import Progress, StepCallback, summarize_last_step
from pacnet.training.result import Trained
from pacnet.training.stage_selection import build_stages
from pacnet.training.state import TrainingState
from pacnet.ui import window
from pacnet.ui.multi_viewer import MultiViewer, SyncedSources
from pacnet.ui.playback import AgentFeed
from pacnet.ui.widgets.chart import render_chart
from pacnet.ui.widgets.footer import STATUS_SEPARATOR, draw_footer, get_content_area

_PLAYBACK_SPEED = 2.0
_RESTART_SECONDS = 10.0  # between new games
_REFRESH_SECONDS = 0.5  # the minimum time between two displayed steps
_TARGET_CPU_FRACTION = 0.05
_MIN_SLEEP_SECONDS = 1 / 30
_MAX_SLEEP_SECONDS = 0.2
_SLEEP_SMOOTHING_FRAMES = 8  # the time constant of the sleep time's moving average
_POLL_SECONDS = 0.1  # Windows ignores Ctrl-C during a wait that has no timeout.
_KEY_HINTS = (("N", "new games"), ("− +", "speed"), ("Esc", "close; training continues"))


def _select_agents(state: TrainingState, progress: Progress | None) -> dict[str, Agent]:
    """Return the agents to show for the step that `progress` reports, by title."""
    if not progress:
        return {"initial agent": state.best_agent}
    ranking = progress.ranking
    if not ranking:
        return {
            "before the rounds": state.initial_agents[-1],
            f"round {state.step_count}": progress.agent,
        }
    genome_count = len(ranking.genomes)
    ranks = {"best": 0, "second": 1, "median": genome_count // 2, "worst": genome_count - 1}
    return {
        f"generation {state.step_count}: {name}": ranking.get_agent(rank)
        for name, rank in ranks.items()
    }


class TrainingMonitor:
    """The `App` that shows a running training.

    Args:
        state: The state from which the training starts.

    Attributes:
        progress: The latest step, which the training thread sets through `set_progress`.
        training_ended: Set by the training thread when it returns or raises.
        viewer: The grid of games.
    """

    def __init__(self, state: TrainingState) -> None:
        self.is_running = True
        self.training_ended = threading.Event()
        self.progress: Progress | None = None
        self._initial_state = state
        self._displayed_progress: Progress | None = None  # the step that the window shows
        self._playing_progress: Progress | None = None  # the step whose agents are in the games
        self._refresh_time = 0.0  # on `time.monotonic`, as is `_restart_time`
        self.viewer = MultiViewer(self._create_games(0), _PLAYBACK_SPEED)
        self._chart = Surface((0, 0))
        self._charted_state = state
        self._rules_text = state.settings.arena.rules.describe()  # too slow for every frame
        self._sleep_seconds = _MIN_SLEEP_SECONDS
        self._wake_cpu_time = time.thread_time()

    def set_progress(self, progress: Progress) -> None:
        """Store the latest step. The training thread calls this."""
        self.progress = progress

    def _get_displayed_state(self) -> TrainingState:
        if self._displayed_progress:
            return self._displayed_progress.state
        return self._initial_state

    def _create_games(self, game_index: int) -> SyncedSources:
        self._playing_progress = self._displayed_progress
        self._restart_time = time.monotonic() + _RESTART_SECONDS
        state = self._get_displayed_state()
        self._sources = [
            AgentFeed(agent, state.settings.arena, title=title)
            for title, agent in _select_agents(state, self._displayed_progress).items()
        ]
        games = SyncedSources(self._sources, title="")
        games.start_game(game_index)
        return games

    def _restart_games(self) -> None:
        self.viewer.source = self._create_games(self.viewer.source.game_index + 1)

    def _replace_agents(self) -> None:
        """Put the displayed step's agents in the running games, or restart if one has ended."""
        agents = _select_agents(self._get_displayed_state(), self._displayed_progress)
        if len(agents) != len(self._sources) or any(source.is_over for source in self._sources):
            self._restart_games()
            return
        self._playing_progress = self._displayed_progress
        for source, (title, agent) in zip(self._sources, agents.items(), strict=True):
            source.title = title
            source.set_agent(agent)

    def handle_event(self, event: Event) -> None:
        if event.type == pygame.KEYDOWN and event.key == pygame.K_n:
            self._displayed_progress = self.progress
            self._restart_games()
        else:
            self.viewer.handle_event(event)

    def _update_sleep_time(self) -> None:
        """Move the sleep time toward the value that gives `_TARGET_CPU_FRACTION`."""
        frame_cpu_seconds = time.thread_time() - self._wake_cpu_time
        target_seconds = frame_cpu_seconds / _TARGET_CPU_FRACTION
        target_seconds = min(max(target_seconds, _MIN_SLEEP_SECONDS), _MAX_SLEEP_SECONDS)
        self._sleep_seconds += (target_seconds - self._sleep_seconds) / _SLEEP_SMOOTHING_FRAMES

    def update(self, seconds: float) -> None:
        self._update_sleep_time()
        if not self.viewer.is_running or self.training_ended.wait(self._sleep_seconds):
            self.is_running = False
        self._wake_cpu_time = time.thread_time()
        now = time.monotonic()
        if now >= self._refresh_time and self._displayed_progress is not self.progress:
            self._displayed_progress = self.progress
            self._refresh_time = now + _REFRESH_SECONDS
        if self.viewer.is_paused:
            self._restart_time = now + _RESTART_SECONDS
        elif now >= self._restart_time or self.viewer.source.is_over:
            self._restart_games()
        elif self._playing_progress is not self._displayed_progress:
            self._replace_agents()
        self.viewer.update(seconds)

    def _format_status(self) -> str:
        progress = self._displayed_progress
        if not progress:
            return "Starting"
        state = progress.state
        stage = build_stages(state.settings)[state.stage_index]
        summary = summarize_last_step(state, stage).text
        return f"{stage.name}: {progress.share:.0%}, {stage.unit} {state.step_count}, {summary}"

    def draw(self, surface: Surface) -> None:
        area = get_content_area(surface)
        chart_area = Rect(0, 0, area.width, area.height * 2 // 5)
        games_area = Rect(0, chart_area.height, area.width, area.height - chart_area.height)
        state = self._get_displayed_state()
        if state is not self._charted_state or self._chart.get_size() != chart_area.size:
            self._chart = render_chart(state, chart_area.size)
            self._charted_state = state
        surface.fill(theme.BACKGROUND)
        surface.blit(self._chart, chart_area)
        self.viewer.draw_game(surface, games_area)
        status = STATUS_SEPARATOR.join([self._format_status(), self._rules_text])
        draw_footer(surface, status, _KEY_HINTS)


def train_with_monitor(train: Callable[[StepCallback], Trained], state: TrainingState) -> Trained:
    """Run a training on a second thread while this thread shows its window.

    The training continues if the window is closed or fails. Any other exception in this thread,
    such as `KeyboardInterrupt`, cancels the training, and is raised once that has stopped.

    Args:
        train: Runs the training, and calls its argument after each step.
        state: The state from which the training starts.

    Returns:
        The result of `train`.
    """
    monitor = TrainingMonitor(state)
    token = interrupts.CancellationToken()

    def install_token() -> None:
        interrupts.thread_state.token = token

    was_opened = False
    with ThreadPoolExecutor(max_workers=1, initializer=install_token) as executor:
        future = executor.submit(train, monitor.set_progress)
        future.add_done_callback(lambda _: monitor.training_ended.set())
        while not was_opened or not future.done():
            try:
                if not was_opened:
                    was_opened = True
                    window.run_app(monitor, "pacnet: training")
                monitor.training_ended.wait(_POLL_SECONDS)
            except (PacnetError, pygame.error) as error:
                logging.getLogger("pacnet").warning("Training continues with no window: %s", error)
            except BaseException as error:
                token.cancel(error)
    token.raise_if_cancelled()
    return future.result()
