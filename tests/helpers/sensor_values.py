"""Assertions about sensor values in a drawn game."""

import numpy as np
import pytest

from pacnet.engine.state import LEFT, RIGHT
from pacnet.sensors.reader import read_sensors


def assert_left_and_right(game, **expected):
    """Assert each named sensor's values: `[left, right]`, or one number for both directions."""
    values = read_sensors(game.games, list(expected))[0, [LEFT, RIGHT]]
    for name, actual in zip(expected, values.T, strict=True):
        assert actual == pytest.approx(np.broadcast_to(expected[name], 2), abs=0.003), name
