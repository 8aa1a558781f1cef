"""A folder on this computer's own disks, with the operations that saving a model needs."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

from typing_extensions import Self

_SCHEME = re.compile(r"[A-Za-z][\w+.-]+:/")


def local_path(path: str | os.PathLike[str]) -> Path | None:
    """None for a URL of another file system."""
    text = os.fspath(path)
    if text.startswith("file:/"):
        return Path(unquote(urlsplit(text).path))
    return None if _SCHEME.match(text) else Path(text).expanduser()


class LocalFolder:
    """Acts as `filesystem.Location` does, without a JVM."""

    def __init__(self, path: Path) -> None:
        self._path = Path(os.path.abspath(path))
        self.name = self._path.name

    def __truediv__(self, name: str) -> Self:
        return type(self)(self._path / name)

    def local_path(self) -> Path:
        return self._path

    def without_checksums(self) -> Self:
        return self

    def exists(self) -> bool:
        return self._path.exists()

    def is_folder(self) -> bool:
        return self._path.is_dir()

    def size(self) -> int:
        return self._path.stat().st_size

    def children(self) -> list[Self]:
        names = sorted(os.listdir(self._path))
        return [self / name for name in names if not re.fullmatch(r"\..+\.crc", name)]

    def read_bytes(self) -> bytes:
        return self._path.read_bytes()

    def head(self, size: int) -> bytes:
        with self._path.open("rb") as file:
            return file.read(size)

    def write_bytes(self, content: bytes) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._checksum().unlink(missing_ok=True)
        self._path.write_bytes(content)

    def rename(self, target: LocalFolder) -> None:
        target._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.rename(target._path)

    def delete(self) -> None:
        if self._path.is_dir() and not self._path.is_symlink():
            shutil.rmtree(self._path)
        elif self._path.parent.is_dir():
            self._path.unlink(missing_ok=True)

    def _checksum(self) -> Path:
        """Hadoop's, which would no longer match."""
        return self._path.with_name(f".{self.name}.crc")
