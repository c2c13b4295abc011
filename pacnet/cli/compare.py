"""`pacnet compare`: evaluating training runs side by side."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pacnet.cli import options as shared
from pacnet.cli.saving import print_output_path, report_output
from pacnet.cli.terminal import show_progress

if TYPE_CHECKING:
    from pacnet.analysis.comparison import Comparison

test_games_option = click.option(
    "--games",
    type=int,
    help="The number of test games for each agent.  [default: 100, or fewer if they are long]",
)


def print_comparison(comparison: Comparison, *, as_json: bool) -> None:
    """Print `comparison` on stdout, as tables or as JSON."""
    if as_json:
        click.echo(json.dumps(comparison.summary()))
        return
    click.echo(repr(comparison))
    if len(comparison.sections) > 1:
        click.echo("To score all on one game, give `pacnet compare` a --level and --rules.")


@click.command("compare", short_help="Compare training runs, grouped over their seeds.")
@click.argument("runs", metavar="[RUN]...", nargs=-1, type=click.Path(path_type=Path))
@shared.make_output_options("the learning curves, as a PNG")
@test_games_option
@click.option("--level", metavar="NAME|PATH", multiple=True, help="Test all agents on this level.")
@click.option("--rules", metavar="NAME|FILE.toml", help="Test all agents under these rules.")
@shared.seed_option
@shared.workers_option
@shared.cluster_option
@shared.json_option
@shared.plugin_option
def command(**options: Any) -> None:
    """Group training runs over their seeds, and score each run's agent on the same test games.

    A RUN is the directory that `train` wrote, the agent that `evolve` wrote, or a directory of
    those. The default is runs/.
    """
    from pacnet.api.compare import compare

    shared.reject_workers_with_cluster(options)
    with report_output(options, print_output_path) as output:
        with show_progress() as progress:
            comparison = compare(
                *options["runs"],
                level=options["level"] or None,
                output=output if output.requested_path else None,
                progress=progress,
                **shared.select_given_options(
                    options, "games", "rules", "seed", "workers", "cluster"
                ),
            )
        print_comparison(comparison, as_json=options["as_json"])
