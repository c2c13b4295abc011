"""Chooses a training's stages from its settings, and creates its initial state."""

from dataclasses import asdict, replace

from pacnet.agents.agent import Agent
from pacnet.engine.maze import compile_maze
from pacnet.errors import PacnetError
from pacnet.training.budget import Budget
from pacnet.training.config import ONLINE_TRAINING_REASON, TrainingSettings
from pacnet.training.evolution import EvolutionStage
from pacnet.training.examples import warn_if_widen_is_ignored
from pacnet.training.online import OnlineStage
from pacnet.training.policy_iteration import PolicyIterationStage
from pacnet.training.stage import Stage
from pacnet.training.state import TrainingState
from pacnet.training.topology_evolution import TopologyStage
from pacnet.training.value_learning import ValueStage


def build_stages(settings: TrainingSettings) -> list[Stage]:
    """Return the stages in order: generations, and then rounds if `settings.finetunes`."""
    stages: list[Stage] = []
    if settings.evolution.grow:
        stages.append(TopologyStage(settings))
    else:
        stages.append(EvolutionStage(settings))
    if not settings.finetunes:
        return stages
    if settings.reward:
        stages.append(ValueStage(settings))
    elif settings.teaches:
        stages.append(OnlineStage(settings))
    else:
        stages.append(PolicyIterationStage(settings))
    return stages


def get_current_stage(state: TrainingState) -> Stage:
    """Return the stage that `state` is in."""
    return build_stages(state.settings)[state.stage_index]


def build_current_agent(state: TrainingState) -> Agent:
    """Return the current stage's candidate, with an `origin` that records how it was trained."""
    stage = get_current_stage(state)
    maze = state.settings.arena.get_maze(0, 0)
    death_cost = maze.reward_scale.compute_death_cost(state.validation.score)
    origin = {
        "stage": stage.name,
        "step": state.step_count,
        **state.settings.to_json(),
        "prices": asdict(maze.prices) | {"death": death_cost},
    }
    return replace(stage.build_candidate(state), origin=origin)


def create_initial_state(
    agent: Agent, settings: TrainingSettings, budget: Budget, teacher: Agent | None = None
) -> TrainingState:
    """Return the state of a training that starts from `agent`.

    Raises:
        PacnetError: If a level does not suit the rules, or if online training has a budget in
            generations.
    """
    for level in settings.arena.levels:
        if level:
            compile_maze(level, settings.arena.rules)
    agent = replace(agent, arena=settings.arena, whim=0.0)
    if settings.finetunes:
        warn_if_widen_is_ignored(agent, settings.tuning)
    if settings.teaches and budget.generations:
        raise PacnetError(f"generations would have no effect: {ONLINE_TRAINING_REASON}")
    # Online training starts in the second stage, as if evolution had ended after 0 generations.
    stage_index = 1 if settings.teaches else 0
    return TrainingState(
        settings=settings,
        budget=budget,
        initial_agents=(agent,) * (stage_index + 1),
        step_counts=(0,) * (stage_index + 1),
        weights=build_stages(settings)[stage_index].init_weights(agent),
        best_agent=agent,
        teacher=teacher,
    )
