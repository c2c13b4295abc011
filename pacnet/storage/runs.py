"""Run directories: the default location of each stage's output, and of the next stage's input."""

import itertools
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pacnet.errors import PacnetError
from pacnet.storage.atomic import translate_write_errors

RUNS_DIRECTORY = Path("runs")
HUMAN_RECORDINGS_DIRECTORY = Path("recordings")

# The file stem of each stage's output.
EVOLVED = "evolved"
RECORDING = "recording"
FILTERED = "filtered"
FINETUNED = "finetuned"

# The directories that hold a training that --force replaced.
_BACKUP_DIRECTORY_NAME = re.compile(r"(.+\.)?replaced(-\d+)?")
_TIMESTAMP_FORMAT = "%Y-%m-%d_%H%M%S"


def _iterate_numbered_paths(path: Path) -> Iterator[Path]:
    yield path
    for number in itertools.count(2):
        yield path.with_stem(f"{path.stem}-{number}")


def reserve_path(path: Path, is_directory: bool = False) -> Path:
    """Create and return the first of `path`, `path-2`, ... that does not exist.

    Creation is atomic, so two processes never get the same path.
    """
    candidates = _iterate_numbered_paths(path)
    with translate_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        while True:
            candidate = next(candidates)
            with suppress(FileExistsError):
                if is_directory:
                    candidate.mkdir()
                else:
                    candidate.touch(exist_ok=False)
                return candidate


def create_run_directory() -> Path:
    """Create a directory under `runs/` that is named after the current time."""
    return reserve_path(RUNS_DIRECTORY / time.strftime(_TIMESTAMP_FORMAT), is_directory=True)


def create_human_recording_stem() -> str:
    """Return a file stem for keyboard play that starts now."""
    return time.strftime(f"human-{_TIMESTAMP_FORMAT}")


def find_enclosing_run(source: str | Path) -> Path | None:
    """Return the run directory under `runs/` that is or holds `source`, if any.

    A grid has one run for each cell, one level deeper.
    """
    directory = Path(source) if Path(source).is_dir() else Path(source).parent
    return directory if RUNS_DIRECTORY.resolve() in directory.resolve().parents[:2] else None


def find_run_directory(agent: str | Path) -> Path | None:
    """Find the default directory for outputs that derive from an agent.

    Args:
        agent: The agent's file, or the directory of its run, under `runs/` or elsewhere.

    Returns:
        The run's directory, or None if the output needs a new run.
    """
    is_run = any((Path(agent) / f"{stage}.npz").is_file() for stage in (EVOLVED, FINETUNED))
    return Path(agent) if is_run else find_enclosing_run(agent)


def find_run_agent(directory: Path) -> Path:
    """Return the agent file of a run's last stage. Raise `PacnetError` if it has none."""
    for stage in (FINETUNED, EVOLVED):
        path = directory / f"{stage}.npz"
        if path.is_file():
            return path
    raise PacnetError(f"{directory} is a directory with no {FINETUNED}.npz or {EVOLVED}.npz")


def _sort_by_age(paths: Iterable[Path]) -> list[Path]:
    """Return the files among `paths`, oldest first. Empty ones are only reserved, and omitted."""
    files = [path for path in paths if path.is_file() and path.stat().st_size]
    return sorted(files, key=lambda path: (path.stat().st_mtime_ns, path.name))


def _list_run_outputs(*stages: str) -> list[Path]:
    """Return the files of `stages` in all runs, including the cells of grids."""
    paths: list[Path] = []
    for stage in stages:
        for name in (f"{stage}.npz", f"{stage}-[0-9]*.npz"):
            paths += RUNS_DIRECTORY.glob(f"*/{name}")
            paths += RUNS_DIRECTORY.glob(f"*/*/{name}")
    return [path for path in paths if not _BACKUP_DIRECTORY_NAME.fullmatch(path.parent.name)]


def _list_human_recordings(*stages: str) -> list[Path]:
    """Return the files of `stages` that derive from keyboard play."""
    paths = []
    for pattern in ("human-*.npz", f"{FILTERED}*.npz"):
        for path in HUMAN_RECORDINGS_DIRECTORY.glob(pattern):
            stage = FILTERED if FILTERED in path.name else RECORDING
            if stage in stages:
                paths.append(path)
    return paths


def find_latest_agent() -> str:
    """Return the path of the newest agent under `runs/`, or "pretrained" if there is none."""
    agents = _sort_by_age(_list_run_outputs(EVOLVED, FINETUNED))
    return str(agents[-1]) if agents else "pretrained"


def find_latest_output(stage: str, command: str, *later_stages: str) -> Path:
    """Return the newest output of a stage in the most recently modified run.

    The directory of human recordings counts as a run if it has a file of the requested stages.

    Args:
        stage: The stage's file stem.
        command: The command that produces this stage, for error messages.
        later_stages: Other stages whose outputs are also accepted.

    Raises:
        PacnetError: If there is no run, or the latest has no such output.
    """
    human_recordings = _list_human_recordings(stage, *later_stages)
    run_outputs = _list_run_outputs(EVOLVED, RECORDING, FILTERED, FINETUNED)
    all_outputs = _sort_by_age(run_outputs + human_recordings)
    if not all_outputs:
        raise PacnetError(f"there is no run yet: name a file, or start with `pacnet {command}`")
    run = all_outputs[-1].parent
    candidates = _sort_by_age(_list_run_outputs(stage, *later_stages) + human_recordings)
    matches = [path for path in candidates if path.parent == run]
    if not matches:
        raise PacnetError(f"{run} has no {stage}.npz: name a file, or first run `pacnet {command}`")
    return matches[-1]
