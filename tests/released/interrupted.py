"""The fits whose checkpoints are in checkpoints/, taken after the first iteration or level.

A file's name ends in the fingerprint that the release gave it, so these must not change.
"""

import numpy as np
from pyspark.ml.linalg import Vectors

import kmeans_spark as ks


def fits(spark, folder):
    """By name: the estimator and its DataFrame."""
    values = np.sin(np.arange(1, 361) ** 2.0).round(3).reshape(-1, 3)
    rows = [
        (x, y, 2 + w, "abc"[i % 3], f"{i * i:b}", Vectors.sparse(40_000, {3: x, 9 + i % 2: y}))
        for i, (x, y, w) in enumerate(values.tolist())
    ]
    df = spark.createDataFrame(rows, ["x", "y", "w", "kind", "bits", "wide"]).coalesce(1)
    plain, quick = {"featuresCols": ["x", "y"]}, {"k": 5, "refine": False}
    earlier = ks.KMeansModel.load(str(folder / "checkpoints" / "earlier"))
    estimators = {
        "kmeans": ks.KMeans(**plain, **quick, tol=0),
        "weighted": ks.KMeans(**plain, **quick, weightCol="w", categoricalCols=["kind"]),
        "warm": ks.KMeans(initialCenters=earlier),
        "sparse": ks.KMeans(featuresCol="wide", **quick),
        "kmedoids": ks.KMedoids(**plain, **quick),
        "fuzzy": ks.FuzzyCMeans(**plain, **quick, maxIter=5),
        "soft": ks.SoftKMeans(**plain, **quick, maxIter=5),
        "bisecting": ks.BisectingKMeans(**plain, k=5),
        "xmeans": ks.XMeans(**plain, kMax=4),
        "lbg": ks.LBG(**plain, **quick),
        "isodata": ks.ISODATA(**plain, k=3, maxStd=0.5, mergeDistance=0.1, minClusterSize=2),
        "kernel": ks.KernelKMeans(**plain, **quick, numLandmarks=20),
        "linked": ks.LinkedKMeans(**plain, k=2, numCells=12),
        "sequence": ks.SequenceKMeans(featuresCol="bits", numStates=2, nInit=1, maxIter=3),
        "streaming": ks.StreamingKMeans(**plain, **quick),
    }
    return {name: (estimator, df) for name, estimator in estimators.items()}
