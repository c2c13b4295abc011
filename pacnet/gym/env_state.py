"""The state behind both environments: their games, mazes, observers and window."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, flatten_space
from numpy.typing import NDArray

from pacnet.engine.arena import RANDOM
from pacnet.engine.batch import StateBatch
from pacnet.engine.level import Level
from pacnet.engine.level_generation import MAX_RANDOM_SHAPE, generate_level
from pacnet.engine.maze import Maze, compile_maze
from pacnet.engine.state import LOST
from pacnet.errors import PacnetError, check_choice, check_number, check_type
from pacnet.gym.episodes import (
    ACTION_MASKS,
    BoolArray,
    EpisodeConfig,
    IntArray,
    StepResults,
    find_random_start_tiles,
    reset_episodes,
)
from pacnet.gym.observers import Observer, PixelObserver
from pacnet.gym.options import ObservationConfig, check_flag
from pacnet.gym.spec import LevelArgument, RulesArgument, parse_arena
from pacnet.gym.stepper import BatchStepper

type ObserverFactory = Callable[[Maze], Observer]

REWARDS = ("score", "shaped")
STARTS = ("level", "random")
RENDER_MODES = ["human", "rgb_array"]
RENDER_FPS = 8  # About the arcade's moves per second.
MAX_MAZE_COUNT = 4096  # Each compiled maze takes most of a megabyte.
_MAZE_SEED_COUNT = 1 << 32
_RNG_KEY_COUNT = 1 << 63  # Only the keys of `pacnet eval` games have the top bit set.
_WINDOW_TILE_PIXELS = 16
_NO_START_TILES = np.empty(0, np.int64)
#: Fewer games than this take less time to step than a thread takes to wake up and report back.
_MIN_GAMES_PER_THREAD = {"sensors": 64, "state": 1024, "grid": 256, "pixels": 64}
#: The same for observations that need a search, or that exceed `_LARGE_OBSERVATION_BYTES`.
_MIN_EXPENSIVE_GAMES_PER_THREAD = 8
_LARGE_OBSERVATION_BYTES = 32_000
#: These hold addresses, threads and pygame objects, so a copy of the state creates its own.
_PROCESS_LOCAL_PROPERTIES = "_stepper", "_get_observer", "_get_renderer"


class ResetOptions(NamedTuple):
    """How an episode starts. The field names are constructor keywords and options of `reset`."""

    board: int
    start: str
    level: tuple[Level | None, ...]  # The levels to draw from. None stands for a generated maze.


class EnvState:
    """The games of one environment.

    The games are stored in groups that share a maze: one group for all games, or, if each episode
    draws its maze, one group per game.

    Its keywords and those of `ObservationConfig` are the options that `PacNetEnv` documents. The
    first four parameters are positional-only, so that users' keywords cannot collide with them.

    Attributes:
        game_count: The number of games.
        arena: The levels and rules.
        default_reset_options: How episodes start unless `reset` is given options.
        has_multiple_mazes: Whether each episode draws its maze.
        space: The observation space of one game.
    """

    def __init__(
        self,
        game_count: int,
        render_mode: str | None,
        max_steps: int,
        max_threads: int,
        /,
        *,
        level: LevelArgument = "classic",
        rules: RulesArgument = "arcade",
        board: int = 1,
        start: str = "level",
        reward: str = "score",
        flat: bool = False,
        **observation_options: Any,
    ) -> None:
        check_choice("reward", reward, REWARDS)
        check_flag("flat", flat)
        if render_mode is not None:
            check_choice("render mode", render_mode, RENDER_MODES)
        for name in observation_options:
            check_choice("keyword", name, _KEYWORDS)
        self.game_count = game_count
        self._max_steps = max_steps
        self._max_threads = max_threads
        self._is_reward_shaped = reward == "shaped"
        self._observation_config = ObservationConfig(**observation_options)
        self.arena = parse_arena(level, rules)
        self.default_reset_options = self._validate_reset_options(
            ResetOptions(board=board, start=start, level=self.arena.levels)
        )

        mazes = [self._compile_largest_maze(level) for level in self.arena.levels]
        self.has_multiple_mazes = len(mazes) > 1 or self.arena.levels[0] is None
        self._render_tile = self._choose_render_tile(render_mode, observation_options.get("tile"))
        self._render_size: tuple[int, int] | None = None
        if self.has_multiple_mazes:
            check_number("with several mazes, num_envs", game_count, 1, MAX_MAZE_COUNT)
            row_count, column_count = np.max([maze.level.shape for maze in mazes], axis=0).tolist()
            self._observation_config.fit_mazes((row_count, column_count))
            self._render_size = row_count * self._render_tile, column_count * self._render_tile
        # Each observer checks that its maze fits `size`. Their spaces are equal.
        observers = [self._get_observer(maze) for maze in mazes]
        space = observers[-1].space
        self.space: Box = flatten_space(space) if flat else space  # type: ignore[assignment]

        group_sizes = [1] * game_count if self.has_multiple_mazes else [game_count]
        self._groups = [StateBatch.start_games(mazes[0], [0] * size) for size in group_sizes]
        #: Whether the user holds a view of the games, and so may edit them between kernel calls.
        self._needs_validation = False
        self._window: Any = None

    def _compile_largest_maze(self, level: Level | None) -> Maze:
        """Compile `level`, or for None a generated maze of the largest possible shape."""
        if level is None:
            level = replace(generate_level(0, *MAX_RANDOM_SHAPE), name=RANDOM)
        return compile_maze(level, self.arena.rules)

    def _choose_render_tile(self, render_mode: str | None, given_tile: int | None) -> int:
        """Return the pixels per tile of rendered frames, and reject a `tile` with no effect."""
        config = self._observation_config
        scales_observation = config.kind == "pixels" and config.size is None
        is_for_rendering = given_tile is not None and not scales_observation
        if is_for_rendering and render_mode is None:
            raise PacnetError("tile is for a render_mode, or the observation `pixels` with no size")
        if is_for_rendering or render_mode == "rgb_array":
            return config.tile
        return max(config.tile, _WINDOW_TILE_PIXELS)

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"_window": None}
        for name in _PROCESS_LOCAL_PROPERTIES:
            state.pop(name, None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for games in self._groups:
            games.states = np.require(games.states, requirements=["C", "W"])
            games.pellets = np.require(games.pellets, requirements=["C", "W"])
            games.validate_states()

    @cached_property
    def _get_observer(self) -> ObserverFactory:
        return self._cache_by_maze(self._observation_config.make_observer)

    @cached_property
    def _get_renderer(self) -> ObserverFactory:
        return self._cache_by_maze(
            partial(PixelObserver, tile=self._render_tile, size=self._render_size)
        )

    def _cache_by_maze(self, make_observer: ObserverFactory) -> ObserverFactory:
        capacity = len(self.arena.levels)
        if self.has_multiple_mazes:
            capacity += self.game_count
        return lru_cache(capacity)(make_observer)

    @cached_property
    def _stepper(self) -> BatchStepper:
        groups = []
        for group_index, games in enumerate(self._groups):
            config = self._make_episode_config(group_index, self.default_reset_options)
            groups.append((config, self._get_observer(games.maze)))
        return BatchStepper(
            groups,
            thread_count=self._choose_thread_count(),
            has_custom_sensors=bool(self._observation_config.custom_sensors),
        )

    def _choose_thread_count(self) -> int:
        """Return the number of threads, up to `max_threads`, with enough games to save time."""
        needs_search = "risk" in self._observation_config.sensors
        if needs_search or self.space.low.nbytes > _LARGE_OBSERVATION_BYTES:
            min_games = _MIN_EXPENSIVE_GAMES_PER_THREAD
        else:
            min_games = _MIN_GAMES_PER_THREAD[self._observation_config.kind]
        return max(min(self._max_threads, self.game_count // min_games), 1)

    def _make_episode_config(self, group_index: int, options: ResetOptions) -> EpisodeConfig:
        games = self._groups[group_index]
        is_start_random = options.start == "random"
        return EpisodeConfig(
            first_row=group_index,  # Several groups have one game each.
            mazes=games.maze.array,
            states=games.states,
            pellets=games.pellets,
            board=options.board,
            start_tiles=find_random_start_tiles(games.maze) if is_start_random else _NO_START_TILES,
            is_reward_shaped=self._is_reward_shaped,
            max_steps=self._max_steps,
        )

    def _validate_reset_options(self, options: ResetOptions) -> ResetOptions:
        check_number("board", options.board, 1, self.arena.rules.last_board)
        check_choice("start", options.start, STARTS)
        return options._replace(board=int(options.board))

    def parse_reset_options(self, options: dict[str, Any] | None) -> ResetOptions:
        """Return the defaults overridden by the `options` of `reset`, or raise `PacnetError`."""
        check_type("options", options, Mapping | None)
        if not options:
            return self.default_reset_options
        overrides = dict(options)
        overrides.pop("minari_autoseed", None)  # Minari passes its own option on to `reset`.
        for name in overrides:
            check_choice("reset option", name, ResetOptions._fields)
        if "level" in overrides:
            if not self.has_multiple_mazes:
                raise PacnetError(
                    "reset accepts `level` only if the environment was given several levels or "
                    "`random`"
                )
            overrides["level"] = parse_arena(overrides["level"], self.arena.rules).levels
            for level in overrides["level"]:
                self._get_observer(self._compile_largest_maze(level))  # Raises unless it fits.
        return self._validate_reset_options(self.default_reset_options._replace(**overrides))

    def _locate_game(self, game_index: int) -> tuple[StateBatch, slice]:
        """Return a game's group, and the slice that selects the game in it."""
        if self.has_multiple_mazes:
            return self._groups[game_index], slice(0, 1)
        return self._groups[0], slice(game_index, game_index + 1)

    def get_state_view(self, game_index: int | None) -> StateBatch:
        """Return a view of one game, or of all games for None, which the user may edit.

        It is a new `StateBatch`, so rebinding its attributes does not affect the environment.
        """
        if game_index is not None:
            games, rows = self._locate_game(game_index)
        elif len(self._groups) == 1:
            games = self._groups[0]
            rows = slice(None)
        else:
            raise PacnetError("each game has a separate maze: use game(i) instead of games")
        self._needs_validation = True
        return StateBatch(games.maze, games.states[rows], games.pellets[rows])

    def _validate_games(self) -> None:
        """Raise `PacnetError` if the user's edits have made a game unsafe for the kernels."""
        if self._needs_validation:
            for games in self._groups:
                games.validate_states()

    def seed_game(self, game_index: int, rng: np.random.Generator) -> None:
        """Draw a game's RNG key from `rng`."""
        games, rows = self._locate_game(game_index)
        games.states["rng_key"][rows] = rng.integers(_RNG_KEY_COUNT)

    def sample_mazes(self, mask: BoolArray, options: ResetOptions) -> None:
        """Move each game in `mask` to the maze that its RNG key selects.

        The game is marked as ended, so that the next kernel call starts its episode.
        """
        for game_index in np.flatnonzero(mask).tolist():
            rng_key = int(self._groups[game_index].states["rng_key"][0])
            maze_seed, level_index = divmod(rng_key, len(options.level))
            level = options.level[level_index] or generate_level(maze_seed % _MAZE_SEED_COUNT)
            games = StateBatch.start_games(compile_maze(level, self.arena.rules), rng_key)
            games.states["ending"] = LOST
            self._groups[game_index] = games
            config = self._make_episode_config(game_index, self.default_reset_options)
            self._stepper.replace_group(game_index, config, self._get_observer(games.maze))

    def reset_games(self, mask: BoolArray, options: ResetOptions, results: StepResults) -> None:
        """Start the next episode of each game in `mask`, and write its `info` to `results`."""
        group_indices = [0]
        if self.has_multiple_mazes:
            self.sample_mazes(mask, options)
            group_indices = np.flatnonzero(mask).tolist()
        for group_index in group_indices:
            reset_episodes(self._make_episode_config(group_index, options), mask, results)

    def step_games(
        self, actions: IntArray, results: StepResults, observations: NDArray[Any], full_write: bool
    ) -> int:
        """Validate the user's edits, and then call `BatchStepper.step`."""
        if self._needs_validation:  # This saves a call on most steps.
            self._validate_games()
        return self._stepper.step(actions, results, observations, full_write)

    def _select_groups(self, mask: BoolArray | None) -> list[StateBatch]:
        """Return validated groups that hold the games in `mask`, or all games for None."""
        self._validate_games()
        if mask is None:
            return self._groups
        if self.has_multiple_mazes:
            return list(compress(self._groups, mask))
        return [self._groups[0].copy_games(mask)]

    def observe_games(self, mask: BoolArray | None = None) -> NDArray[Any]:
        """Return a new array with the observations of the games in `mask`, by default all."""
        arrays = [
            self._get_observer(games.maze).observe(games) for games in self._select_groups(mask)
        ]
        observations = np.concatenate(arrays) if self.has_multiple_mazes else arrays[0]
        return observations.reshape(-1, *self.space.shape)

    def compute_action_masks(self) -> BoolArray:
        """Return whether each action is legal, as [game, action]."""
        self._validate_games()
        exits = [games.maze.tiles["exits"][games.states["tile"]] for games in self._groups]
        masks: BoolArray = ACTION_MASKS[np.concatenate(exits)].astype(np.bool_)
        return masks

    def render_frames(self, mask: BoolArray | None = None) -> list[NDArray[np.uint8]]:
        """Return an RGB image of each game in `mask`, by default all."""
        frames: list[NDArray[np.uint8]] = []
        for games in self._select_groups(mask):
            frames.extend(self._get_renderer(games.maze).observe(games))
        return frames

    def update_window(self) -> None:
        """Draw the first game in the window, which opens on the first call."""
        if self._window is None:
            from pacnet.ui.window import ImageWindow, require_display  # It imports pygame.

            require_display("use render_mode='rgb_array', or set SDL_VIDEODRIVER=dummy")
            self._window = ImageWindow("pacnet", RENDER_FPS)
        (frame,) = self.render_frames(np.arange(self.game_count) == 0)
        self._window.show(frame)

    def close(self) -> None:
        """Stop the worker threads and close the window. Both are created again if needed."""
        stepper = vars(self).pop("_stepper", None)
        if stepper is not None:
            stepper.close()
        if self._window is not None:
            self._window.close()
            self._window = None


#: The keywords that users may pass, from which an error message suggests the nearest.
_KEYWORDS = [
    name
    for constructor in (EnvState, ObservationConfig)
    for name, parameter in inspect.signature(constructor).parameters.items()
    if parameter.default is not parameter.empty
]
