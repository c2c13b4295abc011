"""Each board's parameters, measured in play and compared with the arcade's table."""

import pytest

from pacnet.engine.rules import Rules
from pacnet.engine.state import TILE_PROGRESS
from tests.helpers.drawn_mazes import DrawnGame

# The columns are: boards; fruit points; the speeds of Pac-Man, a ghost, a ghost in a tunnel, a
# powered Pac-Man and a frightened ghost; frightened seconds; flashes; Elroy pellet count.
ARCADE_TABLE = [
    ([1], 100, 80, 75, 40, 90, 50, 6, 5, 20),
    ([2], 300, 90, 85, 45, 95, 55, 5, 5, 30),
    ([3], 500, 90, 85, 45, 95, 55, 4, 5, 40),
    ([4], 500, 90, 85, 45, 95, 55, 3, 5, 40),
    ([5], 700, 100, 95, 50, 100, 60, 2, 5, 40),
    ([6], 700, 100, 95, 50, 100, 60, 5, 5, 50),
    ([7, 8], 1000, 100, 95, 50, 100, 60, 2, 5, 50),
    ([9], 2000, 100, 95, 50, 100, 60, 1, 3, 60),
    ([10], 2000, 100, 95, 50, 100, 60, 5, 5, 60),
    ([11], 3000, 100, 95, 50, 100, 60, 2, 5, 60),
    ([12], 3000, 100, 95, 50, 100, 60, 1, 3, 80),
    ([13], 5000, 100, 95, 50, 100, 60, 1, 3, 80),
    ([14], 5000, 100, 95, 50, 100, 60, 3, 5, 80),
    ([15, 16, 18], 5000, 100, 95, 50, 100, 60, 1, 3, 100),
    ([17], 5000, 100, 95, 50, None, None, 0, 0, 100),
    ([19, 20], 5000, 100, 95, 50, None, None, 0, 0, 120),
    ([21, 22, 33, 255], 5000, 90, 95, 50, None, None, 0, 0, 120),
]
# The ghost has a separate loop. There are 244 pellets, as in the arcade.
TRACKS = "\n".join(["#" * 250, "#P o  " + "." * 243 + "#", "#" * 250, "T" + " " * 248 + "G"])


def measure_pacman_speed(game):
    return round(640 / game.frames)


def measure_ghost_speed(game, column):
    game.place_ghost(0, (3, column), "R")
    game.play(".")
    progress = (game.get_position(0)[1] - column) * TILE_PROGRESS + game.ghosts[0].progress
    return progress / game.state.duration


@pytest.mark.parametrize(
    ("board", "row"), [(board, row[1:]) for row in ARCADE_TABLE for board in row[0]]
)
def test_board_parameters_match_arcade_table(board, row):
    fruit, pacman, ghost, tunnel, powered, frightened, seconds, flashes, elroy = row
    game = DrawnGame(TRACKS, board=board)
    assert measure_pacman_speed(game.play("R")) == pacman
    assert (measure_ghost_speed(game, 9), measure_ghost_speed(game, 0)) == (ghost, tunnel)
    assert Rules().boards[min(board, 21) - 1].flashes == flashes

    start_seconds = game.seconds
    game.play("R")
    if seconds:
        assert measure_pacman_speed(game.play("R")) == powered
        assert (measure_ghost_speed(game, 9), measure_ghost_speed(game, 0)) == (frightened, tunnel)
        game.play_until(lambda: not game.ghosts[0].scared)
        assert 0 <= game.seconds - start_seconds - seconds < 0.12
    assert not game.ghosts[0].scared
    assert measure_pacman_speed(game.play(".")) == pacman

    for pellet_count, gain in ((elroy + 1, 0), (elroy, 5), (elroy // 2 + 1, 5), (elroy // 2, 10)):
        game.state.pellets = pellet_count
        assert (measure_ghost_speed(game, 9), measure_ghost_speed(game, 0)) == (
            ghost + gain,
            tunnel,
        )

    game = DrawnGame("#P...#", board=board)
    assert game.play("RL").state.score == 10 + fruit


@pytest.mark.parametrize(
    ("board", "seconds"),
    [
        (1, [7, 20, 7, 20, 5, 20, 5]),
        (2, [7, 20, 7, 20, 5, 1033, 0]),
        (4, [7, 20, 7, 20, 5, 1033, 0]),
        (5, [5, 20, 5, 20, 5, 1037, 0]),
    ],
)
def test_schedule_matches_arcade_table(board, seconds):
    game = DrawnGame("#P.#", board=board)
    for phase in range(7):
        game.play_until(lambda phase=phase: game.state.phase > phase)
        assert 0 <= game.seconds - sum(seconds[: phase + 1]) < 0.15
    assert game.play("." * 500).state.phase == 7


def test_schedule_pauses_while_ghosts_are_frightened():
    game = DrawnGame("#Po.#").play("R")
    game.play_until(lambda: game.state.phase)
    assert game.seconds == pytest.approx(6 + 7, abs=0.25)


@pytest.mark.parametrize("move", ["R", "L"], ids=["new board", "death"])
def test_schedule_restarts_on_reset(move):
    game = DrawnGame("#G   P.#").skip_to_chase()
    game.play_until(lambda: game.state.deaths or game.state.cleared, move)
    assert (game.state.phase, round(game.state.phase_left / 60_606)) == (0, 7)
