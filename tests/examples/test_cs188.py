"""The CS188 example, against a stand-in for the calls that it makes on Berkeley's classes."""

import runpy
import subprocess
import sys
from types import SimpleNamespace

import pytest

import pacnet
from tests.helpers.berkeley_state import DIRECTION_NAMES, EXAMPLE_PATH, convert_to_berkeley_state

COUNT_COMPILER_LOCKS_SCRIPT = """
import runpy, sys, types
from numba.core import event
import pacnet
from tests.helpers.berkeley_state import DIRECTION_NAMES, EXAMPLE_PATH, convert_to_berkeley_state

sys.modules["game"] = types.SimpleNamespace(Agent=object)
agent = runpy.run_path(str(EXAMPLE_PATH))["PacnetAgent"]()
game = pacnet.new_game("tiny", "berkeley")
lock_count = 0
while not game.over:
    state = convert_to_berkeley_state(game)
    with event.install_recorder("numba:compiler_lock") as recorder:
        if game.moves == 0:
            agent.registerInitialState(state)
        action = agent.getAction(state)
    lock_count += len(recorder.buffer)
    game.step(DIRECTION_NAMES.index(action))
print(lock_count)
"""


def load_agent_class(monkeypatch):
    monkeypatch.setitem(sys.modules, "game", SimpleNamespace(Agent=object))
    return runpy.run_path(str(EXAMPLE_PATH))["PacnetAgent"]


def get_ghost_timing(game):
    return game.batch.states[0].ghosts[:2][["progress", "scared"]].tolist()


def test_agent_tracks_exact_state_and_wins(monkeypatch, yard):
    agent = load_agent_class(monkeypatch)()
    win_count = 0
    has_half_tile_ghost = False
    for seed in range(10):
        game = pacnet.new_game(yard, "berkeley", seed)
        agent.registerInitialState(convert_to_berkeley_state(game))
        while not game.over:
            action = DIRECTION_NAMES.index(agent.getAction(convert_to_berkeley_state(game)))
            estimated_game = agent.pilot.state_estimator.game
            assert action in game.legal_actions
            assert str(estimated_game) == str(game)
            assert get_ghost_timing(estimated_game) == get_ghost_timing(game)
            has_half_tile_ghost |= any(progress for progress, _ in get_ghost_timing(game))
            game.step(action)
        win_count += game.ending == pacnet.Ending.WON
    assert win_count >= 8
    assert has_half_tile_ghost


def test_agent_accepts_berkeley_options(monkeypatch, yard):
    agent = load_agent_class(monkeypatch)(agent="greedy", lookahead=1)
    agent.registerInitialState(convert_to_berkeley_state(pacnet.new_game(yard, "berkeley")))
    assert isinstance(agent.pilot.player, pacnet.Lookahead)
    assert agent.pilot.player.agent.sensors == pacnet.load_agent("greedy").sensors


def test_agent_reports_missing_pacnet(monkeypatch):
    monkeypatch.setitem(sys.modules, "pacnet", None)
    agent_class = load_agent_class(monkeypatch)
    with pytest.raises(SystemExit, match="cannot import pacnet"):
        agent_class()


def test_agent_loads_no_kernel_after_constructor():
    """Numba takes its compiler lock both to compile a kernel and to load a cached one."""
    command = [sys.executable, "-c", COUNT_COMPILER_LOCKS_SCRIPT]
    output = subprocess.check_output(command, cwd=EXAMPLE_PATH.parents[1], text=True)
    assert output.strip() == "0"
