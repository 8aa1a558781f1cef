"""From the survey of delimited files to each column's kind, decimal mark and type."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from pyspark.sql import Column
from pyspark.sql import functions as F

from kmeans_spark.ml.data.columns import column
from kmeans_spark.pipeline.input.cells import MISSING, numeric_markers
from kmeans_spark.pipeline.input.csv.part import Conversion, Part
from kmeans_spark.pipeline.input.csv.totals import resolve_totals
from kmeans_spark.pipeline.input.source import Field
from kmeans_spark.pipeline.input.survey import Survey, Tally
from kmeans_spark.pipeline.input.vectors import parsed
from kmeans_spark.text import plain


class Columns:
    def __init__(self, parts: Sequence[Part], surveys: Sequence[Survey], usual: str | None) -> None:
        """`usual` is the decimal mark of numbers such as 1,234 if the input proves none."""
        self._where = parts[0].settings.where
        self.data_labels = resolve_totals(surveys, self._where)
        self.whole = Survey.total(surveys)
        self._markers = parts[0].settings.missing_values
        self._numbers = dict.fromkeys(self.whole.columns, 0)
        self._doubts: dict[str, str] = {}
        self._proven: set[str] = set()
        self._decimals = [self._settle(*pair, usual) for pair in zip(parts, surveys, strict=True)]
        tallies = self.whole.columns
        self.void = [name for name in tallies if is_unnamed(name) and not tallies[name].written]
        headings = _headings(parts)
        self.fields = [
            self._field(name, tally, headings.get(name))
            for name, tally in tallies.items()
            if name not in self.void
        ]
        for name in parts[0].partition_names:
            if plain(name) not in map(plain, tallies):
                self.fields.append(Field(name, "text", from_folders=True))

    @property
    def decimal(self) -> str | None:
        """The decimal mark, if the input proves one and only one."""
        return min(self._proven) if len(self._proven) == 1 else None

    def _field(self, name: str, tally: Tally, heading: str | None) -> Field:
        column = Field.of_text(name, tally, self._numbers[name], self._doubts.get(name))
        is_vector = 2 * (tally.lists + tally.structs) > tally.filled
        return replace(column, heading=heading, kind="vector" if is_vector else column.kind)

    def _settle(self, part: Part, survey: Survey, usual: str | None) -> dict[str, str]:
        """The decimal mark of each column that has any point or comma."""
        proven = {
            tally.proven_decimal()
            for tally in survey.columns.values()
            if 2 * max(tally.numbers.values(), default=0) > tally.filled
        } - {None}
        shared = proven.pop() if len(proven) == 1 else None
        self._proven.update(part.settings.decimal or shared or "")
        decimals = {}
        for name, tally in survey.columns.items():
            decimal = part.settings.decimal or tally.proven_decimal() or shared or usual
            if decimal is None and _is_ambiguous(tally, part.layout.separator):
                self._doubts[name] = (
                    f"in the column {name}, {tally.marked} could be a fraction or thousands;"
                    " give --decimal . or --decimal ,"
                )
            self._numbers[name] += tally.numbers[decimal or "."]
            if tally.marked:
                decimals[name] = decimal or "."
        return decimals

    def conversions(self, numbers: Collection[str], labels: Collection[str]) -> list[Conversion]:
        """For each part, how its cells become the columns that a model and the output need."""
        types = {each.name: self._type(each, numbers, labels) for each in self.fields}
        compared = {
            each.name: self._number_type(each)
            for each in self.fields
            if self._where and _mentions(self._where, each.name)
            if types[each.name] == "string" and _is_plain_number(each)
        }
        numeric = [name for name, kind in (types | compared).items() if kind != "string"]
        # That 0 marks a missing measurement does not make id 0 or cluster 0 missing.
        words = tuple(each for each in self._markers if not numeric_markers([each]))
        measured = {*numbers, *(compared.keys() - labels)}
        markers = {name: self._markers if name in measured else words for name in numeric}
        return [
            Conversion(
                types,
                frozenset(name for name in numeric if marks.get(name) == ","),
                markers,
                self.data_labels,
                compared,
            )
            for marks in self._decimals
        ]

    def views(self, numbers: Collection[str], labels: Collection[str]) -> dict[str, Column]:
        """What a model takes from the columns that are written out as their text."""
        views = {}
        for each in self.fields:
            gaps = each.tally.written > each.tally.filled
            if each.kind == "vector" and each.name not in labels:
                views[each.name] = parsed(column(each.name), each.tally.structs > 0)
            elif (
                gaps and _is_plain_number(each) and each.name in labels and each.name not in numbers
            ):
                text = column(each.name).cast("string")  # among numbers, NA is no category
                views[each.name] = F.when(~text.isin(*MISSING), text)
        return views

    def _type(self, column: Field, numbers: Collection[str], labels: Collection[str]) -> str:
        if column.name in numbers:
            return self._number_type(column)
        exact = column.tally.exact_type
        commas = any(decimals.get(column.name) == "," for decimals in self._decimals)
        if exact == "double" and (column.name in labels or column.doubt or commas):
            return "string"
        return exact

    def _number_type(self, column: Field) -> str:
        points = (decimals.get(column.name) for decimals in self._decimals)
        return "double" if column.tally.marks & {"e", "code", "ornament", *points} else "int64"


def _is_plain_number(column: Field) -> bool:
    """Whether it holds only numbers and missing values, and no codes such as 007 or +4712."""
    marks = column.tally.marks
    coded = column.tally.is_code or ("ornament" in marks and "e" not in marks)
    return column.kind == "number" and not (column.words or column.doubt or coded)


def _mentions(condition: str, name: str) -> bool:
    return name.lower().replace("`", "``") in condition.lower()


def _headings(parts: Sequence[Part]) -> dict[str, str]:
    """The header's cells that differ from another only in case, by their columns' names."""
    spellings = Counter(map(plain, set(parts[0].layout.header)))
    pairs = zip(parts[0].names, parts[0].layout.header, strict=False)
    return {name: cell for name, cell in pairs if spellings[plain(cell)] > 1}


def is_unnamed(name: str) -> bool:
    return name.startswith("_c") and name[2:].isdecimal()


def _is_ambiguous(tally: Tally, separator: str) -> bool:
    """Of a column that proves no mark: 1.234 is a fraction, unless semicolons suggest otherwise."""
    return "," in tally.marks or ("." in tally.marks and separator == ";")
