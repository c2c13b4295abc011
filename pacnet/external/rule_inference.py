"""Inferring the rules of an external game from the observed moves of its ghosts."""

from collections.abc import Collection
from typing import Any

from pacnet.engine.level import DOOR
from pacnet.engine.maze import Maze
from pacnet.engine.rules import FIELDS, TURN_BASED, Rules
from pacnet.engine.state import MAX_GHOSTS, SECOND_TICKS, STOP, TILE_PROGRESS
from pacnet.external.directions import OPPOSITE, has_direction, has_multiple_directions
from pacnet.external.observations import MAX_SCARED_MOVES, ActorObservation
from pacnet.external.speed_inference import SpeedSamples, merge_samples
from pacnet.external.state_estimator import StateEstimator
from pacnet.external.targeting_inference import (
    JunctionDecision,
    TargetingEstimator,
    find_nearest_value,
)
from pacnet.external.tracking import Track

_DEFAULT_PACMAN_SPEED = 80  # in percent; the ghosts' speeds are measured relative to Pac-Man's
_DEFAULT_FRIGHTENED_MOVES = 20
_PRIOR_FRIGHTENED_RATIO = 0.5  # of a frightened ghost's speed to Pac-Man's
#: A ghost gets an `own_speed` only if its speed differs from the pooled one by this fraction.
_MIN_SPEED_DEVIATION = 0.12
#: How far the speed ratio of a turn-based game may be from 1. A ghost that is eaten, or that
#: recovers between tiles, biases a small sample.
_TURN_BASED_SPEED_TOLERANCE = 0.22
_U_TURN_VALUES = (0, 0.05, 0.2, 0.45)
_U_TURN_PRIOR_DISTANCE = 20  # in tiles without a U-turn
_SUBTILE_CATCH_DISTANCE = 1.0  # for a game whose actors move between tiles
_ADJACENT_CATCH_DISTANCE = 1.1  # for a game on whole tiles whose ghosts seem to move first
#: The moves or decisions that are needed before an estimate replaces a value of the agent's rules.
_MIN_SAMPLES = 16

#: These replace the default rules. They turn off the arcade's details, which few games copy.
_ASSUMED_VALUES: dict[str, Any] = {
    "schedule": ((),),
    "release_seconds": (0,),
    "when_blue": "random",
    "corner_gain": 0,
    "pellet_frames": 0,
    "power_frames": 0,
    "revive_seconds": 0,
    "trip_moves": 0,
    "time_limit": 0,
    "fruit_speed": 0,
    "boards.elroy_dots": 0,
    "boards.pac_speed": _DEFAULT_PACMAN_SPEED,
    "boards.powered_speed": _DEFAULT_PACMAN_SPEED,
}
_MEASURED_FIELDS = (
    "ghost_kind",
    "randomness",
    "u_turns",
    "own_speed",
    "scared_moves",
    "eyes",
    "catch_distance",
    "boards.ghost_speed",
    "boards.blue_speed",
    "boards.tunnel_speed",
    "boards.blue_seconds",
)
#: For a fixed field, the assumed field that would disable it, and so keeps its initial value too.
_PREREQUISITES = {
    "trip_seconds": "trip_moves",
    "own_dots": "release_seconds",
    "shared_dots": "release_seconds",
    "idle_seconds": "release_seconds",
}
#: These keep their values even where the other rules leave them without effect.
_NEVER_RESET_FIELDS = ("lives", "last_board", "house")


def _clip_to_limits(name: str, value: float) -> Any:
    low, high = FIELDS[name].limits
    return min(max(value, low), high)


class RuleEstimator:
    """Accumulates statistics of the ghosts' moves, and estimates the rules that explain them.

    Args:
        initial_rules: Each of their fields holds until it is measured, unless they are the
            arcade's defaults, which say nothing about another game.
        fixed_fields: The names of the fields of `initial_rules` that are never inferred.

    Attributes:
        pacman_distance: The number of tiles that Pac-Man has moved.
        needs_refit: Whether an observation calls for new rules before the next scheduled refit.
    """

    def __init__(self, initial_rules: Rules, fixed_fields: Collection[str] = ()) -> None:
        self.pacman_distance = 0.0
        self.needs_refit = False

        self._initial_rules = initial_rules
        self._fixed_fields = set(fixed_fields)
        for name in fixed_fields:
            if name in _PREREQUISITES:
                self._fixed_fields.add(_PREREQUISITES[name])
            if FIELDS[name].prerequisite == TURN_BASED:
                self._fixed_fields.add("turns")
        changed_fields = initial_rules.get_changes().keys() - self._fixed_fields
        is_arcade = initial_rules.name == "arcade" and not initial_rules.turns
        has_defaults = changed_fields.isdisjoint([*_ASSUMED_VALUES, *_MEASURED_FIELDS])
        self._has_prior = not (is_arcade and has_defaults)

        self._targeting = TargetingEstimator()
        self._normal_speeds = [SpeedSamples() for _ in range(MAX_GHOSTS)]
        self._frightened_speed = SpeedSamples()
        self._tunnel_speed = SpeedSamples()
        self._dangerous_distance = 0.0  # the tiles that ghosts have moved while dangerous
        self._u_turn_count = 0
        self._ghost_count = 0  # the largest in any observation
        self._has_ghost_count = False
        self._frightened_moves = _DEFAULT_FRIGHTENED_MOVES
        self._has_frightened_duration = False
        self._has_subtile_motion = False
        self._has_eaten_ghost_mode = False
        self._is_ghost_adjacent = False  # whether a dangerous ghost is next to Pac-Man now
        self._catches_adjacent = False  # whether a life has ended in that situation
        self._allows_overlap = False  # whether Pac-Man has survived a ghost entering the tile left

    def record_ghost_count(self, ghost_count: int) -> None:
        self._has_ghost_count = True
        if ghost_count > self._ghost_count:
            self._ghost_count = ghost_count
            self.needs_refit = True

    def record_new_life(self) -> None:
        if self._is_ghost_adjacent and not self._catches_adjacent:
            self._catches_adjacent = True
            self.needs_refit = True
        self._is_ghost_adjacent = False

    def record_frightened_duration(self, move_count: float) -> None:
        """Record that a power pellet lasts for `move_count` moves of Pac-Man."""
        replaces_prior = self._has_prior and not self._has_frightened_duration
        if abs(move_count - self._frightened_moves) > 1 or replaces_prior:
            self._frightened_moves = min(round(move_count), MAX_SCARED_MOVES)
            self._has_frightened_duration = True
            self.needs_refit = True

    def record_step(
        self,
        estimator: StateEstimator,
        ghosts: list[ActorObservation],
        *,
        previous_pacman: Track,
        previous_ghosts: list[Track],
        is_idle: bool,
    ) -> None:
        """Record the movement between two consecutive observations of one life.

        Args:
            estimator: The state estimator, already updated with the second observation.
            ghosts: The ghosts in the second observation.
            previous_pacman: Pac-Man's location in the first observation.
            previous_ghosts: The ghosts' locations in the first observation.
            is_idle: Whether Pac-Man waited, in which case the step says nothing about speeds.
        """
        pacman = estimator.pacman_track
        assert pacman
        graph = estimator.graph
        if estimator.has_subtile_motion and not self._has_subtile_motion:
            self._has_subtile_motion = True
            self.needs_refit = True
        self.pacman_distance += pacman.distance_moved
        self._is_ghost_adjacent = False

        steps = zip(previous_ghosts, estimator.ghost_tracks, ghosts, strict=False)
        for index, (previous, current, ghost) in enumerate(steps):
            self._has_eaten_ghost_mode |= ghost.eyes
            was_roaming = previous.heading != STOP and not graph.is_in_ghost_house(previous.tile)
            if current.has_respawned or ghost.eyes or not was_roaming:
                continue
            if pacman.distance_moved or not is_idle:
                if ghost.scared_moves:
                    speed = self._frightened_speed
                elif graph.is_tunnel[previous.tile]:
                    speed = self._tunnel_speed
                else:
                    speed = self._normal_speeds[index]
                speed.add_sample(current.distance_moved, pacman.distance_moved)
            if ghost.scared_moves:
                continue
            self._is_ghost_adjacent |= current.tile in graph.neighbors[pacman.tile]
            if current.distance_moved:
                self._record_overlap(current, previous_pacman, pacman)
                self._record_direction(estimator, index, previous, previous_pacman)

    def _record_overlap(self, ghost: Track, previous_pacman: Track, pacman: Track) -> None:
        """Record whether a dangerous ghost has entered the tile that Pac-Man has just left."""
        has_pacman_moved = previous_pacman.tile != pacman.tile
        if has_pacman_moved and ghost.tile == previous_pacman.tile and not self._allows_overlap:
            self._allows_overlap = True
            self.needs_refit = True

    def _record_direction(
        self, estimator: StateEstimator, ghost_index: int, previous: Track, previous_pacman: Track
    ) -> None:
        """Record the U-turn or junction decision, if any, in a dangerous ghost's step."""
        current = estimator.ghost_tracks[ghost_index]
        self._dangerous_distance += current.distance_moved
        # `tile` is the tile whose center the ghost may have left in this step.
        if previous.fraction:
            tile = current.tile
            has_left_center = current.fraction > 0 and current.tile != previous.tile
        else:
            tile = previous.tile
            has_left_center = current.distance_moved <= 1
        allowed_mask = estimator.graph.allowed_masks[tile][previous.heading]
        is_allowed = has_direction(allowed_mask, current.heading)
        if current.heading == OPPOSITE[previous.heading]:
            if not is_allowed:  # a reversal at a dead end is allowed, and does not count
                self._u_turn_count += 1
        elif has_left_center and is_allowed and has_multiple_directions(allowed_mask):
            decision = JunctionDecision(ghost_index, tile, allowed_mask, current.heading)
            self._targeting.record_decision(decision, estimator, previous_pacman)

    def decay_speeds(self) -> None:
        """Reduce the weight of the speeds so far, because ghosts speed up from board to board."""
        for speed in (*self._normal_speeds, self._frightened_speed, self._tunnel_speed):
            speed.decay_distances()

    def estimate_rules(self, maze: Maze) -> Rules:
        """Return the best estimate so far for a game on `maze`. This changes no statistics."""
        is_turn_based = self._is_turn_based()
        if "turns" not in self._fixed_fields and maze.level.find_positions(DOOR):
            is_turn_based = False
        keeps_prior = self._has_prior and is_turn_based == self._initial_rules.turns

        pacman_speed = self._get_pacman_speed("pac_speed", keeps_prior=keeps_prior)
        powered_speed = self._get_pacman_speed("powered_speed", keeps_prior=keeps_prior)
        estimates = (
            _ASSUMED_VALUES
            | self._estimate_speed_fields(pacman_speed, powered_speed)
            | self._estimate_behavior_fields()
        )
        if keeps_prior:
            estimates = {name: estimates[name] for name in self._list_supported_fields()}
        else:
            estimates |= {"turns": is_turn_based, "house": not is_turn_based}
        if self._has_ghost_count:
            estimates["ghosts"] = self._ghost_count
        changes = {
            name: value for name, value in estimates.items() if name not in self._fixed_fields
        }
        return self._reset_unused_fields(self._initial_rules.changed(changes))

    def _is_turn_based(self) -> bool:
        """Return True if the initial rules are turn-based, and the observations agree."""
        if "turns" in self._fixed_fields:
            return self._initial_rules.turns
        has_equal_speeds = abs(self._estimate_pooled_ratio() - 1) < _TURN_BASED_SPEED_TOLERANCE
        return self._initial_rules.turns and has_equal_speeds and not self._has_subtile_motion

    def _estimate_pooled_ratio(self) -> float:
        """Return the ratio of the dangerous ghosts' speed outside tunnels to Pac-Man's."""
        return merge_samples(self._normal_speeds).estimate_ratio(prior_ratio=1)

    def _get_pacman_speed(self, name: str, *, keeps_prior: bool) -> int:
        if keeps_prior or f"boards.{name}" in self._fixed_fields:
            speed: int = getattr(self._initial_rules.boards[0], name)
            return speed
        return _DEFAULT_PACMAN_SPEED

    def _estimate_speed_fields(self, pacman_speed: int, powered_speed: int) -> dict[str, Any]:
        """Estimate the speeds and durations, relative to Pac-Man's normal and powered speeds."""
        pooled_ratio = self._estimate_pooled_ratio()
        frightened_ratio = self._frightened_speed.estimate_ratio(_PRIOR_FRIGHTENED_RATIO)
        tunnel_ratio = self._tunnel_speed.estimate_ratio(pooled_ratio)
        moves_per_second = SECOND_TICKS * powered_speed / TILE_PROGRESS
        board_values = {
            "boards.ghost_speed": round(pacman_speed * pooled_ratio),
            "boards.blue_speed": round(powered_speed * frightened_ratio),
            "boards.tunnel_speed": round(pacman_speed * tunnel_ratio),
            "boards.blue_seconds": round(self._frightened_moves / moves_per_second, 1),
        }
        speed_percentages = []
        for speed in self._normal_speeds[: max(self._ghost_count, 1)]:
            relative_speed = speed.estimate_ratio(pooled_ratio) / pooled_ratio
            if abs(relative_speed - 1) <= _MIN_SPEED_DEVIATION:
                relative_speed = 1
            speed_percentages.append(_clip_to_limits("own_speed", round(100 * relative_speed)))
        return {
            "boards.pac_speed": pacman_speed,
            "boards.powered_speed": powered_speed,
            **{name: _clip_to_limits(name, value) for name, value in board_values.items()},
            "own_speed": speed_percentages,
            "scared_moves": self._frightened_moves,
        }

    def _estimate_behavior_fields(self) -> dict[str, Any]:
        """Estimate how the ghosts choose directions, catch Pac-Man and return home."""
        targeting = self._targeting.estimate_targeting(
            max(self._ghost_count, 1), is_turn_based=self._is_turn_based()
        )
        u_turn_rate = self._u_turn_count / (self._dangerous_distance + _U_TURN_PRIOR_DISTANCE)
        if self._has_subtile_motion:
            catch_distance = _SUBTILE_CATCH_DISTANCE
        elif self._catches_adjacent and not self._allows_overlap:
            catch_distance = _ADJACENT_CATCH_DISTANCE
        else:
            catch_distance = 0.0
        return {
            "ghost_kind": tuple(ghost.kind for ghost in targeting),
            "randomness": tuple(ghost.randomness for ghost in targeting),
            "u_turns": find_nearest_value(u_turn_rate, _U_TURN_VALUES),
            "eyes": self._has_eaten_ghost_mode,
            "catch_distance": catch_distance,
        }

    def _list_supported_fields(self) -> list[str]:
        """List the fields whose estimates have enough samples to replace the initial values."""
        names = []
        if self._targeting.decision_count >= _MIN_SAMPLES:
            names += ["ghost_kind", "randomness"]
        if self._dangerous_distance >= _MIN_SAMPLES:
            names.append("u_turns")
        if sum(speed.sample_count for speed in self._normal_speeds) >= _MIN_SAMPLES:
            names += ["own_speed", "boards.ghost_speed", "boards.pac_speed"]
        if self._frightened_speed.sample_count >= _MIN_SAMPLES:
            names += ["boards.blue_speed", "boards.powered_speed"]
        if self._tunnel_speed.sample_count >= _MIN_SAMPLES:
            names.append("boards.tunnel_speed")
        if self._has_frightened_duration:
            names += ["boards.blue_seconds", "scared_moves"]
        if self._has_eaten_ghost_mode:
            names.append("eyes")
        contradicts_catch_distance = self._allows_overlap and not self._has_subtile_motion
        if not self._initial_rules.catch_distance or contradicts_catch_distance:
            names.append("catch_distance")
        return names

    def _reset_unused_fields(self, rules: Rules) -> Rules:
        """Restore the defaults of the fields without effect, and of the reward coefficients."""
        defaults = {}
        for name, default in Rules(rules.name).get_values().items():
            is_unused = not rules.has_effect(name) and name not in _NEVER_RESET_FIELDS
            # Reward coefficients are derived from the other rules, so only fixed ones are kept.
            is_derived = name.startswith("prices.") and name not in self._fixed_fields
            if is_unused or is_derived:
                defaults[name] = default
        return rules.changed(defaults)
