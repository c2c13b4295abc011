"""Action values inside a kernel: each move's reward plus the value of its afterstate.

An *afterstate* is a copy of the game after a candidate move and before its random outcomes. In a
game of turns, only Pac-Man has moved. Otherwise the ghosts have also made their most likely moves.
The copy has no access to the real game's random numbers.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.batch import StateBatch
from pacnet.engine.berkeley import move_pacman
from pacnet.engine.maze import Maze
from pacnet.engine.maze_dtypes import MASK_DIRECTIONS, MASK_SIZE, UNREACHABLE
from pacnet.engine.state import GAME, PLAYING, STALLED, STOP, Flags, Record, Records
from pacnet.engine.step import step_game
from pacnet.kernels.jit import inline, kernel, noinline
from pacnet.kernels.simd import VECTOR_WIDTH, allocate_aligned, load, store
from pacnet.nn.arrays import Float32Array, IndexArray
from pacnet.nn.forward import run_forward_pass
from pacnet.nn.layout import LayerTable
from pacnet.nn.sparse import run_sparse_layer
from pacnet.rollout.value_function import ValueFunction, ValueReward
from pacnet.sensors.afterstate import MAX_ACTIVE_FEATURES, Distances, TileFeatures, encode_state

#: The look-ahead plays this many rollouts of this many moves for each direction.
_ROLLOUT_COUNT = 32
_ROLLOUT_MOVES = 12
# The slots of `ValueWorkspace.states`.
_AFTERSTATE, _ROLLOUT = range(2)
# The rows of `ValueWorkspace.values`.
ONE_STEP_VALUES, SEARCH_VALUES = range(2)


class ValueWorkspace(NamedTuple):
    """A `ValueFunction` on one maze, in the form that kernels take, with one thread's scratch."""

    reward: ValueReward
    tile_features: TileFeatures
    distances: Distances
    embeddings: Float32Array
    layers: LayerTable
    dense_weights: Float32Array
    activations: Float32Array  # [legal direction, neuron]
    features: NDArray[np.uint32]  # [legal direction, active feature]
    feature_counts: IndexArray  # [legal direction]; 0 if the afterstate ends the episode
    values: NDArray[np.float64]  # [one step or search, legal direction]
    states: Records
    pellets: Flags
    uses_search: bool


def create_value_workspace(
    value_function: ValueFunction, maze: Maze, lookahead: bool = False
) -> ValueWorkspace:
    """Prepare `value_function` for `maze`. With `lookahead`, rollouts refine its values."""
    dense = value_function.network.dense
    return ValueWorkspace(
        reward=value_function.reward,
        tile_features=value_function.get_tile_features(maze),
        distances=maze.tables.distance,
        embeddings=value_function.network.embeddings,
        layers=dense.layout.layers,
        dense_weights=dense.layout.pack_weights(dense.weights),
        activations=dense.layout.allocate_activations(),
        features=allocate_aligned((STOP, MAX_ACTIVE_FEATURES), np.uint32),
        feature_counts=allocate_aligned(STOP, np.int64),
        values=allocate_aligned((2, STOP), np.float64),
        states=allocate_aligned(2, GAME),
        pellets=allocate_aligned((2, maze.pellet_width), np.uint8),
        uses_search=lookahead,
    )


@inline
def _copy_game(workspace: ValueWorkspace, slot: int, game: Record, pellets: Flags) -> Record:
    workspace.states[slot] = game
    for tile in range(0, len(pellets), VECTOR_WIDTH):
        store(workspace.pellets, slot * len(pellets) + tile, load(pellets, tile))
    return workspace.states[slot]


def compute_reward(
    reward: ValueReward, points: Any, has_failed: Any, has_cleared: Any, hunger_fraction: Any
) -> Any:
    """Return the reward of one move, or of arrays of moves. A failure is a death or a stall."""
    terminal_reward = reward.clear_bonus * has_cleared - reward.death_penalty * has_failed
    return points + terminal_reward - reward.hunger_penalty * np.minimum(hunger_fraction, 1.0)


_compute_reward_in_kernel = inline(compute_reward)


@inline
def play_move(
    maze: Record, reward: ValueReward, game: Record, pellets: Flags, direction: int, is_half: bool
) -> tuple[float, bool]:
    """Step `game`, or with `is_half` only Pac-Man. Return the reward and if the episode ended."""
    score = game.score
    deaths = game.deaths
    cleared = game.cleared
    if is_half:
        game.hunger += 1
        move_pacman(maze, game, pellets, direction)
    else:
        step_game(maze, game, pellets, direction)
    has_failed = game.deaths != deaths or game.ending == STALLED
    has_cleared = game.cleared != cleared
    hunger_fraction = game.hunger / maze.stall_normalizer
    value = _compute_reward_in_kernel(
        reward, game.score - score, has_failed, has_cleared, hunger_fraction
    )
    return value, has_failed or has_cleared or game.ending != PLAYING


@noinline
def compute_one_step_values(
    maze: Record, workspace: ValueWorkspace, game: Record, pellets: Flags
) -> int:
    """Fill `values[ONE_STEP_VALUES]` for the legal directions. Return the row of the highest."""
    exits = maze.tiles[game.tile].exits
    reward = workspace.reward
    values = workspace.values[ONE_STEP_VALUES]
    after_pellets = workspace.pellets[_AFTERSTATE]
    for row in range(MASK_SIZE[exits]):
        afterstate = _copy_game(workspace, _AFTERSTATE, game, pellets)
        afterstate.deterministic = 1
        afterstate.rng_key = 0
        direction = MASK_DIRECTIONS[exits, row]
        values[row], is_terminal = play_move(
            maze, reward, afterstate, after_pellets, direction, maze.turns != 0
        )
        features = workspace.features[row]
        feature_count = 0
        if not is_terminal:
            feature_count, pellet_distance = encode_state(
                maze,
                workspace.distances,
                workspace.tile_features,
                afterstate,
                after_pellets,
                features,
            )
            values[row] -= reward.distance_prior * (pellet_distance % UNREACHABLE)
        workspace.feature_counts[row] = feature_count
        run_sparse_layer(workspace.embeddings, features[:feature_count], workspace.activations, row)

    row_count = MASK_SIZE[exits]
    run_forward_pass(workspace.layers, workspace.dense_weights, workspace.activations, row_count)
    output_column = workspace.layers[-1].output_offset
    best_row = 0
    for row in range(row_count):
        if workspace.feature_counts[row]:
            values[row] += reward.output_scale * workspace.activations[row, output_column]
        if values[row] > values[best_row]:
            best_row = row
    return best_row


@inline
def _run_rollout(
    maze: Record, workspace: ValueWorkspace, game: Record, pellets: Flags, direction: int
) -> float:
    """Play `direction` and then greedily, in place. Return the rewards plus the last value."""
    total = 0.0
    weight = 1.0
    for _ in range(_ROLLOUT_MOVES):
        reward, is_terminal = play_move(maze, workspace.reward, game, pellets, direction, False)
        total += weight * reward
        if is_terminal:
            return total
        weight *= workspace.reward.discount
        best_row = compute_one_step_values(maze, workspace, game, pellets)
        direction = MASK_DIRECTIONS[maze.tiles[game.tile].exits, best_row] + 0
    return float(total + weight * workspace.values[ONE_STEP_VALUES, best_row])


@noinline
def compute_action_values(
    maze: Record, workspace: ValueWorkspace, game: Record, pellets: Flags
) -> int:
    """Compute the value of each legal direction. Return the row of `values` that holds them."""
    if not workspace.uses_search:
        compute_one_step_values(maze, workspace, game, pellets)
        return ONE_STEP_VALUES
    exits = maze.tiles[game.tile].exits
    for row in range(MASK_SIZE[exits]):
        total = 0.0
        for index in range(_ROLLOUT_COUNT):
            copy = _copy_game(workspace, _ROLLOUT, game, pellets)
            # All directions share these keys (common random numbers). The real key is discarded.
            copy.rng_key = game.moves * _ROLLOUT_COUNT + index
            direction = MASK_DIRECTIONS[exits, row] + 0
            total += _run_rollout(maze, workspace, copy, workspace.pellets[_ROLLOUT], direction)
        workspace.values[SEARCH_VALUES, row] = total / _ROLLOUT_COUNT
    return SEARCH_VALUES


@kernel
def _predict_all(
    mazes: Records, workspace: ValueWorkspace, states: Records, pellets: Flags, out: Float32Array
) -> None:
    for index in range(len(states)):
        source = compute_action_values(mazes[0], workspace, states[index], pellets[index])
        exits = mazes[0].tiles[states[index].tile].exits
        for row in range(MASK_SIZE[exits]):
            out[index, MASK_DIRECTIONS[exits, row]] = workspace.values[source, row]


def predict_action_values(
    value_function: ValueFunction, games: StateBatch, lookahead: bool = False
) -> Float32Array:
    """Return the values [game, direction] of `games`, with NaN for a wall."""
    games.validate_states()
    workspace = create_value_workspace(value_function, games.maze, lookahead)
    values = np.full((len(games), STOP), np.nan, np.float32)
    _predict_all(games.maze.array, workspace, games.states, games.pellets, values)
    return values
