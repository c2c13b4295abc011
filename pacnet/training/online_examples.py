"""The targets of online training: a teacher's policy (DAgger), or λ-returns (Q-learning)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacnet.agents.agent import Agent
from pacnet.engine.batch import StateBatch, get_legal_mask
from pacnet.engine.state import PLAYING, ROAMING, STALLED
from pacnet.nn.arrays import Float32Array
from pacnet.nn.examples import Examples
from pacnet.recordings.trajectories import Trajectories
from pacnet.sensors.reader import create_sensor_workspace, read_sensor_rows
from pacnet.training.examples import DIRECTION_COUNT, compute_median_gap, compute_softmax
from pacnet.training.returns import compute_advantages

#: The teacher's sensors that a student also learns to predict. An action carries little
#: information, and these auxiliary targets explain why the teacher chose it.
AUXILIARY_SENSORS = (
    "risk", "trapped", "escape_room", "escape_traps", "room", "sure_room", "lead", "ahead_death",
    "ahead_exits", "ahead_sure_room", "ahead_lead", "hunter_near", "hunter_facing", "pellet_way",
    "deep_way", "fruit_raid", "fruit_hurry",
)  # fmt: skip
_STANDARDIZATION_EPSILON = 0.01
_QUERY_FRACTION = 0.25  # of the moves, on which the teacher is queried
# States are sampled less often if they have neither fruit nor a dangerous ghost within this
# distance, and less often between junctions.
_THREAT_DISTANCE = 7
_QUIET_STATE_WEIGHT = 0.3
_CORRIDOR_STATE_WEIGHT = 0.25
_MIN_JUNCTION_EXITS = 3
_TEACHER_LOGIT_GAP = 1.4  # the median gap between the teacher's two highest logits, after scaling

_DISCOUNT = 0.975
_LAMBDA = 0.75
_PELLET_REWARD = 0.1
_DOUBLE_REWARD_PELLET_COUNT = 20  # A pellet's reward is doubled when this many remain.
_DEATH_PENALTY = 3.0  # It is also the reward for as many points as one board gives.
_MAX_BOARD_FRACTION_PER_MOVE = 0.5


def _read_inputs(agent: Agent, games: StateBatch) -> Float32Array:
    """Return one row of the agent's sensors for each legal direction of each game."""
    return read_sensor_rows(games, create_sensor_workspace(games.maze, agent.sensors))


def _expand_to_directions(outputs: Float32Array, legal_mask: NDArray[np.bool_]) -> Float32Array:
    """Return the legal directions' `outputs` in shape [game, direction], and -inf elsewhere."""
    table = np.full(legal_mask.shape, -np.inf, np.float32)
    table[legal_mask] = outputs
    return table


def _sample_query_indices(
    trajectories: Trajectories, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Sample moves in favour of difficult states, and include all that preceded a failure."""
    maze = trajectories.maze
    states = trajectories.states
    ghosts = states["ghosts"][:, : maze.record.ghosts]
    is_near = maze.tables.distance[states["tile"][:, None], ghosts["tile"]] <= _THREAT_DISTANCE
    is_threatened = (is_near & (ghosts["scared"] == 0) & (ghosts["mode"] == ROAMING)).any(axis=1)
    exit_counts = get_legal_mask(maze, states).sum(axis=1)
    event_weights = np.where(is_threatened | (states["fruit"] > 0), 1, _QUIET_STATE_WEIGHT)
    junction_weights = np.where(exit_counts >= _MIN_JUNCTION_EXITS, 1, _CORRIDOR_STATE_WEIGHT)
    weights = event_weights * junction_weights
    is_sampled = rng.random(len(trajectories)) < _QUERY_FRACTION * weights / weights.mean()
    has_choice = exit_counts > 1
    return np.flatnonzero((is_sampled | trajectories.compute_pre_failure_mask()) & has_choice)


def build_dagger_examples(
    trajectories: Trajectories, student: Agent, teacher: Agent, rng: np.random.Generator
) -> Examples:
    """Label a sample of the states that `student` visited with the softmax policy of `teacher`.

    This is DAgger (Ross, Gordon and Bagnell, 2011), with soft targets as in distillation. The
    further target columns are the teacher's `AUXILIARY_SENSORS`, standardized, or NaN for a sensor
    that the teacher lacks.
    """
    games = trajectories.reconstruct_games(_sample_query_indices(trajectories, rng))
    legal_mask = games.get_legal_mask()
    teacher_inputs = _read_inputs(teacher, games)
    if teacher.get_value_function(games.maze):
        teacher_scores = teacher.score_batch(games)[legal_mask]
    else:
        teacher_scores = teacher.score_inputs(teacher_inputs)
    logits = _expand_to_directions(teacher_scores, legal_mask)
    logit_scale = _TEACHER_LOGIT_GAP / (compute_median_gap(logits) or 1)
    targets = np.full((len(teacher_inputs), 1 + len(AUXILIARY_SENSORS)), np.nan, np.float32)
    targets[:, 0] = compute_softmax(logits * logit_scale)[legal_mask]
    for column, name in enumerate(AUXILIARY_SENSORS, start=1):
        if name in teacher.sensors and len(teacher_inputs):
            values = teacher_inputs[:, teacher.sensors.index(name)]
            deviation = values.std() + _STANDARDIZATION_EPSILON
            targets[:, column] = (values - values.mean()) / deviation
    return Examples(_read_inputs(student, games), targets, sizes=legal_mask.sum(axis=1))


def _compute_rewards(
    trajectories: Trajectories, move_indices: NDArray[np.int64], games: StateBatch
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return each move's reward, and whether it is terminal. `games` are the states before them."""

    def get_next_values(field_name: str) -> NDArray[Any]:
        return trajectories.get_next_values(field_name)[move_indices]

    states = games.states
    next_endings = get_next_values("ending")
    is_failure = (get_next_values("deaths") > states["deaths"]) | (next_endings == STALLED)
    points = get_next_values("score") - states["score"]
    board_fractions = points / trajectories.maze.reward_scale.board_points
    score_rewards = _DEATH_PENALTY * np.clip(board_fractions, 0, _MAX_BOARD_FRACTION_PER_MOVE)
    ate_pellet = get_next_values("hunger") == 0
    scarcity_factors = 1 + _DOUBLE_REWARD_PELLET_COUNT / states["pellets"]
    pellet_rewards = _PELLET_REWARD * ate_pellet * scarcity_factors
    rewards = np.where(is_failure, -_DEATH_PENALTY, score_rewards + pellet_rewards)
    return rewards, is_failure | (next_endings != PLAYING)


def build_q_learning_examples(trajectories: Trajectories, student: Agent) -> Examples:
    """Label each action that `student` took with its λ-return until the next death.

    The network's output for a direction is its action value, Q. A λ-return is that value plus the
    decayed sum of the following TD errors.
    """
    (move_indices,) = np.nonzero(trajectories.directions() >= 0)
    games = trajectories.reconstruct_games(move_indices)
    legal_mask = games.get_legal_mask()
    inputs = _read_inputs(student, games)
    q_values = _expand_to_directions(student.network(inputs)[:, 0], legal_mask)
    is_chosen = trajectories.actions[move_indices, None] == np.arange(DIRECTION_COUNT)

    rewards, is_terminal = _compute_rewards(trajectories, move_indices, games)
    move_numbers = games.states["moves"]
    advantages = compute_advantages(
        rewards=rewards,
        selected_values=q_values[is_chosen],
        best_values=q_values.max(axis=1),
        is_terminal=is_terminal,
        is_truncated=np.roll(move_numbers, -1) != move_numbers + 1,
        discount=_DISCOUNT,
        trace_decay=_LAMBDA,
    )
    lambda_returns = q_values[is_chosen] + advantages
    return Examples(inputs[is_chosen[legal_mask]], lambda_returns[:, None])
