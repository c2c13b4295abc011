"""The `pacnet export` command, which writes a recording as NumPy arrays."""

from pathlib import Path
from typing import Any

import click

from pacnet.cli.options import make_output_options, plugin_option, select_given_options
from pacnet.cli.saving import report_output
from pacnet.cli.terminal import show_progress


def _report_written_file(path: Path) -> None:
    click.echo(f"Wrote {path}, which numpy.load opens.")


@click.command("export", short_help="Write a recording as plain arrays, for other libraries.")
@click.argument("recording", required=False)
@make_output_options("the arrays")
@click.option(
    "--observation",
    metavar="sensors|state|grid|pixels",
    help="The observation type, as in PacNet-v0.  [default: sensors]",
)
@click.option(
    "--sensors",
    metavar="basic|all|raw|NAMES",
    help="The sensors to observe.  [default: those of PacNet-v0]",
)
@click.option(
    "--size",
    type=int,
    nargs=2,
    metavar="HEIGHT WIDTH",
    help="Pad a grid, or scale pixels, to this size.",
)
@click.option("--grey", is_flag=True, help="Give pixels one channel instead of three.")
@plugin_option
def command(**options: Any) -> None:
    """Write RECORDING (by default the latest, filtered or not) as arrays with a row per move."""
    from pacnet.api.import_export import export

    observation_options = select_given_options(options, "observation", "sensors", "size", "grey")
    with report_output(options, _report_written_file) as output, show_progress() as progress:
        export(options["recording"], output=output, progress=progress, **observation_options)
