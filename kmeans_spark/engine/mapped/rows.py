"""`Rows` over block files: by Spark jobs, or by the driver's threads if it has the files."""

from __future__ import annotations

import operator
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path
from typing import TypeVar

from pyspark import cloudpickle

from ...cores import serial_blas
from ...rows import Block, Matrix, RowInfo, describe
from .. import partitioning
from ..failures import explained
from . import blockfiles, tasks
from .jobs import Jobs

S = TypeVar("S")
T = TypeVar("T")


@dataclass(eq=False)
class SparkRows:
    jobs: Jobs
    known: RowInfo | None
    close: Callable[[], None]
    chain: Sequence[tasks.Derivation] = ()  # from the staged rows to these

    @property
    def info(self) -> RowInfo:
        self.known = self.known or self.aggregate(describe, None)
        return self.known

    def aggregate(
        self,
        fn: Callable[[Block, S], T],
        shared: S,
        merge: Callable[[T, T], T] = operator.add,
        result_bytes: int = 0,
    ) -> T:
        content = cloudpickle.dumps((fn, shared))
        with partitioning.shipped(self.jobs.handles.context, content) as payload:
            action = tasks.Pass(self.jobs.fit, self.chain, payload, merge)
            return self.jobs.run(action, merge, max(result_bytes, len(content)))

    def derive(self, fn: Callable[[Matrix, S], Matrix], shared: S) -> SparkRows:
        recipe = self.jobs.handles.context.broadcast(cloudpickle.dumps((fn, shared)))
        self.jobs.broadcasts.append(recipe)
        chain = [*self.chain, tasks.Derivation(uuid.uuid4().hex, recipe)]
        return replace(self, known=None, close=lambda: None, chain=chain)


class LocalRows:
    """The files stay mapped for the whole fit, so the rows are in the page cache, not the heap."""

    def __init__(
        self,
        paths: Sequence[Path],
        known: RowInfo | None,
        threads: Executor,
        close: Callable[[], None],
    ) -> None:
        self._paths, self._threads, self._close = paths, threads, close
        self._blocks = [blockfiles.read_block(path, lasting=True) for path in paths]
        self._known = known

    @property
    def info(self) -> RowInfo:
        self._known = self._known or self.aggregate(describe, None)
        return self._known

    def aggregate(
        self,
        fn: Callable[[Block, S], T],
        shared: S,
        merge: Callable[[T, T], T] = operator.add,
        result_bytes: int = 0,
    ) -> T:
        with serial_blas():
            return reduce(merge, self._threads.map(lambda block: fn(block, shared), self._blocks))

    def derive(self, fn: Callable[[Matrix, S], Matrix], shared: S) -> LocalRows:
        write = partial(tasks.derived, name=uuid.uuid4().hex, recipe=lambda: (fn, shared))
        with explained(read_before=True), serial_blas():
            paths = [path for made in self._threads.map(write, self._paths) for path in made]
        return LocalRows(paths, None, self._threads, lambda: None)

    def close(self) -> None:
        self._blocks = []  # A deleted file keeps its space while it is mapped.
        self._close()
