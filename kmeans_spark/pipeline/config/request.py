"""Options from flags and from a TOML file, read by their declarations."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import tomli

from kmeans_spark.errors import InputError
from kmeans_spark.options import Option, settings_of
from kmeans_spark.text import suggestion

if TYPE_CHECKING:  # `--help` imports no Spark.
    from kmeans_spark.ml.options import Configurable

Settings = TypeVar("Settings")
Stage = TypeVar("Stage", bound="Configurable")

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
JOB_DEFAULTS: dict[str, Any] = {"handleInvalid": "skip", "scaling": "auto"}
_CHOOSING = " Without it, or with a range (2..20) or a list (2,4,8), it is chosen."


def placeholder(option: Option[Any]) -> str:
    kinds = {int: "N", float: "X", tuple: "A,B", list: "A,B", dict: "KEY=VALUE"}
    return kinds.get(option.kind, "TEXT")


def parsed(option: Option[Any], value: Any) -> Any:
    """The checked value of a flag (text) or of a TOML key."""
    convert, wanted = _KINDS[option.kind]
    if option.name == "columnWeights":
        convert, wanted = _factors, "NAME=NUMBER, such as spend=2,age=0.5"
    try:
        value = convert(value)
    except (TypeError, ValueError):
        shown = "" if option.kind is dict else f", not {value!r}"  # a property may be a secret
        raise InputError(f"--{option.flag} takes {wanted}{shown}") from None
    return option.but(name=f"--{option.flag}").checked(value)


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


def _factors(value: Any) -> dict[str, float]:
    pairs = value.items() if isinstance(value, dict) else (w.rsplit("=", 1) for w in _words(value))
    return {name.strip(): _from_text_or(float, int)(factor) for name, factor in pairs}


_KINDS: dict[type, tuple[Callable[[Any], Any], str]] = {
    str: (_from_text_or(str, int), "text"),
    int: (_from_text_or(int), "a whole number"),
    float: (_from_text_or(float, int), "a number"),
    bool: (_switch, "true or false"),
    tuple: (_words, "a list"),
    list: (_words, "a list"),
    dict: (_properties, "KEY=VALUE"),
}


def of_estimator(kind: type[Configurable]) -> list[Option[Any]]:
    """Its options as a command offers them."""
    from kmeans_spark.ml.base import Sweepable
    from kmeans_spark.ml.registry import ESTIMATORS

    chooses = kind in ESTIMATORS.values() and issubclass(kind, Sweepable)  # only `train` does
    return [
        option.but(
            default=None
            if chooses and name == "k"
            else job_defaults(kind).get(name, option.default),
            doc=option.doc + _CHOOSING * (chooses and name == "k"),
        )
        for name, option in kind.options().items()
        if name not in SET_BY_THE_JOB
    ]


def job_defaults(kind: type[Configurable]) -> dict[str, Any]:
    """Those of JOB_DEFAULTS that this estimator can take."""
    options = kind.options()
    return {name: value for name, value in JOB_DEFAULTS.items() if value in options[name].choices}


def built(kind: type[Stage], given: Mapping[str, Any]) -> Stage:
    """An estimator of that class, from its options as given, by flag."""
    return kind(**job_defaults(kind) | converted(of_estimator(kind), given))


@contextmanager
def worded_as_flags(kind: type[Configurable]) -> Iterator[None]:
    """Let the library's complaints name the flags that a user of the command has."""
    flags = {each.name: each.flag for each in of_estimator(kind) if not each.name.islower()}

    def reword(found: re.Match[str]) -> str:
        name, has_value = found.groups()
        return f"--{flags[name]}{' ' if has_value else ''}" if name in flags else found[0]

    try:
        yield
    except InputError as error:
        raise InputError(re.sub(r"(?<![\w'\"])(\w+)(=?)", reword, str(error))) from error


def with_flags(message: str) -> str:
    """A message of the library's, with any advice on scaling as a flag."""
    return re.sub(r'\bscaling="(\w+)"', r"--scaling \1", message)


def read_toml(path: str, known: Sequence[str], read: Callable[[str], bytes]) -> dict[str, Any]:
    try:
        content = tomli.loads(read(path).decode("utf-8-sig"))
    except InputError:
        raise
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
        return kind(**converted(settings_of(kind), self.given))


def converted(options: Sequence[Option[Any]], given: Mapping[str, Any]) -> dict[str, Any]:
    """The given options among these, by name."""
    return {each.name: parsed(each, given[each.flag]) for each in options if each.flag in given}
