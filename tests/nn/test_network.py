"""The forward pass and the flat weights."""

import numpy as np
import pytest

from pacnet.errors import PacnetError
from pacnet.nn import Network
from tests.helpers.reference_network import ACTIVATION_FUNCTIONS, compute_outputs, draw_normal


@pytest.mark.parametrize("activation", ACTIVATION_FUNCTIONS)
@pytest.mark.parametrize("sizes", [[1, 1], [3, 8, 2], [16, 16, 16], [17, 33, 5, 18]], ids=str)
def test_outputs_match_reference(sizes, activation):
    inputs = draw_normal(71, sizes[0]) * 2
    for activations in (activation, [activation] * (len(sizes) - 1)):
        network = Network(sizes, activations)
        expected = compute_outputs(network, network.weights, inputs)
        assert network(inputs) == pytest.approx(expected, abs=2e-5)


def test_network_matches_worked_example():
    network = Network([2, 2, 1], weights=[1, 2, 0, 0, -1, 0, 4, 2, 10])
    assert network([1, 1]).tolist() == [4 * 0.75 + 2 * -0.5 + 10]
    activations = [layer.tolist() for layer in network.compute_activations([1, 1])]
    assert activations == [[[1, 1]], [[0.75, -0.5]], [[12]]]
    assert network.get_neuron_offsets().tolist() == [0, 3, 6, 9]


@pytest.mark.parametrize("shape", [(), (0,), (1,), (2, 5)])
def test_outputs_keep_leading_dimensions(shape):
    assert Network([3, 2])(draw_normal(*shape, 3)).shape == (*shape, 2)


def test_outputs_do_not_depend_on_other_rows():
    network = Network([20, 20, 3])
    inputs = draw_normal(40, 20)
    inputs[0] = np.nan
    assert np.array_equal(network(inputs)[1:], [network(row) for row in inputs[1:]])


@pytest.mark.parametrize("activation", ACTIVATION_FUNCTIONS)
def test_outputs_stay_finite_for_large_inputs(activation):
    assert np.isfinite(Network([1, 4, 1], activation)([[-1e12], [1e12]])).all()


def test_weights_are_copied_on_assignment():
    network = Network([1, 1])
    weights = np.array([2, 1], np.float32)
    network.weights = weights
    weights[:] = 0
    assert network([3]) == 7
    assert network.with_weights([1, 0])([3]) == 3
    assert network([3]) == 7


def test_seed_determines_initial_weights():
    first, repeated, other = (Network([3, 2], seed=seed).weights.tolist() for seed in (1, 1, 2))
    assert first == repeated != other


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Network([3, 2])([1, 2]), "takes 3 inputs, not 2"),
        (lambda: Network([3]), "number of layers"),
        (lambda: Network([3, 0, 1]), "a layer's size"),
        (lambda: Network([3, 5000, 1]), "from 1 to 1,024"),
        (lambda: Network([3, 1], "rleu"), "did you mean relu"),
        (lambda: Network([3, 2, 1], ["relu"]), "as many activations"),
        (lambda: Network([1, 1], weights=[1]), "vector of 2 weights"),
        (lambda: Network([1, 1], weights=["a", "b"]), "vector of 2 weights"),
        (lambda: Network([1, 1], weights=[1, np.nan]), "no NaN"),
        (lambda: Network([1, 1], weights=[1, 1e300]), "finite"),
    ],
)
def test_network_rejects_invalid_arguments(call, message):
    with pytest.raises(PacnetError, match=message):
        call()
