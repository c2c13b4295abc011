"""Time pacnet and its peer libraries on one core, and print a Markdown table.

    python benchmarks/peers.py [--environment DIRECTORY] [--rounds N] [--only BENCHMARK]

The first run installs the peers, which takes a few minutes. The libraries then alternate in one
process, so that drift in the machine's speed affects all equally. Each result is the median over
the rounds, in CPU time, of the library's fastest variant. Only the `workers` benchmark uses two
cores, and wall-clock time.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from peer_environment import ROOT, install_peers

SAMPLE_SECONDS = 0.25
REPORTED_PACKAGES = "numba numpy gymnasium ale-py jumanji evosax jax torch scikit-learn"

#: Equivalent workloads by label, such as several batch sizes. The fastest one is reported.
type Variants = dict[str, Callable[[], int]]
type Clock = Callable[[], float]


class Comparison(NamedTuple):
    """Workloads that are timed together. Each pair of a pacnet workload and a peer is a row."""

    pacnet: dict[str, Variants]  # by row title
    peers: dict[str, Variants]  # by library name


class Result(NamedTuple):
    rate: float
    variant: str

    def __str__(self) -> str:
        rounded_rate = float(f"{self.rate:.3g}")
        return f"{rounded_rate:,.0f} ({self.variant})" if self.variant else f"{rounded_rate:,.0f}"


def sample_rate(workload: Callable[[], int], clock: Clock) -> float:
    """Repeat `workload` for `SAMPLE_SECONDS`, and return its units of work per second."""
    unit_count = 0
    elapsed_seconds = 0.0
    start_time = clock()
    while elapsed_seconds < SAMPLE_SECONDS:
        unit_count += workload()
        elapsed_seconds = clock() - start_time
    return unit_count / elapsed_seconds


def measure_rates(
    variants_by_name: dict[str, Variants], round_count: int, clock: Clock
) -> dict[str, Result]:
    """Return the best median rate for each name. An extra first round compiles and warms up."""
    rates: dict[tuple[str, str], list[float]] = defaultdict(list)
    for _ in range(round_count + 1):
        for name, variants in variants_by_name.items():
            for variant, workload in variants.items():
                rates[name, variant].append(sample_rate(workload, clock))
    best_results = {}
    for name, variants in variants_by_name.items():
        results = [
            Result(statistics.median(rates[name, variant][1:]), variant) for variant in variants
        ]
        for result in results:
            print(f"{name}: {result}", file=sys.stderr)
        best_results[name] = max(results)
    return best_results


def vary_batch_size(
    make_workload: Callable[..., Callable[[], int]], batch_sizes: list[int], **options: Any
) -> Variants:
    return {f"{size:,} games": make_workload(size, **options) for size in batch_sizes}


# Each function below imports `workloads` itself, because that module needs the peers' environment.


def compare_state_steps() -> Iterator[Comparison]:
    from workloads import make_jumanji_steps, make_pacnet_steps, make_pufferlib_steps

    peers = {}
    if find_spec("binding"):
        peers["PufferLib"] = vary_batch_size(make_pufferlib_steps, [16, 64, 256, 1024])
    else:
        print("PufferLib is omitted: it builds only on Linux, with gcc", file=sys.stderr)
    peers["Jumanji"] = vary_batch_size(make_jumanji_steps, [16, 64, 256])
    sizes = [128, 256, 512, 1024]
    copying = vary_batch_size(make_pacnet_steps, sizes, observation="state")
    not_copying = vary_batch_size(make_pacnet_steps, sizes, observation="state", copy=False)
    yield Comparison({'Steps/s, `"state"`': copying, "The same, `copy=False`": not_copying}, peers)


def compare_pixel_steps() -> Iterator[Comparison]:
    from workloads import make_ale_steps, make_pacnet_steps

    cases: list[tuple[str, dict[str, Any], dict[str, Any]]] = [
        ("`tile=4`", {"tile": 4}, {"height": 124, "width": 112, "grey": False}),
        ("84×84 grey", {"size": 84, "grey": True}, {"height": 84, "width": 84, "grey": True}),
    ]
    for title, pacnet_options, ale_options in cases:
        variants = vary_batch_size(
            make_pacnet_steps, [16, 64], observation="pixels", **pacnet_options
        )
        yield Comparison(
            pacnet={f'Steps/s, `"pixels"`, {title}': variants},
            peers={"ALE": vary_batch_size(make_ale_steps, [4, 16], **ale_options)},
        )


def compare_other_steps() -> Iterator[Comparison]:
    from workloads import make_pacnet_single_steps, make_pacnet_steps

    rows = {
        f'Steps/s, `"{kind}"`': vary_batch_size(make_pacnet_steps, [64], observation=kind)
        for kind in ("grid", "sensors")
    }
    rows['Steps/s, `"state"`, single environment'] = {"": make_pacnet_single_steps()}
    yield Comparison(pacnet=rows, peers={})


def compare_evolution() -> Iterator[Comparison]:
    from workloads import make_evosax_evolution, make_pacnet_evolution

    evosax_variants = {name: make_evosax_evolution(name) for name in ("threefry2x32", "rbg")}
    yield Comparison(
        pacnet={"Generations/s, 256 genomes of 1,000 floats": {"": make_pacnet_evolution()}},
        peers={"evosax": evosax_variants},
    )


def compare_backprop() -> Iterator[Comparison]:
    from workloads import make_pacnet_epoch, make_pytorch_epoch, make_scikit_learn_epoch

    yield Comparison(
        peers={
            "PyTorch": {"": make_pytorch_epoch()},
            "scikit-learn": {"": make_scikit_learn_epoch()},
        },
        pacnet={"Examples/s, backprop, 32-32-4, batch 256, Adam": {"": make_pacnet_epoch()}},
    )


def compare_worker_counts() -> Iterator[Comparison]:
    from workloads import make_pacnet_steps

    for kind, batch_size in {"sensors": 256, "state": 4096}.items():
        serial = vary_batch_size(make_pacnet_steps, [batch_size], observation=kind, workers=1)
        parallel = vary_batch_size(make_pacnet_steps, [batch_size], observation=kind, workers=2)
        yield Comparison({f'Steps/s, `"{kind}"`, `workers=2`': parallel}, {"One worker": serial})


BENCHMARKS = {
    "state": compare_state_steps,
    "pixels": compare_pixel_steps,
    "others": compare_other_steps,
    "evolution": compare_evolution,
    "backprop": compare_backprop,
    "workers": compare_worker_counts,
}


def build_rows(comparison: Comparison, results: dict[str, Result]) -> Iterator[list[str]]:
    for title in comparison.pacnet:
        result = results[title]
        if not comparison.peers:
            yield [title, str(result), "", "", ""]
        for peer in comparison.peers:
            ratio = result.rate / results[peer].rate
            yield [title, str(result), peer, str(results[peer]), f"{ratio:.2f}×"]


def run_benchmarks(names: list[str], round_count: int) -> list[str]:
    """Run the named benchmarks, and return the lines of their table."""
    rows = [["Work", "pacnet", "Peer", "Its speed", "Ratio"], ["---"] * 5]
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    for name in names:
        is_parallel = name == "workers"
        if cores:  # this pins the current thread, and those that it starts from now on
            os.sched_setaffinity(0, cores[-2:] if is_parallel else cores[-1:])
        clock = time.perf_counter if is_parallel else time.process_time
        for comparison in BENCHMARKS[name]():
            results = measure_rates(comparison.pacnet | comparison.peers, round_count, clock)
            rows += build_rows(comparison, results)
    return [f"| {' | '.join(row)} |" for row in rows]


def describe_setup(round_count: int) -> str:
    from threadpoolctl import threadpool_info

    blas = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    cores = "one pinned core" if hasattr(os, "sched_setaffinity") else "unpinned cores"
    versions = ", ".join(f"{name} {version(name)}" for name in REPORTED_PACKAGES.split())
    return f"Medians of {round_count} rounds on {cores}; {versions}; BLAS for {', '.join(blas)}."


def main() -> None:
    parser = argparse.ArgumentParser(description="Time pacnet and its peer libraries.")
    parser.add_argument(
        "--environment", type=Path, default=ROOT / ".venv-peers", metavar="DIRECTORY"
    )
    parser.add_argument("--rounds", type=int, default=9, choices=range(1, 100), metavar="N")
    parser.add_argument("--only", choices=list(BENCHMARKS), action="append")
    # Set when this script runs itself in the peers' environment.
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        print(*run_benchmarks(options.only or list(BENCHMARKS), options.rounds), sep="\n")
        print(f"\n{describe_setup(options.rounds)}")
        return
    python = install_peers(options.environment.resolve())
    # Forcing OpenBLAS onto an older processor's kernels would slow scikit-learn.
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")
    }
    variables |= {
        "PYTHONPATH": str(ROOT),
        "OMP_NUM_THREADS": "1",
        "JAX_PLATFORMS": "cpu",
        "PYGAME_HIDE_SUPPORT_PROMPT": "1",
        "PYTHONUTF8": "1",
    }
    sys.exit(subprocess.call([python, __file__, "--inside", *sys.argv[1:]], env=variables))


if __name__ == "__main__":
    main()
