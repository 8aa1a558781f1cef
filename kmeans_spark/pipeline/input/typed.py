"""Input whose columns have types: Parquet, ORC, JSON Lines and catalogue tables."""

from __future__ import annotations

import codecs
from collections.abc import Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.functions import pandas_udf

from kmeans_spark.engine.plans import with_udf_inputs
from kmeans_spark.errors import InputError
from kmeans_spark.ml.features import quoted
from kmeans_spark.pipeline.failures import gist
from kmeans_spark.pipeline.input import cells
from kmeans_spark.pipeline.input.listing import Listing, by_position
from kmeans_spark.pipeline.input.passes import Batches, per_partition
from kmeans_spark.pipeline.input.source import (
    FLAW,
    UNREADABLE,
    Field,
    Kind,
    Source,
    Table,
    with_sound_rows,
)
from kmeans_spark.pipeline.input.survey import Survey
from kmeans_spark.pipeline.settings import InputSettings

if TYPE_CHECKING:
    import pandas as pd

_NANOSECONDS = (
    "Spark cannot read timestamps in nanoseconds. Save them in microseconds: in pandas, "
    'to_parquet(..., coerce_timestamps="us", allow_truncated_timestamps=True)'
)


class Typed(Source):
    filtered = True

    def __init__(
        self,
        spark: SparkSession,
        settings: InputSettings,
        files: Listing | None,
        keep: bool,
        format: str,
    ) -> None:
        super().__init__(settings, files, keep)
        self.description = {"format": format}
        try:
            frame = self._load(spark, format)
        except Exception as error:  # Spark 3.5 wraps what a task finds wrong with a file's types.
            nanoseconds = "TIMESTAMP(NANOS" in str(error)
            if not (nanoseconds or isinstance(error, AnalysisException)):
                raise
            cause = _NANOSECONDS if nanoseconds else gist(error)
            raise InputError(f"{settings.input or settings.table}: {cause}") from None
        self._frame = self._where(frame)
        self._types = {
            each.name: each.dataType for each in frame.schema if each.name not in (FLAW, UNREADABLE)
        }
        self._describe_columns(format)

    def _load(self, spark: SparkSession, format: str) -> DataFrame:
        if self.listing is None:
            frame = spark.table(str(self.settings.table))
            self.files = [unquote(uri) for uri in frame.inputFiles()]
            return with_sound_rows(frame)
        reader = spark.read.format(format)
        if format != "json":
            for file in {self.files[0], self.files[-1]}:
                if not self.listing.locate(file).head(4).startswith((b"PAR", b"ORC")):
                    raise InputError(f"{file} is not in the {format} format")
            # Otherwise the columns are those of whichever file Spark happens to open.
            return with_sound_rows(self.listing.load(reader.option("mergeSchema", True)))
        head = self.listing.locate(self.files[0]).head(64).removeprefix(codecs.BOM_UTF8)
        spans_lines = head.lstrip().startswith((b"[", b"{\n", b"{\r"))
        reader = reader.options(columnNameOfCorruptRecord=FLAW, multiLine=spans_lines)
        frame = self.listing.load(reader)
        if frame.columns in ([], [FLAW]):
            raise InputError(f"{self.settings.input} holds no JSON objects")
        # Uncached, Spark finds broken lines only among the columns that a query happens to parse.
        self.keep = self.keep or FLAW in frame.columns
        frame = self._kept(frame)
        if FLAW not in frame.columns:
            return with_sound_rows(frame)
        flaw = F.concat(F.lit('the line is not JSON: "'), F.translate(FLAW, '"', "'"), F.lit('"'))
        names = [quoted(name) for name in frame.columns if name != FLAW]
        nothing = F.lit(None).cast("map<string, string>")
        return frame.select(*names, flaw.alias(FLAW), nothing.alias(UNREADABLE))

    def _describe_columns(self, format: str) -> None:
        kinds = {name: _kind(data_type) for name, data_type in self._types.items()}
        # Spark types a JSON field as text on meeting one word among its numbers.
        surveyed = ("number", "text") if format == "json" else ("number",)
        names = [name for name, kind in kinds.items() if kind in surveyed]
        columns = by_position(self._frame.select(FLAW, *map(quoted, names)))
        look = partial(_survey, names, self.settings.missing_values)
        survey = Survey.total(per_partition(columns, look))
        self.rows, self.flawed = survey.rows, survey.flawed
        folders = self.listing.partition_names if self.listing else []
        for name, kind in kinds.items():
            tally = survey.tally(name)
            if kind == "text" and tally.written > tally.numbers["."]:
                self.fields.append(Field.of_text(name, tally, tally.numbers["."]))
            else:
                self.fields.append(
                    Field(name, kind, tally, from_folders=name in folders, surveyed=name in names)
                )

    def table(self, numbers: Collection[str], labels: Collection[str]) -> Table:
        markers = self.settings.missing_values
        numeric_markers = cells.numeric_markers(markers)
        views: dict[str, Column] = {}
        texts: dict[str, Column] = {}
        unreadable: list[Column] = []
        for name in numbers:
            kind = _kind(self._types[name])
            if kind == "text":
                column = texts[name] = F.col(quoted(name))
                views[name] = _as_number(column, self.settings.decimal or ".", markers)
                is_word = views[name].isNull() & ~F.trim(column).isin(*cells.MISSING, *markers)
                unreadable += [F.lit(name), F.when(is_word, column)]
            elif kind == "boolean":
                views[name] = F.col(quoted(name)).cast("double")
            elif numeric_markers:
                column = F.col(quoted(name))
                views[name] = F.when(~column.isin(numeric_markers), column)
        frame = self._frame
        if texts:
            frame = with_udf_inputs(frame, texts).withColumn(UNREADABLE, F.create_map(*unreadable))
        return Table(frame, views)


def _kind(data_type: T.DataType) -> Kind:
    if isinstance(data_type, T.NumericType):
        return "number"
    if isinstance(data_type, T.StringType):
        return "text"
    if isinstance(data_type, T.BooleanType):
        return "boolean"
    if isinstance(data_type, T.ArrayType) and isinstance(data_type.elementType, T.NumericType):
        return "vector"
    return "vector" if data_type.simpleString() == "vector" else "other"


def _survey(names: Sequence[str], markers: Sequence[str], batches: Batches) -> Survey:
    survey = Survey()
    for batch in batches:
        flaws, *columns = batch.columns
        survey.rows += len(flaws)
        survey.flawed += len(flaws) - flaws.null_count
        for name, column in zip(names, columns, strict=True):
            if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
                survey.tally(name).add_text(cells.trimmed(column), markers)
            else:
                survey.tally(name).add_numbers(column, markers)
    return survey


def _as_number(column: Column, decimal: str, markers: Sequence[str]) -> Column:
    def convert(texts: Any) -> pd.Series:
        array = pa.array(texts.to_numpy(dtype=object), pa.string(), from_pandas=True)
        return cells.convert(cells.trimmed(array), decimal, markers)[0].to_pandas()

    convert.__annotations__ = {}  # Spark would take them for a declaration of the UDF's kind
    return pandas_udf(convert, "double")(column)  # type: ignore[call-overload]
