"""ctypes structures over NumPy records."""

import ctypes

import numpy as np

from pacnet.engine.state import GAME, GHOST
from pacnet.external.structures import build_ctypes_type


def test_build_ctypes_type_matches_numpy_layout():
    for dtype in (GAME, GHOST):
        structure = build_ctypes_type(dtype)
        assert ctypes.sizeof(structure) == dtype.itemsize
        offsets = [getattr(structure, name).offset for name in dtype.names]
        assert offsets == [dtype.fields[name][1] for name in dtype.names]


def test_build_ctypes_type_writes_nested_fields():
    states = np.zeros(1, GAME)
    build_ctypes_type(GAME).from_buffer(states).ghosts[3].scared = 7
    assert states["ghosts"]["scared"][0].tolist() == [0, 0, 0, 7, 0, 0, 0, 0]
