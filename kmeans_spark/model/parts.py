"""The folders of a saved model as places for `replacing.Swap`, with a JVM or through Connect.

Spark Connect can only read and overwrite a folder of part files. So in both kinds of session such
a folder counts as one file, which exists while it has a part that is not empty. Either kind can
then recover what the other left.
"""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from typing_extensions import Self

from ..replacing import INCOMING, WORK, files_in
from .versions import Folder, current

METADATA, DATA = "metadata", "data"
PREVIOUS = "previous"  # format 1: the model itself, if an overwrite through Connect was cut short
START = 2**24  # far more than any line of ours, and bounded for anybody else's


class Parts(ABC):
    name: str

    @abstractmethod
    def __truediv__(self, name: str) -> Self: ...

    @abstractmethod
    def files(self) -> list[str] | None:
        """The paths from here of all files below, anybody's. None if nothing has this path."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def start(self) -> str:
        """The first characters of the text, however long it is."""

    @abstractmethod
    def read_bytes(self) -> bytes: ...

    @abstractmethod
    def read_table(self) -> Any: ...

    @abstractmethod
    def write_bytes(self, content: bytes) -> None: ...

    @abstractmethod
    def put(self, name: str, content: Any) -> None:
        """Make a folder in this one appear whole: DATA from a table, or another from bytes."""

    @abstractmethod
    def rename(self, target: Any) -> None: ...

    @abstractmethod
    def delete(self) -> None: ...

    def current(self) -> Self:
        """The newest version, if this is a stream's folder of them; else itself."""
        return self

    def locked(self) -> AbstractContextManager[None]:
        """Keeps other writers waiting, where the file system can."""
        return nullcontext()

    def tidy(self, new: bool) -> None:  # noqa: B027
        """After a save, remove the work folder; and this one, if it is `new` and holds nothing."""

    def is_folder(self) -> bool:
        return self.name not in (METADATA, DATA, INCOMING)

    def children(self) -> list[Self]:
        return [each for name in (DATA, METADATA, PREVIOUS) if (each := self / name).exists()]


class Direct(Parts):
    """On a file system that this process can reach, which takes no Spark job."""

    def __init__(self, place: Folder) -> None:
        self._place, self.name = place, place.name

    def __truediv__(self, name: str) -> Self:
        return type(self)(self._place / name)

    def files(self) -> list[str] | None:
        if not self._place.is_folder():
            return [self.name] if self._place.exists() else None
        names = [each.name for each in self._place.children()]
        return [file for name in names for file in files_in(self._place, name)]

    def current(self) -> Self:
        return type(self)(current(self._place))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The lock is on the parent, which outlasts the save. A killed process loses it."""
        with ExitStack() as held:
            if path := self._place.local_path():
                with suppress(ImportError, OSError):  # Windows and some mounts have no such lock.
                    import fcntl

                    (parent := path.resolve().parent).mkdir(parents=True, exist_ok=True)
                    descriptor = os.open(parent, os.O_RDONLY)
                    held.callback(os.close, descriptor)
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield

    def tidy(self, new: bool) -> None:
        (self._place / WORK).delete()
        if new and not self._place.children():
            self._place.delete()

    def _parts(self) -> list[Folder]:
        files = self._place.children() if self._place.is_folder() else []
        return [file for file in files if file.name.startswith("part-") and file.size()]

    def exists(self) -> bool:
        if not self._place.is_folder():
            return False
        return bool(self.children() if self.is_folder() else self._parts())

    def start(self) -> str:
        parts = [part.without_checksums() for part in self._parts() if not part.is_folder()]
        return parts[0].head(START).decode(errors="replace") if parts else ""

    def read_bytes(self) -> bytes:
        return b"".join(part.read_bytes() for part in self._parts())

    def read_table(self) -> Any:
        contents = [part.read_bytes() for part in self._parts()]
        try:
            return pa.concat_tables(pq.ParquetFile(pa.BufferReader(x)).read() for x in contents)
        except OSError as error:  # Arrow's word for a bad page
            raise ValueError from error

    def write_bytes(self, content: bytes) -> None:
        (self._place.without_checksums() / "part-00000").write_bytes(content)

    def put(self, name: str, content: Any) -> None:
        draft = self._place / WORK / "new" / name
        if name == DATA:
            buffer = pa.BufferOutputStream()
            pq.write_table(content, buffer)
            (draft / "part-00000.parquet").write_bytes(buffer.getvalue().to_pybytes())
        else:
            (draft / "part-00000").write_bytes(content + b"\n")
        Direct(draft).rename(self / name)

    def rename(self, target: Direct) -> None:
        target.delete()  # It does not exist, but may be there as a folder with no part.
        self._place.rename(target._place)

    def delete(self) -> None:
        self._place.delete()
