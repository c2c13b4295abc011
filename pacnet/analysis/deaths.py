"""Finding where an agent dies, and the last move at which it could have escaped.

Another direction is an escape if it passes two tests. The lookahead's risk search, which does not
see the RNG key, gives it a capture probability below 1/2. And in this game, with its actual random
outcomes, taking it and then playing as `--lookahead` does survives `SURVIVAL_MOVES` past the death.
"""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacnet.agents.agent import Agent
from pacnet.agents.full_games import start_arena_games
from pacnet.agents.snapshots import SeekableGame, get_move_count
from pacnet.engine.arena import RANDOM, Arena
from pacnet.engine.batch import StateBatch, join_states
from pacnet.engine.end_tile import get_end_tile
from pacnet.engine.level import Level, Position
from pacnet.engine.maze import Maze
from pacnet.engine.state import GAME, Action, Records
from pacnet.evaluation.evaluate import Evaluation
from pacnet.parallel.pool import WorkerPool
from pacnet.progress import ProgressCallback
from pacnet.rollout.counterfactual import estimate_action_values
from pacnet.rollout.runner import Runner
from pacnet.seeding import SeedPurpose, draw_rng_keys

MAX_GAMES = 10_000
#: The number of moves before a death that are searched for an escape.
LOOKBACK_MOVES = 60
#: The number of moves after the death that an escape must survive.
SURVIVAL_MOVES = 30

_MAX_ESCAPE_RISK = 0.5
_MIN_FORESEEABLE_RISK_DIFFERENCE = 0.01
# If no game count is given, the analysis stops at the first of these three limits.
_DEFAULT_GAME_LIMIT = 1000
_DEFAULT_DEATH_LIMIT = 300
_DEFAULT_WORK_LIMIT = 100  # in work units; see `estimate_moves_per_work_unit`
_GAME_OVERHEAD_WORK = 0.1
# Most raw sensors are zero, so the forward pass skips most weights of a large network.
_SPARSE_INPUT_SPEEDUP = 6
_MAX_RAW_MOVES_PER_WORK_UNIT = 30_000


class Escape(NamedTuple):
    """The last move at which another direction would have avoided a death.

    Attributes:
        move: The index of the move, from 0.
        position: Pac-Man's (row, column) before it.
        went: The action that the agent chose.
        way: The action that escapes.
        went_risk: The capture probability of `went`, as the risk search estimated it then.
        way_risk: The capture probability of `way`.
    """

    move: int
    position: Position
    went: Action
    way: Action
    went_risk: float
    way_risk: float

    @property
    def foreseeable(self) -> bool:
        """Whether the risk search rated the escape safer by more than one percentage point."""
        return self.went_risk > self.way_risk + _MIN_FORESEEABLE_RISK_DIFFERENCE


class Death(NamedTuple):
    """One lost life.

    Attributes:
        game: The number of the game, from 1, as for the `game` argument of `play`.
        move: The index of the fatal move, from 0, as for the `skip` argument of `play`.
        board: The number of the board, from 1.
        level: The level of the game.
        position: The (row, column) where Pac-Man was caught.
        escape: The last escape, or None if the preceding 60 moves had none.
    """

    game: int
    move: int
    board: int
    level: Level
    position: Position
    escape: Escape | None


class _GameAnalysis(NamedTuple):
    final_state: Records
    deaths: list[Death]
    work: float  # in work units


def count_deaths_by_tile(deaths: list[Death]) -> list[tuple[Level, Counter[Position]]]:
    """Return the deaths on each tile of each level that has any, by descending total."""
    counts_by_level: dict[Level, Counter[Position]] = defaultdict(Counter)
    for death in deaths:
        counts_by_level[death.level][death.position] += 1
    return sorted(counts_by_level.items(), key=lambda item: -item[1].total())


def estimate_moves_per_work_unit(agent: Agent, maze: Maze) -> float:
    """Return the number of moves that `agent` plays on `maze` in about a tenth of a second."""
    move_count = Runner(agent, maze).moves_per_call
    if agent.uses_raw_sensors:
        move_count = min(_SPARSE_INPUT_SPEEDUP * move_count, _MAX_RAW_MOVES_PER_WORK_UNIT)
    # A search costs twice as much where ghosts catch from a distance, and in a generated maze,
    # which has fewer escape routes.
    is_generated = maze.level.name.startswith(f"{RANDOM}:")
    if agent.uses_search and (maze.rules.catch_distance > 0 or is_generated):
        return move_count / 2
    return move_count


def _get_position(game: StateBatch, tile: int) -> Position:
    row, column = game.maze.positions[tile].tolist()
    return row, column


def _find_escape(
    lookahead_runner: Runner, game: StateBatch, chosen_action: int, fatal_move: int
) -> Escape | None:
    """Return the safest escape from the state of `game`, other than `chosen_action`, if any."""
    # Otherwise the lookahead would accept risks to reach a pellet before the stall limit.
    game.states["hunger"] = 0
    _, risk_table = estimate_action_values(
        lookahead_runner,
        game,
        rollout_counts=np.ones(1, np.int64),
        rng_keys=game.states["rng_key"],
        horizon=1,
        death_penalty=0,
    )
    risks = risk_table[0]
    move = get_move_count(game)
    state = game.states[0]
    for direction in np.argsort(risks, kind="stable").tolist():
        is_safe = risks[direction] < _MAX_ESCAPE_RISK  # false for a wall, whose risk is NaN
        if direction == chosen_action or not is_safe:
            continue
        rollout = game.copy_games()
        lookahead_runner.play_games(
            rollout,
            fatal_move - move + 1 + SURVIVAL_MOVES,
            first_actions=np.array([direction]),
            stop_at_death=True,
        )
        if rollout.states["deaths"][0] == state["deaths"]:
            return Escape(
                move=move,
                position=_get_position(game, state["tile"]),
                went=Action(chosen_action),
                way=Action(direction),
                went_risk=float(risks[chosen_action]),
                way_risk=float(risks[direction]),
            )
    return None


def _analyze_death(
    runner: Runner, lookahead_runner: Runner, game: StateBatch, fatal_move: int, game_index: int
) -> Death:
    """Advance `game` through `fatal_move`, and search those moves backward for an escape."""
    traced_states = np.empty(1, GAME)
    traced_actions = np.empty(1, np.int8)
    trajectory = []
    while get_move_count(game) <= fatal_move:
        snapshot = game.copy_games()
        runner.play_games(game, 1, trace=(traced_states, traced_actions))
        trajectory.append((snapshot, int(traced_actions[0])))
    escape = None
    for snapshot, chosen_action in reversed(trajectory):
        escape = _find_escape(lookahead_runner, snapshot, chosen_action, fatal_move)
        if escape is not None:
            break
    state = game.states[0]
    return Death(
        game=game_index + 1,
        move=fatal_move,
        board=int(state["board"]),
        level=game.maze.level,
        position=_get_position(game, get_end_tile(state)),
        escape=escape,
    )


def _analyze_game(
    agent: Agent, arena: Arena, game_index: int, rng_keys: NDArray[np.uint64], board: int
) -> _GameAnalysis:
    """Play the game of the single key in `rng_keys`, and analyze each of its deaths."""
    game = start_arena_games(arena, game_index, rng_keys, board)
    runner = Runner(agent, game.maze)
    lookahead_runner = Runner(agent, game.maze, lookahead=True)
    history = SeekableGame(runner, game)
    while not history.is_complete:
        history.add_snapshot()
    deaths = []
    for previous_fatal_move, fatal_move in pairwise([-1, *history.fatal_moves]):
        start = history.get_game_at(max(previous_fatal_move + 1, fatal_move - LOOKBACK_MOVES))
        deaths.append(_analyze_death(runner, lookahead_runner, start, fatal_move, game_index))
    agent_work = runner.move_count / estimate_moves_per_work_unit(agent, game.maze)
    lookahead_work = lookahead_runner.move_count / lookahead_runner.moves_per_call
    return _GameAnalysis(
        final_state=history.latest_snapshot.states,
        deaths=deaths,
        work=agent_work + lookahead_work + _GAME_OVERHEAD_WORK,
    )


def analyze_deaths(
    agent: Agent,
    arena: Arena,
    *,
    game_count: int | None,
    board: int,
    seed: int,
    workers: WorkerPool,
    progress: ProgressCallback,
) -> tuple[Evaluation, list[Death]]:
    """Play the test games of `evaluate`, and analyze every death in them.

    Args:
        agent: The agent that plays.
        arena: The levels and rules.
        game_count: The number of games, or None to stop at a fixed number of deaths or of moves.
        board: The board on which games start.
        seed: Selects the games.
        workers: The pool that plays the games.
        progress: Called after each game.

    Returns:
        The evaluation of the games, and their deaths in order.
    """
    rng_keys = draw_rng_keys(SeedPurpose.TEST, game_count or _DEFAULT_GAME_LIMIT, seed)
    tasks = (
        (agent, arena, index, rng_keys[index : index + 1], board) for index in range(len(rng_keys))
    )
    final_states = []
    deaths = []
    work = 0.0
    for analysis in workers.map(_analyze_game, tasks, prefetch_factor=2 if game_count else 1):
        final_states.append(analysis.final_state)
        deaths += analysis.deaths
        work += analysis.work
        budget_fraction = 0.0
        if game_count is None:
            budget_fraction = max(work / _DEFAULT_WORK_LIMIT, len(deaths) / _DEFAULT_DEATH_LIMIT)
        fraction = max(len(final_states) / len(rng_keys), budget_fraction)
        progress("deaths", min(fraction, 1), f"{len(deaths):,} so far")
        are_levels_balanced = len(final_states) % len(arena.levels) == 0
        if budget_fraction >= 1 and are_levels_balanced:
            break
    return Evaluation(arena, seed, join_states(final_states), board), deaths
