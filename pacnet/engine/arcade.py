"""One move of a real-time game, as under the arcade rules.

Pac-Man moves by one tile and eats, which takes some number of ticks. The timers and the ghosts then
advance by that many ticks.
"""

import numpy as np

from pacnet.engine.corner_patrol import advance_patrol, start_patrol, start_random_patrols
from pacnet.engine.fruit import (
    expire_fruit,
    get_fruit_direction,
    get_fruit_tile_in_kernel,
    move_fruit,
)
from pacnet.engine.ghost_house import can_release_ghost, update_release_queue
from pacnet.engine.ghosts import choose_direction, get_board_config, get_elroy_stage
from pacnet.engine.maze_dtypes import (
    CHASE_POLICY,
    CORNER_GAIN_BITS,
    DECISION_POINT,
    MASK_DIRECTIONS,
)
from pacnet.engine.reset import reset_actors, reset_board
from pacnet.engine.rules import PHASE_COUNT
from pacnet.engine.state import (
    CLYDE,
    COLUMN_STEP,
    EYES,
    LEFT,
    LOST,
    REVERSE_BIT,
    RIGHT,
    ROAMING,
    ROW_STEP,
    STOP,
    TILE_PROGRESS,
    WAITING,
    WON,
    Flags,
    Record,
)
from pacnet.kernels.jit import inline, noinline, to_int64

_MAX_CHAIN_DOUBLINGS = 3


@inline
def _move_pacman(maze: Record, board: Record, game: Record, action: int) -> int:
    """Move Pac-Man, and return the duration of the move in ticks."""
    tile = maze.tiles[game.tile]
    ticks: int = board.powered_ticks if game.blue else board.move_ticks
    # Arithmetic replaces branches, which the processor cannot predict here. The plain form is:
    #   direction = action if is_legal else heading
    #   game.heading = direction if is_moving else heading
    #   ticks -= ticks * corner_gain if is_turning else 0
    heading = to_int64(game.heading)
    is_legal = (tile.exits | 1 << STOP) >> action & 1
    direction = heading + is_legal * (action - heading)
    is_moving = tile.exits >> direction & 1
    game.tile = tile.next[np.uint8(direction if is_moving else STOP)]
    game.heading = heading + is_moving * (direction - heading)
    is_turning: int = (direction ^ heading) & is_moving  # perpendicular directions differ in bit 0
    saved_ticks: int = ticks * maze.corner_gain >> CORNER_GAIN_BITS
    return ticks - is_turning * saved_ticks


@inline
def _request_reversals(maze: Record, game: Record) -> None:
    for index in range(maze.ghosts):
        game.ghosts[index].reverse = game.ghosts[index].mode != EYES


@inline
def _frighten_ghosts(maze: Record, board: Record, game: Record) -> None:
    game.blue = board.frightened_time
    game.chain = 0
    for index in range(maze.ghosts):
        ghost = game.ghosts[index]
        if ghost.mode != EYES:
            ghost.scared = board.frightened_time
            if maze.ghost_configs[index].frightened_policy != CHASE_POLICY:
                ghost.reverse = 1
                if maze.trip_moves:
                    start_patrol(maze, game, index)


@inline
def _eat_pellet(maze: Record, board: Record, game: Record, pellets: Flags) -> int:
    """Eat the pellet on Pac-Man's tile, and return the resulting delay in ticks."""
    pellets[game.tile] = 0
    is_required = game.tile >= maze.first_required_tile
    game.pellets -= is_required
    game.hunger = 0
    game.shared_dots += game.shared_dots >= 0  # increment it only while it is active
    if is_required and (
        game.pellets == maze.fruit_thresholds[0] or game.pellets == maze.fruit_thresholds[1]
    ):
        game.fruit = maze.fruit_ticks
        game.fruit_way = 0
    if game.tile >= maze.power_tiles:
        game.score += maze.pellet_points
        return maze.pellet_ticks  # type: ignore[no-any-return]
    game.score += maze.power_points
    _frighten_ghosts(maze, board, game)
    return maze.power_ticks  # type: ignore[no-any-return]


@inline
def _eat_fruit(board: Record, game: Record) -> None:
    game.score += board.fruit_points
    game.fruit = 0


@inline
def _advance_timers(maze: Record, board: Record, game: Record, ticks: int) -> None:
    """Advance the fruit's timer, and either the frightened timers or the phase schedule."""
    if game.fruit:
        game.fruit = max(game.fruit - ticks, 0)
        if 0 < game.fruit <= maze.fruit_spread:
            expire_fruit(maze, game)
    if game.blue:
        game.blue = max(game.blue - ticks, 0)
        for index in range(maze.ghosts):
            game.ghosts[index].scared = min(max(game.ghosts[index].scared - ticks, 0), game.blue)
    elif game.phase < PHASE_COUNT - 1:
        game.phase_left -= ticks
        while game.phase_left <= 0:
            game.phase += 1
            game.phase_left += board.phase_ticks[game.phase]
            _request_reversals(maze, game)


@inline
def _start_revival(maze: Record, ghost: Record) -> None:
    ghost.mode = WAITING
    ghost.progress = 0
    ghost.rest = maze.revive_ticks


@noinline
def _resolve_collision(maze: Record, game: Record, index: int) -> bool:
    """Resolve Pac-Man's collision with ghost `index`, and return whether Pac-Man is caught."""
    ghost = game.ghosts[index]
    if ghost.mode == EYES:
        return False
    if not ghost.scared:
        return True
    game.score += maze.ghost_points << min(game.chain, _MAX_CHAIN_DOUBLINGS)
    game.chain += 1
    ghost.mode = EYES
    ghost.scared = 0
    ghost.reverse = 0
    ghost.rest = maze.rest_ticks
    ghost.plan = maze.tiles[ghost.tile].direction_to_home[index]
    if not maze.eyes:
        ghost.tile = maze.ghost_configs[index].home_tile
        ghost.heading = STOP
        ghost.plan = STOP
        _start_revival(maze, ghost)
    return False


@noinline
def _plan_house_route(maze: Record, game: Record, index: int) -> None:
    """Steer an eaten ghost to its home tile, or a released ghost out of the house."""
    ghost = game.ghosts[index]
    tile = maze.tiles[ghost.tile]
    if ghost.mode == EYES:
        ghost.plan = tile.direction_to_home[index]
        if ghost.plan == STOP and not ghost.rest:
            _start_revival(maze, ghost)
    elif tile.direction_to_exit != STOP:
        ghost.plan = tile.direction_to_exit
    else:
        side = RIGHT if ghost.reverse else LEFT
        ghost.plan = side if tile.exits >> side & 1 else MASK_DIRECTIONS[tile.exits, 0]
        ghost.mode = ROAMING
        ghost.reverse = 0
        if maze.trip_moves:
            start_patrol(maze, game, index)


@inline
def _plan_direction(maze: Record, game: Record, index: int) -> None:
    """Set the direction in which ghost `index` will leave the tile that it has just entered."""
    ghost = game.ghosts[index]
    tile = maze.tiles[ghost.tile]
    choices = tile.forward_mask[ghost.heading] if ghost.scared else tile.allowed_mask[ghost.heading]
    if game.trips[index] and not ghost.scared:
        advance_patrol(maze, game, index)
    if ghost.mode != ROAMING:
        _plan_house_route(maze, game, index)
    elif ghost.reverse and ghost.heading != STOP:
        ghost.plan = ghost.heading ^ REVERSE_BIT
        ghost.reverse = 0
    elif choices & (choices - 1) or (maze.u_turns and choices):  # at least two options
        ghost.plan = choose_direction(maze, game, index, to_int64(choices))
    else:
        ghost.plan = MASK_DIRECTIONS[choices, 0]


@inline
def _move_ghost(
    maze: Record, board: Record, game: Record, index: int, ticks: int, elroy_stage: int
) -> bool:
    """Advance ghost `index` by `ticks`, and return whether it catches Pac-Man."""
    ghost = game.ghosts[index]
    if ghost.mode != ROAMING:
        ghost.rest = max(ghost.rest - ticks, 0)
        if ghost.plan == STOP and ghost.mode != WAITING:
            _plan_house_route(maze, game, index)
        if ghost.plan == STOP:
            return bool(ghost.tile == game.tile) and _resolve_collision(maze, game, index)
    is_frightened = np.uint8(ghost.scared != 0)
    in_tunnel = maze.tiles[ghost.tile].tunnel
    speed = board.speeds[np.uint8(elroy_stage), index, ghost.mode, is_frightened, in_tunnel]
    ghost.progress += ticks * speed
    while ghost.progress >= TILE_PROGRESS:
        ghost.progress -= TILE_PROGRESS
        tile = maze.tiles[ghost.tile]
        direction = ghost.plan
        next_direction = tile.forced_direction[direction]
        ghost.tile = tile.next[direction]
        ghost.heading = direction
        ghost.plan = next_direction
        # In a corridor, the forced direction is final. One branch tests for the four exceptions:
        # a decision point, a mode other than ROAMING, a pending U-turn, and a patrol.
        if ghost.plan & DECISION_POINT | ghost.mode | ghost.reverse | game.trips[index]:
            _plan_direction(maze, game, index)
        if ghost.tile == game.tile and _resolve_collision(maze, game, index):
            return True
    return False


@inline
def _is_in_catch_distance(
    maze: Record, game: Record, tile: int, direction: int, progress: int
) -> bool:
    """Return whether an actor's Manhattan distance to Pac-Man is below `maze.catch_distance`.

    The actor has advanced by `progress` from `tile` in `direction`.
    """
    pacman = maze.tiles[game.tile]
    actor = maze.tiles[tile]
    vertical = abs((actor.row - pacman.row) * TILE_PROGRESS + ROW_STEP[direction] * progress)
    horizontal = abs(
        (actor.column - pacman.column) * TILE_PROGRESS + COLUMN_STEP[direction] * progress
    )
    if maze.wraps:
        vertical = min(vertical, maze.rows * TILE_PROGRESS - vertical)
        horizontal = min(horizontal, maze.columns * TILE_PROGRESS - horizontal)
    return bool(vertical + horizontal < maze.catch_distance)


@noinline
def _resolve_near_collisions(maze: Record, board: Record, game: Record, ticks: int) -> bool:
    """Move the fruit, and resolve collisions within the catch distance.

    Return whether Pac-Man is caught.
    """
    if game.fruit:
        if maze.fruit_speed:
            move_fruit(maze, game, ticks)
        fruit_tile = get_fruit_tile_in_kernel(maze, game)
        fruit_direction = get_fruit_direction(game)
        if fruit_tile == game.tile or _is_in_catch_distance(
            maze, game, fruit_tile, fruit_direction, game.fruit_progress
        ):
            _eat_fruit(board, game)
    is_caught = False
    for index in range(maze.ghosts):
        ghost = game.ghosts[index]
        if _is_in_catch_distance(maze, game, ghost.tile, ghost.plan, ghost.progress):
            is_caught |= _resolve_collision(maze, game, index)
    return is_caught


@inline
def _advance_ghosts(
    maze: Record, board: Record, game: Record, ticks: int, ate_pellet: bool
) -> bool:
    """Advance the release queue, timers and ghosts, and return whether Pac-Man is caught."""
    is_caught = False
    waiting_mask = 0
    ghost_count = maze.ghosts
    index = 0
    while index < ghost_count:  # with calls in its body, a `for` loop compiles to slower code
        waiting_mask |= (game.ghosts[index].mode == WAITING) << index
        if game.ghosts[index].tile == game.tile:
            is_caught |= _resolve_collision(maze, game, index)
        index += 1
    if waiting_mask and (ate_pellet or can_release_ghost(maze, board, game, waiting_mask)):
        update_release_queue(maze, board, game, ate_pellet)
    if maze.trip_ticks:
        start_random_patrols(maze, game, ticks)
    _advance_timers(maze, board, game, ticks)
    elroy_stage = get_elroy_stage(board, game)
    index = 0
    while index < ghost_count and not is_caught:
        is_caught = _move_ghost(maze, board, game, index, ticks, elroy_stage)
        index += 1
    if (maze.catch_distance | maze.fruit_speed) and not is_caught:
        is_caught = _resolve_near_collisions(maze, board, game, ticks)
    return is_caught


@noinline
def _lose_life(maze: Record, game: Record) -> None:
    game.lives -= 1
    game.deaths += 1
    game.score += maze.death_points
    if game.lives == 0:
        game.ending = LOST
        return
    game.left_from = game.tile
    reset_actors(maze, game)
    game.shared_dots = 0
    game.elroy_off = maze.ghosts > CLYDE


@noinline
def _clear_board(maze: Record, game: Record, pellets: Flags) -> None:
    game.cleared += 1
    game.score += maze.clear_points
    if game.board >= maze.last_board:
        game.ending = WON
        return
    game.left_from = game.tile
    game.board += 1
    reset_board(maze, game, pellets)


@inline
def step_arcade(maze: Record, game: Record, pellets: Flags, action: int) -> None:
    """Play one move of a real-time game."""
    board = get_board_config(maze, game)
    game.score += maze.move_points
    ticks = _move_pacman(maze, board, game, action)
    ate_pellet = game.tile < maze.pellet_tiles and pellets[game.tile] != 0
    if ate_pellet:
        ticks += _eat_pellet(maze, board, game, pellets)
    if game.fruit and game.tile == get_fruit_tile_in_kernel(maze, game):
        _eat_fruit(board, game)
    game.duration = ticks
    game.idle = 0 if ate_pellet else min(game.idle + ticks, board.idle_ticks)

    is_caught = False
    if game.pellets:
        is_caught = _advance_ghosts(maze, board, game, ticks, ate_pellet)

    # The extra life is awarded only once, although a score may fall and rise again.
    if game.score >= maze.extra_life and game.lives + game.deaths == maze.lives:
        game.lives += 1
    if is_caught:
        _lose_life(maze, game)
    elif game.pellets == 0:
        _clear_board(maze, game, pellets)
