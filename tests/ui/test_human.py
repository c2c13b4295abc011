"""Keyboard play (`--human`), with scripted key presses."""

import os
import shlex
import sys
from pathlib import Path

import pytest

from pacnet.engine.state import LEFT, UP, Ending
from pacnet.recordings.recording import load_recording
from tests.helpers.ui import get_move_count


def load_recordings():
    return [load_recording(path) for path in sorted(Path("recordings").iterdir())]


@pytest.mark.parametrize(("left", "up"), [("left", "up"), ("a", "w")])
def test_keyboard_turn_is_buffered_until_legal(run_in_window, left, up):
    def generate_input(viewer):
        yield 5
        assert get_move_count(viewer) == 0 and "READY" in viewer.source.notice
        yield left
        yield lambda: get_move_count(viewer) == 1
        yield up  # There is a wall above Pac-Man until column 6.
        yield "q"  # Q does not quit in keyboard play.
        yield lambda: get_move_count(viewer) == 8

    run_in_window(generate_input, "play", "--human")
    (recording,) = load_recordings()
    assert recording.game(0).directions().tolist() == [LEFT] * 7 + [UP] * 2
    assert recording.agent is None


def test_keyboard_interrupt_saves_recording(run_in_window):
    def generate_input(viewer):
        yield "left"
        yield lambda: get_move_count(viewer) == 4
        raise KeyboardInterrupt

    assert "pacnet filter" in run_in_window(generate_input, "record", "--human", status=130).out
    assert load_recordings()[0].moves == 5


def test_keyboard_play_saves_after_each_game(run_in_window, cli):
    Path("corridor.lay").write_text("#######\n#P....#\n#######", encoding="utf-8")

    def generate_input(viewer):
        for game_number in (1, 2):
            yield lambda index=game_number - 1: viewer.source.game_index == index
            yield "right"
            yield lambda: viewer.source.is_over
            assert load_recording("mine.npz").scores == [40] * game_number
        yield "r"  # After the last of --games, this closes the window.

    options = "--level", "corridor.lay", "--last-board", 1, "--games", 2, "-o", "mine.npz"
    run_in_window(generate_input, "record", "--human", "--speed", 8, *options)
    assert "--force" in cli("record", "--human", *options, status=1).err


def test_keyboard_play_ignores_stall_limit(run_in_window):
    Path("corridor.lay").write_text("######\n#P...#\n######", encoding="utf-8")

    def generate_input(viewer):
        yield "left"
        yield lambda: get_move_count(viewer) > 400
        assert viewer.source.scene.state["ending"] == Ending.PLAYING

    run_in_window(generate_input, "play", "--human", "--level", "corridor.lay", "--speed", 500)
    assert load_recordings()[0].arena.rules.stall_moves == 250


def test_keyboard_play_writes_new_file_each_time(run_in_window):
    for _ in range(2):
        run_in_window(lambda viewer: iter(["left", 1]), "play", "--human")
    assert len(load_recordings()) == 2
    assert "nothing was written" in run_in_window(lambda viewer: iter([1]), "play", "--human").out


def test_keyboard_play_prints_working_training_commands(run_in_window, cli, yard):
    def generate_input(viewer):
        for _ in range(3):
            for key in ("left", "up", "right", "down") * 2:
                yield from (key, 2)
            yield "r"

    options = "--level", yard, "--last-board", 1, "--speed", 4
    output = run_in_window(generate_input, "play", "--human", *options).out
    assert load_recordings()[0].games == 3
    commands = [line for line in output.splitlines() if line.startswith("  pacnet")]
    assert len(commands) == 3
    for command in commands:
        arguments = shlex.split(command.replace("\\", "/"))[1:]
        budget_options = ["--moves", 20_000] if arguments[0] == "filter" else ["--epochs", 1]
        assert "Wrote" in cli(*arguments, *budget_options).out


def test_filter_and_finetune_default_to_keyboard_recording(run_in_window, cli, yard, recording):
    Path("runs/older").mkdir(parents=True)
    recording.save("runs/older/recording.npz")

    def generate_input(viewer):
        assert "arcade rules with last_board=3" in viewer.format_status()
        for key in ("left", "up", "right", "down") * 2:
            yield from (key, 2)

    run_in_window(
        generate_input,
        "play",
        "--human",
        "--level",
        yard,
        "--last-board",
        3,
        "--board",
        2,
        "--speed",
        4,
    )
    (path,) = Path("recordings").iterdir()
    assert load_recording(path).game(0).states["board"][0] == 2
    assert f"Filtering {path}" in cli("filter", "--moves", 20_000).err
    assert f"{path.stem}-filtered.npz" in cli("finetune", "--epochs", 1).err


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names of any bytes")
def test_window_accepts_undecodable_file_name(run_in_window, recording):
    name = os.fsdecode(b"caf\xe9.npz")
    recording.save(name)
    run_in_window(lambda viewer: iter([2]), "play", name)
    assert (
        "Wrote" in run_in_window(lambda editor: iter(["ctrl s", 2]), "edit", "-o", f"a{name}").out
    )
