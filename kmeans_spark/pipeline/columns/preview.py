"""The first rows of the input, for a person to look at."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql.types import BooleanType, NumericType

from kmeans_spark.ml.data.columns import column
from kmeans_spark.pipeline.columns.selection import Selection
from kmeans_spark.pipeline.console.display import short, table
from kmeans_spark.pipeline.console.progress import show
from kmeans_spark.pipeline.input.source import Source
from kmeans_spark.text import count


def for_display(frame: DataFrame, untouched: str | None = None) -> list[Column]:
    """Columns that are safe to collect: a cell may be huge, or a date that Python cannot hold."""
    return [
        column(each.name)
        if each.name == untouched or isinstance(each.dataType, NumericType | BooleanType)
        else column(each.name).cast("string").substr(1, 200)
        for each in frame.schema.fields
    ]


def dry_run(source: Source, features: Selection) -> None:
    def spelt(names: Sequence[str]) -> list[str]:
        return [source.find(name, "the model").name for name in names]

    frame = source.table(
        spelt(features.numeric),
        spelt([*features.categorical, *features.groups]) + features.identifiers,
    ).frame
    first = frame.select(for_display(frame)).head(3)
    types = dict(frame.dtypes)
    roles = features.left_out | dict.fromkeys(spelt(features.columns), "feature")
    lines = []
    for position, each in enumerate(source.fields):
        absent = source.rows - source.flawed - each.tally.filled if each.surveyed else None
        values = " | ".join(short(row[position])[:20] for row in first)
        lines.append([each.name, types[each.name], absent, roles.get(each.name, "kept"), values])
    size = f"{count(source.rows, 'row')} in {count(len(source.files), 'file')}"
    show(f"{size}: {source.how_read()}\n")
    show(table(["column", "type", "missing", "use", "first values"], lines, "<"))
