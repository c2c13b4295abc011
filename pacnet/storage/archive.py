"""The container of agents, recordings and checkpoints: an `.npz` of arrays and a JSON header."""

import io
import json
import math
import shutil
import weakref
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pacnet.errors import PacnetError
from pacnet.file_kinds import (
    DESCRIPTIONS,
    UNSPECIFIC_KINDS,
    describe_kinds,
    detect_kind,
    report_wrong_kind,
)
from pacnet.storage.atomic import PathLike, open_atomic
from pacnet.version import __version__

FORMAT_VERSION = 4
MAX_ARRAY_BYTES = 1_000_000_000  # after decompression
MAX_IN_MEMORY_BYTES = 8_000_000  # a larger file stays on disk

type Header = dict[str, Any]
type Arrays = Mapping[str, NDArray[Any]]

_ARCHIVE_KINDS = ("agent", "recording", "checkpoint")
_COMPRESSION_LEVEL = 2
_CORRUPTION_ERRORS = (
    # From the ZIP container and NumPy's array headers:
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    TokenError,
    SyntaxError,
    # From unexpected contents:
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
)


def _close_files(*files: IO[bytes] | zipfile.ZipFile) -> None:
    for file in files:
        with suppress(OSError, ValueError):
            file.close()


class ArchiveWriter:
    """Writes an archive to an open file. Call `add` any number of times, and then `finish`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._zip_file = zipfile.ZipFile(file, "w")
        self._close_if_unfinished = weakref.finalize(self, _close_files, self._zip_file, file)

    def add(self, arrays: Arrays) -> None:
        """Compress and append `arrays`."""
        for name, array in arrays.items():
            member = io.BytesIO()
            np.save(member, array, allow_pickle=False)
            # An explicit ZipInfo has a fixed timestamp, so equal contents give equal files.
            entry = zipfile.ZipInfo(f"{name}.npy")
            self._zip_file.writestr(
                entry, member.getvalue(), zipfile.ZIP_DEFLATED, compresslevel=_COMPRESSION_LEVEL
            )

    def finish(self, kind: str, header: Header) -> None:
        """Append `header`, with the kind and versions. The underlying file stays open."""
        header = {"kind": kind, "format": FORMAT_VERSION, "pacnet": __version__, **header}
        text = json.dumps(header, default=np.generic.item)  # a setting may be a NumPy scalar
        self.add({"header": np.array(text.encode())})
        self._zip_file.close()
        self._close_if_unfinished.detach()


def save_archive(path: PathLike, kind: str, header: Header, arrays: Arrays) -> None:
    """Write a complete archive of this `kind` to `path`, atomically."""
    with open_atomic(path) as file:
        writer = ArchiveWriter(file)
        writer.add(arrays)
        writer.finish(kind, header)


@contextmanager
def translate_read_errors(name: str) -> Iterator[None]:
    """Convert any error that a corrupt file causes to a one-line `PacnetError` with its `name`."""
    try:
        yield
    except PacnetError as error:
        raise PacnetError(f"{name}: {error}") from None
    except _CORRUPTION_ERRORS as error:
        raise PacnetError(f"{name}: not a pacnet file, or a damaged one") from error


def _open_for_reading(path: PathLike) -> IO[bytes]:
    """Open `path`. A small file is read into memory, since Windows cannot replace an open file."""
    try:
        size = Path(path).stat().st_size
        if size > MAX_IN_MEMORY_BYTES:
            return Path(path).open("rb")
        with Path(path).open("rb") as file:
            return io.BytesIO(file.read(size))
    except OSError as error:
        raise PacnetError(f"cannot read {path}: {error.strerror}") from None


class Archive:
    """An open archive. `archive[name]` decompresses one array: use it in `translate_read_errors`.

    Args:
        file: The archive's content. It is closed when this object is garbage collected.
        name: The file's name, for error messages.
        kinds: The accepted kinds. By default, any kind of archive.

    Attributes:
        name: As given.
        header: The parsed JSON header.
        kind: "agent", "recording" or "checkpoint".

    Raises:
        PacnetError: If the file is corrupt, too large, of a newer format or of another kind.
    """

    def __init__(self, file: IO[bytes], name: str, *kinds: str) -> None:
        self._file = file
        self.name = name
        weakref.finalize(self, _close_files, file)
        with self.translate_read_errors():
            self._zip_file = zipfile.ZipFile(file)
            if max(entry.file_size for entry in self._zip_file.infolist()) > MAX_ARRAY_BYTES:
                raise PacnetError(
                    f"an array unpacks to more than the limit of {MAX_ARRAY_BYTES:,} bytes"
                )
            self.header: Header = json.loads(self["header"].item())
            self.kind: str = self.header["kind"]
            description = DESCRIPTIONS[self.kind]
            if self.header["format"] > FORMAT_VERSION:
                raise PacnetError(f"its format {self.header['format']} is newer; upgrade pacnet")
            kinds = kinds or _ARCHIVE_KINDS
            if self.kind not in kinds:
                raise PacnetError(f"this is {description}, not {describe_kinds(*kinds)}")

    @staticmethod
    def open(path: PathLike, *kinds: str) -> Archive:
        """Open the archive at `path`, which must be one of `kinds` if any are given."""
        file = _open_for_reading(path)
        kind = detect_kind(path)
        if kind and kind in UNSPECIFIC_KINDS:
            file.close()
            raise PacnetError(f"{path}: this is {DESCRIPTIONS[kind]}, not a pacnet file")
        with report_wrong_kind(path, *(kinds or _ARCHIVE_KINDS)):
            return Archive(file, str(path), *kinds)

    def copy_to(self, file: IO[bytes]) -> None:
        """Write the archive's bytes to `file`."""
        self._file.seek(0)
        shutil.copyfileobj(self._file, file)

    def __iter__(self) -> Iterator[str]:
        return (name.removesuffix(".npy") for name in self._zip_file.namelist())

    def __getitem__(self, name: str) -> NDArray[Any]:
        content = self._zip_file.read(f"{name}.npy")
        member = io.BytesIO(content)
        np.lib.format.read_magic(member)
        shape, is_fortran_order, dtype = np.lib.format.read_array_header_1_0(member)
        # Unlike np.load, this does not allocate the size that a header claims, and never unpickles.
        values = np.frombuffer(bytearray(content), dtype, math.prod(shape), offset=member.tell())
        return values.reshape(shape, order="F" if is_fortran_order else "C")

    def translate_read_errors(self) -> AbstractContextManager[None]:
        """Return `translate_read_errors` for this archive's name."""
        return translate_read_errors(self.name)
