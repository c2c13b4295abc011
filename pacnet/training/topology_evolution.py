"""The first stage of a training under `--grow`: it evolves the network's topology too."""

from dataclasses import replace
from itertools import compress

import numpy as np

from pacnet.agents.agent import Agent
from pacnet.nn.arrays import Float32Array
from pacnet.nn.editing import find_unused_inputs, remove_unused_inputs
from pacnet.nn.growth import Growth
from pacnet.nn.supernet import Supernet
from pacnet.sensors.registry import SENSORS, SITUATION
from pacnet.training.evolution import EvolutionStage
from pacnet.training.learner import derive_learning_seed
from pacnet.training.state import TrainingState

#: Connected directly to the output, these add the same to every direction and change no action.
DIRECTION_INDEPENDENT_SENSORS = [
    name
    for name, sensor in SENSORS.items()
    if sensor.group == SITUATION and name not in ("reverse", "corner")
]


class TopologyStage(EvolutionStage):
    """Evolves connections, neurons and weights. A genome is a sparse subnetwork of a supernet."""

    def build_template_agent(self, initial_agent: Agent) -> Agent:
        """Return `initial_agent` with its network embedded in the supernet."""
        return replace(initial_agent, network=Supernet(initial_agent.network).network)

    def create_optimizer(
        self, initial_agent: Agent, generation: int = 0, genomes: Float32Array | None = None
    ) -> Growth:
        """Return the topology optimizer at `generation`, with `genomes` or a new population."""
        return Growth(
            initial_agent.network,
            self.settings.evolution,
            seed=derive_learning_seed(self.settings.seed),
            generation=generation,
            genomes=genomes,
        )

    def build_candidate(self, state: TrainingState) -> Agent:
        """Return the moving average, pruned to the connections, neurons and sensors in use."""
        initial_agent = state.initial_agents[-1].without_value_function()
        optimizer = self.create_optimizer(initial_agent, state.step_count, state.weights["genomes"])
        supernet = optimizer.room
        average = super().build_candidate(state).network
        # In a moving average, a connection that the population has dropped never decays to zero.
        is_negligible = np.abs(average.weights) < optimizer.mutation_size
        average.weights[supernet.connection_genes & is_negligible] = 0
        skip_weights = average.get_layer_matrices()[0][: supernet.skip_neuron_count, :-1]
        skip_weights *= ~np.isin(initial_agent.sensors, DIRECTION_INDEPENDENT_SENSORS)

        network = optimizer.network(average.weights)
        used_sensors = tuple(compress(initial_agent.sensors, ~find_unused_inputs(network)))
        if not used_sensors:
            return replace(initial_agent, network=network)
        return replace(initial_agent, network=remove_unused_inputs(network), sensors=used_sensors)
