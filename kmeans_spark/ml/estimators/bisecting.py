"""Bisecting k-means, as a drop-in for MLlib's, with its tree."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from typing_extensions import Self

from ...algorithms.columns import UsedColumns
from ...algorithms.divisive.bisecting import Bisecting, Tree
from ...algorithms.lloyd import Stop
from ...distances import Distance
from ...errors import InputError
from ...rows import Array, Block, Matrix
from ..base import Clusterer
from ..data.labelling import OUTPUTS
from ..data.training import Training
from ..model import ClusterModel, Score
from ..options import Option, option
from ..params import InputOptions, LoopOptions


class BisectingOptions(InputOptions):
    k: Option[int] = option(default=4, at_least=1, at_most=10**7, doc="The number of leaves.")
    minDivisibleClusterSize: Option[float] = option(
        default=1.0,
        above=0,
        below=math.inf,
        doc="The fewest rows in a cluster that may be split; below 1, a share of all rows.",
    )
    splitBy: Option[str] = option(
        default="cost", choices=("cost", "size"), doc="Split the costliest or the largest cluster."
    )
    distanceMeasure: Option[str] = option(
        default="euclidean", choices=("euclidean", "cosine"), doc="The distance."
    )
    maxIter: Option[int] = LoopOptions.maxIter
    tol: Option[float] = option(
        default=1e-5,
        at_least=0,
        doc="A level ends when moving its centres saves at most this share of their cost.",
    )


@dataclass(frozen=True)
class Node:
    """A cluster in the tree. A leaf has a `cluster` id, and any other node has two `children`."""

    id: int
    parent: int | None
    children: tuple[int, ...]
    cluster: int | None
    center: Array  # in the input's units
    size: int
    weight: float
    cost: float


class BisectingKMeansModel(ClusterModel, BisectingOptions):
    """A tree of splits. A row descends it to the nearer child, as in MLlib."""

    _tree: Tree

    @property
    def tree(self) -> list[Node]:
        """The nodes in the order they were made: the first 2k - 1 are the tree for k clusters."""
        tree = self._tree
        clusters = {node: cluster for cluster, node in enumerate(tree.leaves.tolist())}
        centres = self._space.scaling.invert(tree.centres.copy())
        return [
            Node(
                id=node,
                parent=int(tree.splits[(node - 1) // 2]) if node else None,
                children=(first, first + 1) if first else (),
                cluster=clusters.get(node),
                center=centres[node],
                size=int(tree.counts[node]),
                weight=float(tree.weights[node]),
                cost=float(tree.costs[node]),
            )
            for node, first in enumerate(tree.first_child.tolist())
        ]

    def computeCost(self, dataset: DataFrame) -> float:
        """As in MLlib: the sum of each row's cost at its centre, without weights."""
        rows = self._labeller({"distance": "double"}).applied(dataset)
        distance = F.col(OUTPUTS)["distance"]
        cost = distance if self.getDistanceMeasure() == "cosine" else distance * distance
        return float(rows.agg(F.sum(cost)).collect()[0][0] or 0)

    def cut(self, k: int) -> Self:
        """The model after the first k - 1 splits. It takes no pass over the data."""
        that = self.copy().setK(k)
        if that.getK() > self.numClusters:
            raise InputError(
                f"The tree has {self.numClusters:,} leaves, so it has no cut at k={k:,}."
            )
        that._tree = self._tree.only(self._tree.splits[: that.getK() - 1])
        run = that._tree.run()
        that._centres, that.notes = run.centres, {}
        if self._summary:
            labelled: Any = self._summary._labelled
            that._summary = replace(
                self._summary,
                k=that.getK(),
                trainingCost=run.cost,
                clusterSizes=run.tally.counts.tolist(),
                messages=[],
                _labelled=labelled and partial(that._labelled_as, *labelled.args),
            )
        return that

    def _scorer(self, wanted: frozenset[str]) -> Score:
        return partial(_score, self._distance(), self._tree, "distance" in wanted)

    def _widen(self, columns: UsedColumns) -> None:
        super()._widen(columns)
        self._tree = replace(self._tree, centres=columns.widened(self._tree.centres))

    def _state(self) -> dict[str, Any]:
        return super()._state() | {f"tree.{name}": x for name, x in self._tree.arrays().items()}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._tree = Tree(**{name: state[f"tree.{name}"] for name in Tree.__dataclass_fields__})


def _score(distance: Distance, tree: Tree, measured: bool, points: Matrix) -> dict[str, Array]:
    block, clusters = Block.of(points), np.zeros(len(tree.counts), np.int32)
    clusters[tree.leaves] = np.arange(len(tree.leaves))
    nodes = tree.descend(distance, block)
    found = {"prediction": clusters[nodes]}
    if measured:
        found["distance"] = distance.distances(distance.costs(block, tree.centres, nodes))
    return found


class BisectingKMeans(Clusterer[BisectingKMeansModel], BisectingOptions):
    """Splits one cluster in two until there are k. A level's splits share their passes."""

    def _train(self, data: Training) -> BisectingKMeansModel:
        k, least = self.value(self.k), self.value(self.minDivisibleClusterSize)
        divisible = math.ceil(least if least >= 1 else least * data.raw.count)
        stop = Stop(self.value(self.maxIter), self.value(self.tol))
        plan = Bisecting(k, self.getSplitBy() == "size", divisible, stop, self.value(self.seed))
        tree, run = plan.fit(data.rows, self._distance(), self._watch(data))
        model = self._model(BisectingKMeansModel, data, run)
        model._tree = tree
        small = f", or fewer than {divisible:,} rows" if divisible > 2 else ""
        model.summary._note_shortfall(k, f"each has only equal rows{small}")
        return model
