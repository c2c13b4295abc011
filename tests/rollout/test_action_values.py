"""Afterstate features, action values, and how an agent selects moves with them."""

from dataclasses import replace

import numpy as np
import pytest

import pacnet
from pacnet import Action, PacnetError, Rules
from pacnet.engine.arena import Arena
from pacnet.rollout.action_values import predict_action_values
from pacnet.rollout.value_function import ValueFunction
from pacnet.training.value_examples import build_recorded_examples, collect_value_examples
from tests.helpers.drawn_mazes import UNUSUAL_MAZES

CORRIDOR = pacnet.parse_level("#########\n#G  .P .#\n#########")
BERKELEY = Rules("berkeley")


def create_constant_agent(level, rules, output=0.0, sensors=("reverse",)):
    """Return an agent whose value network always has this `output`."""
    arena = Arena.from_sources(level, rules)
    value_function = ValueFunction.create(arena, "score", seed=0)
    weights = np.zeros_like(value_function.network.weights)
    weights[-1] = output
    network = pacnet.Network([len(sensors), 1], weights=[0] * (len(sensors) + 1))
    return pacnet.Agent(
        network, sensors, arena, value_function=value_function.with_weights(weights, 1)
    )


def test_value_is_reward_plus_scaled_output():
    agent = create_constant_agent(CORRIDOR, BERKELEY, output=0.5)
    game = pacnet.new_game(CORRIDOR, rules=BERKELEY)
    half_board = (2 * 10 + 500) / 2
    expected = [np.nan, 9 + half_board, np.nan, -1 + half_board]
    np.testing.assert_allclose(agent.predict_values(game), expected)
    assert agent.act(game) == Action.LEFT


def test_terminal_afterstate_has_only_its_reward():
    agent = create_constant_agent(CORRIDOR, BERKELEY, output=0.5)
    game = pacnet.new_game(CORRIDOR, rules=BERKELEY)
    game.set_pellets([(1, 4)])
    game.place_ghost(0, (1, 6), Action.LEFT)
    assert agent.predict_values(game)[[Action.LEFT, Action.RIGHT]].tolist() == [509, -501]


def test_lookahead_finds_points_beyond_one_move():
    """The pellet on the left is in front of the ghost, which catches Pac-Man who takes it."""
    level = pacnet.parse_level("########\n#G .P .#\n#### # #\n####   #\n########")
    agent = create_constant_agent(level, BERKELEY)
    game = pacnet.new_game(level, rules=BERKELEY)
    game.place_ghost(0, (1, 2), Action.RIGHT)
    assert agent.act(game) == Action.LEFT
    assert pacnet.Lookahead(agent).act(game) != Action.LEFT


def test_risk_sensor_overrides_fatal_value():
    level = pacnet.parse_level("##########\n# G.P   .#\n# ###### #\n#        #\n##########")
    agent = create_constant_agent(level, BERKELEY, sensors=("risk",))
    game = pacnet.new_game(level, rules=BERKELEY)
    game.place_ghost(0, (1, 2), Action.RIGHT)
    assert np.nanargmax(agent.predict_values(game)) == Action.LEFT
    assert agent.act(game) == np.nanargmax(agent.score_actions(game)) == Action.RIGHT


@pytest.mark.parametrize("lookahead", [False, True])
@pytest.mark.parametrize("rules", [BERKELEY, Rules(last_board=1)])
def test_values_do_not_depend_on_rng_key(rules, lookahead):
    arena = Arena.from_sources("small", rules)
    value_function = ValueFunction.create(arena, "shaped", seed=0)
    game = pacnet.new_game("small", rules=rules)
    for _ in range(12):
        game.step(pacnet.load_agent("greedy").act(game))
    games = game.batch.copy_games([0, 0, 0])
    games.states["rng_key"] = [1, 2, 3]
    values = predict_action_values(value_function, games, lookahead)
    np.testing.assert_array_equal(values, values[[0, 0, 0]])


def test_value_function_plays_only_its_own_game():
    agent = create_constant_agent("small", Rules(last_board=2))
    assert agent.predict_values(pacnet.new_game("small", rules=Rules(last_board=1, lives=5))).size
    for level, rules in (("tiny", Rules(last_board=2)), ("small", Rules()), ("small", BERKELEY)):
        game = pacnet.new_game(level, rules=rules)
        with pytest.raises(PacnetError, match="no value function for this level"):
            agent.predict_values(game)
        assert np.isfinite(replace(agent, is_value_only=True).predict_values(game)).any()


@pytest.mark.parametrize("rules", [BERKELEY, Rules(), Rules("atari")], ids=lambda rules: rules.name)
@pytest.mark.parametrize("name", ["classic", "large", *UNUSUAL_MAZES])
def test_features_are_in_range(name, rules):
    level = pacnet.parse_level(UNUSUAL_MAZES[name]) if name in UNUSUAL_MAZES else name
    arena = Arena.from_sources(level, rules)
    value_function = ValueFunction.create(arena, "shaped", seed=0)
    rng = np.random.default_rng(0)
    examples = collect_value_examples(
        value_function, arena, level_index=0, move_count=3000, temperature=50.0, rng=rng
    )
    assert examples.inputs.indices.max(initial=0) < value_function.network.sizes[0]
    assert np.isfinite(examples.targets).all()


def test_recorded_targets_are_lambda_returns_of_points():
    """With a zero network, the values are the moves' points: 9, 9 and then 509 for the win."""
    level = pacnet.parse_level("######\n#P...#\n######")
    agent = create_constant_agent(level, BERKELEY)
    game = pacnet.record(agent, 1).game(0)
    examples = build_recorded_examples(agent.value_function, game, np.arange(3))
    second = 0.997 * 509
    first = 0.997 * 9 + 0.997 * 0.8 * second
    assert (examples.targets * 530).tolist() == pytest.approx([first, second, 0], abs=0.01)
    assert np.diff(examples.inputs.starts)[-1] == 0
