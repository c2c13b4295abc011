"""Measure the scores that are not part of the ablation: `python -m benchmarks.skill [PART]...`.

The parts `others_mazes`, `berkeley`, `score_only` and `legacy` need the directory named by
PACNET_REFERENCE_DATA.
"""

import csv
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

import pacnet
from benchmarks.reporting import (
    EVALUATION_COLUMNS,
    format_evaluation,
    print_header,
    print_row,
    time_call,
)
from pacnet import Rules

ONE_BOARD_RULES = Rules(last_board=1)
# The noisy player's errors: it keeps its heading, or else takes a random action.
ERROR_PROBABILITY = 0.08
KEEP_HEADING_PROBABILITY = 0.05


def report_evaluation(title: str, player: Any, game_count: int, **options: Any) -> None:
    evaluation, seconds = time_call(pacnet.evaluate, player, game_count, **options)
    moves_per_second = round(evaluation.moves / seconds, -3)
    print_row([title, *format_evaluation(evaluation.summary()), f"{moves_per_second:,.0f}"])


def get_maze_directory() -> Path:
    return Path(os.environ["PACNET_REFERENCE_DATA"], "mazes")


def measure_pretrained() -> None:
    report_evaluation("`pretrained`", "pretrained", 100)
    title = "`pretrained`, the first board of 100 generated mazes"
    report_evaluation(title, "pretrained", 100, level="random", rules=ONE_BOARD_RULES)


def measure_third_party_mazes() -> None:
    directory = get_maze_directory()
    lines = (directory / "index.tsv").read_text(encoding="utf-8").splitlines()
    rows = csv.DictReader(lines, delimiter="\t")
    levels = [directory / row["file"] for row in rows if row["expected"] == "plays"]
    title = f"`pretrained`, the first board of {len(levels)} mazes by other people"
    report_evaluation(title, "pretrained", 10 * len(levels), level=levels, rules=ONE_BOARD_RULES)


def measure_lookahead() -> None:
    report_evaluation("`pretrained --lookahead`", "pretrained", 20, lookahead=True)


def measure_from_scratch() -> None:
    student = pacnet.finetune(pacnet.record("pretrained"), from_scratch=True).agent
    report_evaluation("`--from-scratch` on a recording of it", student, 40)


def measure_noisy_player() -> None:
    """Learn from a scripted substitute for twenty minutes of a beginner: `greedy` with errors."""
    rng = np.random.default_rng(0)
    greedy = pacnet.load_agent("greedy")

    def select_action(game: pacnet.Game) -> int:
        sample = rng.random()
        if sample < KEEP_HEADING_PROBABILITY:
            return game.heading
        if sample < ERROR_PROBABILITY:
            return int(rng.integers(4))
        return int(np.nanargmax(greedy.score_batch(game.batch)))

    recording = pacnet.record(select_action, 13)
    title = f"A scripted noisy player (recorded for {recording.moves:,} moves)"
    report_evaluation(title, select_action, 30)
    imitated = pacnet.finetune(recording, imitate=True)
    title = f"`--imitate` of it ({imitated.agreement:.0%} agreement)"
    report_evaluation(title, imitated.agent, 100)
    tuned = pacnet.finetune(pacnet.filter_moves(recording), from_scratch=True)
    report_evaluation("`filter`, then `--from-scratch`", tuned.agent, 40)


def measure_berkeley() -> None:
    ghost_kind_by_layout = {"medium": "random", "small": "random", "contest": "directional"}
    for name, ghost_kind in ghost_kind_by_layout.items():
        level = get_maze_directory() / "berkeley" / f"{name}Classic.lay"
        rules = Rules.from_rule_set("berkeley", ghost_kind=ghost_kind)
        trained, seconds = time_call(pacnet.train, level=level, rules=rules)
        title = f"{name}Classic, {ghost_kind} ghosts, {seconds:.0f} CPU seconds of training"
        report_evaluation(title, trained.agent, 2000)
        if ghost_kind == "directional":
            report_evaluation("the same, with `--lookahead`", trained.agent, 120, lookahead=True)


def measure_score_only() -> None:
    level = get_maze_directory() / "berkeley" / "contestClassic.lay"
    rules = Rules.from_rule_set("berkeley", ghost_kind="directional")
    agent = pacnet.Agent.new(sensors="afterstate")
    trained, seconds = time_call(pacnet.train, agent, level=level, rules=rules, reward="score")
    report_evaluation(
        f"contestClassic, score alone, {seconds:.0f} CPU seconds", trained.agent, 2000
    )
    report_evaluation("the same, with `--lookahead`", trained.agent, 120, lookahead=True)


def measure_legacy_ghosts() -> None:
    directory = get_maze_directory().with_name("ms-pacman-vs-ghosts")
    level = directory / "a.lay"
    trained, seconds = time_call(pacnet.train, level=level, rules=directory / "legacy.toml")
    report_evaluation(f"Legacy ghosts, {seconds:.0f} CPU seconds", trained.agent, 100)
    report_evaluation("the same, with `--lookahead`", trained.agent, 20, lookahead=True)


def measure_raw_sensors() -> None:
    for teacher in ("pretrained", None):
        command = "train --sensors raw"
        if teacher:
            command += f" --teacher {teacher}"
        trained, seconds = time_call(pacnet.train, pacnet.Agent.new(sensors="raw"), teacher=teacher)
        report_evaluation(f"`{command}`, {seconds:.0f} CPU seconds", trained.agent, 200)


PARTS = {
    "pretrained": measure_pretrained,
    "others_mazes": measure_third_party_mazes,
    "lookahead": measure_lookahead,
    "from_scratch": measure_from_scratch,
    "clumsy": measure_noisy_player,
    "berkeley": measure_berkeley,
    "score_only": measure_score_only,
    "legacy": measure_legacy_ghosts,
    "raw_tiles": measure_raw_sensors,
}


def main() -> None:
    print_header(["Player", *EVALUATION_COLUMNS, "Moves/s a core"])
    pacnet.evaluate("pretrained", 1, rules=ONE_BOARD_RULES)  # compiles before any timing
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main()
