"""A script as one expression, for each engine. sqlglot quotes, and translates Spark's phrases."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from typing import ClassVar

from ...errors import InputError
from ...text import suggestion
from .script import Script

MAX_CHARACTERS = 1_000_000  # about the longest query that BigQuery and Snowflake take
MAX_VALUES = 1600  # PostgreSQL allows 1,664 in a SELECT
_BOOLEAN = "WHEN 'true' THEN 1 WHEN 'false' THEN 0"


@cache
def _translated(phrase: str, dialect: str) -> str:
    import sqlglot

    (text,) = sqlglot.transpile(phrase.format("_0_", "_1_"), read="spark", write=dialect)
    return re.sub(r"_(\d)_", r"{\1}", text)


class Dialect(Script):
    """Each step is a subquery of the next. One without FROM sees the columns of the outer row."""

    name: ClassVar[str]  # sqlglot's
    own: ClassVar[dict[str, str]] = {}  # the phrases that a translation would get wrong
    fence = ""  # keeps the planner from copying a step's values into every use
    anchored = "^({})$"

    def call(self, phrase: str, *arguments: object) -> str:
        text = ({"number": "{0}", "asinh": "ASINH({0})"} | self.own).get(phrase)
        return (text or _translated(self.phrases[phrase], self.name)).format(*arguments)

    def column(self, name: str) -> str:
        from sqlglot import exp

        while name.lower().startswith(self.prefix):  # Our names must not hide a column.
            self.prefix += "k"
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def string(self, text: str) -> str:
        from sqlglot import exp

        return exp.Literal.string(text).sql(self.name)

    def expression(self, result: str) -> str:
        if (count := sum(map(len, self.steps))) > MAX_VALUES:
            raise _too_large(f"it needs {count:,} intermediate values", MAX_VALUES)
        _check_length(len(text := self._nested(result)))
        return text

    def _nested(self, result: str) -> str:
        source = ""
        for depth, step in enumerate(self.steps):
            values = ["*"] * bool(source) + [f"{value} AS {name}" for name, value in step.items()]
            listed = ",\n  ".join(values)
            source = f"\nFROM (SELECT {listed}{source}{self.fence}) AS {self.prefix}s{depth}"
        return f"(SELECT {result}{source})"


class Spark(Dialect):
    """Each step is a lambda's argument, since Spark allows few correlated subqueries."""

    name = "spark"
    own = Script.phrases
    anchored = Script.anchored

    def let(self, values: Iterable[str]) -> list[str]:
        depth = len(self.steps)
        return [f"{self.prefix}s{depth}.{name}" for name in super().let(values)]

    # Spark replaces ${...} anywhere in a query's text, so the two characters must never meet.
    def column(self, name: str) -> str:
        quoted = super().column(name)
        return f"IDENTIFIER({self.string(quoted)})" if "${" in name else quoted

    def string(self, text: str) -> str:
        parts = [Dialect.string(self, part) for part in re.split(r"(?<=\$)(?=\{)", text)]
        return f"CONCAT({', '.join(parts)})" if len(parts) > 1 else parts[0]

    def _nested(self, result: str) -> str:
        for depth, step in reversed(list(enumerate(self.steps))):
            values = ",\n  ".join(f"{value} AS {name}" for name, value in step.items())
            result = f"TRANSFORM(ARRAY(STRUCT({values})), {self.prefix}s{depth} ->\n{result})[0]"
        # Spark generates no code below MAP_FILTER. A wide model's would exhaust the driver's heap.
        return f"MAP_FILTER(MAP(0, {result}), (k, v) -> TRUE)[0]"


class DuckDB(Dialect):
    name = "duckdb"
    own: ClassVar = {"element": "{0}[{2}]", "microseconds": "EPOCH_US({0})"}


class PostgreSQL(Dialect):
    name = "postgres"
    fence = " OFFSET 0"
    own: ClassVar = {
        "element": "({0})[{2}]",
        "microseconds": "EXTRACT(EPOCH FROM {0}) * 1000000",
        "parse": "CAST({0} AS NUMERIC)",
        # An underflow is an error here.
        "tiny_square": "CASE WHEN ABS({0}) < 2e-162 THEN 0 ELSE {0} * {0} END",
        # No cast takes both booleans and numbers, but text holds either exactly.
        "double_or_boolean": (
            f"CASE CAST({{0}} AS TEXT) {_BOOLEAN} ELSE CASE WHEN PG_TYPEOF({{0}}) = 'real'::REGTYPE"
            " THEN {0}::TEXT::REAL ELSE {0}::TEXT::DOUBLE PRECISION END END"
        ),
    }


class BigQuery(Dialect):
    name = "bigquery"
    own: ClassVar = {
        "element": "{0}[SAFE_OFFSET({1})]",
        "microseconds": "UNIX_MICROS(CAST({0} AS TIMESTAMP))",
        "double_or_boolean": (
            f"CASE CAST({{0}} AS STRING) {_BOOLEAN} ELSE CAST(CAST({{0}} AS STRING) AS FLOAT64) END"
        ),
    }


class Snowflake(Dialect):
    """Each value is written out wherever it is used, since few correlated subqueries run there."""

    name = "snowflake"
    names_values = False
    own: ClassVar = {
        "number": "'{0}'::DOUBLE",  # A bare literal is a decimal.
        "double_or_boolean": "TO_DOUBLE(TO_VARIANT({0}))",
        "microseconds": "DATE_PART(EPOCH_MICROSECOND, {0})",
        "matches": "REGEXP_LIKE({0}, {1})",
    }

    def let(self, values: Iterable[str]) -> list[str]:
        written, length = [], 0
        for value in values:
            written.append(f"({value})")
            _check_length(length := length + len(value))
        return written

    def _nested(self, result: str) -> str:
        return result


_BY_NAME = {
    each.__name__.lower(): each for each in (Spark, DuckDB, PostgreSQL, BigQuery, Snowflake)
}
DIALECTS = tuple(_BY_NAME)


def dialect_named(name: str) -> Dialect:
    known = _BY_NAME | {each.name: each for each in _BY_NAME.values()}
    if (kind := known.get(str(name).lower())) is None:
        hint = suggestion(str(name), DIALECTS) or "."
        raise InputError(f"The dialect is one of {', '.join(DIALECTS)}, not {name!r}{hint}")
    if find_spec("sqlglot") is None:
        raise InputError("Writing SQL needs sqlglot. Install it, or this package's `sql` extra.")
    return kind()


def _too_large(what: str, limit: int) -> InputError:
    return InputError(f"This model is too large for SQL: {what}, and the limit is {limit:,}.")


def _check_length(length: int) -> None:
    if length > MAX_CHARACTERS:
        raise _too_large(f"it takes at least {length:,} characters", MAX_CHARACTERS)
