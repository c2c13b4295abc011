"""The exception for invalid input, and the argument checks that raise it."""

import reprlib
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from numbers import Integral, Real
from types import NoneType
from typing import Any, get_args

_SHORT_REPR = reprlib.Repr(maxlist=12, maxtuple=12, maxstring=200, maxother=80)


class PacnetError(ValueError):
    """An invalid argument, option or file. The message is one line that names the cause."""


def format_value(value: object) -> str:
    """Return `repr(value)` on one line of bounded length, for an error message."""
    return " ".join(_SHORT_REPR.repr(value).splitlines())


def check_number(name: str, value: object, low: float, high: float) -> None:
    """Check that a value is a number in a closed range.

    Args:
        name: The parameter's name, for the message.
        value: The argument to check. A bool does not count as a number.
        low: The minimum.
        high: The maximum. If both limits are integers, `value` must be an integer too.

    Raises:
        PacnetError: If `value` has another type, or is outside the range.
    """
    requires_integer = isinstance(low, int) and isinstance(high, int)
    number_type = Integral if requires_integer else Real
    is_number = isinstance(value, number_type) and not isinstance(value, bool)
    if is_number and low <= value <= high:  # type: ignore[operator]
        return
    type_name = "an integer" if requires_integer else "a number"
    raise PacnetError(
        f"{name} must be {type_name} from {low:,} to {high:,}, not {format_value(value)}"
    )


def check_seed(seed: object) -> None:
    """Raise `PacnetError` unless `seed` is an unsigned 64-bit integer."""
    check_number("the seed", seed, 0, 2**64 - 1)


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Check that a value is one of a set of strings.

    Args:
        name: What the strings name, for the message.
        value: The argument to check.
        choices: The valid strings.

    Raises:
        PacnetError: If `value` is not in `choices`. The message suggests the closest matches.
    """
    valid_names = list(choices)
    close_matches = []
    if isinstance(value, str):
        if value in valid_names:
            return
        close_matches = get_close_matches(value.lower(), valid_names)
    if close_matches:
        suggestion = f"did you mean {' or '.join(close_matches)}?"
    else:
        suggestion = f"choose from {', '.join(valid_names)}"
    raise PacnetError(f"unknown {name} {format_value(value)}: {suggestion}")


def check_type(name: str, value: object, expected_type: Any) -> None:
    """Check that a value is an instance of `expected_type`.

    Args:
        name: The parameter's name, for the message.
        value: The argument to check.
        expected_type: A class, a tuple of classes, or a union such as `Rules | None`.

    Raises:
        PacnetError: If `value` has another type.
    """
    if isinstance(value, expected_type):
        return
    classes = expected_type if isinstance(expected_type, tuple) else get_args(expected_type)
    expected_names = " or ".join(map(_get_type_name, classes or [expected_type]))
    actual_name = _get_type_name(type(value))
    raise PacnetError(f"{name} must be of type {expected_names}, not {actual_name}")


def convert_to_tuple(name: str, values: Any) -> tuple[Any, ...]:
    """Return the items of a list, an array or another iterable.

    Args:
        name: The parameter's name, for the message.
        values: The argument to convert.

    Raises:
        PacnetError: If `values` is a string or is not iterable.
    """
    if not isinstance(values, str | bytes):
        with suppress(TypeError):
            return tuple(values)
    raise PacnetError(f"{name} must be a list, not {format_value(values)}")


def _get_type_name(cls: type) -> str:
    return "None" if cls is NoneType else cls.__name__
