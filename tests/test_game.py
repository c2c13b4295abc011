"""The public `Game`: reading, setting up, copying and stepping it."""

import numpy as np
import pytest

import pacnet
from pacnet import Action, Ending, PacnetError, Rules


@pytest.fixture
def game(yard):
    return pacnet.new_game(yard, Rules(randomness=0))


def test_new_game_matches_level(game):
    assert (game.pacman, game.lives, game.board, game.score) == ((7, 5), 3, 1, 0)
    assert [ghost.position for ghost in game.ghosts] == [(3, 5), (5, 5)]
    assert game.legal_actions == [Action.LEFT, Action.RIGHT]
    assert game.pellets[:2] == [(1, 1), (7, 9)]
    assert game.distance((7, 5), (1, 1)) == 10
    assert str(game).splitlines()[7] == "#....P...o#"


def test_game_steps_from_edited_position(game):
    game.place_pacman((3, 1), Action.RIGHT)
    game.place_ghost(0, (3, 2), Action.LEFT, scared_moves=5)
    game.set_pellets([(3, 3)])
    assert game.step(Action.RIGHT) == 200
    assert game.step(Action.RIGHT) == 10
    assert game.board == 2


@pytest.mark.parametrize("rules", ["arcade", "berkeley"])
@pytest.mark.parametrize("order", [1, -1])
def test_place_ghost_sets_individual_frightened_time(rules, order):
    hall = pacnet.parse_level("#.P#" + "G" + " " * 40 + "G#")
    game = pacnet.new_game(hall, rules)
    frightened_moves = [0, 0]
    for index, moves in [(0, 3), (1, 30)][::order]:
        game.place_ghost(index, (0, 20), Action.RIGHT, scared_moves=moves)
    for _ in range(40):
        frightened_moves = [
            moves + ghost.scared for moves, ghost in zip(frightened_moves, game.ghosts, strict=True)
        ]
        game.step(Action.STOP)
    assert frightened_moves == [3, 30]


def test_place_pacman_accepts_list(game):
    game.place_pacman([3, 1])
    assert game.pacman == (3, 1)


@pytest.mark.parametrize(
    "operation",
    [
        lambda game: game.step(0),
        lambda game: game.sensors(),
        lambda game: game.batch.step([0]),
        lambda game: pacnet.load_agent("greedy").score_batch(game.batch),
        lambda game: pacnet.Lookahead(pacnet.load_agent("greedy"))(game.batch),
    ],
)
def test_invalid_batch_edit_is_rejected(game, operation):
    game.batch.states["tile"] = 60_000
    with pytest.raises(PacnetError, match="tile must be"):
        operation(game)
    game.batch.states["tile"] = 0
    game.batch.pellets = game.batch.pellets[:, :2]
    with pytest.raises(PacnetError, match="do not fit"):
        operation(game)


def test_copy_keeps_random_outcomes_unless_reseeded(yard):
    def record_ghost_history(game):
        history = []
        while game.lives == 3:
            game.step(Action.STOP)
            history.append(game.ghosts)
        return history

    game = pacnet.new_game(yard, Rules(randomness=1))
    assert (
        record_ghost_history(game.copy())
        == record_ghost_history(game.copy())
        != record_ghost_history(game.copy(seed=1))
    )
    assert game.moves == 0


def test_step_rejects_finished_game(yard):
    game = pacnet.new_game(yard, "berkeley")
    game.set_pellets([(7, 4)])
    assert (game.step(Action.LEFT), game.ending) == (509, Ending.WON)
    with pytest.raises(PacnetError, match="over"):
        game.step(Action.LEFT)


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (lambda game: game.step(5), "one action .* not 5"),
        (lambda game: game.place_pacman((0, 0)), r"\(0, 0\) is not an open tile"),
        (lambda game: game.place_pacman(7), "7 is not an open tile"),
        (lambda game: game.place_pacman((99, 1)), r"\(99, 1\) is not an open tile"),
        (lambda game: game.place_pacman((1, 1), 9), "heading must be .* from 0 to 4"),
        (lambda game: game.place_ghost(2, (1, 1)), "ghost's index must be .* from 0 to 1"),
        (lambda game: game.set_pellets([]), "at least one pellet"),
        (lambda game: game.set_pellets([(7, 5)]), r"no pellet at \(7, 5\)"),
        (lambda game: game.sensors("nonsense"), "unknown .*nonsense"),
    ],
)
def test_invalid_argument_leaves_game_unchanged(game, operation, message):
    before = str(game)
    with pytest.raises(PacnetError, match=message):
        operation(game)
    assert str(game) == before


@pytest.mark.parametrize("name", ["pretrained", "greedy"])
def test_score_actions_is_highest_for_chosen_action(name):
    agent = pacnet.load_agent(name)
    game = pacnet.new_game("small", rules=pacnet.Rules(randomness=0.5))
    while not game.over and game.moves < 300:
        scores = agent.score_actions(game)
        action = agent.act(game)
        assert np.flatnonzero(~np.isnan(scores)).tolist() == game.legal_actions
        assert scores[action] == np.nanmax(scores)
        game.step(action)
