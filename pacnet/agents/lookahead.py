"""`Lookahead`, an agent whose moves a deeper risk search checks."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from pacnet.agents.agent import Agent, load_agent
from pacnet.engine.batch import StateBatch
from pacnet.engine.maze import Maze
from pacnet.engine.state import Action
from pacnet.errors import check_type
from pacnet.game import Game
from pacnet.rollout.runner import Runner
from pacnet.rollout.single_move import get_cached_runner, get_playable_batch
from pacnet.storage.atomic import PathLike


@dataclass(frozen=True)
class Lookahead:
    """A player that follows an agent, except where a deeper risk search finds a safer move.

    With a value function, it instead takes the direction whose rollouts earn the most.

    Attributes:
        agent: The agent that ranks the directions.

    Raises:
        PacnetError: If `agent` is not an `Agent`.
    """

    agent: Agent
    # With this and `agent`, code can treat an `Agent` and a `Lookahead` alike.
    lookahead: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_type("agent", self.agent, Agent)

    def __call__(self, games: StateBatch) -> NDArray[np.int64]:
        """Select a move in each of many games.

        Args:
            games: The `batch` of a `Game` or of a `Batch`. It is not modified.

        Returns:
            One action for each game, or STOP for a game that is over.

        Raises:
            PacnetError: If a state is invalid, or if a custom sensor fails.
        """
        games.validate_states()
        runner = get_cached_runner(self.agent, games.maze, lookahead=True)
        actions = [runner.select_action(games.copy_games(index)) for index in range(len(games))]
        return np.array(actions)

    def act(self, game: Game) -> Action:
        """Select a move.

        Args:
            game: A game that is not over. It is not modified.

        Returns:
            The action to pass to `game.step`.

        Raises:
            PacnetError: If `game` is not a `Game` or is over, or if a custom sensor fails.
        """
        batch = get_playable_batch(game)
        runner = get_cached_runner(self.agent, batch.maze, lookahead=True)
        return Action(runner.select_action(batch))


def load_network_player(source: Agent | Lookahead | PathLike, lookahead: bool) -> Agent | Lookahead:
    """Return `source`, loaded if it is a path or a name, and with a look-ahead if `lookahead`."""
    player = source if isinstance(source, Lookahead) else load_agent(source)
    return Lookahead(player.agent) if lookahead else player


def create_runner(player: Agent | Lookahead, maze: Maze) -> Runner:
    """Return a new runner with which `player` plays on `maze`."""
    return Runner(player.agent, maze, lookahead=player.lookahead)
