"""Raw sensors, against cells that are computed from the public position."""

import numpy as np
import pytest

import pacnet
from pacnet.engine.state import DOWN, EYES, LEFT, RIGHT, UP
from pacnet.sensors.planes import CELLS, PLANES
from pacnet.sensors.selection import resolve_sensor_names

LEVEL_TEXT = """
#################
#o.............1#
#.###.#########.#
#....P..........#
#####.###########
#################
"""


def read_nonzero_cells(game, plane, direction=UP):
    """Map the (row, column) of each nonzero cell of `plane` to its value."""
    values = game.sensors(plane)[direction].tolist()
    cells = {}
    for name, value in zip(resolve_sensor_names(plane), values, strict=True):
        if value:
            row, column = name.removeprefix(plane).strip("[]").split(",")
            cells[int(row), int(column)] = value
    return cells


def assert_plane_shows(game, plane, positions):
    """Assert that the nonzero cells of `plane` are those of the `positions` within its radius."""
    shape = np.array(game.batch.maze.level.shape)
    offsets = (np.reshape(positions, (-1, 2)) - game.pacman + shape // 2) % shape - shape // 2
    is_visible = np.abs(offsets).max(axis=1) <= PLANES[plane].radius
    assert set(read_nonzero_cells(game, plane)) == set(map(tuple, offsets[is_visible].tolist()))


@pytest.fixture
def game():
    return pacnet.new_game(pacnet.parse_level(LEVEL_TEXT, "corridors"), "berkeley")


def test_planes_rotate_with_direction(game):
    game.place_ghost(0, (1, 8))  # two rows up and three columns to the right
    cells = [read_nonzero_cells(game, "hunters", each) for each in (UP, LEFT, DOWN, RIGHT)]
    assert cells == [{(-2, 3): 1}, {(3, 2): 1}, {(2, -3): 1}, {(-3, -2): 1}]
    assert read_nonzero_cells(game, "far_blinky") == {(-1, 1): 1}
    assert not read_nonzero_cells(game, "far_pinky")
    assert read_nonzero_cells(game, "far_powers") == {(-1, -1): 1}
    assert not read_nonzero_cells(game, "powers")


def test_frightened_ghost_has_separate_planes(game):
    game.place_ghost(0, (1, 8), scared_moves=9)
    assert not read_nonzero_cells(game, "hunters")
    assert not read_nonzero_cells(game, "far_blinky")
    assert read_nonzero_cells(game, "prey") == {(-2, 3): 1}
    assert read_nonzero_cells(game, "far_prey") == {(-1, 1): 1}


def test_coarse_plane_shows_distant_last_pellet(game):
    many_pellets_value = read_nonzero_cells(game, "far_dots")[0, 2]
    game.set_pellets([(3, 15)])
    assert not read_nonzero_cells(game, "dots", RIGHT)
    cells = read_nonzero_cells(game, "far_dots", RIGHT)
    assert list(cells) == [(-2, 0)]
    assert 0.5 < cells[-2, 0] < many_pellets_value < 1


@pytest.mark.parametrize("rules", ["arcade", "atari"])
def test_planes_match_state_during_game(rules):
    game = pacnet.new_game(rules=rules)
    agent = pacnet.load_agent("pretrained")
    maze = game.batch.maze
    has_shown_fruit = False
    for _ in range(300):
        game.step(agent.act(game))
        if UP not in game.legal_actions:
            continue
        state = game.batch.states[0]
        ghosts = state["ghosts"][:4]
        dangerous = ghosts[(ghosts["scared"] == 0) & (ghosts["mode"] != EYES)]
        next_tiles = maze.tiles["next"][dangerous["tile"], dangerous["plan"]]
        assert_plane_shows(game, "paths", maze.positions)
        assert_plane_shows(game, "dots", game.pellets)
        assert_plane_shows(game, "hunters", maze.positions[dangerous["tile"]])
        assert_plane_shows(game, "hunters_next", maze.positions[next_tiles])
        assert len(read_nonzero_cells(game, "far_fruit")) == bool(state["fruit"])
        has_shown_fruit |= bool(state["fruit"])
        values = game.sensors(list(CELLS))
        assert 0 <= values.min() <= values.max() <= 1
    assert has_shown_fruit
