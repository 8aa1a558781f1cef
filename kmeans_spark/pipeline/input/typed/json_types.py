"""The types of JSON fields, chosen so that every value is held exactly."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from pyspark.sql import types as T

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.input.typed.loaded import refuse_twins

MAX_KEYS = 50_000
AS_RECORDS = 'save one object for each row, as pandas does with to_json(orient="records")'
# Any number that a double may fail to hold: a long integer, a long fraction or a huge exponent.
_LONG_NUMBER = re.compile(r"(?<![\d.])(?:\d{16}|[0.]*[1-9][\d.]{18}|[\d.]+[eE][-+]?\d{3})")
_NUMBERS = {"int", "float", "long", "huge", "precise"}


@dataclass
class Seen:
    """The kinds of value at one place in the records, which add up over parts of the input."""

    kinds: set[str] = field(default_factory=set)
    members: dict[str, Seen] = field(default_factory=dict)
    elements: Seen | None = None

    def add_record(self, value: dict[str, Any], text: str) -> None:
        if _LONG_NUMBER.search(text):
            value = json.loads(text, parse_float=_fraction, parse_int=_integer)
        self._add(value)

    def _add(self, value: Any) -> None:
        self.kinds.add(type(value).__name__)
        if isinstance(value, dict):
            for key, each in value.items():
                member = self.members.get(key) or self._member(key)
                if isinstance(each, dict | list):
                    member._add(each)
                else:
                    member.kinds.add(type(each).__name__)
        elif isinstance(value, list):
            self.elements = self.elements or Seen()
            kinds = {kind.__name__ for kind in set(map(type, value))}
            self.elements.kinds |= kinds
            for each in value if kinds & {"dict", "list"} else ():
                self.elements._add(each)

    def _member(self, key: str) -> Seen:
        if key not in self.members and len(self.members) >= MAX_KEYS:
            raise InputError(f"the objects have more than {MAX_KEYS:,} keys; {AS_RECORDS}")
        return self.members.setdefault(key, Seen())

    def merge(self, other: Seen) -> None:
        self.kinds |= other.kinds
        for key, each in other.members.items():
            self._member(key).merge(each)
        if other.elements:
            self.elements = self.elements or Seen()
            self.elements.merge(other.elements)

    @property
    def has_numbers(self) -> bool:
        return bool(self.kinds & _NUMBERS)

    def struct(self, origin: str) -> T.StructType:
        refuse_twins(sorted(self.members), origin)
        members = sorted(self.members.items())
        return T.StructType([T.StructField(key, each._type(origin)) for key, each in members])

    def _type(self, origin: str) -> T.DataType:
        """Text where no other type holds them all: Spark then keeps each value's JSON."""
        kinds = self.kinds - {"NoneType"}
        if kinds == {"dict"} and self.members:
            return self.struct(origin)
        if kinds == {"list"} and self.elements:
            # An array of fractions is a vector to cluster, to however many digits it is printed.
            if self.elements.kinds - {"NoneType"} - {"int", "float"} == {"precise"}:
                return T.ArrayType(T.DoubleType())
            return T.ArrayType(self.elements._type(origin))
        for held, kind in (
            ({"bool"}, T.BooleanType()),
            ({"int", "long"}, T.LongType()),
            ({"int", "float"}, T.DoubleType()),
            ({"int", "long", "huge"}, T.DecimalType(38, 0)),
        ):
            if kinds and kinds <= held:
                return kind
        return T.StringType()


# Stand-ins for numbers, whose class names are the kinds: an integer that needs a long, one that
# needs a decimal, and a number that neither a double nor a decimal holds.
_LONG, _HUGE, _PRECISE = (type(name, (), {})() for name in ("long", "huge", "precise"))


def _integer(text: str) -> Any:
    if len(text) > 38:
        return _PRECISE
    value = int(text)
    return value if abs(value) <= 2**53 else _LONG if -(2**63) <= value < 2**63 else _HUGE


def _fraction(text: str) -> Any:
    """Exact if the double prints as this, or if this is the double printed to more digits."""
    value = float(text)
    if repr(value) == text:
        return value
    written = Decimal(text)
    digits = len(written.as_tuple().digits)
    printed = (repr(value), f"{value:.{digits - 1}e}")
    return value if written in map(Decimal, printed) else _PRECISE
