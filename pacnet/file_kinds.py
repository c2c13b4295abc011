"""Detects the kind of a file, to name it in errors and to protect it from other kinds of output."""

import os
import re
import tomllib
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pacnet.errors import PacnetError

DESCRIPTIONS = {
    "agent": "an agent",
    "recording": "a recording",
    "checkpoint": "a checkpoint",
    "arrays": "an archive of NumPy arrays",
    "image": "an image",
    "level": "a level",
    "rules": "a rules file",
    "python": "a Python module",
    "moves": "a JSON Lines file of moves",
    "text": "a text file",
    "empty": "an empty file",
}
#: The results of `detect_kind` that do not identify a file's purpose.
UNSPECIFIC_KINDS = ("text", "empty", None)

_PREFIX_BYTES = 100_000
_KINDS_BY_SUFFIX = {
    ".lay": "level",
    ".board": "level",
    ".toml": "rules",
    ".jsonl": "moves",
    ".py": "python",
}
_HEADER_KIND = re.compile(rb'\{"kind": "(agent|recording|checkpoint)"')
_MOVE_LINE = re.compile(r'\s*\{.*"(pacman|ghosts|pellets|action|reset)"')
_LEVEL_ROW = re.compile(r"[-#%.:^ opgtf1-8\u00a0\u2026]+", re.IGNORECASE)


def _detect_archive_kind(path: Path) -> str | None:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if "header.npy" not in names:
            return "arrays" if all(name.endswith(".npy") for name in names) else None
        with archive.open("header.npy") as header:
            match = _HEADER_KIND.search(header.read(_PREFIX_BYTES))
    return match[1].decode() if match else None


def _detect_text_kind(text: str, suffix: str) -> str:
    if _MOVE_LINE.match(text):
        return "moves"
    if suffix == ".py":  # a module may also be valid TOML, or hold a level in a string
        return "python"
    with suppress(ValueError):
        if tomllib.loads(text):
            return "rules"
    rows = "".join(filter(_LEVEL_ROW.fullmatch, text.splitlines()))
    if re.search("[Pp]", rows) and re.search("[.:]", rows):
        return "level"
    return _KINDS_BY_SUFFIX.get(suffix, "text")


def detect_kind(path: str | os.PathLike[str]) -> str | None:
    """Classify a file by its content or, for text that is not recognised, by its suffix.

    Args:
        path: The file. Symbolic links are followed.

    Returns:
        A key of `DESCRIPTIONS`, or None if the file is missing, unreadable or unrecognised.
    """
    with suppress(OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        if not Path(path).is_file():  # reading a pipe would consume it
            return None
        with Path(path).open("rb") as file:
            prefix = file.read(_PREFIX_BYTES)
        if not prefix:
            return "empty"
        if prefix.startswith(b"PK\x03\x04"):
            return _detect_archive_kind(Path(path))
        if prefix.startswith((b"\x89PNG", b"GIF8")):
            return "image"
        if b"\0" not in prefix:
            text = prefix.decode("utf-8-sig", errors="replace")
            return _detect_text_kind(text, Path(path).resolve().suffix.lower())
    return None


def describe_kinds(*kinds: str) -> str:
    """Join the descriptions of `kinds`, which are keys of `DESCRIPTIONS`, with "or"."""
    return " or ".join(DESCRIPTIONS[kind] for kind in kinds)


@contextmanager
def report_wrong_kind(path: str | os.PathLike[str], *kinds: str) -> Iterator[None]:
    """Name a file's actual kind if the block fails to read it.

    Args:
        path: The file that the block reads.
        kinds: The keys of `DESCRIPTIONS` that the block accepts.

    Raises:
        PacnetError: The block's own error or, if the file is of another kind, one that names it.
    """
    try:
        yield
    except PacnetError:
        actual = detect_kind(path)
        if actual is None or actual in (*kinds, *UNSPECIFIC_KINDS):
            raise
        problem = f"this is {DESCRIPTIONS[actual]}, not {describe_kinds(*kinds)}"
        raise PacnetError(f"{path}: {problem}") from None
