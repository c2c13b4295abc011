"""The rollout kernel, which repeats: read the sensors, select an action, step.

Fitness, evaluation, recording, counterfactual evaluation and the look-ahead all use `Runner`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.batch import StateBatch
from pacnet.engine.maze import Maze
from pacnet.engine.maze_dtypes import MASK_DIRECTIONS, MASK_SIZE, UNREACHABLE, DistanceTables
from pacnet.engine.reward import step_with_reward
from pacnet.engine.state import GAME, PLAYING, STOP, Flags, Record, Records
from pacnet.kernels.jit import inline, kernel, to_int64
from pacnet.nn.arrays import Float32Array
from pacnet.parallel.pool import check_cancelled
from pacnet.rollout.action_selection import (
    LOOKAHEAD_TOLERANCE,
    VALUE_TOLERANCE,
    PackedPolicy,
    pack_policy,
    select_action,
)
from pacnet.rollout.action_values import ValueWorkspace, create_value_workspace
from pacnet.rollout.policy_spec import PolicySpec
from pacnet.sensors.custom import raise_pending_sensor_error
from pacnet.sensors.distances import find_nearest_pellet_distance
from pacnet.sensors.reader import SensorWorkspace, create_sensor_workspace
from pacnet.sensors.risk import compute_risk

# Estimates of work, in an arbitrary unit. One call of the kernel takes about 0.1 seconds.
_WORK_PER_CALL = 200_000_000
_BASE_WORK_PER_MOVE = 1000
_WORK_PER_TILE = 4
_SEARCH_WORK_PER_MOVE = 15_000
_LOOKAHEAD_WORK_PER_MOVE = 200_000
_VALUE_SEARCH_WORK_PER_MOVE = 4_000_000
_MIN_MOVES_PER_CALL = 16

# A death after a move with at least this risk was predicted, and is not penalized a second time.
_PREDICTED_DEATH_THRESHOLD = 0.01
_CERTAIN_DEATH_THRESHOLD = 0.9
_NO_ACTION = -1


class RolloutJob(NamedTuple):
    """The arguments and the outputs of `Runner.play_games`, which describes them."""

    genome_indices: NDArray[np.int64]
    first_actions: NDArray[np.int64]
    max_moves: int
    stop_at_death: bool
    stop_at_clear: bool
    stop_at_risk: bool
    discount: float
    death_penalty: float
    # The outputs.
    returns: NDArray[np.float64]
    first_action_risks: NDArray[np.float64]
    trace_states: Records
    trace_actions: NDArray[np.int8]


@inline
def _compute_uncharged_risk(
    maze: Record,
    tables: DistanceTables,
    search: Record,
    game: Record,
    pellets: Flags,
    risk: float,
    charged_risk: float,
) -> float:
    """Return the part of a move's `risk` that `charged_risk`, the previous move's, does not cover.

    Deaths are too rare to learn from, so the reward charges for each risk when it is taken. If a
    random outcome then makes that risk a certain death in every direction, nothing more is charged.
    """
    was_predicted = _PREDICTED_DEATH_THRESHOLD <= charged_risk < _CERTAIN_DEATH_THRESHOLD
    if risk < _CERTAIN_DEATH_THRESHOLD or not was_predicted:
        return max(risk - charged_risk, 0.0)
    exits = maze.tiles[game.tile].exits
    for index in range(MASK_SIZE[exits]):
        direction = to_int64(MASK_DIRECTIONS[exits, index])
        if compute_risk(maze, tables, search, game, pellets, direction) < _CERTAIN_DEATH_THRESHOLD:
            return risk - charged_risk
    return 0.0


@kernel
def _play_games(
    mazes: Records,
    tables: DistanceTables,
    workspace: SensorWorkspace,
    policy: PackedPolicy,
    value_workspace: ValueWorkspace | None,
    job: RolloutJob,
    states: Records,
    pellet_rows: Flags,
    start: int,
    stop: int,
) -> int:
    """Play the games `start:stop` of a batch, and return the total number of moves."""
    maze = mazes[0]
    search = workspace.search[0]
    move_count = 0
    for index in range(start, stop):
        game = states[index]
        pellets = pellet_rows[index]
        initial_deaths = game.deaths
        initial_cleared = game.cleared
        action = job.first_actions[index]
        discounted_return = 0.0
        weight = 1.0
        charged_risk = 0.0
        for _ in range(job.max_moves):
            if (
                game.ending != PLAYING
                or (job.stop_at_death and game.deaths != initial_deaths)
                or (job.stop_at_clear and game.cleared != initial_cleared)
            ):
                break
            if action < 0:
                action, risk = select_action(
                    maze,
                    tables,
                    workspace,
                    policy,
                    value_workspace,
                    job.genome_indices[index],
                    game,
                    pellets,
                )
                if job.stop_at_risk and risk > 0:
                    break
            else:
                risk = compute_risk(maze, tables, search, game, pellets, action)
                job.first_action_risks[index] = risk
            if move_count < len(job.trace_actions):
                job.trace_states[move_count] = game
                job.trace_actions[move_count] = action

            if not search.limits.discrepancies_are_rare:
                risk = 0.0  # Deaths are then frequent enough to be penalized themselves.
            risk_penalty = job.death_penalty * _compute_uncharged_risk(
                maze, tables, search, game, pellets, risk, charged_risk
            )
            death_penalty = 0.0 if risk >= _PREDICTED_DEATH_THRESHOLD else job.death_penalty
            reward = step_with_reward(maze, game, pellets, action, death_penalty)
            discounted_return += weight * (reward - risk_penalty)
            weight *= job.discount
            move_count += 1
            action = _NO_ACTION
            charged_risk = risk
        # A truncated game's return decreases with the distance to the next reachable pellet.
        if game.ending == PLAYING:
            distance = find_nearest_pellet_distance(maze, tables.distance, pellets, game.tile)
            discounted_return -= weight * maze.prices.distance * (distance % UNREACHABLE)
        job.returns[index] = discounted_return
    return move_count


def _estimate_moves_per_call(spec: PolicySpec, maze: Maze, lookahead: bool) -> int:
    work = _BASE_WORK_PER_MOVE + _WORK_PER_TILE * len(maze.tiles) + spec.network.layout.size // 2
    if lookahead and spec.get_value_function(maze):
        work += _VALUE_SEARCH_WORK_PER_MOVE
    elif lookahead:
        work += _LOOKAHEAD_WORK_PER_MOVE
    elif spec.uses_search:
        work += _SEARCH_WORK_PER_MOVE
    return max(_WORK_PER_CALL // work, _MIN_MOVES_PER_CALL)


class Runner:
    """Plays games on one maze, in one thread, with an agent or with many genomes of its shape.

    Args:
        agent: The network, its sensors and its epsilon.
        maze: The maze of all games to play.
        genomes: Weights of shape [genome, weight] that replace the network's own.
        lookahead: Whether a deeper risk search overrides the network's unnecessary risks or,
            for a value function, rollouts refine its values.

    Attributes:
        moves_per_call: About how many moves to request in one call, so that Ctrl-C is prompt.
        move_count: The number of moves played so far.
        first_action_risks: The risk of each of `first_actions` in the last `play_games`.
        sensor_ranges: [minimum or maximum, sensor] of the inputs so far. Empty without `genomes`.

    Raises:
        PacnetError: If a custom sensor is not registered, or does not compile.
    """

    def __init__(
        self,
        agent: PolicySpec,
        maze: Maze,
        genomes: Float32Array | None = None,
        lookahead: bool = False,
    ) -> None:
        self._maze = maze
        value_function = agent.get_value_function(maze) if genomes is None else None
        self._value_workspace = None
        tolerance = LOOKAHEAD_TOLERANCE if lookahead else 0.0
        if value_function:
            self._value_workspace = create_value_workspace(value_function, maze, lookahead)
            limits_risk = "risk" in agent.sensors and not maze.rules.turns
            tolerance = VALUE_TOLERANCE if limits_risk else 0.0
        self._policy = pack_policy(agent, genomes, tolerance)
        is_deep = lookahead and not value_function
        self._workspace = create_sensor_workspace(maze, agent.sensors, deep=is_deep)
        self.moves_per_call = _estimate_moves_per_call(agent, maze, lookahead)
        self.move_count = 0
        self.first_action_risks = np.zeros(0)
        self.sensor_ranges = self._policy.sensor_ranges[:, : len(agent.sensors)]

    def play_games(
        self,
        games: StateBatch,
        max_moves: int,
        genome_indices: NDArray[np.int64] | None = None,
        *,
        first_actions: NDArray[np.int64] | None = None,
        stop_at_death: bool = False,
        stop_at_clear: bool = False,
        stop_at_risk: bool = False,
        discount: float = 1.0,
        death_penalty: float | None = None,
        trace: tuple[Records, NDArray[np.int8]] | None = None,
    ) -> NDArray[np.float64]:
        """Continue each game until it ends or a stop condition holds.

        Args:
            games: The games, which are stepped in place. They are not validated.
            max_moves: The maximum number of further moves in each game.
            genome_indices: For each game, the row of `genomes` that plays it. Defaults to 0.
            first_actions: For each game, a first move to force, or -1 for none.
            stop_at_death: Whether to stop a game after a death.
            stop_at_clear: Whether to stop a game after it clears a board.
            stop_at_risk: Whether to stop a game before a selected move with a nonzero risk.
            discount: The discount factor per move.
            death_penalty: The penalty for a death. Defaults to `maze.prices.death`.
            trace: For a batch of one game, two arrays that receive the state before each move, and
                the move, until they are full.

        Returns:
            Each game's discounted sum of shaped rewards.

        Raises:
            PacnetError: If a custom sensor fails.
        """
        game_count = len(games)
        if genome_indices is None:
            genome_indices = np.zeros(game_count, np.int64)
        if first_actions is None:
            first_actions = np.full(game_count, _NO_ACTION, np.int64)
        if death_penalty is None:
            death_penalty = self._maze.prices.death
        trace_states, trace_actions = trace or (np.empty(0, GAME), np.empty(0, np.int8))
        self.first_action_risks = np.zeros(game_count)
        job = RolloutJob(
            genome_indices=genome_indices,
            first_actions=first_actions,
            max_moves=max_moves,
            stop_at_death=stop_at_death,
            stop_at_clear=stop_at_clear,
            stop_at_risk=stop_at_risk,
            discount=discount,
            death_penalty=float(death_penalty),
            returns=np.zeros(game_count),
            first_action_risks=self.first_action_risks,
            trace_states=trace_states,
            trace_actions=trace_actions,
        )
        games_per_call = max(self.moves_per_call // max(max_moves, 1), 1)
        for start in range(0, game_count, games_per_call):
            check_cancelled()
            self.move_count += _play_games(
                self._maze.array,
                self._maze.tables,
                self._workspace,
                self._policy,
                self._value_workspace,
                job,
                games.states,
                games.pellets,
                start,
                min(start + games_per_call, game_count),
            )
            raise_pending_sensor_error()
        return job.returns

    def select_action(self, game: StateBatch) -> int:
        """Return the action for a batch of one game, which is not modified. STOP if it is over."""
        actions = np.full(1, STOP, np.int8)
        self.play_games(game.copy_games(), 1, trace=(np.empty(1, GAME), actions))
        return int(actions[0])
