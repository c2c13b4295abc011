"""Two Pac-Man implementations that share no code with pacnet, to serve as external games."""

import random
from collections import deque
from dataclasses import dataclass
from functools import cache

OFFSETS = {"up": (-1, 0), "left": (0, -1), "down": (1, 0), "right": (0, 1)}
OPPOSITE = {"up": "down", "down": "up", "left": "right", "right": "left", None: None}
MAX_MOVES = 1500
MAZE_TEXT = """\
###################
#o.......#.......o#
#.##.###.#.###.##.#
#.................#
#.##.#.#####.#.##.#
#....#..G G..#....#
####.###.#.###.####
 .......G G....... 
####.#.#####.#.####
#........#........#
#.##.###.#.###.##.#
#o.#.....P.....#.o#
##.#.#.#####.#.#.##
#....#...#...#....#
#.######.#.######.#
#.................#
###################
"""  # noqa: W291
ROWS = MAZE_TEXT.splitlines()


def find_positions(symbols):
    return [
        (row, column)
        for row, line in enumerate(ROWS)
        for column, symbol in enumerate(line)
        if symbol in symbols
    ]


def get_symbol(position):
    return ROWS[int(position[0])][int(position[1])]


def shift_position(position, direction, distance=1):
    """Return the position `distance` tiles away, wrapping around the borders."""
    row = position[0] + distance * OFFSETS[direction][0]
    column = position[1] + distance * OFFSETS[direction][1]
    return round(row % len(ROWS), 6), round(column % len(ROWS[0]), 6)


def list_open_directions(tile):
    return [
        direction for direction in OFFSETS if get_symbol(shift_position(tile, direction)) != "#"
    ]


def is_tile_center(position):
    return position[0] % 1 == 0 and position[1] % 1 == 0


@cache
def compute_path_distances(origin):
    distances = {origin: 0}
    queue = deque([origin])
    while queue:
        tile = queue.popleft()
        for direction in list_open_directions(tile):
            neighbor = shift_position(tile, direction)
            if neighbor not in distances:
                distances[neighbor] = distances[tile] + 1
                queue.append(neighbor)
    return distances


def compute_manhattan_distance(first, second):
    return abs(first[0] - second[0]) + abs(first[1] - second[1])


def advance_position(position, direction, distance):
    """Move by `distance`, but not past a tile's center. Return the position and the remainder."""
    row_offset, column_offset = OFFSETS[direction]
    tile_fraction = (position[0] * row_offset + position[1] * column_offset) % 1
    step = min(distance, 1 - tile_fraction)
    return shift_position(position, direction, step), round(distance - step, 6)


@dataclass
class CloneGhost:
    position: tuple
    home: tuple
    direction: str | None = None
    frightened_moves: float = 0


class Clone:
    """One life on one board.

    Args:
        seed: Seeds the ghosts' choices.
        chase_probability: How often a ghost takes the direction that is nearest to Pac-Man.
        metric: The distance for that choice: "path" or "manhattan".
        allows_u_turns: Whether ghosts may reverse.
        frightened_moves: The duration of a power pellet.
    """

    ticks_per_tile = 1

    def __init__(
        self, seed, chase_probability=0.0, metric="path", allows_u_turns=False, frightened_moves=30
    ):
        self.rng = random.Random(seed)
        self.chase_probability = chase_probability
        self.metric = metric
        self.allows_u_turns = allows_u_turns
        self.frightened_moves = frightened_moves
        self.pellets = set(find_positions(".o"))
        self.pacman = find_positions("P")[0]
        self.ghosts = [CloneGhost(start, home=start) for start in find_positions("G")]
        self.is_dead = False
        self.tick_count = 0

    @property
    def is_won(self):
        return not self.pellets

    @property
    def is_over(self):
        return self.is_won or self.is_dead or self.tick_count > MAX_MOVES * self.ticks_per_tile

    def get_observation(self):
        """Return the arguments of `Pilot.act`, without headings."""
        ghosts = [
            {"position": ghost.position, "scared_moves": ghost.frightened_moves}
            for ghost in self.ghosts
        ]
        return {"pacman": self.pacman, "ghosts": ghosts, "pellets": sorted(self.pellets)}

    def measure_distance_to_pacman(self, tile):
        pacman_tile = (round(self.pacman[0]) % len(ROWS), round(self.pacman[1]) % len(ROWS[0]))
        if self.metric == "path":
            return compute_path_distances(pacman_tile)[tile]
        return compute_manhattan_distance(tile, pacman_tile)

    def choose_ghost_direction(self, ghost):
        directions = list_open_directions(ghost.position)
        reverse = OPPOSITE[ghost.direction]
        if not self.allows_u_turns and reverse in directions and len(directions) > 1:
            directions.remove(reverse)
        self.rng.shuffle(directions)
        if ghost.frightened_moves or self.rng.random() >= self.chase_probability:
            return directions[0]
        return min(
            directions,
            key=lambda direction: self.measure_distance_to_pacman(
                shift_position(ghost.position, direction)
            ),
        )

    def eat_pellet(self):
        if self.pacman in self.pellets:
            self.pellets.remove(self.pacman)
            if get_symbol(self.pacman) == "o":
                for ghost in self.ghosts:
                    ghost.frightened_moves = self.frightened_moves

    def resolve_collisions(self, catch_distance):
        for ghost in self.ghosts:
            if compute_manhattan_distance(ghost.position, self.pacman) > catch_distance:
                continue
            if ghost.frightened_moves:
                ghost.position = ghost.home
                ghost.direction = None
                ghost.frightened_moves = 0
            else:
                self.is_dead = True


class TileClone(Clone):
    """A turn-based game. Ghosts skip every `skip_period`th turn, or every second if frightened."""

    def __init__(self, seed, skip_period=0, **options):
        super().__init__(seed, **options)
        self.skip_period = skip_period

    def step(self, direction):
        self.tick_count += 1
        if direction in list_open_directions(self.pacman) and not self.is_dead:
            self.pacman = shift_position(self.pacman, direction)
            self.eat_pellet()
            self.resolve_collisions(catch_distance=0)
        for ghost in self.ghosts:
            skip_period = 2 if ghost.frightened_moves else self.skip_period
            if not skip_period or self.tick_count % skip_period:
                ghost.direction = self.choose_ghost_direction(ghost)
                ghost.position = shift_position(ghost.position, ghost.direction)
            ghost.frightened_moves = max(ghost.frightened_moves - 1, 0)
        self.resolve_collisions(catch_distance=0)


class PixelClone(Clone):
    """A frame-based game, whose actors move between tiles.

    Args:
        speed: Pac-Man's tiles per frame.
        ghost_speed: A dangerous ghost's speed, as a fraction of Pac-Man's.
        buffers_turns: Whether an early turn waits for the tile's center, or else stops Pac-Man.
    """

    def __init__(self, seed, speed=0.125, ghost_speed=0.9, buffers_turns=True, **options):
        super().__init__(seed, **options)
        self.speed = speed
        self.ghost_speed = ghost_speed
        self.buffers_turns = buffers_turns
        self.ticks_per_tile = 1 / speed
        self.direction = None

    def step(self, direction):
        self.tick_count += 1
        self.move_pacman(direction)
        for ghost in self.ghosts:
            self.move_ghost(ghost)
        self.resolve_collisions(catch_distance=0.6)

    def move_pacman(self, requested_direction):
        distance = self.speed
        while distance:
            if is_tile_center(self.pacman):
                open_directions = list_open_directions(self.pacman)
                if requested_direction in open_directions:
                    self.direction = requested_direction
                if self.direction not in open_directions:
                    break
            elif requested_direction == OPPOSITE[self.direction]:
                self.direction = requested_direction
            elif requested_direction != self.direction and not self.buffers_turns:
                break
            self.pacman, distance = advance_position(self.pacman, self.direction, distance)
            self.eat_pellet()

    def move_ghost(self, ghost):
        distance = self.speed * (0.5 if ghost.frightened_moves else self.ghost_speed)
        while distance:
            if is_tile_center(ghost.position):
                ghost.direction = self.choose_ghost_direction(ghost)
            ghost.position, distance = advance_position(ghost.position, ghost.direction, distance)
        ghost.frightened_moves = max(ghost.frightened_moves - self.speed, 0)


def play_clone(pilot, game, recorder=None):
    """Let `pilot` play `game` to its end, and return the game."""
    pilot.reset()
    while not game.is_over:
        direction = pilot.act(**game.get_observation()).name.lower()
        if recorder:
            recorder.add(direction, **game.get_observation())
        game.step(direction)
    return game
