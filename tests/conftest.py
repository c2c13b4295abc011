"""A small level, and an agent and recordings on it that many tests share."""

import pytest

import pacnet
from pacnet.cli import run_command
from tests.helpers.fixtures import BASIC_AGENT, SMALL_MAZE_TEXT, TWO_BOARD_RULES, skip_curves


@pytest.fixture(scope="session")
def yard(tmp_path_factory):
    path = tmp_path_factory.mktemp("levels") / "yard.lay"
    path.write_text(SMALL_MAZE_TEXT, encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def evolved(yard):
    small = pacnet.EvolutionSettings(population=24)
    return pacnet.evolve(
        BASIC_AGENT, level=yard, rules=TWO_BOARD_RULES, generations=8, evolution=small
    ).agent


@pytest.fixture(scope="session")
def recording(evolved):
    return pacnet.record(evolved, 30)


@pytest.fixture(scope="session")
def filtered(recording):
    return pacnet.filter_moves(recording, settings=pacnet.FilterSettings(moves=200_000))


@pytest.fixture
def no_curve(monkeypatch):
    skip_curves(monkeypatch)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command in an empty directory, expect an exit status, and return stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def invoke_command(*arguments, status=0):
        capsys.readouterr()
        returned = run_command([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert returned == status, printed.err
        return printed

    return invoke_command
