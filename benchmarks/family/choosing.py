"""How well and how fast k is chosen.

python -m benchmarks.family.choosing accuracy|sweep|bisecting
"""

import argparse

import numpy as np

from kmeans_spark import BisectingKMeans, KMeans, XMeans, choose_k
from kmeans_spark.memory import MemoryRows
from kmeans_spark.ml.choose_k import choose
from kmeans_spark.ml.data.training import Training

from .. import workloads
from ..peers import Fit, kept
from ..workloads import as_vectors, inputs, parquet, print_header, print_row, session, timed

KS = range(2, 21)
PUBLIC = {"s1": 15, "s3": 15, "a1": 20, "a3": 50, "r15": 15, "unbalance": 8, "dim032": 16}
PUBLIC |= {"birch1": 100, "ruspini": 4, "iris_fisher": 3}
# Noise of about unit deviation, and the least gap between two groups' centres.
SHAPES = {
    "round": (lambda random, size: random.normal(size=size), 6),
    "overlapping": (lambda random, size: random.normal(size=size), 4),
    "boxes": (lambda random, size: random.uniform(-1.7, 1.7, size), 6),
    "stretched": (lambda random, size: random.normal(0, np.linspace(0.3, 1.6, size[1]), size), 8),
    "exponential": (lambda random, size: random.exponential(size=size), 8),
    "log-normal": (lambda random, size: random.lognormal(0, 0.8, size), 12),
    "heavy-tailed": (lambda random, size: random.standard_t(3, size), 12),
}


def mixture(shape, k, random):
    """k groups of unequal size and spread, each turned at random, in 2 to 32 columns."""
    noise, gap = SHAPES[shape]
    width, size = random.choice([2, 3, 5, 10, 32]), random.choice([100, 500, 2000])
    centres, side = np.zeros((1, width)), gap * k ** (1 / width) / 2
    while len(centres) < k:
        new, side = random.uniform(-side, side, width), side * 1.001
        if np.linalg.norm(centres - new, axis=1).min() >= gap:
            centres = np.vstack([centres, new])
    groups = []
    for centre in centres:
        turn = np.linalg.qr(random.normal(size=(width, width)))[0] * random.uniform(0.6, 1)
        groups.append(
            centre + noise(random, (int(size * 3 ** random.uniform(-1, 1)), width)) @ turn
        )
    return np.concatenate(groups)


def found(rows):
    """The k of an automatic search, of XMeans, and of the best silhouette in that search."""
    data = Training.of(MemoryRows.of(rows), KMeans(), [""] * rows.shape[1])
    choice = choose(KMeans(), data, None)
    return choice.k, XMeans().train(data).numClusters, choice.toPandas().silhouette.idxmax()


def accuracy(options):
    print_header("data", "true k", "`choose_k`", "`XMeans`")
    for name, k in PUBLIC.items() if workloads.PUBLIC.is_dir() and not options.shapes else ():
        print_row(name, k, *found(workloads.public(name))[:2])
    print_header("groups", "`choose_k` right", "its misses (true: found)", "`XMeans`", "silhouette")
    for shape in options.shapes or SHAPES:
        random = np.random.default_rng([options.seed, list(SHAPES).index(shape)])
        ks = np.array([1, 1, 2, 3, 4, 5, 7, 10, 14, 24])
        results = np.array([found(mixture(shape, k, random)) for k in ks])
        right = [f"{hits} of {len(ks)}" for hits in (results == ks[:, None]).sum(axis=0)]
        misses = [f"{k}: {got}" for k, got in zip(ks, results[:, 0], strict=True) if k != got]
        print_row(shape, right[0], ", ".join(misses), *right[1:])


def mllib_loop(spark, path, ks):
    """Cache once, then fit and score each k. Fewer `ks` than all stand for all, by their mean."""
    from pyspark.ml import clustering, evaluation

    df = as_vectors(spark.read.parquet(path)).cache()
    loading = timed(df.count)[0]

    def trial(k):
        model = clustering.KMeans(k=k, seed=1).fit(df)
        evaluation.ClusteringEvaluator().evaluate(model.transform(df))

    seconds = [round(timed(lambda k=k: trial(k))[0], 1) for k in ks]
    df.unpersist(blocking=True)
    note = f"{loading:.1f} s to cache; k={list(ks)} took {seconds}"
    return Fit(loading + len(KS) * float(np.mean(seconds)), 0, 0.0, note)


def sweep(options):
    spark, path = session(), parquet("table")
    df = spark.read.parquet(path)
    estimator = KMeans(k=max(KS), **inputs(df))
    choose_k(estimator, df.sample(0.1, seed=0), KS)  # starts the workers and loads the kernels
    one, model = timed(lambda: estimator.fit(df), options.repeats)
    many, choice = timed(lambda: choose_k(estimator, df, KS), options.repeats)
    free, automatic = timed(lambda: choose_k(estimator, df))
    print_header("on `table`", "seconds", "result")
    print_row("one fit, k=20", f"{one:.1f}", f"cost {model.summary.trainingCost:.6g}")
    top = f"cost {choice.table[-1].cost:.6g} at k=20; chose {choice.k}"
    print_row("k=2..20", f"{many:.1f}", f"{many / one:.1f}x one fit; {top}")
    print_row("auto", f"{free:.1f}", f"chose {automatic.k}")
    if not options.alone:
        ks = KS[(len(KS) - 1) % options.every // 2 :: options.every]
        peer = kept("mllib-sweep", options.reuse, lambda: mllib_loop(spark, path, ks))
        print_row("MLlib's loop", f"{peer.seconds:.0f}", f"{peer.seconds / many:.1f}x; {peer.note}")


def mllib_bisecting(spark, path, k):
    from pyspark.ml import clustering

    df = as_vectors(spark.read.parquet(path)).cache()
    loading = timed(df.count)[0]
    seconds, model = timed(lambda: clustering.BisectingKMeans(k=k, seed=1).fit(df))
    return Fit(loading + seconds, 20, model.summary.trainingCost, f"{loading:.1f} s to cache")


def bisecting(options):
    spark, path, k = session(), parquet("mid"), workloads.WORKLOADS["mid"].k
    df, estimator = spark.read.parquet(path), BisectingKMeans(k=k)
    BisectingKMeans().fit(df.sample(0.2, seed=0))
    seconds, model = timed(lambda: estimator.fit(df), options.repeats)
    print_header("on `mid`, k=100", "seconds", "cost")
    print_row("`BisectingKMeans`", f"{seconds:.1f}", f"{model.summary.trainingCost:.6g}")
    if not options.alone:
        peer = kept("mllib-bisecting", options.reuse, lambda: mllib_bisecting(spark, path, k))
        print_row(
            "MLlib's", f"{peer.seconds:.0f} ({peer.seconds / seconds:.1f}x)", f"{peer.cost:.6g}"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, sweep, bisecting)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seed", type=int, default=0, help="of the generated groups")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, help="only these generated groups")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--every", type=int, default=1, help="time MLlib at only every n-th k")
    parser.add_argument("--reuse", action="store_true", help="take MLlib's kept result")
    parser.add_argument("--alone", action="store_true", help="leave MLlib out")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
