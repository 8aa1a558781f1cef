"""Bisecting k-means, as a drop-in for MLlib's, with its tree."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pyspark.sql import functions as F
from typing_extensions import Self

from ...algorithms.choose_k.recommend import Judge
from ...algorithms.divisive.bisecting import Bisecting
from ...algorithms.lloyd import Stop
from ...algorithms.metrics.variance import Partition
from ...model.kinds.bisected import Bisected, Node
from ...model.local.labelling import answers, rows_of
from ...model.predictor import Predictor
from .. import hints
from ..base import Sweepable
from ..data.labelling import labelled
from ..data.source import spark_frame
from ..data.training import Training
from ..model import ClusterModel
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


class BisectingKMeansModel(hints.BisectingKMeansModel, ClusterModel, BisectingOptions):
    """A tree of splits. A row descends it to the nearer child, as in MLlib."""

    kind = Bisected
    fitted: Bisected

    @property
    def tree(self) -> list[Node]:
        """The nodes in the order they were made: the first 2k - 1 are the tree for k clusters."""
        return self.fitted.nodes()

    def computeCost(self, dataset: Any) -> float:
        """As in MLlib: the sum of each row's cost at its centre, without weights."""
        predictor, power = self.predictor(), 1 if self.getDistanceMeasure() == "cosine" else 2
        if (df := spark_frame(dataset)) is None:
            found, valid = answers(predictor, rows_of(predictor, dataset), ["distance"])
            return float((found["distance"][valid] ** power).sum())
        rows = labelled(predictor, df, {"distance": "__kmeans_distance"})
        return float(rows.agg(F.sum(rows["__kmeans_distance"] ** power)).collect()[0][0] or 0)

    def cut(self, k: int) -> Self:
        """The model after the first k - 1 splits. It takes no pass over the data."""
        options = self.copy().setParams(k=k)
        fitted, summary = self.fitted.cut(options.getK()), self._summary
        if summary:
            run = fitted.tree.run()
            summary = replace(summary, k=fitted.count, trainingCost=run.cost, messages=[])
            summary.clusterSizes = run.tally.counts.tolist()
            summary.predictor = Predictor(fitted, options.values())
        return self.of(options, fitted, summary)


class BisectingKMeans(hints.BisectingKMeans, Sweepable[BisectingKMeansModel], BisectingOptions):
    """Splits one cluster in two until there are k. A level's splits share their passes."""

    def train(self, data: Training) -> BisectingKMeansModel:
        k, least = self.value(self.k), self.value(self.minDivisibleClusterSize)
        divisible = math.ceil(least if least >= 1 else least * data.raw.count)
        stop = Stop(self.value(self.maxIter), self.value(self.tol))
        plan = Bisecting(k, self.getSplitBy() == "size", divisible, stop, self.value(self.seed))
        tree, run = plan.fit(data.rows, self.distance(), self.watcher(data))
        model = self.model(BisectingKMeansModel, data, run, tree=tree)
        small = f", or fewer than {divisible:,} rows" if divisible > 2 else ""
        model.summary.note_shortfall(k, f"each has only equal rows{small}")
        return model

    def sweep(
        self, data: Training, judge: Judge, ks: Sequence[int] | None
    ) -> Iterator[tuple[BisectingKMeansModel, Partition | None]]:
        ks = ks or self.likely_ks(data, judge)
        tree = self.at(ks[-1]).train(data)
        return ((tree.cut(min(k, tree.numClusters)), None) for k in ks)
