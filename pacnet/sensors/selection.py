"""Parsing a selection of sensors, such as `basic,risk,-lead`, into sensor names."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from pacnet.errors import PacnetError
from pacnet.sensors.custom import CUSTOM_SENSORS
from pacnet.sensors.planes import CELLS, PLANES, list_cell_names
from pacnet.sensors.registry import GROUPS, SENSORS, SIMULATING_GROUPS

# The `raw` group also has what no plane shows: the heading, and the game's timers and counters.
_RAW_SCALAR_SENSORS = (
    "reverse",
    "hunger",
    "pellets_left",
    "blue_left",
    "blue_length",
    "ghost_speed",
    "elroy",
    "u_turn",
)
# Commas and spaces separate terms, except between the brackets of a cell such as `dots[-1,0]`.
_TERM_PATTERN = re.compile(r"(?:\[[^]]*]|[^\s,])+")

#: Selects the one-hot features of a value function instead of any sensor.
AFTERSTATE = "afterstate"


def get_sensor_groups() -> dict[str, list[str]]:
    """Return the sensor names of each group. Every raw plane is a group of its cells."""
    groups = {
        "all": [*SENSORS, *CUSTOM_SENSORS],
        "basic": [name for name, sensor in SENSORS.items() if not sensor.group & SIMULATING_GROUPS],
        "raw": [*_RAW_SCALAR_SENSORS, *CELLS],
    }
    for group_name, group in GROUPS.items():
        groups[group_name] = [name for name, sensor in SENSORS.items() if sensor.group == group]
    for plane_name in PLANES:
        groups[plane_name] = list_cell_names(plane_name)
    return groups


def split_sensor_selection(selection: str | Sequence[str]) -> tuple[str, ...]:
    """Return the terms of `selection`, without expanding or validating them."""
    if isinstance(selection, str):
        return tuple(_TERM_PATTERN.findall(selection))
    if not isinstance(selection, Iterable):
        raise PacnetError(f"sensors must be given by name, in a string or list, not {selection!r}")
    return tuple(map(str, selection))


def _expand_name(name: str) -> list[str]:
    """Return the sensors that the sensor or group `name` stands for."""
    if name in SENSORS or name in CELLS or name in CUSTOM_SENSORS:
        return [name]
    groups = get_sensor_groups()
    if name in groups:
        return groups[name]
    name_without_cell = name.lower().partition("[")[0]
    matches = get_close_matches(name_without_cell, [*groups, *SENSORS, *CUSTOM_SENSORS])
    hint = f"did you mean {' or '.join(matches)}?" if matches else "try all, basic or raw."
    raise PacnetError(
        f"unknown sensor {name!r}: {hint} For a custom sensor, import its module (--plugin MODULE)"
    )


def resolve_sensor_names(selection: str | Sequence[str]) -> tuple[str, ...]:
    """Expand a selection of sensors and groups into sensor names.

    Args:
        selection: Names of sensors and groups, as a list or separated by commas. `-NAME` excludes
            sensors from those that the other terms select, or from `all` if there are no others.

    Returns:
        The sensor names, in order of first occurrence and without duplicates.

    Raises:
        PacnetError: If a name is unknown, or if no sensor is selected.
    """
    included: list[str] = []
    excluded: set[str] = set()
    for term in split_sensor_selection(selection):
        names = _expand_name(term.removeprefix("-").replace(" ", ""))
        if term.startswith("-"):
            excluded.update(names)
        else:
            included.extend(names)
    if excluded and not included:
        included = _expand_name("all")
    selected = tuple(name for name in dict.fromkeys(included) if name not in excluded)
    if not selected:
        raise PacnetError("sensors must select at least one sensor")
    return selected
