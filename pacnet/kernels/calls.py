"""Calls from a kernel into a user's compiled function, and read-only types for its arguments."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models
from numba.extending import intrinsic, lower_setattr_generic, register_model


def _define_call_address(typing_context: Any, address_type: Any, argument_types: Any) -> Any:
    def emit_call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, argument_tuple = args
        values = cgutils.unpack_tuple(builder, argument_tuple)
        c_arguments = []
        for argument_type, value in zip(argument_types, values, strict=True):
            if isinstance(argument_type, types.Array):
                c_arguments.append(context.make_array(argument_type)(context, builder, value).data)
            else:
                c_arguments.append(value)
        function_type = ir.FunctionType(ir.DoubleType(), [value.type for value in c_arguments])
        return builder.call(builder.inttoptr(address, function_type.as_pointer()), c_arguments)

    return types.float64(types.int64, argument_types), emit_call


#: In a kernel, `call_address(address, arguments)` calls the C function at `address`, which must
#: return a double, with a tuple of arguments. An array is passed as a pointer to its data.
call_address: Any = intrinsic(_define_call_address)


class ReadOnlyRecord(types.Record):  # type: ignore[misc]
    """A Numba record type for which an assignment to a field does not compile."""


class _ReadOnlyArray(types.NestedArray):  # type: ignore[misc]
    """The Numba type of an array field of a `ReadOnlyRecord`."""

    mutable = False

    def __str__(self) -> str:
        return f"readonly {self.name}"


def _reject_write(context: Any, builder: Any, signature: Any, args: Any, field: str) -> None:
    raise numba.TypingError(f"{field} is read-only")


register_model(ReadOnlyRecord)(models.RecordModel)
register_model(_ReadOnlyArray)(models.NestedArrayModel)
lower_setattr_generic(ReadOnlyRecord)(_reject_write)


def make_read_only_type(numba_type: Any) -> Any:
    """Return a copy of `numba_type` for which a write to any nested field does not compile."""
    if isinstance(numba_type, types.NestedArray):
        return _ReadOnlyArray(make_read_only_type(numba_type.dtype), numba_type.shape)
    if isinstance(numba_type, types.Record):
        fields = [
            (name, {"type": make_read_only_type(field_type), "offset": numba_type.offset(name)})
            for name, field_type in numba_type.members
        ]
        return ReadOnlyRecord(fields, numba_type.size, numba_type.aligned)
    return numba_type
