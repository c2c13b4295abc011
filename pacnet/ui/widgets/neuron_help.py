"""One-line descriptions of sensors and neurons."""

from pacnet.sensors.planes import CELLS, PLANES
from pacnet.sensors.registry import SENSORS
from pacnet.ui.widgets.diagram import Diagram, Neuron


def describe_sensor(name: str) -> str:
    """Return what the sensor, raw cell or raw plane called `name` measures."""
    if name in SENSORS:
        return SENSORS[name].description.replace("`", "")
    if name in CELLS:
        return "a raw cell at [row, column] from Pac-Man; row -1 is ahead"
    if name in PLANES:
        return "a whole plane of raw tiles"
    return "from a plug-in"


def describe_neuron(diagram: Diagram, neuron: Neuron, value: float) -> str:
    """Return the name, the current `value` and the meaning of a `neuron` of the `diagram`."""
    agent = diagram.agent
    if neuron.layer == 0:
        name = agent.sensors[neuron.neuron_index]
        effect = " (no effect on the move)" if diagram.is_inert[neuron.neuron_index] else ""
        return f"{name} = {value:.2f}{effect}: {describe_sensor(name)}"
    if neuron.layer == len(agent.network.activations):
        return f"output = {value:+.2f}: the score, except that risk can only lower a score"
    activation = agent.network.activations[neuron.layer - 1]
    name = f"neuron {neuron.neuron_index} of layer {neuron.layer}"
    return f"{name} = {value:.2f}: {activation} of its weighted inputs and its bias"
