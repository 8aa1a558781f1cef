"""Declared options as `pyspark.ml` Params, with a keyword argument, a getter and a setter each."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from typing import Any, ClassVar, TypeVar

from pyspark.ml.param import Param, Params
from typing_extensions import Self, Unpack

from .. import options as declared
from ..errors import InputError
from ..manual import manual, most_used_first
from ..text import suggestion

T = TypeVar("T")
# Names that are too unlike ours to be suggested by their spelling.
_SCIKIT_LEARN = {
    "n_clusters": "k",
    "n_components": "k",
    "random_state": "seed",
    "init": "initMode",
    "metric": "distanceMeasure",
    "sample_weight": "weightCol",
}


class Option(declared.Option[T], Param[T]):
    def __init__(self, plain: declared.Option[T]) -> None:
        Param.__init__(self, Params._dummy(), "", plain.doc, self.checked)
        vars(self).update(vars(plain))


def option(
    *,
    default: Any,
    doc: str,
    kind: type | None = None,
    choices: Iterable[str] = (),
    **rules: Unpack[declared.Rules],
) -> Any:
    """Declare an option of an estimator or a model."""
    return Option(declared.Option(default, doc, kind, choices, **rules))


class Configurable(Params):
    """Gives each declared option a keyword argument, a getter and a setter."""

    example: ClassVar[str] = ""  # for `help`, with {name} for the class's

    def __init__(self, **values: Any) -> None:
        super().__init__()
        options = self.options().items()
        self._setDefault(**{name: o.default for name, o in options if o.default is not None})
        self.setParams(**values)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        arguments = []
        for each in most_used_first(cls.options().values()):
            for name, accessor in zip(accessor_names(each.name), _accessors(each), strict=True):
                accessor.__name__ = name
                if not hasattr(cls, name):
                    setattr(cls, name, accessor)
            keyword = inspect.Parameter.KEYWORD_ONLY
            arguments.append(inspect.Parameter(each.name, keyword, default=each.default))
        cls.__signature__ = inspect.Signature(arguments)  # type: ignore[attr-defined]
        if cls.example and cls.__doc__:
            example = cls.example.format(name=cls.__name__)
            cls.__doc__ = manual(cls.__doc__, example, cls.options().values())

    @classmethod
    def options(cls) -> dict[str, Option[Any]]:
        found = {name: value for base in cls.__mro__[::-1] for name, value in vars(base).items()}
        return {name: value for name, value in found.items() if isinstance(value, Option)}

    def setParams(self, **values: Any) -> Self:
        """Set options by name. None restores the default."""
        for name, value in values.items():
            if not self.hasParam(name):
                hint = suggestion(_SCIKIT_LEARN.get(name, name), self.options())
                raise InputError(f"{type(self).__name__} has no parameter {name!r}{hint or '.'}")
            if value is None:
                self.clear(self.getParam(name))
            else:
                self._set(**{name: value})
        return self

    def given(self) -> dict[str, Any]:
        """The options that were set, by name."""
        return {param.name: value for param, value in self._paramMap.items()}

    def values(self) -> dict[str, Any]:
        """Every option that has a value, by name."""
        return {p.name: value for p, value in (self._defaultParamMap | self._paramMap).items()}

    def value(self, each: Option[T]) -> T:
        """The option's value, or None if it is unset and has no default."""
        name = each.name
        return self.getOrDefault(name) if self.isDefined(name) else None  # type: ignore[return-value]


def accessor_names(name: str) -> tuple[str, str]:
    capitalised = name[0].upper() + name[1:]
    return f"get{capitalised}", f"set{capitalised}"


def _accessors(each: Option[Any]) -> tuple[Any, Any]:
    def getter(self: Configurable) -> Any:
        return self.value(each)

    def setter(self: Configurable, value: Any) -> Configurable:
        return self.setParams(**{each.name: value})

    getter.__doc__ = setter.__doc__ = each.doc
    return getter, setter
