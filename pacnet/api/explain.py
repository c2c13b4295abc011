"""`explain`: the importance of an agent's sensors, and the analysis of its deaths."""

import os

from pacnet.agents.agent import Agent, load_agent
from pacnet.analysis.ablation import MAX_TRIALS, MIN_TRIALS, ablate_sensors
from pacnet.analysis.deaths import MAX_GAMES, analyze_deaths
from pacnet.analysis.explanation import Explanation
from pacnet.api.arguments import (
    AgentSource,
    LevelSources,
    check_argument_types,
    check_board,
    resolve_progress_callback,
)
from pacnet.engine.rule_files import RulesSource
from pacnet.errors import check_number, check_type
from pacnet.evaluation.evaluate import check_custom_sensors
from pacnet.parallel.pool import WorkerPool
from pacnet.progress import ProgressCallback, ignore_progress
from pacnet.rendering.figure_output import save_figure
from pacnet.storage import runs
from pacnet.storage.output import OutputLike, create_png_output
from pacnet.training.agent_source import TrainingResult, unwrap_agent


def explain(
    agent: AgentSource | TrainingResult | None = None,
    games: int | None = None,
    *,
    trials: int | None = None,
    level: LevelSources = None,
    rules: RulesSource | None = None,
    board: int = 1,
    output: OutputLike | None = None,
    progress: ProgressCallback = ignore_progress,
    seed: int = 0,
    workers: int | None = None,
) -> Explanation:
    """Measure what an agent loses without each sensor, and analyze its deaths.

    Args:
        agent: An agent, its path or name, or a training's result. Defaults to the latest agent.
        games: The number of `evaluate`'s games to search for deaths, up to 10,000.
        trials: Games for each sensor, or single boards if games are long: 20 to 10,000. By default
            `games` and `trials` fill a fixed budget of moves.
        level: One level or several. Defaults to the agent's first.
        rules: A rule set, its name or its file. Defaults to the agent's.
        board: The board on which games start.
        output: A PNG file for the figure.
        progress: A callback of a stage, a fraction and a message.
        seed: Selects the games, as in `evaluate` and `play`.
        workers: The number of threads. Defaults to one for each core.

    Returns:
        The effect of each sensor, and the deaths.

    Raises:
        PacnetError: If an argument is invalid, or `output` cannot be written.
    """
    check_argument_types(level=level, output=output)
    progress = resolve_progress_callback(progress)
    source = runs.find_latest_agent() if agent is None else unwrap_agent(agent)
    check_type("agent", source, Agent | str | os.PathLike)
    name = "agent" if isinstance(source, Agent) else str(source)
    agent = load_agent(source)
    check_custom_sensors(agent)
    arena = agent.arena.first().changed(level, rules)
    if agent.get_value_function(arena.get_maze(0, 0)):
        agent = agent.without_value_function()
        name += " without its value function"
    check_board(board, arena)
    if games is not None:
        check_number("the number of games", games, 1, MAX_GAMES)
    if trials is not None:
        check_number("the number of trials", trials, MIN_TRIALS, MAX_TRIALS)
    figure_output = create_png_output(output) if output else None
    with WorkerPool(workers) as pool:
        evaluation, deaths = analyze_deaths(
            agent, arena, game_count=games, board=board, seed=seed, workers=pool, progress=progress
        )
        ablation = ablate_sensors(agent, evaluation, trials, pool, progress)
    explanation = Explanation(name, evaluation, deaths, ablation)
    if figure_output:
        save_figure(explanation.figure(), figure_output)
    return explanation
