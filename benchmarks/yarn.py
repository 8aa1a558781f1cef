"""`mid` from HDFS on YARN, beside MLlib on the same containers.

python -m benchmarks.yarn [ROWS]

It starts the servers of `make test-hadoop`, which must have fetched them. Each side has an
application of its own, in client mode with conf/yarn.conf, but on two executors of one core. Our
kernels have been compiled before its first fit. A small ROWS only tries the benchmark out.
"""

import os
import sys
import tempfile
from pathlib import Path

from kmeans_spark.filesystem import Location
from tests.cluster.servers import application, properties
from tests.hadoop import servers

from . import peers
from .speed import FIXED, apart, fit_parquet
from .workloads import (
    ROOT,
    WORKLOADS,
    as_vectors,
    generate,
    parquet,
    print_header,
    print_row,
    timed,
)

NAME, PATH = "mid", "hdfs:///mid"
K = WORKLOADS[NAME].k
SETTINGS = {
    "spark.submit.deployMode": "client",
    "spark.executor.instances": 2,
    "spark.executor.cores": 1,
    "spark.yarn.dist.archives": "",
    "spark.pyspark.python": sys.executable,
    "spark.executorEnv.PYTHONPATH": ROOT,
    "spark.executorEnv.OPENBLAS_NUM_THREADS": 1,
}


def _ours(spark, _):
    return fit_parquet(spark, PATH, K, **FIXED)


def _theirs(spark, solver):
    from pyspark.ml.clustering import KMeans

    df = as_vectors(spark.read.parquet(PATH)).cache()
    df.count()
    model = KMeans(k=K, solver=solver, maxIter=peers.ITERATIONS, tol=0, seed=1).fit(df)
    df.unpersist()
    return model


def _fits(fit, solver, rows):
    """The first fit of a new application, and the better of the next two."""
    found = []
    with application("yarn", {}, launch=properties("yarn") | SETTINGS) as spark:
        for repeats in (1, 2):
            seconds, model = timed(lambda: fit(spark, solver), repeats)
            found.append((seconds, model.summary.numIter, model.clusterCenters()))
    matrix = generate(NAME, rows)
    return [peers.Fit.of(seconds, count, matrix, centres) for seconds, count, centres in found]


def _prepare(rows):
    """Copy the input to HDFS. Local fits compile the kernels and choose the solver for MLlib."""
    local = parquet(NAME, rows=rows)
    with application("local[2]", {"spark.hadoop.fs.defaultFS": "file:///"}) as spark:
        place = Location(spark, os.environ["HDFS"]) / NAME
        place._fs.copyFromLocalFile(place._make_path(f"file:{local}"), place._path)
        fit_parquet(spark, local, K, **FIXED)
        return peers.faster_solver(spark, local, K)


def main(rows=None):
    with tempfile.TemporaryDirectory() as folder, servers.hadoop(Path(folder)) as site:
        os.environ.update(site.variables, HDFS=site.hdfs)
        solver = apart(_prepare, rows)
        ours, theirs = (apart(_fits, fit, solver, rows) for fit in (_ours, _theirs))
    print_header("on YARN", "ours", "MLlib", "its solver", "speed-up", "our cost / MLlib's")
    for name, a, b in zip(("first fit", "later fits"), ours, theirs, strict=True):
        print_row(name, a, b, solver, f"{b.seconds / a.seconds:.1f}x", f"{a.cost / b.cost:.3f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
