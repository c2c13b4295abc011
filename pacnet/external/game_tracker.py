"""Joint estimation of an external game's state, its rules and the missing parts of its level."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from pacnet.engine.arena import Arena, LevelSource
from pacnet.engine.level import Level
from pacnet.engine.maze import Maze, compile_maze
from pacnet.engine.rule_files import RulesSource, apply_rule_changes
from pacnet.engine.rules import Rules
from pacnet.errors import PacnetError, check_type
from pacnet.external.amended_level import AmendedLevel, amend_level
from pacnet.external.observations import (
    UNKNOWN_DURATION,
    Actor,
    ActorObservation,
    Point,
    convert_integral_float,
    parse_actor,
    parse_ghosts,
)
from pacnet.external.rule_inference import RuleEstimator
from pacnet.external.state_estimator import StateEstimator
from pacnet.game import Game

#: The moves assumed to remain for a ghost that is still frightened when it was due to recover.
_MIN_FRIGHTENED_MOVES = 1.0
# The interval between refits of the rules, in Pac-Man's moves, doubles between these limits.
_MIN_REFIT_INTERVAL = 8
_MAX_REFIT_INTERVAL = 256


def compile_initial_maze(
    base_arena: Arena, level: LevelSource, rules: RulesSource | None, fixed: Mapping[str, Any]
) -> Maze:
    """Compile `level` under `rules`, or else those of `base_arena`, with the `fixed` values."""
    arena = base_arena.changed([level], rules)
    if arena.levels[0] is None:
        raise PacnetError("level must be the game's own maze, not a random one")
    check_type("fixed", fixed, Mapping)
    # Rules that will be inferred must allow moves across a border.
    initial_rules = arena.rules.changed({} if rules else {"wraps": True})
    return compile_maze(arena.levels[0], apply_rule_changes(initial_rules, fixed))


class GameTracker:
    """Feeds observations to a state estimator, and replaces its maze as more becomes known.

    Args:
        maze: The initial model of the game.
        infer_rules: Whether to infer the rules, starting from those of `maze`.
        extend_level: Whether to add observed pellets and ghosts that the level lacks.
        fixed_fields: The names of the rules that are never inferred.

    Attributes:
        state_estimator: The current estimator. A change of the rules or level replaces it.
    """

    def __init__(
        self,
        maze: Maze,
        *,
        infer_rules: bool,
        extend_level: bool = False,
        fixed_fields: Collection[str] = (),
    ) -> None:
        self._rule_estimator = RuleEstimator(maze.rules, fixed_fields) if infer_rules else None
        self._extends_level = extend_level
        self._fixed_fields = fixed_fields
        if self._rule_estimator:
            maze = compile_maze(maze.level, self._rule_estimator.estimate_rules(maze))
        self.state_estimator = StateEstimator(maze)
        self._next_refit_distance: float = _MIN_REFIT_INTERVAL
        self._moves_since_power_pellet = 0.0
        # For each ghost in the last observation, whether it was frightened for an unknown time.
        self._had_unknown_duration: list[bool] = []

    def estimate_rules(self) -> Rules:
        maze = self.state_estimator.maze
        return self._rule_estimator.estimate_rules(maze) if self._rule_estimator else maze.rules

    def build_amended_level(self) -> Level | None:
        """Return the level with a start for every observed ghost, or None if it lacked none."""
        level = self.state_estimator.maze.level
        if isinstance(level, AmendedLevel) and level.extra_ghost_starts:
            return level.draw_ghost_starts()
        return None

    def update_state(
        self,
        pacman: Actor,
        ghosts: Iterable[Actor],
        pellets: Iterable[Point],
        fruit: Point | None,
        board: int,
        *,
        is_idle: bool = False,
    ) -> Game:
        """Apply one observation, in the form that `Pilot.act` takes, and return the estimated game.

        `is_idle` says that Pac-Man's previous action was to wait, or was blocked by a wall.
        """
        board = convert_integral_float(board)
        self._refit_rules_if_due()
        pacman_observation = parse_actor("Pac-Man", pacman)
        reported_ghosts = parse_ghosts(ghosts)
        self._check_ghost_count(len(reported_ghosts))
        timed_ghosts = self._fill_unknown_durations(reported_ghosts)

        estimator = self.state_estimator
        previous_pacman = estimator.pacman_track
        previous_ghosts = estimator.ghost_tracks
        previous_power_pellet_count = estimator.power_pellet_count
        estimator.update_state(pacman_observation, timed_ghosts, pellets, fruit, board)
        has_unmapped_pellets = self._extends_level and estimator.unmapped_pellets
        if len(timed_ghosts) > estimator.ghost_capacity or has_unmapped_pellets:
            extended = StateEstimator(self._compile_extended_maze(timed_ghosts))
            extended.update_state(pacman_observation, timed_ghosts, estimator.pellets, fruit, board)
            if extended.maze.index == estimator.maze.index:
                extended.pacman_track = estimator.pacman_track  # a new ghost starts no new life
            self.state_estimator = extended
            estimator = extended
            previous_pacman = None

        pacman_track = estimator.pacman_track
        if self._rule_estimator:
            self._rule_estimator.record_ghost_count(len(timed_ghosts))
        if previous_pacman and pacman_track and not pacman_track.has_respawned:
            if self._rule_estimator:
                self._rule_estimator.record_step(
                    estimator,
                    timed_ghosts,
                    previous_pacman=previous_pacman,
                    previous_ghosts=previous_ghosts,
                    is_idle=is_idle,
                )
            self._time_power_pellet(
                reported_ghosts,
                pacman_track.distance_moved,
                ate_power_pellet=estimator.power_pellet_count < previous_power_pellet_count,
            )
        elif self._rule_estimator:
            self._rule_estimator.record_new_life()
        self._had_unknown_duration = list(map(_has_unknown_duration, reported_ghosts))
        return estimator.game

    def _refit_rules_if_due(self) -> None:
        rule_estimator = self._rule_estimator
        if rule_estimator is None:
            return
        distance = rule_estimator.pacman_distance
        if not rule_estimator.needs_refit and distance < self._next_refit_distance:
            return
        interval = min(max(distance, _MIN_REFIT_INTERVAL), _MAX_REFIT_INTERVAL)
        self._next_refit_distance = distance + interval
        rules = self.estimate_rules()
        if rules != self.state_estimator.maze.rules:
            self.state_estimator = self.state_estimator.with_rules(rules)
        rule_estimator.decay_speeds()
        rule_estimator.needs_refit = False

    def _check_ghost_count(self, ghost_count: int) -> None:
        max_count = self.state_estimator.maze.rules.ghosts
        if "ghosts" in self._fixed_fields and ghost_count > max_count:
            raise PacnetError(
                f"the game has {ghost_count} ghosts, but ghosts is set to {max_count}"
            )

    def _fill_unknown_durations(self, ghosts: list[ActorObservation]) -> list[ActorObservation]:
        """Return `ghosts` with an estimate in place of each unknown `scared_moves`."""
        if not any(self._had_unknown_duration):
            self._moves_since_power_pellet = 0.0
        remaining_moves = self.state_estimator.frightened_moves - self._moves_since_power_pellet
        remaining_moves = max(remaining_moves, _MIN_FRIGHTENED_MOVES)
        return [
            ghost._replace(scared_moves=remaining_moves) if _has_unknown_duration(ghost) else ghost
            for ghost in ghosts
        ]

    def _time_power_pellet(
        self, ghosts: list[ActorObservation], distance_moved: float, *, ate_power_pellet: bool
    ) -> None:
        """Advance the power pellet's timer, and record its duration when that is observable.

        It is observable when the pellet is eaten if `ghosts` report their remaining time, and
        otherwise when a ghost recovers.
        """
        if ate_power_pellet:
            self._moves_since_power_pellet = 0.0
        else:
            self._moves_since_power_pellet += distance_moved
        if self._rule_estimator is None:
            return
        if ate_power_pellet and not any(map(_has_unknown_duration, ghosts)):
            duration = max((ghost.scared_moves for ghost in ghosts), default=0)
            self._rule_estimator.record_frightened_duration(duration)
        tracks = self.state_estimator.ghost_tracks
        for was_frightened, ghost, track in zip(
            self._had_unknown_duration, ghosts, tracks, strict=False
        ):
            has_recovered = was_frightened and not ghost.scared_moves and not ghost.eyes
            # A ghost that has moved further was eaten and sent home.
            if has_recovered and 0 <= track.distance_moved <= 1:
                self._rule_estimator.record_frightened_duration(self._moves_since_power_pellet)

    def _compile_extended_maze(self, ghosts: list[ActorObservation]) -> Maze:
        """Compile a maze that has all of `ghosts`, and the pellets that the level lacks."""
        estimator = self.state_estimator
        level = estimator.maze.level
        rules = estimator.maze.rules
        ghosts_without_start = ghosts[len(level.get_ghost_starts()) :]
        if self._extends_level:
            ghost_starts = [
                estimator.graph.find_nearest_tile("a ghost", ghost.position)
                for ghost in ghosts_without_start
            ]
            level = amend_level(level, sorted(estimator.unmapped_pellets), ghost_starts)
        elif ghosts_without_start:
            raise PacnetError(
                f"the game has {len(ghosts)} ghosts: mark the start of each in {level.name}"
            )
        return compile_maze(level, rules.changed({"ghosts": max(rules.ghosts, len(ghosts))}))


def _has_unknown_duration(ghost: ActorObservation) -> bool:
    return ghost.scared_moves == UNKNOWN_DURATION
