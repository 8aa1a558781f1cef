"""An option, declared once: Params, flags, TOML keys and the reference page all come from it."""

from __future__ import annotations

import copy
import dataclasses
import math
import numbers
import re
from collections.abc import Callable, Iterable
from operator import ge, gt, le, lt
from typing import Any, Generic, TypedDict, TypeVar

from typing_extensions import Self, Unpack

from .errors import InputError
from .text import listing, suggestion

T = TypeVar("T")
_HOLDS = {"at_least": ge, "above": gt, "at_most": le, "below": lt}
_SHORTER = {"distanceMeasure": "distance"}  # as flags


class Rules(TypedDict, total=False):
    at_least: float
    above: float
    at_most: float
    below: float
    convert: Callable[[Any], Any]  # checks a value, in place of the kind and the limits


SHARE: Rules = {"at_least": 0, "at_most": 1}


class Option(Generic[T]):
    """A default and a check. `kind` is int, float, bool, str, list or tuple, dict or object.

    A default of None leaves the option unset; its kind is then text unless another is given.
    """

    name: str

    def __init__(
        self,
        default: Any,
        doc: str,
        kind: type | None = None,
        choices: Iterable[str] = (),
        **rules: Unpack[Rules],
    ) -> None:
        self.default, self.doc, self.choices, self.rules = default, doc, tuple(choices), rules
        self.kind = kind or (str if default is None else type(default))

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @property
    def flag(self) -> str:
        """The name on the command line, without its dashes, and in config files."""
        return re.sub(r"_|(?<=[a-z])(?=[A-Z])", "-", _SHORTER.get(self.name, self.name)).lower()

    def but(self, **changes: Any) -> Self:
        that = copy.copy(self)
        vars(that).update(changes)
        return that

    def checked(self, value: Any) -> Any:
        """The value as the option's kind."""
        if "convert" in self.rules:
            return self.rules["convert"](value)
        value = value.item() if getattr(value, "shape", None) == () else value
        if self.kind in (list, tuple):
            if not isinstance(value, str) and isinstance(value, Iterable):
                names = list(value)
                if all(isinstance(name, str) for name in names):
                    return self.kind(map(str, names))
            raise self._refusal("a list of names", value)
        if self.kind in (int, float):
            return self._number(value)
        if self.choices and value not in self.choices:
            known = listing([repr(choice) for choice in self.choices], 30)
            raise self._refusal(f"one of {known}", value, suggestion(str(value), self.choices))
        if not isinstance(value, self.kind):
            raise self._refusal("true or false" if self.kind is bool else "text", value)
        return value

    def _number(self, value: Any) -> Any:
        limits: dict[str, Any] = {word: x for word, x in self.rules.items() if word in _HOLDS}
        real = isinstance(value, numbers.Real) and not isinstance(value, bool) and value == value
        fits = real and (self.kind is float or (math.isfinite(value) and value == int(value)))
        if fits and all(_HOLDS[word](value, limit) for word, limit in limits.items()):
            return self.kind(value)
        told = " and ".join(f"{word.replace('_', ' ')} {limit:,}" for word, limit in limits.items())
        noun = "a whole number" if self.kind is int else "a number"
        if limits == SHARE:
            noun, told = "a share from 0 to 1", "such as 0.25"
        raise self._refusal(f"{noun}, {told}" if told else noun, value)

    def _refusal(self, expected: str, value: Any, hint: str = "") -> InputError:
        return InputError(f"{self.name} must be {expected}; got {value!r}{hint or '.'}")


def setting(
    default: Any,
    doc: str,
    kind: type | None = None,
    choices: Iterable[str] = (),
    **rules: Unpack[Rules],
) -> Any:
    """Declare an option as the field of a dataclass: a distance's parameter, or a command's."""
    declared: Option[Any] = Option(default, doc, kind, choices, **rules)
    return dataclasses.field(default=default, metadata={Option: declared})


def settings_of(kind: Any) -> list[Option[Any]]:
    """The options that a dataclass declares."""
    fields = [each for each in dataclasses.fields(kind) if Option in each.metadata]
    return [each.metadata[Option].but(name=each.name) for each in fields]
