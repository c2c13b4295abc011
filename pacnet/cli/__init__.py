"""The `pacnet` command. Each subcommand parses its options, calls the API and prints the result.

Subcommands import the rest of pacnet only when they run, so that `--help` does not load NumPy.
"""

import os
import sys
from collections.abc import Sequence
from itertools import chain

import click

from pacnet.cli import (
    compare,
    edit,
    evaluate,
    explain,
    export,
    filter,
    finetune,
    grid,
    info,
    maze,
    pilot,
    play,
    record,
    rules,
    train,
)
from pacnet.cli.streams import use_safe_streams
from pacnet.errors import PacnetError
from pacnet.signals import SignalInterrupt, interrupt_on_signals
from pacnet.version import __version__

# By the shell's convention, a signal gives an exit status of 128 plus its number.
_SIGNAL_STATUS_OFFSET = 128
_SIGINT_STATUS = 130

_COMMANDS_BY_SECTION: dict[str, list[click.Command]] = {
    "The pipeline": [
        train.train,
        train.evolve,
        record.command,
        filter.command,
        finetune.command,
        play.command,
    ],
    "Measuring": [evaluate.command, explain.command, compare.command, grid.command, info.command],
    "Making changes": [edit.command, maze.command, rules.command],
    "Other programs": [pilot.command, export.command],
}


class _SectionedGroup(click.Group):
    """A group whose help lists its commands in sections."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands in _COMMANDS_BY_SECTION.items():
            rows = [(f"{command.name:{width}}", command.short_help or "") for command in commands]
            with formatter.section(title):
                formatter.write_dl(rows)


@click.group(
    cls=_SectionedGroup,
    commands=list(chain.from_iterable(_COMMANDS_BY_SECTION.values())),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="pacnet")
def pacnet() -> None:
    """Train Pac-Man agents by evolution and backpropagation.

    Start with `pacnet train` and then `pacnet play`. Or go step by step: evolve, record, filter,
    finetune, play. Each step takes the latest output of the one before.
    """


def _invoke_command(arguments: Sequence[str] | None) -> int:
    """Run a command, and return its exit status, which is above 128 after a signal."""
    try:
        with interrupt_on_signals():
            return int(pacnet.main(arguments, "pacnet", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except (click.Abort, KeyboardInterrupt) as error:
        cause = error.__cause__ if isinstance(error, click.Abort) else error
        if not isinstance(cause, KeyboardInterrupt):  # Click also converts EOFError to Abort.
            raise PacnetError(f"unexpected end of input: {cause}") from error
        click.echo("Interrupted.", err=True)
        return cause.exit_status if isinstance(cause, SignalInterrupt) else _SIGINT_STATUS


def run_command(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and print an error as one line on stderr.

    Args:
        arguments: The command line after `pacnet`. Defaults to that of the process.

    Returns:
        The exit status.
    """
    status = 1
    try:
        with use_safe_streams():
            return _invoke_command(arguments)
    except click.ClickException as error:
        message = error.format_message()
        status = error.exit_code
    except (PacnetError, OSError) as error:
        message = str(error)
    except MemoryError:
        message = "out of memory: use smaller sizes or counts"
    with use_safe_streams():
        click.echo(f"Error: {' '.join(message.splitlines())}", err=True)
    return status


def main() -> None:
    """Run the command of this process, and exit with its status."""
    status = run_command()
    if status > _SIGNAL_STATUS_OFFSET:
        # All outputs are saved. A normal exit would wait for a worker thread that is compiling.
        os._exit(status)
    sys.exit(status)
