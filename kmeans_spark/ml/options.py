"""Options, declared once: Params, constructor arguments, accessors and flags all come from them."""

from __future__ import annotations

import inspect
import math
import numbers
import re
from collections.abc import Callable, Iterable
from operator import ge, gt, le, lt
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pyspark.ml.param import Param, Params
from typing_extensions import Self, dataclass_transform

from ..errors import InputError
from ..text import suggestion

T = TypeVar("T")
_HOLDS = {"at least": ge, "above": gt, "at most": le, "below": lt}


class Option(Param[T], Generic[T]):
    """A Param with a default and a check. `kind` is int, float, bool, str, list or object."""

    def __init__(
        self,
        default: Any,
        doc: str,
        kind: type,
        choices: Iterable[str],
        limits: dict[str, float],
        convert: Callable[[Any], Any] | None,
    ) -> None:
        super().__init__(Params._dummy(), "", doc, self._checked)
        self.default, self.kind, self.choices = default, kind, tuple(choices)
        self._limits, self._convert = limits, convert

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    if TYPE_CHECKING:  # Tells type checkers that the constructor takes the value, not the Param.

        def __get__(self, instance: object, owner: type) -> Self: ...

        def __set__(self, instance: object, value: T) -> None: ...

    @property
    def flag(self) -> str:
        """The name on the command line and in config files."""
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "-", self.name).lower()

    def _checked(self, value: Any) -> Any:
        if self._convert:
            return self._convert(value)
        value = value.item() if getattr(value, "shape", None) == () else value
        if self.kind is list:
            if not isinstance(value, str) and isinstance(value, Iterable):
                names = list(value)
                if all(isinstance(name, str) for name in names):
                    return [str(name) for name in names]
            raise self._refusal("a list of names", value)
        if self.kind in (int, float):
            return self._number(value)
        if self.choices and value not in self.choices:
            raise self._refusal("one of " + ", ".join(self.choices), value)
        if not isinstance(value, self.kind):
            raise self._refusal("true or false" if self.kind is bool else "text", value)
        return value

    def _number(self, value: Any) -> Any:
        real = isinstance(value, numbers.Real) and not isinstance(value, bool) and value == value
        fits = real and (self.kind is float or (math.isfinite(value) and value == int(value)))
        if fits and all(_HOLDS[word](value, limit) for word, limit in self._limits.items()):
            return self.kind(value)
        limits = " and ".join(f"{word} {limit:,}" for word, limit in self._limits.items())
        noun = "a whole number" if self.kind is int else "a number"
        raise self._refusal(f"{noun}, {limits}" if limits else noun, value)

    def _refusal(self, expected: str, value: Any) -> InputError:
        return InputError(f"{self.name} must be {expected}; got {value!r}.")


def option(
    *,
    default: Any,
    doc: str,
    kind: type | None = None,
    choices: Iterable[str] = (),
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
    convert: Callable[[Any], Any] | None = None,
) -> Any:
    """Declare an option. A default of None leaves it unset, and needs a `kind`."""
    given = zip(_HOLDS, (at_least, above, at_most, below), strict=True)
    limits = {word: limit for word, limit in given if limit is not None}
    return Option(default, doc, kind or type(default), choices, limits, convert)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(option,))
class Configurable(Params):
    """Gives each declared option a keyword argument, a getter and a setter."""

    def __init__(self, **values: Any) -> None:
        super().__init__()
        declared = self.options().items()
        self._setDefault(**{name: o.default for name, o in declared if o.default is not None})
        self.setParams(**values)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        arguments = []
        for name, declared in cls.options().items():
            for prefix, accessor in zip(("get", "set"), _accessors(declared), strict=True):
                accessor.__name__ = prefix + name[0].upper() + name[1:]
                if not hasattr(cls, accessor.__name__):
                    setattr(cls, accessor.__name__, accessor)
            keyword = inspect.Parameter.KEYWORD_ONLY
            arguments.append(inspect.Parameter(name, keyword, default=declared.default))
        cls.__signature__ = inspect.Signature(arguments)  # type: ignore[attr-defined]

    if TYPE_CHECKING:  # The accessors.

        def __getattr__(self, name: str) -> Callable[..., Any]: ...

    @classmethod
    def options(cls) -> dict[str, Option[Any]]:
        found = {name: value for base in cls.__mro__[::-1] for name, value in vars(base).items()}
        return {name: value for name, value in found.items() if isinstance(value, Option)}

    def setParams(self, **values: Any) -> Self:
        """Set options by name. None restores the default."""
        for name, value in values.items():
            if not self.hasParam(name):
                hint = suggestion(name, self.options())
                raise InputError(f"{type(self).__name__} has no parameter {name!r}{hint or '.'}")
            if value is None:
                self.clear(self.getParam(name))
            else:
                self._set(**{name: value})
        return self

    def value(self, declared: Option[T]) -> T:
        """The option's value, or None if it is unset and has no default."""
        name = declared.name
        return self.getOrDefault(name) if self.isDefined(name) else None  # type: ignore[return-value]


def _accessors(declared: Option[Any]) -> tuple[Any, Any]:
    def getter(self: Configurable) -> Any:
        return self.value(declared)

    def setter(self: Configurable, value: Any) -> Configurable:
        return self.setParams(**{declared.name: value})

    getter.__doc__ = setter.__doc__ = declared.doc
    return getter, setter
