"""What runs in the executors' Python workers.

Expected failures are returned, not raised: an exception ends the worker, and the next one would
import and load the kernels again.
"""

from __future__ import annotations

import gc
import pickle
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from ...memory import BLOCK_BYTES
from ...rows import Block, mapped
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


class Lane(NamedTuple):
    """One task's share of a partition: every `of`-th block, from block `first`."""

    partition: int
    first: int
    of: int


class Outcome(NamedTuple):
    """A task's answer: `status` is "done", "lost" or "changed"; `values` has none or one."""

    status: str
    values: list[Any]


def stage(batches: Iterable[Any], fit: str, decoder: Any) -> Iterator[Any]:
    """Write a partition's blocks and report; yield its handle as one Arrow row."""
    import pyarrow as pa

    from ..ingest import Report, read_blocks

    name, report = uuid.uuid4().hex, Report()
    folder = blockfiles.fit_folder(fit, name)
    count = blockfiles.write_blocks(folder, read_blocks(batches, decoder, report))
    blockfiles.write(folder / "report", report)
    handle = Handle(name, count, fingerprint(report))
    yield pa.record_batch([[pickle.dumps(handle)]], ["handle"])
    spare_the_collector()


def fingerprint(report: Any) -> tuple[int, int]:
    return (report.info.count, report.info.checksum) if report.info else (0, 0)


def unpack(row: Any) -> Handle:
    return pickle.loads(row[0])


def unshipped(payload: Any) -> Any:
    return pickle.loads(payload if isinstance(payload, bytes) else payload.value)


def spare_the_collector() -> None:
    """Spark collects garbage after every task; freezing what imports made saves it 40 ms."""
    if len(gc.get_objects()) > 10_000:
        gc.collect()
        gc.freeze()


@dataclass(frozen=True)
class Survey:
    """The first job: each partition's handle, report and executor, and a small one's blocks."""

    fit: str
    sweep: Sweep
    small_bytes: int

    def __call__(self, handle: Handle, lane: Lane) -> list[Any]:
        folder = blockfiles.fit_folder(self.fit, handle.name)
        report = blockfiles.read(folder / "report")
        described = report.info and len(report.census.widths) == 1
        small = described and report.info.nbytes <= self.small_bytes
        blocks = [blockfiles.read(folder / str(n)) for n in range(handle.blocks if small else 0)]
        return [([handle], report, self.sweep(), blocks)]


@dataclass(frozen=True)
class Pass:
    """One pass over a lane's blocks. `payload` is a pickled (fn, shared), or a broadcast of it."""

    fit: str
    chain: Sequence[Derivation]
    payload: Any
    merge: Callable[[Any, Any], Any]

    def __call__(self, handle: Handle, lane: Lane) -> list[Any]:
        folder = blockfiles.fit_folder(self.fit, handle.name)
        # Staged again in another order, the same rows may fill another number of blocks.
        numbers = range(lane.first, blockfiles.read(folder / "manifest"), lane.of)
        if not numbers:
            return []
        fn, shared = unshipped(self.payload)
        results = (
            fn(block, shared)
            for number in numbers
            for block in _open(folder / str(number), self.chain)
        )
        return [reduce(self.merge, results)]


def _open(path: Path, chain: Sequence[Derivation]) -> Iterator[Block]:
    """The blocks derived from one staged block, made now if they are not there."""
    if not chain:
        yield blockfiles.read_block(path)
        return
    folder = Path(f"{path}-{chain[0].name}")
    if not folder.exists():
        fn, shared = pickle.loads(chain[0].recipe.value)
        blocks = mapped(blockfiles.read_block(path), fn, shared, BLOCK_BYTES)
        new = path.with_name(uuid.uuid4().hex)
        blockfiles.write_blocks(new, blocks)
        blockfiles.replace(new, folder)
    for number in range(blockfiles.read(folder / "manifest")):
        yield from _open(folder / str(number), chain[1:])


@dataclass(frozen=True)
class Task:
    """Runs an action on a lane, after checking that the partition is the one first staged."""

    action: Callable[[Handle, Lane], list[Any]]
    lanes: Sequence[Lane]
    fingerprints: Sequence[tuple[int, int]] | None

    def __call__(self, index: int, handles: Iterable[Handle]) -> list[tuple[int, Outcome]]:
        (handle,) = handles
        outcome = self.attempt(handle, self.lanes[index])
        spare_the_collector()
        return [(index, outcome)]

    def attempt(self, handle: Handle, lane: Lane) -> Outcome:
        # A lost executor's partitions are staged again without any reported miss.
        if self.fingerprints and handle.fingerprint != self.fingerprints[lane.partition]:
            return Outcome("changed", [])
        try:
            return Outcome("done", self.action(handle, lane))
        except Lost:
            return Outcome("lost", [])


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
