"""The selection in the editor's diagram, and the input that changes the selected weight."""

import pygame
from pygame import Surface
from pygame.event import Event

from pacnet.agents.agent import Agent
from pacnet.errors import PacnetError
from pacnet.rendering import theme
from pacnet.rendering.theme import Color, Point
from pacnet.ui.edit_session import EditSession
from pacnet.ui.widgets.diagram import Connection, Diagram, Neuron

_WEIGHT_STEP = 0.1  # for one arrow key press or wheel click
_NUMBER_CHARACTERS = set("0123456789.-")


def _format_neuron(agent: Agent, neuron: Neuron) -> str:
    if neuron.layer == 0:
        return agent.sensors[neuron.neuron_index]
    if neuron.layer == len(agent.network.sizes) - 1:
        return "the output"
    return f"neuron {neuron.neuron_index} of layer {neuron.layer}"


def _get_weight(agent: Agent, connection: Connection) -> float:
    matrix = agent.network.get_layer_matrices()[connection.layer - 1]
    return float(matrix[connection.neuron_index, connection.source_index])


def _is_bias(agent: Agent, connection: Connection) -> bool:
    return connection.source_index == agent.network.sizes[connection.layer - 1]


def describe_connection(agent: Agent, connection: Connection) -> str:
    """Return the endpoints and the weight of a `connection` of `agent`."""
    weight = _get_weight(agent, connection)
    target_name = _format_neuron(agent, Neuron(connection.layer, connection.neuron_index))
    if _is_bias(agent, connection):
        return f"bias of {target_name}: {weight:+.3f}"
    source_name = _format_neuron(agent, Neuron(connection.layer - 1, connection.source_index))
    return f"{source_name} → {target_name}: {weight:+.3f}"


class Selection:
    """What is selected in the diagram.

    Attributes:
        neuron: The neuron whose connections alone are shown, if any.
        connection: The weight that input changes, if any. It is the neuron's bias at first.
    """

    def __init__(self, session: EditSession) -> None:
        self._session = session
        self.clear()

    def clear(self) -> None:
        """Select nothing, and discard any typed text."""
        self.neuron: Neuron | None = None
        self.connection: Connection | None = None
        self._typed_text = ""

    def select_neuron(self, neuron: Neuron) -> None:
        """Select `neuron`, and its bias unless it is a sensor."""
        self.clear()
        self.neuron = neuron
        if neuron.layer > 0:
            bias_index = self._session.agent.network.sizes[neuron.layer - 1]
            self.connection = Connection(neuron.layer, neuron.neuron_index, bias_index)

    def handle_click(self, diagram: Diagram, point: Point) -> None:
        """Select what is at `point` of `diagram`, which may be nothing."""
        if neuron := diagram.find_neuron(point):
            self.select_neuron(neuron)
        elif connection := diagram.find_connection(point):
            self.connection = connection
            self._typed_text = ""
        else:
            self.clear()

    def handle_event(self, event: Event) -> bool:
        """Edit the selected weight by key or wheel, and return whether `event` was consumed."""
        if not self.connection or event.type not in (pygame.KEYDOWN, pygame.MOUSEWHEEL):
            return False
        weight = _get_weight(self._session.agent, self.connection)
        if event.type == pygame.MOUSEWHEEL:
            self._set_weight(weight + _WEIGHT_STEP * event.y)
        elif event.key == pygame.K_UP:
            self._set_weight(weight + _WEIGHT_STEP)
        elif event.key == pygame.K_DOWN:
            self._set_weight(weight - _WEIGHT_STEP)
        elif event.key == pygame.K_BACKSPACE:
            self._typed_text = self._typed_text[:-1]
        elif event.key in (pygame.K_RETURN, pygame.K_KP_ENTER):
            self.commit_typed_value()
        elif event.unicode in _NUMBER_CHARACTERS:
            self._typed_text += event.unicode
        else:
            return False
        return True

    def commit_typed_value(self) -> None:
        """Set the selected weight to the typed value, if there is one."""
        text = self._typed_text
        if not text:
            return
        self._typed_text = ""
        try:
            value = float(text)
        except ValueError:
            raise PacnetError(f"{text!r} is not a number") from None
        self._set_weight(value)

    def _set_weight(self, value: float) -> None:
        self._typed_text = ""
        if self.connection and value != _get_weight(self._session.agent, self.connection):
            layer, neuron_index, source_index = self.connection
            self._session.edit_network("set_weight", layer, neuron_index, source_index, value)

    def format_caption(self) -> str:
        """Return a line that describes the selection and the input that it accepts."""
        agent = self._session.agent
        if self.connection:
            prompt = "type a value, or scroll"
            if self._typed_text:
                prompt = f"new value: {self._typed_text}_"
            return f"{describe_connection(agent, self.connection)}   ({prompt})"
        if self.neuron:
            return f"{_format_neuron(agent, self.neuron)}: click one of its connections"
        return "Click a neuron or a sensor to show its connections, and a connection to edit it."

    def draw(self, surface: Surface, diagram: Diagram, mouse_position: Point) -> None:
        """Highlight the selection, and label the connection at `mouse_position`.

        `surface` and `mouse_position` are in the coordinates of `diagram`.
        """
        hovered = None
        if not diagram.find_neuron(mouse_position):
            hovered = diagram.find_connection(mouse_position)
        if hovered:
            _highlight_connection(surface, diagram, hovered, theme.WHITE)
        if self.connection and not _is_bias(diagram.agent, self.connection):
            _highlight_connection(surface, diagram, self.connection, theme.YELLOW)
        if self.neuron:
            center = diagram.positions[self.neuron.layer][self.neuron.neuron_index].tolist()
            pygame.draw.circle(surface, theme.YELLOW, center, radius=13, width=2)
        if hovered:
            _draw_tooltip(surface, describe_connection(diagram.agent, hovered), mouse_position)


def _highlight_connection(
    surface: Surface, diagram: Diagram, connection: Connection, color: Color
) -> None:
    start, end = diagram.get_endpoints(connection)
    pygame.draw.line(surface, color, start, end, width=2)
    if connection.layer == 1 and connection.source_index in diagram.table.rows:
        row = diagram.table.rows[connection.source_index]
        pygame.draw.rect(surface, color, row, width=1)
        pygame.draw.line(surface, color, row.midright, start)


def _draw_tooltip(surface: Surface, text: str, mouse_position: Point) -> None:
    x, y = mouse_position
    image = theme.render_text(text, 13)
    box = image.get_rect(midbottom=(x, y - 14)).inflate(12, 6)
    box.clamp_ip(surface.get_rect())
    pygame.draw.rect(surface, theme.BORDER, box, border_radius=4)
    surface.blit(image, image.get_rect(center=box.center))
