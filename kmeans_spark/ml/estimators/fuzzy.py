"""Fuzzy c-means."""

from __future__ import annotations

from ...algorithms.variants.soft import Fuzzy
from ...model.kinds.soft import FuzzyCentres
from .. import hints
from ..data.training import Training
from ..model import ClusterModel
from ..options import Option, option
from .soft import BlendedClusterer, BlendedOptions


class FuzzyOptions(BlendedOptions):
    m: Option[float] = option(
        default=2.0, above=1, at_most=20, doc="The fuzzifier. Near 1, clusters are almost hard."
    )
    membershipCol: Option[str] = option(
        default="membership", doc="The output column of each row's k memberships."
    )

    def _family(self) -> Fuzzy:
        return Fuzzy(self.distance(), self.value(self.m))


class FuzzyCMeansModel(hints.FuzzyCMeansModel, ClusterModel, FuzzyOptions):
    """The centres that `FuzzyCMeans` found."""

    kind = FuzzyCentres


class FuzzyCMeans(hints.FuzzyCMeans, BlendedClusterer[FuzzyCMeansModel], FuzzyOptions):
    """Fuzzy c-means. The training cost is the sum of membership^m times squared distance."""

    def train(self, data: Training) -> FuzzyCMeansModel:
        return self._blended(FuzzyCMeansModel, data)
