"""Changes to a network's shape, and the outputs that they must preserve."""

import numpy as np
import pytest

from pacnet.errors import PacnetError
from pacnet.nn import Network, editing
from tests.helpers.reference_network import ACTIVATION_FUNCTIONS, draw_normal

NETWORK = Network([3, 15, 4, 2], "tanh")
INPUTS = draw_normal(9, 3)


@pytest.mark.parametrize(("layer", "count"), [(1, 0), (1, 3), (2, 1)])
def test_added_neurons_are_active_and_preserve_outputs(layer, count):
    wider = editing.add_neurons(NETWORK, layer, count)
    assert wider.sizes[layer] == NETWORK.sizes[layer] + count
    assert np.array_equal(wider(INPUTS), NETWORK(INPUTS))
    assert wider.compute_activations(INPUTS)[layer].std(axis=0).all()


def test_added_inputs_preserve_outputs():
    wider = editing.add_neurons(NETWORK, 0, 2)
    assert np.array_equal(wider(np.hstack([INPUTS, draw_normal(9, 2)])), NETWORK(INPUTS))


@pytest.mark.parametrize("layer", [0, 1, 2])
def test_remove_neuron_equals_zero_outgoing_weights(layer):
    disconnected = NETWORK
    for neuron in range(NETWORK.sizes[layer + 1]):
        disconnected = editing.set_weight(disconnected, layer + 1, neuron, source=1, value=0)
    inputs = INPUTS[:, [0, 2]] if layer == 0 else INPUTS
    assert np.array_equal(editing.remove_neuron(NETWORK, layer, 1)(inputs), disconnected(INPUTS))
    assert not np.array_equal(disconnected(INPUTS), NETWORK(INPUTS))


@pytest.mark.parametrize("after", [0, 1, 2])
def test_add_layer_preserves_outputs_and_is_reversible(after):
    deeper = editing.add_layer(NETWORK, after)
    assert len(deeper.sizes) == 5
    assert deeper(INPUTS) == pytest.approx(NETWORK(INPUTS), abs=1e-5)
    assert editing.remove_layer(deeper, after + 1).weights == pytest.approx(NETWORK.weights)


@pytest.mark.parametrize("activation", sorted(set(ACTIVATION_FUNCTIONS) - {"relu"}))
def test_remove_layer_linearizes_at_zero(activation):
    network = Network([3, 5, 2], activation)
    network.get_layer_matrices()[0][:] *= 0.01
    assert editing.remove_layer(network, 1)(INPUTS) == pytest.approx(network(INPUTS), abs=1e-3)


def test_set_activation_changes_one_layer():
    assert editing.set_activation(NETWORK, 2, "relu").activations == ("tanh", "relu", "linear")


def test_set_weight_changes_one_weight_of_copy():
    changed = editing.set_weight(NETWORK, layer=1, neuron=2, source=3, value=7.5)
    assert np.flatnonzero(changed.weights != NETWORK.weights).tolist() == [2 * 4 + 3]
    assert changed.weights[11] == 7.5


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda: editing.add_neurons(NETWORK, 3), "the layer must be"),
        (lambda: editing.add_neurons(NETWORK, 1, 2000), "new neurons"),
        (lambda: editing.remove_neuron(NETWORK, 2, 4), "the neuron must be"),
        (lambda: editing.remove_neuron(Network([2, 1, 1]), 1, 0), "at least one neuron"),
        (lambda: editing.remove_layer(Network([2, 1]), 1), "no hidden layer"),
        (lambda: editing.add_layer(Network([600, 1]), 0), "a layer's size"),
        (lambda: editing.set_activation(NETWORK, 1, "step"), "unknown activation"),
        (lambda: editing.set_weight(NETWORK, 1, 0, 4, 1), "the source must be"),
        (lambda: editing.set_weight(NETWORK, 1, 0, 0, np.nan), "no NaN"),
    ],
)
def test_editing_rejects_invalid_arguments(edit, message):
    with pytest.raises(PacnetError, match=message):
        edit()
