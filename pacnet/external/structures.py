"""ctypes structures that share the memory layout of NumPy records."""

import ctypes
from typing import Any

import numpy as np


def build_ctypes_type(dtype: np.dtype[Any]) -> Any:
    """Return the ctypes type of a dtype whose records were created with `align=True`.

    For a record, `np.ctypeslib.as_ctypes_type` sets `_pack_` without `_layout_`, which Python
    3.14 deprecates.
    """
    if dtype.subdtype is not None:
        element_dtype, shape = dtype.subdtype
        array_type = build_ctypes_type(element_dtype)
        for length in reversed(shape):
            array_type = array_type * length
        return array_type
    if dtype.names is None:
        return np.ctypeslib.as_ctypes_type(dtype)
    fields = [(name, build_ctypes_type(dtype[name])) for name in dtype.names]
    return type("Record", (ctypes.Structure,), {"_fields_": fields})
