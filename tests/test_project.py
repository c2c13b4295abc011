"""The public names are documented, and the manual matches the code."""

import inspect
import pydoc
import re
import subprocess
import sys
from annotationlib import Format
from dataclasses import fields
from enum import Enum
from pathlib import Path
from unittest.mock import patch

import click
import pytest

import pacnet
from pacnet.cli import pacnet as commands
from pacnet.recordings.filter import FILTER_RULES
from pacnet.sensors.custom import CUSTOM_SENSORS
from pacnet.sensors.planes import PLANES
from pacnet.sensors.registry import SENSORS

PACKAGE = Path(pacnet.__file__).parent
DOCS = PACKAGE.parent / "docs"


def iter_public_callables():
    """Yield the name and object of each exported function and class, and of its public methods."""
    for name in pacnet.__all__:
        exported = getattr(pacnet, name)
        if inspect.isfunction(exported):
            yield name, exported
        elif inspect.isclass(exported) and not issubclass(exported, Enum | Exception):
            yield name, exported
            for method_name, method in inspect.getmembers(exported, inspect.isroutine):
                is_own = (getattr(method, "__module__", None) or "").startswith("pacnet")
                if is_own and not method_name.startswith("_"):
                    yield f"{name}.{method_name}", method


def test_training_and_environments_do_not_import_pygame():
    code = "import sys, pacnet.gym; pacnet.train, pacnet.Game; print('pygame' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=PACKAGE.parent, text=True)
    assert output.strip() == "False"


def test_public_callables_document_every_parameter():
    undocumented = []
    for name, function in iter_public_callables():
        text = inspect.getdoc(function) or ""
        if inspect.isclass(function):
            text += inspect.getdoc(function.__init__) or ""
        signature = inspect.signature(function, annotation_format=Format.STRING)
        for parameter in signature.parameters.keys() - {"self", "cls"}:
            if not re.search(rf"^\s*\**{parameter}:", text, re.MULTILINE):
                undocumented.append(f"{name}({parameter})")
    assert undocumented == []


def test_public_names_load():
    assert all(getattr(pacnet, name) is not None for name in pacnet.__all__)
    assert {"train", "Network", "Prices", "save_picture"} < set(dir(pacnet)) == set(pacnet.__all__)
    assert "generations: " in pydoc.render_doc(pacnet.evolve)


def test_help_shows_defaults_without_importing_numpy():
    code = "import sys, pacnet.cli; pacnet.cli.run_command(['train', '-h']); "
    code += "print('numpy' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=PACKAGE.parent, text=True)
    assert "[default: 96]" in printed
    assert printed.splitlines()[-1] == "False"


def read_table_rows(page):
    """Each table row, under every name in code type in its first cell."""
    lines = (DOCS / page).read_text(encoding="utf-8").splitlines()
    rows = [re.split(r"(?<!\\)\|", line)[1:-1] for line in lines if line.startswith("|")]
    return {name: row for row in rows for name in re.findall(r"`([\w-]+)", row[0])}


def test_manual_names_every_option():
    manual = "".join(path.read_text(encoding="utf-8") for path in DOCS.glob("*.md"))
    parameters = [p for command in commands.commands.values() for p in command.params]
    options = {p.opts[-1] for p in parameters if isinstance(p, click.Option)}
    assert not [name for name in options if not re.search(rf"[` ]{name}(?![\w-])", manual)]


def test_manual_lists_sensors_and_filter_rules():
    assert not {*SENSORS, *PLANES} - set(read_table_rows("sensors.md"))
    assert not set(FILTER_RULES) - set(read_table_rows("commands.md"))


@pytest.mark.parametrize("kind", ["EvolutionSettings", "BackpropSettings", "TuningSettings"])
def test_manual_gives_default_settings(kind):
    rows = read_table_rows("commands.md")
    for setting in filter(lambda setting: setting.metadata, fields(getattr(pacnet, kind))):
        default, row = setting.default, rows[f"--{setting.name.replace('_', '-')}"]
        if default is not None and default is not False:
            assert row[-1].strip(" `") == (default if isinstance(default, str) else f"{default:g}")


@pytest.mark.parametrize(
    "name", ["evolve", "train", "record", "filter_moves", "finetune", "evaluate", "score_weights"]
)
def test_manual_lists_function_parameters(name):
    row = read_table_rows("python.md")[name]
    named = {
        word
        for cell in (row[0], row[2])
        for code in re.findall(r"`(.*?)`", cell)
        for word in re.findall(r"\w+", code)
    }
    assert named - {name} | {"seed", "workers"} == set(
        inspect.signature(getattr(pacnet, name)).parameters
    )


@pytest.mark.parametrize(
    "name",
    ["python.md", "your-game.md", "learning.md", "experiments.md", "growing.md", "values.md"],
)
def test_manual_examples_print_expected_output(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (DOCS / name).read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    with patch.dict(CUSTOM_SENSORS, clear=True):
        exec(compile(code, name, "exec"), {"__name__": "examples"})
    printed = capsys.readouterr().out.splitlines()
    expected_lines = re.findall(r"print\(.*\)  # (.*)", code)
    assert expected_lines
    assert not [line for line in expected_lines if line not in printed]
