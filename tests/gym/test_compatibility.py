"""What other libraries need from an environment: masks, IDs, sizes, keys, starts and specs."""

import warnings
from dataclasses import replace

import gymnasium
import numpy as np
import pygame
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.utils.play import play
from gymnasium.vector import AutoresetMode

import pacnet
from pacnet import Action, PacnetError, Rules, parse_level
from pacnet.engine.level_generation import MAX_RANDOM_SHAPE
from pacnet.gym import FORMS
from pacnet.ui.window import has_display
from tests.helpers.gym_envs import (
    CORRIDOR_LEVEL,
    ENV_ID,
    LOOP_LEVEL,
    SHORT_EPISODE_OPTIONS,
    assert_same_result,
    assert_same_rollout,
    collect_rollout,
    copy_by_pickle,
    make_native_and_sync,
    start_env,
)

EXPECTED_SHAPES = {
    "PacNet-v0": (4, 53),
    "PacNetFlat-v0": (212,),
    "PacNetState-v0": (282,),
    "PacNetGrid-v0": (9, 36, 36),
    "PacNetPixels-v0": (84, 84, 1),
}


def get_level(env, game_index=0):
    return env.unwrapped.game(game_index).batch.maze.level


@pytest.mark.parametrize("env_id", FORMS)
def test_registered_id_works_single_and_vectorized(env_id, dummy_display):
    env = gymnasium.make(env_id).unwrapped
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env)
    envs = gymnasium.make_vec(env_id, 2)
    assert env.observation_space.shape == EXPECTED_SHAPES[env_id]
    assert np.array_equal(envs.reset(seed=3)[0][0], env.reset(seed=3)[0])
    assert np.array_equal(envs.step([1, 3])[0][0], env.step(1)[0])


def test_window_reopens_after_checker_closes_it(dummy_display):
    env = gymnasium.make(ENV_ID, level="random", start="random", render_mode="human").unwrapped
    check_env(env)
    env.reset()
    assert pygame.display.get_surface() is not None


@pytest.mark.parametrize("is_requested", [True, False])
def test_dummy_driver_is_display_only_if_requested(is_requested, dummy_display, monkeypatch):
    pygame.display.init()
    monkeypatch.setenv("DISPLAY", "set")  # SDL has chosen its driver, and does not read this.
    if not is_requested:
        monkeypatch.delenv("SDL_VIDEODRIVER")
    assert has_display() == is_requested


def test_flat_option_keeps_values():
    flat_steps = collect_rollout(start_env(flat=True), 5)
    default_steps = collect_rollout(start_env(flat=False), 5)
    expected = [step[0].ravel().tolist() for step in default_steps]
    assert [step[0].tolist() for step in flat_steps] == expected
    env_pair = make_native_and_sync(AutoresetMode.SAME_STEP, flat=True, **SHORT_EPISODE_OPTIONS)
    assert assert_same_rollout(env_pair, 30).any()


def test_action_masks_follow_edit_through_wrapper():
    env = gymnasium.wrappers.FlattenObservation(gymnasium.make(ENV_ID, level=CORRIDOR_LEVEL))
    env.reset(seed=0)
    get_masks = env.get_wrapper_attr("action_masks")
    assert get_masks().tolist() == [False, True, False, True, True]
    assert get_masks().dtype == bool
    env.unwrapped.game().place_pacman((1, 1))
    assert get_masks().tolist() == [False, False, False, True, True]


@pytest.mark.parametrize("level", ["classic", ["small", "tiny"]])
def test_vector_action_masks_equal_info(level):
    native, sync = make_native_and_sync(level=level, start="random")
    _, info = assert_same_result((native, sync), "reset", seed=0)
    assert np.array_equal(native.action_masks(), info["action_mask"])
    assert np.array_equal(native.action_masks(), sync.call("action_masks"))


def test_play_maps_keys_to_actions(dummy_display):
    key_events = [
        (pygame.KEYDOWN, pygame.K_a),
        (pygame.KEYUP, pygame.K_a),
        (pygame.KEYDOWN, pygame.K_RIGHT),
        (pygame.KEYDOWN, pygame.K_DOWN),
    ]
    actions = []

    def post_next_key(observation, next_observation, action, *_):
        actions.append(action)
        event_type, key = key_events.pop(0) if key_events else (pygame.KEYDOWN, pygame.K_ESCAPE)
        pygame.event.post(pygame.event.Event(event_type, key=key))

    env = gymnasium.make("PacNetState-v0", render_mode="rgb_array")
    pygame.display.init()
    play(env, fps=1000, callback=post_next_key)
    assert actions == [Action.STOP, Action.LEFT, Action.STOP, Action.RIGHT, Action.DOWN]


def test_random_start_covers_reachable_tiles_far_from_ghosts():
    level = parse_level("############\n#.P.o     G#\n############\n#G #########\n############")
    env = start_env(level=level, start="random", observation="state")
    positions = set()
    for _ in range(100):
        env.reset()
        positions.add(env.unwrapped.game().pacman)
    assert positions == {(1, column) for column in range(1, 6)}


def test_start_option_applies_to_one_reset():
    env = start_env(observation="state")
    positions = []
    for options in ({"start": "random"}, {"start": "random"}, {"minari_autoseed": False}):
        env.reset(options=options)
        positions.append(env.unwrapped.game().pacman)
    assert len(set(positions)) == 3
    assert positions[2] == pacnet.new_game().pacman


@pytest.mark.parametrize("observation", ["sensors", "grid", "pixels"])
def test_seed_determines_maze_of_each_episode(observation):
    env = gymnasium.make(ENV_ID, level="random", observation=observation, render_mode="rgb_array")
    levels = []
    frame_shapes = set()
    for seed in (1, None, None, 1):
        assert env.reset(seed=seed)[0] in env.observation_space
        levels.append(get_level(env))
        frame_shapes.add(env.render().shape)
    assert len(set(levels)) == 3
    assert levels[0] == levels[3]
    assert len(frame_shapes) == 1

    shape = env.observation_space.shape
    size = {"sensors": None, "grid": shape[1:], "pixels": shape[:2]}[observation]
    fixed_env = start_env(seed=1, level=levels[0].name, observation=observation, size=size)
    for _ in range(20):
        assert data_equivalence(env.step(Action.LEFT), fixed_env.step(Action.LEFT), exact=True)


def test_generated_mazes_fit_max_shape():
    shapes = [pacnet.generate_level(seed).shape for seed in range(60)]
    assert tuple(np.max(shapes, axis=0)) == MAX_RANDOM_SHAPE


def test_reset_samples_level_list():
    env = gymnasium.make(ENV_ID, level=["tiny", LOOP_LEVEL], observation="grid")
    levels = set()
    for seed in range(12):
        env.reset(seed=seed)
        levels.add(get_level(env))
    assert levels == {pacnet.load_level("tiny"), LOOP_LEVEL}


def test_reset_level_option_selects_fitting_level():
    env = start_env(level=["tiny", LOOP_LEVEL], observation="grid")
    assert env.reset(options={"level": CORRIDOR_LEVEL})[0] in env.observation_space
    with pytest.raises(PacnetError, match="classic needs a size"):
        env.reset(options={"level": "classic"})
    assert get_level(env) == CORRIDOR_LEVEL
    with pytest.raises(PacnetError, match="was given several"):
        gymnasium.make(ENV_ID).reset(options={"level": "tiny"})


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "options",
    [
        {"observation": "state"},
        {"level": [LOOP_LEVEL, "tiny", CORRIDOR_LEVEL], "observation": "grid"},
    ],
)
def test_random_starts_equal_sync(options, mode, copy):
    options = SHORT_EPISODE_OPTIONS | options
    env_pair = make_native_and_sync(mode, copy, start="random", board=2, **options)
    assert assert_same_rollout(env_pair, 60).any()
    assert_same_result(env_pair, "reset", options={"start": "level"})


def test_generated_mazes_equal_sync():
    native, sync = make_native_and_sync(level="random", max_episode_steps=4)
    assert assert_same_rollout((native, sync), 9).any()  # All four episodes have just ended.
    assert len({get_level(native, game_index) for game_index in range(4)}) == 4
    assert_same_result((copy_by_pickle(native), sync), "step", [1] * 4)
    with pytest.raises(PacnetError, match=r"game\(i\)"):
        _ = native.games


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
@pytest.mark.parametrize("argument_kind", ["objects", "paths", "strings", "list"])
def test_spec_rebuilds_from_json_without_files(argument_kind, make, tmp_path):
    level_path = tmp_path / "loop.lay"
    rules_path = tmp_path / "custom.toml"
    level_path.write_text(LOOP_LEVEL.text, "utf-8")
    rules_path.write_text("lives = 7\n[prices]\npellet = 3\n", "utf-8")
    level, rules = {
        "objects": (replace(LOOP_LEVEL, name="classic"), pacnet.load_rules(rules_path)),
        "paths": (level_path, rules_path),
        "strings": (str(level_path), str(rules_path)),
        "list": ((level_path, "tiny", "random:3"), Rules("berkeley", ghosts=1)),
    }[argument_kind]
    is_vector = make is gymnasium.make_vec
    options = {"autoreset_mode": AutoresetMode.SAME_STEP} if is_vector else {}
    env = make(ENV_ID, level=level, rules=rules, board=np.int64(1), reward="shaped", **options)
    level_path.unlink()
    rules_path.unlink()
    spec = EnvSpec.from_json(env.spec.to_json())
    rebuilt_env = make(spec)
    assert rebuilt_env.spec == spec == env.spec
    for seed in range(4):
        assert_same_result((env, rebuilt_env), "reset", seed=seed)
        assert_same_result((env, rebuilt_env), "step", [1] if is_vector else 1)


def test_spec_keeps_builtin_names():
    kwargs = {"level": ["small", "random", "random:3"], "rules": "berkeley"}
    assert gymnasium.make(ENV_ID, **kwargs).spec.kwargs == kwargs


def test_export_pixels_equal_registered_id(cli):
    recording = pacnet.record("greedy", 1, rules=Rules(lives=1, last_board=1), output="games.npz")
    cli("export", "games.npz", "--observation", "pixels", "--size", 84, 84, "--grey", "-o", "a.npz")
    with np.load("a.npz") as arrays:
        observations = arrays["observations"]
    assert len(observations) == recording.moves
    expected, _ = gymnasium.make("PacNetPixels-v0", rules=Rules(lives=1)).reset()
    assert np.array_equal(observations[0], expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 84}, "size is for"),
        ({"observation": "grid", "grey": True}, "grey is for"),
        ({"observation": "pixels", "grey": "yes"}, "grey must be"),
        ({"observation": "grid", "level": "random", "size": 30}, "random needs a size"),
        ({"observation": "state", "level": "random"}, "one maze"),
        ({"flat": 1}, "flat must be"),
        ({"start": (1, 1)}, "unknown start"),
        ({"level": []}, "at least one level"),
        ({"level": 5}, "level must be a name"),
        ({"level": {"rows": 5}}, "level can be a dict only"),
        ({"rules": {"lives": 5}}, "rules can be a dict only"),
        ({"level": "random", "num_envs": 5000}, "num_envs must be"),
        ({"workers": 0}, "workers must be"),
    ],
)
def test_make_vec_rejects_invalid_option(options, message):
    with pytest.raises(PacnetError, match=message):
        gymnasium.make_vec(ENV_ID, **options)
