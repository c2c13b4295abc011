"""Levels: parses and validates a maze's text, and loads level files."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from pacnet.engine.state import COLUMN_STEP, ROW_STEP, STOP
from pacnet.errors import PacnetError, check_choice
from pacnet.file_kinds import report_wrong_kind

type Position = tuple[int, int]  # row and column, from the top left

# The symbols of a parsed level. A constant with several characters accepts any of them.
WALL = "#"
DOOR = "-"
POWER = "O"
PACMAN = "P"
TUNNEL = "T"
FRUIT = "F"
PELLETS = ".:"
NO_UP = "^:"  # tiles from which a dangerous ghost may not turn upwards
GHOSTS = "G12345678"
ALPHABET = frozenset(WALL + DOOR + POWER + PACMAN + TUNNEL + FRUIT + PELLETS + NO_UP + GHOSTS + " ")

MAX_TILES = 6000  # the distance tables grow with the square of this
MAX_SIDE = 2000
MAX_BYTES = 1_000_000

# Word processors and web pages substitute the last two for a space and three dots.
_ALTERNATIVE_SYMBOLS = str.maketrans({"%": WALL, "\u00a0": " ", "\u2026": "..."})
_DIRECTION_OFFSETS = list(zip(ROW_STEP[:STOP].tolist(), COLUMN_STEP[:STOP].tolist(), strict=True))
# The JSON header of a pacai board file. In such a file, Pac-Man's symbol is 0.
_PACAI_HEADER = re.compile(r"\s*\{.*?\n[ \t]*-{3,}[ \t\r]*\n", re.DOTALL)
_CONTEXT_LINE_COUNT = 20  # lines on either side that help to distinguish a comment from a row
_AMBIGUOUS_LINE_MESSAGE = (
    "is this a comment or a row? Write a comment in words, above the maze, or start a row with %"
)

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
# A wheel holds the levels inside the package, and a checkout beside it.
_LEVELS_DIRECTORY = (
    _PACKAGE_DIRECTORY / "levels"
    if (_PACKAGE_DIRECTORY / "levels").is_dir()
    else _PACKAGE_DIRECTORY.parent / "levels"
)


@dataclass(frozen=True)
class Level:
    """A validated maze. Get one from `load_level`, `parse_level` or `generate_level`.

    Levels with equal rows are equal, whatever their names. Positions are (row, column), from the
    top left.

    Attributes:
        rows: The grid, as upper-case strings of equal length, with `#` for every wall.
        name: The name that messages and reports show.
    """

    rows: tuple[str, ...]
    name: str = field(default="maze", compare=False)

    @property
    def shape(self) -> Position:
        """The number of rows and the number of columns."""
        return len(self.rows), len(self.rows[0])

    @property
    def text(self) -> str:
        """The level as text that `parse_level` reads back."""
        text = "".join(row.replace(POWER, "o") + "\n" for row in self.rows)
        return text.replace(WALL, "%") if _resembles_comment(self.rows[0]) else text

    def find_positions(self, characters: str) -> list[Position]:
        """Return the positions that hold any of `characters`, in row-major order.

        Args:
            characters: The symbols to look for, such as "P".
        """
        return [
            (row, column)
            for row, line in enumerate(self.rows)
            for column, character in enumerate(line)
            if character in characters
        ]

    def get_symbol(self, position: Position) -> str:
        """Return the character at `position`.

        Args:
            position: A row and a column.
        """
        row, column = position
        return self.rows[row][column]

    def get_ghost_starts(self) -> list[Position]:
        """Return the ghosts' start positions in Berkeley's order.

        That is by number (`G` is 1), then from left to right, then from bottom to top.
        """

        def get_sort_key(position: Position) -> tuple[str, int, int]:
            row, column = position
            return self.get_symbol(position).replace("G", "1"), column, -row

        return sorted(self.find_positions(GHOSTS), key=get_sort_key)

    def iter_neighbors(
        self, position: Position, wrap: bool = True
    ) -> Iterator[tuple[int, Position]]:
        """Yield the direction and position of each adjacent tile that is not a wall.

        Args:
            position: The tile whose neighbors to yield.
            wrap: Whether opposite borders are adjacent.
        """
        row_count, column_count = self.shape
        for direction, (row_offset, column_offset) in enumerate(_DIRECTION_OFFSETS):
            row = position[0] + row_offset
            column = position[1] + column_offset
            neighbor = row % row_count, column % column_count
            is_on_grid = neighbor == (row, column)
            if (wrap or is_on_grid) and neighbor != position and self.get_symbol(neighbor) != WALL:
                yield direction, neighbor

    def compute_distances(
        self, start: Position, wrap: bool = True, doors: bool = False
    ) -> dict[Position, int]:
        """Return the number of moves to each reachable position, in ascending order.

        Args:
            start: The position from which to search.
            wrap: Whether opposite borders are adjacent.
            doors: Whether a path may pass through the doors of the ghost house.
        """
        distances = {start: 0}
        queue = [start]
        for position in queue:
            for _, neighbor in self.iter_neighbors(position, wrap):
                if neighbor not in distances and (doors or self.get_symbol(neighbor) != DOOR):
                    distances[neighbor] = distances[position] + 1
                    queue.append(neighbor)
        return distances

    def find_unreachable_pellets(self, wrap: bool = True) -> list[Position]:
        """Return the positions of the pellets, of either kind, that Pac-Man cannot reach.

        Args:
            wrap: Whether opposite borders are adjacent.
        """
        reachable = self.compute_distances(self.find_positions(PACMAN)[0], wrap)
        pellets = self.find_positions(PELLETS + POWER)
        return [position for position in pellets if position not in reachable]


# Comments and walls both start with `#`. The following heuristics tell them apart.


class _Header(NamedTuple):
    """The comments and blank lines above a maze."""

    line_count: int
    is_ambiguous: bool = False  # whether its last line may also be a row


def _resembles_comment(line: str) -> bool:
    """Return whether `line` has a comment's form, such as `#` or `# 1`. It may still be a row."""
    return line == WALL or (re.match("#+ |#[-\\d]+$", line) is not None and line[-1] != WALL)


def _is_mostly_wall(line: str, width: int) -> bool:
    return 2 * line.count(WALL) > max(len(line), width)


def _has_only_symbols(line: str) -> bool:
    return bool(line) and ALPHABET.issuperset(line)


def _is_interior_row(line: str) -> bool:
    """Return whether a line that starts with `#` is certainly a row, possibly with a typo."""
    has_word = re.search("[A-Z]{3}", line)
    resembles_row = _has_only_symbols(line) or (line[-1] == WALL and not has_word)
    has_content = not set(line).isdisjoint(PELLETS + PACMAN)
    return resembles_row and has_content and not _resembles_comment(line)


def _is_comment(line: str, lines_above: list[str], rows_below: list[str]) -> bool | None:
    """Return whether `line` is the last line of the header, or None if it may also be a row."""
    width = max(map(len, rows_below))
    top_row = rows_below[0]
    has_top_wall = _is_mostly_wall(top_row, width) and top_row[0] == top_row[-1] == WALL
    possible_rows_above = list(takewhile(_has_only_symbols, reversed(lines_above)))
    is_below_wall = any(
        len(row) == width and _is_mostly_wall(row, width) for row in possible_rows_above
    )
    if not _has_only_symbols(line):
        is_typo = _is_mostly_wall(line[:width], width) or (len(line) == width and " " not in line)
        return has_top_wall or not (is_typo or is_below_wall)
    if not has_top_wall:
        return None if _resembles_comment(line) and not is_below_wall else False
    if _resembles_comment(line) or line[-1] != WALL:
        return None if len(line) == width or is_below_wall else True
    if set(line) != {WALL}:
        return len(line) != width and line.startswith("# ") and not is_below_wall
    # A line of walls only is a banner if it does not fit the maze, or if it closes a title.
    has_wrong_width = len(line) > width or (len(line) < len(top_row) and set(top_row) == {WALL})
    return has_wrong_width or (line in lines_above and not possible_rows_above)


def _find_header(source_lines: list[str], lines: list[str]) -> _Header:
    """Return the header, found by scanning upwards from the first line that must be a row.

    `lines` holds `source_lines` after `_normalize_line`.
    """
    lines = [line.strip() for line in lines]
    nonblank = {index: line for index, line in enumerate(lines) if line}
    valid = {index: line for index, line in nonblank.items() if _has_only_symbols(line)}
    row_indices = (
        [
            index
            for index, line in nonblank.items()
            if source_lines[index].lstrip()[0] != WALL or _is_interior_row(line)
        ]
        or [index for index, line in valid.items() if PACMAN in line]
        or [index for index, line in valid.items() if not _resembles_comment(line)]
    )
    if not row_indices:
        return _Header(len(lines))
    for top in range(row_indices[0], 0, -1):
        lines_above = lines[max(top - _CONTEXT_LINE_COUNT, 0) : top - 1]
        rows_below = lines[top : top + _CONTEXT_LINE_COUNT]
        is_comment = _is_comment(lines[top - 1], lines_above, rows_below)
        if is_comment is not False:
            return _Header(top, is_ambiguous=is_comment is None)
    return _Header(0)


def _is_rectangle(source_lines: list[str], lines: list[str]) -> bool:
    """Return whether the text is a rectangle of symbols, the form in which files store a level."""
    has_equal_lengths = len(set(map(len, source_lines))) == 1
    return has_equal_lengths and bool(lines[0]) and _has_only_symbols("".join(lines))


def _find_rectangle_header(source_lines: list[str], lines: list[str]) -> _Header:
    """Return the header of a rectangle: none, unless the first line may be a comment."""
    first_line = source_lines[0]
    is_above_wall = len(lines) > 1 and _is_mostly_wall(lines[1], 0)
    if is_above_wall and _resembles_comment(first_line) and first_line[-1] != " ":
        return _Header(1, is_ambiguous=True)
    return _Header(0)


def _normalize_line(line: str) -> str:
    characters = line.translate(_ALTERNATIVE_SYMBOLS)
    return "".join(char.upper() if char.isascii() else char for char in characters).rstrip()


class _SourceMap(NamedTuple):
    """Maps a position in a maze to its line and column in the text, for error messages."""

    name: str
    lines: list[str]
    header_line_count: int
    indent: int

    def get_character(self, position: Position) -> str:
        row, column = position
        line = self.lines[self.header_line_count + row]
        return line.translate(_ALTERNATIVE_SYMBOLS)[self.indent + column]

    def make_error(self, position: Position, message: str) -> PacnetError:
        row, column = position
        location = f"line {self.header_line_count + row + 1}, column {self.indent + column + 1}"
        return PacnetError(f"{self.name}, {location}: {message}")


def _check_symbols(rows: list[str], source: _SourceMap) -> None:
    """Raise `PacnetError` for an unknown character, or a blank line between rows with walls."""
    for index, row in enumerate(rows):
        unknown_characters = set(row) - ALPHABET
        if unknown_characters:
            position = index, min(map(row.index, unknown_characters))
            character = source.get_character(position)
            message = f"{character!r} is not a maze character (# % . o P G space)"
            raise source.make_error(position, message)
        if not row and WALL in rows[index - 1] and WALL in rows[index + 1]:
            raise source.make_error((index, 0), "a blank line inside the maze; remove it")


def _check_playable(level: Level, source: _SourceMap) -> None:
    """Raise `PacnetError` if `level` is too large, or its actors or pellets are invalid."""
    tile_count = sum(len(row) - row.count(WALL) for row in level.rows)
    if tile_count > MAX_TILES:
        raise PacnetError(
            f"{level.name}: {tile_count:,} open tiles, and the limit is {MAX_TILES:,}"
        )
    if not level.find_positions(PACMAN):
        raise PacnetError(f"{level.name}: no Pac-Man; mark the start tile with P")
    for symbol, noun in ((PACMAN, "Pac-Man"), (FRUIT, "fruit")):
        positions = level.find_positions(symbol)
        if len(positions) > 1:
            raise source.make_error(positions[1], f"a second {noun}; a maze has one {symbol}")
    if not level.find_positions(PELLETS):
        raise PacnetError(f"{level.name}: no pellets; mark them with dots")
    unreachable_pellets = level.find_unreachable_pellets()
    if unreachable_pellets:
        raise source.make_error(unreachable_pellets[0], "Pac-Man cannot reach this pellet")


def parse_level(text: str, name: str = "maze") -> Level:
    """Parse and validate a maze.

    Args:
        text: The maze, with `#` or `%` for a wall, `.` for a pellet, `o` for a power pellet, `P`
            for Pac-Man and `G` for a ghost. Comment lines that start with `#` may precede it.
            docs/levels.md lists the other symbols.
        name: The level's name, for reports and error messages.

    Returns:
        The level.

    Raises:
        PacnetError: If `text` is not a playable maze. The message gives the line and column.
    """
    pacai_header = _PACAI_HEADER.match(text)
    if pacai_header:
        # Blank lines replace the header, so that error messages keep the file's line numbers.
        blank_lines = "\n" * pacai_header[0].count("\n")
        text = blank_lines + text[pacai_header.end() :].replace("0", PACMAN)
    source_lines = text.splitlines()
    lines = [_normalize_line(line) for line in source_lines]

    is_rectangle = _is_rectangle(source_lines, lines)
    if is_rectangle:
        header = _find_rectangle_header(source_lines, lines)
    else:
        header = _find_header(source_lines, lines)
    if header.is_ambiguous:
        raise PacnetError(f"{name}, line {header.line_count}: {_AMBIGUOUS_LINE_MESSAGE}")

    rows = textwrap.dedent("\n".join(lines[header.line_count :])).rstrip().splitlines()
    if not rows:
        raise PacnetError(f"{name}: there is no maze in it")
    width = max(map(len, rows))
    if max(len(rows), width) > MAX_SIDE:
        raise PacnetError(f"{name}: a maze has at most {MAX_SIDE:,} rows and columns")
    indent = len(lines[header.line_count]) - len(rows[0])
    source = _SourceMap(name, source_lines, header.line_count, indent)
    _check_symbols(rows, source)

    last_line_number = header.line_count + len(rows)
    ends_below_wall = len(rows) > 1 and _is_mostly_wall(rows[-2], width)
    last_line = source_lines[last_line_number - 1].strip()
    if ends_below_wall and _resembles_comment(last_line) and not is_rectangle:
        raise PacnetError(f"{name}, line {last_line_number}: {_AMBIGUOUS_LINE_MESSAGE}")

    level = Level(tuple(row.ljust(width) for row in rows), name)
    _check_playable(level, source)
    return level


def list_level_names() -> list[str]:
    """Return the sorted names of the built-in levels."""
    return sorted(path.stem for path in _LEVELS_DIRECTORY.glob("*.lay"))


def read_level_file(source: str | Path) -> str:
    """Return the text of the level file at the path `source`.

    Raises:
        PacnetError: If the file is missing, larger than `MAX_BYTES`, or not UTF-8.
    """
    path = Path(source)
    if not path.is_file():
        raise PacnetError(f"{source}: no such level file")
    if path.stat().st_size > MAX_BYTES:
        raise PacnetError(f"{source}: a level file holds at most {MAX_BYTES:,} bytes")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise PacnetError(f"{source}: not UTF-8 text; save the level as UTF-8") from None


def load_level(source: str | Path | Level) -> Level:
    """Load a built-in level or a level file.

    Args:
        source: A built-in level's name, such as `"classic"`, or the path of a file in the format
            of `parse_level`. A `Level` is returned unchanged.

    Returns:
        The level, with `source` as its name.

    Raises:
        PacnetError: If the name is unknown, or the file is missing or not a playable maze.
    """
    if isinstance(source, Level):
        return source
    built_in_names = list_level_names()
    path = _LEVELS_DIRECTORY / f"{source}.lay" if source in built_in_names else Path(source)
    resembles_path = path.is_file() or path.suffix or len(path.parts) > 1
    if not resembles_path:
        check_choice("level", str(source), built_in_names)
    with report_wrong_kind(path, "level"):
        return parse_level(read_level_file(path), str(source))
