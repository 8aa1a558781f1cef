"""How every kernel is compiled and called."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])


def _digest(folder: Any) -> bytes:
    parts = [
        _digest(each) if each.is_dir() else each.read_bytes()
        for each in sorted(folder.iterdir(), key=lambda each: each.name)
        if each.name.endswith(".py") or (each.is_dir() and each.name != "__pycache__")
    ]
    return hashlib.sha256(b"".join(parts)).digest()


_SOURCES = _digest(files(__package__)).hex()[:12]  # of all that a kernel may inline


def compiled(function: F) -> F:
    """Compile on first use, without the GIL, and keep the machine code on disk where possible."""
    # numba names the cached code after the function, and checks only the function's own file.
    function.__qualname__ += f"_{_SOURCES}"
    kernel = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # No folder is writable: each process compiles for itself.
        kernel.enable_caching()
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
