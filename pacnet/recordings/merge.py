"""Loads several recordings, and merges them without duplicate games."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pacnet.agents.agent import Agent
from pacnet.engine.arena import Arena
from pacnet.errors import PacnetError
from pacnet.file_kinds import detect_kind
from pacnet.recordings.block import Block
from pacnet.recordings.recording import Recording, RecordingWriter, load_recording
from pacnet.recordings.trajectories import Trajectories
from pacnet.storage.archive import Archive
from pacnet.storage.atomic import PathLike
from pacnet.storage.output import Output

#: A recording, its path, a directory of recordings, or a list of any of these.
type RecordingSources = Recording | PathLike | Iterable[Recording | PathLike]


def list_sources(sources: RecordingSources) -> list[Recording | PathLike]:
    """Return `sources` as a list. Raise `PacnetError` if it is empty."""
    if isinstance(sources, Recording | str | os.PathLike):
        return [sources]
    source_list = list(sources)
    if not source_list:
        raise PacnetError("name at least one recording")
    return source_list


def _load_directory(directory: PathLike) -> list[Recording]:
    """Open the recordings in `directory`, ignoring hidden files and other kinds of archive."""
    recordings = []
    for path in sorted(Path(directory).glob("[!.]*.npz")):
        if detect_kind(path) != "arrays":
            archive = Archive.open(path)
            if archive.kind == "recording":
                recordings.append(Recording(archive))
    if not recordings:
        raise PacnetError(f"there is no recording in {directory}")
    return recordings


def load_recordings(sources: RecordingSources) -> list[Recording]:
    """Open every recording in `sources`, in order."""
    recordings = []
    for source in list_sources(sources):
        if not isinstance(source, Recording) and Path(source).is_dir():
            recordings += _load_directory(source)
        else:
            recordings.append(load_recording(source))
    return recordings


def _iterate_unique_blocks(recording: Recording, known_digests: set[bytes]) -> Iterator[Block]:
    """Yield the blocks of `recording` without the games in `known_digests`, which is updated."""
    for block_index in range(recording.block_count):
        block = recording.read_block(block_index)
        trajectories = block.unpack(recording.arena)
        games = [trajectories.game(index) for index in range(len(block.scores))]
        games_by_digest = {game.compute_digest(): game for game in games}
        new_games = [
            game for digest, game in games_by_digest.items() if digest not in known_digests
        ]
        known_digests.update(games_by_digest)
        if len(new_games) == len(games):
            yield block
        elif new_games:
            unique_block = Block.from_trajectories(Trajectories.concatenate(new_games))
            yield unique_block._replace(judged=block.judged)


def _find_common_agent(recordings: Sequence[Recording]) -> Agent | None:
    """Return the agent that played all of `recordings`, or None if there is no single one."""
    agents = [recording.agent for recording in recordings]
    identities = {agent and agent.compute_digest() for agent in agents}
    return agents[0] if len(identities) == 1 else None


def merge_recordings(recordings: Sequence[Recording], output: Output | None = None) -> Recording:
    """Join recordings, with each distinct game once. A single recording is returned unchanged.

    Args:
        recordings: One or more recordings.
        output: A large result is held in this output's directory. The output is not written.

    Raises:
        PacnetError: If the recordings have different rules.
    """
    first, *others = recordings
    if not others:
        return first
    for other in others:
        if other.arena.rules != first.arena.rules:
            raise PacnetError(
                f"{first.name} ({first.arena.rules.describe()}) and {other.name} "
                f"({other.arena.rules.describe()}) differ in rules or prices: use them separately"
            )
    levels = dict.fromkeys(level for recording in recordings for level in recording.arena.levels)
    writer = RecordingWriter(
        arena=Arena(tuple(levels), first.arena.rules),
        origin={"stage": "record", "sources": [recording.name for recording in recordings]},
        agent=_find_common_agent(recordings),
        output=output,
    )
    known_digests: set[bytes] = set()
    for recording in recordings:
        for block in _iterate_unique_blocks(recording, known_digests):
            writer.add(block)
    return writer.finish()
