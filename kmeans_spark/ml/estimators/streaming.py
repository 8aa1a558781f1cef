"""K-means that learns from one batch at a time, and may forget."""

from __future__ import annotations

from typing import Any, cast

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql.streaming.query import StreamingQuery
from typing_extensions import Self

from ...algorithms.fit import fit
from ...errors import InputError, NoRows
from ...model.kinds.stream import Progress, RunningMeans
from ...rows import Array
from .. import hints
from ..data.training import Training
from ..model import ClusterModel
from ..options import Option, option
from ..stream_folder import StreamFolder
from ..stream_model import StreamingKMeansModel as StreamingKMeansModel
from ..stream_model import StreamingOptions
from ..warm_start import CentreClusterer


def _as_weights(value: Any) -> Array:
    try:
        weights = np.array(value, float)
    except (TypeError, ValueError):
        weights = np.array(np.nan)
    if weights.ndim != 1 or not ((weights >= 0) & (weights < 1e150)).all():
        raise InputError("initialWeights must be a list of finite numbers, none negative.")
    return weights


class StreamingKMeans(
    hints.StreamingKMeans, CentreClusterer[StreamingKMeansModel], StreamingOptions
):
    """Mini-batch k-means. `fit` starts a model on a first batch; its `update` takes the rest."""

    initialWeights: Option[Any] = option(
        default=None,
        kind=object,
        convert=_as_weights,
        doc="The weight of the past at each of the initialCenters.",
    )
    latest = cast("StreamingKMeansModel | None", None)  # annotated, it would be an option

    def update(self, dataset: Any, batchId: int | None = None) -> StreamingKMeansModel | None:
        """Start or update `latestModel()`, and return it; None until some batch has had rows."""
        if self.latest is not None:
            return self.latest.update(dataset, batchId)
        try:
            model = self.fit(dataset)
        except NoRows:
            return None
        model.lastBatchId, self.latest = batchId, model
        return model

    def latestModel(self) -> StreamingKMeansModel | None:
        """A copy, which later batches leave alone."""
        return None if self.latest is None else self.latest.copy()

    def copy(self, extra: Any = None) -> Self:
        that = super().copy(extra)
        that.latest = self.latestModel()
        return that

    def trainOn(self, stream: DataFrame, path: str, **trigger: Any) -> StreamingQuery:
        """Learn from a streaming DataFrame, keeping `path/model` current; or resume doing so.

        `trigger` is passed to `DataStreamWriter.trigger`, as in `availableNow=True`.
        """
        if getattr(stream, "isStreaming", None) is not True:
            raise InputError("trainOn needs a streaming DataFrame; for a batch, use update.")
        return StreamFolder(stream.sparkSession, path, self).start(stream, self.update, trigger)

    def check(self) -> None:
        self._decay(1)
        if self.isSet(self.initialWeights) and not self.isSet(self.initialCenters):
            raise InputError("initialWeights needs initialCenters.")

    def prepared(self, data: Training) -> Training:
        return data  # Later batches may use any column.

    def train(self, data: Training) -> StreamingKMeansModel:
        given, distance = self.start(data), self.distance()
        plan = self.plan(given)
        if given is None:
            run = fit(data.rows, distance, plan, None, self.watcher(data))
            past: Any = {"weights": run.tally.weights, "freshness": np.ones(len(run.centres))}
            progress = Progress(1, data.raw.count)
            return self.centre_model(
                StreamingKMeansModel, data, run, None, **past, progress=progress
            )
        space, weights = self.earlier() or data.space, self._given_weights(len(given))
        fitted = RunningMeans(space, given, weights, np.ones(len(given)), Progress())
        model = StreamingKMeansModel.of(self, fitted)._setDefault(k=plan.k, refine=plan.refine)
        model.advance(data)
        return model

    def _given_weights(self, count: int) -> Array:
        """As stated; else what an earlier model knows of its sizes; else none for plain centres."""
        weights, earlier = self.value(self.initialWeights), self.value(self.initialCenters)
        if weights is not None and len(weights) != count:
            raise InputError(f"There are {len(weights):,} initialWeights for {count:,} centres.")
        if weights is not None:
            return weights
        if isinstance(earlier, StreamingKMeansModel):
            return earlier.fitted.weights
        if isinstance(earlier, ClusterModel) and earlier.hasSummary:
            return np.array(earlier.summary.clusterSizes, float)
        return np.full(count, float(isinstance(earlier, ClusterModel)))
