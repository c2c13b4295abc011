"""The result of `explain`, and its formatting as tables, text maps and JSON."""

from collections import Counter
from dataclasses import dataclass
from statistics import median_low
from typing import TYPE_CHECKING, Any

from pacnet.analysis.ablation import Ablation
from pacnet.analysis.deaths import LOOKBACK_MOVES, Death, count_deaths_by_tile
from pacnet.analysis.effects import Baseline, Effect
from pacnet.engine.level import DOOR, WALL, Level, Position
from pacnet.evaluation.evaluate import Evaluation, format_arena
from pacnet.formatting import Table
from pacnet.rendering.figure_output import format_figure_html
from pacnet.stats import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_DEATH_ROWS = 25
_MAX_MAP_COLUMNS = 80
_MAX_DIGIT = 9


def _format_change(change: Estimate, specification: str) -> str:
    marker = "*" if change.excludes_zero else " "
    return format(change, specification) + marker


def _format_effect_row(name: str, effect: Effect) -> list[str]:
    # Subtraction from 0 gives 0.0 for no loss, where negation would give -0.0.
    score_change = Estimate(0 - effect.loss.mean, effect.loss.margin)
    return [
        name,
        f"{effect.baseline.trials:,}",
        _format_change(score_change, "+,.0f"),
        _format_change(effect.extra_deaths, "+.3f"),
        _format_change(effect.extra_stalls, "+.3f"),
    ]


def _format_baseline_row(baseline: Baseline) -> list[str]:
    """The trailing spaces align these cells with those that end in a significance marker."""
    return [
        "(none)",
        f"{baseline.trials:,}",
        f"{baseline.score:,.0f} ",
        f"{baseline.deaths:.3f} ",
        f"{baseline.stalls:.3f} ",
    ]


def _list_insignificant_sensors(ablation: Ablation) -> list[str]:
    """Return a note for each reason why sensors are absent from the table."""
    names = sorted(ablation.effects.keys() - ablation.findings.keys() - set(ablation.unwired))
    unchanged_names = [name for name in names if ablation.effects[name].unchanged]
    insignificant_names = [name for name in names if name not in unchanged_names]
    names_by_reason = {
        "Not significant (more --trials narrow the intervals)": insignificant_names,
        "No change in any trial": unchanged_names,
        "No connections": list(ablation.unwired),
    }
    return [f"{reason}: {', '.join(names)}." for reason, names in names_by_reason.items() if names]


def _build_sensor_table(ablation: Ablation) -> Table:
    """List each significant effect under the baseline that was measured on the same trials."""
    trial = ablation.trial
    findings = ablation.findings
    baselines = [ablation.baseline, *(effect.baseline for effect in findings.values())]
    rows = [["held sensor", f"{trial}s", f"points/{trial} ", "deaths/board ", "stalls/board "]]
    for baseline in dict.fromkeys(baselines):
        rows.append(_format_baseline_row(baseline))
        for name, effect in findings.items():
            if effect.baseline == baseline:
                rows.append(_format_effect_row(name, effect))
    caption = (
        "What changes when a sensor is held at its mean, against the (none) row above it, on the "
        f"same {trial}s. Intervals are 95%, and * marks a significant change."
    )
    return Table(caption, rows, _list_insignificant_sensors(ablation))


def _format_death_row(death: Death) -> list[str]:
    row, column = death.position
    cells = [str(death.game), str(death.move), str(death.board), f"{row},{column}"]
    escape = death.escape
    if escape is None:
        return [*cells, "none", "", "", "", ""]
    return [
        *cells,
        str(escape.move),
        escape.went.name.lower(),
        f"{escape.went_risk:.1%}",
        escape.way.name.lower(),
        f"{escape.way_risk:.1%}",
    ]


def _build_death_table(deaths: list[Death], game_count: int, stall_count: int) -> Table:
    rows = [[""]]
    if deaths:
        rows = [
            ["game", "move", "board", "tile", "last chance", "chosen", "risk", "escape", "risk"]
        ]
        rows += map(_format_death_row, deaths[:_MAX_DEATH_ROWS])
    notes = []
    if len(deaths) > _MAX_DEATH_ROWS:
        notes.append("The other deaths are listed in `deaths`, in --json and in Python.")
    move_gaps = [death.move - death.escape.move for death in deaths if death.escape]
    if move_gaps:
        foreseeable_count = sum(death.escape.foreseeable for death in deaths if death.escape)
        notes.append(
            f"An escape existed for {len(move_gaps):,}, a median of {median_low(move_gaps)} moves "
            f"before the fatal one. The risk search rated it safer than the chosen action in "
            f"{foreseeable_count:,}, and did not in {len(move_gaps) - foreseeable_count:,}."
        )
    inescapable_count = len(deaths) - len(move_gaps)
    if inescapable_count:
        notes.append(
            f"For {inescapable_count:,}, no escape was found in the last {LOOKBACK_MOVES} moves."
        )
    if stall_count:
        notes.append(f"Games that stalled: {stall_count:,}.")
    return Table(f"Deaths in {game_count:,} games: {len(deaths):,}", rows, notes)


def _format_death_map(level: Level, counts: Counter[Position]) -> str:
    grid = [["#" if symbol in (WALL, DOOR) else " " for symbol in row] for row in level.rows]
    for (row, column), count in counts.items():
        grid[row][column] = str(count) if count <= _MAX_DIGIT else "*"
    text = "\n".join("".join(row).rstrip() for row in grid)
    return f"Deaths on each tile of {level.name} (# is a wall, and * is ten or more)\n{text}"


def _summarize_effect(effect: Effect) -> dict[str, Any]:
    baseline = effect.baseline
    estimates = {
        "baseline_score": baseline.score,
        "baseline_deaths": baseline.deaths,
        "baseline_stalls": baseline.stalls,
        "extra_deaths": effect.extra_deaths,
        "extra_stalls": effect.extra_stalls,
    }
    summary: dict[str, Any] = {"trials": baseline.trials}
    for name, estimate in estimates.items():
        summary[name] = estimate.mean
        summary[f"{name}_ci95"] = estimate.bounds
    return summary


def _summarize_death(death: Death) -> dict[str, Any]:
    summary = death._asdict() | {"level": death.level.name}
    if death.escape is not None:
        summary["escape"] = death.escape._asdict() | {
            "went": death.escape.went.name.lower(),
            "way": death.escape.way.name.lower(),
            "foreseeable": death.escape.foreseeable,
        }
    return summary


@dataclass(frozen=True)
class Explanation:
    """The result of `explain`. It prints as `pacnet explain` does, and a notebook adds its figure.

    Attributes:
        name: The agent's name or path.
        evaluation: The test games in which the deaths occurred.
        deaths: Every death in those games, with its last escape.
        ablation: The effect of holding each sensor at its mean.
    """

    name: str
    evaluation: Evaluation
    deaths: list[Death]
    ablation: Ablation

    @property
    def importance(self) -> dict[str, float]:
        """The points that a trial (a game, or one board) loses without each sensor, descending."""
        return {name: effect.loss.mean for name, effect in self.ablation.effects.items()}

    def summary(self) -> dict[str, Any]:
        """Summarize the explanation.

        Returns:
            What `pacnet explain --json` prints, except for the `watch` command of each death.
        """
        ablation = self.ablation
        effects = ablation.effects
        evaluation_summary = self.evaluation.summary()
        del evaluation_summary["deaths"], evaluation_summary["scores"]
        return {
            "agent": self.name,
            **evaluation_summary,
            "trials": ablation.baseline.trials,
            "trial": ablation.trial,
            "trial_score": ablation.baseline.score.mean,
            "trial_score_ci95": ablation.baseline.score.bounds,
            "importance": self.importance,
            "importance_ci95": {name: effect.loss.bounds for name, effect in effects.items()},
            "effects": {name: _summarize_effect(effect) for name, effect in effects.items()},
            "findings": list(ablation.findings),
            "deaths": list(map(_summarize_death, self.deaths)),
        }

    def figure(self) -> Figure:
        """Plot the significant sensors beside a map of the deaths.

        Returns:
            A new Matplotlib figure.
        """
        from pacnet.analysis.explanation_figure import plot_explanation

        level = self.evaluation.arena.get_maze(0, 0).level
        return plot_explanation(self.ablation, self.deaths, level, self._title)

    @property
    def _title(self) -> str:
        return f"{self.name} on {format_arena(self.evaluation.arena, self.evaluation.board)}"

    def _build_tables(self) -> tuple[Table, Table]:
        summary = self.evaluation.summary()
        death_table = _build_death_table(self.deaths, summary["games"], summary["stalled"])
        return _build_sensor_table(self.ablation), death_table

    def __repr__(self) -> str:
        level_count = len(self.evaluation.arena.levels)
        maps = [
            _format_death_map(level, counts)
            for level, counts in count_deaths_by_tile(self.deaths)[:level_count]
            if level.shape[1] <= _MAX_MAP_COLUMNS
        ]
        sensor_table, death_table = self._build_tables()
        return "\n\n".join([self._title, str(sensor_table), *maps, str(death_table).rstrip()])

    def _repr_html_(self) -> str:
        image = format_figure_html(self.figure(), "Which sensors matter, and where the agent dies")
        return image + "".join(table.to_html() for table in self._build_tables())
