"""What a rollout needs to know about an agent."""

from typing import Protocol

from pacnet.engine.maze import Maze
from pacnet.nn.network import Network
from pacnet.rollout.value_function import ValueFunction


class PolicySpec(Protocol):
    """A network and its inputs. `Agent` satisfies this, so `rollout` need not import `agents`."""

    @property
    def network(self) -> Network:
        """The network that maps one direction's sensors to its score."""

    @property
    def sensors(self) -> tuple[str, ...]:
        """The sensor of each input of `network`."""

    @property
    def whim(self) -> float:
        """Epsilon: the probability of a uniformly random legal move."""

    @property
    def uses_search(self) -> bool:
        """Whether `sensors` include the risk search or the route search."""

    def __hash__(self) -> int:
        """Return a hash, with which runners are cached."""

    def get_value_function(self, maze: Maze) -> ValueFunction | None:
        """Return the value function that selects the moves on `maze` instead of `network`."""
