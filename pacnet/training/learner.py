"""Backpropagation on examples of moves, for `finetune` and for the rounds of `train`."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pacnet.nn.backprop import Backprop
from pacnet.nn.editing import find_unused_inputs, fold_constant_inputs
from pacnet.nn.examples import Examples
from pacnet.nn.network import Network
from pacnet.rollout.sensor_ranges import create_empty_ranges, merge_ranges
from pacnet.seeding import SeedPurpose, create_rng
from pacnet.settings import BackpropSettings
from pacnet.training.examples import build_targets, rescale_logits


def derive_learning_seed(seed: int, *keys: int) -> int:
    """Return the seed of an optimizer, from the training's `seed` and any further `keys`."""
    return int(create_rng(SeedPurpose.LEARNING, seed, *keys).integers(1 << 62))


class _PreparedShard(NamedTuple):
    source: Examples
    with_targets: Examples


class _BestEpoch(NamedTuple):
    held_out_loss: float
    network: Network


class Learner:
    """Trains a network, with a KL penalty towards its initial policy and with early stopping.

    Args:
        network: The initial network.
        settings: The loss and the optimizer.
        kl_coefficient: The weight of the KL penalty, relative to the regret.
        seed: The optimizer's seed.
        is_untrained: Whether `network` is new. The penalty is then towards the recorded actions.
    """

    def __init__(
        self,
        network: Network,
        settings: BackpropSettings,
        *,
        kl_coefficient: float,
        seed: int,
        is_untrained: bool = False,
    ) -> None:
        self._backprop = Backprop(network, settings, seed)
        self._kl_coefficient = kl_coefficient
        self._seed = seed
        self._is_untrained = is_untrained
        self._is_untrained_input = find_unused_inputs(network) | is_untrained
        self._sensor_ranges = create_empty_ranges(network.sizes[0])
        self._reference_network: Network | None = None
        self._last_shard: _PreparedShard | None = None
        self._best_epoch: _BestEpoch | None = None

    @property
    def network(self) -> Network:
        """The best network so far, with zero weights for untrained sensors that never varied."""
        network = self._best_epoch.network if self._best_epoch else self._backprop.network
        sensor_minima, sensor_maxima = self._sensor_ranges
        return fold_constant_inputs(network, self._is_untrained_input, sensor_minima, sensor_maxima)

    def run_epochs(
        self,
        get_shards: Callable[[], Iterable[Examples]],
        *,
        epoch_count: int,
        example_count: int,
        get_held_out: Callable[[], Examples | None] | None = None,
    ) -> Iterator[tuple[float, float]]:
        """Train with a learning rate that decays linearly to zero.

        Args:
            get_shards: Returns the examples of one epoch, in shards that fit in memory.
            epoch_count: The number of epochs.
            example_count: The number of examples in one epoch.
            get_held_out: Returns the examples for early stopping. It is called after each epoch.

        Yields:
            After each shard, the completed fraction of all epochs, and the shard's loss.
        """
        total_count = epoch_count * example_count
        trained_count = 0
        for _ in range(epoch_count):
            for shard in get_shards():
                loss = self._train_on_shard(shard, rate_scale=1 - trained_count / total_count)
                trained_count += len(shard)
                yield trained_count / total_count, loss
            held_out = get_held_out() if get_held_out else None
            if held_out:
                self._update_best_epoch(held_out)

    def _build_targets(self, examples: Examples) -> Examples:
        return build_targets(
            examples, self._reference_network, self._kl_coefficient, self._backprop.settings.loss
        )

    def _train_on_shard(self, shard: Examples, rate_scale: float) -> float:
        if not self._is_untrained and self._reference_network is None:
            self._reference_network = rescale_logits(self._backprop.network, shard)
            self._backprop = Backprop(self._reference_network, self._backprop.settings, self._seed)
        # A dataset that fits in memory is one shard, whose targets are then computed only once.
        if self._last_shard is None or self._last_shard.source is not shard:
            self._last_shard = _PreparedShard(shard, self._build_targets(shard))
            shard_ranges = np.stack([shard.inputs.min(axis=0), shard.inputs.max(axis=0)])
            self._sensor_ranges = merge_ranges(self._sensor_ranges, shard_ranges)
        return self._backprop.epoch(self._last_shard.with_targets, rate_scale)

    def _update_best_epoch(self, held_out: Examples) -> None:
        loss = self._backprop.compute_loss(self._build_targets(held_out))
        if self._best_epoch is None or loss < self._best_epoch.held_out_loss:
            self._best_epoch = _BestEpoch(loss, self._backprop.network)
