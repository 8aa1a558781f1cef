"""Parquet and ORC files, merged by column name."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import partial, reduce
from itertools import product
from posixpath import basename
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JJavaError
from pyarrow import orc
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from kmeans_spark.errors import InputError
from kmeans_spark.ml.data.columns import column
from kmeans_spark.pipeline.console.failures import cause
from kmeans_spark.pipeline.input.files.listing import Listing
from kmeans_spark.pipeline.input.source import configured
from kmeans_spark.pipeline.input.typed.loaded import Loaded, refuse_twins

_NANOSECONDS_AS_INTEGERS = "spark.sql.legacy.parquet.nanosAsLong"
_INTEGERS: list[T.DataType] = [T.ByteType(), T.ShortType(), T.IntegerType(), T.LongType()]
# Patterns for Arrow's names of the types, at any depth, and the remedies.
_UNREADABLE_TYPES = {
    r"\bfloat16\b(?!:)": 'save it as float32, as with astype("float32")',
    r"<.*timestamp\[ns": 'in pandas, save it with to_parquet(..., coerce_timestamps="us")',
    r"time(32|64)\[": "save it as text, as with astype(str)",
}
_EXACT_INTEGERS = 2**53  # a double holds every integer up to this


def read_columnar(files: Listing, format: str) -> Loaded:
    footers = [_footer(files, format, file) for file in sorted({files.files[0], files.files[-1]})]
    frame = None
    # Spark merges the footers in parallel, but gives up on any two types and on nanoseconds.
    if not any(map(_nanoseconds, footers)):
        with suppress(PySparkException, Py4JJavaError):
            frame = files.load(format, files.files, mergeSchema=True)
    loaded = Loaded(_reconciled(_groups(files, format)) if frame is None else frame)
    for footer in footers:
        # pandas describes a plain range here, rather than naming it, and stores no column for it.
        described = (footer.pandas_metadata or {}).get("index_columns", ())
        loaded.indexes |= {name for name in described if isinstance(name, str)}
    for name, each in {each.name: each for footer in footers for each in footer}.items():
        if pa.types.is_duration(each.type) or "pandas.period" in f"{each.type}{each.metadata}":
            unit = each.type.unit if pa.types.is_duration(each.type) else "periods since 1970"
            files.notes.append(f"{name} is read as it is stored: a count of {unit}.")
            loaded.times.add(name)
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
    for each, (pattern, remedy) in product(schema, _UNREADABLE_TYPES.items()):
        if re.search(pattern, kind := str(each.type).replace("halffloat", "float16")):
            raise InputError(f"{name}: Spark cannot read {each.name}, of type {kind}; {remedy}")
    return schema


def refuse_unreadable(files: Listing, error: Exception) -> None:
    """Only two footers are checked beforehand. If Spark fails on another file, check that one."""
    failed = re.search(r"error while reading file (\S+?)\.?\s", str(error))
    if failed:
        _footer(files, "parquet", unquote(failed[1]))


def _nanoseconds(footer: pa.Schema) -> dict[str, bool]:
    """The timestamps that Spark can read only as integers, and whether each has a time zone."""
    return {f.name: bool(f.type.tz) for f in footer if str(f.type).startswith("timestamp[ns")}


def _groups(files: Listing, format: str) -> dict[str, DataFrame]:
    """The rows of each set of files that share their types, by its first file."""

    def load(alike: list[str]) -> DataFrame:
        try:
            return files.load(format, alike)
        except (PySparkException, Py4JJavaError) as error:
            raise InputError(
                f"{basename(alike[0])} cannot be read ({cause(error)}); save it again, or leave it"
                " out with a glob"
            ) from None

    def types_of(file: str) -> str:
        footer = _footer(files, format, file)
        return str([(each.name, each.type) for each in footer] or load([file]).schema)

    with configured(files.spark, _NANOSECONDS_AS_INTEGERS, "true"):
        groups = {alike[0]: load(alike) for alike in files.grouped(types_of).values()}
    footers = {file: _footer(files, format, file) for file in groups}
    finer = {
        name
        for file, frame in groups.items()
        for name in _nanoseconds(footers[file])
        if _any(frame, column(name) % 1000 != 0)
    }
    for name in sorted(finer):
        files.notes.append(f"{name} is kept as text, since Spark's times lack nanoseconds.")
    for file, footer in footers.items():
        # Where pandas found only missing values, it had no type to give the column.
        mended = {each.name: F.lit(None) for each in footer if pa.types.is_null(each.type)}
        for name, zoned in _nanoseconds(footer).items():
            mended[name] = _time(column(name), zoned, name in finer)
        groups[file] = groups[file].withColumns(mended)
    return groups


def _reconciled(groups: dict[str, DataFrame]) -> DataFrame:
    """All the rows, with one type for each column that holds all its values exactly."""
    columns: dict[str, list[tuple[str, T.StructField]]] = {}
    for file, frame in groups.items():
        for each in frame.schema:
            columns.setdefault(each.name.lower(), []).append((file, each))
    common = {key: _one_type(groups, found) for key, found in columns.items()}
    frames = [
        frame.withColumns({name: column(name).cast(common[name.lower()]) for name in frame.columns})
        for frame in groups.values()
    ]
    return reduce(partial(DataFrame.unionByName, allowMissingColumns=True), frames)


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


def _one_type(groups: dict[str, DataFrame], found: list[tuple[str, T.StructField]]) -> T.DataType:
    """`found` has one column's field in each group that holds it, after the group's first file."""
    typed = [(file, each) for file, each in found if each.dataType != T.NullType()]
    if len({each.dataType.simpleString() for _, each in typed}) > 1:
        # A column with no values has whichever type its writer fell back on.
        typed = [(file, f) for file, f in typed if _any(groups[file], column(f.name).isNotNull())]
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
        _any(groups[file], ~column(each.name).between(-_EXACT_INTEGERS, _EXACT_INTEGERS))
        for file, each in typed
        if each.dataType == T.LongType()
    ):
        return T.DoubleType()
    where = {each.dataType.simpleString(): basename(file) for file, each in reversed(typed)}
    clash = " but ".join(f"{kind} in {where[kind]}" for kind in kinds)
    raise InputError(
        f"the column {typed[0][1].name} is {clash}, and no type holds both exactly; save the files"
        " with one type, or choose some with a glob"
    )
