"""Ghost steering: targets, and the choice of a direction at a junction."""

from pacnet.engine.corner_patrol import CORNER_COUNT
from pacnet.engine.ghost_decision import (
    DIRECTION_BITS,
    DIRECTION_FIELD,
    NO_U_TURN,
    pack_ghost_decision,
    rotate_until_open,
)
from pacnet.engine.maze_dtypes import (
    CHASE_POLICY,
    FLEE_POLICY,
    LINE,
    MASK_DIRECTIONS,
    PATH,
    PROBABILITY_SCALE,
    RANDOM_POLICY,
    ROTATE_POLICY,
)
from pacnet.engine.rng import draw_ghost_bits, sample_direction
from pacnet.engine.state import (
    BLINKY,
    CLYDE,
    COLUMN_STEP,
    INKY,
    MAX_DECISIONS,
    PINKY,
    REVERSE_BIT,
    ROW_STEP,
    UP,
    Record,
)
from pacnet.kernels.addresses import load_int16
from pacnet.kernels.jit import inline, noinline, to_int64

_PINKY_LEAD_TILES = 4
_INKY_LEAD_TILES = 2
_CLYDE_RETREAT_DISTANCE_SQUARED = 64
_PROBABILITY_MASK = PROBABILITY_SCALE - 1  # selects the random bits to compare with a probability


@inline
def get_board_config(maze: Record, game: Record) -> Record:
    """Return the `BOARD` record that applies on the game's current board."""
    return maze.boards[min(game.board, maze.last_board_row)]


@inline
def get_elroy_stage(board: Record, game: Record) -> int:
    """Return Blinky's Elroy stage, from 0 to 2. It rises as the pellets run out."""
    reached_first = game.pellets <= board.elroy_dots
    reached_second = 2 * game.pellets <= board.elroy_dots
    stage = to_int64(reached_first) + to_int64(reached_second)
    return 0 if game.elroy_off else stage


@inline
def _is_scattering(maze: Record, game: Record, index: int) -> bool:
    is_chase_phase = game.phase & 1
    if is_chase_phase or not maze.ghost_configs[index].scatters:
        return False
    return not (index == BLINKY and get_elroy_stage(get_board_config(maze, game), game))


@inline
def get_target(maze: Record, game: Record, index: int) -> tuple[int, int]:
    """Return the row and column that the roaming ghost `index` targets."""
    config = maze.ghost_configs[index]
    targeting_mode = config.targeting_mode
    # Numba requires one type for all results, hence the casts.
    scatter_target = to_int64(config.scatter_target[0]), to_int64(config.scatter_target[1])
    if 0 < game.trips[index] <= CORNER_COUNT:
        corner = maze.tiles[maze.corner_tiles[game.trips[index] - 1]]
        return to_int64(corner.row), to_int64(corner.column)
    if _is_scattering(maze, game, index):
        return scatter_target
    row = to_int64(maze.tiles[game.tile].row)
    column = to_int64(maze.tiles[game.tile].column)
    row_step = ROW_STEP[game.heading]
    # The arcade's overflow bug: when Pac-Man faces up, "ahead" is also as far to the left.
    column_step = COLUMN_STEP[game.heading] - to_int64(game.heading == UP)
    if targeting_mode == PINKY:
        return row + _PINKY_LEAD_TILES * row_step, column + _PINKY_LEAD_TILES * column_step
    if targeting_mode == INKY:
        # Blinky's position, reflected through a point ahead of Pac-Man.
        blinky_tile = maze.tiles[game.ghosts[BLINKY].tile]
        pivot_row = row + _INKY_LEAD_TILES * row_step
        pivot_column = column + _INKY_LEAD_TILES * column_step
        return 2 * pivot_row - blinky_tile.row, 2 * pivot_column - blinky_tile.column
    if targeting_mode == CLYDE:
        ghost_tile = maze.tiles[game.ghosts[index].tile]
        row_offset = ghost_tile.row - row
        column_offset = ghost_tile.column - column
        distance_squared = row_offset * row_offset + column_offset * column_offset
        if distance_squared < _CLYDE_RETREAT_DISTANCE_SQUARED:
            return scatter_target
    return row, column


@inline
def choose_toward_target(tile: Record, choices: int, row: int, column: int) -> int:
    """Return the direction of `choices` that minimizes the Euclidean distance to a target.

    Ties go to the lowest direction.
    """
    row_offset = row - tile.row
    column_offset = column - tile.column
    # A branch-free minimum over the tuples (is closed, cost, direction), packed into integers.
    best_key = 1 << 40
    for direction in range(4):
        # Of the squared distance after the step, only this term depends on the direction.
        cost = -(row_offset * ROW_STEP[direction] + column_offset * COLUMN_STEP[direction])
        closed_penalty = (~choices >> direction & 1) << 32
        best_key = min(best_key, closed_penalty + (cost << DIRECTION_BITS) + direction)
    return best_key & DIRECTION_FIELD


@inline
def _find_best_directions(
    maze: Record, tile: Record, pacman_tile: int, choices: int, by_path: bool, sign: int
) -> int:
    """Return the mask of the `choices` that minimize `sign` times the distance to Pac-Man.

    The distance is the shortest path's length if `by_path`, and otherwise the Manhattan distance.
    """
    best_cost = 1 << 30
    best_mask = 0
    pacman = maze.tiles[pacman_tile]
    for direction in range(4):
        if choices >> direction & 1:
            distance = abs(tile.row + ROW_STEP[direction] - pacman.row)
            distance += abs(tile.column + COLUMN_STEP[direction] - pacman.column)
            if by_path:
                table_index = pacman_tile * maze.distance_width + tile.next[direction]
                distance = load_int16(maze.distances, to_int64(table_index))
            if sign * distance < best_cost:
                best_cost = sign * distance
                best_mask = 0
            if sign * distance == best_cost:
                best_mask |= 1 << direction
    return best_mask


@inline
def find_manhattan_directions(maze: Record, tile: Record, pacman_tile: int, choices: int) -> int:
    """Return the mask of the `choices` that minimize the Manhattan distance to Pac-Man."""
    return _find_best_directions(maze, tile, pacman_tile, choices, False, 1)


@noinline
def _find_preferred_directions(
    maze: Record, game: Record, index: int, choices: int, policy: int
) -> int:
    """Return the preferred mask of a ghost that flees, or that targets by MANHATTAN or PATH."""
    tile = maze.tiles[game.ghosts[index].tile]
    targeting_mode = maze.ghost_configs[index].targeting_mode
    if policy == CHASE_POLICY and (game.trips[index] or _is_scattering(maze, game, index)):
        row, column = get_target(maze, game, index)
    elif targeting_mode > LINE:
        sign = -1 if policy == FLEE_POLICY else 1
        return _find_best_directions(maze, tile, game.tile, choices, targeting_mode == PATH, sign)
    else:
        # The ghost flees towards Pac-Man's position, reflected through its own.
        pacman = maze.tiles[game.tile]
        row = 2 * tile.row - pacman.row
        column = 2 * tile.column - pacman.column
    return 1 << choose_toward_target(tile, choices, row, column)


@inline
def _get_policy(config: Record, game: Record, index: int) -> int:
    if game.ghosts[index].scared:
        return to_int64(config.frightened_policy)
    return RANDOM_POLICY if game.trips[index] > CORNER_COUNT else CHASE_POLICY


@inline
def _log_decision(game: Record, packed_decision: int, default_direction: int) -> int:
    """Append a decision to the log of a simulated state, and return the direction to take.

    That is `default_direction`, XORed with the decision's entry in `game.forced_decisions`.
    """
    log_index = game.decision_count
    if log_index >= MAX_DECISIONS:
        return default_direction
    game.decision_count += 1
    game.decision_log[log_index] = packed_decision
    override: int = game.forced_decisions >> DIRECTION_BITS * log_index & DIRECTION_FIELD
    return default_direction ^ override


@inline
def choose_direction(maze: Record, game: Record, index: int, choices: int) -> int:
    """Return the direction of ghost `index`: one of the mask `choices`, or a random U-turn.

    In a simulated state, the ghost logs the decision and takes its default direction, unless
    `game.forced_decisions` overrides it. The default of a randomly moving ghost is the worst case,
    the direction towards Pac-Man.
    """
    ghost = game.ghosts[index]
    config = maze.ghost_configs[index]
    tile = maze.tiles[ghost.tile]
    u_turn_mask = tile.exits & ~choices & 1 << (ghost.heading ^ REVERSE_BIT) if maze.u_turns else 0
    if (
        u_turn_mask
        and not game.deterministic
        and draw_ghost_bits(game, index) & _PROBABILITY_MASK < maze.u_turns
    ):
        return to_int64(MASK_DIRECTIONS[u_turn_mask, 0])

    bits = _PROBABILITY_MASK if game.deterministic else draw_ghost_bits(game, index)
    policy = _get_policy(config, game, index)
    if policy == ROTATE_POLICY:
        preferred_mask = 0
        direction = rotate_until_open(bits & DIRECTION_FIELD, choices)
    elif not game.deterministic and (
        bits & _PROBABILITY_MASK < config.random_move_probability or policy == RANDOM_POLICY
    ):
        return sample_direction(choices, bits)
    elif policy == CHASE_POLICY and config.targeting_mode <= LINE:
        row, column = get_target(maze, game, index)
        direction = choose_toward_target(tile, choices, row, column)
        preferred_mask = 1 << direction
    elif policy == RANDOM_POLICY:
        pacman = maze.tiles[game.tile]
        preferred_mask = choices
        direction = choose_toward_target(tile, choices, pacman.row, pacman.column)
    else:
        preferred_mask = _find_preferred_directions(maze, game, index, choices, policy)
        direction = sample_direction(preferred_mask, bits)
    if not game.deterministic:
        return direction

    u_turn_direction = ghost.heading ^ REVERSE_BIT if u_turn_mask else NO_U_TURN
    packed_decision = pack_ghost_decision(
        choices | u_turn_mask, direction, preferred_mask, index, u_turn_direction
    )
    return _log_decision(game, packed_decision, direction)
