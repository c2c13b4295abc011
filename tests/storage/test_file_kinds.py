"""A file of the wrong kind is identified in the error, and is never replaced."""

import os
import shlex
from pathlib import Path

import numpy as np
import pytest

import pacnet

TEXT_FILES = {
    "mine.lay": "#########\n#..G P.o#\n#########\n",
    "mine.toml": "lives = 2\n",
    "m.jsonl": '{"action":3,"pacman":[1,5],"ghosts":[[1,2]],"pellets":[[1,1],[1,2],[1,6],[1,7]]}\n',
    "sensors.py": "SCALE = 1\n",
    "grid.txt": "1111\n1421\n1111\n",
    "empty.npz": "",
}


@pytest.fixture(autouse=True)
def input_files(cli, recording):
    for name, text in TEXT_FILES.items():
        Path(name).write_text(text)
    pacnet.load_agent("greedy").save("agent.npz")
    recording.save("games.npz")
    np.savez("arrays.npz", actions=np.zeros(3))


@pytest.mark.parametrize(
    ("command", "description"),
    [
        ("play mine.lay --save a.png", "a level, not an agent"),
        ("eval mine.toml", "a rules file, not an agent"),
        ("filter m.jsonl", "a JSON Lines file of moves, not a recording"),
        ("filter arrays.npz", "an archive of NumPy arrays, not a recording"),
        ("export sensors.py", "a Python module, not a recording"),
        ("eval grid.txt", "a text file"),
        ("eval empty.npz", "an empty file"),
        ("eval greedy --level agent.npz", "an agent, not a level"),
        ("eval greedy --level mine.toml", "a rules file, not a level"),
        ("record --from games.npz --level mine.lay", "a recording, not a JSON Lines file"),
        ("maze --from agent.npz --legend 1=#", "an agent, not a text file"),
    ],
)
def test_command_identifies_wrong_file_kind(cli, command, description):
    (line,) = cli(*command.split(), status=1).err.splitlines()
    assert f"this is {description}" in line


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("record --from {} --level mine.lay", "m.jsonl"),
        ("record greedy --games 1 --level {}", "mine.lay"),
        ("record greedy --games 1 --rules {}", "mine.toml"),
        ("record {} --games 1", "agent.npz"),
        ("evolve --generations 1 --level {}", "mine.lay"),
        ("pilot greedy --level {}", "mine.lay"),
        ("export {}", "games.npz"),
        ("maze --from {} --legend 1=#,2=.,4=P", "grid.txt"),
        ("edit greedy --save --plugin {}", "sensors.py"),
    ],
)
def test_command_never_replaces_input(cli, command, name, link):
    expected = Path(name).read_bytes()
    source = f"link-{name}" if link else name
    if link:
        link(name, source)
    cli(*shlex.split(command.format(source)), "-o", name, "--force", status=1)
    assert Path(name).read_bytes() == expected


def test_output_uses_numbered_name_beside_other_kind(recording):
    output = pacnet.Output("agent.npz", force=True)
    recording.save(output)
    assert output.path == Path("agent-2.npz")
    assert pacnet.load_agent("agent.npz").sensors == pacnet.load_agent("greedy").sensors


def test_save_replaces_only_same_kind():
    agent = pacnet.load_agent("random")
    agent.save("agent.npz")
    assert pacnet.load_agent("agent.npz").whim == 1
    with pytest.raises(pacnet.PacnetError, match="is a level"):
        agent.save("mine.lay")
