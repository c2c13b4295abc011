"""The tile on which a move ended, before a death or a new board reset Pac-Man's position."""

from typing import Any

from pacnet.engine.state import Record
from pacnet.kernels.jit import inline


def get_end_tile(next_state: Record) -> Any:
    """Return the tile that Pac-Man reached, given the state after a move or an array of them."""
    # `left_from if left_from >= 0 else tile`, in a form that also works on arrays.
    was_reset = next_state["left_from"] >= 0
    return next_state["tile"] + was_reset * (next_state["left_from"] - next_state["tile"])


get_end_tile_in_kernel = inline(get_end_tile)
