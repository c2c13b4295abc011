"""Reads and writes rules as text: TOML files, and `FIELD=VALUE` on the command line."""

import json
import os
import re
import textwrap
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pacnet.engine.maze import Maze
from pacnet.engine.rule_sets import RULE_SETS
from pacnet.engine.rules import DERIVED, FIELDS, Rules, compact_value
from pacnet.errors import PacnetError, check_choice
from pacnet.file_kinds import report_wrong_kind

type RulesSource = str | os.PathLike[str] | Rules

MAX_BYTES = 100_000
# A turn-based game requires certain values of these, so a change is never rejected as ineffective.
_FIXED_IN_TURN_BASED = {"lives", "last_board", "house"}
_UNQUOTED_WORD = re.compile(r"""(?<![\w."'])(?!(?:true|false)\b)[a-z]\w*""")
_LEADING_POINT = re.compile(r"(?<!\w)\.(?=\d)")
_COMMENT_WIDTH = 78
_SECTION_COMMENTS = {
    "boards": "One value for all boards, or a list whose last entry applies to all later boards.",
    "prices": "The reward-shaping coefficients. Each is a number, or derived.",
}


def apply_rule_changes(rules: Rules, changes: Mapping[str, Any]) -> Rules:
    """Return `rules.changed(changes)`, but reject a change that has no effect.

    Raises:
        PacnetError: If a name is unknown, a value is invalid, or a prerequisite does not hold.
    """
    changed_rules = rules.changed(changes)
    old_values = rules.get_values()
    for name, value in changed_rules.get_values().items():
        is_changed = compact_value(name, value) != compact_value(name, old_values[name])
        if is_changed and name not in _FIXED_IN_TURN_BASED and not changed_rules.has_effect(name):
            raise PacnetError(f"{name} has no effect unless {FIELDS[name].prerequisite}")
    return changed_rules


def _parse_value(text: str) -> Any:
    """Parse TOML in which strings need no quotes. Other text is returned as a string."""
    toml_value = _LEADING_POINT.sub("0.", _UNQUOTED_WORD.sub(r'"\g<0>"', text.lower()))
    try:
        return tomllib.loads(f"value = {toml_value}")["value"]
    except ValueError, RecursionError:  # an integer of too many digits is a plain ValueError
        return text


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """Return the values by field name, given `settings` of the form `FIELD=VALUE`.

    Raises:
        PacnetError: If a setting has no `=`, or a field is repeated with a different value.
    """
    changes: dict[str, Any] = {}
    for setting in settings:
        name, equals, text = map(str.strip, setting.partition("="))
        if not equals:
            raise PacnetError(f"a setting looks like lives=5, not {setting!r}")
        name = name.replace("-", "_")
        value = _parse_value(text)
        if name in changes and changes[name] != value:
            raise PacnetError(f"{name} is set twice, to different values")
        changes[name] = value
    return changes


def load_rules(source: RulesSource) -> Rules:
    """Load a named rule set or a rules file.

    Args:
        source: `"arcade"`, `"berkeley"`, `"atari"`, or the path of a TOML file with a `base` rule
            set and the fields that differ from it. A `Rules` is returned unchanged.

    Returns:
        The rules.

    Raises:
        PacnetError: If the name is unknown, the file is missing or malformed, or one of its fields
            is unknown, invalid or without effect.
    """
    if isinstance(source, Rules):
        return source
    if not isinstance(source, str | os.PathLike):
        raise PacnetError(f"rules are a name, a file or a pacnet.Rules, not {source!r}")
    path = Path(source)
    if source in RULE_SETS or not (path.suffix or path.is_file()):
        return Rules(str(source))
    with report_wrong_kind(source, "rules"):
        try:
            return _parse_rules(_read_rules_file(path))
        except UnicodeDecodeError:
            raise PacnetError(f"{source}: not UTF-8 text; save the rules as UTF-8") from None
        except (ValueError, RecursionError) as error:  # `PacnetError` is a `ValueError` too
            raise PacnetError(f"{source}: {error}") from None


def _read_rules_file(path: Path) -> str:
    if not path.is_file():
        raise PacnetError("no such rules file")
    if path.stat().st_size > MAX_BYTES:
        raise PacnetError(f"a rules file holds at most {MAX_BYTES:,} bytes")
    return path.read_text(encoding="utf-8-sig")


def _parse_rules(text: str) -> Rules:
    changes = tomllib.loads(text)
    if not changes:
        raise PacnetError("there are no rules in it; `pacnet rules` prints some to edit")
    sections = [name for name, value in changes.items() if isinstance(value, dict)]
    for section in sections:
        section_values = changes.pop(section)
        changes |= {f"{section}.{key}": value for key, value in section_values.items()}
    base = changes.pop("base", "arcade")
    check_choice("base", base, RULE_SETS)
    for unknown_name in changes.keys() - FIELDS.keys():
        key = unknown_name.partition(".")[2]
        if key in FIELDS or key == "base":
            raise PacnetError(f"{key} belongs above the first line in [brackets]")
    return apply_rule_changes(Rules(base), changes)


def _format_field(name: str, value: Any, example: Maze | None) -> list[str]:
    """Return the lines for one field of a rules file: a comment and the assignment."""
    key = name.rpartition(".")[2]
    comment = FIELDS[name].format_description()
    if example and value == DERIVED:
        comment += f" On {example.level.name} it is derived as {getattr(example.prices, key):.0f}."
    value_text = re.sub(r"\.0\b", "", json.dumps(compact_value(name, value)))
    comment_lines = [f"# {line}" for line in textwrap.wrap(comment, _COMMENT_WIDTH)]
    return [*comment_lines, f"{key} = {value_text}"]


def format_rules(rules: Rules, example: Maze | None = None) -> str:
    """Return the text of a rules file with every field that has an effect.

    Args:
        rules: The rules to write.
        example: A maze whose values of the derived reward coefficients the comments show.
    """
    lines = ["# A field that is omitted has its value in this rule set.", f'base = "{rules.name}"']
    values = rules.get_values()
    changes = rules.get_changes()
    current_section = ""
    for name in FIELDS:
        if not (rules.has_effect(name) or (name in changes and name in _FIXED_IN_TURN_BASED)):
            continue
        section = name.rpartition(".")[0]
        if section != current_section:
            lines += ["", f"# {_SECTION_COMMENTS[section]}", f"[{section}]"]
            current_section = section
        lines += ["", *_format_field(name, values[name], example)]
    return "\n".join(lines) + "\n"
