"""The built-in sensors: their names, groups, descriptions, bounds and indices.

Each constant below is a sensor's index in the vector that kernels fill. Agents store names, not
indices. A released sensor whose meaning changes must get a new name.

In the descriptions, *proximity* is `inverse_distance`, and a ghost is *dangerous* if it can kill
Pac-Man by the time that it arrives.
"""

from typing import NamedTuple

from pacnet.kernels.jit import inline

# Each group is one bit of a mask. A kernel computes only the groups that a selection needs.
SITUATION = 1 << 0
PELLETS = 1 << 1
GHOSTS = 1 << 2
TERRITORY = 1 << 3
ODDS = 1 << 4  # the probability of capture, from a table
FORESIGHT = 1 << 5  # a simulation of the next corridor
ESCAPE = 1 << 6
RAID = 1 << 7  # a search for a safe route
SEARCH = 1 << 8  # the risk search
RAW = 1 << 9  # the cells of `planes.py`, which `SENSORS` does not list
SIMULATING_GROUPS = FORESIGHT | ESCAPE | RAID | SEARCH

GROUPS = {
    "situation": SITUATION,
    "pellets": PELLETS,
    "ghosts": GHOSTS,
    "territory": TERRITORY,
    "odds": ODDS,
    "foresight": FORESIGHT,
    "escape": ESCAPE,
    "raid": RAID,
    "search": SEARCH,
}


class Sensor(NamedTuple):
    """A built-in sensor. Its values are in `[low, high]` under any rules, on any level."""

    group: int
    description: str
    low: float
    high: float


#: The built-in sensors by name, in the order of their indices.
SENSORS: dict[str, Sensor] = {}


def _register_sensor(
    name: str, group: int, description: str, *, high: float = 1, signed: bool = False
) -> int:
    """Add a sensor, and return its index. Its lower bound is `-high` if `signed`, and else 0."""
    SENSORS[name] = Sensor(group, description, low=-high if signed else 0, high=high)
    return len(SENSORS) - 1


HUNGER = _register_sensor(
    "hunger", SITUATION, "moves since the last pellet, divided by half the stall limit", high=2
)
PELLETS_LEFT = _register_sensor(
    "pellets_left", SITUATION, "fraction of the board's pellets that remain"
)
BLUE_LEFT = _register_sensor(
    "blue_left", SITUATION, "how long the ghosts remain frightened; 1 is 40 moves", high=1.2
)
BLUE_LENGTH = _register_sensor(
    "blue_length", SITUATION, "duration of a power pellet on this board; 1 is 40 moves", high=1.2
)
GHOST_SPEED = _register_sensor(
    "ghost_speed", SITUATION, "how much faster than Pac-Man the ghosts are", high=0.5, signed=True
)
ELROY = _register_sensor("elroy", SITUATION, "Blinky's Elroy stage: 0, 0.5 or 1")
U_TURN = _register_sensor("u_turn", SITUATION, "how soon the ghosts' schedule reverses them")
CROWD = _register_sensor(
    "crowd", SITUATION, "mean proximity of the ghosts, counting only dangerous ones"
)
POWER_LEFT = _register_sensor("power_left", SITUATION, "fraction of the power pellets that remain")
REVERSE = _register_sensor("reverse", SITUATION, "1 if this direction reverses the heading")
CORNER = _register_sensor(
    "corner", SITUATION, "1 if this direction is perpendicular to the heading"
)

PELLET = _register_sensor("pellet", PELLETS, "1 if the next tile holds a pellet")
PELLET_NEAR = _register_sensor("pellet_near", PELLETS, "proximity of the nearest pellet")
PELLET_WAY = _register_sensor(
    "pellet_way", PELLETS, "1 towards the nearest pellet, -1 away", signed=True
)
HUNGRY_WAY = _register_sensor(
    "hungry_way", PELLETS, "`pellet_way` times `hunger`", high=2, signed=True
)
PELLETS_AROUND = _register_sensor("pellets_around", PELLETS, "density of pellets within 8 moves")
PELLETS_WAY = _register_sensor(
    "pellets_way",
    PELLETS,
    "fraction of the pellets that get nearer, minus the others",
    high=8,
    signed=True,
)
DEEP_WAY = _register_sensor(
    "deep_way", PELLETS, "`pellets_way`, weighted by distance from a junction", high=8, signed=True
)
DEEPEST_WAY = _register_sensor(
    "deepest_way",
    PELLETS,
    "towards the pellet farthest from a junction, or away",
    high=2,
    signed=True,
)
POWER = _register_sensor("power", PELLETS, "1 if the next tile holds a power pellet")
POWER_WAY = _register_sensor(
    "power_way", PELLETS, "proximity of a power pellet; negative when moving away", signed=True
)
AMBUSH = _register_sensor("ambush", PELLETS, "`power_way` times `crowd`", high=2, signed=True)
FEAST = _register_sensor(
    "feast", PELLETS, "`power_way` times the fraction of ghosts then catchable", high=2, signed=True
)
WASTE = _register_sensor(
    "waste", PELLETS, "`power` times `blue_length` times the fraction not catchable", high=1.2
)
FRUIT_WAY = _register_sensor(
    "fruit_way", PELLETS, "towards fruit that can be reached in time, or away", signed=True
)
FRUIT_DUE = _register_sensor(
    "fruit_due", PELLETS, "towards the fruit's tile when fruit is about to appear", signed=True
)

HUNTER_NEAR = _register_sensor("hunter_near", GHOSTS, "proximity of the nearest dangerous ghost")
HUNTER_FACING = _register_sensor(
    "hunter_facing", GHOSTS, "proximity of the nearest approaching dangerous ghost"
)
HUNTERS_WAY = _register_sensor(
    "hunters_way",
    GHOSTS,
    "towards all dangerous ghosts, weighted by proximity",
    high=8,
    signed=True,
)
PREY_NEAR = _register_sensor(
    "prey_near", GHOSTS, "proximity of the nearest catchable frightened ghost"
)
PREY_WAY = _register_sensor(
    "prey_way", GHOSTS, "1 towards the nearest catchable frightened ghost, -1 away", signed=True
)
PREYS_WAY = _register_sensor(
    "preys_way", GHOSTS, "towards all frightened ghosts, weighted by proximity", high=8, signed=True
)

ROOM = _register_sensor("room", TERRITORY, "junctions ahead that Pac-Man reaches before any ghost")
SURE_ROOM = _register_sensor(
    "sure_room", TERRITORY, "`room`, if Pac-Man cannot pass an approaching ghost"
)
LEAD = _register_sensor(
    "lead", TERRITORY, "Pac-Man's largest lead over the ghosts at a junction", signed=True
)

PERIL = _register_sensor(
    "peril", ODDS, "probability that two ghosts catch Pac-Man despite best play", high=4
)

AHEAD_DEATH = _register_sensor(
    "ahead_death", FORESIGHT, "1 if Pac-Man is caught before the next junction"
)
AHEAD_SOON = _register_sensor("ahead_soon", FORESIGHT, "how soon Pac-Man is caught in the corridor")
AHEAD_LENGTH = _register_sensor("ahead_length", FORESIGHT, "length of the corridor", high=1.5)
AHEAD_PELLETS = _register_sensor(
    "ahead_pellets", FORESIGHT, "pellets eaten per move in the corridor"
)
AHEAD_PRIZE = _register_sensor(
    "ahead_prize", FORESIGHT, "points from ghosts and fruit in the corridor"
)
AHEAD_POWER = _register_sensor(
    "ahead_power", FORESIGHT, "1 if Pac-Man eats a power pellet in the corridor"
)
AHEAD_CLEAR = _register_sensor(
    "ahead_clear", FORESIGHT, "1 if Pac-Man clears the board in the corridor"
)
AHEAD_EXITS = _register_sensor(
    "ahead_exits", FORESIGHT, "number of safe exits at the end of the corridor", high=1.34
)
AHEAD_ROOM = _register_sensor(
    "ahead_room", FORESIGHT, "`room` at the end of the corridor, for the best exit"
)
AHEAD_SURE_ROOM = _register_sensor(
    "ahead_sure_room", FORESIGHT, "`sure_room` at the end of the corridor, over all exits"
)
AHEAD_LEAD = _register_sensor(
    "ahead_lead", FORESIGHT, "`lead` at the end of the corridor", signed=True
)
AHEAD_HUNTER = _register_sensor(
    "ahead_hunter", FORESIGHT, "`hunter_near` at the end of the corridor"
)

TRAPPED = _register_sensor(
    "trapped", ESCAPE, "1 if the escape search finds no route to a safe junction"
)
ESCAPE_TIME = _register_sensor(
    "escape_time", ESCAPE, "if trapped, how soon the longest route ends", signed=True
)
ESCAPE_TRAPS = _register_sensor(
    "escape_traps", ESCAPE, "number of fatal routes that the escape search tried"
)
ESCAPE_LENGTH = _register_sensor(
    "escape_length", ESCAPE, "number of moves that the escape search simulated"
)
ESCAPE_ROOM = _register_sensor(
    "escape_room", ESCAPE, "largest `sure_room` that the escape search found"
)

FRUIT_HURRY = _register_sensor(
    "fruit_hurry", PELLETS, "towards fruit, increasing as its time runs out", high=2, signed=True
)

PELLET_RAID = _register_sensor(
    "pellet_raid", RAID, "positive if a safe route to an overdue pellet starts here", high=8
)
FRUIT_RAID = _register_sensor(
    "fruit_raid", RAID, "the fruit's value, if a safe route to it starts here", high=2
)
RISK = _register_sensor(
    "risk", SEARCH, "probability that Pac-Man is caught despite best play", high=16
)

SENSOR_COUNT = len(SENSORS)

#: The argument at which each of the scaling functions below returns 0.5.
_HALF_POINT = 4.0


@inline
def inverse_distance(moves: float) -> float:
    """Scale a distance: 1 at 0 moves, 0.5 at 4 moves, and towards 0 for large distances."""
    return _HALF_POINT / (_HALF_POINT + moves)


@inline
def saturate(count: float) -> float:
    """Scale a count: 0 at 0, 0.5 at 4, and towards 1 for large counts."""
    return count / (_HALF_POINT + count)


@inline
def saturate_signed(value: float) -> float:
    """Apply `saturate` to the magnitude of `value`, and keep its sign."""
    return value / (_HALF_POINT + abs(value))
