"""An output never replaces another command's result, and is never lost."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import pacnet
from pacnet import PacnetError
from pacnet.storage import runs
from pacnet.storage.atomic import open_atomic
from pacnet.storage.output import Output


@pytest.fixture(autouse=True)
def empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pacnet.storage.atomic._RETRY_DELAYS_SECONDS", (0, 0))


def write_text(output, text):
    def save_text(path):
        with open_atomic(path) as file:
            file.write(text.encode())

    return output.write(save_text)


def read_all_files():
    return {path.name: path.read_text() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("force", [False, True])
def test_outputs_with_same_name_are_both_kept(force):
    if force:
        Path("a.npz").write_text("old")
    first = Output("a.npz", force)
    second = Output("a.npz", force)
    for version in (1, 2):
        write_text(first, f"first {version}")
        write_text(second, f"second {version}")
    assert read_all_files() == {"a.npz": "first 2", "a-2.npz": "second 2"}
    assert first.path == Path("a.npz")
    assert second.path == Path("a-2.npz")


def test_default_output_uses_new_run_or_unused_name():
    first = write_text(Output.with_default(Output(), None, "recording"), "1")
    second = write_text(Output.with_default(Output(), first.parent, "recording"), "2")
    assert first.parent.parent == Path("runs")
    assert second == first.with_name("recording-2.npz")


@pytest.mark.parametrize(
    ("failure_count", "expected"), [(2, {"a.npz": "new"}), (99, {"a.npz": "old", "a-2.npz": "new"})]
)
def test_output_is_saved_despite_locked_file(monkeypatch, failure_count, expected):
    original_replace = os.replace
    remaining_failures = failure_count

    def replace_unless_locked(source, target):
        nonlocal remaining_failures
        if Path(target).name == "a.npz" and remaining_failures > 0:
            remaining_failures -= 1
            raise PermissionError(errno.EACCES, "Access is denied")
        original_replace(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_locked)
    Path("a.npz").write_text("old")
    write_text(Output("a.npz", force=True), "new")
    assert read_all_files() == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [(".", "is a directory"), ("x" * 300, "cannot write")],
    ids=["directory", "long name"],
)
def test_output_rejects_unwritable_name(name, message):
    with pytest.raises(PacnetError, match=message):
        Output(name, force=True)


def test_open_atomic_keeps_old_file_after_error():
    Path("a.npz").write_text("old")
    with pytest.raises(PacnetError, match="No space"), open_atomic("a.npz") as file:
        file.write(b"new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert read_all_files() == {"a.npz": "old"}


def run_python(code):
    environment = os.environ | {"PYTHONPATH": str(Path(pacnet.__file__).parents[1])}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


EXIT_DURING_WRITE_SCRIPT = """
import os
from pacnet.storage.atomic import open_atomic
with open_atomic("a.npz") as file:
    file.write(b"new")
    os._exit(9)
"""


def test_open_atomic_leaves_no_file_when_process_dies():
    assert run_python(EXIT_DURING_WRITE_SCRIPT).returncode == 9
    assert read_all_files() == {}


def test_output_removes_only_stale_temporary_files():
    for name in (".0123456789ab.part", ".ba9876543210.part", "download.part"):
        Path(name).touch()
    for name in (".0123456789ab.part", "download.part"):
        os.utime(name, (1, 1))
    Output("a.npz")
    assert read_all_files().keys() == {".ba9876543210.part", "download.part"}


FULL_DISK_SCRIPT = """
import gc, resource, numpy
from pacnet.storage.archive import save_archive
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    save_archive("a.npz", "agent", {}, {"weights": numpy.random.random(100_000)})
except ValueError as error:
    cycle = [error]
    cycle.append(cycle)
    print(error)
del cycle
gc.collect()
"""


@pytest.mark.skipif(os.name == "nt", reason="needs the resource module")
def test_save_archive_reports_full_disk_in_one_line():
    result = run_python(FULL_DISK_SCRIPT)
    assert result.stdout == "cannot write a.npz: File too large\n"
    assert result.stderr == ""
    assert read_all_files() == {}


def test_latest_output_includes_grid_cells_but_not_backups():
    names = ("old/evolved.npz", "grid/seed=0/evolved.npz", "old/evolved.replaced/evolved.npz")
    paths = [runs.RUNS_DIRECTORY / name for name in names]
    for timestamp, path in enumerate(paths):
        path.parent.mkdir(parents=True)
        path.write_text("agent")
        os.utime(path, (timestamp, timestamp))
    grid_agent = paths[1]
    assert Path(runs.find_latest_agent()) == grid_agent
    assert runs.find_latest_output(runs.EVOLVED, "evolve") == grid_agent
    assert runs.find_enclosing_run(grid_agent) == grid_agent.parent


@pytest.mark.parametrize("directory", ["runs/first", "runs/grid/seed=0", "mine"])
def test_record_writes_into_given_run(cli, evolved, directory):
    Path(directory).mkdir(parents=True)
    evolved.save(Path(directory, "evolved.npz"))
    cli("record", directory, "--games", 1)
    assert list(Path().rglob("recording.npz")) == [Path(directory, "recording.npz")]
