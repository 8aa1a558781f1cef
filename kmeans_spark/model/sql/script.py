"""Steps of SQL, in which each value gets a name that later steps use. This is Spark's dialect."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import ClassVar


class Script:
    """Arithmetic, CASE and LEAST are the same everywhere. All else is a `call` of a phrase."""

    phrases: ClassVar[dict[str, str]] = {
        "number": "{0}D",
        "double": "CAST({0} AS DOUBLE)",
        "double_or_boolean": "CAST({0} AS DOUBLE)",
        "text": "CAST({0} AS STRING)",
        "microseconds": (  # since 1970, as `model.dates` counts them
            "CASE TYPEOF({0}) WHEN 'timestamp' THEN UNIX_MICROS(CAST({0} AS TIMESTAMP)) ELSE CAST("
            "CAST(CAST({0} AS TIMESTAMP_NTZ) - TIMESTAMP_NTZ '1970-01-01' AS DECIMAL(20, 6))"
            " * 1000000 AS BIGINT) END"
        ),
        "asinh": "SIGN({0}) * ASINH(ABS({0}))",  # Spark's own cancels below zero.
        "parse": "TRY_CAST({0} AS DOUBLE)",
        "size": "SIZE({0})",
        "element": "GET({0}, {1})",  # given the index from 0 and from 1; null past the end
        "square": "{0} * {0}",  # given a gap as a difference and as a sum
        "tiny_square": "{0} * {0}",  # of a number whose square may underflow
        "matches": "{0} RLIKE {1}",
        "remove": "REGEXP_REPLACE({0}, {1}, '')",  # every match
    }
    anchored = "(?s)^({})(?!.)"  # Java's $ would allow a last newline.

    names_values = True  # whether `let` computes a value once, and does not just repeat its text

    def __init__(self, prefix: str = "_k") -> None:
        self.prefix = prefix
        self.steps: list[dict[str, str]] = []

    def let(self, values: Iterable[str]) -> list[str]:
        """Compute these once, in a new step. Returns what stands for each from now on."""
        first = sum(map(len, self.steps))
        step = {f"{self.prefix}{first + i}": value for i, value in enumerate(values)}
        if step:
            self.steps.append(step)
        return list(step)

    def call(self, phrase: str, *arguments: object) -> str:
        return self.phrases[phrase].format(*arguments)

    def number(self, value: float) -> str:
        """The shortest digits that give this double back."""
        digits = repr(float(value))
        literal = self.call("number", digits if "e" in digits else f"{digits}e0")
        return f"({literal})" if literal.startswith("-") else literal

    def string(self, text: str) -> str:
        """As bytes, which no setting of the parser reads as an escape or a variable."""
        return f"CAST(X'{text.encode().hex()}' AS STRING)"

    def matches(self, text: str, pattern: str) -> str:
        """Whether all of the text matches. POSIX has no groups that do not capture."""
        whole = self.anchored.format(pattern.replace("(?:", "("))
        return self.call("matches", text, self.string(whole))


def case(branches: Iterable[tuple[object, object]], otherwise: object = None, of: str = "") -> str:
    whens = " ".join(f"WHEN {test} THEN {value}" for test, value in branches)
    rest = "" if otherwise is None else f" ELSE {otherwise}"
    return f"CASE {of}{' ' * bool(of)}{whens}{rest} END"


def extreme(function: str, values: Sequence[str]) -> str:
    """LEAST or GREATEST, which some engines refuse for one value."""
    return f"{function}({', '.join(values)})" if len(values) > 1 else values[0]
