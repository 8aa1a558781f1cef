"""Values too large for a Spark Connect plan, which has no broadcast.

A plan is limited to 128 MB, and a session keeps two copies of each of its last 32 on the server's
heap. So a pass's payload goes ahead in pieces, to the fit's scratch folders, and is removed. A lazy
DataFrame has no end, so its function becomes an artifact, which lasts as long as the session.
"""

from __future__ import annotations

import hashlib
import pickle
import tempfile
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from pyspark import cloudpickle
from pyspark.sql import DataFrame

from ..rows import slices
from .mapped import blockfiles
from .mapped.tasks import Handle
from .spark_compat import files_can_serve, is_remote

PIECE_BYTES = 2 << 20  # the most in one plan
_attached: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()  # by session


@dataclass(frozen=True)
class Delivery:
    """Stands for a payload as a broadcast does, once each of its `pieces` has been run."""

    fit: str
    name: str
    size: int

    @property
    def folder(self) -> Path:
        return blockfiles.fit_folder(self.fit, self.name).with_suffix(".payload")

    def pieces(self, content: bytes) -> Iterator[Piece]:
        return (Piece(self, part.start, content[part]) for part in slices(self.size, PIECE_BYTES))

    @property
    def value(self) -> bytearray:
        content, filled = bytearray(self.size), 0
        while filled < self.size:
            piece = blockfiles.read(self.folder / str(filled))
            content[filled : filled + len(piece)] = piece
            filled += len(piece)
        return content


@dataclass(frozen=True)
class Piece:
    """An action that leaves some of a payload on the executor that has the partition."""

    delivery: Delivery
    start: int
    content: bytes

    def __call__(self, handle: Handle) -> list[Any]:
        fit, folder = self.delivery.fit, self.delivery.folder
        blockfiles.read(blockfiles.fit_folder(fit, handle.name) / "manifest")  # or it is lost
        for root in blockfiles.scratch_roots():
            for earlier in set((root / fit).glob("*.payload")) - {folder}:
                blockfiles.remove(earlier)
        folder.parent.mkdir(0o700, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        if not (path := folder / str(self.start)).exists():
            blockfiles.write(new := folder / uuid.uuid4().hex, self.content)
            new.replace(path)
        return []


def attached(df: DataFrame, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """The function; on Connect, one that reads it from a file, if it is large and files serve."""
    if not is_remote(df):
        return function
    spark, content = df.sparkSession, cloudpickle.dumps(function)
    if len(content) <= PIECE_BYTES or not files_can_serve(df):
        return function
    name, sent = f"kmeans-{hashlib.sha256(content).hexdigest()}", _attached.setdefault(spark, set())
    if name not in sent:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, name)).write_bytes(content)
            spark.addArtifact(str(path), file=True)
        sent.add(name)
    return _Artifact(name)


@dataclass
class _Artifact:
    name: str

    @cached_property
    def _function(self) -> Callable[[Any], Any]:
        from pyspark import SparkFiles  # A client may not have it.

        with open(SparkFiles.get(self.name), "rb") as file:
            return pickle.load(file)

    def __call__(self, argument: Any) -> Any:
        return self._function(argument)
