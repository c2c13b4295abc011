"""Compiles the rules of ghost behavior into the maze record."""

from pacnet.engine.level import Position
from pacnet.engine.maze_dtypes import (
    CHASE_POLICY,
    FLEE_POLICY,
    LINE,
    MANHATTAN,
    PATH,
    PROBABILITY_SCALE,
    RANDOM_POLICY,
    ROTATE_POLICY,
)
from pacnet.engine.rules import ARCADE_KINDS, FIXED_RANDOMNESS, Rules, expand_per_ghost
from pacnet.engine.state import PERSONALITY_MASK, SECOND_TICKS, Record

# By ghost kind. The other kinds use MANHATTAN.
_TARGETING_MODES = {
    **{kind: personality for personality, kind in enumerate(ARCADE_KINDS)},
    "line": LINE,
    "path": PATH,
}
# By the value of `Rules.when_blue`. The policy for "usual" depends on the ghost's kind.
_FRIGHTENED_POLICIES = {"random": RANDOM_POLICY, "flee": FLEE_POLICY, "chase": CHASE_POLICY}
_CORNER_SIGNS = [(-1, -1), (-1, 1), (1, 1), (1, -1)]  # (row, column), clockwise from the top left


def fill_ghost_configs(maze: Record, rules: Rules, floor_tiles: dict[Position, int]) -> None:
    """Fill `maze.ghost_configs` and the fields of `maze` that apply to all ghosts.

    Args:
        maze: A `MAZE` record whose `rows` and `columns` are set.
        rules: The rules to compile.
        floor_tiles: The tile index of each position that Pac-Man can reach.
    """
    row_count = int(maze.rows)
    column_count = int(maze.columns)
    # By personality. As in the arcade, the targets lie outside the maze.
    scatter_targets = [
        (-3, column_count - 3),
        (-3, 2),
        (row_count, column_count - 1),
        (row_count, 0),
    ]
    randomness = expand_per_ghost(rules.randomness)
    policy_names = expand_per_ghost(rules.when_blue)
    release_seconds = expand_per_ghost(rules.release_seconds or 0)
    for index, kind in enumerate(rules.get_ghost_kinds()):
        targeting_mode = _TARGETING_MODES.get(kind, MANHATTAN)
        if kind in ARCADE_KINDS:
            default_policy = ROTATE_POLICY
            personality = targeting_mode
        else:
            default_policy = FLEE_POLICY
            personality = index & PERSONALITY_MASK
        probability = FIXED_RANDOMNESS.get(kind, randomness[index])
        config = maze.ghost_configs[index]
        config["targeting_mode"] = targeting_mode
        config["random_move_probability"] = round(probability * PROBABILITY_SCALE)
        config["frightened_policy"] = _FRIGHTENED_POLICIES.get(policy_names[index], default_policy)
        config["scatters"] = not (rules.turns or kind in FIXED_RANDOMNESS)
        config["scatter_target"] = scatter_targets[personality]
        config["release_ticks"] = round(release_seconds[index] * SECOND_TICKS)

    maze.u_turns = round(rules.u_turns * PROBABILITY_SCALE)
    maze.trip_ticks = round(rules.trip_seconds * SECOND_TICKS) if rules.trip_moves else 0
    maze.timed_release = bool(rules.release_seconds)
    maze.revive_ticks = round(rules.revive_seconds * SECOND_TICKS)
    for corner, (row_sign, column_sign) in enumerate(_CORNER_SIGNS):
        _, maze.corner_tiles[corner] = max(
            (row * row_sign + column * column_sign, tile)
            for (row, column), tile in floor_tiles.items()
        )
