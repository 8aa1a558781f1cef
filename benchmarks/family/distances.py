"""Distances, robust and soft fits beside their peers.

python -m benchmarks.family.distances [PART...]

An iteration's time is the median gap between progress reports, from the first 100 rows of `mid` as
centres, so it has no reading or seeding. The divergences need positive rows, so 8 is added to every
value. Slow peers run on some of the rows, and their times are scaled up. Where no library has the
fit, the peer is the iteration as a SciPy user would write it. Minkowski has fast paths for whole
and half values of p, which are those timed.
"""

import argparse
import time
from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

from kmeans_spark import FuzzyCMeans, KMeans, KMedoids, SoftKMeans

from .. import workloads
from ..workloads import print_header, print_row, timed

K = workloads.WORKLOADS["mid"].k
VARIANTS = {
    "euclidean": (KMeans, {}),
    "cosine": (KMeans, {"distanceMeasure": "cosine"}),
    "kl": (KMeans, {"distanceMeasure": "kl"}),
    "generalized-i": (KMeans, {"distanceMeasure": "generalized-i"}),
    "itakura-saito": (KMeans, {"distanceMeasure": "itakura-saito"}),
    "manhattan": (KMeans, {"distanceMeasure": "manhattan"}),
    "chebyshev": (KMeans, {"distanceMeasure": "chebyshev"}),
    "minkowski, p=3": (KMeans, {"distanceMeasure": "minkowski", "p": 3}),
    "minkowski, p=1.5": (KMeans, {"distanceMeasure": "minkowski", "p": 1.5}),
    "trim=0.02": (KMeans, {"trim": 0.02}),
    "fuzzy": (FuzzyCMeans, {}),
    "soft": (SoftKMeans, {}),
    "k-medoids": (KMedoids, {}),
}
SHIFT = 8  # makes every value positive, as the divergences need


@cache
def spark():
    return workloads.session(**{"spark.kmeans.driverBytes": "0"})


@cache
def matrix(rows):
    return workloads.read_matrix(workloads.parquet("mid", rows=rows)) + np.float32(SHIFT)


@cache
def table(rows):
    df = spark().read.parquet(workloads.parquet("mid", rows=rows))
    df = df.selectExpr(f"transform(features, x -> x + float({SHIFT})) as features").cache()
    df.count()
    return df


def iteration(name, rows=None, count=4, **more):
    """The median seconds between progress reports, so without staging, seeding or compiling."""
    (kind, options), stamps = VARIANTS[name], []
    estimator = kind(initialCenters=matrix(rows)[:K], maxIter=count, tol=0.0, **options, **more)
    estimator.watch(lambda _: stamps.append(time.perf_counter())).fit(table(rows))
    return float(np.median(np.diff(stamps)))


def divergences():
    print_header("unpruned iteration", "seconds", "of Euclidean's")
    names = list(VARIANTS)[:5]
    rounds = [[iteration(name, count=8, pruning="none") for name in names] for _ in range(2)]
    times = np.min(rounds, axis=0)
    for name, seconds in zip(names, times, strict=True):
        print_row(name, f"{seconds:.3f}", f"{seconds / times[0]:.2f}")


def _cosine_fits(fits):
    print_header("whole cosine fit", "seconds", "iterations", "cost")
    rows = workloads.read_matrix(workloads.parquet("mid"))
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    for name, fit in fits.items():
        seconds, model = timed(fit)
        cost = workloads.true_cost(rows, model.clusterCenters()) / 2
        print_row(name, f"{seconds:.1f}", model.summary.numIter, f"{cost:,.0f}")


def cosine():
    df, estimator = spark().read.parquet(workloads.parquet("mid")), KMeans(distanceMeasure="cosine")
    estimator.setK(K).setMaxIter(2).fit(df)  # warms the JVM, as caching does for MLlib
    estimator.setMaxIter(None)
    _cosine_fits(
        {f"kmeans_spark, seed {i}": lambda i=i: estimator.setSeed(i).fit(df) for i in range(3)}
    )


def mllib():
    from pyspark.ml import clustering

    vectors = workloads.as_vectors(spark().read.parquet(workloads.parquet("mid"))).cache()
    vectors.count()
    peer = clustering.KMeans(k=K, distanceMeasure="cosine", seed=0, solver="block")
    _cosine_fits({"MLlib, block solver": lambda: peer.fit(vectors)})


def _one_more(fit):
    """The seconds that a further iteration adds to a warm fit."""
    one = timed(lambda: fit(1), repeats=2)[0]
    return (timed(lambda: fit(4))[0] - one) / 3


def _fuzzy_peer(rows):
    from skfuzzy.cluster import cmeans

    start = np.random.default_rng(0).dirichlet(np.ones(K), len(rows)).T
    return _one_more(lambda count: cmeans(rows.T, K, 2, 0, count, init=start))


def _soft_peer(rows):
    from sklearn.mixture import GaussianMixture

    def fit(count):
        options = {"covariance_type": "spherical", "init_params": "random_from_data", "tol": 0}
        return GaussianMixture(K, max_iter=count, random_state=0, **options).fit(rows)

    return _one_more(fit)


def _scipy_peer(metric, centre, **more):
    """No library has these fits, so this is one iteration as a SciPy user would write it."""

    def step(rows):
        parts = np.array_split(rows, len(rows) // 4096)
        labels = np.concatenate([cdist(part, rows[:K], metric, **more).argmin(1) for part in parts])
        return [centre(rows[labels == c]) for c in range(K) if centre]

    return lambda rows: timed(lambda: step(rows))[0]


def _trimmed_peer(rows):
    from sklearn.cluster import KMeans as Peer

    def step():
        distances = Peer(K, init=rows[:K], max_iter=1).fit(rows[:K]).transform(rows).min(axis=1)
        Peer(K, init=rows[:K], max_iter=1).fit(rows[distances <= np.quantile(distances, 0.98)])

    return timed(step)[0]


# The peer, how to time one iteration of it, and the rows that it gets (None for all).
PEERS = {
    "fuzzy": ("scikit-fuzzy", _fuzzy_peer, 250_000),
    "soft": ("scikit-learn GaussianMixture", _soft_peer, 250_000),
    "manhattan": (
        "SciPy cdist, NumPy median",
        _scipy_peer("cityblock", lambda x: np.median(x, 0)),
        None,
    ),
    "chebyshev": (
        "SciPy cdist, midrange",
        _scipy_peer("chebyshev", lambda x: x.min(0) + x.max(0)),
        None,
    ),
    "minkowski, p=3": ("SciPy cdist alone", _scipy_peer("minkowski", None, p=3), 25_000),
    "minkowski, p=1.5": ("SciPy cdist alone", _scipy_peer("minkowski", None, p=1.5), 25_000),
    "trim=0.02": ("scikit-learn, NumPy quantile", _trimmed_peer, None),
}


def _beside_peers(names):
    print_header("iteration", "250k rows", "1M rows", "peer", "peer, 1M rows", "speed-up")
    for name in names:
        label, peer, size = PEERS[name]
        quarter, whole = iteration(name, 250_000, 3), iteration(name, None, 3)
        rows = matrix(None)
        theirs = peer(rows[:size]) * len(rows) / len(rows[:size])
        figures = f"{quarter:.2f}", f"{whole:.2f}", label, f"{theirs:.1f}", f"{theirs / whole:.1f}"
        print_row(name, *figures)


def soft():
    _beside_peers(list(PEERS)[:2])


def robust():
    _beside_peers(list(PEERS)[2:])


def medoids():
    import kmedoids
    from sklearn.metrics import pairwise_distances

    rows = workloads.public("letter")
    df = spark().createDataFrame([(row,) for row in rows.tolist()], ["features"]).cache()
    KMedoids(k=2).fit(df.limit(100))
    ours, model = timed(lambda: KMedoids(k=26).fit(df))
    theirs, peer = timed(
        lambda: kmedoids.fasterpam(pairwise_distances(np.float32(rows)), 26, random_state=0)
    )
    print_header("k-medoids on Letter", "seconds", "cost")
    print_row("kmeans_spark", f"{ours:.1f}", f"{model.summary.trainingCost:,.0f}")
    print_row("FasterPAM, with its matrix", f"{theirs:.1f}", f"{peer.loss:,.0f}")
    print_header("k-medoids", "250k rows", "1M rows")
    times = [iteration("k-medoids", rows, 3) for rows in (250_000, None)]
    print_row("iteration", *(f"{seconds:.2f}" for seconds in times))


PARTS = {part.__name__: part for part in (divergences, cosine, mllib, soft, robust, medoids)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
