"""Blocks: complete games on one maze, in the encoded form that is stored and sent to workers."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pacnet.engine.arena import Arena
from pacnet.engine.level import Level
from pacnet.engine.maze import compile_maze
from pacnet.engine.state import STOP
from pacnet.errors import PacnetError
from pacnet.recordings.columns import decode_states, encode_states, list_column_names
from pacnet.recordings.trajectories import (
    DIRECTION_COUNT,
    FilterLabel,
    Trajectories,
    allocate_regrets_and_risks,
)
from pacnet.storage.archive import Arrays, translate_read_errors

ARRAY_NAMES = (
    "widths",
    "deltas8",
    "deltas16",
    "deltas32",
    "actions",
    "verdicts",
    "regrets",
    "risks",
)
BLOCK_MOVES = 200_000  # a block ends with the game that reaches this many moves

# Each byte of the array `verdicts` is a `FilterLabel`, plus this flag if the move has regrets.
_HAS_REGRETS_FLAG = np.uint8(0x80)
LABEL_MASK = np.uint8(0x7F)


class Block(NamedTuple):
    """Encoded games.

    Attributes:
        level: The level on which they were played.
        columns: The names of the state columns in `arrays`.
        scores: The final score of each game.
        arrays: The arrays named in `ARRAY_NAMES`, as `docs/files.md` describes them.
        judged: Whether the block has been filtered.
        source: The name of its file, for error messages.
    """

    level: Level
    columns: list[str]
    scores: list[int]
    arrays: Arrays
    judged: bool = False
    source: str = "the recording"

    @staticmethod
    def from_trajectories(trajectories: Trajectories) -> Block:
        """Encode `trajectories`."""
        maze = trajectories.maze
        arrays = encode_states(maze, trajectories.states, trajectories.final_states)
        block = Block(
            level=maze.level,
            columns=list_column_names(maze),
            scores=trajectories.final_states["score"].tolist(),
            arrays=arrays | {"actions": trajectories.actions},
        )
        return block.with_filter_results(trajectories)

    @property
    def move_count(self) -> int:
        return len(self.arrays["actions"])

    def with_filter_results(self, trajectories: Trajectories) -> Block:
        """Return a copy with the labels, regrets and risks of `trajectories`.

        Regrets are stored only for the moves that have any, and risks only if some move has any.
        """
        has_regrets = ~np.isnan(trajectories.regrets).all(axis=1)
        risks = trajectories.risks
        if np.isnan(risks).all():
            risks = risks[:0]
        results = {
            "verdicts": trajectories.filter_labels | has_regrets * _HAS_REGRETS_FLAG,
            "regrets": trajectories.regrets[has_regrets],
            "risks": risks,
        }
        return self._replace(arrays={**self.arrays, **results})

    def unpack(self, arena: Arena) -> Trajectories:
        """Decode the games under `arena.rules`, and validate every value that a kernel will use.

        Raises:
            PacnetError: If the block is corrupt.
        """
        with translate_read_errors(self.source):
            trajectories = self._decode_arrays(arena)
            _validate_trajectories(trajectories, self.scores)
            return trajectories

    def _decode_arrays(self, arena: Arena) -> Trajectories:
        """Decode `arrays`. Each `reshape` and safe cast rejects an array of the wrong form."""
        arrays = self.arrays
        move_count = self.move_count
        maze = compile_maze(self.level, arena.rules)
        states = decode_states(maze, self.columns, arrays, move_count + len(self.scores))
        label_bytes = arrays["verdicts"].reshape(move_count).astype(np.uint8, casting="safe")
        regrets, risks = allocate_regrets_and_risks(move_count)
        if arrays["risks"].size:
            risks[:] = arrays["risks"].reshape(move_count, DIRECTION_COUNT)
        regret_rows = np.flatnonzero(label_bytes & _HAS_REGRETS_FLAG)
        regrets[regret_rows] = arrays["regrets"].reshape(len(regret_rows), DIRECTION_COUNT)
        return Trajectories(
            maze=maze,
            states=states[:move_count],
            actions=arrays["actions"].reshape(move_count).astype(np.int8, casting="safe"),
            final_states=states[move_count:],
            filter_labels=label_bytes & LABEL_MASK,
            regrets=regrets,
            risks=risks,
        )


def _validate_trajectories(trajectories: Trajectories, expected_scores: list[int]) -> None:
    """Raise `PacnetError` if decoded games are inconsistent."""
    lengths = trajectories.final_states["moves"]
    actions = trajectories.actions
    if lengths.sum() != len(actions):
        problem = f"game lengths sum to {lengths.sum()}, but actions has {len(actions)} entries"
    elif lengths.min() <= 0:
        problem = f"game {lengths.argmin()} has no moves"
    elif actions.min() < 0 or actions.max() > STOP:
        problem = f"actions must be from 0 to {STOP}, not from {actions.min()} to {actions.max()}"
    elif trajectories.filter_labels.max() > max(FilterLabel):
        problem = f"verdicts has the unknown label {trajectories.filter_labels.max()}"
    elif np.isinf(trajectories.regrets).any():
        problem = "regrets has an infinite value"
    elif trajectories.final_states["score"].tolist() != expected_scores:
        problem = "the final scores differ from those in the header"
    else:
        return
    raise PacnetError(f"damaged block: {problem}")


def pack_blocks(games: Iterable[Trajectories]) -> Iterator[Block]:
    """Group games of one maze into blocks, lazily, so that few are unencoded at a time."""
    pending_games: list[Trajectories] = []
    move_count = 0
    for game in games:
        pending_games.append(game)
        move_count += len(game)
        if move_count >= BLOCK_MOVES:
            yield Block.from_trajectories(Trajectories.concatenate(pending_games))
            pending_games = []
            move_count = 0
    if pending_games:
        yield Block.from_trajectories(Trajectories.concatenate(pending_games))
