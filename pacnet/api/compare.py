"""`compare`: evaluating training runs side by side."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pacnet.analysis.comparison import Comparison, count_distinct_results, evaluate_runs
from pacnet.analysis.groups import deduplicate_runs, group_runs
from pacnet.analysis.run_files import find_runs
from pacnet.analysis.runs import Run
from pacnet.api.arguments import LevelSources, check_argument_types, resolve_progress_callback
from pacnet.engine.rule_files import RulesSource
from pacnet.errors import PacnetError
from pacnet.evaluation.evaluate import check_custom_sensors
from pacnet.parallel.pool import WorkerPool
from pacnet.progress import ProgressCallback
from pacnet.storage.atomic import PathLike
from pacnet.storage.output import OutputLike, create_png_output
from pacnet.storage.runs import RUNS_DIRECTORY
from pacnet.training.result import Trained

type RunSource = Trained | Run | PathLike | Iterable[RunSource]


def _iter_runs(source: RunSource) -> Iterator[Run]:
    if isinstance(source, Run):
        yield source
    elif isinstance(source, Trained):
        yield Run(source.state)
    elif isinstance(source, str | os.PathLike):
        # A shell's `*` also matches the plots and metrics files beside the runs.
        path = Path(source)
        is_report = path.suffix in (".png", ".csv") and path.is_file()
        if not is_report:
            yield from find_runs(source)
    elif isinstance(source, Iterable):
        for item in source:
            yield from _iter_runs(item)
    else:
        raise PacnetError(f"a run must be a path or the result of a training, not {source!r}")


def compare(
    *runs: RunSource,
    games: int | None = None,
    level: LevelSources = None,
    rules: RulesSource | None = None,
    output: OutputLike | None = None,
    progress: ProgressCallback | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
) -> Comparison:
    """Group training runs over their seeds, and score each run's agent on test games.

    Args:
        *runs: Each is a `Trained`, a run's directory, agent or checkpoint, a directory of runs, or
            a list of those. Defaults to `runs/`.
        games: The number of games for each agent. Defaults to 100, or fewer if they are long.
        level: One level or several to test all agents on. Defaults to each run's own.
        rules: A rule set, its name or its file. Defaults to each run's own.
        output: A PNG file for the learning curves.
        progress: A callback of a stage, a fraction and a message.
        seed: Equal seeds give equal test games.
        workers: The number of threads. Defaults to one for each core.
        cluster: The address of a Dask scheduler to play on.

    Returns:
        The groups, with their test scores and learning curves.

    Raises:
        PacnetError: If an argument is invalid, a path holds no run, or `output` cannot be written.
    """
    check_argument_types(level=level, output=output, cluster=cluster)
    progress_callback = resolve_progress_callback(progress)
    figure_output = create_png_output(output) if output else None
    all_runs = list(_iter_runs(runs or RUNS_DIRECTORY))
    unique_runs = deduplicate_runs(all_runs)
    if not unique_runs:
        raise PacnetError("there is no training to compare")
    if isinstance(level, Iterator):
        level = list(level)  # It is read once for each run.
    arenas = {run: run.state.settings.arena.changed(level, rules) for run in unique_runs}
    for run in unique_runs:
        check_custom_sensors(run.state.best_agent)
    with WorkerPool(workers, cluster) as pool:
        evaluations = evaluate_runs(
            arenas, game_count=games, seed=seed, workers=pool, progress=progress_callback
        )
    comparison = Comparison(
        sections=group_runs(unique_runs, evaluations),
        repeated_run_count=count_distinct_results(all_runs) - len(unique_runs),
    )
    if figure_output:
        comparison.save(figure_output)
    return comparison
