"""What every kind of input offers: a description of its columns, then its rows."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import pandas as pd
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.functions import pandas_udf
from pyspark.sql.types import StringType, StructField, StructType

from kmeans_spark.engine.spark_compat import with_udf_inputs
from kmeans_spark.errors import EngineError, InputError
from kmeans_spark.ml.data.columns import column
from kmeans_spark.pipeline.config.settings import InputSettings
from kmeans_spark.pipeline.console.failures import gist
from kmeans_spark.pipeline.input import cells, dates
from kmeans_spark.pipeline.input.files.listing import Listing
from kmeans_spark.pipeline.input.survey import Tally
from kmeans_spark.text import count, listing, plain, suggestion

# Two columns that travel with the rows: why the row is no row of data (text), and the text of
# its features that are not numbers (a map by name). Both are null for a sound row.
FLAW = "__kmeans_flaw"
UNREADABLE = "__kmeans_unreadable"
_ROW = "__kmeans_row"

Kind = Literal["number", "text", "boolean", "vector", "other"]


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    tally: Tally = field(default_factory=Tally)
    words: int = 0  # cells that are neither numbers nor missing
    doubt: str | None = None  # why its numbers cannot be read without being told how
    from_folders: bool = False
    surveyed: bool = False  # whether `tally` has been filled in
    is_date: bool = False  # dates or timestamps, by their type or as text
    is_time: bool = False  # a duration or a period, stored as integers
    is_index: bool = False  # the file says that it labels the rows, as pandas' metadata does
    heading: str | None = None  # its name in the file, if another column's differs only in case

    @classmethod
    def of_text(cls, name: str, tally: Tally, numbers: int, doubt: str | None = None) -> Field:
        """A column of text cells, which is numeric if all but a few of them are numbers."""
        if 2 * tally.dates["dates"] > tally.filled:
            words, doubt = tally.filled - tally.dates["dates"], dates.order_doubt(name, tally.dates)
            return cls(name, "text", tally, words, doubt, surveyed=True, is_date=True)
        words = max(0, tally.filled - numbers)
        numeric = numbers > 0 and words <= max(min(2, numbers), tally.filled // 10)
        return cls(name, "number" if numeric else "text", tally, words, doubt, surveyed=True)

    @property
    def only_words(self) -> bool:
        return self.words > 0 and not (self.is_date or any(self.tally.numbers.values()))


@dataclass
class Table:
    frame: DataFrame  # the input's columns as they are written out, then FLAW and UNREADABLE
    views: dict[str, Column] = field(default_factory=dict)  # where a model needs other values

    @property
    def names(self) -> list[str]:
        return self.frame.columns[:-2]

    def view(self, name: str) -> Column:
        return self.views[name] if name in self.views else column(name)


class Source(ABC):
    """`rows` is the exact number of rows that `table` yields, flawed ones included.

    With --where, that holds only if `filtered`; otherwise `rows` is the count before the condition,
    and so an upper bound.
    """

    filtered = False  # `rows` and the tallies already reflect --where

    def __init__(self, settings: InputSettings, files: Listing | None, keep: bool) -> None:
        """`keep` says that the rows will be read again, so that parsing is worth saving."""
        self.keep = keep
        self.settings = settings
        self.listing = files
        self.files = files.files if files else []
        self.fields: list[Field] = []
        self.rows = 0
        self.flawed = 0  # rows that are no rows of data, such as a total
        self.notes = files.notes if files else []
        self.description: dict[str, Any] = {}  # how it was read, for the summary

    def table(self, numbers: Collection[str], labels: Collection[str]) -> Table:
        """The rows, for a model that takes some columns as numbers or dates, and some as labels."""
        dated = [each for each in self.fields if each.name in numbers and self._is_date(each)]
        table = self._table({*numbers} - {each.name for each in dated}, labels)
        texts = {each.name: column(each.name) for each in dated if each.kind == "text"}
        if not texts:
            return table
        unreadable = []
        for name, text in texts.items():
            table.views[name] = as_date(text, bool(self._by_name[name].tally.dates["day first"]))
            marked = F.trim(text).isin(*cells.MISSING, *self.settings.missing_values)
            unreadable += [F.lit(name), F.when(table.views[name].isNull() & ~marked, text)]
            table.views[name] = F.when(~marked, table.views[name])
        added = F.create_map(*unreadable)
        both = F.coalesce(F.map_concat(F.col(UNREADABLE), added), added)
        return Table(with_udf_inputs(table.frame, texts).withColumn(UNREADABLE, both), table.views)

    def outline(self) -> StructType:
        """The columns, known without reading a row. Cells of text count as text."""
        return StructType([StructField(each.name, StringType()) for each in self.fields])

    @abstractmethod
    def _table(self, numbers: Collection[str], labels: Collection[str]) -> Table:
        """`table`, with no dates among the numbers."""

    def _is_date(self, found: Field) -> bool:
        return found.is_date

    def how_read(self) -> str:
        return ", ".join(f"{key} {value!r}" for key, value in self.description.items() if value)

    def close(self) -> None:
        if self.listing:
            self.listing.release()

    def _kept(self, rows: DataFrame) -> DataFrame:
        return self.listing.cached(rows) if self.keep and self.listing else rows

    @cached_property
    def _by_name(self) -> dict[str, Field]:
        return {each.name: each for each in self.fields}

    def find(self, name: str, wanted_by: str) -> Field:
        """The column of that name, in any letter case and spacing."""
        if found := self._by_name.get(name):
            return found
        # Of c0 and C0, the later is renamed with a suffix; which that is varies from file to file.
        spellings = (name, re.sub(r"_\d+$", "", name))
        found = next((each for each in self.fields if each.heading in spellings), None) or next(
            (each for each in self.fields if plain(each.name) == plain(name)), None
        )
        if found:
            return found
        names = [each.name for each in self.fields]
        hint = suggestion(name, names) or f"; its columns are {listing(names)}"
        raise InputError(f"{wanted_by} needs the column {name}, which the input lacks{hint}")

    def _where(self, rows: DataFrame, views: Mapping[str, Column]) -> DataFrame:
        """The rows that meet --where, which sees the `views` in place of those columns."""
        if not self.settings.where:
            return rows
        if views:
            seen = (views.get(name, column(name)).alias(name) for name in rows.columns)
            rows = rows.select(*seen, F.struct("*").alias(_ROW))
        # Spark would replace ${x} in a column's name, or in a string, with a variable's value.
        with configured(rows.sparkSession, "spark.sql.variable.substitute", "false"):
            try:
                return rows.where(self.settings.where).select(f"{_ROW}.*" if views else "*")
            except AnalysisException as error:
                raise InputError(f"--where: {gist(error)}") from None


@contextmanager
def configured(spark: SparkSession, key: str, value: str) -> Iterator[None]:
    before = str(spark.conf.get(key))
    spark.conf.set(key, value)
    try:
        yield
    finally:
        spark.conf.set(key, before)


def as_number(text: Column, decimal: str, markers: Sequence[str]) -> Column:
    """A column of text as doubles, by the rules of `cells.convert`."""

    def convert(texts):  # type: ignore[no-untyped-def]  # Spark takes hints for a kind of UDF
        array = pa.array(texts.to_numpy(dtype=object), pa.string(), from_pandas=True)
        return cells.convert(cells.trimmed(array), decimal, markers)[0].to_pandas()

    return pandas_udf(convert, "double")(text)  # type: ignore[call-overload]


def as_date(text: Column, day_first: bool) -> Column:
    """A column of text as times without a zone, by the rules of `dates.parsed`."""

    def convert(texts):  # type: ignore[no-untyped-def]  # as in `as_number`
        array = pa.array(texts.to_numpy(dtype=object), pa.string(), from_pandas=True)
        return dates.parsed(array, day_first).to_pandas(types_mapper=lambda _: pd.Int64Dtype())

    micros = pandas_udf(convert, "long")(text)  # type: ignore[call-overload]
    since = F.make_dt_interval(secs=micros.cast("decimal(20,0)") / 1_000_000)
    return F.lit("1970-01-01").cast("timestamp_ntz") + since


def require_all_read(files: Listing, listed: Sequence[str], read: int) -> None:
    """Fail unless Spark gave us the first line of every listed file that has one."""
    if read != len(listed) and read != sum(bool(files.place.at(each).head(1)) for each in listed):
        raise EngineError(
            f"{files.given} has {count(len(listed), 'file')} to read, but Spark read {read:,};"
            " they may have changed meanwhile"
        )
