"""Records a player's games.

Games are played in *phases*, each of which is split into *tasks*: games of one maze that are
played together. A task's games become one or more blocks. The filter seeds each block separately,
so the split depends only on the games, never on the number of workers.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pacnet.agents.agent import Agent
from pacnet.agents.full_games import start_arena_games
from pacnet.agents.lookahead import Lookahead
from pacnet.agents.policy import Player, Policy
from pacnet.engine.arena import Arena
from pacnet.engine.batch import StateBatch
from pacnet.errors import check_number
from pacnet.evaluation.evaluate import MAX_GAMES, choose_batch_size
from pacnet.parallel.pool import WorkerPool
from pacnet.progress import ProgressCallback, ignore_progress
from pacnet.recordings.block import BLOCK_MOVES, Block, pack_blocks
from pacnet.recordings.recording import Recording, RecordingWriter
from pacnet.recordings.trajectory_buffer import iterate_trajectories, replay_actions
from pacnet.seeding import SeedPurpose, draw_rng_keys
from pacnet.signals import save_on_exit
from pacnet.storage.output import Output

# The length of a recording if no number of games is given. Slower players record fewer moves.
_DEFAULT_AGENT_MOVES = 3_000_000
_DEFAULT_SEARCHING_AGENT_MOVES = 1_000_000
_DEFAULT_SLOW_PLAYER_MOVES = 100_000
_MAX_DEFAULT_GAMES = 20_000
_MAX_RANDOM_MAZES = 100_000  # a recording's header holds the text of each maze

# A task has at least this many moves, so that Python's overhead is a small part of it.
_MIN_TASK_MOVES = 40_000
_MIN_SEARCHING_TASK_MOVES = 5000
_FIRST_PHASE_GAMES = 64  # for each level
_FIRST_PHASE_TASK_GAMES = 2
_PHASE_GROWTH_FACTOR = 4
_TASK_SIZE_DIVISOR = 256  # a task has at least the number of finished games divided by this


def record_games(
    player: Player,
    arena: Arena,
    game_count: int | None,
    seed: int,
    workers: WorkerPool,
    progress: ProgressCallback = ignore_progress,
    board: int = 1,
    output: Output | None = None,
) -> Recording:
    """Play games and return their recording.

    Args:
        player: The agent or policy that plays.
        arena: The levels and rules.
        game_count: The number of games, or None for complete games until there are enough moves
            for fine-tuning.
        seed: The seed of the games.
        workers: The pool in which an agent plays. A policy plays in this thread.
        progress: Receives the number of finished games.
        board: The board on which each game starts.
        output: Where to save the result. After an error or interrupt, it gets the finished games.

    Raises:
        PacnetError: If `game_count` is out of range.
    """
    target_moves = None
    if game_count is None:
        game_count = _MAX_DEFAULT_GAMES
        target_moves = _get_default_move_count(player)
    has_random_mazes = not all(arena.levels)
    max_games = _MAX_RANDOM_MAZES if has_random_mazes else MAX_GAMES
    check_number("the number of games", game_count, 1, max_games)
    rng_keys = draw_rng_keys(SeedPurpose.RECORDING, game_count, seed)
    writer = RecordingWriter(
        arena=arena,
        origin={"stage": "record", "seed": seed, "board": board},
        agent=None if isinstance(player, Policy) else player.agent,
        output=output,
    )
    collector = _GameCollector(
        arena, rng_keys, board=board, target_moves=target_moves, writer=writer, progress=progress
    )

    def save_recording() -> None:
        if output and not collector.is_complete:
            output.disable_overwrite()
        writer.save()

    with save_on_exit(save_recording):
        if isinstance(player, Policy):
            collector.record_policy(player)
        else:
            collector.record_agent(player, workers)
    return writer.finish()


def _get_default_move_count(player: Player) -> int:
    if not isinstance(player, Agent):
        return _DEFAULT_SLOW_PLAYER_MOVES
    return _DEFAULT_SEARCHING_AGENT_MOVES if player.uses_search else _DEFAULT_AGENT_MOVES


def _split_into_tasks(arena: Arena, game_indices: range, task_size: int) -> Iterator[range]:
    """Yield the game indices of each task. Levels alternate, so any budget reaches them all."""
    level_count = len(arena.levels)
    cycle_size = task_size * level_count
    for cycle_start in range(0, len(game_indices), cycle_size):
        cycle = game_indices[cycle_start : cycle_start + cycle_size]
        for level_index, level in enumerate(arena.levels):
            level_games = cycle[level_index::level_count]
            size = task_size if level else 1  # a random level has a new maze for each game
            for start in range(0, len(level_games), size):
                yield level_games[start : start + size]


def _choose_task_size(
    player: Agent | Lookahead, arena: Arena, game_count: int, move_count: int
) -> int:
    """Return the games in a task, after `game_count` games have taken `move_count` moves.

    Tasks grow with the recording, so that a small one has enough blocks to divide among workers,
    and a large one has no more than its header can list. A task is limited to about one block.
    """
    uses_search = player.lookahead or player.agent.uses_search
    min_moves = _MIN_SEARCHING_TASK_MOVES if uses_search else _MIN_TASK_MOVES
    task_size = max(
        choose_batch_size(player, arena),
        game_count // _TASK_SIZE_DIVISOR,
        min_moves * game_count // move_count,
    )
    games_per_block = max(BLOCK_MOVES * game_count // move_count, 1)
    return min(task_size, games_per_block)


def _record_blocks(player: Agent | Lookahead, games: StateBatch) -> list[Block]:
    """Play one task. This runs in a worker."""
    return list(pack_blocks(iterate_trajectories(player, games)))


class _GameCollector:
    """Plays games into `writer` until each of `rng_keys` is used or `target_moves` is reached."""

    def __init__(
        self,
        arena: Arena,
        rng_keys: NDArray[np.uint64],
        *,
        board: int,
        target_moves: int | None,
        writer: RecordingWriter,
        progress: ProgressCallback,
    ) -> None:
        self._arena = arena
        self._rng_keys = rng_keys
        self._board = board
        self._target_moves = target_moves
        self._writer = writer
        self._progress = progress

    @property
    def is_complete(self) -> bool:
        return self._compute_fraction(self._writer.game_count) == 1

    def record_agent(self, player: Agent | Lookahead, workers: WorkerPool) -> None:
        """Play in parallel, in growing phases. The earlier phases determine the task size."""
        phase_end = _FIRST_PHASE_GAMES * len(self._arena.levels)
        task_size = min(choose_batch_size(player, self._arena), _FIRST_PHASE_TASK_GAMES)
        writer = self._writer
        while True:
            tasks = ((player, games) for _, games in self._start_phase(phase_end, task_size))
            for blocks in workers.map(_record_blocks, tasks, prefetch_factor=2):
                for block in blocks:
                    self._add_block(block)
                    if self.is_complete:
                        return
            phase_end *= _PHASE_GROWTH_FACTOR
            task_size = _choose_task_size(player, self._arena, writer.game_count, writer.move_count)

    def record_policy(self, policy: Policy) -> None:
        """Play in this thread, with one task for each level in a phase."""
        min_task_size = policy.max_batch_size
        if self._target_moves is not None:
            min_task_size = min(min_task_size, _FIRST_PHASE_GAMES)  # limits the excess moves
        while not self.is_complete:
            finished_count = self._writer.game_count
            task_size = max(min_task_size, finished_count // _TASK_SIZE_DIVISOR)
            phase_end = finished_count + task_size * len(self._arena.levels)
            for game_indices, games in self._start_phase(phase_end, task_size):
                self._record_policy_task(policy, games, game_indices)

    def _start_phase(self, end: int, task_size: int) -> Iterator[tuple[range, StateBatch]]:
        """Yield each task's indices and new games, from the first unrecorded game until `end`."""
        phase = range(self._writer.game_count, min(end, len(self._rng_keys)))
        for indices in _split_into_tasks(self._arena, phase, task_size):
            rng_keys = self._rng_keys[indices]
            yield indices, start_arena_games(self._arena, indices[0], rng_keys, self._board)

    def _record_policy_task(self, policy: Policy, games: StateBatch, game_indices: range) -> None:
        """Add the games in index order, not finishing order. After an error, add those finished."""
        actions_by_row: dict[int, NDArray[np.int8]] = {}
        try:
            for game_index, _, actions in policy.play_games(games, game_indices):
                actions_by_row[game_indices.index(game_index)] = actions
                self._report_progress(self._writer.game_count + len(actions_by_row))
        finally:
            trajectories = (
                replay_actions(games.copy_games(row), actions_by_row[row])
                for row in sorted(actions_by_row)
            )
            for block in pack_blocks(trajectories):
                self._add_block(block)

    def _add_block(self, block: Block) -> None:
        self._writer.add(block)
        self._report_progress(self._writer.game_count)

    def _report_progress(self, game_count: int) -> None:
        self._progress("record", self._compute_fraction(game_count), f"{game_count:,} games")

    def _compute_fraction(self, game_count: int) -> float:
        """Return the completed fraction of the work when `game_count` games are finished."""
        fraction = game_count / len(self._rng_keys)
        if self._target_moves is not None:
            fraction = max(fraction, self._writer.move_count / self._target_moves)
        return min(fraction, 1)
