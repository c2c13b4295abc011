"""The risk search, against brute force on an independent model of the game."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest

from pacnet.engine.ghost_decision import compute_direction_probability, unpack_ghost_decision
from pacnet.engine.state import DOWN, LEFT, RIGHT, STOP, UP
from pacnet.kernels.jit import kernel
from pacnet.sensors.reader import read_sensors
from tests.helpers.drawn_mazes import DrawnGame
from tests.helpers.risk_search import (
    CENTER,
    DEAD_END,
    OPEN_POSITIONS,
    SEARCH_DEPTH,
    TREE_MAZE,
    GhostState,
    create_dead_end_game,
    disable_pruning,
    place_actors,
    shift_position,
)

#: Every move has the same duration, in which a ghost advances exactly one tile.
UNIFORM_SPEED_RULES = {
    "corner_gain": 0,
    "schedule": [[]],
    "eyes": False,
    "revive_seconds": 600,
    "boards.elroy_dots": 0,
    "boards.pac_speed": 80,
    "boards.powered_speed": 80,
    "boards.ghost_speed": 80,
    "boards.blue_speed": 80,
}
CENTRAL_POSITIONS = sorted(
    (row, column)
    for row, column in OPEN_POSITIONS
    if abs(row - CENTER[0]) + abs(column - CENTER[1]) <= 4
)


@pytest.fixture(autouse=True)
def exhaustive_search(monkeypatch):
    disable_pruning(monkeypatch)


@cache
def list_directions(position, heading=None):
    """List the legal directions. With a `heading`, omit its reverse unless that is the only one."""
    legal = [each for each in range(4) if shift_position(position, each) in OPEN_POSITIONS]
    return [direction for direction in legal if direction ^ 2 != heading] or legal


def compute_rotation_probabilities(directions):
    """A frightened arcade ghost draws one of four directions, and rotates it until it is legal."""
    counts = Counter()
    for first in range(4):
        clockwise = [(first - turn) % 4 for turn in range(4)]
        counts[next(direction for direction in clockwise if direction in directions)] += 1
    return {direction: count / 4 for direction, count in counts.items()}


@dataclass(frozen=True)
class ReferenceModel:
    """The rules as docs/rules.md states them."""

    is_turn_based: bool
    ghost_tiles_per_move: int
    randomness: float
    frightened_policy: str
    can_reverse_in_corridor: bool

    def compute_direction_probabilities(self, ghost, pacman, pacman_heading):
        directions = list_directions(ghost.position, ghost.heading)
        is_frightened = ghost.frightened_moves > 0
        if is_frightened and self.frightened_policy == "usual":
            return compute_rotation_probabilities(directions)
        if ghost.kind == "random" or (is_frightened and self.frightened_policy == "random"):
            return dict.fromkeys(directions, 1 / len(directions))
        target = pacman
        if ghost.kind == "pinky":
            target = shift_position(pacman, pacman_heading, 4)
            if pacman_heading == UP:
                target = shift_position(target, LEFT, 4)
        is_directional = ghost.kind == "directional"
        exponent = 1 if is_directional else 2
        distances = {}
        for direction in directions:
            row, column = shift_position(ghost.position, direction)
            distances[direction] = (
                abs(row - target[0]) ** exponent + abs(column - target[1]) ** exponent
            )
        best_distance = max(distances.values()) if is_frightened else min(distances.values())
        best = [direction for direction in directions if distances[direction] == best_distance]
        if not is_directional:
            best = best[:1]
        randomness = 0.2 if is_directional else self.randomness
        return {
            each: randomness / len(directions) + (1 - randomness) * (each in best) / len(best)
            for each in directions
        }

    def list_ghost_outcomes(self, ghost, pacman, pacman_heading, tile_count):
        """List (probability, the ghost or None if it is eaten) for each outcome without a death."""
        if ghost.position == pacman:
            return [(1, None)] if ghost.frightened_moves else []
        if tile_count == 0:
            return [(1, ghost)]
        if not self.is_turn_based:  # It selects its exit as it enters a tile.
            ghost = ghost._replace(position=shift_position(ghost.position, ghost.heading))
        outcomes = []
        probabilities = self.compute_direction_probabilities(ghost, pacman, pacman_heading)
        for direction, probability in probabilities.items():
            moved = ghost._replace(heading=direction)
            if self.is_turn_based:
                moved = moved._replace(position=shift_position(ghost.position, direction))
            remaining = self.list_ghost_outcomes(moved, pacman, pacman_heading, tile_count - 1)
            outcomes += [(probability * later, final) for later, final in remaining]
        return outcomes

    @cache  # noqa: B019
    def compute_risk(self, pacman, direction, ghosts, depth):
        pacman = shift_position(pacman, direction)
        joint_outcomes = [(1, ())]
        for ghost in ghosts:
            if ghost.position != pacman:
                ghost = ghost._replace(frightened_moves=max(ghost.frightened_moves - 1, 0))
            outcomes = self.list_ghost_outcomes(ghost, pacman, direction, self.ghost_tiles_per_move)
            joint_outcomes = [
                (joint_probability * probability, (*others, moved) if moved else others)
                for joint_probability, others in joint_outcomes
                for probability, moved in outcomes
            ]
        return 1 - sum(
            probability * (1 - self.compute_min_risk(pacman, direction, next_ghosts, depth - 1))
            for probability, next_ghosts in joint_outcomes
        )

    def compute_min_risk(self, pacman, heading, ghosts, depth):
        if depth == 0:
            return 0.0
        can_reverse = self.can_reverse_in_corridor or len(list_directions(pacman)) > 2
        min_risk = 1.0
        for direction in list_directions(pacman, None if can_reverse else heading):
            if min_risk > 1e-12:
                min_risk = min(min_risk, self.compute_risk(pacman, direction, ghosts, depth))
        return min_risk


def read_risks(game):
    """Return the risk of each direction, by inverting the sensor's 16 * sqrt(risk)."""
    return (read_sensors(game.games, ["risk"])[0, :, 0].astype(float) / 16) ** 2


def find_inward_direction(position):
    return min(
        list_directions(position),
        key=lambda direction: np.ptp([shift_position(position, direction), CENTER], 0).sum(),
    )


@pytest.mark.parametrize(
    ("rule_set", "kinds", "ghost_tiles_per_move", "frightened_policy"),
    [
        ("berkeley", ("random", "random"), 1, None),
        ("berkeley", ("directional", "directional"), 1, None),
        ("arcade", ("blinky", "pinky"), 1, None),
        ("arcade", ("random", "directional"), 1, None),
        ("arcade", ("blinky", "random"), 2, None),  # Each may decide twice in one move.
        ("arcade", ("blinky", "blinky"), 1, "usual"),
        ("arcade", ("blinky", "blinky"), 1, "random"),
        ("arcade", ("directional", "directional"), 1, "flee"),
    ],
    ids=str,
)
def test_risk_matches_brute_force(rule_set, kinds, ghost_tiles_per_move, frightened_policy):
    """The search reverses in a corridor only after a discrepancy. So its risk lies between those
    of models that always and never allow a reversal, and these two are mostly equal.
    """
    rules = {"ghost_kind": kinds, "randomness": 0.25, "when_blue": frightened_policy or "usual"}
    if rule_set == "arcade":
        rules |= UNIFORM_SPEED_RULES | {"own_speed": 100 * ghost_tiles_per_move}
    game = DrawnGame(TREE_MAZE, rule_set, **rules).skip_to_chase()
    rng = np.random.default_rng(0)
    models = [
        ReferenceModel(
            is_turn_based=rule_set == "berkeley",
            ghost_tiles_per_move=ghost_tiles_per_move,
            randomness=0.25,
            frightened_policy=frightened_policy,
            can_reverse_in_corridor=can_reverse,
        )
        for can_reverse in (True, False)
    ]
    exact_risks = set()
    for trial in range(30):
        indices = rng.choice(len(CENTRAL_POSITIONS), 3, replace=False)
        pacman, *ghost_positions = (CENTRAL_POSITIONS[index] for index in indices)
        # Outside the dead end, a fast ghost may catch Pac-Man just beyond the search depth.
        if trial % 3 or ghost_tiles_per_move > 1:
            pacman = DEAD_END[rng.integers(1, len(DEAD_END))]
        frightened_moves = int(rng.integers(2, 5)) if frightened_policy else 0
        ghosts = tuple(
            GhostState(kind, position, find_inward_direction(position), frightened_moves)
            for kind, position in zip(kinds, ghost_positions, strict=True)
        )
        place_actors(game, pacman, ghosts)
        risks = read_risks(game)
        for direction in list_directions(pacman):
            low, high = (
                model.compute_risk(pacman, direction, ghosts, SEARCH_DEPTH) for model in models
            )
            assert low - 1e-4 < risks[direction] < high + 1e-4, (pacman, direction, ghosts)
            if high - low < 1e-9:
                exact_risks.add(round(low, 4))
    assert len(exact_risks - {0, 1}) >= 3


@pytest.mark.parametrize(("kind", "expected"), [("random", 1 / 2), ("directional", 0.8 + 0.2 / 2)])
def test_risk_is_probability_that_ghost_enters_dead_end(kind, expected):
    values = read_sensors(create_dead_end_game(ghost_kind=kind).games, ["risk"])[0, :, 0]
    assert values == pytest.approx([0, 0, 16 * expected**0.5, 0], rel=1e-4)


def test_risk_sensor_decreases_before_stall():
    game = create_dead_end_game(stall_moves=250)
    risks = []
    for fraction in (0, 0.1, 0.6, 0.9):
        game.state.hunger = fraction * game.maze.record.stall_moves
        risks.append(read_risks(game)[DOWN])
    assert risks[1] == pytest.approx(risks[0], rel=0.01)
    assert risks[1] > 2 * risks[2] > 4 * risks[3] > 0


@kernel
def fill_decision_probabilities(mazes, packed_decision, out):
    decision = unpack_ghost_decision(packed_decision)
    for direction in range(4):
        if decision.choices >> direction & 1:
            out[direction] = compute_direction_probability(
                mazes[0], decision.choices, decision.distribution, direction
            )


CROSSING = "#########\n#### ####\n#### ##P#\n# 1     #\n#### ##.#\n#########"


@pytest.mark.parametrize("u_turns", [0, 0.3])
@pytest.mark.parametrize("frightened_policy", [None, "usual", "random", "flee", "chase"])
@pytest.mark.parametrize("kind", ["blinky", "line", "manhattan", "path", "directional", "random"])
def test_decision_probabilities_match_sampled_frequencies(kind, frightened_policy, u_turns):
    sample_count = 10_000
    rules = {"ghost_kind": kind, "when_blue": frightened_policy or "usual", "u_turns": u_turns}
    game = DrawnGame(CROSSING, randomness=0.3, **UNIFORM_SPEED_RULES, **rules).skip_to_chase()
    place_actors(game, (2, 7), [GhostState(kind, (3, 3), RIGHT, 9 if frightened_policy else 0)])
    games = game.games.copy_games(np.zeros(1 + sample_count, int))
    games.states["rng_key"] = np.arange(len(games))
    games.states["deterministic"][0] = 1  # Game 0 logs its decision, and the others sample it.
    games.step([STOP] * len(games))
    assert games.states["decision_count"][0] == 1
    expected = np.zeros(4)
    fill_decision_probabilities(game.maze.array, int(games.states["decision_log"][0, 0]), expected)
    frequencies = np.bincount(games.states["ghosts"]["plan"][1:, 0], minlength=4) / sample_count
    assert frequencies == pytest.approx(expected, abs=0.02)
    assert expected.sum() == pytest.approx(1)
