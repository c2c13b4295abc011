"""Starting an arena's games, and playing them to their end in the rollout kernel."""

import numpy as np
from numpy.typing import NDArray

from pacnet.agents.agent import Agent
from pacnet.agents.lookahead import Lookahead, create_runner
from pacnet.engine.arena import Arena
from pacnet.engine.batch import StateBatch
from pacnet.engine.level_generation import generate_level
from pacnet.engine.maze import compile_maze
from pacnet.engine.state import PLAYING, Records

MAX_GAME_MOVES = 1_000_000  # A longer game is truncated.


def start_arena_games(
    arena: Arena, game_index: int, rng_keys: NDArray[np.uint64], board: int = 1
) -> StateBatch:
    """Start one game for each of `rng_keys`, on `board` of one of the levels of `arena`.

    The levels take turns by `game_index`. A `random` level is generated from the first key.
    """
    level = arena.levels[game_index % len(arena.levels)] or generate_level(int(rng_keys[0]))
    return StateBatch.start_games(compile_maze(level, arena.rules), rng_keys, board)


def is_game_running(game: StateBatch, max_moves: int) -> bool:
    """Return whether a batch's one game has neither ended nor reached `max_moves` moves."""
    state = game.states[0]
    return bool(state.ending == PLAYING and state.moves < max_moves)


def play_to_end(player: Agent | Lookahead, games: StateBatch) -> Records:
    """Step `games` in place until all have ended, and return the final states."""
    runner = create_runner(player, games.maze)
    for move_count in range(0, MAX_GAME_MOVES, runner.moves_per_call):
        runner.play_games(games, min(runner.moves_per_call, MAX_GAME_MOVES - move_count))
        if np.all(games.states["ending"] != PLAYING):
            break
    return games.states
