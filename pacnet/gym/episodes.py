"""Games as episodes: the kernels that reset and step them for both environments."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.level import PACMAN
from pacnet.engine.maze import Maze
from pacnet.engine.reset import reset_game
from pacnet.engine.reward import step_with_reward
from pacnet.engine.rng import draw_random_bits
from pacnet.engine.state import PLAYING, STALLED, STOP, Flags, Record, Records
from pacnet.engine.step import step_game_inline
from pacnet.kernels.jit import bind_signature, inline, kernel, noinline
from pacnet.kernels.kernel_list import KernelList

type BoolArray = NDArray[np.bool_]
type IntArray = NDArray[np.int64]

ACTION_COUNT = STOP + 1
NO_STEP_LIMIT = 2**31 - 1
#: The action mask for each 4-bit set of a tile's exits. The last action, stop, is always legal.
ACTION_MASKS = np.array(
    [[exits >> direction & 1 for direction in range(4)] + [1] for exits in range(16)], np.int8
)
_EPISODE_KEY_STREAM = 13
_START_TILE_STREAM = 14
_MIN_GHOST_DISTANCE = 5  # In moves, from every ghost to a random start.


class EpisodeConfig(NamedTuple):
    """Consecutive games on one maze, and how their episodes start, are rewarded and end."""

    first_row: int  # The first game's row in the actions and in `StepResults`.
    mazes: Records  # One maze record.
    states: Records
    pellets: Flags
    board: int
    start_tiles: IntArray  # Pac-Man's start is drawn from these. If empty, it is the level's.
    is_reward_shaped: bool
    max_steps: int


class Chunk(NamedTuple):
    """Games that one thread steps and then observes."""

    config: EpisodeConfig
    observer_args: tuple[Any, ...]  # From `Observer.make_kernel_args`.


class StepResults(NamedTuple):
    """The outputs of a step other than the observations, with one row per game."""

    rewards: NDArray[np.float64]
    terminated: BoolArray
    truncated: BoolArray
    action_masks: NDArray[np.int8]  # [game, action]
    scores: IntArray
    lives: IntArray
    boards: IntArray


def allocate_result_block(game_count: int, step_count: int) -> Iterator[StepResults]:
    """Allocate uninitialized results for `step_count` steps, and iterate over them.

    Taking rows from one block costs a third as much as allocating arrays for each step.
    """
    shape = step_count, game_count
    block = StepResults(
        rewards=np.empty(shape, np.float64),
        terminated=np.empty(shape, np.bool_),
        truncated=np.empty(shape, np.bool_),
        action_masks=np.empty((*shape, ACTION_COUNT), np.int8),
        scores=np.empty(shape, np.int64),
        lives=np.empty(shape, np.int64),
        boards=np.empty(shape, np.int64),
    )
    return map(StepResults, *block, strict=True)


def allocate_results(game_count: int) -> StepResults:
    """Allocate the results of one step, filled with zeros."""
    uninitialized = next(allocate_result_block(game_count, step_count=1))
    return StepResults._make(map(np.zeros_like, uninitialized))


@lru_cache(maxsize=128)
def find_random_start_tiles(maze: Maze) -> IntArray:
    """Return the level's start tile, and every reachable tile that is not near a ghost's start."""
    level = maze.level
    rules = maze.rules
    (start,) = level.find_positions(PACMAN)
    positions = set(level.compute_distances(start, rules.wraps, doors=not rules.house))
    for ghost_start in level.get_ghost_starts()[: rules.ghosts]:
        distances = level.compute_distances(ghost_start, rules.wraps, doors=True)
        positions -= {
            position for position, distance in distances.items() if distance < _MIN_GHOST_DISTANCE
        }
    return np.array(sorted(maze.index[position] for position in positions | {start}), np.int64)


@noinline
def _reset_episode(config: EpisodeConfig, game: Record, pellets: Flags) -> None:
    """Start a game's next episode.

    Its RNG key is derived from the previous key, so an autoreset needs no call into Python.
    """
    high_bits = draw_random_bits(game, _EPISODE_KEY_STREAM, 0)
    low_bits = draw_random_bits(game, _EPISODE_KEY_STREAM, 1)
    game.rng_key = (high_bits << 31) ^ low_bits  # 63 bits: only evaluation keys use the top bit.
    game.board = config.board
    game.deterministic = 0
    reset_game(config.mazes[0], game, pellets)
    if len(config.start_tiles):
        # This scales 32 random bits to a uniform index.
        start_index = draw_random_bits(game, _START_TILE_STREAM, 0) * len(config.start_tiles) >> 32
        game.tile = config.start_tiles[start_index]
        game.heading = STOP


@inline
def _write_info(maze: Record, game: Record, row: np.uint32, results: StepResults) -> None:
    exits = maze.tiles[game.tile].exits
    for action in range(ACTION_COUNT):
        results.action_masks[row, action] = ACTION_MASKS[exits, action]
    results.scores[row] = game.score
    results.lives[row] = game.lives
    results.boards[row] = game.board


@bind_signature
@kernel
def reset_episodes(config: EpisodeConfig, reset_mask: BoolArray, results: StepResults) -> None:
    """Start the next episode of the games in `reset_mask`, and write their `info` values."""
    for index in range(len(config.states)):
        row = np.uint32(config.first_row + index)
        if reset_mask[row]:
            _reset_episode(config, config.states[index], config.pellets[index])
            _write_info(config.mazes[0], config.states[index], row, results)


@inline
def _has_invalid_action(actions: IntArray) -> bool:
    """Return whether any action is outside 0 to `STOP`."""
    is_invalid = False
    for index in range(len(actions)):
        # Branch-free form of `if not 0 <= action <= STOP: return True`, which vectorizes.
        is_invalid |= (actions[index] < 0) | (actions[index] > STOP)
    return is_invalid


@kernel  # Unlike `noinline`, this is cached on disk, so all observers share one compilation.
def _step_episodes(config: EpisodeConfig, actions: IntArray, results: StepResults) -> int:
    """Step each game, or reset it if its episode had ended. Return how many episodes end now."""
    maze = config.mazes[0]
    done_count = 0
    for index in range(len(config.states)):
        row = np.uint32(config.first_row + index)  # Numba skips wraparound for unsigned indices.
        game = config.states[index]
        pellets = config.pellets[index]
        reward = 0.0
        if game.ending != PLAYING or game.moves >= config.max_steps:
            _reset_episode(config, game, pellets)
        elif config.is_reward_shaped:
            death_cost = np.float64(maze.prices.death)
            reward = step_with_reward(maze, game, pellets, actions[row], death_cost)
        else:
            previous_score = game.score
            step_game_inline(maze, game, pellets, actions[row])
            reward = game.score - previous_score
        # Endings below `STALLED` are a win or a loss. The others are time limits.
        terminated = PLAYING < game.ending < STALLED
        truncated = game.ending >= STALLED or game.moves >= config.max_steps
        results.rewards[row] = reward
        results.terminated[row] = terminated
        results.truncated[row] = truncated
        _write_info(maze, game, row, results)
        done_count += terminated | truncated
    return done_count


@cache
def make_step_kernel(write_observations: Callable[..., None]) -> Callable[..., int]:
    """Return a kernel that validates the actions, and then steps and observes a range of chunks.

    Args:
        write_observations: The `Observer.kernel` of all chunks.

    Returns:
        A kernel that returns the number of episodes that ended, or -1 if an action is invalid.
    """

    def step_chunks(
        chunks: KernelList[Chunk],
        actions: IntArray,
        results: StepResults,
        observations: NDArray[Any],
        full_write: bool,
        chunk_range: tuple[int, int],
    ) -> int:
        # Each thread checks the actions of all threads, so that either all games move or none does.
        if _has_invalid_action(actions):
            return -1
        done_count = 0
        for chunk_index in range(*chunk_range):
            config, observer_args = chunks[chunk_index]
            done_count += _step_episodes(config, actions, results)
            out = observations[config.first_row : config.first_row + len(config.states)]
            write_observations(*observer_args, config.states, config.pellets, out, full_write)
        return done_count

    # The disk cache identifies a kernel by its name and signature, and ignores its closure.
    step_chunks.__name__ = f"step_and_{write_observations.__name__}"
    return bind_signature(kernel(step_chunks))
