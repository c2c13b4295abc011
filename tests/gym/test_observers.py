"""Observations, compared with the viewer's image, a reference grid, and the sensors' bounds."""

import numpy as np
import pytest

from pacnet import Action, PacnetError, Rules, generate_level
from pacnet.engine.appearance import GHOST_SPRITE_COUNT, SPRITES_PER_VARIANT, get_ghost_sprite_index
from pacnet.engine.arena import Arena
from pacnet.engine.batch import StateBatch
from pacnet.engine.maze import compile_maze
from pacnet.engine.state import EYES
from pacnet.game import Game
from pacnet.gym.observers import GridObserver, PixelObserver, SensorObserver
from pacnet.rendering.renderer import MazeRenderer
from pacnet.sensors.registry import SENSORS
from tests.helpers.drawn_mazes import sample_legal_actions


def load_maze(level="classic", rules="arcade"):
    arena = Arena.from_sources(level, rules)
    return compile_maze(arena.levels[0], arena.rules)


def iter_random_play(maze, move_count, game_count=8):
    """Yield the games after each random move, including those that have ended."""
    boards = np.arange(game_count) * 2 % maze.rules.last_board + 1
    games = StateBatch.start_games(maze, range(game_count), boards)
    rng = np.random.default_rng(0)
    for _ in range(move_count):
        games.step(sample_legal_actions(games, rng))
        yield games


def make_random_states(maze, game_count=60):
    """Return games with random pellets and fruit, and actors on any tile with any sprite."""
    rng = np.random.default_rng(0)
    tile_count = len(maze.tiles)
    boards = np.arange(game_count) % min(maze.rules.last_board, 15) + 1
    games = StateBatch.start_games(maze, range(game_count), boards)
    games.pellets[:] &= rng.integers(2, size=games.pellets.shape, dtype=np.uint8)
    states = games.states
    states["tile"], states["heading"] = rng.integers((tile_count, 5), size=(game_count, 2)).T
    states["fruit"], states["fruit_way"] = rng.integers(2, size=(2, game_count))
    states["fruit_tile"] = rng.integers(tile_count, size=game_count)

    ghosts = states["ghosts"]
    is_on_edge = (maze.positions % (np.array(maze.level.shape) - 1) == 0).any(axis=1)
    weighted_tiles = [*range(tile_count), *np.flatnonzero(is_on_edge).repeat(40)]
    ghosts["tile"] = rng.choice(weighted_tiles, ghosts.shape)
    for field, limit in {"heading": 5, "plan": 5, "mode": 4, "progress": 640_000}.items():
        ghosts[field] = rng.integers(limit, size=ghosts.shape)
    frightened_times = rng.integers(1, 12 if maze.rules.turns else 200_000, ghosts.shape)
    ghosts["scared"] = np.where(rng.random(ghosts.shape) < 0.3, frightened_times, 0)
    return games


@pytest.mark.parametrize(
    ("level", "rules", "tile", "size"),
    [
        ("classic", "arcade", 4, None),
        ("classic", "arcade", 9, None),
        ("classic", "berkeley", 8, None),
        ("crossroads", Rules(ghosts=8), 5, None),
        ("classic", "arcade", 3, (84, 84)),
        ("classic", "arcade", 2, (62, 100)),
    ],
)
def test_pixels_match_renderer(level, rules, tile, size):
    maze = load_maze(level, rules)
    games = make_random_states(maze)
    renderer = MazeRenderer(maze, tile, size[::-1] if size else None)
    observer = PixelObserver(maze, 8 if size else tile, size)  # A size overrides the tile.
    images = observer.observe(games)
    assert observer.space.shape == (*(size or np.multiply(maze.level.shape, tile)), 3)
    expected = np.stack(
        [renderer.render_rgb(games.copy_games(index)) for index in range(len(games))]
    )
    assert np.abs(images.astype(int) - expected).max() <= 3  # SDL rounds its blends differently.
    assert (images == expected).mean() > 0.98


def test_random_states_cover_every_ghost_variant():
    maze = load_maze()
    board_config = maze.record.boards[1]
    variants = {
        get_ghost_sprite_index(board_config, ghosts[index], index) // SPRITES_PER_VARIANT
        for ghosts in make_random_states(maze).states["ghosts"]
        for index in range(4)
    }
    assert variants == set(range(GHOST_SPRITE_COUNT // SPRITES_PER_VARIANT))


def test_small_grayscale_image_shows_every_pellet():
    maze = load_maze()
    pellet_count = maze.record.pellet_tiles
    observer = PixelObserver(maze, 8, (84, 84), grey=True)
    games = StateBatch.start_games(maze, range(pellet_count + 1))
    games.states["tile"] = maze.record.ghost_starts[1]  # There Pac-Man covers no pellet.
    games.pellets[range(pellet_count), range(pellet_count)] = 0
    *images_missing_one, full_image = observer.observe(games).astype(int)
    assert observer.space.shape == full_image.shape == (84, 84, 1)
    darkened_pixel_counts = (full_image - images_missing_one > 120).sum(axis=(1, 2, 3))
    assert (darkened_pixel_counts[:4] == 4).all()  # The power pellets.
    assert (darkened_pixel_counts[4:] == 1).all()


def test_grayscale_distinguishes_actor_kinds():
    maze = load_maze()
    observer = PixelObserver(maze, 8, (84, 84), grey=True)

    def render_actor(ghost_index=None, scared_moves=0, mode=None):
        game = Game(StateBatch.start_games(maze, [0]))
        game.set_pellets([(1, 1)])
        if ghost_index is None:
            game.place_pacman((5, 9), Action.RIGHT)
        else:
            game.place_ghost(ghost_index, (5, 9), Action.RIGHT, scared_moves)
        if mode is not None:
            game.batch.states["ghosts"]["mode"][0, ghost_index] = mode
        return observer.observe(game.batch)[0, 12:16, 26:30].astype(int)

    pacman = render_actor()
    frightened_ghost = render_actor(0, scared_moves=40)
    eaten_ghost = render_actor(0, mode=EYES)
    for ghost_index in range(4):
        dangerous_ghost = render_actor(ghost_index)
        assert dangerous_ghost.mean() > frightened_ghost.mean() + 30
        assert dangerous_ghost.mean() > eaten_ghost.mean() + 30
        assert np.abs(dangerous_ghost - pacman).mean() > 40
    walls = observer.observe(StateBatch.start_games(maze, [0]))[0, :3]
    assert np.median(frightened_ghost) > walls.max() + 15


@pytest.mark.parametrize("level", ["tiny", "classic", generate_level(1, 60, 60)])
def test_grid_shows_pellets_at_any_density(level):
    maze = load_maze(level)
    games = StateBatch.start_games(maze, range(11))
    densities = np.linspace(0, 1, 11)[:, None]
    games.pellets &= np.random.default_rng(0).random(games.pellets.shape) < densities
    games.states["pellets"] = games.pellets.sum(axis=1)
    for flags, grid in zip(games.pellets, GridObserver(maze).observe(games), strict=True):
        expected = np.zeros((2, *maze.level.shape), np.uint8)
        for tile in np.flatnonzero(flags):
            is_power_pellet = tile < maze.record.power_tiles
            expected[int(is_power_pellet), *maze.positions[tile]] = 255
        assert np.array_equal(grid[1:3], expected)


def test_grid_size_pads_with_zeros():
    maze = load_maze("small")
    games = make_random_states(maze)
    row_count, column_count = maze.level.shape
    observer = GridObserver(maze, (36, 40))
    padding = (0, 0), (0, 0), (0, 36 - row_count), (0, 40 - column_count)
    assert observer.space.shape == (9, 36, 40)
    assert (observer.observe(games) == np.pad(GridObserver(maze).observe(games), padding)).all()


@pytest.mark.parametrize("size", [84, "84", (84,), (84, 84, 1), (84.0, 84), (0, 84), (84, 10**9)])
def test_size_must_be_two_integers(size):
    with pytest.raises(PacnetError, match="a height and a width"):
        PixelObserver(load_maze(), 8, size)


def test_size_must_fit_maze():
    with pytest.raises(PacnetError, match=r"at least \(31, 28\)"):
        GridObserver(load_maze(), (30, 36))
    with pytest.raises(PacnetError, match=r"at least \(62, 56\)"):
        PixelObserver(load_maze(), 8, (84, 55))


@pytest.mark.parametrize(
    ("level", "rules"), [("classic", "arcade"), ("tiny", "arcade"), ("small", "berkeley")]
)
def test_sensors_stay_within_bounds(level, rules):
    maze = load_maze(level, rules)
    names = np.array(list(SENSORS))
    observer = SensorObserver(maze, list(SENSORS), [])
    low = observer.space.low
    high = observer.space.high
    assert ((low >= -16) & (low <= 0) & (high > 0) & (high <= 16)).all()
    for games in iter_random_play(maze, 200):
        values = observer.observe(games)
        is_within_bounds = ((low <= values) & (values <= high)).all(axis=(0, 1))
        assert names[~is_within_bounds].tolist() == []
