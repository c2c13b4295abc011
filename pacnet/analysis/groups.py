"""Grouping runs that differ only in their seed, labelling the groups, and their statistics."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.analysis.runs import STOPPED_KEY, Run, compute_fingerprint
from pacnet.engine.rules import DERIVED
from pacnet.evaluation.evaluate import Evaluation, reset_prices
from pacnet.stats import MIN_SAMPLE_SIZE, Estimate, compute_t_quantile, estimate_mean

type Float64Array = NDArray[np.float64]

_MAX_LIST_TEXT_LENGTH = 59  # A longer list appears in a label as its fingerprint.
_VARIANCE_EPSILON = 1e-12  # prevents 0 / 0 when all seeds have the same score
_ROUNDING_TOLERANCE = 1e-6


def group_by[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Return the lists of `items` that have equal keys, in order of first occurrence."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def deduplicate_runs(runs: Iterable[Run]) -> list[Run]:
    """Keep the longest run of each settings and seed. Under a time budget, their lengths differ."""
    groups = group_by(runs, lambda run: (repr(run.settings), run.seed))
    return [max(group, key=lambda run: run.state.log.simulated_moves) for group in groups]


def _find_differing_settings(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """Return each run's values of the settings in which any two of `runs` differ."""
    names = dict.fromkeys(name for run in runs for name in run.settings)
    # `Run.settings` has only the changed rules, but a rule that one run changed is shown for all.
    all_settings = [run.state.settings.arena.rules.get_values() | run.settings for run in runs]
    level_names = {settings["level"] for settings in all_settings}
    levels = {(settings["level"], settings["maze"]) for settings in all_settings}
    if len(levels) == len(level_names):
        del names["maze"]  # The levels' names distinguish them.
    differing_names = [
        name
        for name in names
        if len({repr(settings[name]) for settings in all_settings if name in settings}) > 1
    ]
    if not all(run.finished for run in runs):
        differing_names.append(STOPPED_KEY)
    return [
        {
            name: None if settings[name] == DERIVED else settings[name]
            for name in differing_names
            if name in settings
        }
        for settings in all_settings
    ]


def _format_value(value: Any) -> str:
    if isinstance(value, list | tuple):
        text = ",".join(map(_format_value, value))
        return text if len(text) <= _MAX_LIST_TEXT_LENGTH else compute_fingerprint(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.12g}"
    return str(value)


def format_settings(settings: dict[str, Any]) -> str:
    """Format settings as a label.

    Args:
        settings: Values by option name. None is a default, and is left out.

    Returns:
        `NAME=VALUE` pairs separated by spaces, or "defaults" if there are none.
    """
    pairs = [
        f"{name}={_format_value(value)}" for name, value in settings.items() if value is not None
    ]
    return " ".join(pairs) or "defaults"


def _get_value_sort_key(value: Any) -> tuple[int, list[float], str]:
    """Sort a default (None) first, then numbers and lists of numbers by value, then strings."""
    if value is None:
        return 0, [], ""
    if isinstance(value, str):
        return 2, [], value
    items = value if isinstance(value, list) else [value]
    is_numeric = all(isinstance(item, int | float) for item in items)
    return 1, items if is_numeric else [], str(value)


class Curve(NamedTuple):
    """The learning curve of one run, with an element for each validation.

    Attributes:
        moves: The number of simulated moves so far.
        scores: The validation score.
        lows: The lower bound of its 95% interval, or NaN if none was stored.
        highs: The upper bound, or NaN.
    """

    moves: Float64Array
    scores: Float64Array
    lows: Float64Array
    highs: Float64Array


def _extract_curve(run: Run) -> Curve:
    rows = []
    for entry in run.state.log.entries:
        score, low, high = entry.score_estimate or (entry.score, np.nan, np.nan)
        rows.append((entry.simulated_moves, score, low, high))
    moves, scores, lows, highs = np.array(rows, np.float64).reshape(-1, len(Curve._fields)).T
    return Curve(moves, scores, lows, highs)


def _compute_game_margin(*terms: Float64Array) -> float:
    """Return the margin due to the test games. All seeds share them, so their variance omits it.

    Each term is [seed, game], and the statistic is the sum of the terms' means. The covariance
    of two different seeds' scores estimates the variance that is due to the game.
    """
    game_count = terms[0].shape[1]
    if game_count < MIN_SAMPLE_SIZE:
        return np.inf
    variance = np.sum([scores.mean(axis=0) for scores in terms], axis=0).var(ddof=1)
    for scores in terms:
        residuals = scores - scores.mean(axis=0)
        seed_count = len(scores)
        variance -= residuals.var(axis=1, ddof=1).sum() / (seed_count * (seed_count - 1))
    return float(compute_t_quantile(game_count - 1) * np.sqrt(max(variance, 0) / game_count))


def _list_bounds(estimate: Estimate | None) -> list[float] | list[None]:
    if estimate is None or not np.isfinite(estimate.margin):
        return [None, None]
    return estimate.bounds


def _summarize_run(run: Run, evaluation_summary: dict[str, Any]) -> dict[str, Any]:
    return {
        "path": None if run.path is None else str(run.path),
        "seed": run.seed,
        "finished": run.finished,
        "moves": run.state.log.simulated_moves,
        "seconds": round(run.state.log.seconds, 2),
        **{name: evaluation_summary[name] for name in ("mean_score", "ci95", "scores")},
    }


@dataclass(frozen=True, eq=False)
class RunGroup:
    """Training runs that differ only in their seeds.

    Attributes:
        label: The settings that distinguish it from the other groups of its table.
        settings: Its values of the settings in which any two groups of the comparison differ.
        runs: The runs, by ascending seed.
        evaluations: The test games of each run's agent.
    """

    label: str
    settings: dict[str, Any]
    runs: list[Run]
    evaluations: list[Evaluation]

    def __repr__(self) -> str:
        return f"<Group {self.label}: seeds {', '.join(str(run.seed) for run in self.runs)}>"

    @property
    def scores(self) -> Float64Array:
        """Each run's mean score on the test games."""
        return np.array([evaluation.mean_score for evaluation in self.evaluations])

    @property
    def game_scores(self) -> Float64Array:
        """The score of each test game, as an array [seed, game]."""
        return np.array([evaluation.scores for evaluation in self.evaluations], np.float64)

    @property
    def estimate(self) -> Estimate:
        """The mean score. Its margin covers the seeds and the games, or with one seed the games."""
        if len(self.runs) == 1:
            return estimate_mean(self.game_scores[0])
        mean, seed_margin = estimate_mean(self.scores)
        game_margin = _compute_game_margin(self.game_scores)
        return Estimate(mean, float(np.hypot(seed_margin, game_margin)))

    @property
    def curves(self) -> list[Curve]:
        """Each run's learning curve, which is empty if it stopped before its first validation."""
        return [_extract_curve(run) for run in self.runs]

    def estimate_difference(self, baseline: RunGroup) -> Estimate | None:
        """Estimate this group's mean score minus that of another.

        Args:
            baseline: A group that played the same test games.

        Returns:
            The difference, with a margin that combines Welch's over the seeds with that of the
            games. It is None if either group has only one seed.
        """
        seed_counts = np.array([len(self.runs), len(baseline.runs)])
        if seed_counts.min() < MIN_SAMPLE_SIZE:
            return None
        variances = np.array([self.scores.var(ddof=1), baseline.scores.var(ddof=1)]) / seed_counts
        fractions = (variances + _VARIANCE_EPSILON) / (variances + _VARIANCE_EPSILON).sum()
        # The Welch-Satterthwaite equation, rounded down.
        degrees_of_freedom = int(1 / (fractions**2 / (seed_counts - 1)).sum() + _ROUNDING_TOLERANCE)
        seed_margin = compute_t_quantile(degrees_of_freedom) * np.sqrt(variances.sum())
        game_margin = _compute_game_margin(self.game_scores, -baseline.game_scores)
        difference = self.scores.mean() - baseline.scores.mean()
        return Estimate(float(difference), float(np.hypot(seed_margin, game_margin)))

    def summarize(self, baseline: RunGroup) -> dict[str, Any]:
        """Summarize the group.

        Args:
            baseline: The group to give the difference from. If it is this one, none is given.

        Returns:
            The group's entry in `pacnet compare --json`.
        """
        summaries = [evaluation.summary() for evaluation in self.evaluations]
        mean_score = float(self.scores.mean())
        summary = {
            "label": self.label,
            "settings": self.settings,
            **{name: summaries[0][name] for name in ("level", "rules", "changed_rules", "games")},
            "seeds": len(self.runs),
            "mean_score": mean_score,
            "ci95": _list_bounds(self.estimate if len(self.runs) > 1 else None),
        }
        if baseline is not self:
            summary["against"] = baseline.label
            summary["difference"] = mean_score - float(baseline.scores.mean())
            summary["difference_ci95"] = _list_bounds(self.estimate_difference(baseline))
        summary["runs"] = list(map(_summarize_run, self.runs, summaries, strict=True))
        return summary


def group_runs(runs: Sequence[Run], evaluations: dict[Run, Evaluation]) -> list[list[RunGroup]]:
    """Group runs over their seeds.

    Args:
        runs: Runs of which no two have the same settings and seed.
        evaluations: The test games of each run.

    Returns:
        A section for each level and rules that were tested. Within it, the groups are sorted by
        their settings, with unfinished ones last.
    """
    by_seed = sorted(runs, key=lambda run: run.seed)
    # Each group is represented by its first run.
    members = {group[0]: group for group in group_by(by_seed, lambda run: repr(run.settings))}
    settings_by_run = dict(zip(members, _find_differing_settings(list(members)), strict=True))
    names = dict.fromkeys(name for settings in settings_by_run.values() for name in settings)

    def get_sort_key(run: Run) -> tuple[bool, list[tuple[int, list[float], str]]]:
        value_keys = [_get_value_sort_key(settings_by_run[run].get(name)) for name in names]
        return not run.finished, value_keys

    def build_section(first_runs: list[Run]) -> list[RunGroup]:
        if len(first_runs) > 1:
            label_settings = _find_differing_settings(first_runs)
        else:
            label_settings = [settings_by_run[first_runs[0]]]
        return [
            RunGroup(
                label=format_settings(settings) if settings else run.settings["command"],
                settings=settings_by_run[run],
                runs=members[run],
                evaluations=[evaluations[member] for member in members[run]],
            )
            for run, settings in zip(first_runs, label_settings, strict=True)
        ]

    sorted_runs = sorted(members, key=get_sort_key)
    sections = group_by(sorted_runs, lambda run: reset_prices(evaluations[run].arena))
    return [build_section(first_runs) for first_runs in sections]
