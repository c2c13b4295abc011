"""Vectors of sixteen numbers for kernels, held in the processor's SIMD registers.

Our rows are too short for auto-vectorization to pay, and a fixed width gives the same sums on
every processor. A vector holds float32 or int16 lanes; uint8 widens to int16 on loading. The
operators `+ - * /` work lane by lane, with a vector on the left and a vector or a scalar on the
right.

The Python body of each vector function is its reference implementation, which the tests compare
with the compiled version. The second half of this file emits the LLVM code.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

VECTOR_WIDTH = 16
_CACHE_LINE_BYTES = 128
type Vector = Any
#: A Numba lowering function, which takes `context, builder, signature, args`.
type _Emitter = Callable[[Any, Any, Any, Any], Any]


def pad_to_vector_width(count: int) -> int:
    """Round `count` up to a multiple of `VECTOR_WIDTH`."""
    return (count + VECTOR_WIDTH - 1) // VECTOR_WIDTH * VECTOR_WIDTH


def allocate_aligned(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return zeros that start on a cache line and share no cache line with another array.

    No aligned vector then spans two lines, and threads avoid false sharing.
    """
    byte_count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + 2 * _CACHE_LINE_BYTES, np.uint8)
    offset = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[offset : offset + byte_count].view(dtype).reshape(shape)


def load(array: NDArray[Any], start: int) -> Vector:
    """Read a vector from a contiguous array, at the flat index `start`."""
    values = array.reshape(-1)[start : start + VECTOR_WIDTH]
    return values.astype(np.float32 if array.dtype == np.float32 else np.int16)


def load_broadcast(array: NDArray[Any], start: int) -> Vector:
    """Read the element at the flat index `start` into every lane."""
    return np.full(VECTOR_WIDTH, load(array, start)[0])


def store(array: NDArray[Any], start: int, vector: Vector) -> None:
    """Write `vector` at the flat index `start`, converted to the array's dtype."""
    array.reshape(-1)[start : start + VECTOR_WIDTH] = vector


def fill_float32(value: float) -> Vector:
    """Return a float32 vector with `value` in every lane."""
    return np.full(VECTOR_WIDTH, value, np.float32)


def fill_int16(value: int) -> Vector:
    """Return an int16 vector with `value` in every lane."""
    return np.full(VECTOR_WIDTH, value, np.int16)


def minimum(left: Vector, right: Vector) -> Vector:
    """Return the lane-wise minimum. `right` may be a scalar."""
    return np.minimum(left, right).astype(left.dtype)


def maximum(left: Vector, right: Vector) -> Vector:
    """Return the lane-wise maximum. `right` may be a scalar."""
    return np.maximum(left, right).astype(left.dtype)


def reduce_min(vector: Vector) -> int:
    """Return the smallest lane of an int16 vector."""
    return int(vector.min())


def reduce_sum(vector: Vector) -> int:
    """Return the sum of the lanes of an int16 vector, without overflow."""
    return int(vector.sum())


def get_nonzero_mask(vector: Vector) -> int:
    """Return a bit mask in which bit i is set if lane i is not zero."""
    return sum(1 << lane for lane in range(VECTOR_WIDTH) if vector[lane] != 0)


def count_trailing_zeros(bits: int) -> int:
    """Return the index of the lowest set bit. `bits` must not be zero."""
    return (int(bits) & -int(bits)).bit_length() - 1


class _VectorType(types.Type):  # type: ignore[misc]
    """The Numba type of a vector."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    """Represents a `_VectorType` as an LLVM vector."""

    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        element_type = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element_type, VECTOR_WIDTH))


register_model(_VectorType)(_VectorModel)
_FLOAT32_VECTOR = _VectorType(types.float32)
_INT16_VECTOR = _VectorType(types.int16)
_VECTOR_TYPE_BY_DTYPE = {
    types.float32: _FLOAT32_VECTOR,
    types.int16: _INT16_VECTOR,
    types.uint8: _INT16_VECTOR,
}


def _broadcast_scalar(builder: Any, scalar: Any) -> Any:
    undefined = ir.Constant(ir.VectorType(scalar.type, VECTOR_WIDTH), ir.Undefined)
    first_lane = builder.insert_element(undefined, scalar, ir.IntType(32)(0))
    zero_indices = ir.VectorType(ir.IntType(32), VECTOR_WIDTH)(None)
    return builder.shuffle_vector(first_lane, undefined, zero_indices)


def _convert_vector(builder: Any, vector: Any, target_type: Any) -> Any:
    if vector.type == target_type:
        return vector
    if isinstance(target_type.element, ir.FloatType):
        return builder.sitofp(vector, target_type)
    if target_type.element.width > vector.type.element.width:
        return builder.zext(vector, target_type)
    return builder.trunc(vector, target_type)


def _emit_pointer(context: Any, builder: Any, signature: Any, args: Any, count: int) -> Any:
    """Emit a pointer to `count` elements of the array `args[0]`, at the flat index `args[1]`."""
    array_type, start_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    start = context.cast(builder, args[1], start_type, types.intp)
    if numba.config.BOUNDSCHECK:
        for index in (start, builder.add(start, start.type(count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    element_type = context.get_data_type(array_type.dtype)
    pointee_type = ir.VectorType(element_type, count) if count > 1 else element_type
    return builder.bitcast(builder.gep(array.data, [start]), pointee_type.as_pointer())


def _emit_load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer = _emit_pointer(context, builder, signature, args, count=VECTOR_WIDTH)
    vector = builder.load(pointer, align=1)
    return _convert_vector(builder, vector, context.get_value_type(signature.return_type))


def _emit_load_broadcast(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer = _emit_pointer(context, builder, signature, args, count=1)
    vector = _broadcast_scalar(builder, builder.load(pointer))
    return _convert_vector(builder, vector, context.get_value_type(signature.return_type))


def _emit_store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    target_type = ir.VectorType(context.get_data_type(signature.args[0].dtype), VECTOR_WIDTH)
    pointer = _emit_pointer(context, builder, signature, args, count=VECTOR_WIDTH)
    builder.store(_convert_vector(builder, args[2], target_type), pointer, align=1)
    return context.get_dummy_value()


def _emit_vector_operand(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Emit the last argument as a vector of the result's type, broadcasting it if it is scalar."""
    operand_type = signature.args[-1]
    if isinstance(operand_type, _VectorType):
        return args[-1]
    scalar = context.cast(builder, args[-1], operand_type, signature.return_type.dtype)
    return _broadcast_scalar(builder, scalar)


def _make_arithmetic_emitter(float_instruction: str, integer_instruction: str) -> _Emitter:
    def emit_arithmetic(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_float = signature.return_type == _FLOAT32_VECTOR
        emit_instruction = getattr(builder, float_instruction if is_float else integer_instruction)
        return emit_instruction(args[0], _emit_vector_operand(context, builder, signature, args))

    return emit_arithmetic


def _make_select_emitter(comparison: str) -> _Emitter:
    """Return an emitter of `left if left <comparison> right else right`, lane by lane."""

    def emit_select(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left = args[0]
        right = _emit_vector_operand(context, builder, signature, args)
        is_float = signature.return_type == _FLOAT32_VECTOR
        emit_comparison = builder.fcmp_ordered if is_float else builder.icmp_signed
        return builder.select(emit_comparison(comparison, left, right), left, right)

    return emit_select


def _make_reduction_emitter(operation: str, lane_bits: int) -> _Emitter:
    """Return an emitter that widens the lanes to `lane_bits` and applies an LLVM reduction."""

    def emit_reduction(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide_type = ir.VectorType(ir.IntType(lane_bits), VECTOR_WIDTH)
        function = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(wide_type.element, [wide_type]),
            f"llvm.vector.reduce.{operation}.v{VECTOR_WIDTH}i{lane_bits}",
        )
        result = builder.call(function, [builder.sext(args[0], wide_type)])
        return builder.sext(result, ir.IntType(64))

    return emit_reduction


def _emit_nonzero_mask(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    (vector,) = args
    is_float = signature.args[0] == _FLOAT32_VECTOR
    emit_comparison = builder.fcmp_unordered if is_float else builder.icmp_signed
    is_nonzero = emit_comparison("!=", vector, vector.type(None))
    return builder.zext(builder.bitcast(is_nonzero, ir.IntType(VECTOR_WIDTH)), ir.IntType(64))


def _emit_trailing_zero_count(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.cttz(args[0], cgutils.true_bit)


def _infer_load_type(array: Any, start: Any) -> _VectorType:
    """Return the type of a loaded vector, and reject arrays whose bytes would be misread."""
    is_contiguous = isinstance(array, types.Array) and array.layout == "C"
    is_supported = is_contiguous and array.dtype in _VECTOR_TYPE_BY_DTYPE
    if not (is_supported and isinstance(start, types.Integer)):
        raise numba.TypingError(
            "vector access needs a contiguous float32, int16 or uint8 array and an integer index, "
            f"not {array} and {start}"
        )
    return _VECTOR_TYPE_BY_DTYPE[array.dtype]


def _infer_store_type(array: Any, start: Any, vector: Any) -> Any:
    """Allow a vector of the array's own type, or an int16 vector, in a writable array."""
    if vector not in (_infer_load_type(array, start), _INT16_VECTOR) or not array.mutable:
        raise numba.TypingError(f"cannot store {vector} in {array}")
    return types.none


class _OperatorTemplate(AbstractTemplate):  # type: ignore[misc]
    """Gives an operator's result the type of its left operand, if that is a vector."""

    def generic(self, argument_types: Any, keyword_types: Any) -> Any:
        left_type = argument_types[0]
        if isinstance(left_type, _VectorType):
            return left_type(*argument_types)  # Calling a Numba type makes a signature.
        return None


def _register_function(function: Any, infer_type: Callable[..., Any], emit: _Emitter) -> None:
    type_callable(function)(lambda context: infer_type)
    lower_builtin(function, types.VarArg(types.Any))(emit)


def _register_operators(operators: list[Any], emit: _Emitter) -> None:
    for function in operators:
        infer_global(function)(type("_OperatorTemplate", (_OperatorTemplate,), {"key": function}))
        lower_builtin(function, _VectorType, types.Any)(emit)


_register_function(load, _infer_load_type, _emit_load)
_register_function(load_broadcast, _infer_load_type, _emit_load_broadcast)
_register_function(store, _infer_store_type, _emit_store)
_register_function(fill_float32, lambda value: _FLOAT32_VECTOR, _emit_vector_operand)
_register_function(fill_int16, lambda value: _INT16_VECTOR, _emit_vector_operand)
_register_function(minimum, lambda left, right: left, _make_select_emitter("<"))
_register_function(maximum, lambda left, right: left, _make_select_emitter(">"))
_register_function(reduce_min, lambda vector: types.int64, _make_reduction_emitter("smin", 16))
_register_function(reduce_sum, lambda vector: types.int64, _make_reduction_emitter("add", 32))
_register_function(get_nonzero_mask, lambda vector: types.int64, _emit_nonzero_mask)
_register_function(count_trailing_zeros, lambda bits: bits, _emit_trailing_zero_count)
_register_operators([operator.add, operator.iadd], _make_arithmetic_emitter("fadd", "add"))
_register_operators([operator.sub, operator.isub], _make_arithmetic_emitter("fsub", "sub"))
_register_operators([operator.mul, operator.imul], _make_arithmetic_emitter("fmul", "mul"))
_register_operators([operator.truediv], _make_arithmetic_emitter("fdiv", "sdiv"))
