"""Formatting of text and tables of results, for a terminal or a notebook."""

import shutil
import textwrap
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

_COLUMN_GAP = "  "


def wrap_text(text: str, indent: int = 2) -> str:
    """Wrap `text` at the terminal's width, or at 80 columns if stdout is not a terminal.

    Lines after the first are indented by `indent` spaces. Words, such as paths, are never split.
    """
    return textwrap.fill(
        text,
        width=shutil.get_terminal_size().columns,
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or regular plural of `noun`: "1 game", "2,000 games"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"


def format_margin(bounds: Sequence[float | None] | None) -> str:
    """Format half of the width of the interval `bounds`, or "-" if it is undefined."""
    low, high = bounds or (None, None)
    if low is None or high is None:
        return "-"
    return f"{(high - low) / 2:,.0f}"


def _split_columns(widths: Sequence[int], available_width: int) -> list[list[int]]:
    """Partition the indices of the columns after the first into blocks that each fit a line."""
    blocks: list[list[int]] = [[]]
    line_width = 0
    for index, width in enumerate(widths[1:], 1):
        line_width += len(_COLUMN_GAP) + width
        if blocks[-1] and line_width > available_width:
            blocks.append([])
            line_width = len(_COLUMN_GAP) + width
        blocks[-1].append(index)
    return blocks


class Table(NamedTuple):
    """A table of formatted cells.

    Attributes:
        caption: The text above the table.
        rows: The header row, and then the data rows. The first cell of a row is its name.
        notes: The lines below the table.
    """

    caption: str
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def __str__(self) -> str:
        """Fit the terminal: first by giving long names their own lines, then by splitting columns.

        Names are left-aligned, and the other cells right-aligned.
        """
        terminal_width = shutil.get_terminal_size().columns
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        name_width = widths[0]
        if sum(widths) + len(_COLUMN_GAP) * (len(widths) - 1) > terminal_width:
            name_width = len(self.rows[0][0])
        lines = [wrap_text(self.caption)]
        for block in _split_columns(widths, terminal_width - name_width):
            for row in self.rows:
                name = row[0]
                if len(name) > name_width:
                    lines.append(name)
                    name = ""
                cells = [row[index].rjust(widths[index]) for index in block]
                lines.append(_COLUMN_GAP.join([name.ljust(name_width), *cells]).rstrip())
        return "\n".join([*lines, *map(wrap_text, self.notes)])

    def to_html(self) -> str:
        """Return the table as HTML, with all text escaped."""
        rows = ""
        for row_index, (name, *cells) in enumerate(self.rows):
            tag = "th" if row_index == 0 else "td"
            name_cell = f'<{tag} style="text-align: left">{escape(name)}</{tag}>'
            value_cells = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
            rows += f"<tr>{name_cell}{value_cells}</tr>"
        notes = "<br>".join(map(escape, self.notes))
        body = f"<p>{escape(self.caption)}</p><table>{rows}</table><p><small>{notes}</small></p>"
        # These classes stop Jupyter from parsing a `$` as the start of a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
