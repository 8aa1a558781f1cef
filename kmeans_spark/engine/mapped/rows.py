"""`Rows` over block files: by Spark jobs, or by the driver's threads if it has the files."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from pyspark import cloudpickle

from ...memory import MemoryRows
from ...rows import Block, Matrix, RowInfo, Rows
from .. import partitioning
from ..failures import explained
from . import blockfiles, tasks
from .jobs import Jobs

S = TypeVar("S")
T = TypeVar("T")


@dataclass(eq=False)
class SparkRows(Rows):
    jobs: Jobs
    known: RowInfo | None
    end: Callable[[], None] | None = None
    chain: Sequence[tasks.Derivation] = ()  # from the staged rows to these

    def run(self, work: Callable[[Block], T], merge: Callable[[T, T], T], result_bytes: int) -> T:
        self.jobs.before_pass()
        content = cloudpickle.dumps(work)
        with partitioning.shipped(self.jobs.handles.context, content) as payload:
            action = tasks.Pass(self.jobs.fit, self.chain, payload, merge)
            return self.jobs.run(action, merge, max(result_bytes, len(content)))

    def derive(self, fn: Callable[[Matrix, S], Matrix], shared: S) -> SparkRows:
        recipe = self.jobs.handles.context.broadcast(cloudpickle.dumps((fn, shared)))
        self.jobs.broadcasts.append(recipe)
        chain = [*self.chain, tasks.Derivation(uuid.uuid4().hex, recipe)]
        return SparkRows(self.jobs, None, None, chain)

    def close(self) -> None:
        if self.end:
            self.end()


class LocalRows(MemoryRows):
    """The files stay mapped for the whole fit, so the rows are in the page cache, not the heap."""

    def __init__(
        self, paths: list[Path], known: RowInfo | None, threads: Executor, end: Callable[[], None]
    ) -> None:
        super().__init__([blockfiles.read_block(path, lasting=True) for path in paths], threads)
        self._paths, self.known, self._pool, self._end = paths, known, threads, end

    def derive(self, fn: Callable[[Matrix, S], Matrix], shared: S) -> LocalRows:
        write = partial(tasks.derived, name=uuid.uuid4().hex, recipe=lambda: (fn, shared))
        with explained(read_before=True):
            paths = [path for made in self._pool.map(write, self._paths) for path in made]
        return LocalRows(paths, None, self._pool, lambda: None)

    def close(self) -> None:
        super().close()  # A deleted file keeps its space while it is mapped.
        self._end()
