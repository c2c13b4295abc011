"""Training agents: by evolution, or by evolution and then rounds of backpropagation.

`train` and `evolve` collect their arguments in a `TrainingRequest`, which builds the initial
`TrainingState`. `pacnet.training.trainer.Trainer` then runs it.
"""

from contextlib import ExitStack
from pathlib import Path

from pacnet.api.arguments import (
    AgentSource,
    LevelSources,
)
from pacnet.api.callbacks import resolve_progress_callbacks
from pacnet.api.training_request import TrainingOutputLike, TrainingRequest
from pacnet.engine.rule_files import RulesSource
from pacnet.parallel.pool import WorkerPool
from pacnet.progress import ProgressCallback
from pacnet.recordings.filter import FilterSettings
from pacnet.settings import EvolutionSettings, TuningSettings
from pacnet.storage.atomic import PathLike
from pacnet.training.checkpoint import resume_from_checkpoint
from pacnet.training.files import CURVE_FILE_NAME, warn_on_write_error
from pacnet.training.fitness import FitnessFunction
from pacnet.training.migrations import apply_format_1_defaults, remove_default_value_learning
from pacnet.training.reporting import StepCallback
from pacnet.training.result import Trained
from pacnet.training.state import TrainingState
from pacnet.training.trainer import Trainer


def train(
    agent: AgentSource | None = None,
    *,
    level: LevelSources = None,
    rules: RulesSource | None = None,
    moves: int | None = None,
    seconds: float | None = None,
    generations: int | None = None,
    rounds: int | None = None,
    target: float | None = None,
    round_moves: int | None = None,
    evolution: EvolutionSettings | None = None,
    filtering: FilterSettings | None = None,
    tuning: TuningSettings | None = None,
    teacher: AgentSource | None = None,
    reward: str | None = None,
    fitness: FitnessFunction | None = None,
    output: TrainingOutputLike = None,
    resume: TrainingOutputLike = None,
    checkpoint: PathLike | None = None,
    progress: ProgressCallback | StepCallback | None = None,
    watch: bool = False,
    seed: int | None = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> Trained:
    """Evolve an agent, then improve it in rounds of record, filter and finetune.

    Training stops at the first of `moves`, `seconds`, `rounds` and `target` that it reaches.

    With a `teacher`, or for an agent with raw sensors, there are only rounds. In those the agent
    plays, and learns from the teacher's policy (DAgger) or else from its rewards (Q-learning).

    In a short game on one small level, the rounds learn a value function instead, unless `agent`,
    `filtering`, `tuning`, `round_moves` or prices are given.

    Args:
        agent: The initial agent, as an `Agent`, a training result, a path or a built-in name.
            Defaults to a new one.
        level: A level or a list of levels to train on. Defaults to the agent's.
        rules: A `Rules`, the name of a rule set or a TOML file. Defaults to the agent's.
        moves: The budget in simulated moves. Without any limit, a default budget applies.
        seconds: The budget in seconds, excluding compilation. It is not reproducible.
        generations: The number of generations, after which the rounds begin.
        rounds: The number of rounds. With 0, this function is `evolve`.
        target: A mean score at which to stop, once new validation games confirm it.
        round_moves: The minimum number of simulated moves that a round plans for.
        evolution: The settings of the genetic algorithm.
        filtering: How a round evaluates its moves. `filtering.moves` limits each round's rollouts.
        tuning: The settings of backpropagation.
        teacher: An agent to imitate.
        reward: Makes the rounds learn a value function, of the "score" alone or a "shaped" reward.
        fitness: A custom fitness function, as for `evolve`. It requires `rounds=0`.
        output: The directory for the agents, the checkpoint, the metrics and the learning curve.
            By default, nothing is written.
        resume: The directory, agent or checkpoint of a training to continue. Only the limits
            can change.
        checkpoint: A single file to write instead of `output`. If it exists, training resumes
            from it, and must have the same settings.
        progress: A function that receives a `Progress` after each step or, if it takes three
            arguments, a stage name, a completed fraction and a message.
        watch: Whether to show the training in a window.
        seed: The seed of all random streams. Defaults to 0.
        workers: The number of threads. Defaults to all cores; it does not affect the result.
        cluster: The address of a Dask scheduler, to use instead of local threads.

    Returns:
        The best agent on validation games, with its score and the training log.

    Raises:
        PacnetError: If an argument is invalid or would have no effect, if more than one of
            `output`, `resume` and `checkpoint` is given, or if a file would be overwritten.
        KeyboardInterrupt: After Ctrl-C, once the files are saved.
    """
    request = TrainingRequest(
        agent=agent,
        level=level,
        rules=rules,
        moves=moves,
        seconds=seconds,
        generations=generations,
        rounds=rounds,
        target=target,
        round_moves=round_moves,
        evolution=evolution,
        filtering=filtering,
        tuning=tuning,
        teacher=teacher,
        reward=reward,
        fitness=fitness,
        output=output,
        resume=resume,
        checkpoint=checkpoint,
        progress=progress,
        watch=watch,
        seed=seed,
        workers=workers,
        cluster=cluster,
    )
    return _run_training(request)


def evolve(
    agent: AgentSource | None = None,
    *,
    level: LevelSources = None,
    rules: RulesSource | None = None,
    moves: int | None = None,
    seconds: float | None = None,
    generations: int | None = None,
    target: float | None = None,
    evolution: EvolutionSettings | None = None,
    fitness: FitnessFunction | None = None,
    output: TrainingOutputLike = None,
    resume: TrainingOutputLike = None,
    checkpoint: PathLike | None = None,
    progress: ProgressCallback | StepCallback | None = None,
    watch: bool = False,
    seed: int | None = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> Trained:
    """Evolve an agent with the genetic algorithm.

    Training stops at the first of `moves`, `seconds`, `generations` and `target` that it reaches.

    Args:
        agent: The initial agent, as an `Agent`, a training result, a path or a built-in name.
            Defaults to a new one.
        level: A level or a list of levels to train on. Defaults to the agent's.
        rules: A `Rules`, the name of a rule set or a TOML file. Defaults to the agent's.
        moves: The budget in simulated moves. Without any limit, a default budget applies.
        seconds: The budget in seconds, excluding compilation. It is not reproducible.
        generations: The number of generations.
        target: A mean score at which to stop, once new validation games confirm it.
        evolution: The settings of the genetic algorithm.
        fitness: A function that replaces the shaped reward. It receives the start and end states
            of a batch of trials, and returns one number for each. Higher is better.
        output: The agent's file. The checkpoint, the metrics and the learning curve are written
            beside it. By default, nothing is written.
        resume: The directory, agent or checkpoint of a training to continue. Only the limits
            can change.
        checkpoint: A single file to write instead of `output`. If it exists, training resumes
            from it, and must have the same settings.
        progress: A function that receives a `Progress` after each step or, if it takes three
            arguments, a stage name, a completed fraction and a message.
        watch: Whether to show the training in a window.
        seed: The seed of all random streams. Defaults to 0.
        workers: The number of threads. Defaults to all cores; it does not affect the result.
        cluster: The address of a Dask scheduler, to use instead of local threads.

    Returns:
        The best agent on validation games, with its score and the training log.

    Raises:
        PacnetError: If an argument is invalid or would have no effect, if more than one of
            `output`, `resume` and `checkpoint` is given, or if a file would be overwritten.
        KeyboardInterrupt: After Ctrl-C, once the files are saved.
    """
    return train(
        agent,
        rounds=0,
        level=level,
        rules=rules,
        moves=moves,
        seconds=seconds,
        generations=generations,
        target=target,
        evolution=evolution,
        fitness=fitness,
        output=output,
        resume=resume,
        checkpoint=checkpoint,
        progress=progress,
        watch=watch,
        seed=seed,
        workers=workers,
        cluster=cluster,
    )


def _resume_training(
    request: TrainingRequest, new_state: TrainingState, checkpoint: Path
) -> TrainingState:
    """Return the state in `checkpoint`, with the budget of `new_state`."""
    state = resume_from_checkpoint(checkpoint, new_state.budget, request.finetunes)
    if request.checkpoint is not None:
        # Unlike `resume`, `checkpoint` comes with the settings, which must match the stored ones.
        if not request.agent:
            if request.reward is None and state.settings.reward is None:
                new_state = remove_default_value_learning(new_state)
            new_state = apply_format_1_defaults(new_state, state)
        state.check_same_settings(new_state)
    return state


def _run_training(request: TrainingRequest) -> Trained:
    """Open the workers and files, run a new or resumed training, and save its learning curve.

    The modules that need pygame or Matplotlib are slow to load, and are imported only on use.
    """
    state = request.build_state()
    progress, step_callbacks = resolve_progress_callbacks(request.progress)
    if request.watch:
        from pacnet.ui.window import require_display

        require_display("train without --watch, and then see `pacnet play --generation`")
    output = request.resolve_output()
    with WorkerPool(request.workers, request.cluster) as workers, ExitStack() as stack:
        if output:
            opened_files = output.open_files(
                request.finetunes,
                resume=request.resume is not None,
                checkpoint_only=request.checkpoint is not None,
            )
            stack.enter_context(opened_files)
            if request.output is None and output.checkpoint.exists():
                state = _resume_training(request, state, output.checkpoint)

        def run_trainer(*monitor_callbacks: StepCallback) -> Trained:
            trainer = Trainer(
                state,
                workers,
                progress=progress,
                fitness=request.fitness,
                output=output,
                step_callbacks=[*step_callbacks, *monitor_callbacks],
            )
            return trainer.run()

        if request.watch:
            from pacnet.ui.training_monitor import train_with_monitor

            trained = train_with_monitor(run_trainer, state)
        else:
            trained = run_trainer()
        if output and output.has_agent_files:
            from pacnet.training.curves import save_curve

            with warn_on_write_error():
                save_curve(trained.state, output.get_path(CURVE_FILE_NAME))
    return trained
