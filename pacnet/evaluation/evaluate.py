"""Evaluating players on test games, whose seeds are disjoint from those of training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacnet.agents.agent import Agent
from pacnet.agents.full_games import play_to_end
from pacnet.agents.policy import Player, Policy
from pacnet.engine.arena import Arena
from pacnet.engine.batch import StateBatch, copy_states, join_states
from pacnet.engine.rules import Rules
from pacnet.engine.state import PLAYING, STALLED, TIMED_OUT, WON, Records
from pacnet.errors import PacnetError, check_number, check_type
from pacnet.evaluation.table import PlayerStatistics, build_score_table
from pacnet.formatting import Table, format_count
from pacnet.parallel.pool import WorkerPool
from pacnet.progress import ProgressCallback, ignore_progress
from pacnet.seeding import SeedPurpose, draw_rng_keys
from pacnet.sensors.planes import CELLS
from pacnet.sensors.reader import create_sensor_workspace
from pacnet.sensors.registry import SENSORS
from pacnet.stats import MIN_SAMPLE_SIZE, compute_confidence_interval, estimate_rate
from pacnet.version import __version__

MAX_GAMES = 1_000_000
DEFAULT_GAME_COUNT = 100

# The cost of one move, relative to that of an agent whose sensors do not search.
_SEARCH_MOVE_COST = 5
_BATCHED_POLICY_MOVE_COST = 10
_UNBATCHED_MOVE_COST = 40  # of a Python function of one game, or of a `Lookahead`
# The total cost of an evaluation whose game count is not given: about fifteen seconds of work.
_COST_BUDGET = 15_000_000
# A batch has at most this many times the games of all earlier ones, from which its cost is known.
_MAX_BATCH_GROWTH = 3
_PREFETCH_FACTOR = 16


def reset_prices(arena: Arena) -> Arena:
    """Reset the reward coefficients, so that two arenas are equal if their games are.

    Args:
        arena: Any arena.

    Returns:
        A copy with the default prices of its rule set.
    """
    return replace(arena, rules=replace(arena.rules, prices=Rules(arena.rules.name).prices))


def check_custom_sensors(agent: Agent) -> None:
    """Compile an agent's custom sensors, so that a bad plugin fails before any game is played.

    Args:
        agent: The agent that is about to play.

    Raises:
        PacnetError: If a sensor is not registered, or does not compile.
    """
    custom_names = [name for name in agent.sensors if name not in SENSORS and name not in CELLS]
    if custom_names:
        create_sensor_workspace(agent.arena.get_maze(0, 0), custom_names)


def format_arena(arena: Arena, board: int = 1) -> str:
    """Describe the levels and rules of `arena`, and the first `board` unless it is 1."""
    description = f"{arena.name}, {arena.rules.describe()}"
    if board != 1:
        description += f", from board {board}"
    return description


def _compute_json_interval(values: NDArray[np.int64]) -> list[float | None]:
    return list(compute_confidence_interval(values) or (None, None))


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`: one player's test games. It prints as a table.

    Attributes:
        arena: The levels and rules of the games.
        seed: The seed that selected the games.
        final_states: A NumPy record array with the last state of each game.
        board: The board on which the games started.
    """

    arena: Arena
    seed: int
    final_states: Records
    board: int = 1

    @property
    def scores(self) -> NDArray[np.int64]:
        """The final score of each game."""
        return self.final_states["score"].astype(np.int64)

    @property
    def mean_score(self) -> float:
        """The mean of `scores`."""
        return float(self.scores.mean())

    @property
    def moves(self) -> int:
        """The total number of moves in all games."""
        return int(self.final_states["moves"].sum(dtype=np.int64))

    @property
    def boards_played(self) -> NDArray[np.int64]:
        """The number of boards in each game, including the one on which it was lost."""
        states = self.final_states
        return np.asarray(states["cleared"] + (states["ending"] != WON), np.int64)

    @property
    def distinct_games(self) -> int:
        """The number of different final states. It is 1 if play is deterministic."""
        columns = [self.final_states[name] for name in ("score", "moves", "tile", "deaths")]
        columns.append(self.final_states["ghosts"]["tile"])
        return len(np.unique(np.column_stack(columns), axis=0))

    def against(self, other: Evaluation) -> dict[str, Any]:
        """Compute the paired difference from another player's scores.

        Args:
            other: An evaluation with the same levels, rules, seed, first board and game count.

        Returns:
            `difference`, the mean of these scores minus those of `other`, and `difference_ci95`,
            its 95% confidence interval. Both bounds are None for a single game.

        Raises:
            PacnetError: If `other` is not an evaluation on the same games.
        """
        check_type("other", other, Evaluation)
        if self._get_games_key() != other._get_games_key():
            raise PacnetError("only evaluations on the same games can be compared")
        differences = self.scores - other.scores
        return {
            "difference": differences.mean(),
            "difference_ci95": _compute_json_interval(differences),
        }

    def summary(self) -> dict[str, Any]:
        """Summarize the games.

        Returns:
            The statistics that `pacnet eval --json` prints for one agent.
        """
        endings = self.final_states["ending"]
        boards_cleared = self.final_states["cleared"]
        board_count = int(self.boards_played.sum())
        death_count = int(self.final_states["deaths"].sum())
        return {
            "level": self.arena.name,
            "rules": self.arena.rules.name,
            "changed_rules": self.arena.rules.get_changes(),
            "board": self.board,
            "seed": self.seed,
            "version": __version__,
            "games": len(self.final_states),
            "distinct_games": self.distinct_games,
            "mean_score": self.mean_score,
            "ci95": _compute_json_interval(self.scores),
            "median_score": float(np.median(self.scores)),
            "best_score": int(self.scores.max()),
            "mean_boards": float(boards_cleared.mean()),
            "win_rate": float((boards_cleared > 0).mean()),
            "deaths": death_count,
            "boards_played": board_count,
            "deaths_per_board": death_count / board_count,
            "mean_moves": self.moves / len(self.final_states),
            "stalled": int((endings == STALLED).sum()),
            "capped": int((endings == WON).sum()),
            "timed_out": int((endings == TIMED_OUT).sum()),
            "cut_off": int((endings == PLAYING).sum()),
            "scores": self.scores.tolist(),
        }

    def _get_games_key(self) -> tuple[Arena, int, int, int]:
        return reset_prices(self.arena), self.seed, self.board, len(self.final_states)

    def __repr__(self) -> str:
        return str(tabulate_evaluations([("player", self)]))

    def _repr_html_(self) -> str:
        return tabulate_evaluations([("player", self)]).to_html()


#: Each player's name and evaluation, all on the same games.
type NamedEvaluations = Sequence[tuple[str, Evaluation]]


def summarize_evaluations(evaluations: NamedEvaluations) -> list[dict[str, Any]]:
    """Return each player's summary. All but the first include their difference from the first."""
    _, baseline = evaluations[0]
    summaries = []
    for index, (name, evaluation) in enumerate(evaluations):
        summary = {"agent": name, **evaluation.summary()}
        if index > 0:
            summary |= evaluation.against(baseline)
        summaries.append(summary)
    return summaries


def tabulate_evaluations(
    evaluations: NamedEvaluations, arena_description: str | None = None
) -> Table:
    """Build the table that `pacnet eval` prints.

    Args:
        evaluations: The players. The first is the baseline of the differences.
        arena_description: The caption's name for a game that pacnet's engine did not run.

    Returns:
        A table with a row for each player.
    """
    players = []
    for summary, (_, evaluation) in zip(
        summarize_evaluations(evaluations), evaluations, strict=True
    ):
        states = evaluation.final_states
        players.append(
            PlayerStatistics(
                summary=summary,
                boards_per_game=estimate_rate(states["cleared"], np.ones(len(states))),
                deaths_per_board=estimate_rate(states["deaths"], evaluation.boards_played),
            )
        )
    _, baseline = evaluations[0]
    return build_score_table(
        players, arena_description or format_arena(baseline.arena, baseline.board)
    )


def choose_batch_size(player: Player, arena: Arena) -> int:
    """Return the number of games in one worker task.

    It is large enough to amortize Python's overhead, and small enough to balance the workers' load.
    """
    if isinstance(player, Policy):
        return player.max_batch_size
    if not isinstance(player, Agent):
        return 1
    has_long_games = arena.rules.last_board > 1
    if has_long_games:
        return 1 if player.uses_search else 2
    return 16 if player.uses_search else 64


def _run_games(
    player: Player,
    arena: Arena,
    rng_keys: NDArray[np.uint64],
    workers: WorkerPool,
    *,
    board: int,
    progress: ProgressCallback = ignore_progress,
    first_game_index: int = 0,
) -> Records:
    """Play one game for each of `rng_keys`, and return the final states in that order.

    A `Policy` sees game indices that count up from `first_game_index`.
    """
    completion_order: list[int] = []  # indices into `rng_keys`

    def iter_batches() -> Iterator[tuple[list[int], StateBatch]]:
        for indices, games in arena.iter_batches(rng_keys, choose_batch_size(player, arena)):
            if board == 1:
                yield indices, games
            else:
                yield indices, StateBatch.start_games(games.maze, rng_keys[indices], board)

    def iter_tasks() -> Iterator[tuple[Player, StateBatch]]:
        for indices, games in iter_batches():
            completion_order.extend(indices)
            yield player, games

    def play_in_this_thread(policy: Policy) -> Iterator[Records]:
        for indices, games in iter_batches():
            game_indices = [first_game_index + index for index in indices]
            for game_index, final_state, _ in policy.play_games(games, game_indices):
                completion_order.append(game_index)
                yield final_state

    if isinstance(player, Policy):
        results = play_in_this_thread(player)
    else:
        results = workers.map(play_to_end, iter_tasks(), prefetch_factor=_PREFETCH_FACTOR)
    final_states = []
    finished_count = 0
    for states in results:
        final_states.append(states)
        finished_count += len(states)
        progress("eval", finished_count / len(rng_keys), format_count(finished_count, "game"))
    return copy_states(join_states(final_states), np.argsort(completion_order))


def _get_move_cost(player: Player) -> int:
    if isinstance(player, Agent):
        return _SEARCH_MOVE_COST if player.uses_search else 1
    if isinstance(player, Policy) and player.max_batch_size > 1:
        return _BATCHED_POLICY_MOVE_COST
    return _UNBATCHED_MOVE_COST


def evaluate_within_budget(
    players: Sequence[Player],
    arenas: Sequence[Arena],
    seed: int,
    workers: WorkerPool,
    *,
    progress: ProgressCallback = ignore_progress,
    board: int = 1,
    budget_factor: float = 1,
) -> list[Evaluation]:
    """Evaluate players on the same test games: `DEFAULT_GAME_COUNT`, or fewer if they are long.

    The budget is counted in moves and not in time, so the game count is reproducible.

    Args:
        players: The players to evaluate.
        arenas: One for each player. They differ at most in their reward coefficients.
        seed: Selects the games.
        workers: The pool that plays the games.
        progress: Called after each batch of games.
        board: The board on which games start.
        budget_factor: Multiplies the default budget.

    Returns:
        An evaluation for each player.
    """
    rng_keys = draw_rng_keys(SeedPurpose.TEST, DEFAULT_GAME_COUNT, seed)
    # Each batch plays every level equally often, and often enough for a confidence interval.
    batch_multiple = MIN_SAMPLE_SIZE * len(arenas[0].levels)
    batch_size = batch_multiple
    states_by_player: list[list[Records]] = [[] for _ in players]
    game_count = 0
    cost = 0.0
    while batch_size > 0 and game_count < len(rng_keys):
        batch_keys = rng_keys[game_count : game_count + batch_size]
        for player, arena, batches in zip(players, arenas, states_by_player, strict=True):
            states = _run_games(
                player, arena, batch_keys, workers, board=board, first_game_index=game_count
            )
            batches.append(states)
            cost += _get_move_cost(player) * int(states["moves"].sum()) / budget_factor
        game_count += len(batch_keys)
        fraction = max(cost / _COST_BUDGET, game_count / len(rng_keys))
        progress("eval", min(fraction, 1), f"{game_count:,} games")
        affordable_count = int(game_count * (_COST_BUDGET / cost - 1))
        batch_size = min(affordable_count, _MAX_BATCH_GROWTH * game_count)
        batch_size -= batch_size % batch_multiple
    return [
        Evaluation(arena, seed, join_states(batches), board)
        for arena, batches in zip(arenas, states_by_player, strict=True)
    ]


def evaluate_player(
    player: Player,
    arena: Arena,
    games: int,
    seed: int,
    workers: WorkerPool,
    progress: ProgressCallback = ignore_progress,
    *,
    board: int = 1,
) -> Evaluation:
    """Evaluate a player on a fixed number of test games.

    Args:
        player: The player to evaluate.
        arena: The levels and rules.
        games: The number of games.
        seed: Selects the games.
        workers: The pool that plays the games.
        progress: Called after each batch of games.
        board: The board on which games start.

    Returns:
        The final state of each game.

    Raises:
        PacnetError: If `games` is not from 1 to `MAX_GAMES`, or `seed` is invalid.
    """
    check_number("the number of games", games, 1, MAX_GAMES)
    rng_keys = draw_rng_keys(SeedPurpose.TEST, games, seed)
    final_states = _run_games(player, arena, rng_keys, workers, board=board, progress=progress)
    return Evaluation(arena, seed, final_states, board)
