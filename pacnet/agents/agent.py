"""`Agent`, a network that scores each legal direction from its sensors, and `load_agent`."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from pacnet.engine.arena import Arena
from pacnet.engine.batch import StateBatch
from pacnet.engine.maze import Maze
from pacnet.engine.state import Action
from pacnet.errors import (
    PacnetError,
    check_choice,
    check_number,
    check_type,
    convert_to_tuple,
    format_value,
)
from pacnet.game import Game
from pacnet.nn.arrays import Float32Array
from pacnet.nn.editing import add_neurons, remove_neuron
from pacnet.nn.network import MAX_WEIGHT, Network
from pacnet.rollout.action_values import predict_action_values
from pacnet.rollout.single_move import (
    find_rejected_directions,
    get_cached_runner,
    get_playable_batch,
)
from pacnet.rollout.value_function import ValueFunction
from pacnet.sensors.planes import CELLS
from pacnet.sensors.reader import read_sensors
from pacnet.sensors.registry import RAID, SEARCH, SENSORS
from pacnet.sensors.selection import AFTERSTATE, resolve_sensor_names, split_sensor_selection
from pacnet.storage.archive import Archive, Arrays, Header, save_archive
from pacnet.storage.atomic import PathLike
from pacnet.storage.runs import find_run_agent

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
_PRETRAINED_AGENTS = ("pretrained", "pretrained-atari")
#: Added to the key of an agent's weights in a file, for those of its value function.
VALUE_ARRAY_SUFFIX = "_value"
BUILT_IN_AGENTS = (*_PRETRAINED_AGENTS, "random", "greedy")

# With this many raw cells, the inputs are an image, and a new agent suits backpropagation.
_MIN_RAW_CELL_COUNT = 100
_RAW_HIDDEN_SIZES = (256, 64)
_RAW_WEIGHT_SCALE = 1.0
_EVOLUTION_WEIGHT_SCALE = 0.1  # small enough for mutations to dominate the initial weights


def _has_raw_image(sensors: Sequence[str]) -> bool:
    return sum(name in CELLS for name in sensors) >= _MIN_RAW_CELL_COUNT


@dataclass(frozen=True, eq=False)
class Agent:
    """A player that scores each legal direction with a network, and takes the highest score.

    An agent is immutable. `Agent.new` creates an untrained one, and `load_agent` reads one.

    Attributes:
        network: Maps one direction's sensor values to one score.
        sensors: The name of the sensor for each input of `network`.
        arena: The levels and the rules on which it was trained.
        whim: Epsilon: the probability, from 0 to 1, of a uniformly random legal move.
        origin: The training stage, the settings and the seed that produced it.
        value_function: A learnt value of afterstates, or None. In the game that it was trained
            for, it selects the moves. In any other, `network` does.
        is_value_only: Whether `value_function` selects the moves in every game, so that `network`
            and `sensors` are only placeholders.

    Raises:
        PacnetError: If an attribute is invalid, or if `network` does not have one input for each
            sensor and one output.
    """

    network: Network
    sensors: tuple[str, ...]
    arena: Arena = field(default_factory=Arena)
    whim: float = 0.0
    origin: Header = field(default_factory=dict)
    value_function: ValueFunction | None = None
    is_value_only: bool = False
    # With this and `agent`, code can treat an `Agent` and a `Lookahead` alike.
    lookahead: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_type("network", self.network, Network)
        check_type("arena", self.arena, Arena)
        check_type("origin", self.origin, dict)
        check_type("value_function", self.value_function, ValueFunction | None)
        check_type("is_value_only", self.is_value_only, bool)
        object.__setattr__(self, "sensors", convert_to_tuple("sensors", self.sensors))
        check_number("whim", self.whim, 0.0, 1.0)
        if not all(isinstance(name, str) for name in self.sensors):
            raise PacnetError(f"sensors must be given by name, not {format_value(self.sensors)}")
        input_count = self.network.sizes[0]
        output_count = self.network.sizes[-1]
        if input_count != len(self.sensors) or output_count != 1:
            raise PacnetError(
                f"network must have one input per sensor ({len(self.sensors)}) and one output, "
                f"not {input_count} and {output_count}"
            )

    def __repr__(self) -> str:
        network = self.value_function.network if self.value_function else self.network
        layers = "-".join(map(str, network.sizes))
        return f"<Agent: network {layers}, for {self.arena.name}, {self.arena.rules.describe()}>"

    @staticmethod
    def new(
        hidden: Sequence[int] | None = None,
        activation: str = "relu",
        sensors: str | Sequence[str] = "all",
        seed: int = 0,
        scale: float | None = None,
    ) -> Agent:
        """Create an untrained agent.

        The defaults suit evolution, or backpropagation if `sensors` has 100 raw cells or more.

        Args:
            hidden: The sizes of the hidden layers. Defaults to none, or to (256, 64) for raw cells.
            activation: The activation function of the hidden layers: `relu`, `tanh`, `sigmoid`,
                `fast_sigmoid` or `linear`.
            sensors: Sensors and groups, as a list or separated by commas. `-NAME` excludes one.
                `afterstate` alone gives an agent for which `train` learns only a value function.
            seed: The seed of the initial weights.
            scale: A factor on the initial weights. Defaults to 0.1, or to 1 for raw cells.

        Returns:
            An agent with random weights.

        Raises:
            PacnetError: If a sensor is unknown, or another argument is invalid.
        """
        if hidden is not None:
            hidden = convert_to_tuple("hidden", hidden)
        if scale is not None:
            check_number("scale", scale, -MAX_WEIGHT, MAX_WEIGHT)
        if split_sensor_selection(sensors) == (AFTERSTATE,):
            if hidden:
                raise PacnetError(f"hidden layers do not go with {AFTERSTATE}, which has its own")
            return replace(_create_linear_agent({"reverse": 0}), is_value_only=True)
        names = resolve_sensor_names(sensors)
        is_raw = _has_raw_image(names)
        if hidden is None:
            hidden = _RAW_HIDDEN_SIZES if is_raw else ()
        if scale is None:
            scale = _RAW_WEIGHT_SCALE if is_raw else _EVOLUTION_WEIGHT_SCALE
        network = Network([len(names), *hidden, 1], activation, seed=seed)
        return Agent(network.with_weights(network.weights * scale), names)

    @property
    def agent(self) -> Agent:
        """This agent itself, for code that also accepts a `Lookahead`."""
        return self

    @property
    def uses_search(self) -> bool:
        """Whether it has a sensor of the groups `raid` or `search`, which are much slower."""
        return any(
            SENSORS[name].group & (RAID | SEARCH) for name in self.sensors if name in SENSORS
        )

    @property
    def uses_raw_sensors(self) -> bool:
        """Whether it has 100 raw cells or more."""
        return _has_raw_image(self.sensors)

    def get_value_function(self, maze: Maze) -> ValueFunction | None:
        """Return the value function if it selects the moves on `maze`, and otherwise None.

        Args:
            maze: A compiled level with its rules, such as `game.batch.maze`.
        """
        if self.value_function and (self.is_value_only or self.value_function.is_trained_for(maze)):
            return self.value_function
        return None

    def without_value_function(self) -> Agent:
        """Return the agent that plays by `network` in every game.

        Raises:
            PacnetError: If the agent has only a value function.
        """
        if self.is_value_only:
            raise PacnetError(
                f"an {AFTERSTATE} agent has no sensor network to evolve, edit or explain: "
                "use train or finetune"
            )
        return replace(self, value_function=None) if self.value_function else self

    def with_weights(self, weights: ArrayLike) -> Agent:
        """Return a copy with other weights in `network`, and with no value function.

        Args:
            weights: A flat vector with the length and the order of `network.weights`.

        Raises:
            PacnetError: If `weights` has the wrong length, or a value that is not finite.
        """
        return replace(self.without_value_function(), network=self.network.with_weights(weights))

    def with_sensors(self, names: Sequence[str]) -> Agent:
        """Return a copy with other sensors, and with no value function.

        Args:
            names: Sensors and groups. Current sensors keep their order and their weights, or are
                removed if not named. New ones are appended, with zero weights.

        Raises:
            PacnetError: If a name is unknown, or if no sensor is selected.
        """
        selected = resolve_sensor_names(names)
        added = [name for name in selected if name not in self.sensors]
        network = add_neurons(self.network, 0, len(added))
        sensors = [*self.sensors, *added]
        for name in set(self.sensors) - set(selected):
            network = remove_neuron(network, 0, sensors.index(name))
            sensors.remove(name)
        return replace(self.without_value_function(), network=network, sensors=tuple(sensors))

    def score_inputs(self, inputs: Float32Array) -> Float32Array:
        """Score rows of sensor values. The `risk` sensor can lower a score, but never raise it.

        Args:
            inputs: An array whose last axis has one value for each of `sensors`.

        Returns:
            One score for each row: the minimum of the network's outputs with and without `risk`.
        """
        inputs_without_risk = inputs * np.array([name != "risk" for name in self.sensors])
        return self.network(np.stack([inputs, inputs_without_risk]))[..., 0].min(axis=0)

    def score_batch(self, games: StateBatch) -> Float32Array:
        """Score the directions of many games, by their sensors or by the value function.

        Args:
            games: The `batch` of a `Game` or of a `Batch`. It is not modified.

        Returns:
            An array of shape [game, direction], with NaN for a wall.

        Raises:
            PacnetError: If a state is invalid, or if a custom sensor fails.
        """
        value_function = self.get_value_function(games.maze)
        if value_function:
            return predict_action_values(value_function, games)
        scores = self.score_inputs(read_sensors(games, self.sensors))
        return np.where(games.get_legal_mask(), scores, np.float32(np.nan))

    def score_actions(self, game: Game) -> Float32Array:
        """Score the four directions. `act` takes the highest, except on a random move (`whim`).

        Args:
            game: A game that is not over. It is not modified.

        Returns:
            The scores of UP, LEFT, DOWN and RIGHT. A wall has NaN. With the `risk` sensor, a
            direction that `act` rejects for its risk has -inf.

        Raises:
            PacnetError: If `game` is not a `Game` or is over, or if a custom sensor fails.
        """
        batch = get_playable_batch(game)
        scores: Float32Array = self.score_batch(batch)[0]
        scores[find_rejected_directions(self, batch)] = -np.inf
        return scores

    def predict_values(self, game: Game) -> Float32Array:
        """Predict each direction's discounted reward until the next death or cleared board.

        Args:
            game: A game that is not over. It is not modified.

        Returns:
            The values of UP, LEFT, DOWN and RIGHT, in points, with NaN for a wall.

        Raises:
            PacnetError: If the agent has no value function for this level and these rules, or if
                `game` is not a `Game` or is over.
        """
        batch = get_playable_batch(game)
        value_function = self.get_value_function(batch.maze)
        if not value_function:
            raise PacnetError("the agent has no value function for this level and these rules")
        values: Float32Array = predict_action_values(value_function, batch)[0]
        return values

    def act(self, game: Game) -> Action:
        """Select a move.

        Args:
            game: A game that is not over. It is not modified.

        Returns:
            The action to pass to `game.step`.

        Raises:
            PacnetError: If `game` is not a `Game` or is over, or if a custom sensor fails.
        """
        batch = get_playable_batch(game)
        return Action(get_cached_runner(self, batch.maze).select_action(batch))

    def compute_digest(self) -> str:
        """Return a hash of the sensors, the layers and all weights."""
        architecture = (self.network.sizes, self.network.activations, tuple(self.sensors))
        digest = hashlib.sha256(repr(architecture).encode() + self.network.weights.tobytes())
        if self.value_function:
            digest.update(self.value_function.network.weights)
        return digest.hexdigest()[:16]

    def serialize(self, name: str = "weights") -> tuple[Header, Arrays]:
        """Convert the agent to the contents of a file.

        Args:
            name: The key of the weights among the arrays.

        Returns:
            The JSON header and the arrays.
        """
        header = {
            "layers": self.network.sizes,
            "activations": self.network.activations,
            "sensors": self.sensors,
            "whim": self.whim,
            "origin": self.origin,
            **self.arena.to_json(),
        }
        arrays = {name: self.network.weights}
        if self.is_value_only:
            header["value_only"] = True
        if self.value_function:
            header["value"] = self.value_function.to_header()
            arrays[name + VALUE_ARRAY_SUFFIX] = self.value_function.network.weights
        return header, arrays

    @staticmethod
    def deserialize(header: Header, arrays: Archive | Arrays, name: str = "weights") -> Agent:
        """Rebuild an agent from the result of `serialize`.

        Args:
            header: The JSON header.
            arrays: The arrays, by key.
            name: The key of the weights among them.

        Returns:
            The agent.

        Raises:
            KeyError: If `header` lacks a key.
            PacnetError: If a value is invalid.
        """
        value_function = None
        if "value" in header:
            value_weights = arrays[name + VALUE_ARRAY_SUFFIX]
            value_function = ValueFunction.from_header(header["value"], value_weights)
        return Agent(
            network=Network(header["layers"], header["activations"], arrays[name]),
            sensors=tuple(header["sensors"]),
            arena=Arena.from_json(header),
            whim=header["whim"],
            origin=dict(header["origin"]),
            value_function=value_function,
            is_value_only=header.get("value_only", False),
        )

    def save(self, path: PathLike) -> None:
        """Write the agent to a file, atomically. `load_agent` reads it.

        Args:
            path: The path of the `.npz` file.

        Raises:
            PacnetError: If `path` is not a path, or cannot be written.
        """
        check_type("path", path, str | os.PathLike)
        header, arrays = self.serialize()
        save_archive(path, "agent", header, arrays)


def _create_linear_agent(weights: dict[str, float], epsilon: float = 0.0) -> Agent:
    """Return an agent with the given weight for each sensor, and no bias."""
    network = Network([len(weights), 1], weights=[*weights.values(), 0])
    return Agent(network, tuple(weights), whim=epsilon)


def load_agent(source: PathLike | Agent) -> Agent:
    """Load an agent.

    Args:
        source: An agent file, a run directory, or a built-in name: `pretrained`,
            `pretrained-atari`, `greedy` or `random`. An `Agent` is returned unchanged.

    Returns:
        The agent.

    Raises:
        PacnetError: If `source` is not found, or is not a valid agent file.
    """
    if isinstance(source, Agent):
        return source
    if not isinstance(source, str | os.PathLike):
        raise PacnetError(f"expected an agent, its path or its name, not {type(source).__name__}")
    if source == "random":
        return _create_linear_agent({"reverse": 0}, epsilon=1.0)
    if source == "greedy":  # It moves towards the nearest pellet, unless a ghost is close there.
        return _create_linear_agent({"pellet_way": 1, "hunters_way": -2.5, "reverse": -0.1})
    if source in _PRETRAINED_AGENTS:
        source = _PACKAGE_DIRECTORY / f"{source}.npz"
    elif Path(source).is_dir():
        source = find_run_agent(Path(source))
    elif not (Path(source).suffix or Path(source).exists()):
        check_choice("agent", str(source), BUILT_IN_AGENTS)
    archive = Archive.open(source, "agent")
    with archive.translate_read_errors():
        return Agent.deserialize(archive.header, archive)
