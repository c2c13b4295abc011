"""The disk cache of compiled kernels."""

import ast
import dis
import importlib
import inspect
import os
import pkgutil
import shutil
import sys
import time
from pathlib import Path

import numba
import pytest

import pacnet
from pacnet.kernels import cache, jit

PACKAGE_DIRECTORY = Path(pacnet.__file__).parent
SECONDS_PER_DAY = 86_400


def find_defining_module(module, name):
    """Return the pacnet module that defines the global `name` of `module`, following imports."""
    for node in ast.walk(ast.parse(Path(module.__file__).read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("pacnet"):
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    return find_defining_module(sys.modules[node.module], alias.name)
    return module


def iter_dependency_files(function):
    """Yield the file of `function`, and the files that define the globals that it loads."""
    module = sys.modules[function.__module__]
    instructions = dis.get_instructions(function)
    names = {each.argval for each in instructions if each.opname == "LOAD_GLOBAL"}
    for name in names & set(vars(module)):
        value = getattr(module, name)
        yield (value if inspect.ismodule(value) else find_defining_module(module, name)).__file__
    yield module.__file__


def test_digest_covers_kernel_dependencies():
    names = [info.name for info in pkgutil.walk_packages(pacnet.__path__, "pacnet.")]
    modules = [importlib.import_module(name) for name in names if not name.endswith("__main__")]
    values = [value for module in modules for value in vars(module).values()]
    values += [vars(value).get("__wrapped__") for value in values if inspect.isfunction(value)]
    functions = {value.py_func for value in values if numba.extending.is_jitted(value)}
    files = {file for function in functions for file in iter_dependency_files(function) if file}
    package_paths = {path for path in map(Path, files) if PACKAGE_DIRECTORY in path.parents}
    known_paths = {PACKAGE_DIRECTORY / "engine/state.py", PACKAGE_DIRECTORY / "gym/encode.py"}
    assert known_paths <= package_paths <= set(cache.SOURCES)


def test_digest_changes_only_with_kernel_sources(tmp_path):
    package_copy = tmp_path / "engine" / "pacnet"  # The parent's name must have no effect.
    shutil.copytree(PACKAGE_DIRECTORY, package_copy, ignore=shutil.ignore_patterns("__pycache__"))

    def compute_digest():
        return cache.compute_source_digest(cache.read_kernel_sources(package_copy))

    def edit_changes_digest(pattern):
        previous_digest = compute_digest()
        paths = list(package_copy.glob(pattern))
        assert paths
        for path in paths:
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n") + b"EDITED = 1")
        return compute_digest() != previous_digest

    assert compute_digest() == cache.DIGEST
    for pattern in ("cli/*.py", "analysis/*.py"):
        assert not edit_changes_digest(pattern)
    for pattern in ("engine/state.py", "sensors/registry.py", "nn/forward.py", "kernels/simd.py"):
        assert edit_changes_digest(pattern)


def test_directory_name_depends_on_processor_and_boundscheck(monkeypatch):
    targets = [("x86", "znver3", "+avx2"), ("x86", "znver3", "-avx2"), ("x86", "skylake", "+avx2")]
    names = [cache.get_cache_directory_name(target) for target in targets]
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", not numba.config.BOUNDSCHECK)
    assert len({*names, cache.get_cache_directory_name(targets[0])}) == 4
    assert "znver3" in names[0]


def triple_value(value):
    return 3 * value


def is_cache_miss():
    """Call a kernel as a new process would, and return whether it had to compile."""
    cache._prepare_cache_directory.cache_clear()
    new_kernel = jit.kernel(triple_value)
    assert new_kernel(5) == 15
    return bool(new_kernel.stats.cache_misses)


@pytest.fixture
def cache_root(tmp_path, monkeypatch):
    """Cache this file's kernels in a temporary directory, and return that directory."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "SOURCES", [Path(__file__)])
    yield tmp_path / "pacnet"
    cache._prepare_cache_directory.cache_clear()


@pytest.mark.parametrize(
    "corrupt_bytes",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: bytes(len(data)),
        lambda data: data[:400] + bytes([data[400] ^ 1]) + data[401:],
    ],
    ids=["empty", "truncated", "zeros", "one bit"],
)
def test_corrupt_file_is_replaced(cache_root, corrupt_bytes):
    assert is_cache_miss()
    assert not is_cache_miss()
    (path,) = cache_root.glob("*/*")
    path.write_bytes(corrupt_bytes(path.read_bytes()))
    assert is_cache_miss()
    assert not is_cache_miss()


def test_unwritable_cache_is_skipped(cache_root):
    assert is_cache_miss()
    (path,) = cache_root.glob("*/*")
    path.unlink()
    path.mkdir()
    assert is_cache_miss()
    assert list(path.parent.iterdir()) == [path]
    shutil.rmtree(cache_root)
    cache_root.touch()
    assert is_cache_miss()


def test_pruning_removes_only_unused_cache_directories(cache_root):
    def make_directory(name, file_name, age_days, read_age_days=None):
        directory = cache_root / name
        file_path = directory / file_name
        file_path.parent.mkdir(parents=True, exist_ok=True)
        file_path.touch()
        os.utime(file_path, (time.time() - (read_age_days or age_days) * SECONDS_PER_DAY, 0))
        os.utime(directory, (0, time.time() - age_days * SECONDS_PER_DAY))
        return directory

    assert is_cache_miss()
    (current_directory,) = cache_root.iterdir()
    expected_removed = [
        make_directory("0" * 16 + "-znver3-01234567", "a.kernel", age_days=40),
        make_directory("1" * 16, "a/a.nbi", age_days=40),
    ]
    expected_kept = [
        make_directory(current_directory.name, "a.kernel", age_days=400),
        make_directory("2" * 16 + "-znver3-01234567", "a.kernel", age_days=25),
        make_directory("3" * 16, "a/a.nbi", age_days=400, read_age_days=2),
        make_directory("4" * 16, "thesis.txt", age_days=400),
        make_directory("other", "a.kernel", age_days=400),
    ]
    assert not is_cache_miss()
    assert not any(directory.exists() for directory in expected_removed)
    assert all(directory.exists() for directory in expected_kept)
