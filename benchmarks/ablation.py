"""Measure what each part of the training pipeline adds.

    python -m benchmarks.ablation [PART]... [--seeds 0 1 2]

Every agent is trained with the defaults and scored on the same test games of `classic`. The table
goes to stdout, and the agents to a new run. On two cores it takes about 40 minutes.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pacnet
from benchmarks.reporting import (
    EVALUATION_COLUMNS,
    format_evaluation,
    print_header,
    print_row,
    time_call,
)
from pacnet.nn.editing import count_connections
from pacnet.storage.runs import create_run_directory
from pacnet.training.budget import TRAIN_MOVES

LARGE_GAME_COUNT = 100
SMALL_GAME_COUNT = 40


class Candidate(NamedTuple):
    """A player to evaluate, which gives one row of the table."""

    title: str
    player: pacnet.Agent | pacnet.Lookahead
    training_seconds: float = 0  # of CPU time
    game_count: int = SMALL_GAME_COUNT


def run_train(directory: Path, **options: Any) -> Iterator[Candidate]:
    trained, seconds = time_call(pacnet.train, output=directory / "train", **options)
    yield Candidate("`train`", trained.agent, seconds, LARGE_GAME_COUNT)


def run_evolve(directory: Path, **options: Any) -> Iterator[Candidate]:
    checkpoint = directory / "alone.checkpoint.npz"
    evolved, seconds = time_call(pacnet.evolve, checkpoint=checkpoint, **options)
    evolved.agent.save(directory / "evolved.npz")
    yield Candidate("`evolve`", evolved.agent, seconds)
    # A resumed run equals a longer one, so its start need not be repeated.
    resumed, extra_seconds = time_call(
        pacnet.evolve, checkpoint=checkpoint, moves=TRAIN_MOVES, **options
    )
    yield Candidate("`evolve` with `train`'s budget", resumed.agent, seconds + extra_seconds)


def run_topology_evolution(directory: Path, **options: Any) -> Iterator[Candidate]:
    settings = pacnet.EvolutionSettings(grow=True)
    grown, seconds = time_call(pacnet.evolve, evolution=settings, **options)
    grown.agent.save(directory / "grown.npz")
    connection_count = count_connections(grown.agent.network)
    yield Candidate(f"`evolve --grow`: {connection_count} connections", grown.agent, seconds)


def run_one_pass(directory: Path, **options: Any) -> Iterator[Candidate]:
    path = directory / "evolved.npz"
    evolved = pacnet.load_agent(path) if path.exists() else pacnet.evolve(**options).agent
    recording, record_seconds = time_call(pacnet.record, evolved, **options)
    filtered, filter_seconds = time_call(pacnet.filter_moves, recording, **options)
    tuned, finetune_seconds = time_call(pacnet.finetune, filtered, **options)
    title = "one pass of `record`, `filter`, `finetune`"
    if not tuned.improved:
        title += " (no gain in validation)"
    yield Candidate(title, tuned.agent, record_seconds + filter_seconds + finetune_seconds)
    # An unfiltered recording allows only imitation. With `imitate`, the trained network is
    # returned even if it scores less than the initial agent.
    imitated, imitation_seconds = time_call(pacnet.finetune, recording, imitate=True, **options)
    yield Candidate("one pass, unfiltered", imitated.agent, record_seconds + imitation_seconds)


def run_controls(directory: Path, **options: Any) -> Iterator[Candidate]:
    for name in ("random", "greedy"):
        yield Candidate(f"`{name}`", pacnet.load_agent(name), game_count=LARGE_GAME_COUNT)
    untrained = pacnet.Lookahead(pacnet.Agent.new(seed=options["seed"]))
    yield Candidate("the search alone: an untrained network, `--lookahead`", untrained)
    yield Candidate("`greedy --lookahead`", pacnet.Lookahead(pacnet.load_agent("greedy")))
    basic_agent = pacnet.Agent.new(sensors="basic", seed=options["seed"])
    trained, seconds = time_call(pacnet.train, basic_agent, **options)
    title = "the network alone: `train --sensors basic`"
    yield Candidate(title, trained.agent, seconds, LARGE_GAME_COUNT)


PARTS = {
    "train": run_train,
    "evolve": run_evolve,
    "grow": run_topology_evolution,
    "one_pass": run_one_pass,
    "controls": run_controls,
}
MULTI_SEED_PARTS = ("train", "evolve", "grow")  # the others use only the first seed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--workers", type=int)
    parser.add_argument(
        "--folder", dest="directory", type=Path, help="the output directory; by default a new run"
    )
    options = parser.parse_args()
    output_directory = options.directory or create_run_directory()

    pacnet.train(level="tiny", moves=50_000, rounds=1)  # compiles the kernels before any timing
    print_header(["Player", "Seed", "CPU seconds", *EVALUATION_COLUMNS])
    for name in options.parts or PARTS:
        seeds = options.seeds if name in MULTI_SEED_PARTS else options.seeds[:1]
        for seed in seeds:
            seed_directory = output_directory / f"seed{seed}"
            seed_directory.mkdir(parents=True, exist_ok=True)
            for candidate in PARTS[name](seed_directory, seed=seed, workers=options.workers):
                evaluation = pacnet.evaluate(
                    candidate.player, candidate.game_count, workers=options.workers
                )
                cells = format_evaluation(evaluation.summary())
                print_row([candidate.title, seed, f"{candidate.training_seconds:.0f}", *cells])


if __name__ == "__main__":
    main()
