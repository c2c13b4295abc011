"""The decorators that compile kernels."""

import numba
import numpy as np
import pytest

from pacnet.kernels.jit import bind_signature, inline, kernel


def test_inline_compiles_without_dispatcher_patch(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(numba.core.dispatcher._DispatcherBase, "get_call_template")
        double_value = inline(lambda value: 2 * value)
    assert kernel(lambda: double_value(3) + double_value(4))() == 14


@pytest.mark.parametrize(
    "wrong_array", [np.ones(4, np.int32), np.ones((2, 2), np.int64), np.ones(8, np.int64)[::2]]
)
def test_bound_signature_rejects_other_array_under_boundscheck(wrong_array, monkeypatch):
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", True)
    read_first = bind_signature(kernel(lambda arrays: arrays[0][0]))
    assert read_first((np.full(4, 7, np.int64),)) == 7
    assert read_first((np.full(2, 8, np.int64),)) == 8
    with pytest.raises(TypeError, match="the kernel is bound to"):
        read_first((wrong_array,))
