"""Predicting the game state on a nearby tile from the RAM, and planning the move from there."""

from typing import Any, NamedTuple

import numpy as np

from pacnet.atari.ram import (
    GHOST_SLOTS,
    read_board,
    read_corner_patrol,
    read_eaten_ghost_count,
    read_fruit_position,
    read_ghost,
    read_pellets,
)
from pacnet.engine.state import EYES, ROAMING, SECOND_TICKS, STOP, TILE_PROGRESS, WAITING
from pacnet.external.directions import (
    DIRECTIONS,
    OPPOSITE,
    get_first_direction,
    has_direction,
    has_multiple_directions,
)
from pacnet.external.observations import ActorObservation
from pacnet.external.pilot import Pilot
from pacnet.game import Game
from pacnet.rollout.single_move import get_cached_runner

_MAX_THREAT_DISTANCE = 12  # in moves; the risk is computed only with a ghost this near
_CONTACT_DISTANCE = 0.9  # in tiles
_CERTAIN_DEATH_RISK = 0.99
_HEAD_ON_RISK = 3.0  # higher than any other risk
_HOUSE_WAIT_TICKS = SECOND_TICKS // 4


class Goal(NamedTuple):
    """A tile that Ms. Pac-Man can reach next."""

    tile: int
    heading: int  # on the way to `tile`
    distance: float  # in moves


class MovePlan(NamedTuple):
    """The move to make on reaching a goal."""

    goal: Goal
    direction: int
    risk: float  # the probability of death; above 1 if it is certain, and higher if it is sooner

    @property
    def is_turn(self) -> bool:
        """Whether `direction` is perpendicular to the heading at the goal."""
        return self.direction % 2 != self.goal.heading % 2  # vertical directions are even


class RamTracker(Pilot):
    """A pilot for one maze of the cartridge, which also uses the timers and modes in the RAM."""

    _fruit_tile = 0
    _fruit_heading = STOP

    def plan_move(self, ram: bytes, goal: Goal) -> MovePlan:
        """Return the move that the agent will make on `goal`, and its risk."""
        game = self._predict_game(ram, goal)
        direction = int(self.player.act(game))
        graph = self.state_estimator.graph
        distances = self.state_estimator.maze.tables.distance
        nearby_ghosts = [
            ghost
            for ghost in self.state_estimator.ghost_states
            if ghost.mode == ROAMING and distances[goal.tile, ghost.tile] <= _MAX_THREAT_DISTANCE
        ]
        risk = self._compute_risk(game, direction) if nearby_ghosts else 0.0
        dangerous_ghosts = [ghost for ghost in nearby_ghosts if not ghost.scared]
        if not dangerous_ghosts:
            return MovePlan(goal, direction, risk)

        # The search starts on the goal, so it misses a ghost that is met on the way there.
        backward = OPPOSITE[goal.heading]
        previous_tile = graph.neighbors[goal.tile][backward]
        if any(g.tile == previous_tile and g.plan == backward for g in dangerous_ghosts):
            return MovePlan(goal, backward, _HEAD_ON_RISK)

        clearance = self._compute_clearance(goal.tile, dangerous_ghosts)
        if risk > _CERTAIN_DEATH_RISK or clearance < _CONTACT_DISTANCE:
            direction = self._choose_escape_direction(goal.tile, dangerous_ghosts)
            risk = 1 + 1 / (1 + clearance)
        return MovePlan(goal, direction, risk)

    def _compute_risk(self, game: Game, direction: int) -> float:
        runner = get_cached_runner(self.player.agent, game.batch.maze)
        first_actions = np.array([direction], np.int64)
        runner.play_games(game.batch.copy_games(), max_moves=1, first_actions=first_actions)
        return float(runner.first_action_risks[0])

    def _compute_clearance(self, tile: int, ghosts: list[Any]) -> float:
        """Return the path distance from `tile` to the nearest ghost, interpolated between tiles."""
        distances = self.state_estimator.maze.tables.distance[tile]
        neighbors = self.state_estimator.graph.neighbors
        ghost_distances = []
        for ghost in ghosts:
            start = distances[ghost.tile]
            end = distances[neighbors[ghost.tile][ghost.plan]]
            ghost_distances.append(abs(start + (end - start) * (ghost.progress / TILE_PROGRESS)))
        return float(min(ghost_distances))

    def _choose_escape_direction(self, tile: int, ghosts: list[Any]) -> int:
        """Return the open direction from `tile` that leads furthest from `ghosts`."""
        graph = self.state_estimator.graph
        clearances = {
            direction: self._compute_clearance(graph.neighbors[tile][direction], ghosts)
            for direction in DIRECTIONS
            if has_direction(graph.exit_masks[tile], direction)
        }
        return max(clearances, key=clearances.__getitem__)

    def _predict_game(self, ram: bytes, goal: Goal) -> Game:
        """Return the game as it will be when Ms. Pac-Man has reached `goal`."""
        estimator = self.state_estimator
        estimator.has_subtile_motion = True
        state = estimator.state
        maze = estimator.maze
        position: Any = tuple(maze.positions[goal.tile].tolist())
        pellets = read_pellets(ram)
        fruit = read_fruit_position(ram)
        game = estimator.update_state(
            pacman=ActorObservation(position, goal.heading),
            ghosts=[read_ghost(ram, slot) for slot in GHOST_SLOTS],
            pellets=pellets - {position},
            fruit=fruit,
            board=read_board(ram),
        )

        board_config = maze.record.boards[min(state.board, maze.record.last_board_row)]
        pellet_ticks = maze.record.pellet_ticks if position in pellets else 0
        ticks = int(goal.distance * board_config.move_ticks + pellet_ticks)
        eats_power_pellet = position in pellets and goal.tile < maze.record.power_tiles
        if eats_power_pellet:
            state.chain = 0
            state.blue = int(board_config.frightened_time)
        else:
            state.chain = read_eaten_ghost_count(ram)
            state.blue = max(state.blue - ticks, 0)

        ghost_speeds = board_config.ghost_speeds.tolist()
        frightened_speed = int(board_config.blue_speed)
        for index, slot in enumerate(GHOST_SLOTS[: estimator.ghost_capacity]):
            ghost = estimator.ghost_states[index]
            state.trips[index] = read_corner_patrol(ram, slot) if maze.rules.trip_moves else 0
            if ghost.mode == WAITING:
                ghost.rest = _HOUSE_WAIT_TICKS
            elif ghost.mode == ROAMING:
                speed = frightened_speed if ghost.scared else ghost_speeds[index]
                self._advance_ghost(ghost, ticks * speed)
            ghost.scared = min(ghost.scared, state.blue)
            if eats_power_pellet and ghost.mode != EYES:
                ghost.scared = state.blue
                ghost.reverse = 1
        if fruit:
            self._track_fruit(state.fruit_tile)
        return game

    def _advance_ghost(self, ghost: Any, progress: int) -> None:
        """Move `ghost` forward, but not onto a junction, whose decision the search must see."""
        graph = self.state_estimator.graph
        ghost.progress += progress
        while ghost.progress >= TILE_PROGRESS and ghost.plan != STOP:
            next_tile = graph.neighbors[ghost.tile][ghost.plan]
            allowed_mask = graph.allowed_masks[next_tile][ghost.plan]
            if has_multiple_directions(allowed_mask):
                break
            ghost.tile = next_tile
            ghost.heading = ghost.plan
            ghost.plan = get_first_direction(allowed_mask)
            ghost.progress -= TILE_PROGRESS

    def _track_fruit(self, tile: int) -> None:
        """Set the fruit's next direction: straight on if possible, or else the first allowed."""
        graph = self.state_estimator.graph
        if tile != self._fruit_tile:
            neighbors = graph.neighbors[self._fruit_tile]
            self._fruit_heading = neighbors.index(tile) if tile in neighbors else STOP
            self._fruit_tile = tile
        allowed_mask = graph.allowed_masks[tile][self._fruit_heading]
        direction = self._fruit_heading
        if not has_direction(allowed_mask, direction):
            direction = get_first_direction(allowed_mask)
        self.state_estimator.state.fruit_way = allowed_mask & (1 << direction)
