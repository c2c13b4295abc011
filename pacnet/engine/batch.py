"""The state arrays of many games on one maze, which Python code starts, steps and copies."""

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pacnet.engine.batch_validation import validate_state_arrays
from pacnet.engine.maze import Maze
from pacnet.engine.maze_dtypes import ALL_DIRECTIONS
from pacnet.engine.reset import reset_game
from pacnet.engine.reward import step_with_reward
from pacnet.engine.state import GAME, PLAYING, STOP, Flags, Records
from pacnet.errors import PacnetError
from pacnet.kernels.jit import bind_signature, kernel

_NO_TRACE = np.empty(0, GAME)
# [direction mask, direction]: whether the mask contains the direction.
_MASK_BITS: NDArray[np.bool_] = np.arange(ALL_DIRECTIONS + 1)[:, None] >> np.arange(4) & 1 == 1


@kernel
def _reset_games(mazes: Records, states: Records, pellets: Flags) -> None:
    for index in range(len(states)):
        reset_game(mazes[0], states[index], pellets[index])


@bind_signature
@kernel
def _step_games(
    mazes: Records,
    states: Records,
    pellets: Flags,
    actions: NDArray[np.int64],
    rewards: NDArray[np.float64],
    trace: Records,
) -> None:
    death_cost = np.float64(mazes[0].prices.death)
    for index in range(len(states)):
        game = states[index]
        game_pellets = pellets[index]
        for move in range(actions.shape[1]):
            if game.ending == PLAYING:
                if move < len(trace):
                    trace[move] = game
                action = actions[index, move]
                rewards[index] += step_with_reward(mazes[0], game, game_pellets, action, death_cost)


def convert_actions(actions: Any, game_count: int) -> NDArray[np.int64]:
    """Return user-supplied `actions` as an array of shape [`game_count`].

    Raises:
        PacnetError: If `actions` is not one integer from 0 to 4 for each game.
    """
    try:
        array = np.array(actions, ndmin=1)
    except ValueError:  # a ragged sequence
        array = np.array([None])
    if array.dtype.kind not in "iu":
        actual = reprlib.repr(actions) if array.size == 1 else f"values of type {array.dtype}"
    elif array.shape != (game_count,):
        noun = "game" if game_count == 1 else "games"
        actual = f"an array of shape {np.shape(actions)} for {game_count:,} {noun}"
    else:
        is_invalid = array.astype(np.uint64) > STOP  # negative values wrap to large ones
        if not np.count_nonzero(is_invalid):
            return array.astype(np.int64)
        actual = str(array[is_invalid][0])
    raise PacnetError(
        f"each game needs one action (0 up, 1 left, 2 down, 3 right, 4 stop), not {actual}"
    )


def copy_states(states: Records, indices: Any) -> Records:
    """Return a copy of `states[indices]`, with at least one dimension.

    It copies raw bytes, because NumPy copies records field by field, which is many times slower.
    """
    raw_states = np.ascontiguousarray(states).view(f"V{states.itemsize}")
    return np.array(raw_states[indices], ndmin=1).view(states.dtype)


def join_states(parts: Sequence[Records]) -> Records:
    """Return the concatenation of arrays of `GAME`. Like `copy_states`, it copies raw bytes."""
    raw_parts = [np.ascontiguousarray(part).view(f"V{GAME.itemsize}") for part in parts]
    return np.concatenate(raw_parts).view(GAME)


def get_legal_mask(maze: Maze, states: Records) -> NDArray[np.bool_]:
    """Return whether each direction is open to Pac-Man, of shape [state, direction]."""
    legal_mask: NDArray[np.bool_] = _MASK_BITS.take(maze.tiles["exits"][states["tile"]], axis=0)
    return legal_mask


@dataclass
class StateBatch:
    """The complete states of games on one maze.

    Attributes:
        maze: The compiled level and rules.
        states: One `GAME` record for each game.
        pellets: 1 where a tile has a pellet, of shape [game, `maze.pellet_width`].
    """

    maze: Maze
    states: Records
    pellets: Flags

    @staticmethod
    def start_games(maze: Maze, rng_keys: ArrayLike, boards: ArrayLike = 1) -> StateBatch:
        """Return a batch of new games.

        Args:
            maze: The compiled level and rules.
            rng_keys: One unsigned 64-bit RNG key for each game.
            boards: The first board of all games, or of each.

        Raises:
            PacnetError: If a board is not an integer from 1 to `maze.rules.last_board`.
        """
        keys = np.array(rng_keys, np.uint64, ndmin=1)
        boards = np.asarray(boards)
        last_board = maze.rules.last_board
        if not (boards.dtype.kind in "iu" and 1 <= boards.min() <= boards.max() <= last_board):
            raise PacnetError(f"a game starts on a board from 1 to {last_board}")
        states = np.zeros(len(keys), GAME)
        states["rng_key"] = keys
        states["board"] = boards
        pellets = np.zeros((len(keys), maze.pellet_width), np.uint8)
        _reset_games(maze.array, states, pellets)
        return StateBatch(maze, states, pellets)

    def __len__(self) -> int:
        return len(self.states)

    def copy_games(self, indices: Any = slice(None)) -> StateBatch:
        """Return a batch with copies of some games, including their RNG keys.

        Args:
            indices: An integer, slice, integer array or Boolean mask. The default is all games.
        """
        pellets = np.array(self.pellets[indices], ndmin=2)
        return StateBatch(self.maze, copy_states(self.states, indices), pellets)

    def validate_states(self) -> None:
        """Check that `states` and `pellets` are safe to pass to a kernel.

        Raises:
            PacnetError: If an array has the wrong dtype or shape, or a field is out of range.
        """
        validate_state_arrays(self.maze, self.states, self.pellets)

    def get_legal_mask(self) -> NDArray[np.bool_]:
        """Return whether each direction is open to Pac-Man, of shape [game, direction]."""
        return get_legal_mask(self.maze, self.states)

    def step(self, actions: ArrayLike) -> NDArray[np.float64]:
        """Play one move in each game that has not ended.

        Args:
            actions: One action from 0 to 4 for each game.

        Returns:
            The shaped reward of each game, which is 0 for one that had ended.

        Raises:
            PacnetError: If `actions` or the state arrays are invalid.
        """
        action_array = convert_actions(actions, len(self))
        self.validate_states()
        return self.step_unchecked(action_array[:, None])

    def step_unchecked(self, actions: ArrayLike, trace: Records = _NO_TRACE) -> NDArray[np.float64]:
        """Play a sequence of moves in each game, without validating the actions or the states.

        Args:
            actions: The actions, of shape [game, move]. A game ignores those after its end.
            trace: For a batch of one game, an array that receives the state before each move.

        Returns:
            The sum of the shaped rewards of each game.
        """
        rewards = np.zeros(len(self))
        action_array = np.ascontiguousarray(actions, np.int64)
        _step_games(self.maze.array, self.states, self.pellets, action_array, rewards, trace)
        return rewards
