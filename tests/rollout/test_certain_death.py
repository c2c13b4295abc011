"""An agent with the `risk` sensor never selects a certain death that it can avoid."""

import numpy as np
import pytest

import pacnet
from pacnet import Action
from pacnet.ui.decision import DecisionExplainer

# To the left, the ghost in the dead end catches Pac-Man at once. The right is not certain.
LEVEL = pacnet.parse_level("#######\n#G P  #\n#####G#\n#   ..#\n#######")
#: It always prefers the direction away from the pellets, and the risk has weight 0.
RISK_IGNORING_AGENT = pacnet.Agent(
    pacnet.Network([2, 1], weights=[-1, 0, 0]), ("pellet_way", "risk")
)


def test_act_avoids_certain_death():
    game = pacnet.new_game(LEVEL, rules="berkeley")
    scores = RISK_IGNORING_AGENT.score_batch(game.batch)[0]
    assert scores[Action.LEFT] > scores[Action.RIGHT]
    assert RISK_IGNORING_AGENT.act(game) == Action.RIGHT
    assert RISK_IGNORING_AGENT.with_sensors(["pellet_way"]).act(game) == Action.LEFT
    explainer = DecisionExplainer(RISK_IGNORING_AGENT, game.batch.maze, lookahead=False)
    decision = explainer.explain_move(game.batch, Action.RIGHT)
    assert decision.override_reason.startswith("Certain death")


@pytest.mark.parametrize(
    ("lives", "hunger", "expected"),
    [(3, 0, Action.RIGHT), (3, 90, Action.LEFT), (1, 90, Action.RIGHT)],
    ids=["no stall", "imminent stall", "imminent stall on last life"],
)
def test_score_actions_is_minus_infinity_for_rejected_death(lives, hunger, expected):
    corridor = pacnet.parse_level("#G     P" + " " * 70 + ".#")
    game = pacnet.new_game(corridor, rules=pacnet.Rules(lives=lives, stall_moves=100))
    game.batch.states["hunger"] = hunger
    scores = RISK_IGNORING_AGENT.score_actions(game)
    assert RISK_IGNORING_AGENT.act(game) == np.nanargmax(scores) == expected
    assert np.isneginf(scores[Action.LEFT]) == (expected == Action.RIGHT)
    agent_without_risk = RISK_IGNORING_AGENT.with_sensors(["pellet_way"])
    assert np.isfinite(agent_without_risk.score_actions(game)[Action.LEFT])


@pytest.mark.parametrize(("weight", "expected"), [(-1, Action.LEFT), (1, Action.RIGHT)])
def test_act_takes_highest_score_if_every_move_is_fatal(weight, expected):
    game = pacnet.new_game(pacnet.parse_level("########\n#G P G.#\n########"), rules="berkeley")
    agent = RISK_IGNORING_AGENT.with_weights([weight, 0, 0])
    assert agent.act(game) == np.nanargmax(agent.score_actions(game)) == expected
