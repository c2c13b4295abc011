"""The rules that a pilot infers, and the files that `pacnet pilot` writes from them."""

import io
import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pacnet
from pacnet import PacnetError, Pilot
from tests.helpers.clones import MAZE_TEXT, PixelClone, TileClone, play_clone

LEVEL = pacnet.parse_level(MAZE_TEXT)
OBSERVATION = TileClone(0).get_observation()
LINE = '{"pacman":[1,5],"ghosts":[[1,2]],"pellets":[[1,6],[1,7]]}\n'
TICKS_PER_MOVE = 8000  # at Pac-Man's assumed speed of 80%


@pytest.mark.parametrize(
    ("clone_class", "options", "expected_values"),
    [
        (TileClone, {}, {"randomness": 1, "u_turns": 0}),
        (TileClone, {"allows_u_turns": True}, {"u_turns": 0.45}),
        (TileClone, {"chase_probability": 0.8}, {"ghost_kind": "path", "randomness": 0.2}),
        (TileClone, {"chase_probability": 1, "metric": "manhattan"}, {"ghost_kind": "manhattan"}),
        (TileClone, {"skip_period": 4}, {"boards.ghost_speed": 60}),
        (TileClone, {"frightened_moves": 16}, {"boards.blue_seconds": 2.1}),
        (
            PixelClone,
            {"speed": 0.25, "ghost_speed": 0.6},
            {"boards.ghost_speed": 48, "boards.blue_speed": 40, "catch_distance": 1},
        ),
    ],
)
def test_pilot_infers_ghost_rules(clone_class, options, expected_values):
    pilot = Pilot("pretrained", LEVEL)
    for seed in range(3):
        play_clone(pilot, clone_class(seed, **options))
    inferred_values = pilot.rules.get_values() | pilot.rules.get_changes()
    for name, value in expected_values.items():
        expected = pytest.approx(value, rel=0.07) if name.startswith("boards") else value
        assert inferred_values[name] == expected


def test_pilot_infers_catch_distance_from_adjacent_ghosts():
    pilot = Pilot("greedy", LEVEL)

    def infer_catch_distance(pacman_columns, ghost_columns):
        for pacman_column, ghost_column in zip(pacman_columns, ghost_columns, strict=True):
            pilot.act((15, pacman_column), [(15, ghost_column)], OBSERVATION["pellets"])
        return pilot.rules.catch_distance

    assert infer_catch_distance([9, 8, 7], [4, 5, 6]) == 0
    pilot.reset()  # the life ends next to the ghost
    assert infer_catch_distance([9, 8, 7], [4, 5, 6]) > 1
    assert infer_catch_distance([8, 9], [7, 8]) == 0  # Pac-Man escapes from next to it


def test_pilot_measures_unreported_frightened_duration():
    pilot = Pilot("pretrained", LEVEL)
    errors = []
    for seed in range(4):
        game = TileClone(seed, frightened_moves=35)
        while not game.is_over:
            ghosts = [
                {"position": ghost.position, "scared": ghost.frightened_moves > 0}
                for ghost in game.ghosts
            ]
            action = pilot.act(game.pacman, ghosts, game.pellets)
            true_moves = max(ghost.frightened_moves for ghost in game.ghosts)
            if true_moves:
                estimated_moves = pilot.state_estimator.state.blue / TICKS_PER_MOVE
                errors.append(abs(estimated_moves - true_moves))
            game.step(action.name.lower())
    assert errors[0] > 10
    assert np.median(errors[len(errors) // 2 :]) <= 2


def test_pilot_identifies_arcade_ghosts_and_keeps_given_rules():
    rules = pacnet.Rules(randomness=0, schedule=((),))
    game = pacnet.new_game("classic", rules)
    inferring_pilot = Pilot("pretrained", "classic")
    informed_pilot = Pilot("pretrained", "classic", rules)
    while game.moves < 3000 and not game.over:
        inferring_pilot.act(game.pacman, game.ghosts, game.pellets, board=game.board)
        game.step(informed_pilot.act(game.pacman, game.ghosts, game.pellets, board=game.board))
    assert inferring_pilot.rules.get_ghost_kinds()[1:3] == ["pinky", "inky"]
    assert informed_pilot.rules == rules


def test_pilot_infers_zero_ghosts():
    pilot = Pilot("greedy", LEVEL)
    pilot.act(**OBSERVATION | {"ghosts": []})
    assert pilot.rules.ghosts == 0


def test_pilot_measures_speeds_relative_to_fixed_speed():
    pilot = Pilot("greedy", LEVEL, fixed={"boards.pac_speed": 200})
    for seed in range(3):
        play_clone(pilot, TileClone(seed, skip_period=2))
    board = pilot.rules.boards[0]
    assert board.pac_speed == 200
    assert board.ghost_speed == pytest.approx(100, rel=0.1)


def test_pilot_rejects_more_ghosts_than_fixed():
    with pytest.raises(PacnetError, match="ghosts is set to 1"):
        Pilot("greedy", LEVEL, fixed={"ghosts": 1}).act(**OBSERVATION)


def test_pilot_keeps_agent_rules_until_measured():
    changes = {"ghost_kind": "path", "boards.ghost_speed": 20, "pellet_frames": 2}
    agent = pacnet.load_agent("greedy")
    pilot = Pilot(replace(agent, arena=agent.arena.changed(**changes)), LEVEL)
    pilot.act(**OBSERVATION)
    assert changes.items() <= pilot.rules.get_changes().items()
    for seed in range(3):
        play_clone(pilot, TileClone(seed))
    rules = pilot.rules
    assert (rules.randomness, rules.pellet_frames) == (1, 2)
    assert rules.boards[0].ghost_speed == pytest.approx(80, rel=0.1)


def test_pilot_rules_getter_has_no_side_effect():
    pilots = [Pilot("greedy", LEVEL), Pilot("greedy", LEVEL)]
    for pilot in pilots:
        play_clone(pilot, TileClone(0, skip_period=2))
    assert {pilots[0].rules for _ in range(30)} == {pilots[1].rules}


def test_amended_level_separates_coincident_ghosts():
    pilot = Pilot("greedy", pacnet.parse_level("#########\n#...GP.o#\n#########"))
    pilot.act((1, 5), [(1, 4)], [(1, 6)])
    assert pilot.build_amended_level() is None
    pilot.act((1, 5), [(1, 4)] * 3, [(1, 6)])
    assert pilot.build_amended_level().get_ghost_starts() == [(1, 4), (1, 3), (1, 2)]


@pytest.fixture
def run_pilot(cli, monkeypatch):
    Path("mine.lay").write_text("#########\n#... P.o#\n#########\n")

    def run_command(text, *options, status=0):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return cli("pilot", "greedy", "--level", "mine.lay", *options, status=status)

    return run_command


def test_command_hint_uses_amended_level(run_pilot):
    hint = run_pilot(LINE * 2, "-o", "mine.toml").err.partition("Next: pacnet train")[2]
    arguments = shlex.split(hint)
    options = dict(zip(arguments[::2], arguments[1::2], strict=True))
    game = pacnet.new_game(options["--level"], options["--rules"])
    assert [ghost.position for ghost in game.ghosts] == [(1, 2)]
    assert options["--agent"] == "pretrained"
    assert pacnet.load_level("mine.lay").get_ghost_starts() == []


def test_command_keeps_old_rules_file_after_invalid_line(run_pilot):
    Path("mine.toml").write_text("lives = 7\n")
    run_pilot(LINE + "{bad\n", "-o", "mine.toml", "--force", status=1)
    assert pacnet.load_rules("mine.toml").lives == 7
    assert pacnet.load_rules("mine-2.toml").ghosts == 1
    run_pilot(LINE, "-o", "mine.toml", "--force")
    assert pacnet.load_rules("mine.toml").lives == 3


def test_command_keeps_old_rules_file_after_interrupt(run_pilot, monkeypatch):
    def raise_interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(Pilot, "reset", raise_interrupt)
    Path("mine.toml").write_text("lives = 7\n")
    run_pilot(LINE + '{"reset": true}\n', "-o", "mine.toml", "--force", status=130)
    assert pacnet.load_rules("mine.toml").lives == 7


def test_command_options_fix_only_named_fields(run_pilot):
    run_pilot(LINE, "--lives", 5, "--randomness", 0.3, "--set", "idle_seconds=9", "-o", "r.toml")
    rules = pacnet.load_rules("r.toml")
    assert (rules.lives, rules.randomness, rules.idle_seconds) == (5, 0.3, (9,))
    assert (rules.ghosts, rules.corner_gain) == (1, 0)


def test_command_accepts_integral_floats(run_pilot):
    ghost = {"position": [1.0, 2.0], "heading": 3.0}
    message = json.loads(LINE) | {"board": 1.0, "ghosts": [ghost]}
    assert run_pilot(json.dumps(message)).out == "right\n"
    assert "1.5" in run_pilot(json.dumps(message | {"board": 1.5}), status=1).err
