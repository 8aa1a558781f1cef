"""What the executors do with the lines of delimited files: survey them, and convert them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import types as T

from kmeans_spark.pipeline.input import cells
from kmeans_spark.pipeline.input.layout import Layout
from kmeans_spark.pipeline.input.lines import pieces
from kmeans_spark.pipeline.input.passes import Batches
from kmeans_spark.pipeline.input.records import Records, parse
from kmeans_spark.pipeline.input.source import FLAW, UNREADABLE
from kmeans_spark.pipeline.input.survey import Survey
from kmeans_spark.pipeline.settings import InputSettings

_SPARK_TYPES = {"string": T.StringType(), "int64": T.LongType(), "double": T.DoubleType()}
_TEXTS = pa.map_(pa.string(), pa.string())


@dataclass(frozen=True)
class Conversion:
    types: dict[str, str]  # Arrow's name for each column's type
    decimal_commas: frozenset[str]
    markers: dict[str, tuple[str, ...]]  # of a missing value, for each numeric column

    def schema(self) -> T.StructType:
        fields = [T.StructField(name, _SPARK_TYPES[kind]) for name, kind in self.types.items()]
        texts = T.MapType(T.StringType(), T.StringType())
        return T.StructType(fields).add(FLAW, T.StringType()).add(UNREADABLE, texts)


@dataclass(frozen=True)
class Part:
    """The files that share a layout."""

    layout: Layout
    settings: InputSettings
    names: list[str]  # as the first file to have each spells it
    partition_names: list[str]

    def survey(self, batches: Batches) -> Survey:
        survey = Survey()
        for columns, records in self._read(batches):
            self._tally(survey, columns, records)
        return survey

    def convert(
        self, conversion: Conversion, batches: Batches, survey: Survey | None = None
    ) -> Batches:
        """Typed rows. If a survey is given, it is filled in on the way."""
        for columns, records in self._read(batches):
            if survey is not None:
                self._tally(survey, columns, records)
            yield self._typed(conversion, columns, records)

    def _read(self, batches: Batches) -> Iterator[tuple[dict[str, pa.Array], Records]]:
        for piece in pieces(batches, self.settings.encoding):
            skip = self.layout.skip if piece.starts_file else 0
            for records in parse(piece.texts, self.layout, skip):
                columns = dict(zip(self.names, records.columns, strict=True))
                for name, value in zip(self.partition_names, piece.partition, strict=True):
                    constant = pa.repeat(pa.scalar(value, pa.string()), len(records.flaws))
                    columns.setdefault(name, constant)
                yield columns, records

    def _tally(self, survey: Survey, columns: dict[str, pa.Array], records: Records) -> None:
        sound = records.flaws.is_null()
        survey.rows += len(sound)
        survey.flawed += sound.false_count
        survey.repairs += records.repairs
        for name in self.names:
            column = columns[name].filter(sound) if sound.false_count else columns[name]
            survey.tally(name).add_text(column, self.settings.missing_values)

    def _typed(
        self, conversion: Conversion, columns: dict[str, pa.Array], records: Records
    ) -> pa.RecordBatch:
        size = len(records.flaws)
        arrays = []
        unreadable: dict[int, list[tuple[str, str]]] = {}
        for name, kind in conversion.types.items():
            column = columns.get(name, pa.nulls(size, pa.string()))
            if kind != "string":
                decimal = "," if name in conversion.decimal_commas else "."
                values, words = cells.convert(column, decimal, conversion.markers[name])
                # A fraction here is in a flawed row, which keeps its text, or undoes the guess.
                column = values.cast(kind, safe=False)
                for row, word in enumerate(words.to_pylist() if words.null_count < size else ()):
                    if word is not None:
                        unreadable.setdefault(row, []).append((name, word))
            arrays.append(column)
        texts = pa.nulls(size, _TEXTS)
        if unreadable:
            texts = pa.array([unreadable.get(row) for row in range(size)], _TEXTS)
        names = [*conversion.types, FLAW, UNREADABLE]
        return pa.record_batch([*arrays, records.flaws, texts], names)
