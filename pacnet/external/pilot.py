"""Controlling Pac-Man in an external game with a pacnet agent."""

from collections.abc import Iterable, Mapping
from typing import Any

from pacnet.agents.agent import Agent
from pacnet.agents.lookahead import Lookahead, load_network_player
from pacnet.engine.arena import LevelSource
from pacnet.engine.level import Level
from pacnet.engine.rule_files import RulesSource
from pacnet.engine.rules import Rules
from pacnet.engine.state import EYES, STOP, Action
from pacnet.external.directions import OPPOSITE
from pacnet.external.game_tracker import GameTracker, compile_initial_maze
from pacnet.external.observations import Actor, Point
from pacnet.external.state_estimator import StateEstimator
from pacnet.storage.atomic import PathLike
from pacnet.training.agent_source import TrainingResult, unwrap_agent

#: With a dangerous ghost this many moves from the tile ahead, Pac-Man reverses before reaching it.
_DANGER_DISTANCE = 2
#: A tile is more than one step away if the last step, scaled by this, would not reach it.
_STEP_TOLERANCE = 0.99


class Pilot:
    """Chooses Pac-Man's moves in a game that another program runs.

    Args:
        agent: The player, or its path or name.
        level: The game's maze.
        rules: The game's complete rules. By default they are inferred from the ghosts' moves,
            starting from the agent's rules.
        lookahead: Whether to search deeper for risks.
        fixed: Values of single rules by name, such as `{"lives": 5}`, which are never inferred.

    Attributes:
        player: The agent, wrapped in `Lookahead` if that was requested.
        call_count: The number of calls of `act` so far.

    Raises:
        PacnetError: If the agent, the level or a rule is invalid.
    """

    def __init__(
        self,
        agent: Agent | Lookahead | TrainingResult | PathLike,
        level: LevelSource,
        rules: RulesSource | None = None,
        lookahead: bool = False,
        *,
        fixed: Mapping[str, Any] | None = None,
    ) -> None:
        self.player = load_network_player(unwrap_agent(agent), lookahead)
        self.call_count = 0
        maze = compile_initial_maze(self.player.agent.arena, level, rules, fixed or {})
        self._tracker = GameTracker(
            maze, infer_rules=rules is None, extend_level=True, fixed_fields=fixed or ()
        )
        self._has_early_turn = False  # whether the last action was a turn, sent before its tile
        self._game_buffers_turns = True  # whether the game holds such a turn until it is possible

    @property
    def state_estimator(self) -> StateEstimator:
        """The estimator whose `game` is pacnet's model of the game, as of the last `act`."""
        return self._tracker.state_estimator

    @property
    def rules(self) -> Rules:
        """The rules that were given, or else those that have been inferred so far."""
        return self._tracker.estimate_rules()

    def build_amended_level(self) -> Level | None:
        """Add the ghosts that the level lacks, each where it was first observed.

        Returns:
            The level to train on, or None if the given one has a start for every ghost.

        Raises:
            PacnetError: If the level has no free tile for a start.
        """
        return self._tracker.build_amended_level()

    def reset(self) -> None:
        """Signal the start of a new game or life. The inferred rules are kept."""
        self.state_estimator.reset()

    def act(
        self,
        pacman: Actor,
        ghosts: Iterable[Actor],
        pellets: Iterable[Point],
        fruit: Point | None = None,
        board: int = 1,
    ) -> Action:
        """Choose Pac-Man's next direction. Call this once for each turn or frame.

        A position is (row, column), from 0 at the top left. Integers are the centers of tiles,
        and an actor's coordinates may be fractional.

        Args:
            pacman: Pac-Man's position, or a mapping with `position` and optionally `heading`.
            ghosts: Up to eight ghosts, in the same order in every call. Each is a position, which
                counts as dangerous, or a mapping with `position` and any of these keys:
                `heading` (an action or its name), `scared_moves` (the tiles that Pac-Man can
                cover while it is frightened), `scared` (true if it is frightened for an unknown
                time) and `eyes` (true if it has been eaten, and is harmless).
            pellets: The positions of the remaining pellets, power pellets included.
            fruit: The fruit's position, if there is one.
            board: The number of the board, from 1.

        Returns:
            The direction to take. Between two tiles, it applies to the tile ahead.

        Raises:
            PacnetError: If an argument is malformed, a position is not on an open tile, or there
                are more ghosts than `fixed` allows.
        """
        game = self._tracker.update_state(pacman, ghosts, pellets, fruit, board)
        self.call_count += 1
        return self._adjust_action(self.player.act(game))

    def _adjust_action(self, action: Action) -> Action:
        """Adapt an `action` that was chosen for a tile's center to Pac-Man's actual position."""
        estimator = self.state_estimator
        had_early_turn = self._has_early_turn
        self._has_early_turn = False
        track = estimator.pacman_track
        if track is None or not track.fraction or action in (STOP, track.heading):
            return action

        forward = Action(track.heading)
        backward = Action(OPPOSITE[track.heading])
        decision_tile = estimator.state.tile
        is_approaching = decision_tile != track.tile
        if action == backward:
            if is_approaching and not self._is_ghost_near(decision_tile):
                return forward  # the agent chose to reverse on that tile, not before it
            return backward

        if track.distance_moved == 0:
            # Pac-Man is stuck between tiles. If the ghosts moved, the early turn was the cause.
            if had_early_turn and any(ghost.distance_moved > 0 for ghost in estimator.ghost_tracks):
                self._game_buffers_turns = False
            return forward if is_approaching else backward
        is_too_early = 1 - track.fraction > _STEP_TOLERANCE * track.distance_moved
        if is_approaching and is_too_early and not self._game_buffers_turns:
            return forward
        self._has_early_turn = is_approaching
        return action

    def _is_ghost_near(self, tile: int) -> bool:
        """Return whether a dangerous ghost is within `_DANGER_DISTANCE` moves of `tile`."""
        distances = self.state_estimator.maze.tables.distance
        return any(
            distances[tile, ghost.tile] <= _DANGER_DISTANCE
            for ghost in self.state_estimator.ghost_states
            if not ghost.scared and ghost.mode != EYES
        )
