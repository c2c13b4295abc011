"""Decides when a training writes its checkpoint, agents and logs."""

import math
import time

from pacnet.agents.agent import Agent
from pacnet.training.files import TrainingOutput, warn_on_write_error
from pacnet.training.stage_selection import build_current_agent, build_stages
from pacnet.training.state import TrainingState

_CHECKPOINT_INTERVAL_SECONDS = 3.0
# The interval grows in proportion if a checkpoint takes more CPU time than this.
_CHEAP_CHECKPOINT_SECONDS = 0.03


class CheckpointWriter:
    """Saves a training periodically, between its stages and when it ends.

    Its methods take the trainer's two states: agents come from the latest `state`, and checkpoints
    store `resumable_state`.

    Attributes:
        output: The files to write.
        previous_agent: Set by `save_outputs` for an unfinished training: the agent that an earlier
            run of it had left in the current stage's file, if any.
    """

    def __init__(self, output: TrainingOutput, initial_state: TrainingState) -> None:
        output.load_saved_agents(initial_state)
        self.output = output
        self.previous_agent: Agent | None = None
        self._next_save_time = -math.inf  # on `time.monotonic`
        self._saved_stage_count = 0

    def save_if_due(self, state: TrainingState, resumable_state: TrainingState) -> None:
        """Save the result of a stage that has ended, and a checkpoint if the interval is over."""
        if self.output.has_agent_files and state.stage_index > self._saved_stage_count:
            self._saved_stage_count = state.stage_index
            self.output.save_checkpoint(resumable_state)
            self._save_completed_stages(state, resumable_state)
        now = time.monotonic()
        if now < self._next_save_time:
            return
        cpu_start_time = time.thread_time()
        self.output.save_checkpoint(resumable_state)
        self.output.save_log(resumable_state.log)
        cpu_seconds = time.thread_time() - cpu_start_time
        interval_factor = max(cpu_seconds / _CHEAP_CHECKPOINT_SECONDS, 1)
        self._next_save_time = now + _CHECKPOINT_INTERVAL_SECONDS * interval_factor

    def save_outputs(self, state: TrainingState, resumable_state: TrainingState) -> None:
        """Save a training that has finished, failed or been interrupted. This plays no games."""
        if not any(state.step_counts):
            return
        self.output.save_checkpoint(resumable_state)
        if not self.output.has_agent_files:
            return
        self._save_completed_stages(state, resumable_state)
        if resumable_state.is_finished:
            # A stage that never started delivers the same agent as the one before it.
            for stage_index in range(state.stage_index, len(build_stages(state.settings))):
                self.output.save_agent(state.best_agent, stage_index, resumable_state)
            self.output.delete_replaced_files()
        else:
            self._ensure_agent_file(state, resumable_state)
        self.output.save_log(state.log)

    def _save_completed_stages(self, state: TrainingState, resumable_state: TrainingState) -> None:
        if not state.generation_count:
            return  # Online training skips evolution, so there is no evolved agent.
        with warn_on_write_error():
            for stage_index, agent in enumerate(state.initial_agents[1:]):
                self.output.save_agent(agent, stage_index, resumable_state)

    def _ensure_agent_file(self, state: TrainingState, resumable_state: TrainingState) -> None:
        """Save the current agent without validating it, unless the stage has an agent file."""
        agent_file = self.output.find_agent_file(state.stage_index)
        if agent_file:
            self.output.agent = agent_file.path
            self.previous_agent = agent_file.agent
        elif state.step_count:
            self.output.save_agent(
                build_current_agent(state), state.stage_index, resumable_state, is_provisional=True
            )
