"""Validation of the positions, actions and actors that an external game reports."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from pacnet.engine.level import MAX_SIDE
from pacnet.engine.state import EYES, MAX_GHOSTS, STOP, Action
from pacnet.errors import PacnetError, check_choice, check_number
from pacnet.game import Ghost

type Point = Sequence[float]  # (row, column); integer coordinates are the center of a tile

ACTION_NAMES = [action.name.lower() for action in Action]
#: The `scared_moves` of a ghost that is reported as frightened without a remaining time.
UNKNOWN_DURATION = -1
MAX_SCARED_MOVES = 10_000

_ACTION_BY_NAME = {name: action for action, name in enumerate(ACTION_NAMES)}
_COORDINATE_LIMIT = 2 * MAX_SIDE


class ActorObservation(NamedTuple):
    """One observation of Pac-Man or a ghost. The field names are keys of the user's mappings."""

    position: Point
    heading: int = STOP  # STOP if the direction of movement is unknown
    scared_moves: float = 0  # the tiles that Pac-Man can cover while the ghost is frightened
    eyes: bool = False  # whether the ghost has been eaten, and is harmless


type Actor = Point | Mapping[str, Any] | ActorObservation | Ghost

_ACTOR_KEYS = frozenset((*ActorObservation._fields, "scared"))


def parse_position(name: str, value: Any) -> tuple[float, float]:
    """Convert `value` to (row, column). `name` identifies its owner in the error message."""
    with suppress(TypeError, ValueError):
        row, column = value
        is_in_range = abs(row) < _COORDINATE_LIMIT and abs(column) < _COORDINATE_LIMIT
        if is_in_range and bool not in (type(row), type(column)):
            return float(row), float(column)
    raise PacnetError(f"{name} needs a position as (row, column), not {value!r:.60}")


def convert_integral_float(value: Any) -> Any:
    """Convert a float such as 1.0, which many JSON encoders write for 1. Return others as is."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return int(value)
    return value


def parse_action(name: str, value: Any) -> int:
    """Return the number of an action that is given as an `Action`, a number or a name."""
    if isinstance(value, str):
        if value.lower() not in _ACTION_BY_NAME:
            check_choice(name, value, ACTION_NAMES)
        return _ACTION_BY_NAME[value.lower()]
    if not isinstance(value, Action):
        check_number(f"the {name}, if it is not a name,", convert_integral_float(value), 0, STOP)
    return int(value)


def parse_actor(name: str, actor: Any) -> ActorObservation:
    """Convert any form of `Actor`. `name` identifies the actor in error messages."""
    if isinstance(actor, ActorObservation):
        return actor
    if isinstance(actor, Ghost):
        return ActorObservation(
            position=actor.position,
            heading=actor.heading,
            scared_moves=UNKNOWN_DURATION if actor.scared else 0,
            eyes=actor.mode == EYES,
        )
    # The test for concrete types comes first because it is faster than that for `Mapping`.
    if isinstance(actor, tuple | list) or not isinstance(actor, Mapping):
        return ActorObservation(parse_position(name, actor))
    return _parse_actor_mapping(name, actor)


def _parse_actor_mapping(name: str, actor: Mapping[str, Any]) -> ActorObservation:
    if not actor.keys() <= _ACTOR_KEYS:
        unknown_key = min(actor.keys() - _ACTOR_KEYS, key=str)
        check_choice(f"key of {name}", unknown_key, sorted(_ACTOR_KEYS))

    scared_moves = actor.get("scared_moves")
    if scared_moves is not None:
        is_plain_number = type(scared_moves) in (int, float)  # these skip the slower check
        if not (is_plain_number and 0 <= scared_moves <= MAX_SCARED_MOVES):
            check_number(f"scared_moves of {name}", scared_moves, 0.0, float(MAX_SCARED_MOVES))

    is_eaten = actor.get("eyes")
    is_frightened = actor.get("scared")
    if is_eaten not in (None, False, True) or is_frightened not in (None, False, True):
        raise PacnetError(f"eyes and scared of {name} must be true or false")
    if scared_moves is None:
        scared_moves = UNKNOWN_DURATION if is_frightened else 0

    heading = actor.get("heading")
    return ActorObservation(
        heading=STOP if heading is None else parse_action(f"heading of {name}", heading),
        position=parse_position(name, actor.get("position")),
        scared_moves=float(scared_moves),
        eyes=bool(is_eaten),
    )


def parse_list(name: str, values: Any) -> list[Any]:
    """Convert any iterable except a string or a mapping to a list."""
    if isinstance(values, list):
        return values
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise PacnetError(f"{name} must be a list, not {values!r:.60}")
    return list(values)


def parse_ghosts(ghosts: Iterable[Actor]) -> list[ActorObservation]:
    observations = [
        parse_actor(f"ghost {ghost_number}", ghost)
        for ghost_number, ghost in enumerate(parse_list("ghosts", ghosts), 1)
    ]
    if len(observations) > MAX_GHOSTS:
        raise PacnetError(f"a game has at most {MAX_GHOSTS} ghosts, not {len(observations)}")
    return observations
