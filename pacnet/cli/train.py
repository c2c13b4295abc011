"""`pacnet train` and `pacnet evolve`: they convert their options, and call `api.training`."""

from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import click

import pacnet
from pacnet.cli.arena_options import arena_options, build_arena
from pacnet.cli.options import (
    NETWORK_OPTION_NAMES,
    Options,
    build_agent,
    build_evolution_settings,
    build_filter_settings,
    build_tuning_settings,
    cluster_option,
    combine_options,
    evolution_options,
    filter_options,
    make_output_options,
    network_options,
    plugin_option,
    reject_options,
    seed_option,
    tuning_options,
    workers_option,
)
from pacnet.cli.terminal import (
    format_next_command,
    print_result,
    print_status,
    quote_path,
    show_progress,
)
from pacnet.errors import check_number
from pacnet.settings import REWARDS, BackpropSettings, TuningSettings

_BUDGET_OPTION_NAMES = ("moves", "seconds", "generations", "rounds", "target")
_RESUME_OPTION_NAMES = (*_BUDGET_OPTION_NAMES, "watch", "workers", "cluster")
_MAX_ROUNDS = 10**7

_training_options = combine_options(
    click.option("--agent", metavar="AGENT", help="Start from this agent instead of a new one."),
    click.option("--moves", type=int, help="The budget, in simulated moves."),
    click.option("--seconds", type=float, help="The budget, in seconds. It is not reproducible."),
    click.option("--generations", type=int, help="Evolve for this many generations."),
    click.option("--target", metavar="SCORE", type=float, help="Stop at this mean score."),
    click.option(
        "--watch", is_flag=True, help="Show the learning curve and some genomes in a window."
    ),
    click.option(
        "--resume",
        type=click.Path(path_type=Path),
        help="Continue the training of this directory, agent or checkpoint, optionally with a "
        "larger budget.",
    ),
    arena_options,
    network_options,
    evolution_options,
    seed_option,
    workers_option,
    cluster_option,
    plugin_option,
)


@click.command(short_help="Run the whole pipeline, in about three minutes.")
@make_output_options("the run's directory")
@click.option("--rounds", type=int, help="Record, filter and fine-tune this many times.")
@click.option("--round-moves", type=int, help="The minimum simulated moves to plan for a round.")
@click.option("--teacher", metavar="AGENT", help="Imitate this agent (DAgger) instead of evolving.")
@click.option(
    "--reward",
    type=click.Choice(REWARDS),
    help="Make the rounds learn a value function, of the score alone or of a shaped reward.",
)
@_training_options
@filter_options
@tuning_options
def train(**options: Any) -> None:
    """Evolve an agent, then improve it in rounds of record, filter and finetune.

    The output directory gets evolved.npz, finetuned.npz, generations.csv, metrics.csv, curve.png
    and a checkpoint.
    """
    if options["rounds"] is not None:
        check_number("the number of rounds", options["rounds"], 1, _MAX_ROUNDS)
    _run_training(pacnet.train, options, command="train", next_command="play")


@click.command(short_help="Evolve an agent with the genetic algorithm.")
@make_output_options("the agent")
@_training_options
def evolve(**options: Any) -> None:
    """Evolve an agent with the genetic algorithm, in about a minute."""
    _run_training(pacnet.evolve, options, command="evolve", next_command="record")


def build_training_arguments(options: Options, finetunes: bool) -> Options:
    """Convert a command's `options` into the API's arguments, except for the output files.

    `finetunes` is True for `train`, and False for `evolve`.
    """
    from pacnet.api.training_request import get_network_defaults

    if options["cluster"]:
        reject_options(options, ["workers"], "does not go with --cluster, which has its own")
    arguments = {name: options[name] for name in _RESUME_OPTION_NAMES if name in options}
    if options["resume"]:
        fixed_names = [name for name in options if name not in ("resume", *_RESUME_OPTION_NAMES)]
        reason = "cannot change on --resume; to change it, start a new training with --agent"
        reject_options(options, fixed_names, reason)
        return arguments
    agent = build_agent(options, **get_network_defaults(finetunes, options["grow"]))
    arena = build_arena(options, agent.arena)
    arguments |= {
        "agent": agent,
        "level": arena.levels,
        "rules": arena.rules,
        "seed": options["seed"],
        "evolution": build_evolution_settings(options),
    }
    if finetunes:
        arguments |= {
            "filtering": build_filter_settings(options),
            "tuning": build_tuning_settings(options),
            "round_moves": options["round_moves"],
            "teacher": options["teacher"],
            "reward": options["reward"],
        }
    return arguments


def _run_training(
    train_agent: Callable[..., pacnet.Trained], options: Options, *, command: str, next_command: str
) -> None:
    """Call `train_agent` for `command`, print the result, and suggest `next_command`."""
    given_path = options["resume"] or options["output"]
    output = pacnet.TrainingOutput(given_path, options["force"])
    arguments = build_training_arguments(options, finetunes=command == "train")
    _omit_default_arguments(arguments, options)
    arguments["resume" if options["resume"] else "output"] = output
    if not given_path:
        reject_options(options, ["force"], "is for -o: a new run replaces nothing")
    try:
        with show_progress() as progress:
            trained = train_agent(**arguments, progress=progress)
    except BaseException as error:
        _print_saved_files(output, command, is_interrupt=isinstance(error, KeyboardInterrupt))
        raise
    if options["seconds"] and trained.budget:
        limits = [f"--{name} {limit}" for name, limit in asdict(trained.budget).items() if limit]
        print_status(f"To reproduce this, use {' '.join(limits)} in place of --seconds.")
    _print_summary(trained, output, command)
    if given_path:
        next_command += f" {quote_path(output.agent)}"
    click.echo(format_next_command(next_command))


def _omit_default_arguments(arguments: Options, options: Options) -> None:
    """Leave the agent and the rounds' settings to `train`, unless an option sets any of them."""
    if options["resume"] or "tuning" not in arguments:
        return
    round_settings = [*fields(TuningSettings), *fields(BackpropSettings)]
    names = ["agent", "grow", "rules_on", "rules_off", "horizon", *NETWORK_OPTION_NAMES]
    names += [setting.name for setting in round_settings]
    if all(options.get(name) in (None, ()) or options[name] is False for name in names):
        for name in ("agent", "filtering", "tuning"):
            del arguments[name]


def _format_resume_command(command: str, output: pacnet.TrainingOutput) -> str:
    return f"{command} --resume {quote_path(output.path)}"


def _print_saved_files(output: pacnet.TrainingOutput, command: str, *, is_interrupt: bool) -> None:
    """Print where the files of a failed or interrupted training are."""
    if output.replaced:
        print_status(f"The replaced training's files are in {output.replaced}.")
    if output.agent:
        click.echo(f"The best so far is in {output.agent}")
        if is_interrupt:
            click.echo(format_next_command(_format_resume_command(command, output)))


def _print_summary(trained: pacnet.Trained, output: pacnet.TrainingOutput, command: str) -> None:
    """Print the scores of a finished training, the outcome of its target, and its agent's file."""
    if command == "train" and not (trained.rounds or trained.reached):
        print_status(
            f"The budget ran out after generation {trained.generations}, before any round."
        )
    for line in trained.describe_stages():
        print_result(line)
    target_outcome = trained.describe_target()
    if target_outcome:
        print_result(target_outcome)
        label = "To continue" if trained.reached else "To continue with a larger budget"
        click.echo(format_next_command(_format_resume_command(command, output), label))
    print_result(trained.caption)
    click.echo(f"Wrote {output.agent}")
