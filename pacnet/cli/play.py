"""The `pacnet play` command: watch an agent or a recording, or play with the keyboard."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pacnet.cli.arena_options import (
    ARENA_OPTION_NAMES,
    arena_options,
    build_arena,
    reject_price_options,
)
from pacnet.cli.options import (
    Options,
    lookahead_option,
    plugin_option,
    reject_options,
    seed_option,
    select_given_options,
    speed_option,
)
from pacnet.cli.saving import report_output
from pacnet.cli.terminal import print_result, print_status, quote_path, report_compilation

_PATH_TYPE = click.Path(path_type=Path)
_VIEW_OPTION_NAMES = ("lookahead", "seconds", "game", "skip", "panel", "targets")

board_option = click.option(
    "--board", type=int, help="Start each game on this board.  [default: 1]"
)
atari_option = click.option(
    "--atari", is_flag=True, help="Play in the Atari emulator, `ALE/MsPacman-v5`."
)


def find_default_agent(options: Options) -> str:
    """Return the newest agent in `runs/`, or else the built-in agent that suits `--atari`."""
    from pacnet.storage import runs

    name = runs.find_latest_agent()
    return "pretrained-atari" if options["atari"] and name == "pretrained" else name


def _report_human_recording(path: Path) -> None:
    from pacnet.analysis.describe import format_recording_summary
    from pacnet.recordings.recording import load_recording

    filtered_path = quote_path(path.with_name(f"{path.stem}-filtered.npz"))
    print_result(format_recording_summary(load_recording(path)))
    click.echo(
        f"Wrote {path}. To train on it:\n"
        f"  pacnet filter {quote_path(path)} -o {filtered_path}\n"
        f"  pacnet finetune {filtered_path} --agent pretrained\n"
        "Or, for an agent that imitates your play:\n"
        f"  pacnet finetune {quote_path(path)} --from-scratch --imitate"
    )


def play_human(options: Options) -> None:
    """Record keyboard play, and print the commands that train on the recording."""
    from pacnet.api.viewing import record_human

    arena = build_arena(options)
    kwargs = select_given_options(options, "games", "board", "speed", "seed")
    with report_output(options, _report_human_recording) as output, report_compilation():
        recording = record_human(level=arena.levels, rules=arena.rules, output=output, **kwargs)
        if not recording:
            click.echo("No move was played, so nothing was written.")


def _select_image_path(options: Options) -> Path | None:
    """Return the file that `--save` or `--or-save` selects, or None if a window should open."""
    from pacnet.ui import window

    path: Path | None = None
    if options["save"]:
        reject_options(options, ["or_save"], "does not go with --save")
        path = options["save"]
    elif not options["or_save"]:
        reject_options(options, ["seconds", "force"], "is for --save")
    elif not window.has_display():
        print_status("There is no display to open a window on, so the game is saved as an image.")
        path = options["or_save"]
    return path


def _build_atari_kwargs(options: Options) -> Options:
    """Return the keyword arguments for `pacnet.atari.play`, and reject options that it lacks."""
    unsupported_names = (*ARENA_OPTION_NAMES, "board", "panel", "targets", "generation")
    reject_options(options, unsupported_names, "does not go with --atari")
    return select_given_options(options, "speed", "seed", "lookahead", "seconds", "game", "skip")


def _build_play_kwargs(options: Options, source: str) -> Options:
    """Return the keyword arguments for `pacnet.play`, and reject options that `source` ignores."""
    from pacnet.agents.agent import Agent
    from pacnet.api.viewing import load_agent_or_recording, select_generations

    kwargs = select_given_options(options, "board", "speed", "seed", *_VIEW_OPTION_NAMES)
    generations = options["generation"]
    content = (
        select_generations(source, generations)[generations[0]]
        if generations
        else load_agent_or_recording(source)
    )
    if not isinstance(content, Agent):
        agent_only_names = (*ARENA_OPTION_NAMES, "board", "seed", "lookahead")
        reject_options(options, agent_only_names, "cannot change a recording")
        return kwargs
    reject_price_options(options)
    arena = build_arena(options, content.arena, first_only=True)
    return kwargs | {"level": arena.levels, "rules": arena.rules, "generation": generations or None}


def _report_image(path: Path) -> None:
    click.echo(f"Wrote {path} ({path.stat().st_size / 1e6:.2f} MB)")


@click.command("play", short_help="Watch an agent or a recording, or play yourself.")
@click.argument("source", metavar="[AGENT|RUN|RECORDING]", required=False)
@click.option(
    "--generation",
    metavar="N",
    type=int,
    multiple=True,
    help="Show this generation of the run. Repeat it for several side by side, with the same seed.",
)
@click.option("--human", is_flag=True, help="Play yourself. Your games are saved in recordings/.")
@click.option(
    "--save",
    metavar="FILE.gif|FILE.png",
    type=_PATH_TYPE,
    help="Render the game to this file instead of opening a window.",
)
@click.option(
    "--or-save",
    metavar="FILE.gif",
    type=_PATH_TYPE,
    help="Render the game to this file if there is no display.",
)
@click.option("--force", is_flag=True, help="Replace the image file if it exists.")
@click.option(
    "--seconds",
    type=float,
    help="The length of a GIF. A PNG shows the last frame of that GIF.  [default: 15]",
)
@click.option("--game", type=int, help="Start with this game.  [default: 1]")
@click.option("--skip", metavar="MOVES", type=int, help="Skip this many moves of that game.")
@click.option(
    "--panel/--no-panel", default=None, help="Show the network.  [default: in a window only]"
)
@click.option("--targets", is_flag=True, help="Show the ghosts' target tiles.")
@atari_option
@lookahead_option
@speed_option
@arena_options
@board_option
@seed_option
@plugin_option
def command(**options: Any) -> None:
    """Watch AGENT (by default the latest) play, or replay RECORDING. The window lists its keys."""
    from pacnet.api.viewing import play
    from pacnet.ui import window

    if options["human"]:
        unused_names = ("source", "save", "or_save", "force", "atari", "generation")
        reject_options(options, unused_names + _VIEW_OPTION_NAMES, "does not go with --human")
        play_human(options)
        return
    image_path = _select_image_path(options)
    source = options["source"] or find_default_agent(options)
    play_function: Callable[..., None]
    if options["atari"]:
        from pacnet import atari

        play_function = atari.play
        kwargs = _build_atari_kwargs(options)
    else:
        play_function = play
        kwargs = _build_play_kwargs(options, source)
    output_options = {"output": image_path, "force": image_path is not None and options["force"]}
    with report_output(output_options, _report_image) as output, report_compilation():
        if not options["source"] and (image_path or window.has_display()):
            print_status(f"Playing {source}")
        play_function(source, save=output if image_path else None, **kwargs)
