"""The capture table, compared with an expectimax search over positions."""

from functools import cache

import pytest

from pacnet.engine.capture_table import HORIZON_MOVES
from pacnet.sensors.reader import read_sensors
from tests.helpers.drawn_mazes import DIRECTION_OFFSETS, DrawnGame, build_maze, play_random_games

LOOPS = "#########\n#P......#\n#.##.##.#\n#...G..G#\n####.####\n#########"


def read_capture_probabilities(games):
    return (read_sensors(games, ["peril"])[..., 0] / 4) ** 2


def list_neighbors(maze, position):
    """Return the position and direction of each adjacent open tile."""
    row, column = position
    adjacent = [(row + down, column + right) for down, right in DIRECTION_OFFSETS]
    return [(tile, direction) for direction, tile in enumerate(adjacent) if tile in maze.index]


def list_ghost_moves(maze, ghost, pacman):
    """Return each next (position, heading) of `ghost`, with its probability."""
    position, heading = ghost
    neighbors = list_neighbors(maze, position)
    moves = [move for move in neighbors if move[1] != heading ^ 2] or neighbors
    distances = [abs(row - pacman[0]) + abs(column - pacman[1]) for (row, column), _ in moves]
    chase_probability = 0.8 if maze.rules.ghost_kind == "directional" else 0
    random_weight = (1 - chase_probability) / len(moves)
    chase_weight = chase_probability / distances.count(min(distances))
    return [
        (move, random_weight + (chase_weight if distance == min(distances) else 0))
        for move, distance in zip(moves, distances, strict=True)
    ]


def make_expectimax(maze):
    """Return a function for the probability of a capture after Pac-Man enters a tile."""

    @cache
    def compute_capture_probability(pacman, first_ghost, second_ghost, move_count):
        if pacman in (first_ghost[0], second_ghost[0]):
            return 1
        return sum(
            first_weight * second_weight * evade_ghosts(pacman, first, second, move_count - 1)
            for first, first_weight in list_ghost_moves(maze, first_ghost, pacman)
            for second, second_weight in list_ghost_moves(maze, second_ghost, pacman)
        )

    def evade_ghosts(pacman, first_ghost, second_ghost, move_count):
        if pacman in (first_ghost[0], second_ghost[0]):
            return 1
        if move_count == 0:
            return 0
        return min(
            compute_capture_probability(neighbor, first_ghost, second_ghost, move_count)
            for neighbor, _ in list_neighbors(maze, pacman)
        )

    return compute_capture_probability


@pytest.mark.parametrize("kind", ["random", "directional"])
def test_capture_table_matches_expectimax(kind):
    maze = build_maze(LOOPS, "berkeley", ghost_kind=kind)
    compute_capture_probability = make_expectimax(maze)
    uncertain_count = 0
    for moves in (0, 2, 5):
        games = play_random_games(maze, 20, moves)
        for state, actual in zip(games.states, read_capture_probabilities(games), strict=True):
            first, second = (
                (tuple(maze.positions[ghost.tile]), ghost.heading) for ghost in state.ghosts[:2]
            )
            for neighbor, direction in list_neighbors(maze, maze.positions[state.tile]):
                expected = compute_capture_probability(neighbor, first, second, HORIZON_MOVES)
                assert actual[direction] == pytest.approx(expected, abs=0.005)
                uncertain_count += 0.02 < actual[direction] < 0.98
    assert uncertain_count > 10


def test_single_ghost_captures_only_in_dead_end():
    assert read_capture_probabilities(DrawnGame("#.. P   G#", "berkeley").games)[
        0, [1, 3]
    ] == pytest.approx(1)
    assert not read_capture_probabilities(
        DrawnGame("#####\n#P..#\n#.#.#\n#..G#\n#####", "berkeley").games
    ).any()


def test_reachable_power_pellet_prevents_capture():
    assert read_capture_probabilities(DrawnGame("#.o  P  G#", "berkeley").games)[
        0, [1, 3]
    ] == pytest.approx(0)
    assert read_capture_probabilities(DrawnGame("#.   P  Go#", "berkeley").games)[
        0, [1, 3]
    ] == pytest.approx(1)


def test_frightened_ghost_counts_from_its_start_tile():
    game = DrawnGame("#. Po    G#", "berkeley").play("R")
    game.ghosts[0].progress = 0
    game.place_ghost(0, (0, 6), "L")
    assert read_capture_probabilities(game.games)[0, [1, 3]] == pytest.approx([0, 1])


@pytest.mark.parametrize(("level", "rules"), [(LOOPS, "arcade"), ("classic", "berkeley")])
def test_peril_sensor_is_zero_without_table(level, rules):
    assert not read_capture_probabilities(play_random_games(build_maze(level, rules), 50, 8)).any()
