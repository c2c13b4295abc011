"""Estimates of a game's mean score and death rate, from complete games or from single boards.

A good agent's game is 170,000 moves long and has three deaths, and most of its boards are alike.
So boards are sampled from strata that double in width, and a Markov chain over the remaining lives
converts their outcomes into the expected score of a game.
"""

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.rules import Rules
from pacnet.engine.state import Records
from pacnet.evaluation.measurement import (
    BOOTSTRAP_REPLICATES,
    PRIOR_DEATH_COUNT,
    IntervalEstimate,
    Measurement,
    draw_bootstrap_weights,
)

type Floats64 = NDArray[np.float64]

_STRATUM_STARTS = (1, 2, 4, 8, 16, 32)
# The columns of a board model: for each number of deaths on a board, its probability, the
# probability that the board is also cleared, and its contribution to the board's mean score.
_PROBABILITY, _CLEARED, _SCORE = range(3)


def get_strata(last_board: int) -> list[range]:
    """Partition the boards from 1 to `last_board` into ranges that double in width."""
    starts = [start for start in _STRATUM_STARTS if start <= last_board]
    stops = [*starts[1:], last_board + 1]
    return [range(start, stop) for start, stop in zip(starts, stops, strict=True)]


def get_sample_strata(last_board: int) -> list[range]:
    """Return the stratum of each board of one sample. Wide strata are sampled more often."""
    strata = get_strata(last_board)
    boards_per_sample = 2 * len(strata) + 4
    sample_strata = []
    for stratum in strata:
        sample_strata += [stratum] * max(round(boards_per_sample * len(stratum) / last_board), 1)
    return sample_strata


def _fit_board_model(
    outcomes: Records, prior_death_count: float, sample_count: int, rng: np.random.Generator
) -> Floats64:
    """Return one stratum's model [1 + replicate, deaths on the board, column] of its `outcomes`."""
    # The last row is the prior's pseudo-observation: an average board with one more death.
    deaths = np.append(outcomes["deaths"], outcomes["deaths"].mean() + 1)
    values = np.column_stack(
        [np.ones(len(outcomes)), outcomes["boards_cleared"], outcomes["score"]]
    )
    values = np.vstack([values, values.mean(axis=0)])
    # An expected number of deaths is divided between the two nearest integers.
    death_counts = np.arange(int(deaths.max()) + 2)
    memberships = np.maximum(1 - np.abs(deaths[:, None] - death_counts), 0)
    observations = memberships[:, :, None] * values[:, None, :]
    expected_weights = np.append(np.ones(len(outcomes)), prior_death_count)
    weights = draw_bootstrap_weights(rng, sample_count, expected_weights)
    weights /= weights.sum(axis=1, keepdims=True)
    return np.tensordot(weights, observations, axes=1)


def _solve_markov_chain(rules: Rules, models: dict[range, Floats64]) -> Floats64:
    """Return a game's expected [score, deaths or boards played, 1 + replicate] under `models`."""
    lives = np.arange(rules.lives + 2)
    # [replicate, lives]: the probability of starting the current board with so many lives.
    alive = np.zeros((1 + BOOTSTRAP_REPLICATES, len(lives)))
    alive[:, rules.lives] = 1
    totals = np.zeros((3, len(alive)))
    survivor_score = np.zeros(len(alive))
    for stratum, model in models.items():
        death_counts = np.arange(model.shape[1])[:, None]
        # With too few lives for a board's deaths, Pac-Man plays a proportional part of it.
        score_by_lives = model[..., _SCORE] @ np.minimum(lives / (death_counts + 1), 1)
        deaths_by_lives = model[..., _PROBABILITY] @ np.minimum(lives, death_counts)
        values_by_lives = np.stack([score_by_lives, deaths_by_lives, np.ones_like(alive)])
        board_score = model[..., _SCORE].sum(axis=1)
        for _ in stratum:
            totals += np.einsum("vrl,rl->vr", values_by_lives, alive)
            next_alive = np.zeros_like(alive)
            for deaths in range(min(model.shape[1], len(lives) - 1)):
                cleared_probability = model[:, deaths, _CLEARED, None]
                next_alive[:, 1 : len(lives) - deaths] += (
                    alive[:, 1 + deaths :] * cleared_probability
                )
            alive = next_alive
            had_extra_life = survivor_score >= rules.extra_life
            survivor_score += board_score
            gains_life = ~had_extra_life & (survivor_score >= rules.extra_life)
            alive[gains_life] = np.roll(alive[gains_life], 1, axis=1)
    return totals


def measure_board_samples(rules: Rules, samples: Records, level_count: int = 1) -> Measurement:
    """Estimate the mean score and death rate of complete games from samples of single boards.

    Args:
        rules: The rules of the complete games.
        samples: Outcomes [sample, board], whose boards follow `get_sample_strata`.
        level_count: The number of levels. Sample i was played on level i modulo this.

    Returns:
        The estimates, with bootstrap replicates that are paired between agents.
    """
    sample_strata = get_sample_strata(rules.last_board)
    # A fixed seed gives two agents the same weights, so that their replicates are paired.
    rng = np.random.default_rng(0)
    totals = np.zeros((3, 1 + BOOTSTRAP_REPLICATES))
    for level_index in range(level_count):
        level_samples = samples[level_index::level_count]
        models = {}
        for stratum in get_strata(rules.last_board):
            in_stratum = [stratum == other for other in sample_strata]
            prior_death_count = PRIOR_DEATH_COUNT * len(stratum) / rules.last_board
            if rules.ghosts == 0:
                prior_death_count = 0.0
            outcomes = level_samples[:, in_stratum].ravel()
            models[stratum] = _fit_board_model(outcomes, prior_death_count, len(level_samples), rng)
        totals += _solve_markov_chain(rules, models) / level_count
    scores, deaths, boards_played = totals
    return Measurement(
        values=scores,
        game_count=len(samples),
        board_count=samples.size,
        deaths_per_board=IntervalEstimate.from_replicates(deaths / boards_played),
    )


def measure_games(outcomes: Records) -> Measurement:
    """Estimate the mean score and death rate from the `outcomes` of at least two complete games."""
    rng = np.random.default_rng(0)
    weights = draw_bootstrap_weights(rng, len(outcomes), np.ones(len(outcomes)))
    prior_deaths = rng.gamma(PRIOR_DEATH_COUNT, size=len(weights))
    prior_deaths[0] = 0
    deaths = weights @ outcomes["deaths"] / weights.mean(axis=1) + prior_deaths
    boards_played = weights @ outcomes["boards_played"] / weights.mean(axis=1)
    return Measurement(
        values=outcomes["score"].copy(),
        game_count=len(outcomes),
        deaths_per_board=IntervalEstimate.from_replicates(deaths / boards_played),
    )
