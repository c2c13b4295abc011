"""Policies written in Python, for one game or for a batch."""

import numpy as np
import pytest

import pacnet
from pacnet import Action, PacnetError, Rules
from pacnet.agents.policy import batched
from pacnet.game_batch import Batch
from tests.helpers.fixtures import TWO_BOARD_RULES

SENSORS = "pellet_way,hunters_way,reverse"
WEIGHTS = np.float32([1, -2.5, -0.1])


def select_single_action(game):
    scores = (game.sensors(SENSORS) * WEIGHTS).sum(axis=1)
    return max(game.legal_actions, key=lambda action: scores[action])


@batched
def select_batch_actions(games):
    scores = (games.sensors(SENSORS) * WEIGHTS).sum(axis=2)
    return np.where(games.legal, scores, -np.inf).argmax(axis=1)


def test_batched_policy_matches_single_game_policy(yard, monkeypatch):
    monkeypatch.setattr("pacnet.agents.policy._MAX_BATCH_SIZE", 3)
    small_batch_policy = batched(select_batch_actions.function)
    options = {"level": [yard, "tiny", "random"], "rules": TWO_BOARD_RULES, "seed": 4, "board": 2}
    expected = pacnet.evaluate(select_single_action, 11, **options).final_states
    assert len(set(expected["moves"])) > 5
    for policy in (select_batch_actions, small_batch_policy):
        assert pacnet.evaluate(policy, 11, **options).final_states.tobytes() == expected.tobytes()


def test_policy_wrapping_agent_records_same_moves(evolved, yard):
    policy = batched(lambda games: np.nanargmax(evolved.score_batch(games.batch), axis=1))
    actual = pacnet.record(policy, 6, level=yard, rules=TWO_BOARD_RULES)
    expected = pacnet.record(evolved, 6, level=yard, rules=TWO_BOARD_RULES)
    assert actual.scores == expected.scores
    for index in range(6):
        assert actual.game(index).compute_digest() == expected.game(index).compute_digest()
        assert actual.game(index).actions.tolist() == expected.game(index).actions.tolist()


def test_long_games_are_recorded_up_to_move_limit(yard, monkeypatch):
    monkeypatch.setattr("pacnet.agents.policy.MAX_GAME_MOVES", 600)
    expected = [[] for _ in range(5)]

    @batched
    def log_actions(games):
        actions = select_batch_actions(games)
        for game_index, action in zip(games.numbers, actions, strict=True):
            expected[game_index].append(action)
        return actions

    recording = pacnet.record(log_actions, 5, level=yard, rules=Rules(lives=4))
    lengths = sorted(map(len, expected))
    assert lengths[0] < 512 < lengths[-1] == 600
    assert [recording.game(index).actions.tolist() for index in range(5)] == expected


def test_interrupt_saves_finished_games_of_batch(yard, tmp_path):
    @batched
    def interrupt_small_batch(games):
        if len(games) <= 5:
            raise KeyboardInterrupt("test interrupt")
        return select_batch_actions(games)

    options = {"level": yard, "rules": TWO_BOARD_RULES}
    path = tmp_path / "partial.npz"
    with pytest.raises(KeyboardInterrupt, match="test interrupt"):
        pacnet.record(interrupt_small_batch, 12, output=path, **options)
    complete = pacnet.record(select_batch_actions, 12, **options)
    lengths = [len(complete.game(index)) for index in range(12)]
    had_ended = np.less_equal(lengths, sorted(lengths)[6])
    assert pacnet.load_recording(path).scores == np.array(complete.scores)[had_ended].tolist()


def test_record_without_game_count_reaches_default_move_count(yard, monkeypatch):
    monkeypatch.setattr("pacnet.recordings.collect._DEFAULT_SLOW_PLAYER_MOVES", 500)
    assert pacnet.record(select_batch_actions, level=yard, rules=TWO_BOARD_RULES).games == 64
    recording = pacnet.record(select_single_action, level=yard, rules=TWO_BOARD_RULES)
    assert recording.moves - len(recording.game(recording.games - 1)) < 500 <= recording.moves


def test_evaluate_briefly_gives_each_game_unique_index(yard):
    started_indices = []

    class IndexLogger:
        @batched
        def select_actions(self, games):
            started_indices.extend(games.numbers[games.moves == 0])
            return np.full(len(games), Action.LEFT)

    pacnet.evaluate_briefly([IndexLogger().select_actions], level=yard, rules=Rules(lives=1))
    assert started_indices == list(range(100))


def assert_batch_row_matches_game(games, row, game):
    for name in ("score", "lives", "board", "moves", "heading", "over", "pacman"):
        assert np.array_equal(getattr(games, name)[row], getattr(game, name))
    ghost_arrays = (games.ghosts, games.ghost_headings, games.ghost_modes, games.scared)
    for array, expected in zip(ghost_arrays, zip(*game.ghosts, strict=True), strict=True):
        assert np.array_equal(array[row], expected)
    assert np.flatnonzero(games.legal[row]).tolist() == game.legal_actions
    assert set(map(tuple, np.argwhere(games.pellets[row]))) == set(game.pellets)
    assert np.array_equal(games.sensors()[row], game.sensors())
    distances = games.distance(games.pacman[:, None], games.ghosts)[row]
    assert list(distances) == [game.distance(game.pacman, ghost.position) for ghost in game.ghosts]


def test_batch_properties_match_single_games():
    frightened_flags = set()

    @batched
    def compare_with_single_games(games):
        actions = select_batch_actions(games)
        if games.moves[0] % 9:
            return actions
        stepped = games.copy()
        points = stepped.step(actions)
        for row, game in enumerate(games):
            assert_batch_row_matches_game(games, row, game)
            assert select_batch_actions.act(game) == select_batch_actions(game) == actions[row]
            assert game.step(actions[row]) == points[row]
            assert game.pacman == tuple(stepped.pacman[row])
            frightened_flags.add(games.scared[row].any())
        return actions

    pacnet.evaluate(compare_with_single_games, 3, level="small", rules=Rules(lives=1))
    assert frightened_flags == {False, True}


@pytest.mark.parametrize("position", [(0, 0), (-1, 1), (1, 99), (1.0, 1.0), (1, 1, 1), 3])
def test_batch_distance_rejects_invalid_position(yard, position):
    games = Batch(pacnet.new_game(yard).batch, np.arange(1))
    with pytest.raises(PacnetError, match="open tiles"):
        games.distance(games.pacman, position)


def test_policy_receives_copies_without_real_rng_keys(yard):
    observed_keys = set()

    @batched
    def modify_games(games):
        observed_keys.update(games.batch.states["rng_key"].tolist())
        games.batch.states["score"] = 10**6
        games.batch.pellets[:] = 0
        games.numbers[:] = 0
        return [Action.LEFT] * len(games)

    actual = pacnet.evaluate(modify_games, 4, level=yard).final_states
    expected = pacnet.evaluate(lambda game: Action.LEFT, 4, level=yard).final_states
    assert actual.tobytes() == expected.tobytes()
    assert not observed_keys & set(actual["rng_key"].tolist())


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (1, r"shape \(\) for 3 games"),
        ([[1], [1], [1]], r"shape \(3, 1\) for 3 games"),
        ([1, 5, 1], "not 5"),
        (np.int8([1, -1, 1]), "not -1"),
        (np.ones(3), "type float64"),
        ([True] * 3, "type bool"),
        ([1, [1, 2], 1], r"not \[1, \[1, 2\], 1\]"),
        (None, "not None"),
    ],
)
def test_invalid_actions_are_named_in_error(yard, actions, message):
    with pytest.raises(PacnetError, match=f"one action.*{message}"):
        pacnet.evaluate(batched(lambda games: actions), 3, level=yard)


@pytest.mark.parametrize("function", [batched, pacnet.evaluate])
def test_policy_must_be_callable(function):
    with pytest.raises(PacnetError, match="function, not int"):
        function(7)
