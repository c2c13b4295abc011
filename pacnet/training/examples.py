"""Converts recorded moves into examples for backpropagation, and prepares networks for it.

An example is one state. It has one row of inputs for each legal direction, and the network's
outputs for those rows are the logits of a softmax policy.
"""

import logging
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pacnet.agents.agent import Agent
from pacnet.nn.arrays import Float32Array
from pacnet.nn.editing import add_neurons, find_unused_inputs
from pacnet.nn.examples import Examples
from pacnet.nn.network import Network
from pacnet.parallel.pool import check_cancelled
from pacnet.recordings.trajectories import FilterLabel, Trajectories
from pacnet.sensors.reader import create_sensor_workspace, read_sensor_rows
from pacnet.settings import TuningSettings

DIRECTION_COUNT = 4
_TARGET_LOGIT_GAP = 3.0  # the median gap between the two highest logits, after `rescale_logits`
_MAX_RESCALED_WEIGHT = 1000
_LABEL_SMOOTHING = 0.02  # the fraction of a reference policy that is replaced by the uniform one
_MAX_CHUNK_CELLS = 10_000_000  # moves times open tiles, which bounds the memory of one chunk


def compute_importance_weights(trajectories: Trajectories) -> Float32Array:
    """Return the weight of each move's regrets.

    The filter evaluates every move before a failure, but only a sample of the others. Uncorrected,
    that teaches that every action is bad, and the agent stops making progress. The square root of
    the sampled fraction removes half of the bias; removing all of it would leave mostly noise.
    """
    labels = trajectories.filter_labels
    precedes_failure = trajectories.compute_pre_failure_mask()
    is_evaluated = trajectories.kept | (labels == FilterLabel.NO_DIFFERENCE)
    evaluated_count = np.sum(~precedes_failure & is_evaluated)
    skipped_count = np.sum(~precedes_failure & (labels == FilterLabel.ROUTINE))
    sampled_fraction = (evaluated_count + 1) / (evaluated_count + skipped_count + 1)
    return np.where(precedes_failure, np.sqrt(sampled_fraction), 1).astype(np.float32)


def get_usable_mask(trajectories: Trajectories) -> NDArray[np.bool_]:
    """Return a mask of the moves that the filter kept and in which Pac-Man moved."""
    return trajectories.kept & (trajectories.directions() >= 0)


def build_examples(
    trajectories: Trajectories,
    agent: Agent,
    imitate: bool = False,
    mask: NDArray[np.bool_] | bool = True,
) -> Examples:
    """Return one example for each usable move.

    Args:
        trajectories: The recorded moves.
        agent: The agent whose sensors are the inputs.
        imitate: Whether to ignore the filter's regrets.
        mask: Restricts the moves further.

    Returns:
        Examples whose target is the direction that was taken, one-hot. Their costs are the regrets
        in units of the minimum death cost, or NaN for a move without rollouts. Costs are clipped
        at 1, so that a few outlying rollouts cannot dominate.
    """
    maze = trajectories.maze
    directions = trajectories.directions()
    regret_scales = compute_importance_weights(trajectories) / maze.reward_scale.min_death_cost
    (move_indices,) = np.nonzero(get_usable_mask(trajectories) & mask)
    workspace = create_sensor_workspace(maze, agent.sensors)
    chunk_count = len(move_indices) * len(maze.tiles) // _MAX_CHUNK_CELLS + 1
    chunks = []
    for indices in np.array_split(move_indices, chunk_count):
        check_cancelled()
        games = trajectories.reconstruct_games(indices)
        legal_mask = games.get_legal_mask()
        is_taken = directions[indices, None] == np.arange(DIRECTION_COUNT)
        costs = np.minimum(trajectories.regrets[indices] * regret_scales[indices, None], 1)
        if imitate:
            costs = np.full_like(costs, np.nan)
        chunk = Examples(
            inputs=read_sensor_rows(games, workspace),
            targets=is_taken[legal_mask, None],
            costs=costs[legal_mask, None],
            sizes=legal_mask.sum(axis=1),
        )
        chunks.append(chunk)
    return Examples.concatenate(chunks)


def compute_logits(network: Network, examples: Examples) -> Float32Array:
    """Return the network's outputs in shape [example, row], padded with -inf."""
    logits = np.full((len(examples), DIRECTION_COUNT), -np.inf, np.float32)
    logits[np.arange(DIRECTION_COUNT) < examples.sizes[:, None]] = network(examples.inputs)[:, 0]
    return logits


def compute_softmax(logits: Float32Array) -> Float32Array:
    """Return the softmax of each row of `logits`."""
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(exponentials / exponentials.sum(axis=1, keepdims=True))


def compute_median_gap(logits: Float32Array) -> float:
    """Return the median of the positive gaps between each row's two highest logits, or else 0."""
    gaps = np.diff(np.sort(logits, axis=1)[:, -2:])
    gaps = gaps[np.isfinite(gaps) & (gaps > 0)]
    return float(np.median(gaps)) if len(gaps) else 0.0


def compute_agreement(network: Network, examples: Examples) -> float:
    """Return the fraction of `examples` in which `network` chooses the recorded direction."""
    choices = compute_logits(network, examples).argmax(axis=1)
    return float(examples.targets[examples.starts[:-1] + choices].mean())


def build_targets(
    examples: Examples, reference_network: Network | None, kl_coefficient: float, loss: str
) -> Examples:
    """Return `examples` with the targets and costs that backpropagation minimizes.

    A move without regrets is imitated. For a move with regrets, the objective is the expected
    regret plus `kl_coefficient` times the KL divergence from a reference policy: that of
    `reference_network`, or else the recorded action. If `loss` is "squared", each direction's
    target is instead the recorded action minus its scaled regret.
    """
    has_regret = ~np.isnan(examples.costs)
    regrets = np.nan_to_num(examples.costs) / kl_coefficient
    if loss == "squared":
        return Examples(examples.inputs, examples.targets - regrets, sizes=examples.sizes)
    reference_policy = examples.targets
    if reference_network and has_regret.any():
        logits = compute_logits(reference_network, examples)
        reference_policy = compute_softmax(logits)[np.isfinite(logits), None]
    uniform_policy = np.repeat(1 / examples.sizes, examples.sizes).astype(np.float32)[:, None]
    smoothed_policy = reference_policy + _LABEL_SMOOTHING * (uniform_policy - reference_policy)
    targets = np.where(has_regret, smoothed_policy, examples.targets)
    return Examples(examples.inputs, targets, costs=regrets, sizes=examples.sizes)


def rescale_logits(network: Network, examples: Examples) -> Network:
    """Scale the output so that its softmax on `examples` is neither uniform nor saturated.

    This changes no action. Evolution depends only on the highest output, so its scale is arbitrary.
    """
    gap = compute_median_gap(compute_logits(network, examples))
    if not gap or network.activations[-1] != "linear":
        return network
    scaled_network = network.with_weights(network.weights)
    output_layer = scaled_network.get_layer_matrices()[-1]
    max_scale = _MAX_RESCALED_WEIGHT / np.abs(output_layer).max()
    output_layer *= min(_TARGET_LOGIT_GAP / np.float32(gap), max_scale)
    return scaled_network


def warn_if_widen_is_ignored(agent: Agent, settings: TuningSettings) -> None:
    """Log a warning if the user set `settings.widen` below the agent's current width."""
    width = agent.network.sizes[1]
    if settings.widen != TuningSettings.widen and 0 < settings.widen < width:
        logging.getLogger("pacnet").warning(
            "--widen does nothing: the first hidden layer already has %d neurons.", width
        )


def _convert_linear_to_relu(network: Network) -> Network:
    """Return an equivalent network with two hidden neurons, using x = relu(x) - relu(-x)."""
    norm = float(np.linalg.norm(network.weights)) or 1.0
    unit_weights = network.weights / norm
    weights = np.concatenate([unit_weights, -unit_weights, [norm, -norm, 0]])
    return Network([network.sizes[0], 2, 1], "relu", weights)


def widen_hidden_layer(agent: Agent, width: int, seed: int) -> Agent:
    """Give the first hidden layer at least `width` neurons, without changing the agent's play."""
    network = agent.network
    hidden_sizes = network.sizes[1:-1]
    if width and not hidden_sizes:
        network = _convert_linear_to_relu(network)
    if width > network.sizes[1]:
        network = add_neurons(network, 1, width - network.sizes[1], seed)
        # The new neurons ignore the sensors that the agent ignored.
        input_weights = network.get_layer_matrices()[0][:, :-1]
        input_weights[:, find_unused_inputs(agent.network)] = 0
    return replace(agent, network=network)
