"""`pacnet rules`: printing a rule set as TOML."""

from typing import Any

import click

from pacnet.cli.arena_options import set_option


@click.command("rules", short_help="Print a rule set as a file to edit.")
@click.argument("source", metavar="[NAME|FILE.toml|AGENT|RUN]", default="arcade")
@set_option
def command(source: str, **options: Any) -> None:
    """Print the rules and reward coefficients of a rule set, an agent or a run directory.

    Save them with `pacnet rules > mine.toml`, edit that, and pass it to any command's --rules.
    """
    from pacnet.agents.agent import BUILT_IN_AGENTS, load_agent
    from pacnet.engine.arena import Arena, is_agent_path
    from pacnet.engine.rule_files import apply_rule_changes, format_rules, parse_settings

    if source in BUILT_IN_AGENTS or is_agent_path(source):
        arena = load_agent(source).arena
    else:
        arena = Arena.from_sources(rules=source)
    rules = apply_rule_changes(arena.rules, parse_settings(options["set"]))
    maze = Arena(arena.levels, rules).get_maze(0, 0)
    click.echo(format_rules(rules, maze), nl=False)
