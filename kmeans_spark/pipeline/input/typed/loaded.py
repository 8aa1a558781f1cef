"""What the reader of a typed format hands over, and the steps that those readers share."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from kmeans_spark.errors import InputError
from kmeans_spark.ml.data.columns import column
from kmeans_spark.pipeline.input.files.folders import Folders, carrier


@dataclass
class Loaded:
    frame: DataFrame  # the files' columns, each folder key's `carrier`, and FLAW if rows have one
    rows: int | None = None  # the records in the files, if we parse them and not Spark
    indexes: set[str] = field(default_factory=set)  # columns that only number or name the rows
    times: set[str] = field(default_factory=set)  # durations and periods, read as integers
    mixed: set[str] | None = None  # of JSON: the fields with any number not in quotes
    description: dict[str, int] = field(default_factory=dict)


def read_table(spark: SparkSession, name: str) -> Loaded:
    frame = spark.table(name)
    refuse_twins(frame.columns, name)
    return Loaded(frame)


def refuse_twins(names: Iterable[str], origin: str) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if name.lower() in seen:
            raise InputError(
                f"{origin} has the columns {seen[name.lower()]} and {name}, which Spark cannot"
                " tell apart, as it ignores case; rename one of them"
            )
        seen[name.lower()] = name


def with_folder_columns(frame: DataFrame, folders: Folders) -> tuple[DataFrame, set[str]]:
    """The folder keys as typed columns, and their names. A file's own value outranks them."""
    if not folders.names:
        return frame, set()
    own = {each.name.lower(): each for each in frame.schema}
    columns = {name: column(name) for name in frame.columns}
    added = set()
    for position, name in enumerate(folders.names):
        value, kind = columns.pop(carrier(position)), folders.type_of(name)
        if (twin := own.get(name.lower())) is None:
            columns[name] = value.cast(kind)
            added.add(name)
        elif frame.where(column(twin.name).isNull() & value.isNotNull()).select().take(1):
            integers = all(isinstance(each, T.IntegralType) for each in (kind, twin.dataType))
            kind = kind if integers or kind == twin.dataType else T.StringType()
            mine = column(twin.name) if integers else column(twin.name).cast(kind)
            columns[twin.name] = F.coalesce(mine, value.cast(kind))
    return frame.select(*(value.alias(name) for name, value in columns.items())), added
