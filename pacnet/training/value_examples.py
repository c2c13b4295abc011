"""Examples for a value function: the afterstate of each move made, with its λ-return."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.arena import Arena
from pacnet.engine.batch import StateBatch
from pacnet.engine.maze_dtypes import MASK_DIRECTIONS, MASK_SIZE
from pacnet.engine.rng import draw_random_bits
from pacnet.engine.state import PLAYING, STALLED, Flags, Record, Records, make_record_dtype
from pacnet.kernels.jit import inline, kernel
from pacnet.nn.arrays import Float32Array, IndexArray
from pacnet.nn.sparse import SparseRows
from pacnet.recordings.trajectories import Trajectories
from pacnet.rollout.action_selection import EXPLORATION_STREAM
from pacnet.rollout.action_values import (
    ONE_STEP_VALUES,
    ValueWorkspace,
    compute_one_step_values,
    compute_reward,
    create_value_workspace,
    play_move,
)
from pacnet.rollout.value_function import ValueFunction
from pacnet.sensors.afterstate import MAX_ACTIVE_FEATURES
from pacnet.training.returns import compute_advantages

_TRACE_DECAY = 0.8
# In real time, an episode ends with a death but its board goes on, for up to this many lives.
_LIVES_PER_BOARD = 10
_MIN_MOVES_PER_GAME = 32  # enough games are started for this mean length
_TRANSITION = make_record_dtype(
    ("reward", np.float64),
    ("selected_value", np.float64),
    ("best_value", np.float64),
    ("output", np.float64),  # the network's part of `selected_value`, in its own unit
    ("is_terminal", np.bool_),
    ("is_truncated", np.bool_),
)


class ValueExamples(NamedTuple):
    """One row for each move. A move whose afterstate is terminal has no active feature."""

    inputs: SparseRows
    targets: Float32Array

    @staticmethod
    def concatenate(parts: Sequence[ValueExamples]) -> ValueExamples:
        """Join `parts`, in order."""
        inputs = SparseRows.concatenate([part.inputs for part in parts])
        return ValueExamples(inputs, np.concatenate([part.targets for part in parts]))


@inline
def _sample_softmax(game: Record, values: NDArray[np.float64], temperature: float) -> int:
    """Sample an index from the softmax of `values`, as the maximum after adding Gumbel noise."""
    best_index = 0
    best_value = -math.inf
    for index in range(len(values)):
        bits = draw_random_bits(game, EXPLORATION_STREAM, 4 * game.moves + index)
        noise = -math.log(-math.log((bits + 0.5) / 2**32))
        if values[index] + temperature * noise > best_value:
            best_index = index
            best_value = values[index] + temperature * noise
    return best_index


@inline
def _store_prediction(
    workspace: ValueWorkspace,
    row: int,
    best_row: int,
    transitions: Records,
    inputs: SparseRows,
    move_index: int,
) -> None:
    """Store the features and the values of the legal direction `row` as move `move_index`."""
    start = inputs.starts[move_index]
    for index in range(workspace.feature_counts[row]):
        inputs.indices[start + index] = workspace.features[row, index]
    inputs.starts[move_index + 1] = start + workspace.feature_counts[row]
    transition = transitions[move_index]
    transition.selected_value = workspace.values[ONE_STEP_VALUES, row]
    transition.best_value = workspace.values[ONE_STEP_VALUES, best_row]
    transition.output = workspace.activations[row, workspace.layers[-1].output_offset]


@kernel
def _play_boards(
    mazes: Records,
    workspace: ValueWorkspace,
    states: Records,
    pellet_rows: Flags,
    temperature: float,
    transitions: Records,
    inputs: SparseRows,
) -> int:
    """Play one board of each game, until `transitions` is full. Return the number of moves."""
    maze = mazes[0]
    move_count = 0
    for index in range(len(states)):
        game = states[index]
        pellets = pellet_rows[index]
        while game.ending == PLAYING and not game.cleared and move_count < len(transitions):
            exits = maze.tiles[game.tile].exits
            best_row = compute_one_step_values(maze, workspace, game, pellets)
            values = workspace.values[ONE_STEP_VALUES, : MASK_SIZE[exits]]
            row = _sample_softmax(game, values, temperature)
            _store_prediction(workspace, row, best_row, transitions, inputs, move_count)
            transition = transitions[move_count]
            transition.reward, transition.is_terminal = play_move(
                maze, workspace.reward, game, pellets, MASK_DIRECTIONS[exits, row], False
            )
            move_count += 1
    return move_count


@kernel
def _evaluate_moves(
    mazes: Records,
    workspace: ValueWorkspace,
    states: Records,
    pellet_rows: Flags,
    rows: IndexArray,
    transitions: Records,
    inputs: SparseRows,
) -> None:
    """Store the prediction for legal direction `rows[i]` in each of `states`."""
    for index in range(len(states)):
        best_row = compute_one_step_values(mazes[0], workspace, states[index], pellet_rows[index])
        _store_prediction(workspace, rows[index], best_row, transitions, inputs, index)


def _allocate_buffers(move_count: int) -> tuple[Records, SparseRows]:
    indices = np.empty(move_count * MAX_ACTIVE_FEATURES, np.uint32)
    return np.zeros(move_count, _TRANSITION), SparseRows(
        indices, np.zeros(move_count + 1, np.int64)
    )


def _build_examples(
    value_function: ValueFunction, transitions: Records, inputs: SparseRows
) -> ValueExamples:
    advantages = compute_advantages(
        rewards=transitions["reward"],
        selected_values=transitions["selected_value"],
        best_values=transitions["best_value"],
        is_terminal=transitions["is_terminal"],
        is_truncated=transitions["is_truncated"],
        discount=value_function.reward.discount,
        trace_decay=_TRACE_DECAY,
    )
    targets = transitions["output"] + advantages / value_function.reward.output_scale
    starts = inputs.starts[: len(transitions) + 1]
    return ValueExamples(
        SparseRows(inputs.indices[: starts[-1]], starts), targets.astype(np.float32)
    )


def collect_value_examples(
    value_function: ValueFunction,
    arena: Arena,
    *,
    level_index: int,
    move_count: int,
    temperature: float,
    rng: np.random.Generator,
) -> ValueExamples:
    """Play at most `move_count` moves of random boards, and return an example for each.

    Args:
        value_function: Selects the moves, and bootstraps their returns.
        arena: The levels and rules.
        level_index: Selects one of the levels, in rotation.
        move_count: The number of moves to play.
        temperature: Of the softmax over the action values, in points.
        rng: The source of the boards and of the games' keys.
    """
    maze = arena.get_maze(level_index, int(rng.integers(1 << 62)))
    game_count = math.ceil(move_count / _MIN_MOVES_PER_GAME)
    keys = rng.integers(1 << 63, size=game_count, dtype=np.uint64)
    boards = rng.integers(1, arena.rules.last_board + 1, size=game_count)
    games = StateBatch.start_games(maze, keys, boards)
    games.states["lives"] = _LIVES_PER_BOARD
    transitions, inputs = _allocate_buffers(move_count)
    workspace = create_value_workspace(value_function, maze)
    played_count = _play_boards(
        maze.array, workspace, games.states, games.pellets, temperature, transitions, inputs
    )
    return _build_examples(value_function, transitions[:played_count], inputs)


def build_recorded_examples(
    value_function: ValueFunction, game: Trajectories, move_indices: IndexArray
) -> ValueExamples:
    """Return an example for each of the ascending `move_indices` of one recorded `game`.

    Pac-Man must have changed tile in each of these moves.
    """
    games = game.reconstruct_games(move_indices)
    directions = game.directions()[move_indices]
    rows = games.get_legal_mask().cumsum(axis=1)[np.arange(len(games)), directions] - 1
    transitions, inputs = _allocate_buffers(len(games))
    workspace = create_value_workspace(value_function, game.maze)
    _evaluate_moves(
        game.maze.array, workspace, games.states, games.pellets, rows, transitions, inputs
    )
    before = games.states
    after = {
        name: game.get_next_values(name)[move_indices]
        for name in ("score", "deaths", "cleared", "hunger", "ending")
    }
    has_failed = (after["deaths"] != before["deaths"]) | (after["ending"] == STALLED)
    has_cleared = after["cleared"] != before["cleared"]
    transitions["reward"] = compute_reward(
        value_function.reward,
        points=after["score"] - before["score"],
        has_failed=has_failed,
        has_cleared=has_cleared,
        hunger_fraction=after["hunger"] / game.maze.record.stall_normalizer,
    )
    transitions["is_terminal"] = has_failed | has_cleared | (after["ending"] != PLAYING)
    transitions["is_truncated"] = np.roll(move_indices, -1) != move_indices + 1
    return _build_examples(value_function, transitions, inputs)
