"""The disk cache of compiled kernels. If a file or directory is unusable, the kernel recompiles.

Numba's own cache misses an edit in a callee's file, trusts corrupt files, and has an index for
which processes race. Here each kernel signature has one file with a checksum, in a directory whose
name depends on the sources and the processor.
"""

import hashlib
import os
import pickle
import re
import shutil
import sys
import time
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, serialize

#: LLVM's target triple, processor name and processor features.
type Target = tuple[str, str, str]

MAX_UNUSED_DAYS = 30
_SECONDS_PER_DAY = 24 * 3600
_CHECKSUM_BYTES = hashlib.sha256().digest_size
#: Every file of these packages counts as a kernel source, because kernels use their constants.
_KERNEL_PACKAGES = ("engine", "sensors", "kernels")
_DECORATOR_PATTERN = re.compile(rb"^@(\w+\.)*(kernel|inline|noinline)\b", re.MULTILINE)
_CACHE_DIRECTORY_PATTERN = re.compile(r"[0-9a-f]{16}(-[\w.-]+-[0-9a-f]{8})?")
_CACHE_FILE_SUFFIXES = {".kernel", ".part", ".nbi", ".nbc"}


def _hash_values(*values: object) -> str:
    return hashlib.sha256(" ".join(map(str, values)).encode()).hexdigest()


def read_kernel_sources(package: Path) -> dict[Path, bytes]:
    """Read the files of `_KERNEL_PACKAGES`, and every other file that defines compiled code."""
    sources = {}
    for path in sorted(package.rglob("*.py")):
        source = path.read_bytes()
        subpackage = path.relative_to(package).parts[0]
        if subpackage in _KERNEL_PACKAGES or _DECORATOR_PATTERN.search(source):
            sources[path] = source
    return sources


def compute_source_digest(sources: dict[Path, bytes]) -> str:
    """Return a hash of `sources` that depends on neither their paths nor their line endings."""
    return hashlib.sha256(b"\0".join(sources.values()).replace(b"\r", b"")).hexdigest()[:16]


SOURCES = read_kernel_sources(Path(__file__).parent.parent)
DIGEST = compute_source_digest(SOURCES)


def get_cache_directory_name(target: Target) -> str:
    """Return a name that depends on `target` and on all else that changes the compiled code."""
    _, processor_name, _ = target
    versions = sys.version_info[:2], numba.__version__, llvmlite.__version__, np.__version__
    options = numba.config.BOUNDSCHECK, numba.config.OPT
    return f"{DIGEST}-{processor_name or 'cpu'}-{_hash_values(target, versions, options)[:8]}"


def _is_unused_cache_directory(directory: Path, cutoff_time: float) -> bool:
    """Return whether `directory` holds only cache files and was last used before `cutoff_time`."""
    if not _CACHE_DIRECTORY_PATTERN.fullmatch(directory.name):
        return False
    if directory.stat().st_mtime >= cutoff_time:
        return False
    files = [path for path in directory.rglob("*") if not path.is_dir()]
    # Releases that used Numba's cache update only the access times of its index files.
    if any(path.stat().st_atime > cutoff_time for path in files if path.suffix == ".nbi"):
        return False
    return {path.suffix for path in files} <= _CACHE_FILE_SUFFIXES


def prune_unused_directories(root: Path) -> None:
    """Remove the cache directories in `root` that have not been used for `MAX_UNUSED_DAYS`."""
    cutoff_time = time.time() - MAX_UNUSED_DAYS * _SECONDS_PER_DAY
    for directory in root.iterdir():
        with suppress(OSError):
            if _is_unused_cache_directory(directory, cutoff_time):
                shutil.rmtree(directory)


@cache
def _prepare_cache_directory(target: Target) -> Path:
    """Create the cache directory for `target`, mark it as used, and prune the others."""
    if numba.config.CACHE_DIR:
        root = Path(numba.config.CACHE_DIR, "pacnet")
    else:
        root = platformdirs.user_cache_path("pacnet")
    directory = root / get_cache_directory_name(target)
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
        os.utime(directory)
        prune_unused_directories(root)
    return directory


def _compute_checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """The compiled signatures of one kernel. Its Numba dispatcher calls these methods."""

    def __init__(self, kernel_name: str) -> None:
        self._kernel_name = kernel_name

    def _get_path(self, signature: Any, context: Any) -> Path:
        directory = _prepare_cache_directory(context.codegen().magic_tuple())
        return directory / f"{self._kernel_name}-{_hash_values(*signature)[:16]}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the compiled code for `signature`, or None if its file is missing or corrupt."""
        context.refresh()
        path = self._get_path(signature, context)
        with suppress(OSError):
            content = path.read_bytes()
            payload = content[_CHECKSUM_BYTES:]
            if content[:_CHECKSUM_BYTES] == _compute_checksum(path, payload):
                return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        """Write the compiled code for `signature` atomically, and ignore a failure to write."""
        if result.library.has_dynamic_globals:  # It holds addresses, valid only in this process.
            return
        path = self._get_path(signature, result.target_context)
        payload = serialize.dumps(result._reduce())
        temporary_path = path.with_name(f"{uuid.uuid4().hex}.part")
        with suppress(OSError):
            try:
                temporary_path.write_bytes(_compute_checksum(path, payload) + payload)
                temporary_path.replace(path)
            finally:
                temporary_path.unlink(missing_ok=True)
