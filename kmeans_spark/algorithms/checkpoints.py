"""Progress reports and checkpoints for the loop over all rows."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from ..distances.family import Family
from ..rows import Array, Rows
from .columns import UsedColumns
from .lloyd import Run, Stop, begin, finish

CHECKPOINT_FORMAT = 1


class Checkpoints(Protocol):
    """Keeps the latest snapshot of a fit, under a fingerprint of its data and options."""

    def load(self, fingerprint: str) -> bytes | None: ...

    def save(self, fingerprint: str, snapshot: Callable[[], bytes]) -> None:
        """Called every iteration; the store decides when a snapshot is worth taking."""


@dataclass(frozen=True)
class Watch:
    progress: Callable[[dict[str, Any]], None] | None = None
    checkpoints: Checkpoints | None = None
    fingerprint: str = ""
    columns: UsedColumns | None = None  # that the fit runs on

    def narrowed(self, centres: Array) -> Array:
        """A snapshot's centres on the fit's columns. Format 1 allows them all."""
        if self.columns is None or centres.shape[1] < len(self.columns.used):
            return centres
        return np.delete(centres, np.flatnonzero(~self.columns.used), axis=1)

    def lloyd(
        self, rows: Rows, family: Family, starts: Callable[[], Sequence[Array]], stop: Stop
    ) -> list[Run]:
        """Run the loop from the checkpoint if there is one, and else from `starts()`."""
        saved = None if self.checkpoints is None else self.checkpoints.load(self.fingerprint)
        runs = self._restored(rows, family, saved) if saved else None
        return finish(rows, family, runs or begin(rows, family, starts()), stop, self._observe)

    def _restored(self, rows: Rows, family: Family, snapshot: bytes) -> list[Run]:
        with np.load(io.BytesIO(snapshot), allow_pickle=False) as archive:
            records = json.loads(archive["header"].item())["runs"]
            starts = [self.narrowed(archive[f"arr_{i}"]) for i in range(len(records))]
        runs = []
        for run, record in zip(begin(rows, family, starts), records, strict=True):
            history, origin = tuple(record["history"]), np.array(record["origin"])[run.origin]
            # Centres in a derived space, such as a kernel's, need that same space.
            if history and not np.isclose(run.cost, history[-1]["cost"], 1e-6, 0):
                return []
            runs.append(replace(run, origin=origin, history=history, reason=record["reason"]))
        return runs

    def _observe(self, runs: list[Run]) -> None:
        if self.checkpoints is not None:
            self.checkpoints.save(self.fingerprint, lambda: _snapshot(runs))
        if self.progress:
            self.progress(min(runs, key=lambda run: (-len(run.history), run.cost)).history[-1])


def _snapshot(runs: list[Run]) -> bytes:
    """A NumPy archive: each run's centres, and one JSON text for the rest."""
    records = [
        {"origin": run.origin.tolist(), "history": run.history, "reason": run.reason}
        for run in runs
    ]
    header = json.dumps({"format": CHECKPOINT_FORMAT, "runs": records})
    buffer = io.BytesIO()
    np.savez(buffer, *(run.centres for run in runs), header=np.array(header))
    return buffer.getvalue()
