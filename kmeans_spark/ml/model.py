"""What every fitted model does: label rows, describe its features, save and load."""

from __future__ import annotations

import copy
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.ml import Model
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ..algorithms.columns import UsedColumns
from ..distances import Distance
from ..engine.failures import portable
from ..errors import InputError
from ..model.categories import UNSEEN, codes
from ..model.decoding import Decoder
from ..model.space import Space, to_points
from ..rows import Array, Block, Matrix
from ..text import suggestion
from .data.columns import Features, column, width_of
from .data.labelling import OUTPUTS, Labeller
from .params import InputOptions
from .saving.mllib import to_mllib
from .saving.storage import Storable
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
        """The cluster of one row; None if it is invalid and skipped.

        A mapping, Row or Series is read by name, and a Vector or sequence of numbers by position.
        """
        features = Features.of(self, self._space.levels)
        labeller, named = self._labeller({"prediction": "int"}), _by_name(value)
        if named is not None and features.vector is None:
            return labeller(_named_row(features, named)).field("prediction")[0].as_py()
        if named is not None and features.vector in named:
            value = named[str(features.vector)]
        elif named is not None and set(self.featureNames) <= set(named):
            value = [named[name] for name in self.featureNames]
        elif isinstance(value, Mapping):
            raise InputError(f"The row has no {features.vector!r}.")
        values = np.asarray(value.toArray() if hasattr(value, "toArray") else value, np.float64)
        self._check_width(values.size, "The row")
        labeller = replace(labeller, decoder=self._decoder())
        return labeller(pa.array([values.ravel()])).field("prediction")[0].as_py()

    def unseenCategories(self, dataset: DataFrame) -> dict[str, int]:
        """For each category column with values that training did not have: in how many rows."""
        features, found = Features.of(self, self._space.levels), {}
        for name, levels in zip(features.categorical, features.levels, strict=False):
            texts = dataset.groupBy(column(name).cast("string").alias("text")).count()
            counts = texts.mapInArrow(portable(partial(_unseen, levels)), "count long").collect()
            found[name] = sum(row[0] for row in counts)
        return {name: count for name, count in found.items() if count}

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

    def _decoder(self) -> Decoder:
        """For rows that are already numbers."""
        fill = self._space.mean if self.value(self.handleInvalid) == "impute" else None
        return Decoder(self.numFeatures, fill, self._distance().outside)

    def _labeller(self, outputs: dict[str, str]) -> Labeller:
        distance, features = self._distance(), Features.of(self, self._space.levels)
        return Labeller(
            features,
            features.decoder(self._decoder()),
            self.value(self.handleInvalid) == "error",
            distance.domain,
            partial(_score_rows, self._scorer(frozenset(outputs)), (self._space.scaling, distance)),
            outputs,
        )

    def _transform(self, dataset: DataFrame) -> DataFrame:
        labelled = self._labelled(dataset)
        self._check_frame(dataset)
        return labelled

    def _check_frame(self, dataset: DataFrame) -> None:
        features = Features.of(self, self._space.levels)
        width = features.declared_width(dataset)
        if width is None and features.vector and not dataset.isStreaming:
            width = self._wrong_width(dataset, features.vector)
        if width is not None:
            self._check_width(width, f"Column {features.vector!r}" if features.vector else "A row")

    def _wrong_width(self, dataset: DataFrame, name: str) -> int | None:
        """A width to refuse now, in a short error, if no row has the right one."""
        widths = dataset.select(width_of(dataset, name).alias("width"))
        first = {row[0] for row in widths.head(5)} - {None, -1}  # -1 is null's, without ANSI
        if not first or self.numFeatures in first:
            return None
        return None if widths.where(F.col("width") == self.numFeatures).head() else max(first)

    def _labelled_as(self, params: dict[Any, Any], dataset: DataFrame) -> DataFrame:
        """`_labelled` under the options of an earlier time."""
        that = self.copy()
        that._paramMap = params
        return that._labelled(dataset)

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

    def _widen(self, columns: UsedColumns) -> None:
        """After a fit on some of the columns: give every centre the others, as zeros."""
        self._centres = columns.widened(self._centres)

    def _state(self) -> dict[str, Any]:
        return {"centres": self._centres, "notes": json.dumps(self.notes)} | self._space.state()

    def _restore(self, state: dict[str, Any]) -> None:
        self._centres, self.notes = state["centres"], json.loads(state["notes"])
        self._space = Space.from_state(state)


def _by_name(value: Any) -> Mapping[str, Any] | None:
    """A row whose values have names, as a mapping."""
    if hasattr(value, "__fields__"):
        return value.asDict()
    if hasattr(value, "_asdict"):
        return value._asdict()
    named = hasattr(value, "keys") and any(isinstance(key, str) for key in value.keys())  # noqa: SIM118
    return dict(value) if named else None


def _named_row(features: Features, row: Mapping[str, Any]) -> Any:
    """As `features.expression` would give it."""
    if absent := [name for name in features.numeric + features.categorical if name not in row]:
        raise InputError(
            f"The row has no {absent[0]!r}{suggestion(absent[0], map(str, row)) or '.'}"
        )
    values = [np.nan if pd.isna(row[name]) else float(row[name]) for name in features.numeric]
    parts = [pa.array([values], pa.list_(pa.float64()))]
    for name in features.categorical:
        parts.append(pa.array([None if pd.isna(row[name]) else str(row[name])], pa.string()))
    names = [str(position) for position in range(len(parts))]
    return pa.StructArray.from_arrays(parts, names) if features.categorical else parts[0]


def _unseen(levels: Sequence[str], batches: Iterable[Any]) -> Iterator[Any]:
    for batch in batches:
        counts = batch["count"].to_numpy()[codes(batch["text"], levels) == UNSEEN]
        yield pa.record_batch([[int(counts.sum())]], ["count"])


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
