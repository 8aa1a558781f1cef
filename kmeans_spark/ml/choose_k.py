"""`choose_k`: fit many values of k on rows that are staged once, and recommend one."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, Generic

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from ..algorithms.choose_k.recommend import Judge, Trial, verdict
from ..algorithms.choose_k.sweep import judge_for, likeliest, sweep
from ..algorithms.fit import Plan
from ..algorithms.metrics.silhouette import Labelled
from ..algorithms.metrics.variance import Partition
from ..distances import Euclidean
from ..errors import InputError
from ..rows import Array, Block
from .base import Clusterer, M
from .data.training import Training, training
from .estimators.bisecting import BisectingKMeans
from .estimators.kmeans import KMeans, KMeansModel
from .model import Score
from .warm_start import CentreClusterer

MAX_VALUES = 200
# With any of these, a fit is more than the loop that a sweep shares.
_BEYOND_THE_LOOP = ("trim", "minClusterSize", "mergeDistance")


@dataclass(frozen=True)
class Choice(Generic[M]):
    """The recommended k and why, a `table` with a row for each k, and each k's model."""

    k: int
    reason: str
    clustered: bool  # False if the data shows no separate clusters
    table: list[Trial]
    sampled: int | None  # the rows behind silhouette, daviesBouldin and groups, if not all
    models: dict[int, M] = field(repr=False)

    @property
    def model(self) -> M:
        return self.models[self.k]

    def toPandas(self) -> pd.DataFrame:
        return pd.DataFrame(map(asdict, self.table)).set_index("k")

    def asDict(self) -> dict[str, Any]:
        """Everything but the models, as JSON can hold it."""
        known = {name: getattr(self, name) for name in ("k", "reason", "clustered", "sampled")}
        return known | {"table": [asdict(trial) for trial in self.table]}

    def __str__(self) -> str:
        table = self.toPandas().to_string(float_format="{:.6g}".format, na_rep="")
        return f"{table}\n\nRecommended: k={self.k}. {self.reason}"


def choose_k(estimator: Clusterer[M], df: DataFrame, ks: Iterable[int] | str = "auto") -> Choice[M]:
    """Fit `estimator` at each of `ks`, or at the values that a search finds promising."""
    values = checked(estimator, ks)
    with training(df, estimator, asked=(sum(values or [1]), "the sum of ks")) as data:
        return choose(estimator, data, values)


def choosable(kind: type) -> bool:
    """Whether estimators of this class fit exactly k centres, so that values of k compare."""
    return issubclass(kind, CentreClusterer | BisectingKMeans)


def checked(estimator: Any, ks: Any) -> list[int] | None:
    """The values in rising order, or None for "auto". It refuses before any row is read."""
    if not choosable(type(estimator)):
        raise InputError(
            f"k cannot be chosen for {type(estimator).__name__}, only for the estimators of"
            " kmeans_spark that fit exactly k centres, such as KMeans."
        )
    if estimator.hasParam("initialCenters") and estimator.isSet("initialCenters"):
        raise InputError("k cannot be chosen for a fit that starts from initialCenters.")
    estimator._check()
    if isinstance(ks, str) and ks == "auto":
        return None
    values = list(islice(ks, MAX_VALUES + 1)) if isinstance(ks, Iterable) else []
    if not values or not all(isinstance(k, numbers.Integral) for k in values):
        raise InputError(f'ks must be "auto" or whole numbers, such as range(2, 21); got {ks!r}.')
    if len(values) > MAX_VALUES:
        raise InputError(f"At most {MAX_VALUES} values of k can be tried at once: use wider steps.")
    return sorted({estimator.copy().setK(k).getK() for k in values})


def choose(estimator: Clusterer[M], data: Training, ks: Sequence[int] | None) -> Choice[M]:
    data = data.narrowed(estimator._distance())
    rows, info = data.rows, data.rows.info
    judge = judge_for(rows, estimator._distance(), ks, estimator.value(estimator.seed))
    models, trials, partitions = {}, [], []
    for model, partition in _fits(estimator, data, judge, ks):
        k = model.summary.k
        if k not in models:
            read = partial(_predicted, model._scorer(frozenset({"prediction"})))
            whole = partition or Labelled.by_codes(rows, read).partition
            cost, labels = model.summary.trainingCost, read(judge.block)[1]
            models[k] = data.finished(model)
            partitions.append(whole)
            trials.append(judge.trial(k, cost, whole, info.variance, labels))
    totals = (info.count, info.weight, info.mean, info.squares.sum())
    found = verdict(trials, partitions, Partition(*(np.array([total]) for total in totals)))
    sampled = len(judge.block) if len(judge.block) < info.count else None
    choice = Choice(found.k, found.reason, found.clustered, trials, sampled, models)
    choice.model.notes["choice"] = choice.asDict()
    if not found.clustered:
        choice.model.summary.messages.append(found.reason)
    if ks and max(models) < ks[-1]:
        choice.model.summary.messages.append(
            f"The rows allow no more than {max(models):,} clusters, so larger values are left out."
        )
    return choice


def _predicted(score: Score, block: Block) -> tuple[Block, Array]:
    return block, score(block.rows)["prediction"]


def _fits(
    estimator: Any, data: Training, judge: Judge, ks: Sequence[int] | None
) -> Iterator[tuple[Any, Partition | None]]:
    """Models by rising k, each with its partition of all the rows if the fit already gave that."""
    distance = estimator._distance()
    extras = (estimator.hasParam(n) and estimator.getOrDefault(n) for n in _BEYOND_THE_LOOP)
    if type(estimator) is KMeans and not any(extras):
        watch = estimator._watch(data)
        watch = replace(watch, fingerprint=f"{watch.fingerprint} for k in {ks}")
        for run in sweep(
            data.rows, judge, distance, estimator._plan(), ks, watch, data.most_centres
        ):
            model = _at(estimator, len(run.centres))._centre_model(KMeansModel, data, run, None)
            exact = type(distance) is Euclidean
            yield model, Partition.of(run.tally, run.centres) if exact else None
        return
    if ks is None:
        k = len(likeliest(judge, distance, Plan(1, estimator.getSeed()), data.most_centres).centres)
        ks = range(max(1, k - 2), k + 3)
    if isinstance(estimator, BisectingKMeans):
        tree = _at(estimator, ks[-1])._train(data)
        yield from ((tree.cut(min(k, tree.numClusters)), None) for k in ks)
    else:
        yield from ((model, None) for model in _one_by_one(estimator, data, ks))


def _one_by_one(estimator: Any, data: Training, ks: Sequence[int]) -> list[Any]:
    models: list[Any] = []
    for k in ks:
        tried = [_at(estimator, k)._train(data)]
        if models and tried[0].summary.trainingCost > models[-1].summary.trainingCost:
            tried.append(_grown(estimator, data, models[-1], k))
        model = min(tried, key=lambda model: model.summary.trainingCost)
        # Rules that remove clusters can leave a larger k with no more of them.
        if not models or model.summary.k > models[-1].summary.k:
            models.append(model)
    return models


def _grown(estimator: Any, data: Training, smaller: Any, k: int) -> Any:
    """A fit of k centres that starts from a smaller model's, but is no warm start to its user."""
    model = _at(estimator, k).setInitialCenters(smaller)._train(data)
    told = [text for text in model.summary.messages if text.startswith("The model has")]
    model._summary = replace(
        model.summary, idMap=None, centerShifts=None, moves=None, messages=told
    )
    return model


def _at(estimator: Any, k: int) -> Any:
    return estimator.copy().setK(k)
