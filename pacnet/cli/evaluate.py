"""`pacnet eval`: scoring agents on the same test games."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from pacnet.cli import options as shared
from pacnet.cli.arena_options import (
    ARENA_OPTION_NAMES,
    arena_options,
    build_arena,
    reject_price_options,
)
from pacnet.cli.compare import test_games_option
from pacnet.cli.options import Options, reject_options, select_given_options
from pacnet.cli.play import atari_option, board_option, find_default_agent
from pacnet.cli.terminal import print_status, show_progress
from pacnet.errors import PacnetError
from pacnet.progress import ProgressCallback

if TYPE_CHECKING:
    from pacnet.agents.agent import Agent
    from pacnet.engine.arena import Arena
    from pacnet.evaluation.evaluate import Evaluation, NamedEvaluations

#: The built-in agents that were not trained, and so adopt the arena of the others.
_BASELINE_NAMES = ("random", "greedy")


def _build_common_arena(options: Options, agents: dict[str, Agent]) -> Arena:
    """Return the arena of `agents` under the options. Raise `PacnetError` if theirs differ."""
    from pacnet.evaluation.evaluate import reset_prices

    reject_price_options(options)
    trained_agents = [agent for name, agent in agents.items() if name not in _BASELINE_NAMES]
    base_arenas = dict.fromkeys(agent.arena for agent in trained_agents or agents.values())
    arenas = [build_arena(options, base, first_only=True) for base in base_arenas]
    if any(arena.levels != arenas[0].levels for arena in arenas):
        raise PacnetError("the agents were trained on different levels: choose one with --level")
    if len({reset_prices(arena).rules for arena in arenas}) > 1:
        raise PacnetError("the agents were trained under different rules: choose with --rules")
    return arenas[0]


def _iter_evaluations(
    agents: Sequence[Agent], options: Options, arguments: Options, progress: ProgressCallback
) -> Iterator[Evaluation]:
    """Yield each agent's evaluation when it is complete. `arguments` are those of `evaluate`."""
    from pacnet.api.evaluation import evaluate, evaluate_briefly

    evaluate_agent: Callable[..., Evaluation] = evaluate
    if options["atari"]:
        from pacnet import atari

        evaluate_agent = atari.evaluate
    elif options["games"] is None:
        yield from evaluate_briefly(agents, progress=progress, **arguments)
        return

    def report_progress(agent_index: int, stage: str, fraction: float, message: str) -> None:
        progress(stage, (agent_index + fraction) / len(agents), message)

    for index, agent in enumerate(agents):
        yield evaluate_agent(agent, progress=partial(report_progress, index), **arguments)


def _print_evaluations(evaluations: NamedEvaluations, options: Options) -> None:
    from pacnet.evaluation.evaluate import summarize_evaluations, tabulate_evaluations

    summaries = summarize_evaluations(evaluations)
    if options["as_json"]:
        click.echo(json.dumps(summaries))
    else:
        arena_description = summaries[0]["level"] if options["atari"] else None
        click.echo(str(tabulate_evaluations(evaluations, arena_description)))


@click.command("eval", short_help="Score agents on the same test games.")
@click.argument("agents", metavar="[AGENT]...", nargs=-1)
@test_games_option
@atari_option
@shared.lookahead_option
@arena_options
@board_option
@shared.seed_option
@shared.workers_option
@shared.cluster_option
@shared.json_option
@shared.plugin_option
def command(**options: Any) -> None:
    """Score each AGENT (by default the latest) on the same games, which training never uses."""
    from pacnet.agents.agent import load_agent
    from pacnet.evaluation.evaluate import check_custom_sensors

    shared.reject_workers_with_cluster(options)
    names = options["agents"] or [find_default_agent(options)]
    agents_by_name = {name: load_agent(name) for name in names}
    for agent in agents_by_name.values():
        check_custom_sensors(agent)
    arguments = select_given_options(
        options, "games", "board", "lookahead", "seed", "workers", "cluster"
    )
    if options["atari"]:
        reject_options(options, (*ARENA_OPTION_NAMES, "board"), "does not go with --atari")
    else:
        arena = _build_common_arena(options, agents_by_name)
        arguments["level"] = arena.levels
        arguments["rules"] = arena.rules
    if not options["agents"]:
        print_status(f"Evaluating {names[0]}")
    agents = [agents_by_name[name] for name in names]
    completed = []
    try:
        with show_progress() as progress:
            evaluations = _iter_evaluations(agents, options, arguments, progress)
            for name, evaluation in zip(names, evaluations, strict=True):
                completed.append((name, evaluation))
    finally:
        if completed:  # After an interrupt, this prints the agents that were finished.
            _print_evaluations(completed, options)
