"""Input whose columns have types: Parquet, ORC, JSON, LIBSVM, .npy and catalogue tables."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from kmeans_spark.engine.spark_compat import with_udf_inputs
from kmeans_spark.errors import EngineError
from kmeans_spark.ml.data.columns import DATED, column
from kmeans_spark.pipeline.config.settings import InputSettings
from kmeans_spark.pipeline.input import cells
from kmeans_spark.pipeline.input.dates import count_dates
from kmeans_spark.pipeline.input.files.listing import Listing, by_position
from kmeans_spark.pipeline.input.passes import Batches, scan
from kmeans_spark.pipeline.input.source import (
    FLAW,
    UNREADABLE,
    Field,
    Kind,
    Source,
    Table,
    as_number,
)
from kmeans_spark.pipeline.input.survey import Survey
from kmeans_spark.pipeline.input.typed.loaded import Loaded, with_folder_columns

# In SQL, after a column's name: a comparison with a number that a double holds.
_AGAINST_A_NUMBER = r"`?\s*(?:[<>=!]+|(?:not\s+)?(?:between|in\s*\())\s*[-+]?[\d.]{1,15}(?![\d.])"


class Typed(Source):
    filtered = True

    def __init__(
        self,
        settings: InputSettings,
        files: Listing | None,
        keep: bool,
        format: str,
        loaded: Loaded,
    ) -> None:
        super().__init__(settings, files, keep)
        self.description = {"format": format, **loaded.description}
        frame, from_folders = loaded.frame, set[str]()
        if files is None:
            self.files = [unquote(uri) for uri in frame.inputFiles()]
        else:
            frame, from_folders = with_folder_columns(frame, files.folders)
        types = {each.name: each.dataType for each in frame.schema if each.name != FLAW}
        self._kinds = {name: _kind(data_type) for name, data_type in types.items()}
        self.notes += [
            f"{name} holds several vectors a row; to cluster them, explode it into one a row first."
            for name, data_type in types.items()
            if data_type.simpleString() == "array<vector>"
        ]
        flaw = F.col(FLAW) if FLAW in frame.columns else F.lit(None).cast("string")
        unreadable = F.lit(None).cast("map<string, string>")
        frame = frame.select(*map(column, types), flaw.alias(FLAW), unreadable.alias(UNREADABLE))
        # Spark would cast the text to the literal's type, and so fail on 2.5 > 2, or find it false.
        compared = {
            name: as_number(column(name), settings.decimal or ".", settings.missing_values)
            for name in loaded.mixed or ()
            if self._kinds[name] == "text"
            if re.search(rf"(?i)(?<!\w){re.escape(name)}{_AGAINST_A_NUMBER}", settings.where or "")
        }
        self._frame = self._where(frame, compared)
        if loaded.rows is not None:
            self._frame = self._kept(self._frame)
        self._describe_columns(loaded, from_folders)
        if loaded.rows not in (None, self.rows) and not settings.where:
            raise EngineError(
                f"{settings.input} has {loaded.rows:,} records, but gave {self.rows:,} rows"
            )

    def _describe_columns(self, loaded: Loaded, from_folders: Collection[str]) -> None:
        # One word among a JSON field's numbers makes it text, yet it may still be a feature.
        kinds = ("number",) if loaded.mixed is None else ("number", "text")
        names = [n for n, kind in self._kinds.items() if kind in kinds and n not in from_folders]
        columns = by_position(self._frame.select(FLAW, *map(column, names)))
        survey, _ = scan(columns, partial(_survey, names, self.settings.missing_values), Survey)
        self.rows, self.flawed = survey.rows, survey.flawed
        for name, kind in self._kinds.items():
            tally, surveyed = survey.tally(name), name in names
            field = Field(name, kind, tally, from_folders=name in from_folders, surveyed=surveyed)
            in_quotes = name not in (loaded.mixed or ()) and tally.written <= tally.numbers["."]
            if kind == "text" and not in_quotes:
                field = Field.of_text(name, tally, tally.numbers["."])
            is_index, is_time = name in loaded.indexes, name in loaded.times
            is_date = field.is_date or isinstance(self._frame.schema[name].dataType, DATED)
            self.fields.append(replace(field, is_index=is_index, is_time=is_time, is_date=is_date))

    def outline(self) -> T.StructType:
        return T.StructType(self._frame.schema.fields[:-2])

    def _is_date(self, found: Field) -> bool:
        """Text that was not surveyed is judged by its first cell, if that has the year first."""
        if found.surveyed or found.kind != "text":
            return found.is_date
        first = self._frame.select(column(found.name)).where(column(found.name) != "").head()
        counts = count_dates(pa.array(list(first or ()), pa.string()))
        return counts["dates"] > counts["year last"]

    def _table(self, numbers: Collection[str], labels: Collection[str]) -> Table:
        markers = self.settings.missing_values
        numeric_markers = cells.numeric_markers(markers)
        views: dict[str, Column] = {}
        texts: dict[str, Column] = {}
        unreadable: list[Column] = []
        for name in numbers:
            kind, values = self._kinds[name], column(name)
            if kind == "text":
                texts[name] = values
                views[name] = as_number(values, self.settings.decimal or ".", markers)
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


def _survey(names: Sequence[str], markers: Sequence[str], batches: Batches, survey: Survey) -> None:
    for batch in batches:
        flaws, *columns = batch.columns
        survey.rows += len(flaws)
        survey.flawed += len(flaws) - flaws.null_count
        for name, values in zip(names, columns, strict=True):
            if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
                survey.tally(name).add_text(cells.trimmed(values), markers)
            else:
                survey.tally(name).add_numbers(values, markers)
