"""A stand-in for the methods of Berkeley's `GameState` that `examples/pacnetAgents.py` calls."""

from pathlib import Path
from types import SimpleNamespace

from pacnet.engine.state import TILE_PROGRESS

EXAMPLE_PATH = Path(__file__).parents[2] / "examples" / "pacnetAgents.py"
#: Berkeley's directions as (x, y) offsets, in the order of `pacnet.Action`.
OFFSETS = {"North": (0, 1), "West": (-1, 0), "South": (0, -1), "East": (1, 0), "Stop": (0, 0)}
DIRECTION_NAMES = list(OFFSETS)


def convert_to_berkeley_state(game):
    """Present `game` in (x, y) from the bottom left, with frightened ghosts between tiles."""
    level = game.batch.maze.level
    height, width = level.shape

    def convert_position(position):
        row, column = position
        return column, height - 1 - row

    def build_grid(positions):
        points = [convert_position(position) for position in positions]
        return SimpleNamespace(width=width, height=height, asList=lambda: points)

    def build_ghost_state(ghost, record):
        direction = DIRECTION_NAMES[ghost.heading]
        fraction = record.progress / TILE_PROGRESS
        x, y = convert_position(ghost.position)
        x_offset, y_offset = OFFSETS[direction]
        return SimpleNamespace(
            getPosition=lambda: (x + fraction * x_offset, y + fraction * y_offset),
            getDirection=lambda: direction,
            scaredTimer=record.scared,
        )

    def list_pellets(symbol):
        return [position for position in game.pellets if level.get_symbol(position) == symbol]

    ghosts = list(map(build_ghost_state, game.ghosts, game.batch.states[0].ghosts, strict=False))
    return SimpleNamespace(
        getWalls=lambda: build_grid(level.find_positions("#")),
        getFood=lambda: build_grid(list_pellets(".")),
        getCapsules=lambda: build_grid(list_pellets("O")).asList(),
        getPacmanPosition=lambda: convert_position(game.pacman),
        getGhostStates=lambda: ghosts,
        getGhostPositions=lambda: [ghost.getPosition() for ghost in ghosts],
    )
