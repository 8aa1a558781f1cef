"""Parquet and ORC files, merged by column name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import reduce
from posixpath import basename

import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JJavaError
from pyarrow import orc
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from kmeans_spark.errors import InputError
from kmeans_spark.ml.data.columns import column
from kmeans_spark.pipeline.console.failures import cause
from kmeans_spark.pipeline.input.files.listing import Listing
from kmeans_spark.pipeline.input.typed.loaded import Loaded, refuse_twins

_NANOSECONDS_AS_INTEGERS = "spark.sql.legacy.parquet.nanosAsLong"
_INTEGERS: list[T.DataType] = [T.ByteType(), T.ShortType(), T.IntegerType(), T.LongType()]
_EXACT_INTEGERS = 2**53  # a double holds every integer up to this


@dataclass
class _Group:
    """Files that have the same columns and types."""

    name: str  # of the first file
    frame: DataFrame
    nanoseconds: dict[str, bool]  # timestamps read as integers: whether each has a time zone


def read_columnar(files: Listing, format: str) -> Loaded:
    ends = [files.files[0], *files.files[1:][-1:]]
    footers = [_footer(files, format, file) for file in ends]
    merged = None
    # Spark merges the footers in parallel, but gives up on any two types and on nanoseconds.
    if not any(map(_nanoseconds, footers)):
        with suppress(PySparkException, Py4JJavaError):
            merged = files.merged(format, files.files)
    if merged is None:
        loaded = _reconciled(_groups(files, format))
    elif files.partition_names:
        loaded = Loaded(files.load(format, merged.schema, files.files))
    else:
        loaded = Loaded(merged)
    for footer in footers:
        # A plain range is described there rather than named, and has no column.
        described = (footer.pandas_metadata or {}).get("index_columns", ())
        loaded.indexes |= {name for name in described if isinstance(name, str)}
    for each in footers[0]:
        if pa.types.is_duration(each.type) or "pandas.period" in f"{each.type}{each.metadata}":
            unit = each.type.unit if pa.types.is_duration(each.type) else "periods since 1970"
            loaded.notes.append(f"{each.name} is read as it is stored: a count of {unit}.")
    return loaded


def _footer(files: Listing, format: str, file: str) -> pa.Schema:
    """Refuse what Spark cannot read. Of Parquet, give the columns as Arrow sees them."""
    name = basename(file)
    with files.open(file) as stream:
        if stream.read(3) != format[:3].upper().encode():
            raise InputError(f"{name} is not in the {format} format; give --format, or use a glob")
        try:
            if format == "orc":
                schema = orc.ORCFile(stream).schema
            else:  # `read_schema` would call Spark's own 96-bit timestamps nanoseconds
                schema = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us").schema_arrow
        except (pa.ArrowException, OSError):  # encrypted, or damaged: Spark will say
            return pa.schema([])
    if not schema.names:
        raise InputError(f"{name} has no columns; remove it, or leave it out with a glob")
    refuse_twins(schema.names, name)
    if format == "orc":
        if odd := next((each for each in schema if "`" in f"{each.name}{each.type}"), None):
            raise InputError(
                f"{name}: Spark misreads a backtick in an ORC name, as in {odd.name}; rename the"
                " column, or save the table as Parquet"
            )
        return pa.schema([])
    for each in schema:
        for leaf in _leaves(each.type):
            remedy = None
            if pa.types.is_float16(leaf):
                remedy = 'save it as float32, as with astype("float32")'
            elif _in_nanoseconds(leaf) and leaf != each.type:
                remedy = 'in pandas, save it with to_parquet(..., coerce_timestamps="us")'
            elif pa.types.is_time(leaf):
                remedy = "save it as text, as with astype(str)"
            if remedy:
                kind = str(each.type).replace("halffloat", "float16")
                raise InputError(f"{name}: Spark cannot read {each.name}, of type {kind}; {remedy}")
    return schema


def _leaves(kind: pa.DataType) -> Iterator[pa.DataType]:
    if not kind.num_fields:
        yield kind
    for position in range(kind.num_fields):
        yield from _leaves(kind.field(position).type)


def _in_nanoseconds(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) and kind.unit == "ns"


def _nanoseconds(footer: pa.Schema) -> dict[str, bool]:
    return {each.name: bool(each.type.tz) for each in footer if _in_nanoseconds(each.type)}


def _groups(files: Listing, format: str) -> list[_Group]:
    def schema_of(file: str) -> T.StructType:
        try:
            return files.merged(format, [file]).schema
        except (PySparkException, Py4JJavaError) as error:
            raise InputError(
                f"{basename(file)} cannot be read ({cause(error)}); save it again, or leave it out"
                " with a glob"
            ) from None

    def look(file: str) -> tuple[str, pa.Schema]:
        footer = _footer(files, format, file)
        return str([(each.name, each.type) for each in footer] or schema_of(file)), footer

    members: dict[str, tuple[pa.Schema, list[str]]] = {}
    groups = []
    with _set(files.spark, _NANOSECONDS_AS_INTEGERS, "true"), ThreadPoolExecutor(8) as pool:
        for file, (key, footer) in zip(files.files, pool.map(look, files.files), strict=True):
            members.setdefault(key, (footer, []))[1].append(file)
        for footer, alike in members.values():
            frame = files.load(format, schema_of(alike[0]), alike)
            # Where pandas found only missing values, it had no type to give the column.
            if void := [each.name for each in footer if pa.types.is_null(each.type)]:
                frame = frame.withColumns(dict.fromkeys(void, F.lit(None)))
            groups.append(_Group(basename(alike[0]), frame, _nanoseconds(footer)))
    return groups


@contextmanager
def _set(spark: SparkSession, key: str, value: str) -> Iterator[None]:
    before = str(spark.conf.get(key))
    spark.conf.set(key, value)
    try:
        yield
    finally:
        spark.conf.set(key, before)


def _reconciled(groups: Sequence[_Group]) -> Loaded:
    """All the rows, with one type for each column that holds all its values exactly."""
    finer = {
        name
        for group in groups
        for name in group.nanoseconds
        if _any(group.frame, column(name) % 1000 != 0)
    }
    holders: dict[str, list[tuple[_Group, T.StructField]]] = {}
    for group in groups:
        if zoned := group.nanoseconds:
            times = {name: _time(column(name), zoned[name], name in finer) for name in zoned}
            group.frame = group.frame.withColumns(times)
        for each in group.frame.schema:
            holders.setdefault(each.name.lower(), []).append((group, each))
    common = {key: _common_type(found) for key, found in holders.items()}
    frames = []
    for group in groups:
        own = {name.lower(): column(name) for name in group.frame.columns}
        columns = [
            own.get(key, F.lit(None)).cast(kind).alias(holders[key][0][1].name)
            for key, kind in common.items()
        ]
        frames.append(group.frame.select(*columns))
    notes = [f"{name} is kept as text, since Spark's times lack nanoseconds." for name in finer]
    return Loaded(reduce(DataFrame.union, frames), notes=sorted(notes))


def _any(frame: DataFrame, condition: Column) -> bool:
    return bool(frame.where(condition).select().take(1))


def _time(nanoseconds: Column, zoned: bool, as_text: bool) -> Column:
    rest = F.pmod(nanoseconds, F.lit(1000))
    microseconds = F.call_function("div", nanoseconds - rest, F.lit(1000))
    # Counted from the epoch without a zone, so that the session's zone shifts nothing.
    epoch = F.lit("1970-01-01").cast("timestamp_ntz")
    local = epoch + F.expr("interval 1 microsecond") * microseconds
    if not as_text:
        return F.timestamp_micros(microseconds) if zoned else local
    digits = F.lpad(F.pmod(nanoseconds, F.lit(10**9)).cast("string"), 9, "0")
    seconds = F.substring(local.cast("string"), 1, 19)
    return F.concat(seconds, F.lit("."), digits, F.lit("Z" if zoned else ""))


def _common_type(holders: Sequence[tuple[_Group, T.StructField]]) -> T.DataType:
    typed = [(group, each) for group, each in holders if each.dataType != T.NullType()]
    if len({each.dataType.simpleString() for _, each in typed}) > 1:
        # A column with no values has whichever type its writer fell back on.
        typed = [pair for pair in typed if _any(pair[0].frame, column(pair[1].name).isNotNull())]
    kinds = {each.dataType.simpleString(): each.dataType for _, each in typed}
    if len(kinds) <= 1:
        return next(iter(kinds.values()), T.StringType())
    if all(kind in _INTEGERS for kind in kinds.values()):
        return max(kinds.values(), key=_INTEGERS.index)
    if kinds.keys() == {"array<float>", "array<double>"}:
        return kinds["array<double>"]
    if all(
        kind in (*_INTEGERS, T.FloatType(), T.DoubleType()) for kind in kinds.values()
    ) and not any(
        _any(group.frame, ~column(each.name).between(-_EXACT_INTEGERS, _EXACT_INTEGERS))
        for group, each in typed
        if each.dataType == T.LongType()
    ):
        return T.DoubleType()
    where = {each.dataType.simpleString(): group.name for group, each in reversed(typed)}
    found = " but ".join(f"{kind} in {where[kind]}" for kind in kinds)
    raise InputError(
        f"the column {typed[0][1].name} is {found}, and no type holds both exactly; save the files"
        " with one type, or choose some with a glob"
    )
