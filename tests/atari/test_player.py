"""RAM decoding against the emulator's screen, the Atari player, and the `--atari` commands."""

import json
from itertools import count

import gymnasium
import numpy as np
import pygame
import pytest
from PIL import Image

from pacnet import PacnetError
from pacnet.atari import Player
from pacnet.atari.emulator import draw_emulator_seeds
from pacnet.atari.ram import (
    LEVELS,
    is_running,
    matches_rom,
    read_board,
    read_maze_index,
    read_pacman,
    read_pellets,
)
from pacnet.ui import window

ale_py = pytest.importorskip(
    "ale_py", reason="ale-py is not installed: it has no build for Python 3.15, so use Python 3.14"
)
gymnasium.register_envs(ale_py)

NOOP = 0
LEFT = 3
EATEN_PELLETS_ADDRESS = 119


def start_emulator(seed=0):
    """Return the environment, its ALE interface and the first screen."""
    env = gymnasium.make("ALE/MsPacman-v5")
    screen, _ = env.reset(seed=seed)
    return env, env.unwrapped.ale, screen


def get_wall_color():
    _, _, screen = start_emulator()
    return tuple(screen[1, 0])


def has_wall_color(screen, position, radius=0):
    """Check the pixel at a tile's center, and `radius` pixels above and below it."""
    y = position[0] * 6 + 2
    x = min(position[1] * 4 + 2, 159)
    return (screen[y - radius : y + radius + 1, x] == screen[1, 0]).all()


def skip_board(env, level):
    """Set the eaten pellet count one below the level's total, and eat the next pellet."""
    ale = env.unwrapped.ale
    ale.setRAM(EATEN_PELLETS_ADDRESS, len(level.find_positions(".O")) - 1)
    for _ in range(100):
        env.step(LEFT)
        if ale.getRAM()[EATEN_PELLETS_ADDRESS] == 0:
            return
    pytest.fail("the board did not end")


def test_decoded_mazes_match_screen():
    env, ale, screen = start_emulator()
    for board in range(1, 10):
        while not is_running(ale.getRAM().tobytes()):
            screen, *_ = env.step(NOOP)
        ram = ale.getRAM().tobytes()
        assert matches_rom(ram)
        if board <= 8:
            assert read_maze_index(ram) == (board - 1) // 2
        if board < 8:
            assert read_board(ram) == board
        else:
            assert 8 <= read_board(ram) <= 14

        # Pellets have the walls' color, but are thinner. Sprites may hide those in the middle.
        level = LEVELS[read_maze_index(ram)]
        assert read_pellets(ram) >= set(level.find_positions("O"))
        visible_pellets = [tile for tile in level.find_positions(".") if abs(tile[1] - 19.5) > 2]
        assert all(has_wall_color(screen, tile) for tile in visible_pellets)
        open_tiles = level.find_positions(". T")
        assert not any(has_wall_color(screen, tile, radius=2) for tile in open_tiles)
        skip_board(env, level)


def test_player_clears_board_with_decoded_pellets():
    env, ale, screen = start_emulator(seed=1)
    player = Player()
    previous_pellets = frozenset()
    eaten_pellets = set()
    for step_count in count():
        assert step_count < 2500
        screen, *_ = env.step(player.act(ale.getRAM(), screen))
        ram = ale.getRAM().tobytes()
        if read_board(ram) == 2:
            break
        pellets = read_pellets(ram)
        if previous_pellets > pellets:
            (eaten_pellet,) = previous_pellets - pellets
            eaten_pellets.add(eaten_pellet)
            assert np.abs(np.subtract(eaten_pellet, read_pacman(ram).position)).sum() < 1.5
        previous_pellets = pellets
    assert len(eaten_pellets) >= 153


def test_player_rejects_screen_as_ram():
    _, _, screen = start_emulator()
    with pytest.raises(PacnetError, match="128 bytes"):
        Player("greedy").act(screen)


@pytest.mark.parametrize("env_id", ["ALE/Pacman-v5", "ALE/Alien-v5"])
def test_player_rejects_other_cartridges(env_id):
    ram, _ = gymnasium.make(env_id, obs_type="ram").reset(seed=0)
    with pytest.raises(PacnetError, match="ALE/MsPacman-v5"):
        Player("greedy").act(ram)


def collect_action_names(full_action_space):
    env = gymnasium.make("ALE/MsPacman-v5", obs_type="ram", full_action_space=full_action_space)
    player = Player("greedy", full_action_space=full_action_space)
    ram, _ = env.reset(seed=0)
    action_names = []
    for _ in range(200):
        action = player.act(ram)
        action_names.append(env.unwrapped.get_action_meanings()[action])
        ram, *_ = env.step(action)
    return action_names


def test_player_moves_equally_in_both_action_spaces():
    action_names = collect_action_names(full_action_space=False)
    assert collect_action_names(full_action_space=True) == action_names
    assert len(set(action_names)) > 4


def test_eval_matches_plain_gymnasium_loop(cli):
    (result,) = json.loads(cli("eval", "random", "--atari", "--games", 2, "--json").out)
    env, ale, screen = start_emulator(draw_emulator_seeds(game_count=2, seed=0)[1])
    player = Player("random")
    score = 0
    terminated = False
    while not terminated:
        screen, reward, terminated, *_ = env.step(player.act(ale.getRAM(), screen))
        score += reward
    assert result["scores"][1] == score > 0
    assert (result["level"], result["deaths"], result["timed_out"]) == ("ALE/MsPacman-v5", 6, 0)


def test_play_saves_emulator_screen(cli):
    cli("play", "--atari", "--save", "a.gif", "--seconds", 2)
    cli("play", "--atari", "--save", "b.png", "--seconds", 2)
    cli("play", "--atari", "--save", "c.png", "--seconds", 1, "--skip", 15)
    with Image.open("a.gif") as gif, Image.open("b.png") as last, Image.open("c.png") as skipped:
        assert gif.n_frames == 30
        gif.seek(29)
        assert gif.convert("RGB").tobytes() == last.tobytes() == skipped.tobytes()
        assert last.getpixel((0, 2)) == get_wall_color()


def test_play_window_closes_on_quit_event(cli, monkeypatch):
    corner_colors = []

    def capture_frame():
        corner_colors.append(pygame.display.get_surface().get_at((0, 2))[:3])
        if len(corner_colors) == 3:
            pygame.event.post(pygame.event.Event(pygame.QUIT))

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(window, "has_display", lambda: True)
    monkeypatch.setattr(pygame.display, "flip", capture_frame)
    cli("play", "greedy", "--atari", "--speed", 20)
    assert corner_colors == [get_wall_color()] * 3


def test_atari_option_rejects_unsupported_options(cli):
    assert "--lives does not go" in cli("eval", "--atari", "--lives", 9, status=1).err
    assert "--targets does not go" in cli("play", "--atari", "--targets", status=1).err
