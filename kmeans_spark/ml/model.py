"""What every fitted model does: label rows, describe its features, save and load."""

from __future__ import annotations

import copy
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.ml import Model
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ..distances import Distance
from ..engine.decode import Decoder
from ..errors import InputError
from ..rows import Array, Block, Matrix
from .features import Features, column
from .labelling import OUTPUTS, Labeller
from .mllib import to_mllib
from .params import InputOptions
from .space import Space, to_points
from .storage import Storable
from .summary import Summary

Score = Callable[[Matrix], dict[str, Array]]


@dataclass(frozen=True)
class Output:
    """A column that `transform` can add."""

    name: str | None  # None or empty if it was not asked for
    type: str  # Spark's name for it


class ClusterModel(Model, InputOptions, Storable):
    """A subclass adds columns with `_outputs` and `_scorer`, and saved parts with `_state`."""

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        self._centres: Array = np.empty((0, 0))  # where distances are measured, after scaling
        self._space = Space([], np.empty(0), np.empty(0))
        self._summary: Summary | None = None
        self.notes: dict[str, Any] = {}  # any JSON values, saved with the model

    def __repr__(self) -> str:
        size = f"k={self.numClusters}, numFeatures={self.numFeatures}"
        return f"{type(self).__name__}: uid={self.uid}, {size}"

    @property
    def numClusters(self) -> int:
        return len(self._centres)

    def clusterCenters(self) -> list[Array]:
        """The centres, in the input's units."""
        return list(self._space.scaling.invert(self._centres.copy()))

    @property
    def numFeatures(self) -> int:
        return len(self._space.names)

    @property
    def featureNames(self) -> list[str]:
        return list(self._space.names)

    @property
    def featureMeans(self) -> Array:
        """Of the training rows, in the input's units."""
        return self._space.mean.copy()

    @property
    def featureStds(self) -> Array:
        return self._space.std.copy()

    @property
    def hasSummary(self) -> bool:
        return self._summary is not None

    @property
    def summary(self) -> Summary:
        """The result of the fit. As in MLlib, it is not saved with the model."""
        if self._summary is None:
            raise RuntimeError(f"No training summary available for this {type(self).__name__}")
        return self._summary

    def predict(self, value: Any) -> int | None:
        """The cluster of one Vector or sequence of numbers; None if it is invalid and skipped."""
        values = np.asarray(value.toArray() if hasattr(value, "toArray") else value, np.float64)
        self._check_width(values.size, "The row")
        labeller = self._labeller({"prediction": "int"})
        return labeller(pa.array([values.ravel()])).field("prediction")[0].as_py()

    def toMLlib(self, path: str | None = None) -> Any:
        """MLlib's `KMeansModel` with these centres, saved at `path` if given (as Connect needs)."""
        return to_mllib(self, path)

    def _outputs(self) -> dict[str, Output]:
        """The columns, by the key under which the scorer returns them."""
        return {
            "prediction": Output(self.value(self.predictionCol), "int"),
            "distance": Output(self.value(self.distanceCol), "double"),
        }

    def _scorer(self, wanted: frozenset[str]) -> Score:
        """A picklable function from points (scaled and prepared rows) to the wanted outputs."""
        return partial(score_nearest, self._distance(), self._centres, "distance" in wanted)

    def _labeller(self, outputs: dict[str, str]) -> Labeller:
        distance, policy = self._distance(), self.value(self.handleInvalid)
        fill = self._space.mean if policy == "impute" else None
        shared = (self._space.scaling, distance)
        return Labeller(
            Features.of(self, self._space.levels),
            Decoder(self.numFeatures, fill, distance.outside),
            policy == "error",
            distance.domain,
            partial(_score_rows, self._scorer(frozenset(outputs)), shared),
            outputs,
        )

    def _transform(self, dataset: DataFrame) -> DataFrame:
        features = Features.of(self, self._space.levels)
        labelled, width = self._labelled(dataset), features.declared_width(dataset)
        if width is None and features.vector and not dataset.isStreaming:
            # A few rows show a wrong width now, as a short error, rather than later in a task.
            head = dataset.select(column(features.vector)).head(5)
            widths = {len(row[0]) for row in head if row[0] is not None}
            width = None if self.numFeatures in widths else max(widths, default=None)
        if width is not None:
            self._check_width(width, f"Column {features.vector!r}" if features.vector else "A row")
        return labelled

    def _labelled(self, dataset: DataFrame) -> DataFrame:
        outputs = {key: output for key, output in self._outputs().items() if output.name}
        taken = [name.lower() for name in dataset.columns]
        for output in outputs.values():
            if str(output.name).lower() in taken:
                raise InputError(
                    f"Column {output.name!r} already exists: name the output otherwise."
                )
            taken.append(str(output.name).lower())
        if not outputs:
            return dataset
        labeller = self._labeller({key: output.type for key, output in outputs.items()})
        added = {str(output.name): F.col(OUTPUTS)[key] for key, output in outputs.items()}
        return labeller.applied(dataset).withColumns(added).drop(OUTPUTS)

    def _check_width(self, width: int, what: str) -> None:
        if width != self.numFeatures:
            raise InputError(
                f"{what} has {width:,} values, but the model has {self.numFeatures:,}."
            )

    def copy(self, extra: Any = None) -> Any:
        that = super().copy(extra)
        that.notes = copy.deepcopy(self.notes)
        return that

    def _state(self) -> dict[str, Any]:
        return {"centres": self._centres, "notes": json.dumps(self.notes)} | self._space.state()

    def _restore(self, state: dict[str, Any]) -> None:
        self._centres, self.notes = state["centres"], json.loads(state["notes"])
        self._space = Space.from_state(state)


def _score_rows(score: Score, shared: Any, rows: Matrix) -> dict[str, Array]:
    return score(to_points(rows, shared))


def score_nearest(
    distance: Distance, centres: Array, measured: bool, points: Matrix
) -> dict[str, Array]:
    block = Block.of(points)
    found = {"prediction": distance.assign(block, centres, {})}
    if measured:
        found["distance"] = distance.distances(distance.costs(block, centres, found["prediction"]))
    return found
