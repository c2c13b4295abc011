"""The network editor's window: a toolbar, the diagram, and a game of the edited agent."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pygame
from pygame import Rect, Surface
from pygame.event import Event

from pacnet.agents.agent import Agent
from pacnet.errors import PacnetError
from pacnet.nn.activations import ACTIVATIONS
from pacnet.rendering import theme
from pacnet.sensors.planes import PLANES
from pacnet.sensors.selection import resolve_sensor_names
from pacnet.signals import save_on_exit
from pacnet.ui import window
from pacnet.ui.edit_session import EditSession
from pacnet.ui.editor_selection import Selection
from pacnet.ui.playback import AgentFeed
from pacnet.ui.viewer import Viewer
from pacnet.ui.widgets.buttons import Button, ButtonGroup, Dialog
from pacnet.ui.widgets.diagram import Neuron
from pacnet.ui.widgets.footer import MARGIN, STATUS_SEPARATOR, draw_footer, get_content_area
from pacnet.ui.widgets.neuron_help import describe_sensor

_TOOLBAR_HEIGHT = 42
_CAPTION_HEIGHT = 26
_ERROR_PREFIX = "Error: "
_INPUT_EVENT_TYPES = (pygame.KEYDOWN, pygame.MOUSEWHEEL, pygame.QUIT)
_KEY_HINTS = (
    ("Click", "select"),
    ("0–9 Enter", "set weight"),
    ("↑↓ Wheel", "adjust"),
    ("Space", "pause"),
    (".", "step"),
    ("− +", "speed"),
    ("R", "restart"),
    ("N", "next game"),
    ("Esc", "deselect, quit"),
)


class Editor:
    """The `App` that edits an agent's network.

    Args:
        session: The agent and its undo history.
        title: The name to show for the agent.
        seed: The seed of the games, and of new weights.

    Attributes:
        message: The result or error of the last action, or an empty string.
    """

    def __init__(self, session: EditSession, title: str = "new network", seed: int = 0) -> None:
        self.session = session
        self.selection = Selection(session)
        self._seed = seed
        self._source = AgentFeed(session.agent, session.agent.arena.first(), seed, title)
        self.viewer = Viewer(self._source, panel=False)
        self.buttons = ButtonGroup()
        self.is_running = True
        self.message = ""
        # The open dialog is rebuilt for each frame, so that it reflects the current agent.
        self._dialog_builder: Callable[[], Dialog] | None = None
        self._mouse_position = -1, -1
        self._frame_size = 0, 0

    def _build_toolbar(self) -> list[Button]:
        return [
            Button("Add neuron", self._add_neuron, "A"),
            Button("Remove selected", self._remove_selected, "Delete"),
            Button("Add layer", self._add_layer, "L"),
            Button("Remove layer", self._remove_layer, "K"),
            Button("Activation", partial(self._open_dialog, self._build_activation_dialog), "F"),
            Button("Sensors", partial(self._open_dialog, self._build_sensor_dialog), "I"),
            Button("New", self._create_agent, "Ctrl+N"),
            Button("Undo", self.session.undo, "Ctrl+Z"),
            Button("Redo", self.session.redo, "Ctrl+Y"),
            Button("Save", self._save_agent, "Ctrl+S", is_active=self.session.has_unsaved_changes),
        ]

    def _count_hidden_layers(self) -> int:
        return len(self.session.agent.network.sizes) - 2

    def _get_target_layer(self) -> int:
        """Return the hidden layer that is nearest to the selection, or else the last one."""
        last_hidden_layer = self._count_hidden_layers()
        if last_hidden_layer == 0:
            raise PacnetError("the network has no hidden layer; add one")
        if not self.selection.neuron:
            return last_hidden_layer
        return min(max(self.selection.neuron.layer, 1), last_hidden_layer)

    def _add_neuron(self) -> None:
        layer = self._get_target_layer()
        self.session.edit_network("add_neurons", layer, 1, self._seed)
        self._sync_playing_agent()
        self.selection.select_neuron(Neuron(layer, self.session.agent.network.sizes[layer] - 1))

    def _add_layer(self) -> None:
        preceding_layer = self._count_hidden_layers()
        if self.selection.neuron:
            preceding_layer = min(self.selection.neuron.layer, preceding_layer)
        self.session.edit_network("add_layer", preceding_layer)

    def _remove_layer(self) -> None:
        self.session.edit_network("remove_layer", self._get_target_layer())

    def _remove_selected(self) -> None:
        neuron = self.selection.neuron
        if not neuron or neuron.layer > self._count_hidden_layers():
            raise PacnetError("first click a sensor or a hidden neuron")
        if neuron.layer == 0:
            self.session.remove_sensors(self.session.agent.sensors[neuron.neuron_index])
        else:
            self.session.edit_network("remove_neuron", neuron.layer, neuron.neuron_index)

    def _create_agent(self) -> None:
        self.session.push_agent(replace(Agent.new(seed=self._seed), arena=self.session.agent.arena))

    def _save_agent(self) -> None:
        self.session.save()
        self.message = f"Saved {self.session.output.path}"

    def _open_dialog(self, build_dialog: Callable[[], Dialog]) -> None:
        build_dialog()  # If the dialog does not apply to this network, raise before it opens.
        self._dialog_builder = build_dialog

    def _close_dialog(self) -> None:
        self._dialog_builder = None

    def _build_activation_dialog(self) -> Dialog:
        layer = self._get_target_layer()
        current_name = self.session.agent.network.activations[layer - 1]

        def set_activation(name: str) -> None:
            self.session.edit_network("set_activation", layer, name)
            self._close_dialog()

        buttons = [
            Button(name, partial(set_activation, name), is_active=name == current_name)
            for name in ACTIVATIONS
        ]
        return Dialog(f"The activation of layer {layer}", buttons)

    def _build_sensor_dialog(self) -> Dialog:
        # A raw cell is named `plane[row,column]`, and its whole plane has one button.
        used_names = {name.partition("[")[0] for name in self.session.agent.sensors}
        buttons = []
        for name in dict.fromkeys([*resolve_sensor_names("all"), *PLANES]):
            is_used = name in used_names
            toggle = self.session.remove_sensors if is_used else self.session.add_sensors
            hint = describe_sensor(name)
            buttons.append(Button(name, partial(toggle, name), is_active=is_used, hint=hint))
        buttons.append(Button("Done", self._close_dialog, "Return"))
        return Dialog("Click a sensor to add or remove it", buttons)

    def _build_quit_dialog(self) -> Dialog:
        buttons = [
            Button("Save and close", partial(self._close_editor, save=True), "S", is_active=True),
            Button("Discard them", partial(self._close_editor, save=False), "D"),
            Button("Keep editing", self._close_dialog, "Escape"),
        ]
        return Dialog("Save the changes before closing?", buttons)

    def _close_editor(self, save: bool) -> None:
        self._close_dialog()
        if save:
            self._save_agent()
        self.is_running = False

    def handle_event(self, event: Event) -> None:
        if event.type == pygame.MOUSEMOTION:
            self.viewer.panel.handle_event(event)
            self._mouse_position = event.pos
        elif window.is_left_click(event) or event.type in _INPUT_EVENT_TYPES:
            self.message = ""
            try:
                self._dispatch_event(event)
            except PacnetError as error:
                self.message = f"{_ERROR_PREFIX}{error}"
            self._sync_playing_agent()
            # Drawing updates the layout, which the next event of this frame must use.
            self.draw(theme.create_surface(self._frame_size))

    def _dispatch_event(self, event: Event) -> None:
        is_escape = event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE
        diagram = self.viewer.panel.diagram
        selection = self.selection
        if button := self.buttons.find_pressed_button(event):
            selection.commit_typed_value()
            button.on_press()
        elif event.type == pygame.QUIT and self._dialog_builder == self._build_quit_dialog:
            # A second close request may come from a system that is shutting down.
            self._close_editor(save=True)
        elif self._dialog_builder and event.type != pygame.QUIT:
            if is_escape:
                self._close_dialog()
        elif is_escape and (selection.neuron or selection.connection):
            selection.clear()
        elif window.is_quit_event(event):
            selection.commit_typed_value()
            self._dialog_builder = self._build_quit_dialog
            self.is_running = self.session.has_unsaved_changes
        elif window.is_left_click(event) and diagram:
            selection.commit_typed_value()
            selection.handle_click(diagram, self.viewer.panel.to_diagram_point(event.pos))
        elif not selection.handle_event(event):
            self.viewer.handle_event(event)

    def _sync_playing_agent(self) -> None:
        """Put the edited agent in the running game, if it has changed."""
        edited_agent = self.session.agent
        playing_agent = self._source.agent
        if playing_agent and playing_agent is not edited_agent:
            if playing_agent.network.sizes != edited_agent.network.sizes:
                self.selection.clear()
            self._source.set_agent(edited_agent)

    def update(self, seconds: float) -> None:
        self.viewer.update(seconds)

    def draw(self, surface: Surface) -> None:
        self._frame_size = surface.get_size()
        surface.fill(theme.BACKGROUND)
        area = get_content_area(surface).inflate(-2 * MARGIN, -2 * MARGIN)
        toolbar_area = Rect(area.topleft, (area.width, _TOOLBAR_HEIGHT))
        top = toolbar_area.bottom + MARGIN
        height = area.bottom - top - _CAPTION_HEIGHT
        panel_area = Rect(area.x, top, area.width * 3 // 5, height)
        maze_left = panel_area.right + MARGIN
        maze_area = Rect(maze_left, top, area.right - maze_left, height)

        viewer = self.viewer
        panel = viewer.panel
        panel.draw(surface, panel_area, self.session.agent, self._source, self.selection.neuron)
        viewer.maze_view.draw(
            surface, maze_area, self._source, viewer.animation_time, viewer.show_targets
        )
        if panel.diagram and not self._dialog_builder:
            mouse_point = panel.to_diagram_point(self._mouse_position)
            self.selection.draw(surface.subsurface(panel.diagram_rect), panel.diagram, mouse_point)

        color = theme.RED if self.message.startswith(_ERROR_PREFIX) else theme.YELLOW
        caption = window.sanitize_text(self.message) or self.selection.format_caption()
        position = area.x, panel_area.bottom + MARGIN
        theme.draw_text(surface, caption, 15, color, max_width=area.width, topleft=position)
        draw_footer(surface, self._format_status(), _KEY_HINTS)
        toolbar = self._build_toolbar()
        self.buttons.draw(surface, toolbar_area, toolbar, len(toolbar), self._mouse_position)
        if self._dialog_builder:
            self.buttons.draw_dialog(surface, self._dialog_builder(), self._mouse_position)

    def _format_status(self) -> str:
        weight_count = len(self.session.agent.network.weights)
        fields = [f"{weight_count:,} weights", self.viewer.format_status()]
        if self.session.has_unsaved_changes:
            fields.insert(0, "UNSAVED")
        return STATUS_SEPARATOR.join(fields)


def run_editor(session: EditSession, title: str, seed: int) -> None:
    """Run the editor's window. Edits are saved, unless the user closes it and discards them."""
    editor = Editor(session, title, seed)

    def save_if_interrupted() -> None:
        if editor.is_running and session.has_unsaved_changes:
            session.save()

    with save_on_exit(save_if_interrupted):
        window.run_app(editor, f"pacnet edit: {title}")
