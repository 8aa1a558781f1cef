"""How rows reach Python and in how many tasks, and how their results reach the driver."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from .spark_compat import estimated_bytes, is_remote

TASK_BYTES = 256 << 20  # of input; a task a core, unless that would pass this
DRIVER_BYTES = 128 << 20  # more than this in one pass is merged on the executors
FAN_IN = 16
REPORT_BYTES = DRIVER_BYTES // FAN_IN  # assumed of a partition's report, before its width is known

_INLINE_BYTES = 512 << 10  # smaller payloads ride in the task, which Spark broadcasts itself
_SMALL_BYTES = 32 << 20  # less is not worth a shuffle
_LEAST_TASK_BYTES = 2 << 20
_WORTH_A_SHUFFLE = 1.75  # times as fast a pass
# With fewer partitions than this, Spark reads a shuffle on the executor that wrote most of it.
_PLACELESS = 1000


def cores(df: DataFrame) -> int:
    if not is_remote(df):
        return df.sparkSession.sparkContext.defaultParallelism
    # A range has a partition for each core, and only the last one is computed here.
    return df.sparkSession.range(1 << 16).select(F.spark_partition_id()).tail(1)[0][0] + 1


def partitioned(df: DataFrame, cores: int, parts: int | None) -> DataFrame:
    """Few partitions, since a task costs tens of milliseconds a pass; or shuffled into `parts`."""
    if parts:
        return df.repartition(parts * -(-_PLACELESS // parts)).coalesce(parts)
    if is_remote(df):  # The size is not known, and a task streams its rows in any case.
        return df.coalesce(cores)
    return df.coalesce(min(max(cores, estimated_bytes(df) // TASK_BYTES), 2**31 - 1))


def parallelism(rows: Sequence[int]) -> float:
    """How many cores can be kept busy by partitions of these sizes."""
    return sum(rows) / max([1, *rows])


def better_parts(busy: float, cores: int, nbytes: int) -> int | None:
    """How many partitions to shuffle into, if rows that keep `busy` cores busy could use more."""
    useful = min(cores, nbytes // _LEAST_TASK_BYTES)
    return useful if nbytes > _SMALL_BYTES and useful >= _WORTH_A_SHUFFLE * busy else None


@contextmanager
def shipped(context: Any, content: bytes) -> Iterator[Any]:
    """A pass's payload: the bytes, or a broadcast of many bytes, given a SparkContext."""
    if context is None or len(content) <= _INLINE_BYTES:
        yield content
        return
    broadcast = context.broadcast(content)
    try:
        yield broadcast
    finally:
        with suppress(Exception):  # The context may have been stopped.
            broadcast.destroy()


def merge_levels(count: int, result_bytes: int) -> Iterator[tuple[int, int]]:
    """For each round of merging on executors: its tasks, and the partitions that each covers."""
    width = 1
    while count > 2 and count * result_bytes > DRIVER_BYTES:
        width, count = width * FAN_IN, -(-count // FAN_IN)
        yield count, width
