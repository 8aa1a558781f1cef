"""Estimators and models to and from their saved form, as `pyspark.ml` reads and writes stages."""

from __future__ import annotations

import sys
from typing import Any, Generic, TypeVar

import pyspark
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from typing_extensions import Self

from ...errors import InputError
from ...model import files
from ...model.saved import PACKAGE, Saved
from ..options import Configurable
from .places import folder_at, without_spark

S = TypeVar("S", bound="Storable")
# By public name. Users' subclasses can be loaded once their own code has imported them.
_DEFINED: dict[str, type[Storable]] = {}


class Storable(Configurable, MLWritable, MLReadable[Any]):
    """Saves its options and its `_state`."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Saved Pipelines and CrossValidators record a class's module, so pin it to the public one.
        if cls.__module__.startswith(PACKAGE) and cls.__name__ in sys.modules[PACKAGE].__all__:
            cls.__module__ = PACKAGE
        _DEFINED[f"{cls.__module__}.{cls.__name__}"] = cls

    def _state(self) -> dict[str, Any]:
        return {}

    def _restore(self, state: dict[str, Any]) -> None:
        """Take back what `_state` gave."""

    def saved(self) -> Saved:
        given = {k: v.saved() if isinstance(v, Storable) else v for k, v in self.given().items()}
        defaults = {param.name: value for param, value in self._defaultParamMap.items()}
        kind = f"{type(self).__module__}.{type(self).__name__}"
        return Saved(kind, self.uid, given, defaults, self._state())

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> _Reader[Self]:
        return _Reader(cls)

    @classmethod
    def load(cls, path: str) -> Self:
        return cls.read().load(path)


def _restored(saved: Saved) -> Storable:
    stage = _named(saved.kind)()._resetUid(saved.uid)._setDefault(**saved.defaults)
    given = saved.given.items()
    stage.setParams(**{name: _restored(v) if isinstance(v, Saved) else v for name, v in given})
    stage._restore(saved.state)
    return stage


def _named(name: str) -> type[Storable]:
    package, short = sys.modules[PACKAGE], name.removeprefix(PACKAGE + ".")
    kinds = [getattr(package, short) if short in package.__all__ else _DEFINED.get(name)]
    # Format 1 also has subclasses under this package's name.
    kinds += [kind for kind in _DEFINED.values() if kind.__name__ == short]
    for kind in kinds:
        if isinstance(kind, type) and issubclass(kind, Storable):
            return kind
    raise InputError(
        f"{name!r} is not a kind of model that this release knows. If it is a subclass of yours, "
        "import it first."
    )


class _Writer(MLWriter):
    def __init__(self, stage: Storable) -> None:
        super().__init__()
        self._stage = stage

    def save(self, path: str) -> None:
        local = without_spark(str(path))
        version = pyspark.__version__ if local else self.sparkSession.version
        line, table = self._stage.saved().written(version)
        folder = local or folder_at(self.sparkSession, str(path))
        files.write(folder, line, table, self.shouldOverwrite)


class _Reader(MLReader[S], Generic[S]):
    def __init__(self, kind: type[S]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> S:
        folder = without_spark(str(path)) or folder_at(self.sparkSession, str(path))
        stage = files.read(folder, _restored)
        if not isinstance(stage, self._kind):
            raise InputError(
                f"This is a saved {type(stage).__name__}, not a {self._kind.__name__}."
            )
        return stage
