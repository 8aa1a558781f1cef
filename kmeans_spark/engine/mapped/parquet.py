"""Staging without the JVM, for a DataFrame that is no more than Parquet files.

Spark would turn the files' columns into rows, and those back into columns. Whatever is not plainly
the same here as there is left to Spark: other plans, other types, and files that do not read. So
are HDFS and object stores, for which only the JVM has the credentials.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_type

from ...cores import pool
from ...model.decoding import Decoder
from ...rows import Rows
from .. import partitioning, spark_compat
from ..failures import portable
from ..ingest import Report
from . import blockfiles, scratch, tasks
from .row_groups import Group, Reader, outline
from .rows import LocalRows

_NUMBERS = (T.FloatType, T.DoubleType, T.IntegralType)


@dataclass(frozen=True)
class Columns:
    """The stored columns that make up the rows."""

    df: DataFrame  # with only these columns
    features: list[str]
    whole: bool  # whether the one feature is an array or a Vector
    weight: str | None
    carried: Sequence[str] = ()  # more columns, of text or numbers, that the batches end with


@dataclass(frozen=True)
class Scan:
    """The row groups that Spark's scan would read."""

    context: Any
    reader: Reader
    groups: list[Group]

    @staticmethod
    def of(columns: Columns, staged: T.DataType) -> Scan | None:
        """None leaves the reading to Spark. `staged` is the type of a row there."""
        kinds = {each.name: _stored(each.dataType) for each in columns.df.schema}
        if any(kind is None for kind in kinds.values()):
            return None
        names = columns.features, columns.whole, columns.weight
        reader = Reader(*names, kinds, to_arrow_type(staged), columns.carried)
        try:  # The plan is private to Spark, and another release may change it.
            files = spark_compat.local_parquet_files(columns.df)
            found = list(pool().map(reader.groups, files or ()))
        except (Py4JError, OSError, pa.ArrowException):
            return None
        groups = [group for some in found for group in some or ()]
        if None in found or not groups:
            return None
        return Scan(columns.df.sparkSession.sparkContext, reader, groups)

    def is_whole(self, report: Report) -> bool:
        return report.census.rows == sum(group.rows for group in self.groups)

    def shares(self, count: int) -> list[list[Group]]:
        """At most `count` runs of row groups, of about equal size."""
        sizes = np.array([group.values for group in self.groups])
        places = (np.cumsum(sizes) - sizes / 2) * count // max(1, sizes.sum())
        runs = np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(places)) + 1)
        return [[self.groups[i] for i in run] for run in runs]

    def in_tasks(self, fit: str, decoder: Decoder) -> Any:
        """An RDD that stages a share in each partition, and holds its handle."""
        nbytes = 4 * sum(group.values for group in self.groups)
        shares = self.shares(
            max(self.context.defaultParallelism, nbytes // partitioning.TASK_BYTES)
        )
        # As plain tuples, which a worker can unpickle before it is known to have the package.
        plain = [[tuple(group) for group in share] for share in shares]
        stage = partial(tasks.stage_groups, reader=self.reader, fit=fit, decoder=decoder)
        return self.context.parallelize(plain, len(plain)).map(portable(stage))

    def in_threads(self, decoder: Decoder) -> tuple[Rows, Report] | None:
        """As `choose.stage`, in local mode; or None if a file did not read."""
        roots, cores = [spark_compat.driver_folder(self.context)], self.context.defaultParallelism
        with ExitStack() as stack:
            fit, stopped = scratch.begin(), threading.Event()
            stack.callback(lambda: scratch.Sweep.now().clean(roots))
            stack.callback(scratch.end, fit)
            threads = ThreadPoolExecutor(cores)
            stack.callback(threads.shutdown, cancel_futures=True)
            stack.callback(stopped.set)

            def write(share: list[Group]) -> tuple[list[Path], Report]:
                batches = takewhile(lambda _: not stopped.is_set(), self.reader.batches(share))
                handle, report = tasks.write_partition(batches, fit, decoder, roots)
                folder = blockfiles.fit_folder(fit, handle.name, roots)
                return [folder / str(number) for number in range(handle.blocks)], report

            written = list(threads.map(write, self.shares(2 * cores)))
            report = sum((report for _, report in written), Report())
            if not self.is_whole(report):
                return None
            paths = [path for paths, _ in written for path in paths]
            rows = LocalRows(paths, report.info, threads, lambda: kept.close())
            kept = stack.pop_all()
            return rows, report


def _stored(kind: T.DataType) -> Any:
    """The type that a file must have for the column, if that is one of those read here."""
    if isinstance(kind, VectorUDT):
        return outline(to_arrow_type(kind.sqlType()))
    if isinstance(kind, T.StringType):  # Only a carried column can be text.
        return "string"
    element = kind.elementType if isinstance(kind, T.ArrayType) else kind
    return outline(to_arrow_type(kind)) if isinstance(element, _NUMBERS) else None
