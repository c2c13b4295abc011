"""The options that choose the arena: the levels and the rules."""

from typing import TYPE_CHECKING

import click

from pacnet.cli.options import Options, combine_options
from pacnet.cli.terminal import print_status
from pacnet.errors import PacnetError

if TYPE_CHECKING:
    from pacnet.engine.arena import Arena

#: The rules that have an option of their own, besides `--set`.
_SHORTHAND_NAMES = ("ghosts", "ghost_kind", "randomness", "lives", "last_board")
#: The names of all the options below.
ARENA_OPTION_NAMES = ("level", "rules", "set", *_SHORTHAND_NAMES)

set_option = click.option(
    "--set",
    metavar="FIELD=VALUE",
    multiple=True,
    help="Change one rule, or one reward coefficient (prices.NAME). Repeatable.",
)
arena_options = combine_options(
    click.option(
        "--level",
        metavar="NAME|PATH",
        multiple=True,
        help="A built-in level, a file, `random` or `random:SEED`. Repeat it to alternate between "
        "levels.  [default: the agent's, else classic]",
    ),
    click.option(
        "--rules",
        metavar="NAME|PATH",
        help="`arcade`, `berkeley`, `atari`, a .toml file (see `pacnet rules`), an agent's file or "
        "a run directory.  [default: the agent's, else arcade]",
    ),
    set_option,
    click.option("--ghosts", type=int, help="The maximum number of the level's ghosts that play."),
    click.option("--ghost-kind", metavar="KIND", help="The ghosts' policy; see `pacnet rules`."),
    click.option("--randomness", type=float, help="The probability that a ghost turns at random."),
    click.option("--lives", type=int, help="The initial number of lives."),
    click.option("--last-board", type=int, help="The board after which the game ends."),
)


def _warn_about_ghost_counts(arena: Arena, *, has_ghosts_option: bool) -> None:
    """Print a note for each level whose number of ghosts may surprise the user."""
    ghost_limit = arena.rules.ghosts
    is_limit_custom = has_ghosts_option or "ghosts" in arena.rules.get_changes()
    for level in dict.fromkeys(filter(None, arena.levels)):
        start_count = len(level.get_ghost_starts())
        if start_count > ghost_limit and not has_ghosts_option:
            print_status(
                f"{level.name} has {start_count} ghosts, of which the first {ghost_limit} play "
                "(see --ghosts)."
            )
        elif start_count < ghost_limit and is_limit_custom:
            print_status(f"{level.name} has starts for only {start_count} ghosts.")


def build_arena(options: Options, base: Arena | None = None, first_only: bool = False) -> Arena:
    """Build the arena that the options describe.

    Args:
        options: The command's options.
        base: The arena, usually an agent's, that supplies whatever the options omit.
        first_only: Whether to keep only the first level, unless `--level` is given.

    Returns:
        The levels and rules.

    Raises:
        PacnetError: If a level or a rule is invalid.
    """
    from pacnet.engine.arena import Arena
    from pacnet.engine.rule_files import apply_rule_changes, parse_settings

    shorthands = [
        f"{name}={options[name]}" for name in _SHORTHAND_NAMES if options[name] is not None
    ]
    changes = parse_settings([*shorthands, *options["set"]])
    arena = (base or Arena()).changed(options["level"] or None, options["rules"])
    if first_only and not options["level"]:
        arena = arena.first()
    arena = Arena(arena.levels, apply_rule_changes(arena.rules, changes))
    _warn_about_ghost_counts(arena, has_ghosts_option="ghosts" in changes)
    return arena


def reject_price_options(options: Options) -> None:
    """Reject `--set prices.*` in a command that only plays games.

    Args:
        options: The command's options.

    Raises:
        PacnetError: If a reward coefficient is set.
    """
    from pacnet.engine.rule_files import parse_settings

    for name in parse_settings(options["set"]):
        if name.startswith("prices."):
            raise PacnetError(
                f"--set {name} has no effect here: prices only shape training rewards"
            )
