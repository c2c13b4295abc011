"""The built-in sensors, on drawn positions."""

import numpy as np
import pytest

from pacnet.sensors.reader import read_sensors
from pacnet.sensors.registry import SENSORS
from tests.helpers.drawn_mazes import DrawnGame, build_maze, play_random_games
from tests.helpers.sensor_values import assert_left_and_right

ALL_SENSORS = list(SENSORS)
for_both_rule_sets = pytest.mark.parametrize("rule_set", ["arcade", "berkeley"])


def scale_distance(moves):
    return 4 / (4 + moves)


def scale_count(count):
    return count / (4 + count)


def test_situation_sensors_match_state():
    game = DrawnGame("#.oP  ..o  G#", stall_moves=100).play("LR....")
    assert_left_and_right(
        game,
        hunger=5 / 50,
        pellets_left=4 / 5,
        power_left=1 / 2,
        blue_length=6 * 60.606 / 8 / 40,
        blue_left=(6 * 60.606 - 11 - 5 * 64 / 9) / 8 / 40,
        crowd=0,
        reverse=[1, 0],
        corner=0,
    )


def test_wall_directions_read_zero():
    values = read_sensors(DrawnGame("#.#\n#P#\n###").games, ["corner", "pellets_left"])
    assert values[0].tolist() == [[1, 1], [0, 0], [0, 0], [0, 0]]


def test_pellet_sensors_match_distances():
    assert_left_and_right(
        DrawnGame("#o   P...#"),
        pellet=[0, 1],
        pellet_near=[scale_distance(1), 1],
        pellet_way=[-1, 1],
        pellets_way=[-2 / 4, 2 / 4],
        power=0,
        power_way=[scale_distance(1.5), -scale_distance(2.5)],
    )


def test_deep_way_weights_pellets_by_depth():
    game = DrawnGame("#### ######\n#.. P    .#\n#### ######")
    # On the left they lie two and three moves from the junction, and on the right five.
    weighted_approach = (2**2 + 3**2 - 5**2) / (8 * (3 + 25))
    assert_left_and_right(
        game, pellets_way=[1 / 3, -1 / 3], deep_way=[weighted_approach, -weighted_approach]
    )
    assert_left_and_right(game, deepest_way=[-(5**2 - 5) / 32, (5**2 - 5) / 32])


def test_feast_requires_catchable_ghosts():
    catchable_range = 1 + 6 * 60.606 / 8 / 2
    game = DrawnGame("#. Po    G#")
    catchable_fraction = 1 - 5 / catchable_range
    assert_left_and_right(
        game, feast=[-2 * scale_distance(1) * catchable_fraction, 2 * catchable_fraction]
    )
    assert_left_and_right(
        DrawnGame("#. Po" + " " * 30 + "G#"), feast=0, waste=[0, 6 * 60.606 / 320]
    )
    assert_left_and_right(DrawnGame("#. Po    G#", board=21), feast=0, waste=0)


def test_elroy_follows_remaining_pellets():
    game = DrawnGame("#P" + "." * 48 + "#")  # The stages start at 4 and at 2 remaining pellets.
    for moves, stage in ((43, 0), (1, 0.5), (2, 1)):
        assert_left_and_right(game.play("R" * moves), elroy=stage)


def test_pellet_sensors_ignore_eaten_pellets():
    game = DrawnGame("#P" + "." * 30 + "#").play("R" * 29)
    assert_left_and_right(game, pellets_way=[-1, 1], pellet_way=[-1, 1], pellet=[0, 1])


def test_fruit_way_points_to_present_fruit():
    game = DrawnGame("#F  P....#")
    assert_left_and_right(game, fruit_way=0)
    assert_left_and_right(
        game.play("R"), fruit_way=[0.5 + scale_distance(3) / 2, -0.5 - scale_distance(5) / 2]
    )


def test_ghost_sensors_measure_dangerous_ghost():
    game = DrawnGame("#.  P    G  #")
    assert_left_and_right(
        game,
        crowd=scale_distance(2.5),
        hunter_near=[scale_distance(12), scale_distance(8)],
        hunter_facing=[scale_distance(12), scale_distance(8)],
        hunters_way=[-scale_distance(6), scale_distance(4)],
        prey_near=0,
    )
    game.place_ghost(0, (0, 9), "R")
    assert_left_and_right(
        game, hunter_near=[scale_distance(12), scale_distance(8)], hunter_facing=0
    )


def test_ghost_sensors_measure_frightened_ghost():
    game = DrawnGame("#. Po    G  #").play("R")
    game.place_ghost(0, (0, 9), "L")
    assert_left_and_right(
        game,
        hunter_near=0,
        prey_near=[scale_distance(3), scale_distance(2)],
        prey_way=[-1, 1],
        ahead_death=0,
    )


# A ghost approaches from the right, and the left direction leads to a block of junctions.
JUNCTION_BLOCK = """
###################
#.......###########
#.#.#.#.###########
#.......  .P     G#
#.#.#.#.###########
#.......###########
###################
"""


def test_corridor_and_territory_sensors_detect_ghost():
    game = DrawnGame(JUNCTION_BLOCK)
    assert_left_and_right(
        game,
        ahead_death=[0, 1],
        ahead_length=[4 / 8, 4 / 8],
        ahead_soon=[0, scale_distance(6)],
        ahead_pellets=[2 / 4, 0],
        ahead_exits=[3 / 3, 0],
        trapped=[0, 1],
        room=[8 / (4 + 8), 0],
        sure_room=[8 / (4 + 8), 0],
    )


def test_corridor_simulation_detects_clear_and_power_pellet():
    assert_left_and_right(DrawnGame("#  P .#"), ahead_clear=[0, 1], ahead_length=2 / 8)
    assert_left_and_right(DrawnGame("# oP .#"), ahead_clear=0, ahead_power=[1, 0])


def test_trapped_detects_blocked_dead_end():
    game = DrawnGame("#   P  G    .#").skip_to_chase()
    assert_left_and_right(game, ahead_death=[0, 1], trapped=1)


def test_ghost_speed_and_u_turn_follow_rules():
    # A ghost takes 17/16 of Pac-Man's time for a tile on board 1 (80/75), and 15/16 on 21 (90/95).
    assert_left_and_right(
        DrawnGame("#. P .#"), ghost_speed=-0.5, u_turn=scale_distance(7 * 60.606 / 8)
    )
    assert_left_and_right(DrawnGame("#. P .#", board=21), ghost_speed=0.5)
    assert_left_and_right(
        DrawnGame("#. P .#").play("." * 50), u_turn=scale_distance(7 * 60.606 / 8 - 50)
    )
    assert_left_and_right(DrawnGame("#. P .#").skip_to_chase(), u_turn=0)


def test_hungry_way_scales_with_hunger():
    game = DrawnGame("#.    P .#", stall_moves=100).play(".....")
    assert_left_and_right(game, hungry_way=[-5 / 50, 5 / 50])


def test_pellets_around_weights_by_distance():
    # They lie 3, 2, 3, 4 and 13 moves from the left tile, and 5, 0, 1, 2 and 11 from the right.
    game = DrawnGame("#o   P...        .#")
    assert_left_and_right(game, pellets_around=[scale_count(20 / 10), scale_count(24 / 10)])


def test_ambush_requires_dangerous_ghosts():
    crowd = scale_distance(6 / 2)
    assert_left_and_right(
        DrawnGame("#. Po    G#"), ambush=[-2 * crowd * scale_distance(2 / 2), 2 * crowd]
    )
    assert_left_and_right(DrawnGame("#. Po     #"), ambush=0)


def test_fruit_due_starts_twelve_pellets_early():
    # Fruit appears after 70 pellets in 244: the 6th of 20, and the 17th of 60.
    assert_left_and_right(
        DrawnGame("#F  P" + "." * 20 + "#"), fruit_due=[scale_count(2 / 4), -scale_count(1)]
    )
    assert_left_and_right(DrawnGame("#F  P" + "." * 60 + "#"), fruit_due=0)


def test_preys_way_sums_frightened_ghosts():
    game = DrawnGame("#      Po  1 2 .#").play("R")
    game.place_ghost(0, (0, 1), "R")
    game.place_ghost(1, (0, 12), "L")
    assert_left_and_right(
        game,
        preys_way=[scale_distance(6) - scale_distance(5), scale_distance(3) - scale_distance(8)],
    )


def test_ahead_prize_excludes_pellet_points():
    # The first pellet spawns fruit on the start tile, and the frightened ghost is on the right.
    game = DrawnGame("#.. Po  . G  #").play("R")
    assert_left_and_right(game, ahead_prize=[scale_count(100 / 100), scale_count(200 / 100)])


# Under the berkeley rules, a ghost is exactly as fast as Pac-Man.
JUNCTION_ROW = """
##################
######### # # # ##
#G    P         .#
##################
"""
TRAP = """
###############
## # # ##### ##
#.     G P    #
###############
"""


def test_corridor_simulation_measures_territory_at_end():
    # Pac-Man leads by five moves at all four junctions. To the left no junction is safe, which
    # counts as a lead of -1, and the simulation meets the ghost on the third move.
    game = DrawnGame(JUNCTION_ROW, "berkeley")
    assert_left_and_right(game, lead=[-1 / 5, 5 / 9], ahead_lead=[-1, 5 / 9])
    # From the first junction the other three are safe, directly or after reversing in the dead end.
    assert_left_and_right(
        game,
        ahead_hunter=[1, scale_distance(2 * 5)],
        ahead_room=[0, scale_count(3)],
        ahead_sure_room=[0, scale_count(3 + 3)],
    )
    # These safe junctions suffice, so the escape search simulates no move.
    assert_left_and_right(
        game,
        escape_time=[1 - 3 / 36, 0],
        escape_traps=[scale_count(2 * 1), 0],
        escape_length=0,
        escape_room=[0, scale_count(3 + 3)],
    )


def test_escape_search_tries_every_exit():
    # Pac-Man reaches the junction in three moves, two before the ghost. The junctions behind the
    # ghost are safe only if Pac-Man can pass it.
    game = DrawnGame(TRAP, "berkeley")
    assert_left_and_right(
        game, ahead_room=[0, scale_count(3)], ahead_sure_room=0, ahead_lead=[-1, -1 / 5]
    )
    # Reversing is fatal after one more move, and either dead end after two.
    assert_left_and_right(
        game,
        trapped=1,
        escape_time=[1 - 1 / 36, 1 - (3 + 2) / 36],
        escape_traps=[scale_count(2 * 1), scale_count(2 * 3)],
        escape_length=[0, scale_count((1 + 2 + 2) / 4)],
        escape_room=0,
    )


def test_escape_search_accepts_cleared_board():
    assert_left_and_right(DrawnGame("#G P .#", "berkeley"), trapped=[1, 0], escape_room=[0, 1])


@for_both_rule_sets
def test_values_are_independent_of_selection_and_order(rule_set):
    games = play_random_games(build_maze("classic", rule_set), 30, 45)
    all_values = read_sensors(games, ALL_SENSORS)
    for index, sensor in enumerate(ALL_SENSORS):
        assert (read_sensors(games, [sensor])[..., 0] == all_values[..., index]).all(), sensor
    assert (read_sensors(games, ALL_SENSORS[::-1]) == all_values[..., ::-1]).all()
    assert (
        read_sensors(games.copy_games(slice(None, None, -1)), ALL_SENSORS) == all_values[::-1]
    ).all()


@for_both_rule_sets
def test_reading_preserves_state_and_ignores_rng_key(rule_set):
    games = play_random_games(build_maze("small", rule_set), 60, 25)
    other = games.copy_games()
    values = read_sensors(games, ALL_SENSORS)
    assert (games.states == other.states).all()
    assert (games.pellets == other.pellets).all()
    other.states["rng_key"] += 12_345
    other.states["ghosts"]["draw_count"] += 7
    assert (read_sensors(other, ALL_SENSORS) == values).all()


def test_every_sensor_is_nonzero_in_some_position():
    drawn_games = [
        DrawnGame("#P o.#").play("R"),
        DrawnGame("#P .#").play("R"),
        DrawnGame("#Po   G.#").play("R"),
        DrawnGame("#. P .#").play("." * 100),
        DrawnGame("#.P  G#", "berkeley"),
        DrawnGame("#P" + "." * 48 + "#").play("R" * 46),
    ]
    batches = [play_random_games(build_maze("small"), 200, moves) for moves in (9, 40)]
    batches += [game.games for game in drawn_games]
    values = np.vstack([read_sensors(games, ALL_SENSORS) for games in batches])
    assert not np.array(ALL_SENSORS)[~values.any(axis=(0, 1))].tolist()
