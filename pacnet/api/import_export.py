"""Importing another game's moves as a recording, and exporting a recording as NumPy arrays."""

import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.arena import LevelSource
from pacnet.engine.batch import get_legal_mask
from pacnet.engine.rule_files import RulesSource
from pacnet.engine.state import LOST, STOP, WON
from pacnet.errors import PacnetError
from pacnet.external.json_lines import OBSERVATION_KEYS, dispatch_lines, drop_truncated_line
from pacnet.external.recorder import Recorder
from pacnet.file_kinds import report_wrong_kind
from pacnet.progress import ProgressCallback, ignore_progress
from pacnet.recordings.recording import Recording, load_recording
from pacnet.recordings.trajectories import FilterLabel, Trajectories
from pacnet.storage import runs
from pacnet.storage.atomic import PathLike
from pacnet.storage.output import Output, OutputLike

if TYPE_CHECKING:
    from pacnet.gym.options import ObservationConfig

_MAX_CHUNK_BYTES = 16_000_000  # of observations that are in memory at a time


def record_from(
    source: PathLike,
    level: LevelSource,
    rules: RulesSource | None = None,
    *,
    fixed: Mapping[str, Any] | None = None,
    output: OutputLike | None = None,
) -> Recording:
    """Convert another game's moves to a recording.

    Args:
        source: A JSON Lines file whose lines hold the arguments of `Recorder.add`. A truncated
            last line is skipped, with a warning.
        level: The game's maze.
        rules: The game's complete rules. By default they are inferred.
        fixed: Values of single rules by name, which are never inferred.
        output: Where to write the recording. By default it is only returned.

    Returns:
        The recording.

    Raises:
        PacnetError: If `source` is missing, a line is invalid, or `output` cannot be written.
    """
    recorder = Recorder(level, rules, fixed=fixed)
    if output:
        output = Output.with_default(output, None, runs.RECORDING, "recording")
    source_path = Path(source)
    if source_path.is_dir() or not source_path.exists():
        raise PacnetError(f"{source}: no such file")
    with source_path.open("rb") as stream, report_wrong_kind(source, "moves"):
        dispatch_lines(
            drop_truncated_line(stream, str(source)),
            str(source),
            required_keys=("action", *OBSERVATION_KEYS),
            on_message=recorder.add,
            on_reset=recorder.end_game,
        )
    recording = recorder.recording()
    if output:
        recording.save(output)
    return recording


def export(
    source: Recording | PathLike | None = None,
    *,
    observation: str = "sensors",
    sensors: str | Sequence[str] | None = None,
    size: int | tuple[int, int] | None = None,
    grey: bool = False,
    output: OutputLike | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Mapping[str, NDArray[Any]]:
    """Convert a recording to arrays with one row for each move.

    Args:
        source: A recording or its path. Defaults to the latest one in `runs/`, filtered or not.
        observation: `"sensors"`, `"state"`, `"grid"` or `"pixels"`, as in `PacNet-v0`.
        sensors: The sensors to observe, for `"sensors"`. Defaults to those of `PacNet-v0`.
        size: The (height, width), or the side of a square, to pad a grid or scale pixels to.
        grey: Whether pixels have one channel instead of three.
        output: Where to write the arrays as an `.npz` file. By default they are only returned.
        progress: Called with the stage, the completed fraction and a status text.

    Returns:
        The arrays `observations`, `actions`, `action_masks`, `rewards`, `terminated`, `truncated`,
        `kept` and `blunders`. As with `numpy.load`, each is decompressed when it is accessed.

    Raises:
        PacnetError: If the recording cannot be loaded, an option does not apply to `observation`,
            the observations of its mazes differ in shape, or `output` cannot be written.
    """
    # This module imports Gymnasium, which nothing else here needs.
    from pacnet.gym.options import ObservationConfig

    if sensors is not None and observation != "sensors":
        raise PacnetError("sensors can be chosen only for the observation `sensors`")
    config = ObservationConfig(observation, sensors, size=size, grey=grey)
    recording = load_recording(
        source or runs.find_latest_output(runs.RECORDING, "record", runs.FILTERED)
    )
    archive_source: Any
    if output:
        output = _resolve_array_output(output, recording)
        with output.open_atomic() as file:
            _write_archive(file, recording, config, progress)
        archive_source = output.path
    else:
        archive_source = io.BytesIO()
        _write_archive(archive_source, recording, config, progress)
        archive_source.seek(0)
    arrays: Mapping[str, NDArray[Any]] = np.load(archive_source)
    return arrays


def _resolve_array_output(output: OutputLike, recording: Recording) -> Output:
    """Give `output` a default name next to `recording`, and reject the recording's own path."""
    recording_path = Path(recording.name)
    requested_path = output.requested_path if isinstance(output, Output) else output
    if requested_path and recording.is_stored_at(requested_path):
        raise PacnetError(f"{recording_path} is the recording itself: give the arrays another name")
    default_stem = f"arrays-of-{recording_path.stem}"
    return Output.with_default(output, recording_path.parent, default_stem, "arrays")


def _write_archive(
    file: IO[bytes],
    recording: Recording,
    config: ObservationConfig,
    progress_callback: ProgressCallback,
) -> None:
    """Write an `.npz` archive. Observations are streamed, because they may not fit in memory."""
    columns_by_block = []
    observation_shape = None
    written_count = 0
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("observations.npy", "w", force_zip64=True) as member:
            for trajectories in recording:
                columns_by_block.append(_build_columns(trajectories))
                for chunk in _iterate_observation_chunks(trajectories, config):
                    if observation_shape is None:
                        observation_shape = chunk.shape[1:]
                        _write_array_header(member, chunk, row_count=recording.moves)
                    if chunk.shape[1:] != observation_shape:
                        raise PacnetError(
                            "the recording's mazes give observations of shapes "
                            f"{observation_shape} and {chunk.shape[1:]}: export sensors, or set "
                            "the size of a grid or pixels"
                        )
                    member.write(chunk.tobytes())
                    written_count += len(chunk)
                    fraction = written_count / recording.moves
                    progress_callback("export", fraction, f"{written_count:,} moves")
        for name in columns_by_block[0]:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, np.concatenate([columns[name] for columns in columns_by_block]))


def _write_array_header(file: IO[bytes], first_chunk: NDArray[Any], row_count: int) -> None:
    """Write the `.npy` header of an array with `row_count` rows like those of `first_chunk`."""
    shape = (row_count, *first_chunk.shape[1:])
    header = {"descr": first_chunk.dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


def _build_columns(trajectories: Trajectories) -> dict[str, NDArray[Any]]:
    """Return every exported array except the observations."""
    move_count = len(trajectories)
    is_last_move = np.isin(np.arange(move_count), trajectories.game_starts - 1)
    terminated = is_last_move & np.isin(trajectories.get_next_values("ending"), (LOST, WON))
    rewards = trajectories.get_next_values("score") - trajectories.states["score"]
    direction_masks = get_legal_mask(trajectories.maze, trajectories.states)
    stop_mask = np.ones(move_count, bool)
    directions = trajectories.directions()
    return {
        "actions": np.where(directions < 0, STOP, directions).astype(np.int64),
        "rewards": rewards.astype(np.float32),
        "terminated": terminated,
        "truncated": is_last_move & ~terminated,
        "action_masks": np.column_stack([direction_masks, stop_mask]).astype(np.int8),
        "kept": trajectories.kept,
        "blunders": trajectories.filter_labels == FilterLabel.BLUNDER,
    }


def _iterate_observation_chunks(
    trajectories: Trajectories, config: ObservationConfig
) -> Iterator[NDArray[Any]]:
    observer = config.make_observer(trajectories.maze)
    chunk_size = max(_MAX_CHUNK_BYTES // observer.space.low.nbytes, 1)
    for start in range(0, len(trajectories), chunk_size):
        move_indices = np.arange(start, min(start + chunk_size, len(trajectories)))
        yield observer.observe(trajectories.reconstruct_games(move_indices))
