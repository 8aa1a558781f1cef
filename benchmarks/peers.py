"""The peers, each at its best. Every timing is returned as a `Fit`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from .workloads import WORK, as_vectors, best, read_matrix, timed, true_cost

ITERATIONS = 20


@dataclass
class Fit:
    seconds: float
    iterations: int
    cost: float  # always recomputed from the centres
    note: str = ""

    @staticmethod
    def of(seconds, iterations, rows, centres, note=""):
        return Fit(seconds, int(iterations), true_cost(rows, centres), note)

    def __str__(self):
        return f"{self.seconds:.2f} ({self.iterations})"


def kept(key, reuse, measure, *arguments):
    """A slow peer's result: measured and kept, or with `reuse` taken from an earlier run."""
    path = WORK / f"{key}.json"
    if not (reuse and path.exists()):
        path.write_text(json.dumps(asdict(measure(*arguments))))
    return Fit(**json.loads(path.read_text()))


def faster_solver(spark, path, k):
    """Of MLlib's two, by a trial that is made once for each input."""
    from pyspark.ml.clustering import KMeans

    choice = Path(f"{path}.solver")
    if not choice.exists():
        # Its block solver fails when repeated rows leave it fewer than k starting centres.
        some = as_vectors(spark.read.parquet(path)).sample(0.05, seed=1)
        trial = some.distinct().coalesce(2).cache()

        def tried(solver):
            estimator = KMeans(k=k, solver=solver, initMode="random", maxIter=3, tol=0, seed=1)
            return timed(lambda: estimator.fit(trial), 2)[0]

        choice.write_text(min(["row", "block"], key=tried))
        trial.unpersist(blocking=True)
    return choice.read_text()


def mllib(spark, path, rows, k):
    """Parquet to model: read, cache, and fit with its faster solver."""
    from pyspark.ml.clustering import KMeans

    solver = faster_solver(spark, path, k)
    df = as_vectors(spark.read.parquet(path)).cache()
    loading = timed(df.count)[0]
    estimator = KMeans(k=k, solver=solver, maxIter=ITERATIONS, tol=0, seed=1)
    seconds, model = timed(lambda: estimator.fit(df))
    df.unpersist(blocking=True)
    return Fit.of(loading + seconds, model.summary.numIter, rows, model.clusterCenters(), solver)


def sklearn_default(path, rows, k):
    from sklearn.cluster import KMeans

    seconds, model = best(lambda: KMeans(k, random_state=0).fit(read_matrix(path)))
    return Fit.of(seconds, model.n_iter_, rows, model.cluster_centers_)


def sklearn_from(rows, centres, repeats):
    from sklearn.cluster import KMeans

    return _iterated(KMeans, rows, centres, repeats)


def intel_from(rows, centres, repeats):
    from sklearnex.cluster import KMeans

    return _iterated(KMeans, rows, centres.astype(rows.dtype), repeats)


def _iterated(kind, rows, centres, repeats):
    estimator = kind(len(centres), init=centres, n_init=1, max_iter=ITERATIONS, tol=0)
    seconds, model = timed(lambda: estimator.fit(rows), repeats)
    return Fit.of(seconds, model.n_iter_, rows, model.cluster_centers_)


def faiss_from(rows, centres, repeats):
    import faiss

    narrow, start = rows.astype(np.float32), centres.astype(np.float32)
    model = faiss.Kmeans(
        rows.shape[1],
        len(centres),
        niter=ITERATIONS,
        min_points_per_centroid=1,
        max_points_per_centroid=len(rows),  # It would otherwise train on a sample.
    )
    seconds, _ = timed(lambda: model.train(narrow, init_centroids=start), repeats)
    return Fit.of(seconds, len(model.obj), rows, model.centroids)
