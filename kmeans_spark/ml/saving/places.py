"""A saved model's folder in a Spark session: through Hadoop's API, or through Connect."""

from __future__ import annotations

import os
import re
from typing import Any
from urllib.parse import unquote

from pyspark.errors import AnalysisException, PySparkRuntimeError
from pyspark.sql import DataFrame, SparkSession
from typing_extensions import Self

from ...engine.spark_compat import is_remote
from ...filesystem import Location
from ...model.local.folders import LocalFolder, local_path
from ...model.parts import DATA, START, Direct, Parts

_LAUNCHED = ("PYSPARK_GATEWAY_PORT", "SPARK_REMOTE", "SPARK_CONNECT_MODE_ENABLED")


def folder_at(spark: SparkSession, path: str) -> Parts:
    return Remote(spark, path) if is_remote(spark) else Direct(Location(spark, path))


def without_spark(path: str) -> Parts | None:
    """The folder, if it is local and no session exists or is waiting to be joined.

    Under spark-submit or Connect, a path with no scheme is on the cluster's file system.
    """
    if any(map(os.environ.get, _LAUNCHED)) or (local := local_path(path)) is None:
        return None
    try:
        SparkSession.active()
    except PySparkRuntimeError:
        return Direct(LocalFolder(local))
    return None


class Remote(Parts):
    """Through Spark's readers and writers, which do not see names that start with _ or a dot."""

    def __init__(self, spark: SparkSession, path: str) -> None:
        self._spark, self._path = spark, path.rstrip("/")
        self._pattern = re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", self._path)  # Readers expand these.
        self.name = self._path.partition("?")[0].rpartition("/")[2]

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
        row = self._spark.read.text(self._pattern).selectExpr(f"left(value, {START})").head()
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
