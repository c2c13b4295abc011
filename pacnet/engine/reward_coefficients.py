"""Derives the reward coefficients from a game's point values, so that no game needs tuning."""

from dataclasses import replace
from math import ceil
from typing import NamedTuple

from pacnet.engine.rules import DERIVED, Prices, Rules, get_board_entry

_FULL_CHAIN_SECONDS = 4.0  # the frightened time in which Pac-Man can expect to eat every ghost
_SECONDS_PER_PELLET = 1 / 3  # in fast play, detours included
# In a turn-based game, most deaths come when the power pellets are gone.
_TURN_BASED_GHOST_DIVISOR = 4
_MIN_DEATH_COST_BOARDS = 1.5  # a death puts at least the win at risk


class RewardScale(NamedTuple):
    """The magnitudes of a game's rewards, in points.

    Attributes:
        board_points: The mean points of a board, without ghosts.
        min_death_cost: The points of one and a half boards, with ghosts.
        max_death_cost: The points per life of half a perfect game, which is what remains of the
            game at the average death.
        lives: The number of lives, including an extra life that can be earned.
    """

    board_points: float
    min_death_cost: float
    max_death_cost: float
    lives: int

    def compute_death_cost(self, mean_score: float) -> float:
        """Return the points per life of a player with `mean_score`, clipped to the limits."""
        return min(max(mean_score / self.lives, self.min_death_cost), self.max_death_cost)


def compute_reward_scale(
    rules: Rules, pellet_count: int, power_pellet_count: int, ghost_count: int
) -> RewardScale:
    """Return the reward scale of a level under `rules`. `pellet_count` excludes power pellets."""
    board_count = rules.last_board
    if rules.time_limit:
        boards_in_time = ceil(rules.time_limit / (pellet_count * _SECONDS_PER_PELLET))
        board_count = min(boards_in_time, board_count)
    boards = [get_board_entry(rules.boards, number) for number in range(1, board_count + 1)]
    board_points = float(
        pellet_count * rules.pellet_points
        + power_pellet_count * rules.power_points
        + rules.clear_points
    )
    ghost_points = float(power_pellet_count * ghost_count * rules.ghost_points)
    if rules.turns:
        ghost_points /= _TURN_BASED_GHOST_DIVISOR
    else:
        fruit_points = sum(board.fruit_points for board in boards)
        board_points += len(rules.fruit_dots) * fruit_points / board_count
        eaten_fractions = [min(board.blue_seconds / _FULL_CHAIN_SECONDS, 1) for board in boards]
        ghost_points *= sum(eaten_fractions) / board_count
    # A game without points must still reward eating.
    board_points = max(board_points, float(pellet_count))
    game_points = board_points * board_count

    lives = rules.lives
    if 0 < rules.extra_life <= game_points:
        lives += 1
    if rules.prices.death == DERIVED:
        min_death_cost = _MIN_DEATH_COST_BOARDS * (board_points + ghost_points) - rules.death_points
        max_death_cost = max(game_points / (2 * lives), min_death_cost)
    else:
        min_death_cost = float(rules.prices.death)
        max_death_cost = min_death_cost
    return RewardScale(board_points, min_death_cost, max_death_cost, lives)


def derive_reward_coefficients(
    rules: Rules, scale: RewardScale, pellet_count: int, ghost_count: int
) -> Prices:
    """Return `rules.prices` with a number for each `DERIVED` coefficient.

    `pellet_count` includes power pellets.
    """
    board_points = scale.board_points
    points_per_pellet = board_points / pellet_count
    derived = {
        "death": scale.max_death_cost,
        "stall": (1 + scale.lives / 2) * scale.max_death_cost,
        "pellet": 0.6 * points_per_pellet,
        # Without this term, a rollout would defer the last pellets' risk beyond its horizon.
        "last": 0.4 * board_points,
        "deep": 0.24 * points_per_pellet,
        "hunger": board_points / 6,
        # A power pellet's value is its ghosts in a turn-based game, and otherwise a saved life.
        "power": 0.75 * ghost_count * rules.ghost_points if rules.turns else board_points / 4,
        "distance": 0.2 * points_per_pellet,
    }
    changes = {
        name: value for name, value in derived.items() if getattr(rules.prices, name) == DERIVED
    }
    return replace(rules.prices, **changes)
