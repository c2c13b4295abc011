"""The result of validating one agent: estimates with their 95% intervals."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.stats import compute_t_quantile, estimate_mean

BOOTSTRAP_REPLICATES = 500
#: Pseudo-deaths of the Jeffreys prior. With it, a sample without a death has a nonzero interval.
PRIOR_DEATH_COUNT = 0.5
_NORMAL_QUANTILE = 1.96
_MIN_ROUNDED_VALUE = 100
#: An event that is absent from `n` games has a probability below 3 / `n`, at the 95% level.
_UNOBSERVED_FAILURE_COUNT = 3


def format_number(value: float) -> str:
    """Format a score or a fitness: as an integer if it is large, else with three digits."""
    if abs(value) >= _MIN_ROUNDED_VALUE:
        return f"{value:,.0f}"
    return f"{value:.3g}"


class IntervalEstimate(NamedTuple):
    """A point estimate and the bounds of its 95% interval."""

    mean: float
    low: float
    high: float

    @staticmethod
    def from_sample(values: NDArray[np.float64]) -> IntervalEstimate:
        """Estimate the mean of at least two independent `values`, with Student's t interval."""
        estimate = estimate_mean(values)
        return IntervalEstimate(estimate.mean, *estimate.bounds)

    @staticmethod
    def from_replicates(values: NDArray[np.float64]) -> IntervalEstimate:
        """Read a percentile interval from `values`: the point estimate, then its replicates."""
        mean = float(values[0])
        low, high = np.quantile(values[1:], [0.025, 0.975]).tolist()
        return IntervalEstimate(mean, min(low, mean), max(high, mean))

    @property
    def margin(self) -> float:
        """Half of the interval's width."""
        return (self.high - self.low) / 2

    def __str__(self) -> str:
        mean, low, high = map(format_number, self)
        return f"{mean} (95% interval: {low} to {high})"


def draw_bootstrap_weights(
    rng: np.random.Generator, sample_count: int, expected_weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Draw weights of the Bayesian bootstrap (Rubin, 1981).

    The plain bootstrap is too narrow for small samples, so the weights are dispersed until their
    interval is about as wide as Student's.

    Args:
        rng: The source of the weights.
        sample_count: The number of independent samples, at least 2.
        expected_weights: The mean weight of each observation or pseudo-observation.

    Returns:
        An array [1 + replicate, observation]. Row 0 is `expected_weights`.
    """
    degrees_of_freedom = sample_count - 1
    concentration = (_NORMAL_QUANTILE / compute_t_quantile(degrees_of_freedom)) ** 2
    concentration *= degrees_of_freedom / sample_count
    shape = (BOOTSTRAP_REPLICATES, len(expected_weights))
    weights = rng.gamma(concentration * expected_weights, 1 / concentration, shape)
    return np.vstack([expected_weights, np.maximum(weights, 1e-100)])


@dataclass(frozen=True)
class Measurement:
    """One agent's validation, on complete games or on samples of single boards.

    Attributes:
        values: The score (or custom fitness) of each game. For samples of boards, the estimated
            mean score followed by its bootstrap replicates.
        game_count: The number of games, or of samples of boards.
        board_count: The number of sampled boards, or 0 for complete games.
        deaths_per_board: The death rate, or None under a custom fitness.
    """

    values: NDArray[np.float64] = field(repr=False)
    game_count: int
    board_count: int = 0
    deaths_per_board: IntervalEstimate | None = None

    @property
    def score(self) -> IntervalEstimate:
        """The mean score of a game.

        A sample of complete games may contain no early death, and its variance then understates
        the error. The lower bound therefore allows for unobserved games that score nothing.
        """
        estimate = self._estimate_mean(self.values)
        is_custom_fitness = self.deaths_per_board is None
        if self.board_count or is_custom_fitness:
            return estimate
        failure_loss = estimate.mean - min(0.0, float(self.values.min()))
        failure_margin = failure_loss * _UNOBSERVED_FAILURE_COUNT / self.game_count
        return estimate._replace(low=estimate.mean - math.hypot(estimate.margin, failure_margin))

    def estimate_gain(self, baseline: Measurement) -> IntervalEstimate:
        """Estimate the paired difference from `baseline`, a measurement on the same games."""
        return self._estimate_mean(self.values - baseline.values)

    def _estimate_mean(self, values: NDArray[np.float64]) -> IntervalEstimate:
        if self.board_count:
            return IntervalEstimate.from_replicates(values)
        return IntervalEstimate.from_sample(values)


def format_sample_size(game_count: int, board_count: int) -> str:
    """Name the games or boards behind a validation score."""
    if board_count:
        return f"estimated from {board_count:,} validation boards"
    return f"on {game_count:,} validation games"
