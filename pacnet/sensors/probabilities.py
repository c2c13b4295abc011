"""The `peril` sensor: the probability of capture by Berkeley's ghosts, from the capture table."""

import math

from pacnet.engine.capture_table import QUANTIZATION_SCALE, CaptureTable
from pacnet.engine.ghosts import get_board_config
from pacnet.engine.state import STOP, Flags, Record
from pacnet.kernels.jit import inline, noinline, to_int64
from pacnet.sensors.distances import Distances, is_dangerous

# The probabilities that decide a game are a few percent, so the sensor magnifies them.
_SENSOR_GAIN = 4.0
_ABSENT_GHOST_NODE = 0


@inline
def _get_ghost_node(
    maze: Record,
    distance: Distances,
    table: CaptureTable,
    game: Record,
    ghost_index: int,
    tile: int,
) -> int:
    """Return the node of `table` that represents a ghost after Pac-Man's move onto `tile`."""
    if ghost_index >= maze.ghosts:
        return _ABSENT_GHOST_NODE
    ghost = game.ghosts[ghost_index]
    ghost_tile = maze.tiles[ghost.tile].next[ghost.heading if ghost.progress else STOP]
    if is_dangerous(get_board_config(maze, game), ghost, distance[tile, ghost_tile]):
        return to_int64(table.nodes[ghost_tile, ghost.heading])
    if distance[tile, ghost_tile] <= 1:  # It is eaten, and is dangerous again at its start.
        return to_int64(table.nodes[maze.ghost_starts[ghost_index], STOP])
    return _ABSENT_GHOST_NODE


@inline
def _can_reach_power_pellet_first(
    maze: Record, distance: Distances, game: Record, pellets: Flags, tile: int
) -> bool:
    """Return whether Pac-Man, from `tile`, reaches a power pellet before any dangerous ghost."""
    for power_tile in range(maze.power_tiles):
        is_first = pellets[power_tile] != 0
        for index in range(maze.ghosts):
            ghost = game.ghosts[index]
            ghost_moves = max(distance[power_tile, ghost.tile], ghost.scared)
            is_first &= ghost_moves > distance[power_tile, tile]
        if is_first:
            return True
    return False


@noinline
def read_capture_probability(
    maze: Record, distance: Distances, table: CaptureTable, game: Record, pellets: Flags, tile: int
) -> float:
    """Return the `peril` sensor for a move onto `tile`, from the sum over all pairs of ghosts."""
    probability = 0.0
    # With fewer than two ghosts, absent ghosts complete the one pair.
    for first_index in range(max(maze.ghosts - 1, 1)):
        first_node = _get_ghost_node(maze, distance, table, game, first_index, tile)
        for second_index in range(first_index + 1, max(maze.ghosts, 2)):
            second_node = _get_ghost_node(maze, distance, table, game, second_index, tile)
            quantized_sqrt = table.sqrt_probabilities[tile, first_node, second_node]
            probability += (quantized_sqrt * (1 / QUANTIZATION_SCALE)) ** 2
    if probability and _can_reach_power_pellet_first(maze, distance, game, pellets, tile):
        return 0.0
    return _SENSOR_GAIN * math.sqrt(min(probability, 1.0))
