"""From the survey of delimited files to each column's kind, decimal mark and type."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from kmeans_spark.pipeline.input.cells import numeric_markers
from kmeans_spark.pipeline.input.part import Conversion, Part
from kmeans_spark.pipeline.input.source import Field
from kmeans_spark.pipeline.input.survey import Survey, Tally
from kmeans_spark.words import plain


class Columns:
    def __init__(self, parts: Sequence[Part], surveys: Sequence[Survey], usual: str | None) -> None:
        """`usual` is the decimal mark of numbers such as 1,234 if the input proves none."""
        self.whole = Survey.total(surveys)
        self._markers = parts[0].settings.missing_values
        self._numbers = dict.fromkeys(self.whole.columns, 0)
        self._doubts: dict[str, str] = {}
        self._proven: set[str] = set()
        self._decimals = [self._settle(*pair, usual) for pair in zip(parts, surveys, strict=True)]
        tallies = self.whole.columns
        self.void = [name for name in tallies if is_unnamed(name) and not tallies[name].written]
        self.fields = [
            Field.of_text(name, tally, self._numbers[name], self._doubts.get(name))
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
        numeric = [name for name, kind in types.items() if kind != "string"]
        # That 0 marks a missing measurement does not make id 0 or cluster 0 missing.
        words = tuple(each for each in self._markers if not numeric_markers([each]))
        markers = {
            name: words if name in labels and name not in numbers else self._markers
            for name in numeric
        }
        return [
            Conversion(
                types, frozenset(name for name in numeric if marks.get(name) == ","), markers
            )
            for marks in self._decimals
        ]

    def _type(self, column: Field, numbers: Collection[str], labels: Collection[str]) -> str:
        marks = column.tally.marks
        whole = not marks & {"e", *(decimals.get(column.name) for decimals in self._decimals)}
        if column.name in numbers:
            return "int64" if whole and not marks & {"code", "ornament"} else "double"
        # A column that only passes through becomes numeric only if that loses nothing.
        lossy = column.words or column.doubt or marks & {"code", "ornament"}
        if column.kind != "number" or lossy or (column.name in labels and not whole):
            return "string"
        return "int64" if whole else "double"


def is_unnamed(name: str) -> bool:
    return name.startswith("_c") and name[2:].isdecimal()


def _is_ambiguous(tally: Tally, separator: str) -> bool:
    """Of a column that proves no mark: 1.234 is a fraction, unless semicolons suggest otherwise."""
    return "," in tally.marks or ("." in tally.marks and separator == ";")
