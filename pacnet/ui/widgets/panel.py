"""The network panel: each direction's score, above the diagram of the selected one."""

import numpy as np
import pygame
from pygame import Rect, Surface
from pygame.event import Event

from pacnet.agents.agent import Agent
from pacnet.engine.state import STOP
from pacnet.rendering import theme
from pacnet.rendering.scene import Scene
from pacnet.rendering.theme import draw_text
from pacnet.ui.decision import Decision, DecisionExplainer
from pacnet.ui.playback import PlaybackSource
from pacnet.ui.widgets.diagram import Diagram, Neuron
from pacnet.ui.widgets.neuron_help import describe_neuron
from pacnet.ui.widgets.value_view import render_value_view

_CARD_HEIGHT = 36
_LINE_HEIGHT = 20
_GAP = 6
_DEFAULT_EXPLANATION = "The network scores each legal direction. The highest score is the move."
_VALUE_EXPLANATION = "Expected discounted reward, in points, until a death or the board's end."
_LEGEND = (
    ("■ positive", theme.POSITIVE),
    ("■ negative", theme.NEGATIVE),
    ("brighter is larger", theme.GRAY),
    ("□ move made", theme.YELLOW),
)


class Panel:
    """Evaluates the network once for each move, and caches the diagram's image until the next.

    Attributes:
        decision: The scores of the move that was last drawn.
        diagram: The diagram that was last drawn, if any.
        diagram_rect: Its bounds in the window.
        help_text: The description of the neuron under the mouse or in focus, as last drawn.
        help_prompt: The text to show while `help_text` is empty.
    """

    decision: Decision

    def __init__(self) -> None:
        self.diagram: Diagram | None = None
        self.diagram_rect = Rect(0, 0, 0, 0)
        self.help_text = ""
        self.help_prompt = "Point at a sensor or a neuron to see what it means."
        self._scene: Scene | None = None
        self._explainer: DecisionExplainer | None = None
        self._mouse_position: tuple[int, int] | None = None
        self._page = 0
        self._shows_values = False

    def handle_event(self, event: Event) -> None:
        """Track the mouse, and show the next page of sensors on Tab."""
        if event.type == pygame.MOUSEMOTION:
            self._mouse_position = event.pos
        elif event.type == pygame.KEYDOWN and event.key == pygame.K_TAB:
            self._page += 1

    def to_diagram_point(self, point: tuple[int, int]) -> tuple[int, int]:
        """Convert `point` from the window's coordinates to the diagram's."""
        return point[0] - self.diagram_rect.x, point[1] - self.diagram_rect.y

    def draw(
        self,
        surface: Surface,
        area: Rect,
        agent: Agent,
        source: PlaybackSource,
        focus: Neuron | None = None,
    ) -> None:
        """Draw the cards, the diagram and the legend.

        Args:
            surface: The surface to draw on.
            area: The panel's bounds on `surface`.
            agent: The agent whose network is shown.
            source: The source of the current move.
            focus: The neuron whose connections alone are shown, if any.
        """
        top = area.y + _CARD_HEIGHT + _LINE_HEIGHT + _GAP
        self.diagram_rect = Rect(area.x, top, area.width, area.bottom - top - 2 * _LINE_HEIGHT)
        diagram = self.diagram
        layout = agent, self.diagram_rect.size, focus, self._page
        if diagram is None or (diagram.agent, diagram.size, diagram.focus, diagram.page) != layout:
            diagram = Diagram(agent, self.diagram_rect.size, focus, self._page)
            self.diagram = diagram
            self._scene = None
        if source.scene is not self._scene:
            self._evaluate_move(diagram, source)
        self._draw_cards(surface, area)
        surface.blit(self._diagram_image, self.diagram_rect)
        if not self._shows_values:
            self._draw_legend(surface, diagram)
            self._draw_help(surface, diagram)

    def _evaluate_move(self, diagram: Diagram, source: PlaybackSource) -> None:
        scene = source.scene
        self._scene = scene
        explainer = self._explainer
        setup = diagram.agent, scene.game.maze, source.lookahead
        if explainer is None or (explainer.agent, explainer.maze, explainer.lookahead) != setup:
            explainer = DecisionExplainer(diagram.agent, scene.game.maze, source.lookahead)
            self._explainer = explainer
        decision = explainer.explain_move(scene.game, scene.action, source.is_recorded)
        self.decision = decision
        self._shows_values = explainer.value_function is not None
        if explainer.value_function:
            size = self.diagram_rect.size
            self._diagram_image = render_value_view(explainer.value_function, scene.game, size)
            return
        self._direction = decision.best_action if decision.action == STOP else decision.action
        self._activations = diagram.agent.network.compute_activations(decision.inputs)
        legal = scene.game.get_legal_mask()[0].tolist()
        self._diagram_image = diagram.draw(self._activations, legal, self._direction)

    def _draw_cards(self, surface: Surface, area: Rect) -> None:
        width = (area.width + _GAP) / len(self.decision.scores)
        for direction, score in enumerate(self.decision.scores.tolist()):
            card = Rect(area.x + direction * width, area.y, width - _GAP, _CARD_HEIGHT)
            is_wall = np.isnan(score)
            color = theme.GRAY if is_wall else theme.WHITE
            pygame.draw.rect(surface, theme.CARD, card, border_radius=6)
            if direction == self.decision.action:
                color = theme.YELLOW
                pygame.draw.rect(surface, color, card, width=2, border_radius=6)
            position = card.x + 8, card.centery
            draw_text(surface, theme.ARROWS[direction], 22, color, bold=True, midleft=position)
            score_format = ",.0f" if self._shows_values else "+.2f"
            text = "wall" if is_wall else format(score, score_format)
            position = card.right - 8, card.centery
            draw_text(surface, text, 17, color, max_width=card.width - 42, midright=position)
        reason = self.decision.override_reason
        text = reason or (_VALUE_EXPLANATION if self._shows_values else _DEFAULT_EXPLANATION)
        color = theme.YELLOW if reason else theme.GRAY
        position = area.x + 2, area.y + _CARD_HEIGHT + _GAP
        draw_text(surface, text, 13, color, max_width=area.width, topleft=position)

    def _draw_legend(self, surface: Surface, diagram: Diagram) -> None:
        line_meaning = "connections" if diagram.focus else "largest weight × input"
        x = self.diagram_rect.x + 2
        y = self.diagram_rect.bottom + 4
        for text, color in (*_LEGEND, (f"bright lines: {line_meaning}", theme.GRAY)):
            if x + theme.render_text(text, 12).get_width() <= self.diagram_rect.right:
                x = draw_text(surface, text, 12, color, topleft=(x, y)).right + 14

    def _draw_help(self, surface: Surface, diagram: Diagram) -> None:
        bounds = self.diagram_rect
        neuron = diagram.focus
        if self._mouse_position and bounds.collidepoint(self._mouse_position):
            neuron = diagram.find_neuron(self.to_diagram_point(self._mouse_position)) or neuron
        self.help_text = ""
        if neuron:
            value = float(self._activations[neuron.layer][self._direction, neuron.neuron_index])
            self.help_text = describe_neuron(diagram, neuron, value)
            if neuron.layer == 0 and neuron.neuron_index in diagram.table.rows:
                row = diagram.table.rows[neuron.neuron_index]
                pygame.draw.rect(surface, theme.WHITE, row.move(bounds.topleft), width=1)
        position = bounds.x + 2, bounds.bottom + _LINE_HEIGHT + 3
        text = self.help_text or self.help_prompt
        draw_text(surface, text, 13, max_width=bounds.width, topleft=position)
