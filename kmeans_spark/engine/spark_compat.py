"""Every call to a private part of Spark, and whatever differs between its releases."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import StructField, StructType

from .failures import portable
from .workers import in_worker

SCRATCH_FILES = "spark.kmeans.scratchFiles"
_FENCE = "__kmeans_fence"
_PASSING = [
    f"execution.{x}" for x in ("WholeStageCodegenExec", "ColumnarToRowExec", "InputAdapter")
]
_AGAINST_FILES = "spark.io.encryption.enabled", "spark.executor.pyspark.memory"
_PROJECT, _ATTRIBUTE = "execution.ProjectExec", "catalyst.expressions.AttributeReference"
_SCAN, _PARQUET = "execution.FileSourceScanExec", "execution.datasources.parquet.ParquetFileFormat"


def is_remote(thing: DataFrame | SparkSession) -> bool:
    """Whether it belongs to Spark Connect, which has no RDD, no SparkContext and no JVM."""
    return type(thing).__module__.startswith("pyspark.sql.connect")


def session_setting(spark: SparkSession, key: str) -> str:
    """Its value, or "" if it is unset. A serverless Spark refuses to read most settings."""
    try:
        return spark.conf.get(key, None) or ""
    except PySparkException:
        return ""


def is_local(master: str) -> bool:
    """Whether tasks run in the driver's own JVM, as they do not under `local-cluster`."""
    return master.partition("[")[0] == "local"


def estimated_bytes(df: DataFrame) -> int:
    return int(str(df._jdf.queryExecution().optimizedPlan().stats().sizeInBytes()))


def is_adaptive(df: DataFrame) -> bool:
    return df._jdf.queryExecution().executedPlan().nodeName() == "AdaptiveSparkPlan"


def executors_alive(context: Any) -> int:
    return context._jsc.sc().getExecutorMemoryStatus().size() - (not is_local(context.master))


def files_can_serve(df: DataFrame) -> bool:
    """Spark would not encrypt our files, and its limit on a worker's memory counts mapped ones."""
    if session_setting(spark := df.sparkSession, SCRATCH_FILES).lower() == "false":
        return False
    read = spark.conf.get if is_remote(spark) else spark.sparkContext._conf.get
    try:
        encrypted, limit = (read(key, None) for key in _AGAINST_FILES)
    except PySparkException:  # A server that will not tell may be encrypting.
        return False
    return limit is None and str(encrypted).strip().lower() != "true"


def driver_folder(context: Any) -> Path:
    """The driver's own folder under `spark.local.dir`, which Spark removes when it ends."""
    return Path(context._temp_dir)


def set_table_schema(spark: Any, database: str, table: str, schema: StructType) -> None:
    """SQL can only add columns to a table of plain files."""
    catalogue = spark._jsparkSession.sharedState().externalCatalog()
    columns = spark._jvm.org.apache.spark.sql.types.DataType.fromJson(schema.json())
    catalogue.alterTableDataSchema(database, table, columns)


def local_parquet_files(df: DataFrame) -> list[tuple[Path, int]] | None:
    """The files and their sizes, if the DataFrame is some of their columns, whole and unchanged.

    Classes must match exactly: Delta's format is a subclass of Parquet's, and hides deleted rows.
    """
    plan = df._jdf.queryExecution().executedPlan()
    while (name := _class(plan)) in _PASSING or name == _PROJECT:
        if name == _PROJECT and any(_class(x) != _ATTRIBUTE for x in _items(plan.projectList())):
            return None
        plan = plan.child()
    if name != _SCAN or _class(plan.relation().fileFormat()) != _PARQUET:
        return None
    stored = plan.requiredSchema().json()
    names = {each["name"] for each in json.loads(stored)["fields"]}  # so no folder's values
    if not plan.dataFilters().isEmpty() or "parquet.field.id" in stored or {*df.columns} - names:
        return None
    found = []
    for partition in _items(plan.inputRDD().filePartitions()):
        for split in partition.files():
            if not split.start():  # A file's other splits are all in the scan too.
                place = urlsplit(split.urlEncodedPath())
                if (place.scheme, place.netloc) != ("file", ""):
                    return None
                found.append((Path(unquote(place.path)), split.fileSize()))
    return found


def _class(thing: Any) -> str:
    return thing.getClass().getName().removeprefix("org.apache.spark.sql.")


def _items(sequence: Any) -> Iterator[Any]:
    each = sequence.iterator()
    while each.hasNext():
        yield each.next()


def with_udf_inputs(df: DataFrame, columns: dict[str, Column]) -> DataFrame:
    """`withColumns`, such that Spark runs a scalar UDF of these columns on `df`'s own rows.

    A filter on the UDF's result would otherwise take it below `df`'s joins, to invalid rows that
    they remove. And given a file's column batches, Spark 4.3's UDF runner is slower, and fails on
    any Vector column. An explode stops both, and still lets other filters reach the file.
    """
    rows = df.withColumn(_FENCE, F.explode(F.array(F.lit(0))))
    fenced = {name: F.when(F.col(_FENCE) == 0, value) for name, value in columns.items()}
    return rows.withColumns(fenced).drop(_FENCE)


def scalar_udf(function: Callable[[Any], Any], argument: StructField, schema: str) -> Column:
    """A function from an Arrow column to an Arrow struct, applied to a column of a DataFrame."""
    make: Any = getattr(F, "arrow_udf", None)
    if make is None:  # before Spark 4.1
        make = F.pandas_udf  # type: ignore[attr-defined]
        function = partial(through_pandas, function, to_arrow_type(argument.dataType))
    return make(portable(partial(in_worker, function)), schema)(F.col(argument.name))


def through_pandas(function: Callable[[Any], Any], kind: Any, values: Any) -> Any:
    return pa.RecordBatch.from_struct_array(function(_from_pandas(values, kind))).to_pandas()


def _from_pandas(values: Any, kind: Any) -> Any:
    if not pa.types.is_struct(kind):
        return pa.array(values, kind, from_pandas=True)
    parts = [_from_pandas(values[each.name], each.type) for each in kind]
    return pa.StructArray.from_arrays(parts, list(values), mask=parts[0].is_null())
