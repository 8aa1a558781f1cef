"""Fast, exact k-means and its family for PySpark."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from .errors import EngineError, InputError

if TYPE_CHECKING:
    from .ml.bisecting import BisectingKMeans as BisectingKMeans
    from .ml.bisecting import BisectingKMeansModel as BisectingKMeansModel
    from .ml.choosing import choose_k as choose_k
    from .ml.evaluation import ClusteringEvaluator as ClusteringEvaluator
    from .ml.isodata import ISODATA as ISODATA
    from .ml.isodata import ISODATAModel as ISODATAModel
    from .ml.kernel import KernelKMeans as KernelKMeans
    from .ml.kernel import KernelKMeansModel as KernelKMeansModel
    from .ml.kmeans import KMeans as KMeans
    from .ml.kmeans import KMeansModel as KMeansModel
    from .ml.lbg import LBG as LBG
    from .ml.lbg import LBGModel as LBGModel
    from .ml.linked import LinkedKMeans as LinkedKMeans
    from .ml.linked import LinkedKMeansModel as LinkedKMeansModel
    from .ml.medoids import KMedoids as KMedoids
    from .ml.medoids import KMedoidsModel as KMedoidsModel
    from .ml.sequence import SequenceKMeans as SequenceKMeans
    from .ml.sequence import SequenceKMeansModel as SequenceKMeansModel
    from .ml.soft import FuzzyCMeans as FuzzyCMeans
    from .ml.soft import FuzzyCMeansModel as FuzzyCMeansModel
    from .ml.soft import SoftKMeans as SoftKMeans
    from .ml.soft import SoftKMeansModel as SoftKMeansModel
    from .ml.streaming import StreamingKMeans as StreamingKMeans
    from .ml.streaming import StreamingKMeansModel as StreamingKMeansModel
    from .ml.xmeans import XMeans as XMeans
    from .ml.xmeans import XMeansModel as XMeansModel

__version__ = "0.1.0"

# Imported on first use: workers need only the kernels, and `--help` needs neither them nor Spark.
_MODULES = {
    "KMeans": "kmeans",
    "KMeansModel": "kmeans",
    "KMedoids": "medoids",
    "KMedoidsModel": "medoids",
    "FuzzyCMeans": "soft",
    "FuzzyCMeansModel": "soft",
    "SoftKMeans": "soft",
    "SoftKMeansModel": "soft",
    "KernelKMeans": "kernel",
    "KernelKMeansModel": "kernel",
    "LinkedKMeans": "linked",
    "LinkedKMeansModel": "linked",
    "SequenceKMeans": "sequence",
    "SequenceKMeansModel": "sequence",
    "StreamingKMeans": "streaming",
    "StreamingKMeansModel": "streaming",
    "BisectingKMeans": "bisecting",
    "BisectingKMeansModel": "bisecting",
    "choose_k": "choosing",
    "ClusteringEvaluator": "evaluation",
    "ISODATA": "isodata",
    "ISODATAModel": "isodata",
    "LBG": "lbg",
    "LBGModel": "lbg",
    "XMeans": "xmeans",
    "XMeansModel": "xmeans",
}
__all__ = ["EngineError", "InputError", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".ml.{_MODULES[name]}", __name__), name)
