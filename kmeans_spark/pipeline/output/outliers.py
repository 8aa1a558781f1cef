"""New rows against the baseline that a model keeps of its training rows: drift and outliers."""

from __future__ import annotations

from typing import Any

import numpy as np
from pyspark.sql import Column
from pyspark.sql import functions as F

from kmeans_spark.pipeline.columns.labelling import DISTANCE, PREDICTION
from kmeans_spark.pipeline.output.digest import Digest, by_cluster


def drift(now: Digest, baseline: dict[str, Any]) -> dict[str, Any]:
    moved = sum(abs(a - b) for a, b in zip(now.shares, baseline["shares"], strict=True)) / 2
    before = baseline["mean_distance"]
    return {
        "training_shares": baseline["shares"],
        "training_mean_distance": before,
        "training_mean_distances": baseline["mean_distances"],
        "share_shift": moved,
        "mean_distance_ratio": now.mean_distance / before if before else None,
    }


def tiny_clusters(sizes: list[int], share: float) -> list[int]:
    """The clusters so small that their members are outliers, though near their own centre."""
    mean = sum(sizes) / len(sizes)
    limit = min(max(1, share * mean), mean / 2) if share else -1
    return [cluster for cluster, size in enumerate(sizes) if size <= limit]


def outlier_flag(baseline: dict[str, Any], quantile: float, tiny_share: float) -> Column:
    limits = [
        float(np.interp(quantile, baseline["quantile_levels"], distances)) if distances else -np.inf
        for distances in baseline["distance_quantiles"]
    ]
    for cluster in tiny_clusters(baseline["sizes"], tiny_share):
        limits[cluster] = -np.inf
    return F.col(DISTANCE) > by_cluster(limits, F.col(PREDICTION))
