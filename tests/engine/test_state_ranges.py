"""Every recording that is made under valid rules can be read back."""

from dataclasses import replace

import numpy as np
import pytest

import pacnet
from pacnet.engine.rules import FIELDS

NUMERIC_FIELDS = [
    name
    for name, spec in FIELDS.items()
    if spec.limits
    and not isinstance(spec.limits[0], str)
    and (name.startswith("boards.") or not spec.shape)
    and not name.startswith("prices.")
    and name not in ("lives", "last_board", "stall_moves", "ghosts")
]
FASTEST_GHOSTS = {
    "boards.pac_speed": 10,
    "boards.ghost_speed": 244,
    "boards.elroy_dots": 244,
    "own_speed": 200,
    "pellet_frames": 60,
    "power_frames": 60,
}


def assert_readable(level, rules):
    recording = pacnet.record("greedy", 8, level=level, rules=rules, workers=1)
    for moves in recording:
        moves.reconstruct_games(np.arange(len(moves))).validate_states()
    assert sum(map(len, recording)) == recording.moves


@pytest.mark.parametrize("changes", [{"boards.pac_speed": 12}, FASTEST_GHOSTS])
def test_recording_is_readable_with_fast_ghosts(changes):
    assert_readable("small", pacnet.Rules(last_board=1).changed(changes))


@pytest.mark.parametrize("seed", range(40))
def test_recording_is_readable_at_rule_limits(yard, seed):
    rng = np.random.default_rng(seed)
    changes = {name: FIELDS[name].limits[rng.integers(2)] for name in NUMERIC_FIELDS}
    rules = pacnet.Rules("berkeley") if seed % 5 == 0 else pacnet.Rules(last_board=2)
    assert_readable("small" if seed % 2 else yard, rules.changed(changes))


def test_pre_failure_mask_ignores_risks_of_stop():
    rules = pacnet.Rules(ghosts=0, time_limit=1)
    moves = pacnet.record(lambda game: pacnet.Action.STOP, 1, level="tiny", rules=rules).game(0)
    assert not replace(moves, risks=np.ones_like(moves.risks)).compute_pre_failure_mask().any()
