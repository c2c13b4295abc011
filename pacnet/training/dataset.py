"""The examples of stored recordings: deduplicated by game, in shards that fit in memory."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pacnet.agents.agent import Agent
from pacnet.errors import PacnetError
from pacnet.nn.examples import Examples
from pacnet.parallel.pool import WorkerPool
from pacnet.progress import ProgressCallback, ignore_progress
from pacnet.recordings.block import BLOCK_MOVES
from pacnet.recordings.recording import Recording
from pacnet.recordings.trajectories import FilterLabel
from pacnet.training.examples import build_examples, get_usable_mask

_MAX_IN_MEMORY_EXAMPLES = 300_000  # A larger dataset is read again, shard by shard, in each epoch.
_MAX_HELD_OUT_EXAMPLES = 30_000  # This limit is approximate.
# Those limits are for this many sensors. With n times as many, they are divided by n, and a block
# is read in up to n slices.
_REFERENCE_SENSOR_COUNT = 100
_HELD_OUT_INTERVAL = 10  # One game in this many is held out.


class _GameCounts(NamedTuple):
    """A game's move counts. Of two copies, the one that was filtered further compares greater."""

    with_regrets: int
    dropped: int
    usable: int
    total: int


class _Game(NamedTuple):
    """A game's counts and location. `block_index` counts the blocks of all recordings."""

    counts: _GameCounts
    block_index: int
    index_in_block: int


class _Block(NamedTuple):
    recording: Recording
    index_in_recording: int


class _BlockSlice(NamedTuple):
    """The moves that one task reads: a `move_slice` of a block, in the games that are listed."""

    block: _Block
    is_held_out_by_game: dict[int, bool]
    move_slice: slice


def _summarize_games(recording: Recording, block_index: int) -> list[tuple[bytes, _GameCounts]]:
    """Return the digest and the move counts of each game in a block."""
    trajectories = recording.unpack_block(block_index)
    masks = (
        ~np.isnan(trajectories.regrets).all(axis=1),
        trajectories.filter_labels != FilterLabel.KEPT,
        get_usable_mask(trajectories),
    )
    sums = np.add.reduceat(np.array(masks, np.int64), trajectories.game_starts[:-1], axis=1)
    summaries = []
    for game_index, (with_regrets, dropped, usable) in enumerate(sums.T.tolist()):
        game = trajectories.game(game_index)
        counts = _GameCounts(with_regrets, dropped, usable, total=len(game))
        summaries.append((game.compute_digest(), counts))
    return summaries


def _find_distinct_games(
    blocks: list[_Block], workers: WorkerPool, progress: ProgressCallback
) -> list[_Game]:
    """Return each game in `blocks` once, as the copy that was filtered furthest."""
    games: dict[bytes, _Game] = {}
    block_summaries = workers.map(_summarize_games, blocks, prefetch_factor=1)
    for block_index, summaries in enumerate(block_summaries):
        for index_in_block, (digest, counts) in enumerate(summaries):
            if digest not in games or counts > games[digest].counts:
                games[digest] = _Game(counts, block_index, index_in_block)
        progress("read", (block_index + 1) / len(blocks), f"{len(games):,} games")
    return list(games.values())


def _read_examples(
    block_slice: _BlockSlice, agent: Agent, imitate: bool
) -> tuple[Examples, Examples]:
    """Return the training examples and the held-out examples of `block_slice`."""
    block = block_slice.block
    trajectories = block.recording.unpack_block(block.index_in_recording)
    is_in_slice = np.zeros(len(trajectories), np.bool_)
    is_in_slice[block_slice.move_slice] = True
    game_lengths = trajectories.final_states["moves"]

    def build_split(*, is_held_out: bool) -> Examples:
        game_mask = [
            block_slice.is_held_out_by_game.get(game_index) == is_held_out
            for game_index in range(len(game_lengths))
        ]
        mask = is_in_slice & np.repeat(game_mask, game_lengths)
        return build_examples(trajectories, agent, imitate=imitate, mask=mask)

    return build_split(is_held_out=False), build_split(is_held_out=True)


class Dataset:
    """The examples of several recordings. Complete games are held out, as their moves correlate.

    Args:
        recordings: The recordings to learn from.
        agent: The agent whose sensors are the inputs.
        workers: The pool that reads the recordings.
        imitate: Whether to ignore the filter's regrets.
        progress: Receives the progress of the first pass over the recordings.

    Attributes:
        game_count: The number of distinct games.
        duplicate_game_count: The number of games that were omitted as copies.
        held_out_game_count: The number of games that are not trained on.
        recorded_move_count: The number of moves in the distinct games.
        usable_move_count: The number of those moves that give an example.
        example_count: The number of examples in an epoch, which excludes the held-out games.
        has_regrets: Whether any move has regrets from the filter's rollouts to learn from.

    Raises:
        PacnetError: If no move is usable.
    """

    def __init__(
        self,
        recordings: Sequence[Recording],
        agent: Agent,
        workers: WorkerPool,
        *,
        imitate: bool,
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        blocks = [
            _Block(recording, index)
            for recording in recordings
            for index in range(len(recording.block_move_counts))
        ]
        games = _find_distinct_games(blocks, workers, progress)
        usable_games = [game for game in games if game.counts.usable]
        if not usable_games:
            raise PacnetError("the recordings have no usable move to learn from: record more games")
        # With fewer games than the interval, the last is held out unless it is the only one.
        interval = max(min(len(usable_games), _HELD_OUT_INTERVAL), 2)
        held_out_games = set(usable_games[interval - 1 :: interval])

        self.game_count = len(games)
        self.duplicate_game_count = sum(recording.games for recording in recordings) - len(games)
        self.held_out_game_count = len(held_out_games)
        self.recorded_move_count = sum(game.counts.total for game in games)
        self.usable_move_count = sum(game.counts.usable for game in usable_games)
        held_out_move_count = sum(game.counts.usable for game in held_out_games)
        self.example_count = self.usable_move_count - held_out_move_count
        self.has_regrets = not imitate and any(game.counts.with_regrets for game in games)

        self._agent = agent
        self._imitate = imitate
        self._workers = workers
        self._size_factor = math.ceil(len(agent.sensors) / _REFERENCE_SENSOR_COUNT)
        self._slices = self._slice_blocks(blocks, usable_games, held_out_games)
        self._held_out_by_slice: dict[int, Examples] = {}
        self._cached_shard: Examples | None = None

    def _slice_blocks(
        self, blocks: list[_Block], games: list[_Game], held_out_games: set[_Game]
    ) -> list[_BlockSlice]:
        """Divide the blocks that hold `games` into interleaved slices that fit in memory."""
        games_by_block: dict[int, dict[int, bool]] = defaultdict(dict)
        for game in games:
            games_by_block[game.block_index][game.index_in_block] = game in held_out_games
        slices = []
        for block_index, is_held_out_by_game in games_by_block.items():
            block = blocks[block_index]
            move_count = block.recording.block_move_counts[block.index_in_recording]
            stride = min(math.ceil(self._size_factor * move_count / BLOCK_MOVES), self._size_factor)
            for offset in range(stride):
                slices.append(_BlockSlice(block, is_held_out_by_game, slice(offset, None, stride)))
        return slices

    def get_held_out(self) -> Examples | None:
        """Return the held-out examples that `iter_shards` has read so far, or None if none."""
        if not self._held_out_by_slice:
            return None
        return Examples.concatenate(list(self._held_out_by_slice.values()))

    def iter_shards(self, rng: np.random.Generator) -> Iterator[Examples]:
        """Yield the training examples of one epoch, reading the slices in an order from `rng`."""
        if self._cached_shard:
            yield self._cached_shard
            return
        max_in_memory = _MAX_IN_MEMORY_EXAMPLES // self._size_factor
        fits_in_memory = self.example_count <= max_in_memory
        order = rng.permutation(len(self._slices)).tolist()
        tasks = ((self._slices[index], self._agent, self._imitate) for index in order)
        results = self._workers.map(_read_examples, tasks, prefetch_factor=1)
        pending: list[Examples] = []
        for slice_index, (training, held_out) in zip(order, results, strict=True):
            self._store_held_out(slice_index, held_out)
            pending.append(training)
            pending_count = sum(len(examples) for examples in pending)
            is_shard_full = not fits_in_memory and pending_count >= max_in_memory // 2
            if pending_count and (is_shard_full or slice_index == order[-1]):
                shard = Examples.concatenate(pending)
                pending = []
                if fits_in_memory:
                    self._cached_shard = shard
                yield shard

    def _store_held_out(self, slice_index: int, examples: Examples) -> None:
        max_count = _MAX_HELD_OUT_EXAMPLES // self._size_factor
        stored_count = sum(len(stored) for stored in self._held_out_by_slice.values())
        if examples and stored_count < max_count:
            within_limit = np.arange(len(examples)) < max_count
            self._held_out_by_slice[slice_index] = examples.select(within_limit)
