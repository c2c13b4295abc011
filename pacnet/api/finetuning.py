"""Training an agent by backpropagation on recorded games."""

from dataclasses import replace

from pacnet.agents.agent import Agent, load_agent
from pacnet.api.arguments import (
    AgentSource,
    check_argument_types,
    resolve_progress_callback,
)
from pacnet.engine.rule_files import RulesSource
from pacnet.errors import check_seed, check_type
from pacnet.nn.network import Network
from pacnet.parallel.pool import WorkerPool
from pacnet.progress import ProgressCallback, ignore_progress
from pacnet.recordings.merge import RecordingSources, load_recordings
from pacnet.settings import TuningSettings
from pacnet.storage import runs
from pacnet.storage.output import Output, OutputLike
from pacnet.training.agent_source import unwrap_agent
from pacnet.training.finetune import (
    NEW_HIDDEN_SIZES,
    FinetuneJob,
    Tuned,
    merge_arenas,
    select_initial_agent,
)


def finetune(
    sources: RecordingSources | None = None,
    agent: AgentSource | None = None,
    *,
    from_scratch: bool = False,
    imitate: bool = False,
    rules: RulesSource | None = None,
    settings: TuningSettings | None = None,
    output: OutputLike | None = None,
    progress: ProgressCallback = ignore_progress,
    seed: int = 0,
    workers: int | None = None,
) -> Tuned:
    """Train an agent by backpropagation on recorded games.

    The initial agent is returned unchanged unless the result has a higher mean score on validation
    games. With `imitate`, or for a new network, there is no such validation.

    Args:
        sources: Recordings, their paths, or directories of them. Defaults to the latest filtered
            recording under `runs/`.
        agent: The initial agent. Defaults to the one that played or filtered the recordings, or
            else to `pretrained`, or with `imitate` to a new network.
        from_scratch: Whether to train a new network, with the architecture of `agent` if given.
        imitate: Whether to copy the recorded moves (behavior cloning), whatever the score.
        rules: The rules of the result and its validation. Defaults to the recordings'.
        settings: The settings of backpropagation.
        output: The agent's file. By default, nothing is written.
        progress: A function of a stage name, a completed fraction and a message.
        seed: The seed of all random streams.
        workers: The number of threads. Defaults to all cores; it does not affect the result.

    Returns:
        The agent, with its validation scores and its agreement with held-out moves.

    Raises:
        PacnetError: If an argument is invalid or would have no effect, if no move is usable, or if
            the recordings have different rules and `rules` is not given.
    """
    check_type("settings", settings, TuningSettings | None)
    check_type("from_scratch", from_scratch, bool)
    check_type("imitate", imitate, bool)
    check_argument_types(output=output)
    progress = resolve_progress_callback(progress)
    if sources is None:
        sources = runs.find_latest_output(runs.FILTERED, "filter")
    recordings = load_recordings(sources)
    arena = merge_arenas(recordings, rules)
    if from_scratch:
        initial_agent = load_agent(unwrap_agent(agent)) if agent else None
    else:
        initial_agent = select_initial_agent(recordings, unwrap_agent(agent), imitate=imitate)
    is_untrained = from_scratch or initial_agent is None
    if initial_agent is None:
        initial_agent = Agent.new(NEW_HIDDEN_SIZES)
    if is_untrained:
        initial_agent = _reinitialize_network(initial_agent, seed)
    run_directory = runs.find_enclosing_run(recordings[0].name)
    agent_output = None
    if output:
        agent_output = Output.with_default(output, run_directory, runs.FINETUNED, "agent")
    with WorkerPool(workers) as pool:
        job = FinetuneJob(
            recordings=recordings,
            arena=arena,
            agent=initial_agent,
            is_untrained=is_untrained,
            imitate=imitate,
            settings=settings or TuningSettings(),
            seed=seed,
            workers=pool,
            progress=progress,
            output=agent_output,
        )
        return job.run()


def _reinitialize_network(agent: Agent, seed: int) -> Agent:
    """Return `agent` with new random weights."""
    check_seed(seed)
    network = Network(agent.network.sizes, agent.network.activations, seed=seed)
    return replace(agent, network=network)
