"""Policies that users write as Python functions, and the loop that plays games with them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from types import MethodType
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pacnet.agents.agent import Agent
from pacnet.agents.full_games import MAX_GAME_MOVES
from pacnet.agents.lookahead import Lookahead
from pacnet.engine.batch import StateBatch, convert_actions
from pacnet.engine.state import PLAYING, Action, Records
from pacnet.errors import PacnetError
from pacnet.game import Game
from pacnet.game_batch import Batch
from pacnet.rollout.single_move import get_playable_batch

_MAX_BATCH_SIZE = 1024
_INITIAL_ACTION_CAPACITY = 256  # moves for each game; it doubles when it is full


class FinishedGame(NamedTuple):
    """A game that ended, or was truncated at `MAX_GAME_MOVES`."""

    game_index: int
    final_state: Records  # an array of one record
    actions: NDArray[np.int8]


@dataclass(frozen=True)
class Policy:
    """A user's function as a player. It may keep state, so only one thread ever calls it.

    Attributes:
        function: Maps a `Batch` to one action for each of its games.
        max_batch_size: The maximum number of games in one call of `function`.
    """

    function: Callable[[Batch], ArrayLike]
    max_batch_size: int

    @staticmethod
    def from_game_function(function: Callable[[Game], int]) -> Policy:
        """Return a policy that calls `function`, from a `Game` to an action, for one game."""
        return Policy(lambda games: function(Game(games.batch)), max_batch_size=1)

    def __call__(self, games: Batch | Game) -> ArrayLike:
        """Return the actions for `games`: one if it is a `Game`, and else one for each game."""
        return self.act(games) if isinstance(games, Game) else self.function(games)

    def __get__(self, instance: object, owner: object = None) -> Policy:
        """Bind `function` to `instance`, so that `batched` can decorate a method."""
        if instance is None:
            return self
        return replace(self, function=MethodType(self.function, instance))

    def act(self, game: Game) -> Action:
        """Select a move.

        Args:
            game: A game that is not over. It is not modified.

        Returns:
            The action to pass to `game.step`.

        Raises:
            PacnetError: If `game` is not a `Game` or is over, or if the action is invalid.
        """
        return Action(self._select_actions(get_playable_batch(game), np.zeros(1, np.int64))[0])

    def _select_actions(
        self, games: StateBatch, game_indices: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        """Call `function` on a copy with other RNG keys, so it cannot predict random outcomes."""
        copies = games.copy_games()
        copies.states["rng_key"] = copies.states["moves"]
        return convert_actions(self.function(Batch(copies, game_indices.copy())), len(games))

    def play_games(self, games: StateBatch, game_indices: Sequence[int]) -> Iterator[FinishedGame]:
        """Play games to their end, `max_batch_size` at a time.

        Args:
            games: Games that have not started. They are not modified.
            game_indices: The index of each game, which `function` gets as `Batch.numbers`.

        Yields:
            Each game, as soon as it ends.

        Raises:
            PacnetError: If `function` does not return one valid action for each game.
        """
        for start in range(0, len(games), self.max_batch_size):
            chunk = slice(start, start + self.max_batch_size)
            yield from self._play_batch(games.copy_games(chunk), np.array(game_indices[chunk]))

    def _play_batch(
        self, games: StateBatch, game_indices: NDArray[np.int64]
    ) -> Iterator[FinishedGame]:
        """Step `games` together, and remove each from the batch when it ends."""
        action_log = np.empty((len(games), _INITIAL_ACTION_CAPACITY), np.int8)
        log_rows = np.arange(len(games))  # for each game that is still in the batch
        for move in range(MAX_GAME_MOVES):
            if move == action_log.shape[1]:
                action_log = np.tile(action_log[log_rows], 2)
                log_rows = np.arange(len(games))
            actions = self._select_actions(games, game_indices)
            action_log[log_rows, move] = actions
            games.step_unchecked(actions[:, None])
            has_ended = games.states["ending"] != PLAYING
            if move + 1 == MAX_GAME_MOVES:
                has_ended[:] = True
            if not np.count_nonzero(has_ended):
                continue
            for index in np.flatnonzero(has_ended).tolist():
                yield FinishedGame(
                    game_index=int(game_indices[index]),
                    final_state=games.copy_games(index).states,
                    actions=action_log[log_rows[index], : move + 1].copy(),
                )
            if has_ended.all():
                return
            games = games.copy_games(~has_ended)
            game_indices = game_indices[~has_ended]
            log_rows = log_rows[~has_ended]


def batched(function: Callable[[Batch], ArrayLike]) -> Policy:
    """Make a player of a function that selects the moves of many games at once.

    Args:
        function: Takes a `Batch` of up to 1,024 games, and returns one action for each. It may be
            a method, and may keep state: only one thread calls it.

    Returns:
        A player for `evaluate`, `record` and `show`. It also has `act(game)`, and is callable.

    Raises:
        PacnetError: If `function` is not callable.
    """
    if not callable(function):
        raise PacnetError(f"batched takes a function, not {type(function).__name__}")
    return Policy(function, _MAX_BATCH_SIZE)


type Player = Agent | Lookahead | Policy
