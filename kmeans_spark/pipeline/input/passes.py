"""Passes over the whole input that bring their findings, or an InputError, back to the driver."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

import pyarrow as pa
from pyspark import AccumulatorParam, TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from kmeans_spark.errors import InputError


class Findings(Protocol):
    def merge(self, other: Any) -> None: ...


Found = TypeVar("Found", bound=Findings)
Batches = Iterator[pa.RecordBatch]
_MAX_TASKS = 1024  # bounds what comes back to the driver


def batch_of(columns: list[Any], constants: Iterable[pa.Scalar] = ()) -> pa.RecordBatch:
    """The columns, then one for each constant. Spark matches them to its schema by position."""
    columns = [*columns, *(pa.repeat(value, len(columns[0])) for value in constants)]
    return pa.record_batch(columns, [str(position) for position in range(len(columns))])


def computed(rows: DataFrame) -> DataFrame:
    rows.select().write.format("noop").mode("append").save()
    return rows


def scan(
    frame: DataFrame,
    read: Callable[[Batches, Found], Iterable[Any] | None],
    kind: Callable[[], Found],
    schema: StructType | None = None,
    compute: Callable[[DataFrame], DataFrame] = computed,
) -> tuple[Found, DataFrame]:
    """Run `read` on each partition, with findings of that `kind` to fill in, and merge those.

    With a `schema`, the batches that `read` yields are the rows returned, which `compute` may
    cache. The first InputError is raised here, on the driver.
    """
    results = frame.sparkSession.sparkContext.accumulator(dict[int, Any](), _ByPartition())

    def task(batches: Batches) -> Batches:
        key, found = TaskContext.get().partitionId(), kind()  # type: ignore[union-attr]
        try:
            yield from (batch for batch in read(batches, found) or () if schema)
            results.add({key: found})
        except InputError as error:
            results.add({key: error})
        deque(batches, maxlen=0)  # a worker that leaves input unread is not reused

    rows = compute(frame.coalesce(_MAX_TASKS).mapInArrow(task, schema or "none int"))
    total = kind()
    for _, result in sorted(results.value.items()):
        if isinstance(result, InputError):
            rows.unpersist()
            raise result
        total.merge(result)
    return total, rows


class _ByPartition(AccumulatorParam[dict[int, Any]]):
    """Keyed, so that a task that runs twice counts once."""

    def zero(self, value: dict[int, Any]) -> dict[int, Any]:
        return {}

    def addInPlace(self, value1: dict[int, Any], value2: dict[int, Any]) -> dict[int, Any]:
        return value1 | value2
