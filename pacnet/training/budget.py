"""A training's limits, and their division among the stages and the final model selection."""

import math
from dataclasses import asdict, dataclass, replace

from pacnet.errors import PacnetError, check_number
from pacnet.training.config import TrainingSettings
from pacnet.training.metrics import Clock, MoveCounter

# The default budgets, in simulated moves.
EVOLVE_MOVES = 8_000_000
TRAIN_MOVES = 33_000_000
VALUE_MOVES = 60_000_000  # A value function's moves cost about a fifth as much.
_ONLINE_BUDGET_FACTOR = 1.2
_NO_SEARCH_BUDGET_FACTOR = 4  # The moves of an agent without search sensors are cheaper.
_ONE_BOARD_BUDGET_DIVISOR = 2.5  # A game of one board is learned sooner.
# Unless the user sets `generations`, evolution gets at most a quarter of `train`'s budget.
_EVOLUTION_BUDGET_DIVISOR = 4
# The rest of the budget, and at least `_MIN_RESERVED_MOVES`, is for the final model selection.
_LEARNING_FRACTION = 0.9
_MIN_RESERVED_MOVES = 20_000
_LIMIT_RANGES = {
    "moves": (1, 10**13),
    "seconds": (0.001, 1e7),
    "generations": (1, 10**7),
    "rounds": (1, 10**7),
}


@dataclass(frozen=True)
class Budget:
    """The limits that the user set. Training stops at whichever it reaches first.

    Attributes:
        moves: The number of simulated moves.
        seconds: The elapsed time, excluding compilation.
        generations: The number of generations. In `train`, this ends only the evolution.
        rounds: The number of rounds.
        target: A mean score on validation games.
    """

    moves: int | None = None
    seconds: float | None = None
    generations: int | None = None
    rounds: int | None = None
    target: float | None = None

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMIT_RANGES.items():
            limit = getattr(self, name)
            if limit is not None:
                check_number(f"the number of {name}", limit, low, high)
        if self.target is not None:
            check_number("the target", self.target, -(10**12), 1e12)
            object.__setattr__(self, "target", float(self.target))

    @property
    def is_capped(self) -> bool:
        """Whether there is a limit in moves or seconds."""
        return bool(self.moves or self.seconds)

    def merge_on_resume(
        self, requested: Budget, used_amounts: dict[str, float], *, finetunes: bool
    ) -> Budget:
        """Return the budget of a resumed training whose stored budget is this one.

        Any requested limit replaces all stored ones. The exceptions are `target` and `train`'s
        `generations`, which replace only themselves and otherwise persist.

        Args:
            requested: The limits that were given on resuming.
            used_amounts: The moves, seconds, generations and rounds so far, by field name.
            finetunes: True for `train`, and False for `evolve`.

        Raises:
            PacnetError: If a new limit is below the amount that is already used.
        """
        target = self.target if requested.target is None else requested.target
        requested = replace(requested, target=None)
        for name, limit in asdict(requested).items():
            is_new = limit not in (None, getattr(self, name))
            if is_new and limit < used_amounts[name]:
                raise PacnetError(
                    f"this training has already used {used_amounts[name]:,.0f} {name}"
                )
        if not finetunes:
            limits = self if requested == Budget() else requested
            return replace(limits, target=target)
        limits = requested if requested.is_capped or requested.rounds else self
        generations = requested.generations or self.generations
        return replace(limits, generations=generations, target=target)


def compute_equivalent_move_budget(simulated_moves: int) -> int:
    """Return the `Budget.moves` under which learning ends after `simulated_moves`."""
    return max(
        int((simulated_moves - 1) / _LEARNING_FRACTION), simulated_moves + _MIN_RESERVED_MOVES
    )


@dataclass
class StageBudget:
    """The limits at which a stage stops learning.

    Attributes:
        counter: The training's move counter.
        clock: The training's clock.
        max_moves: The limit on `counter.simulated`, which includes earlier stages.
        max_seconds: The limit on `clock.seconds`, which includes earlier stages.
        max_steps: The limit on this stage's generations or rounds.
        has_overrun: Set by a stage that `max_seconds` stopped at a point that no budget in moves
            can reproduce.
    """

    counter: MoveCounter
    clock: Clock
    max_moves: float = math.inf
    max_seconds: float = math.inf
    max_steps: float = math.inf
    has_overrun: bool = False

    def get_spent_fraction(self, step_count: int) -> float:
        """Return the used fraction, at most 1, of the nearest limit after `step_count` steps."""
        fraction = max(
            self.counter.simulated / self.max_moves,
            self.clock.seconds / self.max_seconds,
            step_count / self.max_steps,
        )
        return min(fraction, 1.0)

    def is_spent(self, step_count: int) -> bool:
        """Whether any limit is reached after `step_count` steps."""
        return self.get_spent_fraction(step_count) == 1


def _compute_default_budget_divisor(settings: TrainingSettings, *, uses_search: bool) -> float:
    """Return the number by which `EVOLVE_MOVES` and `TRAIN_MOVES` are divided for a training."""
    divisor = _ONE_BOARD_BUDGET_DIVISOR if settings.arena.rules.last_board == 1 else 1.0
    if settings.teaches:
        return divisor / _ONLINE_BUDGET_FACTOR
    if not uses_search:
        return divisor / _NO_SEARCH_BUDGET_FACTOR
    return divisor


def split_budget(
    budget: Budget,
    settings: TrainingSettings,
    *,
    uses_search: bool,
    counter: MoveCounter,
    clock: Clock,
) -> list[StageBudget]:
    """Return each stage's budget. The last one's moves and seconds limit all stages.

    Args:
        budget: The user's limits. If it has none for the last stage, the default applies.
        settings: The training's settings.
        uses_search: Whether the agent has search sensors.
        counter: The training's move counter.
        clock: The training's clock.
    """
    divisor = _compute_default_budget_divisor(settings, uses_search=uses_search)
    last_stage_steps = budget.rounds if settings.finetunes else budget.generations
    total_moves: float
    if budget.moves:
        total_moves = budget.moves
    elif last_stage_steps or budget.seconds:
        total_moves = math.inf
    elif settings.reward:
        total_moves = VALUE_MOVES + (0 if settings.teaches else EVOLVE_MOVES // divisor)
    else:
        total_moves = (TRAIN_MOVES if settings.finetunes else EVOLVE_MOVES) // divisor
    total_seconds = budget.seconds or math.inf
    learning_moves = max(
        min(_LEARNING_FRACTION * total_moves, total_moves - _MIN_RESERVED_MOVES), 1
    )
    last_stage = StageBudget(
        counter,
        clock,
        max_moves=learning_moves,
        max_seconds=_LEARNING_FRACTION * total_seconds,
        max_steps=last_stage_steps or math.inf,
    )
    if not settings.finetunes:
        return [last_stage]
    if budget.generations:
        # The default number of moves does not truncate the generations that the user asked for.
        max_moves = learning_moves if budget.moves else math.inf
        return [replace(last_stage, max_moves=max_moves, max_steps=budget.generations), last_stage]
    evolution_moves = min(
        EVOLVE_MOVES // divisor, total_moves / _EVOLUTION_BUDGET_DIVISOR, learning_moves
    )
    evolution_seconds = total_seconds / _EVOLUTION_BUDGET_DIVISOR
    first_stage = StageBudget(
        counter, clock, max_moves=evolution_moves, max_seconds=evolution_seconds
    )
    return [first_stage, last_stage]
