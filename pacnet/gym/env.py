"""The Gymnasium environment of one game."""

import operator
from itertools import combinations
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from pacnet.engine.state import STOP
from pacnet.errors import PacnetError
from pacnet.gym.base import ACTION_HELP, EnvMixin
from pacnet.gym.env_state import RENDER_FPS, RENDER_MODES, EnvState
from pacnet.gym.episodes import ACTION_COUNT, NO_STEP_LIMIT, BoolArray, allocate_results


class PacNetEnv(EnvMixin, gymnasium.Env[NDArray[Any], Any]):
    """One game of Pac-Man. A step is one tile of travel, and an episode is a complete game.

    Args:
        render_mode: None, `"rgb_array"`, or `"human"` for a window.
        **options: Any of the keywords below.

    Keyword Args:
        level: A level's name or file, or a `Level`. Defaults to `"classic"`. With `"random"` or a
            list of levels, each episode draws its maze.
        rules: A rule set's name or file, or a `Rules`. Defaults to `"arcade"`.
        board: The board on which episodes start. Defaults to 1.
        start: `"level"` (the default) starts Pac-Man on the level's start tile. `"random"` starts
            the first life there or on any tile that is five moves or more from every ghost.
        reward: `"score"` (the default) for the points of a move, or `"shaped"` for the shaped
            reward of `rules.prices`.
        observation: `"sensors"` (the default), `"state"`, `"grid"` or `"pixels"`.
        sensors: The sensor names or groups for `"sensors"`. Defaults to `V0_SENSORS`.
        tile: The pixels per tile, from 4 to 64, for a `render_mode` and for `"pixels"` without a
            `size`. Defaults to 8, and to 16 in a window.
        size: `(height, width)` or one number, up to 2,048. `"grid"` is padded to it, and
            `"pixels"` is scaled to it. Defaults to the maze's size.
        grey: Whether `"pixels"` has one channel instead of three. Defaults to False.
        flat: Whether the observation is flattened to one dimension. Defaults to False.

    Raises:
        PacnetError: If a keyword is unknown, has an invalid value, or can have no effect.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        game_count = 1
        max_threads = 1
        self._state = EnvState(game_count, render_mode, NO_STEP_LIMIT, max_threads, **options)
        self.render_mode = render_mode
        self.action_space = gymnasium.spaces.Discrete(ACTION_COUNT)
        self.observation_space = self._state.space
        self._observation_shape = self._state.space.shape
        self._is_observation_flat = len(self._observation_shape) == 1
        self._observation_dtype = self._state.space.dtype
        self._flat_batch_shape = game_count, self._state.space.low.size
        #: The generator from which the game's RNG key was last drawn.
        self._key_rng: np.random.Generator | None = None
        self._needs_reset = True
        # Allocations would take much of a step's time, so every step reuses these arrays.
        self._actions = np.zeros(game_count, np.int64)
        self._results = allocate_results(game_count)
        self._action_mask = self._results.action_masks[0]

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._action_mask = self._results.action_masks[0]  # A copy of a view is not a view.

    def observe(self) -> NDArray[Any]:
        """Return the observation of the current state, for example after an edit.

        Raises:
            PacnetError: If an edit left the game invalid, or a custom sensor failed.
        """
        observation: NDArray[Any] = self._state.observe_games()[0]
        return observation

    def action_masks(self) -> BoolArray:
        """Return whether each of the five actions is legal. sb3-contrib's MaskablePPO calls this.

        Raises:
            PacnetError: If an edit left the game invalid.
        """
        mask: BoolArray = self._state.compute_action_masks()[0]
        return mask

    def get_keys_to_action(self) -> dict[tuple[int, ...] | str, int]:
        """Return the key map for `gymnasium.utils.play`: arrows or WASD steer, and no key stops."""
        from pacnet.ui.human import DIRECTION_BY_KEY  # It imports pygame.

        actions: dict[tuple[int, ...] | str, int] = {"": STOP}  # `play` rejects an empty tuple.
        for key_count in (1, 2):
            for keys in combinations(DIRECTION_BY_KEY, key_count):
                actions[keys] = DIRECTION_BY_KEY[keys[0]]
        return actions

    def _make_info(self) -> dict[str, Any]:
        results = self._results
        return {
            "action_mask": self._action_mask.copy(),
            "score": results.scores.item(),
            "lives": results.lives.item(),
            "board": results.boards.item(),
        }

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Start an episode.

        Args:
            seed: Determines this episode and all later ones. None continues the current sequence.
            options: `board` and `start` for this episode only, and also `level` if each episode
                draws its maze.

        Returns:
            The observation, and an info dict with `action_mask`, `score`, `lives` and `board`.

        Raises:
            PacnetError: If an option is unknown or invalid.
        """
        reset_options = self._state.parse_reset_options(options)
        super().reset(seed=seed)
        if self._key_rng is not self.np_random:
            self._key_rng = self.np_random
            self._state.seed_game(0, self._key_rng)
        self._state.reset_games(np.ones(1, np.bool_), reset_options, self._results)
        self._needs_reset = False
        observation = self.observe()
        if self.render_mode == "human":
            self._state.update_window()
        return observation, self._make_info()

    def step(self, action: Any) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        """Play one move.

        Args:
            action: 0 up, 1 left, 2 down, 3 right or 4 stop.

        Returns:
            The observation, the reward, `terminated` (the last life was lost or the last board
            cleared), `truncated` (a stall or the rules' time limit), and the info dict of `reset`.

        Raises:
            PacnetError: If no episode is running, `action` is invalid, an edit left the game
                invalid, or a custom sensor failed.
        """
        if self._needs_reset:
            raise PacnetError("no episode is running: call reset before step")
        try:
            action_index = operator.index(action)
        except TypeError:
            action_index = -1
        if not 0 <= action_index < ACTION_COUNT:
            raise PacnetError(f"action must be an integer ({ACTION_HELP}), not {action!r}")
        self._actions[0] = action_index
        results = self._results
        observations = np.empty(self._flat_batch_shape, self._observation_dtype)
        done_count = self._state.step_games(self._actions, results, observations, full_write=True)
        self._needs_reset = done_count > 0
        if self.render_mode == "human":
            self._state.update_window()
        if self._is_observation_flat:
            observation = observations[0]  # This takes half as long as `reshape`.
        else:
            observation = observations.reshape(self._observation_shape)
        return (
            observation,
            results.rewards.item(),
            results.terminated.item(),
            results.truncated.item(),
            self._make_info(),
        )

    def render(self) -> Any:
        """Return an RGB image if `render_mode` is `"rgb_array"`. For `"human"`, update the window.

        Raises:
            PacnetError: If `render_mode` is `"human"` and there is no display.
        """
        if self.render_mode == "rgb_array":
            return self._state.render_frames()[0]
        if self.render_mode == "human":
            self._state.update_window()
        return None

    def close(self) -> None:
        """Close the window, if one is open. Closing twice is allowed."""
        self._state.close()
