"""The example that uses the network and its evolution without Pac-Man."""

import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
SCRIPT_PATH = ROOT / "examples" / "ufos.py"
SAFE_UFO_COLOR = (0x69, 0xF0, 0xAE)


@pytest.fixture(scope="module")
def ufos():
    return SimpleNamespace(**runpy.run_path(str(SCRIPT_PATH)))


@pytest.fixture
def run_example(ufos, tmp_path, capsys):
    def run_main(generation_count, seed=0):
        """Return the printed collision percentages, before and after evolution."""
        options = ["--generations", generation_count, "--seed", seed, "--save", tmp_path / "a.png"]
        ufos.main([str(option) for option in options])
        return [float(text) for text in re.findall(r"([\d.]+)%", capsys.readouterr().out)]

    return run_main


def test_evolution_reduces_collisions(run_example, tmp_path):
    before, after = run_example(generation_count=10)
    assert before > 20
    assert after < before / 10
    with Image.open(tmp_path / "a.png") as image:
        is_safe_ufo = (np.array(image.convert("RGB")) == SAFE_UFO_COLOR).all(axis=-1)
    left_half, right_half = np.split(is_safe_ufo, 2, axis=1)
    assert right_half.sum() > 2 * left_half.sum()


def test_seed_determines_result(run_example):
    result = run_example(generation_count=0, seed=1)
    assert run_example(generation_count=0, seed=1) == result
    assert run_example(generation_count=0, seed=2) != result


def test_zero_generations_leave_network_unchanged(run_example):
    before, after = run_example(generation_count=0, seed=1)
    assert before == after


def test_find_collisions_detects_neighbors_and_edges(ufos):
    x = np.tile([0.2, 0.4, 0.6, 0.8], 3)
    y = np.repeat([0.3, 0.5, 0.7], 4)
    positions = np.stack([x, y], axis=1)
    positions[0] = (0.2, 0.98)
    positions[5] = (0.55, 0.5)
    assert np.flatnonzero(ufos.find_collisions(positions)).tolist() == [0, 5, 6]


def test_window_animates_trajectories(ufos, monkeypatch):
    pygame = ufos.pygame
    frames = []

    def capture_frame():
        frames.append(pygame.image.tobytes(pygame.display.get_surface(), "RGB"))

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(pygame.display, "flip", capture_frame)
    networks = ufos.evolve_network(generation_count=0, seed=0)
    start_positions = ufos.sample_start_positions(1, np.random.default_rng(0))
    trajectories = ufos.simulate_swarms(networks, start_positions, step_count=4)
    ufos.show_animation(trajectories, ["Before", "After"])
    assert len(set(frames)) == 3


def test_example_imports_no_game_modules():
    code = f"import runpy, sys; runpy.run_path({str(SCRIPT_PATH)!r}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "pacnet.nn" in modules
    game_packages = ["engine", "sensors", "game", "rollout", "agents", "training", "ui"]
    assert not {f"pacnet.{package}" for package in game_packages} & set(modules)
