"""Python values in a DataFrame, and jobs over them that need only `mapInArrow`.

Each pickled value is cut into short rows, since Spark fills an Arrow batch by counting rows, and a
message on Spark Connect is limited.
"""

from __future__ import annotations

import io
import operator
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..rows import Array
from . import partitioning
from .failures import portable
from .mapped import blockfiles
from .workers import acknowledge, spare_the_collector

_RESULT_ROW_BYTES = 64 << 10
# `tag` is the kind of a staged value, or the partition of a result. `left` counts the value's
# bytes from this row on.
_SCHEMA = T.StructType().add("tag", "integer").add("left", "long").add("bytes", "binary")


def cut(tag: int, value: Any, row_bytes: int) -> Any:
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


def binary_parts(column: Any) -> tuple[Array, Array]:
    """Where each cell of a binary column starts, and the last ends, in its bytes; and those."""
    kind = np.int64 if pa.types.is_large_binary(column.type) else np.int32
    _, offsets, data = column.buffers()
    ends = np.frombuffer(offsets, kind, len(column) + 1 + column.offset)[column.offset :]
    return ends, np.frombuffer(data or b"", np.uint8, ends[-1])


def joined(batches: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    """The tagged values that `cut` made, however their rows have been batched since."""
    content, filled = np.empty(0, np.uint8), 0
    for batch in filter(len, batches):
        offsets, data = binary_parts(batch.column("bytes"))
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


def through(df: DataFrame, function: Callable[..., Any], **arguments: Any) -> DataFrame:
    return df.mapInArrow(portable(partial(function, **arguments)), _SCHEMA)


def run(values: DataFrame, partitions: int, work: Any, merge: Any, result_bytes: int) -> Any:
    """One job: `work` on each partition's tagged values, and the results merged in order."""
    results = through(values, _answer, work=work)
    for count, width in partitioning.merge_levels(partitions, result_bytes):
        groups = results.repartition(count, F.floor(F.col("tag") / width))
        in_order = groups.sortWithinPartitions("tag", F.desc("left"))
        results = through(in_order, _merge_groups, width=width, merge=merge)
    rows = sorted(results.collect(), key=lambda row: (row[0], -row[1]))
    found = [
        blockfiles.parse(bytearray().join(row[2] for row in pieces))
        for _, pieces in groupby(rows, operator.itemgetter(0))
    ]
    return reduce(merge, found) if found else None


def _answer(batches: Iterable[Any], work: Callable[[Iterable[Any]], Any]) -> Iterator[Any]:
    acknowledge()
    context: Any = TaskContext.get()
    yield cut(context.partitionId(), work(joined(batches)), _RESULT_ROW_BYTES)
    spare_the_collector()


def _merge_groups(batches: Iterable[Any], width: int, merge: Any) -> Iterator[Any]:
    for group, members in groupby(joined(batches), lambda member: member[0] // width):
        merged = reduce(merge, (value for _, value in members))
        yield cut(group * width, merged, _RESULT_ROW_BYTES)
