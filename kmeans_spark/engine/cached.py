"""The engine for where files cannot serve: Spark caches the blocks, and sends them on each pass.

It needs only `mapInArrow`, so it runs on Spark Connect, and Spark encrypts whatever it spills.
A partition is a stream of pickled values: its blocks, and then its report.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial, reduce
from typing import Any, TypeVar

from pyspark import cloudpickle
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ..errors import EngineError
from ..memory import BLOCK_BYTES
from ..model.decoding import Decoder
from ..rows import Block, Matrix, Rows, add_each, mapped
from . import frames, partitioning
from .failures import CHANGED, explained
from .frames import cut, joined, through
from .ingest import Report, read_blocks
from .mapped import blockfiles
from .spark_compat import is_remote
from .workers import spare_the_collector, unshipped

S = TypeVar("S")
R = TypeVar("R")

_BLOCK_ROW_BYTES = 2 << 10  # 20 MB in a batch of Spark's default 10,000 rows
_BLOCK, _REPORT = 0, 1


def _stage(batches: Iterable[Any], decoder: Decoder, name: str) -> Iterator[Any]:
    """`name` makes the plan unique: two fits of one DataFrame must not share a cache."""
    report = Report()
    for block in read_blocks(batches, decoder, report):
        yield cut(_BLOCK, blockfiles.parts(block), _BLOCK_ROW_BYTES)
    yield cut(_REPORT, report, _BLOCK_ROW_BYTES)
    spare_the_collector()


def _derive(batches: Iterable[Any], fn: Any, shared: Any, name: str) -> Iterator[Any]:
    for tag, value in joined(batches):
        if tag == _REPORT:
            yield cut(tag, value, _BLOCK_ROW_BYTES)
            continue
        for block in mapped(blockfiles.from_parts(*value), fn, shared, BLOCK_BYTES):
            yield cut(tag, blockfiles.parts(block), _BLOCK_ROW_BYTES)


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


class Cached:
    """A DataFrame's rows as cached blocks, and the jobs that run on them."""

    def __init__(self, df: DataFrame, decoder: Decoder, parts: int | None = None) -> None:
        self._kept: list[DataFrame] = []
        self.context = None if is_remote(df) else df.sparkSession.sparkContext
        self.cores = self.partitions = parts or partitioning.cores(df)
        self.source = partitioning.partitioned(df, self.cores, parts)
        self.blocks = self.keep(self.source, _stage, decoder=decoder)
        self.report = Report()

    def keep(self, df: DataFrame, function: Callable[..., Any], **arguments: Any) -> DataFrame:
        blocks = through(df, function, name=uuid.uuid4().hex, **arguments)
        with suppress(PySparkException):  # Where caching is refused, each pass reads the source.
            self._kept.append(blocks.persist())
        return blocks

    def load(self) -> int | None:
        """Read the rows; or give up, and return how many partitions would serve much better."""
        with explained(read_before=False):
            reports = self.blocks.where(F.col("tag") == _REPORT)
            found = frames.run(
                reports, self.partitions, _survey, add_each, partitioning.REPORT_BYTES
            )
        self.report, rows = found or (Report(), [])
        return self.better_parts(rows)

    def better_parts(self, rows: list[int]) -> int | None:
        """Note how many rows each partition has."""
        self.partitions, busy = len(rows), partitioning.parallelism(rows)
        return partitioning.better_parts(busy, self.cores, self.report.nbytes)

    def rows(self) -> Rows:
        return ResentRows(self)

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
            found = frames.run(
                self._blocks, self._cached.partitions, work, partial(_add, merge=merge), size
            )
        # Spark computes a lost partition again without a word.
        if not found or found[0] != self._cached.report.fingerprint:
            raise EngineError(CHANGED)
        return found[1][0]

    def derive(self, fn: Callable[[Matrix, S], Matrix], shared: S) -> Rows:
        derived = self._cached.keep(self._blocks, _derive, fn=fn, shared=shared)
        return ResentRows(self._cached, derived)

    def close(self) -> None:
        if not self._derived:
            self._cached.close()
