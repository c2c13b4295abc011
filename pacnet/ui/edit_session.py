"""The agent that is being edited: its edit operations, undo history and saved state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pacnet.agents.agent import Agent
from pacnet.errors import PacnetError
from pacnet.nn import editing
from pacnet.nn.network import Network
from pacnet.sensors.selection import resolve_sensor_names
from pacnet.signals import defer_signals
from pacnet.storage.output import Output

#: Each function takes a network, a layer index and further arguments, and returns a new network.
_NETWORK_EDITS: dict[str, Callable[..., Network]] = {
    "remove_neuron": editing.remove_neuron,
    "remove_layer": editing.remove_layer,
    "add_layer": editing.add_layer,
    "add_neurons": editing.add_neurons,
    "set_activation": editing.set_activation,
    "set_weight": editing.set_weight,
}
#: The names of all edits, in the order in which `EditSession.apply_edits` applies them.
EDIT_NAMES = ("add_sensor", "remove_sensor", *_NETWORK_EDITS)


class EditSession:
    """The current version of an agent, with undo and redo.

    Args:
        agent: The agent to start from.
        output: The file that `save` writes.
        is_new: Whether `agent` is in no file yet, and so counts as unsaved before any edit.
    """

    def __init__(self, agent: Agent, output: Output, is_new: bool = False) -> None:
        self.agent = agent
        self.output = output
        self._saved_agent = None if is_new else agent
        self._undo_stack: list[Agent] = []
        self._redo_stack: list[Agent] = []

    @property
    def has_unsaved_changes(self) -> bool:
        return self.agent is not self._saved_agent

    def push_agent(self, agent: Agent) -> None:
        """Make `agent` the current version, as one step of the undo history."""
        self._undo_stack.append(self.agent)
        self._redo_stack.clear()
        self.agent = agent

    def edit_network(self, edit_name: str, layer: int, *arguments: Any) -> None:
        """Apply the function `edit_name` of `pacnet.nn.editing` with `layer` and `arguments`."""
        if layer == 0 and edit_name in ("add_neurons", "remove_neuron"):
            raise PacnetError("layer 0 holds the sensors: add and remove those by name")
        network = _NETWORK_EDITS[edit_name](self.agent.network, layer, *arguments)
        self.push_agent(replace(self.agent, network=network))

    def add_sensors(self, names: str) -> None:
        """Add the sensors, groups or planes in the comma-separated `names`."""
        added = resolve_sensor_names(names)
        if set(added) <= set(self.agent.sensors):
            raise PacnetError(f"the agent already has {names}")
        self.push_agent(self.agent.with_sensors([*self.agent.sensors, *added]))

    def remove_sensors(self, names: str) -> None:
        """Remove the comma-separated `names`. The agent need not have every sensor of a group."""
        removed = set(resolve_sensor_names(names))
        if removed.isdisjoint(self.agent.sensors):
            raise PacnetError(f"the agent does not have {names}")
        remaining = [name for name in self.agent.sensors if name not in removed]
        self.push_agent(self.agent.with_sensors(remaining))

    def apply_edits(self, edits: Mapping[str, Sequence[Any]], seed: int = 0) -> None:
        """Apply a batch of edits in the order of `EDIT_NAMES`.

        Args:
            edits: By edit name, one entry for each call: its argument, or a tuple of them.
            seed: The seed of new neurons' weights.
        """
        for names in edits.get("add_sensor", ()):
            self.add_sensors(names)
        for names in edits.get("remove_sensor", ()):
            self.remove_sensors(names)
        for edit_name in _NETWORK_EDITS:
            entries = edits.get(edit_name, ())
            calls = [entry if isinstance(entry, tuple) else (entry,) for entry in entries]
            if edit_name.startswith("remove"):
                # Highest index first, so that a removal does not shift the remaining indices.
                calls = sorted(set(calls), reverse=True)
            elif edit_name == "add_neurons":
                calls = [(layer, neuron_count, seed) for layer, neuron_count in calls]
            for arguments in calls:
                self.edit_network(edit_name, *arguments)

    def undo(self) -> None:
        """Return to the previous version."""
        if not self._undo_stack:
            raise PacnetError("there is nothing to undo")
        self._redo_stack.append(self.agent)
        self.agent = self._undo_stack.pop()

    def redo(self) -> None:
        """Return to the version that `undo` last left."""
        if not self._redo_stack:
            raise PacnetError("there is nothing to redo")
        self._undo_stack.append(self.agent)
        self.agent = self._redo_stack.pop()

    def save(self) -> None:
        """Write the current version to `output`."""
        with defer_signals():
            self.output.write(replace(self.agent, origin={"stage": "edit"}).save)
            self._saved_agent = self.agent
