"""In local mode, a pass's large arguments and results go through files rather than the JVM.

Spark copies them several times each way, which at large k x d takes longer than the arithmetic.
"""

from __future__ import annotations

import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import blockfiles

LARGE_BYTES = 4 << 20


def _fetch(path: Path) -> Any:
    return blockfiles.parse(np.fromfile(path, np.uint8))


@dataclass(frozen=True)
class _Parcel:
    """Pickles as a path, and unpickles as the value in that file."""

    path: Path

    def __reduce__(self) -> tuple[Any, ...]:
        return _fetch, (self.path,)


@dataclass(frozen=True)
class Handover:
    folder: Path

    @property
    def value(self) -> bytes:
        """The pass's payload, as a broadcast would give it."""
        return (self.folder / "payload").read_bytes()

    def results(self, action: Callable[..., list[Any]], *arguments: Any) -> list[_Parcel]:
        parcels = []
        for value in action(*arguments):
            parcels.append(_Parcel(self.folder / uuid.uuid4().hex))
            blockfiles.write(parcels[-1].path, value)
        return parcels


@contextmanager
def handover(context: Any, payload: bytes) -> Iterator[Handover]:
    """A private folder for one pass, where PySpark keeps its own broadcasts' files."""
    with tempfile.TemporaryDirectory(dir=context._temp_dir, ignore_cleanup_errors=True) as folder:
        Path(folder, "payload").write_bytes(payload)
        yield Handover(Path(folder))
