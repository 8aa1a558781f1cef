"""Clusters of any shape: many small k-means cells, joined by single link."""

from __future__ import annotations

from typing import Any

import numpy as np
from typing_extensions import Self

from ...algorithms.variants.cells import affordable, cells
from ...algorithms.variants.single_link import Dendrogram
from ...errors import InputError
from ...model.kinds.linked import LinkedCells, grouped
from ...rows import Array
from .. import hints
from ..base import Clusterer
from ..data.training import Training
from ..model import ClusterModel
from ..options import Option, option
from ..params import DistanceOptions, InputOptions, LoopOptions

MAX_CELLS = 5000


class LinkedOptions(LoopOptions, DistanceOptions, InputOptions):
    k: Option[int | None] = option(
        default=None,
        kind=int,
        at_least=1,
        at_most=MAX_CELLS,
        doc="The number of groups. Without it or mergeDistance, the tree's largest gap decides.",
    )
    mergeDistance: Option[float | None] = option(
        default=None,
        kind=float,
        at_least=0,
        doc="Join cells whose centres are at most this far apart, after scaling; instead of k.",
    )
    minClusterSize: Option[float | None] = option(
        default=None,
        kind=float,
        at_least=0,
        doc="A group of less weight joins its nearest cell; 0 gives plain single link. If not "
        "given: 2% of an average group with k, 0 with mergeDistance, and else 0.5% of all.",
    )
    numCells: Option[int] = option(
        default=500,
        at_least=1,
        at_most=MAX_CELLS,
        doc="The number of small clusters to link. Unless set, at least 10 k.",
    )
    tol: Option[float] = option(
        default=0.05,
        at_least=0,
        doc="As for k-means. Cells only have to cover the data, so it is looser.",
    )
    cellCol: Option[str | None] = option(default=None, doc="An output column for the row's cell.")

    def _check_cut(self) -> None:
        if self.value(self.k) is not None and self.value(self.mergeDistance) is not None:
            raise InputError("Give k or mergeDistance, not both.")


class LinkedKMeansModel(hints.LinkedKMeansModel, ClusterModel, LinkedOptions):
    """Cells, their tree, and the group of each. A row belongs to the group of its nearest cell."""

    kind = LinkedCells
    fitted: LinkedCells

    def cellCenters(self) -> list[Array]:
        """In the input's units."""
        return list(self.fitted.space.scaling.invert(self.fitted.centres.copy()))

    @property
    def cellGroups(self) -> list[int]:
        return self.fitted.groups.tolist()

    @property
    def cellSizes(self) -> list[int]:
        return self.fitted.sizes.tolist()

    @property
    def hierarchy(self) -> Array:
        """The linkage matrix over the cells, as `scipy.cluster.hierarchy` takes it."""
        return self.fitted.tree.merges.copy()

    def cut(self, k: int | None = None, mergeDistance: float | None = None) -> Self:
        """The same cells in other groups, without reading any rows."""
        options = self.copy().setParams(k=k, mergeDistance=mergeDistance)
        options._check_cut()
        return self.of(options, self.fitted.regrouped(options.values()))


class LinkedKMeans(hints.LinkedKMeans, Clusterer[LinkedKMeansModel], LinkedOptions):
    """K-means with many small clusters, which single link then joins into groups."""

    def check(self) -> None:
        self._check_cut()
        if self.isSet(self.numCells) and (self.value(self.k) or 1) > self.value(self.numCells):
            raise InputError(f"k is {self.getK():,}, and numCells must be at least that.")

    def centres_asked(self) -> tuple[int, str]:
        if self.isSet(self.numCells):
            return self.value(self.numCells), "numCells"
        return self.value(self.k) or 1, "k"

    def train(self, data: Training) -> LinkedKMeansModel:
        rows, distance, count = data.rows, self.distance(), self.value(self.numCells)
        if not self.isSet(self.numCells):
            count = max(affordable(rows, count), 10 * (self.value(self.k) or 2))
            count = min(count, MAX_CELLS, data.most_centres)
        seed = self.value(self.seed)
        (run,) = self.watcher(data).lloyd(
            rows, distance, lambda: [cells(rows, distance, count, seed)[0]], self.stop_rule()
        )
        tree, tally = Dendrogram.of(distance, run.centres), run.tally
        parts: Any = {"tree": tree, "sizes": tally.counts, "weights": tally.weights}
        groups = grouped(**parts, options=self.values())
        model = self.model(LinkedKMeansModel, data, run, **parts, groups=groups)
        model.summary.clusterSizes = np.bincount(groups, tally.counts).astype(int).tolist()
        model.summary.k = model.numClusters
        if k := self.value(self.k):
            limit = "groups of minClusterSize" if len(run.centres) >= k else "distinct rows"
            model.summary.note_shortfall(k, f"there are no more {limit}")
        model.summary.messages += self._remarks(model, run.cost)
        return model

    def _remarks(self, model: LinkedKMeansModel, cost: float) -> list[str]:
        reach, heights, remarks = self.value(self.mergeDistance), model.fitted.tree.heights, []
        if reach is not None and cost > 0 and len(heights) and np.median(heights) > reach:
            remarks.append(
                f"Most cells are more than mergeDistance apart ({np.median(heights):.3g}), so they "
                "stay separate however close their rows are. Raise it, or numCells."
            )
        groups, links = model.fitted.groups, model.fitted.tree.links
        inside = groups[links[:, 0]] == groups[links[:, 1]]
        strays = int((heights[inside] > heights[~inside].min(initial=np.inf)).sum())
        if strays and not self.isSet(self.minClusterSize):
            remarks.append(
                f"Groups of very few rows ({strays:,}) were joined to their neighbours. "
                "minClusterSize=0 keeps them apart."
            )
        return remarks
