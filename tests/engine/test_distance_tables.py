"""The distance tables, compared with Dijkstra's algorithm."""

import heapq

import pytest

from pacnet.engine.maze_dtypes import MAX_JUNCTION_DISTANCE, UNREACHABLE
from tests.helpers.drawn_mazes import DIRECTION_OFFSETS, UNUSUAL_MAZES, build_maze

NAMES = ("two doors", "long corridor", "walled-in ghosts", "one column", "dead ends")
MAZES = {"classic": "classic", "crossroads": "crossroads"} | {
    name: UNUSUAL_MAZES[name] for name in NAMES
}


def iter_neighbors(level, position, blocked_symbols):
    rows, columns = level.shape
    for direction, (down, right) in enumerate(DIRECTION_OFFSETS):
        neighbor = (position[0] + down) % rows, (position[1] + right) % columns
        if neighbor != position and level.get_symbol(neighbor) not in blocked_symbols:
            yield direction, neighbor


def run_dijkstra(start, get_edges):
    costs = {}
    heap = [(0, start)]
    while heap:
        cost, node = heapq.heappop(heap)
        if node not in costs:
            costs[node] = cost
            for edge_cost, other in get_edges(node):
                heapq.heappush(heap, (cost + edge_cost, other))
    return costs


def compute_distances(level, start, blocked_symbols):
    return run_dijkstra(
        start,
        lambda position: (
            (1, neighbor) for _, neighbor in iter_neighbors(level, position, blocked_symbols)
        ),
    )


@pytest.mark.parametrize("drawing", MAZES.values(), ids=MAZES)
def test_distance_table_avoids_paths_through_house(drawing):
    maze = build_maze(drawing)
    level = maze.level
    distance = maze.tables.distance
    floor = compute_distances(level, level.find_positions("P")[0], "#-")
    for start in list(floor)[:: 1 + len(floor) // 40]:
        moves = compute_distances(level, start, "#") | compute_distances(level, start, "#-")
        expected = [moves.get(position, UNREACHABLE) for position in maze.index]
        assert distance[maze.index[start], : len(expected)].tolist() == expected
        assert distance[: len(expected), maze.index[start]].tolist() == expected


@pytest.mark.parametrize("is_ghost", [False, True], ids=["pacman", "ghost"])
@pytest.mark.parametrize("name", ["classic", "labyrinth"])
def test_junction_tables_count_moves_without_reversal(name, is_ghost):
    maze = build_maze(name)
    level = maze.level
    table = maze.tables.ghost_to_junction if is_ghost else maze.tables.pacman_to_junction
    floor = compute_distances(level, level.find_positions("P")[0], "#-")
    junctions = [
        tile
        for tile in maze.index
        if tile in floor and len(list(iter_neighbors(level, tile, "#-"))) > 2
    ]

    def get_edges(node):
        position, exit_direction = node
        neighbor = dict(iter_neighbors(level, position, "#-"))[exit_direction]
        forward = [
            direction
            for direction, _ in iter_neighbors(level, neighbor, "#-")
            if direction != exit_direction ^ 2
        ]
        if is_ghost and level.get_symbol(neighbor) in "^:":
            forward = [direction for direction in forward if direction != 0]
        edge_cost = 2 if is_ghost and level.get_symbol(position) == "T" else 1
        return ((edge_cost, (neighbor, direction)) for direction in forward or [exit_direction ^ 2])

    for start in list(floor)[::13]:
        for direction, _ in iter_neighbors(level, start, "#-"):
            costs = run_dijkstra((start, direction), get_edges)
            expected = [
                min(
                    MAX_JUNCTION_DISTANCE,
                    *(
                        costs.get((junction, exit_direction), UNREACHABLE)
                        for exit_direction in range(4)
                    ),
                )
                for junction in junctions
            ]
            assert table[maze.index[start], direction, : len(junctions)].tolist() == expected


def test_house_tiles_are_not_junctions():
    ring = ["#########", "#P......#", "#.##-##.#", *["#.#   #.#"] * 3, "#.#####.#", "#.......#"]
    maze = build_maze("\n".join([*ring, "#" * 9]))
    assert (maze.tables.pacman_to_junction < MAX_JUNCTION_DISTANCE).any()
