"""Recording games, and reading them back."""

import json
import random
import tracemalloc

import numpy as np
import pytest

import pacnet
from pacnet.engine.arena import Arena
from pacnet.engine.state import DOWN, LEFT, STOP
from pacnet.recordings.block import Block
from pacnet.recordings.recording import Recording
from pacnet.storage.archive import FORMAT_VERSION
from pacnet.training.examples import build_examples
from tests.helpers.recorded_games import record_actions


@pytest.mark.parametrize("rules", [pacnet.Rules(lives=40, stall_moves=0), "berkeley"])
def test_recording_round_trips_states_and_pellets(yard, tmp_path, rules):
    arena = Arena.from_sources(yard, rules)
    actions = np.repeat(np.random.default_rng(0).integers(5, size=1500), 2).tolist()
    played, pellets = record_actions(arena, actions)
    path = tmp_path / "r.npz"
    Recording.from_blocks([Block.from_trajectories(played)], arena, origin={}).save(path)
    loaded = pacnet.load_recording(path).game(0)
    assert loaded.final_states["deaths"][0] > 0
    assert np.all(loaded.states == played.states)
    assert np.all(loaded.final_states == played.final_states)
    assert loaded.actions.tolist() == actions[: len(loaded)]
    assert np.array_equal(loaded.reconstruct_games(np.arange(len(loaded))).pellets, pellets)


def test_reconstructed_pellets_reset_on_each_board(recording):
    trajectories = recording.unpack_block(0)
    assert trajectories.states["board"].max() == 2
    games = trajectories.reconstruct_games(np.arange(len(trajectories)))
    assert games.pellets.sum(axis=1).tolist() == trajectories.states["pellets"].tolist()


def test_directions_give_actual_movement_for_blocked_actions(yard):
    trajectory, _ = record_actions(Arena.from_sources(yard), [LEFT, DOWN, STOP, LEFT, LEFT, LEFT])
    assert trajectory.directions().tolist() == [LEFT, LEFT, -1, LEFT, LEFT, -1]


def test_recording_file_is_readable_with_numpy(recording, evolved, tmp_path):
    recording.save(tmp_path / "r.npz")
    with np.load(tmp_path / "r.npz", allow_pickle=False) as file:
        header = json.loads(file["header"].item())
        assert header["kind"] == "recording"
        assert header["format"] == FORMAT_VERSION
        assert file["agent"].tolist() == evolved.network.weights.tolist()
        block = header["blocks"][0]
        names = block["columns"].split()
        widths = file["block0/widths"]
        index = names.index("score")
        row = np.count_nonzero(widths[:index] == widths[index])
        scores = file[f"block0/deltas{widths[index]}"][row].cumsum()
    assert scores[block["moves"] :].tolist() == recording.scores[:2]
    assert not any("rng_key" in name or "draw_count" in name for name in names)


def test_recording_file_depends_on_seed_not_workers(evolved, tmp_path):
    def record_bytes(**options):
        path = tmp_path / "r.npz"
        pacnet.record(evolved, 7, **options).save(path)
        return path.read_bytes()

    assert record_bytes(workers=1) == record_bytes(workers=3) != record_bytes(seed=1)


def test_record_alternates_levels(yard):
    recording = pacnet.record("random", 6, level=[yard, "random"])
    names = [recording.game(index).maze.level.name for index in range(6)]
    assert names.count(str(yard)) == 3
    assert len(set(names)) == 4


def test_random_level_has_new_maze_for_each_game():
    recording = pacnet.record("random", 30, level="random", rules=pacnet.Rules(lives=1))
    assert len({block.maze.level for block in recording}) == 30


def test_phases_play_each_game_once_with_any_workers(yard):
    options = {"level": [yard, "tiny", yard], "rules": pacnet.Rules(last_board=1, lives=1)}
    serial = pacnet.record("random", 1000, workers=1, **options)
    parallel = pacnet.record("random", 1000, workers=3, **options)
    assert serial.block_scores == parallel.block_scores
    tiny_blocks = [block for block in serial if block.maze.level.name == "tiny"]
    assert sum(len(block.final_states) for block in tiny_blocks) == 333
    assert serial.games == 1000
    assert max(map(len, serial.block_scores)) == 3 * 64  # the second phase


def test_block_size_is_bounded_for_long_games(monkeypatch, yard):
    monkeypatch.setattr("pacnet.recordings.block.BLOCK_MOVES", 500)
    monkeypatch.setattr("pacnet.recordings.collect.BLOCK_MOVES", 500)
    rules = pacnet.Rules(ghosts=0, last_board=1)
    recording = pacnet.record("random", 128, level=yard, rules=rules)
    lengths_by_block = [block.final_states["moves"] for block in recording]
    assert sum(map(len, lengths_by_block)) == 128
    assert recording.moves > 128 * 250
    assert all(lengths[:-1].sum() < 500 for lengths in lengths_by_block)


def test_large_recording_stays_on_disk(monkeypatch, recording, tmp_path):
    monkeypatch.setattr("pacnet.storage.archive.MAX_IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr("pacnet.recordings.recording.MAX_IN_MEMORY_BYTES", 1000)
    block = recording.read_block(0)
    noise = np.random.default_rng(0).integers(256, size=200_000, dtype=np.uint8)
    large_block = block._replace(arrays=block.arrays | {"regrets": noise})
    path = tmp_path / "r.npz"
    tracemalloc.start()
    Recording.from_blocks([block, *[large_block] * 50], recording.arena, origin={}).save(path)
    loaded = pacnet.load_recording(path)
    assert len(loaded.game(0)) == len(recording.game(0))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < path.stat().st_size / 3


def test_recording_stores_actions_and_trains_on_directions(yard):
    rng = random.Random(0)
    requested_actions = []

    def choose_random_action(game):
        requested_actions.append(rng.randrange(5))
        return requested_actions[-1]

    game = pacnet.record(choose_random_action, 1, level=yard).game(0)
    directions = game.directions()
    assert game.actions.tolist() == requested_actions != directions.tolist()
    examples = build_examples(game, pacnet.load_agent("greedy"), imitate=True)
    moved = np.flatnonzero(directions >= 0)
    _, legal_directions = np.nonzero(game.reconstruct_games(moved).get_legal_mask())
    assert legal_directions[examples.targets[:, 0] > 0].tolist() == directions[moved].tolist()
