"""Converting the moves of an external game to a recording."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from pacnet.engine.arena import Arena, LevelSource
from pacnet.engine.level import Position
from pacnet.engine.maze import Maze, compile_maze
from pacnet.engine.rule_files import RulesSource
from pacnet.engine.state import EYES, GAME, LOST, PLAYING, STOP, WON, Record
from pacnet.errors import PacnetError
from pacnet.external.collisions import (
    CONTACT_DISTANCE,
    can_touch_ghost,
    score_eaten_fruit,
    score_eaten_ghosts,
)
from pacnet.external.directions import has_direction
from pacnet.external.game_tracker import GameTracker, compile_initial_maze
from pacnet.external.observations import Actor, Point, parse_action
from pacnet.recordings.block import pack_blocks
from pacnet.recordings.recording import Recording
from pacnet.recordings.trajectories import Trajectories

#: Pellets that may appear or disappear without a cause, such as the one under Pac-Man's start.
_PELLET_TOLERANCE = 2
_MAX_MISSING_PELLETS = _PELLET_TOLERANCE + CONTACT_DISTANCE
#: The state fields that the recorder computes, because they are not observed.
_COMPUTED_FIELDS = ("score", "lives", "deaths", "board", "cleared", "left_from")


class _PendingMove(NamedTuple):
    """A move whose outcome has not been observed yet."""

    state: Record
    action: int
    is_between_tiles: bool


class _RecordedGame(NamedTuple):
    states: bytes  # the `GAME` record before each action, and then the final one
    actions: bytes

    def to_trajectories(self, maze: Maze) -> Trajectories:
        states = np.frombuffer(bytearray(self.states), GAME)
        actions = np.frombuffer(self.actions, np.int8)
        return Trajectories.create_unlabeled(maze, states[:-1], actions, states[-1:])


class Recorder:
    """Records the moves that a person or a program makes in a game that another program runs.

    Args:
        level: The game's maze, with a start for each ghost.
        rules: The game's complete rules. By default they are inferred from the ghosts' moves.
        fixed: Values of single rules by name, such as `{"lives": 5}`, which are never inferred.

    Raises:
        PacnetError: If the level or a rule is invalid.
    """

    def __init__(
        self,
        level: LevelSource,
        rules: RulesSource | None = None,
        *,
        fixed: Mapping[str, Any] | None = None,
    ) -> None:
        maze = compile_initial_maze(Arena(), level, rules, fixed or {})
        self._tracker = GameTracker(maze, infer_rules=rules is None, fixed_fields=fixed or ())
        self._maze = self._tracker.state_estimator.maze
        self._level_pellets = set(list(self._maze.index)[: self._maze.record.pellet_tiles])
        self._finished_games: list[_RecordedGame] = []
        # The remaining attributes describe the current game.
        self._states = bytearray()
        self._actions = bytearray()
        self._pending_move: _PendingMove | None = None
        self._uneaten_pellets: set[Position] = set()  # those that Pac-Man's path has not crossed
        self._board = 1  # the external game's number

    def add(
        self,
        action: int | str,
        pacman: Actor,
        ghosts: Iterable[Actor],
        pellets: Iterable[Point],
        fruit: Point | None = None,
        board: int = 1,
    ) -> None:
        """Record one action, with the observation in which it was taken.

        Add every move from the start of a board. Frames on the way to one tile become one move.

        Args:
            action: An `Action`, its number or its name.
            pacman: Pac-Man's position as (row, column), as for `Pilot.act`.
            ghosts: The ghosts' positions or mappings, as for `Pilot.act`.
            pellets: The positions of the remaining pellets, power pellets included.
            fruit: The fruit's position, if there is one.
            board: The number of the board, from 1.

        Raises:
            PacnetError: If an argument is malformed, a position is not on an open tile, the level
                lacks a ghost's start, or pellets are missing that Pac-Man has not passed.
        """
        action = parse_action("action", action)
        pending = self._pending_move
        is_idle = (
            pending is not None
            and not pending.is_between_tiles
            and self._predict_next_tile(pending) == pending.state.tile
        )
        game = self._tracker.update_state(pacman, ghosts, pellets, fruit, board, is_idle=is_idle)
        estimator = self._tracker.state_estimator
        self._maze = estimator.maze
        track = estimator.pacman_track
        assert track
        state = game.batch.copy_games().states[0]
        is_between_tiles = track.fraction > 0

        observed_pellets = estimator.pellets & self._level_pellets
        is_new_board = (
            pending is None
            or len(observed_pellets - self._uneaten_pellets) > _PELLET_TOLERANCE
            or (track.has_respawned and observed_pellets == self._level_pellets)
        )
        expected_pellets = self._level_pellets if is_new_board else self._uneaten_pellets
        _check_missing_pellets(expected_pellets - observed_pellets)

        if pending is None:
            self._start_game(state)
        elif is_new_board:
            if self._board < board and pending.state.board < self._maze.rules.last_board:
                self._store_move(pending, state, cleared=True)
            else:
                self._finish_game()
                self._start_game(state)
        elif track.has_respawned:
            self._store_move(pending, state, died=True)
        elif state.tile == pending.state.tile and (is_between_tiles or pending.is_between_tiles):
            # This frame replaces the pending one, because both lead to the same tile.
            for name in _COMPUTED_FIELDS:
                state[name] = pending.state[name]
        else:
            self._store_path(pending, state)
        self._pending_move = _PendingMove(state, action, is_between_tiles)
        self._board = board

    def end_game(self) -> None:
        """Signal the end of a game or a life. The pellets of the next `add` show which it was."""
        self._tracker.state_estimator.reset()

    def recording(self) -> Recording:
        """End the game in progress, if any, and build a recording.

        Returns:
            Every game so far, under the given or inferred rules.

        Raises:
            PacnetError: If no move has been added.
        """
        self._finish_game()
        if not self._finished_games:
            raise PacnetError("there is no move to record")
        level = self._maze.level
        rules = self._tracker.estimate_rules()
        maze = compile_maze(level, rules)
        blocks = pack_blocks(game.to_trajectories(maze) for game in self._finished_games)
        return Recording.from_blocks(blocks, Arena((level,), rules), {"stage": "import"})

    def _start_game(self, state: Record) -> None:
        state.score = 0
        state.deaths = 0
        state.cleared = 0
        state.left_from = -1
        self._uneaten_pellets = set(self._level_pellets)

    def _predict_next_tile(self, move: _PendingMove) -> int:
        """Return the tile that `move` leads to, for a move whose outcome is not observed."""
        tile = self._maze.tiles[move.state.tile]
        if has_direction(tile.exits, move.action):
            return int(tile.next[move.action])
        return int(move.state.tile)

    def _store_path(self, move: _PendingMove, next_state: Record) -> None:
        """Store `move`, and a shortest path to `next_state` over any tiles passed unobserved."""
        distances = self._maze.tables.distance[next_state.tile]
        while distances[move.state.tile] > 1:
            neighbors = self._maze.tiles["next"][move.state.tile, :STOP]
            direction = int(distances[neighbors].argmin())
            intermediate_state = _copy_state(move.state)
            intermediate_state.tile = neighbors[direction]
            intermediate_state.heading = direction
            self._store_move(move._replace(action=direction), intermediate_state)
            move = _PendingMove(intermediate_state, direction, is_between_tiles=False)
        self._store_move(move, next_state)

    def _store_move(
        self, move: _PendingMove, next_state: Record, *, died: bool = False, cleared: bool = False
    ) -> None:
        """Append `move` to the current game, and set the `_COMPUTED_FIELDS` of `next_state`."""
        state = move.state
        rules = self._maze.rules
        state.moves = len(self._actions)
        is_game_running = next_state.ending == PLAYING
        points = rules.move_points
        if died or cleared:
            # `next_state` may show Pac-Man on the start tile, and not where the move ended.
            end_tile = self._predict_next_tile(move)
            next_state.left_from = end_tile if is_game_running else -1
            points += rules.death_points if died else rules.clear_points
        else:
            end_tile = int(next_state.tile)
            next_state.left_from = -1
            points += score_eaten_ghosts(self._maze, state, next_state)
            points += score_eaten_fruit(self._maze, state, next_state)
        points += self._eat_pellet(end_tile)

        next_state.score = state.score + points
        next_state.deaths = state.deaths + int(died)
        next_state.lives = max(state.lives - int(died), 1)
        next_state.cleared = state.cleared + int(cleared)
        next_state.board = state.board + int(cleared and is_game_running)
        if cleared:
            self._uneaten_pellets = set(self._level_pellets)
        self._states += state.tobytes()
        self._actions.append(move.action)

    def _eat_pellet(self, tile: int) -> int:
        """Remove the pellet on `tile`, if there is one, and return its points."""
        position = tuple(self._maze.positions[tile].tolist())
        if position not in self._uneaten_pellets:
            return 0
        self._uneaten_pellets.remove(position)
        rules = self._maze.rules
        return rules.power_points if tile < self._maze.record.power_tiles else rules.pellet_points

    def _finish_game(self) -> None:
        """Store the pending move, if any, as the last move of the current game."""
        move = self._pending_move
        if move is None:
            return
        final_state = _copy_state(move.state)
        final_state.tile = self._predict_next_tile(move)
        ending = self._infer_ending(final_state)
        final_state.ending = ending
        self._store_move(move, final_state, died=ending == LOST, cleared=ending == WON)
        final_state.moves = len(self._actions)
        if ending == LOST:
            final_state.lives = 0
        elif ending == WON:
            final_state.pellets = 0
        states = bytes(self._states) + final_state.tobytes()
        self._finished_games.append(_RecordedGame(states, bytes(self._actions)))
        self._states = bytearray()
        self._actions = bytearray()
        self._pending_move = None

    def _infer_ending(self, final_state: Record) -> int:
        """Return WON on the last required pellet, LOST next to a ghost, or else PLAYING."""
        maze = self._maze
        pellet_tiles = {maze.index[position] for position in self._uneaten_pellets}
        pellet_tiles.discard(final_state.tile)
        if all(tile < maze.record.first_required_tile for tile in pellet_tiles):
            return WON
        ghosts = final_state.ghosts[: maze.record.ghosts]
        for ghost_tile in ghosts["tile"][ghosts["mode"] != EYES]:
            if can_touch_ghost(maze, final_state, final_state.tile, ghost_tile):
                return LOST
        return PLAYING


def _check_missing_pellets(missing_pellets: set[Position]) -> None:
    if len(missing_pellets) > _MAX_MISSING_PELLETS:
        raise PacnetError(
            f"{len(missing_pellets)} pellets that Pac-Man has not passed are missing, such as "
            f"{min(missing_pellets)}: give every move from a board's start, and include power "
            "pellets in pellets"
        )


def _copy_state(state: Record) -> Record:
    return np.frombuffer(bytearray(state.tobytes()), GAME)[0]
