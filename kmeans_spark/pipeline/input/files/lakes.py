"""Delta, Hudi and Iceberg tables keep deleted rows among their files, so are not read as files."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.pipeline.console.failures import cause
from kmeans_spark.pipeline.input.files.paths import canonical

_MAX_FOLDERS = 256  # each costs three requests on an object store
_NAMES = {"delta": "a Delta", "hudi": "a Hudi", "iceberg": "an Iceberg"}
_NEEDS = {
    "delta": "io.delta:delta-spark, with spark.sql.extensions=io.delta.sql."
    "DeltaSparkSessionExtension and spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta."
    "catalog.DeltaCatalog",
    "hudi": "org.apache.hudi:hudi-spark-bundle",
    "iceberg": "org.apache.iceberg:iceberg-spark-runtime",
}
_LACKING = re.compile("DATA_SOURCE_NOT_FOUND|DELTA_CONFIGURE_SPARK_SESSION")


def live_rows(spark: SparkSession, place: Location) -> DataFrame | None:
    """The table whose own folder this is, read by its format; None if it is no such folder."""
    if not place.is_folder() or not (format := _format_at(place)):
        return None
    said = f"{str(place).removeprefix('file:')} is {_NAMES[format]} table"
    if format == "iceberg" and not (place / "metadata/version-hint.text").exists():
        raise InputError(
            f"{said} whose current version only its catalogue knows; read it with --table"
            " catalogue.database.name"
        )
    try:
        return spark.read.format(format).load(str(place))
    except (PySparkException, Py4JJavaError) as error:
        if _LACKING.search(str(error)):
            raise InputError(
                f"{said}. To read it, add to spark.jars.packages the build for Spark"
                f" {spark.version} of {_NEEDS[format]}"
            ) from None
        if isinstance(error, Py4JJavaError):
            raise
        raise InputError(f"{said}, which cannot be read: {cause(error)}") from None


def refuse_lake_tables(place: Location, files: Sequence[str]) -> None:
    """Refuse an input that is such a table, holds one, or has files of one."""
    data = [canonical(file) for file in files if file.endswith((".parquet", ".orc"))]
    parents = {file.rpartition("/")[0] for file in data}
    folders = {folder for parent in parents for folder in _up(parent)}
    # A folder named key=value is seldom a table's root, and there may be thousands.
    likely = sorted(folders, key=lambda path: ("=" in path.rpartition("/")[2], len(path), path))
    for folder in dict.fromkeys([str(place), *likely[:_MAX_FOLDERS]]):
        with suppress(Py4JJavaError):  # a folder above the input may be closed to this user
            if format := _format_at(place.at(folder)):
                path = folder.removeprefix("file:")
                raise InputError(
                    f"{path} is {_NAMES[format]} table, whose files include deleted rows. Give"
                    f" --input {path}, or its name to --table, which is all that stream takes;"
                    " --where chooses partitions"
                )


def _up(folder: str) -> list[str]:
    """The folder and those above it."""
    parts = folder.split("/")
    first = 3 if "://" in folder else 2
    return ["/".join(parts[:depth]) for depth in range(first, len(parts) + 1)]


def _format_at(folder: Location) -> str | None:
    if (folder / "_delta_log").exists():
        return "delta"
    if (folder / ".hoodie").exists():
        return "hudi"
    metadata = folder / "metadata"
    if metadata.is_folder() and any(".metadata.json" in each.name for each in metadata.children()):
        return "iceberg"
    return None
