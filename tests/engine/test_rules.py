"""Each field of `Rules` changes the game, and invalid values are rejected."""

import pytest

from pacnet.engine.rules import Rules
from pacnet.engine.state import Ending, Mode
from pacnet.errors import PacnetError
from tests.helpers.drawn_mazes import DrawnGame

CORRIDOR = "#P.o  G  .F#"


@pytest.mark.parametrize(
    ("name", "changes", "expected_count"),
    [("arcade", {}, 8), ("arcade", {"ghosts": 2}, 2), ("berkeley", {}, 4)],
)
def test_ghosts_limits_ghost_count(name, changes, expected_count):
    assert DrawnGame("#P.GGGGGGGGG#", name, **changes).maze.record.ghosts == expected_count


@pytest.mark.parametrize("lives", [1, 5])
def test_lives_sets_deaths_until_loss(lives):
    game = DrawnGame(CORRIDOR, lives=lives)
    game.play_until(lambda: game.state.ending)
    assert game.state.deaths == lives


def test_last_board_ends_game():
    state = DrawnGame("#P.#", last_board=3).play("RRRRR").state
    assert (state.ending, state.cleared) == (Ending.WON, 3)


@pytest.mark.parametrize("name", ["arcade", "berkeley"])
@pytest.mark.parametrize(("limit", "moves"), [(7, 7), (0, 300)])
def test_stall_moves_ends_game(name, limit, moves):
    assert DrawnGame("#P.#", name, stall_moves=limit).play("." * 300).state.moves == moves


@pytest.mark.parametrize(("name", "per_move"), [("arcade", 0), ("berkeley", -1)])
def test_point_fields_set_scores(name, per_move):
    game = DrawnGame(CORRIDOR, name, pellet_points=3, power_points=20, ghost_points=100)
    scores = [game.play(moves).state.score - per_move * game.state.moves for moves in ("R", "R")]
    game.place_ghost(0, (0, 4), "L")
    assert [*scores, game.play("R").state.score - per_move * 3] == [3, 23, 123]


@pytest.mark.parametrize(("extra_life", "lives"), [(10, 4), (11, 3), (0, 3)])
def test_extra_life_sets_threshold(extra_life, lives):
    assert DrawnGame(CORRIDOR, extra_life=extra_life).play("R").state.lives == lives


def test_last_boards_entry_applies_to_later_boards():
    boards = (Rules().boards[0], Rules().boards[0]._replace(pac_speed=40))
    frames = [
        DrawnGame("#P .#", board=board, boards=boards).play("R").frames for board in (1, 2, 9)
    ]
    assert frames == [8, 16, 16]


@pytest.mark.parametrize(
    ("kind", "probability"), [("arcade", 0), ("random", 1 / 2), ("directional", 0.9)]
)
def test_ghost_kind_sets_chase_probability(kind, probability):
    junction_maze = "#####\n#G  #\n## ##\n## ##\n##P.#"
    games = [DrawnGame(junction_maze, rng_key=key, ghost_kind=kind) for key in range(500)]
    is_down = [game.get_ghost_choice(0, (1, 1), "R") == "D" for game in games]
    assert sum(is_down) / 500 == pytest.approx(probability, abs=0.06)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("arcde", {}, "did you mean arcade"),
        ("arcade", {"ghost_kind": "smart"}, "unknown ghost_kind"),
        ("arcade", {"ghosts": 9}, "ghosts must be .* from 0 to 8"),
        ("arcade", {"lives": 0}, "lives must be"),
        ("arcade", {"lives": 2.5}, "lives must be .* from 1 to 99, not 2.5"),
        ("arcade", {"lives": True}, "lives must be .* from 1 to 99, not True"),
        ("arcade", {"randomness": float("nan")}, "randomness must be"),
        ("arcade", {"boards": ()}, "rows in boards"),
        ("arcade", {"boards": [Rules().boards[0]._replace(pac_speed=0)]}, "pac_speed must be"),
        ("berkeley", {"lives": 3}, "one life"),
        ("berkeley", {"ghost_kind": "arcade"}, "random or directional"),
    ],
)
def test_rules_reject_invalid_values(name, changes, message):
    with pytest.raises(PacnetError, match=message):
        Rules.from_rule_set(name, **changes)


@pytest.mark.parametrize("name", ["arcade", "berkeley"])
def test_point_fields_score_moves_clears_and_deaths(name):
    points = {"move_points": -2, "clear_points": 70, "death_points": -900, "last_board": 1}
    assert DrawnGame("#P.#", name, **points).play("R").state.score == 10 - 2 + 70
    assert DrawnGame("#.PG#", name, **points).play("R").state.score == -2 - 900


def test_extra_life_is_awarded_once_if_score_fluctuates():
    game = DrawnGame("#P. ..#", extra_life=9, move_points=-1).play("RRR")
    assert (game.state.score, game.state.lives) == (17, 4)


@pytest.mark.parametrize("name", ["arcade", "berkeley"])
@pytest.mark.parametrize("is_enabled", [False, True])
def test_wraps_and_power_needed_change_game(name, is_enabled):
    assert DrawnGame("P..", name, wraps=is_enabled).play("L").get_position() == (0, 2 * is_enabled)
    assert DrawnGame("#oP.#", name, power_needed=is_enabled).play("R").state.cleared == (
        not is_enabled
    )


@pytest.mark.parametrize("house", [False, True])
def test_house_makes_door_block_pacman(house):
    assert DrawnGame("#.P- #", house=house).play("R").get_position() == (0, 3 - house)


def test_scared_moves_sets_frightened_time():
    assert DrawnGame("#.Po     G#", "berkeley", scared_moves=7).play("R").ghosts[0].scared == 6


def test_fruit_fields_set_threshold_and_lifetime():
    game = DrawnGame("#P" + "." * 244 + "#", fruit_dots=(3, 200), fruit_seconds=(2, 2))
    assert not game.play("RR").state.fruit
    assert game.play("R").play_until(lambda: not game.state.fruit) == pytest.approx(1.9, abs=0.1)


def test_state_hides_fruit_expiry_time():
    games = [DrawnGame("#P" + "." * 244 + "#", rng_key=key).play("R" * 70) for key in range(8)]
    assert len({int(game.state.fruit) for game in games}) == 1
    assert len({game.play_until(lambda game=game: not game.state.fruit) for game in games}) > 2


@pytest.mark.parametrize(
    ("schedule", "switches"), [([2, 3, 1], [2, 5, 6]), ([2, 9], [2]), ([], [])]
)
def test_schedule_sets_phase_changes(schedule, switches):
    game = DrawnGame("#P.#", schedule=[schedule])
    for seconds in switches:
        game.play_until(lambda phase=int(game.state.phase): game.state.phase != phase)
        assert game.seconds == pytest.approx(seconds, abs=0.14)
    assert game.state.phase == 7


def test_release_fields_set_counters_and_timer():
    hall = "#P" + "." * 244 + "#1#2#3#"

    def count_moves_until_release(move, deaths=0, **changes):
        game = DrawnGame(hall, **changes)
        game.state.shared_dots = deaths - 1
        game.play_until(lambda: game.ghosts[2].mode != Mode.WAITING, move)
        return game.state.moves

    assert count_moves_until_release("R", own_dots=[0, 0, 11, 0]) == 11
    assert count_moves_until_release("R", deaths=1, shared_dots=[0, 2, 9, 30]) == 9
    assert count_moves_until_release(".", idle_seconds=1) == 8
