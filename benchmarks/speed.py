"""K-means beside MLlib, scikit-learn, its Intel extension and FAISS, on the same cores.

python -m benchmarks.speed [--only SECTION,...] [--workloads NAME,...] [--reuse]

Each section runs in a new process, and every session has Spark's defaults.
"""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from pyspark.sql import functions as F

from kmeans_spark import KMeans
from kmeans_spark.algorithms.lloyd import Stop, lloyd
from kmeans_spark.distances import Euclidean
from kmeans_spark.memory import MemoryRows
from kmeans_spark.rows import Block
from tests.cluster import servers

from . import peers
from .peers import ITERATIONS, Fit
from .workloads import (
    GENERATED,
    MEMORY,
    PUBLIC,
    ROOT,
    WORKLOADS,
    as_vectors,
    best,
    generate,
    inputs,
    one_blas_thread,
    parquet,
    print_header,
    print_row,
    session,
    timed,
)

FIXED = {"refine": False, "maxIter": ITERATIONS, "tol": 0.0}
IN_EVERY_RUNTIME = ("tall", "mid", "wide")


def apart(function, *arguments):
    """Call it in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def fit_parquet(spark, path, k, **options):
    df = spark.read.parquet(path)
    return KMeans(k=k, **inputs(df), **options).fit(df)


def warmed(spark):
    """After small fits, which start the workers and warm the JVM."""
    for name in ("mid", "table"):
        fit_parquet(spark, parquet(name, rows=200_000), 100, maxIter=3)
    return spark


def ours(spark, name, timer, **options):
    path, k = parquet(name), WORKLOADS[name].k
    seconds, model = timer(lambda: fit_parquet(spark, path, k, **options))
    return Fit.of(seconds, model.summary.numIter, generate(name), model.clusterCenters())


def mllib(spark, name):
    return peers.mllib(spark, parquet(name), generate(name), WORKLOADS[name].k)


def beside_mllib(names, us, them):
    print_header("workload", "ours", "MLlib", "its solver", "speed-up", "our cost / MLlib's")
    ratios = []
    for name in names:
        a, b = us(name), them(name)
        ratios += [b.seconds / a.seconds] * (name in GENERATED)
        speed, cost = f"{b.seconds / a.seconds:.1f}x", f"{a.cost / b.cost:.3f}"
        print_row(f"`{name}`", a, b, b.note, speed, cost)
    if ratios:
        print(f"\nGeometric mean over the generated workloads: {geometric_mean(ratios):.1f}x")


def in_session(spark, runtime, names, reuse):
    warmed(spark)
    beside_mllib(
        names,
        lambda name: ours(spark, name, partial(timed, repeats=2), **FIXED),
        lambda name: peers.kept(f"mllib-{runtime}-{name}", reuse, mllib, spark, name),
    )


def local(names, reuse):
    """Parquet to model in local mode: 20 iterations, and no search."""
    in_session(session(), "local", names, reuse)


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder, one_blas_thread():
        yield Path(folder)


def cluster(names, reuse):
    """The same on two standalone executors."""
    settings = MEMORY | {"spark.executorEnv.PYTHONPATH": str(ROOT)}
    with (
        scratch() as folder,
        servers.standalone(folder) as url,
        servers.application(url, settings) as spark,
    ):
        servers.wait_until(lambda: servers.executors(spark) == 2)
        in_session(spark, "cluster", [x for x in names if x in IN_EVERY_RUNTIME], reuse)


def connect(names, reuse):
    """The same through Spark Connect."""
    with scratch() as folder, servers.connect(folder, MEMORY) as spark:
        in_session(spark, "connect", [x for x in names if x in IN_EVERY_RUNTIME], reuse)


def _our_first(name):
    return ours(session(), name, timed, **FIXED)


def _their_first(name):
    return mllib(session(), name)


def _choose_solver(name):
    peers.faster_solver(session(), parquet(name), WORKLOADS[name].k)


def first(names, reuse):
    """The first fit of a new process and its new local session."""

    def theirs(name):
        if not Path(f"{parquet(name)}.solver").exists():  # The trial would warm the session.
            apart(_choose_solver, name)
        return peers.kept(f"mllib-first-{name}", reuse, apart, _their_first, name)

    beside_mllib([x for x in names if x in IN_EVERY_RUNTIME], partial(apart, _our_first), theirs)


def dense(names):
    return [name for name in names if WORKLOADS[name].layout != "sparse"]


def default(names, reuse):
    """Default fits from the same Parquet files."""
    spark = warmed(session())
    print_header("workload", "ours", "scikit-learn", "speed-up", "our cost / scikit-learn's")
    for name in dense(names):
        rows, path, k = generate(name), parquet(name), WORKLOADS[name].k
        us = ours(spark, name, best)
        them = peers.kept(f"sklearn-{name}", reuse, peers.sklearn_default, path, rows, k)
        speed, cost = f"{them.seconds / us.seconds:.1f}x", f"{us.cost / them.cost:.4f}"
        print_row(f"`{name}`", us, them, speed, cost)


def iterations(names, reuse):
    """20 iterations from the same centres, with the data already loaded."""
    print_header("workload", "ours", "scikit-learn", "its Intel extension", "FAISS", "speed-up")
    for name in dense(names):
        rows, k = generate(name), WORKLOADS[name].k
        distinct = np.unique(
            rows[np.random.default_rng(0).permutation(len(rows))[: 50 * k]], axis=0
        )
        start = np.random.default_rng(0).permutation(distinct)[:k].astype(np.float64)
        repeats = 10 if rows.size * k < 3e8 else 2 if rows.size * k < 2e9 else 1

        def iterate(held, start=start):
            return lloyd(held, Euclidean(), [start], Stop(ITERATIONS, 0))[0]

        iterate(MemoryRows.split(Block.of(rows[: 4 * k + 1000])))
        seconds, run = timed(lambda rows=rows: iterate(MemoryRows.split(Block.of(rows))), repeats)
        us = Fit.of(seconds, len(run.history), rows, run.centres)
        rivals = [
            peers.kept(f"{peer.__name__}-{name}", reuse, peer, rows, start, repeats)
            for peer in (peers.sklearn_from, peers.intel_from, peers.faiss_from)
        ]
        fastest = min(peer.seconds / peer.iterations for peer in rivals) * us.iterations
        print_row(f"`{name}`", us, *rivals, f"{fastest / seconds:.1f}x")


def transform(names, reuse):
    """Label the Parquet files with the same centres, and add up the labels."""
    spark = session()
    print_header("workload", "ours", "MLlib", "speed-up")
    for name in names:
        path, k = parquet(name), WORKLOADS[name].k
        model = fit_parquet(spark, path, k, initMode="random", refine=False, maxIter=1)
        df = spark.read.parquet(path)
        us, them = (
            labelling(model, lambda df=df: df),
            labelling(model.toMLlib(), partial(as_vectors, df)),
        )
        print_row(f"`{name}`", f"{us:.2f}", f"{them:.2f}", f"{them / us:.1f}x")


def labelling(model, rows):
    return best(lambda: model.transform(rows()).agg(F.sum("prediction")).first())[0]


SECTIONS = {
    section.__name__: section
    for section in (local, cluster, connect, first, default, iterations, transform)
}


def main():
    available = [name for name in WORKLOADS if name in GENERATED or PUBLIC.is_dir()]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(SECTIONS))
    parser.add_argument("--workloads", default=",".join(available))
    parser.add_argument("--reuse", action="store_true", help="take the peers' last results")
    arguments = parser.parse_args()
    for section in map(SECTIONS.get, arguments.only.split(",")):
        print("\n" + section.__doc__, flush=True)
        apart(section, arguments.workloads.split(","), arguments.reuse)


if __name__ == "__main__":
    main()
