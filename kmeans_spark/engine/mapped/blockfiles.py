"""Blocks and their state as files in an executor's scratch folder, read by memory mapping.

A folder holds numbered blocks and a manifest, written last. Files are private to the user and
never outlive a fit, so pickle is safe here; its out-of-band buffers keep arrays uncopied.
"""

from __future__ import annotations

import mmap
import os
import pickle
import shutil
import struct
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ...rows import Array, Block, Matrix, State, unit_weights

_FOOTER = struct.Struct("<QQ")  # where the pickle starts, and the size of the whole file
# Mapping all pages at once costs far less than a fault for each.
_MAP_FLAGS = getattr(mmap, "MAP_SHARED", 0) | getattr(mmap, "MAP_POPULATE", 0)


class Lost(Exception):
    """A file is missing or cut short."""


def scratch_roots() -> list[Path]:
    """This executor's own folders, which Spark removes when it stops."""
    return [Path(root) for root in os.environ["SPARK_LOCAL_DIRS"].split(",")]


def fit_folder(fit: str, name: str, roots: Sequence[Path] = ()) -> Path:
    roots = roots or scratch_roots()
    return roots[int(name, 16) % len(roots)] / fit / name


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def dump(value: Any, file: BinaryIO) -> None:
    buffers: list[pickle.PickleBuffer] = []
    header, spans = pickle.dumps(value, 5, buffer_callback=buffers.append), []
    for buffer in buffers:
        file.write(bytes(-file.tell() % 64))
        spans.append((file.tell(), file.tell() + file.write(buffer.raw())))
    start = file.tell()
    pickle.dump((header, spans), file)
    file.write(_FOOTER.pack(start, file.tell() + _FOOTER.size))
    file.truncate()


def parse(content: Any) -> Any:
    view = memoryview(content)
    if len(view) < _FOOTER.size or _FOOTER.unpack(view[-_FOOTER.size :])[1] != len(view):
        raise Lost
    header, spans = pickle.loads(view[_FOOTER.unpack(view[-_FOOTER.size :])[0] :])
    return pickle.loads(header, buffers=[view[start:end] for start, end in spans])


def _create(path: Path) -> BinaryIO:
    """Open for writing without truncating: pages that are already cached are cheap to rewrite."""
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb")


def write(path: Path, value: Any) -> None:
    # Ordinary writes, since a full disk under a writable mapping would be a SIGBUS.
    with _create(path) as file:
        dump(value, file)


def read(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            if not os.fstat(file.fileno()).st_size:
                raise Lost
            return parse(mmap.mmap(file.fileno(), 0, _MAP_FLAGS, mmap.PROT_READ))
    except FileNotFoundError:
        raise Lost from None


def write_blocks(folder: Path, blocks: Iterable[Block]) -> int:
    """Fill a new folder; return the number of blocks."""
    folder.parent.mkdir(0o700, exist_ok=True)
    folder.mkdir(0o700)
    count = 0
    try:
        for count, block in enumerate(blocks, 1):
            write(folder / str(count - 1), parts(block))
        write(folder / "manifest", count)
    except BaseException:
        remove(folder)  # On a full disk, Spark itself needs the room.
        raise
    return count


def parts(block: Block) -> tuple[Matrix, Array | None, Array, Array | None]:
    return block.rows, None if block.unweighted else block.weights, block.keys, block.tags


def from_parts(rows: Matrix, weights: Array | None, keys: Array, tags: Array | None) -> Block:
    return Block(rows, unit_weights(len(keys)) if weights is None else weights, keys, tags=tags)


def read_block(path: Path, lasting: bool = False) -> Block:
    """A `lasting` block is paged in as it is used, and holds no file descriptor."""
    if lasting:
        import pyarrow as pa

        with pa.memory_map(str(path)) as file:
            block = from_parts(*parse(file.read_buffer()))
    else:
        block = from_parts(*read(path))
    block.memo = _Memo(path)
    return block


def replace(new: Path, folder: Path) -> None:
    """Put a finished folder in place of a lost one. If another task got there first, keep that."""
    try:
        new.rename(folder)
    except OSError:
        remove(new)


class _Memo:
    """State in a file that a task takes by renaming, so two tasks never share or half-write it."""

    def __init__(self, block: Path) -> None:
        self._block, self._owner = block, uuid.uuid4().hex

    def _paths(self, slot: int) -> tuple[Path, Path]:
        return Path(f"{self._block}.{slot}"), Path(f"{self._block}.{slot}.{self._owner}")

    def pop(self, slot: int, default: State) -> State:
        shared, mine = self._paths(slot)
        try:
            shared.rename(mine)
            return parse(np.fromfile(mine, np.uint8))
        except (OSError, Lost):
            return default

    def __setitem__(self, slot: int, state: State) -> None:
        shared, mine = self._paths(slot)
        try:
            write(mine, state)
            mine.rename(shared)
        except OSError:  # State only accelerates, so a full disk costs only time.
            mine.unlink(missing_ok=True)
