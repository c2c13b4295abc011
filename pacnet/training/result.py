"""The result of a training, and its summaries for terminals and notebooks."""

from dataclasses import dataclass

from pacnet.agents.agent import Agent
from pacnet.evaluation.measurement import format_number, format_sample_size
from pacnet.formatting import Table
from pacnet.rendering.figure_output import format_figure_html
from pacnet.training.budget import Budget
from pacnet.training.metrics import TrainingLog, ValidationEntry
from pacnet.training.reporting import format_score, get_snapshots
from pacnet.training.snapshots import Snapshots
from pacnet.training.state import TrainingState, is_same_agent

_MAX_TABLE_ROWS = 8
_STEP_UNITS = {"evolve": "generation", "finetune": "round"}


@dataclass(frozen=True)
class Trained:
    """The result of `train` or `evolve`. It is accepted wherever an agent is.

    Attributes:
        agent: The agent that model selection chose on validation games.
        evolved: The agent that evolution delivered, before any round.
        score: The mean score of `agent` on validation games, or its mean custom fitness.
        validation_games: The number of games, or samples of boards, behind `score`.
        generations: The number of generations that were run.
        rounds: The number of rounds that were run.
        journal: The training log: its validations, generations, rounds and totals.
        budget: A budget without `seconds` that reproduces `agent`, or None if there is none.
        state: The complete final state.
    """

    agent: Agent
    evolved: Agent
    score: float
    validation_games: int
    generations: int
    rounds: int
    journal: TrainingLog
    budget: Budget | None
    state: TrainingState

    @property
    def reached(self) -> bool:
        """Whether training stopped because it reached its target score."""
        return self.state.reached_target is not None

    @property
    def kept(self) -> Snapshots:
        """Snapshots: the agents of selected generations, by number. 0 is the initial agent."""
        return get_snapshots(self.state)

    @property
    def score_ci95(self) -> tuple[float, float] | None:
        """The 95% interval of `score`, or None if an old checkpoint did not store one."""
        estimate = self.journal.entries[-1].score_estimate
        return (estimate.low, estimate.high) if estimate else None

    @property
    def caption(self) -> str:
        """A sentence that states the score, its interval and the games behind it."""
        arena = self.agent.arena
        entry = self.journal.entries[-1]
        if self.state.fitness_fingerprint:
            text = f"Mean fitness {format_score(entry)} on {entry.games} validation trials"
        else:
            sample_size = format_sample_size(self.validation_games, entry.boards or 0)
            text = f"Mean {format_score(entry)} {sample_size}"
        return f"{text} of {arena.name}, {arena.rules.describe()}."

    def describe_stages(self) -> list[str]:
        """Return a sentence for the initial agent's score, and those for each stage's result."""
        first_entry = self.journal.entries[0]
        lines = []
        if first_entry.step == 0:
            lines.append(f"Before training: {format_score(first_entry)}.")
        initial_agent = self.state.initial_agents[0]
        lines += self._describe_stage("evolve", self.generations, initial_agent, self.evolved)
        lines += self._describe_stage("finetune", self.rounds, self.evolved, self.agent)
        return lines

    def _describe_stage(
        self, stage_name: str, step_count: int, initial_agent: Agent, delivered_agent: Agent
    ) -> list[str]:
        entries = [entry for entry in self.journal.entries if entry.stage == stage_name]
        if not step_count or not entries:
            return []
        unit = _STEP_UNITS[stage_name]
        lines = []
        last_step_entries = [entry for entry in entries if entry.step == step_count]
        if last_step_entries:
            lines.append(f"After {unit} {step_count}: {format_score(last_step_entries[-1])}.")
        delivered_step = entries[-1].step
        if is_same_agent(delivered_agent, initial_agent):
            lines.append(
                f"The {unit}s showed no gain, so the agent from before them is kept unchanged."
            )
        elif delivered_step != step_count:
            lines.append(
                f"The agent of {unit} {delivered_step} scored higher, and is kept instead."
            )
        return lines

    def describe_target(self) -> str:
        """Return a sentence on whether the target score was reached, or "" if there was none."""
        last_step = self._format_last_step()
        if self.reached:
            return f"Reached the target of {self.state.reached_target:,.10g} after {last_step}."
        target = self.state.budget.target
        if target is None:
            return ""
        outcome = "confirmed on fresh games" if self.score >= target else "reached"
        return (
            f"The target of {target:,.10g} was not {outcome}: the budget ended after {last_step}."
        )

    def _format_last_step(self) -> str:
        return f"round {self.rounds}" if self.rounds else f"generation {self.generations}"

    def _build_table(self) -> Table:
        log = self.journal
        score_label = "your fitness" if self.state.fitness_fingerprint else "mean score"
        rows = [["validation after", score_label, "95% interval"]]
        rows += [_format_row(entry) for entry in _select_evenly_spaced(log.entries)]
        notes = self.describe_stages()
        notes.append(f"Training took {log.simulated_moves:,} moves in {log.seconds:,.1f} s.")
        target_note = self.describe_target()
        if target_note:
            notes.append(target_note)
        return Table(self.caption, rows, notes)

    def __repr__(self) -> str:
        return f"<Trained to {self._format_last_step()}. {self.caption}>"

    def _repr_html_(self) -> str:
        # Matplotlib is slow to import, and only a notebook calls this method.
        from pacnet.training.curves import plot_learning_curve

        figure_html = format_figure_html(plot_learning_curve(self.state), "The learning curve")
        return figure_html + self._build_table().to_html()


def _format_row(entry: ValidationEntry) -> list[str]:
    estimate = entry.score_estimate
    interval = ""
    if estimate:
        interval = f"{format_number(estimate.low)} to {format_number(estimate.high)}"
    unit = _STEP_UNITS.get(entry.stage, "round")
    return [f"{unit} {entry.step}", format_number(entry.score), interval]


def _select_evenly_spaced(entries: tuple[ValidationEntry, ...]) -> list[ValidationEntry]:
    """Return at most `_MAX_TABLE_ROWS` entries, including the first and the last."""
    if not entries:
        return []
    last_index = len(entries) - 1
    indices = {round(row * last_index / (_MAX_TABLE_ROWS - 1)) for row in range(_MAX_TABLE_ROWS)}
    return [entries[index] for index in sorted(indices)]
