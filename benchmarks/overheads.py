"""Fixed costs and scaling: jobs, partitions, rows, small tables, and the first run.

python -m benchmarks.overheads
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile

from pyspark.ml.clustering import KMeans as MLlibKMeans
from sklearn.datasets import load_iris

from kmeans_spark import KMeans
from kmeans_spark.algorithms.lloyd import Stop, lloyd
from kmeans_spark.distances import Euclidean
from kmeans_spark.engine.mapped.staging import LOCAL_PASSES
from kmeans_spark.ml.data.training import DRIVER_BYTES, training

from .speed import FIXED
from .workloads import (
    ROOT,
    as_vectors,
    generate,
    parquet,
    peak_memory,
    print_header,
    print_row,
    session,
    timed,
)

EMPTY_SESSION = """
from pyspark.sql import SparkSession
builder = SparkSession.builder.master("local[*]").config("spark.driver.host", "127.0.0.1")
builder.getOrCreate().stop()
"""


def job_overhead(spark):
    """Milliseconds an iteration, on rows too few to matter."""
    spark.conf.set(DRIVER_BYTES, 0)
    spark.conf.set(LOCAL_PASSES, "false")
    start = generate("tall", 4000)[:20].astype(float)
    with training(spark.read.parquet(parquet("tall", rows=4000)), KMeans()) as data:
        passes = [
            timed(lambda: lloyd(data.rows, Euclidean(), [start], Stop(9, 0))) for _ in range(12)
        ]
    return 1000 * statistics.median(t / (len(runs[0].history) + 1) for t, runs in passes)


def scaling(spark):
    def fit(df):
        return KMeans(k=20, **FIXED).fit(df)

    for times in (1, 10):
        df = spark.read.parquet(*[parquet("tall")] * times)
        seconds = timed(lambda df=df: fit(df), 2)[0]
        with peak_memory() as peaks:
            fit(df)
        heap = f"the driver's heap is {peaks['driver'] >> 20} MB"
        print_row(f"{5 * times}M rows of `tall`", f"{seconds:.1f} s; {heap}")
    for count in (4, 1, 500):
        df = spark.read.parquet(parquet("tall")).repartition(count).cache()
        df.count()
        reading = timed(lambda df=df: df.coalesce(2).mapInArrow(_drain, "n long").collect(), 2)[0]
        seconds = timed(lambda df=df: fit(df), 2)[0]
        print_row(
            f"`tall` cached in {count} partitions",
            f"{seconds:.1f} s, of which {reading:.1f} reading",
        )
        df.unpersist()


def _drain(batches):
    for _ in batches:
        pass
    yield from ()


def small_table(spark):
    df = as_vectors(spark.createDataFrame(load_iris().data.tolist())).cache()
    us, them = (timed(lambda kind=kind: kind(k=3).fit(df), 8)[0] for kind in (KMeans, MLlibKMeans))
    print_row("`fit` on 150 rows, warm session", f"{us:.2f} s; MLlib {them:.2f} s")


def command():
    with tempfile.TemporaryDirectory() as folder:
        table = load_iris(as_frame=True).data
        table.to_csv(f"{folder}/iris.csv", index=False)
        train = ["-m", "kmeans_spark.pipeline", "train", "--input", "iris.csv", "--k", "3"]
        # A copy with no compiled kernels, which `-m` finds first.
        uncompiled = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / "kmeans_spark", f"{folder}/kmeans_spark", ignore=uncompiled)
        environment = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/cache"}

        def run(*words):
            options = {"cwd": folder, "env": environment, "capture_output": True, "check": True}
            return timed(lambda: subprocess.run([sys.executable, *words], **options))[0]

        first, *later = (run(*train, "--output", f"out{i}") for i in range(3))
        empty = min(run("-c", EMPTY_SESSION) for _ in range(2))
    print_row("`train` on 150 rows", f"{min(later):.1f} s; an empty session {empty:.1f} s")
    print_row("compiling on the first run", f"{first - min(later):.1f} s")


def main():
    print_header("what", "measured")
    spark = session()
    scaling(spark)
    small_table(spark)
    print_row("an iteration's overhead, if it is a job", f"{job_overhead(spark):.0f} ms")
    spark.stop()
    command()


if __name__ == "__main__":
    main()
