"""Passes over the whole input that bring their findings, or an InputError, back to the driver."""

from __future__ import annotations

import pickle
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import pyarrow as pa
from pyspark import AccumulatorParam, TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.input.survey import Survey

T = TypeVar("T")
Batches = Iterator[pa.RecordBatch]
_MAX_TASKS = 1024  # bounds what comes back to the driver


def per_partition(frame: DataFrame, look: Callable[[Batches], T]) -> list[T]:
    """What `look` makes of each partition. The first InputError is raised here, on the driver."""

    def task(batches: Batches) -> Batches:
        result: T | InputError
        try:
            result = look(batches)
        except InputError as error:
            result = error
        deque(batches, maxlen=0)  # a worker that leaves input unread is not reused
        yield pa.record_batch([pa.array([pickle.dumps(result)])], ["result"])

    rows = frame.coalesce(_MAX_TASKS).mapInArrow(task, "result binary").collect()
    return _raising([pickle.loads(row[0]) for row in rows])


def while_surveying(
    frame: DataFrame, convert: Callable[[Batches, Survey], Batches], schema: StructType
) -> tuple[DataFrame, Callable[[], Survey]]:
    """Converted rows, and a function that gives their survey once all of them have been made."""
    found = frame.sparkSession.sparkContext.accumulator(dict[int, Any](), _ByPartition())

    def task(batches: Batches) -> Batches:
        survey = Survey()
        result: Survey | InputError = survey
        try:
            yield from convert(batches, survey)
        except InputError as error:
            result = error
        deque(batches, maxlen=0)
        context = TaskContext.get()
        assert context
        found.add({context.partitionId(): result})

    def outcome() -> Survey:
        return Survey.total(_raising([found.value[key] for key in sorted(found.value)]))

    return frame.coalesce(_MAX_TASKS).mapInArrow(task, schema), outcome


class _ByPartition(AccumulatorParam[dict[int, Any]]):
    """Keyed, so that a task that runs twice counts once."""

    def zero(self, value: dict[int, Any]) -> dict[int, Any]:
        return {}

    def addInPlace(self, value1: dict[int, Any], value2: dict[int, Any]) -> dict[int, Any]:
        return value1 | value2


def _raising(results: list[Any]) -> list[Any]:
    for result in results:
        if isinstance(result, InputError):
            raise result
    return results
