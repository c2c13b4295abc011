"""Measure the time that a Dask cluster adds to each generation of the default evolution.

    python benchmarks/cluster.py [--workers N] [--generations N]

The same generations run on N threads, and on N worker processes over loopback. A real network
adds its own latency.
"""

import argparse
import statistics
import time
from itertools import pairwise
from typing import Any

from distributed import LocalCluster

import pacnet


def time_generations(generation_count: int, **options: Any) -> list[float]:
    """Return the milliseconds of each generation after the first, which loads the kernels."""
    end_times: list[float] = []

    def record_end_time(_progress: pacnet.Progress) -> None:
        end_times.append(time.perf_counter())

    pacnet.evolve(generations=generation_count + 1, progress=record_end_time, **options)
    return [1000 * (end - start) for start, end in pairwise(end_times[: generation_count + 1])]


def main() -> None:
    parser = argparse.ArgumentParser(description="Time a cluster's overhead per generation.")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--generations", type=int, default=20)
    options = parser.parse_args()
    local_times = time_generations(options.generations, workers=options.workers)
    with LocalCluster(
        n_workers=options.workers,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        remote_times = time_generations(options.generations, cluster=cluster.scheduler_address)
    overhead = statistics.median(
        remote - local for remote, local in zip(remote_times, local_times, strict=True)
    )
    print(
        f"A generation takes {statistics.median(local_times):.0f} ms on {options.workers} threads "
        f"and {statistics.median(remote_times):.0f} ms on as many Dask workers: an overhead of "
        f"{overhead:.0f} ms (medians of {options.generations})."
    )


if __name__ == "__main__":
    main()
