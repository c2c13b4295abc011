"""A game's rules and reward coefficients, as data that agents and recordings store.

The field names of `Rules`, `Prices` and `Board` are keys in stored files, and must not change.
"""

import inspect
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, NamedTuple

from pacnet.engine.field_spec import FieldSpec, trim_repeats
from pacnet.engine.rule_sets import FORMAT_1_PRICES, RULE_SETS
from pacnet.engine.state import MAX_GHOSTS, PERSONALITY_MASK
from pacnet.errors import PacnetError, check_choice, check_number, check_type, convert_to_tuple

ARCADE_KINDS = ("blinky", "pinky", "inky", "clyde")
#: Berkeley's two ghost kinds, whose random move probabilities override `Rules.randomness`.
FIXED_RANDOMNESS = {"random": 1.0, "directional": 0.2}
GHOST_KINDS = ("arcade", *ARCADE_KINDS, "line", "manhattan", "path", *FIXED_RANDOMNESS)
FRIGHTENED_POLICIES = ("usual", "random", "flee", "chase")
MAX_BOARDS = 32  # entries in a table by board; the last one applies to all later boards
PHASE_COUNT = 8  # of the ghosts' schedule; the last phase is an endless chase
DERIVED: Any = "derived"  # in place of a reward coefficient: derive it from the game's points

# The prerequisites of fields, as error messages state them.
REAL_TIME = "turns = false"
TURN_BASED = "turns = true"
_HAS_TARGETING_GHOST = "a ghost_kind is other than random and directional"
_HAS_PATROLS = "turns = false and trip_moves > 0"
_HAS_PELLET_COUNTERS = "turns = false and release_seconds = []"
_HAS_FRUIT = "turns = false and fruit_dots is not []"

# The valid lengths of lists.
_BOARD_TABLE_LENGTHS = range(1, MAX_BOARDS + 1)
_PAIR_LENGTHS = range(2, 3)
_PERSONALITY_LENGTHS = range(4, 5)


def _make_field(description: str, limits: tuple[Any, ...] = (), **options: Any) -> Any:
    """Return a field with a `FieldSpec`. Its default, None, selects the rule set's value."""
    return field(default=None, metadata={"spec": FieldSpec(description, limits, **options)})


def _make_real_time_field(description: str, limits: tuple[Any, ...] = (), **options: Any) -> Any:
    return _make_field(description, limits, prerequisite=REAL_TIME, **options)


def _make_coefficient_field(description: str, limits: tuple[float, float]) -> Any:
    return _make_field(description, limits, keyword=DERIVED)


def _make_board_spec(
    description: str, limits: tuple[float, float], prerequisite: str = REAL_TIME
) -> FieldSpec:
    return FieldSpec(
        description,
        limits,
        shape=(_BOARD_TABLE_LENGTHS,),
        prerequisite=prerequisite,
        per_board=True,
    )


class Board(NamedTuple):
    """The rules that change from board to board: one entry of `Rules.boards`.

    Attributes:
    """

    fruit_points: int
    pac_speed: int
    ghost_speed: int
    tunnel_speed: int
    powered_speed: int
    blue_speed: int
    blue_seconds: float
    flashes: int
    elroy_dots: int


_SPEED_LIMITS = 10, 244
# In the order of the fields of `Board`.
_BOARD_SPECS = {
    "fruit_points": _make_board_spec("the points for a fruit", (0, 10_000), _HAS_FRUIT),
    "pac_speed": _make_board_spec(
        "Pac-Man's speed, in percent of 9.47 tiles a second", _SPEED_LIMITS
    ),
    "ghost_speed": _make_board_spec("a dangerous ghost's speed", _SPEED_LIMITS),
    "tunnel_speed": _make_board_spec("a ghost's speed in a tunnel or in the house", _SPEED_LIMITS),
    "powered_speed": _make_board_spec("Pac-Man's speed while a power pellet lasts", _SPEED_LIMITS),
    "blue_speed": _make_board_spec("a frightened ghost's speed", _SPEED_LIMITS),
    "blue_seconds": _make_board_spec(
        "the time for which a power pellet frightens the ghosts", (0.0, 244.0)
    ),
    "flashes": _make_board_spec(
        "the number of times that frightened ghosts flash before they recover", (0, 244)
    ),
    "elroy_dots": _make_board_spec(
        "the remaining pellets (of 244) at which Blinky's speed gains 5%; at half as many, 10%",
        (0, 244),
    ),
}


@dataclass(frozen=True)
class Prices:
    """The reward-shaping coefficients: what the learners add to the game's points.

    Each is a number or, except for `discount`, `"derived"` to compute it from the game's points.
    One that is not given has the rule set's value. `Rules` validates them.

    Attributes:
    """

    death: float = _make_coefficient_field("the cost of a death", (1.0, 1e7))
    stall: float = _make_coefficient_field("the cost of a stall", (0.0, 1e7))
    pellet: float = _make_coefficient_field("the bonus for a pellet", (-1e4, 1e4))
    last: float = _make_coefficient_field(
        "a bonus for a pellet, divided by the number of pellets that remained", (0.0, 1e6)
    )
    deep: float = _make_coefficient_field(
        "a bonus for a pellet, times its squared distance from a junction", (0.0, 1e4)
    )
    hunger: float = _make_coefficient_field(
        "the cost of a move, times the squared fraction of the stall limit that is used", (0.0, 1e6)
    )
    power: float = _make_coefficient_field(
        "the cost of eating a power pellet early, or of leaving one at a turn-based win", (0.0, 1e6)
    )
    distance: float = _make_coefficient_field(
        "at the end of a rollout, the cost of each move to the nearest pellet", (0.0, 1e4)
    )
    discount: float = _make_field("the discount factor for each move of a rollout", (0.5, 1.0))


@dataclass(frozen=True)
class Rules:
    """The rules of a game: a named rule set, with any fields changed.

    `Rules()` is the arcade's, and `Rules("berkeley", ghosts=2)` is another set with one change. A
    field that is not given has the rule set's value. In a list by board or by ghost, the last entry
    applies to the rest. Counts "of 244" scale with the level's number of pellets.

    Raises:
        PacnetError: If a value is invalid, or inconsistent with another.

    Attributes:
        name: The rule set (arcade, berkeley, atari).
        boards: A `Board` for each board. `changed` sets its columns by name, such as
            `"boards.ghost_speed"`.
        prices: The reward-shaping coefficients, as a `Prices`.
    """

    name: str = "arcade"
    ghosts: int = _make_field("the maximum number of the level's ghosts that play", (0, MAX_GHOSTS))
    ghost_kind: str | tuple[str, ...] = _make_field(
        "how a ghost selects its target", GHOST_KINDS, per_ghost=True
    )
    randomness: float | tuple[float, ...] = _make_field(
        "the probability that a ghost chooses at random at a junction",
        (0.0, 1.0),
        prerequisite=_HAS_TARGETING_GHOST,
        per_ghost=True,
    )
    when_blue: str | tuple[str, ...] = _make_field(
        "how a frightened ghost steers", FRIGHTENED_POLICIES, per_ghost=True
    )
    own_speed: int | tuple[int, ...] = _make_real_time_field(
        "a dangerous ghost's speed, in percent of boards.ghost_speed", (10, 200), per_ghost=True
    )
    u_turns: float = _make_field("the probability that a ghost reverses on a tile", (0.0, 0.9))
    trip_moves: int = _make_real_time_field(
        "a released or frightened ghost patrols to a random corner, and then takes a random walk "
        "of up to this many tiles; 0 for no patrols",
        (0, 200),
    )
    trip_seconds: float = _make_field(
        "the mean time between random patrols of all ghosts; 0 for none",
        (0.0, 600.0),
        prerequisite=_HAS_PATROLS,
    )
    catch_distance: float = _make_real_time_field(
        "Pac-Man collides with ghosts and fruit on the same tile, or nearer than this many tiles",
        (0.0, 2.0),
    )
    corner_gain: float = _make_real_time_field(
        "the fraction of a move's time that Pac-Man saves at a corner", (0.0, 0.9)
    )
    pellet_frames: float = _make_real_time_field(
        "Pac-Man's delay for a pellet, in frames at 60.6 a second", (0.0, 60.0)
    )
    power_frames: float = _make_real_time_field(
        "Pac-Man's delay for a power pellet, in frames", (0.0, 60.0)
    )
    lives: int = _make_real_time_field("the number of lives at the start", (1, 99))
    last_board: int = _make_real_time_field("the game ends after this board", (1, 255))
    stall_moves: int = _make_field(
        "the number of moves without a pellet that ends the game; 0 for no limit", (0, 100_000)
    )
    time_limit: float = _make_field(
        "the game's maximum length in seconds, of 8 turns each if turn-based; 0 for no limit",
        (0.0, 1e4),
    )
    pellet_points: int = _make_field("the points for a pellet", (0, 500))
    power_points: int = _make_field("the points for a power pellet", (0, 500))
    ghost_points: int = _make_field(
        "the points for a ghost, which double in a chain unless the game is turn-based", (0, 1000)
    )
    extra_life: int = _make_real_time_field(
        "the score that earns an extra life; 0 for none", (0, 10**9)
    )
    boards: tuple[Board, ...] = None  # type: ignore[assignment]
    move_points: int = _make_field("the points for each move", (-100, 0))
    clear_points: int = _make_field("the points for clearing a board", (0, 10_000))
    death_points: int = _make_field("the points for being caught", (-10_000, 0))
    turns: bool = _make_field(
        "whether the game is turn-based: Pac-Man and then each ghost move a tile, with no speeds"
    )
    wraps: bool = _make_field("whether a border that is open at both ends is a tunnel")
    house: bool = _make_real_time_field("whether doors keep Pac-Man out of the ghost house")
    power_needed: bool = _make_field("whether clearing a board requires its power pellets too")
    scared_moves: int = _make_field(
        "the number of turns for which a power pellet frightens the ghosts",
        (0, 10_000),
        prerequisite=TURN_BASED,
    )
    fruit_dots: tuple[int, ...] = _make_real_time_field(
        "the pellets eaten (of 244) at which fruit appears; [] for no fruit",
        (1, 244),
        shape=(_PAIR_LENGTHS,),
        allows_empty=True,
    )
    fruit_seconds: tuple[float, float] = _make_field(
        "the minimum and maximum time for which fruit stays",
        (0.0, 600.0),
        shape=(_PAIR_LENGTHS,),
        prerequisite=_HAS_FRUIT,
    )
    fruit_speed: int = _make_field(
        "the speed of the fruit's random walk; 0 for stationary fruit",
        (0, 244),
        prerequisite=_HAS_FRUIT,
    )
    schedule: tuple[tuple[float, ...], ...] = _make_real_time_field(
        "by board, the seconds of scatter, chase, scatter and so on; an endless chase follows",
        (0.0, 10_000.0),
        shape=(_BOARD_TABLE_LENGTHS, range(PHASE_COUNT)),
        per_board=True,
    )
    own_dots: tuple[tuple[int, ...], ...] = _make_field(
        "by board, the pellets (of 244) that each of the four ghosts counts before its release",
        (0, 244),
        shape=(_BOARD_TABLE_LENGTHS, _PERSONALITY_LENGTHS),
        prerequisite=_HAS_PELLET_COUNTERS,
        per_board=True,
    )
    shared_dots: tuple[int, ...] = _make_field(
        "after a death, the pellets (of 244) on one shared counter that release each ghost",
        (0, 244),
        shape=(_PERSONALITY_LENGTHS,),
        prerequisite=_HAS_PELLET_COUNTERS,
    )
    idle_seconds: tuple[float, ...] = _make_field(
        "by board, the time without a pellet that releases a ghost",
        (0.0, 600.0),
        shape=(_BOARD_TABLE_LENGTHS,),
        prerequisite=_HAS_PELLET_COUNTERS,
        per_board=True,
    )
    release_seconds: tuple[float, ...] = _make_real_time_field(
        "by ghost, the time of its release on each board and life; [] to count pellets instead",
        (0.0, 600.0),
        shape=(range(MAX_GHOSTS + 1),),
    )
    eyes: bool = _make_real_time_field(
        "whether an eaten ghost travels to its home tile; if not, it is there at once"
    )
    revive_seconds: float = _make_real_time_field(
        "the minimum time that an eaten ghost waits on its home tile", (0.0, 600.0)
    )
    prices: Prices = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        check_choice("rules", self.name, RULE_SETS)
        values = RULE_SETS[self.name] | self.get_values()
        for name, spec in FIELDS.items():
            values[name] = spec.validate_value(name, values[name])
        for name, value in _nest_values(values).items():
            object.__setattr__(self, name, value)
        self._check_consistency()

    def _check_consistency(self) -> None:
        if self.turns and not set(self.get_ghost_kinds()).isdisjoint(ARCADE_KINDS):
            raise PacnetError(
                "a turn-based game has line, manhattan, path, random or directional ghosts only"
            )
        if self.turns and (self.lives != 1 or self.last_board != 1 or self.house):
            raise PacnetError("a turn-based game has one life, one board and no house")
        if self.fruit_seconds[0] > self.fruit_seconds[1]:
            raise PacnetError(
                f"fruit_seconds must give the minimum first, not {list(self.fruit_seconds)}"
            )

    @staticmethod
    def from_rule_set(name: str, **changes: Any) -> Rules:
        """Return a rule set with some fields changed.

        Args:
            name: The rule set: `"arcade"`, `"berkeley"` or `"atari"`.
            changes: New values as for `changed`, or a complete `boards` or `prices`.

        Raises:
            PacnetError: If a name is unknown or a value is invalid.
        """
        nested_fields = {key: changes.pop(key) for key in ("boards", "prices") if key in changes}
        return Rules(name, **nested_fields).changed(changes)

    def get_values(self) -> dict[str, Any]:
        """Return the value of every field, by the name that `changed` and rules files use."""
        # During construction, the fields that were not given are still None.
        values: dict[str, Any] = {}
        if self.boards is not None:
            values.update(_iter_board_columns(self.boards))
        if not isinstance(self.prices, Prices | None):
            raise PacnetError(f"prices must be a pacnet.Prices, not {self.prices!r}")
        for owner, prefix in ((self, ""), (self.prices or Prices(), "prices.")):
            for name in _get_specs(owner):
                value = getattr(owner, name)
                if value is not None:
                    values[prefix + name] = value
        return values

    def changed(self, changes: Mapping[str, Any]) -> Rules:
        """Return a copy with some fields changed.

        Args:
            changes: The new values by name, such as `"lives"`, `"boards.ghost_speed"` or
                `"prices.death"`. A single value for a table by board applies to every board.

        Raises:
            PacnetError: If a name is unknown or a value is invalid.
        """
        check_type("changes", changes, Mapping)
        values = self.get_values()
        for name, value in changes.items():
            check_choice("rule", name, FIELDS)
            values[name] = FIELDS[name].validate_value(name, value)
        return replace(self, **_nest_values(values))

    def has_effect(self, name: str) -> bool:
        """Return whether the field `name` has any effect, given the other fields.

        Args:
            name: A field's name, as `--set` takes it.
        """
        is_satisfied = {
            TURN_BASED: self.turns,
            REAL_TIME: not self.turns,
            _HAS_TARGETING_GHOST: not set(self.get_ghost_kinds()).issubset(FIXED_RANDOMNESS),
            _HAS_PATROLS: bool(self.trip_moves) and not self.turns,
            _HAS_PELLET_COUNTERS: not (self.turns or self.release_seconds),
            _HAS_FRUIT: bool(self.fruit_dots) and not self.turns,
        }
        return is_satisfied.get(FIELDS[name].prerequisite, True)

    def get_ghost_kinds(self) -> list[str]:
        """Return the kind of each of the 8 possible ghosts, with `arcade` as its personality."""
        return [
            ARCADE_KINDS[index & PERSONALITY_MASK] if kind == "arcade" else kind
            for index, kind in enumerate(expand_per_ghost(self.ghost_kind))
        ]

    def get_changes(self) -> dict[str, Any]:
        """Return the values that differ from the named rule set's, by field name."""
        base_values = Rules(self.name).get_values()
        return {
            name: compact_value(name, value)
            for name, value in self.get_values().items()
            if compact_value(name, value) != compact_value(name, base_values[name])
        }

    def describe(self) -> str:
        """Return a caption for a score, such as "arcade rules with lives=1".

        It omits the reward coefficients, which do not affect the score.
        """
        changes = [
            f"other {name}" if isinstance(value, tuple) else f"{name}={str(value).lower()}"
            for name, value in self.get_changes().items()
            if not name.startswith("prices.")
        ]
        return f"{self.name} rules with {', '.join(changes)}" if changes else f"{self.name} rules"

    def to_json(self) -> dict[str, Any]:
        """Return all fields as JSON-serializable data, which `from_json` reads."""
        return asdict(self)

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> Rules:
        """Return the rules in `data`, which `to_json` of this or an earlier release returned.

        Args:
            data: The rules' name and fields.

        Raises:
            PacnetError: If a value is invalid.
        """
        if "prices" in data:
            return Rules(**{**data, "prices": Prices(**data["prices"])})
        # Format 1 stored no prices, and its other tables ended where `boards` did.
        rules = Rules(**data, prices=Prices(*FORMAT_1_PRICES[data.get("name", "arcade")]))
        tables = "schedule", "own_dots", "idle_seconds"
        return rules.changed({name: getattr(rules, name)[: len(rules.boards)] for name in tables})


def _get_specs(owner: Any) -> dict[str, FieldSpec]:
    """Return the specs of the fields of a dataclass or its instance, by field name."""
    return {entry.name: entry.metadata["spec"] for entry in fields(owner) if entry.metadata}


#: Every field, by the name that rules files and `--set` give it.
FIELDS: dict[str, FieldSpec] = {
    **_get_specs(Rules),
    **{f"boards.{name}": spec for name, spec in _BOARD_SPECS.items()},
    **{f"prices.{name}": spec for name, spec in _get_specs(Prices).items()},
}


def _document_fields(owner: type, specs: Mapping[str, FieldSpec]) -> None:
    """Append the fields' descriptions to a docstring that ends with its Attributes section."""
    lines = [inspect.cleandoc(owner.__doc__ or "")]
    for name, spec in specs.items():
        entry = f"{name}: {spec.format_description()}"
        lines += textwrap.wrap(entry, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)
    owner.__doc__ = "\n".join(lines)


_document_fields(Rules, _get_specs(Rules))
_document_fields(Prices, _get_specs(Prices))
_document_fields(Board, _BOARD_SPECS)


def get_board_entry(table: tuple[Any, ...], board_number: int) -> Any:
    """Return the entry of `table` for a board, counted from 1. The last entry repeats."""
    return table[min(board_number, len(table)) - 1]


def expand_per_ghost(value: Any) -> list[Any]:
    """Return `MAX_GHOSTS` values, from one for all ghosts or a tuple whose last entry repeats."""
    values = value if isinstance(value, tuple) else (value,)
    return [values[min(index, len(values) - 1)] for index in range(MAX_GHOSTS)]


def compact_value(name: str, value: Any) -> Any:
    """Return the shortest equivalent of `value` for the field `name`: see `trim_repeats`."""
    return trim_repeats(value) if FIELDS[name].per_board else value


def _iter_board_columns(boards: Any) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Yield the name in `FIELDS` and the values of each column of `Rules.boards`."""
    rows = [convert_to_tuple("a row of boards", row) for row in convert_to_tuple("boards", boards)]
    check_number("the number of rows in boards", len(rows), 1, MAX_BOARDS)
    if any(len(row) != len(_BOARD_SPECS) for row in rows):
        raise PacnetError(f"a row of boards holds {', '.join(_BOARD_SPECS)}")
    for index, name in enumerate(_BOARD_SPECS):
        yield f"boards.{name}", tuple(row[index] for row in rows)


def _nest_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """Convert values by their names in `FIELDS` to keyword arguments of `Rules`."""
    columns = [values[f"boards.{name}"] for name in _BOARD_SPECS]
    board_count = max(map(len, columns))
    boards = tuple(
        Board._make(get_board_entry(column, board_number) for column in columns)
        for board_number in range(1, board_count + 1)
    )
    prices = Prices(**{name: values[f"prices.{name}"] for name in _get_specs(Prices)})
    top_level = {name: value for name, value in values.items() if "." not in name}
    return top_level | {"boards": boards, "prices": prices}
