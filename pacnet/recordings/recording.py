"""The recording file: blocks of games that stay compressed, and on disk if large, until used."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacnet.agents.agent import Agent
from pacnet.engine.arena import Arena, parse_stored_level, serialize_level
from pacnet.engine.level import Level
from pacnet.errors import PacnetError, check_number
from pacnet.recordings.block import ARRAY_NAMES, LABEL_MASK, Block
from pacnet.recordings.trajectories import DIRECTION_COUNT, FilterLabel, Trajectories
from pacnet.signals import defer_signals
from pacnet.storage.archive import MAX_IN_MEMORY_BYTES, Archive, ArchiveWriter, Header
from pacnet.storage.atomic import PathLike, open_atomic, translate_write_errors
from pacnet.storage.output import Output

_MAX_BLOCK_MOVES = 64_000_000  # format 1 put up to 64 games in a block, however long they were


def _read_agent(archive: Archive, role: str) -> Agent | None:
    """Return the agent that is stored under the key `role`, if there is one."""
    header = archive.header[role]
    return Agent.deserialize(header, archive, role) if header else None


class Recording:
    """Recorded games, with the filter's label for each move once they are filtered.

    `record`, `filter_moves` and `load_recording` return one. Iterating over it yields the
    `Trajectories` of each block, which is a group of complete games on one maze.

    Args:
        archive: The open file.

    Attributes:
        arena: The levels and rules.
        agent: The agent that played, or None for any other player.
        judge: The agent that played the filter's rollouts, or None if there were none.
        origin: The stage, seed and settings that produced the recording.
        scores: The final score of each game.
        block_scores: The same scores, as one list for each block.
        block_move_counts: The number of moves in each block.
        judged: Whether each block has been filtered. An interrupted filter omits some.

    Raises:
        PacnetError: If the header is corrupt or lists no games.
    """

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        header = archive.header
        with archive.translate_read_errors():
            self.arena = Arena.from_json(header)
            self.agent = _read_agent(archive, "agent")
            self.judge = _read_agent(archive, "judge")
            self.origin: Header = dict(header["origin"])
            self.origin.pop("interrupted", None)  # format 1 had this flag
            self._mazes = [(str(maze["text"]), str(maze["name"])) for maze in header["mazes"]]
            entries: list[Header] = list(header["blocks"])
            self._block_entries = entries
            self.block_move_counts = [int(entry["moves"]) for entry in entries]
            for move_count in self.block_move_counts:
                check_number("the number of moves in a block", move_count, 1, _MAX_BLOCK_MOVES)
            is_filtered = "filter" in self.origin  # format 1 has no flag for each block
            self.judged = [bool(entry.get("judged", is_filtered)) for entry in entries]
            self.block_scores = [list(map(int, entry["scores"])) for entry in entries]
            self.scores = [score for scores in self.block_scores for score in scores]
            if not self.scores:
                raise PacnetError("the recording is empty")

    @staticmethod
    def from_blocks(
        blocks: Iterable[Block],
        arena: Arena,
        origin: Header,
        agent: Agent | None = None,
        judge: Agent | None = None,
    ) -> Recording:
        """Build a recording from encoded games.

        Args:
            blocks: The games.
            arena: Their levels and rules.
            origin: The stage, seed and settings that produced them.
            agent: The agent that played, if any.
            judge: The agent that played the filter's rollouts, if any.

        Returns:
            A recording that is not yet saved.

        Raises:
            PacnetError: If there are no games.
        """
        writer = RecordingWriter(arena, origin, agent, judge)
        for block in blocks:
            writer.add(block)
        return writer.finish()

    def __repr__(self) -> str:
        noun = "game" if self.games == 1 else "games"
        games = f"{self.games:,} {noun} of {self.arena.name}"
        kept = f", {self.kept:,} of them kept" if any(self.judged) else ""
        return f"<Recording: {games}, {self.arena.rules.describe()}; {self.moves:,} moves{kept}>"

    def __iter__(self) -> Iterator[Trajectories]:
        return map(self.unpack_block, range(self.block_count))

    @property
    def name(self) -> str:
        """The path from which it was loaded, or "the recording"."""
        return self._archive.name

    @property
    def games(self) -> int:
        """The number of games."""
        return len(self.scores)

    @property
    def moves(self) -> int:
        """The number of moves."""
        return sum(self.block_move_counts)

    @property
    def block_count(self) -> int:
        """The number of blocks."""
        return len(self.block_move_counts)

    @property
    def unjudged(self) -> int:
        """The number of moves that have not been filtered."""
        blocks = zip(self.block_move_counts, self.judged, strict=True)
        return sum(move_count for move_count, is_filtered in blocks if not is_filtered)

    @property
    def kept(self) -> int:
        """The number of moves that the filter has not dropped."""
        counts = self.count_labels()
        return counts[FilterLabel.KEPT] + counts[FilterLabel.BLUNDER]

    def is_stored_at(self, path: PathLike) -> bool:
        """Test whether the recording was loaded from a given file.

        Args:
            path: The file's path, which may be relative or a symbolic link.

        Returns:
            Whether it resolves to the recording's own path.
        """
        return Path(self.name).resolve() == Path(path).resolve()

    def count_labels(self) -> dict[FilterLabel, int]:
        """Return the number of moves with each filter label. Unfiltered moves count as kept."""
        return dict(zip(FilterLabel, self._label_counts, strict=True))

    @cached_property
    def _label_counts(self) -> list[int]:
        counts = np.zeros(len(FilterLabel), np.int64)
        with self._archive.translate_read_errors():
            for index, move_count in enumerate(self.block_move_counts):
                labels = self._archive[f"block{index}/verdicts"].reshape(move_count) & LABEL_MASK
                counts += np.bincount(labels, minlength=len(FilterLabel))
        return list(map(int, counts))

    def read_block(self, index: int) -> Block:
        """Read one block without decoding it.

        Args:
            index: The block's index, below `block_count`.

        Returns:
            The encoded games.

        Raises:
            PacnetError: If the block is corrupt.
        """
        with self._archive.translate_read_errors():
            entry = self._block_entries[index]
            arrays: dict[str, NDArray[Any]] = {}
            if self._archive.header["format"] <= 1:  # format 1 has no risks
                arrays["risks"] = np.empty((0, DIRECTION_COUNT), np.float16)
            for name in ARRAY_NAMES:
                if name not in arrays:
                    arrays[name] = self._archive[f"block{index}/{name}"]
            arrays["actions"] = arrays["actions"].reshape(self.block_move_counts[index])
            level_text, level_name = self._mazes[entry["maze"]]
            return Block(
                level=parse_stored_level(level_text, level_name),
                columns=entry["columns"].split(),
                scores=self.block_scores[index],
                arrays=arrays,
                judged=self.judged[index],
                source=self.name,
            )

    def unpack_block(self, index: int) -> Trajectories:
        """Read and decode one block.

        Args:
            index: The block's index, below `block_count`.

        Returns:
            The block's games.

        Raises:
            PacnetError: If the block is corrupt.
        """
        return self.read_block(index).unpack(self.arena)

    def check_integrity(self, max_moves: float = math.inf) -> None:
        """Decode blocks in order, to detect corruption.

        Args:
            max_moves: Stop after the block that reaches this many moves. By default, check all.

        Raises:
            PacnetError: If a checked block is corrupt.
        """
        checked_moves = 0
        for trajectories in self:
            checked_moves += len(trajectories)
            if checked_moves >= max_moves:
                return

    def locate_game(self, game_index: int) -> tuple[int, int]:
        """Find the block that holds a game.

        Args:
            game_index: The game's index in the recording.

        Returns:
            The block's index, and the game's index in that block.

        Raises:
            PacnetError: If `game_index` is out of range.
        """
        check_number("the game's number", game_index, 0, self.games - 1)
        block_starts = np.cumsum([0, *map(len, self.block_scores)])
        block_index = int(np.searchsorted(block_starts, game_index, "right")) - 1
        return block_index, game_index - int(block_starts[block_index])

    def game(self, number: int) -> Trajectories:
        """Read and decode one game.

        Args:
            number: The game's index, from 0.

        Returns:
            Its `states`, `actions` and `directions()`, with one entry for each move.

        Raises:
            PacnetError: If `number` is out of range, or the game's block is corrupt.
        """
        block_index, index_in_block = self.locate_game(number)
        return self.unpack_block(block_index).game(index_in_block)

    def save(self, path: PathLike | Output) -> None:
        """Write the recording atomically.

        Args:
            path: A file, where an existing recording is replaced, or an `Output`.

        Raises:
            PacnetError: If the file cannot be written, or holds another kind of file.
        """
        with path.open_atomic() if isinstance(path, Output) else open_atomic(path) as file:
            self._archive.copy_to(file)


class RecordingWriter:
    """Builds a recording block by block. A large one is held in an anonymous file beside `output`.

    The other arguments are those of `Recording.from_blocks`. `origin` is read in `finish`.

    Attributes:
        game_count: The number of games added so far.
        move_count: The number of moves added so far.
    """

    def __init__(
        self,
        arena: Arena,
        origin: Header,
        agent: Agent | None = None,
        judge: Agent | None = None,
        output: Output | None = None,
    ) -> None:
        self.game_count = 0
        self.move_count = 0
        self._header = arena.to_json() | {"origin": origin}
        self._agents_by_role = {"agent": agent, "judge": judge}
        self._output = output
        self._name = str(output.target_path) if output else "a temporary file"
        directory = str(output.target_path.parent) if output else None
        self._file = SpooledTemporaryFile(MAX_IN_MEMORY_BYTES, dir=directory)  # noqa: SIM115
        self._writer = ArchiveWriter(self._file)
        self._maze_indices: dict[Level, int] = {}
        self._block_entries: list[Header] = []
        self._recording: Recording | None = None

    @property
    def block_count(self) -> int:
        return len(self._block_entries)

    def add(self, block: Block) -> None:
        """Append `block`. Signals are deferred, so that an interrupt leaves no partial block."""
        with defer_signals(), translate_write_errors(self._name):
            prefix = f"block{self.block_count}/"
            self._writer.add({prefix + name: block.arrays[name] for name in ARRAY_NAMES})
            entry = {
                "maze": self._maze_indices.setdefault(block.level, len(self._maze_indices)),
                "moves": block.move_count,
                "scores": block.scores,
                "judged": block.judged,
                "columns": " ".join(block.columns),
            }
            self._block_entries.append(entry)
            self.game_count += len(block.scores)
            self.move_count += block.move_count

    def finish(self) -> Recording:
        """Write the header, and return the recording. Later calls return the same object."""
        if self._recording is None:
            mazes = [serialize_level(level) for level in self._maze_indices]
            header = self._header | {"mazes": mazes, "blocks": self._block_entries}
            with translate_write_errors(self._name):
                for role, agent in self._agents_by_role.items():
                    header[role] = None
                    if agent:
                        header[role], arrays = agent.serialize(role)
                        self._writer.add(arrays)
                self._writer.finish("recording", header)
            self._recording = Recording(Archive(self._file, "the recording"))
        return self._recording

    def save(self) -> None:
        """Finish and write the recording, if there is an output and at least one block."""
        if self._output and self.block_count:
            self.finish().save(self._output)


def load_recording(source: PathLike | Recording) -> Recording:
    """Open a recording. Its games are decoded only when they are used.

    Args:
        source: The file's path. A `Recording` is returned unchanged.

    Returns:
        The recording.

    Raises:
        PacnetError: If the file is unreadable, is not a recording, or has a corrupt header.
    """
    if isinstance(source, Recording):
        return source
    return Recording(Archive.open(source, "recording"))
