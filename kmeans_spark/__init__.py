"""Fast, exact k-means and its family for PySpark."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from .errors import EngineError, InputError

if TYPE_CHECKING:
    from .loaded import load as load
    from .ml.choose_k import choose_k as choose_k
    from .ml.estimators.balanced import BalancedKMeans as BalancedKMeans
    from .ml.estimators.balanced import BalancedKMeansModel as BalancedKMeansModel
    from .ml.estimators.bisecting import BisectingKMeans as BisectingKMeans
    from .ml.estimators.bisecting import BisectingKMeansModel as BisectingKMeansModel
    from .ml.estimators.fuzzy import FuzzyCMeans as FuzzyCMeans
    from .ml.estimators.fuzzy import FuzzyCMeansModel as FuzzyCMeansModel
    from .ml.estimators.isodata import ISODATA as ISODATA
    from .ml.estimators.isodata import ISODATAModel as ISODATAModel
    from .ml.estimators.kernel import KernelKMeans as KernelKMeans
    from .ml.estimators.kernel import KernelKMeansModel as KernelKMeansModel
    from .ml.estimators.kmeans import KMeans as KMeans
    from .ml.estimators.kmeans import KMeansModel as KMeansModel
    from .ml.estimators.kmedoids import KMedoids as KMedoids
    from .ml.estimators.kmedoids import KMedoidsModel as KMedoidsModel
    from .ml.estimators.lbg import LBG as LBG
    from .ml.estimators.lbg import LBGModel as LBGModel
    from .ml.estimators.linked import LinkedKMeans as LinkedKMeans
    from .ml.estimators.linked import LinkedKMeansModel as LinkedKMeansModel
    from .ml.estimators.sequence import SequenceKMeans as SequenceKMeans
    from .ml.estimators.sequence import SequenceKMeansModel as SequenceKMeansModel
    from .ml.estimators.soft import SoftKMeans as SoftKMeans
    from .ml.estimators.soft import SoftKMeansModel as SoftKMeansModel
    from .ml.estimators.streaming import StreamingKMeans as StreamingKMeans
    from .ml.estimators.streaming import StreamingKMeansModel as StreamingKMeansModel
    from .ml.estimators.xmeans import XMeans as XMeans
    from .ml.estimators.xmeans import XMeansModel as XMeansModel
    from .ml.evaluator import ClusteringEvaluator as ClusteringEvaluator

__version__ = "0.2.0"

# Imported on first use: workers need only the kernels, and `--help` needs neither them nor Spark.
_MODULES = {
    "KMeans": "ml.estimators.kmeans",
    "KMeansModel": "ml.estimators.kmeans",
    "BalancedKMeans": "ml.estimators.balanced",
    "BalancedKMeansModel": "ml.estimators.balanced",
    "KMedoids": "ml.estimators.kmedoids",
    "KMedoidsModel": "ml.estimators.kmedoids",
    "FuzzyCMeans": "ml.estimators.fuzzy",
    "FuzzyCMeansModel": "ml.estimators.fuzzy",
    "SoftKMeans": "ml.estimators.soft",
    "SoftKMeansModel": "ml.estimators.soft",
    "KernelKMeans": "ml.estimators.kernel",
    "KernelKMeansModel": "ml.estimators.kernel",
    "LinkedKMeans": "ml.estimators.linked",
    "LinkedKMeansModel": "ml.estimators.linked",
    "SequenceKMeans": "ml.estimators.sequence",
    "SequenceKMeansModel": "ml.estimators.sequence",
    "StreamingKMeans": "ml.estimators.streaming",
    "StreamingKMeansModel": "ml.estimators.streaming",
    "BisectingKMeans": "ml.estimators.bisecting",
    "BisectingKMeansModel": "ml.estimators.bisecting",
    "choose_k": "ml.choose_k",
    "ClusteringEvaluator": "ml.evaluator",
    "ISODATA": "ml.estimators.isodata",
    "ISODATAModel": "ml.estimators.isodata",
    "LBG": "ml.estimators.lbg",
    "LBGModel": "ml.estimators.lbg",
    "XMeans": "ml.estimators.xmeans",
    "XMeansModel": "ml.estimators.xmeans",
    "load": "loaded",
}
__all__ = ["EngineError", "InputError", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)
