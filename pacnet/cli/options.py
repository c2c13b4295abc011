"""The options that several commands share, and the agents and settings that they describe."""

import importlib
import runpy
import sys
from collections.abc import Callable, Sequence
from dataclasses import Field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pacnet.errors import PacnetError
from pacnet.settings import BackpropSettings, EvolutionSettings, TuningSettings

if TYPE_CHECKING:
    from pacnet.agents.agent import Agent
    from pacnet.recordings.filter import FilterSettings

#: A command's options by name. One that was not given is None, False or an empty tuple.
type Options = dict[str, Any]

NETWORK_OPTION_NAMES = ("hidden", "activation", "sensors")
#: Why an option is rejected when no filter rule uses counterfactual rollouts.
NO_ROLLOUTS_REASON = "is for the rollouts, which need the filter rule no-difference or blunder"


def combine_options[F](*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Return one decorator that adds the options of `decorators`, in that order in `--help`."""

    def apply_decorators(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply_decorators


def select_given_options(options: Options, *names: str) -> Options:
    """Return the options of `names` that are not None. The others get the API's defaults."""
    return {name: options[name] for name in names if options.get(name) is not None}


def select_given_fields(options: Options, settings_class: Any) -> Options:
    """Return the options that are fields of the dataclass `settings_class`, and are not None."""
    return select_given_options(options, *(field.name for field in fields(settings_class)))


def reject_options(options: Options, names: Sequence[str], reason: str) -> None:
    """Reject options that would have no effect.

    Args:
        options: The running command's options.
        names: The options that must not be given.
        reason: The text that follows the option's name in the message.

    Raises:
        PacnetError: If one of `names` was given.
    """
    for parameter in click.get_current_context().command.params:
        value = options.get(parameter.name or "")
        is_given = value is not None and value is not False and value != ()
        if parameter.name in names and is_given:
            raise PacnetError(f"{parameter.opts[-1]} {reason}")


def reject_workers_with_cluster(options: Options) -> None:
    """Raise `PacnetError` if both `--workers` and `--cluster` were given."""
    if options["cluster"]:
        reject_options(options, ["workers"], "does not go with --cluster")


def _import_plugins(context: click.Context, _: click.Parameter, modules: Sequence[str]) -> None:
    context.meta["plugins"] = modules
    for module in modules:
        if "" not in sys.path:
            sys.path.append("")  # the working directory
        try:
            if module.endswith(".py"):
                runpy.run_path(module)
            else:
                importlib.import_module(module)
        except Exception as error:
            raise PacnetError(f"cannot import plugin {module}: {error}") from error


def _parse_layer_sizes(
    context: click.Context, _: click.Parameter, text: str | None
) -> list[int] | None:
    if text is None:
        return None
    tokens = text.replace(",", " ").split()
    if not all(token.isdecimal() for token in tokens):
        raise click.BadParameter(f"{text!r} is not a list of sizes such as 16,8")
    sizes = [click.INT(token) for token in tokens]
    return [] if sizes == [0] else sizes


def make_output_options[F: Callable[..., Any]](description: str) -> Callable[[F], F]:
    """Return a decorator that adds `-o` and `--force`. `description` names the output."""
    return combine_options(
        click.option(
            "-o",
            "--output",
            type=click.Path(path_type=Path),
            help=f"The path for {description}.",
        ),
        click.option("--force", is_flag=True, help="Overwrite an existing output."),
    )


def _make_field_option[F: Callable[..., Any]](setting: Field[Any]) -> Callable[[F], F]:
    """Return the option for a field of a settings class. Its value is None unless it is given."""
    name = f"--{setting.name.replace('_', '-')}"
    help_text = setting.metadata["help"]
    if isinstance(setting.default, bool):
        return click.option(name, is_flag=True, help=help_text)
    if setting.default is not None:
        help_text += f"  [default: {setting.default}]"
    allowed = setting.metadata["allowed"]
    metavar = "|".join(allowed) if isinstance(setting.default, str) else None
    return click.option(name, type=type(allowed[0]), metavar=metavar, help=help_text)


def _make_settings_options(*settings_classes: Any) -> Callable[[Any], Any]:
    """Return a decorator that adds an option for each field of `settings_classes`."""
    options: list[Callable[[Any], Any]] = []
    for settings_class in settings_classes:
        options += [_make_field_option(field) for field in fields(settings_class) if field.metadata]
    return combine_options(*options)


plugin_option = click.option(
    "--plugin",
    metavar="MODULE",
    multiple=True,
    expose_value=False,
    is_eager=True,
    callback=_import_plugins,
    help="Import a module, or a .py file, that defines sensors.",
)
seed_option = click.option(
    "--seed", type=int, help="The random seed. Equal seeds give equal results.  [default: 0]"
)
workers_option = click.option(
    "--workers", type=int, help="The number of threads.  [default: one for each core]"
)
cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="Play games on this Dask scheduler."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
lookahead_option = click.option(
    "--lookahead", is_flag=True, help="Let a deeper risk search overrule the agent's moves."
)
speed_option = click.option(
    "--speed", type=float, help="The game's speed, as a multiple of the arcade's.  [default: 1]"
)
network_options = combine_options(
    click.option(
        "--hidden",
        metavar="16,8",
        callback=_parse_layer_sizes,
        help="The widths of the hidden layers; 0 for none.",
    ),
    click.option(
        "--activation",
        metavar="relu|fast_sigmoid|sigmoid|tanh",
        help="The activation function of the hidden layers.  [default: relu]",
    ),
    click.option(
        "--sensors",
        metavar="all|basic|raw|NAMES",
        help="The input features: sensors and groups; -NAME excludes one.  [default: all]",
    ),
)
evolution_options = _make_settings_options(EvolutionSettings)
tuning_options = _make_settings_options(BackpropSettings, TuningSettings)
filter_options = combine_options(
    click.option("--with", "rules_on", metavar="RULE", multiple=True, help="Enable a filter rule."),
    click.option(
        "--without", "rules_off", metavar="RULE", multiple=True, help="Disable a filter rule."
    ),
    click.option("--horizon", type=int, help="The length of a counterfactual rollout, in moves."),
)


def build_agent(options: Options, **defaults: Any) -> Agent:
    """Load the agent that `--agent` names, or else create one from the network options.

    Args:
        options: The command's options.
        **defaults: Arguments of `Agent.new`, for the network options that were not given.

    Returns:
        The agent.

    Raises:
        PacnetError: If the agent cannot be loaded, or a network option is invalid or has no effect.
    """
    from pacnet.agents.agent import Agent, load_agent

    if options.get("agent"):
        reject_options(
            options,
            NETWORK_OPTION_NAMES,
            "is for a new network; change an agent with `pacnet edit`",
        )
        return load_agent(options["agent"])
    if options.get("grow"):
        reject_options(
            options, ("hidden", "activation"), "does not go with --grow, which adds its own ReLUs"
        )
    arguments = defaults | select_given_options(options, *NETWORK_OPTION_NAMES)
    agent = Agent.new(**arguments, seed=options["seed"] or 0)
    hidden_sizes = agent.network.sizes[1:-1]
    if not hidden_sizes:
        reject_options(options, ["activation"], "is for hidden layers: add one with --hidden")
    return agent


def build_evolution_settings(options: Options) -> EvolutionSettings:
    """Build the settings of `evolution_options`. Raise `PacnetError` if one has no effect."""
    if not options["grow"]:
        reject_options(options, ["wire_cost"], "is for --grow")
    settings = EvolutionSettings(**select_given_fields(options, EvolutionSettings))
    # With --grow, the mutation size still applies to new connections, and blended parents still
    # differ in their topology.
    if settings.mutation_rate == 0 and not settings.grow:
        reject_options(options, ("mutation_size", "cooling"), "does nothing with --mutation-rate 0")
    if settings.blend == 1 and not settings.grow:
        reject_options(
            options, ["crossover"], "does nothing with --blend 1, which makes all parents equal"
        )
    parent_count = round(settings.survivors * settings.population)
    if parent_count <= 1:
        reject_options(
            options, ("crossover", "blend"), "does nothing when --survivors selects one parent"
        )
    return settings


def build_tuning_settings(options: Options) -> TuningSettings:
    """Build the settings of `tuning_options`."""
    backprop = BackpropSettings(**select_given_fields(options, BackpropSettings))
    return TuningSettings(backprop, **select_given_fields(options, TuningSettings))


def build_filter_settings(options: Options, moves: int | None = None) -> FilterSettings:
    """Build the settings of `filter_options`.

    Args:
        options: The command's options.
        moves: The move budget of the rollouts, or None for the default.

    Returns:
        The filter's settings.

    Raises:
        PacnetError: If a rule is unknown, or an option is for rollouts that no rule uses.
    """
    from pacnet.recordings.filter import FilterSettings, select_filter_rules

    rules = select_filter_rules(options["rules_on"], options["rules_off"])
    limits = select_given_fields({"horizon": options["horizon"], "moves": moves}, FilterSettings)
    settings = FilterSettings(rules, **limits)
    if not settings.uses_rollouts:
        reject_options(options, [*limits, "anchor"], NO_ROLLOUTS_REASON)
        if "routine" in options["rules_on"]:
            raise PacnetError(f"--with routine {NO_ROLLOUTS_REASON}")
    return settings
