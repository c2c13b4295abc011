"""Rounds that train a value function on afterstates, by Q(λ).

A round alternates between playing a batch of moves and fitting the batch's λ-returns. While one
worker fits a batch, the others play the next with the weights from before that fit. The order of
all updates is therefore fixed, whatever the number of workers.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, ClassVar

import numpy as np

from pacnet.agents.agent import Agent
from pacnet.engine.arena import Arena
from pacnet.engine.maze import compile_maze
from pacnet.nn.sparse import SparseNetwork
from pacnet.nn.sparse_backprop import SparseBackprop
from pacnet.rollout.value_function import ValueFunction, derive_value_reward
from pacnet.seeding import SeedPurpose, create_rng
from pacnet.training.config import TrainingSettings
from pacnet.training.learner import derive_learning_seed
from pacnet.training.stage import StepContext, StepResult
from pacnet.training.state import TrainingState, Weights
from pacnet.training.value_examples import ValueExamples, collect_value_examples

VALUE_ROUND_MOVES = 1_000_000  # the default of `round_moves`
MOVES_PER_BATCH = 65_536
_TASKS_PER_BATCH = 4
_LEARNING_RATE_SCALE = 1 / 3  # on `BackpropSettings.learning_rate`
# The learning rate and the temperature are halved after this many moves, a third after twice as
# many, and so on. They do not depend on the budget, so a training can be extended.
_DECAY_MOVES = 6_000_000
_INITIAL_TEMPERATURE = 0.005  # as a fraction of a board's points
_MIN_TEMPERATURE_FRACTION = 0.2
_AVERAGING_DIVISOR = 8  # The candidate averages about the last eighth of the rounds.
# `train` learns values by default where they beat policy iteration: see `suits_value_learning`.
_MAX_BOARDS = 8
_MAX_TILES = 400
_MAX_LEVELS = 1


def suits_value_learning(arena: Arena) -> bool:
    """Whether `arena` is a short game on one small level, whose tiles can be learnt in minutes.

    In a long game the score depends on rare deaths, which the risk sensor predicts far better.
    """
    if arena.rules.last_board > _MAX_BOARDS or len(arena.levels) > _MAX_LEVELS:
        return False
    return all(
        level and len(compile_maze(level, arena.rules).tiles) <= _MAX_TILES
        for level in arena.levels
    )


def can_continue(agent: Agent, arena: Arena, reward_name: str) -> bool:
    """Whether `agent` has a value function for `arena` and the reward `reward_name`."""
    value_function = agent.value_function
    if not value_function or value_function.arena != arena:
        return False
    return value_function.reward == derive_value_reward(arena.get_maze(0, 0), reward_name)


def get_learning_rate(learning_rate: float, trained_moves: int) -> float:
    """Return the decayed step size for the setting `learning_rate`, after `trained_moves`."""
    return _LEARNING_RATE_SCALE * learning_rate / (1 + trained_moves / _DECAY_MOVES)


def _get_temperature(value_function: ValueFunction, trained_moves: int) -> float:
    fraction = max(1 / (1 + trained_moves / _DECAY_MOVES), _MIN_TEMPERATURE_FRACTION)
    return _INITIAL_TEMPERATURE * fraction * value_function.reward.output_scale


_create_value_function = lru_cache(maxsize=2)(ValueFunction.create)


def _fit_batch(
    backprop: SparseBackprop, batch: list[ValueExamples], learning_rate: float
) -> tuple[SparseBackprop, SparseNetwork]:
    """Train on `batch`. Return `backprop` too, since on a cluster it is a copy."""
    if batch:
        examples = ValueExamples.concatenate(batch)
        backprop.run_epoch(examples.inputs, examples.targets, learning_rate)
    return backprop, backprop.network


def _call_task(task: Callable[[], Any]) -> Any:
    return task()


@dataclass(frozen=True)
class ValueStage:
    """Trains a value function for the initial agent, whose sensor network stays as it is."""

    settings: TrainingSettings
    name: ClassVar[str] = "finetune"
    unit: ClassVar[str] = "round"

    def _get_initial_value_function(self, agent: Agent) -> ValueFunction:
        assert self.settings.reward is not None
        settings = self.settings
        if agent.value_function and can_continue(agent, settings.arena, self.settings.reward):
            return agent.value_function
        return _create_value_function(settings.arena, self.settings.reward, settings.seed)

    def _count_trained_moves(self, state: TrainingState) -> int:
        initial = self._get_initial_value_function(state.initial_agents[-1])
        return initial.trained_moves + state.step_count * self.settings.round_moves

    def init_weights(self, agent: Agent) -> Weights:
        """Start from the value function of `agent`, or else from a new one."""
        network = self._get_initial_value_function(agent).network
        accumulators = SparseBackprop(network).accumulators
        return {"latest": network.weights, "mean": network.weights, "accumulators": accumulators}

    def build_candidate(self, state: TrainingState) -> Agent:
        """Return the initial agent, with the moving average of the value function's weights."""
        agent = state.initial_agents[-1]
        value_function = self._get_initial_value_function(agent).with_weights(
            state.weights["mean"], self._count_trained_moves(state)
        )
        return replace(agent, value_function=value_function)

    def _create_play_tasks(
        self, player: ValueFunction, move_count: int, round_index: int, batch_index: int
    ) -> list[Callable[[], ValueExamples]]:
        return [
            partial(
                collect_value_examples,
                player,
                self.settings.arena,
                level_index=(round_index + batch_index) * _TASKS_PER_BATCH + task_index,
                move_count=math.ceil(move_count / _TASKS_PER_BATCH),
                temperature=_get_temperature(player, player.trained_moves),
                rng=create_rng(
                    SeedPurpose.RECORDING, self.settings.seed, round_index, batch_index, task_index
                ),
            )
            for task_index in range(_TASKS_PER_BATCH)
        ]

    def run_step(self, state: TrainingState, context: StepContext) -> StepResult:
        """Play and fit the batches of one round, and update the moving average."""
        settings = self.settings
        round_index = state.step_count
        player = self._get_initial_value_function(state.initial_agents[-1]).with_weights(
            state.weights["latest"], self._count_trained_moves(state)
        )
        seed = derive_learning_seed(settings.seed, round_index + 1)
        backprop = SparseBackprop(player.network, seed, state.weights["accumulators"])
        rate = get_learning_rate(settings.tuning.backprop.learning_rate, player.trained_moves)
        batch_count = math.ceil(settings.round_moves / MOVES_PER_BATCH)
        batch_moves = math.ceil(settings.round_moves / batch_count)

        batch: list[ValueExamples] = []
        finished_count = 0
        while finished_count < batch_count:
            tasks = [
                partial(_fit_batch, backprop, batch, rate),
                *self._create_play_tasks(player, batch_moves, round_index, finished_count),
            ]
            results = context.evaluator.workers.map(_call_task, [(task,) for task in tasks])
            (backprop, network), *batch = results
            player = replace(player, network=network)
            context.evaluator.counter.add_moves(sum(len(part.targets) for part in batch))
            finished_count += 1
            if context.budget.is_spent(round_index):
                break
        backprop, network = _fit_batch(backprop, batch, rate)

        averaging_weight = _AVERAGING_DIVISOR / (_AVERAGING_DIVISOR + round_index)
        if round_index > 0:
            averaging_weight *= finished_count / batch_count  # A truncated round counts less.
        average = state.weights["mean"]
        weights = {
            "latest": network.weights,
            "mean": average + np.float32(averaging_weight) * (network.weights - average),
            "accumulators": backprop.accumulators,
        }
        return StepResult(weights, is_complete=finished_count == batch_count)
