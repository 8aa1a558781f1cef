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
from kmeans_spark.pipeline.input.source import Field, as_number
from kmeans_spark.pipeline.input.survey import Survey, Tally
from kmeans_spark.pipeline.input.vectors import parsed
from kmeans_spark.text import plain

_WHITE_SPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))  # as `str.strip` has it


class Columns:
    def __init__(self, parts: Sequence[Part], surveys: Sequence[Survey], usual: str | None) -> None:
        """`usual` is the decimal mark of numbers such as 1,234 if the input proves none."""
        self._where = parts[0].settings.where
        self.data_labels = resolve_totals(surveys, self._where)
        self.whole = Survey.total(surveys)
        self._folder_keys = parts[0].folder_keys
        self._markers = parts[0].settings.missing_values
        self._numbers = dict.fromkeys(self.whole.columns, 0)
        self._doubts: dict[str, str] = {}
        self._proven: set[str] = set()
        pairs = zip(parts, surveys, strict=True)
        self._decimals = [self._decimal_marks(part, survey, usual) for part, survey in pairs]
        tallies = self.whole.columns
        # Columns with no name and no values, as a separator at each line's end makes.
        self.void = [name for name in tallies if is_unnamed(name) and not tallies[name].written]
        headings = _headings(parts)
        self.fields = [
            self._field(name, tally, headings.get(name))
            for name, tally in tallies.items()
            if name not in self.void
        ]
        for name in self._folder_keys:
            if plain(name) not in map(plain, tallies):
                self.fields.append(Field(name, "text", from_folders=True))

    @property
    def decimal(self) -> str | None:
        """The decimal mark, if the input proves one and only one."""
        return min(self._proven) if len(self._proven) == 1 else None

    def _field(self, name: str, tally: Tally, heading: str | None) -> Field:
        column = Field.of_text(name, tally, self._numbers[name], self._doubts.get(name))
        is_vector = 2 * tally.vectors > tally.filled
        return replace(column, heading=heading, kind="vector" if is_vector else column.kind)

    def _decimal_marks(self, part: Part, survey: Survey, usual: str | None) -> dict[str, str]:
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
        numeric = [name for name, kind in types.items() if kind != "string"]
        markers = {name: self._markers_of(name in numbers) for name in numeric}
        commas = ({name for name in marks if marks[name] == ","} for marks in self._decimals)
        return [Conversion(types, frozenset(each), markers, self.data_labels) for each in commas]

    def _markers_of(self, measurements: bool) -> tuple[str, ...]:
        """That 0 marks a missing measurement does not make id 0 or cluster 0 missing."""
        return tuple(each for each in self._markers if measurements or not numeric_markers([each]))

    def compared(self, conversion: Conversion, labels: Collection[str]) -> dict[str, Column]:
        """What --where sees of the text columns that it mentions: numbers, or trimmed text."""
        views = {}
        for each in self.fields:
            name = each.name
            if conversion.types[name] == "string" and _mentions(self._where or "", name):
                views[name] = _trimmed(column(name))
                if _is_plain_number(each):
                    decimal = "," if name in conversion.decimal_commas else "."
                    markers = self._markers_of(name not in labels)
                    views[name] = as_number(column(name), decimal, markers)
        return views

    def views(self, numbers: Collection[str], labels: Collection[str]) -> dict[str, Column]:
        """What a model takes from the columns that are written out as their text."""
        views = {}
        for each in self.fields:
            if each.kind == "vector" and each.name not in labels:
                views[each.name] = parsed(_trimmed(column(each.name)), "struct" in each.tally.marks)
            elif each.name not in numbers and self._type(each, numbers, labels) == "string":
                views[each.name] = text = _trimmed(column(each.name))
                if _is_plain_number(each):  # among numbers, NA is no category
                    views[each.name] = F.when(~text.isin(*MISSING), text)
        return views

    def _type(self, column: Field, numbers: Collection[str], labels: Collection[str]) -> str:
        if column.name in numbers:
            points = (decimals.get(column.name) for decimals in self._decimals)
            return "double" if column.tally.marks & {"e", "code", "ornament", *points} else "int64"
        if column.name in self._folder_keys:  # whose values the survey has not seen
            return "string"
        exact = column.tally.exact_type
        commas = any(decimals.get(column.name) == "," for decimals in self._decimals)
        if exact == "double" and (column.name in labels or column.doubt or commas):
            return "string"
        return exact


def _is_plain_number(column: Field) -> bool:
    """Whether it holds only numbers and missing values, and no codes such as 007 or +4712."""
    marks = column.tally.marks
    coded = column.tally.is_code or ("ornament" in marks and "e" not in marks)
    return column.kind == "number" and not (column.words or column.doubt or coded)


def _trimmed(text: Column) -> Column:
    return F.nullif(F.btrim(text, F.lit(_WHITE_SPACE)), F.lit(""))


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
