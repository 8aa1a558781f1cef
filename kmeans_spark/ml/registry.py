"""The estimators by the name that the jobs use, and loading a model of any kind."""

from __future__ import annotations

from typing import Any

from .base import Clusterer
from .estimators.balanced import BalancedKMeans
from .estimators.bisecting import BisectingKMeans
from .estimators.fuzzy import FuzzyCMeans
from .estimators.isodata import ISODATA
from .estimators.kernel import KernelKMeans
from .estimators.kmeans import KMeans
from .estimators.kmedoids import KMedoids
from .estimators.lbg import LBG
from .estimators.linked import LinkedKMeans
from .estimators.sequence import SequenceKMeans
from .estimators.soft import SoftKMeans
from .estimators.xmeans import XMeans
from .model import ClusterModel

ESTIMATORS: dict[str, type[Clusterer[Any]]] = {
    "kmeans": KMeans,
    "balanced": BalancedKMeans,
    "kmedoids": KMedoids,
    "fuzzy": FuzzyCMeans,
    "soft": SoftKMeans,
    "bisecting": BisectingKMeans,
    "xmeans": XMeans,
    "lbg": LBG,
    "isodata": ISODATA,
    "kernel": KernelKMeans,
    "linked": LinkedKMeans,
    "sequence": SequenceKMeans,
}


def load_model(path: str) -> ClusterModel:
    return ClusterModel.load(path)
