"""The ghosts' target tiles, as the engine computes them, for the viewer's overlay."""

import numpy as np
from numpy.typing import NDArray

from pacnet.engine.batch import StateBatch
from pacnet.engine.corner_patrol import CORNER_COUNT
from pacnet.engine.ghosts import get_target
from pacnet.engine.state import ROAMING, Records
from pacnet.kernels.jit import kernel


@kernel
def _fill_targets(mazes: Records, states: Records, out: NDArray[np.int64]) -> None:
    for index in range(len(out)):
        out[index, 0], out[index, 1] = get_target(mazes[0], states[0], index)


def find_ghost_targets(game: StateBatch) -> dict[int, tuple[int, int]]:
    """Return the (row, column) of each ghost's target in the first game, by ghost index.

    A ghost that is frightened, eaten, in the house or moving at random has no target.
    """
    maze = game.maze
    state = game.states[0]
    targets = np.zeros((maze.record.ghosts, 2), np.int64)
    _fill_targets(maze.array, game.states, targets)
    has_target = state["ghosts"]["mode"] == ROAMING
    has_target &= state["ghosts"]["scared"] == 0
    has_target &= np.array(maze.rules.get_ghost_kinds()) != "random"
    has_target &= state["trips"] <= CORNER_COUNT  # Larger values mean a random walk.
    return {
        index: (row, column)
        for index, (row, column) in enumerate(targets.tolist())
        if has_target[index]
    }
