"""The stored state columns. A missing column reads as zero, so a renamed field raises no error."""

import hashlib
from dataclasses import replace

import numpy as np
import pytest

import pacnet
from pacnet.engine.state import GAME, make_record_dtype
from pacnet.recordings import columns
from pacnet.recordings.block import Block
from tests.helpers.fixtures import STORED_DIRECTORY

GAME_COLUMNS = """
    tile heading fruit_way left_from score lives deaths board fruit_tile cleared pellets moves
    hunger ending duration phase phase_left blue chain fruit fruit_progress clock idle shared_dots
    elroy_off
"""
GHOST_COLUMNS = "tile heading plan mode reverse dots progress scared rest trip"

ALL_ZERO = "all zero"
# Each stored field of the recordings of formats 1, 2 and 3, as the release of format 3 read it.
FIELD_DIGESTS = {
    "tile": ("8f253cd1", "bc5a128f", "968c55f5"),
    "heading": ("68e7aa45", "6e211d03", "69108248"),
    "fruit_way": (ALL_ZERO, ALL_ZERO, ALL_ZERO),
    "left_from": ("9ed18162", "4889aab4", "17d06165"),
    "score": ("25787370", "27f5f8bc", "ddd2c6b6"),
    "lives": ("e4eddcf6", "08d45207", "e62ee0c1"),
    "deaths": (ALL_ZERO, ALL_ZERO, "d30e2758"),
    "board": ("9a2da93c", "d7ba26b4", "2f6b20e3"),
    "fruit_tile": (ALL_ZERO, ALL_ZERO, ALL_ZERO),
    "cleared": ("2d3e9382", "0e78aa76", "4a5f50e2"),
    "pellets": ("e91e35b6", "7e7e9ad8", "e2e9d52e"),
    "moves": ("e57a9e22", "965eed8f", "cefaf75f"),
    "hunger": ("c3b789d3", "23ba6fe0", "534fd572"),
    "ending": ("7dea5256", "db10d6c5", "77be6ada"),
    "duration": ("6dca4338", "7ff76dd8", "11c25bb5"),
    "phase": ("2d1d2552", "da13a08f", "f923a931"),
    "phase_left": ("256d71e3", "c4eae5c3", "a1b5c567"),
    "blue": ("30eb03e0", "0b9b6733", "505c14ab"),
    "chain": ("bbae47f2", "b3e39f2e", "ee92558b"),
    "fruit": ("221d4699", "00c3a661", "1a787bfd"),
    "fruit_progress": (ALL_ZERO, ALL_ZERO, ALL_ZERO),
    "clock": (ALL_ZERO, ALL_ZERO, ALL_ZERO),
    "idle": ("3f84a493", "2c4d7a01", "589e97e5"),
    "shared_dots": ("9ed18162", "4889aab4", "5f13fe25"),
    "elroy_off": (ALL_ZERO, ALL_ZERO, ALL_ZERO),
    "trips": (ALL_ZERO, ALL_ZERO, ALL_ZERO),
    "ghosts.tile": ("830396d5", "e6de2bbd", "b04df713"),
    "ghosts.heading": ("d1f9a689", "bb4acff4", "6a723c38"),
    "ghosts.plan": ("47961183", "5739eb00", "eeb32dda"),
    "ghosts.mode": ("e84f309f", "85118afd", "4d46d56e"),
    "ghosts.reverse": ("b3148c00", "69e17a45", "9721a595"),
    "ghosts.dots": (ALL_ZERO, ALL_ZERO, ALL_ZERO),
    "ghosts.progress": ("384e27b9", "be07e881", "2340cd94"),
    "ghosts.scared": ("8f632526", "bb0fda8a", "00c3c525"),
    "ghosts.rest": (ALL_ZERO, ALL_ZERO, ALL_ZERO),
}


def compute_field_digest(states, field):
    """Hash the values of `field`, such as "score" or "ghosts.tile", in a list of state arrays."""
    for name in field.split("."):
        states = [array[name] for array in states]
    values = np.concatenate(states).astype("<i8")
    return hashlib.sha256(values.tobytes()).hexdigest()[:8] if values.any() else ALL_ZERO


@pytest.mark.parametrize("version", [1, 2, 3])
def test_stored_recording_decodes_to_released_values(version):
    recording = pacnet.load_recording(STORED_DIRECTORY / f"recording-{version}.npz")
    states = [array for block in recording for array in (block.states, block.final_states)]
    actual = {field: compute_field_digest(states, field) for field in FIELD_DIGESTS}
    assert actual == {field: digests[version - 1] for field, digests in FIELD_DIGESTS.items()}


def test_stored_column_names_are_stable(recording):
    expected = GAME_COLUMNS.split()
    for ghost in range(2):
        expected += [f"ghost{ghost}.{name}" for name in GHOST_COLUMNS.split()]
    assert recording.read_block(0).columns == expected


@pytest.mark.parametrize("dtype", [np.uint16, np.int32])
def test_new_state_field_reads_as_zero(monkeypatch, dtype):
    recording = pacnet.load_recording(STORED_DIRECTORY / "recording-1.npz")
    expected_tiles = recording.unpack_block(0).states["tile"]
    fields = [(name, GAME[name]) for name in GAME.names]
    monkeypatch.setattr(columns, "GAME", make_record_dtype(*fields, ("prize_tile", dtype)))
    states = recording.unpack_block(0).states
    assert not states["prize_tile"].any()
    assert np.array_equal(states["tile"], expected_tiles)


@pytest.mark.parametrize(
    ("array", "field", "value", "message"),
    [
        ("final_states", "moves", 1, "game lengths sum to"),
        ("states", "ending", 9, "column ending must be from 0 to 4"),
        ("actions", None, 5, "actions must be from 0 to 4"),
        ("filter_labels", None, 99, "unknown label 99"),
        ("regrets", None, np.inf, "regrets has an infinite value"),
    ],
)
def test_unpack_names_invalid_value(recording, array, field, value, message):
    trajectories = recording.unpack_block(0)
    values = getattr(trajectories, array).copy()
    (values[field] if field else values)[0] = value
    block = Block.from_trajectories(replace(trajectories, **{array: values}))
    with pytest.raises(pacnet.PacnetError, match=message):
        block.unpack(recording.arena)


def test_unpack_rejects_scores_that_differ_from_header(recording):
    block = recording.read_block(0)
    block = block._replace(scores=[score + 10 for score in block.scores])
    with pytest.raises(pacnet.PacnetError, match="final scores differ"):
        block.unpack(recording.arena)
