"""The files behind a path or a glob, and the one way in which Spark is given them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from posixpath import basename
from typing import IO, Any
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from kmeans_spark.errors import EngineError, InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.ml.data.columns import column
from kmeans_spark.pipeline.input.files import paths
from kmeans_spark.pipeline.input.files.folders import Folders, carrier
from kmeans_spark.pipeline.input.files.lakes import refuse_lake_tables
from kmeans_spark.pipeline.input.lines import decode, splits_into_lines
from kmeans_spark.text import suggestion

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


def is_glob(path: str) -> bool:
    return bool(paths.WILDCARD.search(path))


def pattern_of(place: Location) -> str:
    """What Spark must be given for a path: a glob only if nothing has that very name."""
    return literal(str(place)) if place.exists() else str(place)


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
        reader = self._reader("binaryFile", checksums=True).option("recursiveFileLookup", True)
        found = _files_of(reader.load(self._shortcut))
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

    @property
    def partition_names(self) -> list[str]:
        """The keys of folders such as day=2024-01-31 below the input's root."""
        return self.folders.names

    def locate(self, file: str) -> Location:
        return self.place.at(file)

    def name_of(self, file: str) -> str:
        """The name that tells of the file's format."""
        return basename(file)

    def size_of(self, file: str) -> int:
        return self.locate(file).size()

    def open(self, file: str) -> IO[bytes]:
        return paths.seekable(self.spark, self.locate(file))

    def first_bytes(self, file: str, size: int) -> bytes:
        """Up to `size` bytes, decompressed."""
        return self.locate(file).head(size)

    def head(self, file: str, encoding: str) -> str:
        """The first whole lines of a file: twenty or more, unless they are enormous."""
        size = HEAD_BYTES
        while True:
            data = self.first_bytes(file, size)
            text = decode(data, encoding, whole=False).lstrip("\N{BYTE ORDER MARK}")
            if len(data) < size:
                return text + "\n"
            if text.count("\n") >= 20 or (size >= MAX_HEAD_BYTES and "\n" in text):
                return text[: text.rindex("\n") + 1]
            if size >= MAX_HEAD_BYTES:
                raise InputError(f"its first line is longer than {MAX_HEAD_BYTES >> 20} MB")
            size *= 16

    def require_at_most(self, size: int, files: Sequence[str], kind: str, remedy: str) -> None:
        """Refuse a file that is too large for the one task that must hold it whole."""
        for file in files:
            if self.size_of(file) > size:
                raise InputError(
                    f"{basename(file)}: {kind} can be at most {size >> 20} MB; {remedy}"
                )

    def merged(self, format: str, files: Sequence[str]) -> DataFrame:
        """Parquet or ORC files, merged by column name, without their folders' values."""
        options = {"mergeSchema": True, "recursiveFileLookup": True}
        return self._scan(format, None, files, options)

    def load(
        self, format: str, schema: T.StructType, files: Sequence[str], *more: Column, **options: Any
    ) -> DataFrame:
        """Exactly these files: the schema's columns, `more`, and each folder key's `carrier`."""
        names, folders = schema.names, self.folders
        if folders.are_regular(names):
            # The values are declared as text, or Spark would turn store=0001 into 1.
            keys = [T.StructField(name, T.StringType()) for name in folders.names]
            schema, values = T.StructType([*schema, *keys]), list(map(column, folders.names))
            options["basePath"] = folders.base
        else:
            values = list(map(folders.from_path, folders.names))
            options["recursiveFileLookup"] = True
        frame = self._scan(format, schema, files, options)
        if "basePath" in options:
            _require_every_folder(frame, files)
        carried = [value.alias(carrier(position)) for position, value in enumerate(values)]
        if not (carried or more):
            return frame
        return frame.select(*map(column, names), *more, *carried)

    def _scan(
        self,
        format: str,
        schema: T.StructType | None,
        files: Sequence[str],
        options: dict[str, Any],
    ) -> DataFrame:
        wanted = set(map(paths.canonical, files))
        checksums = not any(":" in basename(file) for file in files)
        # A file that arrives after the listing spoils the shortcut.
        shortcut = self._shortcut if len(files) == len(self.files) else []
        for given in filter(None, [shortcut, list(files)]):
            reader = self._reader(format, checksums).options(**options)
            frame = (reader if schema is None else reader.schema(schema)).load(given)
            if not (odd := wanted ^ set(map(paths.canonical, _files_of(frame)))):
                return frame
        raise InputError(
            f"Spark would not read {min(odd)} as listed; has it been moved or renamed?"
        )

    def _reader(self, format: str, checksums: bool) -> DataFrameReader:
        """One that takes paths literally and skips no file, whatever the site's defaults."""
        strict = {"__globPaths__": False, "ignoreCorruptFiles": False, "ignoreMissingFiles": False}
        reader = self.spark.read.format(format).options(**strict)
        return reader if checksums else reader.options(**_WITHOUT_CHECKSUMS)

    def contents(self, files: Sequence[str]) -> DataFrame:
        """A row for each file as it is stored: CONTENT, PATH, OFFSET and the folders' values."""
        return self._bytes("binaryFile", self.spark.read.load([], "binaryFile").schema, files)

    def text(self, files: Sequence[str], whole: bool) -> DataFrame:
        """As `contents`, but decompressed, and with a row for each line unless `whole`."""
        return self._bytes("text", T.StructType().add("value", "string"), files, wholetext=whole)

    def _bytes(
        self, format: str, schema: T.StructType, files: Sequence[str], **options: Any
    ) -> DataFrame:
        columns = [
            F.col(schema.names[-1]).cast("binary").alias(CONTENT),
            F.col("_metadata.file_path").alias(PATH),
            F.col("_metadata.file_block_start").alias(OFFSET),
        ]
        return self.load(format, schema, files, *columns, **options).drop(*schema.names)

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


def _require_every_folder(frame: Any, files: Sequence[str]) -> None:
    """`inputFiles` names even the files of folders that Spark did not take for partitions."""
    leaf = frame._jdf.queryExecution().analyzed().collectLeaves().head()
    if leaf.nodeName() == "LogicalRelation":
        scanned = leaf.relation().location().partitionSpec().partitions().size()
        listed = len({file.rpartition("/")[0] for file in files})
        if scanned != listed:
            raise EngineError(f"Spark would read {scanned} of the input's {listed} folders")


def by_position(frame: DataFrame) -> DataFrame:
    """The frame with plain names, since `mapInArrow` trips over a dot in one."""
    return frame.toDF(*(f"_{position}" for position in range(len(frame.columns))))
