"""The model of a stream, which learns from one more batch at a time."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from typing_extensions import Self

from ..algorithms.lloyd import Run, record
from ..algorithms.variants.streaming import Flow, absorb
from ..distances import Euclidean
from ..distances.family import Step
from ..errors import InputError, NoRows
from ..model.kinds.stream import Progress, RunningMeans
from ..model.space import Space
from . import hints
from .data.training import Training, training
from .model import ClusterModel
from .options import Option, option
from .summary import summarised
from .warm_start import CentreOptions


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
        time, half = (
            weight if self.value(self.timeUnit) == "points" else 1,
            self.value(self.halfLife),
        )
        if half is not None and self.isSet(self.decayFactor):
            raise InputError("Give decayFactor or halfLife, not both.")
        return self.value(self.decayFactor) ** time if half is None else 0.5 ** (time / half)


class StreamingKMeansModel(hints.StreamingKMeansModel, ClusterModel, StreamingOptions):
    """Centres with their decayed weights. A saved one carries on exactly where it stopped."""

    kind = RunningMeans
    fitted: RunningMeans

    @property
    def clusterWeights(self) -> list[float]:
        return self.fitted.weights.tolist()

    @property
    def numBatches(self) -> int:
        """Those that had rows."""
        return self.fitted.progress.batches

    @property
    def numRows(self) -> int:
        return self.fitted.progress.rows

    @property
    def lastBatchId(self) -> int | None:
        return self.fitted.progress.last_batch

    @lastBatchId.setter
    def lastBatchId(self, number: int | None) -> None:
        self.fitted = replace(
            self.fitted, progress=self.fitted.progress._replace(last_batch=number)
        )

    @property
    def replacedIds(self) -> tuple[int, ...]:
        """Those that the last batch gave to new clusters."""
        return self.fitted.progress.replaced

    def update(self, dataset: Any, batchId: int | None = None) -> Self:
        """Learn from one more batch, in place. A `batchId` that was already passed is skipped."""
        if batchId is not None and self.lastBatchId is not None and batchId <= self.lastBatchId:
            return self
        try:
            with training(dataset, self, like=self.predictor()) as data:
                self.advance(data)
        except NoRows:
            return self.skip(batchId)
        self.lastBatchId = self.lastBatchId if batchId is None else batchId
        return self

    def skip(self, batchId: int | None) -> Self:
        """After a batch with no rows, in which no time passes."""
        last = self.lastBatchId if batchId is None else batchId
        progress = self.fitted.progress._replace(last_batch=last, replaced=())
        self.fitted, self._summary = replace(self.fitted, progress=progress), None
        return self

    def advance(self, data: Training) -> None:
        """Nothing changes until every pass is done, so a failed update can be tried again."""
        old, distance, k = self.fitted, Euclidean(self.value(self.pruning)), self.value(self.k)
        if k < old.count:
            raise InputError(f"k is {k:,}, but the model already has {old.count:,} clusters.")
        decay, seed = self._decay(data.raw.weight), (self.value(self.seed), self.numBatches)
        flow, exchange = (
            Flow(old.centres, old.weights, old.freshness),
            bool(self.value(self.refine)),
        )
        flow, renewed = absorb(data.rows, distance, flow, k, decay, exchange, seed)
        step, kept = Step(flow.centres, 0), np.arange(old.count)
        (tally,) = distance.measure(data.rows, [step])
        shift = distance.shift(old.centres, flow.centres[kept], tally[kept])
        run = Run(
            step, tally, np.arange(len(flow.centres)), (record(1, tally.cost, shift),), "batch"
        )
        self.fitted = RunningMeans(
            _blended(old.space, decay * old.weights.sum(), data),
            flow.centres,
            flow.weights,
            flow.freshness,
            Progress(
                self.numBatches + 1, self.numRows + data.raw.count, self.lastBatchId, (*renewed,)
            ),
        )
        self._summary = summarised(run, data, self.predictor())


def _blended(space: Space, weight: float, data: Training) -> Space:
    """The columns' statistics, with a batch added to a past of this weight."""
    both = (
        replace(data.raw, weight=weight, mean=space.mean, squares=weight * space.std**2) + data.raw
    )
    return space.measured(both)
