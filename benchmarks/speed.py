"""K-means beside MLlib, scikit-learn and FAISS, on the same cores.

python -m benchmarks.speed [--only SECTION,...] [--workloads NAME,...] [--reuse]
"""

import argparse
from functools import cache, partial
from statistics import geometric_mean

import numpy as np
from pyspark.sql import functions as F

from kmeans_spark import KMeans
from kmeans_spark.algorithms.lloyd import Stop, lloyd
from kmeans_spark.distances import Euclidean
from kmeans_spark.memory import MemoryRows
from kmeans_spark.ml.data.training import training
from kmeans_spark.rows import Block

from . import peers
from .peers import ITERATIONS, Fit
from .workloads import (
    GENERATED,
    PUBLIC,
    WORKLOADS,
    as_vectors,
    best,
    generate,
    inputs,
    parquet,
    print_header,
    print_row,
    session,
    timed,
)

FIXED = {"refine": False, "maxIter": ITERATIONS, "tol": 0.0}
spark = cache(lambda: session(**{"spark.executorEnv.OPENBLAS_NUM_THREADS": "1"}))


def fit_parquet(path, k, **options):
    df = spark().read.parquet(path)
    return KMeans(k=k, **inputs(df), **options).fit(df)


def ours(name, rows, timer, **options):
    seconds, model = timer(lambda: fit_parquet(parquet(name), WORKLOADS[name].k, **options))
    return Fit.of(seconds, model.summary.numIter, rows, model.clusterCenters())


def against_mllib(names, reuse):
    """Parquet to model, 20 iterations, no search."""
    print_header("workload", "ours, s (iterations)", "MLlib", "speed-up", "our cost / MLlib's", "")
    ratios = []
    for name in names:
        rows, path, k = generate(name), parquet(name), WORKLOADS[name].k
        us = ours(name, rows, partial(timed, repeats=2), **FIXED)
        them = peers.kept(f"mllib-{name}", reuse, peers.mllib, spark(), path, rows, k)
        ratio = them.seconds / us.seconds
        ratios += [ratio] * (name in GENERATED)
        print_row(name, us, them, f"{ratio:.1f}x", f"{us.cost / them.cost:.3f}", them.note)
    if ratios:
        print(f"\nGeometric mean over the generated workloads: {geometric_mean(ratios):.1f}x")


def against_sklearn(names, reuse):
    """Default fits from the same Parquet files."""
    print_header("workload", "ours, s (iterations)", "scikit-learn", "speed-up", "cost ratio")
    for name in (name for name in names if WORKLOADS[name].layout != "sparse"):
        rows, path, k = generate(name), parquet(name), WORKLOADS[name].k
        us = ours(name, rows, best)
        them = peers.kept(f"sklearn-{name}", reuse, peers.sklearn_default, path, rows, k)
        print_row(name, us, them, f"{them.seconds / us.seconds:.1f}x", f"{us.cost / them.cost:.4f}")


def iterations(names, reuse):
    """20 iterations from the same centres, with the data already loaded."""
    flops, bandwidth = machine_limits()
    print(
        f"\nLimits on all cores: sgemm {flops / 1e9:.0f} GFLOP/s, reads {bandwidth / 1e9:.0f} GB/s"
    )
    columns = ["in memory", "on Spark", "scikit-learn", "FAISS", "speed-up", "on Spark"]
    print_header("workload", *columns, "of sgemm", "of bandwidth", "cost / scikit-learn's")
    for name in (name for name in names if WORKLOADS[name].layout != "sparse"):
        rows, k = generate(name), WORKLOADS[name].k
        distinct = np.unique(
            rows[np.random.default_rng(0).permutation(len(rows))[: 50 * k]], axis=0
        )
        start = np.random.default_rng(0).permutation(distinct)[:k].astype(np.float64)
        repeats = 10 if rows.size * k < 3e8 else 3 if rows.size * k < 1e10 else 1

        def iterate(held, start=start):
            return lloyd(held, Euclidean(), [start], Stop(ITERATIONS, 0))[0]

        iterate(MemoryRows.split(Block.of(rows[: 4 * k + 1000])))
        seconds, run = timed(lambda rows=rows: iterate(MemoryRows.split(Block.of(rows))), repeats)
        us = Fit.of(seconds, len(run.history), rows, run.centres)
        df = spark().read.parquet(parquet(name))
        with training(df, KMeans(**inputs(df))) as data:
            through = timed(lambda data=data: iterate(data.rows), 2)[0]
        sklearn, faiss = (
            peers.kept(f"{peer.__name__}-{name}", reuse, peer, rows, start, repeats)
            for peer in (peers.sklearn_from, peers.faiss_from)
        )
        rival = min(peer.seconds / peer.iterations for peer in (sklearn, faiss)) * us.iterations
        rate = (us.iterations + 1) / seconds  # passes a second
        speed = f"{rival / seconds:.1f}x", f"{rival / through:.1f}x"
        shares = f"{2 * rows.size * k * rate / flops:.0%}", f"{rows.nbytes * rate / bandwidth:.0%}"
        cost = f"{us.cost / sklearn.cost:.4f}"
        print_row(name, us, f"{through:.2f}", sklearn, faiss, *speed, *shares, cost)


def machine_limits():
    square = np.ones((4096, 4096), np.float32)
    large = MemoryRows.split(Block.of(np.ones((1 << 20, 256), np.float32)))
    reading = timed(lambda: large.aggregate(lambda block, _: block.rows.max(), None), 3)[0]
    return 2 * 4096**3 / timed(lambda: square @ square, 3)[0], 2**30 / reading


def transform(names, reuse):
    """Label the Parquet files with the same centres, and add up the labels."""
    print_header("workload", "ours, s", "MLlib", "speed-up")
    for name in names:
        df = spark().read.parquet(parquet(name))
        model = fit_parquet(
            parquet(name), WORKLOADS[name].k, initMode="random", refine=False, maxIter=1
        )
        us, them = labelling(model, df), labelling(model.toMLlib(), as_vectors(df))
        print_row(name, f"{us:.2f}", f"{them:.2f}", f"{them / us:.1f}x")


def labelling(model, df):
    return best(lambda: model.transform(df).agg(F.sum("prediction")).first())[0]


SECTIONS = {
    "mllib": against_mllib,
    "default": against_sklearn,
    "iterations": iterations,
    "transform": transform,
}


def main():
    available = [name for name in WORKLOADS if name in GENERATED or PUBLIC.is_dir()]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(SECTIONS))
    parser.add_argument("--workloads", default=",".join(available))
    parser.add_argument("--reuse", action="store_true", help="take the peers' last results")
    arguments = parser.parse_args()
    for name in ("mid", "table"):  # Warm the JVM, the workers and the kernels' cache.
        fit_parquet(parquet(name, rows=200_000), 100, maxIter=3)
    for section in arguments.only.split(","):
        print("\n" + SECTIONS[section].__doc__)
        SECTIONS[section](arguments.workloads.split(","), arguments.reuse)


if __name__ == "__main__":
    main()
