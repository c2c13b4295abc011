"""Records games from lists of actions."""

import numpy as np

from pacnet.engine.batch import StateBatch
from pacnet.recordings.trajectory_buffer import TrajectoryBuffer

RNG_KEY = 3


def record_actions(arena, actions):
    """Play `actions` or until the game ends. Return the trajectory and the pellets by move."""
    buffer = TrajectoryBuffer(StateBatch.start_games(arena.get_maze(0, 0), RNG_KEY))
    pellets = []
    for action in actions:
        if buffer.game.states["ending"][0]:
            break
        pellets.append(buffer.game.pellets[0].copy())
        buffer.step(action)
    return buffer.to_trajectories(), np.array(pellets)
