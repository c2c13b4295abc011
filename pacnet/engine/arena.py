"""The environment configuration for training or evaluation: levels and rules."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.batch import StateBatch
from pacnet.engine.level import Level, load_level, parse_level
from pacnet.engine.level_generation import generate_level
from pacnet.engine.maze import Maze, compile_maze
from pacnet.engine.rule_files import RulesSource, apply_rule_changes, load_rules
from pacnet.engine.rule_sets import DEFAULT_LEVELS, RULE_SETS
from pacnet.engine.rules import Rules
from pacnet.errors import PacnetError, check_type
from pacnet.storage import runs
from pacnet.storage.archive import Archive

RANDOM = "random"
LevelSource = str | Path | Level

_HELD_OUT_KEY_BIT = 63  # set in the RNG key of a game that is held out from training
_TRAINING_MAZE_COUNT = 64
_FIRST_TRAINING_MAZE_SEED = 1 << 62
_MAX_SEED_DIGITS = 100


def resolve_level(source: LevelSource) -> Level | None:
    """Return the level for a name, a path or `random:SEED`.

    For `random`, which stands for a new maze in each game, return None.

    Raises:
        PacnetError: If `source` does not give a valid level.
    """
    check_type("level", source, LevelSource)
    if source == RANDOM:
        return None
    prefix, _, seed = str(source).partition(":")
    if isinstance(source, str) and prefix == RANDOM and seed.isdecimal():
        if len(seed) > _MAX_SEED_DIGITS:
            raise PacnetError(f"a maze's seed must be at most 2**64, not {len(seed):,} digits long")
        return generate_level(int(seed))
    return load_level(source)


def is_agent_path(source: object) -> bool:
    """Return whether `source` is an agent file or a run directory, and not a rule set's name."""
    if not isinstance(source, str | os.PathLike) or source in ("", *RULE_SETS):
        return False
    return Path(source).suffix.lower() == ".npz" or Path(source).is_dir()


def resolve_rules(source: RulesSource) -> Rules:
    """Return the rules for a source of `load_rules`, an agent file or a run directory.

    Raises:
        PacnetError: If `source` does not give valid rules.
    """
    if isinstance(source, Rules) or not is_agent_path(source):
        return load_rules(source)
    path = Path(source)
    archive = Archive.open(runs.find_run_agent(path) if path.is_dir() else path, "agent")
    with archive.translate_read_errors():
        return Rules.from_json(archive.header["rules"])


@dataclass(frozen=True)
class Arena:
    """The levels and rules of a series of games.

    Attributes:
        levels: The levels, through which the games cycle. None stands for a random maze.
        rules: The rules of every game.
    """

    levels: tuple[Level | None, ...] = field(default_factory=lambda: (load_level("classic"),))
    rules: Rules = field(default_factory=Rules)

    def __post_init__(self) -> None:
        if not self.levels:
            raise PacnetError("choose at least one level")

    @staticmethod
    def from_sources(
        level: LevelSource | Iterable[LevelSource] | None = None, rules: RulesSource = "arcade"
    ) -> Arena:
        """Return the arena with the given levels and rules.

        Args:
            level: As for `changed`. The default is the rule set's levels, or else `classic`.
            rules: As for `changed`.

        Raises:
            PacnetError: If a level or the rules are invalid.
        """
        return Arena().changed(level, rules)

    def changed(
        self,
        level: LevelSource | Iterable[LevelSource | None] | None = None,
        rules: RulesSource | None = None,
        **rule_changes: Any,
    ) -> Arena:
        """Return a copy with other levels, other rules, or some fields of the rules changed.

        Args:
            level: One level or several, each a name, a path, a `Level`, `random` or `random:SEED`.
                None keeps the levels, unless `rules` is another rule set with default levels.
            rules: A rule set's name, a rules file, an agent file, a run directory or a `Rules`.
                None keeps the rules.
            rule_changes: New values for fields of the rules, as for `Rules.changed`.

        Raises:
            PacnetError: If a level or the rules are invalid, or a change has no effect.
        """
        new_rules = self.rules if rules is None else resolve_rules(rules)
        if level is None and new_rules.name != self.rules.name:
            level = DEFAULT_LEVELS.get(new_rules.name)
        sources: Iterable[LevelSource | None]
        if level is None:
            sources = self.levels
        elif isinstance(level, Iterable) and not isinstance(level, str):
            sources = level
        else:
            sources = [level]
        levels = tuple(None if source is None else resolve_level(source) for source in sources)
        if rule_changes:
            new_rules = apply_rule_changes(new_rules, rule_changes)
        return Arena(levels, new_rules)

    def first(self) -> Arena:
        """Return a copy with only the first level, on which an agent plays by default."""
        return Arena(self.levels[:1], self.rules)

    @property
    def name(self) -> str:
        """The distinct names of the levels, joined by `+`."""
        return "+".join(dict.fromkeys(level.name if level else RANDOM for level in self.levels))

    def get_maze(self, game_index: int, rng_key: int) -> Maze:
        """Return the maze of one game of the series.

        Args:
            game_index: The game's index, which selects the level cyclically.
            rng_key: The game's RNG key, which seeds a random maze. Training keys map to a small
                set of mazes that held-out keys never give.
        """
        level = self.levels[game_index % len(self.levels)]
        if level is None:
            is_held_out = rng_key >> _HELD_OUT_KEY_BIT
            training_seed = _FIRST_TRAINING_MAZE_SEED + rng_key % _TRAINING_MAZE_COUNT
            level = generate_level(rng_key if is_held_out else training_seed)
        return compile_maze(level, self.rules)

    def iter_batches(
        self, rng_keys: NDArray[np.uint64], max_batch_size: int
    ) -> Iterator[tuple[list[int], StateBatch]]:
        """Start a game for each key, in batches that share a maze.

        Args:
            rng_keys: The RNG key of each game.
            max_batch_size: The maximum number of games in a batch. A random maze has only one.

        Yields:
            The games' indices in `rng_keys`, and their batch.
        """
        for level_index, level in enumerate(self.levels):
            game_indices = range(level_index, len(rng_keys), len(self.levels))
            batch_size = max_batch_size if level else 1
            for start in range(0, len(game_indices), batch_size):
                batch_indices = list(game_indices[start : start + batch_size])
                maze = self.get_maze(level_index, int(rng_keys[batch_indices[0]]))
                yield batch_indices, StateBatch.start_games(maze, rng_keys[batch_indices])

    def to_json(self) -> dict[str, Any]:
        """Return the levels and rules as JSON-serializable data, which `from_json` reads."""
        return {"levels": list(map(serialize_level, self.levels)), "rules": self.rules.to_json()}

    @staticmethod
    def from_json(data: dict[str, Any]) -> Arena:
        """Return the arena in `data`, which `to_json` returned.

        Raises:
            PacnetError: If a level or the rules are invalid.
        """
        levels = tuple(
            parse_stored_level(entry["text"], entry["name"]) if entry else None
            for entry in data["levels"]
        )
        return Arena(levels, Rules.from_json(data["rules"]))


@lru_cache(maxsize=16)
def parse_stored_level(text: str, name: str) -> Level:
    """Parse the text of a serialized level.

    It has no comments, so its walls become `%`, which never starts a comment.
    """
    return parse_level(text.replace("#", "%"), name)


def serialize_level(level: Level | None) -> dict[str, str] | None:
    """Return the name and text of `level`, or None for a random maze."""
    return {"name": level.name, "text": level.text} if level else None
