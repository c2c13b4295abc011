"""Seeded random mazes in the arcade's style: symmetric, with loops, a house and no dead ends.

The corridors are the edges of a lattice, some of which are removed at random. Only
`Random.random` is called, because its sequence is stable across Python versions.
"""

import random
from collections import Counter
from functools import lru_cache

from pacnet.engine.level import (
    DOOR,
    FRUIT,
    PACMAN,
    POWER,
    TUNNEL,
    WALL,
    Level,
    Position,
    parse_level,
)
from pacnet.errors import check_number

#: Two adjacent nodes of the lattice, in ascending order.
type Edge = tuple[Position, Position]

MAX_RANDOM_SHAPE = 31, 30  # the maximum rows and columns of a maze whose seed sets its size
_MIN_ROWS = 16
_MIN_COLUMNS = 18
_MAX_SIDE = 100
_NODE_SPACING = 3  # in tiles
_HOUSE_WIDTH = 3  # in edges
_MIN_DEGREE = 2  # a node with fewer edges is a dead end
_MIN_REMOVAL_PROBABILITY = 0.45
_REMOVAL_PROBABILITY_SPAN = 0.4
_MAX_TUNNELS = 2


def _draw_index(rng: random.Random, count: int) -> int:
    """Return a uniform integer from 0 to `count - 1`."""
    return int(rng.random() * count)


def _is_connected(edges: set[Edge], nodes: set[Position]) -> bool:
    queue = [min(nodes)]
    reached = set(queue)
    for node in queue:
        row, column = node
        neighbors = (row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)
        for neighbor in neighbors:
            if neighbor not in reached and (min(node, neighbor), max(node, neighbor)) in edges:
                reached.add(neighbor)
                queue.append(neighbor)
    return reached == nodes


def _list_house_edges(top: int, left: int) -> set[Edge]:
    """Return the edges around the ghost house, whose top left node is (`top`, `left`)."""
    right = left + _HOUSE_WIDTH
    horizontal = {
        ((row, column), (row, column + 1))
        for row in (top, top + 1)
        for column in range(left, right)
    }
    vertical = {((top, column), (top + 1, column)) for column in (left, right)}
    return horizontal | vertical


def _generate_edges(
    rng: random.Random, row_count: int, column_count: int, house_edges: set[Edge]
) -> set[Edge]:
    """Remove symmetric pairs of a full lattice's edges, keeping it connected without dead ends."""
    nodes = {(row, column) for row in range(row_count) for column in range(column_count)}
    edges = {
        ((row, column), neighbor)
        for row, column in nodes
        for neighbor in ((row + 1, column), (row, column + 1))
        if neighbor in nodes
    }
    house_nodes = {node for edge in house_edges for node in edge}
    edges -= {edge for edge in edges if set(edge) <= house_nodes} - house_edges
    degrees = Counter(node for edge in edges for node in edge)

    removal_probability = _MIN_REMOVAL_PROBABILITY + _REMOVAL_PROBABILITY_SPAN * rng.random()
    shuffled_edges = sorted(sorted(edges - house_edges), key=lambda _: rng.random())
    for edge in shuffled_edges:
        first, second = sorted((row, column_count - 1 - column) for row, column in edge)
        reflected_edge = first, second
        if edge > reflected_edge or edge not in edges:  # consider each pair once
            continue
        pair = {edge, reflected_edge}
        removed_degrees = Counter(node for removed_edge in pair for node in removed_edge)
        if any(degrees[node] - count < _MIN_DEGREE for node, count in removed_degrees.items()):
            continue
        if rng.random() < removal_probability and _is_connected(edges - pair, nodes):
            edges -= pair
            degrees.subtract(removed_degrees)
    return edges


def _draw_corridors(
    edges: set[Edge], house_edges: set[Edge], tile_rows: list[int], tile_columns: list[int]
) -> list[list[str]]:
    """Return a grid of walls with a corridor for each edge. Those of the house have no pellets.

    `tile_rows` and `tile_columns` map lattice coordinates to tile coordinates.
    """
    grid = [[WALL] * (tile_columns[-1] + 2) for _ in range(tile_rows[-1] + 2)]
    for edge in [*(edges - house_edges), *house_edges]:
        (first_row, first_column), (last_row, last_column) = edge
        for row in range(tile_rows[first_row], tile_rows[last_row] + 1):
            for column in range(tile_columns[first_column], tile_columns[last_column] + 1):
                grid[row][column] = " " if edge in house_edges else "."
    return grid


def _add_features(
    rng: random.Random, grid: list[list[str]], tile_rows: list[int], house_top: int
) -> None:
    """Add the ghost house, the fruit, Pac-Man, the power pellets and the tunnels to `grid`."""
    middle = len(grid[0]) // 2 - 1
    door_row = tile_rows[house_top] + 1
    grid[door_row - 1][middle] = "1"
    grid[door_row][middle : middle + 2] = DOOR * 2
    grid[door_row + 1][middle - 2 : middle + 4] = "3 2 4 "
    grid[door_row + 3][middle] = FRUIT

    rows_below_house = tile_rows[house_top + 2 :]
    grid[rows_below_house[_draw_index(rng, len(rows_below_house))]][middle - 1] = PACMAN
    upper_power_row = tile_rows[_draw_index(rng, 2)]
    lower_power_row = tile_rows[-1 - _draw_index(rng, 2)]
    for row in (upper_power_row, lower_power_row):
        grid[row][1] = POWER
        grid[row][-2] = POWER
    inner_rows = tile_rows[1:-1]
    for _ in range(_draw_index(rng, _MAX_TUNNELS + 1)):
        row = inner_rows[_draw_index(rng, len(inner_rows))]
        grid[row][0] = TUNNEL
        grid[row][-1] = TUNNEL


@lru_cache(maxsize=256)
def generate_level(seed: int, rows: int | None = None, columns: int | None = None) -> Level:
    """Generate a random maze. Equal arguments always give the same maze.

    Args:
        seed: An integer from 0 to 2**64.
        rows: The maximum height in tiles, from 16 to 100. By default, the seed sets it.
        columns: The maximum width in tiles, from 18 to 100. By default, the seed sets it.

    Returns:
        A level named `random:SEED`, with four ghosts and four power pellets.

    Raises:
        PacnetError: If an argument is out of range.
    """
    check_number("a maze's seed", seed, 0, 2**64)
    rng = random.Random(int(seed))
    # Both sizes are always drawn, so that the later draws do not depend on the arguments.
    node_row_count = 6 + _draw_index(rng, 5)
    node_column_count = 6 + 2 * _draw_index(rng, 3)  # even, for the symmetry
    if rows is not None:
        check_number("rows", rows, _MIN_ROWS, _MAX_SIDE)
        node_row_count = (rows - 1) // _NODE_SPACING
    if columns is not None:
        check_number("columns", columns, _MIN_COLUMNS, _MAX_SIDE)
        node_column_count = columns // _NODE_SPACING // 2 * 2

    house_top = (node_row_count - 2) // 2
    house_edges = _list_house_edges(house_top, left=node_column_count // 2 - 2)
    edges = _generate_edges(rng, node_row_count, node_column_count, house_edges)
    # The rows below `house_top` shift down by one tile, to make space for the house.
    tile_rows = [1 + _NODE_SPACING * row + (row > house_top) for row in range(node_row_count)]
    tile_columns = [1 + _NODE_SPACING * column for column in range(node_column_count)]
    grid = _draw_corridors(edges, house_edges, tile_rows, tile_columns)
    _add_features(rng, grid, tile_rows, house_top)
    return parse_level("\n".join(map("".join, grid)), f"random:{seed}")
