"""Converting mazes from other notations."""

import json
import os
import re
import shlex
from pathlib import Path

import pytest

import pacnet
from pacnet import PacnetError, convert_level

ROWS = ["11111", "12031", "02120", "14251", "11111"]
NUMBERS = [list(map(int, row)) for row in ROWS]
LEGEND = "1=#,2=.,3=o,4=P,5=G,0=_"
EXPECTED = ("#####", "#. O#", " .#. ", "#P.G#", "#####")
REFERENCE_DIRECTORY = os.environ.get("PACNET_REFERENCE_DATA")


def format_grid(separator, end="", template="{}"):
    return "".join(separator.join(map(template.format, row)) + end + "\n" for row in NUMBERS)


@pytest.mark.parametrize(
    "text",
    [
        *map(format_grid, ["", " ", "   ", ",", ", ", ";", "\t", "|"]),
        format_grid(",", end=","),
        format_grid(",", template='"{}"'),
        format_grid(" ", template="{:.18e}"),
        format_grid(" ", template="{:3}"),
        "\n" + format_grid("").replace("\n", " \r\n") + "\n",
        json.dumps(NUMBERS),
        json.dumps({"maze": NUMBERS}, indent=2),
        json.dumps(ROWS),
        "MAZE = [\n" + "".join(f"    '{row}',\n" for row in ROWS) + "]\n",
        "int maze[5][5] = " + str(NUMBERS).replace("[", "{").replace("]", "}") + ";",
    ],
)
def test_convert_level_detects_cell_separator(text):
    assert convert_level(text, LEGEND).rows == EXPECTED


@pytest.mark.parametrize(
    ("text", "legend"),
    [
        ("=====\n=, *=\n ,=, \n=@,&=\n=====", r"==#,,=.,\*=o,@=P,&=G"),
        ("+-+-+\n|. o|\n .|.\n|P.G|\n+-+-+", ".=., o=o, P=P, G=G, =_, *=#"),
        ("w w w w w\nw .   o w\n  . w .  \nw p . g w\nw w w w w", "w=#,.=.,o=o,p=P,g=G"),
        (
            format_grid(" ").replace("1", "wall"),
            {"wall": "#", 2: ".", 3: "o", 4: "P", 5: "G", 0: "_"},
        ),
    ],
)
def test_convert_level_accepts_any_token(text, legend):
    assert convert_level(text, legend).rows == EXPECTED


def test_maze_command_keeps_positions_and_ghost_order(cli):
    Path("grid.txt").write_text("OOOOOO\nOWWWWW\nOWTTTW\nOWTWTW\nOWWWWW\n")
    starts = "--pacman", "2,3", "--ghost", "3,4", "--ghost", "3,2"
    cli("maze", "--from", "grid.txt", "--legend", "W=#,T=.,O=_", *starts, "-o", "mine.lay")
    game = pacnet.new_game("mine.lay")
    assert (game.pacman, [ghost.position for ghost in game.ghosts]) == ((2, 3), [(3, 4), (3, 2)])
    assert game.pellets == [(2, 2), (2, 4)]
    assert "--legend" in cli("maze", "--from", "grid.txt", status=1).err
    assert "--from" in cli("maze", "--pacman", "1,1", status=1).err
    assert "such as" in cli("maze", "--from", "grid.txt", "--pacman", "2", status=2).err


@pytest.mark.parametrize(
    ("text", "legend", "message"),
    [
        (format_grid(","), "1=#,2=.,4=P,5=G,0=_", "lacks '3', which is at 1,3"),
        (format_grid(",") + "1,1,1\n", LEGEND, "row 5 has 3 cells"),
        ("Top\n" + format_grid(""), "2=.,4=P,0=_,*=#", "row 0 has 3 cells"),
        (format_grid(""), "2=.,0=_,*=#", "--pacman"),
        (format_grid(""), "1=W", "must end in"),
        (format_grid(""), "1=#,1=.", "two meanings"),
        (format_grid(""), "1:#", "looks like"),
        ("\n", LEGEND, "no maze"),
    ],
)
def test_convert_level_rejects_invalid_input(text, legend, message):
    with pytest.raises(PacnetError, match=message):
        convert_level(text, legend)


def test_convert_level_rejects_start_in_wall():
    with pytest.raises(PacnetError, match="0,1 is no free tile"):
        convert_level(format_grid(""), LEGEND, ghosts=[(0, 1)])


def test_parse_level_reads_pacai_board_with_line_numbers():
    text = '{\n    "class": "a.Board", "size": 10\n}\n---\n%%%%%\n%0.1%\n%%%%%\n'
    assert pacnet.parse_level(text).rows == ("#####", "#P.1#", "#####")
    with pytest.raises(PacnetError, match="line 6, column 3"):
        pacnet.parse_level(text.replace("0.1", "0?1"))


@pytest.mark.skipif(not REFERENCE_DIRECTORY, reason="needs PACNET_REFERENCE_DATA")
def test_documented_legends_convert_reference_files(cli):
    directory = Path(REFERENCE_DIRECTORY) / "notations"
    page = (Path(__file__).parents[2] / "docs" / "levels.md").read_text(encoding="utf-8")
    commands = re.findall(r"^pacnet maze --from \S+ (.*)", page.replace("\\\n", ""), re.MULTILINE)
    files = {"pacmancode-maze1.txt": r"[.+pP]", "digits-board.json": "[12]"}
    files["bars-mspacman1.txt"] = "[.o]"
    for (name, pellet), options in zip(files.items(), commands[-3:], strict=True):
        cli("maze", "--from", directory / name, *shlex.split(options))
        game = pacnet.new_game(shlex.split(options)[-1])
        pellets = len(re.findall(pellet, (directory / name).read_text()))
        assert len(game.ghosts) == 4
        assert 0 <= pellets - len(game.pellets) <= 1
    assert pacnet.new_game(directory / "pacai-classic-medium.board").pacman == (9, 9)


@pytest.mark.parametrize(
    "legend", ["1 = #, 2 = ., 3 = o, 4 = P, 5 = G, 0 = _", "0= ,1= #,2 =.,3=o,4=P,5=G"]
)
def test_legend_allows_spaces_around_equals_sign(legend):
    assert convert_level(format_grid(","), legend).rows == EXPECTED


@pytest.mark.parametrize("legend", [LEGEND, "2=.,3=o,4=P,5=G,0=_,*=#"])
@pytest.mark.parametrize(
    "text", [str([[row] for row in ROWS]), format_grid("").replace("\n", "\n\n")]
)
def test_convert_level_reads_single_string_and_double_spaced_rows(text, legend):
    assert convert_level(text, legend).rows == EXPECTED


@pytest.mark.parametrize("separator", [",", "\t", ""])
def test_convert_level_keeps_rows_of_empty_cells(separator):
    rows = ["    ", "WWWW", "    ", "WWWW", "WP.W", "W WW", "WWWW"]
    cells = [[cell.strip() if separator else cell for cell in row] for row in rows]
    level = convert_level("\n".join(map(separator.join, cells)), "W=#,P=P,.=.")
    assert level.shape == (7, 4)
    assert level.find_positions("P") == [(4, 1)]
    assert level.find_positions(".") == [(4, 2)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A,B,C,D,E\n" + format_grid(","), "row 0 looks like a header"),
        ("0,1,2,3,4\n" + format_grid(","), "row 0 looks like a header"),
        ("My maze,,,,\n" + format_grid(","), "row 0 looks like a header"),
        ("12345\n" + format_grid(""), "row 0 looks like a header"),
        (
            "".join(f"{index},{row}\n" for index, row in enumerate(format_grid(",").split())),
            "column 0 looks",
        ),
        (format_grid(",").replace("\n", "\n,,,,\n", 1), "row 1 is blank"),
        (format_grid("").replace("\n", "\n\n", 1), "row 1 is blank"),
        (format_grid(" ").replace("\n", "\n \n", 1), "row 1 is blank"),
    ],
)
def test_convert_level_rejects_rows_that_shift_tiles(text, message):
    with pytest.raises(PacnetError, match=message):
        convert_level(text, "2=.,3=o,4=P,5=G,0=_,*=#")


def test_maze_command_prints_wildcard_matches(cli):
    Path("grid.csv").write_text(format_grid(","))
    printed = cli("maze", "--from", "grid.csv", "--legend", "2=.,4=P,5=G,0=_,*=#")
    assert "'1' (15), '3' (1)" in printed.err
    assert "matched" not in cli("maze", "--from", "grid.csv", "--legend", LEGEND).err
