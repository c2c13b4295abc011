"""Training by backpropagation on mini-batches (Rumelhart, Hinton and Williams, 1986).

This module validates arguments and holds the state. `minibatch` has the compiled training loop.
"""

import math

import numpy as np

from pacnet.errors import PacnetError, check_number, check_seed, check_type
from pacnet.nn.arrays import Float32Array, IndexArray
from pacnet.nn.backward import create_workspace
from pacnet.nn.examples import Examples
from pacnet.nn.minibatch import Dataset, LossConfig, run_minibatches
from pacnet.nn.network import MAX_WEIGHT, Network
from pacnet.nn.optimizers import OptimizerConfig
from pacnet.settings import OPTIMISERS, BackpropSettings

# Examples times weights in one kernel call. Python can handle Ctrl-C only between calls.
_MAX_WORK_PER_CALL = 200_000_000
_EVALUATION_BATCH_SIZE = 256
_MAX_SCALE = 1e6  # of `hints` and `rate_scale`


class Backprop:
    """Trains a copy of a network by gradient descent. Call `epoch` repeatedly, then read `network`.

    Args:
        network: The initial network, which is not modified.
        settings: The loss, optimizer, learning rate and batch size. Defaults to
            `BackpropSettings()`.
        seed: The seed for shuffling the examples.
        hints: The weight of the auxiliary targets. If it is positive, the softmax is over each
            row's first output only. The other outputs are auxiliary tasks that shape the hidden
            layers, and have the squared loss times this weight.

    Attributes:
        settings: The settings in use.

    Raises:
        PacnetError: If an argument has the wrong type or is out of range.
    """

    def __init__(
        self,
        network: Network,
        settings: BackpropSettings | None = None,
        seed: int = 0,
        hints: float = 0.0,
    ) -> None:
        check_type("network", network, Network)
        check_type("settings", settings, BackpropSettings | None)
        check_seed(seed)
        check_number("hints", hints, 0.0, _MAX_SCALE)
        self.settings = settings or BackpropSettings()
        self._auxiliary_weight = float(hints)
        self._initial_network = network
        self._layout = network.layout
        self._workspace = create_workspace(network)
        self._rng = np.random.default_rng(seed)
        self._completed_steps = 0

    @property
    def network(self) -> Network:
        """A new network with the current weights.

        Raises:
            PacnetError: If training diverged, so that a weight is NaN or too large.
        """
        weights = self._layout.unpack_weights(self._workspace.weights)
        if not np.all(np.abs(weights) <= MAX_WEIGHT):
            raise PacnetError(
                "training diverged: lower the learning rate, and check for NaN inputs"
            )
        return self._initial_network.with_weights(weights)

    def epoch(self, examples: Examples, rate_scale: float = 1.0) -> float:
        """Train on every example once, in random order.

        Args:
            examples: The training examples.
            rate_scale: A factor on `settings.learning_rate`, for a learning-rate schedule.

        Returns:
            The mean loss, with each mini-batch measured before its update.

        Raises:
            PacnetError: If `examples` is empty or does not fit the network, or `rate_scale` is
                out of range.
        """
        check_type("examples", examples, Examples)
        check_number("rate_scale", rate_scale, 0.0, _MAX_SCALE)
        order = self._rng.permutation(len(examples)).astype(np.int64)
        learning_rate = self.settings.learning_rate * rate_scale
        return self._run_examples(examples, order, self.settings.batch_size, learning_rate)

    def compute_loss(self, examples: Examples) -> float:
        """Measure the loss without changing the weights.

        Args:
            examples: The examples to evaluate.

        Returns:
            The mean loss of an example.

        Raises:
            PacnetError: If `examples` is empty or does not fit the network.
        """
        check_type("examples", examples, Examples)
        order = np.arange(len(examples), dtype=np.int64)
        return self._run_examples(examples, order, _EVALUATION_BATCH_SIZE, learning_rate=0.0)

    def compute_gradient(self, examples: Examples) -> Float32Array:
        """Compute the gradient without changing the weights.

        Args:
            examples: The examples to evaluate.

        Returns:
            The derivative of the mean loss with respect to each of `network.weights`.

        Raises:
            PacnetError: If `examples` is empty or does not fit the network.
        """
        check_type("examples", examples, Examples)
        order = np.arange(len(examples), dtype=np.int64)
        self._run_examples(examples, order, batch_size=len(examples), learning_rate=0.0)
        return self._layout.unpack_weights(self._workspace.gradient) / np.float32(len(examples))

    def _check_examples(self, examples: Examples) -> None:
        expected = (self._initial_network.sizes[0], self._initial_network.sizes[-1])
        actual = (examples.inputs.shape[1], examples.targets.shape[1])
        if actual != expected:
            raise PacnetError(
                f"the network has {expected} inputs and outputs, but the examples have {actual}"
            )
        if len(examples) == 0:
            raise PacnetError("there are no examples")

    def _create_loss_config(self) -> LossConfig:
        if self.settings.loss == "squared":
            softmax_output_count = 0
        elif self._auxiliary_weight:
            softmax_output_count = 1
        else:
            softmax_output_count = self._initial_network.sizes[-1]
        return LossConfig(softmax_output_count, squared_loss_weight=self._auxiliary_weight or 1.0)

    def _run_examples(
        self, examples: Examples, order: IndexArray, batch_size: int, learning_rate: float
    ) -> float:
        """Process the examples at the indices `order`, and return their mean loss."""
        self._check_examples(examples)
        dataset = Dataset(examples.inputs, examples.targets, examples.costs, examples.starts)
        loss = self._create_loss_config()
        batches_per_call = max(_MAX_WORK_PER_CALL // self._layout.size // batch_size, 1)
        examples_per_call = batches_per_call * batch_size
        loss_sum = 0.0
        for start in range(0, len(order), examples_per_call):
            indices = order[start : start + examples_per_call]
            optimizer = OptimizerConfig(
                algorithm=OPTIMISERS.index(self.settings.optimiser),
                learning_rate=float(learning_rate),
                batch_size=int(batch_size),
                completed_steps=self._completed_steps,
            )
            loss_sum += run_minibatches(self._workspace, dataset, indices, loss, optimizer)
            if learning_rate != 0:
                self._completed_steps += math.ceil(len(indices) / batch_size)
        return loss_sum / len(order)
