"""Showing a few seconds of a game as a GIF, inline in a notebook."""

import inspect
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pacnet.agents.lookahead import Lookahead
from pacnet.agents.policy import Policy
from pacnet.api.arguments import LevelSources, PlayerSource, load_player
from pacnet.api.callbacks import get_running_cell_number
from pacnet.api.viewing import check_game_arguments, play
from pacnet.engine.rule_files import RulesSource
from pacnet.errors import PacnetError, check_choice, check_number, check_type
from pacnet.recordings.recording import Recording
from pacnet.rendering.figure_output import format_image_html
from pacnet.storage.atomic import PathLike, open_atomic
from pacnet.training.agent_source import TrainingResult

# The limits are lower than those of `play`, because a notebook file stores its images.
_MAX_SECONDS = 60.0
_MAX_SPEED = 32.0
_MIN_SPEED = 1 / 16
_PLAY_KEYWORDS = inspect.getfullargspec(play).kwonlyargs


@dataclass(repr=False)
class Clip:
    """The animation that `show` returns. A notebook displays it inline.

    Attributes:
        gif: The contents of the GIF file.
    """

    gif: bytes
    _displayed_cell_number: int | None = None

    def save(self, path: PathLike) -> None:
        """Write the GIF to a file.

        Args:
            path: The file to write. An existing file is replaced.

        Raises:
            PacnetError: If `path` has the wrong type or cannot be written.
        """
        check_type("path", path, str | os.PathLike)
        with open_atomic(path) as file:
            file.write(self.gif)

    def __repr__(self) -> str:
        return f"<Clip: a GIF of {len(self.gif) / 1000:,.0f} kB>"

    def _repr_html_(self) -> str:
        return format_image_html(self.gif, "gif", "A game")

    def _ipython_display_(self) -> None:
        """Display the clip once in each cell, although `show` both displays and returns it."""
        cell_number = get_running_cell_number()
        if cell_number is None or cell_number != self._displayed_cell_number:
            self._displayed_cell_number = cell_number
            mime_bundle = {"text/html": self._repr_html_(), "text/plain": repr(self)}
            sys.modules["IPython.display"].display(mime_bundle, raw=True)


def _save_policy_gif(
    player: PlayerSource,
    *,
    save: Path,
    seconds: float,
    speed: float,
    level: LevelSources = None,
    rules: RulesSource | None = None,
    board: int = 1,
    lookahead: bool = False,
    game: int = 1,
    skip: int = 0,
    targets: bool = False,
    seed: int = 0,
    **agent_only_options: Any,
) -> None:
    """Do for a policy function what `play` with `save` does for an agent."""
    from pacnet.ui.export import save_picture
    from pacnet.ui.playback import PolicyPlaybackSource

    policy, arena = load_player(player, lookahead)
    assert isinstance(policy, Policy)
    check_game_arguments(level, board, seed)
    source = PolicyPlaybackSource(policy, arena.changed(level, rules), seed, board)
    for name, value in agent_only_options.items():
        if value is not None and value is not False:
            raise PacnetError(f"{name} does not apply to a policy function")
    source.go_to_move(game, skip)
    save_picture(source, save, seconds, speed, targets=targets)


def show(
    player: PlayerSource | Recording | TrainingResult | None = None,
    *,
    seconds: float = 10.0,
    speed: float = 1.0,
    **options: Any,
) -> Clip:
    """Display part of a game inline in a notebook.

    Outside a notebook, the GIF is written to a temporary file, whose path is printed.

    Args:
        player: Any `source` that `play` accepts, a `Lookahead`, or a policy function. Defaults to
            the newest agent in `runs/`, or else "pretrained".
        seconds: The length of the animation, from 0 to 60. It stops earlier if the game ends.
        speed: The playback speed relative to the arcade, from 1/16 to 32.
        **options: Any other keyword arguments of `play`, except `save`. `generation`, `lookahead`
            and `panel` do not apply to a policy function.

    Returns:
        The animation. Its `save` method writes it to a file.

    Raises:
        PacnetError: If an argument is unknown or invalid, or does not apply to `player`.
    """
    check_number("the number of seconds", seconds, 0.0, _MAX_SECONDS)
    check_number("the speed", speed, _MIN_SPEED, _MAX_SPEED)
    if "save" in options:
        raise PacnetError("show has no save argument: call save on the clip that it returns")
    for name in options:
        check_choice("argument", name, _PLAY_KEYWORDS)
    if isinstance(player, Lookahead):
        player = player.agent
        options["lookahead"] = True
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "game.gif")
        if callable(player):
            _save_policy_gif(player, save=path, seconds=seconds, speed=speed, **options)
        else:
            play(player, save=path, seconds=seconds, speed=speed, **options)
        clip = Clip(path.read_bytes())
    if get_running_cell_number() is not None:
        clip._ipython_display_()
    else:
        with tempfile.NamedTemporaryFile(prefix="pacnet-", suffix=".gif", delete=False) as file:
            file.write(clip.gif)
        print(f"No notebook is running, so the GIF was written to {file.name}", file=sys.stderr)
    return clip
