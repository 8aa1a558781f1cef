"""The flag for rows that are farther from their centre than most training rows were."""

from __future__ import annotations

from typing import Any

import numpy as np
from pyspark.sql import Column
from pyspark.sql import functions as F

from kmeans_spark.insight.drift import tiny_clusters
from kmeans_spark.insight.sample import DISTANCE, PREDICTION
from kmeans_spark.ml.data.survey import by_cluster


def outlier_flag(baseline: dict[str, Any], quantile: float, tiny_share: float) -> Column:
    limits = [
        float(np.interp(quantile, baseline["quantile_levels"], distances)) if distances else -np.inf
        for distances in baseline["distance_quantiles"]
    ]
    for cluster in tiny_clusters(baseline["sizes"], tiny_share):
        limits[cluster] = -np.inf
    return F.col(DISTANCE) > by_cluster(limits, F.col(PREDICTION))
