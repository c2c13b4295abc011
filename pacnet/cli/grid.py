"""`pacnet grid`: training every combination of some options with several seeds."""

import re
import string
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

from pacnet.cli import options as shared
from pacnet.cli import train
from pacnet.cli.compare import print_comparison, test_games_option
from pacnet.cli.options import Options, reject_options
from pacnet.cli.terminal import print_status, quote_path, show_progress
from pacnet.errors import PacnetError, check_choice
from pacnet.progress import ProgressCallback

#: The options of a training that the grid sets itself.
_RESERVED_OPTION_NAMES = ("output", "force", "resume")


def _split_values(text: str, separators: str) -> list[str]:
    """Split `text` at the separators that are outside brackets and double quotes."""
    values = [""]
    depth = 0
    in_quotes = False
    for character in text:
        if character == '"':
            in_quotes = not in_quotes
        elif character in "[]" and not in_quotes:
            depth += 1 if character == "[" else -1
        if character in separators and not (depth or in_quotes):
            values.append("")
        else:
            values[-1] += character
    return [value.strip() for value in values]


def _parse_values(text: str) -> list[str]:
    """Split `text` at spaces, or at commas if it has no spaces outside an existing path."""
    values = _split_values(text, ",")
    tokens = [token.strip(",") for token in _split_values(text, string.whitespace) if token]
    has_path_with_space = any(" " in value and Path(value).exists() for value in values)
    if len(tokens) > 1 and not has_path_with_space:
        values = tokens
    return [re.sub(r'^"(.*)"$', r"\1", value) for value in values]


def parse_vary_options(texts: Sequence[str]) -> dict[str, list[str]]:
    """Parse the values of `--vary`.

    Args:
        texts: Strings of the form `NAME=A,B,C`.

    Returns:
        The unconverted values of each name. Names are spelled with hyphens.

    Raises:
        PacnetError: If a value is empty, or a name occurs twice.
    """
    values_by_name = {}
    for text in texts:
        name, _, values_text = text.partition("=")
        name = name.strip().lstrip("-").replace("_", "-")
        values = _parse_values(values_text.strip())
        if not all(values):
            raise PacnetError(f"--vary must have the form population=24,48,96, not {text!r}")
        if name in values_by_name:
            raise PacnetError(f"{name} is varied twice")
        values_by_name[name] = values
    return values_by_name


def _list_inherited_parameters(training: click.Command) -> list[click.Parameter]:
    return [
        parameter for parameter in training.params if parameter.name not in _RESERVED_OPTION_NAMES
    ]


def _apply_combination(training: click.Command, options: Options, combination: Options) -> Options:
    """Return `options` with one cell's values. A name that is not an option is a rule for --set."""
    from pacnet.engine.rules import FIELDS

    parameters = {
        parameter.opts[-1].lstrip("-"): parameter
        for parameter in _list_inherited_parameters(training)
        if parameter.expose_value
    }
    valid_names = [*parameters, *(name.replace("_", "-") for name in FIELDS)]
    cell_options = options | {"seed": combination["seed"]}
    for name, value in combination.items():
        if name == "seed":
            continue
        check_choice("option or rule", name, valid_names)
        parameter = parameters.get(name, parameters["set"])
        key = str(parameter.name)
        if key != "set":
            reject_options(cell_options, [key], "is both fixed and varied")
        if value == "default":
            continue
        text = value if name in parameters else f"{name}={value}"
        raw_value = (*cell_options[key], text) if parameter.multiple else text
        try:
            cell_options[key] = parameter.process_value(click.get_current_context(), raw_value)
        except click.BadParameter as error:
            raise PacnetError(error.message) from None
    return cell_options


def _build_cell_arguments(
    training: click.Command, options: Options, combination: Options
) -> Options:
    """Return the arguments of `pacnet.train` for one cell, as `training` would build them."""
    names = [str(parameter.name) for parameter in training.params]
    fixed_options = {name: options.get(name) for name in names}
    finetunes = training is train.train
    cell_options = _apply_combination(training, fixed_options, combination)
    arguments = train.build_training_arguments(cell_options, finetunes)
    if not finetunes:
        arguments["rounds"] = 0
    return arguments


@contextmanager
def _show_cell_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that gives each training a heading and new progress bars."""
    with ExitStack() as stack:
        cell_callbacks = []

        def report_progress(stage: str, fraction: float, message: str) -> None:
            if stage == "grid":
                stack.close()
                print_status(message)
                cell_callbacks.append(stack.enter_context(show_progress()))
            else:
                cell_callbacks[-1](stage, fraction, message)

        yield report_progress


def _run_grid(training: click.Command, options: Options) -> None:
    from pacnet.api.grid import PLOT_FILE_NAME, train_grid
    from pacnet.storage.runs import create_run_directory

    vary = parse_vary_options(options["vary"])
    has_default_directory = not options["output"]
    if has_default_directory:
        reject_options(options, ["force"], "is for -o: a new run replaces nothing")
    directory = options["output"] or create_run_directory()
    try:
        with _show_cell_progress() as progress:
            comparison = train_grid(
                partial(_build_cell_arguments, training, options),
                vary,
                seeds=options["seeds"],
                seed=options["seed"] or 0,
                games=options["games"],
                output=directory,
                force=options["force"],
                progress=progress,
            )
    except KeyboardInterrupt:
        output_option = f" with -o {quote_path(directory)}" if has_default_directory else ""
        print_status(f"To continue, give the same command again{output_option}.")
        raise
    finally:
        if has_default_directory and not any(directory.iterdir()):
            directory.rmdir()
    print_comparison(comparison, as_json=options["as_json"])
    print_status(f"Wrote {directory / PLOT_FILE_NAME}, beside the runs")


@click.group("grid", short_help="Train every combination of some settings, and compare them.")
def command() -> None:
    """Train every combination of some settings with several seeds, and compare them.

    \b
    pacnet grid evolve --vary population=24,48,96 --seeds 3 -o lab

    After an interruption, the same command resumes the grid.
    """


def _make_subcommand(training: click.Command) -> click.Command:
    """Return the grid command for `training`, which is `train` or `evolve`, with its options."""

    @click.command(
        training.name, short_help=f"A grid of `pacnet {training.name}`.", help=command.help
    )
    @click.option(
        "--vary",
        metavar="NAME=A,B,C",
        multiple=True,
        help="An option below or a rule, and its values. Repeat it for every combination. Put "
        "spaces between values that contain commas: 'hidden=0 16,8'.",
    )
    @click.option(
        "--seeds", default=3, show_default=True, help="The number of seeds for each combination."
    )
    @shared.make_output_options("the directory of the runs")
    @test_games_option
    @shared.json_option
    def subcommand(**options: Any) -> None:
        _run_grid(training, options)

    subcommand.params += _list_inherited_parameters(training)
    return subcommand


command.add_command(_make_subcommand(train.train))
command.add_command(_make_subcommand(train.evolve))
