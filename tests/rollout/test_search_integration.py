"""How action selection, the reward and the filter use the risk search."""

import numpy as np
import pytest

import pacnet
from pacnet import Agent, FilterSettings, Lookahead, Rules
from pacnet.agents.lookahead import create_runner
from pacnet.engine.arena import Arena
from pacnet.engine.batch import StateBatch
from pacnet.engine.state import DOWN, LEFT, RIGHT
from pacnet.nn import Network
from pacnet.recordings.block import Block
from pacnet.recordings.recording import Recording
from pacnet.recordings.trajectory_buffer import TrajectoryBuffer, collect_trajectories
from pacnet.rollout.counterfactual import estimate_action_values
from pacnet.rollout.runner import Runner
from pacnet.sensors.reader import create_sensor_workspace, read_sensor_rows, read_sensors
from pacnet.ui.replay import ReplaySource
from tests.helpers.drawn_mazes import DrawnGame, build_maze
from tests.helpers.risk_search import create_dead_end_game, disable_pruning

SEARCH_SENSORS = ("risk", "pellet_raid", "fruit_raid")
SEARCH_AGENT = Agent(
    Network([5, 1], weights=[-1, 1, 1, 1, -0.1, 0]), (*SEARCH_SENSORS, "pellet_way", "reverse")
)
GREEDY_AGENT = pacnet.load_agent("greedy")


def select_actions(player, games):
    runner = create_runner(player, games.maze)
    return np.array([runner.select_action(games.copy_games(index)) for index in range(len(games))])


@pytest.fixture(scope="module", params=["arcade", "berkeley", "atari"])
def positions(request):
    """Positions from real games. In every second one, `hunger` triggers the route search."""
    initial_games = StateBatch.start_games(build_maze("small", request.param), range(3))
    trajectories = collect_trajectories(SEARCH_AGENT, initial_games, 200)
    games = trajectories.reconstruct_games(np.arange(len(trajectories)))
    games.states["hunger"][::2] = 80
    return games


def test_searches_ignore_rng_key(positions):
    reseeded = positions.copy_games()
    reseeded.states["rng_key"] = np.arange(len(reseeded)) + 12_345
    reseeded.states["ghosts"]["draw_count"] += 7
    values = read_sensors(positions, SEARCH_SENSORS)
    assert len(np.unique(values[..., 0])) > 10
    assert values[..., 1].any()
    assert np.array_equal(read_sensors(reseeded, SEARCH_SENSORS), values)
    for player in (SEARCH_AGENT, Lookahead(SEARCH_AGENT)):
        assert np.array_equal(select_actions(player, reseeded), select_actions(player, positions))


@pytest.mark.parametrize("deep", [False, True])
def test_transposition_table_changes_no_result(positions, deep):
    maze = positions.maze
    risks = read_sensors(positions, ["risk"])[..., 0]
    is_uncertain = ((risks > 0) & (risks < 16)).any(axis=1)
    games = positions.copy_games(np.flatnonzero(is_uncertain)[:60])
    shared_workspace = create_sensor_workspace(maze, ["risk"], deep)
    actual = read_sensor_rows(games, shared_workspace)
    assert len(np.unique(actual)) > 10
    assert shared_workspace.search["transposition_table"]["key"].any()
    expected = [
        read_sensor_rows(games.copy_games(index), create_sensor_workspace(maze, ["risk"], deep))
        for index in range(len(games))
    ]
    assert np.array_equal(actual, np.concatenate(expected))


def find_rejected_directions(games):
    """Return [game, direction]: a certain death that is avoidable, unless a stall is imminent."""
    _, risks = estimate_action_values(
        Runner(SEARCH_AGENT, games.maze),
        games,
        rollout_counts=np.ones(len(games), np.int64),
        rng_keys=games.states["rng_key"],
        horizon=1,
        death_penalty=0,
    )
    risks = risks.astype(np.float32)
    is_avoidable_death = (risks >= 1 - 1e-6) & (risks > np.nanmin(risks, axis=1, keepdims=True))
    is_stalling = games.states["hunger"] >= 0.8 * games.maze.record.stall_normalizer
    return is_avoidable_death & (~is_stalling | (games.states["lives"] == 1))[:, None]


@pytest.mark.parametrize("hidden", [(), (8,)])
def test_lazy_risk_evaluation_selects_highest_score(positions, hidden):
    """Half of the random networks reward risk, which must not raise a score."""
    is_rejected = find_rejected_directions(positions)
    changed_count = 0
    for seed in range(4):
        agent = Agent.new(hidden, sensors="basic,risk", seed=seed, scale=1)
        scores = np.where(is_rejected, -np.inf, agent.score_batch(positions))
        actions = select_actions(agent, positions)
        selected_scores = scores[np.arange(len(positions)), actions]
        assert selected_scores == pytest.approx(np.nanmax(scores, axis=1), abs=1e-5)
        changed_count += np.sum(actions != select_actions(agent.with_sensors(["basic"]), positions))
    assert changed_count > 10


def test_lookahead_overrides_only_unnecessary_risk():
    agent = GREEDY_AGENT.with_weights([1, 0, 0, 0])  # It ignores the ghosts.
    game = DrawnGame("#" + " " * 70 + "P 1.#").skip_to_chase()
    game.place_ghost(0, (0, 73), "L")
    assert select_actions(agent, game.games) == [RIGHT]
    assert select_actions(Lookahead(agent), game.games) == [LEFT]
    assert select_actions(Lookahead(agent), DrawnGame("#   P .#").games) == [RIGHT]


def measure_death_penalties(agent, games):
    """Return each game's penalty over its next 12 moves, in deaths, and its actual deaths."""
    returns = {}
    for death_penalty in (0, 1000):
        copies = games.copy_games()
        returns[death_penalty] = Runner(agent, games.maze).play_games(
            copies, 12, stop_at_death=True, death_penalty=death_penalty
        )
    return (returns[0] - returns[1000]) / 1000, copies.states["deaths"]


@pytest.fixture
def dead_end_games():
    """Copies of a position with a risk of 0.5, each with its own RNG key."""
    games = create_dead_end_game().games.copy_games(np.zeros(40, int))
    games.states["rng_key"] = np.arange(len(games))
    return games


def test_reward_charges_risk_once_for_any_outcome(dead_end_games, monkeypatch):
    disable_pruning(monkeypatch)
    penalties, deaths = measure_death_penalties(SEARCH_AGENT, dead_end_games)
    assert 10 < deaths.sum() < 30
    assert penalties == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("agent", "discrepancies_are_rare"),
    [(GREEDY_AGENT, True), (SEARCH_AGENT, False)],
    ids=["no risk sensor", "frequent discrepancies"],
)
def test_reward_charges_actual_deaths(dead_end_games, monkeypatch, agent, discrepancies_are_rare):
    disable_pruning(monkeypatch, discrepancies_are_rare)
    penalties, deaths = measure_death_penalties(agent, dead_end_games)
    assert deaths.any()
    assert penalties == pytest.approx(deaths)


def test_reward_charges_certain_death_once():
    games = DrawnGame("#P    G.#").skip_to_chase().games
    penalties, deaths = measure_death_penalties(SEARCH_AGENT, games)
    assert penalties == pytest.approx([1])
    assert deaths == [1]


def record_single_move(game, action):
    buffer = TrajectoryBuffer(game.games)
    buffer.step(action)
    block = Block.from_trajectories(buffer.to_trajectories())
    return Recording.from_blocks([block], Arena((game.maze.level,), game.maze.rules), {})


def test_filter_stores_risks_for_replay(tmp_path, monkeypatch):
    disable_pruning(monkeypatch)
    recording = record_single_move(create_dead_end_game(stall_moves=250), DOWN)
    assert np.isnan(recording.game(0).risks).all()
    settings = FilterSettings(("blunder",), moves=9999)
    path = tmp_path / "filtered.npz"
    pacnet.filter_moves(recording, GREEDY_AGENT, settings=settings, output=path)
    source = ReplaySource(pacnet.load_recording(path))
    assert np.array_equal(source.trajectory.risks[0], [np.nan, np.nan, 0.5, np.nan], equal_nan=True)
    assert source.review_move().reason.endswith("Chance of death:  ↓ 50%")


def test_replay_omits_zero_risk(yard):
    recording = pacnet.record(GREEDY_AGENT, 1, level=yard, rules=Rules(ghosts=0, last_board=1))
    source = ReplaySource(pacnet.filter_moves(recording, settings=FilterSettings(moves=9999)))
    assert np.nanmax(source.trajectory.risks) == 0
    assert "Chance" not in source.review_move().reason


def test_filter_scales_death_cost_with_score():
    regrets = []
    for score in (0, 10**7):
        game = DrawnGame("#." + " " * 90 + "P1 #", stall_moves=250, own_speed=20)
        game.state.score = score
        recording = record_single_move(game, LEFT)
        filtered = pacnet.filter_moves(recording, GREEDY_AGENT, settings=FilterSettings(moves=9999))
        regrets.append(filtered.game(0).regrets[0, RIGHT])
    reward_scale = game.maze.reward_scale
    expected = reward_scale.max_death_cost - reward_scale.min_death_cost
    assert regrets[1] - regrets[0] == pytest.approx(expected, rel=0.02)
