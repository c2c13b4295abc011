"""Running and scoring games on the emulator: `ALE/MsPacman-v5` with its default options."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from numpy.typing import NDArray

from pacnet.agents.agent import Agent
from pacnet.agents.lookahead import Lookahead
from pacnet.atari.player import Player
from pacnet.atari.ram import read_eaten_pellet_count
from pacnet.engine.arena import Arena
from pacnet.engine.batch import join_states
from pacnet.engine.state import GAME, LOST, TIMED_OUT, Records
from pacnet.errors import PacnetError, check_number
from pacnet.evaluation.evaluate import MAX_GAMES, Evaluation
from pacnet.parallel.pool import WorkerPool, check_cancelled
from pacnet.progress import ProgressCallback
from pacnet.seeding import SeedPurpose, draw_rng_keys

ENV_ID = "ALE/MsPacman-v5"
STEPS_PER_SECOND = 15


class EmulatorStep(NamedTuple):
    """The emulator's output after one action."""

    screen: NDArray[np.uint8]
    ram: bytes
    points: int  # scored by this action
    lives: int


class AtariEvaluation(Evaluation):
    """An `Evaluation` on the emulator. Each action of four frames counts as one move."""

    def summary(self) -> dict[str, Any]:
        """Return `Evaluation.summary`, with the environment's ID as the level."""
        return super().summary() | {"level": ENV_ID, "rules": "cartridge"}


def draw_emulator_seeds(game_count: int, seed: int) -> list[int]:
    """Return the emulator's seed for each test game.

    Raises:
        PacnetError: If ale-py is not installed, or `game_count` is out of range.
    """
    if not find_spec("ale_py"):
        raise PacnetError(
            "the Atari cartridge needs its emulator, which has no build for Python 3.15: "
            "install pacnet under Python 3.14, and there run pip install ale-py"
        )
    check_number("the number of games", game_count, 1, MAX_GAMES)
    return [int(rng_key) for rng_key in draw_rng_keys(SeedPurpose.TEST, game_count, seed)]


def iterate_steps(agent: Agent | Lookahead, emulator_seed: int) -> Iterator[EmulatorStep]:
    """Play one game, and yield the result of each action."""
    from ale_py import ALEInterface, LoggerMode

    ALEInterface.setLoggerMode(LoggerMode.Error)
    player = Player(agent)
    with gymnasium.make(ENV_ID) as env:
        ale = env.unwrapped.ale  # type: ignore[attr-defined]
        screen, _ = env.reset(seed=emulator_seed)
        ram = ale.getRAM()
        is_done = False
        while not is_done:
            check_cancelled()
            screen, reward, terminated, truncated, info = env.step(player.act(ram, screen))
            ram = ale.getRAM()
            is_done = terminated or truncated
            yield EmulatorStep(
                screen=screen, ram=ram.tobytes(), points=int(float(reward)), lives=info["lives"]
            )


def _play_game(agent: Agent | Lookahead, emulator_seed: int) -> Records:
    """Play one game, and return its totals as an array of one `GAME` record."""
    final_state = np.zeros(1, GAME)
    lives = 0
    eaten_pellet_count = 0
    for step in iterate_steps(agent, emulator_seed):
        final_state["score"] += step.points
        final_state["moves"] += 1
        if step.lives < lives:
            final_state["deaths"] += 1
        if read_eaten_pellet_count(step.ram) < eaten_pellet_count:  # a new board resets the count
            final_state["cleared"] += 1
        lives = step.lives
        eaten_pellet_count = read_eaten_pellet_count(step.ram)
    final_state["ending"] = TIMED_OUT if lives else LOST
    return final_state


def evaluate_agent(
    agent: Agent | Lookahead,
    game_count: int,
    seed: int,
    pool: WorkerPool,
    progress_callback: ProgressCallback,
) -> AtariEvaluation:
    """Play `game_count` test games on `pool`, and report the mean score after each."""
    tasks = ((agent, emulator_seed) for emulator_seed in draw_emulator_seeds(game_count, seed))
    final_states = []
    total_score = 0
    for final_state in pool.map(_play_game, tasks):
        final_states.append(final_state)
        total_score += int(final_state["score"][0])
        mean_score = total_score / len(final_states)
        progress_callback("eval", len(final_states) / game_count, f"mean {mean_score:,.0f}")
    return AtariEvaluation(Arena.from_sources(rules="atari"), seed, join_states(final_states))
