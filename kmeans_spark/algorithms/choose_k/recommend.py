"""Score clusterings of the same rows, and say which number of clusters they support."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...distances import Distance
from ...memory import MemoryRows
from ...rows import Array, Block
from ..lloyd import Run
from ..metrics.labelled import Labelled
from ..metrics.variance import Partition, Undefined, last_gain
from .density_gaps import separate_groups, smoothed
from .few_values import FewValues


@dataclass(frozen=True)
class Trial:
    """One value of k. A measure that is not defined there is None."""

    k: int
    cost: float
    r2: float | None
    silhouette: float | None
    calinskiHarabasz: float | None
    daviesBouldin: float | None
    bic: float
    ccc: float | None
    groups: int  # that valleys in the density set apart
    smallest: int  # rows in the smallest cluster


@dataclass(frozen=True)
class Verdict:
    k: int
    reason: str
    clustered: bool  # whether the rows fall into separate groups at all


def defined(measure: Callable[[], float]) -> float | None:
    try:
        return measure()
    except Undefined:
        return None


class Judge:
    """Holds the sample on which the measures that look at single rows are taken."""

    def __init__(self, pool: MemoryRows) -> None:
        self.pool = pool
        self.block = Block.join(pool.blocks)
        self._smooth = smoothed(self.block)
        self.few = FewValues.of(self.block)
        self._blanked = self.few and self.few.blanked(self._smooth)
        self._known: dict[tuple[bool, int, float], float] = {}

    def best(self, distance: Distance, runs: Iterable[Run]) -> int:
        """The k to recommend among runs on the sample."""
        by_k, once = {len(run.centres): run for run in runs}, partial(self._once, distance)
        bics = {k: once(run, groups=False) for k, run in by_k.items()}
        # No k above that of the best BIC can win, and groups take long to count.
        top = min(bics, key=bics.__getitem__)
        return last_gain({k: (once(by_k[k], groups=True), bics[k]) for k in bics if k <= top})

    def _once(self, distance: Distance, run: Run, groups: bool) -> float:
        """The run's number of separate groups, or else its BIC."""
        if (key := (groups, len(run.centres), run.cost)) not in self._known:
            labels = distance.assign(self.block, run.centres, {})
            found = Labelled.of(self.block, labels).about(run.centres)
            score = _counted(self._groups(labels, found), found) if groups else found.bic()
            self._known[key] = score
        return self._known[key]

    def _groups(self, labels: Array, clusters: Partition) -> int:
        """A rare category makes no group, but its rows may stand apart in the other columns."""
        if self.few is None or not self.few.rare_rows.any():
            return _separate(self._smooth, labels, clusters.means)
        common = ~self.few.rare_rows
        among_common = _separate(self._smooth[common], labels[common]) if common.mean() > 0.5 else 1
        return max(among_common, self.groups_without_categories(labels))

    def groups_without_categories(self, labels: Array) -> int:
        return _separate(self._blanked, labels) if self._blanked else 1

    def trial(
        self, k: int, cost: float, whole: Partition, variances: Array, labels: Array
    ) -> Trial:
        """`whole` and the columns' `variances` describe all the rows, and `labels` the sample."""
        sample = Labelled.of(self.block, labels)
        return Trial(
            k=k,
            cost=cost,
            r2=defined(whole.r2),
            silhouette=defined(sample.silhouette),
            calinskiHarabasz=defined(whole.calinski_harabasz),
            daviesBouldin=defined(sample.davies_bouldin),
            bic=whole.bic(),
            ccc=defined(partial(whole.ccc, variances)),
            groups=self._groups(labels, sample.partition),
            smallest=int(whole.counts.min()),
        )


def _separate(block: Block, labels: Array, means: Array | None = None) -> int:
    means = Labelled.of(block, labels).partition.means if means is None else means
    return separate_groups(block, np.unique(labels, return_inverse=True)[1], means)


def _counted(groups: int, clusters: Partition) -> int:
    """The groups, or 1 if they are at most half as many as the clusters of over two rows."""
    return groups if 2 * groups > np.count_nonzero(clusters.counts > 2) else 1


def verdict(trials: Sequence[Trial], partitions: Sequence[Partition], single: Partition) -> Verdict:
    """Choose among trials, by rising k. `single` is all the rows as one cluster."""
    by_k = {trial.k: trial for trial in trials}
    gains = {t.k: (_counted(t.groups, p), t.bic) for t, p in zip(trials, partitions, strict=True)}
    k = last_gain({1: (1, single.bic())} | gains)
    first = trials[0]
    if k > 1:
        return Verdict(k, _reason(by_k[k], trials), True)
    if first.groups > 1 and first.bic < single.bic():
        reason = (
            f"The rows fall into only {first.groups} separate groups, so the smallest value tried,"
            f" k={first.k}, already cuts through some. Try smaller values."
        )
        return Verdict(first.k, reason, True)
    none = "The data shows no separate clusters: no k tried both fits better than one cluster and"
    none += " puts its boundaries where rows are scarce."
    if first.k == 1:
        return Verdict(1, f"{none} Any larger k is a matter of convenience.", False)
    k = max(trials, key=lambda trial: -1 if trial.silhouette is None else trial.silhouette).k
    return Verdict(k, f"{none} As a way to divide the rows, k={k} has the best silhouette.", False)


def _reason(chosen: Trial, trials: Sequence[Trial]) -> str:
    if chosen.groups == chosen.k:
        reason = f"At k={chosen.k}, a gap or a thinning of the rows sets every cluster apart."
    else:
        reason = (
            f"At k={chosen.k}, the clusters form {chosen.groups} groups that a gap or a thinning"
            " of the rows sets apart; the other boundaries are less clear."
        )
    if chosen is trials[-1] and chosen.cost > 0:
        return f"{reason} It is the largest k tried, so there may be more."
    if chosen.bic <= min(trial.bic for trial in trials):
        return f"{reason} It also has the best BIC."
    return f"{reason} Larger values lower the cost, but no more groups come with a better BIC."
