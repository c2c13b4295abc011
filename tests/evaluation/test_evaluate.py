"""`evaluate`, its statistics, and the argument checks of the API."""

import json

import numpy as np
import pytest

import pacnet
from pacnet import Action, Lookahead, PacnetError, Rules
from pacnet.stats import compute_confidence_interval, compute_wilson_interval, estimate_rate
from tests.helpers.fixtures import BASIC_AGENT, TWO_BOARD_RULES


@pytest.mark.parametrize(
    ("count", "t_quantile"), [(2, 12.706), (6, 2.571), (11, 2.228), (121, 1.980)]
)
def test_confidence_interval_matches_t_table(count, t_quantile):
    values = np.arange(count)
    low, high = compute_confidence_interval(values)
    assert (high - low) / 2 == pytest.approx(t_quantile * values.std(ddof=1) / count**0.5, rel=2e-3)
    assert (high + low) / 2 == pytest.approx(values.mean())


def test_python_policy_reproduces_agent_games(evolved, yard):
    def select_action(game):
        return int(np.nanargmax(evolved.score_batch(game.batch)))

    python_result = pacnet.evaluate(select_action, 3, level=yard, rules=TWO_BOARD_RULES, seed=5)
    assert python_result.scores.tolist() == pacnet.evaluate(evolved, 3, seed=5).scores.tolist()
    game = pacnet.new_game(yard, TWO_BOARD_RULES, seed=5)
    while not game.over:
        game.step(select_action(game))
    assert game.score == python_result.scores[0]


def test_policy_gets_copy_without_rng_key(yard):
    observed_keys = set()

    def modify_game(game):
        observed_keys.add(int(game.batch.states["rng_key"][0]))
        game.batch.states["score"] = 10**6
        return Action.LEFT

    result = pacnet.evaluate(modify_game, 1, level=yard)
    assert result.scores[0] < 1000
    assert int(result.final_states["rng_key"][0]) not in observed_keys


@pytest.mark.parametrize("action", [7, -1, "up", None, 1.5])
def test_evaluate_rejects_invalid_action(yard, action):
    with pytest.raises(PacnetError, match="action"):
        pacnet.evaluate(lambda game: action, 1, level=yard)


def test_summary_counts_stalled_and_capped_games(yard):
    rules = Rules(ghosts=0, last_board=2)
    idle = pacnet.evaluate(lambda game: Action.STOP, 2, level=yard, rules=rules).summary()
    assert (idle["stalled"], idle["capped"], idle["mean_moves"], idle["win_rate"]) == (2, 0, 250, 0)
    won = pacnet.evaluate("greedy", 2, level=yard, rules=rules).summary()
    assert (won["stalled"], won["capped"], won["mean_boards"], won["win_rate"]) == (0, 2, 2, 1)


def test_built_in_agents_rank_by_strength():
    rules = Rules(last_board=3)
    random = pacnet.evaluate("random", 12, rules=rules)
    greedy = pacnet.evaluate("greedy", 12, rules=rules)
    pretrained = pacnet.evaluate("pretrained", 12, rules=rules)
    assert 2 * random.mean_score < greedy.mean_score < pretrained.mean_score / 3
    assert pretrained.summary()["win_rate"] == 1


def test_lookahead_improves_weak_agent():
    greedy = pacnet.load_agent("greedy")
    rules = Rules(last_board=1, lives=1)
    with_lookahead = pacnet.evaluate(Lookahead(greedy), 16, rules=rules)
    low, _ = with_lookahead.against(pacnet.evaluate(greedy, 16, rules=rules))["difference_ci95"]
    assert low > 0


def test_lookahead_is_independent_of_rng_key(yard):
    lookahead = Lookahead(pacnet.load_agent("greedy"))
    game = pacnet.new_game(yard, Rules(randomness=1))
    while not game.over and game.moves < 60:
        actions = {int(lookahead(game.copy(seed).batch)[0]) for seed in range(3)}
        assert len(actions) == 1
        game.step(actions.pop())


def test_evaluate_briefly_plays_100_short_games(yard):
    arguments = {"level": yard, "rules": TWO_BOARD_RULES, "seed": 3}
    names = ["random", "greedy"]
    for name, result in zip(names, pacnet.evaluate_briefly(names, **arguments), strict=True):
        assert result.scores.tolist() == pacnet.evaluate(name, 100, **arguments).scores.tolist()


def test_eval_default_game_count_follows_budget(cli, yard, monkeypatch):
    def get_scores(*options):
        output = cli("eval", "random", "greedy", "--level", yard, "--json", *options).out
        return [summary["scores"] for summary in json.loads(output)]

    all_scores = get_scores("--games", 100)
    budget = sum(pacnet.evaluate(name, 30, level=yard).moves for name in ("random", "greedy"))
    monkeypatch.setattr("pacnet.evaluation.evaluate._COST_BUDGET", budget)
    budget_scores = get_scores("--workers", 1)
    game_count = len(budget_scores[0])
    assert 20 <= game_count <= 40
    assert budget_scores == [scores[:game_count] for scores in all_scores]
    assert budget_scores == get_scores("--workers", 3)
    monkeypatch.setattr("pacnet.evaluation.evaluate._COST_BUDGET", 1)
    assert get_scores() == [scores[:2] for scores in all_scores]  # An interval needs two games.


@pytest.mark.parametrize(("game_count", "rate"), [(4, 0.01), (20, 0.01), (100, 0.01), (10, 0.5)])
def test_estimate_rate_covers_true_rate(game_count, rate):
    """A game ends at its third death, or after 255 boards."""
    rng = np.random.default_rng(0)
    covered_count = 0
    for _ in range(400):
        death_times = rng.exponential(1 / rate, (game_count, 3)).cumsum(axis=1)
        estimate = estimate_rate((death_times < 255).sum(axis=1), death_times[:, -1].clip(max=255))
        covered_count += abs(estimate.mean - rate) <= estimate.margin
    assert covered_count >= 0.93 * 400


def test_estimate_rate_has_margin_without_events():
    mean, margin = estimate_rate([0, 0], [50, 50])
    assert mean == 0
    assert np.exp(-100 * margin) == pytest.approx(0.025, rel=1e-3)


@pytest.mark.parametrize("success_count", [1, 50, 96])
def test_wilson_interval_inverts_score_test(success_count):
    for bound in compute_wilson_interval(success_count, 100):
        z = abs(success_count / 100 - bound) / (bound * (1 - bound) / 100) ** 0.5
        assert z == pytest.approx(1.96, rel=1e-3)


def test_evaluation_table_gives_counts_and_intervals():
    result = pacnet.evaluate("greedy", 20, level="small")
    cleared_fraction = (result.final_states["cleared"] > 0).mean()
    text = " ".join(str(result).split())
    assert cleared_fraction > 0
    assert "wins" not in text
    assert f"{cleared_fraction:.1%} of games cleared a board (95%: " in text
    assert f"{result.final_states['cleared'].mean():.2f} ± " in text
    assert f"{result.summary()['deaths_per_board']:.3f} ± " in text


def test_evaluation_against_ignores_prices(yard):
    results = [
        pacnet.evaluate("greedy", 3, level=yard, rules=rules)
        for rules in (TWO_BOARD_RULES, TWO_BOARD_RULES.changed({"prices.death": 5}))
    ]
    assert results[0].against(results[1])["difference"] == 0


def test_api_accepts_training_result_as_agent(yard, filtered):
    evolution = pacnet.EvolutionSettings(population=4)
    trained = pacnet.evolve(
        BASIC_AGENT, level=yard, rules=TWO_BOARD_RULES, generations=1, evolution=evolution
    )
    tuned = pacnet.finetune(filtered, imitate=True, settings=pacnet.TuningSettings(epochs=1))
    for result in (trained, tuned):
        expected = pacnet.evaluate(result.agent, 2).scores.tolist()
        assert pacnet.evaluate(result, 2).scores.tolist() == expected
        assert pacnet.evaluate_briefly([result])[0].scores[:2].tolist() == expected
        assert pacnet.explain(result, 2, trials=20).evaluation.scores.tolist() == expected
        assert pacnet.describe(result)["weights"] == len(result.agent.network.weights)
        recording = pacnet.record(result, 1)
        assert recording.scores == pacnet.record(result.agent, 1).scores
        settings = pacnet.FilterSettings(moves=5000)
        rollout_agent = pacnet.filter_moves(recording, result, settings=settings).judge
        assert np.array_equal(rollout_agent.network.weights, result.agent.network.weights)
    comparison = pacnet.grid(
        pacnet.evolve, {}, 1, agent=tuned, generations=1, population=4, games=2
    )
    initial_agent = comparison.groups[0].runs[0].state.initial_agents[0]
    assert initial_agent.network.sizes == tuned.agent.network.sizes


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (pacnet.evaluate, {"player": 0}),
        (pacnet.evaluate, {"player": "greedy", "level": 5}),
        (pacnet.evaluate, {"player": "greedy", "lookahead": "no"}),
        (pacnet.evaluate, {"player": "greedy", "progress": True}),
        (pacnet.evaluate, {"player": "greedy", "progress": lambda progress: None}),
        (pacnet.evaluate, {"player": "greedy", "cluster": 8786}),
        (pacnet.evaluate_briefly, {"players": "greedy"}),
        (pacnet.evaluate_briefly, {"players": BASIC_AGENT}),
        (pacnet.record, {"player": "greedy", "output": 5}),
        (pacnet.filter_moves, {"settings": {"moves": 9}}),
        (pacnet.filter_moves, {"source": 5}),
        (pacnet.filter_moves, {"source": [5]}),
        (pacnet.explain, {"agent": []}),
        (pacnet.explain, {"agent": "greedy", "output": True}),
        (pacnet.compare, {"output": 5}),
        (pacnet.describe, {"source": 5}),
        (pacnet.new_game, {"level": 5}),
        (pacnet.grid, {"training": pacnet.evolve, "evolution": {"population": 4}}),
        (pacnet.grid, {"training": pacnet.train, "backprop": "adam"}),
        (pacnet.grid, {"training": pacnet.evolve, "vary": {5: [1]}}),
        (pacnet.grid, {"training": pacnet.evolve, "output": 5}),
    ],
)
def test_api_rejects_wrong_argument_type(function, arguments):
    with pytest.raises(PacnetError, match=r"must|not int|progress"):
        function(**arguments)


def test_evaluation_table_uses_singular_for_one_game():
    result = pacnet.evaluate("random", 1, level="small", rules=pacnet.Rules(lives=1))
    assert "1 unseen game of" in str(result)
    assert "1 death on 1 board" in str(result)
