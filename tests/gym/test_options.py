"""Each option of the environments has an effect, or is rejected."""

import gymnasium
import numpy as np
import pytest

from pacnet import PacnetError, load_level
from tests.helpers.gym_envs import ENV_ID


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observation": "state", "sensors": "basic"}, "sensors is for"),
        ({"observation": "pixels", "sensors": ["pellet"]}, "sensors is for"),
        ({"tile": 16}, "tile is for"),
        ({"observation": "pixels", "size": 84, "tile": 16}, "tile is for"),
    ],
)
def test_make_rejects_ineffective_option(make, options, message):
    with pytest.raises(PacnetError, match=message):
        make(ENV_ID, **options)


@pytest.mark.parametrize(("options", "expected_tile"), [({}, 16), ({"tile": 4}, 4)])
def test_tile_scales_window(options, expected_tile):
    env = gymnasium.make(ENV_ID, level="tiny", render_mode="human", **options)
    (frame,) = env.unwrapped._state.render_frames()
    assert frame.shape[0] == expected_tile * load_level("tiny").shape[0]


@pytest.mark.parametrize(("max_episode_steps", "is_truncated"), [(-1, False), (1, True)])
def test_make_vec_reads_minus_one_as_no_step_limit(max_episode_steps, is_truncated):
    envs = gymnasium.make_vec(ENV_ID, 2, observation="state", max_episode_steps=max_episode_steps)
    envs.reset(seed=0)
    assert envs.step([1, 3])[3].tolist() == [is_truncated] * 2


def test_vector_env_rejects_ragged_arrays():
    envs = gymnasium.make_vec(ENV_ID, 2, observation="state")
    envs.reset(seed=0)
    with pytest.raises(PacnetError, match="actions must be a rectangular array"):
        envs.step([1, [2, 3]])
    with pytest.raises(PacnetError, match="reset_mask must be a rectangular array"):
        envs.reset(options={"reset_mask": [True, [False]]})
    envs.step(np.array([1, 3]))
    assert envs.games.states["moves"].tolist() == [1, 1]
