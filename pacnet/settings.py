"""The hyperparameters of evolution, backpropagation and fine-tuning.

Each field is also a command-line option, which takes its help text and limits from the field's
metadata. This module does not import NumPy, so that `--help` is fast.
"""

from dataclasses import dataclass, field, fields
from typing import Any

from pacnet.errors import PacnetError, check_choice, check_number, check_type

LOSSES = ("softmax", "squared")
REWARDS = ("score", "shaped")
OPTIMISERS = ("adam", "sgd")
MAX_LAYER_WIDTH = 1024


def _make_field(default: object, description: str, *, allowed: tuple[object, ...] = ()) -> Any:
    """Return a dataclass field. `allowed` is the valid strings, or the minimum and the maximum."""
    return field(default=default, metadata={"help": description, "allowed": allowed})


class _ValidatedSettings:
    """A base for dataclasses, which checks each field against its `allowed` metadata."""

    def __post_init__(self: Any) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            name = setting.name.replace("_", " ")
            if isinstance(setting.default, str):
                check_choice(name, value, setting.metadata["allowed"])
            elif isinstance(setting.default, bool):
                if not isinstance(value, bool):
                    raise PacnetError(f"{name} must be True or False, not {value!r}")
            elif setting.metadata and value is not setting.default:
                low, high = setting.metadata["allowed"]
                check_number(f"the {name}", value, low, high)


@dataclass(frozen=True)
class EvolutionSettings(_ValidatedSettings):
    """The hyperparameters of the genetic algorithm.

    Attributes:
        population: The number of genomes in a generation, from 4 to 100,000.
        survivors: The fraction of the population that is selected as parents.
        elite: The number of best genomes that are copied unchanged, less than `population`.
        crossover: The probability that a child has two parents.
        blend: The interpolation weight, from 0 to 1, of the parents' mean in each child.
        mutation_rate: The probability that a weight mutates.
        mutation_size: The initial standard deviation of a mutation.
        cooling: The mutation decay. In generation g, the standard deviation is divided by
            sqrt(1 + cooling * g).
        grow: Whether to evolve the topology too, starting from no connections.
        wire_cost: With `grow`, the penalty for each connection, as a fraction of the ranking.

    Raises:
        PacnetError: If a value is out of range, or `wire_cost` is changed without `grow`.
    """

    population: int = _make_field(
        96, "The number of genomes in a generation.", allowed=(4, 100_000)
    )
    survivors: float = _make_field(
        0.2, "The fraction of the population that is selected as parents.", allowed=(0.0, 1.0)
    )
    elite: int = _make_field(
        2, "The number of best genomes that are copied unchanged.", allowed=(0, 100_000)
    )
    crossover: float = _make_field(
        1.0, "The probability that a child has two parents.", allowed=(0.0, 1.0)
    )
    blend: float = _make_field(
        0.5, "The interpolation weight of the parents' mean in each child.", allowed=(0.0, 1.0)
    )
    mutation_rate: float = _make_field(
        1.0, "The probability that a weight mutates.", allowed=(0.0, 1.0)
    )
    mutation_size: float = _make_field(
        0.05, "The initial standard deviation of a mutation.", allowed=(1e-6, 100.0)
    )
    cooling: float = _make_field(
        0.1, "The decay rate of the mutation size; 0 keeps it constant.", allowed=(0.0, 1.0)
    )
    grow: bool = _make_field(False, "Evolve the topology too, starting from no connections.")
    wire_cost: float = _make_field(
        0.008,
        "With --grow: the penalty for each connection, as a fraction of the ranking.",
        allowed=(0.0, 1.0),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("the elite", self.elite, 0, self.population - 1)
        if not self.grow and self.wire_cost != EvolutionSettings.wire_cost:
            raise PacnetError("a wire cost is for a network that grows: set grow=True")


@dataclass(frozen=True)
class BackpropSettings(_ValidatedSettings):
    """The hyperparameters of gradient descent.

    Attributes:
        loss: The loss function: "softmax" (cross-entropy) or "squared" (squared error).
        optimiser: "adam", or "sgd" for plain stochastic gradient descent.
        learning_rate: The optimiser's step size, from 1e-9 to 10.
        batch_size: The number of examples in a minibatch, from 1 to 1,000,000.

    Raises:
        PacnetError: If a value is unknown or out of range.
    """

    loss: str = _make_field("softmax", "The loss function.", allowed=LOSSES)
    optimiser: str = _make_field(
        "adam", "Adam, or plain stochastic gradient descent.", allowed=OPTIMISERS
    )
    learning_rate: float = _make_field(0.003, "The optimiser's step size.", allowed=(1e-9, 10.0))
    batch_size: int = _make_field(
        256, "The number of examples in a minibatch.", allowed=(1, 1_000_000)
    )


@dataclass(frozen=True)
class TuningSettings(_ValidatedSettings):
    """The hyperparameters of fine-tuning on recorded moves.

    Attributes:
        backprop: The settings of gradient descent.
        epochs: The number of passes over the moves. With None, `finetune` chooses it on held-out
            games, and `train` uses a fixed number.
        anchor: The KL coefficient, which keeps the policy close to the initial one. Its unit is
            regret, in deaths.
        widen: The width to which the first hidden layer is widened before training, or 0 to keep
            the network's shape.

    Raises:
        PacnetError: If a value has the wrong type or is out of range.
    """

    backprop: BackpropSettings = field(default_factory=BackpropSettings)
    epochs: int | None = _make_field(
        None, "The number of passes over the moves.", allowed=(1, 100_000)
    )
    anchor: float = _make_field(
        0.025,
        "The KL coefficient, which keeps the policy close to the initial one; its unit is regret, "
        "in deaths.",
        allowed=(1e-4, 100.0),
    )
    widen: int = _make_field(
        32,
        "Widen the first hidden layer to this many neurons before training; 0 keeps its width.",
        allowed=(0, MAX_LAYER_WIDTH),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_type("backprop", self.backprop, BackpropSettings)
