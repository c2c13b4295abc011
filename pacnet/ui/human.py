"""The playback source for keyboard play, which records the games."""

import math
from dataclasses import replace

import pygame
from pygame.event import Event

from pacnet.agents.full_games import MAX_GAME_MOVES, is_game_running
from pacnet.engine.arena import Arena
from pacnet.engine.batch import StateBatch
from pacnet.engine.state import DOWN, LEFT, RIGHT, STOP, UP
from pacnet.errors import check_number
from pacnet.evaluation.evaluate import MAX_GAMES
from pacnet.recordings.block import Block
from pacnet.recordings.recording import Recording
from pacnet.recordings.trajectory_buffer import TrajectoryBuffer
from pacnet.rendering.scene import MoveEvent, Scene
from pacnet.seeding import SeedPurpose
from pacnet.signals import defer_signals
from pacnet.storage.output import Output
from pacnet.ui.playback import PlaybackSource, create_seeded_game

DIRECTION_BY_KEY = {
    pygame.K_UP: UP,
    pygame.K_LEFT: LEFT,
    pygame.K_DOWN: DOWN,
    pygame.K_RIGHT: RIGHT,
    pygame.K_w: UP,
    pygame.K_a: LEFT,
    pygame.K_s: DOWN,
    pygame.K_d: RIGHT,
}


class KeyboardSource(PlaybackSource):
    """Games that the user plays. All of them are saved after each life and each board.

    Args:
        arena: The levels and rules. The stall limit is not applied.
        seed: The seed of the series of games.
        game_count: The number of games after which the window closes, or None for no limit.
        output: The recording's file.
        board: The board on which each game starts, from 1.

    Attributes:
        recording: The games as last saved, or None before the first save.
    """

    title = "you"
    key_hints = (("←↑→↓ WASD", "steer"), ("R", "new game"))

    def __init__(
        self, arena: Arena, seed: int, game_count: int | None, output: Output, board: int = 1
    ) -> None:
        self.game_count = MAX_GAMES if game_count is None else game_count
        check_number("the number of games", self.game_count, 1, MAX_GAMES)
        self.arena = arena
        self.recording: Recording | None = None
        self._seed = seed
        self._output = output
        self._board = board
        self._arena_without_stall_limit = replace(arena, rules=replace(arena.rules, stall_moves=0))
        self._blocks: dict[int, Block] = {}  # by game index
        self._start_next_game()
        # Compile the step kernel now, instead of on the first key press.
        self._buffer.game.copy_games().step(STOP)

    def _start_next_game(self) -> None:
        self.game_index = len(self._blocks)
        game = create_seeded_game(
            self._arena_without_stall_limit,
            SeedPurpose.RECORDING,
            self._seed,
            self.game_index,
            self._board,
        )
        self._buffer = TrajectoryBuffer(game)
        self._saved_move_count = 0
        self.scene = Scene(game.copy_games())
        # The latest key's direction, taken as soon as it is legal. STOP means waiting for a key.
        self._requested_direction = STOP

    def save_recording(self) -> None:
        """Save all games, including the current one so far, if there are unsaved moves."""
        if len(self._buffer) <= self._saved_move_count:
            return
        self._blocks[self.game_index] = Block.from_trajectories(self._buffer.to_trajectories())
        origin = {"stage": "record", "human": True, "seed": self._seed, "board": self._board}
        self.recording = Recording.from_blocks(self._blocks.values(), self.arena, origin)
        self.recording.save(self._output)
        self._saved_move_count = len(self._buffer)

    def start_game(self, game_index: int) -> None:
        """Start the next game. `game_index` is ignored, because a saved game is never repeated."""
        self.save_recording()
        self.should_close = len(self._blocks) >= self.game_count
        if not self.should_close:
            self._start_next_game()

    def handle_event(self, event: Event) -> bool:
        if event.type != pygame.KEYDOWN:
            return False
        if event.key in DIRECTION_BY_KEY:
            self._requested_direction = DIRECTION_BY_KEY[event.key]
            return True
        return bool(event.key == pygame.K_q)  # Q is next to W and A, so it must not quit.

    @property
    def is_over(self) -> bool:
        return not is_game_running(self.scene.game, MAX_GAME_MOVES)

    @property
    def notice(self) -> str:
        if self.scene.next_state is None and not self.is_over:
            return "READY! Press an arrow"
        return super().notice

    def advance(self, seconds: float, deadline: float = math.inf) -> None:
        if self.scene.next_state is None:
            self.step()
        super().advance(seconds, deadline)

    def _select_action(self, game: StateBatch) -> int:
        """Return the requested direction if it is legal, else the heading if that is, else STOP."""
        state = game.states[0]
        exit_mask = game.maze.tiles["exits"][state["tile"]]
        for direction in (self._requested_direction, state["heading"]):
            if (exit_mask >> direction) & 1:
                return int(direction)
        return STOP

    def step(self) -> None:
        previous_game = self._buffer.game.copy_games()
        if not is_game_running(previous_game, MAX_GAME_MOVES) or self._requested_direction == STOP:
            self.scene = Scene(previous_game)
            return
        action = self._select_action(previous_game)
        with defer_signals():
            self._buffer.step(action)
        next_state = self._buffer.game.copy_games().states[0]
        self.scene = Scene(previous_game, next_state, action)
        if self.scene.event in (MoveEvent.DEATH, MoveEvent.BOARD_CLEARED) or next_state["ending"]:
            self._requested_direction = STOP
            self.save_recording()
