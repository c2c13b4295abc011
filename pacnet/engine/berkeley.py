"""One move of a turn-based game, as in Berkeley's CS188: Pac-Man moves, then each ghost in order.

A frightened ghost moves by half a tile. It is then half-way from its `tile` along its `heading`.
"""

from pacnet.engine.ghosts import choose_direction
from pacnet.engine.maze_dtypes import MASK_DIRECTIONS
from pacnet.engine.state import (
    LOST,
    PLAYING,
    RIGHT,
    SECOND_TICKS,
    STOP,
    TILE_PROGRESS,
    UP,
    WON,
    Flags,
    Record,
)
from pacnet.kernels.jit import inline

_HALF_TILE_PROGRESS = TILE_PROGRESS // 2
_TURN_TICKS = SECOND_TICKS // 8  # only the viewer's speed and `time_limit` depend on it


@inline
def _resolve_collision(maze: Record, game: Record, index: int) -> None:
    """Resolve a collision with ghost `index`, if any. A ghost between two tiles occupies both."""
    ghost = game.ghosts[index]
    next_tile = maze.tiles[ghost.tile].next[ghost.heading] if ghost.progress else ghost.tile
    if game.tile != ghost.tile and game.tile != next_tile:
        return
    if ghost.scared:
        game.score += maze.ghost_points
        ghost.tile = maze.ghost_starts[index]
        ghost.heading = STOP
        ghost.scared = 0
        ghost.progress = 0
    elif game.ending != WON:
        game.score += maze.death_points
        game.ending = LOST
        game.lives = 0
        game.deaths = 1


@inline
def move_pacman(maze: Record, game: Record, pellets: Flags, action: int) -> None:
    """Move Pac-Man, eat any pellet, and resolve collisions. A move into a wall counts as STOP."""
    tile = maze.tiles[game.tile]
    if tile.exits >> action & 1:
        game.tile = tile.next[action]
        game.heading = action
    game.score += maze.move_points
    game.duration = _TURN_TICKS
    if game.tile < maze.pellet_tiles and pellets[game.tile]:
        pellets[game.tile] = 0
        game.hunger = 0
        if game.tile < maze.power_tiles:
            game.score += maze.power_points
            for index in range(maze.ghosts):
                game.ghosts[index].scared = maze.boards[1].frightened_time
        else:
            game.score += maze.pellet_points
        game.pellets -= game.tile >= maze.first_required_tile  # only required pellets count
        if game.pellets == 0:
            game.score += maze.clear_points
            game.ending = WON
            game.cleared = 1
    for index in range(maze.ghosts):
        _resolve_collision(maze, game, index)


@inline
def choose_ghost_move(maze: Record, game: Record, index: int) -> int:
    """Return the next direction of ghost `index`. Between two tiles, it keeps its heading."""
    ghost = game.ghosts[index]
    if ghost.progress:
        choices = 1 << ghost.heading
    else:
        choices = maze.tiles[ghost.tile].forward_mask[ghost.heading]
    # `choices & (choices - 1)` is nonzero if the mask has at least two directions.
    has_options = choices & (choices - 1) or (maze.u_turns and choices and not ghost.progress)
    if has_options:
        return choose_direction(maze, game, index, choices)
    return MASK_DIRECTIONS[choices, 0]  # type: ignore[no-any-return]


@inline
def move_ghost(maze: Record, game: Record, index: int, direction: int) -> None:
    """Move ghost `index` in `direction`, count down its frightened time, and resolve collisions."""
    ghost = game.ghosts[index]
    ghost.heading = direction
    if direction != STOP:
        ghost.progress += _HALF_TILE_PROGRESS if ghost.scared else TILE_PROGRESS
    if ghost.scared == 1 and ghost.progress == _HALF_TILE_PROGRESS:
        # When the timer expires, a position between two tiles rounds up and to the right.
        ghost.progress = TILE_PROGRESS if direction in (UP, RIGHT) else 0
    if ghost.progress >= TILE_PROGRESS:
        ghost.tile = maze.tiles[ghost.tile].next[direction]
        ghost.progress = 0
    ghost.scared = max(ghost.scared - 1, 0)
    _resolve_collision(maze, game, index)


@inline
def step_berkeley(maze: Record, game: Record, pellets: Flags, action: int) -> None:
    """Play one move of a turn-based game."""
    move_pacman(maze, game, pellets, action)
    for index in range(maze.ghosts):
        if game.ending == PLAYING:
            move_ghost(maze, game, index, choose_ghost_move(maze, game, index))
