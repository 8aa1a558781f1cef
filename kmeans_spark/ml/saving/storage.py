"""The saved form of every estimator and model: one line of JSON, and arrays in Parquet.

`metadata/` has the fields that `Pipeline` reads. `data/` has a row for each row of each array.
Loading builds only this package's classes and their subclasses, and runs nothing from the files.
"""

from __future__ import annotations

import hashlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from typing_extensions import Self

from ...errors import InputError
from ...rows import Array
from ..options import Configurable
from . import modelfiles

FORMAT = 1
PACKAGE = "kmeans_spark"
S = TypeVar("S", bound="Storable")
# Users' subclasses, which can be loaded once their own code has imported them.
_DEFINED: dict[str, type[Storable]] = {}


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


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


class Storable(Configurable, MLWritable, MLReadable[Any]):
    """Saves its options and its `_state`: JSON values, float64 arrays and other Storables."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Saved Pipelines and CrossValidators record a class's module, so pin it to the public one.
        if cls.__module__.startswith(PACKAGE) and cls.__name__ in sys.modules[PACKAGE].__all__:
            cls.__module__ = PACKAGE
        _DEFINED[_name(cls)] = cls

    def _state(self) -> dict[str, Any]:
        return {}

    def _restore(self, state: dict[str, Any]) -> None:
        """Take back what `_state` gave."""

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> _Reader[Self]:
        return _Reader(cls)

    @classmethod
    def load(cls, path: str) -> Self:
        return cls.read().load(path)


def encode(stage: Storable) -> tuple[dict[str, Any], list[Array]]:
    """A JSON document, in which {"$array": i} stands for the i-th of the arrays."""
    arrays: list[Array] = []

    def plain(value: Any) -> Any:
        if isinstance(value, Storable):
            return {"$stage": describe(value)}
        if isinstance(value, np.ndarray):
            arrays.append(np.ascontiguousarray(value, np.float64))
            return {"$array": len(arrays) - 1, "shape": value.shape, "dtype": value.dtype.name}
        return value

    def describe(item: Storable) -> dict[str, Any]:
        return {
            "class": _name(type(item)),
            "uid": item.uid,
            "paramMap": {p.name: plain(value) for p, value in item._paramMap.items()},
            "defaultParamMap": {p.name: value for p, value in item._defaultParamMap.items()},
            "state": {name: plain(value) for name, value in item._state().items()},
        }

    return json.loads(json.dumps(describe(stage))), arrays


def _decode(document: dict[str, Any], arrays: dict[int, Array]) -> Storable:
    def live(value: Any) -> Any:
        if isinstance(value, dict) and "$stage" in value:
            return _decode(value["$stage"], arrays)
        if isinstance(value, dict) and "$array" in value:
            flat = arrays.get(value["$array"], np.empty(0))
            return flat.reshape(value["shape"]).astype(value["dtype"])
        return value

    stage = _named(document["class"])()._resetUid(document["uid"])
    stage._setDefault(**document["defaultParamMap"])
    stage.setParams(**{name: live(value) for name, value in document["paramMap"].items()})
    stage._restore({name: live(value) for name, value in document["state"].items()})
    return stage


def digest(document: dict[str, Any], arrays: Any) -> str:
    checksum = hashlib.sha256(json.dumps(document, sort_keys=True).encode())
    for array in arrays:
        checksum.update(array.astype("<f8").tobytes())
    return checksum.hexdigest()


def _table(arrays: list[Array]) -> Any:
    lines = [
        (number, row, values)
        for number, array in enumerate(arrays)
        if array.size
        for row, values in enumerate(array.reshape(-1, array.shape[-1]))
    ]
    schema = pa.schema({"array": pa.int32(), "row": pa.int32(), "values": pa.list_(pa.float64())})
    return pa.table([[line[i] for line in lines] for i in range(3)], schema=schema)


def _arrays(table: Any) -> dict[int, Array]:
    table = table.sort_by([("array", "ascending"), ("row", "ascending")])
    numbers = table["array"].to_numpy()
    return {
        int(number): table["values"].filter(numbers == number).combine_chunks().flatten().to_numpy()
        for number in np.unique(numbers)
    }


def _interpret(line: str, table: Callable[[], Any]) -> Storable:
    document = json.loads(line)
    if "formatVersion" not in document:
        raise InputError(f"This is a saved {document['class']}, not a {PACKAGE} model.")
    if document["formatVersion"] > FORMAT:
        raise InputError(
            f"The model has format {document['formatVersion']}, and this release reads up "
            f"to {FORMAT}. Upgrade {PACKAGE}."
        )
    arrays = _arrays(table())
    if document.pop("checksum") != digest(document, arrays.values()):
        raise modelfiles.Damaged
    return _decode(document, arrays)


class _Writer(MLWriter):
    def __init__(self, stage: Storable) -> None:
        super().__init__()
        self._stage = stage

    def save(self, path: str) -> None:
        document, arrays = encode(self._stage)
        document |= {
            "formatVersion": FORMAT,
            "timestamp": int(time.time() * 1000),
            "sparkVersion": self.sparkSession.version,
        }
        line = json.dumps(document | {"checksum": digest(document, arrays)})
        spark, table = self.sparkSession, _table(arrays)
        modelfiles.write(spark, str(path), line, table, self.shouldOverwrite, _interpret)


class _Reader(MLReader[S], Generic[S]):
    def __init__(self, kind: type[S]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> S:
        stage = modelfiles.read(self.sparkSession, str(path), _interpret)
        if not isinstance(stage, self._kind):
            raise InputError(
                f"This is a saved {type(stage).__name__}, not a {self._kind.__name__}."
            )
        return stage
