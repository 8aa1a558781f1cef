"""K-means, as a drop-in for MLlib's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...algorithms.choose_k.recommend import Judge
from ...algorithms.choose_k.sweep import sweep
from ...algorithms.fit import Plan, fit
from ...algorithms.fit_large import fit_large, suited_widths
from ...algorithms.large_k.effort import EFFORTS
from ...algorithms.lloyd import Run
from ...algorithms.metrics.variance import Partition
from ...algorithms.numbering import following
from ...algorithms.per_cluster import numbered
from ...algorithms.variants.merge_and_drop import Limits, within
from ...algorithms.variants.trimmed import CutTally, Trimmed
from ...algorithms.variants.trimmed_fit import fit_trimmed
from ...model.kinds.centres import Means
from .. import hints
from ..data.limits import too_many
from ..data.training import Training
from ..model import ClusterModel
from ..options import Option, option
from ..params import GroupOptions, NearestOptions
from ..warm_start import CentreClusterer, CentreOptions


class KMeansOptions(CentreOptions, NearestOptions, GroupOptions):
    trim: Option[float] = option(
        default=0.0,
        at_least=0,
        below=1,
        doc="The share of rows, by weight, that is farthest and is left out of the centres.",
    )
    outlierCol: Option[str] = option(
        default="outlier", doc="With trim, the output column that flags rows beyond the cut."
    )
    minClusterSize: Option[int] = option(
        default=0,
        at_least=0,
        doc="Drop clusters of fewer rows; their centres move to any groups that lack one.",
    )
    mergeDistance: Option[float] = option(
        default=0.0,
        at_least=0,
        doc="Join clusters whose centres are closer than this after scaling, and settle again.",
    )
    effort: Option[str] = option(
        default="medium",
        choices=EFFORTS,
        doc="For many centres on wide rows: how much time to spend on a lower cost.",
    )
    numProbes: Option[int] = option(
        default=0,
        at_least=0,
        doc="Label a row from only so many of the nearest cells of centres, which is faster but "
        "not exact; 0 searches all.",
    )
    solver: Option[str] = option(
        default="auto", choices=("auto", "row", "block"), doc="Accepted as in MLlib; no effect."
    )
    intermediateStorageLevel: Option[str] = option(
        default="MEMORY_AND_DISK", doc="Accepted as in MLlib; no effect."
    )
    maxBlockSizeInMB: Option[float] = option(
        default=0.0, at_least=0, doc="Accepted as in MLlib; no effect."
    )


class KMeansModel(hints.KMeansModel, ClusterModel, KMeansOptions):
    """The centres that `KMeans` found."""

    kind = Means
    fitted: Means

    @property
    def outlierDistance(self) -> float | None:
        """After a trimmed fit, the distance to its centre beyond which a row is an outlier."""
        return self.fitted.cut


class KMeans(hints.KMeans, CentreClusterer[KMeansModel], KMeansOptions):
    """K-means with k-means|| seeding, a search by swapping centres, and Lloyd's iteration."""

    model_class = KMeansModel

    def train(self, data: Training) -> KMeansModel:
        rows, distance, given = data.rows, self.distance(), self.start(data)
        plan, watch, share = self.plan(given), self.watcher(data), self.value(self.trim)
        family = Trimmed(distance, share) if share else distance
        if isinstance(family, Trimmed):
            run = fit_trimmed(rows, family, plan, given, watch)
        else:
            run = self._large(data) or fit(rows, distance, plan, given, watch)
        found = len(run.centres)
        limits = Limits(self.value(self.minClusterSize), self.value(self.mergeDistance))
        if limits != Limits():
            run = within(rows, distance, share, run, limits, plan)
            run = run if given is None or not plan.follow else following(rows, distance, given, run)
        cut = run.tally.cut.limit if isinstance(run.tally, CutTally) else None
        if share or limits != Limits() or not distance.averaged:
            run = numbered(rows, family, run, given is not None)
        cut = None if cut is None else float(distance.distances(np.asarray(cut)))
        return self.centre_model(KMeansModel, data, run, given, found, cut=cut)

    def plain_plan(self) -> Plan | None:
        beyond = self.getTrim() or self.getMinClusterSize() or self.getMergeDistance()
        given = self.isSet(self.initialCenters)
        return None if beyond or given or type(self).train is not KMeans.train else self.plan()

    @property
    def _converges(self) -> bool:
        return self.isSet(self.tol) or self.isSet(self.movedTol)

    def _large_widths(self) -> range:
        plain = self.value(self.initialCenters) is None and not self.value(self.trim)
        return suited_widths(self.distance(), self.plan()) if plain else range(0)

    def light_widths(self) -> range:
        cleaned = self.value(self.minClusterSize) or self.value(self.mergeDistance)
        return range(0) if self._converges or cleaned else self._large_widths()

    def _large(self, data: Training) -> Run | None:
        """The fit for many centres on wide rows, if it suits."""
        width = data.rows.info.width
        if width in self._large_widths():
            effort, watch = EFFORTS[self.value(self.effort)], self.watcher(data)
            run = fit_large(data.rows, self.distance(), self.plan(), effort, self._converges, watch)
            if run:
                return run
        count, names = self.centres_asked()
        if data.raw.width in self.light_widths() and count * width > data.most_values:
            where = " for rows that are sparse, few, or too tightly grouped for 8 bits"
            raise too_many(count, names, width, data.most_values, where)
        return None

    def sweep(
        self, data: Training, judge: Judge, ks: Sequence[int] | None
    ) -> Iterator[tuple[KMeansModel, Partition | None]]:
        """In shared passes, unless a fit is more than the loop."""
        if not self.plain_plan():
            yield from super().sweep(data, judge, ks)
            return
        distance, watch = self.distance(), self.watcher(data)
        watch = replace(watch, fingerprint=f"{watch.fingerprint} for k in {ks}")
        for run in sweep(data.rows, judge, distance, self.plan(), ks, watch, data.most_centres):
            model = self.at(len(run.centres)).centre_model(KMeansModel, data, run, None)
            yield (
                model,
                Partition.of(run.tally, run.centres) if distance.partition_is_exact else None,
            )
