"""Builds a maze's shortest-path tables."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pacnet.engine.maze_dtypes import (
    MASK_SIZE,
    MAX_JUNCTION_DISTANCE,
    MIN_JUNCTION_EXITS,
    UNREACHABLE,
    DistanceTables,
)
from pacnet.engine.state import STOP, Flags, Records
from pacnet.kernels.jit import kernel
from pacnet.kernels.simd import allocate_aligned, pad_to_vector_width

type Int16Array = NDArray[np.int16]

_JUNCTIONS_PER_CHUNK = 256  # bounds the memory of one search
# The territory sensors need targets even in a maze with fewer junctions than this. There, every
# `_EXTRA_JUNCTION_SPACING`-th tile also counts as a junction.
_MIN_JUNCTION_COUNT = 4
_EXTRA_JUNCTION_SPACING = 4


@kernel
def _relax_paths(
    edges: Int16Array,
    node_costs: Int16Array,
    sources: Int16Array,
    path_costs: Int16Array,
    queue: Int16Array,
) -> None:
    """Lower each row of `path_costs` to the minimum cost from that row of `sources`."""
    for row in range(len(sources)):
        best_costs = path_costs[row]
        head = 0
        tail = 0
        for source in sources[row]:
            best_costs[source] = 0
            queue[tail] = source
            tail += 1
        while head < tail:
            node = queue[head]
            head += 1
            cost = best_costs[node] + node_costs[node]
            for edge in range(4):
                neighbor = edges[node, edge]
                if cost < best_costs[neighbor]:
                    best_costs[neighbor] = cost
                    queue[tail] = neighbor
                    tail += 1


def _compute_path_costs(
    edges: ArrayLike, node_costs: Int16Array, sources: Int16Array, *, width: int, max_cost: int
) -> Int16Array:
    """Return the minimum path costs from each row of `sources`, of shape [row, `width`].

    Args:
        edges: Each node's four successors. A node without that many lists itself.
        node_costs: The cost of leaving each node.
        sources: The start nodes of each search, of shape [row, source].
        width: The result's row length, at least the number of nodes.
        max_cost: The cap on the costs, which is also the cost of an unreachable node.
    """
    path_costs = allocate_aligned((len(sources), width), np.int16)
    path_costs[:] = max_cost
    edges = np.ascontiguousarray(edges, np.int16)
    node_costs = np.ascontiguousarray(node_costs, np.int16)
    sources = np.ascontiguousarray(sources, np.int16)
    queue = np.empty(len(edges) * MAX_JUNCTION_DISTANCE + 4, np.int16)
    _relax_paths(edges, node_costs, sources, path_costs, queue)
    return path_costs


def _build_junction_table(
    tiles: Records, junctions: Int16Array, choice_masks: Flags, tile_costs: Int16Array
) -> Flags:
    """Return the path costs of shape [tile, first direction or STOP for any, junction].

    The search runs backwards from each junction, over the nodes `4 * tile + exit direction`.
    `choice_masks[tile, heading]` has the directions in which a path may continue.
    """
    tile_count = len(tiles)
    edges = np.repeat(np.arange(tile_count * 4), 4).reshape(tile_count, 4, 4)
    for heading in range(4):
        (origins,) = np.nonzero(tiles["exits"] >> heading & 1)
        arrivals = tiles["next"][origins, heading]
        for exit_direction in range(4):
            is_allowed = choice_masks[arrivals, heading] >> exit_direction & 1 == 1
            edges[arrivals[is_allowed], exit_direction, heading] = origins[is_allowed] * 4 + heading

    shape = tile_count, STOP + 1, pad_to_vector_width(len(junctions))
    table = np.full(shape, MAX_JUNCTION_DISTANCE, np.uint8)
    for start in range(0, len(junctions), _JUNCTIONS_PER_CHUNK):
        sources = junctions[start : start + _JUNCTIONS_PER_CHUNK, None] * 4 + np.arange(4)
        costs = _compute_path_costs(
            edges.reshape(-1, 4),
            np.repeat(tile_costs, 4),
            sources,
            width=tile_count * 4,
            max_cost=MAX_JUNCTION_DISTANCE,
        )
        chunk = costs.astype(np.uint8).T.reshape(tile_count, 4, -1)
        table[:, :STOP, start : start + len(costs)] = chunk
    table[:, STOP] = table[:, :STOP].min(axis=1)
    return table


def build_distance_tables(tiles: Records) -> DistanceTables:
    """Return the shortest-path tables for an array of `TILE` records."""
    tile_count = len(tiles)
    tile_indices = np.arange(tile_count, dtype=np.int16)
    unit_costs = np.ones(tile_count, np.int16)
    in_house = tiles["direction_to_exit"] != STOP

    # A path may start or end in the house, but not pass through one that has two doors. The search
    # therefore never leaves the house, and the paths out of it are filled in by symmetry.
    neighbors = tiles["next"][:, :STOP]
    edges = np.where(in_house[:, None] & ~in_house[neighbors], tile_indices[:, None], neighbors)
    distance = _compute_path_costs(
        edges,
        unit_costs,
        tile_indices[:, None],
        width=pad_to_vector_width(tile_count),
        max_cost=UNREACHABLE,
    )
    unpadded = distance[:, :tile_count]
    unpadded[in_house] = np.minimum(unpadded[in_house], unpadded.T[in_house])

    is_junction = (MASK_SIZE[tiles["exits"]] >= MIN_JUNCTION_EXITS) & ~in_house
    if is_junction.sum() < _MIN_JUNCTION_COUNT:
        is_extra = tile_indices % _EXTRA_JUNCTION_SPACING == 0
        is_junction |= is_extra & (tiles["exits"] > 0) & ~in_house
    junctions = tile_indices[is_junction]
    ghost_costs = unit_costs + tiles["tunnel"]
    return DistanceTables(
        distance=distance,
        pacman_to_junction=_build_junction_table(
            tiles, junctions, tiles["forward_mask"], unit_costs
        ),
        ghost_to_junction=_build_junction_table(
            tiles, junctions, tiles["allowed_mask"], ghost_costs
        ),
    )
