"""Berkeley's rules, compared with games from its own engine and tested on drawn mazes."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest

from pacnet.engine.batch import StateBatch
from pacnet.engine.berkeley import move_ghost, move_pacman
from pacnet.engine.level import load_level
from pacnet.engine.maze import compile_maze
from pacnet.engine.rules import Rules
from pacnet.engine.state import COLUMN_STEP, ROW_STEP, TILE_PROGRESS, Action, Ending
from pacnet.errors import PacnetError
from pacnet.kernels.jit import kernel
from pacnet.sensors.reader import read_sensors
from pacnet.sensors.selection import resolve_sensor_names
from tests.helpers.drawn_mazes import DrawnGame, build_maze, play_random_games, sample_legal_actions


@pytest.fixture
def reference_directory():
    directory = os.environ.get("PACNET_REFERENCE_DATA")
    if not directory:
        pytest.skip("PACNET_REFERENCE_DATA is not set")
    return Path(directory)


def read_table(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines(), delimiter="\t"))


@kernel
def step_with_ghost_moves(mazes, states, pellets, moves):
    move_pacman(mazes[0], states[0], pellets[0], moves[0])
    for ghost in range(len(moves) - 1):
        move_ghost(mazes[0], states[0], ghost, moves[ghost + 1])


def get_ghost_positions(game):
    steps = np.column_stack([ROW_STEP, COLUMN_STEP])
    return [
        (game.get_position(index) + steps[ghost.heading] * ghost.progress / TILE_PROGRESS).tolist()
        for index, ghost in enumerate(game.ghosts[: game.maze.record.ghosts])
    ]


def test_berkeley_reproduces_recorded_turns(reference_directory):
    turn_count = 0
    for line in (reference_directory / "berkeley/games.jsonl").read_text("utf-8").splitlines():
        recorded_game = json.loads(line)
        level = load_level(reference_directory / "mazes/berkeley" / recorded_game["maze"])
        game = DrawnGame(level.text, "berkeley")
        assert list(game.get_position()) == recorded_game["pacman"]
        assert get_ghost_positions(game) == recorded_game["ghosts"]
        for turn in recorded_game["turns"]:
            assert game.state.ending == Ending.PLAYING
            moves = np.array(
                [Action[move.upper()] for move in [turn["move"], *turn["ghost_moves"]]]
            )
            step_with_ghost_moves(game.maze.array, game.games.states, game.games.pellets, moves)
            assert list(game.get_position()) == turn["pacman"]
            assert get_ghost_positions(game) == turn["ghosts"]
            assert game.ghosts.scared[: len(turn["scared"])].tolist() == turn["scared"]
            assert game.state.score == turn["score"]
            turn_count += 1
        assert (game.state.ending == Ending.WON) == recorded_game["won"]
    assert turn_count == 4292


def test_berkeley_random_play_matches_reference_means(reference_directory):
    rows = read_table(reference_directory / "berkeley/random-play.tsv")
    assert rows
    for row in rows:
        level = load_level(reference_directory / "mazes/berkeley" / row["maze"])
        maze = build_maze(level.text, "berkeley", ghost_kind=row["ghost_kind"], stall_moves=0)
        games = StateBatch.start_games(maze, range(6000))
        rng = np.random.default_rng(0)
        final_states = []
        while len(games):
            games.step(sample_legal_actions(games, rng))
            final_states.append(games.copy_games(games.states["ending"] != Ending.PLAYING).states)
            games = games.copy_games(games.states["ending"] == Ending.PLAYING)
        for field, column in (("score", "score"), ("moves", "turns")):
            values = np.concatenate([states[field] for states in final_states])
            error = np.hypot(values.std() / 6000**0.5, float(row[f"{column}_standard_error"]))
            assert abs(values.mean() - float(row[f"mean_{column}"])) < 4 * error, (row, field)


@pytest.mark.parametrize("name", ["arcade", "berkeley"])
def test_reference_mazes_give_expected_results(reference_directory, name):
    rows = read_table(reference_directory / "mazes/index.tsv")
    assert rows
    for row in rows:
        path = reference_directory / "mazes" / row["file"]
        if row["expected"] != "plays":
            with pytest.raises(PacnetError, match=row["expected"].removeprefix("refuse: ")):
                load_level(path)
            continue
        level = load_level(path)
        counts = [
            len(level.find_positions(".")),
            len(level.find_positions("O")),
            len(level.get_ghost_starts()),
        ]
        assert counts == [int(row[key]) for key in ("pellets", "power_pellets", "ghosts")], path
        games = play_random_games(compile_maze(level, Rules.from_rule_set(name)), 8, 30)
        assert np.isfinite(read_sensors(games, resolve_sensor_names("all"))).all(), path


def test_ghost_catches_pacman_as_timer_expires():
    game = DrawnGame("#G P.#", "berkeley")
    game.place_ghost(0, (0, 2), "R")
    game.ghosts[0].scared = 1  # half a tile, rounded east, and dangerous on arrival
    assert (game.play(".").state.ending, game.state.score) == (Ending.LOST, -501)


def test_half_tile_rounds_east_as_timer_expires():
    game = DrawnGame("#.P G#", "berkeley")
    game.place_ghost(0, (0, 3), "L")
    game.ghosts[0].scared = 1
    assert (game.play(".").state.ending, game.get_position(0)) == (Ending.PLAYING, (0, 3))


def test_ghost_on_power_pellet_is_eaten():
    game = DrawnGame("#.Po   G#", "berkeley")
    game.place_ghost(0, (0, 3), "L")
    assert (game.play("R").state.score, game.state.ending) == (199, Ending.PLAYING)
    assert (game.get_position(0), game.ghosts[0].scared) == ((0, 6), 0)  # it has taken its turn


def test_ghost_order_is_number_column_then_bottom_up():
    game = DrawnGame("######\n#2G1.#\n# G P#\n######", "berkeley")
    assert [game.get_position(ghost) for ghost in range(4)] == [(2, 2), (1, 2), (1, 3), (1, 1)]


def test_win_requires_no_power_pellet():
    state = DrawnGame("#oP.#", "berkeley").play("R").state
    assert (state.ending, state.score) == (Ending.WON, 509)


def test_move_into_border_counts_as_stop():
    game = DrawnGame("P .", "berkeley").play("L")
    assert (game.get_position(), game.state.score) == ((0, 0), -1)


def test_compile_maze_rejects_pellet_behind_tunnel():
    with pytest.raises(PacnetError, match="row 1, column 3: Pac-Man cannot reach"):
        build_maze("P#.", "berkeley")
