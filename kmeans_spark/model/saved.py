"""The saved form of every estimator and model: one line of JSON, and arrays in a table.

The line has the fields that `Pipeline` reads, and the table a row for each row of each array.
Reading them runs nothing and imports nothing.
"""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import InputError
from ..rows import Array

FORMAT = 2  # It only adds keys to format 1, whose readers would ignore some, and score wrongly.
PACKAGE = "kmeans_spark"


class Damaged(InputError):
    def __init__(self, *_: object) -> None:
        super().__init__("The saved model is damaged or was edited. Restore it, or fit again.")


@dataclass(frozen=True)
class Saved:
    """A value in `given` or `state` is a JSON value, an array, or another `Saved`."""

    kind: str  # the class's public name
    uid: str
    given: dict[str, Any]  # the options that were set
    defaults: dict[str, Any]
    state: dict[str, Any]  # what was fitted

    def encoded(self) -> tuple[dict[str, Any], list[Array]]:
        """A JSON document, in which {"$array": i} stands for the i-th of the arrays."""
        arrays: list[Array] = []

        def plain(value: Any) -> Any:
            if isinstance(value, Saved):
                return {"$stage": describe(value)}
            if isinstance(value, np.ndarray):
                arrays.append(np.ascontiguousarray(value, np.float64))
                return {"$array": len(arrays) - 1, "shape": value.shape, "dtype": value.dtype.name}
            return value

        def describe(item: Saved) -> dict[str, Any]:
            return {
                "class": item.kind,
                "uid": item.uid,
                "paramMap": {name: plain(value) for name, value in item.given.items()},
                "defaultParamMap": item.defaults,
                "state": {name: plain(value) for name, value in item.state.items()},
            }

        return json.loads(json.dumps(describe(self))), arrays

    def written(self, spark_version: str) -> tuple[str, Any]:
        """The line and the Arrow table."""
        (document, arrays), now = self.encoded(), int(time.time() * 1000)
        document |= {"formatVersion": FORMAT, "timestamp": now, "sparkVersion": spark_version}
        return json.dumps(document | {"checksum": digest(document, arrays)}), _table(arrays)

    @staticmethod
    def read(line: str, table: Callable[[], Any]) -> Saved:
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
            raise Damaged
        return _decoded(document, arrays)


def _decoded(document: dict[str, Any], arrays: dict[int, Array]) -> Saved:
    def live(value: Any) -> Any:
        if isinstance(value, dict) and "$stage" in value:
            return _decoded(value["$stage"], arrays)
        if isinstance(value, dict) and "$array" in value:
            flat = arrays.get(value["$array"], np.empty(0))
            return flat.reshape(value["shape"]).astype(value["dtype"])
        return value

    given, state = ({k: live(v) for k, v in document[key].items()} for key in ("paramMap", "state"))
    return Saved(document["class"], document["uid"], given, document["defaultParamMap"], state)


def digest(document: dict[str, Any], arrays: Iterable[Array]) -> str:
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
