"""Initializes the state for a new game, board or life."""

from pacnet.engine.corner_patrol import start_patrol
from pacnet.engine.ghosts import get_board_config
from pacnet.engine.maze_dtypes import MASK_DIRECTIONS
from pacnet.engine.state import (
    BLINKY,
    LEFT,
    PERSONALITY_MASK,
    PLAYING,
    ROAMING,
    STOP,
    WAITING,
    Flags,
    Record,
)
from pacnet.kernels.jit import noinline


@noinline
def reset_actors(maze: Record, game: Record) -> None:
    """Put Pac-Man and the ghosts on their start tiles, and restart the timers."""
    board = get_board_config(maze, game)
    game.tile = maze.start
    game.heading = STOP if maze.turns else LEFT
    game.blue = 0
    game.chain = 0
    game.fruit = 0
    game.idle = 0
    game.phase = board.first_phase
    game.phase_left = board.phase_ticks[game.phase]
    for index in range(maze.ghosts):
        game.trips[index] = 0
        ghost = game.ghosts[index]
        ghost.tile = maze.ghost_starts[index]
        ghost.heading = STOP
        ghost.plan = STOP
        ghost.progress = 0
        ghost.scared = 0
        ghost.reverse = 0
        ghost.rest = 0 if maze.turns else maze.ghost_configs[index].release_ticks
        ghost.mode = ROAMING if maze.turns else WAITING
        # A Blinky that starts outside the house, without a release delay, roams at once.
        tile = maze.tiles[ghost.tile]
        is_blinky = index & PERSONALITY_MASK == BLINKY
        if is_blinky and tile.direction_to_exit == STOP and not (maze.turns or ghost.rest):
            ghost.mode = ROAMING
            ghost.plan = LEFT if tile.exits >> LEFT & 1 else MASK_DIRECTIONS[tile.exits, 0]
            if maze.trip_moves:
                start_patrol(maze, game, index)


@noinline
def reset_board(maze: Record, game: Record, pellets: Flags) -> None:
    """Restore all pellets, and reset the pellet counters and the actors."""
    for tile in range(len(pellets)):
        pellets[tile] = tile < maze.pellet_tiles
    game.pellets = maze.pellets
    game.shared_dots = -1
    game.elroy_off = 0
    for index in range(maze.ghosts):
        game.ghosts[index].dots = 0
    reset_actors(maze, game)


@noinline
def reset_game(maze: Record, game: Record, pellets: Flags) -> None:
    """Start a new game with the `board` and `rng_key` that `game` already holds."""
    game.score = 0
    game.deaths = 0
    game.cleared = 0
    game.moves = 0
    game.hunger = 0
    game.duration = 0
    game.clock = 0
    game.lives = maze.lives
    game.ending = PLAYING
    game.left_from = -1
    for index in range(maze.ghosts):
        game.ghosts[index].draw_count = 0
    reset_board(maze, game, pellets)
