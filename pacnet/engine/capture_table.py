"""The exact probability that two turn-based ghosts catch a Pac-Man who only evades them.

Such ghosts choose at random at every junction, so one simulated path says little about them. But
they have no timers, and on a small maze dynamic programming can cover every state of three actors.
A ghost's *node* is its tile and heading. Node 0 stands for an absent ghost.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.ghost_decision import compute_direction_probability
from pacnet.engine.ghosts import find_manhattan_directions
from pacnet.engine.maze_dtypes import MANHATTAN, MASK_DIRECTIONS, MASK_SIZE
from pacnet.engine.state import REVERSE_BIT, STOP, Flags, Record, Records
from pacnet.kernels.jit import inline, kernel

type Probabilities = NDArray[np.float32]
type Nodes = NDArray[np.uint16]

QUANTIZATION_SCALE = 255
HORIZON_MOVES = 20  # that Pac-Man must survive
MAX_TABLE_ENTRIES = 12_000_000  # about 130 tiles of corridors, which take a second to compute


class CaptureTable(NamedTuple):
    """The probabilities of a capture within `HORIZON_MOVES`.

    Attributes:
        nodes: A ghost's node, of shape [tile, heading].
        sqrt_probabilities: The square roots of the probabilities, out of `QUANTIZATION_SCALE`, of
            shape [the tile that Pac-Man enters, node, node].
    """

    nodes: Nodes
    sqrt_probabilities: Flags


EMPTY_CAPTURE_TABLE = CaptureTable(
    nodes=np.zeros((0, STOP + 1), np.uint16), sqrt_probabilities=np.zeros((0, 1, 1), np.uint8)
)


@inline
def _average_over_ghost_move(
    maze: Record,
    nodes: Nodes,
    node_states: Nodes,
    pacman_tile: int,
    survival_after: Probabilities,
    survival_before: Probabilities,
) -> None:
    """Fill `survival_before` with the expectation of `survival_after` over one ghost's move.

    Both have shape [node of the moving ghost, node of the other ghost]. `node_states` is the
    inverse of `nodes`: each node's tile and heading.
    """
    for node in range(len(node_states)):
        tile_index = node_states[node, 0]
        row = survival_before[node]
        for other_node in range(len(row)):
            row[other_node] = 0 if node else survival_after[0, other_node]
        tile = maze.tiles[tile_index]
        can_move = node != 0 and tile_index != pacman_tile
        choices = tile.forward_mask[node_states[node, 1]] if can_move else 0
        preferred_mask = find_manhattan_directions(maze, tile, pacman_tile, choices)
        for choice in range(MASK_SIZE[choices]):
            direction = MASK_DIRECTIONS[choices, choice]
            probability = compute_direction_probability(maze, choices, preferred_mask, direction)
            # A move onto Pac-Man's tile adds nothing to the probability of survival.
            weight = np.float32(probability * (tile.next[direction] != pacman_tile))
            next_row = survival_after[nodes[tile.next[direction], direction]]
            for other_node in range(len(row)):
                row[other_node] += weight * next_row[other_node]


@kernel
def _extend_horizon(
    mazes: Records,
    nodes: Nodes,
    node_states: Nodes,
    survival: Probabilities,
    extended_survival: Probabilities,
    scratch: Probabilities,
) -> None:
    """Given the probabilities of surviving n moves, fill `extended_survival` for n + 1 moves."""
    maze = mazes[0]
    best = scratch[0]
    after_one_ghost = scratch[1]
    for pacman_tile in range(len(survival)):
        # Pac-Man takes the exit with the highest probability of survival.
        tile = maze.tiles[pacman_tile]
        for choice in range(MASK_SIZE[tile.exits]):
            candidate = survival[tile.next[MASK_DIRECTIONS[tile.exits, choice]]]
            for node in range(len(node_states)):
                best_row = best[node]
                candidate_row = candidate[node]
                for other_node in range(len(best_row)):
                    best_so_far = best_row[other_node] if choice else np.float32(0)
                    best_row[other_node] = max(best_so_far, candidate_row[other_node])
        # Average over one ghost's move, transpose, and average over the other's.
        _average_over_ghost_move(maze, nodes, node_states, pacman_tile, best, after_one_ghost)
        for node in range(len(node_states)):
            for other_node in range(len(node_states)):
                best[node, other_node] = after_one_ghost[other_node, node]
        _average_over_ghost_move(
            maze, nodes, node_states, pacman_tile, best, extended_survival[pacman_tile]
        )


def _has_supported_ghosts(maze: Record) -> bool:
    """Return whether all ghosts target by MANHATTAN, with equal randomness and no U-turns."""
    configs = maze.ghost_configs[: maze.ghosts]
    return (
        all(configs["targeting_mode"] == MANHATTAN)
        and len(set(configs["random_move_probability"])) == 1
        and not maze.u_turns
    )


def build_capture_table(mazes: Records, tiles: Records) -> CaptureTable:
    """Return the table of a turn-based maze. It is empty if too large, or for other ghost kinds.

    Args:
        mazes: A one-element array of `MAZE`.
        tiles: Its `TILE` records, without padding.
    """
    maze = mazes[0]
    # [tile, heading]: a ghost can enter a tile from each exit, and has no heading on a start tile.
    is_node = tiles["exits"][:, None] >> (np.arange(STOP + 1) ^ REVERSE_BIT) & 1 == 1
    start_tiles = maze.ghost_starts[: maze.ghosts]
    is_node[start_tiles, STOP] = tiles["exits"][start_tiles] > 0
    node_states = np.vstack([(0, STOP), np.argwhere(is_node)]).astype(np.uint16, order="C")
    shape = len(tiles), len(node_states), len(node_states)
    if not _has_supported_ghosts(maze) or np.prod(shape, dtype=np.int64) > MAX_TABLE_ENTRIES:
        return EMPTY_CAPTURE_TABLE

    # A ghost that was placed with an impossible heading maps to another node of its tile.
    node_indices = is_node.cumsum().reshape(is_node.shape) * is_node
    fallback_indices = node_indices.max(axis=1, keepdims=True)
    nodes = np.where(is_node, node_indices, fallback_indices).astype(np.uint16)

    survival = np.ones(shape, np.float32)
    extended_survival = np.empty(shape, np.float32)
    scratch = np.zeros((2, *shape[1:]), np.float32)
    for _ in range(HORIZON_MOVES):
        _extend_horizon(mazes, nodes, node_states, survival, extended_survival, scratch)
        survival, extended_survival = extended_survival, survival  # swap the buffers
    sqrt_probabilities = np.rint(np.sqrt(np.abs(1 - survival)) * QUANTIZATION_SCALE)
    return CaptureTable(nodes, sqrt_probabilities.astype(np.uint8))
