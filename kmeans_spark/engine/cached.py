"""The engine for where files cannot serve: Spark caches the blocks, and sends them on each pass.

It needs only `mapInArrow`, so it runs on Spark Connect, and Spark encrypts whatever it spills.
A partition is a stream of pickled values: its blocks, and then its report. Each value is cut into
short rows, since Spark fills an Arrow batch by counting rows, and a message on Connect is limited.
"""

from __future__ import annotations

import io
import operator
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial, reduce
from itertools import groupby
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import TaskContext, cloudpickle
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..errors import EngineError
from ..memory import BLOCK_BYTES
from ..model.decoding import Decoder
from ..rows import Block, Matrix, Rows, add_each, mapped
from . import partitioning
from .failures import CHANGED, explained, portable
from .ingest import Report, read_blocks
from .mapped import blockfiles
from .spark_compat import is_remote
from .workers import spare_the_collector, unshipped

S = TypeVar("S")
R = TypeVar("R")

_BLOCK_ROW_BYTES = 2 << 10  # 20 MB in a batch of Spark's default 10,000 rows
_RESULT_ROW_BYTES = 64 << 10
# `tag` is the kind of a staged value, or the partition of a result. `left` counts the value's
# bytes from this row on.
_SCHEMA = T.StructType().add("tag", "integer").add("left", "long").add("bytes", "binary")
_BLOCK, _REPORT = 0, 1


def _cut(tag: int, value: Any, row_bytes: int) -> Any:
    content = io.BytesIO()
    blockfiles.dump(value, content)
    size = content.tell()
    offsets = np.append(np.arange(0, size, row_bytes), size).astype(np.int32)
    count, buffers = len(offsets) - 1, [None, *map(pa.py_buffer, (offsets, content.getbuffer()))]
    columns = [
        pa.array(np.full(count, tag, np.int32)),
        pa.array(size - offsets[:-1].astype(np.int64)),
        pa.Array.from_buffers(pa.binary(), count, buffers),
    ]
    return pa.record_batch(columns, _SCHEMA.names)


def _joined(batches: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    """The tagged values that `_cut` made, however their rows have been batched since."""
    content, filled = np.empty(0, np.uint8), 0
    for batch in filter(len, batches):
        column = batch.column("bytes")
        kind = np.int64 if pa.types.is_large_binary(column.type) else np.int32
        offsets = np.frombuffer(column.buffers()[1], kind, len(column) + 1 + column.offset)
        offsets, data = offsets[column.offset :], np.frombuffer(column.buffers()[2], np.uint8)
        at = int(offsets[0])
        while at < offsets[-1]:
            row = int(np.searchsorted(offsets, at))
            if not filled:
                content = np.empty(batch.column("left")[row].as_py(), np.uint8)
            size = min(len(content) - filled, int(offsets[-1]) - at)
            content[filled : filled + size] = data[at : at + size]
            at, filled = at + size, (filled + size) % len(content)
            if not filled:
                yield batch.column("tag")[row].as_py(), blockfiles.parse(content)


def _stage(batches: Iterable[Any], decoder: Decoder, name: str) -> Iterator[Any]:
    """`name` makes the plan unique: two fits of one DataFrame must not share a cache."""
    report = Report()
    for block in read_blocks(batches, decoder, report):
        yield _cut(_BLOCK, blockfiles.parts(block), _BLOCK_ROW_BYTES)
    yield _cut(_REPORT, report, _BLOCK_ROW_BYTES)
    spare_the_collector()


def _derive(batches: Iterable[Any], fn: Any, shared: Any, name: str) -> Iterator[Any]:
    for tag, value in _joined(batches):
        if tag == _REPORT:
            yield _cut(tag, value, _BLOCK_ROW_BYTES)
            continue
        for block in mapped(blockfiles.from_parts(*value), fn, shared, BLOCK_BYTES):
            yield _cut(tag, blockfiles.parts(block), _BLOCK_ROW_BYTES)


def _answer(batches: Iterable[Any], work: Callable[[Iterable[Any]], Any]) -> Iterator[Any]:
    context: Any = TaskContext.get()
    yield _cut(context.partitionId(), work(_joined(batches)), _RESULT_ROW_BYTES)
    spare_the_collector()


def _survey(values: Iterable[tuple[int, Report]]) -> list[Any]:
    reports = [report for _, report in values]
    return [sum(reports, Report()), [report.fingerprint[0] for report in reports]]


def _pass(values: Iterable[tuple[int, Any]], payload: Any, merge: Any) -> Any:
    """The fingerprint of the rows that were seen, and their result in a list of none or one."""
    work = unshipped(payload)
    total: Any = ((0, 0), [])
    for tag, value in values:
        if tag == _REPORT:
            part: Any = (value.fingerprint, [])
        else:
            part = ((0, 0), [work(blockfiles.from_parts(*value))])
        total = _add(total, part, merge)
    return total


def _add(left: Any, right: Any, merge: Any) -> Any:
    (count, checksum), results = add_each(left[0], right[0]), left[1] + right[1]
    return (count, checksum % 2**64), results and [reduce(merge, results)]


def _merge_groups(batches: Iterable[Any], width: int, merge: Any) -> Iterator[Any]:
    for group, members in groupby(_joined(batches), lambda member: member[0] // width):
        merged = reduce(merge, (value for _, value in members))
        yield _cut(group * width, merged, _RESULT_ROW_BYTES)


def _mapped(df: DataFrame, function: Callable[..., Any], **arguments: Any) -> DataFrame:
    return df.mapInArrow(portable(partial(function, **arguments)), _SCHEMA)


class Cached:
    """A DataFrame's rows as cached blocks, and the jobs that run on them."""

    def __init__(self, df: DataFrame, decoder: Decoder, parts: int | None = None) -> None:
        self._kept: list[DataFrame] = []
        self.context = None if is_remote(df) else df.sparkSession.sparkContext
        self._cores = self._partitions = parts or partitioning.cores(df)
        self.blocks = self.keep(
            partitioning.partitioned(df, self._cores, parts), _stage, decoder=decoder
        )
        self.report = Report()

    def keep(self, df: DataFrame, function: Callable[..., Any], **arguments: Any) -> DataFrame:
        blocks = _mapped(df, function, name=uuid.uuid4().hex, **arguments)
        with suppress(PySparkException):  # Where caching is refused, each pass reads the source.
            self._kept.append(blocks.persist())
        return blocks

    def load(self) -> int | None:
        """Read the rows; or give up, and return how many partitions would serve much better."""
        with explained(read_before=False):
            reports = self.blocks.where(F.col("tag") == _REPORT)
            found = self.run(reports, _survey, add_each, partitioning.REPORT_BYTES)
        self.report, rows = found or (Report(), [])
        self._partitions, busy = len(rows), partitioning.parallelism(rows)
        return partitioning.better_parts(busy, self._cores, self.report.nbytes)

    def rows(self) -> ResentRows:
        return ResentRows(self)

    def run(self, blocks: DataFrame, work: Any, merge: Any, result_bytes: int) -> Any:
        """One job: `work` on each partition's values, and the results merged in order."""
        results = _mapped(blocks, _answer, work=work)
        for count, width in partitioning.merge_levels(self._partitions, result_bytes):
            groups = results.repartition(count, F.floor(F.col("tag") / width))
            in_order = groups.sortWithinPartitions("tag", F.desc("left"))
            results = _mapped(in_order, _merge_groups, width=width, merge=merge)
        rows = sorted(results.collect(), key=lambda row: (row[0], -row[1]))
        values = [
            blockfiles.parse(bytearray().join(row[2] for row in pieces))
            for _, pieces in groupby(rows, operator.itemgetter(0))
        ]
        return reduce(merge, values) if values else None

    def close(self) -> None:
        while self._kept:  # Newest first, or Spark would rebuild what was derived.
            with suppress(Exception):  # Never hide the error that ended the fit.
                self._kept.pop().unpersist()


class ResentRows(Rows):
    """`Rows` over cached blocks. Blocks keep no state here, so every pass searches in full."""

    def __init__(self, cached: Cached, derived: DataFrame | None = None) -> None:
        self._cached, self._derived = cached, derived is not None
        self._blocks = cached.blocks if derived is None else derived
        self.known = None if self._derived else cached.report.info

    def run(self, each: Callable[[Block], R], merge: Callable[[R, R], R], result_bytes: int) -> R:
        content = cloudpickle.dumps(each)
        with (
            explained(read_before=True),
            partitioning.shipped(self._cached.context, content) as payload,
        ):
            work = partial(_pass, payload=payload, merge=merge)
            size = max(result_bytes, len(content))
            found = self._cached.run(self._blocks, work, partial(_add, merge=merge), size)
        # Spark computes a lost partition again without a word.
        if not found or found[0] != self._cached.report.fingerprint:
            raise EngineError(CHANGED)
        return found[1][0]

    def derive(self, fn: Callable[[Matrix, S], Matrix], shared: S) -> ResentRows:
        derived = self._cached.keep(self._blocks, _derive, fn=fn, shared=shared)
        return ResentRows(self._cached, derived)

    def close(self) -> None:
        if not self._derived:
            self._cached.close()
