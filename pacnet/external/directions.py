"""Operations on directions, and on direction masks, which have one bit for each direction."""

from pacnet.engine.state import DOWN, LEFT, RIGHT, STOP, UP

DIRECTIONS = (UP, LEFT, DOWN, RIGHT)
#: Indexed by direction. The opposite of STOP is STOP.
OPPOSITE = (DOWN, RIGHT, UP, LEFT, STOP)


def has_direction(mask: int, direction: int) -> bool:
    return bool(mask >> direction & 1)


def has_multiple_directions(mask: int) -> bool:
    return mask.bit_count() > 1


def get_first_direction(mask: int) -> int:
    """Return the lowest direction in `mask`, or STOP if it is empty."""
    for direction in DIRECTIONS:
        if mask >> direction & 1:
            return direction
    return STOP
