"""The files behind a path or a glob, and the one way in which Spark is given them."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from posixpath import basename
from typing import IO, Any, TypeVar
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F

from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.pipeline.input.files import paths
from kmeans_spark.pipeline.input.files.folders import Folders, carrier
from kmeans_spark.pipeline.input.files.lakes import refuse_lake_tables
from kmeans_spark.pipeline.input.lines import decode, splits_into_lines
from kmeans_spark.pipeline.input.passes import computed
from kmeans_spark.text import suggestion

Key = TypeVar("Key")
HEAD_BYTES = 2**16
MAX_HEAD_BYTES = 2**24
MAX_UNSPLIT_BYTES = 2**28
CONTENT, PATH, OFFSET = "_content", "_path", "_offset"

# Hadoop cannot name the checksum file of a local file whose name holds a colon.
_WITHOUT_CHECKSUMS = {
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
}


def literal(path: str) -> str:
    """The path as Spark must be given it, so that `data [1].csv` is not taken for a glob."""
    return paths.WILDCARD.sub(r"\\\g<0>", path)


def roots_of(place: Location) -> list[Location]:
    """The files and folders that a path or a glob names."""
    if place.exists():
        return [place]
    return [place.at(path) for path in paths.visible(map(str, place.glob()), place)]


class Listing:
    def __init__(self, spark: SparkSession, path: str, only: Sequence[str] | None = None) -> None:
        """`only` names the files, where a stream has already found them."""
        self.spark = spark
        self.given = path
        self.place = Location(spark, path)
        self.notes: list[str] = []
        self._cached: list[DataFrame] = []
        self._shortcut: list[str] = []  # fewer paths, under which Spark finds the same files
        self.files = self._search() if only is None else paths.visible(only, self.place)
        refuse_lake_tables(self.place, self.files)
        if only is None and not self.files:
            raise InputError(
                f"{path} holds no data files (Spark ignores names that start with _ or .)"
            )

    def _search(self) -> list[str]:
        place, path = self.place, self.given
        paths.refuse_dangling_links(place, self.roots)
        if not self.roots:
            nearby = place.parent.children() if place.parent.exists() else []
            hint = suggestion(place.name, [each.name for each in nearby])
            raise InputError(f"there is no file or folder {path}{hint}")
        self._shortcut = [str(root) for root in self.roots]
        found = _files_of(self._reader("binaryFile").load(self._shortcut))
        files = [file for file in found if not paths.is_hidden(basename(file))]
        if files != found:
            self._shortcut = []
        return files

    @cached_property
    def roots(self) -> list[Location]:
        return roots_of(self.place)

    @cached_property
    def folders(self) -> Folders:
        return Folders(paths.base_of(self.place), self.files)

    def grouped(self, key: Callable[[str], Key]) -> dict[Key, list[str]]:
        """The files by what `key` reads of each. The first is read alone, the rest in parallel."""

        def look(file: str) -> Key:
            try:
                return key(file)
            except InputError as error:
                if str(error).startswith(basename(file)):
                    raise
                raise InputError(f"{basename(file)}: {error}") from None

        groups = {look(self.files[0]): self.files[:1]}
        with ThreadPoolExecutor(8) as pool:
            for file, found in zip(self.files[1:], pool.map(look, self.files[1:]), strict=True):
                groups.setdefault(found, []).append(file)
        return groups

    def cached(self, rows: DataFrame) -> DataFrame:
        """Rows parsed from these files, computed now and kept until `release`."""
        self._cached.append(rows.persist())
        # Not left to the fit: a task that both parses and stages would need two Python workers.
        return computed(rows)

    def release(self) -> None:
        while self._cached:
            self._cached.pop().unpersist()

    def name_of(self, file: str) -> str:
        """The name that tells of the file's format."""
        return basename(file)

    def size_of(self, file: str) -> int:
        return self.place.at(file).size()

    def open(self, file: str) -> IO[bytes]:
        return io.BufferedReader(paths.SeekableFile(self.place.at(file)), HEAD_BYTES)

    def first_bytes(self, file: str, size: int) -> bytes:
        """Up to `size` bytes, decompressed."""
        return self.place.at(file).head(size)

    def head(self, file: str, encoding: str) -> str:
        """The first twenty or more whole lines; fewer, or none, if they are enormous."""
        size = HEAD_BYTES
        while True:
            data = self.first_bytes(file, size)
            text = decode(data, encoding, whole=False).lstrip("\N{BYTE ORDER MARK}")
            if len(data) < size:
                return text + "\n"
            if text.count("\n") >= 20 or size >= MAX_HEAD_BYTES:
                return text[: text.rfind("\n") + 1]
            size *= 16

    def require_at_most(self, size: int, files: Sequence[str], kind: str, remedy: str) -> None:
        """Refuse a file that is too large for the one task that must hold it whole."""
        for file in files:
            if self.size_of(file) > size:
                raise InputError(
                    f"{basename(file)}: {kind} can be at most {size >> 20} MB; {remedy}"
                )

    def load(
        self, format: str, files: Sequence[str], *columns: Column, **options: Any
    ) -> DataFrame:
        """Exactly these files: `columns` or else all of theirs, then each folder key's value."""
        if any(":" in basename(file) for file in files):
            options |= _WITHOUT_CHECKSUMS
        wanted = set(map(paths.canonical, files))
        # A file that arrives after the listing spoils the shortcut.
        shortcut = self._shortcut if len(files) == len(self.files) else []
        for given in filter(None, [shortcut, list(files)]):
            frame = self._reader(format).options(**options).load(given)
            if not (odd := wanted ^ set(map(paths.canonical, _files_of(frame)))):
                return frame.select(*columns or ["*"], *self._folder_values(frame))
        raise InputError(
            f"Spark would not read {min(odd)} as listed; has it been moved or renamed?"
        )

    def _folder_values(self, frame: DataFrame) -> Iterator[Column]:
        # Spark gives its hidden column another underscore if the files have one of that name.
        uri = F.col("__metadata" if "_metadata" in frame.columns else "_metadata").file_path
        for position, name in enumerate(self.folders.names):
            yield self.folders.value_of(name, uri).alias(carrier(position))

    def _reader(self, format: str) -> DataFrameReader:
        """One that takes paths literally and skips no file, whatever the site's defaults."""
        strict = {"__globPaths__": False, "ignoreCorruptFiles": False, "ignoreMissingFiles": False}
        return self.spark.read.format(format).options(recursiveFileLookup=True, **strict)

    def contents(self, files: Sequence[str]) -> DataFrame:
        """A row for each file as it is stored: CONTENT, PATH, OFFSET and the folders' values."""
        return self.load("binaryFile", files, *_located("content"))

    def text(self, files: Sequence[str], whole: bool) -> DataFrame:
        """As `contents`, but decompressed, and with a row for each line unless `whole`."""
        return self.load("text", files, *_located("value"), wholetext=whole)

    def lines(self, encoding: str, files: Sequence[str] | None = None) -> DataFrame:
        """The files in the form that `lines.pieces` takes."""
        files, whole = files or self.files, not splits_into_lines(encoding)
        if whole:
            kind = f"a file in {encoding}"
            self.require_at_most(MAX_UNSPLIT_BYTES, files, kind, "convert it to UTF-8")
        file = F.xxhash64(PATH) if len(self.files) > 1 else F.lit(0)
        return by_position(self.text(files, whole).withColumn(PATH, file))


def _files_of(frame: DataFrame) -> list[str]:
    """Without the summaries that Spark lists beside Parquet files, and never scans."""
    files = map(unquote, frame.inputFiles())
    return sorted(
        file for file in files if not basename(file).startswith(("_metadata", "_common_metadata"))
    )


def _located(content: str) -> list[Column]:
    return [
        F.col(content).cast("binary").alias(CONTENT),
        F.col("_metadata.file_path").alias(PATH),
        F.col("_metadata.file_block_start").alias(OFFSET),
    ]


def by_position(frame: DataFrame) -> DataFrame:
    """The frame with plain names, since `mapInArrow` trips over a dot in one."""
    return frame.toDF(*(f"_{position}" for position in range(len(frame.columns))))
