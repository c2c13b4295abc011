"""The table of test scores that `pacnet eval` prints."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pacnet.formatting import Table, format_count, format_margin
from pacnet.stats import Estimate, compute_wilson_interval

_MIN_BOARDS_WITH_ONE_DECIMAL = 10


class PlayerStatistics(NamedTuple):
    """The statistics of one player, which fill one row of the table."""

    summary: dict[str, Any]  # the player's entry in `pacnet eval --json`
    boards_per_game: Estimate  # cleared boards
    deaths_per_board: Estimate


def _format_row(statistics: PlayerStatistics) -> list[str]:
    summary = statistics.summary
    boards = statistics.boards_per_game
    boards_format = ".2f" if boards.mean < _MIN_BOARDS_WITH_ONE_DECIMAL else ".1f"
    return [
        summary["agent"],
        f"{summary['mean_score']:,.0f}",
        format_margin(summary["ci95"]),
        f"{summary['median_score']:,.0f}",
        f"{summary['best_score']:,.0f}",
        format(boards, boards_format),
        f"{statistics.deaths_per_board:.3f}",
    ]


def _format_counts(summary: dict[str, Any]) -> str:
    """Return the note that gives the event counts behind a player's row."""
    game_count = summary["games"]
    deaths = format_count(summary["deaths"], "death")
    boards = format_count(summary["boards_played"], "board")
    low, high = compute_wilson_interval(round(summary["win_rate"] * game_count), game_count)
    clauses = [
        f"{deaths} on {boards}",
        f"{summary['win_rate']:.1%} of games cleared a board (95%: {low:.1%} to {high:.1%})",
    ]
    ending_descriptions = {
        "stalled": "stalled",
        "capped": "cleared the last board",
        "cut_off": "was cut off" if summary["cut_off"] == 1 else "were cut off",
        "timed_out": "ran out of time",
    }
    for key, description in ending_descriptions.items():
        if summary[key]:
            clauses.append(f"{format_count(summary[key], 'game')} {description}")
    if summary["distinct_games"] <= game_count / 2:
        clauses.append(f"games repeat, with only {summary['distinct_games']:,} distinct")
    return f"{summary['agent']}: {'; '.join(clauses)}"


def build_score_table(players: Sequence[PlayerStatistics], arena_description: str) -> Table:
    """Build the table of players that played the same games.

    Args:
        players: One entry for each row. The first is the baseline of the paired differences.
        arena_description: The level and rules, for the caption.

    Returns:
        The table, with event counts and paired differences as its notes.
    """
    header = ["agent", "mean", "95% +/-", "median", "best", "boards", "deaths/board"]
    notes = [_format_counts(player.summary) for player in players]
    baseline = players[0].summary
    for player in players[1:]:
        summary = player.summary
        low, high = summary["difference_ci95"]
        interval = "one game" if low is None else f"95%: {low:+,.0f} to {high:+,.0f}"
        notes.append(f"{summary['agent']} against {baseline['agent']}, game by game:")
        notes.append(f"  {summary['difference']:+,.0f} ({interval})")
    caption = f"{format_count(baseline['games'], 'unseen game')} of {arena_description}"
    return Table(caption, [header, *map(_format_row, players)], notes)
