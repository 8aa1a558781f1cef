"""Which columns make up a row, as one Spark expression that the decoder understands."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ...errors import InputError
from ...model.categories import CategoryDecoder, levels_of
from ...model.decoding import Census, Decoder
from ...text import suggestion
from ..params import InputOptions

MAX_LEVELS = 1000
_SPELLINGS = 3  # of one category, that a column may mix
_CASE_SENSITIVE = "spark.sql.caseSensitive"
_FLOAT_EXACT = (T.FloatType, T.ByteType, T.ShortType, T.BooleanType)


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
    if len(found) > 1 and str(df.sparkSession.conf.get(_CASE_SENSITIVE)).lower() != "true":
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


@dataclass(frozen=True)
class Features:
    """One Vector or array column, or numeric columns followed by one-hot encoded ones."""

    vector: str | None
    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    levels: tuple[tuple[str, ...], ...] = ()  # of each categorical column, as text

    @staticmethod
    def of(options: InputOptions, levels: Any = ()) -> Features:
        numeric, categorical = options.featuresCols, options.categoricalCols
        given = [options.value(numeric), options.value(categorical)]
        lists = [tuple(names or ()) for names in given]
        if not any(lists):
            if options.isSet(numeric) and not options.isSet(options.featuresCol):
                raise InputError("featuresCols names no columns.")
            return Features(options.value(options.featuresCol))
        for name, times in Counter(lists[0] + lists[1]).items():
            if times > 1:
                raise InputError(f"Column {name!r} is named as a feature {times} times.")
        return Features(None, lists[0], lists[1], tuple(map(tuple, levels)))

    def learnt(self, df: DataFrame) -> Features:
        """With the levels that the categorical columns have in `df`."""
        levels = []
        for name in self.categorical:
            texts = df.select(_text(df, name).alias("level")).dropna().distinct()
            found = levels_of(row[0] for row in texts.limit(_SPELLINGS * MAX_LEVELS + 1).collect())
            if not 0 < len(found) <= MAX_LEVELS:
                amount = f"more than {MAX_LEVELS:,} different" if found else "no"
                raise InputError(f"Categorical column {name!r} has {amount} values.")
            levels.append(found)
        return replace(self, levels=tuple(levels))

    def expression(self, df: DataFrame) -> Column:
        if self.vector is not None:
            return _vector(df, self.vector)
        numbers = number_array(df, self.numeric)
        if not self.categorical:
            return numbers
        texts = (_text(df, name).alias(f"text{i}") for i, name in enumerate(self.categorical))
        return F.struct(numbers.alias("numbers"), *texts)

    def decoder(self, plain: Decoder) -> Decoder:
        """What decodes the expression, given what would for numbers."""
        return CategoryDecoder(**vars(plain), levels=self.levels) if self.categorical else plain

    def unseen(self, census: Census) -> dict[str, int]:
        """By category column: the values that were none of its levels."""
        return {self.categorical[at]: count for at, count in sorted(census.unseen.items())}

    def names(self, df: DataFrame | None = None, width: int = 0) -> list[str]:
        """A name for each coordinate. A Vector's come from its ML attributes, if it has them."""
        if self.vector is None:
            pairs = zip(self.categorical, self.levels, strict=True)
            return [*self.numeric, *(f"{name}={level}" for name, found in pairs for level in found)]
        attributes = self._attributes(df).get("attrs", {}) if df is not None else {}
        known = {item["idx"]: item.get("name") for group in attributes.values() for item in group}
        return [known.get(i) or f"{self.vector}[{i}]" for i in range(width)]

    def declared_width(self, df: DataFrame) -> int | None:
        return self._attributes(df).get("num_attrs") if self.vector else len(self.names())

    def _attributes(self, df: DataFrame) -> dict[str, Any]:
        return field(df, self.vector or "").metadata.get("ml_attr", {})

    def complaint(self, census: Census, width: int | None, weight: str | None, domain: str) -> str:
        """Why rows are invalid, naming columns and counts."""
        where = f"column {self.vector!r}" if self.vector else "the features"
        missing = "null, NaN, infinite or beyond 1e150"
        if self.vector is None:
            owners = [*self.numeric]
            for name, levels in zip(self.categorical, self.levels, strict=True):
                owners += [name] * len(levels)
            counts = {owners[at]: count for at, count in census.cells.most_common()}
            named = [f"{name!r} ({count:,})" for name, count in list(counts.items())[:5]]
            more = f" and {len(counts) - 5} more" if len(counts) > 5 else ""
            places = f"column{'s' * (len(counts) > 1)} {', '.join(named)}{more}"
        else:
            places = where
        reasons = [
            (census.incomplete, f"a value that is {missing} in {places}"),
            (census.problems["null"], f"null in {where}"),
            (census.problems["ragged"], f"a length other than {width or 'at least 1'} in {where}"),
            (census.problems["weight"], f"a negative or missing weight in column {weight!r}"),
            (census.problems["domain"], f"{domain} in {where}"),
        ]
        return "; ".join(
            f"{count:,} {'row has' if count == 1 else 'rows have'} {reason}"
            for count, reason in reasons
            if count
        )


def number_array(df: DataFrame, names: Sequence[str]) -> Column:
    """Numeric columns as one array, of floats if those hold them all exactly."""
    kinds = [_numeric(each) for each in fields(df, names)]
    kind = "float" if all(isinstance(kind, _FLOAT_EXACT) for kind in kinds) else "double"
    # Never SQL text, in which Spark replaces ${...}. Whole numbers and doubles share an array as
    # they are, which spares calls into the JVM.
    parts: list[Any] = [
        quoted(name)
        if isinstance(given, T.IntegralType) or given.typeName() == kind
        else column(name).cast(kind)
        for name, given in zip(names, kinds, strict=True)
    ]
    return F.array(*parts).cast(f"array<{kind}>")


def _vector(df: DataFrame, name: str) -> Column:
    kind = field(df, name).dataType
    if isinstance(kind, VectorUDT):
        return F.unwrap_udt(column(name))
    if not (isinstance(kind, T.ArrayType) and _is_number(kind.elementType)):
        hint = " For plain numeric columns, use featuresCols." if _is_number(kind) else ""
        if isinstance(kind, T.ArrayType) and not isinstance(kind.elementType, T.AtomicType):
            hint = " Explode it into one vector a row."
        raise InputError(
            f"Column {name!r} holds {kind.simpleString()}, not Vectors or arrays of numbers.{hint}"
        )
    element = "float" if isinstance(kind.elementType, _FLOAT_EXACT) else "double"
    return column(name).cast(f"array<{element}>")


def _text(df: DataFrame, name: str) -> Column:
    return column(field(df, name).name).cast("string")


def width_of(df: DataFrame, name: str) -> Column:
    """The length of each row of a Vector or array column."""
    values = _vector(df, name)
    if isinstance(field(df, name).dataType, VectorUDT):
        return F.coalesce(values["size"], F.size(values["values"]))
    return F.size(values)
