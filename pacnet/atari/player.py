"""Converting an agent's moves to joystick actions for the Atari emulator.

An action lasts two thirds of a move, and Ms. Pac-Man cannot turn on a tile that she has passed.
Each move is therefore chosen before its tile is reached, from the state predicted for that tile.
"""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from pacnet.agents.agent import Agent
from pacnet.agents.lookahead import Lookahead, load_network_player
from pacnet.atari.ram import (
    LEVELS,
    RAM_BYTES,
    is_running,
    matches_rom,
    read_maze_index,
    read_pacman,
    read_pellets,
)
from pacnet.atari.ram_tracker import Goal, MovePlan, RamTracker
from pacnet.engine.rules import Rules
from pacnet.engine.state import DOWN, LEFT, RIGHT, STOP, UP
from pacnet.errors import PacnetError, check_type
from pacnet.external.directions import OPPOSITE
from pacnet.external.tracking import TileGraph
from pacnet.storage.atomic import PathLike
from pacnet.training.agent_source import TrainingResult, unwrap_agent

#: The directions held on the joystick for each action of the minimal action space.
_JOYSTICK_DIRECTIONS = (
    (),
    (UP,),
    (RIGHT,),
    (LEFT,),
    (DOWN,),
    (UP, RIGHT),
    (UP, LEFT),
    (DOWN, RIGHT),
    (DOWN, LEFT),
)
_ACTION_BY_DIRECTIONS = {
    frozenset(directions): action for action, directions in enumerate(_JOYSTICK_DIRECTIONS)
}
_NOOP = 0

_ACTION_DISTANCE = 0.6  # the minimum distance, in moves, that Ms. Pac-Man covers in one action
_STICKY_DISTANCE = 0.35  # the same while the emulator repeats the previous action
_MAX_ACCEPTED_RISK = 0.2
#: The emulator's catch distance. That of the rules adds a safety margin, which is dropped when no
#: plan has an acceptable risk.
_TRUE_CATCH_DISTANCE = 1.0
_CORRIDOR_EXIT_COUNT = 2


class Player:
    """Plays `ALE/MsPacman-v5` with an agent. It reads the RAM, and never modifies the emulator.

    Args:
        agent: The player, or its path or name.
        lookahead: Whether to search deeper for risks.
        full_action_space: The environment's option of the same name: 18 actions instead of 9.

    Raises:
        PacnetError: If the agent cannot be loaded.
    """

    def __init__(
        self,
        agent: Agent | Lookahead | TrainingResult | PathLike = "pretrained-atari",
        lookahead: bool = False,
        *,
        full_action_space: bool = False,
    ) -> None:
        check_type("full_action_space", full_action_space, bool)
        self._full_action_space = full_action_space
        player = load_network_player(unwrap_agent(agent), lookahead)
        rules = player.agent.arena.rules
        if rules.name != "atari":
            rules = Rules("atari")
        catch_distance = min(_TRUE_CATCH_DISTANCE, rules.catch_distance)
        rules_without_margin = rules.changed({"catch_distance": catch_distance})
        self._trackers_by_maze = [
            [RamTracker(player, level, rules), RamTracker(player, level, rules_without_margin)]
            for level in LEVELS
        ]
        self._pending_reversal = STOP  # the direction of a reversal postponed by one action

    def reset(self) -> None:
        """Signal the start of a new game."""
        self._pending_reversal = STOP
        for trackers in self._trackers_by_maze:
            for tracker in trackers:
                tracker.reset()

    def act(self, ram: ArrayLike, screen: ArrayLike | None = None) -> int:
        """Choose the action for the next four frames.

        Args:
            ram: The 128 bytes that `env.unwrapped.ale.getRAM()` returns.
            screen: Ignored, because the RAM holds all that the screen shows.

        Returns:
            The action to pass to `env.step`.

        Raises:
            PacnetError: If `ram` has another shape or type, or is from another cartridge.
        """
        ram_array = np.asarray(ram)
        if ram_array.shape != (RAM_BYTES,) or ram_array.dtype != np.uint8:
            raise PacnetError(
                f"ram must be the {RAM_BYTES} bytes of `env.unwrapped.ale.getRAM()`, not an array "
                f"of shape {ram_array.shape} and type {ram_array.dtype}"
            )
        ram_bytes = ram_array.tobytes()
        pending_reversal = self._pending_reversal
        self._pending_reversal = STOP
        if not matches_rom(ram_bytes):
            raise PacnetError(
                "ram is not from ALE/MsPacman-v5, the only cartridge that is supported"
            )
        if not (is_running(ram_bytes) and read_pellets(ram_bytes)):
            return _NOOP
        directions = self._choose_directions(ram_bytes, pending_reversal)
        action = _ACTION_BY_DIRECTIONS[frozenset(directions)]
        if self._full_action_space and action != _NOOP:
            return action + 1  # the full action space has FIRE between NOOP and the directions
        return action

    def _choose_directions(self, ram: bytes, pending_reversal: int) -> tuple[int, ...]:
        """Return the one or two directions to hold on the joystick."""
        trackers = self._trackers_by_maze[read_maze_index(ram)]
        graph = trackers[0].state_estimator.graph
        track = graph.track_actor("Ms. Pac-Man", read_pacman(ram), None)
        forward = track.heading
        backward = OPPOSITE[forward]
        if track.fraction:
            goal_ahead = Goal(graph.neighbors[track.tile][forward], forward, 1 - track.fraction)
            goal_behind = Goal(track.tile, backward, track.fraction)
            goals = [goal_ahead, goal_behind]
        else:
            goal_ahead = Goal(track.tile, forward, 0.0)
            goal_behind = Goal(graph.neighbors[track.tile][backward], backward, 1.0)
            goals = [goal_ahead]
        if pending_reversal == backward:
            goals = [goal_behind]
        tracker, plan = _select_plan(ram, trackers, goals)

        if plan.goal == goal_ahead and plan.direction == backward:
            position = tuple(tracker.state_estimator.maze.positions[goal_ahead.tile])
            has_pellet_ahead = goal_ahead.distance > 0 and position in read_pellets(ram)
            if has_pellet_ahead and plan.risk < _MAX_ACCEPTED_RISK:
                self._pending_reversal = backward  # the plan assumes that this pellet is eaten
                return (forward,)
            if not _is_junction(graph, goal_behind.tile):
                return (backward,)
            plan = tracker.plan_move(ram, goal_behind)
        elif plan.goal == goal_ahead:
            next_tile = graph.neighbors[goal_ahead.tile][forward]
            is_on_goal = goal_ahead.distance < _STICKY_DISTANCE
            if plan.is_turn or not is_on_goal or not _is_junction(graph, next_tile):
                return (plan.direction,)
            # A turn at the next junction must be held from now on.
            plan = tracker.plan_move(ram, Goal(next_tile, forward, goal_ahead.distance + 1))

        if not plan.is_turn:
            return (plan.goal.heading,)
        if plan.goal.heading == backward and backward in (UP, DOWN):
            # No diagonal causes a vertical reversal. A reversal too near the junction would
            # overshoot the turn, so Ms. Pac-Man first moves further away.
            if goal_behind.distance < _ACTION_DISTANCE:
                self._pending_reversal = backward
                return (forward,)
            return (backward,)
        return (plan.goal.heading, plan.direction)


def _is_junction(graph: TileGraph, tile: int) -> bool:
    return graph.exit_masks[tile].bit_count() > _CORRIDOR_EXIT_COUNT


def _select_plan(
    ram: bytes, trackers: list[RamTracker], goals: list[Goal]
) -> tuple[RamTracker, MovePlan]:
    """Return the first plan with an acceptable risk, or else the safest, and its tracker."""
    candidates = []
    for tracker, goal in product(trackers, goals):
        plan = tracker.plan_move(ram, goal)
        if plan.risk < _MAX_ACCEPTED_RISK:
            return tracker, plan
        candidates.append((tracker, plan))
    return min(candidates, key=lambda candidate: candidate[1].risk)
