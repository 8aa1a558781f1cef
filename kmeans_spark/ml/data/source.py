"""Where a fit's rows come from: a Spark DataFrame, or a table in this process."""

from __future__ import annotations

import sys
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from ...engine.choose import stage
from ...engine.ingest import Report, read_blocks
from ...engine.mapped.parquet import Columns
from ...errors import InputError
from ...memory import MemoryRows
from ...model.decoding import Decoder
from ...model.features import Features, Options
from ...model.local.labelling import ADDED
from ...model.local.table import Table, has_names, table_of
from ...model.symbols import Symbols
from ...rows import Block, Rows
from ..params import InputOptions
from . import columns
from .levels import checked_alphabet, checked_levels

Stager = Callable[[Decoder, int], tuple[Rows, Report]]  # as `engine.choose.stage` is
P = TypeVar("P", bound=InputOptions)


def is_pandas_on_spark(data: Any) -> bool:
    module = sys.modules.get("pyspark.pandas")
    return module is not None and isinstance(data, module.DataFrame)


def index_columns(frame: Any) -> list[str]:
    """Names for a pandas-on-Spark frame's index, which none of its columns has."""
    return [f"index_{uuid.uuid4().hex}" for _ in frame.index.names]


def spark_frame(data: Any) -> DataFrame | None:
    """The data as a Spark DataFrame, or None if it is in memory."""
    if is_pandas_on_spark(data):
        return data.to_spark(index := index_columns(data)).drop(*index)
    return data if hasattr(type(data), "sparkSession") else None


def source_of(data: Any) -> Source:
    df = spark_frame(data)
    return MemorySource(data) if df is None else SparkSource(df)


def with_default_features(options: P, data: Any, *others: str) -> P:
    """Where no feature is named, those of a pandas frame are its columns with no other role."""
    if not (is_pandas_on_spark(data) or has_names(data)):
        return options
    features, values = options.features(), options.values()
    if options.isSet(options.featuresCol) or features.vector in (None, *data.columns):
        return options
    roles = {values.get("weightCol"), values.get("idCol"), values["predictionCol"], *others}
    roles.update(data.attrs.get(ADDED, ()) if has_names(data) else ())
    return options.copy().setParams(featuresCols=[x for x in data.columns if x not in roles])


class SparkSource:
    def __init__(self, df: DataFrame) -> None:
        if df.isStreaming:
            raise InputError("fit needs a batch DataFrame; for a stream, use StreamingKMeans.")
        self.df = df

    def learnt(self, features: Features, options: Options) -> Features:
        return columns.learnt(features, self.df, options)

    def declared_width(self, features: Features) -> int | None:
        return columns.declared_width(features, self.df)

    def coordinate_names(self, features: Features, width: int) -> list[str]:
        return columns.coordinate_names(features, self.df, width)

    def stager(self, features: Features, weight: str | None, key: str | None, tag: Any) -> Stager:
        """`tag` is a Column of whole numbers, or None."""
        parts = {"features": columns.expression(features, self.df), "tag": tag}
        if weight:
            columns.number_type(self.df, weight)
            parts["weight"] = columns.column(weight).cast("double")
        if key:
            columns.field(self.df, key)
        named = [part.alias(name) for name, part in parts.items() if part is not None]
        stored = self.stored(features, weight) if tag is None else None
        return partial(stage, self.df.select(named), stored=stored)

    def stored(
        self, features: Features, weight: str | None, carried: Sequence[str] = ()
    ) -> Columns | None:
        if isinstance(features, Symbols) or features.categorical:
            return None
        names = [each.name for each in columns.fields(self.df, features.columns)]
        weight = weight and columns.field(self.df, weight).name
        used = self.df.select(
            [columns.quoted(x) for x in dict.fromkeys([*names, weight, *carried]) if x]
        )
        return Columns(used, names, features.vector is not None, weight, carried)


class MemorySource:
    """Its rows go through the decoder that Spark's tasks run, so they give the same model."""

    df = None

    def __init__(self, data: Any) -> None:
        self._data = data

    def learnt(self, features: Features, options: Options) -> Features:
        table = table_of(self._data, features)
        if isinstance(features, Symbols):
            return _with_alphabet(features, table, options["maxSymbols"], options.get("weightCol"))
        levels = [
            checked_levels(name, pc.unique(table.texts(name)).drop_null().to_pylist())
            for name in features.categorical
        ]
        dates = {name: kind for name in features.numeric if (kind := table.date_kind(name))}
        return replace(features, levels=levels, dates=dates)

    def declared_width(self, features: Features) -> int | None:
        return len(features.names()) or None

    def coordinate_names(self, features: Features, width: int) -> list[str]:
        return features.names(width)

    def stager(self, features: Features, weight: str | None, key: str | None, tag: Any) -> Stager:
        """`tag` is an array of whole numbers, or None."""
        table = table_of(self._data, features)
        parts = {"features": table.column(features), "tag": tag}
        if weight:
            parts["weight"] = table.numbers(weight).astype(float)
        if key:
            table[key]
        given = {name: part for name, part in parts.items() if part is not None}
        batch = pa.RecordBatch.from_pydict(given)

        def staged(decoder: Decoder, small_bytes: int) -> tuple[Rows, Report]:
            report = Report()
            blocks: list[Block] = list(read_blocks([batch], decoder, report))
            return MemoryRows.split(blocks[0]) if blocks else MemoryRows([]), report

        return staged


Source = SparkSource | MemorySource


def _with_alphabet(features: Symbols, table: Table, most: int, weight: str | None) -> Symbols:
    """With the symbols that occur in most sequences, and the greatest length."""
    column = table.column(features)
    sequences = (column.filter(table.numbers(weight) > 0) if weight else column).drop_null()
    pairs = pa.table({"row": pc.list_parent_indices(sequences), "symbol": sequences.flatten()})
    once = pairs.drop_null().group_by(["row", "symbol"]).aggregate([])["symbol"]
    counts = {each["values"]: each["counts"] for each in pc.value_counts(once).to_pylist()}
    commonest = sorted(counts, key=lambda symbol: (-counts[symbol], symbol))[:most]
    longest = pc.max(pc.list_value_length(sequences)).as_py() or 0
    return checked_alphabet(features, commonest, longest)
