"""Snapshots: the agents of selected generations, which a training keeps for later playback."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pacnet.agents.agent import Agent
from pacnet.errors import check_number
from pacnet.nn.arrays import Float32Array
from pacnet.nn.network import Network
from pacnet.storage.archive import Header

#: Agents by generation.
type Snapshots = dict[int, Agent]

_MAX_SMALL_NETWORK_WEIGHTS = 3_000
_MAX_MEDIUM_NETWORK_WEIGHTS = 30_000
_SMALL_NETWORK_SIGNIFICANT_DIGITS = 2
_MIN_RANGE_LENGTH = 4  # A shorter arithmetic sequence is listed number by number.


def is_snapshot_generation(generation: int, weight_count: int) -> bool:
    """Whether to keep a generation's agent. The larger the network, the fewer are kept.

    A small network keeps the generations with two significant digits, a medium one those with one,
    and a large one 1, 2, 5, 10, 20, 50 and so on.
    """
    significant_digits = str(generation).rstrip("0")
    if weight_count <= _MAX_SMALL_NETWORK_WEIGHTS:
        return len(significant_digits) <= _SMALL_NETWORK_SIGNIFICANT_DIGITS
    if weight_count <= _MAX_MEDIUM_NETWORK_WEIGHTS:
        return len(significant_digits) <= 1
    return significant_digits in ("1", "2", "5")


def serialize_snapshots(
    snapshots: Snapshots, initial_agent: Agent
) -> tuple[list[Header], Float32Array]:
    """Return a header for each snapshot, and all their weights concatenated.

    A header names the sensors only if they differ from those of `initial_agent`.
    """
    headers = []
    weights = [np.empty(0, np.float32)]
    for generation, agent in snapshots.items():
        header: Header = {
            "generation": generation,
            "layers": agent.network.sizes,
            "activations": agent.network.activations,
        }
        if agent.sensors != initial_agent.sensors:
            header["sensors"] = agent.sensors
        headers.append(header)
        weights.append(agent.network.weights)
    return headers, np.concatenate(weights)


def deserialize_snapshots(
    headers: list[Header], weights: Float32Array, initial_agent: Agent
) -> Snapshots:
    """Rebuild the snapshots from the result of `serialize_snapshots`."""
    snapshots = {}
    offset = 0
    for header in headers:
        generation = header["generation"]
        check_number("a snapshot's generation", generation, 1, 10**15)
        network = Network(header["layers"], header["activations"])
        end = offset + len(network.weights)
        snapshots[generation] = replace(
            initial_agent,
            value_function=None,
            network=network.with_weights(weights[offset:end]),
            sensors=tuple(header.get("sensors", initial_agent.sensors)),
        )
        offset = end
    return snapshots


def _count_evenly_spaced(numbers: list[int]) -> int:
    """Return the length of the arithmetic sequence with which `numbers` starts."""
    count = 1
    while count < len(numbers) and numbers[count] - numbers[count - 1] == numbers[1] - numbers[0]:
        count += 1
    return count


def format_generation_ranges(generations: Iterable[int]) -> str:
    """Format `generations` as ranges, such as "0 to 100, 110 to 250 in steps of 10, 257"."""
    remaining = sorted(generations)
    parts = []
    while remaining:
        count = _count_evenly_spaced(remaining)
        if count < _MIN_RANGE_LENGTH:
            parts.append(str(remaining.pop(0)))
            continue
        text = f"{remaining[0]} to {remaining[count - 1]}"
        stride = remaining[1] - remaining[0]
        if stride > 1:
            text += f" in steps of {stride}"
        parts.append(text)
        remaining = remaining[count:]
    return ", ".join(parts)
