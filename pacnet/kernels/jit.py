"""The decorators that compile kernels. Every compiler option is set here.

Kernels run without Numba's runtime, so they can neither allocate nor count references: one that
tries does not compile. They check no bounds, so callers validate every argument.
"""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np

from pacnet.kernels.cache import SOURCES, KernelCache
from pacnet.kernels.interrupts import guard_compilation

#: A cast for kernels. A recursive call must pass exactly the types that the function received.
to_int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]

_DEFAULT_OPTIMIZATION_LEVEL = numba.config.OPT
_COMPILER_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(function, nogil=True, **_COMPILER_OPTIONS)
    if not numba.config.DISABLE_JIT:
        dispatcher.compile = guard_compilation()(dispatcher.compile)
        # The cache would not notice an edit to a file outside `SOURCES`.
        if Path(function.__globals__.get("__file__", "")) in SOURCES:
            dispatcher._cache = KernelCache(f"{function.__module__}.{function.__name__}")
    return cast(F, dispatcher)


def _reduce_compile_time(dispatcher: Any, is_inlined: bool) -> None:
    """Patch `dispatcher` to skip two kinds of redundant compilation.

    Numba would compile the function again for every constant that it is passed, and it would
    optimize an inlined function both on its own and in its caller. With Numba 0.68, the patch cut
    the first `new_game().step(1)` from 12.3 to 10.4 CPU seconds.

    The patch only saves time, so it is skipped if Numba lacks the method.
    """
    get_call_template = getattr(dispatcher, "get_call_template", None)
    if get_call_template is None:
        return

    def get_nonliteral_call_template(argument_types: Any, *args: Any, **kwargs: Any) -> Any:
        previous_level = numba.config.OPT
        numba.config.OPT = type(previous_level)(0) if is_inlined else _DEFAULT_OPTIMIZATION_LEVEL
        try:
            nonliteral_types = tuple(map(numba.types.unliteral, argument_types))
            return get_call_template(nonliteral_types, *args, **kwargs)
        finally:
            numba.config.OPT = previous_level

    dispatcher.get_call_template = get_nonliteral_call_template


def _compile_internal[F: Callable[..., Any]](function: F, is_inlined: bool) -> F:
    dispatcher = numba.njit(
        function, no_cpython_wrapper=True, forceinline=is_inlined, **_COMPILER_OPTIONS
    )
    _reduce_compile_time(dispatcher, is_inlined)
    return cast(F, dispatcher)


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call, into the body of each caller."""
    return _compile_internal(function, is_inlined=True)


def noinline[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call, and that is too large or rare to force inline."""
    return _compile_internal(function, is_inlined=False)


def _describe_memory_layout(value: Any) -> Any:
    """Return what a kernel assumes about an argument's memory. Scalars are converted safely."""
    if isinstance(value, tuple):
        return [_describe_memory_layout(item) for item in value]
    if isinstance(value, np.ndarray | np.void):
        return {"dtype": value.dtype, "ndim": value.ndim, "contiguous": value.flags.c_contiguous}
    return None


def _add_layout_check(function: Callable[..., Any], first_args: tuple[Any, ...]) -> Any:
    """Wrap `function` to raise `TypeError` for arrays that differ in type from `first_args`."""
    expected_layout = _describe_memory_layout(first_args)

    def call_checked(*args: Any) -> Any:
        layout = _describe_memory_layout(args)
        if layout != expected_layout:
            raise TypeError(f"the kernel is bound to {expected_layout}, but received {layout}")
        return function(*args)

    return call_checked


def bind_signature[F: Callable[..., Any]](function: F) -> F:
    """Fix the argument types of a kernel at its first call, and skip type dispatch afterwards.

    Numba's dispatch takes longer than a game's step. Every later call must pass the same types, or
    the kernel corrupts memory, so use this only on hot paths. Under `NUMBA_BOUNDSCHECK`, an array
    of another type raises `TypeError`.
    """
    if numba.config.DISABLE_JIT:
        return function
    entry_point = None

    @wraps(function, updated=())
    def call_entry_point(*args: Any) -> Any:
        nonlocal entry_point
        if entry_point is None:
            entry_point = cast(Any, function).compile(tuple(map(numba.typeof, args)))
            if numba.config.BOUNDSCHECK:
                entry_point = _add_layout_check(entry_point, args)
        return entry_point(*args)

    return cast(F, call_entry_point)
