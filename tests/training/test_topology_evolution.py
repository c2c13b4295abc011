"""Topology evolution (`--grow`), and the display of its sparse agents."""

import json
from dataclasses import replace

import numpy as np
import pytest

import pacnet
from pacnet import Agent, EvolutionSettings, Network
from pacnet.nn.editing import count_connections, find_unused_inputs
from pacnet.rendering import theme
from pacnet.sensors.reader import read_sensors
from pacnet.training.topology_evolution import DIRECTION_INDEPENDENT_SENSORS
from pacnet.ui.widgets.diagram import Connection, Diagram, Neuron
from tests.helpers.fixtures import TWO_BOARD_RULES

pytestmark = pytest.mark.usefixtures("no_curve")

EMPTY_AGENT = Agent.new(sensors="basic", scale=0)
SPARSE_AGENT = Agent(
    Network([3, 2, 1], "relu", [0.5, 0, -2, 0, 0, 1, 0, 0.25, 1, -3, 0]),
    ("pellet", "crowd", "reverse"),
)
SMALL_GROWTH = EvolutionSettings(population=24, grow=True)


@pytest.fixture
def arena_arguments(yard):
    return {"level": yard, "rules": TWO_BOARD_RULES}


@pytest.fixture
def run_with_grow(cli, yard):
    def run_command(command, output, *options):
        arena_options = ("--level", yard, "--last-board", 2)
        network_options = ("--grow", "--sensors", "basic", "--population", 24)
        return cli(command, "-o", output, *arena_options, *network_options, *options)

    return run_command


def test_grown_agent_is_sparse_and_beats_random(run_with_grow, arena_arguments):
    run_with_grow("evolve", "a.npz", "--generations", 14)
    agent = pacnet.load_agent("a.npz")
    assert 0 < count_connections(agent.network) < len(EMPTY_AGENT.sensors) / 2
    assert set(agent.sensors) < set(EMPTY_AGENT.sensors)
    assert not find_unused_inputs(agent.network).any()
    random_score = pacnet.evaluate("random", 50, **arena_arguments).mean_score
    assert pacnet.evaluate(agent, 50, **arena_arguments).mean_score > 2 * random_score


def test_new_agent_starts_without_connections(run_with_grow, arena_arguments):
    run_with_grow("evolve", "a.npz", "--generations", 1)
    pacnet.evolve(generations=1, evolution=SMALL_GROWTH, checkpoint="b.npz", **arena_arguments)
    for checkpoint in ("a.checkpoint.npz", "b.npz"):
        with np.load(checkpoint) as file:
            assert not file["first"].any()


def test_resume_on_more_workers_equals_uninterrupted_run(cli, run_with_grow):
    run_with_grow("evolve", "expected.npz", "--generations", 10, "--workers", 1)
    run_with_grow("evolve", "resumed.npz", "--generations", 5, "--workers", 3)
    cli("evolve", "--resume", "resumed.npz", "--generations", 10)
    with (
        np.load("expected.checkpoint.npz") as expected,
        np.load("resumed.checkpoint.npz") as resumed,
    ):
        for name in ("genomes", "centre", "mean", "seen"):
            assert resumed[name].tolist() == expected[name].tolist()


def test_train_finetunes_grown_network(run_with_grow):
    run_with_grow("train", "run", "--generations", 5, "--rounds", 1, "--round-moves", 50_000)
    with np.load("run/checkpoint.npz") as file:
        weight_count = len(file["latest"])
    sensor_count = len(pacnet.load_agent("run/evolved.npz").sensors)
    assert weight_count == 32 * (sensor_count + 2) + 1


def test_growth_starts_from_given_connections(arena_arguments):
    settings = EvolutionSettings(population=8, mutation_size=1e-4, grow=True)
    for initial in (pacnet.load_agent("greedy"), SPARSE_AGENT):
        agent = pacnet.evolve(initial, generations=2, evolution=settings, **arena_arguments).agent
        assert agent.sensors == initial.sensors
        assert agent.network.sizes == initial.network.sizes
        assert agent.network.weights == pytest.approx(initial.network.weights, abs=0.01)


def test_growth_optimizes_custom_fitness(arena_arguments):
    def evolve_and_get_points(sign):
        def compute_fitness(start, end):
            return sign * (end.states["score"] - start.states["score"].astype(float))

        trained = pacnet.evolve(
            EMPTY_AGENT,
            generations=6,
            evolution=SMALL_GROWTH,
            fitness=compute_fitness,
            **arena_arguments,
        )
        return sign * trained.score

    assert evolve_and_get_points(sign=1) > 3 * evolve_and_get_points(sign=-1)


def test_direction_independent_sensors_are_equal_in_all_directions(recording):
    for trajectories in recording:
        games = trajectories.reconstruct_games(np.arange(len(trajectories)))
        values = read_sensors(games, DIRECTION_INDEPENDENT_SENSORS)
        values[~games.get_legal_mask()] = np.nan
        assert np.array_equal(np.nanmin(values, axis=1), np.nanmax(values, axis=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--grow --hidden 4", "--hidden does not go with --grow"),
        ("--grow --activation tanh", "--activation does not go with --grow"),
        ("--wire-cost 0.005", "--wire-cost is for --grow"),
        ("--grow --wire-cost 2", "wire cost must be"),
        ("--grow --resume a.npz", "--grow cannot change"),
    ],
)
def test_evolve_rejects_invalid_growth_options(cli, options, message):
    assert message in cli("evolve", *options.split(), status=1).err


def test_info_omits_unused_origin_settings(cli):
    replace(SPARSE_AGENT, origin={"seed": 0, "teaches": False, "teacher": None}).save("a.npz")
    assert "origin         seed 0" in cli("info", "a.npz").out.splitlines()
    assert json.loads(cli("info", "a.npz", "--json").out)["origin"]["teaches"] is False


def test_info_lists_connections_of_sparse_agent(cli):
    SPARSE_AGENT.save("a.npz")
    assert [line.split() for line in cli("info", "a.npz").out.splitlines()[-6:]] == [
        ["neuron", "1.0", "-2", "reverse"],
        ["+0.5", "pellet"],
        ["neuron", "1.1", "+1", "crowd", "(no", "effect)"],
        ["+0.25", "bias"],
        ["score", "-3", "neuron", "1.1"],
        ["+1", "neuron", "1.0"],
    ]
    description = json.loads(cli("info", "a.npz", "--json").out)
    assert description["wires"] == 5
    assert description["wiring"][0] == ["neuron 1.0", "reverse", -2]
    assert "wiring" not in pacnet.describe("pretrained")


@pytest.mark.parametrize(
    ("connection", "focus", "is_shown"),
    [
        (Connection(1, 0, 0), None, True),
        (Connection(1, 1, 2), None, False),
        (Connection(1, 1, 2), Neuron(1, 1), True),
    ],
)
def test_diagram_shows_zero_connection_only_at_focused_neuron(connection, focus, is_shown):
    diagram = Diagram(SPARSE_AGENT, (500, 300), focus)
    start, end = np.array(diagram.get_endpoints(connection))
    x, y = (0.8 * start + 0.2 * end).round().astype(int).tolist()
    activations = SPARSE_AGENT.network.compute_activations(np.zeros((4, 3)))
    surface = diagram.draw(activations, [True] * 4, 0)
    colors = [surface.get_at((x, y + offset))[:3] for offset in (-1, 0, 1)]
    is_drawn = np.abs(np.subtract(colors, theme.CARD)).max() > 4
    assert is_drawn == is_shown
    assert (diagram.find_connection((x, y)) == connection) == is_shown
