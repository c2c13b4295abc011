"""The network panel's cards, explanations, sensor table and diagram."""

from dataclasses import replace

import numpy as np
import pygame
import pytest
from pygame.event import Event

from pacnet import Agent, Lookahead, Network
from pacnet.agents.agent import load_agent
from pacnet.engine.arena import Arena
from pacnet.game import Game
from pacnet.recordings.block import Block
from pacnet.recordings.recording import Recording
from pacnet.rendering import theme
from pacnet.rendering.renderer import to_rgb
from pacnet.sensors.registry import SENSORS
from pacnet.ui.playback import AgentFeed
from pacnet.ui.replay import ReplaySource
from pacnet.ui.viewer import Viewer
from pacnet.ui.widgets.diagram import Diagram
from pacnet.ui.widgets.value_view import compute_tile_values
from tests.helpers.fixtures import STORED_DIRECTORY

WINDOW_SIZE = 1280, 708  # on a screen of 1366 by 768
#: Its raw output is highest for the riskiest direction, but its score ignores that.
RISK_SEEKING_AGENT = Agent(
    Network([3, 1], weights=[1, -0.1, 5, 0]), ("pellet_way", "reverse", "risk")
)


def iterate_decisions(source, move_count=300):
    viewer = Viewer(source)
    surface = theme.create_surface(WINDOW_SIZE)
    for _ in range(move_count):
        if source.is_over:
            return
        viewer.panel.draw(surface, pygame.Rect(0, 0, 700, 600), source.agent, source)
        assert viewer.panel.decision.action == source.scene.action
        yield viewer.panel.decision
        source.step()


def has_highest_score(decision):
    return decision.scores[decision.action] == np.nanmax(decision.scores)


def collect_override_reasons(source):
    reasons = []
    for decision in iterate_decisions(source):
        assert has_highest_score(decision) != bool(decision.override_reason)
        if decision.override_reason:
            reasons.append(decision.override_reason)
    return reasons


def test_panel_shows_scores_instead_of_network_output():
    source = AgentFeed(RISK_SEEKING_AGENT, Arena())
    differing_count = 0
    for decision in iterate_decisions(source):
        legal = source.scene.game.get_legal_mask()[0]
        expected = decision.inputs[:, 0] - 0.1 * decision.inputs[:, 1]
        np.testing.assert_allclose(decision.scores[legal], expected[legal], atol=1e-6)
        assert has_highest_score(decision) or decision.override_reason.startswith("Certain death")
        differing_count += decision.inputs[:, 2].any()
    assert differing_count


def test_panel_explains_lookahead_override():
    reasons = collect_override_reasons(AgentFeed(Lookahead(RISK_SEEKING_AGENT), Arena()))
    assert {reason.split(":")[0] for reason in reasons} == {"Look-ahead"}


@pytest.mark.parametrize("lookahead", [False, True])
def test_panel_shows_values_that_select_move(lookahead):
    agent = load_agent(STORED_DIRECTORY / "agent-4-value.npz")
    source = AgentFeed(Lookahead(agent) if lookahead else agent, agent.arena)
    for decision in iterate_decisions(source, 5):
        values = agent.predict_values(Game(source.scene.game))
        assert has_highest_score(decision)
        assert np.array_equal(decision.scores, values, equal_nan=True) != lookahead


def test_heat_map_shows_best_value_of_each_tile():
    agent = load_agent(STORED_DIRECTORY / "agent-4-value.npz")
    game = Game(AgentFeed(agent, agent.arena).scene.game.copy_games())
    tile_values = compute_tile_values(agent.value_function, game.batch)
    game.place_pacman((3, 2), game.heading)
    assert tile_values[game.batch.maze.index[3, 2]] == np.nanmax(agent.predict_values(game))


def test_panel_explains_random_move():
    reasons = collect_override_reasons(AgentFeed(replace(load_agent("greedy"), whim=0.3), Arena()))
    assert {reason.split(":")[0] for reason in reasons} == {"Random move"}
    (decision,) = iterate_decisions(AgentFeed(load_agent("random"), Arena()), 1)
    assert decision.override_reason.startswith("Random move")


def test_panel_explains_recorded_move(recording):
    pellet_avoider = Agent(Network([1, 1], weights=[-1, 0]), ("pellet_way",))
    blocks = [Block.from_trajectories(recording.game(0))]
    source = ReplaySource(
        Recording.from_blocks(blocks, recording.arena, {}, pellet_avoider, RISK_SEEKING_AGENT)
    )
    assert source.agent.sensors == pellet_avoider.sensors  # the player, not the rollout agent
    reasons = collect_override_reasons(source)
    assert reasons and all(reason.startswith("Recorded move") for reason in reasons)


@pytest.mark.parametrize(("name", "is_inert"), [("crowd", True), ("risk", False)])
def test_panel_describes_hovered_sensor(name, is_inert):
    agent = Agent.new()
    viewer = Viewer(AgentFeed(agent, Arena()))
    surface = theme.create_surface(WINDOW_SIZE)
    viewer.draw(surface)
    panel = viewer.panel
    row = panel.diagram.table.rows[agent.sensors.index(name)].move(panel.diagram_rect.topleft)
    viewer.handle_event(Event(pygame.MOUSEMOTION, pos=row.center, buttons=(0, 0, 0)))
    viewer.draw(surface)
    assert panel.help_text.startswith(name) and panel.help_text.endswith(SENSORS[name].description)
    assert ("no effect" in panel.help_text) == is_inert


def test_sensor_table_pages_through_every_sensor_without_overlap():
    agent = load_agent("pretrained")
    viewer = Viewer(AgentFeed(agent, Arena()))
    surface = theme.create_surface((640, 480))
    viewer.draw(surface)
    listed_indices = []
    for _ in range(viewer.panel.diagram.table.page_count):
        rows = viewer.panel.diagram.table.rows
        listed_indices += rows
        for row in rows.values():
            assert row.height >= 14 and len(row.collidelistall(list(rows.values()))) == 1
        viewer.handle_event(Event(pygame.KEYDOWN, key=pygame.K_TAB, mod=0))
        viewer.draw(surface)
    assert listed_indices == list(range(len(agent.sensors)))


def test_diagram_draws_few_connections_of_dense_layer():
    agent = load_agent("pretrained")
    diagram = Diagram(agent, (700, 500))
    image = to_rgb(diagram.draw(agent.network.compute_activations(np.ones((4, 57))), [True] * 4, 0))
    left, right = (int(positions[0, 0]) for positions in diagram.positions[:2])
    is_covered = (image[30:, left + 12 : right - 12] != theme.CARD).any(axis=2)
    assert 0.01 < is_covered.mean() < 0.25
