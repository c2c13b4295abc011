"""`pacnet play RECORDING`."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from pacnet.engine.state import STOP
from pacnet.recordings.block import Block
from pacnet.recordings.recording import Recording
from pacnet.recordings.trajectories import FilterLabel
from pacnet.rendering import theme
from pacnet.ui.replay import ReplaySource
from tests.helpers.ui import capture_screen, get_move_count, get_timeline_center


def test_replay_seeks_by_move_and_game(run_in_window, recording):
    recording.save("games.npz")

    def generate_input(viewer):
        source = viewer.source
        yield from ("home", "right", "right", "right", "left", 4)
        assert source.move_index == get_move_count(viewer) == 2
        assert viewer.is_paused
        yield from ("down", "down", "up", "shift right")
        assert source.game_index == 1
        assert source.move_index == min(100, len(recording.game(1)))
        yield "end"
        assert source.is_over
        assert source.scene.state["score"] == recording.scores[1]
        yield "v"
        yield get_timeline_center()
        assert source.move_index == pytest.approx(len(source.trajectory) / 2, abs=1)
        assert source.scene.game.pellets.sum() == source.scene.state["pellets"]
        assert source.review_move() is None
        yield "space"
        yield lambda: source.game_index == 2

    run_in_window(generate_input, "play", "games.npz", "--speed", 200)


def get_opposite_direction(direction):
    return direction ^ 2


@pytest.fixture
def labeled_recording(filtered):
    """One game in which move 2 is dropped as dithering, and move 4 is a blunder."""
    game = filtered.game(0)
    labels = np.zeros_like(game.filter_labels)
    labels[2] = FilterLabel.DITHERING
    labels[4] = FilterLabel.BLUNDER
    blunder_direction = game.directions()[4]
    regrets = np.full_like(game.regrets, np.nan)
    regrets[4, blunder_direction] = 9000
    regrets[4, get_opposite_direction(blunder_direction)] = 0
    block = Block.from_trajectories(replace(game, filter_labels=labels, regrets=regrets))
    blocks = [block._replace(judged=True)]
    return Recording.from_blocks(blocks, filtered.arena, filtered.origin, filtered.agent)


def test_replay_shows_filter_label_and_better_action(run_in_window, labeled_recording):
    labeled_recording.save("labeled.npz")

    def count_arrow_pixels():
        return (capture_screen()[:, :500] == theme.GREEN).all(axis=2).sum()

    def generate_input(viewer):
        source = viewer.source
        yield from ("home", "d")
        assert source.move_index == 2
        assert source.review_move().reason.startswith("dropped as dithering: ")
        yield "b"
        review = source.review_move()
        assert source.move_index == 4
        assert review.label == FilterLabel.BLUNDER
        assert review.better_action == get_opposite_direction(source.scene.action)
        assert "9,000" in review.advice
        assert "shaped reward" in review.advice and "Points" not in review.advice
        assert count_arrow_pixels() > 100
        yield "right"
        assert source.review_move().better_action == STOP
        assert count_arrow_pixels() == 0
        yield "d"
        assert source.move_index == 2

    run_in_window(generate_input, "play", "labeled.npz")


def test_review_move_explains_every_filter_label(filtered):
    source = ReplaySource(filtered)
    trajectory = source.trajectory
    for label, is_kept in zip(trajectory.filter_labels, trajectory.kept, strict=True):
        reason = source.review_move().reason
        assert FilterLabel(label).display_name in reason
        assert reason.startswith("dropped") != is_kept
        source.step()
    assert source.is_over


def test_replay_gif_stops_at_game_end(cli, recording):
    recording.save("games.npz")
    cli("play", "games.npz", "--save", "game.gif", "--game", 3, "--speed", 1000)
    with Image.open("game.gif") as gif:
        assert 1 < gif.n_frames < 100


@pytest.mark.parametrize(
    ("options", "expected_message"), [("--level classic", "--level"), ("--game 31", "1 to 30")]
)
def test_replay_rejects_invalid_option(cli, recording, options, expected_message):
    recording.save("games.npz")
    error = cli("play", "games.npz", "--save", "x.png", *options.split(), status=1).err
    assert expected_message in error
