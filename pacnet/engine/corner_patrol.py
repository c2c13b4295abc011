"""Corner patrols, which interrupt a ghost's chase under rules with `trip_moves`.

On a patrol, a ghost moves to a corner and then takes a random walk. Its entry in `game.trips` is:

    0                    no patrol
    1 to CORNER_COUNT    moving to that corner
    CORNER_COUNT + n     n tiles of the random walk remain

A simulated state makes no random draws for patrols: its ghosts go to the corner of Pac-Man's
quadrant, walk for half the maximum length, and never start a patrol at random.
"""

from pacnet.engine.rng import PATROL_STREAM, draw_ghost_bits, draw_random_bits
from pacnet.engine.state import Record
from pacnet.kernels.jit import noinline

CORNER_COUNT = 4


@noinline
def start_patrol(maze: Record, game: Record, index: int) -> None:
    """Send ghost `index` to a corner."""
    if game.deterministic:
        pacman_tile = maze.tiles[game.tile]
        is_bottom = 2 * pacman_tile.row > maze.rows
        is_right = 2 * pacman_tile.column > maze.columns
        corner = 2 * is_bottom + (is_bottom != is_right)  # clockwise from the top left
    else:
        corner = draw_ghost_bits(game, index) % CORNER_COUNT
    game.trips[index] = 1 + corner


@noinline
def start_random_patrols(maze: Record, game: Record, ticks: int) -> None:
    """Send all ghosts on patrol, with probability `ticks / maze.trip_ticks`."""
    if game.deterministic:
        return
    if draw_random_bits(game, PATROL_STREAM, game.moves) % maze.trip_ticks < ticks:
        for index in range(maze.ghosts):
            start_patrol(maze, game, index)


@noinline
def advance_patrol(maze: Record, game: Record, index: int) -> None:
    """Update the patrol of ghost `index`, which has just entered a tile."""
    patrol = game.trips[index]
    if patrol > CORNER_COUNT:
        game.trips[index] = patrol - 1 if patrol > CORNER_COUNT + 1 else 0
    elif game.ghosts[index].tile == maze.corner_tiles[patrol - 1]:
        bits = maze.trip_moves // 2 if game.deterministic else draw_ghost_bits(game, index)
        game.trips[index] = CORNER_COUNT + 1 + bits % maze.trip_moves
