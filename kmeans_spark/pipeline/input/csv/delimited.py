"""CSV and its kin. The whole input is surveyed before its columns' types are settled.

Spark only carries the lines. Its CSV reader replaces bad bytes, matches files by position and
drops the cells of long rows, all silently, and it cannot skip titles or read decimal commas.
"""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from functools import partial, reduce
from posixpath import basename

from pyspark.sql import DataFrame

from kmeans_spark.errors import InputError, NoRows
from kmeans_spark.pipeline.config.settings import FeatureSettings, InputSettings
from kmeans_spark.pipeline.input.csv.columns import Columns
from kmeans_spark.pipeline.input.csv.layout import SEPARATOR_NAMES, Layout, sniff
from kmeans_spark.pipeline.input.csv.part import Conversion, Part
from kmeans_spark.pipeline.input.csv.records import MaybeSplit
from kmeans_spark.pipeline.input.files.listing import MAX_HEAD_BYTES, Listing
from kmeans_spark.pipeline.input.passes import batch_of, scan
from kmeans_spark.pipeline.input.source import Source, Table, require_all_read
from kmeans_spark.pipeline.input.survey import Survey
from kmeans_spark.text import count, excerpt, listing, plain

_REPAIRS = {
    "blank": "Skipped {} with nothing in any cell.",
    "comment": "Skipped {} of comments, starting with #.",
    "header": "Skipped {} repeating the header.",
    "short": "Took the last cells as empty in {} with fewer cells than the header.",
    "doubled": "Took doubled tabs as one in {} that would otherwise be too long.",
}


class Delimited(Source):
    def __init__(
        self,
        settings: InputSettings,
        files: Listing,
        keep: bool,
        usual_decimal: str | None,
        choice: FeatureSettings | None = None,
    ) -> None:
        """`choice` is how the features will be chosen. Knowing it may save a pass."""
        super().__init__(settings, files, keep)
        self._files, self._usual_decimal = files, usual_decimal
        self._choice = choice or FeatureSettings()
        self._guessed: tuple[Conversion, DataFrame] | None = None
        groups = self._match_by_name(self._layouts())
        self._parts = [part for part, _ in groups]
        self._lines = [files.lines(settings.encoding, members) for _, members in groups]
        surveys = [self._survey(*pair) for pair in zip(self._parts, self._lines, strict=True)]
        for survey, (_, members) in zip(surveys, groups, strict=True):
            require_all_read(files, members, survey.files)
        self._columns = Columns(self._parts, surveys, usual_decimal)
        self.fields, whole = self._columns.fields, self._columns.whole
        self.rows, self.flawed = whole.rows, whole.flawed
        self._describe(whole)

    def _layouts(self) -> dict[Layout, list[str]]:
        by_top: dict[str, Layout] = {}  # files that start with the same header share a layout

        def layout_of(file: str) -> Layout:
            head = self._files.head(file, self.settings.encoding)
            if not head:
                raise InputError(f"its first line is longer than {MAX_HEAD_BYTES >> 20} MB")
            if head.count("\0") > len(head) // 5:
                raise InputError("it is not text, or it needs --encoding utf-16-le")
            known = next((by_top[top] for top in [*by_top] if head.startswith(top)), None)
            if known and not known.backslash and "\\" not in head:
                return known
            layout = sniff(head, self.settings)
            top = "".join(line + "\n" for line in head.split("\n")[: layout.skip])
            if layout.header and len(by_top) < 100 and head[len(top) :].strip():
                by_top[top] = layout
            return layout

        found = self._files.grouped(layout_of)
        members = {layout: files for layout, files in found.items() if layout.names}
        if not members:
            raise NoRows(f"{self._files.given} has no rows")
        return members

    def _match_by_name(self, layouts: dict[Layout, list[str]]) -> list[tuple[Part, list[str]]]:
        """A part for each layout, with its columns named as in the first file that has them."""
        spelling: dict[str, str] = {}
        parts = []
        spelt_alike: dict[tuple[str, ...], dict[str, str]] = {}
        for layout, members in layouts.items():
            names = [spelling.setdefault(plain(name), name) for name in layout.names]
            if len(set(layout.header)) == len(names):  # c0 and C0 may come in either order
                by_cell = dict(zip(layout.header, names, strict=True))
                by_cell = spelt_alike.setdefault(tuple(sorted(layout.header)), by_cell)
                names = [by_cell[cell] for cell in layout.header]
            parts.append((Part(layout, self.settings, names, self._files.folders.names), members))
        first, first_members = parts[0]
        for part, members in parts[1:]:
            shared = set(part.names) & set(first.names)
            by_position = not part.layout.header and part.names != first.names
            pair = f"{basename(first_members[0])} and {basename(members[0])}"
            if by_position or 2 * len(shared) < max(len(part.names), len(first.names)):
                raise InputError(
                    f"{pair} have different columns ({listing(first.names, 6)} against"
                    f" {listing(part.names, 6)}); choose the files with a glob"
                )
            if odd := sorted(set(part.names) ^ set(first.names)):
                self.notes.append(f"Only one of {pair} has {listing(odd)}: empty in the other.")
        return parts

    def _survey(self, part: Part, lines: DataFrame) -> Survey:
        """Survey the files in Spark's splits, or whole if one ends inside quotes or in the titles.

        If no split ends inside quotes, none starts there, so each was parsed correctly.
        """
        with suppress(MaybeSplit):
            if self.keep and len(self._parts) == 1 and (guess := self._guess(part)):
                convert = partial(part.convert, guess)
                survey, rows = scan(lines, convert, Survey, guess.schema(), self._kept)
                self._guessed = guess, rows
                return survey
            return scan(lines, part.read, Survey)[0]
        # Spark takes these from the session each time that it plans, so they stay set.
        for key in ("maxPartitionBytes", "openCostInBytes"):
            self._files.spark.conf.set(f"spark.sql.files.{key}", str(2**40))
        return scan(lines, part.read, Survey)[0]

    def _guess(self, part: Part) -> Conversion | None:
        """The conversion that the first lines suggest. If it proves right, one pass is saved."""
        encoding = self.settings.encoding
        head = self._files.head(self.files[0], encoding).encode(encoding)
        values = [head, 0, 0, *[""] * len(part.folder_keys)]
        batch = batch_of([[value] for value in values])
        with suppress(InputError):  # the head may end inside quotes
            columns = Columns([part], [part.survey(iter([batch]))], self._usual_decimal)
            choice = self._choice
            asked, excluded = set(map(plain, choice.features)), set(map(plain, choice.exclude))
            named = {plain(name) for name in (*choice.categorical, choice.id) if name}
            labels = {each.name for each in columns.fields if plain(each.name) in named}
            numbers = {
                each.name
                for each in columns.fields
                if each.kind == "number" and plain(each.name) not in excluded | named
                if (plain(each.name) in asked if asked else not each.tally.is_code)
            }
            return columns.conversions(numbers, labels)[0]
        return None

    def _describe(self, whole: Survey) -> None:
        layout = self._parts[0].layout
        separators = {character: name for name, character in reversed(SEPARATOR_NAMES.items())}
        self.description = {
            "format": "csv",
            "separator": separators.get(layout.separator, layout.separator),
            "decimal": self._columns.decimal,
            "header": bool(layout.header),
            "title_rows": len(layout.titles),
            "encoding": self.settings.encoding,
        }
        if self._columns.void:
            self.notes.append(f"Dropped {listing(self._columns.void)}: no name and no values.")
        for titles in dict.fromkeys(part.layout.titles for part in self._parts):
            if titles:
                above = count(len(titles), "line")
                self.notes.append(f"Skipped {above} above the table, from {excerpt(titles[0])}.")
        if not layout.header:
            self.notes.append("No header: the columns are named _c0, _c1 and so on.")
        elif sum(cell.isdecimal() for cell in layout.header) > 1 and not self.settings.header:
            self.notes.append("Took the first row's numbers as names; --no-header makes them data.")
        for cell, name in zip(layout.header, layout.names, strict=False):
            if cell and plain(cell) != plain(name):
                self.notes.append(f"The name {cell} is repeated; the later column is {name}.")
        for label in sorted(self._columns.data_labels):
            self.notes.append(f"Rows labelled {label.capitalize()} are taken as ordinary rows.")
        for repair, rows in sorted(whole.repairs.items()):
            self.notes.append(_REPAIRS[repair].format(count(rows, "row")))

    def _table(self, numbers: Collection[str], labels: Collection[str]) -> Table:
        conversions = self._columns.conversions(numbers, labels)
        views = self._columns.views(numbers, labels)
        if self._guessed and conversions == [self._guessed[0]]:
            how, rows = self._guessed
            return Table(self._where(rows, self._columns.compared(how, labels)), views)
        if self._guessed:
            self._guessed[1].unpersist()
        frames = []
        for part, lines, how in zip(self._parts, self._lines, conversions, strict=True):
            rows = lines.mapInArrow(partial(part.convert, how), how.schema())
            frames.append(self._where(rows, self._columns.compared(how, labels)))
        return Table(self._kept(reduce(DataFrame.union, frames)), views)
