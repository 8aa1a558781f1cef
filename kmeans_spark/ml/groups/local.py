"""In local mode, files stand in for the shuffle: pieces are written once, and then mapped."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from ...engine import partitioning
from ...engine.failures import portable
from ...engine.mapped.parquet import Columns, Scan
from ...engine.mapped.staging import passes_are_local
from ...engine.spark_compat import driver_folder, files_can_serve, is_remote
from ...engine.workers import spare_the_collector
from ...model.groups.keys import joined
from .pieces import Packer, Piece, gathered

# Each group takes some time in Python. With more than these, tasks do better than threads.
_MOST_GROUPS = 1000
_BUFFER_BYTES = 8 << 20  # So few groups need no more for long pieces, and this stays in the cache.


def is_possible(df: DataFrame) -> bool:
    return not is_remote(df) and files_can_serve(df) and passes_are_local(df)


@contextmanager
def staged(
    rows: DataFrame, stored: Columns | None, packer: Packer
) -> Iterator[dict[str, list[Piece]] | None]:
    """Each group's pieces; or None, as soon as it is clear that the groups are many."""
    parent, cores = driver_folder(rows.sparkSession.sparkContext), partitioning.cores(rows)
    packer = replace(packer, buffer_bytes=_BUFFER_BYTES)
    with TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
        scan = stored and Scan.of(stored, rows.schema["features"].dataType)
        paths = _from_files(scan, packer, folder, cores) if scan else None
        if paths is None:
            write = portable(partial(_in_task, packer, folder))
            found = partitioning.partitioned(rows, cores, None).mapInArrow(write, "path string")
            paths = [row[0] for row in found.collect()]
        groups = None if None in paths else gathered(chain(*map(_mapped, paths)))
        yield groups if groups is None or len(groups) <= _MOST_GROUPS else None


def _from_files(scan: Scan, packer: Packer, folder: str, cores: int) -> list[Any] | None:
    """As `_written` gives them, or None if a file did not read."""
    counts = []

    def keyed(batch: Any) -> Any:
        counts.append(len(batch))
        names = [name for name in batch.schema.names if name in ("features", "weight")]
        key = joined([column.cast(pa.string()) for column in batch.columns[len(names) :]])
        return pa.record_batch([*batch.columns[: len(names)], key], [*names, "key"])

    def write(share: Any) -> str | None:
        return _written(packer, folder, map(keyed, scan.reader.batches(share)))

    with ThreadPoolExecutor(cores) as threads:
        paths = list(threads.map(write, scan.shares(cores)))
    return paths if None in paths or sum(counts) == sum(x.rows for x in scan.groups) else None


def _in_task(packer: Packer, folder: str, batches: Iterable[Any]) -> Iterator[Any]:
    yield pa.record_batch([pa.array([_written(packer, folder, batches)], pa.string())], ["path"])
    spare_the_collector()


def _written(packer: Packer, folder: str, batches: Iterable[Any]) -> str | None:
    """The file of the batches' pieces, or None if they are of too many groups."""
    path, keys = Path(folder, uuid.uuid4().hex), set()
    with path.open("wb") as file:
        for batch in packer(batches):
            keys.update(pc.unique(batch["key"]).to_pylist())
            if len(keys) > _MOST_GROUPS:
                return None
            with pa.ipc.new_stream(file, batch.schema) as writer:
                writer.write(batch)
    return str(path)


def _mapped(path: str) -> Iterator[Any]:
    with pa.memory_map(path) as file:
        while file.tell() < file.size():
            yield from pa.ipc.open_stream(file)
