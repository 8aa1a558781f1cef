"""The state of a long fit, kept beside the output so that the same command can go on from it."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable

from kmeans_spark.filesystem import Location

PREFIX = "checkpoint-"


class Checkpoints:
    """The store that `estimator.watch` takes. The fingerprint covers the data and the options."""

    def __init__(self, work: Location, seconds: float) -> None:
        self._work = work
        self._seconds = seconds
        self._due = time.monotonic() + seconds
        self.resumed = False

    def _files(self, fingerprint: str) -> tuple[str, list[Location]]:
        """The stem of this fit's files, and the files, oldest first."""
        stem = f"{PREFIX}{hashlib.sha256(fingerprint.encode()).hexdigest()[:32]}-"
        return stem, [each for each in self._work.children() if each.name.startswith(stem)]

    def load(self, fingerprint: str) -> bytes | None:
        for file in reversed(self._files(fingerprint)[1]):
            content = file.read_bytes()
            if content[:32] == hashlib.sha256(content[32:]).digest():  # else cut short by a kill
                self.resumed = True
                return content[32:]
        return None

    def save(self, fingerprint: str, snapshot: Callable[[], bytes]) -> None:
        if time.monotonic() < self._due:
            return
        stem, older = self._files(fingerprint)
        number = int(older[-1].name.removeprefix(stem)) + 1 if older else 0
        state = snapshot()
        (self._work / f"{stem}{number:09d}").write_bytes(hashlib.sha256(state).digest() + state)
        for file in older:
            file.delete()
        self._due = time.monotonic() + self._seconds
