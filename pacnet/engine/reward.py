"""The shaped reward that the learners maximize. Its coefficients are in `maze.prices`.

The score alone teaches an agent to hide, because the last pellets of a board are worth little and
are the most dangerous. Pellets therefore earn a bonus that grows as they run out, and each move
without a pellet costs more than the last. Two more terms approximate effects beyond the horizon of
a short rollout: pellets deep in a corridor are best eaten early, while the ghosts are least
dangerous, and power pellets are best saved.
"""

from pacnet.engine.end_tile import get_end_tile_in_kernel
from pacnet.engine.ghosts import get_board_config
from pacnet.engine.state import SECOND_TICKS, STALLED, Flags, Record
from pacnet.engine.step import step_game
from pacnet.kernels.jit import inline, noinline

# A power pellet's cost falls linearly once less than this fraction of the pellets remains.
_ENDGAME_FRACTION = 0.25
# A power pellet that lasts this long is worth eating at any time, and has no cost.
_FREE_POWER_TICKS = 7 * SECOND_TICKS


@noinline
def _compute_pellet_reward(maze: Record, game: Record, pellets: Flags, pellet_count: int) -> float:
    """Return the shaping terms for the pellet just eaten, which was one of `pellet_count`."""
    prices = maze.prices
    tile = get_end_tile_in_kernel(game)
    reward: float = prices.pellet + prices.last / pellet_count + prices.deep * maze.depths[tile]
    is_power_pellet = tile < maze.power_tiles
    power_usage = 1.0 if is_power_pellet else 0.0
    if not maze.turns:
        if is_power_pellet:
            earliness = min(pellet_count / (_ENDGAME_FRACTION * maze.pellets), 1.0)
            frightened_ticks = get_board_config(maze, game).frightened_time
            power_usage = earliness * max(1 - frightened_ticks / _FREE_POWER_TICKS, 0.0)
    elif game.cleared:
        # The win comes sooner or later, so rewarding it would only teach the agent to hurry.
        reward -= maze.clear_points
        # The power pellets that remain are forfeited, and cost as much as eaten ones.
        for power_tile in range(maze.power_tiles):
            power_usage += pellets[power_tile] != 0
    return reward - power_usage * prices.power  # type: ignore[no-any-return]


@inline
def step_with_reward(
    maze: Record, game: Record, pellets: Flags, action: int, death_cost: float
) -> float:
    """Play one move, and return its shaped reward, in which a death costs `death_cost`."""
    prices = maze.prices
    previous_score = game.score
    previous_deaths = game.deaths
    previous_pellet_count = game.pellets
    step_game(maze, game, pellets, action)
    reward: float = game.score - previous_score - death_cost * (game.deaths - previous_deaths)
    if game.hunger == 0:
        reward += _compute_pellet_reward(maze, game, pellets, previous_pellet_count)
    stall_fraction = min(game.hunger / maze.stall_normalizer, 1.0)
    reward -= prices.hunger * stall_fraction * stall_fraction
    if game.ending == STALLED:
        reward -= prices.stall
    return reward  # type: ignore[no-any-return]
