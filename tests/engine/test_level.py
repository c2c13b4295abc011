"""Parsing and loading levels, and the built-in levels."""

import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pacnet.engine.level import MAX_BYTES, list_level_names, load_level, parse_level
from pacnet.engine.maze import compile_maze
from pacnet.engine.rules import Rules
from pacnet.errors import PacnetError
from tests.helpers.drawn_mazes import play_random_games

CLEAN = "#######\n#P..o.#\n ..G..\n#######\n"
ROWS = ("#######", "#P..O.#", " ..G.. ", "#######")
FORMATTINGS = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "trailing spaces": CLEAN.replace("\n", " \t  \n"),
    "blank lines": "\n  \n" + CLEAN + "\n \n",
    "no final newline": CLEAN.rstrip(),
    "indented": textwrap.indent(CLEAN, "    "),
    "indented with tabs": textwrap.indent(CLEAN, "\t"),
    "other case": CLEAN.swapcase(),
    "percent signs": CLEAN.replace("#", "%"),
    "comments": "# My first maze\n\n#v2\n" + CLEAN,
    "comment and indent": "# Café, 2 ghosts\n" + textwrap.indent(CLEAN, "  "),
    "no-break spaces": CLEAN.replace(" ", "\u00a0"),
}
random_text = st.text(max_size=8) | st.text("#%.o G-T\n\n\r\t\x0c\u2028\u2026", max_size=12)
quick_settings = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@pytest.mark.parametrize("text", FORMATTINGS.values(), ids=FORMATTINGS)
def test_load_level_ignores_file_formatting(tmp_path, text):
    path = tmp_path / "mine.lay"
    path.write_bytes(text.encode())
    assert load_level(path).rows == load_level(str(path)).rows == ROWS


HEADERS = [
    "#", "# 1", "#1", "## 2", "# 12-11-24", "# ------", "#---", "# 12:30", "# 1.2", "# ...",
    "# top", "# go", "# 1 #", "#Pacman#", "#=====", "# ======", "# 1\n", "#\n#", "###\n",
    "# My maze\n#\n# by Ann", "#\n# My maze\n#", "# My maze\n# 1\n#", "# 1\n\n# 2",
    "############\n# My maze  #\n############", "####\n# Mine\n####", "### Mine ###",
    "#######\n# Mine\n#######", "#########\n# Mine\n#########\n",
]  # fmt: skip
MAZES = {
    "walled": CLEAN,
    "with a tunnel on top": "#####T#####\n#P.......G#\n#####T#####\n",
    "of percent signs": CLEAN.replace("#", "%"),
    "indented": textwrap.indent(CLEAN, "  "),
}


@pytest.mark.parametrize("maze", MAZES.values(), ids=MAZES)
def test_parse_level_skips_comment_header(maze):
    expected = parse_level(maze)
    assert [header for header in HEADERS if parse_level(f"{header}\n{maze}") != expected] == []


@pytest.mark.parametrize(
    "text",
    [
        "#####\n#####\n#####\n#P..#\n#####",
        "#####\n# G #\n#####\n#P..#\n#####",
        "###\n#G#\n# #####\n#P....#\n#######",
        "  ###\n  #o#\n### ###\n#..P..#\n#######",
        "#####\n# G\n#P..#\n#####",
        "# P..",
        "% 1\n%%%%%\n%P..%\n%%%%%",
        "% 1 2\n%%%%%\n%P..%\n%%%%%",
        "# 1  \n#####\n#P..#\n#####",  # as the first release stored a misread comment
    ],
)
def test_parse_level_keeps_rows_that_resemble_comments(text):
    level = parse_level(text)
    assert len(level.rows) == len(text.splitlines())
    assert parse_level(level.text) == level


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#####\n#P.x#\n#####", "mine, line 2, column 4: 'x' is not a maze character"),
        ("# Mine\n\n  #####\n  #P.x#\n  #####", "line 4, column 6: 'x'"),
        ("##==#\n#P..#\n#####", "line 1, column 3: '='"),
        ("# Mine\n## =#\n#P..#\n#####", "line 2, column 4: '='"),
        ("##x###\n#P..#\n#####", "line 1, column 3: 'x'"),
        ("##### top wall\n#P..#\n#####", "line 1, column 11: 'w'"),
        ("#####\n# note\n#P..#\n#####", "line 2, column 3: 'n'"),
        ("# 1 2\n#####\n#P..#\n#####", "line 1: is this a comment or a row"),
        ("# 1\nP...\n....", "line 1: is this a comment or a row"),
        ("#####\n#P..#\n#####\n# 1", "line 4: is this a comment or a row"),
        ("#####\n#P..#\n#####\n#", "line 4: is this a comment or a row"),
        ("# Mine\n#####\n#...#\n#####", "no Pac-Man"),
        ("# Mine\n#####\n#  G#\n#####", "no Pac-Man"),
        ("##x##\n#P..#\n#####", "line 1, column 3: 'x'"),
        ("#####\n#P\t.#\n#####", r"line 2, column 3: '\\t'"),
        ("#####\n#P.é#\n#####", "line 2, column 4: 'é'"),
        ("#####\n#P.P#\n#####", "line 2, column 4: a second Pac-Man"),
        ("#PF.F#", "line 1, column 5: a second fruit"),
        ("######\n#P.#.#\n######", "line 2, column 5: Pac-Man cannot reach"),
        ("#P.-o#", "line 1, column 5: Pac-Man cannot reach"),
        ("#####\n\n#P..#\n#####", "line 2, column 1: a blank line"),
        ("#...#", "mine: no Pac-Man"),
        ("#P o#", "mine: no pellets"),
        ("", "mine: there is no maze"),
        ("# Only a comment\n", "mine: there is no maze"),
        ("P" + "." * 2000, "at most 2,000 rows and columns"),
        ("P" + ("." * 99 + "\n") * 61, "open tiles, and the limit is 6,000"),
    ],
    ids=lambda value: value[:24],
)
def test_parse_level_reports_error_location(text, message):
    with pytest.raises(PacnetError, match=message):
        parse_level(text, "mine")


@pytest.mark.parametrize(
    ("content", "message"),
    [(CLEAN.encode("utf-16"), "not UTF-8"), (b"#" * (MAX_BYTES + 1), "at most 1,000,000 bytes")],
    ids=["UTF-16", "huge"],
)
def test_load_level_names_invalid_file(tmp_path, content, message):
    (tmp_path / "bad.lay").write_bytes(content)
    with pytest.raises(PacnetError, match=f"bad.lay: .*{message}"):
        load_level(tmp_path / "bad.lay")


@pytest.mark.parametrize(
    ("source", "message"),
    [("clasic", "did you mean classic"), ("zzz", "choose from"), ("no.lay", "no such level file")],
)
def test_load_level_suggests_known_names(source, message):
    with pytest.raises(PacnetError, match=message):
        load_level(source)


@quick_settings
@given(random_text, random_text)
def test_parse_level_round_trips_or_raises_one_line(before, after):
    try:
        level = parse_level(f"{before}P.{after}")
    except PacnetError as error:
        assert str(error).isprintable()
    else:
        assert parse_level(level.text) == level


@quick_settings
@given(
    st.lists(st.text("# -GT^", min_size=1, max_size=6).filter(str.strip), max_size=5),
    st.integers(0, 5),
)
def test_parsed_level_is_playable(rows, line):
    level = parse_level("\n".join([*rows[:line], "Po..", *rows[line:]]).replace("#", "%"))
    for name in ("arcade", "berkeley"):
        maze = compile_maze(level, Rules.from_rule_set(name))
        states = play_random_games(maze, 4, 40).states
        assert states["ghosts"]["tile"].max() < len(maze.tiles) > states["tile"].max()


def test_classic_level_matches_arcade_geometry():
    level = load_level("classic")
    assert (level.shape, len(level.find_positions(".:"))) == ((31, 28), 240)
    assert level.find_positions("O") == [(3, 1), (3, 26), (23, 1), (23, 26)]
    # The arcade counts rows from three above the maze.
    assert level.find_positions("^:") == [
        (row - 3, column) for row in (14, 26) for column in (12, 15)
    ]
    assert level.find_positions("T") == [(17 - 3, column) for column in (*range(6), *range(22, 28))]
    assert level.get_ghost_starts()[0] == (14 - 3, 13)
    assert level.find_positions("F") == [(20 - 3, 13)]
    walls = set(level.find_positions("#"))
    assert walls == {(row, 27 - column) for row, column in walls}


def test_built_in_levels_are_varied():
    assert {"classic", "tiny", "small", "rooms", "labyrinth", "large"} <= set(list_level_names())
    levels = list(map(load_level, list_level_names()))
    assert {len(level.get_ghost_starts()) for level in levels} == {1, 2, 3, 4}
    for symbol in "-OT":
        assert {bool(level.find_positions(symbol)) for level in levels} == {False, True}
