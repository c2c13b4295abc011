"""How arcade ghosts steer, become frightened and revive."""

from collections import Counter

import numpy as np
import pytest

from pacnet.engine.state import BLINKY, CLYDE, INKY, PINKY, Mode
from tests.helpers.drawn_mazes import ACTION_LETTERS, DrawnGame

OFFSETS = {"U": (-1, 0), "L": (0, -1), "D": (1, 0), "R": (0, 1)}  # in the order that breaks ties
# An open field as large as the arcade's maze.
FIELD = "\n".join(["#" * 28, "#1234P" + "." * 21 + "#", *["#" + " " * 26 + "#"] * 28, "#" * 28])
SCATTER_TARGETS = [(-3, 25), (-3, 2), (31, 27), (31, 0)]
CROSS = """
#######
### ###
#G    #
### ###
### ###
#######
#P.o..#
#######
"""
QUEUE = "#Po    1234   o.F#"


def compute_squared_distance(first, second):
    return (first[0] - second[0]) ** 2 + (first[1] - second[1]) ** 2


def compute_chase_target(personality, pacman, facing, blinky, ghost):
    ahead = np.array((-1, -1) if facing == "U" else OFFSETS[facing])
    clyde_target = (
        SCATTER_TARGETS[CLYDE] if compute_squared_distance(pacman, ghost) < 64 else pacman
    )
    return [pacman, pacman + 4 * ahead, 2 * (pacman + 2 * ahead) - blinky, clyde_target][
        personality
    ]


@pytest.mark.parametrize("chase", [False, True], ids=["scatter", "chase"])
@pytest.mark.parametrize("personality", [BLINKY, PINKY, INKY, CLYDE])
def test_ghost_takes_direction_nearest_to_target(personality, chase):
    rng = np.random.default_rng(personality)
    for _ in range(400):
        game = DrawnGame(FIELD).skip_to_chase() if chase else DrawnGame(FIELD)
        pacman, blinky, junction = rng.integers(4, 24, (3, 2))
        facing, heading = rng.choice(list(OFFSETS), 2)
        if (
            min(
                compute_squared_distance(pacman, junction), compute_squared_distance(pacman, blinky)
            )
            <= 1
        ):
            continue
        game.place_pacman(tuple(pacman), facing)
        game.place_ghost(BLINKY, tuple(blinky), "L")  # too slow to leave that tile in one move
        target = (
            compute_chase_target(personality, pacman, facing, blinky, junction)
            if chase
            else SCATTER_TARGETS[personality]
        )
        directions = [
            direction for direction in OFFSETS if any(np.add(OFFSETS[direction], OFFSETS[heading]))
        ]
        nearest = min(
            directions,
            key=lambda direction: compute_squared_distance(junction + OFFSETS[direction], target),
        )
        assert (
            game.get_ghost_choice(personality, tuple(junction - OFFSETS[heading]), heading)
            == nearest
        )


@pytest.mark.parametrize(("pacman", "direction"), [((9, 9), "U"), ((15, 9), "L"), ((15, 15), "D")])
def test_ties_break_up_then_left_then_down(pacman, direction):
    game = DrawnGame(FIELD, ghosts=1).skip_to_chase()
    game.place_pacman(pacman, "L")
    start, heading = ((12, 11), "R") if direction == "D" else ((12, 13), "L")
    assert game.get_ghost_choice(BLINKY, start, heading) == direction


@pytest.mark.parametrize(("column", "direction"), [(20, "R"), (19, "D")])
def test_clyde_retreats_within_eight_tiles(column, direction):
    game = DrawnGame(FIELD).skip_to_chase()
    game.place_pacman((12, column), "L")
    assert game.get_ghost_choice(CLYDE, (12, 11), "R") == direction


def test_elroy_chases_during_scatter():
    game = DrawnGame(FIELD, ghosts=1)
    game.place_pacman((25, 12), "L")
    assert game.get_ghost_choice(BLINKY, (12, 11), "R") == "U"
    game.state.pellets = 2
    assert game.get_ghost_choice(BLINKY, (12, 11), "R") == "D"


def test_ghost_reverses_only_at_dead_end():
    game = DrawnGame(CROSS)
    assert [game.get_ghost_choice(0, (2, column), "R") for column in (3, 4)] == ["R", "L"]


def measure_choice_frequencies(drawing, moves="", **rules):
    """Return the frequency of each direction for a ghost that enters the cross from the left."""
    games = (DrawnGame(drawing, rng_key=key, **rules).play(moves) for key in range(1000))
    counts = Counter(game.get_ghost_choice(0, (2, 2), "R") for game in games)
    return [counts[direction] / 1000 for direction in OFFSETS]


@pytest.mark.parametrize("randomness", [0, 0.1, 1])
def test_randomness_is_probability_of_uniform_choice(randomness):
    random_fraction = randomness / 3
    expected = [1 - 2 * random_fraction, 0, random_fraction, random_fraction]
    assert measure_choice_frequencies(CROSS, randomness=randomness) == pytest.approx(
        expected, abs=random_fraction**0.5 / 10
    )


def test_frightened_ghost_rotates_random_direction_clockwise():
    assert measure_choice_frequencies(CROSS, "RR") == pytest.approx([0.5, 0, 0.25, 0.25], abs=0.05)


def test_no_up_tiles_restrict_only_dangerous_ghosts():
    no_up_cross = CROSS.replace("#G    #", "#G ^  #")
    assert measure_choice_frequencies(no_up_cross, randomness=1) == pytest.approx(
        [0, 0, 0.5, 0.5], abs=0.05
    )
    assert measure_choice_frequencies(no_up_cross, "RR")[0] > 0.4


def test_no_up_tiles_allow_eaten_ghosts_and_pacman():
    game = DrawnGame("#####\n#G#.#\n#^ :#\n##P##\n#####")
    game.place_ghost(0, (2, 1), "R")
    game.ghosts[0].mode = Mode.EYES
    game.ghosts[0].plan = ACTION_LETTERS.index(".")
    assert game.play(".").get_position(0) == (1, 1)
    assert game.play("URU").state.cleared == 1


def record_turn_times(game, moves):
    """Play `moves`, and return the times in seconds at which the ghost's plan changes."""
    times = []
    for move in moves:
        plan = game.ghosts[0].plan
        if game.play(move).ghosts[0].plan != plan:
            times.append(game.seconds)
    return times


RING = "########\n#Po....#\n########\n   G    \n########"


def test_phase_change_forces_u_turn():
    times = record_turn_times(DrawnGame(RING), "." * 800)
    assert times == pytest.approx(np.array([7, 27, 34, 54, 59, 79, 84]) + 0.14, abs=0.14)


@pytest.mark.parametrize("board", [1, 19])
def test_power_pellet_forces_u_turn_without_frightened_time(board):
    times = record_turn_times(DrawnGame(RING, board=board).skip_to_chase(), "R" + "." * 100)
    assert len(times) == 1
    assert times[0] < 0.4


def test_ghost_points_double_and_reset_per_power_pellet():
    game = DrawnGame(QUEUE, extra_life=0)
    points = []
    for power in (2, 14):
        game.place_pacman((0, power - 1), "R")
        game.play("R")
        for ghost in range(4):
            game.place_ghost(ghost, (0, power - 1), "L")
            game.ghosts[ghost].scared = game.state.blue
            score = game.state.score
            points.append(game.play("L").state.score - score)
            game.place_pacman((0, power), "R")
    assert points == [200, 400, 800, 1600] * 2


def test_ghost_is_dangerous_after_frightened_time():
    game = DrawnGame("#Po" + " " * 40 + "G.#").play("R")
    game.play_until(lambda: not game.state.blue)
    game.place_ghost(0, (0, 3), "L")
    assert game.play("R").state.deaths == 1


def eat_blinky():
    game = DrawnGame("classic")
    game.place_pacman((3, 1), "U")
    game.play(".")
    game.place_ghost(BLINKY, (2, 1), "U")
    return game.play("U")


def test_eaten_ghost_returns_home_and_revives():
    game = eat_blinky()
    blinky = game.ghosts[BLINKY]
    assert (blinky.mode, game.state.score) == (Mode.EYES, 50 + 10 + 200)
    # From (2, 1) it is 24 tiles to the middle of the house, at 2 of a tile's 8 pixels a frame.
    assert game.play_until(lambda: blinky.mode != Mode.EYES) == pytest.approx(
        24 * 4 / 60.606, abs=0.2
    )
    assert game.get_position(BLINKY) == (14, 13)
    game.play_until(lambda: blinky.mode == Mode.ROAMING)
    assert game.get_position(BLINKY) == (11, 13)
    assert game.state.blue
    assert not blinky.scared


def test_eaten_ghost_ignores_pacman_and_power_pellets():
    game = eat_blinky()
    game.place_pacman(game.get_position(BLINKY), "U")
    game.games.pellets[0, game.state.tile] = 0
    assert (game.play(".").state.score, game.state.deaths) == (260, 0)
    game.place_pacman((3, 26), "U")
    blinky = game.play(".").ghosts[BLINKY]
    assert (blinky.mode, blinky.scared, game.state.score) == (Mode.EYES, 0, 310)


def test_ghost_revives_on_start_tile_without_house():
    game = DrawnGame("#Po G  .#").play("RR")
    assert game.ghosts[0].mode == Mode.EYES
    assert game.play_until(lambda: game.ghosts[0].mode != Mode.EYES) == pytest.approx(2, abs=0.2)
    assert game.get_position(0) == (0, 4)
