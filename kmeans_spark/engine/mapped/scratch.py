"""The names of fits' scratch folders, and the removal of those whose fit has ended."""

from __future__ import annotations

import threading
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..workers import acknowledge
from . import blockfiles

_PREFIX = f"kmeans-{uuid.uuid4().hex}-"  # of this driver process
_lock = threading.Lock()
_live: set[int] = set()
_started = 0


def begin() -> str:
    """The folder name of a new fit."""
    global _started
    with _lock:
        _started += 1
        _live.add(_started)
        return f"{_PREFIX}{_started}"


def end(fit: str) -> None:
    with _lock:
        _live.discard(int(fit.removeprefix(_PREFIX)))


@dataclass(frozen=True)
class Sweep:
    """Removes every ended fit's folder: no job is sure to visit all executors, but a later may."""

    prefix: str
    started: int  # fits that begin after this snapshot are left alone
    live: frozenset[int]

    @staticmethod
    def now() -> Sweep:
        with _lock:
            return Sweep(_PREFIX, _started, frozenset(_live))

    def clean(self, roots: Iterable[Path]) -> None:
        for root in roots:
            for folder in list(root.glob(f"{self.prefix}*")):
                number = int(folder.name.removeprefix(self.prefix))
                if number <= self.started and number not in self.live:
                    blockfiles.remove(folder)

    def __call__(self, items: Iterable[object] = ()) -> list[tuple[Path, ...]]:
        """Clean this executor, and return its scratch roots, which identify it."""
        acknowledge()
        for _ in items:  # A worker whose input is left unread exits.
            pass
        roots = tuple(blockfiles.scratch_roots())
        self.clean(roots)
        return [roots]
