"""`record` and `filter_moves`: collecting a player's moves, and labelling them for fine-tuning.

Ctrl-C raises `KeyboardInterrupt` after the finished part has been written to `output`.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from pacnet.agents.agent import BUILT_IN_AGENTS, load_agent
from pacnet.api.arguments import (
    AgentSource,
    LevelSources,
    PlayerSource,
    check_argument_types,
    check_board,
    load_player,
    resolve_progress_callback,
)
from pacnet.engine.rule_files import RulesSource
from pacnet.errors import check_type
from pacnet.parallel.pool import WorkerPool
from pacnet.progress import ProgressCallback, ignore_progress
from pacnet.recordings.collect import record_games
from pacnet.recordings.filter import FilterSettings, filter_recording
from pacnet.recordings.merge import (
    RecordingSources,
    list_sources,
    load_recordings,
    merge_recordings,
)
from pacnet.recordings.recording import Recording
from pacnet.storage import runs
from pacnet.storage.atomic import PathLike
from pacnet.storage.output import Output, OutputLike
from pacnet.training.agent_source import TrainingResult, unwrap_agent


def record(
    player: PlayerSource | TrainingResult | None = None,
    games: int | None = None,
    *,
    level: LevelSources = None,
    rules: RulesSource | None = None,
    board: int = 1,
    lookahead: bool = False,
    output: OutputLike | None = None,
    progress: ProgressCallback = ignore_progress,
    seed: int = 0,
    workers: int | None = None,
) -> Recording:
    """Record a player's games, with every state and action.

    Args:
        player: An agent, its path or name, a training's result, a `Lookahead` or a policy function.
            Defaults to the evolved agent of the latest run.
        games: The number of games. Defaults to enough to fine-tune on.
        level: One level or several. Defaults to the agent's.
        rules: A rule set, its name or its file. Defaults to the agent's.
        board: The board on which games start.
        lookahead: Whether a deeper risk search overrules the agent.
        output: The file to write, or None to keep the recording in memory. `Output()` chooses a
            name in the agent's run directory, or else in a new one.
        progress: A callback of a stage, a fraction and a message.
        seed: Equal seeds give equal games.
        workers: The number of threads. Defaults to one for each core.

    Returns:
        The recording.

    Raises:
        PacnetError: If an argument is invalid, or `output` cannot be written.
    """
    check_argument_types(level=level, output=output)
    progress = resolve_progress_callback(progress)
    if player is None:
        player = runs.find_latest_output(runs.EVOLVED, "evolve")
    loaded_player, player_arena = load_player(player, lookahead)
    arena = player_arena.changed(level, rules)
    check_board(board, arena)
    run_directory = None
    if isinstance(player, str | os.PathLike) and player not in BUILT_IN_AGENTS:
        run_directory = runs.find_run_directory(Path(player))
    output_file = None
    if output:
        output_file = Output.with_default(output, run_directory, runs.RECORDING, kind="recording")
    with WorkerPool(workers) as pool:
        return record_games(loaded_player, arena, games, seed, pool, progress, board, output_file)


def _choose_filtered_name(sources: list[Recording | PathLike]) -> tuple[Path | None, str]:
    """Return the default directory and file stem for the filtered copy of `sources`."""
    first_source = sources[0]
    if isinstance(first_source, Recording):
        return None, runs.FILTERED
    path = Path(first_source)
    if path.is_dir():
        return path, runs.FILTERED
    if len(sources) == 1 and not runs.find_enclosing_run(path):
        return path.parent, f"{path.stem}-{runs.FILTERED}"
    return path.parent, runs.FILTERED


def filter_moves(
    source: RecordingSources | None = None,
    agent: AgentSource | TrainingResult | None = None,
    *,
    settings: FilterSettings | None = None,
    output: OutputLike | None = None,
    progress: ProgressCallback = ignore_progress,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
) -> Recording:
    """Label each recorded move as kept, corrected or dropped, using counterfactual rollouts.

    Args:
        source: A recording, its path, a directory of recordings or a list of those. Several are
            merged into one that has each game once. Defaults to the latest run's recording.
        agent: The agent that plays the rollouts. Defaults to the one that played the recording, or
            else to `pretrained`.
        settings: The filter rules, the rollout horizon and the move budget.
        output: The file to write, or None to keep the result in memory. `Output()` chooses a name
            in the directory of the first recording.
        progress: A callback of a stage, a fraction and a message.
        seed: The seed of the rollouts.
        workers: The number of threads. Defaults to one for each core.
        cluster: The address of a Dask scheduler to play on.

    Returns:
        A labelled copy of the recording.

    Raises:
        PacnetError: If an argument is invalid, the recordings differ in their rules, or a file
            cannot be read or written.
    """
    check_argument_types(output=output, cluster=cluster)
    check_type("source", source, Recording | str | os.PathLike | Iterable | None)
    check_type("settings", settings, FilterSettings | None)
    progress = resolve_progress_callback(progress)
    if source is None:
        source = runs.find_latest_output(runs.RECORDING, "record")
    sources = list_sources(source)
    for item in sources:
        check_type("each item of source", item, Recording | str | os.PathLike)
    recordings = load_recordings(sources)
    settings = settings or FilterSettings()
    if agent is None:
        rollout_agent = next((recording.agent for recording in recordings if recording.agent), None)
    else:
        rollout_agent = load_agent(unwrap_agent(agent))
    output_file = None
    if output:
        directory, stem = _choose_filtered_name(sources)
        output_file = Output.with_default(output, directory, stem, kind="recording")
    with WorkerPool(workers, cluster) as pool:
        merged = merge_recordings(recordings, output_file)
        return filter_recording(merged, rollout_agent, settings, seed, pool, progress, output_file)
