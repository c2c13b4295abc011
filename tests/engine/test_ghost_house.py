"""The release of ghosts from the ghost house."""

import pytest

from pacnet.engine.state import BLINKY, CLYDE, INKY, LEFT, PINKY, RIGHT, Mode
from tests.helpers.drawn_mazes import DrawnGame


def draw_house_maze(pellets=244):
    """Return a maze with a row of pellets, from whose start a corridor leads to the house."""
    rows = ["#" * (pellets + 3), "#P" + "." * pellets + "#", "# #######", "#   1   #"]
    rows += ["####-####", "##3 2 4##", "#########"]
    return "\n".join(row.ljust(pellets + 3, "#") for row in rows)


def move_ghosts_away(game):
    """Keep roaming ghosts out of Pac-Man's row."""
    for index, ghost in enumerate(game.ghosts[: game.maze.record.ghosts]):
        if ghost.mode == Mode.ROAMING:
            game.place_ghost(index, (3, 7), "L")


def record_releases(game, moves):
    """Play `moves`, and return the number of the move that releases each ghost, by index."""
    release_moves = {}
    for move_number, move in enumerate(moves, 1):
        waiting = [index for index in range(4) if game.ghosts[index].mode == Mode.WAITING]
        move_ghosts_away(game)
        game.play(move)
        release_moves |= {
            index: move_number for index in waiting if game.ghosts[index].mode != Mode.WAITING
        }
    return release_moves


def lose_life(game):
    """Lose a life, and return to the same position."""
    position = game.get_position()
    deaths = game.state.deaths
    game.place_ghost(BLINKY, position, "L")
    assert game.play(".").state.deaths == deaths + 1
    game.place_pacman(position, "R")
    return game


@pytest.mark.parametrize(
    ("board", "pellets", "moves"),
    [(1, 244, [1, 30, 90]), (2, 244, [1, 2, 50]), (3, 244, [1, 2, 3]), (1, 122, [1, 15, 45])],
)
def test_individual_counters_release_ghosts(board, pellets, moves):
    release_moves = record_releases(DrawnGame(draw_house_maze(pellets), board=board), "R" * 100)
    assert release_moves == dict(zip((PINKY, INKY, CLYDE), moves, strict=True))


@pytest.mark.parametrize(
    ("board", "seconds", "move_frames"), [(1, 4, 8), (4, 4, 64 / 9), (5, 3, 6.4)]
)
def test_idle_timer_releases_one_ghost_per_period(board, seconds, move_frames):
    release_moves = record_releases(lose_life(DrawnGame(draw_house_maze(), board=board)), "." * 120)
    period = int(seconds * 60.606 / move_frames) + 1
    assert release_moves == {PINKY: period, INKY: 2 * period, CLYDE: 3 * period}


def test_pellet_restarts_idle_timer():
    assert record_releases(lose_life(DrawnGame(draw_house_maze())), "." * 30 + "R" + "." * 31) == {
        PINKY: 62
    }


def test_shared_counter_applies_from_death_until_clyde():
    game = DrawnGame(draw_house_maze())
    record_releases(game, "R" * 50)  # of which Clyde counts 20
    assert record_releases(lose_life(game), "R" * 100) == {PINKY: 7, INKY: 17, CLYDE: 32 + 40}


def test_shared_counter_continues_if_clyde_has_left():
    game = lose_life(DrawnGame(draw_house_maze()))
    record_releases(game, "." * 120 + "R" * 40)
    game.place_ghost(PINKY, (5, 4))
    game.ghosts[PINKY].mode = Mode.WAITING
    assert record_releases(game, "R" * 50 + "." * 40) == {PINKY: 50 + 31}


def test_shared_counter_works_with_few_pellets():
    assert PINKY in record_releases(lose_life(DrawnGame(draw_house_maze(12))), "R")


def test_elroy_is_suspended_until_clyde_leaves():
    game = lose_life(DrawnGame(draw_house_maze()))
    game.state.pellets = 20

    def measure_speed():
        move_ghosts_away(game)
        game.place_ghost(BLINKY, (3, 7), "L")
        blinky = game.play(".").ghosts[BLINKY]
        return (
            blinky.progress + 640_000 * (7 - game.get_position(BLINKY)[1])
        ) / game.state.duration

    speeds = [measure_speed() for _ in range(100)]
    assert speeds == [75] * 92 + [80] * 8  # the timer releases Clyde on move 93


@pytest.mark.parametrize(("index", "side"), [(PINKY, LEFT), (CLYDE, RIGHT)])
def test_ghost_exits_left_unless_phase_changed(index, side):
    game = DrawnGame(draw_house_maze())
    game.play_until(lambda: game.ghosts[index].mode == Mode.ROAMING or move_ghosts_away(game))
    assert (game.get_position(index), game.ghosts[index].plan) == ((3, 4), side)


def test_power_pellet_frightens_ghosts_in_house():
    game = DrawnGame(draw_house_maze().replace("P.", "Po")).play("R")
    assert game.ghosts.scared[:4].all()


def test_ghosts_wait_on_start_tiles_without_house():
    game = DrawnGame(draw_house_maze().replace("-", " "))
    record_releases(game, "R" * 29)
    assert (game.get_position(INKY), game.get_position(CLYDE)) == ((5, 2), (5, 6))
    assert record_releases(game, "R") == {INKY: 1}
