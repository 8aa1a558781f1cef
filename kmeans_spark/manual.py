"""What `help` shows for an estimator: an example, and the parameters from their declarations."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Iterable
from typing import Any, TypeVar

from .options import Option

T = TypeVar("T", bound=Option[Any])

_MOST_USED = """
    metricName k kMax kMin featuresCols categoricalCols featuresCol scaling columnWeights
    handleInvalid distanceMeasure weightCol seed initialCenters predictionCol distanceCol maxIter
""".split()  # noqa: SIM905
_NOUNS = {int: "int", float: "float", bool: "bool", str: "str", list: "list of str", dict: "dict"}


def most_used_first(options: Iterable[T]) -> list[T]:
    """The others stay in the order of their declaration."""
    rank = {name: place for place, name in enumerate(_MOST_USED)}
    return sorted(options, key=lambda each: rank.get(each.name, len(rank)))


def manual(summary: str, example: str, options: Iterable[Option[Any]]) -> str:
    shown = textwrap.indent(inspect.cleandoc(example), ">>> ")
    parameters = "\n".join(map(_entry, most_used_first(options)))
    return f"{inspect.cleandoc(summary)}\n\n{shown}\n\nParameters\n----------\n{parameters}\n"


def _entry(option: Option[Any]) -> str:
    allowed = [" | ".join(map(repr, option.choices)) or _NOUNS.get(option.kind, "object")]
    limits = {word: limit for word, limit in option.rules.items() if word != "convert"}
    allowed += [f"{word.replace('_', ' ')} {limit:,}" for word, limit in limits.items()]
    allowed.append("optional" if option.default is None else f"default {option.default!r}")
    meaning = textwrap.fill(option.doc, 88, initial_indent="    ", subsequent_indent="    ")
    return f"{option.name} : {', '.join(allowed)}\n{meaning}"
