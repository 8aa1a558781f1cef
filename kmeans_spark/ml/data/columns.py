"""A DataFrame's columns by their literal names, and the features among them as one expression."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ...engine.spark_compat import session_setting
from ...errors import InputError
from ...model.dates import MICROS_A_DAY
from ...model.features import Features, Options
from ...model.symbols import Symbols
from ...text import suggestion
from .levels import MAX_LEVELS, checked_alphabet, checked_levels

_SPELLINGS = 3  # of one category, that a column may mix
_CASE_SENSITIVE = "spark.sql.caseSensitive"
_FLOAT_EXACT = (T.FloatType, T.ByteType, T.ShortType, T.BooleanType)
DATED = (T.DateType, T.TimestampType, T.TimestampNTZType)


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def column(name: str) -> Column:
    """A column by its literal name, dots and backticks included."""
    return F.col(quoted(name))


def field(df: DataFrame, name: str) -> T.StructField:
    return fields(df, [name])[0]


def fields(df: DataFrame, names: Sequence[str]) -> list[T.StructField]:
    alike = defaultdict(list)
    for item in df.schema.fields:
        alike[item.name.lower()].append(item)
    return [_only(df, name, alike[name.lower()]) for name in names]


def _only(df: DataFrame, name: str, found: list[T.StructField]) -> T.StructField:
    exact = [item for item in found if item.name == name]
    if not exact:
        raise InputError(f"The input has no column {name!r}{suggestion(name, df.columns) or '.'}")
    if len(exact) > 1:
        raise InputError(f"The input has {len(exact)} columns named {name!r}.")
    if len(found) > 1 and session_setting(df.sparkSession, _CASE_SENSITIVE).lower() != "true":
        raise InputError(
            f"Spark takes the columns {' and '.join(repr(item.name) for item in found)} for one. "
            f"Rename one with toDF, or set {_CASE_SENSITIVE}."
        )
    return exact[0]


def _is_number(kind: T.DataType) -> bool:
    return isinstance(kind, T.NumericType | T.BooleanType)


def number_type(df: DataFrame, name: str) -> T.DataType:
    return _numeric(field(df, name))


def _numeric(item: T.StructField) -> T.DataType:
    if not _is_number(item.dataType):
        raise InputError(f"Column {item.name!r} holds {item.dataType.simpleString()}, not numbers.")
    return item.dataType


def expression(features: Features, df: DataFrame) -> Column:
    """The features as one column, in the form that their decoder takes."""
    if isinstance(features, Symbols):
        return _sequences(features, df)
    if features.vector is not None:
        return _vector(df, features.vector)
    for each in fields(df, features.numeric):  # Days and other numbers must never be mixed up.
        if each.name not in features.dates:
            _numeric(each)
        elif not isinstance(each.dataType, DATED):
            kind = each.dataType.simpleString()
            raise InputError(f"Column {each.name!r} holds {kind}, but the model has dates there.")
    numbers = number_array(df, features.numeric)
    texts = [as_text(df, name).alias(f"text{i}") for i, name in enumerate(features.categorical)]
    return F.struct(numbers.alias("numbers"), *texts) if texts else numbers


def learnt(features: Features, df: DataFrame, options: Options) -> Features:
    """With the categories' levels and the dates that `df` has, or the sequences' alphabet."""
    if isinstance(features, Symbols):
        return _with_alphabet(features, df, options["maxSymbols"], options.get("weightCol"))
    levels = []
    for name in features.categorical:
        texts = df.select(as_text(df, name).alias("level")).dropna().distinct()
        found = texts.limit(_SPELLINGS * MAX_LEVELS + 1).collect()
        levels.append(checked_levels(name, (row[0] for row in found)))
    kinds = {each.name: each.dataType for each in fields(df, features.numeric)}
    dates = {name: kind.typeName() for name, kind in kinds.items() if isinstance(kind, DATED)}
    return replace(features, levels=levels, dates=dates)


def _with_alphabet(features: Symbols, df: DataFrame, most: int, weight: str | None) -> Symbols:
    """With the symbols that occur in most sequences, and the greatest length."""
    sequences = _sequences(features, df).alias("sequence")
    if weight:
        number_type(df, weight)
        df = df.where(column(weight).cast("double") > 0)
    # Every sequence also gives a null, whose group therefore comes first and sees all lengths.
    symbols = "explode(concat(array(null), array_distinct(sequence))) as symbol"
    groups = df.select(sequences).selectExpr(symbols, "size(sequence) as length").groupBy("symbol")
    counted = groups.agg(F.count("*").alias("rows"), F.max("length").alias("longest"))
    found = counted.orderBy(F.desc("rows"), "symbol").limit(most + 1).collect()
    longest = max((row.longest for row in found), default=0)
    return checked_alphabet(features, [row.symbol for row in found[1:]], longest)


def _sequences(features: Symbols, df: DataFrame) -> Column:
    name = features.vector or ""
    kind = field(df, name).dataType
    if isinstance(kind, T.StringType):
        return F.array_remove(F.split(column(name), features.pattern), "")
    if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.IntegralType):
        return column(name).cast("array<long>")
    if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.StringType):
        return column(name)
    raise InputError(
        f"Column {name!r} holds {kind.simpleString()}, not sequences: give text, or arrays of "
        "integers or strings."
    )


def coordinate_names(features: Features, df: DataFrame, width: int) -> list[str]:
    """A Vector's come from its ML attributes, if it has them."""
    groups = _attributes(features, df).get("attrs", {}).values()
    known = {item["idx"]: item.get("name") for group in groups for item in group}
    return [known.get(i) or name for i, name in enumerate(features.names(width))]


def declared_width(features: Features, df: DataFrame) -> int | None:
    """The width, if that is known without reading a row."""
    return len(features.names()) or _attributes(features, df).get("num_attrs")


def _attributes(features: Features, df: DataFrame) -> dict[str, Any]:
    return field(df, features.vector).metadata.get("ml_attr", {}) if features.vector else {}


def number_array(df: DataFrame, names: Sequence[str]) -> Column:
    """Numeric columns as one array, of floats if those hold them all exactly."""
    kinds = [
        each.dataType if isinstance(each.dataType, DATED) else _numeric(each)
        for each in fields(df, names)
    ]
    kind = "float" if all(isinstance(kind, _FLOAT_EXACT) for kind in kinds) else "double"
    # Never SQL text, in which Spark replaces ${...}. Whole numbers and doubles share an array as
    # they are, which spares calls into the JVM.
    parts: list[Any] = [
        quoted(name)
        if isinstance(given, T.IntegralType) or given.typeName() == kind
        else as_number(column(name), given).cast(kind)
        for name, given in zip(names, kinds, strict=True)
    ]
    return F.array(*parts).cast(f"array<{kind}>")


def as_number(values: Column, kind: T.DataType) -> Column:
    """Dates and times as `model.dates` counts them. Other columns stay as they are."""
    if isinstance(kind, T.DateType):
        return F.unix_date(values)
    if isinstance(kind, T.TimestampType):
        return F.unix_micros(values) / MICROS_A_DAY
    if isinstance(kind, T.TimestampNTZType):  # Any cast to an instant would use the session's zone.
        seconds = (values - F.lit("1970-01-01").cast(kind)).cast("decimal(20,6)")
        return (seconds * 1_000_000).cast("long") / MICROS_A_DAY
    return values


def _vector(df: DataFrame, name: str) -> Column:
    kind = field(df, name).dataType
    if isinstance(kind, VectorUDT):
        parts, none = F.unwrap_udt(column(name)), F.array().cast("array<int>")
        # A dense Vector has null indices, for which Spark's Arrow writer takes quadratic time.
        return parts.withField("indices", F.coalesce(parts["indices"], none))
    if not (isinstance(kind, T.ArrayType) and _is_number(kind.elementType)):
        hint = " For plain numeric columns, use featuresCols." if _is_number(kind) else ""
        if isinstance(kind, T.ArrayType) and not isinstance(kind.elementType, T.AtomicType):
            hint = " Explode it into one vector a row."
        raise InputError(
            f"Column {name!r} holds {kind.simpleString()}, not Vectors or arrays of numbers.{hint}"
        )
    element = "float" if isinstance(kind.elementType, _FLOAT_EXACT) else "double"
    return column(name).cast(f"array<{element}>")


def as_text(df: DataFrame, name: str) -> Column:
    return column(field(df, name).name).cast("string")


def width_of(df: DataFrame, name: str) -> Column:
    """The length of each row of a Vector or array column."""
    values = _vector(df, name)
    if isinstance(field(df, name).dataType, VectorUDT):
        return F.coalesce(values["size"], F.size(values["values"]))
    return F.size(values)
