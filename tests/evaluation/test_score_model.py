"""Validation's estimates of a game's mean score, and their intervals."""

import numpy as np
import pytest

import pacnet
from pacnet import Rules
from pacnet.engine.arena import Arena
from pacnet.engine.batch import StateBatch
from pacnet.evaluation import validation_games
from pacnet.evaluation.score_model import (
    get_sample_strata,
    get_strata,
    measure_board_samples,
    measure_games,
)
from pacnet.evaluation.validation_games import OUTCOME, play_boards
from pacnet.parallel.pool import WorkerPool
from pacnet.training import validation
from pacnet.training.fitness import FitnessEvaluator
from pacnet.training.validation import ValidationBudget, Validator


def create_cleared_samples(rules, sample_count, score_by_first_board):
    strata = get_sample_strata(rules.last_board)
    samples = np.zeros((sample_count, len(strata)), OUTCOME)
    samples["boards_cleared"] = 1
    samples["score"] = [score_by_first_board(stratum.start) for stratum in strata]
    return samples


def create_three_board_samples(rules):
    """Return samples in which board 1 gives 100 points and others 200, and the others' mask."""
    samples = create_cleared_samples(rules, 2000, lambda board: 100 if board == 1 else 200)
    return samples, samples["score"][0] == 200


@pytest.mark.parametrize("last_board", [1, 2, 9, 32, 255])
def test_strata_partition_boards(last_board):
    strata = get_strata(last_board)
    assert [board for stratum in strata for board in stratum] == list(range(1, last_board + 1))
    assert set(get_sample_strata(last_board)) == set(strata)


@pytest.mark.parametrize(
    ("extra_life", "third_board_score"), [(0, 175), (100, 200), (300, 200), (301, 175)]
)
def test_markov_chain_matches_manual_calculation(extra_life, third_board_score):
    """Board 1 is safe, and each later one takes a life with probability 1/2.

    So half of the games reach board 3 with one life, and half of those lose it half-way through.
    """
    rules = Rules(last_board=3, lives=2, extra_life=extra_life)
    samples, is_later = create_three_board_samples(rules)
    samples["deaths"][::2, is_later] = 1
    measurement = measure_board_samples(rules, samples)
    assert measurement.score.mean == pytest.approx(100 + 200 + third_board_score, rel=0.001)
    assert measurement.deaths_per_board.mean == pytest.approx(1 / 3, rel=0.001)


def test_fractional_deaths_count_as_probabilities():
    rules = Rules(last_board=3, lives=2, extra_life=0)
    samples, is_later = create_three_board_samples(rules)
    samples["deaths"][:, is_later] = 0.5
    assert measure_board_samples(rules, samples).score.mean == pytest.approx(475, rel=0.001)


def test_uncleared_board_ends_game():
    rules = Rules(last_board=3, lives=1, extra_life=0)
    samples, is_later = create_three_board_samples(rules)
    samples["boards_cleared"][::4, is_later] = 0
    samples["score"][::4, is_later] = 60
    board_score = 0.75 * 200 + 0.25 * 60
    expected = 100 + 1.75 * board_score
    assert measure_board_samples(rules, samples).score.mean == pytest.approx(expected, rel=0.001)


def test_small_sample_without_deaths_has_wide_interval():
    small, large = (
        measure_board_samples(Rules(), create_cleared_samples(Rules(), count, lambda _: 1000)).score
        for count in (3, 1000)
    )
    assert small.low < 0.5 * 255_000
    assert large.low == pytest.approx(255_000, rel=0.001)


def test_rules_without_ghosts_assume_no_deaths():
    rules = Rules(ghosts=0)
    measurement = measure_board_samples(rules, create_cleared_samples(rules, 3, lambda _: 1000))
    assert measurement.score == pytest.approx([255_000] * 3)


@pytest.mark.parametrize("sample_count", [4, 30])
def test_board_sample_interval_covers_true_mean(sample_count):
    """Each board takes a life with probability 0.05, and gives 1,000 points if it is survived."""
    rules = Rules(last_board=64, lives=2, extra_life=0)
    rng = np.random.default_rng(0)
    last_boards = rng.geometric(0.05, (200_000, 2)).sum(axis=1)
    true_mean = 1000 * np.minimum(last_boards - 0.5, 64).mean()
    covered_count = 0
    for _ in range(60):
        samples = create_cleared_samples(rules, sample_count, lambda _: 1000)
        samples["deaths"] = rng.random(samples.shape) < 0.05
        score = measure_board_samples(rules, samples).score
        covered_count += score.low <= true_mean <= score.high
    assert covered_count >= 54


def test_complete_games_give_t_interval_and_death_rate():
    outcomes = np.zeros(3, OUTCOME)
    outcomes["score"] = [10, 20, 30]
    outcomes["deaths"] = [3, 3, 0]
    outcomes["boards_played"] = [1, 2, 9]
    measurement = measure_games(outcomes)
    # The t margin is 24.84. The lower bound adds 20 * 3 / 3 to it in quadrature.
    assert measurement.score == pytest.approx((20, -11.89, 44.84), abs=0.01)
    assert measurement.deaths_per_board.mean == 0.5


def test_interval_of_complete_games_covers_mean_with_rare_failures():
    """About 28% of the samples contain no failure, and a plain t interval misses on those."""
    rng = np.random.default_rng(0)
    failure_probability = 0.01
    true_mean = 2000 * (1 - failure_probability)
    covered_count = 0
    for _ in range(200):
        outcomes = np.zeros(128, OUTCOME)
        is_failure = rng.random(128) < failure_probability
        outcomes["score"] = np.where(is_failure, 0, rng.normal(2000, 40, 128).round())
        outcomes["deaths"] = is_failure
        outcomes["boards_played"] = 1
        score = measure_games(outcomes).score
        covered_count += score.low <= true_mean <= score.high
    assert covered_count >= 190


def validate_agent(agent, arena, moves):
    evaluator = FitnessEvaluator(agent, arena, WorkerPool(1))
    (measurement,) = Validator(evaluator, 0).measure_agents([agent], ValidationBudget(0, moves))
    return measurement, evaluator.counter.simulated


def test_board_samples_and_complete_games_agree(monkeypatch):
    """The player dies on some boards and not on others, and its games end at every stage."""
    rules = Rules(last_board=16, lives=5).changed({"boards.ghost_speed": (60, 70, 75, 80)})
    greedy = pacnet.load_agent("greedy")
    arena = Arena.from_sources("small", rules)
    evaluation = pacnet.evaluate(greedy, 300, level="small", rules=rules)
    assert 3 < evaluation.summary()["mean_boards"] < 13
    complete, _ = validate_agent(greedy, arena, 400_000)
    monkeypatch.setattr(validation, "_MIN_PILOT_MOVES", 1)
    monkeypatch.setattr(validation, "_PILOT_FRACTION", 0)
    sampled, _ = validate_agent(greedy, arena, 400_000)
    assert complete.board_count == 0
    assert sampled.board_count > 1000
    for measurement in (complete, sampled):
        assert measurement.score.mean == pytest.approx(evaluation.mean_score, rel=0.1)
        expected_rate = evaluation.summary()["deaths_per_board"]
        assert measurement.deaths_per_board.mean == pytest.approx(expected_rate, rel=0.1)


def test_splitting_keeps_mean_deaths_and_lowers_variance(monkeypatch):
    agent = pacnet.Agent(
        pacnet.Network([3, 1], weights=[1, -0.1, -0.3, 0]), ("pellet_way", "reverse", "risk")
    )
    maze = Arena.from_sources("small").get_maze(0, 0)
    split = play_boards(agent, StateBatch.start_games(maze, np.arange(300), 21))
    monkeypatch.setattr(validation_games, "_MAX_SPLITS_PER_BOARD", 0)
    counted = play_boards(agent, StateBatch.start_games(maze, np.arange(300), 21))
    assert np.array_equal(split["score"], counted["score"])
    differences = split["deaths"] - counted["deaths"]
    assert abs(differences.mean()) < 3 * differences.std() / np.sqrt(300)
    assert split["deaths"].var() < 0.9 * counted["deaths"].var()


def test_looping_agent_without_stall_rule_stays_in_budget():
    agent = pacnet.Agent(pacnet.Network([1, 1], weights=[1, 0]), ("reverse",))
    arena = Arena.from_sources("classic", Rules(ghosts=0, stall_moves=0))
    measurement, simulated_moves = validate_agent(agent, arena, 20_000)
    assert measurement.score.high < 100
    assert simulated_moves < 30_000
