"""The `pacnet edit` command: create or change a network, in a window or by options."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pacnet.cli.options import (
    NETWORK_OPTION_NAMES,
    build_agent,
    make_output_options,
    network_options,
    plugin_option,
    reject_options,
    seed_option,
)
from pacnet.cli.saving import report_output
from pacnet.cli.terminal import format_next_command, print_status, quote_path, report_compilation


def _make_edit_option(
    name: str, metavar: str, value_type: Any, help_text: str
) -> Callable[[Any], Any]:
    return click.option(name, metavar=metavar, type=value_type, multiple=True, help=help_text)


@click.command("edit", short_help="Create a network, or change an agent's.")
@click.argument("agent", required=False)
@make_output_options("the agent")
@click.option("--save", is_flag=True, help="Write the agent with no window, even with no edits.")
@_make_edit_option("--add-sensor", "NAMES", str, "Add sensors, with weights of zero.")
@_make_edit_option("--remove-sensor", "NAMES", str, "Remove sensors and their weights.")
@_make_edit_option(
    "--remove-neuron", "LAYER NEURON", (int, int), "Remove a hidden neuron and its weights."
)
@_make_edit_option(
    "--remove-layer", "LAYER", int, "Remove a hidden layer, and connect the adjacent layers."
)
@_make_edit_option(
    "--add-layer", "AFTER", int, "Insert a hidden layer that leaves the output unchanged."
)
@_make_edit_option(
    "--add-neurons", "LAYER COUNT", (int, int), "Add hidden neurons, with outgoing weights of zero."
)
@_make_edit_option(
    "--set-activation", "LAYER NAME", (int, str), "Set a hidden layer's activation function."
)
@_make_edit_option(
    "--set-weight",
    "LAYER NEURON SOURCE VALUE",
    (int, int, int, float),
    "Set one weight. The SOURCE index after the last input is the bias.",
)
@network_options
@seed_option
@plugin_option
def command(**options: Any) -> None:
    """Edit AGENT, or else a new network, in a window.

    With any of the edit options below, no window opens: the edits are applied in the order listed,
    and the result is written. Layer 0 holds the sensors, and neuron indices start at 0. Each edit
    option can be repeated.
    """
    from pacnet.storage.output import Output
    from pacnet.ui import window
    from pacnet.ui.edit_session import EDIT_NAMES, EditSession
    from pacnet.ui.editor import run_editor

    source = options["agent"]
    if source:
        reject_options(
            options, NETWORK_OPTION_NAMES, "is for a new network; see --help for the edits"
        )
    loaded_agent = build_agent(options)
    agent = loaded_agent.without_value_function()
    if agent is not loaded_agent:
        print_status("Only the sensor network can be edited. The result has no value function.")
    opens_window = not (options["save"] or any(options[name] for name in EDIT_NAMES))
    if opens_window:
        window.require_display("edit by options (see --help), or write it unchanged with --save")
    elif source and not options["add_neurons"]:
        reject_options(
            options, ["seed"], "is for a new network, new neurons, or the window's games"
        )
    seed = options["seed"] or 0

    def report_agent(path: Path) -> None:
        # A network with raw sensors has too many weights for evolution.
        command_name = "train" if session.agent.uses_raw_sensors else "evolve"
        next_command = format_next_command(f"{command_name} --agent {quote_path(path)}")
        click.echo(f"Wrote {path}. {next_command}")

    with report_output(options, report_agent) as output:
        agent_output = Output.with_default(output, Path(), "edited")
        session = EditSession(agent, agent_output, is_new=not source)
        if opens_window:
            with report_compilation():
                run_editor(session, Path(source or "new network").name, seed)
        else:
            session.apply_edits(options, seed)
            session.save()
    if not output.path:
        click.echo("Nothing was saved.")
