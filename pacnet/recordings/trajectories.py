"""Recorded games on one maze as arrays in memory, with the filter's results for each move."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.batch import StateBatch, copy_states, join_states
from pacnet.engine.end_tile import get_end_tile, get_end_tile_in_kernel
from pacnet.engine.maze import Maze
from pacnet.engine.state import STALLED, Flags, Records
from pacnet.kernels.jit import kernel
from pacnet.nn.arrays import BoolArray, IndexArray
from pacnet.sensors.risk import get_search_limits

DIRECTION_COUNT = 4
_NO_DIRECTION = -1
_NO_EVENT = 1 << 30  # more moves than any game has
_PRE_FAILURE_MOVES = 30  # a trap can close this many moves before the death
_RISK_THRESHOLD = 0.01  # a move with a higher probability of death counts as a failure


class FilterLabel(IntEnum):
    """The filter's decision on a move. All but the first two drop it. Files store these values."""

    KEPT = 0
    BLUNDER = 1  # kept, as a correction
    FORCED = 2
    ROUTINE = 3
    NO_DIFFERENCE = 4
    DITHERING = 5
    FATAL = 6
    IDLE = 7

    @property
    def display_name(self) -> str:
        """The name in reports, which is also that of the filter rule that assigns this label."""
        return self.name.lower().replace("_", "-")


def allocate_regrets_and_risks(move_count: int) -> tuple[NDArray[np.float32], NDArray[np.float16]]:
    """Return `regrets` and `risks` arrays in which every value is unknown (NaN)."""
    shape = (move_count, DIRECTION_COUNT)
    return np.full(shape, np.nan, np.float32), np.full(shape, np.nan, np.float16)


@dataclass(frozen=True)
class Trajectories:
    """Consecutive games, each from its first move. `len(trajectories)` is the number of moves.

    Attributes:
        maze: The compiled level and rules.
        states: [move]: the state before each move, without its RNG state.
        actions: [move]: the requested action. `directions()` gives the actual movement.
        final_states: [game]: the state after each game's last move.
        filter_labels: [move]: a `FilterLabel`.
        regrets: [move, direction]: the return lost relative to the best direction, or NaN if it
            was not estimated.
        risks: [move, direction]: the probability of death, or NaN if it was not computed.
    """

    maze: Maze
    states: Records
    actions: NDArray[np.int8]
    final_states: Records
    filter_labels: NDArray[np.uint8]
    regrets: NDArray[np.float32]
    risks: NDArray[np.float16]

    @staticmethod
    def create_unlabeled(
        maze: Maze, states: Records, actions: NDArray[np.int8], final_states: Records
    ) -> Trajectories:
        """Wrap unfiltered games. The arrays are not copied, and their RNG state is cleared."""
        for records in (states, final_states):
            records["rng_key"] = 0
            records["ghosts"]["draw_count"] = 0
        regrets, risks = allocate_regrets_and_risks(len(states))
        return Trajectories(
            maze=maze,
            states=states,
            actions=actions,
            final_states=final_states,
            filter_labels=np.full(len(states), FilterLabel.KEPT, np.uint8),
            regrets=regrets,
            risks=risks,
        )

    @staticmethod
    def concatenate(parts: Sequence[Trajectories]) -> Trajectories:
        """Join `parts`, which must share one maze."""
        if len(parts) == 1:
            return parts[0]
        return Trajectories(
            maze=parts[0].maze,
            states=join_states([part.states for part in parts]),
            actions=np.concatenate([part.actions for part in parts]),
            final_states=join_states([part.final_states for part in parts]),
            filter_labels=np.concatenate([part.filter_labels for part in parts]),
            regrets=np.concatenate([part.regrets for part in parts]),
            risks=np.concatenate([part.risks for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def game_starts(self) -> IndexArray:
        """The index of each game's first move, followed by the number of moves."""
        return np.append(0, np.cumsum(self.final_states["moves"], dtype=np.int64))

    @property
    def kept(self) -> BoolArray:
        """A mask of the moves that the filter did not drop."""
        return self.filter_labels <= FilterLabel.BLUNDER

    def game(self, index: int) -> Trajectories:
        """Return a view of the game at `index`."""
        start, end = self.game_starts[index : index + 2]
        return Trajectories(
            maze=self.maze,
            states=self.states[start:end],
            actions=self.actions[start:end],
            final_states=self.final_states[index : index + 1],
            filter_labels=self.filter_labels[start:end],
            regrets=self.regrets[start:end],
            risks=self.risks[start:end],
        )

    def compute_digest(self) -> bytes:
        """Return a hash that is equal for copies of the same games, filtered or not."""
        digest = hashlib.sha256(self.maze.level.text.encode())
        digest.update(self.states["tile"].tobytes())
        digest.update(self.states["ghosts"]["tile"].tobytes())
        digest.update(self.get_next_values("score").tobytes())
        return digest.digest()

    def get_next_values(self, field: str) -> NDArray[np.int32]:
        """Return the value of the state's `field` after each move."""
        values: NDArray[np.int32] = np.roll(self.states[field], -1)
        last_moves = self.game_starts[1:] - 1
        values[last_moves] = self.final_states[field]
        return values

    def compute_death_mask(self) -> BoolArray:
        """Return a mask of the moves in which Pac-Man died."""
        deaths: NDArray[np.int32] = self.states["deaths"]
        return self.get_next_values("deaths") > deaths

    def count_moves_until(self, events: BoolArray) -> IndexArray:
        """Return each move's distance to the next move of its game that is marked in `events`.

        It is 0 for a marked move, and longer than any game if no marked move follows.
        """
        move_indices = np.arange(len(events))
        event_indices = np.where(events, move_indices, len(events))
        next_events = np.minimum.accumulate(event_indices[::-1])[::-1]
        game_ends = np.repeat(self.game_starts[1:], self.final_states["moves"])
        return np.where(next_events < game_ends, next_events - move_indices, _NO_EVENT)

    def compute_pre_failure_mask(self) -> BoolArray:
        """Return a mask of the moves shortly before a death, a stall or a risky move."""
        failures = self.compute_death_mask() | (self.get_next_values("ending") == STALLED)
        if get_search_limits(self.maze).discrepancies_are_rare:
            directions = self.directions()
            risks_taken = self.risks[np.arange(len(self)), directions]
            failures |= (directions >= 0) & (risks_taken > _RISK_THRESHOLD)
        return self.count_moves_until(failures) < _PRE_FAILURE_MOVES

    def directions(self) -> NDArray[np.int8]:
        """Return the direction in which Pac-Man actually went in each move.

        It differs from `actions` where the requested direction was blocked by a wall.

        Returns:
            For each move, 0 (up), 1 (left), 2 (down), 3 (right), or -1 if Pac-Man did not move.
        """
        start_tiles = self.states["tile"]
        next_positions = {name: self.get_next_values(name) for name in ("tile", "left_from")}
        end_tiles = get_end_tile(next_positions)
        neighbors = self.maze.tiles["next"][start_tiles, :DIRECTION_COUNT]
        leads_to_end = neighbors == end_tiles[:, np.newaxis]
        # Through a tunnel, two directions can lead to one tile. The requested one has priority.
        requested = self.actions % DIRECTION_COUNT
        is_requested_valid = leads_to_end[np.arange(len(self)), requested]
        directions = np.where(is_requested_valid, requested, leads_to_end.argmax(axis=1))
        return np.where(end_tiles == start_tiles, _NO_DIRECTION, directions).astype(np.int8)

    def reconstruct_games(self, indices: IndexArray) -> StateBatch:
        """Return the playable games before the moves at `indices`, which must be ascending."""
        return reconstruct_games_from_states(self.maze, self.states, indices)


def reconstruct_games_from_states(maze: Maze, states: Records, indices: IndexArray) -> StateBatch:
    """Return `states[indices]` with their pellets, which are derived from Pac-Man's path.

    Args:
        maze: The maze on which the games were played.
        states: The states of consecutive moves. The first must have all its pellets.
        indices: Ascending indices into `states`.
    """
    indices = np.array(indices, np.int64)
    pellets = np.zeros((len(indices), maze.pellet_width), np.uint8)
    scratch = np.zeros(maze.pellet_width, np.uint8)
    _derive_pellets(states, int(maze.record.pellet_tiles), indices, scratch, pellets)
    return StateBatch(maze, copy_states(states, indices), pellets)


@kernel
def _derive_pellets(
    states: Records, pellet_tile_count: int, indices: IndexArray, remaining: Flags, output: Flags
) -> None:
    """Track the `remaining` pellets along `states`, and copy them to `output` at `indices`."""
    output_row = 0
    for index in range(len(states)):
        game = states[index]
        is_new_board = index == 0 or game.moves == 0 or game.board != states[index - 1].board
        if is_new_board:
            for tile in range(len(remaining)):
                remaining[tile] = tile < pellet_tile_count
        else:
            tile = get_end_tile_in_kernel(game)
            if tile < pellet_tile_count:
                remaining[tile] = 0
        while output_row < len(indices) and indices[output_row] == index:
            for tile in range(len(remaining)):
                output[output_row, tile] = remaining[tile]
            output_row += 1
