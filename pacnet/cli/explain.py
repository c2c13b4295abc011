"""`pacnet explain`: the importance of an agent's sensors, and the analysis of its deaths."""

import json
from typing import TYPE_CHECKING, Any

import click

from pacnet.cli import options as shared
from pacnet.cli.arena_options import (
    ARENA_OPTION_NAMES,
    arena_options,
    build_arena,
    reject_price_options,
)
from pacnet.cli.options import Options, select_given_options
from pacnet.cli.play import board_option
from pacnet.cli.saving import print_output_path, report_output
from pacnet.cli.terminal import print_result, print_status, quote_path, show_progress

if TYPE_CHECKING:
    from pacnet.analysis.explanation import Explanation


def _format_play_command(agent_name: str, options: Options) -> str:
    """Return the `pacnet play` command that shows the same games."""
    play_options = select_given_options(options, *ARENA_OPTION_NAMES, "board", "seed")
    play_options["plugin"] = click.get_current_context().meta.get("plugins", ())
    tokens = ["pacnet play", quote_path(agent_name, typed=True)]
    for name, option_value in play_options.items():
        values = option_value if isinstance(option_value, tuple) else (option_value,)
        for value in values:
            tokens += [f"--{name.replace('_', '-')}", quote_path(value, typed=True)]
    return " ".join(tokens)


def _print_explanation(explanation: Explanation, play_command: str, *, as_json: bool) -> None:
    summary = explanation.summary()
    deaths = summary["deaths"]
    for death in deaths:
        first_move = death["escape"]["move"] if death["escape"] else death["move"]
        death["watch"] = f"{play_command} --game {death['game']} --skip {first_move}"
    if as_json:
        click.echo(json.dumps(summary))
        return
    click.echo(f"{explanation}\n")
    if deaths:
        print_result(
            "To watch a death, give `play` its game and its last chance. The left arrow rewinds."
        )
        click.echo(f"  {deaths[0]['watch']} --speed 0.25")


@click.command("explain", short_help="Show which sensors matter, and where and how an agent dies.")
@click.argument("agent", required=False)
@click.option(
    "--games",
    type=int,
    help="The number of games to search for deaths.  [default: a fixed budget, at most 1,000]",
)
@click.option(
    "--trials",
    type=int,
    help="The number of games or boards for each ablated sensor.  "
    "[default: a fixed budget, at most 1,000]",
)
@shared.make_output_options("the figure, as a PNG")
@arena_options
@board_option
@shared.seed_option
@shared.workers_option
@shared.json_option
@shared.plugin_option
def command(**options: Any) -> None:
    """Ablate each sensor of AGENT (by default the latest), and analyze its deaths.

    For each death, it finds the last move at which the agent could have escaped.
    """
    from pacnet.agents.agent import load_agent
    from pacnet.api.explain import explain
    from pacnet.storage import runs

    reject_price_options(options)
    name = options["agent"] or runs.find_latest_agent()
    arena = build_arena(options, load_agent(name).arena, first_only=True)
    with report_output(options, print_output_path) as output, show_progress() as progress:
        if not options["agent"]:
            print_status(f"Explaining {name}")
        explanation = explain(
            name,
            level=arena.levels,
            rules=arena.rules,
            output=output if options["output"] else None,
            progress=progress,
            **select_given_options(options, "games", "trials", "board", "seed", "workers"),
        )
    _print_explanation(explanation, _format_play_command(name, options), as_json=options["as_json"])
