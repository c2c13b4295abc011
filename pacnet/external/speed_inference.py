"""Inferring the ghosts' speeds, relative to Pac-Man's, from the distances that they move."""

from collections.abc import Iterable
from dataclasses import dataclass

_PRIOR_DISTANCE = 4  # the weight of the prior ratio, in tiles that Pac-Man has moved
_RATIO_RESOLUTION = 20  # ratios are rounded to multiples of the inverse of this
_MIN_RATIO = 0.15
_MAX_RATIO = 2.0
_DECAY_FACTOR = 0.75


@dataclass
class SpeedSamples:
    """The distances, in tiles, that ghosts in one condition and Pac-Man moved in the same time."""

    ghost_distance: float = 0.0
    pacman_distance: float = 0.0
    sample_count: float = 0.0  # `pacman_distance` without decay

    def add_sample(self, ghost_distance: float, pacman_distance: float) -> None:
        self.ghost_distance += ghost_distance
        self.pacman_distance += pacman_distance
        self.sample_count += pacman_distance

    def decay_distances(self) -> None:
        """Reduce the weight of the samples so far."""
        self.ghost_distance *= _DECAY_FACTOR
        self.pacman_distance *= _DECAY_FACTOR

    def estimate_ratio(self, prior_ratio: float) -> float:
        """Return the ghost's tiles for each tile of Pac-Man's, smoothed toward `prior_ratio`."""
        ghost_distance = self.ghost_distance + _PRIOR_DISTANCE * prior_ratio
        pacman_distance = self.pacman_distance + _PRIOR_DISTANCE
        ratio = round(_RATIO_RESOLUTION * ghost_distance / pacman_distance) / _RATIO_RESOLUTION
        return min(max(ratio, _MIN_RATIO), _MAX_RATIO)


def merge_samples(groups: Iterable[SpeedSamples]) -> SpeedSamples:
    merged = SpeedSamples()
    for samples in groups:
        merged.ghost_distance += samples.ghost_distance
        merged.pacman_distance += samples.pacman_distance
        merged.sample_count += samples.sample_count
    return merged
