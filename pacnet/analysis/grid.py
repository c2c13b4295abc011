"""Grid search: planning a training for each combination of settings and seed, and running it."""

import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pacnet.agents.agent import Agent
from pacnet.analysis.run_files import find_checkpoints, read_run
from pacnet.analysis.runs import Run, compute_fingerprint
from pacnet.errors import PacnetError, check_number, check_seed, check_type
from pacnet.progress import ProgressCallback
from pacnet.storage.runs import EVOLVED
from pacnet.training.agent_source import unwrap_agent
from pacnet.training.files import CURVE_FILE_NAME, TrainingOutput
from pacnet.training.fitness_fingerprint import attach_fitness
from pacnet.training.result import Trained
from pacnet.training.state import TrainingState

#: Keyword arguments, or the values of one combination, by name.
type Arguments = dict[str, Any]

_MAX_CELLS = 1000
_MAX_VALUE_LENGTH = 24  # characters, in a directory name
_TEMPORARY_FILE_PATTERN = ".*.part"
#: The arguments of `train` that a resumed training accepts, besides its budget.
_RESUME_ARGUMENT_NAMES = ("fitness", "workers", "cluster", "watch", "progress")


class GridCell(NamedTuple):
    """One training of a grid."""

    name: str  # of its directory
    arguments: Arguments  # of `train`
    initial_state: TrainingState


def _format_cell_value(value: Any) -> str:
    """Format `value` for a directory name. A fingerprint distinguishes a text that was altered."""
    if value is None:
        text = "default"
    elif isinstance(value, Agent):
        text = value.compute_digest()
    else:
        text = getattr(value, "__name__", str(value))
    safe_text = re.sub(r"[^\w.,+-]+", "_", text, flags=re.ASCII)[-_MAX_VALUE_LENGTH:]
    if safe_text == text:
        return text
    return f"{safe_text}-{compute_fingerprint(text)}"


def _format_cell_name(combination: Arguments) -> str:
    """Return a directory name, which stays the same when more values are added to the grid."""
    return ",".join(f"{name}={_format_cell_value(value)}" for name, value in combination.items())


def _list_combinations(
    vary: Mapping[str, Any], seed_count: int, first_seed: int
) -> list[Arguments]:
    """Return the combinations. The seed varies slowest, so a partial grid covers every setting."""
    check_number("the number of seeds", seed_count, 1, _MAX_CELLS)
    check_seed(first_seed)
    for name, values in vary.items():
        check_type("each key of vary", name, str)
        if name == "seed":
            raise PacnetError("a grid varies the seed by itself: give the number of seeds")
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise PacnetError(f"{name} needs a list of values")
    cell_count = seed_count * math.prod(map(len, vary.values()))
    check_number("the number of trainings in a grid", cell_count, 1, _MAX_CELLS)
    seeds = range(first_seed, first_seed + seed_count)
    combinations = []
    for seed, *values in itertools.product(seeds, *vary.values()):
        plain_values = [
            value.item() if isinstance(value, np.generic) else value for value in values
        ]
        combination = dict(zip(vary, map(unwrap_agent, plain_values), strict=True))
        combinations.append(combination | {"seed": seed})
    return combinations


def plan_cells(
    vary: Mapping[str, Any],
    *,
    seed_count: int,
    first_seed: int,
    build_arguments: Callable[[Arguments], Arguments],
    build_state: Callable[..., TrainingState],
) -> list[GridCell]:
    """Plan and validate every training of a grid, without running any.

    Args:
        vary: The list of values of each varied setting.
        seed_count: The number of seeds for each combination.
        first_seed: The first of those consecutive seeds.
        build_arguments: Converts a combination, with its `seed`, to the arguments of `train`.
        build_state: Converts those arguments to the initial state of the training.

    Returns:
        The cells, in the order of training.

    Raises:
        PacnetError: If a value is invalid, or two cells would be the same training.
    """
    cells = []
    names_by_key: dict[str, str] = {}
    for combination in _list_combinations(vary, seed_count, first_seed):
        try:
            arguments = build_arguments(combination)
            initial_state = attach_fitness(build_state(**arguments), arguments.get("fitness"))
        except PacnetError as error:
            raise PacnetError(f"{_format_cell_name(combination)}: {error}") from None
        settings = Run(initial_state).settings
        if combination.get("fitness"):  # Functions may share a name, so add their fingerprints.
            combination["fitness"] = settings["fitness"].replace(" ", "-")
        name = _format_cell_name(combination)
        key = repr((settings, combination["seed"]))
        if key in names_by_key or name in names_by_key.values():
            earlier_name = names_by_key.get(key, name)
            raise PacnetError(f"{earlier_name} and {name} would be the same training")
        names_by_key[key] = name
        cells.append(GridCell(name, arguments, initial_state))
    return cells


def _read_matching_run(cell: GridCell, directory: Path) -> Run | None:
    """Return the run of `cell` in `directory`, if any. Raise `PacnetError` for any other run."""
    if not directory.exists():
        return None
    if not directory.is_dir():
        raise PacnetError("it is not a directory")
    checkpoints = find_checkpoints(directory, max_depth=0)
    if not checkpoints:
        if any(directory.glob("*.npz")):
            raise PacnetError("it holds an agent with no checkpoint")
        return None
    run = read_run(checkpoints[0])
    run.state.check_same_settings(cell.initial_state)
    if run.budget != cell.initial_state.budget:
        raise PacnetError("the checkpoint has another budget")
    attach_fitness(run.state, cell.arguments.get("fitness"))  # raises if the function differs
    return run


def find_existing_run(cell: GridCell, grid_directory: Path, *, force: bool) -> Run | None:
    """Find the run that an earlier invocation of the grid started for a cell.

    Args:
        cell: The cell.
        grid_directory: The parent of the cell's directory.
        force: Whether a different run in the cell's directory may be replaced.

    Returns:
        The run, or None if the cell must be trained from the start.

    Raises:
        PacnetError: If the cell's directory holds something else that may not be replaced.
    """
    directory = grid_directory / cell.name
    try:
        return _read_matching_run(cell, directory)
    except PacnetError as error:
        if force and directory.is_dir():
            return None
        raise PacnetError(
            f"{directory}: {error}; choose another directory, or replace it with --force"
        ) from None


def _repair_outputs(files: TrainingOutput, directory: Path, run: Run) -> None:
    """Delete the temporary files of a killed training, and write its missing reports."""
    # Holding the lock proves that no running training owns the temporary files.
    with files.open_files(run.state.settings.finetunes, resume=True, checkpoint_only=False):
        for temporary_file in directory.glob(_TEMPORARY_FILE_PATTERN):
            temporary_file.unlink()
        if not files.get_path(CURVE_FILE_NAME).exists():
            from pacnet.training.curves import save_curve

            files.save_log(run.state.log)
            save_curve(run.state, files.get_path(CURVE_FILE_NAME))


def _train_in_directory(
    train: Callable[..., Trained],
    cell: GridCell,
    directory: Path,
    existing_run: Run | None,
    *,
    force: bool,
) -> Run:
    """Start the cell's training in `directory`, or resume or keep `existing_run`."""
    path = directory if cell.initial_state.settings.finetunes else directory / f"{EVOLVED}.npz"
    if existing_run is None:
        files = TrainingOutput(path, force=force)
        trained = train(**cell.arguments, output=files)
    elif existing_run.finished:
        _repair_outputs(TrainingOutput(path), directory, existing_run)
        return existing_run
    else:
        names = (*asdict(cell.initial_state.budget), *_RESUME_ARGUMENT_NAMES)
        arguments = {name: cell.arguments[name] for name in names if name in cell.arguments}
        files = TrainingOutput(path)
        trained = train(**arguments, resume=files)
    run = Run(trained.state, path=files.agent)
    if any(directory.glob(_TEMPORARY_FILE_PATTERN)):
        _repair_outputs(TrainingOutput(path), directory, run)
    return run


def train_cells(
    train: Callable[..., Trained],
    cells: Sequence[GridCell],
    existing_runs: Sequence[Run | None],
    *,
    directory: Path | None,
    force: bool,
    progress: ProgressCallback,
) -> list[Run]:
    """Run the trainings of a grid in order.

    Args:
        train: The function that runs one training.
        cells: The trainings.
        existing_runs: For each cell, the result of `find_existing_run`.
        directory: The parent of the cells' directories, or None to write no files.
        force: Whether to replace other runs in the cells' directories.
        progress: Called with the stage "grid" before each cell, and then by its training.

    Returns:
        The finished run of each cell.
    """
    runs = []
    for index, (cell, existing_run) in enumerate(zip(cells, existing_runs, strict=True)):
        if existing_run is None:
            action = "Training"
        elif existing_run.finished:
            action = "Keeping"
        else:
            action = "Resuming"
        progress("grid", index / len(cells), f"{action} {index + 1} of {len(cells)}: {cell.name}")
        cell.arguments.setdefault("progress", progress)
        if directory is None:
            run = Run(train(**cell.arguments).state)
        else:
            run = _train_in_directory(train, cell, directory / cell.name, existing_run, force=force)
        runs.append(run)
    return runs
