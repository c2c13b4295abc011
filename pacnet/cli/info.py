"""`pacnet info`: describing an agent, a recording, a checkpoint or a level."""

import json
from collections.abc import Sequence
from typing import Any

import click

from pacnet.cli import options as shared
from pacnet.cli.terminal import print_result

_NAME_WIDTH = 15
_MIN_ROUNDED_VALUE = 100


def _format_value(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(
            f"{name} {_format_value(item)}"
            for name, item in value.items()
            if not isinstance(item, dict)
        )
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    if type(value) in (int, float):  # `isinstance` would include bool.
        return f"{value:,.0f}" if abs(value) >= _MIN_ROUNDED_VALUE else f"{value:g}"
    return str(value)


def _print_connections(
    connections: Sequence[tuple[str, str, float]], inert_sensors: Sequence[str]
) -> None:
    previous_neuron = None
    for neuron, source, weight in connections:
        label = "" if neuron == previous_neuron else neuron
        suffix = " (no effect)" if source in inert_sensors else ""
        click.echo(f"{label:<{_NAME_WIDTH}}{weight:<+9.3g} {source}{suffix}")
        previous_neuron = neuron


def _print_description(description: dict[str, Any]) -> None:
    rows = dict(description)
    connections = rows.pop("wiring", ())
    inert_sensors = rows.pop("inert_sensors", ())
    if inert_sensors:
        rows["no_effect"] = inert_sensors
    low, high = rows.pop("ci95", (None, None))
    if low is not None:
        rows["mean_score"] = f"{rows['mean_score']:,.0f} (95%: {low:,.0f} to {high:,.0f})"
    if rows.get("origin"):
        rows["origin"] = {
            name: value
            for name, value in rows["origin"].items()
            if value is not None and value is not False
        }
    for name, value in rows.items():
        if value != {}:
            label = name.replace("_", " ")
            print_result(f"{label:<{_NAME_WIDTH}}{_format_value(value)}", indent=_NAME_WIDTH)
    _print_connections(connections, inert_sensors)


@click.command("info", short_help="Describe an agent, a recording or a level.")
@click.argument("source", metavar="FILE|LEVEL")
@shared.json_option
@shared.plugin_option
def command(source: str, as_json: bool) -> None:
    """Describe an agent, a recording, a checkpoint or a level."""
    from pacnet.analysis.describe import describe

    description = describe(source)
    if as_json:
        click.echo(json.dumps(description))
    else:
        _print_description(description)
