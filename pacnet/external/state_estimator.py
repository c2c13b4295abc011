"""Estimating the engine state of an external game from observations of it."""

import ctypes
from collections.abc import Iterable, Sequence
from math import ceil
from typing import Any

import numpy as np

from pacnet.engine.batch import StateBatch
from pacnet.engine.level import Position
from pacnet.engine.maze import Maze, compile_maze
from pacnet.engine.maze_dtypes import UNREACHABLE
from pacnet.engine.rules import Rules
from pacnet.engine.state import (
    CLYDE,
    EYES,
    GAME,
    LEAVING,
    PLAYING,
    ROAMING,
    SECOND_TICKS,
    STOP,
    TILE_PROGRESS,
    WAITING,
    Flags,
    Records,
)
from pacnet.engine.step import step_game
from pacnet.errors import PacnetError, check_number
from pacnet.external.directions import (
    OPPOSITE,
    get_first_direction,
    has_direction,
    has_multiple_directions,
)
from pacnet.external.observations import ActorObservation, Point, parse_list, parse_position
from pacnet.external.structures import build_ctypes_type
from pacnet.external.tracking import NO_TILE, TileGraph, Track
from pacnet.game import Game
from pacnet.kernels.jit import bind_signature, kernel

# Writing a field of a ctypes structure is ten times as fast as writing one of a NumPy record.
_GAME_STRUCTURE: Any = build_ctypes_type(GAME)

_MAX_BOARD = 1_000_000
_MOVE_COUNT_MODULUS = 1_000_000
_MAX_TIMER_TICKS = 3600 * SECOND_TICKS
_MAX_LATE_TURN_DISTANCE = 0.3  # in tiles past the center of a tile
_ROUNDING_TOLERANCE = 1e-6
_UNOBSERVED_PROGRESS = 0.8  # the fraction of a tile that a ghost may have covered unobserved
_EQUAL_SPEED_TOLERANCE = 0.01
_HALF_TILE = 0.5
_HALF_TILE_TOLERANCE = 0.25


@bind_signature
@kernel
def _step_first_game(mazes: Records, states: Records, pellets: Flags, action: int) -> None:
    step_game(mazes[0], states[0], pellets[0], action)


class StateEstimator:
    """Keeps a pacnet game synchronized with an external game.

    `update_state` overwrites the observable fields. The timers, which are not observable, advance
    by the maze's rules.

    Attributes:
        maze: The maze that models the external game.
        graph: The tile graph of `maze`.
        game: The estimated game.
        state: A writable view of its record, for callers that observe more than `update_state`
            accepts.
        ghost_capacity: The number of ghosts that `maze` has.
        ghost_states: Writable views of those ghosts' records.
        pellets: The positions of the pellets in the last observation.
        power_pellet_count: The number of power pellets among `pellets`.
        unmapped_pellets: Observed pellets on tiles where the level has none. `game` lacks them.
        pacman_track: Pac-Man's location in the last observation; None after a reset.
        ghost_tracks: The ghosts' locations in the last observation.
        has_subtile_motion: Whether Pac-Man has been observed between two tiles.
        frightened_moves: The duration of a power pellet on the current board, in moves.
    """

    def __init__(self, maze: Maze) -> None:
        self.maze = maze
        self.graph = TileGraph(maze)
        self.game = Game(StateBatch.start_games(maze, 0))
        self.state = _GAME_STRUCTURE.from_buffer(self.game.batch.states)
        self.ghost_capacity = int(maze.record.ghosts)
        self.pellets: set[Position] = set()
        self.power_pellet_count = 0
        self.unmapped_pellets: set[Position] = set()
        self.pacman_track: Track | None = None
        self.ghost_tracks: list[Track] = []
        self.has_subtile_motion = False
        self.ghost_states: list[Any] = self.state.ghosts[: self.ghost_capacity]
        self._pellet_flags = np.zeros(maze.pellet_width, np.uint8)  # `pellets`, by tile
        self._pellet_tile_count = int(maze.record.pellet_tiles)
        self._power_tile_count = int(maze.record.power_tiles)
        self._first_required_tile = int(maze.record.first_required_tile)
        # The estimated game must never appear to be about to stall.
        self._max_moves_since_pellet = int(maze.record.stall_normalizer) * 3 // 4
        self._start_life(1, after_death=False)

    def reset(self) -> None:
        """Discard the last observation, so that the next one starts a life."""
        self.pacman_track = None
        self.ghost_tracks = []

    def with_rules(self, rules: Rules) -> StateEstimator:
        """Return an estimator under `rules` that continues from the last observation."""
        estimator = StateEstimator(compile_maze(self.maze.level, rules))
        if estimator.maze.index == self.maze.index:
            estimator._start_life(self._board, after_death=False)
            estimator._update_pellets(self.pellets)
            estimator.pacman_track = self.pacman_track
            estimator.ghost_tracks = self.ghost_tracks
            estimator.has_subtile_motion = self.has_subtile_motion
            for name in ("tile", "hunger", "moves", "chain", "fruit"):
                setattr(estimator.state, name, getattr(self.state, name))
        return estimator

    def update_state(
        self,
        pacman: ActorObservation,
        ghosts: Sequence[ActorObservation],
        pellets: Iterable[Point],
        fruit: Point | None = None,
        board: int = 1,
    ) -> Game:
        """Apply one observation.

        Returns:
            The game as it will be on Pac-Man's decision tile: the tile that Pac-Man is on, or is
            about to reach. Every call updates and returns the same object.

        Raises:
            PacnetError: If a position or `board` is invalid. The state is then unchanged.
        """
        if board != self._board or type(board) is not int:
            check_number("board", board, 1, _MAX_BOARD)
        pellet_positions = self._parse_pellets(pellets)
        is_new_board = board != self._board or len(pellet_positions) > len(self.pellets) + 1
        track = self._track_pacman(pacman, None if is_new_board else self.pacman_track)
        ghost_tracks = self._track_ghosts(ghosts, is_new_life=track.has_respawned)
        fruit_tile = self._find_fruit_tile(fruit)
        decision_tile = self._find_decision_tile(track)

        state = self.state
        neighbors = self.graph.neighbors[state.tile]
        if track.has_respawned:
            after_death = len(pellet_positions) < self._pellet_tile_count - 1
            self._start_life(board, after_death=after_death)
        elif decision_tile != state.tile and decision_tile in neighbors:
            self._advance_timers(neighbors.index(decision_tile))
        state.tile = decision_tile
        state.heading = track.heading
        self.has_subtile_motion |= track.fraction > 0

        is_approaching = decision_tile != track.tile
        self._update_pellets(pellet_positions)
        pellet_flags = self.game.batch.pellets[0]
        pellet_flags[:] = self._pellet_flags
        if is_approaching and decision_tile < self._pellet_tile_count:
            pellet_flags[decision_tile] = 0
        state.pellets = max(np.count_nonzero(pellet_flags[self._first_required_tile :]), 1)

        moves_to_arrival = 1 - track.fraction if is_approaching else 0.0
        self._update_ghosts(ghosts, ghost_tracks, moves_to_arrival)
        self._update_fruit(fruit_tile)
        self.pacman_track = track
        self.ghost_tracks = ghost_tracks
        return self.game

    def _parse_pellets(self, pellets: Any) -> set[Position]:
        if isinstance(pellets, np.ndarray):
            pellets = pellets.tolist()
        if isinstance(pellets, set | frozenset):
            positions = set(pellets)
        else:
            pellets = parse_list("pellets", pellets)
            try:
                positions = set(map(tuple, pellets))
            except TypeError:  # the slower conversion names the invalid pellet
                positions = {parse_position("a pellet", pellet) for pellet in pellets}
        for position in positions - self.pellets:
            if position not in self.graph.tile_by_position:
                # This raises a more specific error for a malformed position or a wall.
                self.graph.find_nearest_tile("a pellet", parse_position("a pellet", position))
                raise PacnetError(f"no pellet can lie at {position} in {self.graph.level.name}")
        return positions

    def _track_pacman(self, pacman: ActorObservation, previous: Track | None) -> Track:
        track = self.graph.track_actor("Pac-Man", pacman, previous)
        if track.tile == NO_TILE or self.graph.is_in_ghost_house(track.tile):
            raise PacnetError(f"Pac-Man cannot reach {pacman.position} in {self.graph.level.name}")
        return track

    def _track_ghosts(
        self, ghosts: Sequence[ActorObservation], *, is_new_life: bool
    ) -> list[Track]:
        has_previous = not is_new_life and len(ghosts) == len(self.ghost_tracks)
        tracks = []
        for index, observation in enumerate(ghosts):
            previous = self.ghost_tracks[index] if has_previous else None
            tracks.append(self.graph.track_actor(f"ghost {index + 1}", observation, previous))
        return tracks

    def _find_fruit_tile(self, fruit: Point | None) -> int:
        if fruit is None:
            return NO_TILE
        position = self.graph.find_nearest_tile("the fruit", parse_position("the fruit", fruit))
        return self.graph.tile_by_position.get(position, NO_TILE)

    def _find_decision_tile(self, track: Track) -> int:
        """Return the next tile on which Pac-Man can turn, which may be one just passed."""
        late_turn_distance = min(track.distance_moved, _MAX_LATE_TURN_DISTANCE)
        has_left_tile = track.fraction > max(late_turn_distance - _ROUNDING_TOLERANCE, 0)
        if has_left_tile and has_direction(self.graph.exit_masks[track.tile], track.heading):
            return self.graph.neighbors[track.tile][track.heading]
        return track.tile

    def _start_life(self, board: int, *, after_death: bool) -> None:
        """Reset everything except the move count to the start of a life on `board`."""
        maze = self.maze
        self._board = board  # the external game's number, which may exceed `rules.last_board`
        engine_board = min(board, maze.rules.last_board)
        move_count = self.state.moves
        self.game.batch.states[:] = StateBatch.start_games(maze, 0, engine_board).states
        self.state.moves = move_count
        self.state.shared_dots = 0 if after_death else -1
        self.state.elroy_off = after_death and self.ghost_capacity > CLYDE

        board_config = maze.record.boards[min(engine_board, maze.record.last_board_row)]
        # A turn-based game has no ticks, and counts frightened time in moves.
        self._ticks_per_powered_move = max(int(board_config.powered_ticks), 1)
        self.frightened_moves = int(board_config.frightened_time) / self._ticks_per_powered_move
        speed_scale = int(board_config.move_ticks) / TILE_PROGRESS
        self._ghost_tiles_per_move = (board_config.ghost_speeds * speed_scale).tolist()

    def _advance_timers(self, action: int) -> None:
        """Simulate Pac-Man's move. Undo it if it ends a life or a board in the estimated game."""
        state = self.state
        batch = self.game.batch
        previous_state = bytes(state)
        _step_first_game(self.maze.array, batch.states, batch.pellets, action)
        if state.ending != PLAYING or state.left_from >= 0:
            ctypes.memmove(ctypes.byref(state), previous_state, len(previous_state))
            state.moves += 1
            state.hunger += 1
        state.score = 0
        state.clock = 0
        state.hunger = min(state.hunger, self._max_moves_since_pellet)
        state.moves %= _MOVE_COUNT_MODULUS

    def _update_pellets(self, positions: set[Position]) -> None:
        changed_positions = positions ^ self.pellets
        if not changed_positions:
            return
        for position in changed_positions:
            tile = self.graph.tile_by_position[position]
            if tile < self._pellet_tile_count:
                self._pellet_flags[tile] = position in positions
            elif position in positions and not self.graph.is_in_ghost_house(tile):
                self.unmapped_pellets.add((int(position[0]), int(position[1])))
        self.pellets = positions
        self.state.hunger = 0
        power_flags = self._pellet_flags[: self._power_tile_count]
        self.power_pellet_count = int(np.count_nonzero(power_flags))

    def _update_fruit(self, tile: int) -> None:
        state = self.state
        state.fruit_progress = 0
        if tile == NO_TILE:
            state.fruit = 0
            state.fruit_way = 0
            return
        # A visible fruit is assumed to stay for at least one more second.
        maze = self.maze.record
        state.fruit = max(state.fruit or maze.fruit_ticks, maze.fruit_spread + SECOND_TICKS)
        state.fruit_tile = tile
        state.fruit_way = 1 << get_first_direction(self.graph.exit_masks[tile])

    def _update_ghosts(
        self, observations: Sequence[ActorObservation], tracks: list[Track], moves_to_arrival: float
    ) -> None:
        """Set each ghost's state as it will be after `moves_to_arrival` (0 to 1) more moves."""
        state = self.state
        is_turn_based = self.maze.rules.turns
        state.blue = 0
        for index, ghost in enumerate(self.ghost_states):
            ghost.reverse = 0
            ghost.rest = 0
            ghost.progress = 0
            ghost.scared = 0
            state.trips[index] = 0
            is_absent = index >= len(tracks) or tracks[index].tile == NO_TILE
            if is_absent or (is_turn_based and observations[index].eyes):
                self._disable_ghost(ghost)
                continue

            observation = observations[index]
            track = tracks[index]
            ghost.tile = track.tile
            ghost.heading = track.heading
            if not observation.eyes:
                frightened_ticks = ceil(observation.scared_moves * self._ticks_per_powered_move)
                ghost.scared = min(frightened_ticks, _MAX_TIMER_TICKS)
            if is_turn_based:
                self._round_ghost_position(ghost, track)
                continue
            state.blue = max(state.blue, ghost.scared)
            self._set_ghost_mode_and_plan(index, observation, track)
            if ghost.mode == ROAMING:
                ghost.progress += self._predict_ghost_progress(index, track, moves_to_arrival)

    def _disable_ghost(self, ghost: Any) -> None:
        """Move an absent ghost to the furthest tile. In a real-time game, also make it harmless."""
        ghost.heading = STOP
        ghost.plan = STOP
        distances = self.maze.tables.distance[self.state.tile, : len(self.maze.index)]
        ghost.tile = int((distances % UNREACHABLE).argmax())  # unreachable tiles count as 0
        if not self.maze.rules.turns:
            ghost.mode = EYES
            ghost.rest = _MAX_TIMER_TICKS

    def _round_ghost_position(self, ghost: Any, track: Track) -> None:
        """Round to a tile, or to half a tile for a frightened ghost, as a turn-based game does."""
        is_halfway = (
            _HALF_TILE - _HALF_TILE_TOLERANCE <= track.fraction <= _HALF_TILE + _HALF_TILE_TOLERANCE
        )
        if ghost.scared and is_halfway:
            ghost.progress = TILE_PROGRESS // 2
        elif track.fraction >= _HALF_TILE:
            ghost.tile = self.graph.neighbors[track.tile][track.heading]

    def _set_ghost_mode_and_plan(
        self, index: int, observation: ActorObservation, track: Track
    ) -> None:
        ghost = self.ghost_states[index]
        direction_to_exit = self.graph.directions_to_exit[track.tile]
        if observation.eyes:
            ghost.mode = EYES
            ghost.plan = int(self.maze.tiles["direction_to_home"][track.tile, index])
        elif direction_to_exit != STOP:
            is_leaving = track.heading == direction_to_exit or ghost.mode == LEAVING
            ghost.mode = LEAVING if is_leaving else WAITING
            ghost.plan = direction_to_exit if is_leaving else STOP
        elif track.fraction:
            ghost.mode = ROAMING
            ghost.plan = track.heading
            ghost.progress = int(track.fraction * TILE_PROGRESS)
        else:
            ghost.mode = ROAMING
            allowed_mask = self.graph.allowed_masks[track.tile][track.heading]
            if has_multiple_directions(allowed_mask):
                # Its decision has not been observed. Placing it just before the junction leaves
                # that decision to the engine.
                previous_tile = self.graph.neighbors[track.tile][OPPOSITE[track.heading]]
                ghost.tile = previous_tile
                ghost.progress = TILE_PROGRESS
                ghost.plan = STOP if previous_tile == track.tile else track.heading
            else:
                ghost.plan = get_first_direction(allowed_mask)

    def _predict_ghost_progress(self, index: int, track: Track, moves_to_arrival: float) -> int:
        """Return the progress that a ghost adds before Pac-Man is on the decision tile."""
        tiles_per_move = self._ghost_tiles_per_move[index]
        has_pacman_speed = abs(tiles_per_move - 1) < _EQUAL_SPEED_TOLERANCE
        if track.fraction or self.has_subtile_motion or has_pacman_speed:
            return int(moves_to_arrival * tiles_per_move * TILE_PROGRESS)
        # A ghost that moves in whole tiles, at another speed than Pac-Man, may be about to step.
        return int(_UNOBSERVED_PROGRESS * TILE_PROGRESS)
