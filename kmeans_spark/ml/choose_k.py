"""`choose_k`: fit many values of k on rows that are staged once, and recommend one."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from typing import Any, Generic

import numpy as np
import pandas as pd

from ..algorithms.choose_k.recommend import Trial, Verdict, verdict
from ..algorithms.choose_k.stability import LEAST_SHARE, SEGMENTS, Split, by_preference, stabilities
from ..algorithms.choose_k.sweep import judge_for
from ..algorithms.metrics.labelled import Labelled, Reader
from ..algorithms.metrics.variance import Partition
from ..errors import InputError
from ..model.kinds.centres import Question
from ..model.local.display import ChoiceDisplay
from ..rows import Array
from . import insights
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
    split: Split | None = None  # a practical number of segments, if no groups settle it

    @property
    def model(self) -> M:
        return self.models[self.k]

    def toPandas(self) -> pd.DataFrame:
        return pd.DataFrame(map(asdict, self.table)).set_index("k")

    def asDict(self) -> dict[str, Any]:
        """Everything but the models, as JSON can hold it."""
        known = {name: getattr(self, name) for name in ("k", "reason", "clustered", "sampled")}
        split = self.split and asdict(self.split)
        return known | {"table": [asdict(trial) for trial in self.table], "split": split}

    def __str__(self) -> str:
        table = self.toPandas().to_string(float_format="{:.6g}".format, na_rep="")
        split = f"\n{self.split.reason}" if self.split else ""
        return f"{table}\n\nRecommended: k={self.k}. {self.reason}{split}"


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
    if estimator.values().get("groupCol"):
        raise InputError("k cannot be chosen for a fit of several groups: give one k for all.")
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
    tried = _Trials(estimator, estimator.prepared(data), ks)
    found, models = tried.verdict(), tried.models
    split = None if tried.settles(found) else tried.split()
    judged, count = len(tried.judge.block), data.rows.info.count
    sampled = judged if judged < count else None
    choice = Choice(found.k, found.reason, found.clustered, tried.table, sampled, models, split)
    for k in {found.k, (split or found).k}:
        insights.remember(models[k], data)
    choice.model.notes["choice"] = choice.asDict()
    if not found.clustered:
        choice.model.summary.messages.append(found.reason)
    if ks and max(models) < ks[-1]:
        choice.model.summary.messages.append(
            f"The rows allow no more than {max(models):,} clusters, so larger values are left out."
        )
    return choice


class _Trials(Generic[M]):
    """The models of a sweep, each with its scores."""

    def __init__(self, estimator: Sweepable[M], data: Training, ks: Sequence[int] | None) -> None:
        self._estimator, self._data, self._ks = estimator, data, ks
        self._distance, self._seed = estimator.distance(), estimator.value(estimator.seed)
        self.judge = judge_for(data.rows, self._distance, ks, self._seed)
        self.models: dict[int, M] = {}
        self._trials: dict[int, Trial] = {}
        self._partitions: dict[int, Partition] = {}
        for model, partition in estimator.sweep(data, self.judge, ks):
            self._add(model, partition)

    @property
    def table(self) -> list[Trial]:
        return [self._trials[k] for k in sorted(self._trials)]

    def _add(self, model: M, partition: Partition | None = None) -> None:
        rows, k = self._data.rows, model.summary.k
        if k not in self.models:
            whole = partition or Labelled.by_codes(rows, _reader(model, self._data)).partition
            self.models[k], self._partitions[k] = model, whole
            cost, variance = model.summary.trainingCost, rows.info.variance
            self._trials[k] = self.judge.trial(k, cost, whole, variance, self._labels(k))

    def _labels(self, k: int) -> Array:
        return _reader(self.models[k], self._data)(self.judge.block)[1]

    def _smallest(self, k: int) -> float:
        return self._trials[k].smallest / self._data.rows.info.count

    def verdict(self) -> Verdict:
        """Every mix of categories is a separate group, so those count only if they are of use."""
        info, few = self._data.rows.info, self.judge.few
        totals = (info.count, info.weight, info.mean, info.squares.sum())
        single = Partition(*(np.array([total]) for total in totals))
        partitions = [self._partitions[trial.k] for trial in self.table]
        found = verdict(self.table, partitions, single)
        if not few or not found.clustered:
            return found
        handy = found.k in SEGMENTS or (found.k < SEGMENTS[0] and not few.others)
        if handy and self._smallest(found.k) >= LEAST_SHARE:
            return found
        for k, trial in self._trials.items():
            groups = self.judge.groups_without_categories(self._labels(k))
            self._trials[k] = replace(trial, groups=groups)
        found = verdict(self.table, partitions, single)
        aside = "Gaps in columns of two or three values are not counted."
        return replace(found, reason=f"{found.reason} {aside}")

    def settles(self, found: Verdict) -> bool:
        """Whether the groups are a better answer than a practical split would be."""
        if not found.clustered:
            return False
        k = found.k
        if k > SEGMENTS[-1] or (self._trials[k].groups == k and not self.judge.few):
            return True
        measured = stabilities(self.judge.block, self._distance, [k], self._seed)
        fits = k not in measured or measured[k].stable
        return fits and (self._trials[k].groups == k or self._smallest(k) >= LEAST_SHARE)

    def split(self) -> Split | None:
        """The first by preference whose segments are all large enough; else the most even."""
        most = min(self._data.most_centres, self._data.rows.info.count // 2)
        wanted = [k for k in SEGMENTS if (k in self._ks if self._ks else k <= most)]
        measured = stabilities(self.judge.block, self._distance, wanted, self._seed)
        if not measured and not self._ks:  # Few rows, or few different ones.
            measured = stabilities(self.judge.block, self._distance, [2], self._seed)
        ranked = by_preference(list(measured.values()))
        for each in ranked:
            # Only a k that promises well is worth a fit of its own.
            promising = each.smallest >= LEAST_SHARE or each is ranked[-1]
            if each.k not in self.models and not self._ks and promising:
                self._add(self._estimator.at(each.k).train(self._data))
            if each.k in self.models and self._smallest(each.k) >= LEAST_SHARE:
                return Split.of(each, self._smallest(each.k))
        fitted = [each for each in ranked if each.k in self.models]
        best = max(fitted, key=lambda each: self._smallest(each.k), default=None)
        return Split.of(best, self._smallest(best.k)) if best else None


def _reader(model: ClusterModel, data: Training) -> Reader:
    """Labels blocks of the training points, which may lack unused columns."""
    columns = data.space.scaling.columns
    fitted = model.fitted.recolumned(columns.narrowed) if columns else model.fitted
    asked = Question(["prediction"], model.distance(), model.values())
    return lambda block: (block, fitted.score_points(block[:], asked)["prediction"])
