"""Seeking in an agent's game, by move and by death."""

import tracemalloc

import numpy as np
import pygame
import pytest

import pacnet
from pacnet.agents import snapshots
from pacnet.engine.arena import Arena
from pacnet.rendering import theme
from pacnet.rendering.scene import MoveEvent
from pacnet.ui import playback
from pacnet.ui.playback import AgentFeed
from tests.helpers.ui import capture_screen, get_timeline_center

#: A loop with no ghost, in which long games are cheap.
RING_LEVEL = pacnet.parse_level("#####\n#P..#\n#.#.#\n#...#\n#####")


@pytest.fixture(scope="module")
def expected_games():
    """The first game of `greedy`, played through the public API: before each move, and its end."""
    game = pacnet.new_game()
    agent = pacnet.load_agent("greedy")
    games = []
    while not game.over:
        games.append(game.copy())
        game.step(agent.act(game))
    return [*games, game]


def find_fatal_moves(games):
    return np.flatnonzero(np.diff([game.lives for game in games]) < 0).tolist()


def assert_shows_game(source, expected_game):
    assert source.scene.game.states == expected_game.batch.states
    assert (source.scene.game.pellets == expected_game.batch.pellets).all()


def test_seek_reproduces_stepped_game(expected_games):
    fatal_moves = find_fatal_moves(expected_games)
    source = AgentFeed(pacnet.load_agent("greedy"), Arena())
    for move_index in (300, 7, fatal_moves[0], fatal_moves[0] + 1, 0, len(expected_games) - 1, 150):
        source.seek(move_index)
        source.prefetch_moves(np.inf)
        assert_shows_game(source, expected_games[move_index])
    assert source.fatal_moves == fatal_moves
    for expected_game in expected_games[151:]:
        source.step()
        assert_shows_game(source, expected_game)
    assert source.is_over


def find_death_markers():
    """Return the x of the center of each yellow marker on the timeline."""
    _, bar_y = get_timeline_center()
    xs = np.flatnonzero((capture_screen()[:, bar_y] == theme.YELLOW).all(axis=1))
    return [marker_xs.mean() for marker_xs in np.split(xs, np.flatnonzero(np.diff(xs) > 1) + 1)]


@pytest.mark.parametrize("source_name", ["greedy", "game.npz"])
def test_viewer_marks_and_cycles_through_deaths(run_in_window, expected_games, source_name):
    if source_name == "greedy":
        fatal_moves = find_fatal_moves(expected_games)
        move_count = len(expected_games) - 1
    else:
        trajectory = pacnet.record("greedy", 1, output=source_name).game(0)
        is_fatal = trajectory.get_next_values("lives") < trajectory.states["lives"]
        fatal_moves = np.flatnonzero(is_fatal).tolist()
        move_count = len(trajectory)

    def generate_input(viewer):
        source = viewer.source
        for key, death_index in zip("xxzzx", (0, 1, 0, -1, 0), strict=True):
            yield key
            yield lambda: not source.is_seeking
            assert source.move_index == fatal_moves[death_index]
            assert source.scene.event is MoveEvent.DEATH
            assert viewer.is_paused
        yield from ("left", "shift right")
        assert source.move_index == fatal_moves[0] + 99
        yield get_timeline_center()
        assert source.move_index == pytest.approx(move_count / 2, abs=1)
        yield "home"
        bar_width = pygame.display.get_surface().get_width() - 20
        expected_xs = [10 + bar_width * move_index / move_count for move_index in fatal_moves]
        assert find_death_markers() == pytest.approx(expected_xs, abs=2)

    run_in_window(generate_input, "play", source_name, "--no-panel")


def test_seek_past_known_moves_stays_pending_until_replaced():
    source = AgentFeed(pacnet.load_agent("greedy"), Arena.from_sources(RING_LEVEL))
    source.seek(10**6)
    assert (source.move_index, source.known_move_count, source.notice) == (0, 0, "SEEKING…")
    source.seek(0)
    assert not source.is_seeking
    source.handle_event(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_x, mod=0))
    source.prefetch_moves(np.inf)
    assert source.is_complete and not source.is_seeking
    assert source.move_index == 0
    assert source.fatal_moves == []


def test_long_game_reaches_move_limit_in_bounded_memory(monkeypatch):
    for module in (playback, snapshots):
        monkeypatch.setattr(module, "MAX_GAME_MOVES", 170_000)
    reversing_agent = pacnet.Agent(pacnet.Network([1, 1], weights=[1, 0]), ("reverse",))
    source = AgentFeed(reversing_agent, Arena.from_sources(RING_LEVEL, pacnet.Rules(stall_moves=0)))
    tracemalloc.start()
    source.go_to_move(1, 200_000)
    allocated_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (source.move_index, source.notice) == (170_000, "MOVE LIMIT")
    assert allocated_bytes < 1_000_000
    source.seek(100_001)
    assert (source.move_index, source.is_over) == (100_001, False)


def test_seek_after_set_agent_replays_new_agent():
    source = AgentFeed(pacnet.load_agent("greedy"), Arena())
    source.go_to_move(1, 20)
    source.prefetch_moves(np.inf)
    source.set_agent(pacnet.load_agent("random"))
    for _ in range(15):
        source.step()
    expected_game = pacnet.Game(source.scene.game)
    source.seek(0)
    assert source.move_index == 20
    source.seek(35)
    source.prefetch_moves(np.inf)
    assert_shows_game(source, expected_game)
