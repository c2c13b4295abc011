"""Selecting one move at a time, without creating a `Runner` for each."""

import threading
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.batch import StateBatch
from pacnet.engine.maze import Maze
from pacnet.errors import PacnetError
from pacnet.game import Game
from pacnet.rollout.action_selection import CERTAIN_RISK, must_avoid_certain_death
from pacnet.rollout.action_values import predict_action_values
from pacnet.rollout.policy_spec import PolicySpec
from pacnet.rollout.runner import Runner
from pacnet.sensors.custom import CUSTOM_SENSORS


@lru_cache(maxsize=64)
def _create_runner(agent: PolicySpec, maze: Maze, lookahead: bool, cache_key: object) -> Runner:
    return Runner(agent, maze, lookahead=lookahead)


def get_cached_runner(agent: PolicySpec, maze: Maze, lookahead: bool = False) -> Runner:
    """Return a cached runner for this thread, with the current weights and custom sensors."""
    cache_key = (agent.network.weights.tobytes(), threading.get_ident(), *CUSTOM_SENSORS.values())
    return _create_runner(agent, maze, lookahead, cache_key)


def find_rejected_directions(agent: PolicySpec, game: StateBatch) -> NDArray[np.intp]:
    """Return the directions that `select_action` skips because of their risk.

    Args:
        agent: The policy. Without the `risk` sensor it skips nothing.
        game: A batch of one game that is not over. It is not modified.
    """
    value_function = agent.get_value_function(game.maze)
    if value_function:
        # Its search rejects directions in order of value, so those above its choice are rejected.
        values = predict_action_values(value_function, game)[0]
        action = get_cached_runner(agent, game.maze).select_action(game)
        return np.flatnonzero((values > values[action]) & (agent.whim == 0))
    if "risk" not in agent.sensors or not must_avoid_certain_death(
        game.maze.record, game.states[0]
    ):
        return np.empty(0, np.intp)
    directions = np.flatnonzero(game.get_legal_mask()[0])
    runner = get_cached_runner(agent, game.maze)
    runner.play_games(game.copy_games(np.zeros_like(directions)), 1, first_actions=directions)
    # The kernel rounds risks to float32, and compares them in float64.
    risks = runner.first_action_risks.astype(np.float32).astype(np.float64)
    return directions[(risks >= CERTAIN_RISK) & (risks > risks.min(initial=1.0))]


def get_playable_batch(game: Game) -> StateBatch:
    """Return the batch of one game that underlies a user's `game`.

    Raises:
        PacnetError: If `game` is not a `Game`, is over, or has an invalid state.
    """
    if not isinstance(game, Game):
        raise PacnetError(f"act takes a pacnet.Game, not {type(game).__name__}; see pacnet.Pilot")
    if game.over:
        raise PacnetError("the game is over")
    game.batch.validate_states()
    return game.batch
