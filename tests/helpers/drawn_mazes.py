"""Games on mazes that tests draw as text, with methods to set up and play them."""

import numpy as np

from pacnet.engine.batch import StateBatch
from pacnet.engine.level import load_level, parse_level
from pacnet.engine.maze import compile_maze
from pacnet.engine.rules import PHASE_COUNT, Rules
from pacnet.engine.state import FRAME_TICKS, ROAMING, SECOND_TICKS, STOP, TILE_PROGRESS

ACTION_LETTERS = "ULDR."  # in the order of `Action`
DIRECTION_OFFSETS = [(-1, 0), (0, -1), (1, 0), (0, 1)]  # (row, column), in the same order
_MAX_WAIT_MOVES = 12_000

UNUSUAL_MAZES = {
    "dead ends": "#########\n#.#.#o#.#\n#P.....G#\n#.#.#.#2#\n#########",
    "open room": "#######\n#P....#\n#..o..#\n#...GG#\n#######",
    "no walls": "P...\n.o..\n..G.",
    "no ghosts": "#####\n#P.o#\n#####",
    "walled-in ghosts": "########\n#P.o#G##\n#..###2#\n########",
    "no junction": "#####\n#P.o#\n#.#.#\n#..G#\n#####",
    "long corridor": "#.Po" + " " * 300 + ".G#",
    "one row": "P.o...G.",
    "one column": "\n".join("P.o...G."),
    "two tiles": "P.",
    "beside a door": "######\n#.Po.#\n##-###\n#1234#\n######",
    "two doors": "#########\n#P-1 2-o#\n#.#####.#\n#.......#\n#########",
    "narrow house": "#######\n#P.o..#\n#.#-#.#\n#.# #.#\n#.#G#.#\n#.###.#\n#.....#",
    "nine ghosts": "#############\n#Po.........#\n#o.GGGGGGGGG#\n#############",
    "5,000 tiles": "\n".join(["Po" + "." * 98, *["." * 100] * 48, "1234" + "." * 96]),
}


def build_maze(drawing, name="arcade", **changes):
    """Compile `drawing`, or the built-in level of that name, under the rule set `name`."""
    level = load_level(drawing) if drawing.isalnum() else parse_level(drawing)
    return compile_maze(level, Rules.from_rule_set(name, **changes))


def sample_legal_actions(games, rng):
    """Return a uniformly random open direction for each game."""
    return (rng.random((len(games), 4)) * games.get_legal_mask()).argmax(axis=1)


def play_random_games(maze, game_count, moves):
    """Return `game_count` games after `moves` random moves."""
    games = StateBatch.start_games(maze, range(game_count))
    rng = np.random.default_rng(0)
    for _ in range(moves):
        games.step(sample_legal_actions(games, rng))
    return games


class DrawnGame:
    """One game. Unless `changes` say otherwise, it has no ghost randomness and no stall limit."""

    def __init__(self, drawing, name="arcade", board=1, rng_key=0, **changes):
        self.maze = build_maze(drawing, name, **{"randomness": 0, "stall_moves": 0} | changes)
        self.games = StateBatch.start_games(self.maze, [rng_key], board)
        self.state = self.games.states[0]
        self.ghosts = self.games.states.view(np.recarray).ghosts[0]
        self.ticks = 0

    @property
    def seconds(self):
        return self.ticks / SECOND_TICKS

    @property
    def frames(self):
        """The duration of the last move, in frames."""
        return self.state.duration / FRAME_TICKS

    def get_position(self, ghost=None):
        """Return the position of the ghost with index `ghost`, or by default of Pac-Man."""
        actor = self.state if ghost is None else self.ghosts[ghost]
        return tuple(self.maze.positions[actor.tile].tolist())

    def play(self, moves):
        """Play the action for each letter of `moves`, and return this game."""
        for letter in moves:
            self.games.step([ACTION_LETTERS.index(letter)])
            self.ticks += int(self.state.duration)
        return self

    def play_until(self, predicate, move="."):
        """Repeat `move` until `predicate()` is true, and return the elapsed game seconds."""
        start = self.seconds
        for _ in range(_MAX_WAIT_MOVES):
            if predicate():
                return self.seconds - start
            self.play(move)
        raise AssertionError(f"predicate is still false after {_MAX_WAIT_MOVES} moves")

    def place_pacman(self, position, heading):
        self.state.tile = self.maze.index[position]
        self.state.heading = ACTION_LETTERS.index(heading)

    def place_ghost(self, index, position, heading="."):
        """Put a roaming ghost on `position`, which it entered and will leave with `heading`."""
        ghost = self.ghosts[index]
        ghost.tile = self.maze.index[position]
        ghost.heading = ACTION_LETTERS.index(heading)
        ghost.plan = STOP if self.maze.record.turns else ghost.heading
        ghost.mode = ROAMING
        ghost.progress = 0
        ghost.reverse = 0

    def get_ghost_choice(self, index, position, heading):
        """Return the direction that a ghost chooses on the tile after `position`, as a letter."""
        self.place_ghost(index, position, heading)
        self.ghosts[index].progress = TILE_PROGRESS // 2
        return ACTION_LETTERS[self.play(".").ghosts[index].plan]

    def skip_to_chase(self):
        """Skip to the last phase of the schedule, the endless chase."""
        self.state.phase = PHASE_COUNT - 1
        return self
