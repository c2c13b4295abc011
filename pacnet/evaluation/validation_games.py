"""Worker tasks that play validation games: complete games, or single boards with splitting."""

import numpy as np
from numpy.typing import ArrayLike

from pacnet.agents.agent import Agent
from pacnet.agents.full_games import MAX_GAME_MOVES
from pacnet.engine.batch import StateBatch
from pacnet.engine.maze import Maze
from pacnet.engine.state import PLAYING, WON, Records
from pacnet.rollout.runner import Runner
from pacnet.sensors.risk import get_search_limits

#: The outcome of one game or one board. `moves` counts all simulated moves, branches included.
OUTCOME = np.dtype(
    [
        ("score", np.float64),
        ("deaths", np.float64),
        ("boards_cleared", np.int64),
        ("boards_played", np.int64),
        ("moves", np.int64),
        ("is_finished", np.bool_),
    ]
)

# Without a stall rule, an agent in a loop would play a million moves and score nothing more. Its
# game ends after this many times the default stall limit without a pellet.
_LOOP_LIMIT_FACTOR = 8
# A sampled board has this many more lives than a game, so that its deaths are seldom censored.
_EXTRA_LIVES = 3
_BRANCH_COUNT = 12
_BRANCH_MOVES = 32
_MAX_SPLITS_PER_BOARD = 4


def _get_loop_limit(maze: Maze) -> int:
    if maze.rules.time_limit:
        return MAX_GAME_MOVES
    return _LOOP_LIMIT_FACTOR * max(int(maze.record.stall_normalizer), 1)


def _get_outcomes(games: StateBatch, is_finished: ArrayLike) -> Records:
    states = games.states
    outcomes = np.zeros(len(games), OUTCOME)
    outcomes["score"] = states["score"]
    outcomes["deaths"] = states["deaths"]
    outcomes["boards_cleared"] = states["cleared"]
    outcomes["boards_played"] = states["cleared"] + (states["ending"] != WON)
    outcomes["moves"] = states["moves"]
    outcomes["is_finished"] = is_finished
    return outcomes


def play_games(agent: Agent, games: StateBatch, max_moves: int = MAX_GAME_MOVES) -> Records:
    """Play each of the new `games` for at most `max_moves`, and return an `OUTCOME` for each."""
    runner = Runner(agent, games.maze)
    loop_limit = _get_loop_limit(games.maze)
    is_finished = np.zeros(len(games), np.bool_)
    chunk_moves = min(runner.moves_per_call, loop_limit)
    for first_move in range(0, max_moves, chunk_moves):
        indices = np.flatnonzero(~is_finished)
        active_games = games.copy_games(indices)
        runner.play_games(active_games, min(chunk_moves, max_moves - first_move))
        games.states[indices] = active_games.states
        games.pellets[indices] = active_games.pellets
        is_finished = (games.states["ending"] != PLAYING) | (games.states["hunger"] >= loop_limit)
        if is_finished.all():
            break
    return _get_outcomes(games, is_finished)


def _play_board(runner: Runner, game: StateBatch, max_split_count: int) -> tuple[StateBatch, float]:
    """Play a batch of one game to the end of its board. Return it, and its expected deaths.

    Deaths are rare, so their count is noisy. Before a move that has a nonzero risk, the game is
    therefore split into branches with independent RNG keys. The branches' mean number of deaths in
    the next moves replaces the count of branch 0, which alone continues. That mean has the same
    expectation and a lower variance (the splitting method of rare-event simulation).
    """
    rng = np.random.default_rng(int(game.states["rng_key"][0]))
    loop_limit = _get_loop_limit(game.maze)
    chunk_moves = min(runner.moves_per_call, loop_limit)
    split_count = 0
    death_correction = 0.0

    def is_running() -> bool:
        state = game.states[0]
        is_in_limits = state.hunger < loop_limit and state.moves < MAX_GAME_MOVES
        return bool(state.ending == PLAYING and not state.cleared and is_in_limits)

    while is_running():
        moves_before = runner.move_count
        runner.play_games(
            game, chunk_moves, stop_at_clear=True, stop_at_risk=split_count < max_split_count
        )
        stopped_at_risk = is_running() and runner.move_count - moves_before < chunk_moves
        if stopped_at_risk:
            branches = game.copy_games(np.zeros(1 + _BRANCH_COUNT, np.int64))
            branches.states["rng_key"][1:] = rng.integers(1 << 63, size=_BRANCH_COUNT)
            runner.play_games(branches, _BRANCH_MOVES, stop_at_clear=True)
            deaths = branches.states["deaths"]
            death_correction += deaths.mean() - deaths[0]
            game = branches.copy_games(0)
            split_count += 1
    return game, max(game.states["deaths"][0] + death_correction, 0.0)


def play_boards(agent: Agent, games: StateBatch) -> Records:
    """Play the first board of each of the new `games`, and return an `OUTCOME` for each."""
    runner = Runner(agent, games.maze)
    # Against very random ghosts most moves have some risk, and splitting costs more than it saves.
    max_split_count = 0
    if get_search_limits(games.maze).discrepancies_are_rare:
        max_split_count = _MAX_SPLITS_PER_BOARD
    games.states["lives"] += _EXTRA_LIVES
    outcomes = np.zeros(len(games), OUTCOME)
    for index in range(len(games)):
        moves_before = runner.move_count
        game, expected_deaths = _play_board(runner, games.copy_games(index), max_split_count)
        outcomes[index] = _get_outcomes(game, np.True_)[0]
        outcomes["deaths"][index] = expected_deaths
        outcomes["moves"][index] = runner.move_count - moves_before
    return outcomes
