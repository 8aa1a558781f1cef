"""`choose_k`: fit many values of k on rows that are staged once, and recommend one."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any, Generic

import numpy as np
import pandas as pd

from ..algorithms.choose_k.recommend import Trial, verdict
from ..algorithms.choose_k.sweep import judge_for
from ..algorithms.metrics.labelled import Labelled, Reader
from ..algorithms.metrics.variance import Partition
from ..errors import InputError
from ..model.kinds.centres import Question
from ..model.local.display import ChoiceDisplay
from .base import M, Sweepable
from .data.training import Training
from .model import ClusterModel

MAX_VALUES = 200


@dataclass(frozen=True)
class Choice(ChoiceDisplay, Generic[M]):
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


def choose_k(estimator: Sweepable[M], df: Any, ks: Iterable[int] | str = "auto") -> Choice[M]:
    """Fit `estimator` at each of `ks`, or at the values that a search finds promising."""
    values = checked(estimator, ks)
    with estimator.staged(df, (sum(values or [1]), "the sum of ks")) as (estimator, data):
        return choose(estimator, data, values)


def checked(estimator: object, ks: Iterable[int] | str) -> list[int] | None:
    """The values in rising order, or None for "auto". It refuses before any row is read."""
    if not isinstance(estimator, Sweepable):
        raise InputError(
            f"k cannot be chosen for {type(estimator).__name__}, only for the estimators of"
            " kmeans_spark that fit exactly k centres, such as KMeans."
        )
    if estimator.hasParam("initialCenters") and estimator.isSet("initialCenters"):
        raise InputError("k cannot be chosen for a fit that starts from initialCenters.")
    estimator.check()
    if isinstance(ks, str) and ks == "auto":
        return None
    values: list[Any] = list(islice(ks, MAX_VALUES + 1)) if isinstance(ks, Iterable) else []
    if not values or not all(isinstance(k, numbers.Integral) for k in values):
        raise InputError(f'ks must be "auto" or whole numbers, such as range(2, 21); got {ks!r}.')
    if len(values) > MAX_VALUES:
        raise InputError(f"At most {MAX_VALUES} values of k can be tried at once: use wider steps.")
    return sorted({estimator.at(k).getK() for k in values})


def choose(estimator: Sweepable[M], data: Training, ks: Sequence[int] | None) -> Choice[M]:
    data = estimator.prepared(data)
    rows, info = data.rows, data.rows.info
    judge = judge_for(rows, estimator.distance(), ks, estimator.value(estimator.seed))
    models, trials, partitions = {}, [], []
    for model, partition in estimator.sweep(data, judge, ks):
        k = model.summary.k
        if k not in models:
            read = _reader(model, data)
            whole = partition or Labelled.by_codes(rows, read).partition
            cost, labels = model.summary.trainingCost, read(judge.block)[1]
            models[k] = model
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


def _reader(model: ClusterModel, data: Training) -> Reader:
    """Labels blocks of the training points, which may lack unused columns."""
    columns = data.space.scaling.columns
    fitted = model.fitted.recolumned(columns.narrowed) if columns else model.fitted
    asked = Question(["prediction"], model.distance(), model.values())
    return lambda block: (block, fitted.score_points(block[:], asked)["prediction"])
