"""`pacnet play` with an agent: its window, and its image files."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pygame
import pytest
from PIL import Image, ImageSequence

import pacnet
from pacnet.agents.agent import load_agent
from pacnet.engine.arena import Arena
from tests.helpers.ui import capture_screen, get_move_count


def test_viewer_playback_keys(run_in_window):
    def generate_input(viewer):
        yield lambda: get_move_count(viewer) == 3
        yield "space"
        yield 5
        assert get_move_count(viewer) == 3 and "PAUSED" in viewer.format_status()
        yield from ".."
        assert get_move_count(viewer) == 5
        yield from "rn"
        assert (get_move_count(viewer), viewer.source.game_index) == (0, 1)
        yield from "=" * 12 + "-"
        assert viewer.speed == 512
        yield "space"
        assert get_move_count(viewer) > 50
        yield "r"
        yield "q"

    run_in_window(generate_input, "play", "pretrained")


def test_viewer_redraws_after_toggle_or_resize(run_in_window):
    def generate_input(viewer):
        yield "space"
        original = capture_screen()
        for key in "tv":
            yield key
            assert (capture_screen() != original).any()
            yield key
            assert (capture_screen() == original).all()
        for size in ((700, 900), (120, 90)):
            pygame.display.set_mode(size, pygame.RESIZABLE)
            yield 1
            assert capture_screen().shape[:2] == size and capture_screen().std() > 5

    run_in_window(generate_input, "play", "greedy")


@pytest.mark.parametrize("player", [["random"], ["greedy"], ["greedy", "--lookahead"]])
def test_play_matches_eval_scores(run_in_window, cli, yard, player):
    options = [*player, "--level", yard, "--last-board", 1, "--seed", 5]
    expected_scores = json.loads(cli("eval", *options, "--games", 3, "--json").out)[0]["scores"]

    def generate_input(viewer):
        source = viewer.source
        for index in (1, 2):
            yield lambda index=index: source.game_index == index and source.is_over
            assert source.scene.state["score"] == expected_scores[index]
            assert source.notice

    run_in_window(generate_input, "play", *options, "--game", 2, "--speed", 300, "--no-panel")


def test_play_uses_first_level_of_agent(run_in_window, yard):
    replace(load_agent("greedy"), arena=Arena.from_sources([yard, "classic"])).save("two.npz")

    def generate_input(viewer):
        yield "n"
        assert viewer.source.scene.game.maze.level.shape == (9, 11)

    run_in_window(generate_input, "play", "two.npz")


def render_png(cli, *options):
    cli("play", "pretrained", "--save", "frame.png", "--force", "--seconds", 1, *options)
    with Image.open("frame.png") as image:
        return np.asarray(image)


@pytest.mark.parametrize(
    "option",
    ["--panel", "--targets", "--seconds 2", "--speed 3", "--skip 40", "--ghosts 1", "--lives 9"],
)
def test_play_option_changes_image(cli, option):
    assert not np.array_equal(render_png(cli), render_png(cli, *option.split()))


def test_play_png_matches_last_gif_frame(cli):
    cli("play", "pretrained", "--save", "game.gif", "--seconds", 1.04, "--panel")
    with Image.open("game.gif") as gif:
        durations = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
        last_frame = np.asarray(gif.convert("RGB"))
    assert sum(durations) == 1040
    assert np.abs(last_frame - render_png(cli, "--panel").astype(int)).mean() < 4


def test_play_default_gif_is_small(cli):
    assert "game.gif" in cli("play", "--save", "game.gif").out
    with Image.open("game.gif") as gif:
        assert gif.n_frames == 15 * 25
    assert Path("game.gif").stat().st_size < 2_000_000


def test_or_save_writes_image_without_display(cli):
    output = cli("play", "greedy", "--or-save", "game.gif", "--seconds", 0.2)
    assert "no display" in output.err and "game.gif" in output.out
    assert "--force" in cli("play", "greedy", "--or-save", "game.gif", status=1).err


def test_or_save_prefers_window(run_in_window):
    run_in_window(lambda viewer: iter(["escape"]), "play", "greedy", "--or-save", "game.gif")
    assert not Path("game.gif").exists()


@pytest.mark.parametrize("command", ["play", "play --human", "record --human", "edit"])
def test_window_command_fails_without_display(cli, command):
    error = cli(*command.split(), status=1).err
    assert "no display" in error and "--save" in error
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--save a.jpg", ".gif or .png"),
        ("--save a.gif --speed 0", "speed"),
        ("--save a.gif --seconds -1", "seconds"),
        ("--save a.gif --game 0", "game"),
        ("--save a.gif --skip -1", "skip"),
        ("--save a.gif --or-save b.gif", "--or-save"),
        ("--save a.gif --human", "--human"),
        ("--seconds 3", "--save"),
        ("greedy --save a.gif --set prices.death=5", "--set prices.death has no effect"),
        ("--save a.gif missing.npz", "missing.npz"),
    ],
)
def test_play_error_names_invalid_option(cli, options, expected_message):
    assert expected_message in cli("play", *options.split(), status=1).err
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "arguments",
    [
        {"level": 5},
        {"rules": 5},
        {"board": "2"},
        {"game": "1"},
        {"skip": None},
        {"seed": 1.5},
        {"speed": "fast"},
        {"seconds": "3"},
        {"lookahead": "no"},
        {"panel": "no"},
        {"targets": "no"},
        {"generation": "1"},
        {"save": 5},
    ],
    ids=str,
)
def test_play_and_show_reject_wrong_argument_type(arguments, tmp_path):
    (name,) = arguments
    with pytest.raises(pacnet.PacnetError, match=name):
        pacnet.play("greedy", **({"save": tmp_path / "game.png"} | arguments))
    for player in ("greedy", lambda game: 0):
        with pytest.raises(pacnet.PacnetError, match=name):
            pacnet.show(player, **arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("source", [0, [], {"sensors": "all"}, b"greedy"], ids=str)
def test_play_and_show_reject_wrong_source_type(source, tmp_path):
    with pytest.raises(pacnet.PacnetError, match="agent"):
        pacnet.play(source, save=tmp_path / "game.png")
    with pytest.raises(pacnet.PacnetError, match="agent"):
        pacnet.show(source)


def test_show_rejects_unknown_keyword():
    with pytest.raises(pacnet.PacnetError, match="did you mean level"):
        pacnet.show("greedy", levle="tiny")
