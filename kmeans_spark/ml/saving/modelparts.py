"""The folders of a saved model as places for `replacing.Swap`, with a JVM or through Connect.

Spark Connect can only read and overwrite a folder of part files. So in both kinds of session such
a folder counts as one file, which exists while it has a part that is not empty. Either kind can
then recover what the other left.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from typing_extensions import Self

from ...filesystem import Location
from ...replacing import INCOMING, WORK, files_in

METADATA, DATA = "metadata", "data"
PREVIOUS = "previous"  # format 1: the model itself, if an overwrite through Connect was cut short
_START = 2**24  # far more than any line of ours, and bounded for anybody else's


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

    def is_folder(self) -> bool:
        return self.name not in (METADATA, DATA, INCOMING)

    def children(self) -> list[Self]:
        return [each for name in (DATA, METADATA, PREVIOUS) if (each := self / name).exists()]


class Direct(Parts):
    """Through Hadoop's API, which takes no Spark job."""

    def __init__(self, place: Location) -> None:
        self._place, self.name = place, place.name

    def __truediv__(self, name: str) -> Self:
        return type(self)(self._place / name)

    def files(self) -> list[str] | None:
        if not self._place.is_folder():
            return [self.name] if self._place.exists() else None
        names = [each.name for each in self._place.children()]
        return [file for name in names for file in files_in(self._place, name)]

    def _parts(self) -> list[Location]:
        files = self._place.children() if self._place.is_folder() else []
        return [file for file in files if file.name.startswith("part-") and file.size()]

    def exists(self) -> bool:
        if not self._place.is_folder():
            return False
        return bool(self.children() if self.is_folder() else self._parts())

    def start(self) -> str:
        parts = [part.without_checksums() for part in self._parts() if not part.is_folder()]
        return parts[0].head(_START).decode(errors="replace") if parts else ""

    def read_bytes(self) -> bytes:
        return b"".join(part.read_bytes() for part in self._parts())

    def read_table(self) -> Any:
        contents = [part.read_bytes() for part in self._parts()]
        try:
            return pa.concat_tables(pq.read_table(pa.BufferReader(each)) for each in contents)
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


class Remote(Parts):
    """Through Spark's readers and writers, which do not see names that start with _ or a dot."""

    def __init__(self, spark: SparkSession, path: str) -> None:
        self._spark, self._path = spark, path.rstrip("/")
        self._pattern = re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", self._path)  # Readers expand these.
        self.name = self._path.rpartition("/")[2]

    def __truediv__(self, name: str) -> Self:
        return type(self)(self._spark, f"{self._path}/{name}")

    def _listed(self, **options: Any) -> tuple[DataFrame, list[str]] | None:
        try:
            reader = self._spark.read.options(recursiveFileLookup=True, **options)
            frame = reader.load(self._pattern, "binaryFile")
            return frame, frame.inputFiles()
        except AnalysisException as error:
            if "PATH_NOT_FOUND" not in str(error):
                raise
        return None

    def files(self) -> list[str] | None:
        listed = self._listed()
        return listed and [unquote(file).rpartition(f"/{self.name}/")[2] for file in listed[1]]

    def exists(self) -> bool:
        listed = self._listed(pathGlobFilter="part-*")
        return bool(listed and listed[1] and listed[0].select("length").where("length > 0").head())

    def start(self) -> str:
        if not self.exists():
            return ""
        row = self._spark.read.text(self._pattern).selectExpr(f"left(value, {_START})").head()
        return row[0] if row else ""

    def read_bytes(self) -> bytes:
        return "".join(row[0] for row in self._spark.read.text(self._pattern).head(9)).encode()

    def read_table(self) -> Any:
        return self._spark.read.parquet(self._pattern).toArrow()

    def write_bytes(self, content: bytes) -> None:
        self._write_lines([content.decode().rstrip("\n")])

    def _write_lines(self, lines: list[str]) -> None:
        text = self._spark.createDataFrame([(line,) for line in lines], "value string")
        text.coalesce(1).write.mode("overwrite").text(self._path)

    def _write(self, content: Any) -> None:
        if self.name == DATA:
            rows = self._spark.createDataFrame(content)
            rows.coalesce(1).write.mode("overwrite").parquet(self._path)
        else:
            self.write_bytes(content)

    def put(self, name: str, content: Any) -> None:
        (self / name)._write(content)  # Spark shows a job's files only once it has succeeded.

    def rename(self, target: Remote) -> None:
        if self.is_folder():
            for each in self.children():
                each.rename(target / each.name)
        else:
            target._write(self.read_table() if self.name == DATA else self.read_bytes())
            self._write_lines([])

    def delete(self) -> None:
        if self.exists():
            self._write_lines([])
