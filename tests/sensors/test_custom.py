"""Custom sensors: registration, compilation, their view of the game, and their errors."""

import gc
import re
import runpy
import weakref
from pathlib import Path

import gymnasium
import numba
import numpy as np
import pytest

import pacnet
from pacnet.engine.state import LEFT, RIGHT
from pacnet.errors import PacnetError
from pacnet.rollout.runner import Runner
from pacnet.sensors.custom import CUSTOM_SENSORS, sensor
from pacnet.sensors.reader import read_sensors
from pacnet.sensors.selection import resolve_sensor_names
from tests.helpers.drawn_mazes import DrawnGame

CORRIDOR = "#. P.   G#"


@pytest.fixture(autouse=True)
def restore_custom_sensors():
    before = dict(CUSTOM_SENSORS)
    yield
    CUSTOM_SENSORS.clear()
    CUSTOM_SENSORS.update(before)


def read_left_and_right(*names):
    games = DrawnGame(CORRIDOR, rng_key=5).games
    return read_sensors(games, resolve_sensor_names(names))[0, [LEFT, RIGHT]].tolist()


def test_custom_sensors_combine_with_built_in_sensors():
    @sensor("ghost_distance")
    def read_ghost_distance(view):
        return view.distance[view.tile, view.game.ghosts[0].tile] + view.direction / 4

    sensor("has_pellet")(numba.njit(lambda view: view.pellets[view.tile] > 0))
    assert read_left_and_right("ghost_distance", "reverse", "has_pellet") == [
        [6.25, 0, 0],
        [4.75, 1, 1],
    ]
    assert resolve_sensor_names("all")[-2:] == ("ghost_distance", "has_pellet")


def test_view_is_copy_without_rng_key():
    @sensor("modifies_state")
    def modify_state(view):
        view.game.score = 99
        view.pellets[0] = 0
        return view.game.rng_key

    game = DrawnGame(CORRIDOR, rng_key=5)
    assert not read_sensors(game.games, ["modifies_state"]).any()
    assert game.state.score == 0
    assert game.games.pellets.sum() == 2


def write_start(view):
    view.maze.start = 9999
    return 0


def write_next_tile(view):
    view.maze.tiles[0].next[1] = 9999
    return 0


def write_exits(view):
    tile = view.maze.tiles[:2][0]
    tile["exits"] += 200
    return 0


def write_distance(view):
    view.distance[0][1] = -5
    return 0


@pytest.mark.parametrize("write", [write_start, write_next_tile, write_exits, write_distance])
def test_view_rejects_writes_to_maze(write):
    sensor("writes_maze")(write)
    with pytest.raises(PacnetError, match=r"'writes_maze'.*read-only"):
        read_left_and_right("writes_maze")


def test_view_allows_reads_of_maze():
    @sensor("reads_maze")
    def read_maze(view):
        maze = view.maze
        next_tile = maze.tiles[view.tile].next[view.direction]
        column = maze.tiles[next_tile].column
        return column + 10 * maze.ghosts + view.distance[view.tile].max() / 10

    assert np.ravel(read_left_and_right("reads_maze")) == pytest.approx([11.6, 15.4])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda view: view.speed, "cannot compile sensor 'faulty'.*speed"),
        (lambda view: None, "cannot compile sensor 'faulty'"),
        (lambda view: np.nan, "'faulty' returned NaN"),
        (lambda view: 1 / view.game.score, "'faulty' returned NaN or an infinite"),
        (lambda view: view.pellets[999], "'faulty' raised an error"),
    ],
)
def test_sensor_error_names_sensor_in_one_line(function, message):
    sensor("faulty")(function)
    with pytest.raises(PacnetError, match=message) as caught:
        read_left_and_right("faulty")
    assert str(caught.value).isprintable()
    assert read_left_and_right("reverse") == [[0], [1]]


def test_sensor_error_propagates_from_rollout_and_environment():
    sensor("faulty")(lambda view: np.nan if view.game.moves == 1 else 0.0)
    with pytest.raises(PacnetError, match="'faulty' returned NaN"):
        pacnet.evaluate(pacnet.Agent.new(sensors="faulty"), 1)
    env = gymnasium.make("pacnet.gym:PacNet-v0", sensors=["faulty"]).unwrapped
    env.reset(seed=0)
    with pytest.raises(PacnetError, match="'faulty' returned NaN"):
        env.step(1)


@pytest.mark.parametrize(
    "name", ["pellet", "all", "raw", "ghosts", "search", "dots", "far_fruit", "two words", ""]
)
def test_sensor_rejects_reserved_or_malformed_name(name):
    with pytest.raises(PacnetError, match="cannot name a new sensor"):
        sensor(name)


def test_missing_sensor_error_suggests_plugin():
    with pytest.raises(PacnetError, match="--plugin"):
        read_sensors(DrawnGame(CORRIDOR).games, ["absent"])


def test_redefinition_updates_bounds():
    def return_five(view):
        return 5.0

    game = pacnet.new_game("tiny")
    for high in (1, 2):
        sensor("five", bounds=(0, high))(return_five)
        assert game.sensors("five").max() == high


@pytest.mark.parametrize("bounds", [(1, 2), (-2, -1), (0, 0), (1, -1), (0,), (-1, 0, 1)])
def test_sensor_rejects_invalid_bounds(bounds):
    with pytest.raises(PacnetError, match="must include 0"):
        sensor("unused", bounds)


def test_view_hides_ghost_padding():
    @sensor("nearest_ghost")
    def read_nearest_ghost(view):
        nearest = 99
        for ghost in view.game.ghosts:
            nearest = min(nearest, view.distance[view.game.tile, ghost.tile])
        return nearest + 100 * len(view.game.ghosts) + 1000 * len(view.maze.ghost_starts)

    for ghost_count in (0, 1, 4):
        game = pacnet.new_game("classic", rules=pacnet.Rules(ghosts=ghost_count))
        distances = [game.distance(game.pacman, ghost.position) for ghost in game.ghosts]
        expected = min(distances, default=99) + 1100 * ghost_count
        assert game.sensors("nearest_ghost").max() == expected


def test_view_hides_tile_padding():
    @sensor("first_column")
    def read_first_column(view):
        column = 99
        for tile in view.maze.tiles:
            column = min(column, tile.column)
        return column + 100 * len(view.maze.tiles)

    assert read_left_and_right("first_column") == [[801], [801]]


def test_view_rejects_index_of_absent_ghost():
    sensor("second_ghost")(lambda view: view.game.ghosts[1].tile)
    with pytest.raises(PacnetError, match="index out of range"):
        read_left_and_right("second_ghost")


def create_preference(direction):
    return lambda view: view.direction == direction


def test_act_uses_redefined_sensor():
    game = pacnet.new_game("classic")
    agent = pacnet.Agent(pacnet.Network([1, 1], weights=[1, 0]), ("preference",))
    for expected in (pacnet.Action.LEFT, pacnet.Action.RIGHT):
        sensor("preference")(create_preference(int(expected)))
        assert agent.act(game) == pacnet.Lookahead(agent).act(game) == expected
        assert np.nanargmax(agent.score_actions(game)) == expected


def test_runner_keeps_compiled_sensor_after_redefinition():
    sensor("faulty")(lambda view: np.nan)
    games = DrawnGame(CORRIDOR).games
    runner = Runner(pacnet.Agent.new(sensors="faulty"), games.maze)
    function = weakref.ref(CUSTOM_SENSORS["faulty"].compiled)
    sensor("faulty")(lambda view: 0)
    gc.collect()
    assert function() is not None
    with pytest.raises(PacnetError, match="'faulty' returned NaN"):
        runner.select_action(games)


PLUGIN = "import pacnet\npacnet.sensor('shared')(lambda view: 1)\n"


def test_plugin_option_rejects_duplicate_sensor(cli):
    for name in ("first.py", "second.py"):
        Path(name).write_text(PLUGIN, "utf-8")
    cli("info", "greedy", "--plugin", "first.py", "--plugin", "./first.py")
    error = cli("info", "greedy", "--plugin", "first.py", "--plugin", "second.py", status=1).err
    assert re.search(r"'shared' is defined twice, in .*first\.py and .*second\.py", error)


def test_sensor_allows_duplicate_only_in_script(tmp_path):
    path = tmp_path / "twice.py"
    path.write_text(PLUGIN * 2, "utf-8")
    runpy.run_path(str(path), run_name="__main__")
    with pytest.raises(PacnetError, match="'shared' is defined twice"):
        runpy.run_path(str(path), run_name="twice")
