"""`pacnet filter`: labelling recorded moves as kept, corrected or dropped."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import click

from pacnet.cli import options as shared
from pacnet.cli.options import reject_options, select_given_options
from pacnet.cli.saving import report_output
from pacnet.cli.terminal import (
    format_next_command,
    print_result,
    print_status,
    quote_path,
    show_progress,
)

_RULE_DESCRIPTION_COLUMN = 28


def _print_rule_counts(description: dict[str, Any]) -> None:
    """Print the number of moves that each enabled filter rule corrected or dropped."""
    from pacnet.recordings.filter import FILTER_RULES

    counts = description["dropped"] | {"blunder": description["corrected"]}
    for rule in description["origin"]["filter"]["rules"]:
        print_result(
            f"{counts.get(rule, 0):>11,}  {rule:<13}  {FILTER_RULES[rule]}",
            indent=_RULE_DESCRIPTION_COLUMN,
        )


def _report_filtered(path: Path, *, as_json: bool, is_default_input: bool) -> None:
    """Print the results. If `is_default_input`, `pacnet finetune` finds `path` by itself."""
    from pacnet.analysis.describe import describe_recording, format_recording_summary
    from pacnet.recordings.recording import load_recording

    recording = load_recording(path)
    description = describe_recording(recording)
    if as_json:
        click.echo(json.dumps(description | {"output": str(path)}))
    else:
        print_result(format_recording_summary(recording))
        _print_rule_counts(description)
    unlabeled_count = description["unjudged"]
    kept_count = description["kept"] - unlabeled_count
    labeled_count = description["moves"] - unlabeled_count
    totals = f"{kept_count:,} of {labeled_count:,} moves kept"
    if unlabeled_count:
        totals += f", and {unlabeled_count:,} are not judged yet"
        next_command = f"filter {quote_path(path)}"
    elif is_default_input:
        next_command = "finetune"
    else:
        next_command = f"finetune {quote_path(path)}"
    click.echo(f"{totals}.\nWrote {path}\n{format_next_command(next_command)}", err=as_json)


@click.command("filter", short_help="Drop uninformative recorded moves, and evaluate the rest.")
@click.argument("recordings", metavar="[RECORDING|DIRECTORY]...", nargs=-1)
@shared.make_output_options("the filtered recording")
@click.option(
    "--agent",
    metavar="AGENT",
    help="The agent that plays the rollouts.  [default: the recording's, else pretrained]",
)
@click.option("--moves", type=int, help="The budget of the rollouts, in simulated moves.")
@shared.filter_options
@shared.seed_option
@shared.workers_option
@shared.cluster_option
@shared.json_option
@shared.plugin_option
def command(**options: Any) -> None:
    """Evaluate each move of RECORDING (by default the latest) by counterfactual rollouts.

    Several recordings, or a DIRECTORY of them, are merged into one file that has each game once.

    The rules forced, routine, no-difference, dithering and blunder are on; fatal and idle are off.
    """
    from pacnet.api.recording import filter_moves
    from pacnet.storage import runs

    settings = shared.build_filter_settings(options, options["moves"])
    if not settings.uses_rollouts:
        reject_options(options, ("agent", "seed"), shared.NO_ROLLOUTS_REASON)
    shared.reject_workers_with_cluster(options)
    sources = options["recordings"]
    if not sources:
        sources = [runs.find_latest_output(runs.RECORDING, "record")]
        print_status(f"Filtering {sources[0]}")
    is_default_input = not options["output"] and runs.find_enclosing_run(sources[0]) is not None
    report = partial(
        _report_filtered, as_json=options["as_json"], is_default_input=is_default_input
    )
    with report_output(options, report) as output, show_progress() as progress:
        filter_moves(
            sources,
            settings=settings,
            output=output,
            progress=progress,
            **select_given_options(options, "agent", "seed", "workers", "cluster"),
        )
