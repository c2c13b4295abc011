"""A training's files: their paths, the lock on them, and writes that overwrite no other file."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import filelock

from pacnet.agents.agent import Agent, load_agent
from pacnet.errors import PacnetError
from pacnet.signals import defer_signals
from pacnet.storage import runs
from pacnet.storage.archive import Archive
from pacnet.storage.atomic import PathLike, check_output_path, move_file
from pacnet.storage.output import Output
from pacnet.training.checkpoint import write_checkpoint
from pacnet.training.metrics import GenerationEntry, TrainingLog, write_csv
from pacnet.training.migrations import is_format_1_stage_result
from pacnet.training.state import SavedAgent, TrainingState

CURVE_FILE_NAME = "curve.png"
_CHECKPOINT_FILE_NAME = "checkpoint.npz"
_EVOLVED_FILE_NAME = f"{runs.EVOLVED}.npz"
_FINETUNED_FILE_NAME = f"{runs.FINETUNED}.npz"
_METRICS_FILE_NAME = "metrics.csv"
_GENERATIONS_FILE_NAME = "generations.csv"


@contextmanager
def warn_on_write_error() -> Iterator[None]:
    """Log a `PacnetError` as a warning, so that an unwritable file does not abort a training."""
    try:
        yield
    except PacnetError as error:
        logging.getLogger("pacnet").warning("%s. Continuing without this file.", error)


def _get_checkpoint_path(agent_path: Path) -> Path:
    """Return `NAME.checkpoint.npz` for the agent file `NAME.npz` or `NAME`."""
    return agent_path.parent / f"{agent_path.name.removesuffix('.npz')}.{_CHECKPOINT_FILE_NAME}"


def _find_agent_path(checkpoint: Path) -> Path:
    """Return `NAME.npz` for `NAME.checkpoint.npz`, or `NAME` if only that file exists."""
    without_suffix = checkpoint.parent / checkpoint.name.removesuffix(f".{_CHECKPOINT_FILE_NAME}")
    with_suffix = without_suffix.with_name(f"{without_suffix.name}.npz")
    if without_suffix != checkpoint and without_suffix.is_file() and not with_suffix.exists():
        return without_suffix
    return with_suffix


def _get_sibling_path(checkpoint: Path, name: str) -> Path:
    """Return `name` beside `checkpoint.npz`, or `AGENT.name` beside `AGENT.checkpoint.npz`."""
    prefix = checkpoint.name.removesuffix(_CHECKPOINT_FILE_NAME)
    return checkpoint.with_name(prefix.removesuffix("npz") + name)


def _is_checkpoint(path: Path) -> bool:
    if path.name.endswith(_CHECKPOINT_FILE_NAME):
        return True
    return path.is_file() and Archive.open(path, "agent", "checkpoint").kind == "checkpoint"


def _copy_format_1_checkpoint(agent_path: Path) -> None:
    """Copy a format 1 checkpoint, whose name drops any suffix of the agent's, to today's name."""
    checkpoint = _get_checkpoint_path(agent_path)
    old_checkpoint = _get_checkpoint_path(agent_path.with_suffix(""))
    if checkpoint.exists() or not old_checkpoint.is_file():
        return
    if Archive.open(old_checkpoint).header["format"] == 1:
        shutil.copy(old_checkpoint, checkpoint)


def find_checkpoint(path: Path, finetunes: bool, error_prefix: str = "nothing to resume") -> Path:
    """Return the checkpoint that belongs to `path`.

    Args:
        path: A run directory, an agent file, or the checkpoint itself.
        finetunes: Whether to prefer `train`'s checkpoint to `evolve`'s if both exist.
        error_prefix: The start of the error message.

    Raises:
        PacnetError: If there is no such checkpoint.
    """
    if path.is_dir():
        candidates = [_get_checkpoint_path(path / runs.EVOLVED), path / _CHECKPOINT_FILE_NAME]
    elif _is_checkpoint(path):
        candidates = [path]
    else:
        _copy_format_1_checkpoint(path)
        candidates = [_get_checkpoint_path(path)]
        if path.stem.partition("-")[0] in (runs.EVOLVED, runs.FINETUNED):
            candidates.append(path.with_name(_CHECKPOINT_FILE_NAME))
    if finetunes:
        candidates.reverse()
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise PacnetError(f"{error_prefix}: there is no {candidates[0]}")


@dataclass(frozen=True)
class TrainingPaths:
    """The paths of a training's files.

    Attributes:
        checkpoint: The checkpoint. The logs and the curve are beside it.
        agents: Each stage's agent file. It is empty if only the checkpoint is written.
    """

    checkpoint: Path
    agents: tuple[Path, ...]

    @staticmethod
    def for_new_run(path: Path, *, finetunes: bool) -> TrainingPaths:
        """Return the paths in the directory of `train`, or beside the agent file of `evolve`."""
        if finetunes:
            return TrainingPaths._for_two_stages(path / _CHECKPOINT_FILE_NAME)
        return TrainingPaths(_get_checkpoint_path(path), agents=(path,))

    @staticmethod
    def for_resume(path: Path, *, finetunes: bool) -> TrainingPaths:
        """Return the paths of the training whose directory, agent or checkpoint is `path`."""
        checkpoint = find_checkpoint(path, finetunes)
        if finetunes:
            return TrainingPaths._for_two_stages(checkpoint)
        if path == checkpoint or path.is_dir():
            return TrainingPaths(checkpoint, agents=(_find_agent_path(checkpoint),))
        return TrainingPaths(checkpoint, agents=(path,))

    @staticmethod
    def for_checkpoint(path: Path) -> TrainingPaths:
        """Return the paths of a training that writes only the checkpoint `path`."""
        return TrainingPaths(path, agents=())

    @staticmethod
    def _for_two_stages(checkpoint: Path) -> TrainingPaths:
        evolved = _get_sibling_path(checkpoint, _EVOLVED_FILE_NAME)
        finetuned = _get_sibling_path(checkpoint, _FINETUNED_FILE_NAME)
        return TrainingPaths(checkpoint, agents=(evolved, finetuned))

    def list_files(self) -> list[Path]:
        """List the agents, the checkpoint, the logs and the curve."""
        report_names = (_METRICS_FILE_NAME, _GENERATIONS_FILE_NAME, CURVE_FILE_NAME)
        reports = [_get_sibling_path(self.checkpoint, name) for name in report_names]
        return [*self.agents, self.checkpoint, *reports]


class AgentFile(NamedTuple):
    """An agent file's path and content."""

    path: Path
    agent: Agent


class TrainingOutput:
    """The destination of `train` or `evolve`, for their `output` and `resume` arguments.

    However a training ends, the attributes then give the locations of its files. The methods are
    called by the training.

    Args:
        path: The directory of `train`, or the agent file of `evolve`. By default, a new directory
            is created under `runs/`.
        force: Whether to replace an earlier training. Its files are moved into a directory named
            `replaced` when the new training first saves, and are deleted when it finishes.

    Attributes:
        path: The `path` argument, or the default that was chosen for it.
        agent: The file of the training's best agent, or None before one is written.
        replaced: The directory that holds the replaced files of an unfinished training, or None.
    """

    def __init__(self, path: PathLike | None = None, force: bool = False) -> None:
        self.path = None if path is None else Path(path)
        self.agent: Path | None = None
        self.replaced: Path | None = None
        self._force = force
        self._paths = TrainingPaths.for_checkpoint(Path(_CHECKPOINT_FILE_NAME))
        self._files_to_replace: list[Path] = []
        self._saved_agents: list[SavedAgent] = []

    @property
    def checkpoint(self) -> Path:
        """The path of the checkpoint, once the training has started."""
        return self._paths.checkpoint

    @property
    def has_agent_files(self) -> bool:
        """Whether agents, logs and a curve are written, and not only a checkpoint."""
        return bool(self._paths.agents)

    def get_path(self, name: str) -> Path:
        """Return the path of one of the training's files.

        Args:
            name: The file's name in a run directory, such as "curve.png".

        Returns:
            `name` in the run directory, or `AGENT.name` beside an agent file.
        """
        return _get_sibling_path(self.checkpoint, name)

    @contextmanager
    def open_files(self, finetunes: bool, resume: bool, checkpoint_only: bool) -> Iterator[None]:
        """Resolve the paths, and lock them against other trainings for the `with` block.

        Args:
            finetunes: True for `train`, and False for `evolve`.
            resume: Whether `path` belongs to an existing training.
            checkpoint_only: Whether `path` is a checkpoint, and the only file to write.

        Raises:
            PacnetError: If there is nothing to resume, another training holds the lock, a path is
                not writable, or a new training would overwrite a file without `force`.
        """
        new_run_directory = None
        if self.path is None:
            if not resume:
                new_run_directory = runs.create_run_directory()
            directory = new_run_directory or Path()
            self.path = directory if finetunes else directory / _EVOLVED_FILE_NAME
        new_files = []
        if checkpoint_only:
            self._paths = TrainingPaths.for_checkpoint(self.path)
        elif resume:
            self._paths = TrainingPaths.for_resume(self.path, finetunes=finetunes)
        else:
            self._paths = TrainingPaths.for_new_run(self.path, finetunes=finetunes)
            new_files = self._paths.list_files()
        for path in (*new_files, self.checkpoint):
            check_output_path(path, force=True)
        try:
            with self._lock_checkpoint():
                self._claim_files(new_files)
                yield
        finally:
            if new_run_directory and not any(new_run_directory.iterdir()):
                new_run_directory.rmdir()

    @contextmanager
    def _lock_checkpoint(self) -> Iterator[None]:
        """Hold a lock that the operating system releases if the process dies."""
        lock_path = self.checkpoint.with_name(f".{self.checkpoint.name}.lock")
        lock = filelock.FileLock(lock_path, blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise PacnetError(f"another training is using {self.path}") from None
        try:
            yield
        finally:
            # Unlinking before the release has no race: filelock rejects an unlinked file.
            with suppress(OSError):
                lock_path.unlink()
            lock.release()

    def _claim_files(self, paths: list[Path]) -> None:
        """Check that `paths` may be overwritten, and record those that exist for replacement."""
        for path in paths:
            kind = "agent" if path in self._paths.agents else None
            check_output_path(path, self._force, kind)
        self._files_to_replace = [path for path in paths if path.exists()]

    def load_saved_agents(self, state: TrainingState) -> None:
        """Record which agent files a training wrote before it was resumed.

        Args:
            state: The state from which the training starts.
        """
        if state.saved_agents is not None:
            self._saved_agents = list(state.saved_agents)
            return
        self._saved_agents = []
        for stage_index, path in enumerate(self._paths.agents):
            with suppress(PacnetError):
                agent = load_agent(path)
                if is_format_1_stage_result(agent, stage_index, state.settings.seed):
                    digest = agent.compute_digest()
                    self._saved_agents.append(SavedAgent(stage_index, suffix="", digest=digest))

    def find_agent_file(self, stage_index: int) -> AgentFile | None:
        """Find the agent file that this training wrote for a stage.

        Args:
            stage_index: The index of the stage.

        Returns:
            The file's path and agent, or None if there is none or it has been changed.
        """
        default_path = self._paths.agents[stage_index]
        saved_keys = {(saved.stage, saved.suffix, saved.digest) for saved in self._saved_agents}
        for suffix in sorted({saved.suffix for saved in self._saved_agents}):
            with suppress(ValueError):  # The file is missing or damaged, or the suffix is invalid.
                path = default_path.with_stem(default_path.stem + suffix)
                agent = load_agent(path)
                if (stage_index, suffix, agent.compute_digest()) in saved_keys:
                    return AgentFile(path, agent)
        return None

    def find_delivered_agent(self, stage_index: int) -> Agent | None:
        """Find the agent that a finished run of this training delivered for a stage.

        Args:
            stage_index: The index of the stage.

        Returns:
            The agent in the stage's file, or None if there is none or it is provisional.
        """
        agent_file = self.find_agent_file(stage_index) if self.has_agent_files else None
        final_digests = {saved.digest for saved in self._saved_agents if not saved.is_provisional}
        if agent_file and agent_file.agent.compute_digest() in final_digests:
            return agent_file.agent
        return None

    def save_checkpoint(self, state: TrainingState) -> None:
        """Write the checkpoint. If that fails, log a warning.

        Args:
            state: The state to store.
        """
        with defer_signals():
            self._move_replaced_files()
            state = replace(state, saved_agents=tuple(self._saved_agents))
            with warn_on_write_error():
                write_checkpoint(state, self.checkpoint)

    def _move_replaced_files(self) -> None:
        while self._files_to_replace:
            if self.replaced is None:
                self.replaced = runs.reserve_path(self.get_path("replaced"), is_directory=True)
            path = self._files_to_replace[-1]
            move_file(path, self.replaced / path.name)
            self._files_to_replace.pop()

    def save_agent(
        self, agent: Agent, stage_index: int, state: TrainingState, *, is_provisional: bool = False
    ) -> None:
        """Replace a stage's agent file if this training wrote it, or else use a free name.

        The checkpoint records the file first, so that a crash cannot leave it unrecognized.

        Args:
            agent: The agent to write.
            stage_index: The stage that delivers it.
            state: The state to write to the checkpoint.
            is_provisional: Whether the training is unfinished.

        Raises:
            PacnetError: If the agent cannot be written.
        """
        with defer_signals():
            default_path = self._paths.agents[stage_index]
            existing = self.find_agent_file(stage_index)
            if existing:
                path = existing.path
            elif default_path.exists():
                path = runs.reserve_path(default_path)
            else:
                path = default_path
            saved = SavedAgent(
                stage=stage_index,
                suffix=path.stem.removeprefix(default_path.stem),
                digest=agent.compute_digest(),
                is_provisional=is_provisional,
            )
            is_changed = existing is None or existing.agent.compute_digest() != saved.digest
            if is_changed or saved not in self._saved_agents:
                self._saved_agents.append(saved)
                self.save_checkpoint(state)
            if existing is None:
                agent.save(path)
            elif is_changed:
                path = Output(path, force=True).write(agent.save)
            self.agent = path

    def save_log(self, log: TrainingLog) -> None:
        """Write the generations and validations as CSV files. If that fails, log a warning.

        Args:
            log: The training log.
        """
        if not self.has_agent_files:
            return
        generations_path = self.get_path(_GENERATIONS_FILE_NAME)
        with warn_on_write_error():
            write_csv(generations_path, GenerationEntry._fields, log.generations)
            log.save(self.get_path(_METRICS_FILE_NAME))

    def delete_replaced_files(self) -> None:
        """Delete the earlier training's files, which `force` moved aside."""
        if self.replaced:
            shutil.rmtree(self.replaced, ignore_errors=True)
            self.replaced = None
