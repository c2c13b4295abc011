"""The Atari commands on a Python without ale-py."""

import sys

import pytest


@pytest.mark.parametrize("command", ["eval --atari", "play --atari --save a.png"])
def test_atari_option_explains_missing_emulator(cli, monkeypatch, command):
    monkeypatch.setitem(sys.modules, "ale_py", None)
    line = cli(*command.split(), status=1).err.splitlines()[-1]
    assert "Python 3.14" in line
    assert "pip install ale-py" in line
