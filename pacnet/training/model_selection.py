"""Model selection: when agents are validated, and which one a stage delivers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pacnet.agents.agent import Agent
from pacnet.evaluation.measurement import IntervalEstimate, Measurement
from pacnet.progress import ProgressCallback
from pacnet.training.fitness import FitnessEvaluator
from pacnet.training.metrics import Clock, MoveCounter, ValidationEntry
from pacnet.training.reporting import append_validation, record_work
from pacnet.training.stage_selection import build_current_agent, get_current_stage
from pacnet.training.state import TrainingState, is_same_agent
from pacnet.training.validation import ValidationBudget, Validator

#: Takes the last agent's gain over an earlier one and the earlier one's mean score, and returns
#: True if the earlier one is delivered.
type KeepRule = Callable[[IntervalEstimate, float], bool]

# A user's trained agent is replaced only if a loss of this fraction of its score is ruled out.
_NON_INFERIORITY_MARGIN = 0.15
# Simulated moves between validations, as a multiple of the moves that the last validation used.
_VALIDATION_INTERVAL_FACTOR = 12
_ONLINE_VALIDATION_INTERVAL_FACTOR = 32  # Online training improves steadily, so it needs fewer.
# The minimum moves for comparing a resumed training's result with the file that it would replace.
_MIN_REPLACEMENT_MOVES = 300_000


def is_significant_loss(gain: IntervalEstimate, baseline_score: float) -> bool:
    """Keep the earlier agent only if it is better with 95% confidence."""
    return gain.high < 0


def is_likely_loss(gain: IntervalEstimate, baseline_score: float) -> bool:
    """Keep the earlier agent if its mean score is higher."""
    return gain.mean < 0


def is_possible_loss(gain: IntervalEstimate, baseline_score: float) -> bool:
    """Keep the earlier agent if its mean score is higher, or if it may be much better."""
    return gain.mean < 0 or gain.low < -_NON_INFERIORITY_MARGIN * abs(baseline_score)


def is_unproven_gain(gain: IntervalEstimate, baseline_score: float) -> bool:
    """Keep the earlier agent unless it is worse with 95% confidence."""
    return gain.low <= 0


class Baseline(NamedTuple):
    """An earlier agent, and the condition under which it is delivered instead of the last one."""

    agent: Agent
    keep_rule: KeepRule

    def is_kept(self, measurement: Measurement, last_measurement: Measurement) -> bool:
        """Apply the rule to this agent's `measurement` and the last agent's, on the same games."""
        return self.keep_rule(last_measurement.estimate_gain(measurement), measurement.score.mean)


class _MeasuredAgent(NamedTuple):
    agent: Agent
    measurement: Measurement


def get_initial_baseline(state: TrainingState, default_rule: KeepRule) -> Baseline:
    """Return the current stage's initial agent. One that the user trained has a stricter rule."""
    agent = state.initial_agents[-1]
    given_agent = state.initial_agents[0]
    if given_agent.origin and is_same_agent(agent, given_agent):
        return Baseline(agent, is_possible_loss)
    return Baseline(agent, default_rule)


def find_initial_entry(state: TrainingState, stage_name: str) -> ValidationEntry | None:
    """Return the validation of the agent with which the stage `stage_name` began, if logged."""
    earlier_entries = [entry for entry in state.log.entries if entry.stage != stage_name]
    if earlier_entries:
        return earlier_entries[-1]
    return next((entry for entry in state.log.entries if entry.step == 0), None)


def _is_significantly_higher(score: IntervalEstimate, other: IntervalEstimate) -> bool:
    """Whether `score` exceeds the independently measured `other` by their combined margin."""
    margin = np.hypot(score.mean - score.low, other.high - other.mean)
    return bool(score.mean - other.mean > margin)


def list_baselines(
    state: TrainingState, stage_name: str, last_score: IntervalEstimate
) -> list[Baseline]:
    """List the earlier agents that logged validations do not already rank below `last_score`."""
    baselines = []
    entry = find_initial_entry(state, stage_name)
    initial_score = entry.score_estimate if entry else None
    if initial_score is None or not _is_significantly_higher(last_score, initial_score):
        baselines.append(get_initial_baseline(state, is_likely_loss))
    if state.validation.low > last_score.mean:
        baselines.append(Baseline(state.best_agent, is_significant_loss))
    return baselines


def _set_best_agent(state: TrainingState, best: _MeasuredAgent) -> TrainingState:
    status = replace(
        state.validation,
        score=best.measurement.score.mean,
        games=best.measurement.game_count,
        low=best.measurement.score.low,
    )
    return replace(state, best_agent=best.agent, validation=status)


@dataclass(frozen=True)
class ModelSelector:
    """Validates a training's agents, and returns states whose `best_agent` and log are updated.

    Attributes:
        evaluator: Supplies the arena, the workers and the training's move counter.
        clock: The training's clock, which timestamps the log's entries.
        progress: Receives the progress of all but the periodic validations.
    """

    evaluator: FitnessEvaluator
    clock: Clock
    progress: ProgressCallback

    def validate_if_due(self, state: TrainingState) -> TrainingState:
        """Run the periodic validation of the current agent if it is due, and schedule the next."""
        counter = self.evaluator.counter
        moves_before = counter.simulated
        follows_stage_end = state.stage_index and not state.step_count and state.log.entries
        if moves_before < state.validation.next_due or follows_stage_end:
            return state
        agent = build_current_agent(state) if state.step_count else state.initial_agents[0]
        budget = ValidationBudget.for_check(moves_before)
        (measurement,) = self._create_validator(state).measure_agents([agent], budget)
        current = _MeasuredAgent(agent, measurement)
        if measurement.score.mean > state.validation.score:
            state = _set_best_agent(state, current)

        interval_factor = _VALIDATION_INTERVAL_FACTOR
        if state.settings.teaches or (state.settings.reward and state.stage_index):
            interval_factor = _ONLINE_VALIDATION_INTERVAL_FACTOR
        next_due = counter.simulated + interval_factor * (counter.simulated - moves_before)
        state = replace(state, validation=replace(state.validation, next_due=next_due))
        state = self._log_validation(state, current)
        return self._confirm_target(state, current)

    def select_stage_result(
        self, state: TrainingState, delivered_agent: Agent | None
    ) -> TrainingState:
        """Measure the stage's last agent, and make it `best_agent` unless a baseline wins.

        `delivered_agent` is the result of an earlier, finished run of this stage, if there is one.
        """
        training_moves = self.evaluator.counter.simulated
        is_capped = state.budget.is_capped
        last_agent = build_current_agent(state)
        validator = self._create_validator(state)
        budget = ValidationBudget.for_stage_end(training_moves, is_capped)
        (last_measurement,) = validator.measure_agents([last_agent], budget, self.progress)

        budget = ValidationBudget.for_selection(training_moves, is_capped)
        baselines = list_baselines(state, get_current_stage(state).name, last_measurement.score)
        comparisons = [(baseline, validator, budget) for baseline in baselines]
        if delivered_agent:
            # These moves are not counted, so a resumed training still equals an uninterrupted one.
            comparisons.append(
                (
                    Baseline(delivered_agent, is_significant_loss),
                    self._create_validator(state, counts_moves=False),
                    budget._replace(moves=max(budget.moves, _MIN_REPLACEMENT_MOVES)),
                )
            )
        winners = [_MeasuredAgent(last_agent, last_measurement)]
        for baseline, validator, budget in comparisons:
            winner = self._compare_with_baseline(winners[-1].agent, baseline, validator, budget)
            if winner:
                winners.append(winner)
        for winner in winners:
            state = self._log_validation(state, winner)
        state = _set_best_agent(state, winners[-1])
        return self._confirm_target(state, winners[-1])

    def select_after_interrupt(self, state: TrainingState, previous_agent: Agent | None) -> Agent:
        """Briefly compare the current agent with the stage's initial one, and return the winner.

        `previous_agent`, the one in the stage's file, is returned unless it is significantly worse.
        """
        agent = build_current_agent(state)
        baselines = [get_initial_baseline(state, is_significant_loss)]
        if previous_agent:
            baselines.append(Baseline(previous_agent, is_unproven_gain))
        validator = self._create_validator(state)
        budget = ValidationBudget.for_interrupt()
        for baseline in baselines:
            if self._compare_with_baseline(agent, baseline, validator, budget):
                agent = baseline.agent
        return agent

    def _create_validator(self, state: TrainingState, *, counts_moves: bool = True) -> Validator:
        """Return a validator with an empty cache, so that a resumed training counts equal moves."""
        evaluator = self.evaluator
        if not counts_moves:
            evaluator = replace(evaluator, counter=MoveCounter())
        return Validator(evaluator, state.settings.seed)

    def _compare_with_baseline(
        self, agent: Agent, baseline: Baseline, validator: Validator, budget: ValidationBudget
    ) -> _MeasuredAgent | None:
        """Return the measured `baseline` if it is to be delivered instead of `agent`."""
        if is_same_agent(baseline.agent, agent):
            return None
        agent_measurement, baseline_measurement = validator.measure_agents(
            [agent, baseline.agent], budget, self.progress
        )
        if baseline.is_kept(baseline_measurement, agent_measurement):
            return _MeasuredAgent(baseline.agent, baseline_measurement)
        return None

    def _confirm_target(self, state: TrainingState, candidate: _MeasuredAgent) -> TrainingState:
        """If `candidate` scored the target, test it on new games, whose lower bound must reach it.

        These games count against no budget, so that a target changes only where a training ends.
        """
        target = state.budget.target
        if target is None or candidate.measurement.score.mean < target:
            return state
        if not any(state.step_counts):
            return state
        budget = ValidationBudget.for_target(
            self.evaluator.counter.simulated, attempt=len(state.log.entries)
        )
        validator = self._create_validator(state, counts_moves=False)
        (measurement,) = validator.measure_agents([candidate.agent], budget, self.progress)
        if measurement.score.low < target:
            return state
        confirmed = _MeasuredAgent(candidate.agent, measurement)
        state = replace(state, budget=replace(state.budget, target=None), reached_target=target)
        return self._log_validation(_set_best_agent(state, confirmed), confirmed)

    def _log_validation(self, state: TrainingState, measured: _MeasuredAgent) -> TrainingState:
        """Log a measurement under the step that produced its agent: 0 for an earlier stage's."""
        stage_name = get_current_stage(state).name
        origin = measured.agent.origin
        is_initial = is_same_agent(measured.agent, state.initial_agents[-1])
        step = 0
        if not is_initial and origin.get("stage") == stage_name:
            step = origin.get("step", 0)
        state = record_work(state, self.evaluator.counter, self.clock)
        log = append_validation(state.log, stage_name, step, measured.measurement)
        return replace(state, log=log)
