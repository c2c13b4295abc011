"""Descriptions of agents, recordings, checkpoints and levels, as `pacnet info` prints them."""

import os
import zipfile
from pathlib import Path
from typing import Any

from pacnet.agents.agent import BUILT_IN_AGENTS, Agent, load_agent
from pacnet.agents.inert_sensors import find_inert_sensors
from pacnet.engine.arena import Arena, resolve_level
from pacnet.engine.level import PELLETS, POWER, Level
from pacnet.errors import check_type
from pacnet.evaluation.evaluate import format_arena
from pacnet.formatting import format_count
from pacnet.nn.editing import count_connections
from pacnet.recordings.recording import Recording
from pacnet.recordings.trajectories import FilterLabel
from pacnet.sensors.selection import AFTERSTATE
from pacnet.stats import compute_confidence_interval
from pacnet.storage.archive import Archive
from pacnet.storage.atomic import PathLike
from pacnet.storage.runs import EVOLVED, FINETUNED
from pacnet.training.agent_source import TrainingResult, unwrap_agent
from pacnet.training.checkpoint import parse_checkpoint

#: A JSON object that describes a file or a built-in.
type Description = dict[str, Any]

_MAX_LISTED_CONNECTIONS = 50


def _format_scores(scores: list[int]) -> str:
    interval = compute_confidence_interval(scores)
    if interval is None:
        return f"score {scores[0]:,}"
    if len(set(scores)) == 1:
        return f"score {scores[0]:,} in each"
    low, high = interval
    return f"mean score {(low + high) / 2:,.0f} (95%: {low:,.0f} to {high:,.0f})"


def format_recording_summary(recording: Recording) -> str:
    """Return one sentence with the games, level, rules, moves and score of `recording`."""
    games = format_count(len(recording.scores), "game")
    arena = format_arena(recording.arena, recording.origin.get("board", 1))
    return f"{games} of {arena}: {recording.moves:,} moves, {_format_scores(recording.scores)}."


def _describe_arena(arena: Arena) -> Description:
    return {
        "level": arena.name,
        "rules": arena.rules.name,
        "changed_rules": arena.rules.get_changes(),
    }


def _describe_level(level: Level) -> Description:
    return {
        "kind": "level",
        "rows": level.shape[0],
        "columns": level.shape[1],
        "pellets": len(level.find_positions(PELLETS)),
        "power_pellets": len(level.find_positions(POWER)),
        "ghosts": len(level.get_ghost_starts()),
    }


def _list_connections(agent: Agent) -> list[tuple[str, str, float]]:
    """Return (neuron, source, weight) for each nonzero weight: by magnitude, and the bias last."""
    matrices = agent.network.get_layer_matrices()
    source_names = list(agent.sensors)
    connections = []
    for layer, matrix in enumerate(matrices, 1):
        if layer == len(matrices):
            neuron_names = ["score"]
        else:
            neuron_names = [f"neuron {layer}.{index}" for index in range(len(matrix))]
        for neuron_name, (*weights, bias) in zip(neuron_names, matrix.tolist(), strict=True):
            inputs = sorted(zip(source_names, weights, strict=True), key=lambda pair: -abs(pair[1]))
            inputs.append(("bias", bias))
            connections += [(neuron_name, source, weight) for source, weight in inputs if weight]
        source_names = neuron_names
    return connections


def _describe_agent(agent: Agent) -> Description:
    connection_count = count_connections(agent.network)
    description = {
        "kind": "agent",
        "layers": list(agent.network.sizes),
        "activations": list(agent.network.activations),
        "sensors": list(agent.sensors),
        "inert_sensors": list(find_inert_sensors(agent)),
        "weights": len(agent.network.weights),
        "wires": connection_count,
        **_describe_arena(agent.arena),
        "origin": agent.origin,
    }
    if agent.value_function:
        description["value_layers"] = list(agent.value_function.network.sizes)
    if agent.is_value_only:
        # Its sensor network is only a placeholder.
        description |= {"sensors": [AFTERSTATE], "inert_sensors": []}
        for name in ("layers", "activations", "weights", "wires"):
            del description[name]
    elif connection_count <= _MAX_LISTED_CONNECTIONS:
        description["wiring"] = _list_connections(agent)
    return description


def describe_recording(recording: Recording) -> Description:
    """Return the sizes, filter results, mean score and arena of `recording`."""
    label_counts = recording.count_labels()
    dropped_counts = {
        label.display_name: count
        for label, count in label_counts.items()
        if label > FilterLabel.BLUNDER and count  # The labels after BLUNDER drop a move.
    }
    return {
        "kind": "recording",
        "games": recording.games,
        "moves": recording.moves,
        "kept": recording.kept,
        "unjudged": recording.unjudged,
        "corrected": label_counts[FilterLabel.BLUNDER],
        "dropped": dropped_counts,
        "mean_score": sum(recording.scores) / recording.games,
        "ci95": list(compute_confidence_interval(recording.scores) or (None, None)),
        **_describe_arena(recording.arena),
        "origin": recording.origin,
    }


def _describe_checkpoint(archive: Archive) -> Description:
    with archive.translate_read_errors():
        state = parse_checkpoint(archive)
    # A last round that the budget truncated counts, although resuming would repeat it.
    final_entries = state.final_entries or ()
    stage_name = "finetune" if state.stage_index else "evolve"
    final_steps = [entry.step for entry in final_entries if entry.stage == stage_name]
    return {
        "kind": "checkpoint",
        "stage": stage_name,
        "step": max([state.step_count, *final_steps]),
        "moves": final_entries[-1].simulated_moves if final_entries else state.log.simulated_moves,
        **_describe_arena(state.settings.arena),
    }


def describe(source: PathLike | Agent | TrainingResult) -> Description:
    """Describe an agent, a recording, a checkpoint or a level.

    Args:
        source: A built-in name, a path, an agent or a training's result. A file is read as a level
            unless it is a ZIP archive or is named `.npz`.

    Returns:
        What `pacnet info --json` prints.

    Raises:
        PacnetError: If `source` has another type, or cannot be read.
    """
    source = unwrap_agent(source)
    check_type("source", source, str | os.PathLike | Agent)
    if isinstance(source, Agent):
        return _describe_agent(source)
    path = Path(source)
    is_run_directory = any((path / f"{stem}.npz").exists() for stem in (EVOLVED, FINETUNED))
    if source in BUILT_IN_AGENTS or is_run_directory:
        return _describe_agent(load_agent(source))
    if not (path.suffix.lower() == ".npz" or zipfile.is_zipfile(path)):
        level = resolve_level(source if isinstance(source, str) else path)
        assert level is not None  # Only "random" gives None, and that names a built-in agent.
        return _describe_level(level)
    archive = Archive.open(path)
    if archive.kind == "agent":
        return _describe_agent(load_agent(path))
    if archive.kind == "recording":
        recording = Recording(archive)
        recording.check_integrity()
        return describe_recording(recording)
    return _describe_checkpoint(archive)
