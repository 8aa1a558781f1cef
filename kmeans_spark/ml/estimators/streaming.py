"""K-means that learns from one batch at a time, and may forget."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, cast

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql.streaming.query import StreamingQuery
from typing_extensions import Self

from ...algorithms.fit import fit
from ...algorithms.lloyd import Run
from ...algorithms.variants.streaming import Flow, absorb
from ...distances import Euclidean
from ...distances.family import Step
from ...errors import InputError, NoRows
from ...model.space import Space
from ...rows import Array
from ..data.training import Training, training
from ..model import ClusterModel
from ..options import Option, option
from ..warm_start import CentreClusterer, CentreOptions


def _as_weights(value: Any) -> Array:
    try:
        weights = np.array(value, float)
    except (TypeError, ValueError):
        weights = np.array(np.nan)
    if weights.ndim != 1 or not ((weights >= 0) & (weights < 1e150)).all():
        raise InputError("initialWeights must be a list of finite numbers, none negative.")
    return weights


class StreamingOptions(CentreOptions):
    decayFactor: Option[float] = option(
        default=1.0,
        at_least=0,
        at_most=1,
        doc="The share of its weight that the past keeps in each unit of time.",
    )
    halfLife: Option[float | None] = option(
        default=None,
        kind=float,
        above=0,
        doc="The time in which the past loses half its weight; instead of decayFactor.",
    )
    timeUnit: Option[str] = option(
        default="batches", choices=("batches", "points"), doc="What time is counted in."
    )
    distanceMeasure: Option[str] = option(
        default="euclidean", choices=("euclidean",), doc="A stream's centres are running means."
    )

    def _decay(self, weight: float) -> float:
        """What the past keeps when a batch of this weight arrives."""
        time, half = weight if self.getTimeUnit() == "points" else 1, self.value(self.halfLife)
        if half is not None and self.isSet(self.decayFactor):
            raise InputError("Give decayFactor or halfLife, not both.")
        return self.value(self.decayFactor) ** time if half is None else 0.5 ** (time / half)


class StreamingKMeansModel(ClusterModel, StreamingOptions):
    """Centres with their decayed weights. A saved one carries on exactly where it stopped."""

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        self._flow = Flow.of(self._centres, np.empty(0))
        self.numBatches = 0  # that had rows
        self.numRows = 0
        self.lastBatchId: int | None = None
        self.replacedIds: tuple[int, ...] = ()  # given to new clusters by the last batch

    @property
    def clusterWeights(self) -> list[float]:
        return self._flow.weights.tolist()

    def update(self, dataset: DataFrame, batchId: int | None = None) -> Self:
        """Learn from one more batch, in place. A `batchId` that was already passed is skipped."""
        if batchId is not None and self.lastBatchId is not None and batchId <= self.lastBatchId:
            return self
        fill = self._space.mean if self.value(self.handleInvalid) == "impute" else None
        try:
            with training(dataset, self, self._space, fill=fill) as data:
                self._advance(data)
        except NoRows:
            return self._passed(batchId)
        self.lastBatchId = self.lastBatchId if batchId is None else batchId
        return self

    def _passed(self, batchId: int | None) -> Self:
        """After a batch with no rows, in which no time passes."""
        self.replacedIds, self._summary = (), None
        self.lastBatchId = self.lastBatchId if batchId is None else batchId
        return self

    def _advance(self, data: Training) -> None:
        """Nothing changes until every pass is done, so a failed update can be tried again."""
        distance, decay = Euclidean(self.value(self.pruning)), self._decay(data.raw.weight)
        k, seed = self.value(self.k), (self.value(self.seed), self.numBatches)
        if k < self.numClusters:
            raise InputError(
                f"k is {k:,}, but the model already has {self.numClusters:,} clusters."
            )
        exchange = bool(self.value(self.refine))
        flow, renewed = absorb(data.rows, distance, self._flow, k, decay, exchange, seed)
        step = Step(flow.centres, 0)
        (tally,) = distance.measure(data.rows, [step])
        old = np.arange(self.numClusters)
        shift = distance.shift(self._centres, flow.centres[old], tally[old])
        record = {"iteration": 1, "cost": tally.cost, "shift": shift, "moved": None}
        run = Run(step, tally, np.arange(len(flow.centres)), (record,), "batch")
        learner = self._copyValues(StreamingKMeans())
        self._summary = learner._model(StreamingKMeansModel, data, run).summary
        self._space = _blended(self._space, decay * self._flow.weights.sum(), data)
        self._flow, self._centres, self.replacedIds = flow, flow.centres, tuple(renewed)
        self.numBatches, self.numRows = self.numBatches + 1, self.numRows + data.raw.count

    def _state(self) -> dict[str, Any]:
        progress = [self.numBatches, self.numRows, self.lastBatchId, self.replacedIds]
        return super()._state() | vars(self._flow) | {"progress": progress}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._flow = Flow(self._centres, state["weights"], state["freshness"])
        self.numBatches, self.numRows, self.lastBatchId, replaced = state["progress"]
        self.replacedIds = tuple(replaced)


def _blended(space: Space, weight: float, data: Training) -> Space:
    """The columns' statistics, with a batch added to a past of this weight."""
    both = (
        replace(data.raw, weight=weight, mean=space.mean, squares=weight * space.std**2) + data.raw
    )
    return Space.of(space.names, both, space.scaling, space.levels)


class StreamingKMeans(CentreClusterer[StreamingKMeansModel], StreamingOptions):
    """Mini-batch k-means. `fit` starts a model on a first batch; its `update` takes the rest."""

    initialWeights: Option[Any] = option(
        default=None,
        kind=object,
        convert=_as_weights,
        doc="The weight of the past at each of the initialCenters.",
    )
    _latest = cast("StreamingKMeansModel | None", None)  # annotated, it would be an option

    def update(self, dataset: DataFrame, batchId: int | None = None) -> StreamingKMeansModel | None:
        """Start or update `latestModel()`, and return it; None until some batch has had rows."""
        if self._latest is not None:
            return self._latest.update(dataset, batchId)
        try:
            model = self.fit(dataset)
        except NoRows:
            return None
        model.lastBatchId, self._latest = batchId, model
        return model

    def latestModel(self) -> StreamingKMeansModel | None:
        """A copy, which later batches leave alone."""
        return None if self._latest is None else self._latest.copy()

    def copy(self, extra: Any = None) -> Self:
        that = super().copy(extra)
        that._latest = self.latestModel()
        return that

    def trainOn(self, stream: DataFrame, path: str, **trigger: Any) -> StreamingQuery:
        """Learn from a streaming DataFrame, keeping `path/model` current; or resume doing so.

        `trigger` is passed to `DataStreamWriter.trigger`, as in `availableNow=True`.
        """
        from ..saving.streams import StreamFolder

        if not stream.isStreaming:
            raise InputError("trainOn needs a streaming DataFrame; for a batch, use update.")
        folder = StreamFolder(stream.sparkSession, path, self)
        return folder.start(stream, self.update, trigger)

    def _check(self) -> None:
        self._decay(1)
        if self.isSet(self.initialWeights) and not self.isSet(self.initialCenters):
            raise InputError("initialWeights needs initialCenters.")

    def _fitted(self, data: Training) -> StreamingKMeansModel:
        return self._train(data)  # on every column, which later batches may use

    def _train(self, data: Training) -> StreamingKMeansModel:
        given, distance = self._given(data), self._distance()
        plan = self._plan(given)
        if given is None:
            run = fit(data.rows, distance, plan, None, self._watch(data))
            model = self._centre_model(StreamingKMeansModel, data, run, None)
            model._flow = Flow.of(run.centres, run.tally.weights)
            model.numBatches, model.numRows = 1, data.raw.count
            return model
        model = self._copyValues(StreamingKMeansModel()._resetUid(self.uid))
        model._setDefault(k=plan.k, refine=plan.refine)
        model._centres, model._space = given, self._earlier() or data.space
        model._flow = Flow.of(given, self._given_weights(len(given)))
        model._advance(data)
        return model

    def _given_weights(self, count: int) -> Array:
        """As stated; else what an earlier model knows of its sizes; else none for plain centres."""
        weights, earlier = self.value(self.initialWeights), self.value(self.initialCenters)
        if weights is not None and len(weights) != count:
            raise InputError(f"There are {len(weights):,} initialWeights for {count:,} centres.")
        if weights is not None:
            return weights
        if isinstance(earlier, StreamingKMeansModel):
            return earlier._flow.weights
        if isinstance(earlier, ClusterModel) and earlier.hasSummary:
            return np.array(earlier.summary.clusterSizes, float)
        return np.full(count, float(isinstance(earlier, ClusterModel)))
