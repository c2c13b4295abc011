"""Random maze generation."""

import zlib

import pytest

from pacnet.engine.level_generation import generate_level
from pacnet.errors import PacnetError


def assert_valid_maze(level):
    """Assert that `level` is symmetric and connected, with all features and no dead ends."""
    floor = level.compute_distances(level.find_positions("P")[0])
    walls = set(level.find_positions("#"))
    columns = level.shape[1]
    assert walls == {(row, columns - 1 - column) for row, column in walls}
    assert set(level.find_positions(".OTF1")) <= set(floor)
    assert not set(level.find_positions("234")) & set(floor)
    assert set(level.find_positions("234")) <= set(
        level.compute_distances(level.find_positions("P")[0], doors=True)
    )
    assert (
        min(
            sum(neighbor in floor for _, neighbor in level.iter_neighbors(position))
            for position in floor
        )
        == 2
    )
    assert [len(level.find_positions(symbol)) for symbol in "O1234F"] == [4, 1, 1, 1, 1, 1]


def test_generate_level_gives_distinct_valid_mazes():
    levels = {generate_level(seed) for seed in (*range(99), 2**64 - 1)}
    assert len(levels) == 100
    for level in levels:
        assert_valid_maze(level)


@pytest.mark.parametrize(("rows", "columns"), [(16, 18), (17, 60), (31, 28), (60, 23), (100, 100)])
def test_generate_level_fills_requested_size(rows, columns):
    level = generate_level(1, rows, columns)
    assert_valid_maze(level)
    assert rows - 3 < level.shape[0] <= rows
    assert columns - 6 < level.shape[1] <= columns


def test_generate_level_is_stable_for_seed():
    checksums = [zlib.crc32(generate_level(seed).text.encode()) for seed in (0, 7)]
    assert checksums == [2599888697, 3046336545]


@pytest.mark.parametrize("arguments", [(-1,), (0.5,), (0, 15), (0, None, 17), (0, 101)])
def test_generate_level_rejects_invalid_arguments(arguments):
    with pytest.raises(PacnetError, match=r"must be an integer from"):
        generate_level(*arguments)
