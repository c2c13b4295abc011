"""A sensor that never varied in training gets zero weights, unless it had trained ones before."""

import numpy as np
import pytest

import pacnet
from pacnet import Agent, EvolutionSettings, Rules, TuningSettings
from pacnet.nn import Network
from pacnet.nn.editing import find_unused_inputs, fold_constant_inputs

# With no ghosts the second is always 0, and on the first board the third is a positive constant.
SENSORS = ("pellet_way", "hunter_near", "blue_length")
NO_GHOST_RULES = Rules(ghosts=0, last_board=1)
ONE_EPOCH = TuningSettings(epochs=1)
TWO_GENERATIONS = {"generations": 2, "evolution": EvolutionSettings(population=8)}
ONE_ROUND = {"rounds": 1, "round_moves": 1, "tuning": ONE_EPOCH}


def get_unused_mask(agent):
    return find_unused_inputs(agent.network).tolist()


@pytest.mark.parametrize("hidden", [(), (5,)])
def test_constant_inputs_are_folded_into_bias(hidden):
    network = Network([4, *hidden, 1], seed=1)
    original_weights = network.weights.tolist()
    inputs = np.random.default_rng(0).normal(size=(20, 4)).astype(np.float32)
    inputs[:, 1:] = (0.5, -2, 3)
    is_foldable = [True, True, True, False]
    folded = fold_constant_inputs(network, is_foldable, inputs.min(axis=0), inputs.max(axis=0))
    assert folded(inputs) == pytest.approx(network(inputs), abs=1e-5)
    for column, has_effect in enumerate([True, False, False, True]):
        assert (folded(inputs + np.eye(4)[column]) != folded(inputs)).any() == has_effect
    assert network.weights.tolist() == original_weights


def test_train_zeroes_weights_of_constant_inputs(yard):
    agent = Agent.new(sensors=SENSORS)
    trained = pacnet.train(agent, level=yard, rules=NO_GHOST_RULES, **TWO_GENERATIONS, **ONE_ROUND)
    assert trained.agent.origin["stage"] == "finetune"
    assert get_unused_mask(agent) == [False, False, False]
    assert get_unused_mask(trained.evolved) == [False, True, True]
    assert get_unused_mask(trained.agent) == [False, True, True]


def test_finetune_from_scratch_zeroes_weights_of_constant_inputs(yard):
    recording = pacnet.record("greedy", 1, level=yard, rules=NO_GHOST_RULES)
    agent = Agent.new([4], sensors=SENSORS)
    tuned = pacnet.finetune(recording, agent, from_scratch=True, settings=ONE_EPOCH)
    assert get_unused_mask(tuned.agent) == [False, True, True]


def test_input_keeps_weights_once_it_has_varied(yard):
    agent = Agent.new(sensors=SENSORS)
    agent = pacnet.evolve(agent, level=yard, rules=NO_GHOST_RULES, **TWO_GENERATIONS).agent
    agent = pacnet.evolve(agent, rules=Rules(last_board=1), **TWO_GENERATIONS).agent
    expected = [False, False, True]
    assert get_unused_mask(agent) == expected
    retrained = pacnet.train(agent, rules=NO_GHOST_RULES, **TWO_GENERATIONS, **ONE_ROUND)
    assert retrained.agent.origin["stage"] == "finetune"
    assert get_unused_mask(retrained.evolved) == expected
    assert get_unused_mask(retrained.agent) == expected
    recording = pacnet.record("greedy", 1, level=yard, rules=NO_GHOST_RULES)
    imitation = pacnet.finetune(recording, agent, imitate=True, settings=ONE_EPOCH)
    assert get_unused_mask(imitation.agent) == expected


def test_evolve_keeps_trained_weights_of_constant_inputs(yard):
    agent = pacnet.evolve("pretrained", level=yard, rules=NO_GHOST_RULES, **TWO_GENERATIONS).agent
    assert agent.origin["step"] == 2
    assert not get_unused_mask(agent)[agent.sensors.index("hunters_way")]
