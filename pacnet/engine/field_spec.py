"""The specification of one field of the rules, and the validation of its values."""

from typing import Any, NamedTuple

import numpy as np

from pacnet.engine.state import MAX_GHOSTS
from pacnet.errors import PacnetError, check_choice, check_number, format_value

_PER_GHOST_LENGTHS = range(1, MAX_GHOSTS + 1)


class FieldSpec(NamedTuple):
    """The meaning and the valid values of a field.

    Attributes:
        description: A phrase for the comments of a rules file and for `help()`.
        limits: The minimum and maximum of a number, the choices of a name, or () for a Boolean.
            A number is converted to the type of the maximum.
        shape: For a list or a list of lists, the valid lengths at each depth.
        prerequisite: The condition without which the field has no effect, if any.
        per_board: Whether the outer list is a table by board, for which a single entry may stand.
        per_ghost: Whether a list with a value for each ghost is also valid.
        allows_empty: Whether an empty list is also valid.
        keyword: A string that is valid in place of a number, if any.
    """

    description: str
    limits: tuple[Any, ...] = ()
    shape: tuple[range, ...] = ()
    prerequisite: str = ""
    per_board: bool = False
    per_ghost: bool = False
    allows_empty: bool = False
    keyword: str = ""

    def validate_value(self, name: str, value: Any) -> Any:
        """Return `value` in canonical form: built-in types, with tuples for lists.

        Raises:
            PacnetError: If `value` is invalid. The message calls the field `name`.
        """
        value = _convert_numpy_value(value)
        if self.per_ghost and isinstance(value, list | tuple):
            list_spec = self._replace(shape=(_PER_GHOST_LENGTHS,))
            return trim_repeats(list_spec._validate_entry(name, value, depth=0))
        if self.per_board and _get_nesting_depth(value) < len(self.shape):
            value = [value]
        return self._validate_entry(name, value, depth=0)

    def format_description(self) -> str:
        """Return the description as a sentence, with the valid values in parentheses."""
        if self.limits and not isinstance(self.limits[0], str):
            minimum, maximum = self.limits
            notes = [f"{minimum:,.10g} to {maximum:,.10g}"]
        else:
            notes = list(self.limits)
        if self.per_ghost:
            notes.append("or a list by ghost")
        sentence = self.description[0].upper() + self.description[1:]
        return f"{sentence} ({', '.join(notes)})." if notes else f"{sentence}."

    def _validate_entry(self, name: str, value: Any, depth: int) -> Any:
        value = _convert_numpy_value(value)
        is_list = isinstance(value, list | tuple)
        if self.allows_empty and is_list and not value:
            return ()
        if depth == len(self.shape):
            return self._validate_scalar(name, value)
        lengths = self.shape[depth]
        if not (is_list and len(value) in lengths):
            subject = f"each entry of {name}" if depth else name
            count = f"{lengths[0]} to {lengths[-1]}" if len(lengths) > 1 else lengths[0]
            expected = f"a list of {count} entries" + (" or []" if self.allows_empty else "")
            raise PacnetError(f"{subject} must be {expected}, not {format_value(value)}")
        return tuple(self._validate_entry(name, entry, depth + 1) for entry in value)

    def _validate_scalar(self, name: str, value: Any) -> Any:
        if not self.limits:
            if not isinstance(value, bool):
                raise PacnetError(f"{name} must be true or false, not {format_value(value)}")
            return value
        if isinstance(self.limits[0], str):
            check_choice(name, value, self.limits)
            return value
        if self.keyword and value == self.keyword:
            return value
        minimum, maximum = self.limits
        if isinstance(maximum, int) and isinstance(value, float) and value.is_integer():
            value = int(value)
        check_number(name, value, minimum, maximum)
        return type(maximum)(value)


def trim_repeats(values: tuple[Any, ...]) -> Any:
    """Return `values` without repeats of the last entry, or as a scalar if only one remains."""
    while len(values) > 1 and values[-1] == values[-2]:
        values = values[:-1]
    return values[0] if len(values) == 1 and _get_nesting_depth(values) == 1 else values


def _convert_numpy_value(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _get_nesting_depth(value: Any) -> int:
    if not isinstance(value, list | tuple):
        return 0
    return 1 + max(map(_get_nesting_depth, value), default=0)
