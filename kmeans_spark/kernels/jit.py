"""How every kernel is compiled and called."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from .code_cache import CodeCache

Array = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Compile on first use, without the GIL, and keep the machine code on disk where possible."""
    kernel: Any = numba.njit(nogil=True, error_model="numpy")(function)
    kernel._cache = CodeCache(kernel)
    kernel.compile = kernel._cache.compile_in_turn
    return cast(F, kernel)


def inlined(function: F) -> F:
    """A helper that LLVM merges into the kernels that call it."""
    # Without the reference counter, passing an array costs no atomic operation.
    options: Any = {"forceinline": True, "_nrt": False}
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(error_model="numpy", **options)(function))


def frozen(array: Array) -> Array:
    """A read-only, contiguous view, so that mapped and in-memory rows share one signature."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def compact(weights: Array) -> Array:
    """Like `frozen`, but one number if that is all the array repeats; index it with a clamp."""
    return frozen(weights[:1] if weights.strides == (0,) else weights)
