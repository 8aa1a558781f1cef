"""What every estimator does around its algorithm: stage, train, and build the model."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from pyspark.ml import Estimator
from pyspark.sql import DataFrame
from typing_extensions import Self

from ..algorithms.checkpoints import Checkpoints, Watch
from ..algorithms.lloyd import Run
from ..model.space import Space
from ..rows import Array
from .data.columns import Features
from .data.training import M as M
from .data.training import Training, training
from .params import InputOptions
from .saving.fingerprint import fingerprint
from .saving.storage import Storable
from .summary import Summary


class Clusterer(Estimator[M], InputOptions, Storable):
    """A subclass declares its options and writes `_train`."""

    _watcher = Watch()

    @abstractmethod
    def _train(self, data: Training) -> M:
        """Run the algorithm, and return `self._model(...)`."""

    def _earlier(self) -> Space | None:
        """The features and scaling to reuse, if this fit continues a model."""
        return None

    def _features(self) -> Features | None:
        """How to read rows that are not numbers."""
        return None

    def _derived_width(self) -> int:
        """Of any rows that `_train` derives, which take memory too."""
        return 0

    def _check(self) -> None:
        """Refuse options that contradict each other, before any row is read."""

    def _given(self, data: Training) -> Array | None:
        """Any given centres, as points."""
        return None

    def _fit(self, dataset: DataFrame) -> M:
        self._check()
        earlier, features = self._earlier(), self._features()
        with training(dataset, self, earlier, features, derived=self._derived_width()) as data:
            return self._fitted(data)

    def _fitted(self, data: Training) -> M:
        data = data.narrowed(self._distance(), self._given(data))
        return data.finished(self._train(data))

    def watch(
        self,
        progress: Callable[[dict[str, Any]], None] | None = None,
        checkpoints: Checkpoints | None = None,
    ) -> Self:
        """Report each iteration's record to `progress`, and resume from `checkpoints`."""
        self._watcher = Watch(progress, checkpoints)
        return self

    def _watch(self, data: Training) -> Watch:
        """The watcher, with a fingerprint of this data and these options."""
        if self._watcher.checkpoints is None:
            return self._watcher
        rows = [data.raw.count, data.raw.checksum, data.space.names]
        columns = data.space.scaling.columns
        return replace(self._watcher, fingerprint=fingerprint(self, rows), columns=columns)

    def _model(self, kind: type[M], data: Training, run: Run) -> M:
        """A model of the run's centres, with this estimator's options and a summary."""
        model = self._copyValues(kind()._resetUid(self.uid))
        model._centres, model._space = run.centres, data.space
        k = len(run.centres)
        model._summary = Summary(
            k=k,
            trainingCost=run.cost,
            clusterSizes=[int(count) for count in run.tally.counts],
            numIter=len(run.history),
            stopReason=run.reason or "maxIter",
            history=list(run.history),
            numRows=data.raw.count,
            numInvalid=data.invalid,
            featuresCol=self.value(self.featuresCol),
            predictionCol=self.value(self.predictionCol),
            _labelled=None
            if data.df is None
            else partial(model._labelled_as, dict(model._paramMap), data.df),
        )
        model.summary._note_unseen(data.unseen or {})
        return model
