"""The level, rules and agent that many tests share."""

from pathlib import Path

import pacnet

SMALL_MAZE_TEXT = """\
###########
#o...#....#
#.##.#.##.#
#....1....#
#.##.#.##.#
#....2....#
#.##.#.##.#
#....P...o#
###########
"""
TWO_BOARD_RULES = pacnet.Rules(last_board=2)
#: It has no search sensors, which make a move about twenty times slower.
BASIC_AGENT = pacnet.Agent.new(sensors="basic")
STORED_DIRECTORY = Path(__file__).parent.parent / "stored"


def list_distinct_scores(*recordings):
    """Return each distinct game's score, in order. In a small maze, two games can be identical."""
    scores = {}
    for recording in recordings:
        for index in range(recording.games):
            game = recording.game(index)
            scores[game.compute_digest()] = int(game.final_states["score"][0])
    return list(scores.values())


def skip_curves(monkeypatch):
    """Replace the drawing of learning curves, which takes longer than a small training."""
    monkeypatch.setattr("pacnet.training.curves.save_curve", lambda _, path: path.touch())
