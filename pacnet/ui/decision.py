"""The scores from which a move was selected, and the reason if it is not the highest."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pacnet.agents.agent import Agent
from pacnet.engine.batch import StateBatch
from pacnet.engine.maze import Maze
from pacnet.engine.state import STOP
from pacnet.nn.arrays import Float32Array
from pacnet.rendering.theme import ARROWS
from pacnet.rollout.action_values import predict_action_values
from pacnet.rollout.runner import Runner
from pacnet.sensors.reader import create_sensor_workspace, read_sensor_rows


class Decision(NamedTuple):
    inputs: Float32Array  # [direction, sensor], with zeros for a wall
    scores: Float32Array  # [direction], with NaN for a wall
    action: int  # the move that was made, or STOP
    override_reason: str  # why `action` does not have the highest score; empty if it does

    @property
    def best_action(self) -> int:
        return int(np.nan_to_num(self.scores, nan=-np.inf).argmax())


class DecisionExplainer:
    """Reconstructs an agent's action selection on one maze.

    Args:
        agent: The agent whose scores are shown.
        maze: The maze of the games to explain.
        lookahead: Whether the agent plays with the look-ahead, whose deeper search also
            supplies the `risk` sensor.
    """

    def __init__(self, agent: Agent, maze: Maze, lookahead: bool) -> None:
        self.agent = agent
        self.maze = maze
        self.lookahead = lookahead
        self.value_function = agent.get_value_function(maze)
        self._sensor_workspace = create_sensor_workspace(maze, agent.sensors, deep=lookahead)
        self._deterministic_runner = Runner(replace(agent, whim=0.0), maze, lookahead=lookahead)

    def explain_move(self, game: StateBatch, action: int, is_recorded: bool = False) -> Decision:
        """Score each direction, and compare the result with the move that was made.

        Args:
            game: A batch of one game, before the move. It is not modified.
            action: The move that was made, or `STOP` if there was none.
            is_recorded: Whether `action` comes from a recording, so possibly from another player.

        Returns:
            The sensor values, the scores, and the reason for any override of the highest score.
        """
        legal = game.get_legal_mask()[0]
        inputs = np.zeros((len(legal), len(self.agent.sensors)), np.float32)
        if self.value_function:
            scores = predict_action_values(self.value_function, game, self.lookahead)[0]
        else:
            inputs[legal] = read_sensor_rows(game, self._sensor_workspace)
            scores = np.where(legal, self.agent.score_inputs(inputs), np.float32(np.nan))
        if action == STOP or not legal[action]:
            return Decision(inputs, scores, STOP, "No move is made.")
        decision = Decision(inputs, scores, action, "")
        reason = self._find_override_reason(game, decision, is_recorded)
        return decision._replace(override_reason=reason)

    def _find_override_reason(self, game: StateBatch, decision: Decision, is_recorded: bool) -> str:
        action = decision.action
        best_action = decision.best_action
        if self.agent.whim == 1 and not (self.lookahead or is_recorded):
            return "Random move: this agent ignores its scores."
        if decision.scores[action] == decision.scores[best_action]:
            return ""
        if self._deterministic_runner.select_action(game) == action:
            rule = "Look-ahead" if self.lookahead else "Certain death avoided"
            if self.value_function:
                rule = "Risk avoided"
            best_risk = self._describe_risk(game, best_action)
            actual_risk = self._describe_risk(game, action)
            return f"{rule}: the risk of death is {best_risk} and {actual_risk}."
        if is_recorded:
            return f"Recorded move {ARROWS[action]}: this network's scores did not select it."
        return f"Random move: this agent ignores its scores on {self.agent.whim:.1%} of moves."

    def _describe_risk(self, game: StateBatch, action: int) -> str:
        runner = self._deterministic_runner
        runner.play_games(game.copy_games(), 1, first_actions=np.array([action], np.int64))
        return f"{runner.first_action_risks[0]:.1%} for {ARROWS[action]}"
