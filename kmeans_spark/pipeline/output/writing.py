"""The assignments and the summary, written into the stage of an output folder."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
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
from kmeans_spark.pipeline.output.handover import BY_EXECUTORS, InPlace
from kmeans_spark.pipeline.output.spreadsheets import FORMULA, inert

ASSIGNMENTS = "assignments"


def _is_final(folder: OutputFolder, settings: OutputSettings) -> bool:
    """Whether the Parquet that is written first can be published as it is."""
    as_parquet = not folder.table and settings.output_format == "parquet"
    return as_parquet and not folder.root.renames_by_copying()


def materialise(
    assignments: Assignments, folder: OutputFolder, settings: OutputSettings
) -> Assignments:
    """Label the rows once, into Parquet. Whatever follows reads what was really written."""
    path = str((folder.stage if _is_final(folder, settings) else folder.scratch) / ASSIGNMENTS)
    frame = assignments.frame
    _write(frame, "parquet", _committer(folder), path)
    return replace(
        assignments, frame=frame.sparkSession.read.schema(frame.schema).parquet(literal(path))
    )


def deliver(
    assignments: Assignments,
    folder: OutputFolder,
    settings: OutputSettings,
    require_all: Callable[[int], None],
) -> None:
    """Get the rows ready to publish in their final form. `require_all` gets their number there."""
    frame, format = assignments.frame, settings.output_format
    write = partial(_write, frame, format, _committer(folder))

    def check(paths: Sequence[str]) -> None:
        require_all(_count(frame, format, paths))

    if folder.table:
        table = folder.table.handover(folder.table.note_on(frame.schema))
        folder.hand_over(table, partial(table.commit, frame))
        require_all(table.prepare(frame))
    elif folder.root.renames_by_copying():
        files = folder.in_place(InPlace.note_on(folder.root, ASSIGNMENTS))
        folder.hand_over(files, partial(files.commit, write, check))
    else:
        if not _is_final(folder, settings):
            write(str(folder.stage / ASSIGNMENTS))
        check([str(folder.stage / ASSIGNMENTS)])


def _committer(folder: OutputFolder) -> dict[str, str]:
    return BY_EXECUTORS if folder.root.renames_by_copying() else {}


def _count(frame: DataFrame, format: str, paths: Sequence[str]) -> int:
    reader = frame.sparkSession.read.schema("_ string")  # No column is needed for a count.
    if format == "csv":
        reader = reader.options(header=True, multiLine=True, lineSep="\n", escape='"')
        reader = reader.option("maxColumns", len(frame.columns) + 1)
    return reader.load([literal(path) for path in paths], format).count()


def _write(frame: DataFrame, format: str, options: dict[str, str], path: str) -> None:
    if format == "parquet":
        frame.write.options(**options).parquet(path, "append")
        return
    names = [inert(name) for name in frame.columns]
    cells = frame.select(*map(_as_cell, frame.schema.fields)).toDF(*names)
    cells.write.options(**options).csv(
        path,
        "append",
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
