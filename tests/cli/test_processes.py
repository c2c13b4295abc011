"""Behavior that needs real processes: signals, races, full disks and read-only installations."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import pacnet

ROOT = Path(pacnet.__file__).parent.parent
requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def start_command(directory, *arguments, python_path=ROOT, env=None, script=None, preexec_fn=None):
    """Start `python -m pacnet`, or else the code `script`, with `arguments` in `directory`."""
    program = ["-m", "pacnet"] if script is None else ["-c", script]
    return subprocess.Popen(
        [sys.executable, *program, *map(str, arguments)],
        cwd=directory,
        env=os.environ | {"PYTHONPATH": str(python_path)} | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=preexec_fn,
    )


def wait_for_exit(process, status=0):
    """Assert that `process` exits with `status` and no traceback. Return its stdout and stderr."""
    stdout, stderr = process.communicate(timeout=300)
    assert process.returncode == status, stderr
    assert "Traceback" not in stderr
    return stdout, stderr


def restore_default_signal_handlers():
    for signal_number in (signal.SIGINT, signal.SIGHUP):  # A background job inherits SIG_IGN.
        signal.signal(signal_number, signal.SIG_DFL)


@pytest.fixture(scope="module")
def cached_kernels(filtered):
    """Creating `filtered` compiles the kernels, which the subprocesses then load from the cache."""


@pytest.fixture(scope="module")
def evolve_options(yard, cached_kernels):
    evolution_options = ["--population", 8, "--generations", 3, "--sensors", "basic"]
    return ["--level", yard, "--last-board", 2, *evolution_options]


@requires_posix
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_record_saves_games_on_signal(cached_kernels, tmp_path, signal_name):
    signal_number = getattr(signal, signal_name)
    arguments = ["record", "greedy", "--games", 1_000_000, "-o", "r.npz"]
    with start_command(tmp_path, *arguments, preexec_fn=restore_default_signal_handlers) as process:
        assert any(line.startswith("record:") for line in process.stderr)
        if signal_name == "SIGHUP":  # A hangup also closes the terminal.
            process.stdout.close()
            process.stderr.close()
        process.send_signal(signal_number)
        assert process.wait(60) == 128 + signal_number
    recording = pacnet.load_recording(tmp_path / "r.npz")
    stored_count = sum(len(trajectories.final_states) for trajectories in recording)
    assert 0 < stored_count == recording.games < 1_000_000
    assert [path.name for path in tmp_path.iterdir()] == ["r.npz"]


#: Runs a command in an offscreen window. It presses the key that its first argument names, and
#: sends itself SIGTERM five frames later.
WINDOW_SCRIPT = """
import itertools, os, signal, sys, pygame
from pacnet.cli import main
from pacnet.ui import window

window.has_display = lambda: True
frame_counter = itertools.count()
original_flip = pygame.display.flip
key_name = sys.argv.pop(1)

def flip_and_inject_events():
    original_flip()
    frame = next(frame_counter)
    if frame == 0:
        key = pygame.key.key_code(key_name)
        pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key, mod=0, unicode=""))
    elif frame == 5:
        os.kill(os.getpid(), signal.SIGTERM)

pygame.display.flip = flip_and_inject_events
main()
"""


@requires_posix
@pytest.mark.parametrize(("key", "command"), [("l", "edit greedy"), ("left", "record --human")])
def test_window_saves_on_sigterm(cached_kernels, tmp_path, key, command):
    arguments = [key, *command.split(), "-o", "a.npz"]
    env = {"SDL_VIDEODRIVER": "dummy"}
    process = start_command(tmp_path, *arguments, env=env, script=WINDOW_SCRIPT)
    stdout, _ = wait_for_exit(process, 128 + signal.SIGTERM)
    assert "Wrote a.npz" in stdout
    description = pacnet.describe(str(tmp_path / "a.npz"))
    if command.startswith("edit"):
        assert description["layers"] == [3, 6, 1]
    else:
        assert description["moves"] > 0


@requires_posix
@pytest.mark.parametrize("redirection", ["2>&1 | true", ">&- 2>&-"])
def test_command_succeeds_with_closed_streams(cached_kernels, tmp_path, redirection):
    command = f'("$0" -m pacnet record --games 3 -o r.npz greedy; echo $? > status) {redirection}'
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run(["sh", "-c", command, sys.executable], cwd=tmp_path, env=env, timeout=300)
    assert (tmp_path / "status").read_text() == "0\n"
    assert pacnet.load_recording(tmp_path / "r.npz").games == 3


def test_concurrent_runs_get_separate_directories(evolve_options, tmp_path):
    processes = [
        start_command(tmp_path, "evolve", *evolve_options, "--seed", seed) for seed in (1, 2)
    ]
    for process in processes:
        wait_for_exit(process)
    agents = map(pacnet.load_agent, tmp_path.glob("runs/*/evolved.npz"))
    assert len({agent.network.weights.tobytes() for agent in agents}) == 2


@requires_posix
def test_full_disk_preserves_existing_output(cached_kernels, tmp_path):
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    (tmp_path / "r.npz").write_bytes(b"earlier")
    pacnet.record("greedy", 1)  # Afterward, the subprocess has no kernel to write to the cache.
    arguments = ["record", "greedy", "--games", 5, "-o", "r.npz", "--force"]
    _, stderr = wait_for_exit(start_command(tmp_path, *arguments, preexec_fn=limit_file_size), 1)
    assert stderr.startswith("Error: cannot write r.npz")
    files = [(path.name, path.read_bytes()) for path in tmp_path.iterdir()]
    assert files == [("r.npz", b"earlier")]


def test_unwritable_cache_leaves_installation_unchanged(tmp_path):
    site = tmp_path / "site"
    shutil.copytree(ROOT / "pacnet", site / "pacnet", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "levels", site / "pacnet" / "levels")
    (tmp_path / "file").touch()
    expected_paths = sorted(site.rglob("*"))
    env = {
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
        "NUMBA_OPT": "0",  # compiles faster
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    process = start_command(tmp_path, "eval", "greedy", "--games", 2, python_path=site, env=env)
    stdout, stderr = wait_for_exit(process)
    assert "greedy" in stdout
    assert stderr.count("Compiling kernels") == 1
    assert sorted(site.rglob("*")) == expected_paths


PLUGIN_SOURCE = """
import pacnet

@pacnet.sensor("leftwards")
def leftwards(view):
    return 1.0 if view.direction == 1 else 0.0
"""


def test_agent_with_custom_sensor_requires_plugin(evolve_options, tmp_path):
    def run_process(*arguments, status=0):
        return wait_for_exit(start_command(tmp_path, *arguments), status)

    (tmp_path / "my_sensors.py").write_text(PLUGIN_SOURCE, encoding="utf-8")
    plugin_options = ["--sensors", "leftwards,pellet_way", "--plugin", "my_sensors"]
    run_process("evolve", *evolve_options, *plugin_options, "-o", "a.npz")
    _, eval_error = run_process("eval", "a.npz", status=1)
    assert "'leftwards'" in eval_error
    assert "--plugin" in eval_error
    _, record_error = run_process("record", "a.npz", "-o", "r.npz", status=1)
    assert record_error == eval_error
    stdout, _ = run_process("eval", "a.npz", "--plugin", "my_sensors.py")
    assert "a.npz" in stdout


def test_help_does_not_import_numpy():
    script = "import sys, pacnet.cli; pacnet.cli.run_command(); print('numpy' in sys.modules)"
    stdout, _ = wait_for_exit(start_command(ROOT, "--help", script=script))
    assert stdout.splitlines()[-1] == "False"
    assert "finetune" in stdout
