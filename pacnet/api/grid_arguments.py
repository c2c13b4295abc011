"""Converting the flat settings of one cell of `grid` to the arguments of `train`."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from typing import Any

from pacnet.agents.agent import Agent, load_agent
from pacnet.analysis.grid import Arguments
from pacnet.api.training import evolve
from pacnet.api.training_request import get_network_defaults
from pacnet.engine.arena import Arena
from pacnet.engine.rules import FIELDS
from pacnet.errors import PacnetError, check_choice, check_type
from pacnet.recordings.filter import FilterSettings
from pacnet.settings import BackpropSettings, EvolutionSettings, TuningSettings
from pacnet.training.result import Trained

_NETWORK_NAMES = ("hidden", "activation", "sensors")
#: The parameters of a training that the grid sets itself.
_RESERVED_NAMES = {"output", "resume", "checkpoint", "progress"}
_SETTINGS_CLASSES = {
    "evolution": EvolutionSettings,
    "filtering": FilterSettings,
    "tuning": TuningSettings,
}


class _FlatSettings:
    """Settings by name. Each is consumed once, by the first object that has a field of its name."""

    def __init__(self, values: Arguments) -> None:
        self._remaining = dict(values)
        self._known_names: set[str] = set()

    def pop_values(self, names: Iterable[str]) -> Arguments:
        """Remove and return the settings that have one of `names`."""
        names = list(names)
        self._known_names.update(names)
        return {name: self._remaining.pop(name) for name in names if name in self._remaining}

    def pop_fields(self, settings_class: Any) -> Arguments:
        """Remove and return the settings that are fields of the dataclass `settings_class`."""
        return self.pop_values(field.name for field in fields(settings_class))

    def reject_remaining(self) -> None:
        """Raise `PacnetError` if any setting was not consumed."""
        for name in self._remaining:
            check_choice("setting", name, sorted(self._known_names))


def _build_settings_object(name: str, arguments: Arguments, flat_settings: _FlatSettings) -> Any:
    """Return the argument `name`, or its default, with the fields that `flat_settings` has."""
    settings_class = _SETTINGS_CLASSES[name]
    base: Any = arguments.get(name, settings_class())
    check_type(name, base, settings_class)
    changes = flat_settings.pop_fields(settings_class)
    if settings_class is TuningSettings:
        backprop = changes.get("backprop", base.backprop)
        check_type("backprop", backprop, BackpropSettings)
        changes["backprop"] = replace(backprop, **flat_settings.pop_fields(BackpropSettings))
    return replace(base, **changes)


def _create_agent(architecture: Arguments, arguments: Arguments) -> Agent:
    """Create the initial agent from `hidden`, `activation` and `sensors` in `architecture`."""
    if arguments.get("agent"):
        first_name = next(iter(architecture))
        raise PacnetError(f"{first_name} is for a new network, not for a given agent")
    grow = arguments["evolution"].grow
    for name in ("hidden", "activation"):
        if grow and name in architecture:
            raise PacnetError(f"{name} does not go with grow, which adds its own ReLUs")
    finetunes = arguments.get("rounds") != 0
    agent_arguments = get_network_defaults(finetunes, grow) | architecture
    hidden = architecture.get("hidden", ())
    if not isinstance(hidden, Iterable):  # the width of one hidden layer, or 0 for none
        agent_arguments["hidden"] = [hidden] if hidden else []
    agent = Agent.new(**agent_arguments, seed=arguments["seed"])
    hidden_sizes = agent.network.sizes[1:-1]
    if "activation" in architecture and not hidden_sizes:
        raise PacnetError("activation is for hidden layers: add one with hidden")
    return agent


def build_cell_arguments(training: Callable[..., Trained], settings: Arguments) -> Arguments:
    """Nest the settings of one cell in the objects that `train` takes.

    Args:
        training: `evolve` or `train`, whose parameters decide which names are valid.
        settings: Arguments of `training`, fields of its settings classes or of the rules, and
            `hidden`, `activation` or `sensors`. It includes `seed`.

    Returns:
        Keyword arguments for `train`.

    Raises:
        PacnetError: If a name is unknown, or a value is invalid or conflicts with another.
    """
    flat_settings = _FlatSettings(settings)
    parameter_names = inspect.signature(training).parameters.keys() - _RESERVED_NAMES
    arguments = flat_settings.pop_values(parameter_names)
    if training is evolve:
        arguments["rounds"] = 0
    for name in _SETTINGS_CLASSES:
        if name in parameter_names:
            arguments[name] = _build_settings_object(name, arguments, flat_settings)
    architecture = flat_settings.pop_values(_NETWORK_NAMES)
    if architecture:
        arguments["agent"] = _create_agent(architecture, arguments)
    rule_changes = flat_settings.pop_values(FIELDS)
    if rule_changes:
        base = load_agent(arguments["agent"]).arena if arguments.get("agent") else Arena()
        arena = base.changed(arguments.get("level"), arguments.get("rules"), **rule_changes)
        arguments["level"] = arena.levels
        arguments["rules"] = arena.rules
    flat_settings.reject_remaining()
    return arguments
