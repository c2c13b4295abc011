"""Atomic file writes: an output is written completely or not at all."""

import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from pacnet.errors import PacnetError
from pacnet.file_kinds import DESCRIPTIONS, UNSPECIFIC_KINDS, detect_kind

type PathLike = str | os.PathLike[str]

_RETRY_DELAYS_SECONDS = (0.01, 0.05, 0.2, 0.5, 1.0, 1.0)
_USER_WRITTEN_KINDS = ("level", "rules", "python", "moves")
_TEMPORARY_NAME_BYTES = 6  # random bytes, written as two hexadecimal digits each
_TEMPORARY_NAME_PATTERN = f".{'[0-9a-f]' * 2 * _TEMPORARY_NAME_BYTES}.part"
_STALE_AGE_SECONDS = 600


@contextmanager
def translate_write_errors(path: PathLike) -> Iterator[None]:
    """Convert an `OSError` in the block to a one-line `PacnetError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise PacnetError(f"cannot write {path}: {error.strerror}") from None


def _check_same_kind(path: PathLike, existing_kind: str | None, new_kind: str | None) -> None:
    """Reject replacing a file of `existing_kind` with another kind, since it may be an input."""
    if existing_kind and existing_kind not in (new_kind, *UNSPECIFIC_KINDS):
        raise PacnetError(
            f"{path} is {DESCRIPTIONS[existing_kind]}, which is never replaced by another kind "
            "of file; choose another name"
        )


def _remove_stale_temporary_files(directory: Path) -> None:
    """Remove the files of processes that were killed between creating and renaming them."""
    for path in directory.glob(_TEMPORARY_NAME_PATTERN):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _STALE_AGE_SECONDS:
                path.unlink()


def check_output_path(path: PathLike, force: bool, kind: str | None = None) -> None:
    """Check, before the work starts, that its result can be written.

    Args:
        path: The output file. Its directory is created.
        force: Whether an existing file may be replaced.
        kind: The result's kind, as in `file_kinds`. By default, any that users do not write.

    Raises:
        PacnetError: If `path` is not writable, or holds a file that must not be replaced.
    """
    target = Path(path)
    with translate_write_errors(target):
        with suppress(FileNotFoundError):  # unlike `exists`, `stat` reports an invalid name
            if not stat.S_ISREG(target.stat().st_mode):
                raise PacnetError(f"{target} is a directory or a device; name a file")
            existing_kind = detect_kind(target)
            if kind or existing_kind in _USER_WRITTEN_KINDS:
                _check_same_kind(target, existing_kind, kind)
            if not force:
                raise PacnetError(
                    f"{target} exists; choose another name, or replace it with --force"
                )
        target.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=target.parent).close()
        _remove_stale_temporary_files(target.parent)


def move_file(source: Path, target: PathLike) -> None:
    """Rename `source` to `target`, with retries: on Windows a virus scanner may lock either file.

    Raises:
        PacnetError: If `target` holds another kind of file, or the rename fails.
    """
    _check_same_kind(target, detect_kind(target), detect_kind(source))
    with translate_write_errors(target):
        for delay in _RETRY_DELAYS_SECONDS:
            with suppress(PermissionError):
                source.replace(target)
                return
            time.sleep(delay)
        source.replace(target)


@contextmanager
def open_atomic(
    path: PathLike, publish: Callable[[Path], object] | None = None
) -> Iterator[IO[bytes]]:
    """Open a file that replaces `path` only if the block succeeds.

    The block writes an anonymous file, of which a killed process leaves nothing. That is copied to
    a named temporary file beside `path`, which is then renamed.

    Args:
        path: The output file.
        publish: If given, it is called with the temporary file's path instead of the rename.

    Raises:
        PacnetError: If the file cannot be written.
    """
    temporary_path = Path(path).with_name(f".{os.urandom(_TEMPORARY_NAME_BYTES).hex()}.part")
    try:
        with translate_write_errors(path):
            with TemporaryFile(dir=temporary_path.parent) as anonymous_file:
                yield anonymous_file
                anonymous_file.seek(0)
                with temporary_path.open("xb") as file:
                    shutil.copyfileobj(anonymous_file, file)
                    file.flush()
                    os.fsync(file.fileno())
            if publish:
                publish(temporary_path)
            else:
                move_file(temporary_path, path)
    finally:
        with suppress(OSError):
            temporary_path.unlink()
