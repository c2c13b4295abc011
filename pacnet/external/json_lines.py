"""The JSON Lines protocol, in which each line holds the arguments of a pilot or recorder call."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from pacnet.errors import PacnetError, check_choice

OBSERVATION_KEYS = ("pacman", "ghosts", "pellets")
_VALID_KEYS = (*OBSERVATION_KEYS, "fruit", "board", "action", "reset")


def _parse_message(line: bytes | str) -> dict[str, Any]:
    """Return the JSON object on `line`, without the keys whose value is null."""
    try:
        message = json.loads(line)
    except json.JSONDecodeError as error:
        raise PacnetError(f"not JSON at column {error.pos + 1}: {error.msg}") from None
    except ValueError, RecursionError:
        raise PacnetError("not JSON in UTF-8") from None
    if not isinstance(message, dict):
        key_list = ", ".join(OBSERVATION_KEYS)
        raise PacnetError(f"each line must hold one object, with the keys {key_list}")
    for key in message:
        if key not in _VALID_KEYS:
            check_choice("key", key, _VALID_KEYS)
    if message.get("reset") not in (None, False, True):
        raise PacnetError("reset must be true or false")
    return {key: value for key, value in message.items() if value is not None}


def drop_truncated_line(lines: Iterable[bytes], source_name: str) -> Iterator[bytes]:
    """Omit a last line that its writer did not finish, and log a warning.

    Args:
        lines: The lines of a JSON Lines file.
        source_name: The file's name, for the warning.

    Yields:
        The other lines. An incomplete line that is not the last is yielded too, so that
        `dispatch_lines` rejects it.
    """
    remaining_lines = iter(lines)
    for line_number, line in enumerate(remaining_lines, 1):
        is_incomplete = line.count(b"{") > line.count(b"}")
        if is_incomplete and line_number > 1 and not any(map(bytes.strip, remaining_lines)):
            logging.getLogger("pacnet").warning(
                "%s, line %d: the last line is truncated, and was skipped.",
                source_name,
                line_number,
            )
            return
        yield line


def dispatch_lines(
    lines: Iterable[bytes],
    source_name: str,
    *,
    required_keys: Sequence[str],
    on_message: Callable[..., object],
    on_reset: Callable[[], object],
) -> None:
    """Parse each line that is not blank, and pass it to a callback.

    Args:
        lines: The lines of a JSON Lines stream.
        source_name: The stream's name, for error messages.
        required_keys: The keys that a line must have, unless it holds only a reset.
        on_message: Called with the line's keys, except `reset`, as keyword arguments.
        on_reset: Called for a line with `"reset": true`, before `on_message`.

    Raises:
        PacnetError: If a line is invalid. The message starts with its line number.
    """
    for line_number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            message = _parse_message(line)
            if message.pop("reset", False):
                on_reset()
                if not message:
                    continue
            for key in required_keys:
                if key not in message:
                    raise PacnetError(f"the key {key} is missing")
            on_message(**message)
        except PacnetError as error:
            raise PacnetError(f"{source_name}, line {line_number}: {error}") from None
