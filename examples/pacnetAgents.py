"""A pacnet agent for Berkeley's CS188 Pac-Man. Copy this file next to `pacman.py`, and run:

    python pacman.py -p PacnetAgent -l mediumClassic -n 100 -q
    python pacman.py -p PacnetAgent -a agent=mine.npz,lookahead -g DirectionalGhost

Berkeley's loader looks only in files whose names end in `gents.py`.
"""

import dataclasses
import sys

from game import Agent

try:
    import pacnet
except ImportError as error:  # Berkeley's loader would discard it, and report an unknown agent
    IMPORT_ERROR = error
else:
    IMPORT_ERROR = None

DIRECTION_NAMES = ["North", "West", "South", "East", "Stop"]  # in the order of pacnet.Action
WARM_UP_LEVEL = "#######\n#P....#\n#.#.#.#\n#..G..#\n#######"


class PacnetAgent(Agent):
    """Plays with a pacnet agent. Berkeley's game calls `registerInitialState` and `getAction`.

    Args:
        agent: The agent's path or name.
        lookahead: Whether to search deeper for risks. The command line passes it as text.
    """

    def __init__(self, agent="pretrained", lookahead=False):
        if IMPORT_ERROR:
            sys.exit(f"PacnetAgent cannot import pacnet in {sys.executable}: {IMPORT_ERROR}")
        self.index = 0  # Pac-Man's index among Berkeley's agents
        self.agent = pacnet.load_agent(agent)
        if not self.agent.arena.rules.turns:
            berkeley_arena = self.agent.arena.changed(rules="berkeley")
            self.agent = dataclasses.replace(self.agent, arena=berkeley_arena)
        self.lookahead = str(lookahead).lower() not in ("0", "false")
        self.level = None
        self.pilot = None
        self.height = 0
        self.compile_kernels()

    def compile_kernels(self):
        """Play two moves past a junction, since Berkeley times every call but the constructor."""
        level = pacnet.parse_level(WARM_UP_LEVEL)
        pilot = pacnet.Pilot(self.agent, level, lookahead=self.lookahead)
        for step in range(2):
            ghost = {"position": (3, 3 + step), "heading": "right"}
            pilot.act(pacman=(1, 1 + step), ghosts=[ghost], pellets=[(1, 5)])

    def convert_position(self, position):
        """Convert Berkeley's (x, y) from the bottom left to (row, column) from the top left."""
        x, y = position
        return self.height - 1 - y, x

    def build_level(self, state):
        """Convert the layout of Berkeley's initial `state` to a pacnet level."""
        walls = state.getWalls()
        positions_by_symbol = {
            "%": walls.asList(),
            ".": state.getFood().asList(),
            "o": state.getCapsules(),
        }
        for ghost_number, position in enumerate(state.getGhostPositions(), 1):
            positions_by_symbol[str(ghost_number)] = [position]
        positions_by_symbol["P"] = [state.getPacmanPosition()]

        grid = [[" "] * walls.width for _ in range(walls.height)]
        for symbol, positions in positions_by_symbol.items():
            for row, column in map(self.convert_position, positions):
                grid[int(row)][int(column)] = symbol
        return pacnet.parse_level("\n".join("".join(row) for row in grid), "Berkeley's layout")

    def registerInitialState(self, state):
        self.height = state.getWalls().height
        level = self.build_level(state)
        if level != self.level:  # on the same maze, the pilot keeps the rules that it has inferred
            self.level = level
            self.pilot = pacnet.Pilot(self.agent, level, lookahead=self.lookahead)
        self.pilot.reset()

    def getAction(self, state):
        pacman = self.convert_position(state.getPacmanPosition())
        ghosts = [
            {
                "position": self.convert_position(ghost.getPosition()),  # fractional if frightened
                "heading": DIRECTION_NAMES.index(ghost.getDirection()),
                "scared_moves": ghost.scaredTimer,
            }
            for ghost in state.getGhostStates()
        ]
        pellets = map(self.convert_position, state.getFood().asList() + state.getCapsules())
        return DIRECTION_NAMES[self.pilot.act(pacman, ghosts, pellets)]
