"""Validation and conversion of the arguments that several API functions share."""

import os
from collections.abc import Callable, Iterable

from pacnet.agents.agent import Agent
from pacnet.agents.lookahead import Lookahead, load_network_player
from pacnet.agents.policy import Player, Policy
from pacnet.api.callbacks import resolve_progress_callbacks
from pacnet.engine.arena import Arena, LevelSource
from pacnet.engine.level import Level
from pacnet.errors import PacnetError, check_number, check_type
from pacnet.evaluation.evaluate import check_custom_sensors
from pacnet.game import Game
from pacnet.progress import ProgressCallback
from pacnet.storage.atomic import PathLike
from pacnet.storage.output import Output
from pacnet.training.agent_source import TrainingResult, unwrap_agent

#: One level or several, by name, by path or as a `Level`.
type LevelSources = LevelSource | Iterable[LevelSource | None] | None
#: An agent, its path or a built-in name.
type AgentSource = Agent | PathLike
#: An `AgentSource`, a `Lookahead`, a `batched` policy, or a function from a game to an action.
type PlayerSource = AgentSource | Lookahead | Policy | Callable[[Game], int]

_ARGUMENT_TYPES = {
    "level": str | os.PathLike | Level | Iterable | None,
    "lookahead": bool,
    "force": bool,
    "output": str | os.PathLike | Output | None,
    "cluster": str | None,
}


def check_argument_types(**arguments: object) -> None:
    """Check the types of shared arguments before any work starts.

    Args:
        **arguments: Any of `level`, `lookahead`, `force`, `output` and `cluster`.

    Raises:
        PacnetError: If an argument has the wrong type.
    """
    for name, value in arguments.items():
        check_type(name, value, _ARGUMENT_TYPES[name])


def resolve_progress_callback(progress: object) -> ProgressCallback:
    """Validate the `progress` argument of a function that does not train.

    Args:
        progress: A callback of a stage, a fraction and a message, or None for the default.

    Returns:
        The callback to call.

    Raises:
        PacnetError: If `progress` cannot be called with three arguments.
    """
    progress_callback, step_callbacks = resolve_progress_callbacks(progress)
    if step_callbacks:
        raise PacnetError("progress must take three arguments here: stage, fraction and message")
    return progress_callback


def check_board(board: object, arena: Arena) -> None:
    """Raise `PacnetError` unless `board` is an integer from 1 to the last board of `arena`."""
    check_number("the board", board, 1, arena.rules.last_board)


def load_player(source: PlayerSource | TrainingResult, lookahead: bool) -> tuple[Player, Arena]:
    """Convert a `player` argument to a `Player`.

    Args:
        source: An agent, its path or name, a training's result, a `Lookahead` or a policy function.
        lookahead: Whether a deeper risk search overrules the agent.

    Returns:
        The player and its arena. A policy function gets the default arena.

    Raises:
        PacnetError: If `source` cannot be loaded, or is a function and `lookahead` is set.
    """
    check_argument_types(lookahead=lookahead)
    source = unwrap_agent(source)
    if isinstance(source, Agent | Lookahead | str | os.PathLike):
        player = load_network_player(source, lookahead)
        check_custom_sensors(player.agent)
        return player, player.agent.arena
    if not callable(source):
        raise PacnetError(f"player must be an agent or a function, not {type(source).__name__}")
    if lookahead:
        raise PacnetError("lookahead is for agents, not for functions")
    if isinstance(source, Policy):
        return source, Arena()
    return Policy.from_game_function(source), Arena()
