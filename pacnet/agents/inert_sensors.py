"""Finding the sensors that cannot affect an agent's move.

An agent takes the direction with the highest score. A sensor that reads the same for all
directions shifts all scores equally, unless a nonlinear neuron combines it with one that does not.
"""

import numpy as np
from numpy.typing import NDArray

from pacnet.agents.agent import Agent
from pacnet.sensors.planes import CELLS
from pacnet.sensors.registry import SENSORS, SITUATION

_DIRECTIONAL_SITUATION_SENSORS = ("reverse", "corner")
_UNBOUNDED = 1e30  # finite, so that its product with a zero weight is 0


def _depends_on_direction(name: str) -> bool:
    if name in SENSORS:
        return SENSORS[name].group != SITUATION or name in _DIRECTIONAL_SITUATION_SENSORS
    if name in CELLS:
        return len(set(CELLS[name])) > 1
    return True  # a custom sensor may read `view.direction`


def _get_bounds(name: str) -> tuple[float, float]:
    if name in SENSORS:
        return SENSORS[name].low, SENSORS[name].high
    return -_UNBOUNDED, _UNBOUNDED


def _multiply_masks(left: NDArray[np.bool_], right: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the Boolean matrix product. It uses float32, because NumPy's is not vectorized."""
    return np.asarray(left.astype(np.float32) @ right.astype(np.float32) > 0)


def find_inert_sensors(agent: Agent) -> tuple[str, ...]:
    """Find the sensors whose values provably cannot change which direction scores highest.

    Args:
        agent: The agent to analyze. No game is played, and no plugin is needed.

    Returns:
        The sensors' names, in the agent's order: those with no path to the output, and those that
        are equal for all directions and only add a constant to the scores.
    """
    network = agent.network
    directional = np.array([_depends_on_direction(name) for name in agent.sensors])
    low, high = np.array([_get_bounds(name) for name in agent.sensors], np.float64).T
    # [neuron, sensor]: whether the sensor affects the neuron's value, and whether it affects the
    # difference between the neuron's values for two directions.
    affects_value = np.eye(len(agent.sensors), dtype=np.bool_)
    affects_difference = np.diag(directional)
    layers = list(zip(network.get_layer_matrices(), network.activations, strict=True))
    for index, (matrix, activation) in enumerate(layers):
        weights = matrix[:, :-1]
        biases = matrix[:, -1]
        positive = weights.clip(min=0)
        negative = weights.clip(max=0)
        input_low = positive @ low + negative @ high + biases
        input_high = positive @ high + negative @ low + biases
        connected = weights != 0
        if activation == "relu":
            nonlinear = (input_low < 0) & (input_high > 0)
            connected[input_high <= 0] = False
            low = input_low.clip(0, _UNBOUNDED)
            high = input_high.clip(0, _UNBOUNDED)
        else:
            # The other activations are strictly increasing, so at the output they keep the order.
            is_hidden = index < len(layers) - 1
            nonlinear = np.full(len(matrix), is_hidden and activation != "linear")
            high = np.full(len(matrix), _UNBOUNDED)
            low = -high
        affects_value = _multiply_masks(connected, affects_value)
        affects_difference = _multiply_masks(connected, affects_difference)
        combining = nonlinear & affects_difference.any(axis=1)
        affects_difference[combining] = affects_value[combining]
    # Whatever its weights, `risk` rules out a certain death.
    effective = affects_difference[0] | (np.array(agent.sensors) == "risk")
    return tuple(name for name, flag in zip(agent.sensors, effective, strict=True) if not flag)
