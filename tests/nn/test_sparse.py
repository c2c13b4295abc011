"""Wide layers with sparse inputs, for which both passes skip zeros by 64 inputs and by 4 rows."""

import numpy as np
import pytest

from pacnet.nn import Backprop, Examples, Network
from tests.helpers.reference_network import compute_mean_loss, compute_outputs, draw_normal

ROW_COUNT = 103
STEP = 1e-8


@pytest.mark.parametrize("sizes", [[63, 5, 1], [64, 65, 3], [131, 20, 70, 1], [1005, 1]], ids=str)
@pytest.mark.parametrize("density", [0, 0.03, 1])
def test_sparse_passes_match_reference(sizes, density):
    network = Network(sizes, "relu")
    rng = np.random.default_rng(0)
    inputs = draw_normal(ROW_COUNT, sizes[0]) * (rng.random((ROW_COUNT, sizes[0])) < density)
    assert np.allclose(
        network(inputs), compute_outputs(network, network.weights, inputs), atol=1e-5
    )

    examples = Examples(inputs, rng.random((ROW_COUNT, sizes[-1])), sizes=[3] * 33 + [4])
    gradient = Backprop(network).compute_gradient(examples)
    for direction in rng.normal(size=(3, len(gradient))):
        step = STEP * direction
        forward_loss = compute_mean_loss(network, network.weights + step, examples, "softmax")
        backward_loss = compute_mean_loss(network, network.weights - step, examples, "softmax")
        expected = (forward_loss - backward_loss) / (2 * STEP)
        assert gradient @ direction == pytest.approx(expected, rel=1e-3, abs=1e-4)
