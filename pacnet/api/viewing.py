"""Watching games in a window or as an image, and playing them with the keyboard.

pygame is imported only when `play` or `record_human` is called.
"""

import os
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path

from pacnet.agents.agent import BUILT_IN_AGENTS, Agent, load_agent
from pacnet.agents.lookahead import Lookahead
from pacnet.api.arguments import AgentSource, LevelSources
from pacnet.engine.arena import Arena, LevelSource
from pacnet.engine.rule_files import RulesSource
from pacnet.errors import PacnetError, check_number, check_type
from pacnet.recordings.recording import Recording
from pacnet.signals import save_on_exit
from pacnet.storage import runs
from pacnet.storage.archive import Archive
from pacnet.storage.atomic import PathLike
from pacnet.storage.output import Output, OutputLike
from pacnet.training.agent_source import TrainingResult, unwrap_agent
from pacnet.training.checkpoint import read_checkpoint
from pacnet.training.files import find_checkpoint
from pacnet.training.reporting import get_snapshots
from pacnet.training.result import Trained
from pacnet.training.snapshots import Snapshots, format_generation_ranges

_MAX_DISPLAYED_GENERATIONS = 12
_MAX_GENERATION = 10**9


def load_generations(run: Trained | PathLike) -> Snapshots:
    """Load the snapshots of the best agent that a training saved.

    Args:
        run: A training's result, or the path of its directory, agent file or checkpoint.

    Returns:
        A dictionary from generation number to agent. Generation 0 is the initial agent.

    Raises:
        PacnetError: If `run` has the wrong type, or has no readable checkpoint.
    """
    check_type("run", run, Trained | str | os.PathLike)
    if isinstance(run, Trained):
        return run.kept
    path = Path(run)
    if path.name.startswith(runs.FINETUNED):
        # An agent that `finetune` wrote into a run descends from that run's evolved agent.
        path = runs.find_enclosing_run(path) or path
    checkpoint_path = find_checkpoint(path, path.is_dir(), f"{run} has no generations")
    return get_snapshots(read_checkpoint(checkpoint_path))


def select_generations(run: object, generations: int | Iterable[int]) -> Snapshots:
    """Return the snapshots of `run` for `generations`, in that order, or raise `PacnetError`."""
    requested = list(generations) if isinstance(generations, Iterable) else [generations]
    check_number(
        "the number of generations side by side", len(requested), 1, _MAX_DISPLAYED_GENERATIONS
    )
    for generation in requested:
        check_number("a generation", generation, 0, _MAX_GENERATION)
    if not isinstance(run, Trained | str | os.PathLike) or run in BUILT_IN_AGENTS:
        raise PacnetError("only a training has generations: give its directory or its agent's file")
    snapshots = load_generations(run)
    missing = set(requested) - set(snapshots)
    if missing:
        available = "only 0, the initial agent"
        if len(snapshots) > 1:
            available = format_generation_ranges(snapshots)
        raise PacnetError(f"generation {min(missing)} has no snapshot; available: {available}")
    return {generation: snapshots[generation] for generation in requested}


def load_agent_or_recording(source: AgentSource | Recording | TrainingResult) -> Agent | Recording:
    """Return the agent or the recording that `source` is, names or contains."""
    source = unwrap_agent(source)
    if isinstance(source, Agent | Recording):
        return source
    if isinstance(source, str | Path) and source not in BUILT_IN_AGENTS and Path(source).is_file():
        archive = Archive.open(source, "agent", "recording")
        if archive.kind == "recording":
            return Recording(archive)
    return load_agent(source)


def check_game_arguments(level: object, board: object, seed: object) -> None:
    """Raise `PacnetError` if `level`, `board` or `seed` has the wrong type."""
    check_type("level", level, LevelSource | Iterable | None)
    check_type("board", board, Integral)
    check_type("seed", seed, Integral)


def play(
    source: AgentSource | Recording | TrainingResult | None = None,
    *,
    generation: int | Iterable[int] | None = None,
    level: LevelSources = None,
    rules: RulesSource | None = None,
    board: int = 1,
    lookahead: bool = False,
    game: int = 1,
    skip: int = 0,
    speed: float = 1.0,
    panel: bool | None = None,
    targets: bool = False,
    save: OutputLike | None = None,
    seconds: float = 15.0,
    seed: int = 0,
) -> None:
    """Show an agent's games or replay a recording, in a window or in an image file.

    An agent plays the games that `evaluate` scores with the same `seed`. For a recording, `level`,
    `rules`, `board`, `lookahead` and `seed` must keep their defaults.

    Args:
        source: An agent or a recording, or the path of one; the name of a built-in agent; or the
            result of `train`, `evolve` or `finetune`. Defaults to the newest agent in `runs/`, or
            else "pretrained".
        generation: The generation of the training `source` to show instead of its final agent, or
            up to 12 generations, which play side by side with the same random seed.
        level: A level, its name or path, or several for successive games. Defaults to the agent's
            first level.
        rules: A `Rules`, or the name or path of a rule set. Defaults to the agent's rules.
        board: The board on which each game starts, from 1.
        lookahead: Whether the agent plays with the look-ahead search.
        game: The number of the first game to show, from 1.
        skip: The number of moves to skip in that game.
        speed: The playback speed relative to the arcade, from 1/16 to 1,024.
        panel: Whether to show the network. By default, it is shown in a window but not in a file.
        targets: Whether to show the ghosts' targets.
        save: A `.gif` file for an animation, or a `.png` file for its last frame. If it is given,
            no window opens and no display is needed.
        seconds: The length of the animation for `save`, from 0 to 600. It stops earlier if the
            game ends.
        seed: The seed of the series of games.

    Raises:
        PacnetError: If an argument is invalid or does not apply to `source`, if a file cannot be
            read or written, or if a window is needed and there is no display.
    """
    from pacnet.ui import window
    from pacnet.ui.export import MAX_EXPORT_SECONDS, check_image_suffix, save_picture
    from pacnet.ui.multi_viewer import SyncedSources, create_viewer
    from pacnet.ui.playback import AgentFeed, PlaybackSource
    from pacnet.ui.replay import ReplaySource

    check_type("lookahead", lookahead, bool)
    check_type("panel", panel, bool | None)
    check_type("targets", targets, bool)
    check_type("save", save, Output | str | os.PathLike | None)
    check_number("the number of seconds", seconds, 0.0, MAX_EXPORT_SECONDS)
    check_game_arguments(level, board, seed)

    source = runs.find_latest_agent() if source is None else source
    snapshots = {} if generation is None else select_generations(source, generation)
    content = next(iter(snapshots.values())) if snapshots else load_agent_or_recording(source)
    title = Path(source).name if isinstance(source, str | Path) else type(content).__name__.lower()
    output = Output.with_default(save, Path(), "game") if save else None
    if output:
        check_image_suffix(output.target_path)
    else:
        window.require_display("render the game instead with --save FILE.gif or --save FILE.png")

    playback: PlaybackSource
    if isinstance(content, Agent):
        arena = content.arena.first().changed(level, rules)
        agents_by_title = {title: content}
        if snapshots:
            agents_by_title = {f"generation {key}": agent for key, agent in snapshots.items()}
        feeds = [
            AgentFeed(Lookahead(agent) if lookahead else agent, arena, seed, agent_title, board)
            for agent_title, agent in agents_by_title.items()
        ]
        playback = SyncedSources(feeds, title) if len(feeds) > 1 else feeds[0]
    elif level is not None or rules is not None or lookahead or seed or board != 1:
        raise PacnetError("level, rules, board, lookahead and seed cannot change a recording")
    else:
        playback = ReplaySource(content, title)
    if panel and len(snapshots) > 1:
        raise PacnetError("the panel shows one network: choose one generation")
    if panel and not playback.agent:
        raise PacnetError("the recording has no network for the panel to show")

    playback.go_to_move(game, skip)
    if output:
        save_picture(playback, output, seconds, speed, panel=bool(panel), targets=targets)
    else:
        viewer = create_viewer(playback, speed, panel=panel is not False, targets=targets)
        window.run_app(viewer, f"pacnet: {title}")


def record_human(
    games: int | None = None,
    *,
    level: LevelSources = None,
    rules: RulesSource | None = None,
    board: int = 1,
    speed: float = 1.0,
    output: OutputLike | None = None,
    seed: int = 0,
) -> Recording | None:
    """Play with the keyboard in a window, and record the games.

    The recording is saved after each life and each board, and when the window closes.

    Args:
        games: The number of games after which the window closes. By default, there is no limit.
        level: A level, its name or path, or several for successive games. Defaults to "classic".
        rules: A `Rules`, or the name or path of a rule set. Defaults to "arcade".
        board: The board on which each game starts, from 1.
        speed: The game's speed relative to the arcade, from 1/16 to 1,024.
        output: The recording's file. Defaults to a new file in `recordings/`.
        seed: The seed of the series of games.

    Returns:
        The recording, or None if no move was played.

    Raises:
        PacnetError: If an argument is invalid, if there is no display, or if the file cannot be
            written.
    """
    from pacnet.ui import window
    from pacnet.ui.human import KeyboardSource
    from pacnet.ui.viewer import Viewer

    check_type("output", output, Output | str | os.PathLike | None)
    check_game_arguments(level, board, seed)
    arena = Arena().changed(level, rules)
    window.require_display()
    recording_output = Output.with_default(
        output or Output(), runs.HUMAN_RECORDINGS_DIRECTORY, runs.create_human_recording_stem()
    )
    source = KeyboardSource(arena, seed, games, recording_output, board)
    with save_on_exit(source.save_recording):
        window.run_app(Viewer(source, speed), "pacnet")
    return source.recording
