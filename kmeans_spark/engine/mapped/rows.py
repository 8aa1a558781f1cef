"""The Spark engine: rows cross from the JVM once, into files on the executors.

Passes run over a small persisted RDD of handles, which sends each task to its files. The
unpersisted original is kept to stage a lost partition again.
"""

from __future__ import annotations

import operator
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any, TypeVar

from pyspark import StorageLevel, cloudpickle
from pyspark.sql import DataFrame

from ...errors import EngineError
from ...model.decoding import Decoder
from ...rows import Block, Matrix, RowInfo, add_each, describe
from .. import partitioning
from ..failures import CHANGED, explained, portable
from ..ingest import Report
from . import blockfiles, scratch, tasks
from .handover import LARGE_BYTES, handover
from .tasks import Derivation, Handle, Lane, Outcome

S = TypeVar("S")
T = TypeVar("T")

_REPAIRS = 3  # tries at a job that must reach certain files
_CANCELLABLE = ("spark.jobGroup.id", "spark.job.tags")


class Staged:
    """A DataFrame's rows on the executors, and the jobs that run on them."""

    def __init__(
        self, df: DataFrame, decoder: Decoder, parts: int | None = None, small_bytes: int = 0
    ) -> None:
        self.context: Any = df.sparkSession.sparkContext
        self.fit = scratch.begin()
        self.report = Report()
        self.broadcasts: list[Any] = []
        self.fetched: list[Block] = []  # every block, if they were few enough to come at once
        self._df, self._decoder, self._parts, self._small_bytes = df, decoder, parts, small_bytes
        self._local = partitioning.is_local(str(self.context.master))
        self._handles: Any = None
        self._executors: set[tuple[Path, ...]] = set()  # by their scratch roots
        self._fingerprints: list[tuple[int, int]] | None = None

    def load(self) -> int | None:
        """Stage the rows; or give up, and return how many partitions would serve much better."""
        try:
            parts = self._load(may_shuffle=not (self._parts or self._local))
        except BaseException:
            self.close()
            raise
        if parts:
            self.close()
        return parts

    def _load(self, may_shuffle: bool) -> int | None:
        cores = partitioning.cores(self._df)
        stage = portable(partial(tasks.stage, fit=self.fit, decoder=self._decoder))
        df = partitioning.partitioned(self._df, cores, self._parts)
        staging: Any = df.mapInArrow(stage, "handle binary")
        with explained(read_before=False):  # An adaptive plan runs its shuffles now.
            self._source = staging.rdd
        count = self._source.getNumPartitions()
        # Those shuffles are not repeated on the word of an estimate.
        if may_shuffle and count and not partitioning.is_adaptive(staging):
            parts = partitioning.better_parts(count, cores, partitioning.estimated_bytes(self._df))
            if parts:
                return parts
        self._handles = self._source.map(tasks.unpack).persist(StorageLevel.MEMORY_AND_DISK)
        self._target, self._lanes = self._handles, [Lane(p, 0, 1) for p in range(count)]
        survey = tasks.Survey(self.fit, scratch.Sweep.now(), self._small_bytes // max(1, count))
        found = self.run(survey, add_each, partitioning.REPORT_BYTES)
        handles, self.report, executors, fetched = found or ([], Report(), [], [])
        self._executors.update(executors)
        self._fingerprints = [handle.fingerprint for handle in handles]
        if self.report.info and len(fetched) == sum(handle.blocks for handle in handles):
            self.fetched = [blockfiles.from_parts(*parts) for parts in fetched]
            return None
        if self._local:
            self._spread(handles, cores)
        if not (may_shuffle and self.report.info):
            return None
        cores = partitioning.cores(self._df)  # More executors may have arrived meanwhile.
        reached = cores * len(self._executors) / max(1, self._executors_alive())
        busy = min(reached, partitioning.parallelism([rows for rows, _ in self._fingerprints]))
        return partitioning.better_parts(busy, cores, self.report.info.nbytes)

    def _executors_alive(self) -> int:
        return self.context._jsc.sc().getExecutorMemoryStatus().size() - (not self._local)

    def _spread(self, handles: Sequence[Handle], cores: int) -> None:
        """Let several tasks share each partition when one is much more than a core's share.

        Only in local mode: another executor would stage its own copy, perhaps in another order.
        """
        blocks = [handle.blocks for handle in handles]
        ways = min(
            max(blocks, default=0), round(cores * max(blocks, default=0) / (sum(blocks) or 1))
        )
        if ways > 1:
            self._target = self.context.union([self._handles] * ways)
            self._lanes = [Lane(p, i, ways) for i in range(ways) for p in range(len(handles))]

    def run_pass(self, chain: Sequence[Derivation], content: bytes, merge: Any, size: int) -> Any:
        """A pass of a pickled (fn, shared), whose results have about `size` bytes each."""
        if self._local and size > LARGE_BYTES:
            with handover(self.context, content) as files:
                action = tasks.Pass(self.fit, chain, files, merge)
                return self.run(partial(files.results, action), merge, size)
        with partitioning.shipped(self.context, content) as payload:
            return self.run(tasks.Pass(self.fit, chain, payload, merge), merge, size)

    def run(self, action: Any, merge: Callable[[Any, Any], Any], result_bytes: int) -> Any:
        """One job (more, after a loss): the merged results of an action on every lane."""
        task = tasks.Task(action, self._lanes, self._fingerprints)
        with explained(read_before=self._fingerprints is not None):
            outcomes = self._everywhere(task, merge, result_bytes)
            # A task that ran away from its files will find them when fewer tasks compete.
            before = len(self._lanes) + 1
            while not self._local and 0 < len(lost := _lost(outcomes)) < before:
                before = len(lost)
                outcomes.update(self._on(self._target, task, lost))
            for _ in range(_REPAIRS):
                if lost := _lost(outcomes):
                    outcomes.update(self._repair(task, lost))
                    # Lanes that read the old copy's blocks do not complement the new copy's.
                    if self._target is not self._handles:
                        outcomes = self._everywhere(task, merge, result_bytes)
        if _lost(outcomes):
            raise EngineError("Scratch files vanish as they are written: check spark.local.dir.")
        values = [value for i in sorted(outcomes) for value in outcomes[i].values]
        return reduce(merge, values) if values else None

    def _everywhere(
        self, task: tasks.Task, merge: Callable[[Any, Any], Any], result_bytes: int
    ) -> dict[int, Outcome]:
        results = self._target.mapPartitionsWithIndex(task)
        for count, width in partitioning.merge_levels(len(self._lanes), result_bytes):
            results = results.repartitionAndSortWithinPartitions(
                count, partial(_group, width=width)
            ).mapPartitions(partial(_merge_run, merge=merge))
        return _unchanged(results.collect())

    def _on(self, rdd: Any, task: Any, partitions: Iterable[int]) -> dict[int, Outcome]:
        job = rdd.mapPartitionsWithIndex(task)
        return _unchanged(self.context.runJob(job, list, sorted(partitions)))

    def _repair(self, task: tasks.Task, lost: Sequence[int]) -> dict[int, Outcome]:
        # Zipped with its handle, the rebuild runs on the executor that later passes will use.
        pairs = self._handles.zip(self._source.map(tasks.unpack))
        partitions = {self._lanes[i].partition for i in lost}
        return self._on(pairs, tasks.Repair(self.fit, task), partitions)

    def close(self) -> None:
        scratch.end(self.fit)
        if self._handles is None:
            return
        # Never hide the error that ended the fit: the context may be stopped or cancelled.
        with suppress(Exception):
            self._sweep()
        with suppress(Exception):
            handles, self._handles = self._handles, None
            handles.unpersist()
            while self.broadcasts:
                self.broadcasts.pop().destroy()

    def _sweep(self) -> None:
        sweep = scratch.Sweep.now()
        if self._local and self._executors:
            sweep.clean(*self._executors)
        elif self._executors_alive():
            with _beyond_cancelling(self.context):
                slots = self.context.defaultParallelism
                anywhere = self.context.parallelize(range(slots), slots)
                missed = self._executors - set(anywhere.mapPartitions(sweep).collect())
                # The handles lead to the right executors, but a lost one would be staged again.
                for _ in range(_REPAIRS):  # An executor may be busy ending a cancelled task.
                    if missed:
                        missed -= set(self._handles.mapPartitions(sweep).collect())


@contextmanager
def _beyond_cancelling(context: Any) -> Iterator[None]:
    """Leave the caller's job group and tags, whose later jobs may be cancelled too."""
    before = {key: context.getLocalProperty(key) for key in _CANCELLABLE}
    for key in before:
        context.setLocalProperty(key, None)
    try:
        yield
    finally:
        for key, value in before.items():
            context.setLocalProperty(key, value)


def _unchanged(outcomes: Sequence[tuple[int, Outcome]]) -> dict[int, Outcome]:
    if any(outcome.status == "changed" for _, outcome in outcomes):
        raise EngineError(CHANGED)
    return dict(outcomes)


def _lost(outcomes: dict[int, Outcome]) -> list[int]:
    return [index for index, outcome in outcomes.items() if outcome.status == "lost"]


def _group(index: int, width: int) -> int:
    return index // width


def _merge_run(
    outcomes: Iterable[tuple[int, Outcome]], merge: Callable[[Any, Any], Any]
) -> list[tuple[int, Outcome]]:
    """Merge neighbouring lanes' results. Failures pass through, and keep their place in order."""
    merged: list[tuple[int, Outcome]] = []
    for index, outcome in outcomes:
        if merged and merged[-1][1].status == outcome.status == "done":
            values = merged[-1][1].values + outcome.values
            merged[-1] = (merged[-1][0], Outcome("done", values and [reduce(merge, values)]))
        else:
            merged.append((index, outcome))
    return merged


class SparkRows:
    """`Rows` over staged partitions, perhaps through a chain of derivations."""

    def __init__(self, staged: Staged, chain: Sequence[Derivation] = ()) -> None:
        self._staged, self._chain = staged, tuple(chain)

    @cached_property
    def info(self) -> RowInfo:
        if self._chain:
            return self.aggregate(describe, None)
        assert self._staged.report.info is not None
        return self._staged.report.info

    def aggregate(
        self,
        fn: Callable[[Block, S], T],
        shared: S,
        merge: Callable[[T, T], T] = operator.add,
        result_bytes: int = 0,
    ) -> T:
        content = cloudpickle.dumps((fn, shared))
        return self._staged.run_pass(self._chain, content, merge, max(result_bytes, len(content)))

    def derive(self, fn: Callable[[Matrix, S], Matrix], shared: S) -> SparkRows:
        recipe = self._staged.context.broadcast(cloudpickle.dumps((fn, shared)))
        self._staged.broadcasts.append(recipe)
        return SparkRows(self._staged, [*self._chain, Derivation(uuid.uuid4().hex, recipe)])

    def close(self) -> None:
        if not self._chain:
            self._staged.close()
