"""The files behind a path or a glob, and their format."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from posixpath import basename
from urllib.parse import unquote

from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql.types import StringType, StructField, StructType

from kmeans_spark.errors import InputError
from kmeans_spark.files import Location
from kmeans_spark.ml.features import quoted
from kmeans_spark.pipeline.input.lines import decode, splits_into_lines
from kmeans_spark.words import listing, suggestion

HEAD_BYTES = 2**16
MAX_HEAD_BYTES = 2**24
MAX_UNSPLIT_BYTES = 2**28
_GLOB = re.compile(r"[*?\[\]{}\\]")
_COMPRESSED = re.compile(r"\.(gz|bz2|deflate|lz4|snappy|zst)$")
_BY_EXTENSION = {
    **dict.fromkeys(["csv", "tsv", "tab", "psv"], "csv"),
    **dict.fromkeys(["parquet", "parq", "pq"], "parquet"),
    **dict.fromkeys(["json", "jsonl", "ndjson"], "json"),
    **dict.fromkeys(["libsvm", "svm", "svmlight"], "libsvm"),
    "orc": "orc",
}
_BY_CONTENT = {
    "parquet": rb"PAR1",
    "orc": rb"(?s)ORC.{0,64}[\x00-\x08]",
    "json": rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"',
    "libsvm": rb"(#.*\n)*[-+.\deE]+( qid:\d+)?([ \t]+\d+:[-+.\deE]+)+\s",
}


def literal(path: str) -> str:
    """The path as Spark must be given it, so that `data [1].csv` is not taken for a glob."""
    return _GLOB.sub(r"\\\g<0>", path)


def is_glob(path: str) -> bool:
    return bool(_GLOB.search(path))


def pattern_of(place: Location) -> str:
    """What Spark must be given for a path: a glob only if nothing has that very name."""
    return literal(str(place)) if place.exists() else str(place)


def roots_of(place: Location) -> list[Location]:
    """The files and folders that a path or a glob names."""
    return [place] if place.exists() else place.glob()


class Listing:
    def __init__(self, spark: SparkSession, path: str, only: Sequence[str] | None = None) -> None:
        """`only` names the files, where a stream has already found them."""
        self.spark = spark
        self.given = path
        self.place = Location(spark, path)
        self._patterns = [pattern_of(self.place)] if only is None else list(map(literal, only))
        self.files = self._search() if only is None else list(only)

    def _search(self) -> list[str]:
        place, path = self.place, self.given
        if not self.roots:
            nearby = place.parent.children() if place.parent.exists() else []
            hint = suggestion(place.name, [each.name for each in nearby])
            raise InputError(f"there is no file or folder {path}{hint}")
        if place.is_folder() and (place / "_delta_log").exists():
            raise InputError(f"{path} is a Delta table: read it with --table 'delta.`{path}`'")
        reader = self.spark.read.format("binaryFile").option("recursiveFileLookup", True)
        found = map(unquote, reader.load(self._patterns).inputFiles())
        files = sorted(file for file in found if not basename(file).startswith(("_", ".")))
        if not files:
            raise InputError(
                f"{path} holds no data files (Spark ignores names that start with _ or .)"
            )
        return files

    @cached_property
    def roots(self) -> list[Location]:
        return roots_of(self.place)

    @cached_property
    def _base(self) -> str:
        """The path itself, or a glob's last folder before any wildcard."""
        path = str(self.place)
        return path if self.place.exists() else _GLOB.split(path)[0].rpartition("/")[0]

    def locate(self, file: str) -> Location:
        return self.place.at(file)

    def format(self) -> str:
        by_format: dict[str | None, str] = {}
        for file in self.files:
            extension = _COMPRESSED.sub("", file.lower()).rpartition(".")[2]
            by_format.setdefault(_BY_EXTENSION.get(extension), file)
        if len(by_format.keys() - {None}) > 1:
            names = [basename(file) for file in by_format.values()]
            raise InputError(
                f"{self.given} holds files of several formats ({listing(names)});"
                " choose some with a glob, such as '*.csv'"
            )
        named = next(filter(None, by_format), None)
        first = self.locate(by_format[named])
        head = first.head(4096)
        if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise InputError(f"{first.name} is a workbook or a zip archive; save it as CSV")
        by_content = (name for name, start in _BY_CONTENT.items() if re.match(start, head))
        return named or next(by_content, "csv")

    def head(self, file: str, encoding: str) -> str:
        """The first whole lines of a file: twenty or more, unless they are enormous."""
        size = HEAD_BYTES
        while True:
            data = self.locate(file).head(size)
            text = decode(data, encoding, whole=False).lstrip("\N{BYTE ORDER MARK}")
            if len(data) < size:
                return text + "\n"
            if text.count("\n") >= 20 or (size >= MAX_HEAD_BYTES and "\n" in text):
                return text[: text.rindex("\n") + 1]
            if size >= MAX_HEAD_BYTES:
                raise InputError(f"its first line is longer than {MAX_HEAD_BYTES >> 20} MB")
            size *= 16

    @cached_property
    def partition_names(self) -> list[str]:
        """The keys of folders such as day=2024-01-31 below the input's root."""
        below = str(self.locate(self.files[0])).removeprefix(self._base).split("/")[:-1]
        return [unquote(folder.partition("=")[0]) for folder in below if "=" in folder]

    def load(self, reader: DataFrameReader, files: Sequence[str] | None = None) -> DataFrame:
        if self.partition_names:
            reader = reader.option("basePath", self._base)
        else:  # without this, Spark passes over the files in subfolders
            reader = reader.option("recursiveFileLookup", True)
        if files is None or len(files) == len(self.files):
            return reader.load(self._patterns)
        return reader.load([literal(file) for file in files])

    def lines(self, encoding: str, files: Sequence[str] | None = None) -> DataFrame:
        """The files in the form that `lines.pieces` takes."""
        reader = self.spark.read
        if splits_into_lines(encoding):
            reader, content = reader.format("text"), "value"
            fields = [StructField(content, StringType())]
        else:
            if any(self.locate(file).size() > MAX_UNSPLIT_BYTES for file in files or self.files):
                raise InputError(
                    f"a file in {encoding} can be at most {MAX_UNSPLIT_BYTES >> 20} MB;"
                    " convert it to UTF-8"
                )
            reader, content = reader.format("binaryFile"), "content"
            fields = self.spark.read.format("binaryFile").load([]).schema.fields
        # Partition values are declared as text, or Spark would turn store=0001 into 1.
        keys = [StructField(name, StringType()) for name in self.partition_names]
        lines = self.load(reader.schema(StructType([*fields, *keys])), files).selectExpr(
            f"cast({content} as binary) as _line",
            "xxhash64(_metadata.file_path) as _file" if len(self.files) > 1 else "0 as _file",
            "_metadata.file_block_start as _offset",
            *(quoted(name) for name in self.partition_names),
        )
        return by_position(lines)


def by_position(frame: DataFrame) -> DataFrame:
    """The frame with plain names, since `mapInArrow` trips over a dot in one."""
    return frame.toDF(*(f"_{position}" for position in range(len(frame.columns))))
