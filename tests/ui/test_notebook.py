"""Notebook representations, `show`, and the example notebook."""

import ast
import base64
import json
import re
import sys
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageSequence

import pacnet
from pacnet import Lookahead, PacnetError
from pacnet.agents.policy import batched
from pacnet.api.notebook import show
from pacnet.rendering import theme

LAB_PATH = Path(__file__).parents[2] / "examples" / "lab.ipynb"


@pytest.fixture
def notebook(monkeypatch):
    """A mock of the IPython shell. `displayed` collects each displayed MIME bundle."""
    shell = SimpleNamespace(kernel=None, execution_count=1, displayed=[])
    display = SimpleNamespace(display=lambda bundle, **_: shell.displayed.append(bundle))
    # Matplotlib reads `version_info`.
    ipython = SimpleNamespace(get_ipython=lambda: shell, version_info=(9, 0))
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    return shell


def test_game_png_shows_pacman_position(yard):
    game = pacnet.new_game(yard)
    game.place_pacman((3, 1))
    pixels = np.asarray(Image.open(BytesIO(game._repr_png_())))
    center = np.argwhere(np.isclose(pixels, theme.YELLOW, atol=8).all(axis=2)).mean(axis=0)
    row_count = 9
    assert (center * row_count // len(pixels)).tolist() == [3, 1]


def test_repr_summarizes_results(yard, recording):
    game = pacnet.new_game("tiny")
    assert repr(game) == "<Game of tiny: score 0, lives 3, board 1, move 0>"
    assert re.fullmatch(rf"<Recording: 30 games .* {recording.moves:,} moves>", repr(recording))
    result = pacnet.evaluate("greedy", 4, level=pacnet.parse_level(yard.read_text(), "<i>"))
    assert f"  {result.mean_score:,.0f}  " in repr(result)
    assert f"<td>{result.mean_score:,.0f}</td>" in result._repr_html_()
    assert "4 unseen games of &lt;i&gt;" in result._repr_html_()


def test_show_renders_equivalent_players_identically(notebook):
    greedy = pacnet.load_agent("greedy")
    batched_policy = batched(lambda games: [greedy.act(game) for game in games])
    kwargs = {"level": "tiny", "seconds": 0.2, "speed": 8, "seed": 3, "game": 2, "skip": 2}
    expected_gif = show("greedy", **kwargs).gif
    frames = ImageSequence.Iterator(Image.open(BytesIO(expected_gif)))
    assert sum(frame.info["duration"] for frame in frames) == 200
    assert show(greedy.act, **kwargs).gif == expected_gif
    assert show(batched_policy, **kwargs).gif == expected_gif
    assert show(greedy.act, **(kwargs | {"skip": 3})).gif != expected_gif
    assert show(Lookahead(greedy), **kwargs).gif == show(greedy, lookahead=True, **kwargs).gif


def test_play_and_show_accept_finetune_result(notebook, filtered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tuned = pacnet.finetune(filtered, settings=pacnet.TuningSettings(epochs=1))
    expected_gif = show(tuned.agent, seconds=0.2, panel=True).gif
    assert show(tuned, seconds=0.2, panel=True).gif == expected_gif
    pacnet.play(tuned, save="tuned.gif", seconds=0.2, panel=True)
    assert Path("tuned.gif").read_bytes() == expected_gif


def test_clip_is_displayed_once_per_cell(notebook, recording):
    clip = show(recording, seconds=0.1)
    clip._ipython_display_()
    (bundle,) = notebook.displayed
    assert base64.b64encode(clip.gif).decode() in bundle["text/html"]
    notebook.execution_count += 1
    clip._ipython_display_()
    assert notebook.displayed == [bundle, bundle]


def test_show_writes_temporary_file_outside_notebook(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    saved_path = tmp_path / "saved"
    show("greedy", level="tiny", seconds=0.1).save(saved_path)
    (temporary_path,) = tmp_path.glob("*.gif")
    assert str(temporary_path) in capsys.readouterr().err
    assert temporary_path.read_bytes() == saved_path.read_bytes()


@pytest.mark.parametrize(
    ("name", "value"), [("seconds", 61), ("speed", 33), ("panel", True), ("save", "a.gif")]
)
def test_show_rejects_unsupported_argument(name, value):
    with pytest.raises(PacnetError, match=name):
        show(lambda game: 0, **{name: value})


def run_cell(cell, namespace):
    """Run a code cell, and return the value of its final expression, or None if it has none."""
    statements = ast.parse("".join(cell["source"])).body
    final_expression = statements.pop().value if isinstance(statements[-1], ast.Expr) else None
    exec(compile(ast.Module(statements, []), LAB_PATH.name, "exec"), namespace)
    if final_expression is None:
        return None
    return eval(compile(ast.Expression(final_expression), LAB_PATH.name, "eval"), namespace)


def test_lab_notebook_cells_display_results(notebook, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PACNET_LAB_EFFORT", "0.005")
    monkeypatch.chdir(tmp_path)
    cells = json.loads(LAB_PATH.read_text(encoding="utf-8"))["cells"]
    code_cells = [cell for cell in cells if cell["cell_type"] == "code"]
    namespace = {}
    results = []
    for cell in code_cells:
        assert not cell["outputs"]
        result = run_cell(cell, namespace)
        if result is not None:
            results.append(result)
        notebook.execution_count += 1
    assert len(results) == len(code_cells) - 2  # except the setup cell, and the one that prints
    assert "RIGHT" in capsys.readouterr().out
    assert results[0]._repr_png_().startswith(b"\x89PNG")
    assert all(re.search("<table|<img", result._repr_html_()) for result in results[1:])
    assert sum("image/gif" in bundle["text/html"] for bundle in notebook.displayed) == 4
    assert not list(tmp_path.iterdir())
