"""Sensors stay within their declared bounds, so unusual rules give an agent no unusual inputs."""

import numpy as np
import pytest

import pacnet
from pacnet import Rules
from pacnet.engine.batch import StateBatch
from pacnet.engine.rules import FIELDS
from pacnet.engine.state import PLAYING
from pacnet.sensors.reader import read_sensors
from pacnet.sensors.registry import SENSORS
from tests.helpers.drawn_mazes import UNUSUAL_MAZES, build_maze, sample_legal_actions
from tests.helpers.sensor_bounds import HIGH, LOW

MAZES = [
    "small",
    "crossroads",
    *(maze for name, maze in UNUSUAL_MAZES.items() if name != "5,000 tiles"),
]


@pytest.mark.parametrize("seed", range(len(MAZES) * 3))
def test_sensors_stay_within_bounds_under_extreme_rules(seed):
    rng = np.random.default_rng(seed)
    rule_set = "berkeley" if seed % 3 == 0 else "arcade"
    changes = {
        field: spec.limits[rng.integers(2)]
        for field, spec in FIELDS.items()
        if field.startswith("boards.") or field in ("stall_moves", "scared_moves", "randomness")
    }
    maze = build_maze(MAZES[seed // 3], rule_set, wraps=True, **changes)
    games = StateBatch.start_games(maze, range(6))
    for _ in range(60):
        if not np.any(games.states["ending"] == PLAYING):  # Every iteration must check something.
            games = StateBatch.start_games(maze, rng.integers(1 << 32, size=6))
        values = read_sensors(games, list(SENSORS))[games.states["ending"] == PLAYING]
        is_within = (values >= LOW - 1e-6) & (values <= HIGH + 1e-6)  # False for NaN.
        assert not np.array(list(SENSORS))[~is_within.all(axis=(0, 1))].tolist()
        games.step(sample_legal_actions(games, rng))


@pytest.mark.parametrize(
    "changes",
    [
        {"boards.ghost_speed": 38},
        {"boards.ghost_speed": 10, "boards.tunnel_speed": 10, "boards.blue_speed": 10},
        {"boards.pac_speed": 244, "boards.powered_speed": 244},
        {"boards.blue_seconds": 244},
        {"stall_moves": 0},
        {"ghosts": 0},
        {"ghosts": 1},
        {"schedule": [10_000]},
    ],
    ids=str,
)
def test_pretrained_wins_under_easier_rules(changes):
    result = pacnet.evaluate("pretrained", 10, rules=Rules(last_board=1).changed(changes))
    assert result.summary()["win_rate"] == 1
    assert result.moves < 10 * 1500
