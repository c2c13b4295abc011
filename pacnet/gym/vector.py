"""The native vector environment. It steps many games per kernel call, and equals SyncVectorEnv."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from pacnet.errors import PacnetError, check_choice, check_number, check_type
from pacnet.game import Game
from pacnet.gym.base import ACTION_HELP, EnvMixin
from pacnet.gym.env_state import RENDER_FPS, RENDER_MODES, EnvState
from pacnet.gym.episodes import (
    ACTION_COUNT,
    NO_STEP_LIMIT,
    BoolArray,
    IntArray,
    StepResults,
    allocate_result_block,
    allocate_results,
)
from pacnet.gym.options import check_flag
from pacnet.nn.arrays import convert_to_array
from pacnet.parallel.pool import MAX_WORKERS, count_usable_cpus

type Array = NDArray[Any]
type Info = dict[str, Any]
MAX_ENVS = 1 << 20
_UNLIMITED_STEPS = -1  # As `gymnasium.make` reads `max_episode_steps`.
_RESULT_BLOCK_ROWS = 8192  # Results are allocated for this many games times steps at once.
_INT64 = np.dtype(np.int64)


def _make_info(results: StepResults, has_info: BoolArray) -> Info:
    """Return a vector info dict, in which each `_key` marks the games that have `key`."""
    return {
        "action_mask": results.action_masks,
        "_action_mask": has_info,
        "score": results.scores,
        "_score": has_info,
        "lives": results.lives,
        "_lives": has_info,
        "board": results.boards,
        "_board": has_info,
    }


def _parse_step_limit(max_episode_steps: int | None) -> int:
    check_type("max_episode_steps", max_episode_steps, Integral | None)
    if max_episode_steps is None or max_episode_steps == _UNLIMITED_STEPS:
        return NO_STEP_LIMIT
    check_number("max_episode_steps", max_episode_steps, 1, NO_STEP_LIMIT)
    return int(max_episode_steps)


class PacNetVectorEnv(EnvMixin, VectorEnv[Array, Array, Array]):
    """Many games of Pac-Man, which are stepped together in compiled code.

    Args:
        num_envs: The number of games, up to 1,048,576, or 4,096 if each episode draws its maze.
        max_episode_steps: The number of steps after which an episode is truncated. None or -1 sets
            no limit.
        autoreset_mode: `"NextStep"` resets an ended game on the next step and ignores its action.
            `"SameStep"` resets it at once, and adds `final_obs` and `final_info` to the info dict.
            `"Disabled"` waits for `reset`. Members of `AutoresetMode` work too.
        render_mode: None, `"rgb_array"`, or `"human"` for a window on the first game.
        copy: If False, every step overwrites and returns one read-only array of observations.
        workers: The maximum number of threads that share a step. Results do not depend on it.
        **options: The keywords of `PacNetEnv`.

    Raises:
        PacnetError: If a keyword is unknown, has an invalid value, or can have no effect.
    """

    metadata = {  # noqa: RUF012
        "render_modes": RENDER_MODES,
        "render_fps": RENDER_FPS,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        copy: bool = True,
        workers: int = 1,
        **options: Any,
    ) -> None:
        check_number("num_envs", num_envs, 1, MAX_ENVS)
        check_flag("copy", copy)
        max_steps = _parse_step_limit(max_episode_steps)
        check_number("workers", workers, 1, MAX_WORKERS)
        if not isinstance(autoreset_mode, AutoresetMode):
            check_choice("autoreset mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self.num_envs = int(num_envs)
        self.render_mode = render_mode
        self.copy = bool(copy)
        max_threads = min(int(workers), count_usable_cpus())
        self._state = EnvState(self.num_envs, render_mode, max_steps, max_threads, **options)

        self.single_action_space = Discrete(ACTION_COUNT)
        self.single_observation_space = self._state.space
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._batch_shape = self.num_envs, *self._state.space.shape
        self._observation_dtype = self._state.space.dtype

        #: Results that are allocated for the next steps, each with an all-true info mask.
        self._unused_results: Iterator[tuple[StepResults, BoolArray]] = iter(())
        #: Whether, with `copy=False`, the last observations may be more than one move out of date.
        self._needs_full_write = self._state.has_multiple_mazes
        self._is_autoreset_in_kernel = (
            self.autoreset_mode is AutoresetMode.NEXT_STEP and not self._state.has_multiple_mazes
        )
        self._is_seeded = np.zeros(self.num_envs, np.bool_)
        #: The games that need a reset or a new maze before they can step, or None if none does.
        self._pending_resets: BoolArray | None = np.ones(self.num_envs, np.bool_)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_unused_results": iter(())}

    def game(self, index: int = 0) -> Game:
        """Return one live game, whose setters validate their arguments and edit the environment.

        If each episode draws its maze, call this again after each reset.

        Args:
            index: The game's index, from 0 to `num_envs - 1`.

        Returns:
            A `Game` that shares its state with the environment.

        Raises:
            PacnetError: If `index` is out of range.
        """
        self._needs_full_write = True
        return super().game(index)

    def observe(self) -> Array:
        """Return a new array with the observations of the current states, as after an edit.

        Raises:
            PacnetError: If an edit left a game invalid, or a custom sensor failed.
        """
        return self._state.observe_games()

    def action_masks(self) -> BoolArray:
        """Return whether each action is legal, as an array of shape `(num_envs, 5)`.

        Raises:
            PacnetError: If an edit left a game invalid.
        """
        return self._state.compute_action_masks()

    def _parse_reset_mask(self, value: Any) -> BoolArray:
        mask: BoolArray = convert_to_array("reset_mask", value).copy()
        if mask.dtype != np.bool_ or mask.shape != (self.num_envs,) or not mask.any():
            raise PacnetError(
                f"reset_mask must hold {self.num_envs} booleans, of which at least one is true"
            )
        return mask

    def _seed_games(self, seed: int | Sequence[int | None] | None, mask: BoolArray) -> None:
        seeds: Any = seed
        if seed is None:
            seeds = [None] * self.num_envs
        elif isinstance(seed, Integral):
            super().reset(seed=int(seed))
            seeds = range(int(seed), int(seed) + self.num_envs)
        if not isinstance(seeds, Sequence) or len(seeds) != self.num_envs:
            raise PacnetError(f"seed must be an integer, or a list of {self.num_envs} seeds")
        for index in np.flatnonzero(mask).tolist():
            if seeds[index] is not None:
                rng, _ = seeding.np_random(seeds[index])
                self._state.seed_game(index, rng)
            elif not self._is_seeded[index]:
                self._state.seed_game(index, self.np_random)
        self._is_seeded |= mask

    def _get_returned_observations(self) -> Array:
        """Return the last observations, as a read-only view if the next step reuses the array."""
        if self.copy:
            return self._observations
        view = self._observations.view()
        view.flags.writeable = False
        return view

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Array, Info]:
        """Start an episode in every game, or in some.

        Args:
            seed: An integer, which gives game i the seed `seed + i`, or a list with a seed for each
                game. None continues a game's current sequence of episodes.
            options: The options of `PacNetEnv.reset`, and `reset_mask`, which holds a boolean for
                each game and selects those to reset.

        Returns:
            The observations of all games, and an info dict with the arrays `action_mask`, `score`,
            `lives` and `board`. Each has a `_key` mask of the games that were reset.

        Raises:
            PacnetError: If `seed` has the wrong type or length, or an option is unknown or invalid.
        """
        check_type("options", options, Mapping | None)
        options = dict(options or {})
        mask = self._parse_reset_mask(options.pop("reset_mask", np.ones(self.num_envs, np.bool_)))
        reset_options = self._state.parse_reset_options(options)
        self._seed_games(seed, mask)
        results = allocate_results(self.num_envs)
        self._state.reset_games(mask, reset_options, results)
        self._observations = self.observe()
        if self._pending_resets is not None:
            remaining = self._pending_resets & ~mask
            self._pending_resets = remaining if remaining.any() else None
        if self.render_mode == "human":
            self._state.update_window()
        return self._get_returned_observations(), _make_info(results, mask)

    def _reset_in_same_step(self, is_done: BoolArray, results: StepResults) -> Info:
        """Reset the games in `is_done`, and return the `final_*` info of their ended episodes."""
        final_observations = np.full(self.num_envs, None, object)
        for index in np.flatnonzero(is_done).tolist():
            final_observations[index] = self._observations[index].copy()
        final_results = allocate_results(self.num_envs)
        for field in StepResults._fields:
            getattr(final_results, field)[is_done] = getattr(results, field)[is_done]
        self._state.reset_games(is_done, self._state.default_reset_options, results)
        self._observations[is_done] = self._state.observe_games(is_done)
        return {
            "final_obs": final_observations,
            "_final_obs": is_done,
            "final_info": _make_info(final_results, is_done),
            "_final_info": is_done,
        }

    def _prepare_autoreset(self, mask: BoolArray) -> None:
        """Draw new mazes for the games in `mask`, or raise if they need a call of `reset`."""
        if not (self.autoreset_mode is AutoresetMode.NEXT_STEP and self._is_seeded.all()):
            raise PacnetError(f"game {mask.argmax()} is not running: reset it before step")
        self._state.sample_mazes(mask, self._state.default_reset_options)

    def _make_action_error(self) -> PacnetError:
        return PacnetError(f"expected {self.num_envs} actions, each an integer: {ACTION_HELP}")

    def _parse_actions(self, value: Any) -> IntArray:
        """Return `value` as one integer per game. The step kernel checks their range."""
        actions: Array = np.ascontiguousarray(convert_to_array("actions", value))
        if actions.dtype is not _INT64 and actions.dtype.kind in "iu":
            actions = actions.astype(_INT64)
        if actions.dtype is not _INT64 or actions.shape != (self.num_envs,):
            raise self._make_action_error()
        return actions

    def _take_results(self) -> tuple[StepResults, BoolArray]:
        """Return unused result arrays and an all-true info mask, which the user may keep."""
        unused = next(self._unused_results, None)
        if unused is not None:
            return unused
        step_count = max(_RESULT_BLOCK_ROWS // self.num_envs, 1)
        info_masks = np.ones((step_count, self.num_envs), np.bool_)
        result_block = allocate_result_block(self.num_envs, step_count)
        self._unused_results = zip(result_block, info_masks, strict=True)
        return next(self._unused_results)

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, Info]:
        """Play one move in every game.

        Args:
            actions: An integer for each game: 0 up, 1 left, 2 down, 3 right or 4 stop.

        Returns:
            The observations, rewards, `terminated` flags and `truncated` flags, each with a row per
            game, and the info dict of `reset`.

        Raises:
            PacnetError: If a game needs a reset, an action is invalid, or an edit left a game
                invalid; no game has moved then. Also if a custom sensor failed.
        """
        if self._pending_resets is not None:
            self._prepare_autoreset(self._pending_resets)
        actions = self._parse_actions(actions)
        results, has_info = self._take_results()
        if self.copy:
            observations = np.empty(self._batch_shape, self._observation_dtype)
        else:
            observations = self._observations
        flat_observations = observations.reshape(self.num_envs, -1)
        full_write = self.copy or self._needs_full_write
        done_count = self._state.step_games(actions, results, flat_observations, full_write)
        if done_count < 0:
            raise self._make_action_error()
        self._observations = observations
        self._pending_resets = None
        info = _make_info(results, has_info)
        if done_count and not self._is_autoreset_in_kernel:
            is_done = results.terminated | results.truncated
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                info |= self._reset_in_same_step(is_done, results)
            else:
                self._pending_resets = is_done
        if self.render_mode == "human":
            self._state.update_window()
        observations = self._get_returned_observations()
        return observations, results.rewards, results.terminated, results.truncated, info

    def render(self) -> tuple[Any, ...] | None:
        """Return each game's RGB image for `"rgb_array"`. For `"human"`, update the window.

        Raises:
            PacnetError: If `render_mode` is `"human"` and there is no display.
        """
        if self.render_mode == "rgb_array":
            return tuple(self._state.render_frames())
        if self.render_mode == "human":
            self._state.update_window()
        return None

    def close_extras(self, **_: Any) -> None:
        """Stop the worker threads and close the window. `close` calls this."""
        # Older versions of Gymnasium also close an environment whose constructor raised.
        if hasattr(self, "_state"):
            self._state.close()
