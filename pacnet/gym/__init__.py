"""Gymnasium environments. Importing this package registers `PacNet-v0` and its variants."""

from typing import Any

import gymnasium

from pacnet.gym.env import PacNetEnv
from pacnet.gym.observers import V0_SENSORS
from pacnet.gym.vector import PacNetVectorEnv

__all__ = ["FORMS", "V0_SENSORS", "PacNetEnv", "PacNetVectorEnv"]

#: The keyword arguments of each environment ID. The variants serve scripts that pass no keywords.
FORMS: dict[str, dict[str, Any]] = {
    "PacNet-v0": {},
    "PacNetFlat-v0": {"flat": True},
    "PacNetState-v0": {"observation": "state"},
    # 36 is the smallest input size of the standard convolutional network for Atari.
    "PacNetGrid-v0": {"observation": "grid", "size": 36},
    "PacNetPixels-v0": {"observation": "pixels", "size": 84, "grey": True},
}

for _env_id, _kwargs in FORMS.items():
    gymnasium.register(
        _env_id,
        entry_point="pacnet.gym:PacNetEnv",
        vector_entry_point="pacnet.gym:PacNetVectorEnv",
        kwargs=_kwargs,
    )
