"""Corrupt and foreign files are rejected with a one-line error."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import pacnet
from pacnet import PacnetError
from pacnet.parallel.pool import WorkerPool
from pacnet.storage.archive import FORMAT_VERSION
from pacnet.training.budget import Budget
from pacnet.training.checkpoint import resume_from_checkpoint
from pacnet.training.trainer import Trainer
from tests.helpers.fixtures import STORED_DIRECTORY

AGENT_PATH = STORED_DIRECTORY / "agent-1.npz"
RECORDING_PATH = STORED_DIRECTORY / "recording-1.npz"
CHECKPOINT_PATH = STORED_DIRECTORY / "checkpoint-1.npz"


def write_modified_copy(source, target, header_changes=None, **arrays):
    with np.load(source) as file:
        contents = dict(file) | arrays
    header = json.loads(contents["header"].item()) | (header_changes or {})
    contents["header"] = np.array(json.dumps(header).encode())
    np.savez(target, **contents)
    return target


@pytest.mark.parametrize(
    ("header_changes", "message"),
    [
        ({"format": FORMAT_VERSION + 1}, "newer; upgrade"),
        ({"kind": "recording"}, "a recording, not an agent"),
        ({"layers": [5000, 1]}, "a layer's size"),
        ({"sensors": ["pellet"]}, "one input per sensor"),
        ({"rules": {"lives": 0}}, "lives must be"),
        ({"levels": None}, "damaged"),
    ],
)
def test_load_agent_rejects_invalid_header(tmp_path, header_changes, message):
    path = write_modified_copy(AGENT_PATH, tmp_path / "a.npz", header_changes)
    with pytest.raises(PacnetError, match=message):
        pacnet.load_agent(path)


def test_load_agent_rejects_nan_weights(tmp_path):
    weights = pacnet.load_agent(AGENT_PATH).network.weights * np.nan
    path = write_modified_copy(AGENT_PATH, tmp_path / "a.npz", weights=weights)
    with pytest.raises(PacnetError, match=r"a\.npz: weights must be finite"):
        pacnet.load_agent(path)


def test_load_recording_rejects_empty_recording(tmp_path):
    path = write_modified_copy(RECORDING_PATH, tmp_path / "r.npz", {"blocks": []})
    with pytest.raises(PacnetError, match="is empty"):
        pacnet.load_recording(path)


class TouchOnUnpickle:
    """Creates the file `path` when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_load_agent_never_unpickles(tmp_path):
    payload = TouchOnUnpickle(tmp_path / "unpickled")
    write_modified_copy(AGENT_PATH, tmp_path / "a.npz", weights=np.array([payload]))
    (tmp_path / "b.npz").write_bytes(pickle.dumps(payload))
    for name in ("a.npz", "b.npz"):
        with pytest.raises(PacnetError, match="not a pacnet file"):
            pacnet.load_agent(tmp_path / name)
    assert not payload.path.exists()


def test_load_agent_rejects_oversized_array(monkeypatch):
    monkeypatch.setattr("pacnet.storage.archive.MAX_ARRAY_BYTES", 100)
    with pytest.raises(PacnetError, match="unpacks to more"):
        pacnet.load_agent(AGENT_PATH)


def flip_random_bit(data, rng):
    data = bytearray(data)
    data[rng.integers(len(data))] ^= 1 << rng.integers(8)
    return bytes(data)


def make_corrupt_copy(source, rng):
    """Return the file truncated, or with one bit flipped in it or in a member with a valid CRC."""
    data = source.read_bytes()
    corruption = rng.integers(4)
    if corruption == 0:
        return data[: rng.integers(len(data))]
    if corruption == 1:
        return flip_random_bit(data, rng)
    output = io.BytesIO()
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(output, "w") as copy:
        corrupt_name = rng.choice(original.namelist())
        for name in original.namelist():
            member = original.read(name)
            copy.writestr(name, flip_random_bit(member, rng) if name == corrupt_name else member)
    return output.getvalue()


def describe_and_resume(path):
    pacnet.describe(str(path))
    Trainer(resume_from_checkpoint(path, Budget(rounds=1), finetunes=True), WorkerPool(1)).run()


def run_short_filter(path):
    pacnet.filter_moves(path, settings=pacnet.FilterSettings(moves=2000), workers=1)


def run_short_finetune(path):
    pacnet.finetune(path, imitate=True, settings=pacnet.TuningSettings(epochs=1), workers=1)


@pytest.mark.parametrize(
    ("source", "use_file"),
    [
        pytest.param(AGENT_PATH, lambda path: pacnet.evaluate(path, 1, workers=1), id="eval"),
        pytest.param(RECORDING_PATH, run_short_filter, id="filter"),
        pytest.param(RECORDING_PATH, run_short_finetune, id="finetune"),
        pytest.param(RECORDING_PATH, lambda path: pacnet.describe(str(path)), id="info"),
        pytest.param(CHECKPOINT_PATH, describe_and_resume, id="resume"),
    ],
)
def test_random_corruption_gives_one_line_error_or_usable_file(tmp_path, source, use_file):
    rng = np.random.default_rng(0)
    path = tmp_path / "f.npz"
    messages = []
    for _ in range(80):
        path.write_bytes(make_corrupt_copy(source, rng))
        try:
            use_file(path)
        except PacnetError as error:
            messages.append(str(error))
    assert len(messages) > 25
    for message in messages:
        assert "\n" not in message
        # A corrupt sensor name is indistinguishable from the name of a plugin's sensor.
        assert message.startswith(str(path)) or "sensor" in message


@pytest.mark.parametrize("command", ["filter", "finetune", "play --save a.png", "info"])
@pytest.mark.parametrize("name", ["widths", "deltas8", "actions", "verdicts", "regrets"])
def test_command_reports_truncated_array_in_one_line(cli, filtered, command, name):
    filtered.save("r.npz")
    with np.load("r.npz") as file:
        truncated = {f"block1/{name}": file[f"block1/{name}"][:1]}
    write_modified_copy("r.npz", "r.npz", **truncated)
    options = ["--moves", 1] if command == "filter" else []
    (line,) = cli(*command.split(), "r.npz", *options, status=1).err.splitlines()
    assert line.startswith("Error: r.npz: ")
    assert "damaged" in line
    assert [path.name for path in Path().rglob("*") if path.is_file()] == ["r.npz"]
