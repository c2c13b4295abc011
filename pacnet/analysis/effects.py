"""The paired effects of ablated sensors, with bootstrap confidence intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.state import STALLED, WON, Records
from pacnet.seeding import SeedPurpose, create_rng
from pacnet.stats import UNOBSERVED_EVENT_COUNT, Estimate, estimate_mean, estimate_rate

#: The results of trials. The last axis holds the score, deaths, stalls and boards played.
type Outcomes = NDArray[np.float64]

_SCORE, _DEATHS, _STALLS, _BOARDS = range(4)
_RESAMPLE_COUNT = 10_000
_RESAMPLE_CHUNK_SIZE = 100
# A resample has this many fewer trials than the sample. That widens the interval of a small sample
# about as much as Student's t does.
_RESAMPLE_SIZE_REDUCTION = 7
_TAIL_PROBABILITY = 0.025


class Baseline(NamedTuple):
    """The results of the unablated agent on one set of trials.

    Attributes:
        trials: The number of trials.
        score: The score per trial.
        deaths: The deaths per board.
        stalls: The stalls per board.
    """

    trials: int
    score: Estimate
    deaths: Estimate
    stalls: Estimate


class Effect(NamedTuple):
    """The paired differences that ablating one sensor causes, with Bonferroni-corrected margins.

    Attributes:
        baseline: The unablated agent's results on the same trials.
        loss: The decrease of the score per trial.
        extra_deaths: The increase of deaths per board.
        extra_stalls: The increase of stalls per board.
    """

    baseline: Baseline
    loss: Estimate
    extra_deaths: Estimate
    extra_stalls: Estimate

    @property
    def changes(self) -> tuple[Estimate, Estimate, Estimate]:
        """`loss`, `extra_deaths` and `extra_stalls`."""
        return self.loss, self.extra_deaths, self.extra_stalls

    @property
    def significant(self) -> bool:
        """Whether any of `changes` is statistically significant."""
        return any(change.excludes_zero for change in self.changes)

    @property
    def unchanged(self) -> bool:
        """Whether every trial had the baseline's result."""
        return not (self.loss.margin or any(change.mean for change in self.changes))

    @property
    def retest_priority(self) -> float:
        """The largest insignificant change, as a fraction of its margin."""
        ratios = [
            abs(change.mean) / change.margin
            for change in self.changes
            if change.margin and not change.excludes_zero
        ]
        return max(ratios, default=0.0)


def extract_outcomes(final_states: Records, max_moves: int, *, single_board: bool) -> Outcomes:
    """Return the outcomes [trial, statistic]. A trial that reached `max_moves` is a stall."""
    is_stalled = (final_states["ending"] == STALLED) | (final_states["moves"] >= max_moves)
    if single_board:
        board_counts = np.ones(len(final_states))
    else:
        board_counts = final_states["cleared"] + (final_states["ending"] != WON)
    columns = [final_states["score"], final_states["deaths"], is_stalled, board_counts]
    return np.column_stack(columns).astype(np.float64)


def _bootstrap_means(outcomes: Outcomes, seed: int) -> Outcomes:
    """Return means over trials [1 + resample, genome, statistic]. Row 0 is the sample's mean."""
    rng = create_rng(SeedPurpose.COUNTERFACTUAL, seed)
    trial_count = len(outcomes)
    resample_size = trial_count - _RESAMPLE_SIZE_REDUCTION
    probabilities = [1 / trial_count] * trial_count
    flat_outcomes = outcomes.reshape(trial_count, -1)
    means = [flat_outcomes.mean(axis=0)[None]]
    for _ in range(_RESAMPLE_COUNT // _RESAMPLE_CHUNK_SIZE):
        weights = rng.multinomial(resample_size, probabilities, _RESAMPLE_CHUNK_SIZE)
        means.append(weights @ flat_outcomes / resample_size)
    return np.concatenate(means).reshape(-1, *outcomes.shape[1:])


def compute_effects(outcomes: Outcomes, seed: int) -> list[Effect]:
    """Compare each genome with genome 0.

    Args:
        outcomes: An array [trial, genome, statistic].
        seed: The seed of the bootstrap.

    Returns:
        An effect for each genome. The first compares genome 0 with itself.
    """
    trial_count, genome_count, _ = outcomes.shape
    unablated = outcomes[:, 0]
    baseline = Baseline(
        trials=trial_count,
        score=estimate_mean(unablated[:, _SCORE]),
        deaths=estimate_rate(unablated[:, _DEATHS], unablated[:, _BOARDS]),
        stalls=estimate_rate(unablated[:, _STALLS], unablated[:, _BOARDS]),
    )
    means = _bootstrap_means(outcomes, seed)
    rates = means[..., [_DEATHS, _STALLS]] / means[..., [_BOARDS]]
    losses = means[:, :1, [_SCORE]] - means[..., [_SCORE]]
    changes = np.concatenate([losses, rates - rates[:, :1]], axis=-1)  # [resample, genome, change]
    comparison_count = max(genome_count - 1, 1) * changes.shape[-1]
    tail = _TAIL_PROBABILITY / comparison_count  # Bonferroni's correction
    low, high = np.quantile(changes, [tail, 1 - tail], axis=0)
    margins = (high - low) / 2
    # The bootstrap cannot resample a death or a stall that did not occur.
    board_counts = outcomes[..., [_BOARDS]].sum(axis=0)
    margins[:, 1:] = np.maximum(margins[:, 1:], UNOBSERVED_EVENT_COUNT / board_counts)
    effects = []
    for genome_changes, genome_margins in zip(changes[0].tolist(), margins.tolist(), strict=True):
        loss, extra_deaths, extra_stalls = map(
            Estimate, genome_changes, genome_margins, strict=True
        )
        effects.append(Effect(baseline, loss, extra_deaths, extra_stalls))
    return effects
