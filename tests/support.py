"""Oracles and small conveniences shared by the tests."""

from contextlib import contextmanager

import numpy as np
import pandas as pd

from kmeans_spark.memory import MemoryRows
from kmeans_spark.ml.data.training import Training
from kmeans_spark.rows import dense


def squared_distances(rows, centres):
    """Brute force in float64."""
    return ((dense(rows)[:, None, :] - np.asarray(centres)[None]) ** 2).sum(axis=2)


def blobs(n=600, d=4, k=3, seed=0, spread=10.0):
    """Rows around k centres, and each row's group."""
    random = np.random.default_rng(seed)
    groups = random.integers(k, size=n)
    return random.normal(0, spread, (k, d))[groups] + random.standard_normal((n, d)), groups


def fit_in_memory(estimator, rows, weights=None, parts=3):
    """Fit any estimator on an array or CSR matrix, without a JVM."""
    rows = np.asarray(rows, float) if isinstance(rows, list) else rows
    names = [f"x{i}" for i in range(rows.shape[1])]
    held = MemoryRows.of(rows, weights, parts)
    estimator = estimator.continued() if hasattr(estimator, "continued") else estimator
    data = Training.of(held, estimator, names, estimator.earlier())
    return estimator.train(estimator.prepared(data))


def score(model, rows, *keys):
    """What `transform` would add, without a JVM: one array a key ("prediction" by default)."""
    keys = keys or ("prediction",)
    found = model.predictor().score(rows, keys)
    return found[keys[0]] if len(keys) == 1 else [found[key] for key in keys]


def frame(spark, rows, partitions=2, **columns):
    """A DataFrame with an array column "features", a row number "row", and any other columns."""
    table = pd.DataFrame({"row": range(len(rows)), "features": dense(rows).tolist(), **columns})
    return spark.createDataFrame(table).repartition(partitions)


def labels_of(model, df, column="prediction"):
    """An output column of `transform`, in the order of "row"."""
    return np.array([row[1] for row in sorted(model.transform(df).select("row", column).collect())])


@contextmanager
def configured(spark, settings):
    """The session with other settings, for a while."""
    before = {key: spark.conf.get(key, None) for key in settings}
    for key, value in settings.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key, value in before.items():
            spark.conf.unset(key) if value is None else spark.conf.set(key, value)


class KeptCheckpoints:
    """A checkpoint store that keeps every fit's latest snapshot in memory."""

    def __init__(self):
        self.kept, self.reads = {}, 0

    def load(self, fingerprint):
        self.reads += fingerprint in self.kept
        return self.kept.get(fingerprint)

    def save(self, fingerprint, snapshot):
        self.kept[fingerprint] = snapshot()
