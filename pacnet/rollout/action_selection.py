"""Action selection inside a kernel: the network's scores, random moves and the risk search."""

from typing import NamedTuple

import numpy as np

from pacnet.engine.maze_dtypes import MASK_DIRECTIONS, MASK_SIZE, PROBABILITY_SCALE, DistanceTables
from pacnet.engine.rng import draw_random_bits, sample_direction
from pacnet.engine.state import Flags, Record
from pacnet.kernels.jit import inline, to_int64
from pacnet.kernels.simd import (
    VECTOR_WIDTH,
    allocate_aligned,
    load,
    maximum,
    minimum,
    pad_to_vector_width,
    store,
)
from pacnet.nn.arrays import Float32Array
from pacnet.nn.forward import run_forward_pass
from pacnet.nn.layout import LayerTable
from pacnet.rollout.action_values import ValueWorkspace, compute_action_values
from pacnet.rollout.policy_spec import PolicySpec
from pacnet.rollout.sensor_ranges import create_empty_ranges
from pacnet.sensors.reader import SensorWorkspace, read_sensors_without_risk
from pacnet.sensors.risk import compute_risk, compute_risk_tolerance_factor, scale_risk

#: A risk of at least this is a certain death.
CERTAIN_RISK = 1 - 1e-6
#: The look-ahead accepts the network's move if its risk exceeds the minimum by at most this.
LOOKAHEAD_TOLERANCE = 0.002
#: The same for a value function in real time, which learns rare deaths too slowly.
VALUE_TOLERANCE = 0.02

EXPLORATION_STREAM = 14  # It must differ from the stream ids in `engine.rng`.
_UNKNOWN_RISK = -1
_VISITED_SCORE = -3e38
# Past this fraction of the stall limit a certain death is allowed while another life remains,
# because it resets the ghosts, whereas a stall ends the game.
_IMMINENT_STALL_FRACTION = 0.8


class PackedPolicy(NamedTuple):
    """A `PolicySpec` in the form that kernels take, with one thread's scratch space."""

    layers: LayerTable
    weights: Float32Array  # [genome, packed weight]
    activations: Float32Array  # [legal direction, neuron]; the first columns are the sensors
    candidates: Float32Array  # [score or risk, legal direction]
    sensor_ranges: Float32Array  # of the inputs so far; no columns unless there are genomes
    epsilon: int  # the probability of a random move, out of `PROBABILITY_SCALE`
    tolerance: float  # the extra risk that a move may have, or 0 for any short of a certain death


def pack_policy(spec: PolicySpec, genomes: Float32Array | None, tolerance: float) -> PackedPolicy:
    """Pack `spec` with its own weights, or with each row of `genomes` as its weights."""
    layout = spec.network.layout
    if genomes is None:
        genomes = spec.network.weights[None]
        range_width = 0
    else:
        range_width = pad_to_vector_width(len(spec.sensors))
    sensor_ranges = allocate_aligned((2, range_width), np.float32)
    sensor_ranges[:] = create_empty_ranges(range_width)
    return PackedPolicy(
        layers=layout.layers,
        weights=layout.pack_weights(genomes),
        activations=layout.allocate_activations(),
        candidates=allocate_aligned((2, 4), np.float32),
        sensor_ranges=sensor_ranges,
        epsilon=round(spec.whim * PROBABILITY_SCALE),
        tolerance=tolerance,
    )


def must_avoid_certain_death(maze: Record, game: Record) -> bool:
    """Return whether a certain death is rejected: always, except to prevent an imminent stall."""
    return bool(game.lives == 1 or game.hunger < _IMMINENT_STALL_FRACTION * maze.stall_normalizer)


_must_avoid_certain_death_in_kernel = inline(must_avoid_certain_death)


@inline
def _update_sensor_ranges(policy: PackedPolicy, row_count: int) -> None:
    ranges = policy.sensor_ranges
    width = ranges.shape[1]
    for row in range(row_count):
        for start in range(0, width, VECTOR_WIDTH):
            values = load(policy.activations, row * policy.activations.shape[1] + start)
            store(ranges, start, minimum(load(ranges, start), values))
            store(ranges, width + start, maximum(load(ranges, width + start), values))


@inline
def _find_argmax(scores: Float32Array, count: int) -> int:
    """Return the index of the first maximum of `scores[:count]`."""
    best = 0
    for index in range(1, count):
        best = index if scores[index] > scores[best] else best
    return best


@inline
def select_action(
    maze: Record,
    tables: DistanceTables,
    workspace: SensorWorkspace,
    policy: PackedPolicy,
    value_workspace: ValueWorkspace | None,
    genome_index: int,
    game: Record,
    pellets: Flags,
) -> tuple[int, float]:
    """Return the action and its risk. The risk is 0 if it was not computed.

    The `risk` sensor can only lower a score, so it is evaluated lazily: for the direction with the
    highest score, and for another only if that one then no longer has the highest.

    Directions are visited in order of score, for as long as the selected one has more risk than
    the policy tolerates. With no tolerance, only a certain death makes the loop continue.

    With a `value_workspace`, the scores are its action values, and no sensor is read. Numba
    compiles the two cases separately.
    """
    exits = maze.tiles[game.tile].exits
    exit_count = MASK_SIZE[exits]
    random_bits = draw_random_bits(game, EXPLORATION_STREAM, game.moves) if policy.epsilon else 0
    is_random_move = (random_bits & (PROBABILITY_SCALE - 1)) < policy.epsilon
    action = to_int64(sample_direction(exits, random_bits))
    if exit_count == 0 or (is_random_move and not policy.tolerance):
        return action, 0.0

    # Score each direction as if it had no risk.
    activations = policy.activations
    output_column = policy.layers[-1].output_offset
    scores = policy.candidates[0]
    risks = policy.candidates[1]
    if value_workspace is None:
        read_sensors_without_risk(maze, tables, workspace, game, pellets, activations)
        run_forward_pass(policy.layers, policy.weights[genome_index], activations, exit_count)
        for row in range(exit_count):
            scores[row] = activations[row, output_column]
    else:
        source = compute_action_values(maze, value_workspace, game, pellets)
        for row in range(exit_count):
            scores[row] = value_workspace.values[source, row]
    has_risk_sensor = workspace.risk_column >= 0 and not is_random_move
    uses_risk_sensor = has_risk_sensor and value_workspace is None
    for row in range(exit_count):
        if is_random_move:
            scores[row] = MASK_DIRECTIONS[exits, row] == action
        risks[row] = _UNKNOWN_RISK if has_risk_sensor or policy.tolerance else 0

    tolerance = policy.tolerance * compute_risk_tolerance_factor(maze, game)
    avoids_certain_death = _must_avoid_certain_death_in_kernel(maze, game)
    action_risk = np.inf
    unvisited_count = exit_count
    while unvisited_count and action_risk > tolerance:
        best = _find_argmax(scores, exit_count)
        direction = to_int64(MASK_DIRECTIONS[exits, best])
        if risks[best] == _UNKNOWN_RISK:
            risk = compute_risk(maze, tables, workspace.search[0], game, pellets, direction)
            risks[best] = risk
            if uses_risk_sensor and risk:
                activations[best, workspace.risk_column] = scale_risk(maze, game, risk)
                run_forward_pass(
                    policy.layers, policy.weights[genome_index], activations, exit_count
                )
                scores[best] = min(scores[best], activations[best, output_column])
            continue
        if risks[best] < action_risk - tolerance:
            action = direction
            action_risk = risks[best]
        scores[best] = _VISITED_SCORE
        unvisited_count -= 1
        if not (policy.tolerance > 0 or (avoids_certain_death and action_risk >= CERTAIN_RISK)):
            break
    _update_sensor_ranges(policy, exit_count)
    return action, action_risk
