"""Sample statistics with their 95% confidence intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

#: The fewest observations from which a variance, and so an interval, can be estimated.
MIN_SAMPLE_SIZE = 2
_Z = 1.959964  # the 97.5% quantile of the standard normal distribution
_T_QUANTILES = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776}  # by degrees of freedom
#: The upper 95% limit of a Poisson mean when no event was observed.
UNOBSERVED_EVENT_COUNT = 3.689


class Estimate(NamedTuple):
    """A sample mean with a symmetric 95% confidence interval.

    Attributes:
        mean: The point estimate.
        margin: Half of the interval's width. It is infinite for a single observation.
    """

    mean: float
    margin: float

    @property
    def bounds(self) -> list[float]:
        """The lower and the upper bound of the interval."""
        return [self.mean - self.margin, self.mean + self.margin]

    @property
    def excludes_zero(self) -> bool:
        """Whether the mean differs significantly from 0."""
        return abs(self.mean) > self.margin

    def __format__(self, specification: str) -> str:
        """Return `MEAN ± MARGIN`. A `+` in the specification applies to the mean only."""
        mean = format(self.mean, specification)
        if np.isinf(self.margin):
            return mean
        return f"{mean} ± {self.margin:{specification.removeprefix('+')}}"


def compute_t_quantile(degrees_of_freedom: int) -> float:
    """Return the 97.5% quantile of Student's t distribution with `degrees_of_freedom` >= 1.

    The Cornish-Fisher series is inaccurate for the smallest samples, so those use a table.
    """
    if degrees_of_freedom in _T_QUANTILES:
        return _T_QUANTILES[degrees_of_freedom]
    z = _Z
    n = degrees_of_freedom
    series = z + (z**3 + z) / (4 * n) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * n**2)
    series += (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / (384 * n**3)
    return series


def estimate_mean(values: ArrayLike) -> Estimate:
    """Estimate a mean with Student's interval.

    Args:
        values: At least one independent observation.

    Returns:
        The sample mean and its margin.
    """
    sample = np.asarray(values, np.float64)
    if len(sample) < MIN_SAMPLE_SIZE:
        return Estimate(float(sample.mean()), np.inf)
    margin = compute_t_quantile(len(sample) - 1) * sample.std(ddof=1) / np.sqrt(len(sample))
    return Estimate(float(sample.mean()), float(margin))


def estimate_rate(event_counts: ArrayLike, exposures: ArrayLike) -> Estimate:
    """Estimate a ratio of totals, such as deaths per board, by the delta method.

    Args:
        event_counts: The number of events in each independent game.
        exposures: What the events are counted per, for each game.

    Returns:
        The ratio and its margin. The sample variance understates the error of rare events, so the
        margin also allows for the events that a sample of this size can miss.
    """
    events = np.asarray(event_counts, np.float64)
    exposure = np.asarray(exposures, np.float64)
    rate = events.sum() / exposure.sum()
    sample_margin = estimate_mean(events - rate * exposure).margin / exposure.mean()
    margin = np.hypot(sample_margin, UNOBSERVED_EVENT_COUNT / exposure.sum())
    return Estimate(float(rate), float(margin))


def compute_wilson_interval(success_count: int, trial_count: int) -> tuple[float, float]:
    """Compute Wilson's 95% interval of a proportion.

    Args:
        success_count: The number of successes.
        trial_count: The number of independent trials, at least 1.

    Returns:
        The lower and the upper bound, within 0 and 1.
    """
    denominator = trial_count + _Z**2
    center = (success_count + _Z**2 / 2) / denominator
    variance = success_count * (trial_count - success_count) / trial_count + _Z**2 / 4
    margin = _Z * variance**0.5 / denominator
    return max(center - margin, 0.0), min(center + margin, 1.0)


def compute_confidence_interval(values: ArrayLike) -> tuple[float, float] | None:
    """Return the 95% confidence interval of the mean of `values`, or None for a single value."""
    if np.size(values) < MIN_SAMPLE_SIZE:
        return None
    low, high = estimate_mean(values).bounds
    return low, high
