"""The sparse input layer, against NumPy and finite differences."""

import pickle

import numpy as np
import pytest

from pacnet import PacnetError
from pacnet.nn.sparse import SparseNetwork, SparseRows
from pacnet.nn.sparse_backprop import HUBER_THRESHOLD, SparseBackprop

SIZES = (12, 32, 5, 1)


def create_rows(index_lists):
    starts = np.cumsum([0, *map(len, index_lists)])
    return SparseRows(np.concatenate(index_lists).astype(np.uint32), starts)


def compute_output(weights, indices):
    """The forward pass in float64, from the documented order of the flat weights."""
    embeddings, hidden, output = np.split(np.float64(weights), [12 * 32, 12 * 32 + 5 * 33])
    values = np.maximum(embeddings.reshape(12, 32)[indices].sum(axis=0), 0)
    values = np.maximum(hidden.reshape(5, 33) @ np.append(values, 1), 0)
    return output @ np.append(values, 1)


def compute_loss(weights, indices, target):
    residual = abs(compute_output(weights, indices) - target)
    if residual < HUBER_THRESHOLD:
        return residual**2 / 2
    return HUBER_THRESHOLD * (residual - HUBER_THRESHOLD / 2)


@pytest.mark.parametrize("residual", [0.1, -2.0])
def test_update_follows_finite_differences(residual):
    network = SparseNetwork(SIZES, seed=3)
    indices = [1, 4, 9]
    target = compute_output(network.weights, indices) - residual
    gradient = np.zeros(len(network.weights))
    for index, offset in enumerate(1e-6 * np.eye(len(gradient))):
        higher = compute_loss(network.weights + offset, indices, target)
        lower = compute_loss(network.weights - offset, indices, target)
        gradient[index] = (higher - lower) / 2e-6

    backprop = SparseBackprop(network)
    loss = backprop.run_epoch(create_rows([indices]), np.float32([target]), 0.001)
    steps = backprop.network.weights - network.weights
    assert loss == pytest.approx(compute_loss(network.weights, indices, target), rel=1e-4)
    # Adagrad scales an embedding's gradient, and Adam's first step is its sign times the rate.
    embedding_steps = steps[: 12 * 32] / np.linalg.norm(steps[: 12 * 32])
    embedding_gradient = gradient[: 12 * 32] / np.linalg.norm(gradient[: 12 * 32])
    np.testing.assert_allclose(embedding_steps, -embedding_gradient, atol=1e-4)
    np.testing.assert_allclose(steps[12 * 32 :], -0.001 * np.sign(gradient[12 * 32 :]), atol=1e-5)
    assert backprop.accumulators[1] == pytest.approx(np.mean(gradient[32:64] ** 2), rel=1e-3)


def test_sparse_network_learns_xor():
    cases = [[0, 2], [0, 3], [1, 2], [1, 3]]
    expected = [0, 1, 1, 0]
    backprop = SparseBackprop(SparseNetwork(SIZES))
    for _ in range(30):
        backprop.run_epoch(create_rows(cases * 1000), np.float32(expected * 1000), 0.003)
    outputs = [compute_output(backprop.network.weights, indices) for indices in cases]
    assert outputs == pytest.approx(expected, abs=0.05)


def test_row_without_inputs_is_skipped():
    network = SparseNetwork(SIZES)
    backprop = SparseBackprop(network)
    assert backprop.run_epoch(create_rows([[]]), np.float32([5]), 0.01) == 0
    assert np.array_equal(backprop.network.weights, network.weights)


def test_pickled_network_keeps_embeddings_as_view():
    network = pickle.loads(pickle.dumps(SparseNetwork(SIZES)))
    network.embeddings[0, 0] = 7
    assert network.weights[0] == 7


def test_invalid_arguments_are_rejected():
    with pytest.raises(PacnetError, match="multiple of 32"):
        SparseNetwork((12, 16, 1))
    with pytest.raises(PacnetError, match="must be below 12"):
        SparseBackprop(SparseNetwork(SIZES)).run_epoch(create_rows([[12]]), np.float32([0]), 0.1)
