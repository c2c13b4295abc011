"""Fine-tunes an agent on stored recordings, and validates whether that improved it."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pacnet.agents.agent import Agent, load_agent
from pacnet.engine.arena import Arena
from pacnet.engine.rule_files import RulesSource
from pacnet.engine.rules import Rules
from pacnet.errors import PacnetError
from pacnet.evaluation.measurement import Measurement
from pacnet.parallel.pool import WorkerPool
from pacnet.progress import ProgressCallback
from pacnet.recordings.recording import Recording
from pacnet.rollout.value_function import ValueFunction
from pacnet.seeding import SeedPurpose, create_rng
from pacnet.settings import TuningSettings
from pacnet.signals import defer_signals, save_on_exit
from pacnet.storage.archive import Header
from pacnet.storage.atomic import PathLike
from pacnet.storage.output import Output
from pacnet.training.dataset import Dataset
from pacnet.training.examples import compute_agreement, warn_if_widen_is_ignored, widen_hidden_layer
from pacnet.training.fitness import FitnessEvaluator
from pacnet.training.learner import Learner, derive_learning_seed
from pacnet.training.validation import ValidationBudget, Validator
from pacnet.training.value_finetune import finetune_value_function

NEW_HIDDEN_SIZES = (64,)  # the hidden layers of a network that is trained from scratch

# By default, the epochs add up to about this many examples, within these limits.
_DEFAULT_TOTAL_EXAMPLES = 3_000_000
_MIN_DEFAULT_EPOCHS = 3
_MAX_DEFAULT_EPOCHS = 200
_MAX_LISTED_RULES = 3
# This is one step of policy improvement where `train` takes several, so it may be a longer step.
_ANCHOR_DIVISOR = 3


@dataclass(frozen=True)
class Tuned:
    """The result of `finetune`. It is accepted wherever an agent is.

    Attributes:
        agent: The trained agent or, if validation rejected it, the initial one.
        improved: False if `agent` is the initial one.
        arena: The levels and rules on which it was trained and validated.
        moves: The number of moves that it was trained on.
        games: The number of distinct games in the recordings.
        copies: The number of games that were omitted as duplicates.
        agreement: The fraction of held-out moves in which `agent` chooses the recorded direction,
            or None if no game was held out.
        held_out_moves: The number of moves behind `agreement`.
        held_out_games: The number of `games` that it was not trained on.
        usable_moves: The number of moves in all `games` that give an example.
        candidate: The trained agent, even if it was rejected.
        candidate_path: The file to which a rejected `candidate` was written, or None.
        measurements: The validations before and after training, or None if there were none.
    """

    agent: Agent
    improved: bool
    arena: Arena
    moves: int
    games: int
    copies: int
    agreement: float | None
    held_out_moves: int
    held_out_games: int
    usable_moves: int
    candidate: Agent
    candidate_path: Path | None
    measurements: tuple[Measurement, Measurement] | None

    @property
    def scores(self) -> tuple[float, float] | None:
        """The mean scores on validation games before and after, or None without validation."""
        if self.measurements is None:
            return None
        before, after = self.measurements
        return before.score.mean, after.score.mean

    @property
    def gain_ci95(self) -> tuple[float, float] | None:
        """The 95% interval of the paired difference of `scores`, or None without validation."""
        if self.measurements is None:
            return None
        before, after = self.measurements
        gain = after.estimate_gain(before)
        return gain.low, gain.high

    @property
    def validation_games(self) -> int:
        """The number of games, or samples of boards, behind `scores`."""
        return self.measurements[0].game_count if self.measurements else 0


def select_initial_agent(
    recordings: Sequence[Recording], agent: PathLike | Agent | None, *, imitate: bool
) -> Agent | None:
    """Return `agent`, or else one that played or filtered `recordings`, or else `pretrained`.

    To imitate games that no agent played, return None: a new network has no policy to unlearn.
    """
    sources = [agent, *(recording.agent for recording in recordings)]
    if not imitate:
        sources += [recording.judge for recording in recordings]
        sources.append("pretrained")
    for source in sources:
        if source:
            return load_agent(source)
    return None


def _list_differing_rules(first: Rules, second: Rules) -> list[str]:
    first_values = {"name": first.name, **first.get_values()}
    second_values = {"name": second.name, **second.get_values()}
    return [name for name, value in first_values.items() if value != second_values[name]]


def merge_arenas(recordings: Sequence[Recording], rules: RulesSource | None) -> Arena:
    """Return the levels of all `recordings`, under `rules` or else the rules that they share.

    Raises:
        PacnetError: If `rules` is None and the recordings have different rules.
    """
    first = recordings[0]
    for other in recordings:
        if rules is None and other.arena.rules != first.arena.rules:
            names = _list_differing_rules(first.arena.rules, other.arena.rules)
            raise PacnetError(
                f"{first.name} and {other.name} were played under different rules "
                f"({', '.join(names[:_MAX_LISTED_RULES])}): choose the agent's with --rules"
            )
    levels = (level for recording in recordings for level in recording.arena.levels)
    return Arena(tuple(dict.fromkeys(levels)), first.arena.rules).changed(rules=rules)


class _Selection(NamedTuple):
    agent: Agent
    candidate_path: Path | None
    measurements: tuple[Measurement, Measurement] | None


def _save_candidate(candidate: Agent, output: Output) -> Path:
    """Write an agent that was not accepted beside `output`, under a name that no file has."""
    directory = output.target_path.parent
    stem = f"candidate-{output.target_path.name}".removesuffix(".npz")
    return Output.with_default(Output(), directory, stem).write(candidate.save)


@dataclass(frozen=True, kw_only=True)
class FinetuneJob:
    """Trains an agent on the usable moves of recordings.

    Unless `is_untrained` or `imitate` is set, the result replaces `agent` only if it has the higher
    mean on validation games. A result that loses, or whose validation is interrupted, is written
    beside `output`. One that needs no validation is written to `output`, even after an interrupt.

    Attributes:
        recordings: The games to learn from.
        arena: The levels and rules of the result and its validation.
        agent: The initial agent.
        is_untrained: Whether `agent` has a new, random network.
        imitate: Whether to copy the recorded actions and ignore their regrets.
        settings: The settings of backpropagation.
        seed: The seed of all random streams.
        workers: The pool that reads the recordings and plays the validation games.
        progress: Receives a stage name, a completed fraction and a message.
        output: The file to write, or None.
    """

    recordings: Sequence[Recording]
    arena: Arena
    agent: Agent
    is_untrained: bool
    imitate: bool
    settings: TuningSettings
    seed: int
    workers: WorkerPool
    progress: ProgressCallback
    output: Output | None

    @property
    def needs_validation(self) -> bool:
        """Whether the result must outscore the initial agent to replace it."""
        return not (self.is_untrained or self.imitate)

    def run(self) -> Tuned:
        """Train, validate and save the agent, and return the result."""
        value_function = self.agent.get_value_function(self.arena.get_maze(0, 0))
        if value_function and self.needs_validation:
            return self._run_value_learning(value_function)
        student = self._prepare_student()
        dataset = Dataset(
            self.recordings, student, self.workers, imitate=self.imitate, progress=self.progress
        )
        if not dataset.has_regrets and self.settings.anchor != TuningSettings.anchor:
            raise PacnetError(
                "--anchor needs moves with regrets: run `pacnet filter`, and omit --imitate"
            )
        candidate = self._train_student(student, dataset)
        selection = _Selection(candidate, candidate_path=None, measurements=None)
        if self.needs_validation:
            selection = self._select_agent(candidate, dataset.recorded_move_count)
        selected = selection.agent
        held_out = dataset.get_held_out()
        return Tuned(
            agent=selected,
            improved=selected is candidate,
            arena=self.arena,
            moves=dataset.example_count,
            games=dataset.game_count,
            copies=dataset.duplicate_game_count,
            agreement=compute_agreement(selected.network, held_out) if held_out else None,
            held_out_moves=len(held_out) if held_out else 0,
            held_out_games=dataset.held_out_game_count,
            usable_moves=dataset.usable_move_count,
            candidate=candidate,
            candidate_path=selection.candidate_path,
            measurements=selection.measurements,
        )

    def _run_value_learning(self, value_function: ValueFunction) -> Tuned:
        fit = finetune_value_function(
            value_function, self.recordings, self.settings, self.seed, self.progress
        )
        candidate = replace(
            self.agent,
            value_function=fit.value_function,
            arena=self.arena,
            origin=self._build_origin(),
        )
        selection = self._select_agent(candidate, fit.move_count)
        return Tuned(
            agent=selection.agent,
            improved=selection.agent is candidate,
            arena=self.arena,
            moves=fit.move_count,
            games=fit.game_count,
            copies=fit.duplicate_game_count,
            agreement=None,
            held_out_moves=0,
            held_out_games=0,
            usable_moves=fit.move_count,
            candidate=candidate,
            candidate_path=selection.candidate_path,
            measurements=selection.measurements,
        )

    def _build_origin(self) -> Header:
        return {
            "stage": "finetune",
            "seed": self.seed,
            "imitate": self.imitate,
            "settings": asdict(self.settings),
        }

    def _select_agent(self, candidate: Agent, recorded_move_count: int) -> _Selection:
        """Validate `candidate` against the initial agent, and save the one with the higher mean."""
        before, after = self._validate_candidate(candidate, recorded_move_count)
        selected = candidate if after.score.mean > before.score.mean else self.agent
        return _Selection(selected, self._save_selection(selected, candidate), (before, after))

    def _prepare_student(self) -> Agent:
        """Return the agent to train: a trained one gets a wider hidden layer first."""
        if self.is_untrained and self.settings.widen not in (0, TuningSettings.widen):
            raise PacnetError("--widen does not go with a new network")
        warn_if_widen_is_ignored(self.agent, self.settings)
        agent = self.agent.without_value_function()
        if self.is_untrained:
            return agent
        return widen_hidden_layer(agent, self.settings.widen, self.seed)

    def _get_kl_coefficient(self) -> float:
        if self.is_untrained:
            return self.settings.anchor
        return self.settings.anchor / _ANCHOR_DIVISOR

    def _train_student(self, student: Agent, dataset: Dataset) -> Agent:
        """Run the epochs, with early stopping unless the user set their number."""
        settings = self.settings
        learner = Learner(
            student.network,
            settings.backprop,
            kl_coefficient=self._get_kl_coefficient(),
            seed=derive_learning_seed(self.seed),
            is_untrained=self.is_untrained,
        )
        default_epochs = round(_DEFAULT_TOTAL_EXAMPLES / dataset.example_count)
        default_epochs = int(np.clip(default_epochs, _MIN_DEFAULT_EPOCHS, _MAX_DEFAULT_EPOCHS))
        rng = create_rng(SeedPurpose.LEARNING, self.seed)
        fraction = 0.0

        def build_agent() -> Agent:
            return Agent(learner.network, student.sensors, self.arena, origin=self._build_origin())

        def save_unvalidated_agent() -> None:
            if self.output and fraction > 0 and not self.needs_validation:
                if fraction < 1:
                    self.output.disable_overwrite()
                self.output.write(build_agent().save)

        with save_on_exit(save_unvalidated_agent):
            for fraction, loss in learner.run_epochs(
                lambda: dataset.iter_shards(rng),
                epoch_count=settings.epochs or default_epochs,
                example_count=dataset.example_count,
                get_held_out=None if settings.epochs else dataset.get_held_out,
            ):
                self.progress("finetune", fraction, f"loss {loss:.4f}")
        return build_agent()

    def _validate_candidate(
        self, candidate: Agent, recorded_move_count: int
    ) -> tuple[Measurement, Measurement]:
        """Measure the initial agent and `candidate` on the same games."""
        validator = Validator(FitnessEvaluator(self.agent, self.arena, self.workers), self.seed)
        budget = ValidationBudget.for_finetune(recorded_move_count)
        try:
            before, after = validator.measure_agents([self.agent, candidate], budget, self.progress)
        except BaseException:
            if self.output:
                path = _save_candidate(candidate, self.output)
                logging.getLogger("pacnet").warning("The unvalidated result is in %s.", path)
            raise
        return before, after

    def _save_selection(self, selected: Agent, candidate: Agent) -> Path | None:
        """Write `selected` to the output. If `candidate` lost, write it too and return its path."""
        if not self.output:
            return None
        candidate_path = None
        with defer_signals():
            # The candidate is written first, so that `output` stays the run's newest file.
            if selected is not candidate:
                candidate_path = _save_candidate(candidate, self.output)
            self.output.write(selected.save)
        return candidate_path
