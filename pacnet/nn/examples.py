"""Training examples for backpropagation."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from pacnet.errors import PacnetError, format_value
from pacnet.nn.arrays import Float32Array, IndexArray, convert_to_array

#: The rows of the activation buffer in training, which must hold at least one complete example.
MAX_EXAMPLE_ROWS = 48


def _convert_to_contiguous(name: str, value: ArrayLike) -> Float32Array:
    return np.ascontiguousarray(convert_to_array(name, value, np.float32))


class Examples:
    """Inputs with their targets. `len(examples)` is the number of examples.

    Args:
        inputs: A matrix [row, input].
        targets: A matrix [row, output]. A NaN target masks its output.
        costs: A matrix shaped like `targets`. The softmax loss adds the expected cost under the
            softmax's probabilities. Defaults to zeros.
        sizes: The number of consecutive rows in each example, from 1 to 48. The softmax is over all
            the outputs of an example's rows. By default each row is one example.

    Attributes:
        inputs, targets, costs, sizes: The arguments, as arrays.
        starts: The first row of each example, followed by the number of rows.

    Raises:
        PacnetError: If an argument is not numeric, or the shapes or `sizes` are inconsistent.
    """

    def __init__(
        self,
        inputs: ArrayLike,
        targets: ArrayLike,
        costs: ArrayLike | None = None,
        sizes: ArrayLike | None = None,
    ) -> None:
        self.inputs = _convert_to_contiguous("inputs", inputs)
        self.targets = _convert_to_contiguous("targets", targets)
        if costs is None:
            costs = np.zeros_like(self.targets)
        self.costs = _convert_to_contiguous("costs", costs)
        if sizes is None:
            sizes = np.ones(len(self.inputs), np.int64)
        self.sizes = np.array(convert_to_array("sizes", sizes, np.int64), ndmin=1)
        self._check_shapes()
        self.starts: IndexArray = np.append(0, np.cumsum(self.sizes))

    def _check_shapes(self) -> None:
        row_count = len(self.inputs)
        are_matrices = self.inputs.ndim == self.targets.ndim == 2
        have_equal_rows = len(self.targets) == row_count and self.costs.shape == self.targets.shape
        if not (are_matrices and have_equal_rows):
            raise PacnetError(
                "inputs, targets and costs must be matrices with one row per input, not of the "
                f"shapes {self.inputs.shape}, {self.targets.shape} and {self.costs.shape}"
            )
        are_in_range = np.all((self.sizes > 0) & (self.sizes <= MAX_EXAMPLE_ROWS))
        if self.sizes.ndim != 1 or not are_in_range:
            raise PacnetError(
                f"sizes must be a list of integers from 1 to {MAX_EXAMPLE_ROWS}, "
                f"not {format_value(self.sizes.tolist())}"
            )
        if self.sizes.sum() != row_count:
            raise PacnetError(f"sizes must add up to {row_count} rows, not {self.sizes.sum()}")

    def __len__(self) -> int:
        return len(self.sizes)

    @staticmethod
    def concatenate(parts: Sequence[Examples]) -> Examples:
        """Join several sets of examples.

        Args:
            parts: One or more `Examples`, with equal numbers of inputs and of outputs.

        Returns:
            All their examples, in order.
        """
        return Examples(
            inputs=np.concatenate([part.inputs for part in parts]),
            targets=np.concatenate([part.targets for part in parts]),
            costs=np.concatenate([part.costs for part in parts]),
            sizes=np.concatenate([part.sizes for part in parts]),
        )

    def select(self, mask: ArrayLike) -> Examples:
        """Copy a subset of the examples.

        Args:
            mask: One boolean for each example.

        Returns:
            The examples for which `mask` is true.
        """
        example_mask = np.asarray(mask, bool)
        row_mask = np.repeat(example_mask, self.sizes)
        return Examples(
            inputs=self.inputs[row_mask],
            targets=self.targets[row_mask],
            costs=self.costs[row_mask],
            sizes=self.sizes[example_mask],
        )
