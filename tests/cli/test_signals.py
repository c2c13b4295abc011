"""Finished work is saved after a signal, an error or a failure to print."""

import errno
import io
import os
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import pacnet
from pacnet.cli import run_command
from pacnet.signals import SignalInterrupt, interrupt_on_signals, save_on_exit
from pacnet.storage.output import Output

SMALL_BUDGET = pacnet.FilterSettings(moves=50_000)
ERROR_TYPES = [KeyboardInterrupt, ConnectionError]
ERROR_MESSAGE = "raised by the progress callback"


@pytest.fixture(autouse=True)
def empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make_failing_callback(error_type, threshold=0.3):
    """Return a progress callback that raises once the completed fraction exceeds `threshold`."""

    def report_progress(stage, fraction, message):
        if fraction > threshold:
            raise error_type(ERROR_MESSAGE)

    return report_progress


def interrupt_command_at(monkeypatch, threshold):
    callback = make_failing_callback(KeyboardInterrupt, threshold)
    monkeypatch.setattr("pacnet.cli.terminal._make_line_callback", lambda: callback)


def expect_sigterm():
    return pytest.raises(SignalInterrupt, check=lambda interrupt: interrupt.exit_status == 143)


def test_second_signal_does_not_interrupt_saving():
    saved = []

    def save_results():
        signal.raise_signal(signal.SIGTERM)
        saved.append("all")

    with expect_sigterm(), interrupt_on_signals(), save_on_exit(save_results):
        signal.raise_signal(signal.SIGTERM)
    assert saved == ["all"]


@pytest.mark.parametrize("delay", [0, 0.1], ids=["idle machine", "busy machine"])
def test_signal_in_finalizer_is_resent(monkeypatch, delay):
    delays = [delay]
    original_start = threading.Timer.start

    def start_slowly(timer):
        original_start(timer)
        time.sleep(delays.pop() if delays else 0)

    monkeypatch.setattr(threading.Timer, "start", start_slowly)

    class SignalingFinalizer:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    with expect_sigterm(), interrupt_on_signals():
        SignalingFinalizer()
        for _ in range(1000):
            time.sleep(0.01)


def test_interrupt_converted_by_library_is_restored():
    with expect_sigterm(), interrupt_on_signals():
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            raise ImportError("the extension failed to load") from None


@pytest.mark.parametrize("error_type", ERROR_TYPES)
@pytest.mark.parametrize("was_filtered", [False, True])
def test_interrupted_in_place_filter_keeps_every_game(
    cli, recording, filtered, error_type, was_filtered
):
    original = filtered if was_filtered else recording
    original.save("mine.npz")
    output = Output("mine.npz", force=True)
    progress = make_failing_callback(error_type)
    with pytest.raises(error_type, match=ERROR_MESSAGE):
        pacnet.filter_moves("mine.npz", settings=SMALL_BUDGET, output=output, progress=progress)
    partial = pacnet.load_recording("mine.npz")
    complete = pacnet.filter_moves(original, settings=SMALL_BUDGET)
    assert partial.scores == original.scores
    assert np.array_equal(partial.game(0).filter_labels, complete.game(0).filter_labels)
    assert np.array_equal(partial.game(29).filter_labels, original.game(29).filter_labels)
    if was_filtered:
        assert partial.unjudged == 0
    else:
        assert 0 < partial.unjudged < 0.7 * partial.moves
    assert "interrupted" not in cli("info", "mine.npz").out


@pytest.mark.parametrize("error_type", ERROR_TYPES)
@pytest.mark.parametrize(("stage", "game_count"), [("record", 10), ("filter", 30)])
def test_partial_result_never_replaces_complete_file(
    evolved, recording, filtered, error_type, stage, game_count
):
    path = Path("complete.npz")
    filtered.save(path)
    original_bytes = path.read_bytes()
    output = Output(path, force=True)
    progress = make_failing_callback(error_type)
    with pytest.raises(error_type, match=ERROR_MESSAGE):
        if stage == "record":
            pacnet.record(evolved, 30, output=output, progress=progress)
        else:
            pacnet.filter_moves(recording, settings=SMALL_BUDGET, output=output, progress=progress)
    assert path.read_bytes() == original_bytes
    assert output.path == Path("complete-2.npz")
    assert pacnet.load_recording(output.path).scores == recording.scores[:game_count]


def test_interrupted_filter_reports_remaining_moves(cli, recording, monkeypatch):
    recording.save("mine.npz")
    interrupt_command_at(monkeypatch, 0.3)
    stdout = cli("filter", "mine.npz", "--moves", 50_000, status=130).out
    remaining = pacnet.load_recording("mine-filtered.npz").unjudged
    filtered_count = recording.moves - remaining
    assert f"of {filtered_count:,} moves kept, and {remaining:,} are not judged" in stdout
    assert "Next: pacnet filter mine-filtered.npz" in stdout


def test_interrupted_eval_prints_finished_agents(cli, monkeypatch):
    interrupt_command_at(monkeypatch, 0.5)
    stdout = cli("eval", "random", "greedy", "--games", 4, status=130).out
    assert "random" in stdout
    assert "greedy" not in stdout


def test_concurrent_writers_of_one_name_keep_both_results(evolved):
    def write_competing_file(stage, fraction, message):
        if fraction == 1:
            pacnet.record("random", 3, output="r.npz")

    pacnet.record(evolved, 2, output="r.npz", progress=write_competing_file)
    assert [pacnet.load_recording(name).games for name in ("r.npz", "r-2.npz")] == [3, 2]


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names of arbitrary bytes")
@pytest.mark.parametrize(
    ("name", "encoding", "quoted_name"),
    [("迷.npz", "cp1252", rb"$'\xe8\xbf\xb7"), (os.fsdecode(b"\xe9.npz"), "utf-8", rb"$'\xe9")],
    ids=["chinese", "latin-1"],
)
def test_unencodable_file_name_is_printed_and_drawn(monkeypatch, name, encoding, quoted_name):
    stdout_bytes = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(stdout_bytes, encoding))
    assert run_command(["record", "random", "--games", "1", "-o", name]) == 0
    assert b"pacnet filter " + quoted_name in stdout_bytes.getvalue()
    assert run_command(["play", name, "--save", f"{name}.png", "--seconds", "0"]) == 0


def test_stdout_failure_is_reported_after_saving(monkeypatch, capsys):
    class FullStream(io.StringIO):
        def write(self, text):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(sys, "stdout", FullStream())
    assert run_command(["record", "random", "--games", "2", "-o", "r.npz"]) == 1
    assert "No space" in capsys.readouterr().err
    assert pacnet.load_recording("r.npz").games == 2
