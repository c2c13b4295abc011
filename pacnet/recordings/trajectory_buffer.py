"""Plays games and stores the state and action of every move."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pacnet.agents.agent import Agent
from pacnet.agents.full_games import MAX_GAME_MOVES, is_game_running
from pacnet.agents.lookahead import Lookahead, create_runner
from pacnet.engine.batch import StateBatch, join_states
from pacnet.engine.state import GAME, Records
from pacnet.recordings.trajectories import Trajectories

_INITIAL_CAPACITY = 4096  # moves; each later array doubles the total


class TrajectoryBuffer:
    """Collects the moves of `game`, a batch of one. `len(buffer)` is the number of moves played."""

    def __init__(self, game: StateBatch) -> None:
        self.game = game
        self._states: list[Records] = []
        self._actions: list[ArrayLike] = []

    def __len__(self) -> int:
        return int(self.game.states["moves"][0])

    def add(self, states: Records, actions: ArrayLike) -> None:
        """Store `actions` that were already played on `game`, and the `states` before them."""
        self._actions.append(actions)
        self._states.append(states)

    def step(self, action: ArrayLike) -> None:
        """Play `action` on `game`, and store the move."""
        previous_states = self.game.copy_games().states
        self.game.step(action)
        self.add(previous_states, np.array(action, ndmin=1))

    def to_trajectories(self) -> Trajectories:
        """Return the moves so far. More may be added afterwards."""
        states = join_states(self._states)
        self._states = [states]
        actions = np.concatenate(self._actions).astype(np.int8)
        final_states = self.game.copy_games().states
        return Trajectories.create_unlabeled(self.game.maze, states, actions, final_states)


def iterate_trajectories(
    player: Agent | Lookahead, games: StateBatch, max_moves: int = MAX_GAME_MOVES
) -> Iterator[Trajectories]:
    """Play a copy of each game to its end, or for `max_moves` moves, and yield its trajectory."""
    runner = create_runner(player, games.maze)
    for index in range(len(games)):
        buffer = TrajectoryBuffer(games.copy_games(index))
        while is_game_running(buffer.game, max_moves):
            start = len(buffer)
            capacity = min(runner.moves_per_call, max_moves - start, max(start, _INITIAL_CAPACITY))
            states = np.empty(capacity, GAME)
            actions = np.empty(capacity, np.int8)
            runner.play_games(buffer.game, capacity, trace=(states, actions))
            move_count = len(buffer) - start
            buffer.add(states[:move_count], actions[:move_count])
        yield buffer.to_trajectories()


def collect_trajectories(
    player: Agent | Lookahead, games: StateBatch, max_moves: int = MAX_GAME_MOVES
) -> Trajectories:
    """Return all the results of `iterate_trajectories`, concatenated."""
    return Trajectories.concatenate(list(iterate_trajectories(player, games, max_moves)))


def replay_actions(game: StateBatch, actions: NDArray[np.int8]) -> Trajectories:
    """Play `actions` on a new `game`, and return the trajectory.

    The engine is deterministic, so a finished game needs only one byte per move until this call.
    """
    states = np.empty(len(actions), GAME)
    game.step_unchecked(actions[np.newaxis], states)
    return Trajectories.create_unlabeled(game.maze, states, actions, game.states)
