"""The step function that training, evaluation, the viewer and Gymnasium all call."""

from pacnet.engine.arcade import step_arcade
from pacnet.engine.berkeley import step_berkeley
from pacnet.engine.state import PLAYING, STALLED, TIMED_OUT, Flags, Record
from pacnet.kernels.jit import inline, noinline, to_int64


def _step_game(maze: Record, game: Record, pellets: Flags, action: int) -> None:
    game.moves += 1
    game.hunger += 1
    game.left_from = -1
    if maze.turns:
        step_berkeley(maze, game, pellets, action)
    else:
        step_arcade(maze, game, pellets, action)
    if game.hunger >= maze.stall_moves and game.ending == PLAYING:
        game.ending = STALLED
    if maze.time_limit:
        game.clock = min(game.clock + game.duration, maze.time_limit)
        if game.clock == maze.time_limit and game.ending == PLAYING:
            game.ending = TIMED_OUT


#: `step_game` for a loop that does little else, where a function call would add 5% to the time.
step_game_inline = inline(_step_game)
_step_game_noinline = noinline(_step_game)


@inline
def step_game(maze: Record, game: Record, pellets: Flags, action: int) -> None:
    """Play one move of a game that has not ended, updating `game` and `pellets` in place."""
    # Without the slice and the cast, the step would compile again for each caller's types.
    _step_game_noinline(maze, game, pellets[:], to_int64(action))
