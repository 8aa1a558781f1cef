"""Compiled kernels on disk, so that each is compiled once however the package was shipped.

numba's own cache has one folder, and fails the call if that is full or, for a package in a zip,
cannot be written. It also checks only a kernel's own file, and not the helpers that it inlines.
Here code is looked for in several folders and saved in the first that takes it. It is named by all
that it depends on, so it stays valid when a built environment is copied to other machines.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, compiler_lock, serialize
from numba.misc.appdirs import user_cache_dir

_PACKAGE: Any = files(__package__)  # a folder, or part of a zip


def _digest(folder: Any) -> bytes:
    parts = [
        _digest(each) if each.is_dir() else each.read_bytes()
        for each in sorted(folder.iterdir(), key=lambda each: each.name)
        if each.name.endswith(".py") or (each.is_dir() and each.name != "__pycache__")
    ]
    return hashlib.sha256(b"".join(parts)).digest()


_FOLDER = f"kernels-{_digest(_PACKAGE).hex()[:12]}"  # of all that a kernel may inline


def _folders() -> list[Any]:
    """In the order of preference. Loading runs the code, so none may be open to other users."""
    asked_for = [Path(each) for each in [os.environ.get("NUMBA_CACHE_DIR")] if each]
    home = Path(user_cache_dir("numba"))  # starts with ~ for a user who has no home
    usual = [_PACKAGE / "__pycache__", *([home] if home.is_absolute() else [])]
    # Spark gives a worker its executor's own folders under this name; elsewhere it may be /tmp.
    scratch = map(Path, os.environ.get("SPARK_LOCAL_DIRS", "").split(","))
    private = [each for each in scratch if each.name.startswith("blockmgr-")]
    return [each / _FOLDER for each in (*asked_for, *usual, *private)]


def _on_disk() -> list[Path]:
    return [each for each in _folders() if isinstance(each, Path)]


class CodeCache(caching.NullCache):
    """A file for each signature of a kernel and each kind of processor."""

    def __init__(self, kernel: Any) -> None:
        function = kernel.py_func
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self._line = function.__code__.co_firstlineno
        self._context, self._compile = kernel.targetctx, kernel.compile

    def _file(self, signature: Any) -> str:
        platform = sys.implementation.cache_tag, self._context.codegen().magic_tuple()
        key = repr((self._line, str(signature), numba.__version__, platform))
        return f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.nbc"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        for folder in _folders():
            # A crash of the machine can leave a file cut short.
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                parts = pickle.loads((folder / self._file(sig)).read_bytes())
                return compiler.CompileResult._rebuild(target_context, *parts)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # addresses, which hold only in this process
            return
        content = serialize.dumps(cres._reduce())
        for folder in _on_disk():
            partial = folder / uuid.uuid4().hex
            try:
                folder.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(content)
                partial.replace(folder / self._file(sig))
                return
            except OSError:
                with suppress(OSError):
                    partial.unlink()

    def compile_in_turn(self, signature: Any) -> Callable[..., Any]:
        """Of the workers that need a kernel at once, one compiles it and the others load it."""
        # numba's lock comes first, and then callers' files before callees', so none can deadlock.
        with compiler_lock.global_compiler_lock, _locked(f"{self._file(signature)}.lock"):
            return self._compile(signature)


@contextmanager
def _locked(name: str) -> Iterator[None]:
    with ExitStack() as held:
        for folder in _on_disk():
            with suppress(ImportError, OSError):  # Windows and some mounts have no such lock.
                import fcntl

                folder.mkdir(parents=True, exist_ok=True)
                fcntl.flock(held.enter_context((folder / name).open("ab")), fcntl.LOCK_EX)
                break
        yield
