"""The Numba types of `view.game` and `view.maze`.

Their records pad arrays to `MAX_GHOSTS` or `MAX_TILES` entries. These types hide the padding, so
that a custom sensor's loops and indices reach only the ghosts and tiles that exist.
"""

from typing import Any

import numba
from numba import types
from numba.core.datamodel import models
from numba.extending import overload_attribute, register_model

from pacnet.engine.maze_dtypes import MAZE
from pacnet.engine.state import GAME
from pacnet.kernels.calls import ReadOnlyRecord, make_read_only_type

# For each padded array, the field that holds its length.
_GAME_LENGTH_FIELDS = {"ghosts": "ghost_count", "trips": "ghost_count"}
_MAZE_LENGTH_FIELDS = {
    "ghost_starts": "ghosts",
    "ghost_configs": "ghosts",
    "tiles": "tile_count",
    "depths": "tile_count",
}


class _GameRecord(types.Record):  # type: ignore[misc]
    pass


class _MazeRecord(ReadOnlyRecord):
    pass


def _define_slice_attribute(record_class: type, name: str, length_field: str) -> None:
    padded_field = f"_{name}"

    def get_slice(record: Any) -> Any:
        return record[padded_field][: record[length_field]]

    def select_implementation(record: Any) -> Any:
        return get_slice

    overload_attribute(record_class, name)(select_implementation)


def _define_view_type(
    record_class: type, source_type: Any, length_fields: dict[str, str], renames: dict[str, str]
) -> Any:
    """Return a type with the layout of `source_type`, whose padded arrays read as slices."""
    register_model(record_class)(models.RecordModel)
    for name, length_field in length_fields.items():
        _define_slice_attribute(record_class, name, length_field)
    renames = renames | {name: f"_{name}" for name in length_fields}
    fields = [
        (renames.get(name, name), {"type": field_type, "offset": source_type.offset(name)})
        for name, field_type in source_type.members
    ]
    return record_class(fields, source_type.size, source_type.aligned)


# Only the risk search uses `forced_decisions`, so a sensor's copy stores `ghost_count` there.
GAME_VIEW_TYPE = _define_view_type(
    _GameRecord,
    numba.from_dtype(GAME),
    _GAME_LENGTH_FIELDS,
    renames={"forced_decisions": "ghost_count"},
)
MAZE_VIEW_TYPE = _define_view_type(
    _MazeRecord, make_read_only_type(numba.from_dtype(MAZE)), _MAZE_LENGTH_FIELDS, renames={}
)
