"""`pacnet finetune`: it converts its options, calls `pacnet.finetune`, and prints the result."""

from pathlib import Path
from typing import Any

import click

import pacnet
from pacnet.cli.options import (
    NETWORK_OPTION_NAMES,
    Options,
    build_agent,
    build_tuning_settings,
    make_output_options,
    network_options,
    plugin_option,
    reject_options,
    seed_option,
    select_given_options,
    tuning_options,
    workers_option,
)
from pacnet.cli.saving import report_output
from pacnet.cli.terminal import (
    format_next_command,
    print_result,
    print_status,
    quote_path,
    show_progress,
)


@click.command("finetune", short_help="Train an agent on recordings, by backpropagation.")
@click.argument("recordings", metavar="[RECORDING|DIRECTORY]...", nargs=-1)
@make_output_options("the agent")
@click.option(
    "--agent",
    metavar="AGENT",
    help="The initial agent.  [default: the recording's, else pretrained]",
)
@click.option(
    "--from-scratch",
    is_flag=True,
    help="Train a new network, with the architecture of --agent if that is given.",
)
@click.option(
    "--imitate", is_flag=True, help="Copy the moves (behavior cloning), whatever the score."
)
@click.option(
    "--rules", metavar="NAME|FILE.toml", help="The agent's rules.  [default: the recordings']"
)
@tuning_options
@network_options
@seed_option
@workers_option
@plugin_option
def command(**options: Any) -> None:
    """Learn from each RECORDING, or DIRECTORY of them; by default the latest filtered one."""
    from pacnet.storage import runs

    arguments = _build_arguments(options)
    sources = options["recordings"]
    if not sources:
        sources = [runs.find_latest_output(runs.FILTERED, "filter")]
        print_status(f"Learning from {sources[0]}")
    tuned = None

    def print_report(path: Path) -> None:
        remark = " (unfinished)"
        if tuned:
            _print_dataset_summary(tuned)
            _print_validation(tuned)
            remark = "" if tuned.improved else " (the initial agent, unchanged)"
        click.echo(f"Wrote {path}{remark}")
        next_command = f"play {quote_path(path)}" if options["output"] else "play"
        click.echo(format_next_command(next_command))

    with report_output(options, print_report) as output, show_progress() as progress:
        tuned = pacnet.finetune(sources, **arguments, output=output, progress=progress)


def _build_arguments(options: Options) -> Options:
    """Convert `options` into the API's arguments, except for the sources and the output."""
    from pacnet.training.finetune import NEW_HIDDEN_SIZES

    agent = options["agent"]
    from_scratch = options["from_scratch"]
    imitate = options["imitate"]
    if any(options[name] is not None for name in NETWORK_OPTION_NAMES):
        if not (from_scratch or imitate):
            reject_options(options, NETWORK_OPTION_NAMES, "is for --from-scratch")
        from_scratch = True
        agent = build_agent(options, hidden=NEW_HIDDEN_SIZES)
    if from_scratch:
        reject_options(options, ["widen"], "does not go with a new network")
    if imitate:
        reject_options(options, ["anchor"], "does not go with --imitate")
    return select_given_options(options, "rules", "seed", "workers") | {
        "agent": agent,
        "from_scratch": from_scratch,
        "imitate": imitate,
        "settings": build_tuning_settings(options),
    }


def _print_dataset_summary(tuned: pacnet.Tuned) -> None:
    games = "1 game" if tuned.games == 1 else f"{tuned.games:,} games"
    if tuned.copies:
        games += f", leaving out {tuned.copies:,} repeated"
    game_description = f"{tuned.arena.name}, {tuned.arena.rules.describe()}"
    print_result(f"Read {tuned.usable_moves:,} usable moves of {games} ({game_description}).")
    if tuned.held_out_games:
        print_result(
            f"Learnt from {tuned.moves:,} of them. The other {tuned.usable_moves - tuned.moves:,} "
            f"are from {tuned.held_out_games:,} of the games, held out to detect overfitting."
        )
    else:
        print_result("Learnt from all of them.")


def _print_validation(tuned: pacnet.Tuned) -> None:
    """Print the scores before and after or, without validation, the held-out agreement."""
    from pacnet.evaluation.measurement import format_sample_size

    if tuned.measurements:
        before, after = tuned.measurements
        gain = after.estimate_gain(before)
        print_result(f"Mean score {format_sample_size(before.game_count, before.board_count)}:")
        click.echo(f"  before  {before.score}\n  after   {after.score}")
        if gain.low > 0:
            conclusion = "That is a significant gain"
        elif tuned.improved:
            conclusion = "That is a likely, but not significant, gain"
        else:
            conclusion = "That is no gain"
        print_result(
            f"{conclusion} (95%: {gain.low:+,.0f} to {gain.high:+,.0f} for after minus before)."
        )
    elif tuned.agreement is not None:
        click.echo(
            f"Agreement on held-out games: {tuned.agreement:.1%} of {tuned.held_out_moves:,} moves"
        )
    if tuned.candidate_path:
        click.echo(f"The rejected result is in {tuned.candidate_path}")
