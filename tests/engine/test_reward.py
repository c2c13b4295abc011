"""The shaped reward on drawn mazes, compared with explicit sums."""

import pytest

from pacnet import Prices
from tests.helpers.drawn_mazes import ACTION_LETTERS, DrawnGame

ARCADE_COEFFICIENTS = Prices(
    death=45_000, stall=60_000, pellet=30, last=600, deep=8, hunger=2000, power=3000
)
BERKELEY_COEFFICIENTS = Prices(pellet=-3, last=0, deep=0, power=300)


def make_game(drawing, name="arcade", **changes):
    return DrawnGame(
        drawing,
        name,
        prices=ARCADE_COEFFICIENTS if name == "arcade" else BERKELEY_COEFFICIENTS,
        **changes,
    )


def collect_rewards(game, moves):
    return [game.games.step([ACTION_LETTERS.index(letter)])[0] for letter in moves]


# The first pellet lies on a junction, and the others one and two moves from it.
JUNCTION_MAZE = "### ###\n# P...#\n### ###"


def test_pellet_reward_grows_with_scarcity_and_depth():
    expected = [40 + 600 / 3, 40 + 600 / 2 + 8 * 1, 40 + 600 + 8 * 4]
    assert collect_rewards(make_game(JUNCTION_MAZE), "RRR") == pytest.approx(expected)


@pytest.mark.parametrize(("board", "cost"), [(1, 3000 / 7), (5, 3000 * 5 / 7), (21, 3000)])
def test_power_pellet_cost_grows_as_duration_falls(board, cost):
    reward = collect_rewards(make_game(JUNCTION_MAZE.replace("P.", "Po"), board=board), "R")[0]
    assert reward == pytest.approx(50 + 30 + 600 / 3 - cost)


def test_power_pellet_cost_falls_in_endgame():
    game = make_game("#P" + "." * 15 + "o#", board=21).play("R" * 15)
    assert collect_rewards(game, "R") == pytest.approx([50 + 30 + 600 + 8 * 64 - 3000 / 4])


def test_hunger_cost_grows_until_stall():
    assert collect_rewards(make_game("#P  .#", stall_moves=2), "..") == pytest.approx(
        [-500, -2000 - 60_000]
    )


def test_death_costs_its_coefficient():
    assert collect_rewards(make_game("#.PG#"), "R") == pytest.approx([-45_000])


def test_berkeley_win_costs_remaining_power_pellets():
    assert collect_rewards(make_game("#oP.#", "berkeley"), "R") == pytest.approx([10 - 1 - 3 - 300])
