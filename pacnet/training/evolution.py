"""The first stage of a training: generations of the genetic algorithm."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from pacnet.agents.agent import Agent
from pacnet.nn.arrays import Float32Array
from pacnet.nn.editing import find_unused_inputs, fold_constant_inputs
from pacnet.nn.evolution import Evolution
from pacnet.rollout.sensor_ranges import create_empty_ranges, merge_ranges
from pacnet.seeding import SeedPurpose, create_rng
from pacnet.training.config import TrainingSettings
from pacnet.training.fitness import RUNG_COUNT, DeathPenalty, FitnessEvaluator, Ranking
from pacnet.training.learner import derive_learning_seed
from pacnet.training.stage import StepContext, StepResult
from pacnet.training.state import TrainingState, Weights

# Each generation is noisy, so the candidate is a moving average of them (Polyak averaging).
_MIN_AVERAGING_WEIGHT = 0.15
# As the genomes converge, it takes more trials to distinguish them.
_INITIAL_TRIALS_PER_RUNG = 2
_GENERATIONS_PER_EXTRA_TRIAL = 60
_MAX_TRIALS_PER_RUNG = 32
# The full death penalty from the start would teach a population to hide before it can eat.
_INITIAL_DEATH_WEIGHT = 0.05
_DEATH_WEIGHT_RAMP_GENERATIONS = 40


@dataclass(frozen=True)
class EvolutionStage:
    """Evolves the weights of a fixed network. It implements `Stage`.

    Its weights are "genomes", the population; "centre", the mean of the last parents; "mean", the
    moving average of that; and "seen", the minimum and maximum of each sensor so far.
    """

    settings: TrainingSettings
    name: ClassVar[str] = "evolve"
    unit: ClassVar[str] = "generation"

    def build_template_agent(self, initial_agent: Agent) -> Agent:
        """Return the agent whose weights the genomes replace."""
        return initial_agent

    def create_optimizer(
        self, initial_agent: Agent, generation: int = 0, genomes: Float32Array | None = None
    ) -> Evolution:
        """Return the genetic algorithm at `generation`, with `genomes` or a new population."""
        return Evolution(
            initial_agent.network,
            self.settings.evolution,
            seed=derive_learning_seed(self.settings.seed),
            generation=generation,
            genomes=genomes,
        )

    def init_weights(self, agent: Agent) -> Weights:
        """Create a population around `agent`."""
        optimizer = self.create_optimizer(agent)
        return {
            "genomes": optimizer.genomes,
            "centre": optimizer.centre,
            "mean": optimizer.centre,
            "seen": create_empty_ranges(len(agent.sensors)),
        }

    def run_step(self, state: TrainingState, context: StepContext) -> StepResult:
        """Rank the population, breed the next one, and update the moving average."""
        generation = state.step_count
        optimizer = self.create_optimizer(
            state.initial_agents[-1], generation, state.weights["genomes"]
        )
        ranking = self._rank_population(state, context.evaluator)
        optimizer.tell(ranking.ranks)
        average = state.weights["mean"]
        averaging_weight = np.float32(max(_MIN_AVERAGING_WEIGHT, 1 / (generation + 1)))
        weights = {
            "genomes": optimizer.genomes,
            "centre": optimizer.centre,
            "mean": average + averaging_weight * (optimizer.centre - average),
            "seen": merge_ranges(state.weights["seen"], ranking.sensor_ranges),
        }
        return StepResult(weights, ranking=ranking)

    def _rank_population(self, state: TrainingState, evaluator: FitnessEvaluator) -> Ranking:
        """Rank the genomes on new trials, in states that the parents' mean reaches."""
        generation = state.step_count
        evaluator = replace(evaluator, agent=self.build_template_agent(state.initial_agents[-1]))
        trials_per_rung = min(
            _INITIAL_TRIALS_PER_RUNG + generation // _GENERATIONS_PER_EXTRA_TRIAL,
            _MAX_TRIALS_PER_RUNG,
        )
        rng = create_rng(SeedPurpose.FITNESS, self.settings.seed, generation)
        trials = evaluator.sample_trials(state.weights["centre"], trials_per_rung * RUNG_COUNT, rng)
        death_penalty = DeathPenalty(
            mean_score=state.validation.score,
            weight=min(_INITIAL_DEATH_WEIGHT + generation / _DEATH_WEIGHT_RAMP_GENERATIONS, 1.0),
        )
        return evaluator.rank_genomes(state.weights["genomes"], trials, death_penalty)

    def build_candidate(self, state: TrainingState) -> Agent:
        """Return the moving average, with zero weights for untrained sensors that never varied."""
        template = self.build_template_agent(state.initial_agents[-1])
        is_new_agent = not template.origin
        is_untrained_input = find_unused_inputs(template.network) | is_new_agent
        sensor_minima, sensor_maxima = state.weights["seen"]
        network = template.network.with_weights(state.weights["mean"])
        network = fold_constant_inputs(network, is_untrained_input, sensor_minima, sensor_maxima)
        return replace(template, network=network, value_function=None)
