"""Gradients against finite differences, and weight updates against their formulas."""

import numpy as np
import pytest

from pacnet.errors import PacnetError
from pacnet.nn import Backprop, BackpropSettings, Examples, Network
from tests.helpers.reference_network import (
    ACTIVATION_FUNCTIONS,
    compute_mean_loss,
    draw_normal,
    estimate_gradient,
)

XOR = Examples([[0, 0], [0, 1], [1, 0], [1, 1]], [[1, 0], [0, 1], [0, 1], [1, 0]])


def create_examples(network, sizes):
    """Return examples of `sizes` rows, with costs and with some outputs masked."""
    shape = (sum(sizes), network.sizes[-1])
    targets = np.abs(draw_normal(*shape, seed=2)) / 4
    targets[draw_normal(*shape, seed=1) > 1] = np.nan
    inputs = draw_normal(shape[0], network.sizes[0])
    return Examples(inputs, targets, costs=draw_normal(*shape, seed=3), sizes=sizes)


def assert_matches_reference(network, sizes, loss):
    examples = create_examples(network, sizes)
    trainer = Backprop(network, BackpropSettings(loss))
    expected_loss = compute_mean_loss(network, network.weights, examples, loss)
    expected_gradient = estimate_gradient(network, network.weights, examples, loss)
    assert trainer.compute_loss(examples) == pytest.approx(expected_loss, rel=1e-5)
    assert trainer.compute_gradient(examples) == pytest.approx(
        expected_gradient, rel=1e-4, abs=1e-5
    )
    assert np.array_equal(trainer.network.weights, network.weights)


@pytest.mark.parametrize("loss", ["squared", "softmax"])
@pytest.mark.parametrize("activation", ACTIVATION_FUNCTIONS)
def test_gradient_matches_reference_for_each_activation(activation, loss):
    assert_matches_reference(Network([3, 5, 4, 2], [activation] * 3), [1, 3, 2, 4], loss)


@pytest.mark.parametrize("loss", ["squared", "softmax"])
@pytest.mark.parametrize(
    ("layer_sizes", "example_sizes"),
    [([2, 1], [1] * 60), ([17, 18, 1], [48, 1, 30, 19]), ([2, 17, 17], [3, 2])],
    ids=["no hidden layer", "several chunks", "wide outputs"],
)
def test_gradient_matches_reference_for_edge_shapes(layer_sizes, example_sizes, loss):
    assert_matches_reference(Network(layer_sizes), example_sizes, loss)


def test_hints_add_weighted_squared_loss_on_auxiliary_outputs():
    network = Network([5, 7, 3])
    inputs = draw_normal(6, 5)
    targets = np.abs(draw_normal(6, 3))
    targets[2, 1] = np.nan
    is_first_output = np.arange(3) == 0
    primary = Examples(inputs, np.where(is_first_output, targets, np.nan), sizes=[2, 4])
    auxiliary = Examples(inputs, np.where(is_first_output, np.nan, targets), sizes=[2, 4])
    expected = estimate_gradient(network, network.weights, primary, "softmax")
    expected += 0.3 * estimate_gradient(network, network.weights, auxiliary, "squared")
    actual = Backprop(network, hints=0.3).compute_gradient(Examples(inputs, targets, sizes=[2, 4]))
    assert np.allclose(actual, expected, atol=1e-4)


def test_softmax_handles_large_outputs():
    trainer = Backprop(Network([1, 2], weights=[1000, 0, -1000, 0]))
    examples = Examples([[1]], [[0, 1]])
    assert trainer.compute_loss(examples) == 2000
    assert trainer.compute_gradient(examples).tolist() == [1, 1, -1, -1]


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_update_matches_formula(optimizer):
    network = Network([3, 4, 2], "tanh")
    examples = create_examples(network, [1, 2, 3])
    trainer = Backprop(network, BackpropSettings("squared", optimizer, learning_rate=0.02))
    weights = network.weights.astype(float)
    mean = 0
    square = 0
    for step, rate_scale in enumerate([1, 1, 0.5, 2], start=1):
        trainer.compute_loss(examples)  # must not count as a step
        trainer.epoch(examples, rate_scale)
        gradient = estimate_gradient(network, weights, examples, "squared")
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient**2
        adam_step = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        weights -= 0.02 * rate_scale * (adam_step if optimizer == "adam" else gradient)
        assert trainer.network.weights == pytest.approx(weights, abs=1e-5)


@pytest.mark.parametrize(("batch_size", "update_count"), [(1, 5), (2, 3), (5, 1), (99, 1)])
def test_minibatch_updates_once_by_mean_gradient(batch_size, update_count):
    settings = BackpropSettings("squared", "sgd", learning_rate=0.5, batch_size=batch_size)
    trainer = Backprop(Network([1, 1], weights=[0, 1]), settings)
    trainer.epoch(Examples([[0]] * 5, [[0]] * 5))
    assert trainer.network.weights[1] == pytest.approx(0.5**update_count)


def train_xor(seed, loss="softmax"):
    settings = BackpropSettings(loss, "adam", learning_rate=0.05, batch_size=2)
    trainer = Backprop(Network([2, 8, 2]), settings, seed)
    for _ in range(200):
        trainer.epoch(XOR)
    return trainer.network


@pytest.mark.parametrize("loss", ["squared", "softmax"])
def test_backprop_learns_xor(loss):
    assert train_xor(0, loss)(XOR.inputs).argmax(axis=1).tolist() == [0, 1, 1, 0]


def test_seed_determines_example_order():
    first, repeated, other = (train_xor(seed).weights.tolist() for seed in (1, 1, 2))
    assert first == repeated != other


def test_select_and_concatenate_keep_row_groups():
    examples = Examples([[0], [1], [2], [3]], [[4], [5], [6], [7]], sizes=[1, 2, 1])
    parts = [examples.select([False, True, False]), examples.select([1, 0, 0])]
    joined = Examples.concatenate(parts)
    assert joined.sizes.tolist() == [2, 1]
    assert joined.targets.ravel().tolist() == [5, 6, 4]


def test_backprop_reports_divergence():
    settings = BackpropSettings("squared", "sgd", learning_rate=10.0, batch_size=1)
    trainer = Backprop(Network([2, 2]), settings)
    for _ in range(20):
        trainer.epoch(XOR)
    with pytest.raises(PacnetError, match="diverged"):
        trainer.network(XOR.inputs)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Examples([1, 2], [1, 2]), "matrices"),
        (lambda: Examples([[1], [2]], [[1]]), "one row per input"),
        (lambda: Examples([[1]], [[1]], costs=[[1, 2]]), "one row per input"),
        (lambda: Examples([[1], [2]], [[1], [2]], sizes=[1]), "add up to 2"),
        (lambda: Examples([[1], [2]], [[1], [2]], sizes=[3, -1]), "sizes must be"),
        (lambda: Examples([[1], [2]], [[1], [2]], sizes=[[1, 1]]), "sizes must be"),
        (lambda: Examples([[1]] * 49, [[1]] * 49, sizes=[49]), "from 1 to 48"),
        (lambda: Backprop(Network([3, 2])).epoch(XOR), "inputs and outputs"),
        (lambda: Backprop(Network([2, 2])).epoch(XOR.select([False] * 4)), "no examples"),
        (lambda: BackpropSettings(loss="hinge"), "unknown loss"),
        (lambda: BackpropSettings(optimiser="adamw"), "did you mean adam"),
        (lambda: BackpropSettings(learning_rate=0), "learning.rate"),
        (lambda: BackpropSettings(batch_size=0), "batch.size"),
    ],
)
def test_backprop_rejects_invalid_arguments(call, message):
    with pytest.raises(PacnetError, match=message):
        call()
