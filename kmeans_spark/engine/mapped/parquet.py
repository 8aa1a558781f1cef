"""Staging in local mode without the JVM, for a DataFrame that is no more than Parquet files.

Spark would turn the files' columns into rows, and those back into columns. Whatever is not plainly
the same here as there is left to Spark: other plans, other types, and files that do not read.
"""

from __future__ import annotations

import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JError
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_type

from ...model.decoding import Decoder, numbers
from ...model.local.table import as_lists
from ...rows import Rows
from .. import spark_compat
from ..ingest import Report, read_blocks
from . import blockfiles, scratch
from .rows import LocalRows

_NUMBERS = (T.FloatType, T.DoubleType, T.IntegralType)
_BATCH_VALUES = 1 << 18  # so that a batch stays in the cache from decoding to hashing
_BUFFER_BYTES = 1 << 16  # for each column; without it a whole row group is read at once


@dataclass(frozen=True)
class Columns:
    """The stored columns that make up the rows."""

    df: DataFrame  # with only these columns
    features: list[str]
    whole: bool  # whether the one feature is an array or a Vector
    weight: str | None


class _Group(NamedTuple):
    path: Path
    number: int
    rows: int
    values: int


class _Unlike(Exception):
    """A file is not what Spark listed, or Spark would convert its values."""


def stage(columns: Columns, staged: T.DataType, decoder: Decoder) -> tuple[Rows, Report] | None:
    """As `choose.stage`, or None to leave it to Spark. `staged` is the type of a row there."""
    kinds = {each.name: _stored(each.dataType) for each in columns.df.schema}
    if any(kind is None for kind in kinds.values()):
        return None
    context = columns.df.sparkSession.sparkContext
    try:
        files = spark_compat.local_parquet_files(columns.df)
    except Py4JError:  # The plan is private to Spark, and another release may change it.
        return None
    if not files:
        return None
    roots, cores = [spark_compat.driver_folder(context)], context.defaultParallelism
    reader = _Reader(columns, kinds, to_arrow_type(staged))

    with suppress(_Unlike, OSError, pa.ArrowException), ExitStack() as stack:
        fit = scratch.begin()
        stack.callback(lambda: scratch.Sweep.now().clean(roots))
        stack.callback(scratch.end, fit)
        threads = ThreadPoolExecutor(cores)
        stack.callback(threads.shutdown, cancel_futures=True)
        stack.callback(reader.stopped.set)

        def write(groups: list[_Group]) -> tuple[list[Path], Report]:
            folder, report = blockfiles.fit_folder(fit, uuid.uuid4().hex, roots), Report()
            blocks = read_blocks(reader.batches(groups), decoder, report)
            return [folder / str(n) for n in range(blockfiles.write_blocks(folder, blocks))], report

        groups = [group for found in threads.map(reader.groups, files) for group in found]
        written = list(threads.map(write, _shares(groups, 2 * cores)))
        report = sum((report for _, report in written), Report())
        paths = [path for paths, _ in written for path in paths]
        rows = LocalRows(paths, report.info, threads, lambda: kept.close())
        kept = stack.pop_all()
        return rows, report
    return None


def _stored(kind: T.DataType) -> Any:
    """The type that a file must have for the column, if that is one of those read here."""
    if isinstance(kind, VectorUDT):
        return _outline(to_arrow_type(kind.sqlType()))
    element = kind.elementType if isinstance(kind, T.ArrayType) else kind
    return _outline(to_arrow_type(kind)) if isinstance(element, _NUMBERS) else None


def _outline(kind: Any) -> Any:
    """A type without what writers differ in: the kind of list, its item's name, and nullability."""
    if pa.types.is_struct(kind):
        return [(each.name, _outline(each.type)) for each in kind]
    return ("list", _outline(kind.value_type)) if hasattr(kind, "value_field") else str(kind)


def _shares(groups: list[_Group], count: int) -> list[list[_Group]]:
    """At most `count` runs of row groups, of about equal size."""
    sizes = np.array([group.values for group in groups])
    places = (np.cumsum(sizes) - sizes / 2) * count // max(1, sizes.sum())
    return [[groups[i] for i in np.flatnonzero(places == each)] for each in np.unique(places)]


class _Reader:
    def __init__(self, columns: Columns, kinds: dict[str, Any], row_type: Any) -> None:
        self._columns, self._kinds, self._row_type = columns, kinds, row_type
        self.stopped = threading.Event()

    def groups(self, listed: tuple[Path, int]) -> list[_Group]:
        path, size = listed
        with pq.ParquetFile(path) as file:
            found = [(each.name, _outline(each.type)) for each in file.schema_arrow]
            footer = file.metadata
        if path.stat().st_size != size or any(found.count(x) != 1 for x in self._kinds.items()):
            raise _Unlike
        leaves = [
            at
            for at in range(footer.num_columns if self._columns.whole else 0)
            if footer.schema.column(at).path.startswith(f"{self._columns.features[0]}.")
        ]
        result = []
        for number in range(footer.num_row_groups):
            group = footer.row_group(number)
            inside = sum(group.column(at).num_values for at in leaves)
            values = inside or group.num_rows * len(self._kinds)
            result.append(_Group(path, number, group.num_rows, values))
        return [group for group in result if group.rows]

    def batches(self, groups: list[_Group]) -> Iterator[Any]:
        """As Spark would send them."""
        for path, together in groupby(groups, lambda group: group.path):
            some = list(together)
            size = max(1, min(_BATCH_VALUES * each.rows // each.values for each in some))
            # Page checksums stand in for Hadoop's, which Spark would verify.
            options = {"buffer_size": _BUFFER_BYTES, "page_checksum_verification": True}
            with pq.ParquetFile(path, pre_buffer=False, **options) as file:
                wanted, count = [group.number for group in some], 0
                for batch in file.iter_batches(size, wanted, list(self._kinds), use_threads=False):
                    if self.stopped.is_set():
                        raise _Unlike
                    count += len(batch)
                    yield self._converted(batch)
            if count != sum(group.rows for group in some):
                raise _Unlike

    def _converted(self, batch: Any) -> Any:
        names, weight = self._columns.features, self._columns.weight
        if pa.types.is_struct(self._row_type):
            parts = {"features": batch[names[0]]}
        elif self._columns.whole:
            parts = {"features": batch[names[0]].cast(self._row_type, safe=False)}
        else:
            kind = self._row_type.value_type.to_pandas_dtype()
            by_column = np.array([numbers(batch[name]) for name in names], kind)
            parts = {"features": as_lists(by_column.T)}
        if weight:
            parts["weight"] = batch[weight].cast(pa.float64(), safe=False)
        return pa.record_batch(list(parts.values()), list(parts))
