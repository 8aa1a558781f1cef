"""What the executors do with the lines of delimited files: survey them, and convert them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as T

from kmeans_spark.pipeline.config.settings import InputSettings
from kmeans_spark.pipeline.input import cells
from kmeans_spark.pipeline.input.csv.layout import Layout
from kmeans_spark.pipeline.input.csv.records import Records, parse
from kmeans_spark.pipeline.input.lines import pieces
from kmeans_spark.pipeline.input.passes import Batches
from kmeans_spark.pipeline.input.source import FLAW, UNREADABLE
from kmeans_spark.pipeline.input.survey import Survey

_SPARK_TYPES = {"string": T.StringType(), "int64": T.LongType(), "double": T.DoubleType()}
_TEXTS = pa.map_(pa.string(), pa.string())


@dataclass(frozen=True)
class Conversion:
    types: dict[str, str]  # Arrow's name for each column's type
    decimal_commas: frozenset[str]  # the columns whose decimal mark is a comma
    markers: dict[str, tuple[str, ...]]  # of a missing value, for each numeric column
    data_labels: frozenset[str]  # labels such as "total" that prove to be those of ordinary rows

    def schema(self) -> T.StructType:
        fields = [T.StructField(name, _SPARK_TYPES[kind]) for name, kind in self.types.items()]
        texts = T.MapType(T.StringType(), T.StringType())
        return T.StructType(fields).add(FLAW, T.StringType()).add(UNREADABLE, texts)

    def numbers(self, name: str, kind: str, column: pa.Array) -> tuple[pa.Array, pa.Array]:
        """A column's values, and the text of its cells that are neither numbers nor missing."""
        decimal = "," if name in self.decimal_commas else "."
        values, words = cells.convert(column, decimal, self.markers[name])
        if kind == "int64":
            # A fraction is either in a flawed row, whose reason keeps its text, or shows that a
            # conversion guessed from the first lines is wrong, and these rows are discarded.
            whole = values.cast(kind, safe=False)
            same = pc.equal(whole.cast(values.type, safe=False), values)
            values = cells.keep(whole, same) if same.false_count else whole
        return values, words


@dataclass(frozen=True)
class Part:
    """The files that share a layout."""

    layout: Layout
    settings: InputSettings
    names: list[str]  # as the first file to have each spells it
    folder_keys: list[str]

    def survey(self, batches: Batches) -> Survey:
        survey = Survey()
        deque(self.read(batches, survey), maxlen=0)
        return survey

    def convert(
        self, conversion: Conversion, batches: Batches, survey: Survey | None = None
    ) -> Batches:
        """Typed rows. If a survey is given, it is filled in on the way."""
        for from_folders, records in self.read(batches, survey):
            yield self._typed(conversion, from_folders, records)

    def read(
        self, batches: Batches, survey: Survey | None
    ) -> Iterator[tuple[dict[str, pa.Array], Records]]:
        """Runs of rows, each after the columns that its folders give."""
        for piece in pieces(batches, self.settings.encoding):
            if survey is not None:
                survey.files += piece.starts_file
                for name in self.names:
                    survey.tally(name)  # so that a file with no rows still has its columns
            skip = self.layout.skip if piece.starts_file else 0
            for records in parse(piece.texts, self.layout, skip):
                if survey is not None:
                    self._tally(survey, records)
                if size := len(records.flaws):
                    constants = (pa.repeat(value, size) for value in piece.folder_values)
                    yield dict(zip(self.folder_keys, constants, strict=True)), records

    def _tally(self, survey: Survey, records: Records) -> None:
        sound = records.flaws.is_null()
        survey.rows += sound.false_count
        survey.flawed += sound.false_count
        survey.repairs += records.repairs
        groups = [(survey, sound)]
        if (labels := records.labels) is not None:
            groups = [(survey, pc.and_(sound, labels.is_null()))] + [
                (survey.labelled.setdefault(label, Survey()), pc.is_in(labels, pa.array([label])))
                for label in labels.drop_null().unique().to_pylist()
            ]
        for group, rows in groups:
            group.rows += cells.count_true(rows)
            for name, column in zip(self.names, records.columns, strict=True):
                chosen = column.filter(rows) if rows.false_count else column
                group.tally(name).add_text(chosen, self.settings.missing_values)

    def _typed(
        self, conversion: Conversion, from_folders: dict[str, pa.Array], records: Records
    ) -> pa.RecordBatch:
        size = len(records.flaws)
        absent = pa.nulls(size, pa.string())
        written = from_folders | dict(zip(self.names, records.written, strict=True))
        trimmed = from_folders | dict(zip(self.names, records.columns, strict=True))
        arrays = []
        unreadable: dict[int, list[tuple[str, str]]] = {}
        for name, kind in conversion.types.items():
            column = written.get(name, absent)
            if kind != "string":
                column, words = conversion.numbers(name, kind, trimmed.get(name, absent))
                for row, word in enumerate(words.to_pylist() if words.null_count < size else ()):
                    if word is not None:
                        unreadable.setdefault(row, []).append((name, word))
            arrays.append(column)
        texts = pa.nulls(size, _TEXTS)
        if unreadable:
            texts = pa.array([unreadable.get(row) for row in range(size)], _TEXTS)
        arrays += [records.flaws_with_totals(self.layout, conversion.data_labels), texts]
        return pa.record_batch(arrays, [*conversion.types, FLAW, UNREADABLE])
