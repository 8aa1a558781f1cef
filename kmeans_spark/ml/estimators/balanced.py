"""K-means with hard limits on the clusters' sizes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...algorithms.balanced.fit import fit_balanced
from ...algorithms.balanced.heavy_rows import CLOSE
from ...algorithms.balanced.offsets import Offset, joined, parted
from ...algorithms.balanced.sizes import Sizes
from ...algorithms.choose_k.recommend import Judge
from ...algorithms.numbering import Overlaps
from ...algorithms.seeding.modes import SEEDINGS
from ...distances.family import Step
from ...errors import InputError
from ...model.kinds.balanced import OffsetCentres
from ...rows import Array
from .. import hints
from ..data.training import Training
from ..model import ClusterModel
from ..options import Option, option
from ..params import GroupOptions
from ..summary import Summary
from ..warm_start import CentreClusterer, CentreOptions

_MOST_CLUSTERS = 5000  # The solver has tables with a cell for each pair.


class BalancedOptions(CentreOptions, GroupOptions):
    k: Option[int] = option(
        default=2, at_least=1, at_most=_MOST_CLUSTERS, doc="The number of clusters."
    )
    minSize: Option[float | None] = option(
        default=None,
        kind=float,
        at_least=0,
        doc="The fewest rows in a cluster, or with weightCol the least weight; below 1, a share. "
        "With neither limit, sizes are equal.",
    )
    maxSize: Option[float | None] = option(
        default=None,
        kind=float,
        above=0,
        doc="The most rows in a cluster, or with weightCol the most weight; below 1, a share.",
    )
    initMode: Option[Any] = option(
        default=None,
        choices=SEEDINGS,
        doc="The seeding. Unless set, k-means|| for loose limits and random for tight ones.",
    )
    tol: Option[float] = option(
        default=5e-4,
        at_least=0,
        doc="Stop when moving the centres saves at most this share of the cost, or a tenth of it "
        "for a table that the driver holds.",
    )
    distanceMeasure: Option[str] = option(
        default="euclidean", choices=("euclidean", "cosine", "haversine"), doc="The distance."
    )


@dataclass
class BalancedSummary(Summary):
    clusterWeights: list[float] = field(default_factory=list)
    sizeLimits: tuple[float, float] = (0.0, 0.0)  # in rows, or in weight


class BalancedKMeansModel(hints.BalancedKMeansModel, ClusterModel, BalancedOptions):
    """The centres and offsets that `BalancedKMeans` found."""

    kind = OffsetCentres
    fitted: OffsetCentres

    @property
    def offsets(self) -> Array:
        """A row goes to the least sum of its squared distance, after scaling, and the offset."""
        return self.fitted.offsets.copy()


class BalancedKMeans(hints.BalancedKMeans, CentreClusterer[BalancedKMeansModel], BalancedOptions):
    """K-means whose clusters are equal in size, or within given limits."""

    example = """
        model = {name}(k=20, featuresCols=["age", "spend"], minSize=0.04).fit(df)
        labelled = model.transform(df)  # every cluster has at least 4% of these rows
    """

    model_class = BalancedKMeansModel

    def check(self) -> None:
        least, most = self.value(self.minSize), self.value(self.maxSize)
        if least and most and (least < 1) == (most < 1) and least > most:
            raise InputError(f"minSize is {least:,g}, which is above maxSize, {most:,g}.")

    def train(self, data: Training) -> BalancedKMeansModel:
        given, info = self.start(data), data.rows.info
        plan, limits = self.plan(given), (self.value(self.minSize), self.value(self.maxSize))
        if plan.k > _MOST_CLUSTERS:
            raise InputError(f"At most {_MOST_CLUSTERS:,} clusters can be balanced.")
        whole = not self.value(self.weightCol) and info.weight == info.count
        sizes = Sizes.of(plan.k, info.weight, *limits, whole)
        if not self.isSet(self.initMode):  # Equal clusters need centres as dense as the rows are.
            mode = "k-means||" if sizes.loose else "random"
            plan = replace(plan, seeding=replace(plan.seeding, mode=mode))
        start = None if given is None else self._with_earlier_offsets(given)
        run = fit_balanced(data.rows, self._family(), sizes, plan, start, self.watcher(data))
        points, offsets = parted(run.centres)
        run, weights = replace(run, step=Step(points)), run.tally.weights
        model = self.centre_model(BalancedKMeansModel, data, run, given, offsets=offsets)
        summary = BalancedSummary(
            **vars(model.summary),
            clusterWeights=weights.tolist(),
            sizeLimits=(sizes.low, sizes.high),
        )
        if sizes.miss(weights) > CLOSE * (sizes.equal and not whole):
            summary.messages.append(
                f"Sizes run from {weights.min():,.10g} to {weights.max():,.10g}, which is off by "
                f"{100 * sizes.miss(weights):.2g}%: no row is divided, and equal or nearly equal "
                "ones stay together."
            )
        return model.of(model, model.fitted, summary)

    def likely_ks(self, data: Training, judge: Judge) -> range:
        if self.isSet(self.minSize) or self.isSet(self.maxSize):
            raise InputError("With minSize or maxSize, give k, or the values of k to choose among.")
        return super().likely_ks(data, judge)

    def overlaps(self, data: Training, given: Array, model: BalancedKMeansModel) -> Overlaps:
        step = Step(joined(data.as_trained(model.fitted), model.offsets))
        return Overlaps.of(data.rows, self._family(), self._with_earlier_offsets(given), step)

    def _family(self) -> Offset:
        return Offset(self.distance(), self.value(self.pruning))

    def _with_earlier_offsets(self, given: Array) -> Array:
        earlier = self.value(self.initialCenters)
        balanced = isinstance(earlier, BalancedKMeansModel)
        return joined(given, earlier.offsets if balanced else np.zeros(len(given)))
