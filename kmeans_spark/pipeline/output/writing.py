"""The assignments and the summary, written into the stage of an output folder."""

from __future__ import annotations

import json
import math
from dataclasses import replace
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from kmeans_spark.ml.data.columns import quoted
from kmeans_spark.pipeline.columns.labelling import Assignments
from kmeans_spark.pipeline.config.settings import OutputSettings
from kmeans_spark.pipeline.input.files.listing import literal
from kmeans_spark.pipeline.output.folder import SUMMARY, OutputFolder
from kmeans_spark.pipeline.output.spreadsheets import FORMULA, inert

ASSIGNMENTS = "assignments"


def materialise(assignments: Assignments, folder: OutputFolder) -> Assignments:
    """Label the rows once, into Parquet. Whatever follows reads what was really written."""
    path = str(folder.stage / ASSIGNMENTS)
    frame = assignments.frame
    frame.write.parquet(path)
    return replace(
        assignments, frame=frame.sparkSession.read.schema(frame.schema).parquet(literal(path))
    )


def deliver(assignments: Assignments, folder: OutputFolder, settings: OutputSettings) -> int:
    """Turn the staged Parquet into a table or CSV if asked to, and count the rows found there."""
    place, frame = folder.stage / ASSIGNMENTS, assignments.frame
    if folder.table:
        folder.table.stage(frame)
        place.delete()
        return folder.table.count_staged()
    reader = frame.sparkSession.read.schema("_ string")  # No column is needed for a count.
    if settings.output_format != "csv":
        return reader.parquet(literal(str(place))).count()
    _write_csv(frame, str(folder.stage / "csv"))
    place.delete()
    (folder.stage / "csv").rename(place)
    reader = reader.options(header=True, multiLine=True, lineSep="\n", escape='"')
    return reader.option("maxColumns", len(frame.columns) + 1).csv(literal(str(place))).count()


def _write_csv(frame: DataFrame, path: str) -> None:
    names = [inert(name) for name in frame.columns]
    frame.select(*map(_as_cell, frame.schema.fields)).toDF(*names).write.csv(
        path,
        header=True,
        escape='"',
        ignoreLeadingWhiteSpace=False,
        ignoreTrailingWhiteSpace=False,
        timestampFormat="yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    )


def _as_cell(field: T.StructField) -> Column:
    column, kind = F.col(quoted(field.name)), field.dataType
    if isinstance(kind, T.StringType):
        return F.regexp_replace(column, FORMULA, "'")
    if isinstance(kind, T.BinaryType):
        return F.hex(column)
    if isinstance(kind, T.UserDefinedType):
        return F.to_json(F.unwrap_udt(column))
    if kind.typeName() in ("array", "map", "struct", "variant"):
        return F.to_json(column)
    return column.cast("string") if isinstance(kind, T.NullType) else column


def write_summary(summary: dict[str, Any], folder: OutputFolder) -> None:
    lines = [f"  {json.dumps(key)}: {_json(value)}" for key, value in summary.items()]
    (folder.stage / SUMMARY).write_bytes(("{\n" + ",\n".join(lines) + "\n}\n").encode())


def _json(value: Any) -> str:
    return json.dumps(_finite(value), allow_nan=False, default=str)


def _finite(value: Any) -> Any:
    """The value as JSON can hold it: it has no NaN or infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
