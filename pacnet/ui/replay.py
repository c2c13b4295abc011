"""The playback source for a recording, and the filter's results for each of its moves."""

from typing import NamedTuple

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame.event import Event

from pacnet.agents.agent import Agent, load_agent
from pacnet.engine.batch import join_states
from pacnet.engine.state import STOP
from pacnet.recordings.filter import FILTER_RULES
from pacnet.recordings.recording import Recording
from pacnet.recordings.trajectories import FilterLabel, reconstruct_games_from_states
from pacnet.rendering.scene import Scene
from pacnet.rendering.theme import ARROWS
from pacnet.rollout.runner import Runner
from pacnet.sensors.selection import resolve_sensor_names
from pacnet.ui.playback import SeekableSource, SeekTarget

_GAME_OFFSET_BY_KEY = {
    pygame.K_UP: -1,
    pygame.K_PAGEUP: -1,
    pygame.K_DOWN: 1,
    pygame.K_PAGEDOWN: 1,
}
_MAX_CHECKED_MOVES = 5_000_000  # Later corruption is reported only when the replay reaches it.
_MIN_DISPLAYED_RISK = 0.01  # A nonzero risk is never shown as 0%.
#: For moves with these labels and no regrets, the review suggests the rollout agent's action.
_LABELS_WITH_SUGGESTION = (FilterLabel.DITHERING, FilterLabel.FATAL, FilterLabel.IDLE)


class MoveReview(NamedTuple):
    """The filter's results for one move, formatted for display."""

    label: FilterLabel
    reason: str  # the filter rule, and each direction's risk
    advice: str = ""  # each direction's regret, or the rollout agent's action
    better_action: int = STOP  # the direction to take instead, or STOP if there is none


def _get_if_runnable(agent: Agent | None) -> Agent | None:
    """Return None if `agent` needs a missing plug-in. The recording plays back without it."""
    if agent and set(agent.sensors) <= set(resolve_sensor_names("all,raw")):
        return agent
    return None


def _format_reason(label: FilterLabel, risks: NDArray[np.float64]) -> str:
    if label == FilterLabel.KEPT:
        reason = "kept"
    else:
        reason = f"{label.display_name}: {FILTER_RULES.get(label.display_name)}"
    if label > FilterLabel.BLUNDER:
        reason = f"dropped as {reason}"
    risk_texts = [
        f"{ARROWS[direction]} {max(risks[direction], _MIN_DISPLAYED_RISK):.0%}"
        for direction in np.flatnonzero(risks > 0)
    ]
    if risk_texts:
        reason += f".  Chance of death:  {'   '.join(risk_texts)}"
    return reason


def _format_regrets(regrets: NDArray[np.float64]) -> str:
    regret_texts = [
        f"{ARROWS[direction]} {regrets[direction]:,.0f}"
        for direction in np.flatnonzero(~np.isnan(regrets))
    ]
    return f"Regret in shaped reward (not game points):  {'   '.join(regret_texts)}"


class ReplaySource(SeekableSource):
    """The games of a recording.

    Attributes:
        trajectory: The current game's recorded moves.
        is_filtered: Whether the recording has filter labels.
    """

    is_recorded = True

    def __init__(self, recording: Recording, title: str = "recording") -> None:
        recording.check_integrity(_MAX_CHECKED_MOVES)
        self._recording = recording
        self.arena = recording.arena
        self.title = title
        self.game_count = recording.games
        self.is_filtered = "filter" in recording.origin
        rollout_agent = recording.judge or recording.agent
        if rollout_agent is None and self.is_filtered:
            rollout_agent = load_agent("pretrained")
        self._rollout_agent = _get_if_runnable(rollout_agent)
        self.agent = _get_if_runnable(recording.agent) or self._rollout_agent
        self.key_hints = (("←→", "move"), ("↑↓", "game"), ("Z X", "deaths"), ("R", "restart"))
        if self.is_filtered:
            self.key_hints += (("D", "dropped"), ("B", "blunder"))
        self.start_game(0)

    def start_game(self, game_index: int) -> None:
        """Go to the start of a game. A `game_index` outside the recording has no effect."""
        if not 0 <= game_index < self.game_count:
            return
        self.trajectory = self._recording.game(game_index)
        self.game_index = game_index
        self._states = join_states([self.trajectory.states, self.trajectory.final_states])
        block_index, _ = self._recording.locate_game(game_index)
        self._is_game_labeled = self._recording.judged[block_index]
        self._boards = np.array(self._states["board"])
        self._directions = self.trajectory.directions()
        self.fatal_moves = np.flatnonzero(np.diff(self._states["deaths"])).tolist()
        self._load_move(0)

    @property
    def known_move_count(self) -> int:
        return len(self.trajectory)

    def _load_move(self, move_index: int) -> None:
        # The pellets are reconstructed from the board's first move, when all were present.
        board_start = int(np.searchsorted(self._boards, self._boards[move_index]))
        board_states = self._states[board_start : move_index + 1]
        game = reconstruct_games_from_states(
            self.trajectory.maze, board_states, np.array([move_index - board_start])
        )
        if move_index < len(self.trajectory):
            direction = int(self._directions[move_index])
            action = direction if direction >= 0 else STOP
            self.scene = Scene(game, self._states[move_index + 1], action)
        else:
            self.scene = Scene(game)

    def step(self) -> None:
        self.seek(self.move_index + 1)

    def skip_moves(self, move_count: int) -> int:
        self.seek(self.move_index + move_count)
        return move_count

    @property
    def notice(self) -> str:
        return super().notice or ("END OF RECORDING" if self.is_over else "")

    def _find_next_move(self, move_mask: NDArray[np.bool_]) -> int:
        return self._find_adjacent_move(np.flatnonzero(move_mask).tolist(), forward=True)

    def _get_seek_targets(self, stride: int) -> dict[int, SeekTarget]:
        labels = self.trajectory.filter_labels
        return super()._get_seek_targets(stride) | {
            pygame.K_d: lambda: self._find_next_move(~self.trajectory.kept),
            pygame.K_b: lambda: self._find_next_move(labels == FilterLabel.BLUNDER),
        }

    def handle_event(self, event: Event) -> bool:
        if event.type == pygame.KEYDOWN and event.key in _GAME_OFFSET_BY_KEY:
            self.start_game(self.game_index + _GAME_OFFSET_BY_KEY[event.key])
            return True
        return super().handle_event(event)

    def review_move(self) -> MoveReview | None:
        """Return the filter's results for the current move, or None if there are none."""
        if not self.is_filtered or self.is_over:
            return None
        if not self._is_game_labeled:
            reason = "not labeled: the filter was interrupted before this game"
            return MoveReview(FilterLabel.KEPT, reason)
        action = self.scene.action
        label = FilterLabel(self.trajectory.filter_labels[self.move_index])
        reason = _format_reason(label, self.trajectory.risks[self.move_index].astype(float))
        regrets = self.trajectory.regrets[self.move_index].astype(float)
        if not np.isnan(regrets).all():
            advice = _format_regrets(regrets)
            if action != STOP and regrets[action] > 0:
                best_action = int(np.nanargmin(regrets))
                advice = f"{ARROWS[best_action]} was better than {ARROWS[action]}.  {advice}"
                return MoveReview(label, reason, advice, best_action)
            return MoveReview(label, reason, advice)
        if self._rollout_agent and label in _LABELS_WITH_SUGGESTION:
            runner = Runner(self._rollout_agent, self.trajectory.maze)
            best_action = runner.select_action(self.scene.game)
            if best_action != action:
                advice = f"The filter's rollout agent selects {ARROWS[best_action]}"
                return MoveReview(label, reason, advice, best_action)
        return MoveReview(label, reason)
