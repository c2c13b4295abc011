"""A list of tuples of arrays that a kernel can index.

Numba's typed list needs its runtime, and a tuple argument is unboxed member by member on every
call. The items of a `KernelList` are unboxed once, into a buffer, and a call passes its address.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.core.datamodel import models
from numba.core.registry import cpu_target
from numba.extending import NativeValue, intrinsic, lower_builtin, register_model, unbox

from pacnet.kernels.jit import kernel


class _KernelListType(types.CPointer):  # type: ignore[misc]
    """The Numba type of a `KernelList`: a pointer to its first item."""


register_model(_KernelListType)(models.PointerModel)


@unbox(_KernelListType)  # type: ignore[untyped-decorator]
def _unbox_list(list_type: Any, list_object: Any, unboxer: Any) -> Any:
    address = unboxer.pyapi.object_getattr_string(list_object, "address")
    pointer = unboxer.pyapi.long_as_voidptr(address)
    unboxer.pyapi.decref(address)
    return NativeValue(unboxer.builder.bitcast(pointer, unboxer.context.get_value_type(list_type)))


# Numba's own indexing of a pointer does not compile for a tuple that contains a boolean.
@lower_builtin(operator.getitem, _KernelListType, types.Integer)  # type: ignore[untyped-decorator]
def _emit_getitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer, index = args
    return context.unpack_value(builder, signature.return_type, builder.gep(pointer, [index]))


@intrinsic  # type: ignore[untyped-decorator]
def _pack_item(typing_context: Any, list_type: Any, index_type: Any, item_type: Any) -> Any:
    if item_type != list_type.dtype:
        raise numba.TypingError(f"the list holds {list_type.dtype}, not {item_type}")

    def emit_store(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, index, item = args
        context.pack_value(builder, item_type, item, builder.gep(pointer, [index]))

    return types.none(list_type, index_type, item_type), emit_store


@kernel
def _store_item(items: Any, index: int, item: Any) -> None:
    _pack_item(items, index, item)


class KernelList[T]:
    """A fixed-length list of items of one Numba type. Kernels can index it, but not take its `len`.

    It shares the items' arrays and keeps them alive. It cannot be copied or pickled.

    Args:
        items: One or more tuples of arrays, numbers and other such tuples.

    Attributes:
        address: The address of the first unboxed item.
    """

    def __init__(self, items: Sequence[T]) -> None:
        item_type = numba.typeof(items[0])
        context = cpu_target.target_context
        item_bytes = context.get_abi_sizeof(context.get_data_type(item_type))
        self._numba_type_ = _KernelListType(item_type)  # `numba.typeof` reads this attribute.
        self._buffer = np.empty((len(items), item_bytes), np.uint8)
        self.address: int = self._buffer.ctypes.data
        #: By index, the objects into which the buffer may point. The last is the current item.
        self._references: list[list[T]] = [[] for _ in items]
        for index, item in enumerate(items):
            self[index] = item

    def __reduce__(self) -> str:
        raise TypeError("a KernelList holds addresses, so it cannot be copied or pickled")

    def __getitem__(self, index: int) -> T:
        return self._references[index][-1]

    def __setitem__(self, index: int, item: T) -> None:
        # Both items stay alive during the store, so that Ctrl-C cannot leave a dangling pointer.
        references = self._references[index]
        references.append(item)
        if not numba.config.DISABLE_JIT:
            _store_item(self, index % len(self._references), item)
        del references[:-1]
