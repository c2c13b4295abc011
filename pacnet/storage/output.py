"""Output paths that are checked before the work starts, and never overwrite another result."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from pacnet.errors import PacnetError
from pacnet.signals import defer_signals
from pacnet.storage import runs
from pacnet.storage.atomic import PathLike, check_output_path, move_file, open_atomic

type _FileIdentity = tuple[int, int, int]


def _read_file_identity(path: Path) -> _FileIdentity | None:
    """Return values that differ for a later file of the same name, or None if there is no file."""
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size
    return None


class Output:
    """The destination of a result, which may be written once or repeatedly.

    If another file takes the name during the work, or the existing file cannot be replaced, the
    result goes to `NAME-2`. A file of another kind is never replaced.

    Args:
        path: The file to write. Defaults to the corresponding command's default path.
        force: Whether to replace the file that is at `path` now. A later file is not replaced.
        kind: The result's kind, such as "agent" or "recording". If given, an existing file of
            another kind is an error before the work starts.

    Attributes:
        path: The file that was last written, or None before the first write.
        requested_path: The `path` argument, or None.

    Raises:
        PacnetError: If `path` is not writable, or holds a file that must not be replaced.
    """

    def __init__(
        self, path: PathLike | None = None, force: bool = False, kind: str | None = None
    ) -> None:
        self.requested_path = None if path is None else Path(path)
        self.path: Path | None = None
        self._kind = kind
        self._default_directory: Path | None = Path()  # None stands for a new run directory
        self._default_name = "output.npz"
        self._replaceable_file: _FileIdentity | None = None
        if self.requested_path:
            check_output_path(self.requested_path, force, kind)
            if force:
                self._replaceable_file = _read_file_identity(self.requested_path)

    @staticmethod
    def with_default(
        output: OutputLike, directory: Path | None, stem: str, kind: str | None = None
    ) -> Output:
        """Set the path that an output uses if none was requested.

        Args:
            output: An `Output`, which is modified, or a path.
            directory: The default directory, or None for a new run directory.
            stem: The default file name without `.npz`. It is numbered if it is taken.
            kind: The result's kind, as for the constructor.

        Returns:
            `output` as an `Output`.

        Raises:
            PacnetError: If the resulting path cannot be written.
        """
        if not isinstance(output, Output):
            output = Output(output)
        output._default_directory = directory
        output._default_name = f"{stem}.npz"
        # A default name replaces nothing, so the kind of a file that has it is irrelevant.
        kind = (kind or output._kind) if output.requested_path else None
        check_output_path(output.target_path, force=True, kind=kind)
        return output

    @property
    def target_path(self) -> Path:
        """The path of the next write, before any number or new run directory is added."""
        directory = self._default_directory or runs.RUNS_DIRECTORY
        return self.path or self.requested_path or directory / self._default_name

    def write(self, save: Callable[[Path], object]) -> Path:
        """Choose the final path and write the result, with signals deferred.

        Args:
            save: A function that writes the result atomically to the path that it receives.

        Returns:
            The path that was written, which is also stored in `path`.

        Raises:
            PacnetError: If no file can be written.
        """
        with defer_signals():
            self.path = self._replace_file(save) or self._create_file(save)
            self._replaceable_file = _read_file_identity(self.path)
            return self.path

    def open_atomic(self) -> AbstractContextManager[IO[bytes]]:
        """Return a context manager for a binary file, which gets its name if the block succeeds."""

        def publish_file(temporary_path: Path) -> None:
            self.write(partial(move_file, temporary_path))

        return open_atomic(self.target_path, publish_file)

    def disable_overwrite(self) -> None:
        """Cancel `force`, so that a partial result does not replace a complete one."""
        self._replaceable_file = None

    def _replace_file(self, save: Callable[[Path], object]) -> Path | None:
        """Overwrite `target_path` and return it, if it still holds the replaceable file."""
        target = self.target_path
        if self._replaceable_file and self._replaceable_file == _read_file_identity(target):
            with suppress(PacnetError):  # another program may hold it open, or its kind differs
                save(target)
                return target
        return None

    def _create_file(self, save: Callable[[Path], object]) -> Path:
        """Write to the first unused variant of `target_path`, and return that path."""
        target = self.target_path
        if not (self.path or self.requested_path or self._default_directory):
            target = runs.create_run_directory() / target.name
        path = runs.reserve_path(target)
        try:
            save(path)
        except BaseException:
            path.unlink()
            raise
        return path


#: A path stands for an `Output` without `force`.
type OutputLike = Output | PathLike


def create_png_output(output: OutputLike, force: bool = False) -> Output:
    """Return `output` as an `Output`. Raise `PacnetError` unless its name ends in `.png`."""
    if not isinstance(output, Output):
        output = Output(output, force, kind="image")
    if output.target_path.suffix.lower() != ".png":
        raise PacnetError(f"{output.target_path}: expected an image name that ends in .png")
    return output
