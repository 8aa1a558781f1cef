"""ISODATA: k-means whose clusters split, merge and vanish by rules."""

from __future__ import annotations

from ...algorithms.divisive.isodata import Isodata
from ...errors import InputError
from .. import hints
from ..base import Clusterer
from ..data.training import Training
from ..model import ClusterModel
from ..options import Option, option
from ..params import CeilingOptions, InputOptions, LoopOptions

_RULES = {"maxStd": "max_std", "mergeDistance": "merge_distance", "minClusterSize": "min_size"}


class ISODATAOptions(CeilingOptions, LoopOptions, InputOptions):
    k: Option[int | None] = option(
        default=None,
        kind=int,
        at_least=1,
        doc="The number of clusters to start from; from the data if not given.",
    )
    maxStd: Option[float | None] = option(
        default=None,
        kind=float,
        at_least=0,
        doc="Split a cluster in which a column's standard deviation is above this; from the data "
        "if not given.",
    )
    mergeDistance: Option[float | None] = option(
        default=None,
        kind=float,
        at_least=0,
        doc="Merge centres that are closer than this; from the data if not given.",
    )
    minClusterSize: Option[int | None] = option(
        default=None,
        kind=int,
        at_least=0,
        doc="Discard clusters of fewer rows; from the data if not given.",
    )
    maxRounds: Option[int] = option(
        default=50, at_least=0, doc="After this many rounds, clusters only merge or are discarded."
    )


class ISODATAModel(hints.ISODATAModel, ClusterModel, ISODATAOptions):
    """The centres that `ISODATA` found. Its getters give the thresholds that were used."""


class ISODATA(hints.ISODATA, Clusterer[ISODATAModel], ISODATAOptions):
    """Splits by spread, merges by distance and discards small clusters, until none applies."""

    def check(self) -> None:
        k, most = self.value(self.k), self.value(self.kMax)
        if k and k > most and self.isSet(self.kMax):
            raise InputError(f"k is {k:,}, more than kMax, which is {most:,}.")

    def centres_asked(self) -> tuple[int, str]:
        if self.isSet(self.kMax):
            return self.value(self.kMax), "kMax"
        return self.value(self.k) or 1, "k"

    def train(self, data: Training) -> ISODATAModel:
        k, most = self.value(self.k), self.value(self.kMax)
        if k and not self.isSet(self.kMax):
            most = max(most, 2 * k)
        most = min(most, data.most_centres)
        given = {rule: self.getOrDefault(name) for name, rule in _RULES.items() if self.isSet(name)}
        rounds, seed = self.value(self.maxRounds), self.value(self.seed)
        plan = Isodata(k, most, rounds, given, self.stop_rule(), seed)
        run, k, rules = plan.fit(data.rows, self.distance(), self.watcher(data), data.most_centres)
        model = self.model(ISODATAModel, data, run)
        model._setDefault(k=k, **{name: getattr(rules, rule) for name, rule in _RULES.items()})
        return model
