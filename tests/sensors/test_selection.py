"""Expanding a selection of sensors and groups into names."""

import pytest

import pacnet
from pacnet.sensors.planes import CELLS
from pacnet.sensors.registry import SENSORS
from pacnet.sensors.selection import resolve_sensor_names


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("room, pellet,room", ("room", "pellet")),
        ("territory,search", ("room", "sure_room", "lead", "risk")),
        ("-lead,territory", ("room", "sure_room")),
        ("-search", tuple(SENSORS)[:-1]),
        ("all,-risk", tuple(SENSORS)[:-1]),
        ("dots[-1, 0], room,paths[0,1]", ("dots[-1,0]", "room", "paths[0,1]")),
    ],
)
def test_selection_expands_in_order_without_duplicates(selection, expected):
    assert resolve_sensor_names(selection) == expected


def test_selection_can_exclude_plane():
    assert len(resolve_sensor_names("raw")) - len(resolve_sensor_names("raw,-hunters")) == 15 * 15


def test_basic_group_excludes_simulations():
    assert "lead" in resolve_sensor_names("basic")
    assert "ahead_death" in set(resolve_sensor_names("all")) - set(resolve_sensor_names("basic"))


def test_raw_group_excludes_distances_and_simulations():
    scalar_sensors = set(resolve_sensor_names("raw")) - set(CELLS)
    assert scalar_sensors < set(resolve_sensor_names("situation,-crowd"))
    assert pacnet.Agent.new(sensors="raw,all").network.sizes[0] == len(CELLS) + len(SENSORS)


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ("pelet", "did you mean pellet"),
        ("all,-rom", "did you mean room"),
        ("dots[99,0]", "did you mean dots"),
        ("zzz", "--plugin"),
        ("", "at least one"),
        ("room,-territory", "at least one"),
        (5, "by name"),
    ],
)
def test_invalid_selection_raises_short_error(selection, message):
    with pytest.raises(pacnet.PacnetError, match=message) as caught:
        pacnet.new_game("tiny").sensors(selection)
    assert len(str(caught.value)) < 160
