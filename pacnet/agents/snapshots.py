"""Random access to the moves of an agent's game, without storing every state."""

from bisect import bisect_right

from pacnet.agents.full_games import MAX_GAME_MOVES, is_game_running
from pacnet.engine.batch import StateBatch
from pacnet.rollout.runner import Runner

_MIN_SNAPSHOT_INTERVAL = 128  # moves
_SNAPSHOTS_PER_CALL = 32  # in `Runner.moves_per_call` moves, so they are a few milliseconds apart


def get_move_count(game: StateBatch) -> int:
    """Return the number of moves that a batch's one game has made."""
    return int(game.states["moves"][0])


class SeekableGame:
    """Stores periodic snapshots of a game, and reaches any move by playing on from the one before.

    A state includes its RNG key, so this is exact. A move's index is the number of moves before it.

    Args:
        runner: The player.
        game: A batch of one game, at the first position. It is copied.

    Attributes:
        snapshot_interval: The maximum number of moves between two snapshots.
        fatal_moves: The indices of the moves that lost a life, up to `latest_snapshot`.
    """

    def __init__(self, runner: Runner, game: StateBatch) -> None:
        self._runner = runner
        self._snapshots = [game.copy_games()]
        self.snapshot_interval = max(
            runner.moves_per_call // _SNAPSHOTS_PER_CALL, _MIN_SNAPSHOT_INTERVAL
        )
        self.fatal_moves: list[int] = []

    @property
    def latest_snapshot(self) -> StateBatch:
        """The game as far as it has been played."""
        return self._snapshots[-1]

    @property
    def is_complete(self) -> bool:
        """Whether the game has been played to its end."""
        return not is_game_running(self.latest_snapshot, MAX_GAME_MOVES)

    def add_snapshot(self) -> None:
        """Play on for `snapshot_interval` moves or until a death, and store the result."""
        game = self.latest_snapshot.copy_games()
        max_moves = min(self.snapshot_interval, MAX_GAME_MOVES - get_move_count(game))
        self._runner.play_games(game, max_moves, stop_at_death=True)
        if game.states["deaths"][0] > self.latest_snapshot.states["deaths"][0]:
            self.fatal_moves.append(get_move_count(game) - 1)
        self._snapshots.append(game)

    def get_game_at(self, move: int) -> StateBatch:
        """Return a copy of the game before the move with index `move`, clamped to the game."""
        while get_move_count(self.latest_snapshot) < move and not self.is_complete:
            self.add_snapshot()
        snapshot_index = max(bisect_right(self._snapshots, move, key=get_move_count) - 1, 0)
        game = self._snapshots[snapshot_index].copy_games()
        target_move = min(move, get_move_count(self.latest_snapshot))
        self._runner.play_games(game, target_move - get_move_count(game))
        return game
