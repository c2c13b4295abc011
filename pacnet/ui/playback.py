"""Playback sources, which supply a viewer with moves, and the sources for agents and policies."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import pygame
from pygame.event import Event

from pacnet.agents.agent import Agent
from pacnet.agents.full_games import MAX_GAME_MOVES, is_game_running, start_arena_games
from pacnet.agents.lookahead import Lookahead, create_runner
from pacnet.agents.policy import Policy
from pacnet.agents.snapshots import SeekableGame, get_move_count
from pacnet.engine.arena import Arena
from pacnet.engine.batch import StateBatch
from pacnet.engine.state import Ending
from pacnet.errors import check_number, check_type
from pacnet.evaluation.evaluate import MAX_GAMES
from pacnet.game import Game
from pacnet.rendering.scene import Scene
from pacnet.seeding import SeedPurpose, draw_rng_keys

#: Pairs of a key's name and its action, for the window's footer.
type KeyHints = tuple[tuple[str, str], ...]
#: A move index, or a function that computes one from the moves that are known so far.
type SeekTarget = int | Callable[[], int]

_MAX_ANIMATED_MOVES = 4  # If more moves are due in one frame, they are skipped.
_SHIFT_SEEK_MOVES = 100
_MAX_SKIPPED_MOVES = 10**7
_NOTICE_BY_ENDING = {
    Ending.PLAYING: "",
    Ending.LOST: "GAME OVER",
    Ending.WON: "CLEARED!",
    Ending.STALLED: "STALLED",
    Ending.TIMED_OUT: "TIME UP",
}


class PlaybackSource(ABC):
    """A series of games, supplied one move at a time.

    Attributes:
        scene: The current move.
        title: The name to show for the player.
        arena: The levels and rules of the games.
        game_index: The index of the current game, from 0.
        game_count: The number of games in the series.
        agent: The agent whose network the panel shows, if any.
        lookahead: Whether `agent` plays with the look-ahead.
        is_recorded: Whether the moves come from a recording instead of from `agent`.
        key_hints: The keys that the footer lists for this source.
        should_close: Whether the source asks its window to close.
    """

    scene: Scene
    title: str
    arena: Arena
    game_index = 0
    game_count = MAX_GAMES
    agent: Agent | None = None
    lookahead = False
    is_recorded = False
    key_hints: KeyHints = (("R", "restart"), ("N", "next game"))
    should_close = False

    @abstractmethod
    def start_game(self, game_index: int) -> None:
        """Go to the start of a game.

        Args:
            game_index: The game's index in the series, from 0.
        """

    @abstractmethod
    def step(self) -> None:
        """Go to the start of the next move."""

    def skip_moves(self, move_count: int) -> int:
        """Skip moves without animating them, if the source can do that faster than `step`.

        Args:
            move_count: The maximum number of moves to skip. The caller must then call `step`.

        Returns:
            The number of moves that were skipped.
        """
        return 0

    def handle_event(self, event: Event) -> bool:
        """Respond to a key that is specific to this source.

        Args:
            event: Any pygame event.

        Returns:
            Whether the event was consumed.
        """
        return False

    @property
    def is_over(self) -> bool:
        """Whether the current game has no more moves."""
        return self.scene.next_state is None

    @property
    def notice(self) -> str:
        """The text to show over the maze, or an empty string."""
        return _NOTICE_BY_ENDING[self.scene.state["ending"]]

    def advance(self, seconds: float, deadline: float = math.inf) -> None:
        """Advance the game time.

        Args:
            seconds: The game time to add.
            deadline: The `time.perf_counter` value at which any remaining game time is dropped.
        """
        pending_seconds = self.scene.elapsed + seconds
        while self.scene.next_state is not None and pending_seconds >= self.scene.total_seconds:
            pending_seconds -= self.scene.total_seconds
            move_seconds = self.scene.move_seconds
            if pending_seconds > _MAX_ANIMATED_MOVES * move_seconds:
                skipped_count = self.skip_moves(int(pending_seconds / move_seconds))
                pending_seconds -= move_seconds * skipped_count
            self.step()
            if time.perf_counter() > deadline:
                pending_seconds = 0
        self.scene.elapsed = pending_seconds

    def go_to_move(self, game_number: int, move_count: int = 0) -> None:
        """Start a game and play its first moves without animating them.

        Args:
            game_number: The game's number in the series, from 1, as in `--game`.
            move_count: The number of moves to skip. A shorter game stops at its end.

        Raises:
            PacnetError: If `game_number` or `move_count` is out of range.
        """
        check_number("the game", game_number, 1, self.game_count)
        self.start_game(game_number - 1)
        check_number("the number of moves to skip", move_count, 0, _MAX_SKIPPED_MOVES)
        remaining_count = move_count
        while remaining_count and not self.is_over:
            remaining_count -= self.skip_moves(remaining_count - 1) + 1
            self.step()


class SeekableSource(PlaybackSource):
    """A source that can go to any move of its game, though it may have to simulate that far first.

    Attributes:
        fatal_moves: The indices of the known moves on which Pac-Man dies.
    """

    key_hints = (("←→", "move"), ("Z X", "deaths"), *PlaybackSource.key_hints)
    fatal_moves: Sequence[int]
    _pending_seek: SeekTarget | None = None

    @property
    def move_index(self) -> int:
        """The index of the current move, from 0."""
        return get_move_count(self.scene.game)

    @property
    @abstractmethod
    def known_move_count(self) -> int:
        """The number of the game's moves that are known so far."""

    @property
    def is_complete(self) -> bool:
        """Whether all the game's moves are known."""
        return True

    @property
    def is_seeking(self) -> bool:
        """Whether a seek is waiting for `prefetch_moves` to reach its target."""
        return self._pending_seek is not None

    @property
    def notice(self) -> str:
        """The text to show over the maze, or an empty string."""
        return "SEEKING…" if self.is_seeking else super().notice

    @abstractmethod
    def _load_move(self, move_index: int) -> None:
        """Set `scene` to the start of a known move, or to the game's end."""

    def prefetch_moves(self, deadline: float) -> None:
        """Simulate more of the game, and finish a pending seek if its target is now known.

        Args:
            deadline: The `time.perf_counter` value at which to stop simulating.
        """
        target = self._pending_seek
        if target is None:
            return
        move_index = target() if callable(target) else target
        if self.is_complete or move_index <= self.known_move_count:
            self._pending_seek = None
            self._load_move(min(max(move_index, 0), self.known_move_count))

    def seek(self, target: SeekTarget) -> None:
        """Go to the start of a move: at once if it is known, else in a later `prefetch_moves`.

        Args:
            target: The move's index, or a function that returns it. It is clamped to the game.
        """
        self._pending_seek = target
        self.prefetch_moves(deadline=0)

    def _find_adjacent_move(self, move_indices: Sequence[int], *, forward: bool) -> int:
        """Return the next or the previous of the sorted `move_indices`, wrapping around the game.

        The result is the current move if there are none, and `MAX_GAME_MOVES` if it depends on
        moves that are not known yet, which keeps the seek pending.
        """
        if forward:
            index = int(np.searchsorted(move_indices, self.move_index + 1))
        else:
            index = int(np.searchsorted(move_indices, self.move_index)) - 1
        is_known = 0 <= index < len(move_indices) and self.move_index <= self.known_move_count
        if not (self.is_complete or is_known):
            return MAX_GAME_MOVES
        if not move_indices:
            return self.move_index
        return int(move_indices[index % len(move_indices)])

    def _get_seek_targets(self, stride: int) -> dict[int, SeekTarget]:
        """Return the target of each seek key. The arrow keys seek by `stride` moves."""
        return {
            pygame.K_LEFT: self.move_index - stride,
            pygame.K_RIGHT: self.move_index + stride,
            pygame.K_HOME: 0,
            pygame.K_END: MAX_GAME_MOVES,
            pygame.K_x: lambda: self._find_adjacent_move(self.fatal_moves, forward=True),
            pygame.K_z: lambda: self._find_adjacent_move(self.fatal_moves, forward=False),
        }

    def handle_event(self, event: Event) -> bool:
        """Seek on Left, Right, Home, End, X or Z.

        Args:
            event: Any pygame event.

        Returns:
            Whether the event was consumed.
        """
        if event.type != pygame.KEYDOWN:
            return False
        stride = _SHIFT_SEEK_MOVES if event.mod & pygame.KMOD_SHIFT else 1
        targets = self._get_seek_targets(stride)
        if event.key not in targets:
            return False
        self.seek(targets[event.key])
        return True


def create_seeded_game(
    arena: Arena, purpose: SeedPurpose, seed: int, game_index: int, board: int
) -> StateBatch:
    """Start game `game_index` of the series that `eval` or `record` draws from `seed`."""
    rng_keys = draw_rng_keys(purpose, game_index + 1, seed)[game_index:]
    return start_arena_games(arena, game_index, rng_keys, board)


class AgentFeed(SeekableSource):
    """The games of an agent, as a source of moves for `save_picture`.

    They are the games that `evaluate` scores with the same seed.

    Args:
        player: The agent, or a `Lookahead` of one.
        arena: The levels and rules, such as `agent.arena.first()`.
        seed: The seed of the series of games.
        title: The name to show for the player.
        board: The board on which each game starts, from 1.

    Raises:
        PacnetError: If `player` or `arena` has the wrong type, or `seed` or `board` is invalid.
    """

    def __init__(
        self,
        player: Agent | Lookahead,
        arena: Arena,
        seed: int = 0,
        title: str = "agent",
        board: int = 1,
    ) -> None:
        check_type("player", player, Agent | Lookahead)
        check_type("arena", arena, Arena)
        self.arena = arena
        self.title = title
        self._player = player
        self._seed = seed
        self._board = board
        self.start_game(0)

    def start_game(self, game_index: int) -> None:
        """Go to the start of a game.

        Args:
            game_index: The game's index in the series, from 0.
        """
        self._game = create_seeded_game(
            self.arena, SeedPurpose.TEST, self._seed, game_index, self._board
        )
        self.game_index = game_index
        self._reset_runner()

    def set_agent(self, agent: Agent) -> None:
        """Replace the player in the running game.

        Args:
            agent: The new player. It selects the current move again, and all later ones.
        """
        elapsed = self.scene.elapsed
        self._player = agent
        self._game = self.scene.game.copy_games()
        self._reset_runner()
        self.scene.elapsed = min(elapsed, self.scene.total_seconds)

    def _reset_runner(self) -> None:
        """Start a new history from `_game` with `_player`, and select the first move."""
        self.agent = self._player.agent
        self.lookahead = self._player.lookahead
        self._runner = create_runner(self._player, self._game.maze)
        self._history = SeekableGame(self._runner, self._game)
        self._pending_seek = None
        self.fatal_moves = self._history.fatal_moves
        self.step()

    def step(self) -> None:
        """Go to the start of the next move."""
        previous_game = self._game.copy_games()
        if not is_game_running(previous_game, MAX_GAME_MOVES):
            self.scene = Scene(previous_game)
            return
        action = self._runner.select_action(previous_game)
        self._game.step(action)
        self.scene = Scene(previous_game, self._game.copy_games().states[0], action)

    def skip_moves(self, move_count: int) -> int:
        """Play moves in one kernel call, without animating them.

        Args:
            move_count: The maximum number of moves to skip. The caller must then call `step`.

        Returns:
            The number of moves that were skipped.
        """
        move_count = min(move_count, self._runner.moves_per_call)
        if move_count > self._history.snapshot_interval:
            # The history takes snapshots on the way, so a rewind need not simulate these again.
            self._game = self._history.get_game_at(get_move_count(self._game) + move_count)
        else:
            self._runner.play_games(self._game, move_count)
        return move_count

    @property
    def known_move_count(self) -> int:
        """The number of the game's moves that have been simulated so far."""
        return get_move_count(self._history.latest_snapshot)

    @property
    def is_complete(self) -> bool:
        """Whether the game has been simulated to its end."""
        return self._history.is_complete

    @property
    def notice(self) -> str:
        """The text to show over the maze, or an empty string."""
        return super().notice or ("MOVE LIMIT" if self.is_over else "")

    def prefetch_moves(self, deadline: float) -> None:
        """Simulate more of the game, and finish a pending seek if its target is now known.

        Args:
            deadline: The `time.perf_counter` value at which to stop simulating.
        """
        while not self.is_complete and time.perf_counter() < deadline:
            self._history.add_snapshot()
        super().prefetch_moves(deadline)

    def _load_move(self, move_index: int) -> None:
        self._game = self._history.get_game_at(move_index)
        self.step()


class PolicyPlaybackSource(PlaybackSource):
    """The games of a user's policy function: those that `evaluate` scores with the same seed.

    It has no `scene` until `start_game` or `go_to_move` is called.
    """

    title = "policy"

    def __init__(self, policy: Policy, arena: Arena, seed: int, board: int) -> None:
        self.arena = arena
        self._policy = policy
        self._seed = seed
        self._board = board

    def start_game(self, game_index: int) -> None:
        self.game_index = game_index
        self._game = Game(
            create_seeded_game(self.arena, SeedPurpose.TEST, self._seed, game_index, self._board)
        )
        self.step()

    def step(self) -> None:
        previous_game = self._game.batch.copy_games()
        if self._game.over:
            self.scene = Scene(previous_game)
            return
        action = self._policy.act(self._game)
        self._game.step(action)
        self.scene = Scene(previous_game, self._game.batch.copy_games().states[0], action)
