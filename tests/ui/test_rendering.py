"""Rendering of games and text, interpolation between tiles, and the image window."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pygame
import pytest

from pacnet.agents.agent import load_agent
from pacnet.engine.arena import Arena
from pacnet.engine.batch import StateBatch
from pacnet.engine.level import parse_level
from pacnet.engine.state import FRAME_TICKS, LEFT, SECOND_TICKS, Mode
from pacnet.errors import PacnetError
from pacnet.rendering import sprites, theme
from pacnet.rendering.ghost_targets import find_ghost_targets
from pacnet.rendering.renderer import MazeRenderer, to_rgb
from pacnet.rendering.scene import MoveEvent, Scene
from pacnet.ui.playback import AgentFeed
from pacnet.ui.viewer import Viewer
from pacnet.ui.window import ImageWindow
from tests.helpers.ui import capture_screen

TILE_SIZE = 20


def start_game(level="classic", rules="arcade"):
    return StateBatch.start_games(Arena.from_sources(level, rules).get_maze(0, 0), 1)


def match_color(image, color):
    """Return the mask of the pixels of `image` that are close to `color`."""
    return np.abs(image.astype(int) - color).max(axis=2) < 12


def render_tile(game, tile):
    top, left = game.maze.positions[tile] * TILE_SIZE
    image = MazeRenderer(game.maze, TILE_SIZE).render_rgb(game)
    return image[top : top + TILE_SIZE, left : left + TILE_SIZE]


def create_scene(game, action):
    next_game = game.copy_games()
    next_game.step(action)
    return Scene(game, next_game.states[0], action)


def render_scene(scene, move_fraction):
    renderer = MazeRenderer(scene.game.maze, TILE_SIZE)
    surface = theme.create_surface(renderer.size)
    scene.elapsed = move_fraction * scene.move_seconds
    renderer.draw(surface, scene)
    return to_rgb(surface)


def test_renderer_draws_sprites_on_their_tiles():
    game = start_game()
    state = game.states[0]
    image = MazeRenderer(game.maze, TILE_SIZE).render_rgb(game)
    assert image.shape == (31 * TILE_SIZE, 28 * TILE_SIZE, 3)
    assert image.dtype == np.uint8
    assert match_color(image, theme.ACCENT).any()
    assert match_color(render_tile(game, state["tile"]), theme.YELLOW).mean() > 0.5
    for ghost, color in zip(state["ghosts"], theme.GHOSTS, strict=False):
        assert match_color(render_tile(game, ghost["tile"]), color).mean() > 0.3


def test_renderer_omits_eaten_pellet():
    game = start_game()
    assert match_color(render_tile(game, 0), theme.PELLET).any()
    game.pellets[0, 0] = 0
    assert not match_color(render_tile(game, 0), theme.PELLET).any()


def test_renderer_draws_active_fruit():
    game = start_game()
    fruit_tile = game.maze.record.fruit_tile
    assert match_color(render_tile(game, fruit_tile), theme.BACKGROUND).all()
    game.states["fruit"] = 1
    assert match_color(render_tile(game, fruit_tile), sprites.FRUIT_COLORS[0]).any()


def test_render_fruit_has_eight_sprites():
    assert len({to_rgb(sprites.render_fruit(24, board)).tobytes() for board in range(1, 30)}) == 8


@pytest.mark.parametrize(
    ("remaining_ticks", "color"), [(5 * SECOND_TICKS, theme.BLUE), (20 * FRAME_TICKS, theme.WHITE)]
)
def test_renderer_colors_frightened_ghost_by_remaining_time(remaining_ticks, color):
    game = start_game()
    game.states["ghosts"]["scared"] = remaining_ticks
    assert match_color(render_tile(game, game.states[0]["ghosts"][0]["tile"]), color).mean() > 0.4


def test_renderer_draws_only_eyes_of_eaten_ghost():
    game = start_game()
    game.states["ghosts"]["mode"] = Mode.EYES
    image = render_tile(game, game.states[0]["ghosts"][0]["tile"])
    assert match_color(image, theme.WHITE).any()
    assert not match_color(image, theme.GHOSTS[0]).any()


def test_renderer_draws_pacman_at_both_tunnel_ends():
    scene = create_scene(start_game(parse_level("#######\nP.... .\n#######")), LEFT)
    has_pacman = match_color(render_scene(scene, 0.5), theme.YELLOW).any(axis=0)  # by pixel column
    assert scene.get_pacman_position() == (1, -0.5)
    assert has_pacman[0] and has_pacman[-1]
    assert not has_pacman[TILE_SIZE:-TILE_SIZE].any()


@pytest.mark.parametrize("rules", ["arcade", "berkeley"])
def test_renderer_applies_power_pellet_on_arrival(rules):
    game = start_game(parse_level("############\n#oP.......G#\n############"), rules)
    scene = create_scene(game, LEFT)
    assert scene.next_state["ghosts"][0]["scared"]
    for move_fraction in (0.6, 0.8, 1):
        image = render_scene(scene, move_fraction)
        is_moving = move_fraction < 1
        assert match_color(image[:, 6 * TILE_SIZE :], theme.GHOSTS[0]).any() == is_moving
        assert match_color(image[:, : 2 * TILE_SIZE], theme.PELLET).any() == is_moving


def test_scene_positions_move_smoothly_along_corridors():
    source = AgentFeed(load_agent("greedy"), Arena())
    maze_shape = np.array(source.scene.game.maze.level.shape)
    positions = []
    while source.scene.event is not MoveEvent.DEATH and len(positions) < 3000:
        positions.append([source.scene.get_pacman_position(), *source.scene.get_ghost_positions()])
        source.advance(1 / 60)
    assert len(positions) > 300
    for before, after in pairwise(np.array(positions)):
        wrapped_offsets = (after - before + maze_shape / 2) % maze_shape - maze_shape / 2
        assert np.abs(wrapped_offsets).max() < 0.4
        # On a corridor's center line, the row or the column is an integer.
        assert np.abs(after - after.round()).min(axis=1).max() < 1e-6


def test_find_ghost_targets_matches_arcade_targets():
    game = start_game()
    assert find_ghost_targets(game) == {0: (-3, 25)}  # The other ghosts are in the house.
    game.states["phase"] = 1
    game.states["ghosts"]["mode"] = Mode.ROAMING
    targets = find_ghost_targets(game)
    assert (targets[0], targets[1]) == ((23, 13), (23, 9))
    assert find_ghost_targets(start_game(parse_level("P..G"), "berkeley")) == {}


@pytest.mark.parametrize(
    "level_text", ["P.", "P" + "." * 900, "\n".join("P" + "." * 900)], ids=["tiny", "wide", "tall"]
)
def test_viewer_fits_any_maze_in_minimum_window(level_text):
    arena = Arena.from_sources(parse_level(level_text))
    viewer = Viewer(AgentFeed(load_agent("greedy"), arena), targets=True)
    before = theme.create_surface((640, 480))
    after = theme.create_surface((640, 480))
    viewer.draw(before)
    viewer.source.go_to_move(1, 20)
    viewer.draw(after)
    assert (to_rgb(before) != to_rgb(after)).any()


def test_image_window_shows_arrays_until_closed(dummy_display):
    window = ImageWindow()
    red_image = np.full((30, 40, 3), (200, 0, 0), np.uint8)
    assert window.show(red_image)
    assert (capture_screen() == (200, 0, 0)).all()
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    assert not window.show(red_image)
    assert window.closed
    window.close()


def test_image_window_requires_display():
    with pytest.raises(PacnetError, match="--save"):
        ImageWindow().show(np.zeros((4, 4, 3), np.uint8))


def test_render_text_works_after_pygame_quit():
    expected_height = theme.render_text("before quitting", 17).get_height()
    pygame.quit()
    assert theme.render_text("after quitting", 17).get_height() == expected_height


def test_game_training_and_gym_do_not_import_pygame():
    modules = "pacnet.game, pacnet.gym, pacnet.training.curves, pacnet.training.trainer"
    code = f"import sys, {modules}; sys.exit('pygame' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
