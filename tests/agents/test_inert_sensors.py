"""Sensors that cannot affect a move."""

import numpy as np
import pytest

import pacnet
from pacnet.agents.inert_sensors import find_inert_sensors
from pacnet.sensors.reader import read_sensors

SENSORS = ("pellet_way", "crowd")


@pytest.mark.parametrize(
    ("sizes", "activation", "weights", "expected"),
    [
        ([2, 1], "relu", [1, 5, 0], ("crowd",)),
        ([2, 1], ["tanh"], [1, 5, 0], ("crowd",)),
        ([2, 1], "relu", [0, 5, 0], SENSORS),
        ([2, 1, 1], "relu", [1, 1, -0.5, 1, 0], ()),
        ([2, 1, 1], "tanh", [1, 1, 32, 1, 0], ()),
        ([2, 1, 1], "relu", [1, 1, 32, 1, -32], ("crowd",)),  # always active, as in a grown agent
        ([2, 1, 1], "relu", [1, 1, -32, 1, 0], SENSORS),  # never active
        ([2, 1, 1], "relu", [1, 1, 0, 0, 0], SENSORS),  # no path to the output
        ([2, 2, 1], "relu", [1, 0, 0, 0, 1, -0.5, 1, 1, 0], ("crowd",)),  # separate neurons
    ],
)
def test_find_inert_sensors_follows_connections(sizes, activation, weights, expected):
    agent = pacnet.Agent(pacnet.Network(sizes, activation, weights), SENSORS)
    assert find_inert_sensors(agent) == expected


def test_inert_sensors_are_equal_for_all_directions():
    agent = pacnet.Agent.new(sensors="basic,raw", hidden=())
    inert = find_inert_sensors(agent)
    assert {"crowd", "hunger", "power_left"} <= set(inert)
    assert not {"reverse", "corner"} & set(inert)
    game = pacnet.new_game()
    player = pacnet.load_agent("greedy")
    while not game.over and game.moves < 200:
        values = read_sensors(game.batch, inert)[game.batch.get_legal_mask()]
        assert not np.ptp(values, axis=0).any()
        game.step(player.act(game))
