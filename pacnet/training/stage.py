"""The protocol of a training stage, such as evolution or policy iteration.

A stage holds no mutable state. Everything that it learns is in the `Weights` that it returns, which
checkpoints store, and it derives its random streams from the seed and `state.step_count`. That is
what makes a resumed training equal to an uninterrupted one.
"""

from typing import ClassVar, NamedTuple, Protocol

from pacnet.agents.agent import Agent
from pacnet.progress import ProgressCallback
from pacnet.training.budget import StageBudget
from pacnet.training.fitness import FitnessEvaluator, Ranking
from pacnet.training.state import TrainingState, Weights


class StepContext(NamedTuple):
    """The resources that the trainer gives to a step.

    Attributes:
        evaluator: Computes fitness. Its `workers` run a step's tasks, and every move that a step
            simulates must be added to its `counter`.
        budget: The stage's limits. A long step may check them and end early.
        progress: Receives progress within a long step. The trainer reports the step's end.
    """

    evaluator: FitnessEvaluator
    budget: StageBudget
    progress: ProgressCallback


class StepResult(NamedTuple):
    """The outcome of one generation or round.

    Attributes:
        weights: The stage's new arrays, with the names and shapes that `init_weights` returns.
        is_complete: False if the budget truncated the step, which a resumed training repeats.
        ranking: The population's ranking if the step was a generation, and None for a round.
    """

    weights: Weights
    is_complete: bool = True
    ranking: Ranking | None = None


class Stage(Protocol):
    """A learning algorithm that the trainer runs step by step.

    Attributes:
        name: The stage's name in progress reports, logs and agents' origins.
        unit: The name of one step: "generation" or "round".
    """

    name: ClassVar[str]
    unit: ClassVar[str]

    def init_weights(self, agent: Agent) -> Weights:
        """Return the arrays that the stage updates, when it starts from `agent`."""

    def run_step(self, state: TrainingState, context: StepContext) -> StepResult:
        """Run one generation or round from `state.weights`, without modifying them."""

    def build_candidate(self, state: TrainingState) -> Agent:
        """Return the agent that `state.weights` represent, to validate or deliver."""
