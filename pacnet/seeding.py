"""Independent random streams for each purpose, so that training never uses a test game."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from pacnet.errors import check_seed

_TEST_GAME_BIT = 1 << 63


class SeedPurpose(IntEnum):
    """The uses of random numbers. Seeded results depend on these values."""

    TEST = 0
    FITNESS = 1
    VALIDATION = 2
    RECORDING = 3
    COUNTERFACTUAL = 4
    LEARNING = 5


def create_rng(purpose: SeedPurpose, seed: int, *keys: int) -> np.random.Generator:
    """Create a generator that is independent of those with any other arguments.

    Args:
        purpose: The use of the random numbers.
        seed: The user's seed.
        keys: Integers that select a substream, such as a generation's number.

    Raises:
        PacnetError: If `seed` is not an unsigned 64-bit integer.
    """
    check_seed(seed)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, *keys)))


def draw_rng_keys(purpose: SeedPurpose, count: int, seed: int, *keys: int) -> NDArray[np.uint64]:
    """Return the RNG keys of `count` games. The other arguments are those of `create_rng`.

    Only test games have the top bit set, so no other purpose can draw a test game's key.
    """
    rng = create_rng(purpose, seed, *keys)
    rng_keys = rng.integers(_TEST_GAME_BIT, size=count, dtype=np.uint64)
    if purpose == SeedPurpose.TEST:
        rng_keys |= np.uint64(_TEST_GAME_BIT)
    return rng_keys
