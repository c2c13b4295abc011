"""`pacnet record`: recording the games of an agent, a person or another program."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from pacnet.cli import options as shared
from pacnet.cli.arena_options import arena_options, build_arena
from pacnet.cli.options import Options, reject_options, select_given_options
from pacnet.cli.pilot import build_external_game_arguments
from pacnet.cli.play import board_option, play_human
from pacnet.cli.saving import report_output
from pacnet.cli.terminal import (
    format_next_command,
    print_result,
    print_status,
    quote_path,
    report_compilation,
    show_progress,
)


def _report_recording(options: Options, path: Path) -> None:
    from pacnet.analysis.describe import format_recording_summary
    from pacnet.recordings.recording import load_recording
    from pacnet.storage import runs

    print_result(format_recording_summary(load_recording(path)))
    is_default_input = runs.find_enclosing_run(path) and not options["output"]
    next_command = "filter" if is_default_input else f"filter {quote_path(path)}"
    click.echo(f"Wrote {path}. {format_next_command(next_command)}")


def _record_external_game(options: Options) -> None:
    from pacnet.api.import_export import record_from

    reject_options(
        options,
        ("agent", "games", "human", "lookahead", "speed", "board", "seed", "workers"),
        "does not go with --from",
    )
    report = partial(_report_recording, options)
    with report_output(options, report, "recording") as output, report_compilation():
        record_from(options["source"], output=output, **build_external_game_arguments(options))


def _record_agent(options: Options) -> None:
    from pacnet.agents.agent import load_agent
    from pacnet.api.recording import record
    from pacnet.storage import runs

    reject_options(options, ["speed"], "is for --human: an agent is recorded at full speed")
    source = options["agent"]
    if not source:
        source = runs.find_latest_output(runs.EVOLVED, "evolve")
        print_status(f"Recording {source}")
    arena = build_arena(options, load_agent(source).arena)
    report = partial(_report_recording, options)
    with report_output(options, report, "recording") as output, show_progress() as progress:
        record(
            source,
            level=arena.levels,
            rules=arena.rules,
            output=output,
            progress=progress,
            **select_given_options(options, "games", "board", "lookahead", "seed", "workers"),
        )


@click.command("record", short_help="Record an agent's games, your own, or another game's.")
@click.argument("agent", required=False)
@shared.make_output_options("the recording")
@click.option("--games", type=int, help="The number of games.  [default: enough to fine-tune on]")
@click.option("--human", is_flag=True, help="Record your own play, in a window.")
@click.option("--from", "source", metavar="FILE.jsonl", help="Import the moves of another game.")
@shared.lookahead_option
@shared.speed_option
@arena_options
@board_option
@shared.seed_option
@shared.workers_option
@shared.plugin_option
def command(**options: Any) -> None:
    """Record the games of AGENT (by default the evolved agent of the latest run)."""
    if options["source"] is not None:
        _record_external_game(options)
    elif options["human"]:
        reject_options(options, ("agent", "lookahead", "workers"), "does not go with --human")
        play_human(options)
    else:
        _record_agent(options)
