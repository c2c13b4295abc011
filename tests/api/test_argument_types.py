"""An argument of the wrong type raises PacnetError, in one line that names it."""

import gymnasium
import numpy as np
import pytest

import pacnet
from pacnet import Agent, Backprop, Evolution, Examples, Growth, Network, PacnetError, Rules
from pacnet.errors import check_type

NETWORK = Network([2, 1])
EXAMPLES = Examples([[0, 1]], [[1]])
RAGGED = [[0], [1, 2]]
ENV_ID = "pacnet.gym:PacNet-v0"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Agent.new(hidden=16), "hidden must be a list, not 16"),
        (lambda: Agent.new(hidden="16,8"), "hidden must be a list"),
        (lambda: Agent.new(activation=None), "activation"),
        (lambda: Agent.new(scale="big"), "scale must be a number"),
        (lambda: Agent.new(seed="1"), "seed must be"),
        (lambda: Agent([2, 1], ("pellet", "power")), "network must be of type Network"),
        (lambda: Agent(NETWORK, None), "sensors must be a list"),
        (lambda: Agent(NETWORK, ("pellet", "power"), "small"), "arena must be"),
        (lambda: Agent.new().save(None), "path must be"),
        (lambda: Agent.new().with_weights(RAGGED), "weights must be a rectangular array"),
        (lambda: pacnet.Lookahead("pretrained"), "agent must be of type Agent, not str"),
        (lambda: Network(3), "sizes must be a list"),
        (lambda: Network([2, 1], seed=1.5), "seed must be"),
        (lambda: NETWORK(RAGGED), "inputs must be"),
        (lambda: NETWORK.compute_activations("ab"), "inputs must be"),
        (lambda: Evolution(Agent.new()), "network must be of type Network, not Agent"),
        (lambda: Evolution(NETWORK, {"population": 8}), "EvolutionSettings or None, not dict"),
        (lambda: Evolution(NETWORK, seed=None), "seed must be"),
        (lambda: Evolution(NETWORK).tell(["good"] * 96), "fitness must be"),
        (lambda: Growth([2, 1]), "network must be"),
        (lambda: Backprop(NETWORK, pacnet.TuningSettings()), "settings must be"),
        (lambda: Backprop(NETWORK).epoch(([[0, 1]], [[1]])), "examples must be"),
        (lambda: Backprop(NETWORK).epoch(EXAMPLES, "half"), "rate_scale must be"),
        (lambda: Backprop(NETWORK).compute_loss(None), "examples must be"),
        (lambda: Examples(RAGGED, [[0], [1]]), "inputs must be"),
        (lambda: pacnet.TuningSettings(backprop="adam"), "backprop must be"),
        (lambda: Rules(boards=5), "boards must be a list"),
        (lambda: Rules(boards=[5]), "a row of boards must be a list"),
        (lambda: Rules(lives=np.ones(2)), "lives must be"),
        (lambda: Rules(lives=16**5000), "lives must be"),
        (lambda: Rules().changed(["lives=2"]), "changes must be"),
        (lambda: pacnet.Game("classic"), "new_game"),
        (lambda: pacnet.new_game(5), "level must be"),
        (lambda: pacnet.new_game("random:" + "9" * 5000), "seed must be"),
        (lambda: pacnet.new_game("tiny").set_pellets(None), "positions must be a list"),
        (lambda: pacnet.sensor(len), "name must be of type str"),
        (lambda: pacnet.sensor("unused", bounds=("0", "1")), "bounds must be a number"),
        (lambda: pacnet.sensor("unused")(5), "must be of type Callable"),
        (lambda: gymnasium.make(ENV_ID, sensor="basic"), "did you mean sensors"),
        (lambda: gymnasium.make_vec(ENV_ID, copy="no"), "copy must be"),
        (lambda: gymnasium.make(ENV_ID).unwrapped.reset(options=5), "options must be"),
    ],
)
def test_public_api_rejects_wrong_type(call, message):
    with pytest.raises(PacnetError, match=message) as caught:
        call()
    assert str(caught.value).isprintable()


@pytest.mark.parametrize("expected_type", [int | None, (int, type(None))])
def test_check_type_names_each_expected_type(expected_type):
    check_type("count", None, expected_type)
    with pytest.raises(PacnetError, match=r"^count must be of type int or None, not str$"):
        check_type("count", "3", expected_type)
