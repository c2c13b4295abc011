"""The named rule sets. `rules.FIELDS` describes each value. A new set is one more entry."""

from typing import Any

_FRAME_SECONDS = 0.0165

_ARCADE: dict[str, Any] = {
    "ghosts": 8,
    "ghost_kind": "arcade",
    "randomness": 0.1,
    "when_blue": "usual",
    "own_speed": 100,
    "u_turns": 0,
    "trip_moves": 0,
    "trip_seconds": 0,
    "catch_distance": 0,
    "corner_gain": 0.375,
    "pellet_frames": 1,
    "power_frames": 3,
    "lives": 3,
    "last_board": 255,
    "stall_moves": 250,
    "time_limit": 0,
    "pellet_points": 10,
    "power_points": 50,
    "ghost_points": 200,
    "extra_life": 10_000,
    "move_points": 0,
    "clear_points": 0,
    "death_points": 0,
    "turns": False,
    "wraps": True,
    "house": True,
    "power_needed": True,
    "scared_moves": 40,
    "fruit_dots": (70, 170),
    "fruit_seconds": (9, 10),
    "fruit_speed": 0,
    "schedule": (
        (7, 20, 7, 20, 5, 20, 5),
        *[(7, 20, 7, 20, 5, 1033, _FRAME_SECONDS)] * 3,
        (5, 20, 5, 20, 5, 1037, _FRAME_SECONDS),
    ),
    "own_dots": ((0, 0, 30, 60), (0, 0, 0, 50), (0, 0, 0, 0)),
    "shared_dots": (0, 7, 17, 32),
    "idle_seconds": (4, 4, 4, 4, 3),
    "release_seconds": (),
    "eyes": True,
    "revive_seconds": 0,
    "boards.fruit_points": (100, 300, 500, 500, 700, 700, 1000, 1000, 2000, 2000, 3000, 3000, 5000),
    "boards.pac_speed": (80, 90, 90, 90, *[100] * 16, 90),
    "boards.ghost_speed": (75, 85, 85, 85, 95),
    "boards.tunnel_speed": (40, 45, 45, 45, 50),
    "boards.powered_speed": (90, 95, 95, 95, *[100] * 16, 90),
    "boards.blue_speed": (50, 55, 55, 55, 60),
    "boards.blue_seconds": (6, 5, 4, 3, 2, 5, 2, 2, 1, 5, 2, 1, 1, 3, 1, 1, 0, 1, 0),
    "boards.flashes": (5, 5, 5, 5, 5, 5, 5, 5, 3, 5, 5, 3, 3, 5, 3, 3, 0, 3, 0),
    "boards.elroy_dots": (20, 30, 40, 40, 40, 50, 50, 50, 60, 60, 60, 80, 80, 80, *[100] * 4, 120),
    "prices.death": "derived",
    "prices.stall": "derived",
    "prices.pellet": "derived",
    "prices.last": "derived",
    "prices.deep": "derived",
    "prices.hunger": "derived",
    "prices.power": "derived",
    "prices.distance": "derived",
    "prices.discount": 0.993,
}

_BERKELEY = _ARCADE | {
    "ghosts": 4,
    "ghost_kind": "random",
    "lives": 1,
    "last_board": 1,
    "power_points": 0,
    "extra_life": 0,
    "move_points": -1,
    "clear_points": 500,
    "death_points": -500,
    "turns": True,
    "wraps": False,
    "house": False,
    "power_needed": False,
    "prices.pellet": -3,
    "prices.last": 0,
    "prices.deep": 0,
    "prices.hunger": 50,
    "prices.distance": 1,
}

#: The points of each kind of fruit on the Atari. From board 8, the cartridge picks a kind at
#: random, whereas these rules cycle through the kinds.
ATARI_FRUIT = (100, 200, 500, 700, 1000, 2000, 5000)

# Ms. Pac-Man on the Atari 2600, as measured on the emulator: see docs/atari.md.
_ATARI = _ARCADE | {
    "last_board": 36,
    "ghosts": 4,
    "ghost_kind": "line",
    "randomness": 0.04,
    "when_blue": "random",
    "own_speed": (100, 72, 82, 91),
    "trip_moves": 16,
    "trip_seconds": 25,
    "catch_distance": 1.8,
    "corner_gain": 0,
    "pellet_frames": 1.6,
    "power_frames": 1.6,
    "time_limit": 1650,
    "fruit_dots": (79, 158),
    "fruit_seconds": (20, 26),
    "fruit_speed": 56,
    "schedule": ((),),
    "release_seconds": (0, 0, 2.5, 3.4),
    "revive_seconds": 2.3,
    "boards.fruit_points": ATARI_FRUIT * 4 + (1350,),
    "boards.pac_speed": (107,),
    "boards.ghost_speed": (100, 105),
    "boards.tunnel_speed": (56,),
    "boards.powered_speed": (107,),
    "boards.blue_speed": (52, 56),
    "boards.blue_seconds": (8.1, 7.1, 6, 5, 3.9, 2.8, 1.8, 0.95),
    "boards.flashes": (3,),
    "boards.elroy_dots": (0,),
    "prices.power": 100,  # returning for a saved power pellet takes more time than it is worth
}

RULE_SETS = {"arcade": _ARCADE, "berkeley": _BERKELEY, "atari": _ATARI}
#: The levels that a rule set selects unless others are given.
DEFAULT_LEVELS = {"atari": ("atari1", "atari2", "atari3", "atari4")}

#: The reward coefficients that files of format 1 used, in the order of the fields of `Prices`.
FORMAT_1_PRICES = {
    "arcade": (45_000, 60_000, 30, 600, 8, 2000, 3000, 10, 0.993),
    "berkeley": (3500, 5000, -3, 0, 0, 50, 300, 1, 0.993),
}
