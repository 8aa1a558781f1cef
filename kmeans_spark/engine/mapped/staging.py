"""Rows cross from the JVM once, into files on the executors, and are removed when the fit ends."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from pyspark import StorageLevel
from pyspark.sql import DataFrame

from ...errors import EngineError
from ...memory import MemoryRows
from ...model.decoding import Decoder
from ...rows import Block, Rows, add_each
from .. import partitioning, spark_compat
from ..failures import explained, portable
from ..ingest import Report
from . import blockfiles, scratch, tasks
from .jobs import TRIES, Jobs
from .parquet import Scan
from .rows import LocalRows, SparkRows

LOCAL_PASSES = "spark.kmeans.localPasses"  # false makes each pass a job in local mode too
# Passes to run beside an idle executor before reading the source again for it: a fit may be about
# to end, and executors come in waves.
_PATIENCE = 3
_CANCELLABLE = ("spark.jobGroup.id", "spark.job.tags")


def passes_are_local(df: DataFrame) -> bool:
    allowed = spark_compat.session_setting(df.sparkSession, LOCAL_PASSES).lower() != "false"
    return allowed and spark_compat.is_local(str(df.sparkSession.sparkContext.master))


class Staged:
    """A DataFrame's rows in block files. Up to `small_bytes` of them come to the driver instead."""

    def __init__(
        self,
        df: DataFrame,
        decoder: Decoder,
        parts: int | None = None,
        small_bytes: int = 0,
        scan: Scan | None = None,
    ) -> None:
        """Given a `scan`, the tasks read its files in place of `df`."""
        self._scan = scan
        self.report = Report()
        self._df, self._decoder, self._parts, self._small_bytes = df, decoder, parts, small_bytes
        self._context: Any = df.sparkSession.sparkContext
        self._local = spark_compat.is_local(str(self._context.master))
        self._fit = scratch.begin()
        self._threads = ThreadPoolExecutor(self._context.defaultParallelism)  # started on demand
        self._jobs: Jobs | None = None
        self._handles: list[tasks.Handle] = []
        self._fetched: list[Block] = []
        self._executors: list[tuple[Path, ...]] = []  # each partition's, by its scratch roots
        self._considered, self._waited = 0, 0  # executors; and passes since there were more

    def load(self) -> int | None:
        """Stage the rows; or give up, and return how many partitions would serve much better."""
        cores, may_shuffle = partitioning.cores(self._df), not (self._parts or self._local)
        if self._scan:
            # Two RDDs of one recipe, since only the handles are persisted.
            source, handles = (self._scan.in_tasks(self._fit, self._decoder) for _ in range(2))
            adaptive = False
        else:
            stage = portable(partial(tasks.stage, fit=self._fit, decoder=self._decoder))
            df = partitioning.partitioned(self._df, cores, self._parts)
            staging: Any = df.mapInArrow(stage, "handle binary")
            with explained(read_before=False):  # An adaptive plan runs its shuffles now.
                source = staging.rdd.map(tasks.unpack)
            handles, adaptive = staging.rdd.map(tasks.unpack), spark_compat.is_adaptive(staging)
        count = source.getNumPartitions()
        # An adaptive plan has already run its shuffles, so do not restage it on a size estimate.
        if may_shuffle and count and not adaptive:
            estimate = spark_compat.estimated_bytes(self._df)
            if parts := partitioning.better_parts(count, cores, estimate):
                return parts
        handles.persist(StorageLevel.MEMORY_AND_DISK)
        self._jobs = Jobs(self._fit, handles, source)
        survey = tasks.Survey(self._fit, scratch.Sweep.now(), self._small_bytes // max(1, count))
        found = self._jobs.run(survey, add_each, partitioning.REPORT_BYTES)
        self._handles, self.report, self._executors, fetched = found or ([], Report(), [], [])
        self._jobs.fingerprints = [handle.fingerprint for handle in self._handles]
        if len(fetched) == sum(handle.blocks for handle in self._handles):
            self._fetched = [blockfiles.from_parts(*parts) for parts in fetched]
        return self._better_parts() if may_shuffle and not self._fetched else None

    def _better_parts(self) -> int | None:
        cores = partitioning.cores(self._df)  # More executors may have arrived meanwhile.
        share = len(set(self._executors)) / max(1, spark_compat.executors_alive(self._context))
        rows = [handle.fingerprint[0] for handle in self._handles]
        busy = min(cores * share, partitioning.parallelism(rows))
        return partitioning.better_parts(busy, cores, self.report.nbytes)

    def _share_with_latecomers(self) -> None:
        """Stage the rows again if executors that have come since would make passes much faster."""
        alive = spark_compat.executors_alive(self._context)
        idle = alive > max(self._considered, len(set(self._executors)))
        self._waited = self._waited + 1 if idle else 0
        if self._waited <= _PATIENCE:
            return
        self._considered = alive
        if not (parts := self._better_parts()):
            return
        # If the source has changed or a disk is full, the rows that we have still serve.
        with suppress(EngineError), closing(Staged(self._df, self._decoder, parts)) as new:
            with explained(read_before=True):
                new.load()
            assert self._jobs and new._jobs
            if new.report.fingerprint == self.report.fingerprint:
                self._jobs.exchange(new._jobs)
                self._fit, new._fit = new._fit, self._fit
                self._handles, new._handles = new._handles, self._handles
                self._executors, new._executors = new._executors, self._executors

    def rows(self) -> Rows:
        """Closing them closes this."""
        assert self._jobs
        if self._fetched:
            self.close()
            return MemoryRows(self._fetched)
        if not passes_are_local(self._df):
            self._jobs.before_pass = self._share_with_latecomers
            return SparkRows(self._jobs, self.report.info, self.close)
        paths = [
            blockfiles.fit_folder(self._fit, handle.name, roots) / str(number)
            for handle, roots in zip(self._handles, self._executors, strict=True)
            for number in range(handle.blocks)
        ]
        return LocalRows(paths, self.report.info, self._threads, self.close)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        scratch.end(self._fit)
        jobs, self._jobs = self._jobs, None
        if jobs:
            # Never hide the error that ended the fit: the context may be stopped or cancelled.
            with suppress(Exception):
                self._sweep(jobs.handles)
            with suppress(Exception):
                jobs.release()

    def _sweep(self, handles: Any) -> None:
        sweep, context = scratch.Sweep.now(), self._context
        if self._local and self._executors:
            sweep.clean(self._executors[0])
        elif spark_compat.executors_alive(context):
            with _beyond_cancelling(context):
                slots = context.defaultParallelism
                anywhere = context.parallelize(range(slots), slots)
                missed = set(self._executors) - set(anywhere.mapPartitions(sweep).collect())
                # The handles lead to the right executors, but a lost one would be staged again.
                for _ in range(TRIES):  # An executor may be busy ending a cancelled task.
                    if missed:
                        missed -= set(handles.mapPartitions(sweep).collect())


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
