"""Pac-Man under the arcade rules: moving, eating, fruit, lives and endings."""

import pytest

from pacnet.engine.batch import StateBatch
from pacnet.engine.state import LEFT, Ending
from pacnet.errors import PacnetError
from tests.helpers.drawn_mazes import DrawnGame, build_maze

HOOK = """
#######
#   P #
# ### #
#. o .#
#######
"""
LINE = "#P" + "." * 244 + "#"
AMBUSH = "#.G .P#"


def test_move_into_wall_keeps_open_heading():
    assert DrawnGame(HOOK).play("UU").get_position() == (1, 2)


@pytest.mark.parametrize("moves", ["LLLU", "LLL."])
def test_blocked_or_stopped_move_takes_full_time(moves):
    game = DrawnGame(HOOK).play(moves)
    assert (game.get_position(), game.state.heading, game.frames) == ((1, 1), LEFT, 8)


def test_stop_holds_pacman_in_corridor():
    assert DrawnGame(HOOK).play("..").get_position() == (1, 4)


@pytest.mark.parametrize(
    ("moves", "frames"),
    [("L", 8), ("R", 8), ("RD", 5), ("RDD", 8 + 1), ("RDDL", 5), ("RDDLL", 8 + 3)],
)
def test_move_duration_depends_on_corners_and_pellets(moves, frames):
    assert DrawnGame(HOOK).play(moves).frames == frames


def test_open_borders_wrap():
    game = DrawnGame("# ###\n P . \n# ###")
    assert [game.play(move).get_position() for move in "LLRRUUU"] == [
        *[(1, 0), (1, 4), (1, 0), (1, 1)],
        *[(0, 1), (2, 1), (1, 1)],
    ]


def test_door_blocks_pacman():
    assert DrawnGame("#.#\n#P#\n#-#\n###").play("D").get_position() == (1, 1)


def test_pellet_scores_once():
    game = DrawnGame(HOOK)
    assert [game.play(moves).state.score for moves in ("RDD", "UD", "LL", "RL")] == [10, 10, 60, 60]


def test_clear_requires_power_pellets():
    game = DrawnGame("#oP.F#").play("R")
    assert game.state.cleared == 0
    state = game.play("LL").state
    assert (state.cleared, state.board, state.pellets, game.get_position()) == (1, 2, 2, (0, 2))
    assert game.play("R").state.score == 70


def test_last_pellet_clears_board_despite_ghost():
    game = DrawnGame("#P. G#")
    game.place_ghost(0, (0, 2), "L")
    assert (game.play("R").state.cleared, game.state.deaths) == (1, 0)


def test_game_is_won_after_board_255():
    game = DrawnGame("#P.#", board=254)
    assert [game.play("R").state.ending for _ in range(2)] == [Ending.PLAYING, Ending.WON]
    assert game.play("LR").state.moves == 2


def test_fruit_appears_twice_for_nine_to_ten_seconds():
    lifetimes = set()
    for rng_key in range(5):
        game = DrawnGame(LINE, rng_key=rng_key)
        appearances = []
        for eaten in range(1, 244):
            if game.play("R").state.fruit:
                appearances.append(eaten)
                lifetimes.add(game.play_until(lambda game=game: not game.state.fruit) + 9 / 60.606)
        assert appearances == [70, 170]
    assert 9 <= min(lifetimes) < 9.5 < max(lifetimes) < 10.14


def test_fruit_thresholds_scale_with_pellet_count():
    game = DrawnGame("#P" + "." * 122 + "#")
    assert not game.play("R" * 34).state.fruit
    assert game.play("R").state.fruit


def test_fruit_is_eaten_once_on_its_tile():
    game = DrawnGame("#FP...#").play("RL")
    assert [game.play(moves).state.score for moves in ("", "L", "RL")] == [10, 110, 110]


def test_death_resets_actors_and_fruit_but_not_pellets():
    game = DrawnGame(AMBUSH).play("L")
    assert game.state.fruit
    game.play_until(lambda: game.state.deaths)
    assert (game.get_position(), game.get_position(0)) == ((0, 5), (0, 2))
    assert (game.state.lives, game.state.pellets, game.state.fruit) == (2, 1, 0)


def test_third_death_ends_game():
    game = DrawnGame(AMBUSH)
    game.play_until(lambda: game.state.ending)
    assert (game.state.ending, game.state.deaths, game.state.lives) == (Ending.LOST, 3, 0)


@pytest.mark.parametrize("gap", range(1, 8))
@pytest.mark.parametrize("board", [1, 5, 21])
def test_head_on_collision_is_never_missed(gap, board):
    game = DrawnGame("#P" + " " * gap + "G" + " " * 9 + ".#", board=board)
    assert game.play("R" * (gap + 1)).state.deaths > 0


def test_extra_life_is_awarded_once_at_10000():
    game = DrawnGame(LINE)
    game.state.score = 9980
    assert [game.play("R").state.lives for _ in range(3)] == [3, 4, 4]
    game.state.score = 19_990
    assert game.play("R").state.lives == 4


@pytest.mark.parametrize("drawing", ["classic", "#..P#"])
def test_game_stalls_after_250_moves_without_pellet(drawing):
    game = DrawnGame(drawing, ghosts=0, stall_moves=250).play("....L")
    assert game.play("." * 249).state.ending == Ending.PLAYING
    assert game.play(".").state.ending == Ending.STALLED


def test_stall_limit_scales_with_maze_length():
    game = DrawnGame("#." + " " * 300 + "P" + " " * 300 + ".#", stall_moves=250)
    assert game.play("L" * 301 + "R" * 602).state.cleared == 1


@pytest.mark.parametrize("actions", [[5], [-1], [1.0], [0, 0], [], ["up"], [True]])
def test_step_rejects_invalid_actions(actions):
    with pytest.raises(PacnetError, match="one action"):
        DrawnGame(HOOK).games.step(actions)


@pytest.mark.parametrize("board", [0, 256, 1.5])
def test_start_games_rejects_invalid_board(board):
    with pytest.raises(PacnetError, match="from 1 to 255"):
        StateBatch.start_games(build_maze(HOOK), [0], board)
