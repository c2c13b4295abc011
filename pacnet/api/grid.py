"""`grid`: training every combination of some settings with several seeds, and comparing them."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from pacnet.analysis.comparison import Comparison
from pacnet.analysis.grid import Arguments, find_existing_run, plan_cells, train_cells
from pacnet.analysis.runs import Run
from pacnet.api.arguments import check_argument_types
from pacnet.api.callbacks import resolve_progress_callbacks
from pacnet.api.compare import compare
from pacnet.api.grid_arguments import build_cell_arguments
from pacnet.api.training import evolve, train
from pacnet.api.training_request import build_training_state
from pacnet.errors import PacnetError, check_number, check_type
from pacnet.evaluation.evaluate import MAX_GAMES
from pacnet.progress import ProgressCallback
from pacnet.storage.atomic import PathLike
from pacnet.storage.output import Output
from pacnet.training.agent_source import unwrap_agent
from pacnet.training.reporting import StepCallback
from pacnet.training.result import Trained

PLOT_FILE_NAME = "grid.png"


def train_grid(
    build_arguments: Callable[[Arguments], Arguments],
    vary: Mapping[str, Any],
    *,
    seeds: int,
    seed: int,
    games: int | None,
    output: PathLike | None,
    force: bool,
    progress: ProgressCallback,
) -> Comparison:
    """Run a grid for `grid` or `pacnet grid`, which interpret the varied values differently.

    `build_arguments` converts one combination of values, with its `seed`, to the arguments of
    `train`. The other parameters, the result and the errors are those of `grid`.
    """
    cells = plan_cells(
        vary,
        seed_count=seeds,
        first_seed=seed,
        build_arguments=build_arguments,
        build_state=build_training_state,
    )
    if games is not None:
        check_number("the number of games", games, 1, MAX_GAMES)
    directory = None if output is None else Path(output)
    existing_runs: list[Run | None] = [None] * len(cells)
    plot_output = None
    if directory is not None:
        existing_runs = [find_existing_run(cell, directory, force=force) for cell in cells]
        plot_output = Output(directory / PLOT_FILE_NAME, force=force or any(existing_runs))
    elif force:
        raise PacnetError("force has no effect without an output directory")
    runs = train_cells(
        train, cells, existing_runs, directory=directory, force=force, progress=progress
    )
    progress("grid", 1.0, "Scoring the agents")
    return compare(
        runs,
        games=games,
        output=plot_output,
        progress=progress,
        workers=cells[0].arguments.get("workers"),
        cluster=cells[0].arguments.get("cluster"),
    )


def _prefix_cell_names(progress: ProgressCallback) -> ProgressCallback:
    """Adapt `progress` for a single bar, by prefixing each stage with the current cell."""
    cell_heading = ""

    def report_progress(stage: str, fraction: float, message: str) -> None:
        nonlocal cell_heading
        if stage == "grid":
            cell_heading = message
        else:
            progress(f"{cell_heading}, {stage}", fraction, message)

    return report_progress


def grid(
    training: Callable[..., Trained],
    vary: Mapping[str, Iterable[Any]] | None = None,
    seeds: int = 3,
    *,
    games: int | None = None,
    output: PathLike | None = None,
    force: bool = False,
    progress: ProgressCallback | StepCallback | None = None,
    seed: int = 0,
    **fixed: Any,
) -> Comparison:
    """Train every combination of some settings with several seeds, and compare the results.

    A setting is an argument of `training`, a field of its settings classes or of the rules, or
    `hidden`, `activation` or `sensors`. The value None selects a setting's default.

    Args:
        training: `pacnet.evolve` or `pacnet.train`.
        vary: The list of values of each varied setting, such as `{"population": [24, 96]}`.
        seeds: The number of trainings of each combination.
        games: The number of test games for each agent. Defaults to 100, or fewer if they are long.
        output: A directory for the runs and `grid.png`. With it, the same call resumes an
            interrupted grid.
        force: Whether to replace runs in `output` that have other settings.
        progress: A callback of a stage, a fraction and a message, or of one `Progress`.
        seed: The first of the consecutive seeds.
        **fixed: The settings that all trainings share.

    Returns:
        The comparison of all runs.

    Raises:
        PacnetError: If any combination is invalid, there are more than 1,000 trainings, or `output`
            holds a run with other settings. All are checked before the first training starts.
    """
    if training not in (evolve, train):
        raise PacnetError("a grid's first argument must be pacnet.evolve or pacnet.train")
    if vary is None:
        vary = {}
    if not isinstance(vary, Mapping):
        raise PacnetError('vary must be a mapping such as {"population": [24, 96]}')
    check_argument_types(force=force)
    check_type("output", output, str | os.PathLike | None)
    for name in vary:
        if name in fixed:
            raise PacnetError(f"{name} is both fixed and varied")
    progress_callback, step_callbacks = resolve_progress_callbacks(progress)
    if progress is None:  # In a notebook, the default is a single progress bar.
        progress_callback = _prefix_cell_names(progress_callback)

    def build_arguments(combination: Arguments) -> Arguments:
        settings = {
            name: unwrap_agent(value)
            for name, value in (fixed | combination).items()
            if value is not None
        }
        arguments = build_cell_arguments(training, settings)
        if step_callbacks:
            arguments["progress"] = progress
        return arguments

    return train_grid(
        build_arguments,
        vary,
        seeds=seeds,
        seed=seed,
        games=games,
        output=output,
        force=force,
        progress=progress_callback,
    )
