"""X-means: k-means that finds k by the Bayesian information criterion."""

from __future__ import annotations

from ...algorithms.divisive.xmeans import Search
from ...errors import InputError
from .. import hints
from ..base import Clusterer
from ..data.training import Training
from ..model import ClusterModel
from ..options import Option, option
from ..params import CeilingOptions, InputOptions, LoopOptions


class XMeansOptions(CeilingOptions, LoopOptions, InputOptions):
    kMin: Option[int] = option(default=1, at_least=1, at_most=10**5, doc="The fewest clusters.")


class XMeansModel(hints.XMeansModel, ClusterModel, XMeansOptions):
    """The centres that `XMeans` found."""

    @property
    def bic(self) -> float:
        """On all the training rows, as `ClusteringEvaluator` gives it. Smaller is better."""
        return self.notes["bic"]


class XMeans(hints.XMeans, Clusterer[XMeansModel], XMeansOptions):
    """Splits clusters from `kMin` up to `kMax`, and keeps the clustering of the best BIC."""

    example = """
        model = {name}(kMax=20, featuresCols=["age", "spend"], scaling="standard").fit(df)
        model.numClusters
    """

    def check(self) -> None:
        least, most = self.value(self.kMin), self.value(self.kMax)
        if least > most:
            raise InputError(f"kMin is {least:,}, more than kMax, which is {most:,}.")

    def centres_asked(self) -> tuple[int, str]:
        name = "kMax" if self.isSet(self.kMax) else "kMin"
        return self.getOrDefault(name), name

    def train(self, data: Training) -> XMeansModel:
        least, most = self.value(self.kMin), min(self.value(self.kMax), data.most_centres)
        search = Search(least, most, self.stop_rule(), self.value(self.seed))
        run, bic = search.fit(data.rows, self.distance(), self.watcher(data))
        model, k = self.model(XMeansModel, data, run), len(run.centres)
        model.notes["bic"] = bic
        if k < least:
            model.summary.messages.append(
                f"The model has {k:,} clusters, fewer than kMin: there are no more distinct rows."
            )
        elif k > least and k >= 0.9 * most:
            model.summary.messages.append(
                "The BIC was still improving near kMax. Either there are more clusters, or they are"
                " not round Gaussians, which choose_k (--k auto) does not assume."
            )
        return model
