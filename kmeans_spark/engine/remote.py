"""Block files on Spark Connect, so that rows and bounds stay on the workers.

Jobs run over a small cached DataFrame of handles, which sends each task to its files. Connect
cannot stage one partition again, and a hosted worker may have no disk that lasts. So once files are
lost, the fit goes on with the engine that re-sends the rows, which until then has read nothing.
"""

from __future__ import annotations

import operator
import os
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pyspark import TaskContext, cloudpickle
from pyspark.sql import DataFrame

from ..memory import MemoryRows
from ..model.decoding import Decoder
from ..rows import Block, Matrix, Rows, add_each
from . import delivery, frames, partitioning
from .cached import Cached
from .failures import explained
from .mapped import blockfiles, scratch, tasks
from .mapped.jobs import Merge, Outcomes, lost, merge_neighbours, merged, retried, unchanged
from .mapped.tasks import Handle, Outcome

S = TypeVar("S")
T = TypeVar("T")

_HANDLE_BYTES = 1 << 10
# A server outlives its clients, and one that is killed leaves its files. Removing a live fit's
# would cost it only time.
_ABANDONED_SECONDS = 6 * 3600


def _roots() -> list[Path]:
    return blockfiles.scratch_roots() if "SPARK_LOCAL_DIRS" in os.environ else []


def _stage(batches: Iterable[Any], fit: str, decoder: Decoder, name: str) -> Iterator[Any]:
    """The partition's handle, or None where it cannot be written."""
    handle = None
    with suppress(OSError):
        for folder in [each for root in _roots() for each in root.glob("kmeans-*-*")]:
            with suppress(FileNotFoundError):
                if folder.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    blockfiles.remove(folder)
        handle = tasks.write_partition(batches, fit, decoder)[0] if _roots() else None
    for _ in batches:  # A worker whose input is left unread exits.
        pass
    yield frames.cut(0, handle, _HANDLE_BYTES)


def _attempt(
    values: Iterable[tuple[int, Handle | None]], task: tasks.Task, only: Collection[int] | None
) -> list[tuple[int, Outcome]]:
    context: Any = TaskContext.get()
    index, ((_, handle),) = context.partitionId(), values
    if only is not None and index not in only:
        return []
    return task(index, [handle]) if handle and _roots() else [(index, Outcome("lost", []))]


def _join(left: list[Any], right: list[Any], merge: Merge | None) -> list[Any]:
    return merge_neighbours(merge, left + right) if merge else left + right


def _sweep(values: Iterable[Any], sweep: scratch.Sweep) -> list[tuple[Path, ...]]:
    return sweep(values) if _roots() else []


def _nothing(batches: Iterable[Any]) -> Iterator[Any]:
    return (batch for batch in batches if False)


class Remote(Cached):
    """Up to `small_bytes` of rows come to the client instead."""

    def __init__(
        self, df: DataFrame, decoder: Decoder, parts: int | None = None, small_bytes: int = 0
    ) -> None:
        super().__init__(df, decoder, parts)
        self.fit, self._small_bytes = scratch.begin(), small_bytes
        self._handles = self.keep(self.source, _stage, fit=self.fit, decoder=decoder)
        self._usable = self._written = bool(self._kept)  # Uncached, each pass would stage anew.
        self._fingerprints: list[tuple[int, int]] | None = None
        self._fetched: list[Block] = []

    def load(self) -> int | None:
        survey = tasks.Survey(self.fit, scratch.Sweep.now(), self._small_bytes // self.cores)
        found = self.on_files(survey, add_each, partitioning.REPORT_BYTES)
        if not found:
            return super().load()
        handles, self.report, _, fetched = found[0]
        self._fingerprints = [handle.fingerprint for handle in handles]
        if len(fetched) == sum(handle.blocks for handle in handles):
            self._fetched = [blockfiles.from_parts(*parts) for parts in fetched]
        return self.better_parts([count for count, _ in self._fingerprints])

    def shipped(self, content: bytes) -> bytes | delivery.Delivery:
        """A pass's payload: the bytes, or for many bytes what finds them on the executors."""
        if len(content) <= delivery.PIECE_BYTES:
            return content
        sent = delivery.Delivery(self.fit, uuid.uuid4().hex, len(content))
        for piece in sent.pieces(content):
            self.on_files(piece, operator.add, 0)
        return sent

    def on_files(self, action: Any, merge: Merge, result_bytes: int) -> list[Any]:
        """Any merged result in a list, which is empty from the time that files are lost."""
        if not self._usable:
            return []
        task = tasks.Task(action, self._fingerprints)

        def run(only: list[int] | None) -> Outcomes:
            work = partial(_attempt, task=task, only=only and set(only))
            join = partial(_join, merge=None if only else merge)
            return unchanged(
                frames.run(self._handles, self.partitions, work, join, result_bytes) or []
            )

        with explained(read_before=self._fingerprints is not None):
            outcomes = retried(run(None), run)
        self._usable = bool(outcomes) and not lost(outcomes)
        return merged(outcomes, merge) if self._usable else []

    def rows(self) -> Rows:
        if self._fetched:
            self.close()
            return MemoryRows(self._fetched)
        return RemoteRows(self, super().rows(), ())

    def close(self) -> None:
        scratch.end(self.fit)
        if self._written:
            self._written = False
            with suppress(Exception):  # Never hide the error that ended the fit.
                self._sweep()
        super().close()

    def _sweep(self) -> None:
        work, count = partial(_sweep, sweep=scratch.Sweep.now()), self.cores
        anywhere = frames.through(self.source.sparkSession.range(0, count, 1, count), _nothing)
        # The handles lead to the right executors, but would stage again what failed or was lost.
        values = self._handles if self._usable and self._fingerprints else anywhere
        frames.run(values, count, work, operator.add, 0)


@dataclass(eq=False)
class RemoteRows(Rows):
    remote: Remote
    resent: Rows  # the same rows, for when the files are lost
    chain: Sequence[tasks.Derivation]  # from the staged rows to these

    def __post_init__(self) -> None:
        self.known = self.resent.known

    def run(self, work: Callable[[Block], T], merge: Callable[[T, T], T], result_bytes: int) -> T:
        content = cloudpickle.dumps(work)
        size, payload = max(result_bytes, len(content)), self.remote.shipped(content)
        del content  # It may be as large as the centres.
        action = tasks.Pass(self.remote.fit, self.chain, payload, merge)
        found = self.remote.on_files(action, merge, size)
        return found[0] if found else self.resent.run(work, merge, result_bytes)

    def derive(self, fn: Callable[[Matrix, S], Matrix], shared: S) -> Rows:
        step = tasks.Derivation(uuid.uuid4().hex, cloudpickle.dumps((fn, shared)))
        return RemoteRows(self.remote, self.resent.derive(fn, shared), [*self.chain, step])

    def close(self) -> None:
        self.resent.close()
