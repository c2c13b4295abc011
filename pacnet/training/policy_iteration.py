"""The second stage of a training: approximate policy iteration.

Each round records the agent's play, estimates the regret of each action by rollouts (the filter),
and improves the policy on those estimates by backpropagation.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from pacnet.agents.agent import Agent
from pacnet.engine.arena import Arena
from pacnet.engine.batch import StateBatch
from pacnet.nn.arrays import Float32Array
from pacnet.nn.examples import Examples
from pacnet.parallel.pool import check_cancelled
from pacnet.recordings.filter import label_moves
from pacnet.recordings.trajectories import Trajectories
from pacnet.recordings.trajectory_buffer import collect_trajectories
from pacnet.seeding import SeedPurpose, create_rng
from pacnet.training.budget import StageBudget
from pacnet.training.config import TrainingSettings
from pacnet.training.examples import build_examples, widen_hidden_layer
from pacnet.training.fitness import MAX_START_BOARD
from pacnet.training.learner import Learner, derive_learning_seed
from pacnet.training.stage import StepContext, StepResult
from pacnet.training.state import TrainingState, Weights

_SEGMENT_MOVES = 1500  # the maximum length of a recorded trajectory
# Segments start on boards up to this multiple of what the agent's score implies, plus a minimum.
_START_BOARD_FACTOR = 2
_MIN_START_BOARD_COUNT = 5
_RECORDED_MOVES_PER_TASK = 12_000
_ROLLOUT_MOVES_PER_RECORDED_MOVE = 8.0
# A few large rounds gain more than many small ones, so each is a fraction of all moves before it.
_ROUND_MOVES_FRACTION = 0.28
_MAX_ROUND_MOVES = 32_000_000
_DEFAULT_EPOCHS = 12
# Collection gets this fraction of the remaining seconds, and backpropagation gets the rest.
_COLLECTION_TIME_FRACTION = 0.8
# Epochs that the user asked for are abandoned at this multiple of the time limit.
_MAX_TIME_OVERRUN_FACTOR = 1.06
# The candidate is a moving average of the rounds' networks (Polyak averaging).
_MIN_AVERAGING_WEIGHT = 0.3


class TaskKey(NamedTuple):
    """Identifies a collection task. It determines the task's games, whichever worker runs it."""

    round_index: int
    task_index: int

    @property
    def level_index(self) -> int:
        """The index of the level to play, so that the tasks cycle through the arena's levels."""
        return self.round_index + self.task_index

    def create_rng(self, seed: int) -> np.random.Generator:
        """Return the task's random stream in the training with `seed`."""
        return create_rng(SeedPurpose.RECORDING, seed, self.round_index, self.task_index)


class TaskResult(NamedTuple):
    """A collection task's examples, and its move counts for `MoveCounter.add_moves`."""

    examples: Examples
    played_moves: int
    auxiliary_moves: int


def collect_segments(
    agent: Agent,
    arena: Arena,
    *,
    mean_score: float,
    move_count: int,
    level_index: int,
    rng: np.random.Generator,
) -> Trajectories:
    """Record about `move_count` moves, on the boards that an agent with `mean_score` reaches."""
    maze = arena.get_maze(level_index, int(rng.integers(1 << 62)))
    last_board = arena.rules.last_board
    estimated_game_moves = last_board * 2 * len(maze.tiles)
    segment_count = move_count // min(_SEGMENT_MOVES, estimated_game_moves)
    reachable_boards = round(_START_BOARD_FACTOR * mean_score / maze.reward_scale.board_points)
    max_board = min(reachable_boards + _MIN_START_BOARD_COUNT, MAX_START_BOARD, last_board)
    boards = rng.integers(1, max_board + 1, size=segment_count)
    rng_keys = rng.integers(1 << 63, size=segment_count, dtype=np.uint64)
    games = StateBatch.start_games(maze, rng_keys, boards)
    return collect_trajectories(agent, games, _SEGMENT_MOVES)


def _collect_task_examples(
    agent: Agent, settings: TrainingSettings, mean_score: float, rollout_budget: float, key: TaskKey
) -> TaskResult:
    """Record play, and label it with about `rollout_budget` rollout moves for each move."""
    rng = key.create_rng(settings.seed)
    trajectories = collect_segments(
        agent,
        settings.arena,
        mean_score=mean_score,
        move_count=_RECORDED_MOVES_PER_TASK,
        level_index=key.level_index,
        rng=rng,
    )
    trajectories, rollout_moves = label_moves(
        trajectories, agent, settings.filter, rollout_budget, mean_score, rng
    )
    return TaskResult(build_examples(trajectories, agent), len(trajectories), rollout_moves)


@dataclass(frozen=True)
class PolicyIterationStage:
    """Improves an agent in rounds of policy evaluation and improvement. It implements `Stage`.

    Its weights are "latest", the network that plays and learns, and "mean", the moving average of
    that network.
    """

    settings: TrainingSettings
    name: ClassVar[str] = "finetune"
    unit: ClassVar[str] = "round"

    def widen_agent(self, agent: Agent) -> Agent:
        """Return an agent that plays like `agent`, with the hidden layer that the rounds train."""
        return widen_hidden_layer(agent, self.settings.tuning.widen, self.settings.seed)

    def init_weights(self, agent: Agent) -> Weights:
        """Start both networks from the widened `agent`."""
        weights = self.widen_agent(agent).network.weights
        return {"latest": weights, "mean": weights}

    def build_candidate(self, state: TrainingState) -> Agent:
        """Return the moving average."""
        return self.widen_agent(state.initial_agents[-1]).with_weights(state.weights["mean"])

    def run_step(self, state: TrainingState, context: StepContext) -> StepResult:
        """Collect examples with the latest network, train it on them, and update the average."""
        round_index = state.step_count
        agent = self.build_candidate(state).with_weights(state.weights["latest"])
        task_count = self._compute_task_count(context.evaluator.counter.simulated)
        task_examples = self._collect_examples(agent, state, context, task_count)
        is_collection_complete = len(task_examples) == task_count
        examples = Examples.concatenate(task_examples)
        if not examples:
            return StepResult(state.weights, is_collection_complete)

        latest = self._improve_policy(agent, examples, round_index, context.budget)
        averaging_weight = min(max(_MIN_AVERAGING_WEIGHT, 2 / (round_index + 1)), 1.0)
        if round_index > 0:
            averaging_weight *= len(task_examples) / task_count  # A truncated round counts less.
        average = state.weights["mean"]
        average = average + np.float32(averaging_weight) * (latest - average)
        return StepResult(
            weights={"latest": latest, "mean": average},
            is_complete=is_collection_complete and not context.budget.has_overrun,
        )

    def _compute_task_count(self, training_moves: int) -> int:
        """Return the number of collection tasks in a round that starts after `training_moves`."""
        round_moves = min(_ROUND_MOVES_FRACTION * training_moves, _MAX_ROUND_MOVES)
        round_moves = max(round_moves, self.settings.round_moves)
        task_moves = _RECORDED_MOVES_PER_TASK * (1 + _ROLLOUT_MOVES_PER_RECORDED_MOVE)
        return max(round(round_moves / task_moves), 1)

    def _collect_examples(
        self, agent: Agent, state: TrainingState, context: StepContext, task_count: int
    ) -> list[Examples]:
        """Return the examples of `task_count` tasks, or of fewer if the budget runs out."""
        round_index = state.step_count
        budget = context.budget
        max_rollout_moves = self.settings.filter.moves or np.inf
        rollout_budget = min(
            _ROLLOUT_MOVES_PER_RECORDED_MOVE,
            max_rollout_moves / (task_count * _RECORDED_MOVES_PER_TASK),
        )
        mean_score = max(state.validation.score, 0)
        tasks = (
            (agent, self.settings, mean_score, rollout_budget, TaskKey(round_index, task_index))
            for task_index in range(task_count)
        )
        now = budget.clock.seconds
        deadline = now + _COLLECTION_TIME_FRACTION * (budget.max_seconds - now)
        collection_budget = replace(budget, max_seconds=deadline)
        task_examples = []
        workers = context.evaluator.workers
        for result in workers.map(_collect_task_examples, tasks, prefetch_factor=2):
            task_examples.append(result.examples)
            context.evaluator.counter.add_moves(result.played_moves, result.auxiliary_moves)
            completed_rounds = round_index + len(task_examples) / task_count
            fraction = max(
                budget.get_spent_fraction(round_index), completed_rounds / budget.max_steps
            )
            context.progress(self.name, fraction, f"playing round {round_index + 1}")
            if collection_budget.is_spent(round_index):
                break
        return task_examples

    def _improve_policy(
        self, agent: Agent, examples: Examples, round_index: int, budget: StageBudget
    ) -> Float32Array:
        """Return the weights after backpropagation. A timeout sets `budget.has_overrun`."""
        tuning = self.settings.tuning
        learner = Learner(
            agent.network,
            tuning.backprop,
            kl_coefficient=tuning.anchor,
            seed=derive_learning_seed(self.settings.seed, round_index + 1),
        )
        deadline = _MAX_TIME_OVERRUN_FACTOR * budget.max_seconds
        for fraction, _ in learner.run_epochs(
            lambda: [examples],
            epoch_count=tuning.epochs or _DEFAULT_EPOCHS,
            example_count=len(examples),
        ):
            check_cancelled()
            if fraction < 1 and tuning.epochs and budget.clock.seconds > deadline:
                budget.has_overrun = True
                break
        return learner.network.weights
