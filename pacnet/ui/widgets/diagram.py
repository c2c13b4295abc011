"""The diagram of an agent's network: its layout, connections and activations."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame import Rect, Surface

from pacnet.agents.agent import Agent
from pacnet.agents.inert_sensors import find_inert_sensors
from pacnet.nn.arrays import Float32Array
from pacnet.rendering import sprites, theme
from pacnet.rendering.theme import Point, draw_text
from pacnet.sensors.planes import CELLS
from pacnet.ui.widgets.raw_view import RawView
from pacnet.ui.widgets.sensor_table import HEADER_HEIGHT, MIN_ROW_HEIGHT, SensorTable

# Lengths in pixels.
_TITLE_HEIGHT = 26
_MARGIN = 8
_OUTPUT_MARGIN = 34  # from the output neuron to the right edge
_MAX_NEURON_PITCH = 44
_MIN_NEURON_SIZE = 3
_MAX_NEURON_SIZE = 22
_NEURON_CLICK_TOLERANCE = 3
_CONNECTION_CLICK_TOLERANCE = 5

# Numbers of connections into one layer.
_MAX_DRAWN_CONNECTIONS = 3200  # The weakest are left out.
_MAX_SPARSE_CONNECTIONS = 100  # A layer with more shows only its largest contributions.
_CONTRIBUTION_COUNT = 8

_SHADE_COUNT = 8  # brightness levels of a neuron, for each sign
_SUPERSAMPLING_FACTOR = 2
_WEIGHT_SCALE_QUANTILE = 0.998  # below 1, so that one outlier cannot dim all other connections
_MAX_BIAS_RATIO = 4  # of a neuron's bias to the sum of its absolute weights


class Neuron(NamedTuple):
    """A neuron, or a sensor if `layer` is 0."""

    layer: int
    neuron_index: int


class Connection(NamedTuple):
    """A weight into a neuron. The `source_index` after the previous layer's last is the bias."""

    layer: int
    neuron_index: int
    source_index: int


@lru_cache(maxsize=512)
def _render_neuron(size: int, shade: float) -> Surface:
    return sprites.render_disc(size, theme.get_signed_color(shade / _SHADE_COUNT), theme.GRAY)


class Diagram:
    """Draws a network. Blue is positive, orange is negative, and brighter is larger.

    Args:
        agent: The agent whose network is shown.
        size: The diagram's width and height in pixels.
        focus: The neuron whose connections alone are shown, if any.
        page: The page of the sensor table.

    Attributes:
        is_inert: By sensor index, whether the sensor cannot affect a move.
        positions: By layer, the (x, y) of each neuron.
        table: The table of the sensors that are not raw cells.
    """

    def __init__(
        self, agent: Agent, size: tuple[int, int], focus: Neuron | None = None, page: int = 0
    ) -> None:
        self.agent = agent
        self.size = size
        self.focus = focus
        self.page = page
        self.is_inert = np.isin(agent.sensors, find_inert_sensors(agent))
        matrices = agent.network.get_layer_matrices()
        self._weights = [matrix[:, :-1] for matrix in matrices]
        # A neuron whose activation is mostly its bias, such as a skip neuron of a grown network,
        # would dim the rest of its layer, so it does not count toward the layer's color scale.
        self._sets_color_scale = [
            matrix[:, -1] <= _MAX_BIAS_RATIO * np.abs(matrix[:, :-1]).sum(axis=1)
            for matrix in matrices
        ]
        width, height = size
        content_height = height - _TITLE_HEIGHT - _MARGIN
        self._lay_out_sensors(Rect(_MARGIN, _TITLE_HEIGHT, width * 3 // 5, content_height))
        self._lay_out_neurons(content_height)
        self._background = self._render_connections()
        self._draw_labels(self._background)
        self._frame = theme.create_surface(size)

    def _lay_out_sensors(self, area: Rect) -> None:
        """Put the raw cells in a `RawView`, and all other sensors in the table below it."""
        sensors = self.agent.sensors
        indices = list(range(len(sensors)))
        self._raw_view = None
        if self.agent.uses_raw_sensors:
            indices = [index for index in indices if sensors[index] not in CELLS]
            table_height = min(HEADER_HEIGHT + MIN_ROW_HEIGHT * len(indices), area.height // 2)
            raw_view_size = 0.45 * self.size[0], area.height - table_height - _MARGIN
            self._raw_view = RawView(sensors, Rect(area.topleft, raw_view_size))
            top = self._raw_view.area.bottom + _MARGIN
            area = Rect(area.x, top, area.width, area.bottom - top)
        self.table = SensorTable(sensors, indices, self.is_inert, area, self.page)

    def _lay_out_neurons(self, content_height: int) -> None:
        """Put each layer in a vertically centered column, and the sensors at their views."""
        layer_sizes = self.agent.network.sizes
        width, height = self.size
        left = self.table.right + _MARGIN
        if self._raw_view:
            left = max(left, self._raw_view.area.right)
        layer_xs = np.linspace(left, width - _OUTPUT_MARGIN, len(layer_sizes))
        self._layer_spacing = int(layer_xs[1] - layer_xs[0])

        # The sensors of other pages are at the bottom edge.
        sensor_positions = np.full((layer_sizes[0], 2), (layer_xs[0], height))
        for sensor_index, y in self.table.terminals.items():
            sensor_positions[sensor_index, 1] = y
        if self._raw_view:
            for sensor_index, position in self._raw_view.positions.items():
                sensor_positions[sensor_index] = position

        self.positions = [sensor_positions]
        pitches = [self.table.terminal_pitch]
        center_y = _TITLE_HEIGHT + content_height / 2
        for x, neuron_count in zip(layer_xs[1:], layer_sizes[1:], strict=True):
            pitch = min(content_height / neuron_count, _MAX_NEURON_PITCH)
            ys = center_y + (np.arange(neuron_count) - (neuron_count - 1) / 2) * pitch
            self.positions.append(np.column_stack([np.full(neuron_count, x), ys]))
            pitches.append(pitch)
        self._neuron_sizes = [
            max(min(round(pitch * 0.82), _MAX_NEURON_SIZE), _MIN_NEURON_SIZE) for pitch in pitches
        ]

    def _get_visible_mask(self, layer: int) -> NDArray[np.bool_]:
        """Return which connections [neuron, source] into `layer` are drawn and can be clicked.

        With a focus, they are all of that neuron's, even those of weight zero. Without one, they
        are the nonzero connections of a sparse layer.
        """
        is_nonzero: NDArray[np.bool_] = self._weights[layer - 1] != 0
        if self.focus is None and is_nonzero.sum() <= _MAX_SPARSE_CONNECTIONS:
            return is_nonzero
        mask = np.zeros_like(is_nonzero)
        if self.focus and self.focus.layer == layer:
            mask[self.focus.neuron_index] = True
        elif self.focus and self.focus.layer == layer - 1:
            mask[:, self.focus.neuron_index] = True
        return mask

    def get_endpoints(self, connection: Connection) -> tuple[Point, Point]:
        """Return the positions of the source and the target of `connection`."""
        start = self.positions[connection.layer - 1][connection.source_index]
        end = self.positions[connection.layer][connection.neuron_index]
        return (start[0], start[1]), (end[0], end[1])

    def _render_connections(self) -> Surface:
        """Render the visible connections, antialiased by supersampling."""
        width, height = self.size
        size = _SUPERSAMPLING_FACTOR * width, _SUPERSAMPLING_FACTOR * height
        surface = theme.create_surface(size, theme.CARD)
        for layer, weights in enumerate(self._weights, 1):
            scale = np.quantile(np.abs(weights), _WEIGHT_SCALE_QUANTILE, method="higher") or 1
            magnitudes = np.minimum(np.abs(weights) / scale, 1)
            brightness = 0.3 + 0.55 * magnitudes**0.6 if self.focus else 0.15 + 0.25 * magnitudes
            starts = (_SUPERSAMPLING_FACTOR * self.positions[layer - 1]).tolist()
            ends = (_SUPERSAMPLING_FACTOR * self.positions[layer]).tolist()
            order = np.argsort(brightness, axis=None)  # The brightest are drawn last, on top.
            visible_order = order[self._get_visible_mask(layer).flat[order]]
            for flat_index in visible_order[-_MAX_DRAWN_CONNECTIONS:].tolist():
                neuron, source = divmod(flat_index, weights.shape[1])
                color = theme.BORDER
                if weights[neuron, source]:
                    sign = np.sign(weights[neuron, source])
                    color = theme.get_signed_color(sign * brightness[neuron, source])
                line_width = 2 + round(3 * magnitudes[neuron, source]) if self.focus else 2
                pygame.draw.line(surface, color, starts[source], ends[neuron], line_width)
        return pygame.transform.smoothscale(surface, self.size)

    def _draw_labels(self, surface: Surface) -> None:
        network = self.agent.network
        self.table.draw_labels(surface)
        title = f"{network.sizes[0]} sensors"
        if self.table.page_count > 1:
            title += f", page {self.table.page + 1} of {self.table.page_count} (Tab)"
        draw_text(surface, title, 12, bold=True, topleft=(_MARGIN, 6))
        max_width = max(self._layer_spacing - 4, 1)
        for layer, activation in enumerate(network.activations, 1):
            is_output = layer == len(network.activations)
            title = "output" if is_output else f"{network.sizes[layer]} {activation}"
            position = self.positions[layer][0, 0], 6
            draw_text(surface, title, 12, bold=True, max_width=max_width, midtop=position)

    def draw(self, activations: list[Float32Array], legal: list[bool], direction: int) -> Surface:
        """Draw the sensor values of every direction, and the activations of one.

        Args:
            activations: By layer, the values [direction, neuron]. Layer 0 holds the sensors.
            legal: By direction, whether the move is legal.
            direction: The direction whose activations are shown.

        Returns:
            The image, which the next call overwrites.
        """
        surface = self._frame
        surface.blit(self._background, (0, 0))
        self.table.draw_values(surface, activations[0], legal, direction)
        values = [layer_activations[direction] for layer_activations in activations]
        if self._raw_view:
            self._raw_view.draw(surface, values[0], theme.ARROWS[direction])
        if self.focus is None:
            for layer in range(1, len(values)):
                self._draw_contributions(surface, layer, values)
        for layer, layer_values in enumerate(values):
            self._draw_neurons(surface, layer, layer_values)
        return surface

    def _draw_neurons(self, surface: Surface, layer: int, values: Float32Array) -> None:
        if layer == 0:
            indices = list(self.table.rows)
            scale = 1
        else:
            indices = list(range(len(values)))
            scale = np.abs(values[self._sets_color_scale[layer - 1]]).max(initial=1e-9)
        size = self._neuron_sizes[layer]
        shades = np.rint(np.clip(values[indices] / scale, -1, 1) * _SHADE_COUNT).tolist()
        images = [_render_neuron(size, shade) for shade in shades]
        corners = (self.positions[layer][indices] - size / 2).tolist()
        surface.fblits(zip(images, corners, strict=True))

    def _draw_contributions(self, surface: Surface, layer: int, values: list[Float32Array]) -> None:
        """Draw the connections into `layer` with the largest products of weight and input."""
        inputs = values[layer - 1] if layer > 1 else values[0] * ~self.is_inert
        contributions = self._weights[layer - 1] * inputs
        if layer < len(self._weights):
            contributions[values[layer] == 0] = 0  # An inactive neuron does not affect the output.
        magnitudes = np.abs(contributions).ravel()
        count = min(_CONTRIBUTION_COUNT, int(np.count_nonzero(magnitudes)))
        max_magnitude = magnitudes.max()
        covers_raw_view = layer == 1 and self._raw_view is not None
        for flat_index in np.argpartition(-magnitudes, count - 1)[:count].tolist():
            neuron, source = divmod(flat_index, contributions.shape[1])
            strength = float(magnitudes[flat_index] / max_magnitude)
            signed_brightness = math.copysign(0.6 + 0.4 * strength, contributions[neuron, source])
            color = theme.get_signed_color(signed_brightness)
            start, end = self.get_endpoints(Connection(layer, neuron, source))
            width = 1 if covers_raw_view else 1 + round(2 * strength)
            pygame.draw.aaline(surface, color, start, end, width)
            if layer == 1 and source in self.table.rows:
                pygame.draw.line(surface, color, self.table.rows[source].midright, start)

    def find_neuron(self, point: Point) -> Neuron | None:
        """Return the neuron at `point`, if any. A sensor's whole row counts as the sensor."""
        sensor_index = self.table.find_sensor(point)
        if sensor_index is not None:
            return Neuron(0, sensor_index)
        for layer, positions in enumerate(self.positions):
            distances = np.abs(positions - point).max(axis=1)
            if distances.min() <= self._neuron_sizes[layer] / 2 + _NEURON_CLICK_TOLERANCE:
                return Neuron(layer, int(distances.argmin()))
        return None

    def find_connection(self, point: Point) -> Connection | None:
        """Return the visible connection that is nearest to `point`, if one is near enough."""
        x, y = point
        for layer, (starts, ends) in enumerate(pairwise(self.positions), 1):
            if not starts[:, 0].max() < x < ends[0, 0]:
                continue
            dx = ends[0, 0] - starts[:, 0]  # [source]
            dy = ends[:, 1, None] - starts[:, 1]  # [neuron, source]
            line_y = starts[:, 1] + (x - starts[:, 0]) / dx * dy
            distances = np.abs(line_y - y) * dx / np.hypot(dx, dy)  # perpendicular to each line
            distances[~self._get_visible_mask(layer)] = np.inf
            if distances.min() <= _CONNECTION_CLICK_TOLERANCE:
                neuron_index, source_index = divmod(int(distances.argmin()), len(starts))
                return Connection(layer, neuron_index, source_index)
        return None
