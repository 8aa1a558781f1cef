"""A model that is replaced while others read it: a folder of numbered, unchanging saves."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Protocol, TypeVar

from typing_extensions import Self

from ..replacing import Place


class Folder(Place, Protocol):
    """A place on a real file system: Hadoop's, or a local one."""

    def size(self) -> int: ...

    def head(self, size: int) -> bytes: ...

    def local_path(self) -> Path | None: ...

    def without_checksums(self) -> Self: ...


F = TypeVar("F", bound=Folder)
_NAME = re.compile(r"version-\d{12}")


def version(folder: F, number: int) -> F:
    return folder / f"version-{number:012}"


def versions(folder: F) -> list[F]:
    """The complete ones, oldest first. A save writes its metadata last."""
    found = folder.children() if folder.is_folder() else []
    return [
        each
        for each in found
        if _NAME.fullmatch(each.name) and (each / "metadata/part-00000").exists()
    ]


def current(folder: F) -> F:
    """The newest version in the folder; the folder itself if it has none."""
    return folder if (folder / "metadata").is_folder() else (versions(folder) or [folder])[-1]
