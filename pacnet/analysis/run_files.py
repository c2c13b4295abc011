"""Finding training runs on disk, and reading them from their checkpoints and agent files."""

import csv
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pacnet.agents.agent import Agent, load_agent
from pacnet.analysis.runs import Run
from pacnet.errors import PacnetError
from pacnet.storage.archive import Archive, translate_read_errors
from pacnet.storage.atomic import PathLike
from pacnet.storage.runs import EVOLVED, FINETUNED
from pacnet.training.checkpoint import parse_checkpoint, read_checkpoint
from pacnet.training.metrics import ValidationEntry
from pacnet.training.stage_selection import build_stages
from pacnet.training.state import TrainingState

_CHECKPOINT_NAME = "checkpoint.npz"
_FIRST_FORMAT_WITH_FINAL_ENTRIES = 3


def _list_agent_paths(checkpoint: Path) -> list[Path]:
    """Return the paths where the training of `checkpoint` may have written its agent."""
    prefix = checkpoint.name.removesuffix(_CHECKPOINT_NAME)  # "NAME.", or empty in a run directory
    directory = checkpoint.parent
    if prefix:
        return [directory / f"{prefix}npz", directory / prefix[:-1]]
    return [directory / f"{FINETUNED}.npz", directory / f"{EVOLVED}.npz"]


def _find_saved_agent(state: TrainingState, paths: list[Path]) -> tuple[Path, Agent] | None:
    """Return the agent that a training wrote last, if it is at one of `paths` and unchanged."""
    if state.saved_agents is None:  # Format 1 did not store which agents were written.
        for path in paths:
            with suppress(PacnetError):
                return path, load_agent(path)
        return None
    if not state.saved_agents:
        return None
    last_saved = max(reversed(state.saved_agents), key=lambda saved: saved.stage)
    for base_path in paths:
        path = base_path.with_stem(base_path.stem + last_saved.suffix)
        with suppress(PacnetError):
            agent = load_agent(path)
            if agent.compute_digest() == last_saved.digest:
                return path, agent
    return None


def _read_legacy_final_entries(
    state: TrainingState, metrics_path: Path, agent_path: Path
) -> tuple[ValidationEntry, ...] | None:
    """Return the validations after a checkpoint of format 1 or 2, or None if it is unfinished.

    In those formats, a finished run shows only in metrics that continue past the checkpoint.
    """
    entries = []
    if metrics_path.is_file():
        with (
            translate_read_errors(str(metrics_path)),
            metrics_path.open(encoding="utf-8-sig", newline="") as file,
        ):
            rows = list(csv.reader(file))[1:]
            for stage, *cells in rows[len(state.log.entries) :]:
                values: list[Any] = [float(cell) if cell else None for cell in cells]
                entries.append(ValidationEntry(stage, *values))
    ended_before_first_round = (
        state.step_counts[0] and not state.step_count and FINETUNED in agent_path.name
    )
    if entries or ended_before_first_round:
        return tuple(entries)
    return None


def _build_latest_agent(state: TrainingState) -> Agent:
    """Return the agent of the last step. `state.best_agent` dates from the last validation."""
    if not state.step_count:
        return state.initial_agents[-1]
    stage = build_stages(state.settings)[state.stage_index]
    return stage.build_candidate(state)


def read_run(checkpoint: Path) -> Run:
    """Read a run. This takes no lock and writes nothing, so the training may still be running.

    Args:
        checkpoint: The run's checkpoint file.

    Returns:
        The run. It counts as unfinished if its agent file is missing or was changed.

    Raises:
        PacnetError: If `checkpoint` cannot be read.
    """
    archive = Archive.open(checkpoint, "checkpoint")
    with archive.translate_read_errors():
        state = parse_checkpoint(archive)
    saved_agent = _find_saved_agent(state, _list_agent_paths(checkpoint))
    if saved_agent is None:
        state = replace(state, best_agent=_build_latest_agent(read_checkpoint(checkpoint)))
        return Run(state, finished=False, path=checkpoint)
    agent_path, agent = saved_agent
    final_entries = state.final_entries
    if archive.header["format"] < _FIRST_FORMAT_WITH_FINAL_ENTRIES:
        metrics_name = checkpoint.name.removesuffix(_CHECKPOINT_NAME) + "metrics.csv"
        metrics_path = checkpoint.with_name(metrics_name)
        final_entries = _read_legacy_final_entries(state, metrics_path, agent_path)
    log = state.log
    for entry in final_entries or ():
        log = replace(
            log,
            entries=(*log.entries, entry),
            simulated_moves=int(entry.simulated_moves),
            seconds=max(log.seconds, entry.seconds),
        )
    state = replace(state, best_agent=agent, log=log)
    return Run(state, finished=final_entries is not None, path=agent_path)


def find_checkpoints(directory: Path, max_depth: int = 2) -> list[Path]:
    """Return the checkpoints in `directory` and in `max_depth` levels of its subdirectories.

    The backups that `force` makes of a replaced training are skipped.
    """
    checkpoints = [
        *directory.glob(_CHECKPOINT_NAME),
        *sorted(directory.glob(f"*.{_CHECKPOINT_NAME}")),
    ]
    if max_depth == 0:
        return checkpoints
    for subdirectory in sorted(filter(Path.is_dir, directory.iterdir())):
        has_backup_name = subdirectory.name.rpartition(".")[2].startswith("replaced")
        if not (checkpoints and has_backup_name):
            checkpoints += find_checkpoints(subdirectory, max_depth - 1)
    return checkpoints


def _read_scorable_run(checkpoint: Path) -> Run:
    """Read a run, and require the agent file if it finished: its checkpoint lacks that agent."""
    run = read_run(checkpoint)
    if run.state.final_entries is not None and not run.finished:
        raise PacnetError(
            f"{checkpoint}: the agent file of this finished training is missing or was changed; "
            "restore it, or score it with `pacnet eval`"
        )
    return run


def _find_run_of_agent(path: Path) -> Run:
    stems = (path.name.removesuffix(".npz"), path.stem, path.stem.rpartition("-")[0])
    checkpoint_names = [*(f"{stem}.{_CHECKPOINT_NAME}" for stem in stems), _CHECKPOINT_NAME]
    for checkpoint in map(path.with_name, checkpoint_names):
        if checkpoint.is_file():
            run = read_run(checkpoint)
            if run.path == path:
                return run
    raise PacnetError(
        f"{path} is not the last agent of a training whose checkpoint is in the same directory; "
        "`pacnet eval` compares any agents"
    )


def find_runs(source: PathLike) -> list[Run]:
    """Read the runs that a path names.

    Args:
        source: A run's directory, agent or checkpoint, or a directory of runs.

    Returns:
        At least one run.

    Raises:
        PacnetError: If `source` holds no run, or a finished run lacks its agent file.
    """
    path = Path(source)
    if path.is_dir():
        checkpoints = find_checkpoints(path)
        if not checkpoints:
            raise PacnetError(f"there is no training in {path}")
        return list(map(_read_scorable_run, checkpoints))
    if not path.exists():
        raise PacnetError(f"there is no run {path}; `pacnet eval` compares any agents")
    if Archive.open(path, "agent", "checkpoint").kind == "checkpoint":
        return [_read_scorable_run(path)]
    return [_find_run_of_agent(path)]
