"""A fully connected neural network and three algorithms that train it, independent of Pac-Man.

Suggested reading order:

1. The model: `network`, `activations` and `forward`.
2. The genetic algorithm: `evolution` and `breeding`. `growth` and `supernet` add the topology.
3. Backpropagation: `backprop`, `minibatch`, `losses`, `backward` and `optimizers`.

`layout` and `matmul` make the two passes fast, and `editing` changes a network's shape.
"""

from pacnet.nn.backprop import Backprop
from pacnet.nn.evolution import Evolution
from pacnet.nn.examples import Examples
from pacnet.nn.growth import Growth
from pacnet.nn.network import Network
from pacnet.settings import BackpropSettings, EvolutionSettings

__all__ = [
    "Backprop",
    "BackpropSettings",
    "Evolution",
    "EvolutionSettings",
    "Examples",
    "Growth",
    "Network",
]
