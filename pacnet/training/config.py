"""The settings that, with the budget and the initial agent, determine a training's result."""

from dataclasses import asdict, dataclass, field

from pacnet.engine.arena import Arena
from pacnet.errors import PacnetError, check_choice, check_number, check_seed
from pacnet.recordings.filter import FilterSettings
from pacnet.settings import REWARDS, BackpropSettings, EvolutionSettings, TuningSettings
from pacnet.storage.archive import Header

ONLINE_TRAINING_REASON = (
    "with a teacher, raw sensors or a value function alone, `train` neither evolves nor filters"
)
_MAX_ROUND_MOVES = 10_000_000


@dataclass(frozen=True)
class TrainingSettings:
    """The settings of a training. Checkpoints and agents' origins store these field names.

    Attributes:
        arena: The levels and rules to train on.
        seed: The seed of all random streams.
        evolution: The settings of the genetic algorithm.
        finetunes: Whether rounds follow the evolution: True for `train`, False for `evolve`.
        filter: How a round evaluates and selects its recorded moves.
        tuning: The settings of backpropagation.
        round_moves: The minimum number of simulated moves that a round plans for.
        teaches: Whether training has only rounds, with no evolution.
        teacher: The name and digest of DAgger's expert, if there is one.
        reward: If the rounds learn a value function, its reward: "score" or "shaped".
    """

    arena: Arena = field(default_factory=Arena)
    seed: int = 0
    evolution: EvolutionSettings = field(default_factory=EvolutionSettings)
    finetunes: bool = True
    filter: FilterSettings = field(default_factory=FilterSettings)
    tuning: TuningSettings = field(default_factory=TuningSettings)
    round_moves: int = 1_500_000
    teaches: bool = False
    teacher: str | None = None
    reward: str | None = None

    def __post_init__(self) -> None:
        check_seed(self.seed)
        check_number("round_moves", self.round_moves, 1, _MAX_ROUND_MOVES)
        has_round_settings = (
            self.filter != FilterSettings()
            or self.tuning != TuningSettings()
            or self.round_moves != TrainingSettings.round_moves
        )
        if has_round_settings and not self.finetunes:
            raise PacnetError("filtering, tuning and round_moves are for a training with rounds")
        if self.reward is not None:
            self._check_value_settings()
        if self.teaches:
            self._check_online_settings()

    def _check_value_settings(self) -> None:
        """Reject settings that the rounds of a value function would ignore."""
        check_choice("reward", self.reward, REWARDS)
        if not self.finetunes or self.teacher:
            raise PacnetError("reward is for a value function, which needs rounds and no teacher")
        learning_rate = self.tuning.backprop.learning_rate
        supported_tuning = TuningSettings(BackpropSettings(learning_rate=learning_rate))
        if self.filter != FilterSettings() or self.tuning != supported_tuning:
            raise PacnetError(
                "of the filter and tuning settings, only learning_rate applies to a value function"
            )

    def _check_online_settings(self) -> None:
        """Reject settings that online training would ignore."""
        default_tuning = TuningSettings()
        is_changed_by_name = {
            "the evolution settings": self.evolution != EvolutionSettings(),
            "the filter settings": self.filter != FilterSettings(),
            "loss": self.tuning.backprop.loss != default_tuning.backprop.loss,
            "anchor": self.tuning.anchor != default_tuning.anchor,
        }
        for name, is_changed in is_changed_by_name.items():
            if is_changed:
                raise PacnetError(f"{name} would have no effect: {ONLINE_TRAINING_REASON}")

    def to_json(self) -> Header:
        """Return all fields but `arena`, which is stored with the initial agent."""
        return {name: value for name, value in asdict(self).items() if name != "arena"}

    @staticmethod
    def from_json(data: Header, arena: Arena) -> TrainingSettings:
        """Rebuild the settings from the `data` that `to_json` returned, and their `arena`."""
        evolution = EvolutionSettings(**data["evolution"])
        if not data["finetunes"]:
            return TrainingSettings(arena, seed=data["seed"], evolution=evolution, finetunes=False)
        filter_fields = data["filter"] | {"rules": tuple(data["filter"]["rules"])}
        backprop = BackpropSettings(**data["tuning"]["backprop"])
        tuning_fields = data["tuning"] | {"backprop": backprop}
        nested_settings: Header = {
            "evolution": evolution,
            "filter": FilterSettings(**filter_fields),
            "tuning": TuningSettings(**tuning_fields),
        }
        return TrainingSettings(arena, **(data | nested_settings))
