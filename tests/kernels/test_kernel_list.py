"""Lists of tuples that kernels index."""

import copy
import weakref

import numba
import numpy as np
import pytest

from pacnet.kernels.jit import kernel
from pacnet.kernels.kernel_list import KernelList


@kernel
def add_increments(items, item_count):
    for index in range(item_count):
        is_enabled, (increment, values) = items[index]
        if is_enabled:
            values[-1] += increment


def test_kernel_list_shares_arrays_with_kernel():
    arrays = [np.zeros(length) for length in (1, 2, 3, 4)]
    items = KernelList([(True, (5, arrays[0])), (False, (6, arrays[1])), (True, (7, arrays[2]))])
    add_increments(items, 3)
    items[-1] = True, (8, arrays[3])
    add_increments(items, 3)
    assert [array.tolist() for array in arrays] == [[10], [0, 0], [0, 0, 7], [0, 0, 0, 8]]


def test_kernel_list_keeps_array_until_replaced():
    items = KernelList([(True, (1, np.zeros(1)))])
    reference = weakref.ref(items[0][1][1])
    assert reference() is not None
    items[0] = True, (1, np.zeros(1))
    assert reference() is None


def test_kernel_list_rejects_invalid_item_or_index():
    items = KernelList([(True, (1, np.zeros(1)))])
    with pytest.raises(numba.TypingError):
        items[0] = True, (1, np.zeros(1, np.uint8))
    with pytest.raises(IndexError):
        items[1] = True, (1, np.zeros(1))


def test_kernel_list_rejects_copy():
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.deepcopy(KernelList([(True, (1, np.zeros(1)))]))
