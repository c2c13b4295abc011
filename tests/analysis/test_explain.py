"""`explain`, on agents and levels for which the result is known."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pacnet
from pacnet import explain
from pacnet.analysis.ablation import Ablation
from pacnet.analysis.deaths import (
    SURVIVAL_MOVES,
    count_deaths_by_tile,
    estimate_moves_per_work_unit,
)
from pacnet.analysis.effects import Effect, compute_effects
from pacnet.engine.arena import Arena
from pacnet.stats import Estimate
from tests.helpers.fixtures import TWO_BOARD_RULES

#: A deterministic ghost that is as fast as Pac-Man, and takes the shortest path to it.
CHASE_RULES = pacnet.Rules("berkeley", ghost_kind="path", randomness=0, stall_moves=0)
DEAD_END_LEVEL = """\
#############
#G    P ....#
# ##### #####
# #####.#####
# ##### #####
#       #####
#############"""
RING_LEVEL = "#######\n#P....#\n#.###.#\n#.....#\n#######"


def create_linear_agent(**weights):
    network = pacnet.Network([len(weights), 1], weights=[*weights.values(), 0])
    return pacnet.Agent(network, tuple(weights))


def explain_on_level(agent, level_text, rules=CHASE_RULES, games=1):
    level = pacnet.parse_level(level_text)
    return explain(agent, games, trials=20, level=level, rules=rules, workers=1)


def find_surviving_actions(game, last_move):
    """Search exhaustively for the actions after which Pac-Man can survive to `last_move`."""
    cache = {}

    def can_survive(previous, action):
        state = previous.copy()
        state.step(action)
        if state.over or state.moves >= last_move:
            return state.lives > 0
        key = (state.moves, state.pacman, tuple(state.ghosts), len(state.pellets))
        if key not in cache:
            cache[key] = any(can_survive(state, action) for action in state.legal_actions)
        return cache[key]

    return [action for action in game.legal_actions if can_survive(game, action)]


@pytest.fixture(scope="module")
def greedy_explanation():
    return explain("greedy", 4, trials=60, seed=3, workers=1)


def test_escape_matches_exhaustive_search():
    agent = create_linear_agent(pellet_way=1)
    (death,) = explain_on_level(agent, DEAD_END_LEVEL).deaths
    game = pacnet.new_game(pacnet.parse_level(DEAD_END_LEVEL), CHASE_RULES)
    while not game.over:
        actions = find_surviving_actions(game, death.move + 1 + SURVIVAL_MOVES)
        if actions:
            last_survivable = game.copy()
            surviving_actions = actions
        game.step(agent.act(game))
    assert (death.game, death.move, death.position) == (1, game.moves - 1, game.pacman)
    escape = death.escape
    assert escape.move == last_survivable.moves
    assert escape.position == last_survivable.pacman
    assert escape.went == agent.act(last_survivable)
    assert [escape.way] == surviving_actions == [pacnet.Action.LEFT]
    row, column = escape.position
    assert row == 1
    assert column > 7
    assert (escape.went_risk, escape.way_risk, escape.foreseeable) == (1, 0, True)


def test_unavoidable_death_has_no_escape():
    corridor = "#########\n#P.   G.#\n#########"
    explanation = explain_on_level(create_linear_agent(pellet_way=1), corridor, games=3)
    assert [death.escape for death in explanation.deaths] == [None] * 3
    assert [counts for _, counts in count_deaths_by_tile(explanation.deaths)] == [{(1, 4): 3}]
    assert "\n#   3   #\n" in str(explanation)
    assert "For 3, no escape" in str(explanation)


def test_deaths_match_playback(greedy_explanation):
    deaths = greedy_explanation.deaths
    feed = pacnet.AgentFeed(pacnet.load_agent("greedy"), Arena(), seed=3)
    assert len(deaths) == pacnet.evaluate("greedy", 4, seed=3).summary()["deaths"]
    for death in deaths:
        feed.go_to_move(death.game, death.move)
        assert feed.scene.event == "death"
        assert tuple(feed.scene.game.maze.positions[feed.scene.destination_tile]) == death.position
        feed.go_to_move(death.game, death.escape.move)
        game = pacnet.Game(feed.scene.game)
        assert game.pacman == death.escape.position
        assert feed.scene.action == death.escape.went
        assert death.escape.way in set(game.legal_actions) - {death.escape.went}


def test_loss_matches_evaluation_of_ablated_agent(greedy_explanation):
    ablated_agent = create_linear_agent(pellet_way=0, hunters_way=-2.5, reverse=-0.1)
    original = pacnet.evaluate("greedy", 60, seed=3)
    ablated = pacnet.evaluate(ablated_agent, 60, seed=3)
    effect = greedy_explanation.ablation.effects["pellet_way"]
    assert effect.loss.mean == pytest.approx(original.mean_score - ablated.mean_score)
    assert effect.baseline.score.bounds == pytest.approx(original.summary()["ci95"])
    assert effect.baseline.deaths.mean == pytest.approx(original.summary()["deaths_per_board"])
    low, high = original.against(ablated)["difference_ci95"]
    assert (high - low) / 2 < effect.loss.margin < high - low
    assert next(iter(greedy_explanation.importance)) == "pellet_way"
    assert next(iter(greedy_explanation.ablation.findings)) == "pellet_way"


def test_ablation_holds_sensor_at_mean_and_skips_unconnected():
    """The hidden neuron passes `pellet_way` on only while `pellets_left` is well above 0."""
    network = pacnet.Network([3, 1, 1], "relu", [0.01, 1, 0, -0.02, 1, 0])
    agent = pacnet.Agent(network, ("pellet_way", "pellets_left", "reverse"))
    explanation = explain_on_level(agent, RING_LEVEL, pacnet.Rules(last_board=1))
    assert explanation.importance["pellet_way"] > 0
    assert explanation.importance["pellets_left"] == explanation.importance["reverse"] == 0
    assert explanation.ablation.unwired == ("reverse",)
    assert "No change in any trial: pellets_left.\nNo connections: reverse." in str(explanation)


def test_compute_effects_limits_false_positives(monkeypatch):
    monkeypatch.setattr("pacnet.analysis.effects._RESAMPLE_COUNT", 2000)
    rng = np.random.default_rng(0)
    shape = (30, 21)  # trials, genomes
    false_positive_count = 0
    for _ in range(40):
        scores = rng.normal(size=shape)
        deaths = rng.poisson(0.5, shape)
        stalls = rng.poisson(0.02, shape)
        effects = compute_effects(np.dstack([scores, deaths, stalls, np.ones(shape)]), seed=0)
        false_positive_count += any(effect.significant for effect in effects)
    assert false_positive_count <= 4


def test_sensor_table_lists_each_effect_under_its_baseline(yard):
    """With seven sensors, one is measured again."""
    agent = create_linear_agent(
        pellet_way=1,
        hunters_way=-2.5,
        reverse=-0.1,
        corner=0.01,
        prey_way=0.5,
        power_way=0.1,
        pellet=0.01,
    )
    explanation = explain(agent, 2, trials=20, level=yard, rules=TWO_BOARD_RULES, workers=1)
    effect_summaries = explanation.summary()["effects"].values()
    assert sorted(effect["trials"] for effect in effect_summaries) == [20] * 6 + [80]
    scores = pacnet.evaluate(agent, 100, level=yard, rules=TWO_BOARD_RULES).scores
    expected = {20: scores[:20].mean(), 80: scores[20:].mean()}
    for effect in effect_summaries:
        assert effect["baseline_score"] == pytest.approx(expected[effect["trials"]])
    significant_effects = {
        name: effect._replace(loss=Estimate(9, 1))
        for name, effect in explanation.ablation.effects.items()
    }
    ablation = replace(explanation.ablation, effects=significant_effects)
    text = str(replace(explanation, ablation=ablation))
    rows = [line.split() for line in text.splitlines() if "±" in line]
    assert [row[1] for row in rows] == ["20"] * 7 + ["80"] * 2
    for row in (rows[0], rows[7]):
        assert (row[0], row[2]) == ("(none)", f"{expected[int(row[1])]:,.0f}")
    assert all(row.count("±") == 3 for row in rows)


def test_explain_measures_single_boards_of_long_games(monkeypatch):
    monkeypatch.setattr("pacnet.analysis.ablation._WORK_BUDGET", 0.01)
    agent = create_linear_agent(pellet_way=1, reverse=0.5)
    explanation = explain_on_level(agent, RING_LEVEL, pacnet.Rules())
    one_board = {"level": pacnet.parse_level(RING_LEVEL), "rules": pacnet.Rules(last_board=1)}
    original = pacnet.evaluate(agent, 1, **one_board)
    ablated = pacnet.evaluate(create_linear_agent(reverse=1), 1, **one_board)
    summary = explanation.summary()
    assert (summary["trial"], summary["trial_score"]) == ("board", original.mean_score)
    assert summary["importance"]["pellet_way"] == original.mean_score - ablated.mean_score
    assert summary["effects"]["pellet_way"]["extra_stalls"] == ablated.summary()["stalled"] == 1
    assert "points/board" in str(explanation)


def test_findings_rank_deaths_first_only_for_single_boards(greedy_explanation):
    baseline = greedy_explanation.ablation.baseline
    zero = Estimate(0, 0.1)
    effects = {
        "points": Effect(baseline, Estimate(100, 10), zero, zero),
        "deaths": Effect(baseline, Estimate(1, 10), Estimate(0.5, 0.1), zero),
        "noise": Effect(baseline, Estimate(0, 10), zero, zero),
    }
    for trial, expected in (("game", ["points", "deaths"]), ("board", ["deaths", "points"])):
        assert list(Ablation(trial, baseline, effects, unwired=()).findings) == expected


def test_explain_is_independent_of_worker_count(greedy_explanation):
    explanation = explain("greedy", 4, trials=60, seed=3, workers=3)
    assert explanation.summary() == greedy_explanation.summary()


def test_explanation_html_has_figure_and_escapes_names():
    level = pacnet.parse_level(DEAD_END_LEVEL, r"<b>$\x$迷")
    agent = create_linear_agent(pellet_way=1)
    html = explain(agent, 1, trials=20, level=level, rules=CHASE_RULES)._repr_html_()
    assert html.count("<table>") == 2
    assert "image/png" in html
    assert "<b>" not in html


def test_explain_command_prints_play_command_for_each_death(cli):
    game_options = ["--level", "random", "--rules", "berkeley", "--set", "ghosts=2", "--seed", "4"]
    options = ["--games", 2, "--trials", 20, "--json", "-o", "a.png"]
    summary = json.loads(cli("explain", "random", *game_options, *options).out)
    assert summary["importance"] == {"reverse": 0}
    assert summary["findings"] == []
    assert (summary["games"], summary["trials"], summary["changed_rules"]) == (2, 20, {"ghosts": 2})
    with Image.open("a.png") as image:
        assert np.asarray(image).std() > 10
    death = summary["deaths"][-1]
    expected = ["random", *game_options, "--game", "2", "--skip", str(death["escape"]["move"])]
    assert shlex.split(death["watch"])[2:] == expected


def test_explain_command_defaults_to_latest_agent(cli, yard, monkeypatch):
    monkeypatch.setattr("pacnet.storage.runs.find_latest_agent", lambda: "greedy")
    output = cli("explain", "--level", yard, "--board", 255, "--games", 1, "--trials", 20)
    assert "Explaining greedy" in output.err
    assert "from board 255" in output.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--games 0", "games"),
        ("--trials 19", "trials"),
        ("--board 256", "board"),
        ("-o a.gif", ".png"),
        ("-o old.png", "--force"),
        ("--force", "-o"),
        ("--set prices.death=5", "no effect"),
    ],
)
def test_explain_command_rejects_invalid_options(cli, options, message):
    Path("old.png").touch()
    assert message in cli("explain", *options.split(), status=1).err


def test_explain_ablates_custom_sensors_and_entire_planes(cli, monkeypatch):
    """Either half of the plane is enough to keep Pac-Man circling the ring."""
    custom_sensors = {}
    for module in ("custom", "reader", "selection"):
        monkeypatch.setattr(f"pacnet.sensors.{module}.CUSTOM_SENSORS", custom_sensors)
    code = "def back(view):\n    return view.direction ^ view.game.heading == 2"
    Path("plugin.py").write_text(f"import pacnet\n@pacnet.sensor('back')\n{code}\n")
    Path("ring.lay").write_text(RING_LEVEL.replace("#.....#", "#..G..#"))
    create_linear_agent(back=-1).save("a.npz")
    options = "a.npz --plugin plugin.py --level ring.lay --games 1 --trials 20 --json"
    summary = json.loads(cli("explain", *options.split()).out)
    assert summary["findings"] == ["back"]
    assert "--plugin plugin.py" in summary["deaths"][0]["watch"]

    plane_weights = {"side[0,-1]": -1, "side[0,1]": -1}
    custom_sensors.update(dict.fromkeys(plane_weights, custom_sensors["back"]))
    explanation = explain(create_linear_agent(**plane_weights), 1, trials=20, level="ring.lay")
    assert explanation.importance == {"side": summary["importance"]["back"]}


def test_work_unit_reflects_move_cost():
    def count_moves(agent, level):
        return estimate_moves_per_work_unit(agent, pacnet.new_game(level).batch.maze)

    search_agent = pacnet.load_agent("pretrained")
    raw_agent = pacnet.Agent.new(sensors="raw")
    assert count_moves(search_agent, "random:1") < 0.6 * count_moves(search_agent, "classic")
    assert 0.5 < count_moves(raw_agent, "classic") / count_moves(search_agent, "classic") < 2
