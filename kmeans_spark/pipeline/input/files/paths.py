"""What reading needs of Hadoop's paths beyond `Location`: hidden names, links and seeking."""

from __future__ import annotations

import glob
import io
import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from posixpath import basename
from typing import Any

from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location

WILDCARD = re.compile(r"[*?\[\]{}\\]")


def is_hidden(name: str) -> bool:
    """Spark's rule for work in progress, and the lock file of a workbook that is open."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def canonical(path: str) -> str:
    """Spark writes file:///a where Hadoop writes file:/a."""
    return re.sub(r"^([\w+.-]+):///", r"\1:/", path)


def base_of(place: Location) -> str:
    """The path itself, or a glob's last folder before any wildcard."""
    path = str(place)
    return (path if place.exists() else WILDCARD.split(path)[0].rpartition("/")[0]).rstrip("/")


def visible(found: Iterable[str], place: Location) -> list[str]:
    """The paths with no hidden name below the base. As in a shell, `*` matches no such name."""
    base = base_of(place)
    parts = re.split("[/{,}]", str(place).removeprefix(base))
    asked_for = [part for part in parts if is_hidden(part)]
    return [
        path
        for path in found
        if all(
            not is_hidden(name) or any(fnmatchcase(name, part) for part in asked_for)
            for name in canonical(path).removeprefix(base).split("/")
        )
    ]


def refuse_dangling_links(given: Location, roots: Sequence[Location]) -> None:
    """Hadoop leaves a link to nothing out of a listing, and out of a glob's matches."""
    if not (local := given.local_path()):
        return
    candidates = [str(local)]
    # Python's globs lack braces, so any one name stands in for them.
    parts = re.sub(r"\{[^/]*\}", "*", str(local)).split("/")
    for depth in range(1, len(parts) + 1) if not given.exists() else ():
        found = glob.glob("/".join(parts[:depth]))
        if "{" in (part := str(local).split("/")[depth - 1]):
            matches = given._hadoop.fs.GlobFilter(part)
            found = [path for path in found if matches.accept(given.at(path)._path)]
        candidates += found
    for root in roots:
        for folder, folders, files in os.walk(str(root.local_path()), followlinks=True):
            folders[:] = [name for name in folders if not is_hidden(name)]
            candidates += [os.path.join(folder, name) for name in files]
    for path in candidates:
        if os.path.islink(path) and not os.path.exists(path) and not is_hidden(basename(path)):
            raise InputError(
                f"{path} is a link to {os.readlink(path)}, which does not exist; mend or remove it"
            )


class SeekableFile(io.RawIOBase):
    """For a library that reads parts of a file, such as a footer or an archive's index."""

    def __init__(self, file: Location) -> None:
        self._file, self._size, self._position = file, file.size(), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        ended = self._position >= self._size
        data = b"" if ended else self._file.read_bytes(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
