"""Converts mazes in other notations: any grid of characters or numbers, given a legend.

A *token* is the text of one cell of the grid. The *legend* maps tokens to level symbols.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain, dropwhile
from typing import NamedTuple

from pacnet.engine.level import ALPHABET, GHOSTS, PACMAN, WALL, Level, Position, parse_level
from pacnet.engine.state import MAX_GHOSTS
from pacnet.errors import PacnetError

type _Grid = list[list[str]]
type _Legend = Mapping[str, str]

_WILDCARD = "*"
_ESCAPED_WILDCARD = "\\*"
_SYMBOL_ALIASES = {"_": " ", "%": WALL}
_LEGEND_ENTRY = re.compile(r"(.+?)= *([^,])(?: *,|\s*$)")
_BRACKETED = re.compile(r"[\[{(]([^\[\]{}()]*)[\]})]")
_QUOTED = re.compile(r"""(["'])(.*?)\1""")
_SINGLE_STRING = re.compile(r"""(["'])((?:(?!\1).)*)\1\s*,?""")
_CHARACTER_OR_NUMBER = re.compile(r".|-?\d{1,3}(\.\d*(e[-+]\d+)?)?")
_SEPARATORS = ",;\t|:/"
_QUOTES = "\"'"
_MIN_ROW_CELLS = 3  # a shorter string or sequence is no evidence of a row
# Fewer distinct cells than this may be the corners and the side of a small maze.
_MIN_HEADER_CELLS = {"row": 3, "column": 4}
_MAX_SEARCHED_STARTS = 20  # bounds the time for a grid that is full of actors


class _Cells(NamedTuple):
    rows: _Grid
    is_delimited: bool  # whether separators delimit the cells, so that rows must be complete


def _normalize_token(token: str) -> str:
    """Return `token`, with one spelling for equal numbers such as 1, 1.0 and 1e+00."""
    with suppress(ValueError):
        if token[-1:].isdigit() or token[:1].isdigit():
            return f"{float(token):.12g}"
    return token


def _parse_legend(legend: str | Mapping[str, str]) -> _Legend:
    """Return the level symbol of each normalized token."""
    if isinstance(legend, str):
        unparsed = _LEGEND_ENTRY.sub("", legend).strip()
        if unparsed or not legend:
            raise PacnetError(f"a legend looks like 'W=#,T=.,O=_', which {unparsed!r} does not")
        entries = [(token.strip() or " ", value) for token, value in _LEGEND_ENTRY.findall(legend)]
    else:
        entries = [(str(token), value) for token, value in legend.items()]
    symbols: dict[str, str] = {}
    for token, value in entries:
        symbol = _SYMBOL_ALIASES.get(value, str(value).upper())
        if symbol not in ALPHABET or re.search("=.+,", token):
            raise PacnetError(f"the legend's {token}={value} must end in one of # . o P G - _")
        if symbols.setdefault(_normalize_token(token), symbol) != symbol:
            raise PacnetError(f"the legend gives {token!r} two meanings")
    return symbols


def _split_lines(text: str) -> list[str]:
    """Return the lines from the grid's first row to its last, including the blank rows."""
    lines = re.sub(r"\n\s*\Z", "", text).splitlines()
    width = max(len(line.rstrip()) for line in lines)
    lines = list(dropwhile(lambda line: not line.strip(" ") and len(line) < width, lines))
    is_double_spaced = not any(lines[1::2])
    return lines[::2] if is_double_spaced else lines


def _split_rows(text: str, legend: _Legend) -> list[str]:
    """Return the rows of `text`: its innermost lists, else its quoted strings, else its lines."""
    # A single word in brackets is the size in an array declaration.
    lists = [row for row in _BRACKETED.findall(text) if not re.fullmatch(r"\w*", row)]
    if legend.keys().isdisjoint("[]{}()") and len(lists) > 1:
        rows = [" ".join(row.splitlines()).strip() for row in lists]
        matches = [match for match in map(_SINGLE_STRING.fullmatch, rows) if match]
        return [match[2] for match in matches] if len(matches) == len(rows) else rows
    strings = [string for _, string in _QUOTED.findall(text)]
    are_rows = all(len(string) >= _MIN_ROW_CELLS and string not in legend for string in strings)
    if len(strings) > 1 and are_rows and legend.keys().isdisjoint(_QUOTES):
        return strings
    return _split_lines(text)


def _split_at_separator(rows: list[str], separator: str) -> _Grid:
    cells = [[cell.strip().strip(_QUOTES) for cell in row.split(separator)] for row in rows]
    while len(cells) > 1 and not any(cells[-1]):
        cells.pop()
    if all(row[-1] == "" for row in cells[:-1]):  # the rows end with the separator
        cells = [row[:-1] if row[-1] == "" else row for row in cells]
    return [[cell or " " for cell in row] for row in cells]


def _is_token_list(words: list[str], legend: _Legend) -> bool:
    are_tokens = all(word in legend or _CHARACTER_OR_NUMBER.fullmatch(word) for word in words)
    return len(words) >= _MIN_ROW_CELLS and are_tokens


def _split_cells(rows: list[str], legend: _Legend) -> _Cells:
    """Split `rows` at a separator that most of them use, else at spaces, else into characters."""
    for separator in _SEPARATORS:
        delimited_row_count = sum(row.count(separator) > 1 for row in rows)
        if separator not in legend and 2 * delimited_row_count > len(rows):
            return _Cells(_split_at_separator(rows, separator), is_delimited=True)
    word_rows = [[word.strip(_QUOTES) for word in row.split()] for row in rows]
    has_unequal_word_counts = len({len(words) for words in word_rows if words}) > 1
    can_space_be_cell = " " in legend or " " not in legend.values()
    are_odd_columns_blank = not any(row[1::2].strip() for row in rows)
    if has_unequal_word_counts and can_space_be_cell and are_odd_columns_blank:
        # Spaces separate the cells, and some cells are spaces too.
        return _Cells([list(row.rstrip()[::2]) for row in rows], is_delimited=False)
    if 2 * sum(_is_token_list(words, legend) for words in word_rows) > len(rows):
        return _Cells(word_rows, is_delimited=True)
    width = max(len(row.rstrip()) for row in rows)
    return _Cells([list(row[:width]) for row in rows], is_delimited=False)


def _check_blank_rows(cells: _Grid, legend: _Legend, name: str) -> None:
    """Reject a blank row that may be either a spacer or a row of tiles."""
    filled_rows = [row for row in cells if "".join(row).strip()]
    has_blank_tiles = " " in legend or any(" " in row for row in filled_rows)
    for index, row in enumerate(cells):
        if not "".join(row).strip() and not (row and has_blank_tiles):
            raise PacnetError(f"{name}: row {index} is blank; remove it, or fill in its cells")


def _is_header(tokens: list[str], counts: Counter[str], legend: _Legend) -> bool:
    """Return whether `tokens` are consecutive indices, or distinct labels that only `*` matches."""
    labels = [token for token in tokens if token != " "]
    for start in (0, 1):
        indices = [str(index) for index in range(start, start + len(labels))]
        if len(labels) >= _MIN_ROW_CELLS and labels in (indices, [index[-1] for index in indices]):
            return True
    unlisted_count = sum(label not in legend and counts[label] == 1 for label in labels)
    return _WILDCARD in legend and len(set(labels)) == len(labels) < 2 * unlisted_count


def _check_headers(grid: _Grid, legend: _Legend, name: str) -> None:
    """Reject a header row or an index column, which would shift every tile."""
    counts = Counter(chain.from_iterable(grid))
    columns = [list(column) for column in zip(*grid, strict=True)]
    for axis, lines in (("row", grid), ("column", columns)):
        first = next((line for line in lines if set(line) != {" "}), [])
        if len(first) >= _MIN_HEADER_CELLS[axis] and _is_header(first, counts, legend):
            raise PacnetError(
                f"{name}: {axis} {lines.index(first)} looks like a header "
                f"({' '.join(first).strip()!r:.40}); keep only the grid in the file"
            )


def _read_tokens(text: str, legend: _Legend, name: str) -> _Grid:
    """Return the rectangular grid of tokens, spelled as the keys of `legend` are."""
    if not text.strip():
        raise PacnetError(f"{name}: there is no maze in it")
    cells = _split_cells(_split_rows(text, legend), legend)
    _check_blank_rows(cells.rows, legend, name)
    lengths = [len(row) for row in cells.rows]
    width = max(lengths, key=lengths.count) if cells.is_delimited else max(lengths)
    grid: _Grid = []
    for index, row in enumerate(cells.rows):
        tokens = [
            _ESCAPED_WILDCARD if token == _WILDCARD else _normalize_token(token) for token in row
        ]
        # An editor may have trimmed a row's trailing spaces. A short line of other text is no row.
        can_pad = tokens[:1] == [" "] or all(token in legend or token == " " for token in tokens)
        if len(row) != width and (cells.is_delimited or not can_pad):
            raise PacnetError(
                f"{name}: row {index} has {len(row)} cells, where others have {width}; "
                "keep only the grid in the file"
            )
        grid.append(tokens + [" "] * (width - len(row)))
    _check_headers(grid, legend, name)
    return grid


def _translate_tokens(tokens: _Grid, legend: _Legend, name: str) -> _Grid:
    """Return the level symbol of each token. A space that the legend does not match is floor."""
    grid: _Grid = []
    for row, row_tokens in enumerate(tokens):
        symbols = []
        for column, token in enumerate(row_tokens):
            symbol = legend.get(token) or legend.get(_WILDCARD)
            if not symbol and token != " ":
                raise PacnetError(
                    f"{name}: the legend lacks {token!r:.30}, which is at {row},{column}"
                )
            symbols.append(symbol or " ")
        grid.append(symbols)
    return grid


def _add_starts(
    grid: _Grid, pacman: Position | None, ghosts: Sequence[Position], name: str
) -> _Grid:
    """Return `grid` with the start of Pac-Man replaced, and those of `ghosts` added."""
    if pacman is not None:
        grid = [[" " if symbol == PACMAN else symbol for symbol in row] for row in grid]
    ghost_count = sum(symbol in GHOSTS for row in grid for symbol in row)
    if ghosts and ghost_count + len(ghosts) > MAX_GHOSTS:
        raise PacnetError(f"{name}: at most {MAX_GHOSTS} ghosts play")
    starts = [(position, str(number)) for number, position in enumerate(ghosts, ghost_count + 1)]
    if pacman is not None:
        starts.append((pacman, PACMAN))
    for (row, column), symbol in starts:
        is_on_grid = 0 <= row < len(grid) and 0 <= column < len(grid[0])
        if not is_on_grid or grid[row][column] in WALL + GHOSTS + PACMAN:
            raise PacnetError(
                f"{name}: {row},{column} is no free tile; rows and columns count from 0, "
                f"up to {len(grid) - 1},{len(grid[0]) - 1}"
            )
        grid[row][column] = symbol
    return grid


def _find_unreachable_floor(level: Level) -> set[Position]:
    unreachable = set(level.find_positions(" "))
    for start in level.find_positions(PACMAN + GHOSTS)[:_MAX_SEARCHED_STARTS]:
        unreachable.difference_update(level.compute_distances(start, wrap=True, doors=True))
    return unreachable


def count_unlisted_tokens(text: str, legend: str | Mapping[str, str]) -> Counter[str]:
    """Count the tokens that the legend's `*` matches.

    Args:
        text: The grid, as for `convert_level`.
        legend: The legend, as for `convert_level`.

    Returns:
        The number of cells by token. It is empty if the legend has no `*`.

    Raises:
        PacnetError: If the grid or the legend is malformed.
    """
    symbols = _parse_legend(legend)
    tokens = chain.from_iterable(_read_tokens(text, symbols, "maze"))
    return Counter(token for token in tokens if _WILDCARD in symbols and token not in symbols)


def convert_level(
    text: str,
    legend: str | Mapping[str, str],
    pacman: Position | None = None,
    ghosts: Sequence[Position] = (),
    name: str = "maze",
) -> Level:
    """Convert a grid in another notation to a level. Every tile keeps its row and column.

    Args:
        text: The grid: lines of characters, delimited values, or a list in JSON, Python or C.
        legend: The level symbol for each token, as a mapping or as text such as `W=#,T=.,O=_`.
            The symbol `_` is floor, and the token `*` matches all other tokens.
        pacman: Pac-Man's start as (row, column). It replaces any start in the grid.
        ghosts: The (row, column) of each ghost to add to those in the grid.
        name: The level's name, for reports and error messages.

    Returns:
        The level. Floor that no actor can reach becomes wall.

    Raises:
        PacnetError: If the grid or the legend is malformed, a token is not in the legend, a start
            is not on a free tile, or the result is not a playable maze.
    """
    symbols = _parse_legend(legend)
    grid = _translate_tokens(_read_tokens(text, symbols, name), symbols, name)
    grid = _add_starts(grid, pacman, ghosts, name)
    unvalidated_level = Level(tuple(map("".join, grid)))
    if not unvalidated_level.find_positions(PACMAN):
        raise PacnetError(f"{name}: no Pac-Man; put P in the legend, or give --pacman ROW,COLUMN")
    # `parse_level` would trim a margin of unreachable floor, and so shift the tiles.
    for row, column in _find_unreachable_floor(unvalidated_level):
        grid[row][column] = WALL
    level = parse_level("\n".join(map("".join, grid)).replace(WALL, "%"), f"{name} as converted")
    if level.shape != unvalidated_level.shape:
        raise PacnetError(f"{name}: a level cannot have an outer row or column of bare floor")
    return Level(level.rows, name)
