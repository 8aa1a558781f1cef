"""Progress reports and checkpoints of a fit."""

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
from .progress import announce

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

    def saved(self) -> dict[str, Array] | None:
        """The arrays of this fit's latest checkpoint, by name."""
        snapshot = None if self.checkpoints is None else self.checkpoints.load(self.fingerprint)
        if not snapshot:
            return None
        with np.load(io.BytesIO(snapshot), allow_pickle=False) as archive:
            return dict(archive)

    def iterating(self) -> dict[str, Array] | None:
        """The latest checkpoint, if it is one of Lloyd's loop."""
        saved = self.saved()
        return saved if saved and "header" in saved else None

    def report(
        self,
        record: dict[str, Any],
        arrays: Callable[[], dict[str, Any]],
        searched: float | None = None,
    ) -> None:
        """After an iteration: offer a checkpoint, which is a NumPy archive, and show progress.

        A step of the search says what share of that is `searched`.
        """

        def snapshot() -> bytes:
            np.savez(buffer := io.BytesIO(), **arrays())
            return buffer.getvalue()

        if self.checkpoints is not None:
            self.checkpoints.save(self.fingerprint, snapshot)
        count = record["iteration"]
        detail = f"{count}, cost {record['cost']:.6g}"
        if searched is None:  # Nobody knows how many are to come, so the bar slows down.
            announce("iterations", count / (count + 10), detail)
        else:
            announce("search", searched, detail)
        if self.progress:
            self.progress(record)

    def narrowed(self, centres: Array) -> Array:
        """Saved centres on the columns that the fit uses. They may have been saved with all."""
        if self.columns is None or centres.shape[1] < len(self.columns.used):
            return centres
        return np.delete(centres, np.flatnonzero(~self.columns.used), axis=1)

    def lloyd(
        self, rows: Rows, family: Family, starts: Callable[[], Sequence[Array]], stop: Stop
    ) -> list[Run]:
        """Run the loop from the checkpoint if there is one, and else from `starts()`."""
        runs = self._restored(rows, family, saved) if (saved := self.iterating()) else None
        if not runs:
            centres = starts()
            announce("iterations")
            runs = begin(rows, family, centres)
        return finish(rows, family, runs, stop, self._observe)

    def _restored(self, rows: Rows, family: Family, saved: dict[str, Array]) -> list[Run]:
        records = json.loads(saved["header"].item())["runs"]
        starts = [self.narrowed(saved[f"arr_{i}"]) for i in range(len(records))]
        runs = []
        for run, record in zip(begin(rows, family, starts), records, strict=True):
            history, origin = tuple(record["history"]), np.array(record["origin"])[run.origin]
            # Centres in a derived space, such as a kernel's, need that same space.
            if history and not np.isclose(run.cost, history[-1]["cost"], 1e-6, 0):
                return []
            runs.append(replace(run, origin=origin, history=history, reason=record["reason"]))
        return runs

    def _observe(self, runs: list[Run]) -> None:
        leader = min(runs, key=lambda run: (-len(run.history), run.cost))
        self.report(leader.history[-1], lambda: _arrays(runs))


def _arrays(runs: list[Run]) -> dict[str, Any]:
    """Each run's centres, and one JSON text for the rest."""
    records = [
        {"origin": run.origin.tolist(), "history": run.history, "reason": run.reason}
        for run in runs
    ]
    header = json.dumps({"format": CHECKPOINT_FORMAT, "runs": records})
    return {"header": header} | {f"arr_{i}": run.centres for i, run in enumerate(runs)}
