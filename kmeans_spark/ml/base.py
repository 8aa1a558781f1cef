"""What every estimator does around its algorithm: stage, train, and build the model."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, overload

from pyspark.ml import Estimator
from typing_extensions import Self

from ..algorithms.checkpoints import Checkpoints, Watch
from ..algorithms.choose_k.recommend import Judge
from ..algorithms.choose_k.sweep import likeliest
from ..algorithms.fit import Plan
from ..algorithms.lloyd import Run
from ..algorithms.metrics.variance import Partition
from ..algorithms.progress import progress_bar
from ..model.predictor import Predictor
from ..model.space import Space
from ..rows import Array
from . import hints
from .data.source import with_default_features
from .data.training import Training, training
from .groups.fitting import fit_groups
from .insights import remember
from .model import ClusterModel
from .params import InputOptions
from .saving.fingerprint import fingerprint
from .saving.storage import Storable
from .summary import summarised

if TYPE_CHECKING:
    from pyspark.ml._typing import ParamMap

M = TypeVar("M", bound=ClusterModel)


class Clusterer(Estimator[M], InputOptions, Storable, hints.Clusterer):
    """A subclass declares its options and writes `train`."""

    example = """
        model = {name}(k=3, featuresCols=["age", "spend"], scaling="standard").fit(df)
        labelled = model.transform(df)  # a Spark or pandas frame
        model.predict({{"age": 31, "spend": 250}})
    """
    model_class: type[M]  # what `train` returns; needed only with `GroupOptions`
    _watcher = Watch()

    def train(self, data: Training) -> M:
        """Run the algorithm, and return `self.model(...)`. It may be named `_train` instead."""
        return self._train(data)

    def _train(self, data: Training) -> M:
        raise NotImplementedError(f"{type(self).__name__} needs a train method.")

    def check(self) -> None:
        """Refuse options that contradict each other, before any row is read."""

    def earlier(self) -> Space | None:
        """The categories and scaling to reuse, if this fit continues a model."""
        return None

    def start(self, data: Training) -> Array | None:
        """Any given centres, as points."""
        return None

    def plain_plan(self) -> Plan | None:
        """The plan, if `train` is plain k-means. Groups are then fitted by a quicker search."""
        return None

    def prepared(self, data: Training) -> Training:
        """The rows as `train` gets them."""
        return data.narrowed(self.distance(), self.start(data))

    if TYPE_CHECKING:  # MLlib's takes only Spark's frames.

        @overload
        def fit(self, dataset: Any, params: ParamMap | None = None) -> M: ...

        @overload
        def fit(self, dataset: Any, params: list[ParamMap] | tuple[ParamMap]) -> list[M]: ...

        def fit(self, dataset: Any, params: Any = None) -> Any: ...

    def _fit(self, dataset: Any) -> M:
        self.check()
        if self.values().get("groupCol"):
            return fit_groups(self, dataset, self.model_class)
        with self.staged(dataset) as (that, data):
            model = that.train(that.prepared(data))
            remember(model, data)
            return model

    @contextmanager
    def staged(
        self, dataset: Any, asked: tuple[int, str] | None = None
    ) -> Iterator[tuple[Self, Training]]:
        """The estimator with its features settled, and its rows. A bar shows, unless `watch`ed."""
        that, bar = with_default_features(self, dataset), self._watcher.progress is None
        with progress_bar(bar), training(dataset, that, that.earlier(), asked=asked) as data:
            yield that, data

    def watch(
        self,
        progress: Callable[[dict[str, Any]], None] | None = None,
        checkpoints: Checkpoints | None = None,
    ) -> Self:
        """Report each iteration's record to `progress`, and resume from `checkpoints`."""
        self._watcher = Watch(progress, checkpoints)
        return self

    def watcher(self, data: Training) -> Watch:
        """What `watch` was given, with a fingerprint of this data and these options."""
        if self._watcher.checkpoints is None:
            return self._watcher
        digest = fingerprint(self.saved(), [data.raw.count, data.raw.checksum, data.space.names])
        return replace(self._watcher, fingerprint=digest, columns=data.space.scaling.columns)

    def model(self, kind: type[M], data: Training, run: Run, **parts: Any) -> M:
        """A model with this estimator's options, the run's centres, and any more fitted `parts`."""
        fitted, scaling = kind.kind(data.space, run.centres, **parts), data.space.scaling
        if scaling.columns:
            space = replace(data.space, scaling=replace(scaling, columns=None))
            fitted = replace(fitted.recolumned(scaling.columns.widened), space=space)
        return kind.of(self, fitted, summarised(run, data, Predictor(fitted, self.values())))

    _model = model


class Sweepable(Clusterer[M]):
    """An estimator that fits exactly k centres, so that `choose_k` can compare values of k."""

    if TYPE_CHECKING:  # Each subclass declares these two options.

        def getK(self) -> int: ...

        def getDistanceMeasure(self) -> str: ...

    @abstractmethod
    def sweep(
        self, data: Training, judge: Judge, ks: Sequence[int] | None
    ) -> Iterator[tuple[M, Partition | None]]:
        """Models by rising k, each with its partition of all the rows if the fit gave that."""

    def likely_ks(self, data: Training, judge: Judge) -> range:
        """Those around the number of groups that plain k-means finds on the sample."""
        plan = Plan(1, self.value(self.seed))
        k = len(likeliest(judge, self.distance(), plan, data.most_centres).centres)
        return range(max(1, k - 2), k + 3)

    def at(self, k: int) -> Self:
        return self.copy().setParams(k=k)
