"""A level extended by the pellets and ghosts that an external game was observed to have."""

from collections.abc import Iterable
from dataclasses import dataclass

from pacnet.engine.level import GHOSTS, PELLETS, WALL, Level, Position, parse_level
from pacnet.errors import PacnetError


@dataclass(frozen=True)
class AmendedLevel(Level):
    """A level with more than its rows can show, such as a pellet under Pac-Man's start."""

    extra_pellets: tuple[Position, ...] = ()
    extra_ghost_starts: tuple[Position, ...] = ()

    def find_positions(self, characters: str) -> list[Position]:
        positions = super().find_positions(characters)
        if characters == PELLETS:
            return [*positions, *self.extra_pellets]
        return positions

    def get_ghost_starts(self) -> list[Position]:
        return [*super().get_ghost_starts(), *self.extra_ghost_starts]

    def draw_ghost_starts(self) -> Level:
        """Return a plain level with each extra ghost on the nearest floor or pellet tile."""
        grid = [list(row) for row in self.rows]
        drawn_ghost_count = len(super().get_ghost_starts())
        for ghost_number, start in enumerate(self.get_ghost_starts(), 1):
            replaceable_symbols = GHOSTS if ghost_number <= drawn_ghost_count else " " + PELLETS
            for row, column in self.compute_distances(start, doors=True):  # nearest first
                if grid[row][column] in replaceable_symbols:
                    grid[row][column] = str(ghost_number)
                    break
            else:
                raise PacnetError(
                    f"{self.name} has no free tile for the start of ghost {ghost_number}"
                )
        text = "\n".join("".join(row) for row in grid)
        return parse_level(text.replace(WALL, "%"), self.name)


def amend_level(
    level: Level, pellets: Iterable[Position], ghost_starts: Iterable[Position]
) -> AmendedLevel:
    """Return `level` with more pellets and ghost starts, after any that were added earlier."""
    base = level if isinstance(level, AmendedLevel) else AmendedLevel(level.rows)
    return AmendedLevel(
        rows=level.rows,
        name=level.name,
        extra_pellets=(*base.extra_pellets, *pellets),
        extra_ghost_starts=(*base.extra_ghost_starts, *ghost_starts),
    )
