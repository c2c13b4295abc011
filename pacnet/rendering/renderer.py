"""Rendering a maze and one game in it. It needs no display."""

import math
from functools import cached_property
from io import BytesIO

import numpy as np
import pygame
from numpy.typing import NDArray
from PIL import Image
from pygame import Rect, Surface

from pacnet.engine.appearance import (
    EATEN_VARIANT,
    FLASHING_VARIANT,
    GHOST_SPRITE_COUNT,
    SPRITES_PER_VARIANT,
    get_center_pixels,
    get_ghost_sprite_index,
)
from pacnet.engine.batch import StateBatch
from pacnet.engine.fruit import get_fruit_tile
from pacnet.engine.maze import Maze
from pacnet.engine.state import EYES, UP, WAITING
from pacnet.errors import check_number
from pacnet.rendering import sprites, theme
from pacnet.rendering.scene import MoveEvent, Scene
from pacnet.rendering.theme import Color, Point
from pacnet.rendering.walls import render_walls

# Sizes in tiles.
_SPRITE_TILES = 1.36
_POWER_PELLET_TILES = 0.72
_PELLET_TILES = 0.25
_GHOST_BOB_TILES = 0.15  # the amplitude of a waiting ghost's vertical motion

_OPEN_MOUTH_ANGLE = 42  # half the opening, in degrees
_MOUTH_ANGLE_STEP = 6  # Angles are rounded to this, so that few sprites need to be cached.
_DEATH_ANIMATION_START = 0.25  # as a fraction of the pause
_BLINK_PERIOD_SECONDS = 0.5  # of power pellets
_BLINK_VISIBLE_SECONDS = 0.35
_GHOST_FRAMES_PER_SECOND = 7

_NOTEBOOK_IMAGE_SIZE = 560, 440
_NOTEBOOK_MAX_TILE_SIZE = 24


def to_rgb(surface: Surface) -> NDArray[np.uint8]:
    """Return a copy of the pixels of `surface`, as [row, column, channel]."""
    data = bytearray(pygame.image.tobytes(surface, "RGB"))
    return np.frombuffer(data, np.uint8).reshape(surface.get_height(), surface.get_width(), 3)


def fit_tile_size(maze: Maze, size: tuple[int, int], max_tile_size: int) -> int:
    """Return the largest tile size, from 1 to `max_tile_size`, at which `maze` fits in `size`."""
    row_count, column_count = maze.level.shape
    width, height = size
    return max(min(width // column_count, height // row_count, max_tile_size), 1)


def render_png(game: StateBatch) -> bytes:
    """Return a PNG file of the first game of the batch `game`, sized for a notebook."""
    game.validate_states()
    tile_size = fit_tile_size(game.maze, _NOTEBOOK_IMAGE_SIZE, _NOTEBOOK_MAX_TILE_SIZE)
    pixels = MazeRenderer(game.maze, tile_size).render_rgb(game)
    file = BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


class MazeRenderer:
    """Renders games on one maze.

    Args:
        maze: The maze.
        tile_size: The side of a tile in pixels, from 1 to 256.
        size: The width and height to stretch the maze to. The sprites are not stretched.

    Attributes:
        size: The width and height of an image in pixels.
        shape: The shape of the array that `render_rgb` returns.
    """

    def __init__(
        self, maze: Maze, tile_size: int = 16, size: tuple[int, int] | None = None
    ) -> None:
        check_number("the tile size", tile_size, 1, 256)
        self.maze = maze
        self.tile_size = tile_size
        row_count, column_count = maze.level.shape
        self.size = size or (column_count * tile_size, row_count * tile_size)
        width, height = self.size
        self.shape = height, width, 3
        self._tile_width = width / column_count
        self._tile_height = height / row_count
        self._sprite_size = round(tile_size * _SPRITE_TILES)
        self._power_pellet_count = int(maze.record.power_tiles)
        self._walls = self._render_walls(theme.ACCENT)
        self._pellets = self._lay_out_pellets()

    def render_rgb(self, games: StateBatch) -> NDArray[np.uint8]:
        """Render the first of `games` as [row, column, channel]."""
        surface = Surface(self.size, flags=0, depth=32)
        self.draw(surface, Scene(games))
        return to_rgb(surface)

    def render_background(self, pellets: bool) -> NDArray[np.uint8]:
        """Render the maze without sprites, and with all its pellets if `pellets` is true."""
        surface = self._walls.copy()
        if pellets:
            surface.fblits(self._pellets)
        return to_rgb(surface)

    def get_pellet_bounds(self) -> list[tuple[int, int, int, int]]:
        """Return the top, bottom, left and right of each pellet, in pixels."""
        return [(rect.top, rect.bottom, rect.left, rect.right) for _, rect in self._pellets]

    def render_sprite_atlas(self) -> NDArray[np.uint8]:
        """Render all static sprites as [sprite, row, column, RGBA].

        The order is: ghosts by sprite index, Pac-Man by heading, and fruit by board.
        """
        size = self._sprite_size
        images = []
        for sprite_index in range(GHOST_SPRITE_COUNT):
            images.append(self._render_ghost(sprite_index, animation_frame=0))
        for heading in range(SPRITES_PER_VARIANT):
            images.append(sprites.render_pacman(size, heading, _OPEN_MOUTH_ANGLE))
        for board in range(1, sprites.FRUIT_BOARD_COUNT + 1):
            images.append(sprites.render_fruit(size, board))
        data = b"".join(pygame.image.tobytes(image, "RGBA") for image in images)
        return np.frombuffer(data, np.uint8).reshape(-1, size, size, 4)

    def to_pixel(self, position: Point) -> tuple[int, int]:
        """Return the (x, y) of the center of the tile at the (row, column) `position`."""
        row, column = position
        return int((column + 0.5) * self._tile_width), int((row + 0.5) * self._tile_height)

    def draw(self, surface: Surface, scene: Scene, animation_time: float = 0.0) -> None:
        """Draw one frame.

        Args:
            surface: A surface of `size` to draw on.
            scene: The moment to draw.
            animation_time: The seconds that drive the pellets' blinking and the ghosts' animation.
        """
        pause_event = scene.event if scene.pause_fraction else None
        is_cleared = pause_event is MoveEvent.BOARD_CLEARED
        walls_flash = is_cleared and int(scene.pause_fraction * 4) % 2 == 0
        surface.blit(self._white_walls if walls_flash else self._walls, (0, 0))
        self._draw_pellets(surface, scene, animation_time)
        if scene.state["fruit"] and scene.visible_state["fruit"]:
            image = sprites.render_fruit(self._sprite_size, int(scene.state["board"]))
            tile = get_fruit_tile(self.maze.record, scene.state)
            self._draw_sprite(surface, image, self.maze.positions[tile])
        if pause_event is not MoveEvent.GHOST_EATEN:
            self._draw_sprite(surface, self._render_pacman(scene), scene.get_pacman_position())
        if not is_cleared and not _is_death_animation(scene):
            self._draw_ghosts(surface, scene, animation_time)
        if pause_event is MoveEvent.GHOST_EATEN and scene.next_state is not None:
            # Rounding down to hundreds leaves out a pellet that was eaten in the same move.
            points = (scene.next_state["score"] - scene.state["score"]) // 100 * 100
            font_size = self.tile_size * 3 // 4
            image = theme.render_text(str(points), font_size, theme.POSITIVE, bold=True)
            self._draw_sprite(surface, image, scene.get_pacman_position())

    @cached_property
    def _white_walls(self) -> Surface:
        return self._render_walls(theme.WHITE)

    def _render_walls(self, color: Color) -> Surface:
        walls = render_walls(self.maze.level, self.tile_size, color)
        return pygame.transform.smoothscale(walls, self.size)

    def _lay_out_pellets(self) -> list[tuple[Surface, Rect]]:
        """Return each pellet's image and bounds, by tile index. Power pellets come first."""
        power_pellet_size = max(round(self.tile_size * _POWER_PELLET_TILES), 2)
        pellet_size = max(round(self.tile_size * _PELLET_TILES), 1)
        positions = self.maze.positions[: self.maze.record.pellet_tiles].tolist()
        pellets = []
        for tile, position in enumerate(positions):
            size = power_pellet_size if tile < self._power_pellet_count else pellet_size
            image = sprites.render_disc(size, theme.PELLET)
            pellets.append((image, image.get_rect(center=self.to_pixel(position))))
        return pellets

    def _draw_pellets(self, surface: Surface, scene: Scene, animation_time: float) -> None:
        is_visible = scene.game.pellets[0, : len(self._pellets)].copy()
        if scene.move_fraction == 1 and scene.destination_tile < len(is_visible):
            is_visible[scene.destination_tile] = 0
        if animation_time % _BLINK_PERIOD_SECONDS > _BLINK_VISIBLE_SECONDS:
            is_visible[: self._power_pellet_count] = 0
        surface.fblits([self._pellets[tile] for tile in np.flatnonzero(is_visible).tolist()])

    def _render_pacman(self, scene: Scene) -> Surface:
        if _is_death_animation(scene):
            # The mouth opens from 30 degrees, in steps of 10, until nothing is left.
            mouth_angle = 10 * round(3 + 22 * (scene.pause_fraction - _DEATH_ANIMATION_START))
            return sprites.render_pacman(self._sprite_size, UP, mouth_angle)
        is_moving = scene.destination_tile != scene.state["tile"]
        openness = abs(math.cos(math.pi * scene.move_fraction)) if is_moving else 1
        mouth_angle = _MOUTH_ANGLE_STEP * round(_OPEN_MOUTH_ANGLE / _MOUTH_ANGLE_STEP * openness)
        return sprites.render_pacman(self._sprite_size, scene.heading, mouth_angle)

    def _draw_ghosts(self, surface: Surface, scene: Scene, animation_time: float) -> None:
        animation_frame = int(animation_time * _GHOST_FRAMES_PER_SECOND) % 2
        state = scene.visible_state
        board = self.maze.record.boards[min(state["board"], self.maze.record.last_board_row)]
        for index, (row, column) in enumerate(scene.get_ghost_positions()):
            ghost = state["ghosts"][index]
            previous_ghost = scene.state["ghosts"][index]
            if scene.event is MoveEvent.GHOST_EATEN and ghost["mode"] != previous_ghost["mode"]:
                if scene.pause_fraction and ghost["mode"] == EYES:
                    continue  # Its points are drawn instead.
                ghost = previous_ghost
            if ghost["mode"] == WAITING:
                row += _GHOST_BOB_TILES * math.sin(animation_time * 8) * (-1) ** index
            image = self._render_ghost(get_ghost_sprite_index(board, ghost, index), animation_frame)
            self._draw_sprite(surface, image, (row, column))

    def _render_ghost(self, sprite_index: int, animation_frame: int) -> Surface:
        variant, direction = divmod(sprite_index, SPRITES_PER_VARIANT)
        if variant > EATEN_VARIANT:
            is_flashing = variant == FLASHING_VARIANT
            return sprites.render_frightened_ghost(self._sprite_size, is_flashing, animation_frame)
        color = None if variant == EATEN_VARIANT else theme.GHOSTS[variant]
        return sprites.render_ghost(self._sprite_size, color, direction, animation_frame)

    def _draw_sprite(self, surface: Surface, image: Surface, position: Point) -> None:
        """Center `image` on the (row, column) `position`. In a tunnel it appears at both ends."""
        row_count, column_count = self.maze.level.shape
        width, height = self.size
        for y in get_center_pixels(position[0], row_count, height):
            for x in get_center_pixels(position[1], column_count, width):
                surface.blit(image, image.get_rect(center=(x, y)))


def _is_death_animation(scene: Scene) -> bool:
    return scene.event is MoveEvent.DEATH and scene.pause_fraction > _DEATH_ANIMATION_START
