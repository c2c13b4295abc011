"""`pacnet maze`: generating a level, or converting one from another notation."""

import re
from pathlib import Path
from typing import Any

import click

from pacnet.cli import options as shared
from pacnet.cli.options import Options, reject_options
from pacnet.cli.saving import report_output
from pacnet.cli.terminal import print_status, quote_path
from pacnet.errors import PacnetError


def parse_position(text: str) -> tuple[int, int]:
    """Parse `ROW,COLUMN`, with optional spaces and parentheses. Raise `ValueError` otherwise."""
    match = re.fullmatch(r"[( ]*(\d+)[, ]+(\d+)[) ]*", text)
    if not match:
        raise ValueError(f"{text!r} is not a row and a column, such as 23,13")
    return int(match[1]), int(match[2])


def _generate_level_text(options: Options) -> str:
    from pacnet.engine.level_generation import generate_level

    reject_options(options, ("legend", "pacman", "ghost"), "is for --from FILE")
    return generate_level(options["seed"] or 0, options["rows"], options["columns"]).text


def _convert_level_text(options: Options) -> str:
    from pacnet.engine.level import read_level_file
    from pacnet.engine.level_conversion import convert_level, count_unlisted_tokens
    from pacnet.file_kinds import report_wrong_kind

    reject_options(options, ("rows", "columns", "seed"), "is for a random maze, not for --from")
    source = options["source"]
    legend = options["legend"]
    output_path = options["output"]
    if legend is None:
        raise PacnetError("--from needs a --legend, such as 'W=#,T=.,O=_'")
    with report_wrong_kind(source, "text", "level", "python", "rules"):
        text = read_level_file(source)
    if output_path and output_path.exists() and output_path.samefile(source):
        raise PacnetError(f"{output_path} is the --from file itself: give the level another name")
    level = convert_level(
        text, legend, pacman=options["pacman"], ghosts=options["ghost"], name=source
    )
    token_counts = count_unlisted_tokens(text, legend)
    if token_counts:
        tokens = ", ".join(f"{token!r} ({count:,})" for token, count in token_counts.most_common())
        print_status(f"The legend's * matched these tokens: {tokens}")
    if not level.get_ghost_starts():
        print_status(
            "This maze has no ghosts: put G in the legend, or give --ghost ROW,COLUMN for each."
        )
    return level.text


def _report_level(path: Path) -> None:
    click.echo(f"Wrote {path}. Next: pacnet play --level {quote_path(path)}")


@click.command("maze", short_help="Generate a random maze, or convert one from another notation.")
@shared.make_output_options("the level")
@click.option("--rows", type=int, help="The maximum number of rows.  [default: random]")
@click.option("--columns", type=int, help="The maximum number of columns.  [default: random]")
@shared.seed_option
@click.option(
    "--from", "source", metavar="FILE", help="Convert this grid of characters or numbers."
)
@click.option(
    "--legend",
    metavar="'W=#,T=.,O=_'",
    help="The symbol for each of the grid's tokens. _ is floor, and * matches all other tokens.",
)
@click.option(
    "--pacman",
    type=parse_position,
    metavar="ROW,COLUMN",
    help="Pac-Man's start position, counting from 0.",
)
@click.option(
    "--ghost",
    type=parse_position,
    metavar="ROW,COLUMN",
    multiple=True,
    help="A ghost's start position. Repeat it for each ghost.",
)
@shared.plugin_option
def command(**options: Any) -> None:
    """Print or save the maze that `--level random:SEED` plays, or a converted one."""
    if options["source"] is None:
        text = _generate_level_text(options)
    else:
        text = _convert_level_text(options)
    with report_output(options, _report_level, "level") as output:
        if output.requested_path:
            with output.open_atomic() as file:
                file.write(text.encode())
        else:
            click.echo(text, nl=False)
