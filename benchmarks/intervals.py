"""Checks that a training's closing interval holds: `python -m benchmarks.intervals`.

It trains on 20 different games, and counts the intervals that cover the mean of `evaluate`.
"""

import sys
from typing import NamedTuple

import pacnet
from pacnet import Rules

EVALUATION_MOVES = {"basic": 3_000_000, "all": 2_000_000}
MIN_GAMES = 40
MAX_GAMES = 4000


class Case(NamedTuple):
    level: str | list[str]
    rules: Rules
    sensors: str
    moves: int
    has_rounds: bool


CASES = [
    Case("small", Rules(last_board=1), "basic", 1_000_000, False),
    Case("small", Rules(last_board=3), "basic", 2_000_000, True),
    Case("small", Rules(), "basic", 1_000_000, False),
    Case("tiny", Rules(last_board=20), "basic", 1_000_000, True),
    Case("classic", Rules(), "basic", 2_000_000, False),
    Case("classic", Rules(lives=1), "basic", 2_000_000, True),
    Case("classic", Rules(ghosts=2, last_board=60), "basic", 2_000_000, False),
    Case("classic", Rules(ghosts=1), "basic", 2_000_000, False),
    Case("rooms", Rules(lives=5, last_board=12), "basic", 1_000_000, False),
    Case("ladder", Rules(randomness=0.5), "basic", 1_000_000, True),
    Case("crossroads", Rules(last_board=6, lives=1), "basic", 2_000_000, True),
    Case("labyrinth", Rules(last_board=40), "basic", 1_000_000, False),
    Case(["small", "rooms"], Rules(last_board=30), "basic", 1_000_000, False),
    Case("large", Rules(last_board=2), "basic", 1_000_000, False),
    Case("small", Rules("berkeley"), "basic", 1_000_000, True),
    Case("rooms", Rules("berkeley", ghost_kind="directional"), "basic", 1_000_000, False),
    Case("atari1", Rules("atari"), "basic", 2_000_000, False),
    Case("small", Rules(), "all", 800_000, False),
    Case("classic", Rules(last_board=30), "all", 1_000_000, False),
    Case("classic", Rules(), "all", 1_000_000, False),
]


def is_covered(case: Case, seed: int) -> bool:
    """Train and evaluate one case, print its row, and return whether the interval holds."""
    trained = pacnet.train(
        pacnet.Agent.new(sensors=case.sensors, seed=seed),
        level=case.level,
        rules=case.rules,
        moves=case.moves,
        rounds=None if case.has_rounds else 0,
        seed=seed,
    )
    pilot = pacnet.evaluate(trained, 4, level=case.level, seed=1)
    game_count = EVALUATION_MOVES[case.sensors] * 4 // pilot.moves
    game_count = min(max(game_count, MIN_GAMES), MAX_GAMES)
    mean = pacnet.evaluate(trained, game_count, level=case.level).mean_score
    low, high = trained.score_ci95
    covered = low <= mean <= high
    print(f"{'covers' if covered else 'MISSES'} {mean:,.0f} of {game_count:,} games:", end=" ")
    print(trained.caption, flush=True)
    return covered


def main() -> None:
    first_seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
    covered_count = sum(is_covered(case, seed) for seed, case in enumerate(CASES, first_seed))
    print(f"{covered_count} of {len(CASES)} intervals cover the mean of the test games.")


if __name__ == "__main__":
    main()
