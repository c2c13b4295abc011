"""The precheck that skips the release queue on most moves."""

import numpy as np
import pytest

from pacnet.engine.batch import StateBatch
from pacnet.engine.ghost_house import can_release_ghost, update_release_queue
from pacnet.engine.ghosts import get_board_config
from pacnet.engine.state import WAITING
from pacnet.kernels.jit import kernel
from tests.helpers.drawn_mazes import build_maze


@kernel
def update_skipped_queues(mazes, states, waiting_masks):
    """Update each queue that the precheck would skip, and return their number."""
    skipped_count = 0
    for index in range(len(states)):
        maze = mazes[0]
        game = states[index]
        board = get_board_config(maze, game)
        if waiting_masks[index] and not can_release_ghost(maze, board, game, waiting_masks[index]):
            update_release_queue(maze, board, game, False)
            skipped_count += 1
    return skipped_count


@pytest.mark.parametrize("ghosts", [4, 8])
def test_release_precheck_has_no_false_negatives(ghosts):
    maze = build_maze("classic", "arcade", ghosts=ghosts)
    rng = np.random.default_rng(0)
    game_count = 20_000
    states = StateBatch.start_games(maze, range(game_count), rng.integers(1, 6, game_count)).states
    all_ghosts = states["ghosts"]
    all_ghosts["mode"] = rng.integers(4, size=all_ghosts.shape)
    all_ghosts["dots"] = rng.integers(70, size=all_ghosts.shape)
    all_ghosts["rest"] = rng.random(all_ghosts.shape) < 0.2
    states["shared_dots"] = np.maximum(rng.integers(-40, 40, game_count), -1)
    states["idle"] = rng.integers(270_000, size=game_count)
    ghost_count = int(maze.record.ghosts)
    waiting_masks = (all_ghosts["mode"][:, :ghost_count] == WAITING) @ (1 << np.arange(ghost_count))
    before = states.tobytes()
    assert update_skipped_queues(maze.array, states, waiting_masks) > game_count // 20
    assert states.tobytes() == before
