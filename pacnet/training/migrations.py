"""Upgrades checkpoints of older formats, so that other modules see only the current one."""

import copy
from dataclasses import replace

import numpy as np

from pacnet.agents.agent import Agent
from pacnet.engine.rule_sets import FORMAT_1_PRICES
from pacnet.engine.rules import Prices, Rules
from pacnet.storage.archive import Archive, Header
from pacnet.training.config import TrainingSettings
from pacnet.training.state import TrainingState, Weights

_FORMAT_1_SENSOR_COUNT = 53
_FORMAT_1_DEFAULT_FILTER_MOVES = 24_000_000
_FORMAT_1_STAGE_NAMES = ("evolve", "finetune")
_FIRST_FORMAT_WITH_STEP_ROWS = 3
# Its generation rows hold projected game scores, unless the training had a custom fitness.
_FORMAT_WITH_PROJECTIONS = 3
_OPTIONAL_KEY_DEFAULTS: Header = {"kept": [], "reached": None, "fitness_name": "", "ending": None}


def upgrade_header(header: Header) -> Header:
    """Return a copy of a checkpoint's `header` that has the keys of the current format."""
    if header["format"] == 1:
        header = _upgrade_format_1_header(header)
    header = _OPTIONAL_KEY_DEFAULTS | header
    header["standing"] = {"low": -np.inf} | header["standing"]
    if header["format"] < _FIRST_FORMAT_WITH_STEP_ROWS:
        header["round_rows"] = []
    return header


def _upgrade_format_1_header(header: Header) -> Header:
    header = copy.deepcopy(header)
    settings = header["plan"]
    budget = dict(header["budget"])
    if settings["finetunes"]:
        budget["generations"] = header["generations"]
        budget["rounds"] = budget.pop("steps")
    else:
        budget["generations"] = budget.pop("steps")
    if settings["filter"]["moves"] == _FORMAT_1_DEFAULT_FILTER_MOVES:
        settings["filter"]["moves"] = None
    # A custom fitness shows only in that the validations played no game.
    has_custom_fitness = header["entries"] and not header["standing"]["length"]
    header["budget"] = budget
    header["fitness"] = [] if has_custom_fitness else None
    header["written"] = None
    header["standing"]["games"] = 0
    return header


def read_generation_rows(archive: Archive) -> list[list[float]]:
    """Return a checkpoint's rows of `GenerationEntry` values. Formats 1 and 2 have none."""
    header = archive.header
    if header["format"] < _FIRST_FORMAT_WITH_STEP_ROWS:
        return []
    rows: list[list[float]] = archive["generation_rows"].tolist()
    if header["format"] == _FORMAT_WITH_PROJECTIONS and header["fitness"] is None:
        return [[*row, 1] for row in rows]  # The last column is `projected`.
    return rows


def add_missing_weights(stored_weights: Weights, initial_weights: Weights) -> Weights:
    """Return `stored_weights` with the initial sensor ranges if, as in format 1, they lack any."""
    if "seen" in initial_weights and "seen" not in stored_weights:
        return stored_weights | {"seen": initial_weights["seen"]}
    return stored_weights


def apply_format_1_defaults(new_state: TrainingState, stored_state: TrainingState) -> TrainingState:
    """Return `new_state` with format 1's default sensors and prices, if `stored_state` has those.

    The call that created a checkpoint with the defaults of that time can then still resume it.
    """
    new_agent = new_state.initial_agents[0]
    stored_agent = stored_state.initial_agents[0]
    if stored_agent.sensors != new_agent.sensors[:_FORMAT_1_SENSOR_COUNT]:
        return new_state
    arena = new_agent.arena
    rules = arena.rules
    if rules.prices == Rules(rules.name).prices and rules.name in FORMAT_1_PRICES:
        rules = replace(rules, prices=Prices(*FORMAT_1_PRICES[rules.name]))
    if rules == stored_agent.arena.rules:
        arena = replace(arena, rules=rules)
    agent = Agent.new(sensors=stored_agent.sensors, seed=new_state.settings.seed)
    settings = replace(new_state.settings, arena=arena)
    return replace(new_state, settings=settings, initial_agents=(agent,))


def remove_default_value_learning(new_state: TrainingState) -> TrainingState:
    """Return `new_state` with policy iteration, which was the only default up to format 3."""
    if new_state.settings.reward is None:
        return new_state
    settings = replace(new_state.settings, reward=None, round_moves=TrainingSettings.round_moves)
    return replace(new_state, settings=settings)


def is_format_1_stage_result(agent: Agent, stage_index: int, seed: int) -> bool:
    """Whether a stage of the training with `seed` wrote `agent`, as far as its origin shows.

    Format 1 checkpoints do not record the agent files that their training wrote.
    """
    origin = agent.origin
    return (
        "step" in origin
        and origin.get("stage") == _FORMAT_1_STAGE_NAMES[stage_index]
        and origin.get("seed") == seed
    )
