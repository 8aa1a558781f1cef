"""What runs in the executors' Python workers.

Expected failures are returned, not raised: an exception ends the worker, and the next one would
import and load the kernels again.
"""

from __future__ import annotations

import pickle
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

from ...memory import BLOCK_BYTES
from ...rows import mapped
from ..workers import acknowledge, in_worker, spare_the_collector, unshipped
from . import blockfiles
from .blockfiles import Lost
from .scratch import Sweep


class Handle(NamedTuple):
    """One staged partition. Its name is random: partition ids collide under a coalesce."""

    name: str
    blocks: int
    fingerprint: tuple[int, int]  # the row count and checksum


class Derivation(NamedTuple):
    name: str
    recipe: Any  # a broadcast of a pickled (function, shared)


class Outcome(NamedTuple):
    """A task's answer: `status` is "done", "lost" or "changed"; `values` has none or one."""

    status: str
    values: list[Any]


def write_partition(
    batches: Iterable[Any], fit: str, decoder: Any, roots: Sequence[Path] = ()
) -> tuple[Handle, Any]:
    """Write a partition's blocks and report; return its handle, and that report."""
    from ..ingest import Report, read_blocks

    name, report = uuid.uuid4().hex, Report()
    folder = blockfiles.fit_folder(fit, name, roots)
    count = blockfiles.write_blocks(folder, read_blocks(batches, decoder, report))
    blockfiles.write(folder / "report", report)
    return Handle(name, count, report.fingerprint), report


def stage(batches: Iterable[Any], fit: str, decoder: Any) -> Iterator[Any]:
    """Stage what Spark sends; yield the handle as one Arrow row."""
    import pyarrow as pa

    handle, _ = write_partition(batches, fit, decoder)
    yield pa.record_batch([[pickle.dumps(handle)]], ["handle"])
    spare_the_collector()


def stage_groups(groups: Sequence[Any], reader: Any, fit: str, decoder: Any) -> Handle:
    """Stage some row groups of Parquet files."""
    from .row_groups import Group

    return write_partition(reader.batches([Group(*each) for each in groups]), fit, decoder)[0]


def unpack(row: Any) -> Handle:
    return pickle.loads(row[0])


@dataclass(frozen=True)
class Survey:
    """The first job: each partition's handle, report and executor, and a small one's blocks."""

    fit: str
    sweep: Sweep
    small_bytes: int

    def __call__(self, handle: Handle) -> list[Any]:
        folder = blockfiles.fit_folder(self.fit, handle.name)
        report = blockfiles.read(folder / "report")
        described = report.info and len(report.census.widths) == 1
        small = described and report.info.nbytes <= self.small_bytes
        blocks = [blockfiles.read(folder / str(n)) for n in range(handle.blocks if small else 0)]
        return [([handle], report, self.sweep(), blocks)]


@dataclass(frozen=True)
class Pass:
    """A pass over one partition. `payload` is a pickled function, or a broadcast of it."""

    fit: str
    chain: Sequence[Derivation]
    payload: Any
    merge: Callable[[Any, Any], Any]

    def __call__(self, handle: Handle) -> list[Any]:
        folder = blockfiles.fit_folder(self.fit, handle.name)
        # Staged again in another order, the same rows may fill another number of blocks.
        paths = [folder / str(number) for number in range(blockfiles.read(folder / "manifest"))]
        for name, recipe in self.chain:
            paths = [
                new for path in paths for new in derived(path, name, partial(unshipped, recipe))
            ]
        results = map(unshipped(self.payload), map(blockfiles.read_block, paths))
        return [reduce(self.merge, results)] if paths else []


def derived(path: Path, name: str, recipe: Callable[[], tuple[Any, Any]]) -> list[Path]:
    """The blocks that a function and its argument make of one block, written now if need be."""
    folder = Path(f"{path}-{name}")
    if not folder.exists():
        new = path.with_name(uuid.uuid4().hex)
        blockfiles.write_blocks(new, mapped(blockfiles.read_block(path), *recipe(), BLOCK_BYTES))
        blockfiles.replace(new, folder)
    return [folder / str(number) for number in range(blockfiles.read(folder / "manifest"))]


@dataclass(frozen=True)
class Task:
    """Runs an action on a partition, after checking that it is the one first staged."""

    action: Callable[[Handle], list[Any]]
    fingerprints: Sequence[tuple[int, int]] | None

    def __call__(self, index: int, handles: Iterable[Handle]) -> list[tuple[int, Outcome]]:
        acknowledge()
        (handle,) = handles
        # A lost executor's partitions are staged again without any reported miss.
        if self.fingerprints and handle.fingerprint != self.fingerprints[index]:
            return [(index, Outcome("changed", []))]
        try:
            return [(index, Outcome("done", in_worker(self.action, handle)))]
        except Lost:
            return [(index, Outcome("lost", []))]


@dataclass(frozen=True)
class Repair:
    """Puts a freshly staged partition under its old name, and runs the task on it."""

    fit: str
    task: Task

    def __call__(
        self, partition: int, pairs: Iterable[tuple[Handle, Handle]]
    ) -> list[tuple[int, Outcome]]:
        ((old, new),) = pairs
        if old.fingerprint != new.fingerprint:
            return [(partition, Outcome("changed", []))]
        folder, fresh = (blockfiles.fit_folder(self.fit, handle.name) for handle in (old, new))
        blockfiles.remove(folder)
        folder.parent.mkdir(0o700, exist_ok=True)
        # The two names may belong on different disks, so the move may be a copy.
        blockfiles.replace(Path(shutil.move(fresh, folder.with_name(uuid.uuid4().hex))), folder)
        return self.task(partition, [old])
