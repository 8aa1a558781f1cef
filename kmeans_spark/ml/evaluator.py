"""`ClusteringEvaluator`: MLlib's, with more measures, for the predictions of any model."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pyspark.ml.evaluation import Evaluator
from pyspark.ml.linalg import SparseVector
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..algorithms.metrics.agreement import adjusted_rand, normalised_information
from ..algorithms.metrics.labelled import Labelled, Reader
from ..algorithms.metrics.variance import Undefined
from ..errors import InputError
from ..model.decoding import LARGEST
from ..model.features import Features
from ..model.local.table import Table, has_names, is_matrix, table_of
from ..rows import Array, Block, RowInfo
from . import hints
from .data.columns import column, field, number_type
from .data.labelling import check_width
from .data.source import spark_frame, with_default_features
from .data.training import training
from .model import ClusterModel
from .options import Option, option
from .params import DistanceOptions, InputOptions
from .saving.storage import Storable

_GEOMETRIC: dict[str, Callable[[Labelled, ClusteringEvaluator], float]] = {
    "silhouette": lambda rows, _: rows.silhouette(),
    "classicalSilhouette": lambda rows, how: rows.classical_silhouette(
        how.getSampleSize(), how.getSeed(), squared=how.getDistanceMeasure() == "cosine"
    ),
    "sse": lambda rows, _: rows.partition.sse,
    "r2": lambda rows, _: rows.partition.r2(),
    "calinskiHarabasz": lambda rows, _: rows.partition.calinski_harabasz(),
    "daviesBouldin": lambda rows, _: rows.davies_bouldin(),
    "bic": lambda rows, _: rows.partition.bic(),
    "ccc": lambda rows, _: rows.partition.ccc(rows.rows.aggregate(_describe, rows.read).variance),
}
_AGREEMENTS = {"ari": adjusted_rand, "nmi": normalised_information}
_SMALLER_IS_BETTER = ("sse", "daviesBouldin", "bic")
_MAX_CELLS = 1_000_000


@dataclass(frozen=True)
class Metrics:
    """Every measure by name. One that has no value is None, and `undefined` says why."""

    values: dict[str, float | None]
    undefined: dict[str, str]
    k: int
    rows: int

    def __getitem__(self, name: str) -> float | None:
        return self.values[name]


class ClusteringEvaluator(hints.ClusteringEvaluator, Evaluator, Storable):
    """Judges the clusters in a prediction column. Rows whose prediction is null are left out."""

    example = """
        {name}(featuresCols=["age", "spend"]).evaluate(model.transform(df))
    """

    metricName: Option[str] = option(
        default="silhouette", choices=(*_GEOMETRIC, *_AGREEMENTS), doc="What `evaluate` returns."
    )
    distanceMeasure: Option[str] = option(
        default="squaredEuclidean",
        choices=("squaredEuclidean", "cosine"),
        doc="With cosine, every measure is taken on the rows at unit length.",
    )
    predictionCol: Option[str] = option(
        default="prediction", doc="Each row's cluster, of any type."
    )
    labelCol: Option[str] = option(default="label", doc="Each row's true class, for ari and nmi.")
    featuresCol: Option[str] = InputOptions.featuresCol
    featuresCols: Option[list[str] | None] = InputOptions.featuresCols
    categoricalCols: Option[list[str] | None] = InputOptions.categoricalCols
    weightCol: Option[str | None] = InputOptions.weightCol
    scaling: Option[str] = option(
        default="none",
        choices=InputOptions.scaling.choices,
        doc="How columns are scaled first: give the estimator's.",
    )
    handleInvalid: Option[str] = option(
        default="error",
        choices=("error", "skip"),
        doc="For rows that have a prediction but missing features: fail, or leave them out.",
    )
    sampleSize: Option[int] = option(
        default=10_000, at_least=10, at_most=100_000, doc="The most rows in classicalSilhouette."
    )
    seed: Option[int] = option(default=0, doc="The same data and seed give the same sample.")

    def isLargerBetter(self) -> bool:
        return self.value(self.metricName) not in _SMALLER_IS_BETTER

    if TYPE_CHECKING:  # MLlib's takes only Spark's frames.

        def evaluate(self, dataset: Any, params: Any = None) -> float: ...

    def _evaluate(self, dataset: Any) -> float:
        name, dataset = self.value(self.metricName), self._framed(dataset)
        if name in _AGREEMENTS:
            return _AGREEMENTS[name](*self._contingency(dataset))
        with self._labelled(dataset) as rows:
            return _GEOMETRIC[name](rows, self)

    def metrics(self, dataset: Any, model: ClusterModel | None = None) -> Metrics:
        """All the measures from one staging of the rows; ari and nmi if labelCol is set.

        With `model`, rows are encoded, scaled and normalised exactly as it does, and not afresh.
        """
        if model and not self.isSet(self.distanceMeasure) and model.distance().name == "cosine":
            return self.copy().setDistanceMeasure("cosine").metrics(dataset, model)
        dataset = self._framed(dataset, model)
        values: dict[str, float | None] = {}
        undefined = {}
        agreement = {}
        if self.isSet(self.labelCol):
            cells = self._contingency(dataset)
            agreement = {name: measure(*cells) for name, measure in _AGREEMENTS.items()}
        with self._labelled(dataset, model) as rows:
            for name, measure in _GEOMETRIC.items():
                try:
                    values[name] = measure(rows, self)
                except Undefined as error:
                    values[name], undefined[name] = None, str(error)
            counts = rows.partition.counts
        return Metrics(values | agreement, undefined, len(counts), int(counts.sum()))

    def _framed(self, data: Any, model: ClusterModel | None = None) -> Any:
        """Rows without names come as (rows, clusters[, classes]), or with a model to label them."""
        if spark_frame(data) is not None or has_names(data):
            return data
        if not isinstance(data, tuple) and model is None:
            raise InputError("Give an array with its clusters, as in evaluate((rows, clusters)).")
        if not isinstance(data, tuple):
            assert model is not None
            ids = model.predict(data)
            data = (data, np.where(ids < 0, np.nan, ids))
        rows, *labels = data
        features = model.features() if model else Features.of(self.values())
        cells = rows if has_names(rows) else table_of(rows, features).cells
        frame = pd.DataFrame({name: _cells(each) for name, each in cells.items()})
        for each, values in zip((self.predictionCol, self.labelCol), labels, strict=False):
            if len(values) != len(frame):
                raise InputError(f"There are {len(frame):,} rows, but {len(values):,} labels.")
            frame[self.value(each)] = np.asarray(values)
        return frame

    @contextmanager
    def _labelled(self, data: Any, model: ClusterModel | None = None) -> Iterator[Labelled]:
        if (df := spark_frame(data)) is not None and df.isStreaming:
            raise InputError("evaluate needs a batch DataFrame.")
        shared = ("featuresCol", "featuresCols", "categoricalCols", "weightCol", "handleInvalid")
        given: Any = {name: self.getOrDefault(name) for name in shared if self.isSet(name)}
        measure = "cosine" if self.getDistanceMeasure() == "cosine" else "euclidean"
        given |= {"scaling": self.getScaling(), "distanceMeasure": measure}
        like = model.predictor() if model else None
        if like and like.fill is not None:  # It labelled those rows, so they count.
            given["handleInvalid"] = "impute"
        if like and like.distance.prepares and not self.isSet(self.distanceMeasure):
            given["distanceMeasure"] = like.options["distanceMeasure"]
        prediction = self.value(self.predictionCol)
        options = _Reading(**given, predictionCol=prediction)
        options = with_default_features(options, data, self.value(self.labelCol))
        if df is None:
            codes = pd.factorize(Table.of_frame(data)[prediction], sort=True)[0]
            rows, tag = data[codes >= 0], codes[codes >= 0]
        else:
            rows, tag = df.where(_known(df, prediction)), _code(prediction)
            if like:
                check_width(like, rows)
        with training(rows, options, like=like, tag=tag) as staged:
            yield Labelled.by_codes(staged.rows, _tagged)

    def _contingency(self, data: Any) -> tuple[Array, Array, Array]:
        """For each pair of a cluster and a class that some rows have: both numbers, and a size."""
        names = self.value(self.predictionCol), self.value(self.labelCol)
        name, df = self.value(self.weightCol), spark_frame(data)
        cells = _pairs_in_memory(data, names, name) if df is None else _pairs(df, names, name)
        if len(cells) > _MAX_CELLS:
            raise InputError(f"{names[0]!r} and {names[1]!r} form more than {_MAX_CELLS:,} pairs.")
        if (unsound := cells["unsound"].sum()) and self.value(self.handleInvalid) == "error":
            raise InputError(f"{unsound:,} rows have a negative or missing weight in {name!r}.")
        cells = cells[cells["rows"] > 0].sort_values(["cluster", "label"])
        if cells.empty:
            raise InputError(f"No row has both a {names[0]!r} and a {names[1]!r}.")
        sizes = cells["weight"].to_numpy(np.float64)
        first, second = (pd.factorize(cells[key])[0] for key in ("cluster", "label"))
        return first, second, sizes * max(1, cells["rows"].sum() / sizes.sum())


def _pairs(df: DataFrame, names: tuple[str, str], name: str | None) -> pd.DataFrame:
    """For each pair of values: its weight, and its rows with a positive and an unsound weight."""
    rows, weight = df.where(_known(df, names[0]) & _known(df, names[1])), F.lit(1.0)
    if name:
        number_type(df, name)
        weight = column(name).cast("double")
    sound = F.coalesce((weight >= 0) & (weight < LARGEST), F.lit(False))
    return pd.DataFrame(
        rows.groupBy(*(_code(each).alias(f"code{i}") for i, each in enumerate(names)))
        .agg(F.sum(F.when(sound, weight)), *map(F.count_if, (sound & (weight > 0), ~sound)))
        .limit(_MAX_CELLS + 1)
        .collect(),
        columns=["cluster", "label", "weight", "rows", "unsound"],
    )


def _pairs_in_memory(frame: pd.DataFrame, names: tuple[str, str], name: str | None) -> pd.DataFrame:
    table = Table.of_frame(frame)
    weight = table.numbers(name).astype(float) if name else np.ones(len(frame))
    sound = (weight >= 0) & (weight < LARGEST)
    parts = {"weight": np.where(sound, weight, 0), "rows": sound & (weight > 0), "unsound": ~sound}
    rows = pd.DataFrame({"cluster": table[names[0]].array, "label": table[names[1]].array, **parts})
    return rows.groupby(["cluster", "label"], observed=True, sort=False).sum().reset_index()


def _cells(values: Any) -> Any:
    """As a column of a frame, in which a matrix has an array for each row."""
    if not is_matrix(values):
        return getattr(values, "array", values)
    if hasattr(values, "tocsr"):
        rows = values.tocsr().sorted_indices()
        parts = (slice(*ends) for ends in pairwise(rows.indptr))
        return [SparseVector(rows.shape[1], rows.indices[at], rows.data[at]) for at in parts]
    return list(values)


def _known(df: DataFrame, name: str) -> Column:
    kind = field(df, name).dataType
    if not isinstance(kind, T.AtomicType):
        raise InputError(f"Column {name!r} holds {kind.simpleString()}, not single values.")
    known = column(name).isNotNull()
    return known & ~F.isnan(column(name)) if isinstance(kind, T.FractionalType) else known


def _code(name: str) -> Column:
    """A value of any type as a whole number."""
    return F.xxhash64(column(name))


class _Reading(InputOptions, DistanceOptions):
    """How the rows become points."""


def _tagged(block: Block) -> tuple[Block, Any]:
    return block, block.tags


def _describe(block: Block, read: Reader) -> RowInfo:
    return RowInfo.of(read(block)[0])
