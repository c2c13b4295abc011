"""The rules that model other Pac-Man games: their effects on the step and on the sensors."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

import pacnet
from pacnet import PacnetError, Rules
from pacnet.engine.arena import Arena
from pacnet.engine.batch import StateBatch
from pacnet.engine.fruit import get_fruit_tile
from pacnet.engine.ghost_decision import compute_direction_probability, unpack_ghost_decision
from pacnet.engine.rule_files import apply_rule_changes, format_rules, load_rules, parse_settings
from pacnet.engine.state import TILE_PROGRESS, Ending, Mode
from pacnet.kernels.jit import kernel
from pacnet.sensors.reader import read_sensors
from tests.helpers.drawn_mazes import DrawnGame, build_maze, sample_legal_actions

# From the junction at (3, 2), right is nearest in a straight line, right and down tie in Manhattan
# distance, and the shortest path starts upwards.
JUNCTION_MAZE = """\
########
##     #
## ### #
#G  ## #
## ###P#
######.#
########"""
LANE = "#P" + " " * 30 + "G.#"


def count_choices(name="arcade", scared=0, game_count=60, **changes):
    """Return how often the ghost takes each direction at the junction, by letter."""
    game = DrawnGame(JUNCTION_MAZE, name, **{"schedule": [[]]} | changes)
    game.place_ghost(0, (3, 2 if name == "berkeley" else 1), "R")
    game.ghosts[0].progress = TILE_PROGRESS * 3 // 4 if name == "arcade" else 0
    game.ghosts[0].scared = scared
    game.state.blue = scared
    games = game.games.copy_games([0] * game_count)
    games.states["rng_key"] = range(game_count)
    games.step([4] * game_count)
    directions = games.states["ghosts"]["plan" if name == "arcade" else "heading"][:, 0]
    return Counter("ULDR"[direction] for direction in directions)


def read_sensor(game, name):
    return read_sensors(game.games, [name])[0, :, 0]


@pytest.mark.parametrize("name", ["arcade", "berkeley"])
@pytest.mark.parametrize(
    ("kind", "chasing", "fleeing"),
    [("line", "R", "U"), ("manhattan", "DR", "U"), ("path", "U", "DR"), ("random", "DRU", "DRU")],
)
def test_ghost_kind_and_frightened_policy_set_directions(name, kind, chasing, fleeing):
    assert set(count_choices(name, ghost_kind=kind)) == set(chasing)
    assert set(count_choices(name, 10**5, ghost_kind=kind)) == set(fleeing)
    assert set(count_choices(name, 10**5, ghost_kind=kind, when_blue="chase")) == set(chasing)
    assert set(count_choices(name, 10**5, ghost_kind=kind, when_blue="random")) == set("DRU")


def test_arcade_kinds_can_be_named_and_can_flee():
    assert [set(count_choices(ghost_kind=kind)) for kind in ("blinky", "clyde")] == [{"R"}, {"D"}]
    assert set(count_choices(scared=10**5, when_blue="flee")) == {"U"}


def test_manhattan_ghost_scatters():
    assert set(count_choices(ghost_kind="manhattan", schedule=[[9]])) == {"U"}


def test_ghosts_have_individual_kind_randomness_and_speed():
    rules = {"ghost_kind": ["line", "path"], "randomness": [0, 1, 0], "schedule": [[]]}
    directions = [set(), set(), set()]
    for key, index in product(range(20), range(3)):
        game = DrawnGame(JUNCTION_MAZE + "\n#G#G#", rng_key=key, **rules)
        directions[index].add(game.get_ghost_choice(index, (3, 1), "R"))
    assert directions == [{"R"}, set("DRU"), {"U"}]
    game = DrawnGame("#.P" + " " * 30 + "GG#", own_speed=[100, 50], schedule=[[]])
    for index in range(2):
        game.place_ghost(index, (0, 30), "L")
    game.play("." * 17)
    assert [30 - game.get_position(index)[1] for index in range(2)] == [15, 8]


def test_chasing_frightened_ghost_does_not_reverse():
    for policy, column in (("chase", 8), ("flee", 12)):
        game = DrawnGame("#.Po" + " " * 12 + "G#", when_blue=policy)
        game.place_ghost(0, (0, 11), "L")
        assert game.play("R.....").get_position(0)[1] == pytest.approx(column, abs=1)


@pytest.mark.parametrize("name", ["arcade", "berkeley"])
def test_u_turns_sets_reversal_probability(name):
    directions = count_choices(name, game_count=2000, ghost_kind="line", u_turns=0.3)
    assert set(directions) == {"L", "R"}
    assert directions["L"] / 2000 == pytest.approx(0.3, abs=0.03)


@kernel
def compute_probabilities(mazes, packed_decision, out):
    decision = unpack_ghost_decision(packed_decision)
    for direction in range(4):
        if decision.choices >> direction & 1:
            out[direction] = compute_direction_probability(
                mazes[0], decision.choices, decision.distribution, direction
            )


@pytest.mark.parametrize("policy", ["usual", "random", "flee", "chase"])
@pytest.mark.parametrize("kind", ["pinky", "manhattan", "path"])
def test_logged_decision_matches_sampled_frequencies(kind, policy):
    rules = {"ghost_kind": kind, "when_blue": policy, "u_turns": 0.2, "randomness": 0.3}
    game = DrawnGame(JUNCTION_MAZE, schedule=[[]], **rules)
    probabilities = np.zeros(4)
    game.place_ghost(0, (3, 1), "R")
    game.ghosts[0].progress = TILE_PROGRESS * 3 // 4
    game.ghosts[0].scared = 10**5
    game.state.blue = 10**5
    game.state.deterministic = 1
    compute_probabilities(game.maze.array, int(game.play(".").state.decision_log[0]), probabilities)
    counts = count_choices(scared=10**5, game_count=5000, **rules)
    assert probabilities == pytest.approx(
        [counts[direction] / 5000 for direction in "ULDR"], abs=0.025
    )


def test_patrol_visits_corner_then_walks():
    drawing = "\n".join(["#" * 9, "#   #  G#", "# #   # #", "#   #   #", "#" * 9, "#P.######"])
    rules = {"ghost_kind": "line", "schedule": [[]]}
    assert not DrawnGame(drawing, **rules).state.trips.any()
    corners = {
        int(DrawnGame(drawing, rng_key=key, trip_moves=5).state.trips[0]) for key in range(30)
    }
    assert corners == {1, 2, 3, 4}
    game = DrawnGame("#P.o" + " " * 20 + "G" + " " * 9 + "#", trip_moves=6, **rules)
    game.place_ghost(0, (0, 24), "R")
    game.state.trips[0] = 2
    game.play_until(lambda: game.state.trips[0] > 4)
    assert game.get_position(0) == (0, 33)
    game.play_until(lambda: not game.state.trips[0])
    assert 27 <= game.get_position(0)[1] < 33
    assert 1 <= game.play("RR").state.trips[0] <= 4


def test_trip_seconds_sets_patrol_rate():
    games = StateBatch.start_games(
        build_maze("#P.#  G  #", trip_moves=1, trip_seconds=2), range(2000)
    )
    games.states["trips"] = 0
    games.step([4] * 2000)
    assert (games.states["trips"][:, 0] > 0).mean() == pytest.approx(8 / 60.6 / 2, abs=0.015)


@pytest.mark.parametrize(("distance", "moves"), [(0, 10), (0.5, 10), (1.5, 9), (2, 9), (1, 10)])
def test_catch_distance_sets_collision_time(distance, moves):
    game = DrawnGame(LANE, catch_distance=distance, **{"boards.ghost_speed": 80})
    game.place_ghost(0, (0, 11), "L")
    game.play_until(lambda: game.state.deaths)
    assert game.state.moves == moves


def test_catch_distance_does_not_cross_wall():
    assert not DrawnGame("#.P#G#", catch_distance=2).play("." * 20).state.deaths


def test_corner_and_pellet_fields_set_move_duration():
    bend = "#####\n#.###\n#o###\n#.###\n# P##\n#####"
    rules = {"corner_gain": 0.5, "pellet_frames": 2.5, "power_frames": 7, "fruit_seconds": (0, 0)}
    game = DrawnGame(bend.replace("#.###\n# P", "# ###\n# P"), **rules)
    assert [game.play(move).frames for move in "LUU"] == [8, 4, 15]
    assert DrawnGame("#P..#", **rules).play("R").frames == 10.5


def test_release_seconds_applies_on_every_life():
    game = DrawnGame("#P.#1 #2 #3 #", release_seconds=[1, 3, 2])
    for _ in range(2):
        start = game.seconds
        for index, seconds in ((0, 1), (2, 2), (1, 3)):
            game.play_until(lambda index=index: game.ghosts[index].mode != Mode.WAITING)
            assert game.seconds - start == pytest.approx(seconds + 0.15, abs=0.15)
        game.place_ghost(0, (0, 2), "L")
        game.play_until(lambda deaths=int(game.state.deaths): game.state.deaths > deaths)


@pytest.mark.parametrize("eyes", [True, False])
def test_eaten_ghost_follows_eyes_and_revive_seconds(eyes):
    game = DrawnGame("#.Po" + " " * 30 + "G#", eyes=eyes, revive_seconds=3).play("R")
    game.ghosts[0].tile = game.maze.index[0, 4]
    assert game.play("R").get_position(0)[1] == pytest.approx(6 if eyes else 34, abs=1)
    assert game.play_until(lambda: game.ghosts[0].mode == Mode.WAITING) == pytest.approx(
        2 * eyes, 0.2
    )
    assert game.play_until(lambda: game.ghosts[0].mode != Mode.WAITING) == pytest.approx(3, abs=0.3)


def test_frightened_time_accepts_fractional_seconds():
    game = DrawnGame("#.Po#G#", **{"boards.blue_seconds": 0.75}).play("R")
    assert game.play_until(lambda: not game.ghosts[0].scared) == pytest.approx(0.6, abs=0.1)


@pytest.mark.parametrize(("speed", "eaten"), [(0, False), (40, True)])
def test_moving_fruit_is_sensed_and_eaten(speed, eaten):
    game = DrawnGame("#..P.          F#", fruit_speed=speed, fruit_dots=(1, 244))
    game.play("R" + "." * 8)
    assert game.maze.positions[get_fruit_tile(game.maze.record, game.state), 1] == 15 - 4 * eaten
    assert (read_sensor(game, "fruit_way")[3] > 0.65) == eaten
    game.play_until(lambda: not game.state.fruit)
    assert game.state.score == 10 + 100 * eaten


@pytest.mark.parametrize(("name", "moves"), [("arcade", 16), ("berkeley", 17)])
def test_time_limit_ends_game(name, moves):
    state = DrawnGame("#P.#", name, time_limit=2.1).play("." * 30).state
    assert (state.ending, state.moves) == (Ending.TIMED_OUT, moves)


@pytest.mark.parametrize(
    ("changes", "sign"),
    [({"own_speed": 50}, 1), ({"catch_distance": 2}, -1), ({"release_seconds": [5]}, 1)],
)
def test_lead_sensor_follows_rules(changes, sign):
    def read_max_lead(**rules):
        games = StateBatch.start_games(build_maze("classic", ghosts=1, **rules), [0])
        return np.nanmax(read_sensors(games, ["lead"]))

    assert np.sign(read_max_lead(**changes) - read_max_lead()) == sign


def test_variant_rules_round_trip_through_files(tmp_path):
    settings = 'ghost_kind=["path","inky"]', "u_turns=.1", "eyes=false", "schedule=[]"
    rules = apply_rule_changes(Rules("atari"), parse_settings(settings))
    (tmp_path / "r.toml").write_text(format_rules(rules), "utf-8")
    assert load_rules(tmp_path / "r.toml") == rules
    recording = pacnet.record("greedy", 1, level="atari1", rules=rules)
    recording.save(tmp_path / "r.npz")
    before = recording.game(0).states
    after = pacnet.load_recording(tmp_path / "r.npz").game(0).states
    for name in ("trips", "fruit_tile", "clock"):
        assert before[name].any()
        assert (before[name] == after[name]).all()


def test_combined_variants_keep_states_valid():
    rules = {"ghost_kind": ["path", "clyde", "random"], "u_turns": 0.3, "eyes": False}
    games = StateBatch.start_games(
        build_maze("small", "atari", lives=99, fruit_dots=(1, 9), **rules), range(20)
    )
    rng = np.random.default_rng(0)
    for _ in range(300):
        games.step(sample_legal_actions(games, rng))
    games.validate_states()
    assert games.states["deaths"].any()


def test_rule_set_selects_default_levels():
    assert Arena.from_sources(rules="atari").name == "atari1+atari2+atari3+atari4"
    assert Arena.from_sources("tiny", "atari").changed(rules="atari").name == "tiny"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('ghost_kind=["line","smart"]', "unknown ghost_kind"),
        ("own_speed=[]", "a list of 1 to 8"),
        ("idle_seconds=9", "no effect unless .* release_seconds = "),
    ],
)
def test_apply_rule_changes_rejects_invalid_settings(setting, message):
    with pytest.raises(PacnetError, match=message):
        apply_rule_changes(Rules("atari"), parse_settings([setting]))
