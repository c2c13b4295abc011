"""The callback by which long-running work reports its progress."""

from collections.abc import Callable

#: Receives the stage's name, the completed fraction of that stage, and a short status message.
type ProgressCallback = Callable[[str, float, str], None]


def ignore_progress(stage: str, fraction: float, message: str) -> None:
    """Do nothing. This is the default `ProgressCallback`."""
