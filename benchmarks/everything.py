"""Every estimator and command on a small and a large input, beside its nearest peer.

python -m benchmarks.everything [estimators] [commands] [--reuse]

The inputs are unlike the other benchmarks': scikit-learn's 1,797 digits of 64 pixels, and 500,000
rows of 24 correlated, heavy-tailed columns.
"""

import os
import shutil
import subprocess
import sys
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path

import kmedoids
import numpy as np
import pandas as pd
import skfuzzy
from hmmlearn.hmm import CategoricalHMM
from pyspark.sql import functions as F
from sklearn import cluster, datasets, metrics, mixture
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

from kmeans_spark import StreamingKMeans
from kmeans_spark.ml.registry import ESTIMATORS

from .peers import Fit, kept
from .workloads import ROOT, WORK, print_header, print_row, session, timed

K = 10
MLLIB_JOB = """
import sys
from pyspark.ml import Pipeline, clustering, feature
from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[*]").config("spark.driver.memory", "4g").getOrCreate()
df = spark.read.csv(sys.argv[1], header=True, inferSchema=True)
assembler = feature.VectorAssembler(inputCols=df.columns, outputCol="features")
model = Pipeline(stages=[assembler, clustering.KMeans(k=10)]).fit(df)
model.save("mllib/model")
model.transform(df).drop("features").write.parquet("mllib/assignments")
"""


def tables():
    random = np.random.default_rng(7)
    factors = random.normal(0, 3, (12, 8))[random.zipf(1.4, 500_000) % 12]
    factors += random.standard_t(5, factors.shape)
    large = factors @ random.normal(size=(8, 24)) + random.laplace(size=(500_000, 24))
    return {"small": datasets.load_digits().data, "large": large.round(4)}


def symbols(rows):
    """Each row as a sequence: the quartile of each of its values."""
    return np.searchsorted(np.quantile(rows, [0.25, 0.5, 0.75]), rows)


def peer(name, rows, k):
    """The peer's name, and a function that fits it. Some can take only part of the large input."""
    some = rows[:10_000]
    if name == "kmedoids":
        return "FasterPAM, 10,000 rows", lambda: kmedoids.fasterpam(
            metrics.pairwise_distances(some), k, random_state=0
        )
    if name == "fuzzy":
        return "scikit-fuzzy", lambda: skfuzzy.cmeans(
            rows.T, k, 2, 1e-4 * len(rows) ** 0.5, 300, seed=0
        )
    if name == "balanced":
        from faiss.contrib.e_means import NumpyEmeansBalanced

        narrow = np.ascontiguousarray(rows, np.float32)
        return "FAISS's balanced e-means", lambda: NumpyEmeansBalanced(rows.shape[1], k).train(
            narrow
        )
    if name == "sequence":
        model, lengths = CategoricalHMM(4, implementation="scaling"), [rows.shape[1]] * len(some)
        return "hmmlearn, one model, 10,000 rows", lambda: model.fit(
            symbols(some).reshape(-1, 1), lengths
        )
    label, estimator = {
        "soft": ("GaussianMixture", mixture.GaussianMixture(k, covariance_type="spherical")),
        "bisecting": ("BisectingKMeans", cluster.BisectingKMeans(k)),
        "kernel": (
            "Nystroem + KMeans",
            make_pipeline(Nystroem(n_components=500), cluster.KMeans(k)),
        ),
        "linked": ("KMeans, 200 cells", cluster.KMeans(200, max_iter=20)),
        "streaming": ("MiniBatchKMeans", cluster.MiniBatchKMeans(k)),
    }.get(name, ("KMeans, told our k", cluster.KMeans(k)))
    return f"scikit-learn {label}", lambda: estimator.fit(rows)


def timed_peer(name, rows, k):
    label, fit = peer(name, rows, k)
    return Fit(timed(fit)[0], 0, 0, label)


def estimators():
    spark, frames = session(), {}
    for size, rows in tables().items():
        path = WORK / f"everything-{size}.parquet"
        table = pd.DataFrame({"features": list(rows), "symbols": list(symbols(rows))})
        table.to_parquet(path, row_group_size=125_000)
        frames[size] = rows, spark.read.parquet(str(path))
    steps = "`fit`", "`transform`", "peer's fit"
    print_header("estimator", "peer", *(f"{size}: {step}" for size in frames for step in steps))
    for name, kind in (ESTIMATORS | {"streaming": StreamingKMeans}).items():
        options, times = {} if name in ("xmeans", "isodata") else {"k": K}, []
        estimator = kind(featuresCol="symbols" if name == "sequence" else "features", **options)
        for size, (rows, df) in frames.items():
            repeats = 2 if size == "small" else 1  # The first also warms up.
            seconds, model = timed(partial(estimator.fit, df), repeats)
            labelling = timed(model.transform(df).agg(F.sum("prediction")).first, repeats)[0]
            key, reuse = f"everything-{name}-{size}", "--reuse" in sys.argv
            theirs = kept(key, reuse, timed_peer, name, rows, model.numClusters)
            times += [seconds, labelling, theirs.seconds]
        print_row(f"`{kind.__name__}`", theirs.note, *(f"{time:.2f}" for time in times))
    spark.stop()


def commands():
    def command(name, *words):
        return [sys.executable, "-m", "kmeans_spark.pipeline", name, *words]

    def submitted(name, *words):
        submit = Path(sys.executable).with_name("spark-submit")
        return [submit, "--conf", "spark.driver.host=127.0.0.1", ROOT / f"jobs/{name}.py", *words]

    file = "--input=in/rows.csv"
    jobs = {
        "train": ["train", file, f"--k={K}", "--output=a"],
        "train --k auto": ["train", file, "--output=b"],
        "predict": ["predict", "--model=a", file, "--output=c"],
        "evaluate": ["evaluate", "--input=a/assignments"],
        "stream --once": ["stream", "--once", "--input=in", f"--k={K}", "--output=d"],
    }
    mllib, export = "an MLlib script: read, fit, save, label", "`export`"
    seconds, sizes = defaultdict(list), tables()
    for (size, rows), how in product(sizes.items(), (command, submitted)):
        folder = WORK / f"everything-{size}-{how.__name__}"
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "in").mkdir(parents=True)
        pd.DataFrame(rows).add_prefix("x").to_csv(folder / "in/rows.csv", index=False)
        runs = {f"`{label}`": how(*words) for label, words in jobs.items()}
        runs[export] = how is command and command("export", "--model=a", "--dialect=duckdb")
        runs[mllib] = how is command and [sys.executable, "-c", MLLIB_JOB, "in/rows.csv"]
        for label, words in runs.items():
            run = partial(subprocess.run, words, cwd=folder, check=True, capture_output=True)
            seconds[label].append(f"{timed(run)[0]:.1f}" if words else "")
    ways = [f"{size}: {way}" for size in sizes for way in ("command", "`spark-submit`")]
    print_header("from a CSV file, with starting Spark", *ways)
    for label, times in seconds.items():
        print_row(label, *times)


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    for part in (estimators, commands):
        if part.__name__ in sys.argv or {"estimators", "commands"}.isdisjoint(sys.argv):
            part()
