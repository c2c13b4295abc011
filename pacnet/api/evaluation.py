"""`new_game`, `evaluate` and `evaluate_briefly`: playing test games."""

from collections.abc import Sequence

from pacnet.agents.full_games import start_arena_games
from pacnet.api.arguments import (
    LevelSources,
    PlayerSource,
    check_argument_types,
    check_board,
    load_player,
    resolve_progress_callback,
)
from pacnet.engine.arena import Arena, LevelSource
from pacnet.engine.rule_files import RulesSource
from pacnet.errors import PacnetError, check_number
from pacnet.evaluation.evaluate import Evaluation, evaluate_player, evaluate_within_budget
from pacnet.game import Game
from pacnet.parallel.pool import WorkerPool
from pacnet.progress import ProgressCallback, ignore_progress
from pacnet.seeding import SeedPurpose, draw_rng_keys
from pacnet.storage import runs
from pacnet.training.agent_source import TrainingResult

_MAX_PLAYERS = 1000


def new_game(
    level: LevelSource = "classic", rules: RulesSource = "arcade", seed: int = 0, board: int = 1
) -> Game:
    """Start a game to step through: the first that `evaluate` plays with the same seed.

    Args:
        level: A `Level`, a built-in name, a path, `random` or `random:SEED`.
        rules: A rule set, its name or its file.
        seed: Equal seeds give equal games.
        board: The board on which the game starts.

    Returns:
        The game before its first move.

    Raises:
        PacnetError: If an argument is invalid, or a file cannot be read.
    """
    check_argument_types(level=level)
    arena = Arena.from_sources(level, rules)
    check_board(board, arena)
    rng_keys = draw_rng_keys(SeedPurpose.TEST, 1, seed)
    return Game(start_arena_games(arena, 0, rng_keys, board))


def evaluate(
    player: PlayerSource | TrainingResult | None = None,
    games: int = 100,
    *,
    level: LevelSources = None,
    rules: RulesSource | None = None,
    board: int = 1,
    lookahead: bool = False,
    progress: ProgressCallback = ignore_progress,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
) -> Evaluation:
    """Score a player on test games, whose seeds are disjoint from those of training.

    Args:
        player: An agent, its path or name, a training's result, a `Lookahead` or a policy function.
            Defaults to the latest agent.
        games: The number of games, from 1 to 1,000,000.
        level: One level or several. Defaults to the agent's first.
        rules: A rule set, its name or its file. Defaults to the agent's.
        board: The board on which games start.
        lookahead: Whether a deeper risk search overrules the agent.
        progress: A callback of a stage, a fraction and a message.
        seed: Equal seeds give equal games.
        workers: The number of threads. Defaults to one for each core.
        cluster: The address of a Dask scheduler to play on.

    Returns:
        The final state of each game, with summary statistics.

    Raises:
        PacnetError: If an argument is invalid, or the agent needs a sensor that is not registered.
    """
    check_argument_types(level=level, cluster=cluster)
    progress = resolve_progress_callback(progress)
    source = runs.find_latest_agent() if player is None else player
    loaded_player, player_arena = load_player(source, lookahead)
    arena = player_arena.first().changed(level, rules)
    check_board(board, arena)
    with WorkerPool(workers, cluster) as pool:
        return evaluate_player(
            loaded_player, arena, games, seed, pool, progress=progress, board=board
        )


def evaluate_briefly(
    players: Sequence[PlayerSource | TrainingResult],
    *,
    level: LevelSources = None,
    rules: RulesSource | None = None,
    board: int = 1,
    lookahead: bool = False,
    progress: ProgressCallback = ignore_progress,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
) -> list[Evaluation]:
    """Score several players on the same test games: 100, or fewer if the games are long.

    This is what `pacnet eval` does without `--games`. Its budget is counted in moves and not in
    time, so the number of games is reproducible.

    Args:
        players: From 1 to 1,000 players, each as for `evaluate`.
        level: One level or several. Defaults to the first player's first.
        rules: A rule set, its name or its file. Defaults to the first player's.
        board: The board on which games start.
        lookahead: Whether a deeper risk search overrules the agents.
        progress: A callback of a stage, a fraction and a message.
        seed: Equal seeds give equal games.
        workers: The number of threads. Defaults to one for each core.
        cluster: The address of a Dask scheduler to play on.

    Returns:
        An evaluation for each player.

    Raises:
        PacnetError: If an argument is invalid, or an agent needs a sensor that is not registered.
    """
    check_argument_types(level=level, cluster=cluster)
    progress = resolve_progress_callback(progress)
    if isinstance(players, str) or not isinstance(players, Sequence):
        raise PacnetError(f"players must be a list of players, not {type(players).__name__}")
    check_number("the number of players", len(players), 1, _MAX_PLAYERS)
    players_and_arenas = [load_player(player, lookahead) for player in players]
    loaded_players = [player for player, _ in players_and_arenas]
    _, first_arena = players_and_arenas[0]
    arena = first_arena.first().changed(level, rules)
    check_board(board, arena)
    with WorkerPool(workers, cluster) as pool:
        return evaluate_within_budget(
            loaded_players, [arena] * len(players), seed, pool, progress=progress, board=board
        )
