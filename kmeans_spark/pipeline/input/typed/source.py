"""Input whose columns have types: Parquet, ORC, JSON, NumPy's files and catalogue tables."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.functions import pandas_udf

from kmeans_spark.engine.partitioning import with_udf_inputs
from kmeans_spark.errors import EngineError, InputError
from kmeans_spark.ml.data.columns import column
from kmeans_spark.pipeline.config.settings import InputSettings
from kmeans_spark.pipeline.console.failures import gist
from kmeans_spark.pipeline.input import cells
from kmeans_spark.pipeline.input.files.listing import Listing, by_position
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
from kmeans_spark.pipeline.input.typed.columnar import read_columnar
from kmeans_spark.pipeline.input.typed.json_files import read_json
from kmeans_spark.pipeline.input.typed.loaded import Loaded, refuse_twins, with_folder_columns
from kmeans_spark.pipeline.input.typed.matrices import read_matrices

if TYPE_CHECKING:
    import pandas as pd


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
        origin = str(settings.input or settings.table)
        try:
            loaded = self._load(spark, format)
        except AnalysisException as error:
            raise InputError(f"{origin}: {gist(error)}") from None
        self.notes += loaded.notes
        frame, from_folders = loaded.frame, set[str]()
        if files is not None:
            frame, from_folders = with_folder_columns(frame, files.folders)
        self._types = {each.name: each.dataType for each in frame.schema if each.name != FLAW}
        self.notes += [
            f"{name} holds several vectors a row; to cluster them, explode it into one a row first."
            for name, data_type in self._types.items()
            if data_type.simpleString() == "array<vector>"
        ]
        if FLAW in frame.columns:
            nothing = F.lit(None).cast("map<string, string>").alias(UNREADABLE)
            frame = frame.select(*map(column, self._types), FLAW, nothing)
        else:
            frame = with_sound_rows(frame)
        try:
            self._frame = self._where(frame)
            if format in ("json", "npy"):  # the others cost no parsing
                self._frame = self._kept(self._frame)
            self._describe_columns(loaded, from_folders)
            if loaded.rows not in (None, self.rows) and not settings.where:
                raise EngineError(
                    f"{origin} has {loaded.rows:,} records, but gave {self.rows:,} rows"
                )
        except BaseException:
            self.close()
            raise

    def _load(self, spark: SparkSession, format: str) -> Loaded:
        if self.listing is None:
            frame = spark.table(str(self.settings.table))
            self.files = [unquote(uri) for uri in frame.inputFiles()]
            refuse_twins(frame.columns, str(self.settings.table))
            return Loaded(frame)
        if format == "json":
            return read_json(self.listing, self.settings.encoding)
        if format == "npy":
            return read_matrices(self.listing)
        return read_columnar(self.listing, format)

    def _describe_columns(self, loaded: Loaded, from_folders: Collection[str]) -> None:
        kinds = {name: _kind(data_type) for name, data_type in self._types.items()}
        # A JSON field is text if it has one word among its numbers.
        surveyed = ("number", "text") if self.description["format"] == "json" else ("number",)
        names = [name for name, kind in kinds.items() if kind in surveyed]
        columns = by_position(self._frame.select(FLAW, *map(column, names)))
        look = partial(_survey, names, self.settings.missing_values)
        survey = Survey.total(per_partition(columns, look))
        self.rows, self.flawed = survey.rows, survey.flawed
        for name, kind in kinds.items():
            tally = survey.tally(name)
            if (
                kind == "text"
                and name in names
                and name not in from_folders
                and (name in loaded.mixed or tally.written > tally.numbers["."])
            ):
                self.fields.append(Field.of_text(name, tally, tally.numbers["."]))
            else:
                self.fields.append(
                    Field(
                        name,
                        kind,
                        tally,
                        from_folders=name in from_folders,
                        surveyed=name in names,
                        is_index=name in loaded.indexes,
                    )
                )

    def table(self, numbers: Collection[str], labels: Collection[str]) -> Table:
        markers = self.settings.missing_values
        numeric_markers = cells.numeric_markers(markers)
        views: dict[str, Column] = {}
        texts: dict[str, Column] = {}
        unreadable: list[Column] = []
        for name in numbers:
            kind = _kind(self._types[name])
            values = column(name)
            if kind == "text":
                texts[name] = values
                views[name] = _as_number(values, self.settings.decimal or ".", markers)
                is_word = views[name].isNull() & ~F.trim(values).isin(*cells.MISSING, *markers)
                unreadable += [F.lit(name), F.when(is_word, values)]
            elif kind == "boolean":
                views[name] = values.cast("double")
            elif numeric_markers:
                views[name] = F.when(~values.isin(numeric_markers), values)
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
        for name, values in zip(names, columns, strict=True):
            if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
                survey.tally(name).add_text(cells.trimmed(values), markers)
            else:
                survey.tally(name).add_numbers(values, markers)
    return survey


def _as_number(values: Column, decimal: str, markers: Sequence[str]) -> Column:
    def convert(texts: Any) -> pd.Series:
        array = pa.array(texts.to_numpy(dtype=object), pa.string(), from_pandas=True)
        return cells.convert(cells.trimmed(array), decimal, markers)[0].to_pandas()

    convert.__annotations__ = {}  # Spark would take them for a declaration of the UDF's kind
    return pandas_udf(convert, "double")(values)  # type: ignore[call-overload]
