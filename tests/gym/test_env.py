"""The single environment, its observations and its options."""

import copy
import pickle
import re
import subprocess
import sys
import warnings
import zlib
from pathlib import Path

import gymnasium
import numpy as np
import pygame
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from pacnet import Action, PacnetError, Rules, parse_level
from pacnet.gym.encode import GAME_FIELDS, GHOST_FIELDS, PLANES
from pacnet.gym.observers import OBSERVATIONS, V0_SENSORS
from pacnet.sensors.custom import CUSTOM_SENSORS, sensor
from pacnet.sensors.reader import read_sensors
from tests.helpers.drawn_mazes import UNUSUAL_MAZES
from tests.helpers.gym_envs import (
    COPY_FUNCTIONS,
    CORRIDOR_LEVEL,
    ENV_ID,
    collect_rollout,
    copy_by_pickle,
    start_env,
)

PROJECT_ROOT = Path(__file__).parents[2]
CLASSIC_PELLET_COUNT = 244


@pytest.fixture
def window_frames(dummy_display, monkeypatch):
    """The list of the surfaces that have been shown in a window."""
    frames = []
    monkeypatch.setattr(
        pygame.display, "flip", lambda: frames.append(pygame.display.get_surface().copy())
    )
    return frames


@pytest.mark.parametrize("rules", ["arcade", "berkeley"])
@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_env_passes_checker(observation, rules, window_frames):
    env = gymnasium.make(ENV_ID, observation=observation, rules=rules).unwrapped
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env)
    env.reset(seed=0)
    assert all(result[0] in env.observation_space for result in collect_rollout(env, 100))


def test_seed_determines_every_episode():
    first, repeated, other = (
        collect_rollout(start_env(seed, observation="state"), 900) for seed in (1, 1, 2)
    )
    assert data_equivalence(first, repeated, exact=True)
    assert not data_equivalence(first, other)


def test_reset_draws_distinct_non_evaluation_keys():
    env = start_env(observation="state")
    rng_keys = set()
    for _ in range(200):
        env.reset()
        rng_keys.add(int(env.unwrapped.games.states["rng_key"][0]))
    assert len(rng_keys) == 200
    assert max(rng_keys) < 1 << 63


@pytest.mark.parametrize("copy_env", COPY_FUNCTIONS)
@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_copy_continues_identically(copy_env, observation):
    env = start_env(level="small", observation=observation, render_mode="rgb_array")
    collect_rollout(env, 20)
    env.render()
    clone = copy_env(env)
    assert data_equivalence(collect_rollout(clone, 80), collect_rollout(env, 80), exact=True)
    assert np.array_equal(clone.render(), env.render())


def test_copy_opens_separate_window(window_frames):
    env = start_env(observation="state", render_mode="human")
    clone = copy_by_pickle(env)
    clone.step(Action.LEFT)
    assert len(window_frames) == 2
    clone.close()
    env.close()


def test_copy_includes_custom_sensor(tmp_path, monkeypatch):
    plugin = "import pacnet\n@pacnet.sensor('offset')\ndef read(view): return view.direction + 10\n"
    (tmp_path / "offset_plugin.py").write_text(plugin, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        __import__("offset_plugin")
        env = start_env(level=CORRIDOR_LEVEL, sensors="offset")
        sensor("offset")(lambda view: -1)
        assert copy.deepcopy(env).step(Action.STOP)[0].ravel().tolist() == [0, 11, 0, 13]
    finally:
        del CUSTOM_SENSORS["offset"]
    code = "import pickle, sys; print(*pickle.load(sys.stdin.buffer).step(4)[0].ravel())"
    output = subprocess.check_output(
        [sys.executable, "-c", code], input=pickle.dumps(env), cwd=PROJECT_ROOT
    )
    assert output.split() == [b"0.0", b"11.0", b"0.0", b"13.0"]


def test_default_observation_is_fixed():
    sensor("extra")(lambda view: 1)
    try:
        env = gymnasium.make(ENV_ID)
        observation, _ = env.reset(seed=0)
    finally:
        del CUSTOM_SENSORS["extra"]
    assert observation.shape == (4, 53)
    assert zlib.crc32(" ".join(V0_SENSORS).encode()) == 781012834
    assert np.array_equal(observation, env.unwrapped.game().sensors(V0_SENSORS))


def test_board_option_overrides_keyword_for_one_episode():
    env = gymnasium.make(ENV_ID, board=5, observation="state")
    boards = [env.reset(options=options)[1]["board"] for options in (None, {"board": 21}, None)]
    assert boards == [5, 21, 5]
    with pytest.raises(PacnetError, match=r"board must be .* from 1 to 255"):
        env.reset(options={"board": 256})


def test_rules_load_from_file(tmp_path):
    path = tmp_path / "custom.toml"
    path.write_text("lives = 7\n", "utf-8")
    _, info = gymnasium.make(ENV_ID, rules=path, observation="state").reset(seed=0)
    assert info["lives"] == 7


def test_live_game_edits_environment():
    env = start_env(level=CORRIDOR_LEVEL, observation="grid")
    game = env.unwrapped.game()
    game.place_pacman((1, 5), Action.RIGHT)
    game.place_ghost(0, (1, 6), Action.LEFT, scared_moves=9)
    assert np.argwhere(env.unwrapped.observe()[PLANES.index("prey")]).tolist() == [[1, 6]]
    reward = env.step(Action.RIGHT)[1]
    assert reward == game.score == 200


@pytest.mark.parametrize(
    ("target", "field", "value"),
    [
        ("game", "tile", 23 * 28 + 13),  # Pac-Man's start, as a recording numbers it.
        ("game", "heading", 5),
        ("game", "board", 0),
        ("game", "board", 256),
        ("game", "phase", 8),
        ("game", "phase", -1),
        ("game", "ending", 5),
        ("game", "lives", 0),
        ("game", "pellets", 0),
        ("game", "pellets", 245),
        ("game", "moves", 2**31 - 1),
        ("game", "left_from", 999),
        ("game", "phase_left", -(2**31)),
        ("game", "chain", -1),
        ("ghost", "tile", 5000),
        ("ghost", "heading", 5),
        ("ghost", "plan", 200),
        ("ghost", "mode", 4),
        ("ghost", "progress", -1),
        ("pellet", "flag", 2),
    ],
)
def test_invalid_edit_is_rejected_until_reset(target, field, value):
    env = start_env(observation="state", render_mode="rgb_array").unwrapped
    games = env.games
    env.step(Action.LEFT)
    if target == "game":
        games.states[field] = value
    elif target == "ghost":
        games.states["ghosts"][field][:, 3] = value
    else:
        games.pellets[:, CLASSIC_PELLET_COUNT - 1] = value
    edited_bytes = games.states.tobytes()
    for use_env in (lambda: env.step(0), env.render, env.observe, lambda: copy.deepcopy(env)):
        with pytest.raises(PacnetError, match=f"game 0 .*: .*{field}"):
            use_env()
    assert games.states.tobytes() == edited_bytes
    env.reset()
    env.step(Action.LEFT)


def test_berkeley_ghost_between_tiles_needs_heading():
    env = start_env(level=CORRIDOR_LEVEL, rules="berkeley", observation="state")
    env.unwrapped.games.states["ghosts"]["progress"] = 320_000
    with pytest.raises(PacnetError, match="needs a heading"):
        env.step(0)


@pytest.mark.parametrize("rules", ["arcade", "berkeley"])
@pytest.mark.parametrize("maze_name", list(UNUSUAL_MAZES)[:-1])
def test_validation_accepts_reachable_states(maze_name, rules):
    level = parse_level(UNUSUAL_MAZES[maze_name])
    envs = gymnasium.make_vec(ENV_ID, 32, level=level, rules=rules, observation="state")
    envs.reset(seed=0)
    move_counts = envs.games.states["moves"]  # Taking a view turns validation on.
    for actions in np.random.default_rng(0).integers(5, size=(300, 32)):
        envs.step(actions)
    assert move_counts.any()


@pytest.mark.parametrize("reward_kind", ["score", "shaped"])
def test_step_matches_engine(reward_kind):
    env = gymnasium.make(ENV_ID, reward=reward_kind)
    _, info = env.reset(seed=0)
    games = env.unwrapped.games.copy_games()
    for action in np.random.default_rng(0).integers(4, size=100):
        previous_score = info["score"]
        shaped_reward = games.step(action)[0]
        observation, reward, _, _, info = env.step(action)
        state = games.states[0]
        score_reward = state.score - previous_score
        assert reward == (shaped_reward if reward_kind == "shaped" else score_reward)
        assert [info[name] for name in ("score", "lives", "board")] == [state.score, state.lives, 1]
        assert info["action_mask"].tolist() == [*games.get_legal_mask()[0], 1]
        assert info["action_mask"].dtype == np.int8
        assert np.array_equal(observation, read_sensors(games, V0_SENSORS)[0])


def test_sensors_mix_custom_with_builtin():
    sensor("offset")(lambda view: view.direction + 10)
    try:
        env = gymnasium.make(ENV_ID, level=CORRIDOR_LEVEL, sensors="offset,power")
        observation, _ = env.reset(seed=0)
    finally:
        del CUSTOM_SENSORS["offset"]
    assert observation.tolist() == [[0, 0], [11, 0], [0, 0], [13, 1]]


@pytest.mark.parametrize(("sensors", "sensor_count"), [("raw,-paths", 910), (None, 53)])
def test_sensor_groups_match_game(sensors, sensor_count):
    env = start_env(sensors=sensors)
    observation = env.step(Action.LEFT)[0]
    assert observation.shape == (4, sensor_count)
    assert observation in env.observation_space
    assert (observation == env.unwrapped.game().sensors(sensors or V0_SENSORS)).all()


def test_state_observation_encodes_actors():
    env = start_env(level=CORRIDOR_LEVEL, rules="berkeley", observation="state")
    values = env.step(Action.RIGHT)[0].tolist()
    assert values[:3] == [0, 1, 1]  # The power pellet comes first.
    assert dict(zip(GAME_FIELDS, values[3:13], strict=True)) == pytest.approx(
        dict.fromkeys(GAME_FIELDS, 0)
        | {"row": 0.5, "column": 3 / 8, "right": 1, "lives": 0.1, "board": 1 / 32}
    )
    assert dict(zip(GHOST_FIELDS, values[13:], strict=True)) == pytest.approx(
        {"row": 0.5, "column": 7 / 8, "down": 0, "right": -1}
        | {"progress": 0.5, "scared": 0.39, "mode": 1}
    )


def test_state_observation_has_flag_per_pellet():
    env = start_env(observation="state")
    flags = np.random.default_rng(0).integers(2, size=CLASSIC_PELLET_COUNT)
    env.unwrapped.games.pellets[0, :CLASSIC_PELLET_COUNT] = flags
    assert env.step(Action.STOP)[0][:CLASSIC_PELLET_COUNT].tolist() == flags.tolist()


def find_marked_columns(grid):
    """Return the marked columns of the corridor's row, by plane. Omit walls and empty planes."""
    rows = zip(PLANES[1:], grid[1:, 1], strict=True)
    return {name: np.flatnonzero(row).tolist() for name, row in rows if row.any()}


def test_grid_observation_encodes_actors():
    env = gymnasium.make(ENV_ID, level=CORRIDOR_LEVEL, rules="berkeley", observation="grid")
    grid, _ = env.reset(seed=0)
    expected_walls = [[symbol == "#" for symbol in row] for row in CORRIDOR_LEVEL.rows]
    assert (grid[0] == 255).tolist() == expected_walls
    expected = {"pellet": [1, 4], "power": [3], "pacman": [2], "hunter": [7]}
    assert find_marked_columns(grid) == expected
    env.step(Action.RIGHT)
    grid = env.step(Action.STOP)[0]
    expected = {"pellet": [1, 4], "pacman": [3], "prey": [6], "trail": [2, 7]}
    assert find_marked_columns(grid) == expected
    assert grid[PLANES.index("prey")].max() == 255 * 38 // 40


@pytest.mark.parametrize("tile", [4, 10])
def test_pixel_observation_equals_render(tile):
    env = gymnasium.make(ENV_ID, observation="pixels", render_mode="rgb_array", tile=tile)
    first_image, _ = env.reset(seed=0)
    image = env.step(Action.LEFT)[0]
    assert image.shape == (31 * tile, 28 * tile, 3)
    assert np.array_equal(image, env.render())
    assert not np.array_equal(image, first_image)


def test_human_mode_draws_until_closed(window_frames):
    env = start_env(observation="state", render_mode="human")
    env.step(Action.LEFT)
    assert len({pygame.image.tobytes(frame, "RGB") for frame in window_frames}) == 2
    env.close()
    env.close()
    assert not pygame.display.get_init()


def test_human_mode_needs_display(monkeypatch):
    monkeypatch.setattr("pacnet.ui.window.has_display", lambda: False)
    with pytest.raises(PacnetError, match=r"no display.*rgb_array"):
        start_env(observation="state", render_mode="human")


def test_make_does_not_import_pygame():
    code = f"import sys, gymnasium; gymnasium.make({ENV_ID!r}); print('pygame' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=PROJECT_ROOT)
    assert output.strip() == b"False"


@pytest.mark.parametrize(
    ("rule_changes", "actions", "expected_flags"),
    [
        pytest.param({"ghosts": 0, "last_board": 1}, [1, 3, 3, 3], (True, False), id="win"),
        pytest.param({"lives": 1}, [4] * 50, (True, False), id="loss"),
        pytest.param({"ghosts": 0, "stall_moves": 5}, [4] * 5, (False, True), id="stall"),
    ],
)
def test_ending_sets_terminated_or_truncated(rule_changes, actions, expected_flags):
    env = start_env(level=CORRIDOR_LEVEL, rules=Rules(**rule_changes), observation="state")
    step_flags = (env.step(action)[2:4] for action in actions)
    assert next(flags for flags in step_flags if any(flags)) == expected_flags
    with pytest.raises(PacnetError, match="call reset"):
        env.step(0)


@pytest.mark.parametrize("action", [-1, 5, 2**70, 1.0, "up", None, [1], np.array([1, 2])])
def test_step_rejects_invalid_action(action):
    env = start_env(observation="state").unwrapped
    with pytest.raises(PacnetError, match="action must be an integer"):
        env.step(action)
    assert env.games.states["moves"][0] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observation": "pixel"}, "did you mean pixels"),
        ({"reward": "points"}, "unknown reward"),
        ({"rules": "chess"}, "unknown rules"),
        ({"level": "random", "observation": "state"}, "one maze"),
        ({"sensors": "smell"}, "unknown sensor"),
        ({"board": 0}, "board must be"),
        ({"rules": "berkeley", "board": 2}, "board must be"),
        ({"tile": 0}, "tile must be"),
    ],
)
def test_make_rejects_invalid_option(options, message):
    with pytest.raises(PacnetError, match=message):
        gymnasium.make(ENV_ID, **options)


def test_reset_rejects_unknown_option():
    with pytest.raises(PacnetError, match="unknown reset option 'bored'"):
        gymnasium.make(ENV_ID).reset(options={"bored": 2})


def test_manual_examples_print_documented_output(capsys):
    text = (PROJECT_ROOT / "docs" / "gymnasium.md").read_text("utf-8")
    code_blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    examples = [code for code in code_blocks if "stable_baselines3" not in code]
    assert len(examples) == 4
    for code in examples:
        exec(code, {})
        output = capsys.readouterr().out
        assert output
        for expected in re.findall(r"print.*  # (.*)", code):
            assert expected in output
