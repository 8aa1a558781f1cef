"""Kernel k-means and spectral clustering, linear in the number of rows."""

from __future__ import annotations

from dataclasses import replace

from ...algorithms.fit import fit
from ...algorithms.variants.cells import affordable, cells
from ...algorithms.variants.nystrom import KERNELS, Kernel, Nystrom, embed
from ...algorithms.variants.spectral import lost_cost, principal_map, spectral_map, usual_bandwidth
from ...errors import InputError
from ...model.kinds.kernel import KernelCentres
from ...rows import Array, Rows
from .. import hints
from ..base import Clusterer
from ..data.training import Training
from ..model import ClusterModel
from ..options import Option, option
from ..params import CountOptions, InputOptions, LoopOptions, SeedingOptions

MAX_LANDMARKS = 5000


class KernelOptions(CountOptions, SeedingOptions, LoopOptions, InputOptions):
    kernel: Option[str] = option(default="rbf", choices=KERNELS, doc="The kernel.")
    bandwidth: Option[float | None] = option(
        default=None,
        kind=float,
        above=1e-150,
        below=1e150,
        doc="The kernel's length scale, after scaling. Chosen from the data if not given.",
    )
    degree: Option[int] = option(default=3, at_least=1, at_most=20, doc="The polynomial's degree.")
    coef0: Option[float] = option(
        default=1.0, at_least=0, below=1e15, doc="The polynomial's constant."
    )
    normalized: Option[bool] = option(
        default=True,
        doc="Divide the kernel by the rows' degrees, which gives spectral clustering. Only rbf.",
    )
    numLandmarks: Option[int] = option(
        default=500,
        at_least=1,
        at_most=MAX_LANDMARKS,
        doc="The points that the kernel is computed against. Unless set, at least 4 k.",
    )
    rank: Option[int | None] = option(
        default=None,
        kind=int,
        at_least=1,
        doc="The directions of feature space to keep, when not normalized. If not given, all when "
        "every row is a landmark, and else the larger of 64 and 4 k.",
    )


class KernelKMeansModel(hints.KernelKMeansModel, ClusterModel, KernelOptions):
    """Landmarks, their map into the kernel's feature space, and centres there."""

    kind = KernelCentres
    fitted: KernelCentres

    def featureSpaceCenters(self) -> list[Array]:
        return list(self.fitted.centres.copy())

    def landmarks(self) -> list[Array]:
        """In the input's units."""
        return list(self.fitted.space.scaling.invert(self.fitted.nystrom.landmarks.copy()))


class KernelKMeans(hints.KernelKMeans, Clusterer[KernelKMeansModel], KernelOptions):
    """K-means in a kernel's feature space, through Nystrom landmarks. It finds curved clusters."""

    def check(self) -> None:
        k, count = self.value(self.k), self.value(self.numLandmarks)
        if self.value(self.kernel) != "rbf" and self.isSet("normalized") and self.getNormalized():
            raise InputError("normalized needs the rbf kernel: a polynomial is no affinity.")
        if k > (count if self.isSet("numLandmarks") else MAX_LANDMARKS):
            raise InputError(f"k is {k:,}, and numLandmarks must be at least that.")

    def centres_asked(self) -> tuple[int, str]:
        if self.isSet(self.numLandmarks):
            return self.value(self.numLandmarks), "numLandmarks"
        return self.value(self.k), "k"

    def derived_width(self) -> int:
        return self.value(self.k) if self._spectral else self._rank

    @property
    def _spectral(self) -> bool:
        return self.value(self.kernel) == "rbf" and self.value(self.normalized)

    @property
    def _rank(self) -> int:
        return self.value(self.rank) or max(64, 4 * self.value(self.k))

    def train(self, data: Training) -> KernelKMeansModel:
        nystrom = self._nystrom(data.rows, data.most_centres)
        points = data.rows.derive(embed, nystrom)
        plan = self.seeded_plan(self.value(self.k), self.value(self.seed), self.stop_rule())
        run = fit(points, self.distance(), plan, None, self.watcher(data))
        lost = lost_cost(data.rows, points, nystrom)
        history = tuple(record | {"cost": record["cost"] + lost} for record in run.history)
        model = self.model(KernelKMeansModel, data, replace(run, history=history), nystrom=nystrom)
        model._setDefault(bandwidth=nystrom.kernel.bandwidth, normalized=nystrom.normalised)
        model.summary.trainingCost += lost
        model.summary.note_shortfall(plan.k, "the kernel tells no more rows apart")
        return model

    def _nystrom(self, rows: Rows, most: int) -> Nystrom:
        k, seed, name = self.value(self.k), self.value(self.seed), self.value(self.kernel)
        count, bandwidth = self.value(self.numLandmarks), self.value(self.bandwidth)
        if not self.isSet(self.numLandmarks):
            count = min(MAX_LANDMARKS, most, max(affordable(rows, count), 4 * k))
        landmarks, weights = cells(rows, self.distance(), count, (seed, "landmarks"))
        if self._spectral:
            return spectral_map(landmarks, weights, k, bandwidth, seed)
        bandwidth = bandwidth or usual_bandwidth(name, landmarks, weights)
        kernel = Kernel(name, bandwidth, self.value(self.degree), self.value(self.coef0))
        exact = rows.info.count <= count and not self.isSet(self.rank)
        return principal_map(kernel, landmarks, weights, count if exact else self._rank)
