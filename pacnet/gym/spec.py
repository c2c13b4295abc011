"""Converting the `level` and `rules` keywords to an arena, and to the JSON of an `EnvSpec`."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from enum import Enum
from typing import Any

import numpy as np

from pacnet.engine.arena import RANDOM, Arena, LevelSource, parse_stored_level, resolve_level
from pacnet.engine.level import Level, list_level_names
from pacnet.engine.rule_files import RulesSource
from pacnet.engine.rules import Rules
from pacnet.errors import PacnetError

#: A `Level` or `Rules` in the form of `dataclasses.asdict`, which Gymnasium applies to a spec.
type Serialized = Mapping[str, Any]
type LevelArgument = LevelSource | Serialized | Iterable[LevelSource | Serialized] | None
type RulesArgument = RulesSource | Serialized


def _deserialize_argument(name: str, value: Any) -> Any:
    """Rebuild the argument `level` or `rules` if it is serialized, or else return it unchanged."""
    if not isinstance(value, Mapping):
        return value
    try:
        if name == "rules":
            # A spec always has `prices`, so the lookup rejects a dict of a few rule changes.
            return Rules.from_json({**value, "prices": value["prices"]})
        return parse_stored_level(Level(tuple(value["rows"])).text, value["name"])
    except KeyError, TypeError, IndexError, AttributeError:
        raise PacnetError(
            f"{name} can be a dict only in the form that an environment's spec stores"
        ) from None


def parse_arena(level: LevelArgument, rules: RulesArgument) -> Arena:
    """Return the arena that the keywords `level` and `rules` describe, or raise `PacnetError`."""
    if level is None:
        return Arena.from_sources(None, _deserialize_argument("rules", rules))
    if isinstance(level, Iterable) and not isinstance(level, str | Mapping):
        sources = [_deserialize_argument("level", source) for source in level]
    else:
        sources = [_deserialize_argument("level", level)]
    for source in sources:
        if not isinstance(source, LevelSource):
            raise PacnetError(f"level must be a name, a file or a pacnet.Level, not {source!r}")
    return Arena.from_sources(sources, _deserialize_argument("rules", rules))


def _serialize_level(level: Level | None) -> Any:
    """Return the name of a built-in or generated level, and all fields of any other."""
    if level is None:
        return RANDOM
    has_known_name = level.name in list_level_names() or re.fullmatch(rf"{RANDOM}:\d+", level.name)
    if has_known_name and level == resolve_level(level.name):
        return level.name
    return asdict(level)


def _convert_to_json_type(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Enum):
        return value.value
    return list(value)


def serialize_kwargs(kwargs: Mapping[str, Any], arena: Arena) -> dict[str, Any]:
    """Return an environment's `kwargs` in JSON's types.

    Level and rule files are replaced by their contents, from `arena`, so that another machine can
    rebuild the environment.
    """
    levels = [_serialize_level(level) for level in arena.levels]
    rules = arena.rules
    replacements = {
        "level": levels if len(levels) > 1 else levels[0],
        "rules": rules.name if rules == Rules(rules.name) else rules.to_json(),
    }
    serialized = {name: replacements.get(name, value) for name, value in kwargs.items()}
    return dict(json.loads(json.dumps(serialized, default=_convert_to_json_type)))
