"""Clusters of any shape: many small k-means cells, joined by single link."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from typing_extensions import Self

from ...algorithms.numbering import by_size
from ...algorithms.seeding.cells import affordable, cells
from ...algorithms.variants.single_link import Tree
from ...errors import InputError
from ...rows import Array, Matrix
from ..base import Clusterer
from ..data.training import Training
from ..model import ClusterModel, Output, Score
from ..options import Option, option
from ..params import DistanceOptions, InputOptions, LoopOptions

MAX_CELLS = 5000
_STRAY_SHARE = 0.02  # of an average group
_USUAL_GROUPS = 4  # for that average, when k is not given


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
    cellCol: Option[str | None] = option(
        default=None, kind=str, doc="An output column for the row's cell."
    )

    def _check_cut(self) -> None:
        if self.value(self.k) is not None and self.value(self.mergeDistance) is not None:
            raise InputError("Give k or mergeDistance, not both.")


class LinkedKMeansModel(ClusterModel, LinkedOptions):
    """Cells, their tree, and the group of each. A row belongs to the group of its nearest cell."""

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        self._tree: Tree
        self._sizes: Array  # rows in each cell
        self._weights: Array
        self._groups: Array = np.empty(0, np.int32)

    @property
    def numClusters(self) -> int:
        return int(self._groups.max(initial=-1)) + 1

    def clusterCenters(self) -> list[Array]:
        """The weighted mean of each group's cells. It describes the group, but may lie outside."""
        sums = np.zeros((self.numClusters, self._centres.shape[1]))
        np.add.at(sums, self._groups, self._weights[:, None] * self._centres)
        means = sums / np.bincount(self._groups, self._weights)[:, None]
        return list(self._space.scaling.invert(means))

    def cellCenters(self) -> list[Array]:
        """In the input's units."""
        return super().clusterCenters()

    @property
    def cellGroups(self) -> list[int]:
        return self._groups.tolist()

    @property
    def cellSizes(self) -> list[int]:
        return self._sizes.tolist()

    @property
    def hierarchy(self) -> Array:
        """The linkage matrix over the cells, as `scipy.cluster.hierarchy` takes it."""
        return self._tree.merges.copy()

    def cut(self, k: int | None = None, mergeDistance: float | None = None) -> Self:
        """The same cells in other groups, without reading any rows."""
        that = self.copy().setParams(k=k, mergeDistance=mergeDistance)
        that._check_cut()
        that._summary, that.notes = None, {}  # both describe the old groups
        that._regroup()
        return that

    def _regroup(self) -> None:
        k, reach = self.value(self.k), self.value(self.mergeDistance)
        least = self.value(self.minClusterSize)
        if least is None:
            # Plain single link spends its cuts on stray rows, and leaves the shapes joined.
            average = self._weights.sum() / (k or _USUAL_GROUPS)
            usual = _STRAY_SHARE * average if reach is None else 0
            least = min(usual, self._tree.largest_minimum(self._weights, k or 2))
        groups = self._tree.cut(self._weights, k, reach, least)
        ids = np.argsort(by_size(np.bincount(groups, self._sizes)))
        self._groups = ids[groups].astype(np.int32)

    def _outputs(self) -> dict[str, Output]:
        return super()._outputs() | {"cell": Output(self.value(self.cellCol), "int")}

    def _scorer(self, wanted: frozenset[str]) -> Score:
        return partial(_score, super()._scorer(wanted), self._groups)

    def _state(self) -> dict[str, Any]:
        mine = {"sizes": self._sizes, "weights": self._weights, "groups": self._groups}
        return super()._state() | vars(self._tree) | mine

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._tree = Tree(state["merges"], state["links"])
        self._sizes, self._weights, self._groups = state["sizes"], state["weights"], state["groups"]


def _score(nearest: Score, groups: Array, points: Matrix) -> dict[str, Array]:
    found = nearest(points)
    return found | {"cell": found["prediction"], "prediction": groups[found["prediction"]]}


class LinkedKMeans(Clusterer[LinkedKMeansModel], LinkedOptions):
    """K-means with many small clusters, which single link then joins into groups."""

    def _check(self) -> None:
        self._check_cut()
        if self.isSet(self.numCells) and (self.value(self.k) or 1) > self.value(self.numCells):
            raise InputError(f"k is {self.getK():,}, and numCells must be at least that.")

    def _centres_asked(self) -> tuple[int, str]:
        if self.isSet(self.numCells):
            return self.value(self.numCells), "numCells"
        return self.value(self.k) or 1, "k"

    def _train(self, data: Training) -> LinkedKMeansModel:
        rows, distance, count = data.rows, self._distance(), self.value(self.numCells)
        if not self.isSet(self.numCells):
            count = max(affordable(rows, count), 10 * (self.value(self.k) or 2))
            count = min(count, MAX_CELLS, data.most_centres)
        seed = self.value(self.seed)
        (run,) = self._watch(data).lloyd(
            rows, distance, lambda: [cells(rows, distance, count, seed)[0]], self._stop()
        )
        model = self._model(LinkedKMeansModel, data, run)
        model._tree = Tree.of(distance, run.centres)
        model._sizes, model._weights = run.tally.counts, run.tally.weights
        model._regroup()
        sizes = np.bincount(model._groups, model._sizes).astype(int).tolist()
        model._summary = replace(model.summary, k=len(sizes), clusterSizes=sizes)
        if k := self.value(self.k):
            limit = "groups of minClusterSize" if len(run.centres) >= k else "distinct rows"
            model.summary._note_shortfall(k, f"there are no more {limit}")
        model.summary.messages += self._remarks(model, run.cost)
        return model

    def _remarks(self, model: LinkedKMeansModel, cost: float) -> list[str]:
        reach, heights, remarks = self.value(self.mergeDistance), model._tree.heights, []
        if reach is not None and cost > 0 and len(heights) and np.median(heights) > reach:
            remarks.append(
                f"Most cells are more than mergeDistance apart ({np.median(heights):.3g}), so they "
                "stay separate however close their rows are. Raise it, or numCells."
            )
        groups, links = model._groups, model._tree.links
        inside = groups[links[:, 0]] == groups[links[:, 1]]
        strays = int((heights[inside] > heights[~inside].min(initial=np.inf)).sum())
        if strays and not self.isSet(self.minClusterSize):
            remarks.append(
                f"Groups of very few rows ({strays:,}) were joined to their neighbours. "
                "minClusterSize=0 keeps them apart."
            )
        return remarks
