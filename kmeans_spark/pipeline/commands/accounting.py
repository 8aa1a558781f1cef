"""The check that no row is lost or repeated between reading it and using it."""

from __future__ import annotations

from collections.abc import Callable

from kmeans_spark.errors import EngineError
from kmeans_spark.pipeline.input.source import Source
from kmeans_spark.text import count


def rows_read(source: Source, recount: Callable[[], int]) -> int:
    """The rows that pass --where. `recount` is needed if the survey counted them all."""
    return recount() if source.settings.where and not source.filtered else source.rows


def require_all(read: int, found: int, done: str, outcome: str) -> None:
    """`done` is what became of the rows that were found, as in "written"."""
    if found != read:
        raise EngineError(
            f"read {count(read, 'row')}, but {found:,} were {done}, so {outcome}. The input must"
            " not change during a run, and every executor must see the same input and output:"
            " on a cluster, a file: path has to be a shared disk"
        )
