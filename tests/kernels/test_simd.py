"""The compiled vector functions, compared with their NumPy reference implementations."""

import numba
import numpy as np
import pytest

from pacnet.kernels.jit import kernel
from pacnet.kernels.simd import (
    VECTOR_WIDTH,
    allocate_aligned,
    count_trailing_zeros,
    fill_float32,
    fill_int16,
    get_nonzero_mask,
    load,
    load_broadcast,
    maximum,
    minimum,
    pad_to_vector_width,
    reduce_min,
    reduce_sum,
    store,
)


@kernel
def apply_operations(floats, integers, flags, float_out, byte_out, reductions):
    left = load(floats, 3)
    right = load(floats, 21)
    store(float_out, 0, (left + right) * left - right / 3 + load_broadcast(floats, 5))
    quotient = maximum(left, 0.5) / (right * right + fill_float32(1))
    store(float_out, VECTOR_WIDTH, minimum(left, right) * 2 - quotient)
    signed = load(integers, 1)
    widened = load(flags, 7)
    store(float_out, 2 * VECTOR_WIDTH, signed * 3 + widened - load_broadcast(flags, 2))
    store(byte_out, 1, minimum(maximum(signed, widened), fill_int16(200)))
    signed += widened
    signed -= 5
    reductions[0] = reduce_min(signed)
    reductions[1] = reduce_sum(signed)
    reductions[2] = reduce_sum(fill_int16(30_000))


def collect_outputs(function, inputs):
    outputs = np.zeros(50, np.float32), np.zeros(20, np.uint8), np.zeros(3, np.int64)
    function(*inputs, *outputs)
    return [output.tolist() for output in outputs]


def test_compiled_operations_match_reference():
    rng = np.random.default_rng(0)
    for _ in range(20):
        inputs = (
            rng.normal(size=(2, 20)).astype(np.float32),
            rng.integers(-9000, 9000, 40, np.int16),
            rng.integers(256, size=40, dtype=np.uint8),
        )
        expected = collect_outputs(apply_operations.py_func, inputs)
        assert collect_outputs(apply_operations, inputs) == expected


@pytest.mark.parametrize(
    "values",
    [
        np.array([0, -0.0, 1e-30, -2, np.nan, np.inf], np.float32),
        np.array([0, 0, -1, 256, -(2**15)], np.int16),
        np.array([0, 0, 1, 128], np.uint8),
    ],
)
def test_nonzero_mask_matches_reference(values):
    compute_mask = kernel(lambda array: get_nonzero_mask(load(array, 1)))
    for array in np.random.default_rng(0).choice(values, (20, VECTOR_WIDTH + 1)):
        assert compute_mask(array) == compute_mask.py_func(array)


def test_trailing_zero_count_matches_reference():
    count_zeros = kernel(lambda bits: count_trailing_zeros(bits))
    for zero_count in range(64):
        bits = -1 << zero_count
        assert count_zeros(bits) == count_trailing_zeros(bits) == zero_count


def test_padding_rounds_up_to_vector_width():
    assert [pad_to_vector_width(count) for count in (0, 1, 16, 17)] == [0, 16, 16, 32]


def test_allocation_starts_on_cache_line():
    assert {allocate_aligned((3, size), np.int16).ctypes.data % 128 for size in range(1, 9)} == {0}


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (np.zeros(40), np.zeros(40, np.float32)),
        (np.zeros(40, np.int8), np.zeros(40, np.int16)),
        (np.zeros(80, np.int16)[::2], np.zeros(40, np.int16)),
        (np.zeros(40, np.int16), np.zeros((4, 10), np.int16, order="F")),
        (np.zeros(40, np.int16), np.zeros(40, np.int32)),
        (np.zeros(40, np.float32), np.zeros(40, np.int16)),
        (np.zeros(40, np.int16), np.frombuffer(bytes(80), np.int16)),
    ],
)
def test_vector_access_rejects_unsupported_array(source, target):
    with pytest.raises(numba.TypingError, match=r"vector access needs|cannot store Vector"):
        kernel(lambda source, target: store(target, 0, load(source, 0)))(source, target)
