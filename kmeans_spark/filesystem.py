"""Small files and folders on any file system that Spark can reach, through Hadoop's API."""

from __future__ import annotations

import copy
import re
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_ROOTED = re.compile(r"/|[A-Za-z][\w+.-]*:/")
_OBJECT_STORES = ("s3", "s3a", "s3n", "gs", "wasb", "wasbs", "oss", "cos", "cosn", "obs", "oci")
_WILDCARD = re.compile(r"[*?\[{\\]")


class Location:
    """A path on a Hadoop file system, with the few operations of `pathlib.Path` that we need."""

    def __init__(self, spark: SparkSession, path: str) -> None:
        self._open(spark._jvm, spark._jsparkSession.sessionState().newHadoopConf(), path)

    @classmethod
    def in_jvm(cls, jvm: Any, path: str) -> Location:
        """With no session, by the settings that the JVM started with."""
        place = cls.__new__(cls)
        place._open(jvm, jvm.org.apache.spark.deploy.SparkHadoopUtil.get().conf(), path)
        return place

    def _open(self, jvm: Any, conf: Any, path: str) -> None:
        self._hadoop, self._io = jvm.org.apache.hadoop, jvm.org.apache.commons.io
        self._make_path = self._hadoop.fs.Path
        path = str(path)
        # Hadoop would take what comes before a colon for a scheme.
        given = self._make_path(f"./{path}" if ":" in path and not _ROOTED.match(path) else path)
        self._system = given.getFileSystem(conf)
        self._path = self._system.makeQualified(given)

    @property
    def _fs(self) -> Any:
        # Hadoop cannot form the name of the checksum file for a name with a colon.
        return self.without_checksums()._system if ":" in self.name else self._system

    def __str__(self) -> str:
        return self._path.toString()

    def __truediv__(self, name: str) -> Location:
        return self.at(f"{str(self).removesuffix('/')}/{name}")

    def at(self, path: str) -> Location:
        """Another path on the same file system."""
        other = copy.copy(self)
        other._path = self._system.makeQualified(self._make_path(path))
        return other

    def without_checksums(self) -> Location:
        """The same path, but local files get no .crc file beside them, so a rename is one step."""
        other = copy.copy(self)
        if self.local_path() and self._system.getClass().getSimpleName() != "RawLocalFileSystem":
            other._system = self._system.getRawFileSystem()
        return other

    def local_path(self) -> Path | None:
        uri = self._path.toUri()
        return Path(uri.getPath()) if uri.getScheme() == "file" else None

    def renames_by_copying(self) -> bool:
        return self._path.toUri().getScheme() in _OBJECT_STORES

    def is_being_written(self) -> bool:
        """Whether HDFS has it open for writing. Its size and date then stand still."""
        return self._path.toUri().getScheme() == "hdfs" and not self._fs.isFileClosed(self._path)

    @property
    def name(self) -> str:
        return self._path.getName()

    @property
    def parent(self) -> Location:
        return self.at((self._path.getParent() or self._path).toString())

    def exists(self) -> bool:
        return self._fs.exists(self._path)

    def is_folder(self) -> bool:
        return self._fs.isDirectory(self._path)

    def size(self) -> int:
        return self._fs.getFileStatus(self._path).getLen()

    def modified(self) -> int:
        """Milliseconds since 1970, by the file system's clock."""
        return self._fs.getFileStatus(self._path).getModificationTime()

    def glob(self) -> list[Location]:
        """What the path matches as a pattern. Hadoop's own search fails on names with a colon."""
        pattern = self._path.toUri().getPath()
        root = str(self).removesuffix(pattern)
        found: set[str] = set()
        for branch in self._hadoop.fs.GlobExpander.expand(pattern):  # {a/b,c} has two
            places = [self.at(f"{root}/")]
            for part in filter(None, branch.split("/")):
                places = [match for place in places for match in place._matching(part)]
            found.update(str(place) for place in places if place.exists())
        return [self.at(path) for path in sorted(found)]

    def _matching(self, pattern: str) -> list[Location]:
        if not _WILDCARD.search(pattern):
            return [self / pattern]
        return self.children(self._hadoop.fs.GlobFilter(pattern)) if self.is_folder() else []

    def children(self, *path_filter: Any) -> list[Location]:
        statuses = self._fs.listStatus(self._path, *path_filter)
        return [self.at(path) for path in sorted(each.getPath().toString() for each in statuses)]

    def read_bytes(self, start: int = 0, size: int = -1, codec: Any = None) -> bytes:
        """Up to `size` bytes from `start`; by default, the whole file."""
        with closing(self._fs.open(self._path)) as stored:
            if start:
                stored.seek(start)
            with closing(codec.createInputStream(stored)) if codec else nullcontext(stored) as data:
                bounded = self._io.input.BoundedInputStream(data, size)
                return bytes(self._io.IOUtils.toByteArray(bounded))

    def head(self, size: int) -> bytes:
        """Up to `size` first bytes, decompressed if the name ends as a compressed file's does."""
        codecs = self._hadoop.io.compress.CompressionCodecFactory(self._fs.getConf())
        return self.read_bytes(0, size, codecs.getCodec(self._path))

    def make_folder(self) -> None:
        self._fs.mkdirs(self._path)

    def write_bytes(self, content: bytes) -> None:
        with closing(self._fs.create(self._path, True)) as stream:
            stream.write(bytearray(content))

    def rename(self, target: Location) -> None:
        if self.renames_by_copying() and target._is_bare_folder() and self.is_folder():
            # Some stores go on listing a folder for a while after its last file has gone.
            for each in self.children():
                each.rename(target / each.name)
            self.delete()
            return
        if not target.parent.exists():
            target.parent.make_folder()
        system = target._fs if ":" in target.name else self._fs
        # Hadoop would move the source inside an existing folder, and reports failure by value.
        if target.exists() or not system.rename(self._path, target._path):
            raise OSError(f"could not rename {self.name} to {target.name}")

    def _is_bare_folder(self) -> bool:
        return self.is_folder() and not self._fs.listFiles(self._path, True).hasNext()

    def delete(self) -> None:
        """Remove the file or the whole folder, if it is there."""
        if not self._fs.delete(self._path, True) and self.exists():
            raise OSError(f"could not delete {self.name}")
