"""The `pacnet pilot` command, which plays an external game over standard input and output."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pacnet.cli.arena_options import ARENA_OPTION_NAMES, arena_options, build_arena
from pacnet.cli.options import Options, lookahead_option, make_output_options, plugin_option
from pacnet.cli.saving import report_output
from pacnet.cli.terminal import format_next_command, print_status, quote_path, report_compilation
from pacnet.errors import PacnetError

if TYPE_CHECKING:
    from pacnet.engine.arena import Arena
    from pacnet.external.pilot import Pilot
    from pacnet.storage.atomic import PathLike
    from pacnet.storage.output import Output

_BASELINE_AGENTS = ("random", "greedy")  # these have too few sensors to train from


def build_external_game_arguments(options: Options, base_arena: Arena | None = None) -> Options:
    """Return the `level`, `rules` and `fixed` arguments of a `Pilot` or `Recorder`.

    `--rules` gives every field. The other options fix single fields, and the rest are inferred.
    """
    from pacnet.engine.rule_files import parse_settings

    if len(options["level"]) != 1:
        raise PacnetError("give the game's maze with one --level; `pacnet maze --from` converts it")
    arena = build_arena(options, base_arena)
    level = arena.levels[0] or "random"
    if options["rules"]:
        return {"level": level, "rules": arena.rules}
    rule_values = arena.rules.get_values()
    fixed_fields = [
        name for name in ARENA_OPTION_NAMES if name in rule_values and options[name] is not None
    ]
    fixed_fields += parse_settings(options["set"])
    return {"level": level, "fixed": {name: rule_values[name] for name in fixed_fields}}


def _write_rules_and_level(pilot: Pilot, rules_output: Output, level_output: Output) -> None:
    """Write the pilot's rules, and next to them the level, if a ghost's start was added to it."""
    from pacnet.engine.rule_files import format_rules

    with rules_output.open_atomic() as file:
        file.write(format_rules(pilot.rules).encode())
    level = pilot.build_amended_level()
    if level:
        level_output.requested_path = rules_output.target_path.with_suffix(".lay")
        with level_output.open_atomic() as file:
            file.write(level.text.encode())


def _report_written_files(
    rules_path: Path, amended_level_path: Path | None, agent_source: PathLike, level_source: str
) -> None:
    """Name the written files, and suggest the command that trains with them."""
    agent_argument = "pretrained"
    if agent_source not in _BASELINE_AGENTS:
        agent_argument = quote_path(agent_source, typed=True)
    level_argument = quote_path(level_source, typed=True)
    if amended_level_path:
        level_argument = quote_path(amended_level_path)
        print_status(
            f"The level lacks a ghost's start. Wrote {amended_level_path}, which has all of them."
        )
    next_command = (
        f"train --agent {agent_argument} --level {level_argument} --rules {quote_path(rules_path)}"
    )
    print_status(f"Wrote {rules_path}. {format_next_command(next_command)}")


@click.command("pilot", short_help="Control Pac-Man in another game, over JSON Lines.")
@click.argument("agent", required=False)
@make_output_options("the inferred rules, to train with")
@lookahead_option
@arena_options
@plugin_option
def command(**options: Any) -> None:
    """Answer each line of standard input with AGENT's move: up, left, down or right.

    \b
    {"pacman": [5, 1], "ghosts": [[3, 4.5]], "pellets": [[1, 1], [1, 2]]}
    {"reset": true}

    Positions are (row, column). A reset starts a new game or life, and gets no answer. Without
    --rules, the ghosts' behavior is inferred from the input, starting from AGENT's rules. The
    other rule options fix single fields.
    """
    from pacnet.agents.agent import load_agent
    from pacnet.external.json_lines import OBSERVATION_KEYS, dispatch_lines
    from pacnet.external.observations import ACTION_NAMES
    from pacnet.external.pilot import Pilot
    from pacnet.signals import save_on_exit
    from pacnet.storage import runs
    from pacnet.storage.output import Output

    agent_source = options["agent"]
    if not agent_source:
        agent_source = runs.find_latest_agent()
        print_status(f"Piloting with {agent_source}")
    agent = load_agent(agent_source)
    game_arguments = build_external_game_arguments(options, agent.arena)
    level_output = Output()  # takes a numbered name instead of replacing a file
    is_input_complete = False

    def report_files(rules_path: Path) -> None:
        _report_written_files(rules_path, level_output.path, agent_source, options["level"][0])

    def write_action(**message: Any) -> None:
        message.pop("action", None)  # so that a recorder's lines are accepted too
        sys.stdout.write(f"{ACTION_NAMES[pilot.act(**message)]}\n")

    def save_results() -> None:
        if rules_output.requested_path and pilot.call_count:
            if not is_input_complete:
                rules_output.disable_overwrite()
            _write_rules_and_level(pilot, rules_output, level_output)

    with report_output(options, report_files, "rules") as rules_output, report_compilation():
        pilot = Pilot(agent, lookahead=options["lookahead"], **game_arguments)
        with save_on_exit(save_results):
            dispatch_lines(
                sys.stdin.buffer,
                "the input",
                required_keys=OBSERVATION_KEYS,
                on_message=write_action,
                on_reset=pilot.reset,
            )
            is_input_complete = True
