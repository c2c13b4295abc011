"""A reference network and losses in NumPy and double precision, to test the kernels against."""

from itertools import pairwise

import numpy as np

ACTIVATION_FUNCTIONS = {
    "fast_sigmoid": lambda x: x / (1 + np.abs(x)),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "linear": lambda x: x,
}
FINITE_DIFFERENCE_STEP = 1e-6


def draw_normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def compute_outputs(network, weights, inputs):
    """Run the forward pass with the shape of `network` and the given `weights`."""
    values = np.asarray(inputs, float)
    remaining_weights = np.asarray(weights, float)
    layers = zip(pairwise(network.sizes), network.activations, strict=True)
    for (input_count, neuron_count), activation in layers:
        weight_count = (input_count + 1) * neuron_count
        matrix = remaining_weights[:weight_count].reshape(neuron_count, input_count + 1)
        remaining_weights = remaining_weights[weight_count:]
        values = ACTIVATION_FUNCTIONS[activation](values @ matrix[:, :-1].T + matrix[:, -1])
    return values


def compute_mean_loss(network, weights, examples, loss):
    all_outputs = compute_outputs(network, weights, examples.inputs)
    losses = []
    for start, end in pairwise(examples.starts):
        is_unmasked = ~np.isnan(examples.targets[start:end])
        outputs = all_outputs[start:end][is_unmasked]
        targets = examples.targets[start:end][is_unmasked]
        costs = examples.costs[start:end][is_unmasked]
        if loss == "softmax":
            probabilities = np.exp(outputs) / np.exp(outputs).sum()
            losses.append(probabilities @ costs - targets @ np.log(probabilities))
        else:
            losses.append(np.sum((outputs - targets) ** 2) / 2)
    return np.mean(losses)


def estimate_gradient(network, weights, examples, loss):
    """Return the gradient of the mean loss, by central differences."""
    differences = [
        compute_mean_loss(network, weights + step, examples, loss)
        - compute_mean_loss(network, weights - step, examples, loss)
        for step in np.eye(len(weights)) * FINITE_DIFFERENCE_STEP
    ]
    return np.array(differences) / (2 * FINITE_DIFFERENCE_STEP)
