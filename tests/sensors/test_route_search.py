"""The sensors that search for a safe route to a pellet or a fruit, on drawn positions."""

import numpy as np
import pytest

from pacnet.engine.state import SECOND_TICKS, Ending
from pacnet.sensors.reader import read_sensors
from tests.helpers.drawn_mazes import ACTION_LETTERS, DrawnGame
from tests.helpers.risk_search import MOVE_TICKS
from tests.helpers.sensor_values import assert_left_and_right

# The ghost approaches from the right, so only the long route reaches the pellet behind it.
RING = """
###########
#   P  1 .#
# ####### #
#         #
###########
"""
RING_WITH_FRUIT = """
###########
#   P  1 F#
# ####### #
#         #
#####.#####
#####.#####
"""
FRUIT_FRACTION = 100 / (100 + 2 * 10)  # the cherry's points, of its own plus the two pellets'


def create_ring_game(hunger, drawing=RING):
    game = DrawnGame(drawing, stall_moves=250, last_board=1, lives=1).skip_to_chase()
    game.place_ghost(0, (1, 7), "L")
    game.state.hunger = hunger
    return game


def play_by_sensor(game, sensor, should_stop=lambda: False):
    """Always take the direction in which `sensor` is largest, and return the final state."""
    while not (game.state.ending or should_stop()):
        values = read_sensors(game.games, [sensor])[0, :, 0]
        assert values.max() > 0
        game.play(ACTION_LETTERS[np.argmax(values)])
    return game.state


def test_pellet_route_detours_if_shortest_path_is_fatal():
    game = create_ring_game(hunger=100)
    assert_left_and_right(game, pellet_way=[-1, 1], pellet_raid=[2 + 3 * 100 / 125, 0])
    assert play_by_sensor(create_ring_game(hunger=100), "pellet_way").ending == Ending.LOST
    state = play_by_sensor(create_ring_game(hunger=100), "pellet_raid")
    assert state.ending == Ending.WON
    assert state.moves == 3 + 2 + 8 + 2


def test_pellet_route_is_not_searched_after_recent_pellet():
    assert_left_and_right(create_ring_game(hunger=0), pellet_raid=0)


def test_pellet_route_is_absent_if_detour_is_blocked():
    blocked_ring = RING.replace("#         #", "#    #    #")
    assert_left_and_right(create_ring_game(hunger=100, drawing=blocked_ring), pellet_raid=0)


def test_fruit_route_avoids_ghost():
    game = create_ring_game(hunger=0, drawing=RING_WITH_FRUIT)
    assert_left_and_right(game, fruit_raid=0)
    game.state.fruit = 9 * SECOND_TICKS
    assert_left_and_right(game, fruit_raid=[2 * FRUIT_FRACTION, 0])
    state = play_by_sensor(game, "fruit_raid", should_stop=lambda: not game.state.fruit)
    assert state.score == 100
    assert state.deaths == 0


def test_fruit_route_is_absent_if_fruit_expires_first():
    game = create_ring_game(hunger=0, drawing=RING_WITH_FRUIT)
    game.state.fruit = 12 * MOVE_TICKS  # The detour takes 15 moves.
    assert_left_and_right(game, fruit_raid=0)


# The fruit is 2 moves from the left tile and 4 from the right. The sensor adds a detour of 20.
@pytest.mark.parametrize(
    ("moves_left", "expected"),
    [(100, [0.5 + 1.5 * 22 / 100, -0.5 - 1.5 * 24 / 100]), (10, [2, -2]), (3, [2, 0]), (1, 0)],
)
def test_fruit_hurry_grows_until_fruit_is_unreachable(moves_left, expected):
    game = DrawnGame("#F  P  ..#", fruit_seconds=(9, 9))
    game.state.fruit = moves_left * MOVE_TICKS
    assert_left_and_right(game, fruit_hurry=np.multiply(expected, FRUIT_FRACTION))
