"""Invariants of every game, on the built-in levels and unusual mazes, under two rule sets."""

import numpy as np
import pytest

from pacnet.engine.batch import StateBatch
from pacnet.engine.level import list_level_names
from pacnet.engine.state import Ending, Mode
from pacnet.sensors.reader import read_sensors
from pacnet.sensors.registry import SENSORS
from tests.helpers.drawn_mazes import (
    UNUSUAL_MAZES,
    build_maze,
    play_random_games,
    sample_legal_actions,
)
from tests.helpers.sensor_bounds import HIGH, LOW

MAZES = {name: name for name in list_level_names()} | UNUSUAL_MAZES
parametrize_mazes = pytest.mark.parametrize("drawing", MAZES.values(), ids=MAZES)
parametrize_rule_sets = pytest.mark.parametrize("name", ["arcade", "berkeley"])


@parametrize_mazes
@parametrize_rule_sets
def test_step_keeps_positions_pellets_and_score_consistent(drawing, name):
    maze = build_maze(drawing, name)
    symbols = np.array([maze.level.get_symbol(tuple(position)) for position in maze.positions])
    is_arcade = name == "arcade"
    rng = np.random.default_rng(1)
    points = np.select(
        [np.isin(symbols, [".", ":"]), symbols == "O"], [10, 50 if is_arcade else 0], 0
    )
    points = np.pad(points, (0, maze.pellet_width))[: maze.pellet_width]
    games = StateBatch.start_games(maze, range(24), np.arange(1, 25) if is_arcade else 1)
    for move in range(150):
        before = games.copy_games()
        games.step(sample_legal_actions(games, rng) if move % 5 else rng.integers(5, size=24))
        old = before.states
        new = games.states
        ghosts = new["ghosts"][:, : maze.record.ghosts]
        assert not np.isin(symbols[new["tile"]], ["#", "-"] if is_arcade else ["#"]).any()
        assert "#" not in symbols[ghosts["tile"]]
        assert not is_arcade or "-" not in symbols[ghosts["tile"][ghosts["mode"] == Mode.ROAMING]]
        assert (new["pellets"] == games.pellets @ (points > 0).astype(int)).all()

        is_same_board = new["board"] == old["board"]
        eaten = (before.pellets.astype(int) - games.pellets)[is_same_board]
        assert np.isin(eaten.sum(axis=1), [0, 1]).all()
        other_points = (new["score"] - old["score"])[is_same_board] - eaten @ points
        if is_arcade:
            assert ((other_points >= 0) & (other_points % 100 == 0)).all()
            assert (new["lives"] + new["deaths"] == 3 + (new["score"] >= 10_000)).all()
        else:
            assert ((other_points + new["moves"] - old["moves"]) % 100 == 0).all()


@parametrize_mazes
@parametrize_rule_sets
def test_sensors_stay_within_bounds(drawing, name):
    games = StateBatch.start_games(build_maze(drawing, name), range(6))
    rng = np.random.default_rng(2)
    for _ in range(12):
        values = read_sensors(games, list(SENSORS))
        assert ((values > LOW - 1e-6) & (values < HIGH + 1e-6)).all()
        for _ in range(5):
            games.step(sample_legal_actions(games, rng))


@parametrize_rule_sets
def test_copied_games_continue_identically(name):
    games = play_random_games(build_maze("classic", name), 16, 40)
    copies = games.copy_games(slice(None, None, -1))
    rng = np.random.default_rng(3)
    for _ in range(300):
        moves = sample_legal_actions(games, rng)
        assert (games.step(moves) == copies.step(moves[::-1])[::-1]).all()
    assert (games.states == copies.states[::-1]).all()
    assert (games.pellets == copies.pellets[::-1]).all()


def test_copy_games_shares_no_memory():
    games = StateBatch.start_games(build_maze("classic"), [0])
    games.copy_games().step([1])
    assert (games.states["moves"][0], games.pellets.sum()) == (0, 244)


@pytest.mark.parametrize(("randomness", "should_differ"), [(0.1, True), (0, False)])
def test_rng_key_affects_only_random_ghosts(randomness, should_differ):
    games = StateBatch.start_games(build_maze("classic", randomness=randomness), range(8))
    for _ in range(100):
        games.step([4] * 8)
    assert (len(np.unique(games.states["ghosts"]["tile"], axis=0)) > 1) == should_differ


@pytest.mark.parametrize("level", list_level_names())
def test_simple_policy_clears_built_in_level(level):
    games = StateBatch.start_games(build_maze(level, lives=1, last_board=1), range(32))
    while (games.states["ending"] == Ending.PLAYING).any():
        values = read_sensors(games, ["pellet_way", "ahead_death", "trapped"]) @ [1, -9, -4]
        games.step(np.where(games.get_legal_mask(), values, -99).argmax(axis=1))
    win_rate = (games.states["ending"] == Ending.WON).mean()
    assert win_rate >= 0.75
