"""The key of each row's group in a DataFrame, as `model.groups.keys` defines it."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ...errors import InputError
from ...model.features import Features
from ...model.groups.keys import ESCAPES, NULL, SEPARATOR
from .columns import DATED, column, expression, fields

_NAMED = (T.BooleanType, T.FloatType, T.DoubleType, T.DecimalType, T.BinaryType, *DATED)


def kinds(df: DataFrame, names: Sequence[str]) -> list[str]:
    return [_kind(each) for each in fields(df, names)]


def _kind(field: T.StructField) -> str:
    held = field.dataType
    if isinstance(held, _NAMED):
        return held.typeName()
    if isinstance(held, T.IntegralType):
        return "integer"
    if isinstance(held, T.StringType | T.CharType | T.VarcharType | T.NullType):
        return "string"
    raise InputError(
        f"Column {field.name!r} holds {held.simpleString()}, by which rows cannot be grouped."
    )


def key(df: DataFrame, names: Sequence[str]) -> Column:
    texts = [_text(column(name), kind) for name, kind in zip(names, kinds(df, names), strict=True)]
    return F.concat_ws(SEPARATOR, *(F.coalesce(text, F.lit(NULL)) for text in texts))


def _text(values: Column, kind: str) -> Column:
    if kind in ("float", "double"):
        return F.when(values == 0, "0.0").when(~F.isnan(values), values.cast("string"))
    if kind == "binary":
        return F.hex(values)
    if kind == "timestamp":  # A cast would use the session's zone.
        since = F.make_dt_interval(secs=F.unix_micros(values).cast("decimal(20,0)") / 1_000_000)
        values = F.lit("1970-01-01").cast("timestamp_ntz") + since
    text = values.cast("string")
    for old, new in ESCAPES if kind == "string" else ():
        text = F.replace(text, F.lit(old), F.lit(new))
    return text


def keyed(features: Features, df: DataFrame, names: Sequence[str]) -> Column:
    """The rows as `GroupPredictor` takes them. Before Spark 4.1, a UDF takes no nested struct."""
    values = expression(features, df)
    held, parts = df.select(values).schema[0].dataType, [values.alias("values")]
    if isinstance(held, T.StructType):
        parts = [values[name].alias(name) for name in held.names]
    return F.struct(key(df, names).alias("key"), *parts)
