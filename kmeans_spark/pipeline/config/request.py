"""Options from flags and from a TOML file, read by their declarations."""

from __future__ import annotations

import csv
import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import tomli

from kmeans_spark.errors import InputError
from kmeans_spark.text import listing, suggestion

Settings = TypeVar("Settings")

# Estimator options that the job fills in from its own.
SET_BY_THE_JOB = {
    "featuresCol",
    "featuresCols",
    "categoricalCols",
    "idCol",
    "predictionCol",
    "distanceCol",
    "initialCenters",
    "initialWeights",
}
JOB_DEFAULTS: dict[str, Any] = {"handleInvalid": "skip"}
_CHOOSING = " With a range (2..20), a list (2,4,8) or auto, the best is chosen."
_SHORTER_FLAGS = {"distanceMeasure": "distance"}


@dataclass(frozen=True)
class Declared:
    """An option of the job or of an estimator."""

    flag: str  # without its dashes; also the TOML key
    name: str
    default: Any
    doc: str
    kind: Any
    choices: tuple[str, ...]

    @property
    def placeholder(self) -> str:
        return {int: "N", float: "X", tuple: "A,B", dict: "KEY=VALUE"}.get(self.kind, "TEXT")

    def convert(self, value: Any) -> Any:
        """The value of a flag (text) or of a TOML key, as the option's kind."""
        try:
            value = _CONVERTERS[self.kind](value) if self.kind in _CONVERTERS else value
        except (TypeError, ValueError):
            wanted = _KIND_NAMES[self.kind]
            shown = "" if self.kind is dict else f", not {value!r}"  # a property may be a secret
            raise InputError(f"--{self.flag} takes {wanted}{shown}") from None
        if self.choices and value not in self.choices:
            hint = suggestion(str(value), self.choices)
            choices = listing([repr(choice) for choice in self.choices], 30)
            raise InputError(f"--{self.flag} takes one of {choices}, not {value!r}{hint}")
        return value


def _from_text_or(*types: type) -> Callable[[Any], Any]:
    """A converter to the first type. It refuses TOML's other types, so 2.5 never becomes 2."""

    def convert(value: Any) -> Any:
        if type(value) not in (str, *types):
            raise TypeError
        return types[0](value)

    return convert


def _switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise TypeError
    return value


def _words(value: Any) -> tuple[str, ...]:
    """A TOML array, or words separated by commas and quoted as in CSV."""
    words = (
        value
        if isinstance(value, list)
        else next(csv.reader([str(value)], skipinitialspace=True), [])
    )
    return tuple(str(word).strip() for word in words if str(word).strip())


def _properties(value: Any, prefix: str = "") -> dict[str, str]:
    if isinstance(value, list):
        return dict(each.split("=", 1) for each in value)
    flat: dict[str, str] = {}
    for key, item in dict(value).items():
        if isinstance(item, dict):  # TOML nests a dotted key that has no quotes
            flat |= _properties(item, f"{prefix}{key}.")
        else:
            flat[prefix + key] = str(item).lower() if isinstance(item, bool) else str(item)
    return flat


_CONVERTERS: dict[Any, Callable[[Any], Any]] = {
    str: _from_text_or(str, int),
    int: _from_text_or(int),
    float: _from_text_or(float, int),
    bool: _switch,
    tuple: _words,
    dict: _properties,
}
_KIND_NAMES = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    tuple: "a list",
    dict: "KEY=VALUE",
}


def of_settings(settings: Any) -> list[Declared]:
    return [
        Declared(each.name.replace("_", "-"), each.name, each.default, **each.metadata)
        for each in dataclasses.fields(settings)
    ]


def of_estimator(estimator: Any) -> list[Declared]:
    from kmeans_spark.ml.choose_k import choosable
    from kmeans_spark.ml.registry import ESTIMATORS

    chooses = estimator in ESTIMATORS.values() and choosable(estimator)  # only `train` does
    return [
        Declared(
            _SHORTER_FLAGS.get(option.name, option.flag),
            option.name,
            JOB_DEFAULTS.get(option.name, option.default),
            option.doc + _CHOOSING if chooses and option.name == "k" else option.doc,
            tuple if option.kind is list else option.kind,
            tuple(option.choices or ()),
        )
        for option in estimator.options().values()
        if option.name not in SET_BY_THE_JOB
    ]


def built(estimator: Any, given: Mapping[str, Any]) -> Any:
    """An estimator of that class, from its options as given, by flag."""
    values = JOB_DEFAULTS | converted(of_estimator(estimator), given)
    with worded_as_flags(estimator):
        return estimator(**values)


@contextmanager
def worded_as_flags(estimator: Any) -> Iterator[None]:
    """Let the library's complaints name the flags that a user of the command has."""
    flags = {each.name: each.flag for each in of_estimator(estimator) if not each.name.islower()}

    def reword(found: re.Match[str]) -> str:
        name, has_value = found.groups()
        return f"--{flags[name]}{' ' if has_value else ''}" if name in flags else found[0]

    try:
        yield
    except InputError as error:
        raise InputError(re.sub(r"(?<![\w'\"])(\w+)(=?)", reword, str(error))) from error


def read_toml(path: str, known: Sequence[str]) -> dict[str, Any]:
    try:
        content = tomli.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read --config {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    values = {key.replace("_", "-"): value for key, value in content.items()}
    for key in values:
        if key not in known:
            raise InputError(f"{path}: this command has no option {key}{suggestion(key, known)}")
    return values


@dataclass
class Request:
    """What one command was asked to do: its options as given, by flag."""

    command: str
    given: Mapping[str, Any]
    estimator: dict[str, Any]  # those that belong to an estimator

    def settings(self, kind: type[Settings]) -> Settings:
        return kind(**converted(of_settings(kind), self.given))


def converted(options: Sequence[Declared], given: Mapping[str, Any]) -> dict[str, Any]:
    """The given options among these, by name."""
    return {each.name: each.convert(given[each.flag]) for each in options if each.flag in given}
