"""Importing external games as recordings, and exporting recordings as NumPy arrays."""

import json
import os
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import pacnet
import pacnet.gym
from pacnet import PacnetError, Pilot, Recorder
from pacnet.recordings.merge import load_recordings
from tests.helpers.clones import MAZE_TEXT, PixelClone, TileClone, find_positions, play_clone

LEVEL = pacnet.parse_level(MAZE_TEXT)
OBSERVATION = TileClone(0).get_observation()


def reconstruct_all_games(trajectory):
    """Return a batch that holds the state before each move of `trajectory`."""
    return trajectory.reconstruct_games(np.arange(len(trajectory)))


def add_trajectory(recorder, trajectory):
    """Report one of pacnet's own games to `recorder`, as an external game would."""
    batch = reconstruct_all_games(trajectory)
    fruit_position = trajectory.maze.level.find_positions("P")[0]
    for index, action in enumerate(trajectory.actions):
        game = pacnet.Game(batch.copy_games(index))
        state = trajectory.states[index]
        if state["left_from"] >= 0:
            recorder.end_game()
        fruit = fruit_position if state["fruit"] else None
        recorder.add(action, game.pacman, game.ghosts, game.pellets, fruit, game.board)
    recorder.end_game()


@pytest.mark.parametrize("rules", [pacnet.Rules(last_board=2), pacnet.Rules("berkeley")])
def test_recorder_reproduces_engine_games(yard, rules):
    original = pacnet.record("greedy", 6, level=yard, rules=rules)
    recorder = Recorder(yard, rules)
    for game_index in range(original.games):
        add_trajectory(recorder, original.game(game_index))
    imported = recorder.recording()
    assert (imported.games, imported.moves) == (original.games, original.moves)
    assert imported.arena.rules == rules
    for game_index in range(original.games):
        actual = imported.game(game_index)
        expected = original.game(game_index)
        for name in ("tile", "board", "deaths"):
            assert actual.states[name].tolist() == expected.states[name].tolist()
        assert actual.final_states["ending"] == expected.final_states["ending"]
        assert actual.directions().tolist() == expected.directions().tolist()
        assert np.array_equal(
            reconstruct_all_games(actual).pellets, reconstruct_all_games(expected).pellets
        )
    assert sum(imported.scores) == pytest.approx(sum(original.scores), rel=0.1)


def test_recorder_merges_frames_into_moves():
    recorder = Recorder(LEVEL)
    game = PixelClone(0, speed=0.25, ghost_speed=0.5)
    play_clone(Pilot("pretrained", LEVEL), game, recorder)
    recording = recorder.recording()
    trajectory = recording.game(0)
    assert len(trajectory) == pytest.approx(game.tick_count / 4, rel=0.1)
    assert np.mean(trajectory.directions() >= 0) > 0.98
    assert recording.arena.rules.boards[0].ghost_speed == 40


def test_recorder_fills_unobserved_tiles():
    recorder = Recorder(LEVEL)
    game = TileClone(0)
    for _ in range(3):
        recorder.add("left", **game.get_observation())
        game.step("left")
        game.step("left")
    trajectory = recorder.recording().game(0)
    assert trajectory.maze.positions[trajectory.states["tile"], 1].tolist() == [9, 8, 7, 6, 5]


def test_recorder_rejects_invalid_input():
    with pytest.raises(PacnetError, match="no move"):
        Recorder(LEVEL).recording()
    with pytest.raises(PacnetError, match="from a board's start"):
        Recorder(LEVEL).add(0, **OBSERVATION | {"pellets": OBSERVATION["pellets"][:30]})
    with pytest.raises(PacnetError, match="has 5 ghosts"):
        Recorder(LEVEL).add(0, **OBSERVATION | {"ghosts": [(1, 1)] * 5})
    with pytest.raises(PacnetError, match="action"):
        Recorder(LEVEL).add("west", **OBSERVATION)


def test_recorder_counts_no_death_when_ghost_appears():
    recorder = Recorder(LEVEL)
    game = TileClone(0)
    for ghost_count in (1, 1, 1, 2, 2):
        observation = game.get_observation()
        recorder.add("left", **observation | {"ghosts": observation["ghosts"][:ghost_count]})
        game.step("left")
    assert not recorder.recording().game(0).states["deaths"].any()


@pytest.mark.parametrize(
    "rules",
    [
        pacnet.Rules("atari", lives=1),
        pacnet.Rules(lives=1, catch_distance=2),
        pacnet.Rules(lives=1).changed({"boards.pac_speed": 20}),
    ],
)
def test_recorder_terminates_lost_games_at_any_catch_distance(rules):
    original = pacnet.record("random", 6, level="atari1", rules=rules)
    recorder = Recorder("atari1", rules)
    for trajectory in map(original.game, range(original.games)):
        assert trajectory.final_states["ending"] == pacnet.Ending.LOST
        add_trajectory(recorder, trajectory)
    arrays = pacnet.export(recorder.recording(), observation="state")
    assert (arrays["terminated"].sum(), arrays["truncated"].sum()) == (6, 0)


def format_json_lines(messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


def test_record_command_imports_trainable_recording(cli):
    pilot = Pilot("greedy", LEVEL)
    messages = []
    expected_scores = []
    for game in map(TileClone, range(12)):
        while not game.is_over:
            observation = game.get_observation()
            action = pilot.act(**observation).name.lower()
            messages.append(observation | {"action": action})
            game.step(action)
        messages.append({"reset": True})
        expected_scores.append(10 * (len(find_positions(".o")) - len(game.pellets)))
    Path("maze.lay").write_text(MAZE_TEXT)
    Path("moves.jsonl").write_text(format_json_lines(messages))
    point_options = ["--set", "power_points=10", "--set", "ghost_points=0"]
    cli("record", "--from", "moves.jsonl", "--level", "maze.lay", *point_options, "-o", "in.npz")
    recording = pacnet.load_recording("in.npz")
    assert recording.moves == len(messages) - 12
    assert recording.scores == expected_scores
    cli("filter", "in.npz", "--moves", 20_000, "-o", "filtered.npz")
    assert pacnet.load_recording("filtered.npz").kept
    assert pacnet.finetune("in.npz", imitate=True).agreement > 0.8


def test_record_command_reports_import_errors(cli):
    Path("maze.lay").write_text(MAZE_TEXT)
    Path("bad.jsonl").write_text(format_json_lines([OBSERVATION | {"action": "left"}, OBSERVATION]))
    error = cli("record", "--from", "bad.jsonl", "--level", "maze.lay", status=1).err
    assert "bad.jsonl, line 2: the key action is missing" in error
    assert "--level" in cli("record", "--from", "bad.jsonl", status=1).err
    assert "--games" in cli("record", "--from", "bad.jsonl", "--games", 2, status=1).err


def write_three_moves(directory, suffix):
    """Write a JSON Lines file of three moves followed by the text `suffix`, and return its path."""
    game = TileClone(0)
    messages = []
    for _ in range(3):
        messages.append(game.get_observation() | {"action": 1.0, "board": 1.0})
        game.step("left")
    path = directory / "moves.jsonl"
    path.write_text(format_json_lines(messages) + suffix)
    return path


@pytest.mark.parametrize("suffix", ['{"pacman": [1', '{"pac\n\n', '{"ghosts": [{"eyes": true}'])
def test_record_from_skips_truncated_last_line(tmp_path, caplog, suffix):
    assert pacnet.record_from(write_three_moves(tmp_path, suffix), LEVEL).moves == 3
    assert "line 4: the last line is truncated" in caplog.text


def test_record_from_rejects_truncated_inner_line(tmp_path):
    path = write_three_moves(tmp_path, '{"pacman": [1\n{"reset": true}\n')
    with pytest.raises(PacnetError, match="line 4: not JSON"):
        pacnet.record_from(path, LEVEL)


@pytest.mark.parametrize("observation_type", ["sensors", "state", "grid", "pixels"])
def test_export_matches_gymnasium(yard, observation_type):
    deterministic_rules = pacnet.Rules(
        lives=2, last_board=2, randomness=0, fruit_seconds=(0, 0), when_blue="flee"
    )
    recording = pacnet.record("greedy", 2, level=yard, rules=deterministic_rules)
    arrays = dict(pacnet.export(recording, observation=observation_type))
    env = gymnasium.make(
        "PacNet-v0", level=yard, rules=deterministic_rules, observation=observation_type
    )
    is_done = True
    for index, action in enumerate(arrays["actions"]):
        if is_done:
            observation, info = env.reset(seed=0)
        assert np.array_equal(arrays["observations"][index], observation)
        assert np.array_equal(arrays["action_masks"][index], info["action_mask"])
        observation, reward, terminated, truncated, info = env.step(action)
        assert arrays["rewards"][index] == reward
        assert arrays["terminated"][index] == terminated
        assert arrays["truncated"][index] == truncated
        is_done = terminated or truncated
    assert is_done
    assert len(arrays["observations"]) == len(arrays["actions"])


def test_export_gives_executed_actions():
    level = pacnet.parse_level("#######\n#.P..##\n#######")
    requested_actions = [3, 0, 0, 1, 2, 2]  # a blocked action keeps the heading, up to a wall
    rules = pacnet.Rules(last_board=1)
    recording = pacnet.record(
        lambda game: requested_actions[game.moves], 1, level=level, rules=rules
    )
    arrays = pacnet.export(recording, observation="state")
    assert arrays["actions"].tolist() == [3, 3, 4, 1, 1, 1]
    assert arrays["action_masks"][range(6), arrays["actions"]].all()


def test_export_command_writes_npz(cli, filtered):
    filtered.save("games.npz")
    cli("export", "games.npz", "--sensors", "pellet,reverse", "-o", "arrays.npz")
    with np.load("arrays.npz") as arrays:
        assert arrays["observations"].shape == (filtered.moves, 4, 2)
        assert arrays["kept"].sum() == filtered.kept > arrays["blunders"].sum()
        assert arrays["rewards"].sum() == sum(filtered.scores)
        assert np.sum(arrays["terminated"] | arrays["truncated"]) == filtered.games
    assert "exists" in cli("export", "games.npz", "-o", "arrays.npz", status=1).err
    assert "itself" in cli("export", "games.npz", "-o", "games.npz", "--force", status=1).err
    assert "grid" in cli("export", "games.npz", "--observation", "gird", status=1).err
    assert sorted(path.name for path in Path().iterdir()) == ["arrays.npz", "games.npz"]


def test_export_command_defaults_to_newest_recording(cli, recording, filtered):
    run_directory = Path("runs/a")
    run_directory.mkdir(parents=True)
    recording.save(run_directory / "recording.npz")
    os.utime(run_directory / "recording.npz", (1, 1))
    filtered.save(run_directory / "filtered.npz")
    cli("export", "--sensors", "pellet")
    with np.load(run_directory / "arrays-of-filtered.npz") as arrays:
        assert arrays["kept"].sum() == filtered.kept < filtered.moves
    # The exported arrays must not be mistaken for a corrupt recording.
    assert len(load_recordings(run_directory)) == 2
