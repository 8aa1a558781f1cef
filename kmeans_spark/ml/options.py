"""Declared options as `pyspark.ml` Params, with a keyword argument, a getter and a setter each."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from pyspark.ml.param import Param, Params
from typing_extensions import Self, Unpack, dataclass_transform

from .. import options as declared
from ..errors import InputError
from ..text import suggestion

T = TypeVar("T")


class Option(declared.Option[T], Param[T]):
    def __init__(self, plain: declared.Option[T]) -> None:
        Param.__init__(self, Params._dummy(), "", plain.doc, self.checked)
        vars(self).update(vars(plain))

    if TYPE_CHECKING:  # Tells type checkers that the constructor takes the value, not the Param.

        def __get__(self, instance: object, owner: type) -> Self: ...

        def __set__(self, instance: object, value: T) -> None: ...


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


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(option,))
class Configurable(Params):
    """Gives each declared option a keyword argument, a getter and a setter."""

    def __init__(self, **values: Any) -> None:
        super().__init__()
        options = self.options().items()
        self._setDefault(**{name: o.default for name, o in options if o.default is not None})
        self.setParams(**values)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        arguments = []
        for name, each in cls.options().items():
            for prefix, accessor in zip(("get", "set"), _accessors(each), strict=True):
                accessor.__name__ = prefix + name[0].upper() + name[1:]
                if not hasattr(cls, accessor.__name__):
                    setattr(cls, accessor.__name__, accessor)
            keyword = inspect.Parameter.KEYWORD_ONLY
            arguments.append(inspect.Parameter(name, keyword, default=each.default))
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


def _accessors(each: Option[Any]) -> tuple[Any, Any]:
    def getter(self: Configurable) -> Any:
        return self.value(each)

    def setter(self: Configurable, value: Any) -> Configurable:
        return self.setParams(**{each.name: value})

    getter.__doc__ = setter.__doc__ = each.doc
    return getter, setter
