"""Reading an array through its address, because a record cannot hold a variable-size array."""

import ctypes
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import lower_builtin, type_callable


def load_int16(address: int, index: int) -> int:
    """Return element `index` of the int16 array at `address`, which the caller must keep alive."""
    offset = int(index) * ctypes.sizeof(ctypes.c_int16)
    return ctypes.c_int16.from_address(int(address) + offset).value


@type_callable(load_int16)  # type: ignore[untyped-decorator]
def _type_load_int16(context: Any) -> Any:
    return lambda address, index: types.int16


@lower_builtin(load_int16, types.int64, types.int64)  # type: ignore[untyped-decorator]
def _emit_load_int16(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address, index = args
    pointer = builder.inttoptr(address, ir.IntType(16).as_pointer())
    return builder.load(builder.gep(pointer, [index]))
