"""Accepts the result of a training wherever an agent is expected."""

from pacnet.agents.agent import Agent
from pacnet.training.finetune import Tuned
from pacnet.training.result import Trained

type TrainingResult = Trained | Tuned


def unwrap_agent[Other](source: TrainingResult | Other) -> Agent | Other:
    """Get the agent out of a training result.

    Args:
        source: The argument that a caller gave for an agent or a player.

    Returns:
        `source.agent` for a `Trained` or a `Tuned`, and otherwise `source` itself.
    """
    return source.agent if isinstance(source, Trained | Tuned) else source
