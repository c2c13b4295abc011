"""One step of all games, as one kernel call on each thread."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacnet.gym.episodes import (
    Chunk,
    EpisodeConfig,
    IntArray,
    StepResults,
    allocate_results,
    make_step_kernel,
)
from pacnet.gym.observers import Observer
from pacnet.gym.thread_pool import StepThreadPool, split_games
from pacnet.kernels.kernel_list import KernelList
from pacnet.sensors.custom import raise_pending_sensor_error

#: A chunk's games are stepped and then observed, so their states should fit in the CPU's cache.
_MAX_CHUNK_GAMES = 512


def _split_into_chunks(config: EpisodeConfig, observer: Observer, rows: slice) -> list[Chunk]:
    """Return the chunks of one thread's `rows` of the games. They share the thread's workspace."""
    observer_args = observer.make_kernel_args()
    chunks = []
    for start in range(rows.start, rows.stop, _MAX_CHUNK_GAMES):
        stop = min(start + _MAX_CHUNK_GAMES, rows.stop)
        chunk_config = config._replace(
            first_row=start, states=config.states[start:stop], pellets=config.pellets[start:stop]
        )
        chunks.append(Chunk(chunk_config, observer_args))
    return chunks


def _add_sensor_check(step_chunks: Callable[..., int]) -> Callable[..., int]:
    """Wrap `step_chunks` to raise a custom sensor's error, which is local to each thread."""

    def step_and_check(*args: Any) -> int:
        done_count = step_chunks(*args)
        raise_pending_sensor_error()
        return done_count

    return step_and_check


class BatchStepper:
    """Steps all games of an environment and writes their observations.

    Args:
        groups: The games and the observer of their maze. There is either one group for all games,
            or one group per game.
        thread_count: The number of threads that share a step, including the calling thread.
        has_custom_sensors: Whether the observations include sensors that can fail.
    """

    def __init__(
        self,
        groups: Sequence[tuple[EpisodeConfig, Observer]],
        thread_count: int,
        has_custom_sensors: bool,
    ) -> None:
        config, observer = groups[0]
        chunks: list[Chunk] = []
        #: Each thread's start and stop index in the chunks.
        self._chunk_ranges: list[tuple[int, int]] = []
        for rows in split_games(len(groups) * len(config.states), thread_count):
            start = len(chunks)
            if len(groups) == 1:
                chunks += _split_into_chunks(config, observer, rows)
            else:
                chunks += [self._make_game_chunk(*group) for group in groups[rows]]
            self._chunk_ranges.append((start, len(chunks)))
        self._chunks = KernelList(chunks)

        self._step_chunks = make_step_kernel(observer.kernel)
        # Step no games, so that the kernel compiles on this thread, where Ctrl-C can interrupt it.
        no_actions = np.empty(0, np.int64)
        no_observations = np.empty((0, 0), observer.space.dtype)
        self._step_chunks(
            self._chunks, no_actions, allocate_results(0), no_observations, True, (0, 0)
        )
        if has_custom_sensors:
            self._step_chunks = _add_sensor_check(self._step_chunks)
        self._pool = StepThreadPool(thread_count) if thread_count > 1 else None

    @staticmethod
    def _make_game_chunk(config: EpisodeConfig, observer: Observer) -> Chunk:
        return Chunk(config, observer.make_kernel_args())

    def replace_group(self, game_index: int, config: EpisodeConfig, observer: Observer) -> None:
        """Replace the group of one game, which has moved to another maze."""
        self._chunks[game_index] = self._make_game_chunk(config, observer)

    def step(
        self, actions: IntArray, results: StepResults, observations: NDArray[Any], full_write: bool
    ) -> int:
        """Step every game.

        Args:
            actions: An action for each game.
            results: The arrays that receive the rewards, flags and `info` values.
            observations: The array that receives one flat observation per game.
            full_write: False if `observations` holds those of the previous step.

        Returns:
            The number of episodes that ended. If an action is out of range, the result is negative
            and no game has moved.

        Raises:
            PacnetError: If a custom sensor failed.
        """
        if self._pool is None:
            return self._step_chunks(
                self._chunks, actions, results, observations, full_write, self._chunk_ranges[0]
            )
        step_range = partial(
            self._step_chunks, self._chunks, actions, results, observations, full_write
        )
        return sum(self._pool.map(step_range, self._chunk_ranges))

    def close(self) -> None:
        """Stop the worker threads."""
        if self._pool is not None:
            self._pool.shutdown()
