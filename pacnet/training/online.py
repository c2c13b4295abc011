"""Online training: a student plays, and learns from each batch of its play as it arrives.

With a teacher this is DAgger, and without one it is Q-learning with λ-returns. It replaces both
evolution and policy iteration if there is a teacher or the student has raw sensors. Such a network
is too large to evolve, and needs more examples than rollouts could label.
"""

from dataclasses import replace

import numpy as np

from pacnet.agents.agent import Agent
from pacnet.nn.arrays import Float32Array
from pacnet.nn.backprop import Backprop
from pacnet.nn.network import Network
from pacnet.training.config import TrainingSettings
from pacnet.training.learner import derive_learning_seed
from pacnet.training.online_examples import (
    AUXILIARY_SENSORS,
    build_dagger_examples,
    build_q_learning_examples,
)
from pacnet.training.policy_iteration import (
    PolicyIterationStage,
    TaskKey,
    TaskResult,
    collect_segments,
)
from pacnet.training.stage import StepContext, StepResult
from pacnet.training.state import TrainingState, Weights

ONLINE_ROUND_MOVES = 150_000  # the default of `round_moves`
_MOVES_PER_TASK = 9000
_FIRST_ROUND_DIVISOR = 8  # Rounds grow linearly to their full size from this many times smaller.
# Q-learning's epsilon is a floor plus a term that decays with the rounds.
_MIN_EPSILON = 0.03
_INITIAL_EXTRA_EPSILON = 0.5
_EPSILON_DECAY_EXPONENT = 1.5
# Multipliers of the learning rate, which decays as 1 / sqrt(1 + rounds / _RATE_DECAY_ROUNDS).
_DAGGER_RATE_SCALE = 0.7
_Q_LEARNING_RATE_SCALE = 0.35
_RATE_DECAY_ROUNDS = 15
_AUXILIARY_LOSS_WEIGHT = 0.03
_AVERAGING_DIVISOR = 8  # The candidate averages about the last eighth of the rounds.


def _collect_task_examples(
    student: Agent,
    teacher: Agent | None,
    settings: TrainingSettings,
    mean_score: float,
    key: TaskKey,
) -> TaskResult:
    """Record the play of `student`, and label it with the `teacher` or else with λ-returns."""
    rng = key.create_rng(settings.seed)
    trajectories = collect_segments(
        student,
        settings.arena,
        mean_score=mean_score,
        move_count=_MOVES_PER_TASK,
        level_index=key.level_index,
        rng=rng,
    )
    if teacher:
        examples = build_dagger_examples(trajectories, student, teacher, rng)
        # Each query to the teacher counts as one simulated move.
        return TaskResult(examples, len(trajectories), auxiliary_moves=len(examples))
    examples = build_q_learning_examples(trajectories, student)
    return TaskResult(examples, len(trajectories), auxiliary_moves=0)


def _add_auxiliary_outputs(network: Network, weights: Float32Array | None = None) -> Network:
    """Return `network` with an output for each auxiliary target, and with `weights` if given.

    The new outputs' weights come last, so the original network's weights are a prefix.
    """
    output_count = len(AUXILIARY_SENSORS)
    if weights is None:
        weights = np.pad(network.weights, (0, output_count * (network.sizes[-2] + 1)))
    return Network([*network.sizes[:-1], 1 + output_count], network.activations, weights)


class OnlineStage(PolicyIterationStage):
    """Trains by DAgger or Q-learning. With a teacher, "latest" includes the auxiliary outputs."""

    def init_weights(self, agent: Agent) -> Weights:
        """Start both networks from the widened `agent`."""
        network = self.widen_agent(agent).network
        latest = _add_auxiliary_outputs(network) if self.settings.teacher else network
        return {"latest": latest.weights, "mean": network.weights}

    def run_step(self, state: TrainingState, context: StepContext) -> StepResult:
        """Collect a round's examples, train on each task's as they arrive, and average."""
        settings = self.settings
        round_index = state.step_count
        student, backprop = self._prepare_round(state)
        rate_scale = _DAGGER_RATE_SCALE if state.teacher else _Q_LEARNING_RATE_SCALE
        rate_scale /= np.sqrt(1 + round_index / _RATE_DECAY_ROUNDS)
        size_fraction = min((1 + round_index / 2) / _FIRST_ROUND_DIVISOR, 1)
        task_count = max(round(settings.round_moves * size_fraction / _MOVES_PER_TASK), 1)
        mean_score = max(state.validation.score, 0)
        tasks = (
            (student, state.teacher, settings, mean_score, TaskKey(round_index, task_index))
            for task_index in range(task_count)
        )
        finished_count = 0
        workers = context.evaluator.workers
        for result in workers.map(_collect_task_examples, tasks, prefetch_factor=2):
            context.evaluator.counter.add_moves(result.played_moves, result.auxiliary_moves)
            finished_count += 1
            if result.examples:
                for _ in range(settings.tuning.epochs or 1):
                    backprop.epoch(result.examples, rate_scale)
            if context.budget.is_spent(round_index):
                break

        averaging_weight = _AVERAGING_DIVISOR / (_AVERAGING_DIVISOR + round_index)
        if round_index > 0:
            averaging_weight *= finished_count / task_count  # A truncated round counts less.
        latest = backprop.network.weights
        average = state.weights["mean"]
        average = average + np.float32(averaging_weight) * (latest[: len(average)] - average)
        return StepResult(
            weights={"latest": latest, "mean": average}, is_complete=finished_count == task_count
        )

    def _prepare_round(self, state: TrainingState) -> tuple[Agent, Backprop]:
        """Return the agent that plays the round, and an optimizer of the latest network.

        In DAgger the moving average plays. In Q-learning the latest network plays, epsilon-greedy.
        """
        round_index = state.step_count
        student = self.build_candidate(state)
        backprop_settings = self.settings.tuning.backprop
        seed = derive_learning_seed(self.settings.seed, round_index + 1)
        if state.teacher:
            network = _add_auxiliary_outputs(student.network, state.weights["latest"])
            return student, Backprop(network, backprop_settings, seed, hints=_AUXILIARY_LOSS_WEIGHT)
        extra_epsilon = _INITIAL_EXTRA_EPSILON / (1 + round_index) ** _EPSILON_DECAY_EXPONENT
        student = student.with_weights(state.weights["latest"])
        student = replace(student, whim=_MIN_EPSILON + extra_epsilon)
        return student, Backprop(student.network, replace(backprop_settings, loss="squared"), seed)
