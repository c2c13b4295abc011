"""Playing Ms. Pac-Man on the Atari 2600 emulator, ale-py, which needs Python 3.14."""

from itertools import chain, islice
from pathlib import Path

from pacnet.agents.agent import Agent
from pacnet.agents.lookahead import Lookahead, load_network_player
from pacnet.atari import emulator
from pacnet.atari.emulator import AtariEvaluation
from pacnet.atari.player import Player
from pacnet.atari.ram import is_running
from pacnet.errors import PacnetError, check_number
from pacnet.evaluation.evaluate import MAX_GAMES
from pacnet.parallel.pool import WorkerPool
from pacnet.progress import ProgressCallback, ignore_progress
from pacnet.storage.atomic import PathLike
from pacnet.storage.output import Output, OutputLike
from pacnet.training.agent_source import TrainingResult, unwrap_agent

__all__ = ["Player", "evaluate", "play"]


def evaluate(
    agent: Agent | Lookahead | TrainingResult | PathLike = "pretrained-atari",
    games: int = 30,
    *,
    lookahead: bool = False,
    progress: ProgressCallback = ignore_progress,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
) -> AtariEvaluation:
    """Evaluate an agent on `ALE/MsPacman-v5`, with that environment's default options.

    Args:
        agent: The player, or its path or name.
        games: The number of games to play.
        lookahead: Whether to search deeper for risks.
        progress: Called after each game with the stage, the completed fraction and a status text.
        seed: Selects the emulator's seeds. Equal values give equal games.
        workers: The number of threads. By default there is one for each usable CPU.
        cluster: The address of a Dask scheduler to play the games on.

    Returns:
        An `Evaluation`, in which each action of four frames counts as one move.

    Raises:
        PacnetError: If ale-py is not installed, or an argument is invalid.
    """
    with WorkerPool(workers, cluster) as pool:
        player = load_network_player(unwrap_agent(agent), lookahead)
        return emulator.evaluate_agent(player, games, seed, pool, progress)


def play(
    agent: Agent | Lookahead | TrainingResult | PathLike = "pretrained-atari",
    *,
    lookahead: bool = False,
    game: int = 1,
    skip: int = 0,
    speed: float = 1.0,
    save: OutputLike | None = None,
    seconds: float = 15.0,
    seed: int = 0,
) -> None:
    """Show the emulator's screen during one of the games that `evaluate` plays.

    Args:
        agent: The player, or its path or name.
        lookahead: Whether to search deeper for risks.
        game: The number of the game, from 1.
        skip: The number of actions to skip, after the opening tune.
        speed: The playback speed, as a multiple of real time, from 0.01 to 100.
        save: A `.gif` or `.png` file to write instead of opening a window.
        seconds: The duration of the GIF, up to 600. A PNG shows the last frame of that GIF.
        seed: Selects the emulator's seeds, as in `evaluate`.

    Raises:
        PacnetError: If ale-py is not installed, an argument is invalid, the game ends within
            `skip` actions, `save` cannot be written, or a window is needed and there is no display.
    """
    # These modules load pygame, which `evaluate` and `Player` do not need.
    from pacnet.atari.display import save_screens, show_screens
    from pacnet.ui.export import check_image_suffix
    from pacnet.ui.window import require_display

    check_number("the game", game, 1, MAX_GAMES)
    check_number("the number of moves to skip", skip, 0, 10**9)
    check_number("the speed", speed, 0.01, 100.0)
    check_number("the number of seconds", seconds, 0.0, 600.0)
    output = Output.with_default(save, Path(), "game") if save else None
    if output:
        check_image_suffix(output.target_path)
    else:
        require_display("draw the game instead with --save FILE.gif or --save FILE.png")

    player = load_network_player(unwrap_agent(agent), lookahead)
    steps = emulator.iterate_steps(player, emulator.draw_emulator_seeds(game, seed)[-1])
    for step in steps:  # skip the opening tune
        if is_running(step.ram):
            break
    later_screens = (step.screen for step in islice(steps, skip, None))
    first_screen = next(later_screens, None)
    if first_screen is None:
        raise PacnetError(f"game {game} ends before move {skip:,}")
    screens = chain([first_screen], later_screens)
    frame_rate = emulator.STEPS_PER_SECOND * speed
    if output:
        save_screens(screens, frame_rate, seconds, output)
    else:
        show_screens(screens, frame_rate, title=f"pacnet: {emulator.ENV_ID}")
