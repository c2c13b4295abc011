"""Each filter rule, the rollout budget, and the settings."""

from dataclasses import replace

import numpy as np
import pytest

import pacnet
from pacnet import FilterSettings, PacnetError, Rules
from pacnet.engine.arena import Arena
from pacnet.engine.state import DOWN, LEFT, RIGHT, STOP, UP
from pacnet.recordings.block import Block
from pacnet.recordings.filter import DEFAULT_FILTER_RULES, select_filter_rules
from pacnet.recordings.recording import Recording
from pacnet.recordings.trajectories import FilterLabel
from tests.helpers.recorded_games import record_actions

CORRIDOR = "###############\n#.P........  1#\n###############"
RING = "#########\n#...P 1 #\n#.#####.#\n#.......#\n#########"
SYMMETRIC_CORRIDOR = "#########\n#...P...#\n#########"


def filter_actions(actions, rules, level=CORRIDOR, ghosts=0, agent="greedy"):
    """Record one game of `actions`, and return it filtered by `rules`."""
    arena = Arena((pacnet.parse_level(level),), Rules(ghosts=ghosts, lives=1, last_board=1))
    trajectory, _ = record_actions(arena, actions)
    recording = Recording.from_blocks([Block.from_trajectories(trajectory)], arena, origin={})
    return pacnet.filter_moves(recording, agent, settings=FilterSettings(rules, moves=9999)).game(0)


def find_moves(trajectory, label):
    return np.flatnonzero(trajectory.filter_labels == label).tolist()


def test_forced_rule_drops_dead_ends_and_stops():
    game = filter_actions([LEFT, RIGHT, STOP, RIGHT], ("forced",))
    assert find_moves(game, FilterLabel.FORCED) == [1, 2]


def test_dithering_rule_drops_from_fourth_u_turn():
    actions = [RIGHT, RIGHT, RIGHT, LEFT, RIGHT, LEFT, RIGHT, LEFT, LEFT]
    assert find_moves(filter_actions(actions, ("dithering",)), FilterLabel.DITHERING) == [6, 7]


def test_idle_rule_drops_moves_long_after_pellet():
    game = filter_actions([RIGHT] + [LEFT, RIGHT] * 16, ("idle",))
    assert find_moves(game, FilterLabel.IDLE) == [31, 32]


def test_fatal_rule_drops_last_moves_before_death():
    game = filter_actions([STOP] * 40, ("fatal",), ghosts=1)
    assert game.final_states["deaths"][0] == 1
    assert find_moves(game, FilterLabel.FATAL) == list(range(len(game)))[-10:]


def test_blunder_rule_labels_move_into_ghost():
    game = filter_actions([RIGHT] * 3, DEFAULT_FILTER_RULES, RING, ghosts=1, agent="pretrained")
    assert game.filter_labels[0] == FilterLabel.BLUNDER
    assert game.regrets[0, LEFT] == 0
    assert game.regrets[0, RIGHT] > 0.9 * game.maze.record.prices.death
    assert np.isnan(game.regrets[0, [UP, DOWN]]).all()


def test_disabled_blunder_rule_keeps_move_without_regrets():
    rules = select_filter_rules(off=["blunder"])
    game = filter_actions([RIGHT] * 3, rules, RING, ghosts=1, agent="pretrained")
    assert game.filter_labels[0] == FilterLabel.KEPT
    assert np.isnan(game.regrets[0]).all()


@pytest.mark.parametrize(
    ("disabled", "expected"),
    [([], FilterLabel.NO_DIFFERENCE), (["no-difference"], FilterLabel.KEPT)],
)
def test_no_difference_rule_drops_symmetric_choice(disabled, expected):
    game = filter_actions([LEFT] * 3, select_filter_rules(off=disabled), SYMMETRIC_CORRIDOR)
    assert game.filter_labels[0] == expected


def test_budget_limits_rollouts_and_favors_pre_failure_moves():
    rules = Rules(lives=1, ghosts=1, last_board=8, own_speed=60)
    recording = pacnet.record("greedy", 6, rules=rules)
    settings = FilterSettings(moves=200_000)
    sampled = pacnet.filter_moves(recording, settings=settings)
    assert 0.3 < sampled.origin["filter"]["simulated"] / settings.moves < 1.2
    routine_fraction = sampled.count_labels()[FilterLabel.ROUTINE] / recording.moves
    assert routine_fraction > 0.5
    pre_failure_labels = np.concatenate(
        [block.filter_labels[block.compute_pre_failure_mask()] for block in sampled]
    )
    assert np.mean(pre_failure_labels == FilterLabel.ROUTINE) < 0.7 * routine_fraction

    settings = replace(settings, rules=select_filter_rules(off=["routine"]), horizon=2, moves=1)
    exhaustive = pacnet.filter_moves(recording, settings=settings)
    assert exhaustive.count_labels()[FilterLabel.ROUTINE] == 0


def test_filter_keeps_states_and_is_independent_of_workers(recording, filtered):
    refiltered = pacnet.filter_moves(filtered, settings=FilterSettings(moves=200_000), workers=1)
    for original, first, second in zip(recording, filtered, refiltered, strict=True):
        assert np.all(original.states == first.states)
        assert np.array_equal(first.filter_labels, second.filter_labels)
        assert np.array_equal(first.regrets, second.regrets, equal_nan=True)


def test_filter_reports_empty_result():
    with pytest.raises(PacnetError, match="kept no move"):
        filter_actions([STOP] * 5, ("forced",))


def test_filter_settings_normalize_rule_collections():
    expected = FilterSettings(rules=("forced", "blunder"))
    assert FilterSettings(rules=["forced", "blunder"]) == expected
    assert FilterSettings(rules={"blunder", "forced"}) == expected
    with pytest.raises(PacnetError, match="list of filter rules"):
        FilterSettings(rules="forced")


def test_filter_moves_rejects_wrong_settings_type(recording):
    with pytest.raises(PacnetError, match="FilterSettings"):
        pacnet.filter_moves(recording, settings={"moves": 10})
