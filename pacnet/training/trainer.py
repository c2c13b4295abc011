"""The training loop: it runs the stages within the budget, and saves the work however it ends."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from pacnet.parallel.pool import WorkerPool
from pacnet.progress import ProgressCallback, ignore_progress
from pacnet.signals import save_on_exit
from pacnet.training.budget import Budget, compute_equivalent_move_budget, split_budget
from pacnet.training.checkpoint_writer import CheckpointWriter
from pacnet.training.files import TrainingOutput
from pacnet.training.fitness import FitnessEvaluator, FitnessFunction
from pacnet.training.fitness_fingerprint import attach_fitness
from pacnet.training.metrics import Clock, MoveCounter
from pacnet.training.model_selection import ModelSelector
from pacnet.training.reporting import (
    Progress,
    StepCallback,
    add_final_snapshot,
    record_step,
    record_work,
    summarize_last_step,
)
from pacnet.training.result import Trained
from pacnet.training.stage import StepContext, StepResult
from pacnet.training.stage_selection import build_current_agent, build_stages
from pacnet.training.state import TrainingState


class Trainer:
    """Runs a new or resumed training to the end of its budget.

    It tracks two states. `_state` is the latest. `_resumable_state` is what checkpoints store: it
    omits a step that the budget truncated, and the final model selection. A training that resumes
    from it with a larger budget therefore equals one that had that budget from the start.

    Args:
        state: The state to start from.
        workers: The pool that plays the games.
        progress: Receives a stage name, a completed fraction and a message.
        fitness: A custom fitness function for evolution, or None for the shaped reward.
        output: The opened files of the training, or None to write nothing.
        step_callbacks: Each receives a `Progress` after every generation and round.
    """

    def __init__(
        self,
        state: TrainingState,
        workers: WorkerPool,
        *,
        progress: ProgressCallback = ignore_progress,
        fitness: FitnessFunction | None = None,
        output: TrainingOutput | None = None,
        step_callbacks: Sequence[StepCallback] = (),
    ) -> None:
        state = attach_fitness(state, fitness)
        settings = state.settings
        initial_agent = state.initial_agents[0]
        self._state = state
        self._resumable_state = state
        self._progress = progress
        self._step_callbacks = step_callbacks
        self._writer = CheckpointWriter(output, state) if output else None
        self._stages = build_stages(settings)
        self._counter = MoveCounter(state.log.played_moves, state.log.simulated_moves)
        self._clock = Clock(state.log.seconds)
        self._evaluator = FitnessEvaluator(
            agent=initial_agent,
            arena=settings.arena,
            workers=workers,
            fitness=fitness,
            counter=self._counter,
        )
        self._selector = ModelSelector(self._evaluator, self._clock, progress)
        self._stage_budgets = split_budget(
            state.budget,
            settings,
            uses_search=initial_agent.uses_search,
            counter=self._counter,
            clock=self._clock,
        )

    def run(self) -> Trained:
        """Train until the budget is spent or the target is reached, and return the result.

        An interrupt or an error is re-raised after the work so far has been saved.
        """
        initial_step_counts = self._state.step_counts
        try:
            with save_on_exit(self._save_outputs):
                while self._advance_training():
                    if self._writer:
                        self._writer.save_if_due(self._state, self._resumable_state)
                learning_moves = self._counter.simulated
                self._finish_training()
        except (KeyboardInterrupt, Exception) as error:
            pending_error = error
        else:
            return self._build_result(learning_moves)
        # This is outside the handler, so that a second Ctrl-C can skip the validation games.
        if self._state.step_count and self._state.step_counts != initial_step_counts:
            self._save_best_after_interrupt(pending_error)
        raise pending_error

    def _advance_training(self) -> bool:
        """Run one step, or move on to the next stage. Return whether training continues."""
        if self._is_total_budget_spent():
            return False
        if not self._is_stage_complete():
            state = self._selector.validate_if_due(self._state)
            if self._stop_at_target(state):
                return False
            return self._run_step(state).is_complete
        if self._state.stage_index == len(self._stages) - 1:
            return False
        state = self._select_stage_result()
        if self._stop_at_target(state):
            return False
        self._start_next_stage(state)
        return True

    def _is_total_budget_spent(self) -> bool:
        """Whether the user's limit in moves or seconds is reached. The first step always runs."""
        if not (self._state.budget.is_capped and any(self._state.step_counts)):
            return False
        return self._stage_budgets[-1].is_spent(step_count=0)

    def _is_stage_complete(self) -> bool:
        step_count = self._state.step_count
        return step_count > 0 and self._stage_budgets[self._state.stage_index].is_spent(step_count)

    def _stop_at_target(self, state: TrainingState) -> bool:
        """If `state` has reached the target score, make it the last state and return True."""
        if state.reached_target is None:
            return False
        self._resumable_state = replace(
            self._resumable_state, budget=state.budget, reached_target=state.reached_target
        )
        self._state = state
        return True

    def _run_step(self, state: TrainingState) -> StepResult:
        """Run one generation or round from `state`, log it and report it."""
        stage = self._stages[state.stage_index]
        previous_summary = summarize_last_step(state, stage)

        def report_progress(stage_name: str, fraction: float, message: str) -> None:
            self._progress(stage_name, fraction, f"{message}, {previous_summary.text}")

        context = StepContext(
            evaluator=self._evaluator,
            budget=self._stage_budgets[state.stage_index],
            progress=report_progress,
        )
        result = stage.run_step(state, context)
        step_counts = (*state.step_counts[:-1], state.step_count + 1)
        state = replace(state, weights=result.weights, step_counts=step_counts)
        state = record_work(state, self._counter, self._clock)
        state = record_step(state, stage, result)
        self._state = state
        if result.is_complete:
            self._resumable_state = state
        self._report_step(state, result)
        return result

    def _report_step(self, state: TrainingState, result: StepResult) -> None:
        stage = self._stages[state.stage_index]
        summary = summarize_last_step(state, stage)
        fraction = self._stage_budgets[state.stage_index].get_spent_fraction(state.step_count)
        self._progress(stage.name, fraction, f"{stage.unit} {state.step_count}, {summary.text}")
        for callback in self._step_callbacks:
            progress = Progress(
                stage=stage.name,
                share=fraction,
                generation=state.generation_count,
                round=state.round_count,
                best=summary.best,
                mean=summary.mean,
                spread=summary.spread,
                agent=build_current_agent(state),
                state=state,
                ranking=result.ranking,
            )
            callback(progress)

    def _select_stage_result(self) -> TrainingState:
        """Return the state with the agent that the current stage delivers as its `best_agent`."""
        delivered_agent = None
        if self._writer:
            delivered_agent = self._writer.output.find_delivered_agent(self._state.stage_index)
        return self._selector.select_stage_result(self._state, delivered_agent)

    def _start_next_stage(self, state: TrainingState) -> None:
        next_stage = self._stages[state.stage_index + 1]
        state = replace(
            add_final_snapshot(state),
            initial_agents=(*state.initial_agents, state.best_agent),
            step_counts=(*state.step_counts, 0),
            weights=next_stage.init_weights(state.best_agent),
        )
        self._state = state
        self._resumable_state = state

    def _finish_training(self) -> None:
        """Run the final model selection, and mark the checkpoint as finished."""
        if self._state.step_count and self._state.reached_target is None:
            self._state = self._select_stage_result()
            self._stop_at_target(self._state)
        final_entries = self._state.log.entries[len(self._resumable_state.log.entries) :]
        self._resumable_state = replace(self._resumable_state, final_entries=final_entries)

    def _save_outputs(self) -> None:
        if self._writer:
            self._writer.save_outputs(self._state, self._resumable_state)

    def _save_best_after_interrupt(self, pending_error: BaseException) -> None:
        """Replace the stage's agent file with the winner of a brief model selection."""
        writer = self._writer
        if not (writer and writer.output.has_agent_files) or self._resumable_state.is_finished:
            return
        try:
            agent = self._selector.select_after_interrupt(self._state, writer.previous_agent)
            writer.output.save_agent(
                agent, self._state.stage_index, self._resumable_state, is_provisional=True
            )
        except Exception as error:
            # The caller reports `pending_error`, so a repetition of it needs no warning.
            if str(error) != str(pending_error):
                logging.getLogger("pacnet").warning("The best agent was not saved: %s", error)

    def _build_result(self, learning_moves: int) -> Trained:
        """Build the result of a training that used `learning_moves` before its final selection."""
        state = self._state
        equivalent_budget = None
        if state.reached_target is None and not self._stage_budgets[-1].has_overrun:
            equivalent_budget = Budget(
                moves=compute_equivalent_move_budget(learning_moves),
                generations=state.generation_count or None,
                rounds=state.round_count or None,
            )
        return Trained(
            agent=state.best_agent,
            evolved=state.initial_agents[1] if state.stage_index else state.best_agent,
            score=state.validation.score,
            validation_games=state.validation.games,
            generations=state.generation_count,
            rounds=state.round_count,
            journal=state.log,
            budget=equivalent_budget,
            state=state,
        )
