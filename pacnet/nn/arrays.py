"""Array type aliases, and the conversion of users' arguments to NumPy arrays."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pacnet.errors import PacnetError, format_value

type Float32Array = NDArray[np.float32]
type IndexArray = NDArray[np.int64]
type BoolArray = NDArray[np.bool_]


def convert_to_array[T: np.generic](
    name: str, value: ArrayLike, dtype: type[T] | None = None
) -> NDArray[T]:
    """Return `np.asarray(value, dtype)`.

    Raises:
        PacnetError: If `value` is ragged or not numeric. The message calls it `name`.
    """
    try:
        return np.asarray(value, dtype)
    except TypeError, ValueError, OverflowError:
        message = f"{name} must be a rectangular array of numbers, not {format_value(value)}"
        raise PacnetError(message) from None
