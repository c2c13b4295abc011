"""The observed ranges of sensor values, as arrays of shape [minimum or maximum, sensor]."""

import numpy as np

from pacnet.nn.arrays import Float32Array
from pacnet.nn.network import MAX_WEIGHT


def create_empty_ranges(sensor_count: int) -> Float32Array:
    """Return the ranges before any observation: each minimum is above its maximum."""
    return np.tile(np.array([[MAX_WEIGHT], [-MAX_WEIGHT]], np.float32), sensor_count)


def merge_ranges(*ranges: Float32Array) -> Float32Array:
    """Return the smallest ranges that contain all `ranges`, clipped to ±`MAX_WEIGHT`."""
    clipped = np.clip(ranges, -MAX_WEIGHT, MAX_WEIGHT)
    return np.stack([clipped[:, 0].min(axis=0), clipped[:, 1].max(axis=0)])
