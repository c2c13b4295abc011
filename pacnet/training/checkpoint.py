"""The checkpoint format: writing a `TrainingState`, reading it, and resuming from it.

The header keys and array names here are stored in users' files, and cannot be renamed.
"""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacnet.agents.agent import VALUE_ARRAY_SUFFIX, Agent
from pacnet.errors import PacnetError, check_number
from pacnet.nn.network import validate_weights
from pacnet.storage.archive import Archive, Header, save_archive
from pacnet.storage.atomic import PathLike
from pacnet.training import migrations
from pacnet.training.budget import Budget
from pacnet.training.config import TrainingSettings
from pacnet.training.metrics import GenerationEntry, RoundEntry, TrainingLog, ValidationEntry
from pacnet.training.snapshots import Snapshots, deserialize_snapshots, serialize_snapshots
from pacnet.training.stage_selection import get_current_stage
from pacnet.training.state import SavedAgent, TrainingState, ValidationStatus, Weights

# Any array that is not named here or after an agent's role is one of the stage's weights.
_METADATA_ARRAYS = ("header", "generation_rows", "kept")
_MAX_COUNT = 10**15
_MAX_SECONDS = 1e15


def write_checkpoint(state: TrainingState, path: PathLike) -> None:
    """Write `state` to `path` atomically."""
    log = state.log
    snapshot_headers, snapshot_weights = serialize_snapshots(
        state.snapshots, state.initial_agents[0]
    )
    header: Header = {
        "work": (log.played_moves, log.simulated_moves, log.seconds),
        "entries": log.entries,
        "round_rows": log.rounds,
        "plan": state.settings.to_json(),
        "budget": asdict(state.budget),
        "generations": state.generation_count,
        "steps": state.step_count,
        "standing": asdict(state.validation),
        "fitness": state.fitness_fingerprint,
        "written": state.saved_agents,
        "kept": snapshot_headers,
        "reached": state.reached_target,
        "fitness_name": state.fitness_name,
        "ending": state.final_entries,
    }
    arrays: dict[str, NDArray[Any]] = {
        **state.weights,
        "generation_rows": np.array(log.generations, np.float64),
        "kept": snapshot_weights,
    }
    agents_by_role = {
        "first": state.initial_agents[0],
        "champion": state.best_agent,
        "evolved": state.initial_agents[1] if state.stage_index else None,
        "teacher": state.teacher,
    }
    for role, agent in agents_by_role.items():
        header[role] = None
        if agent:
            header[role], agent_arrays = agent.serialize(role)
            arrays |= agent_arrays
    save_archive(path, "checkpoint", header, arrays)


def parse_checkpoint(archive: Archive) -> TrainingState:
    """Return the state in `archive`, without validating the stage's weights.

    Call this inside `archive.translate_read_errors()`, since a damaged header can raise anything.
    """
    header = migrations.upgrade_header(archive.header)
    agents = _parse_agents(header, archive)
    initial_agents = tuple(agents[role] for role in ("first", "evolved") if role in agents)
    weight_names = [
        name
        for name in archive
        if name.removesuffix(VALUE_ARRAY_SUFFIX) not in (*_METADATA_ARRAYS, *agents)
    ]
    return TrainingState(
        settings=TrainingSettings.from_json(header["plan"], agents["first"].arena),
        budget=Budget(**header["budget"]),
        initial_agents=initial_agents,
        step_counts=_parse_step_counts(header),
        weights={name: archive[name] for name in weight_names},
        best_agent=agents["champion"],
        validation=_parse_validation_status(header["standing"]),
        log=_parse_log(header, archive),
        snapshots=_parse_snapshots(header, archive, agents["first"]),
        teacher=agents.get("teacher"),
        fitness_fingerprint=_parse_fitness_fingerprint(header),
        fitness_name=str(header["fitness_name"]),
        saved_agents=_parse_saved_agents(header),
        reached_target=None if header["reached"] is None else float(header["reached"]),
        final_entries=_parse_final_entries(header),
    )


def _parse_agents(header: Header, archive: Archive) -> dict[str, Agent]:
    optional_roles = [role for role in ("evolved", "teacher") if header.get(role)]
    roles = ["champion", "first", *optional_roles]
    return {role: Agent.deserialize(header[role], archive, role) for role in roles}


def _parse_step_counts(header: Header) -> tuple[int, ...]:
    keys = ("generations", "steps") if header.get("evolved") else ("steps",)
    for key in keys:
        check_number(key, header[key], 0, _MAX_COUNT)
    return tuple(header[key] for key in keys)


def _parse_validation_status(section: Header) -> ValidationStatus:
    return ValidationStatus(
        score=float(section["score"]),
        games=int(section["games"]),
        next_due=int(section["next_due"]),
        low=float(section["low"]),
    )


def _parse_log(header: Header, archive: Archive) -> TrainingLog:
    played_moves, simulated_moves, seconds = header["work"]
    check_number("played_moves", played_moves, 0, _MAX_COUNT)
    check_number("simulated_moves", simulated_moves, 0, _MAX_COUNT)
    check_number("seconds", seconds, 0.0, _MAX_SECONDS)
    return TrainingLog(
        entries=tuple(ValidationEntry(*row) for row in header["entries"]),
        played_moves=played_moves,
        simulated_moves=simulated_moves,
        seconds=seconds,
        generations=tuple(map(_parse_generation, migrations.read_generation_rows(archive))),
        rounds=tuple(RoundEntry(*row) for row in header["round_rows"]),
    )


def _parse_generation(row: list[Any]) -> GenerationEntry:
    """Restore the integer columns of a row that was stored as floats."""
    entry = GenerationEntry(*row)
    return entry._replace(
        generation=int(entry.generation),
        simulated_moves=int(entry.simulated_moves),
        projected=int(entry.projected),
    )


def _parse_snapshots(header: Header, archive: Archive, initial_agent: Agent) -> Snapshots:
    if not header["kept"]:
        return {}
    return deserialize_snapshots(header["kept"], archive["kept"], initial_agent)


def _parse_fitness_fingerprint(header: Header) -> tuple[float, ...] | None:
    if header["fitness"] is None:
        return None
    return tuple(float(value) for value in header["fitness"])


def _parse_saved_agents(header: Header) -> tuple[SavedAgent, ...] | None:
    if header["written"] is None:
        return None
    # Rows of formats 2 and 3 end before the `is_provisional` flag.
    return tuple(
        SavedAgent(int(stage_index), str(suffix), str(digest), is_provisional=any(flags))
        for stage_index, suffix, digest, *flags in header["written"]
    )


def _parse_final_entries(header: Header) -> tuple[ValidationEntry, ...] | None:
    if header["ending"] is None:
        return None
    return tuple(ValidationEntry(*row) for row in header["ending"])


def _validate_stage_weights(state: TrainingState) -> Weights:
    """Return `state.weights`, after checking them against the shapes that the stage creates."""
    initial_weights = get_current_stage(state).init_weights(state.initial_agents[-1])
    stored_weights = migrations.add_missing_weights(state.weights, initial_weights)
    weights = {}
    for name, initial in initial_weights.items():
        stored = validate_weights(stored_weights[name], initial.shape[-1], initial.ndim)
        weights[name] = stored.reshape(initial.shape)
    return weights


def read_checkpoint(path: PathLike) -> TrainingState:
    """Return the state that the checkpoint at `path` stores.

    Raises:
        PacnetError: If the file is missing, damaged or not a checkpoint.
    """
    archive = Archive.open(path, "checkpoint")
    with archive.translate_read_errors():
        state = parse_checkpoint(archive)
        return replace(state, weights=_validate_stage_weights(state))


def resume_from_checkpoint(path: PathLike, budget: Budget, finetunes: bool) -> TrainingState:
    """Return the state from which a stored training continues.

    Args:
        path: The checkpoint.
        budget: New limits, which `Budget.merge_on_resume` combines with the stored ones.
        finetunes: True if `train` is resuming, and False if `evolve` is.

    Raises:
        PacnetError: If the checkpoint is the other command's, or has already exceeded `budget`.
    """
    state = read_checkpoint(path)
    if state.settings.finetunes != finetunes:
        command = "train" if state.settings.finetunes else "evolve"
        raise PacnetError(f"{path} is for `{command}` to resume")
    unchanged_generations = (None, state.generation_count, state.budget.generations)
    if state.stage_index and budget.generations not in unchanged_generations:
        raise PacnetError(f"evolution has already ended, at generation {state.generation_count}")
    used_amounts = {
        "moves": state.log.simulated_moves,
        "seconds": state.log.seconds,
        "generations": state.generation_count,
        "rounds": state.round_count,
    }
    budget = state.budget.merge_on_resume(budget, used_amounts, finetunes=finetunes)
    return replace(state, budget=budget, reached_target=None, final_entries=None)
