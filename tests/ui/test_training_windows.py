"""Generations side by side, and the training monitor."""

import threading
from pathlib import Path

import numpy as np
import pygame
import pytest
from PIL import Image

import pacnet
from pacnet import PacnetError
from pacnet.api.viewing import load_generations
from pacnet.rendering import theme
from pacnet.ui import training_monitor
from pacnet.ui.training_monitor import TrainingMonitor
from tests.helpers.fixtures import BASIC_AGENT, TWO_BOARD_RULES
from tests.helpers.training import assert_same_training
from tests.helpers.ui import capture_screen

pytestmark = pytest.mark.usefixtures("no_curve")

BEST_LINE_COLOR = 0x30, 0xA0, 0x60


@pytest.fixture(scope="module")
def evolve_kwargs(yard):
    return {
        "agent": BASIC_AGENT,
        "level": yard,
        "rules": TWO_BOARD_RULES,
        "workers": 1,
        "evolution": pacnet.EvolutionSettings(population=12),
        "generations": 5,
    }


@pytest.fixture(scope="module")
def run_path(tmp_path_factory):
    return tmp_path_factory.mktemp("run") / "a.npz"


@pytest.fixture(scope="module")
def trained(evolve_kwargs, run_path):
    """The result of a training with no window, which is saved at `run_path`."""
    return pacnet.evolve(output=run_path, **evolve_kwargs)


def test_play_generations_match_eval_scores(run_in_window, trained, run_path):
    snapshots = load_generations(run_path)

    def generate_input(viewer):
        sources = viewer.source.sources
        assert [source.title for source in sources] == ["generation 5", "generation 0"]
        yield "n"
        yield from "+" * 7
        yield lambda: viewer.source.is_over
        expected = [pacnet.evaluate(snapshots[key], 2, seed=3).scores[1] for key in (5, 0)]
        assert [source.scene.state["score"] for source in sources] == expected
        for screen_half in np.split(capture_screen(), 2):
            assert (screen_half == theme.YELLOW).all(axis=2).any()

    run_in_window(
        generate_input, "play", run_path, "--generation", 5, "--generation", 0, "--seed", 3
    )


def test_play_one_generation_matches_its_agent(cli, trained, run_path):
    trained.kept[2].save("agent.npz")
    cli("play", "agent.npz", "--save", "agent.png")
    cli("play", run_path, "--generation", 2, "--save", "2.png")
    cli("play", run_path, "--generation", 0, "--save", "0.png")
    assert Path("2.png").read_bytes() == Path("agent.png").read_bytes()
    assert Path("2.png").read_bytes() != Path("0.png").read_bytes()


def test_play_several_generations_renders_wide_image(trained, tmp_path):
    path = tmp_path / "generations.gif"
    pacnet.play(trained, generation=range(3), save=path, seconds=0.2)
    with Image.open(path) as image:
        assert image.n_frames == 5
        assert image.width > 2 * image.height


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["RUN", "--generation", 6], "generation 6 has no snapshot; available: 0 to 5"),
        (["RUN", "--generation", -1], "a generation must be"),
        (["RUN", *["--generation", 1] * 13], "from 1 to 12"),
        (["RUN", "--generation", 1, "--generation", 2, "--panel"], "choose one generation"),
        (["pretrained", "--generation", 1], "only a training has generations"),
        (["absent", "--generation", 1], "absent has no generations"),
        (["."], "no finetuned.npz or evolved.npz"),
    ],
)
def test_play_rejects_invalid_generation(cli, trained, run_path, arguments, expected_message):
    arguments = [run_path if argument == "RUN" else argument for argument in arguments]
    (line,) = cli("play", *arguments, "--save", "a.png", status=1).err.splitlines()
    assert expected_message in line


@pytest.fixture
def evolve_with_monitor(dummy_display, monkeypatch, evolve_kwargs):
    """Train with a window that calls `action(monitor)` at generation 3, while training waits."""

    def run_training(action, **overrides):
        action_finished = threading.Event()
        original_update = TrainingMonitor.update

        def update_with_action(monitor, seconds):
            assert threading.current_thread() is threading.main_thread()
            is_due = monitor.progress and monitor.progress.generation == 3
            if is_due and not action_finished.is_set():
                monitor.handle_event(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_n))
                original_update(monitor, seconds)
                try:
                    action(monitor)
                finally:
                    action_finished.set()
            original_update(monitor, seconds)

        def wait_for_action(progress):
            if progress.generation == 4:
                assert action_finished.wait(timeout=60)

        monkeypatch.setattr(TrainingMonitor, "update", update_with_action)
        return pacnet.evolve(watch=True, progress=wait_for_action, **(evolve_kwargs | overrides))

    return run_training


def test_monitor_shows_training_without_changing_result(evolve_with_monitor, trained):
    titles = set()
    surface = theme.create_surface((1280, 480))

    def capture_window(monitor):
        titles.update(source.title for source in monitor.viewer.source.sources)
        monitor.draw(surface)

    assert_same_training(evolve_with_monitor(capture_window), trained)
    assert {"generation 3: best", "generation 3: worst"} < titles
    chart_pixels = pygame.surfarray.array3d(surface)[:, 40:170]
    assert (chart_pixels == BEST_LINE_COLOR).all(axis=2).sum() > 400


def post_quit_event(monitor):
    pygame.event.post(pygame.event.Event(pygame.QUIT))


def raise_display_error(monitor):
    raise pygame.error("the display was disconnected")


@pytest.mark.parametrize("close_window", [post_quit_event, raise_display_error])
def test_training_continues_after_monitor_closes(evolve_with_monitor, trained, close_window):
    assert_same_training(evolve_with_monitor(close_window), trained)
    assert not pygame.display.get_init()


@pytest.mark.parametrize("workers", [1, 2])
def test_monitor_interrupt_stops_and_saves_training(evolve_with_monitor, tmp_path, workers):
    def raise_interrupt(monitor):
        raise KeyboardInterrupt

    path = tmp_path / "a.npz"
    with pytest.raises(KeyboardInterrupt):
        evolve_with_monitor(raise_interrupt, output=path, generations=500, workers=workers)
    assert 3 <= max(load_generations(path)) < 500
    assert pacnet.load_agent(path).sensors == BASIC_AGENT.sensors


def test_watch_without_display_fails_before_training(cli):
    (line,) = cli("train", "--watch", status=1).err.splitlines()
    assert "no display" in line and "without --watch" in line
    assert not list(Path().iterdir())
    with pytest.raises(PacnetError, match="no display"):
        pacnet.evolve(watch=True)


def test_monitor_plays_latest_generation(evolve_kwargs, monkeypatch):
    reports = []
    pacnet.evolve(progress=lambda progress: reports.append(progress), **evolve_kwargs)
    reports = [progress for progress in reports if progress.ranking]
    assert len(reports) == 5
    monkeypatch.setattr(training_monitor, "_REFRESH_SECONDS", 0)
    monitor = TrainingMonitor(reports[0].state)
    for progress in reports:
        monitor.set_progress(progress)
        monitor.update(0.05)
        best_source = monitor.viewer.source.sources[0]
        expected_weights = progress.ranking.get_agent(0).network.weights
        assert best_source.title == f"generation {progress.generation}: best"
        assert np.array_equal(best_source.agent.network.weights, expected_weights)
    assert best_source.scene.state["moves"] > 0  # The game was not restarted.
