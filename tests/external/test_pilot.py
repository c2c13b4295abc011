"""`Pilot` and `pacnet pilot`, in two independent Pac-Man clones and in pacnet's own game."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pacnet
from pacnet import Action, PacnetError, Pilot
from pacnet.engine.state import TILE_PROGRESS
from tests.helpers.clones import MAZE_TEXT, PixelClone, TileClone, play_clone

LEVEL = pacnet.parse_level(MAZE_TEXT)
CORRIDOR = pacnet.parse_level("#########\n#..G P..#\n#########\n")
OBSERVATION = TileClone(0).get_observation()
ALL_PELLETS = OBSERVATION["pellets"]


@pytest.mark.parametrize("lookahead", [False, True])
def test_act_matches_evaluate(yard, lookahead):
    rules = pacnet.Rules(last_board=1)
    agent = pacnet.load_agent("pretrained")
    player = pacnet.Lookahead(agent) if lookahead else agent
    game = pacnet.new_game(yard, rules)
    while not game.over:
        state_bytes = game.batch.states.tobytes()
        action = player.act(game)
        assert isinstance(action, Action)
        assert game.batch.states.tobytes() == state_bytes
        game.step(action)
    evaluation = pacnet.evaluate(player, 1, level=yard, rules=rules)
    assert (game.score, game.moves) == (evaluation.scores[0], evaluation.moves)
    with pytest.raises(PacnetError, match="over"):
        player.act(game)
    with pytest.raises(PacnetError, match="Pilot"):
        player.act(OBSERVATION)


@pytest.mark.parametrize(
    ("clone_class", "options"),
    [
        (TileClone, {}),
        (TileClone, {"allows_u_turns": True}),
        (PixelClone, {"speed": 0.37}),
        (PixelClone, {"speed": 0.25, "buffers_turns": False}),
    ],
)
def test_pilot_wins_most_clone_games(clone_class, options):
    pilot = Pilot("pretrained", LEVEL)
    games = [play_clone(pilot, clone_class(seed, **options)) for seed in range(8)]
    assert sum(game.is_won for game in games) >= 5


def test_pilot_tracks_headings_fractions_and_wraparound():
    pilot = Pilot("greedy", LEVEL, "arcade")
    tunnel_ghost = {"position": (7, -0.5), "heading": "left"}
    pilot.act((7, 0), [(3, 5.5), tunnel_ghost], ALL_PELLETS)
    pilot.act((7, 18), [(3, 5.25), tunnel_ghost], ALL_PELLETS)
    game = pilot.state_estimator.game
    first, second = pilot.state_estimator.ghost_states[:2]
    assert (game.pacman, game.heading) == ((7, 18), Action.LEFT)
    assert [ghost.position for ghost in game.ghosts[:2]] == [(3, 6), (7, 0)]
    assert (first.plan, first.progress / TILE_PROGRESS) == (Action.LEFT, 0.75)
    assert (second.plan, second.progress / TILE_PROGRESS) == (Action.LEFT, 0.5)


def test_pilot_counts_moves_since_pellet():
    pilot = Pilot("greedy", LEVEL, "arcade")

    def visit_columns(*columns, pellets=ALL_PELLETS[:50]):
        for column in columns:
            pilot.act((15, column), [], pellets)
        return pilot.state_estimator.state.hunger

    assert visit_columns(1, 2, 3, 4) == 3
    assert visit_columns(5, pellets=ALL_PELLETS[1:51]) == 0
    assert visit_columns(6, 7, 17) == 0  # a respawn
    assert visit_columns(16, 15) == 2
    pilot.reset()
    assert visit_columns(14) == 0


@pytest.mark.parametrize(
    ("ghost_keys", "expected_action"),
    [({}, Action.RIGHT), ({"scared_moves": 30}, Action.LEFT), ({"eyes": True}, Action.LEFT)],
)
def test_pilot_flees_only_dangerous_ghosts(ghost_keys, expected_action):
    ghost = {"position": (1, 3), "heading": "right", **ghost_keys}
    assert Pilot("greedy", CORRIDOR).act((1, 4), [ghost], [(1, 1), (1, 2)]) == expected_action


def test_pilot_accepts_ghosts_and_pellets_missing_from_level():
    pilot = Pilot("greedy", CORRIDOR)
    assert pilot.act((1, 6), [], [(1, 5)]) == Action.LEFT  # a pellet on Pac-Man's start
    assert pilot.act((1, 4), [], np.array([(1, 5)])) == Action.RIGHT
    pilot.act((1, 4), [(1, 1), (1, 5)], [(1, 7)])
    assert [ghost.position for ghost in pilot.state_estimator.game.ghosts] == [(1, 1), (1, 5)]
    assert pilot.act((1, 4), [], []) in (Action.LEFT, Action.RIGHT)


def test_pilot_passes_fruit_and_board_to_agent():
    pilot = Pilot("pretrained", LEVEL, "arcade")
    pilot.act(**OBSERVATION, fruit=(11, 12), board=7)
    game = pilot.state_estimator.game
    fruit_readings = game.sensors("fruit_way")[:, 0]
    assert game.board == 7
    assert fruit_readings[Action.RIGHT] > 0 > fruit_readings[Action.LEFT]


def test_pilot_uses_lookahead():
    pilot = Pilot("greedy", LEVEL, lookahead=True)
    assert isinstance(pilot.player, pacnet.Lookahead)
    assert pilot.act(**OBSERVATION) in (Action.LEFT, Action.RIGHT)


def test_pilot_accepts_training_result(yard):
    trained = pacnet.evolve("greedy", level=yard, rules=pacnet.Rules(last_board=1), generations=1)
    assert Pilot(trained, yard).player.agent.sensors == trained.agent.sensors


@pytest.fixture
def pipe_lines(cli, monkeypatch):
    Path("maze.lay").write_text(MAZE_TEXT)

    def run_pilot(lines, *options, status=0):
        text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return cli("pilot", "pretrained", "--level", "maze.lay", *options, status=status)

    return run_pilot


def test_command_matches_python_and_writes_rules(pipe_lines, cli):
    pilot = Pilot("pretrained", LEVEL)
    lines = []
    expected_actions = []
    for seed in range(2):
        game = TileClone(seed, skip_period=2)
        while game.tick_count < 60 and not game.is_over:
            observation = game.get_observation()
            action = pilot.act(**observation).name.lower()
            lines.append(observation)
            expected_actions.append(action)
            game.step(action)
        lines += [{"reset": True}, ""]
        pilot.reset()
    assert pipe_lines(lines, "-o", "inferred.toml").out.split() == expected_actions
    assert pacnet.load_rules("inferred.toml").get_changes() == pilot.rules.get_changes()
    cli("eval", "greedy", "--level", "maze.lay", "--rules", "inferred.toml", "--games", 1)
    pipe_lines(lines, "--rules", "berkeley", "-o", "given.toml", "--set", "wraps=true")
    assert pacnet.load_rules("given.toml").get_changes() == {"wraps": True}


def build_ghost_line(**ghost_keys):
    return OBSERVATION | {"ghosts": [{"position": [1, 1], **ghost_keys}]}


@pytest.mark.parametrize(
    ("line", "expected_error"),
    [
        ("{'pacman': 1}", "not JSON"),
        ("[1, 2]", "one object"),
        ({"pacman": [11, 9], "ghosts": []}, "pellets is missing"),
        (OBSERVATION | {"friut": [1, 1]}, "did you mean fruit"),
        (OBSERVATION | {"pacman": [0, 0]}, "Pac-Man at (0, 0) is not on an open tile"),
        (OBSERVATION | {"pacman": [float("nan"), 1]}, "Pac-Man needs a position"),
        (OBSERVATION | {"pacman": [99, 1]}, "(row, column)"),
        (OBSERVATION | {"ghosts": [1, 1]}, "ghost 1 needs a position"),
        (OBSERVATION | {"ghosts": [[1, 1]] * 9}, "at most 8"),
        (build_ghost_line(blue=True), "scared_moves"),
        (build_ghost_line(scared_moves=-1), "scared_moves of ghost 1"),
        (build_ghost_line(heading="north"), "heading of ghost 1"),
        (OBSERVATION | {"pellets": 5}, "pellets must be a list"),
        (OBSERVATION | {"pellets": [[0, 1]]}, "a pellet at (0, 1)"),
        (OBSERVATION | {"pellets": [[[1], 1]]}, "a pellet needs a position"),
        (OBSERVATION | {"board": 0}, "board must be"),
    ],
)
def test_command_reports_invalid_line(pipe_lines, line, expected_error):
    printed = pipe_lines([OBSERVATION, line, OBSERVATION], status=1)
    assert len(printed.out.split()) == 1
    assert "line 2: " in printed.err
    assert expected_error in printed.err


def test_command_flushes_each_action(tmp_path):
    level_path = tmp_path / "maze.lay"
    level_path.write_text(MAZE_TEXT)
    game = TileClone(0)
    with subprocess.Popen(
        [sys.executable, "-m", "pacnet", "pilot", "greedy", "--level", level_path],
        cwd=Path(pacnet.__file__).parents[1],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        for _ in range(3):
            print(json.dumps(game.get_observation()), file=process.stdin, flush=True)
            game.step(process.stdout.readline().strip())
    assert process.returncode == 0
    assert len(game.pellets) == len(ALL_PELLETS) - 3


def test_command_hint_keeps_built_in_level_name(cli, monkeypatch):
    line = b'{"pacman": [23, 13], "ghosts": [[11, 13]], "pellets": [[23, 12]]}\n'
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(line)))
    assert "--level classic " in cli("pilot", "greedy", "--level", "classic", "-o", "r.toml").err
