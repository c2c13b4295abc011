"""The derived reward coefficients, compared with explicit sums."""

from dataclasses import asdict

import pytest

from pacnet import Prices
from tests.helpers.drawn_mazes import build_maze

HALL = "#P" + "." * 19 + "o G#"
SIMPLE_RULES = {"boards.fruit_points": 30, "boards.blue_seconds": 2, "extra_life": 0}


def test_arcade_coefficients_match_formulas():
    maze = build_maze(HALL, last_board=60, **SIMPLE_RULES)
    board_points = 19 * 10 + 50 + 2 * 30
    ghost_points = 200 * 2 / 4  # in two seconds, half of the ghosts are eaten
    death = board_points * 60 / 2 / 3  # half a perfect game, divided by three lives
    assert maze.reward_scale == (board_points, 1.5 * (board_points + ghost_points), death, 3)
    pellet = board_points / 20
    assert asdict(maze.prices) == pytest.approx(
        {
            "death": death,
            "stall": 2.5 * death,
            "pellet": 0.6 * pellet,
            "last": 0.4 * board_points,
            "deep": 0.24 * pellet,
            "hunger": board_points / 6,
            "power": board_points / 4,
            "distance": 0.2 * pellet,
            "discount": maze.rules.prices.discount,
        }
    )


def test_single_board_death_cost_exceeds_win():
    maze = build_maze(HALL, "berkeley")
    assert maze.prices.death == 1.5 * (19 * 10 + 500 + 200 / 4) + 500
    assert maze.prices.power == 0.75 * 200


def test_extra_life_lowers_death_cost_only_if_reachable():
    death_costs = [
        build_maze(HALL, last_board=60, **SIMPLE_RULES | {"extra_life": score}).prices.death
        for score in (18_000, 18_001)
    ]
    assert death_costs == [300 * 60 / 2 / 4, 300 * 60 / 2 / 3]


def test_game_without_points_rewards_pellets():
    points = ("pellet_points", "power_points", "ghost_points", "boards.fruit_points")
    prices = build_maze(HALL, **dict.fromkeys(points, 0)).prices
    assert prices.death > prices.pellet > 0


def test_death_cost_is_clipped_score_per_life():
    scale = build_maze(HALL, last_board=60, **SIMPLE_RULES).reward_scale
    costs = [scale.compute_death_cost(score) for score in (-50, 300, 4500, 7500, 10**6)]
    assert costs == [600, 600, 1500, 2500, 3000]


def test_explicit_coefficients_override_derived_ones():
    maze = build_maze(HALL, prices=Prices(death=77, pellet=-1))
    derived = build_maze(HALL).prices
    assert maze.prices.death == 77
    assert maze.prices.pellet == -1
    assert maze.prices.last == derived.last
    assert maze.reward_scale.compute_death_cost(0) == 77
    assert maze.reward_scale.compute_death_cost(10**9) == 77
