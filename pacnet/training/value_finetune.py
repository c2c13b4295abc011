"""Fine-tunes a value function on the λ-returns of recorded games."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pacnet.errors import PacnetError
from pacnet.nn.sparse_backprop import SparseBackprop
from pacnet.progress import ProgressCallback
from pacnet.recordings.recording import Recording
from pacnet.recordings.trajectories import Trajectories
from pacnet.rollout.value_function import ValueFunction
from pacnet.settings import BackpropSettings, TuningSettings
from pacnet.training.learner import derive_learning_seed
from pacnet.training.value_examples import ValueExamples, build_recorded_examples
from pacnet.training.value_learning import MOVES_PER_BATCH, get_learning_rate


class ValueFit(NamedTuple):
    """The result of `finetune_value_function`, with the sizes of one epoch."""

    value_function: ValueFunction
    move_count: int
    game_count: int
    duplicate_game_count: int


def _iter_distinct_games(recordings: Sequence[Recording]) -> Iterator[Trajectories]:
    digests = set()
    for recording in recordings:
        for block in recording:
            for index in range(len(block.final_states)):
                game = block.game(index)
                digest = game.compute_digest()
                if digest not in digests:
                    digests.add(digest)
                    yield game


def finetune_value_function(
    value_function: ValueFunction,
    recordings: Sequence[Recording],
    settings: TuningSettings,
    seed: int,
    progress: ProgressCallback,
) -> ValueFit:
    """Continue training `value_function` on every recorded move, for one epoch by default.

    A return needs all of the following moves, so those that a filter dropped are used too.

    Raises:
        PacnetError: If a setting other than the learning rate or the epochs is changed.
    """
    learning_rate = settings.backprop.learning_rate
    if settings != TuningSettings(BackpropSettings(learning_rate=learning_rate), settings.epochs):
        raise PacnetError("only learning_rate and epochs apply to an agent with a value function")
    backprop = SparseBackprop(value_function.network, derive_learning_seed(seed))
    rate = get_learning_rate(learning_rate, value_function.trained_moves)
    epoch_count = settings.epochs or 1
    total_moves = epoch_count * sum(recording.moves for recording in recordings)
    move_count = 0
    game_count = 0
    batch: list[ValueExamples] = []

    def fit_batch(current: ValueFunction) -> ValueFunction:
        examples = ValueExamples.concatenate(batch)
        batch.clear()
        loss = backprop.run_epoch(examples.inputs, examples.targets, rate)
        progress("finetune", move_count / total_moves, f"loss {loss:.4f}")
        trained_moves = current.trained_moves + len(examples.targets)
        return replace(current, network=backprop.network, trained_moves=trained_moves)

    for _ in range(epoch_count):
        batch_start = move_count
        for game in _iter_distinct_games(recordings):
            game_count += 1
            move_indices = np.flatnonzero(game.directions() >= 0)
            for start in range(0, len(move_indices), MOVES_PER_BATCH):
                indices = move_indices[start : start + MOVES_PER_BATCH]
                batch.append(build_recorded_examples(value_function, game, indices))
                move_count += len(indices)
                if move_count - batch_start >= MOVES_PER_BATCH:
                    value_function = fit_batch(value_function)
                    batch_start = move_count
        if batch:
            value_function = fit_batch(value_function)
    game_count //= epoch_count
    return ValueFit(
        value_function=value_function,
        move_count=move_count // epoch_count,
        game_count=game_count,
        duplicate_game_count=sum(recording.games for recording in recordings) - game_count,
    )
