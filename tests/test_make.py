"""The Makefile's choice of a Python interpreter, and its reuse of a virtual environment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    os.name == "nt" or not shutil.which("make"), reason="needs make and a POSIX shell"
)


def write_fake_python(path, version):
    """Write a program that runs `-c` code as Python `version` with pip would. Return `path`."""
    code = f"import sys; sys.version_info = {version}; sys.modules['pip'] = sys; exec(sys.argv[2])"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "{code}" "$@"\n', "utf-8")
    path.chmod(0o755)
    return path


@pytest.fixture
def make(tmp_path):
    shutil.copy(Path(__file__).parent.parent / "Makefile", tmp_path)
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / ".python-version").write_text("3.99\n", "utf-8")
    return lambda *arguments: subprocess.run(
        ["make", *arguments],
        cwd=tmp_path,
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )


def test_make_rejects_old_python(make, tmp_path):
    result = make(f"PYTHON={write_fake_python(tmp_path / 'old', (3, 13, 2))}", "run")
    assert result.returncode != 0
    assert not (tmp_path / ".venv").exists()
    assert result.stderr.startswith("pacnet needs Python 3.14 or later, and this is 3.13")


def test_make_prefers_pinned_python(make, tmp_path):
    assert "python3 -m venv" in make("--dry-run", "run").stdout
    write_fake_python(tmp_path / "python3.99", (3, 99))
    assert "python3.99 -m venv" in make("--dry-run", "run").stdout


@pytest.mark.parametrize(
    ("existing_version", "requested_version", "is_reused"),
    [
        ((3, 13), None, False),
        ((3, 15), None, True),
        ((3, 14), (3, 14), True),
        ((3, 15), (3, 14), False),
    ],
)
def test_make_reuses_only_compatible_environment(
    make, tmp_path, existing_version, requested_version, is_reused
):
    write_fake_python(tmp_path / ".venv/bin/python", existing_version)
    for name in ("pyvenv.cfg", "run.ready"):
        (tmp_path / ".venv" / name).touch()
    variables = []
    if requested_version:
        variables.append(f"PYTHON={write_fake_python(tmp_path / 'new', requested_version)}")
    commands = make("--dry-run", *variables, "run").stdout
    assert "pacnet train" in commands
    assert ("venv --clear" in commands, "pip install" in commands) == (not is_reused, not is_reused)


def test_make_rebuilds_environment_with_pinned_python(make, tmp_path):
    write_fake_python(tmp_path / ".venv/bin/python", (3, 15))
    (tmp_path / ".venv/pyvenv.cfg").touch()
    write_fake_python(tmp_path / "python3.99", (3, 99))
    assert "python3.99 -m venv --clear" in make("--dry-run", "test").stdout
    write_fake_python(tmp_path / ".venv/bin/python", (3, 99))
    assert "-m venv" not in make("--dry-run", "test").stdout


def test_make_ignores_broken_pinned_python(make, tmp_path):
    write_fake_python(tmp_path / "python3.99", (3, 99)).write_text("#!/bin/sh\nexit 127\n", "utf-8")
    assert "python3 -m venv" in make("--dry-run", "run").stdout
