"""The benchmark inputs, and what every benchmark needs to run on them."""

import os
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

ROOT = Path(__file__).parents[1]
WORK = ROOT / "benchmarks" / ".work"  # generated inputs and kept results
PUBLIC = Path(os.environ.get("KMEANS_DATA", ROOT.parent / "shared" / "data"))
SEED = int(os.environ.get("KMEANS_SEED", 1))  # of the drawn workloads
# All that the sessions set. MLlib needs the heap for its cache.
MEMORY = {"spark.driver.memory": "10g", "spark.executor.memory": "6g"}


@dataclass(frozen=True)
class Workload:
    rows: int
    width: int
    k: int
    spread: float = 1.0  # of the groups' centres; rows have unit variance around them
    layout: str = "array"  # or "columns" of doubles, or "sparse" Vectors
    source: str | None = None  # a public data set


def drawn(number):
    """A shape that nobody chose, of 20 to 60 million values."""
    random = np.random.default_rng([SEED, number])
    width, k = (int(np.exp(random.uniform(*np.log(ends)))) for ends in ((4, 256), (8, 500)))
    rows = int(round(random.uniform(2e7, 6e7) / width, -3))
    layout = "columns" if width <= 50 and random.random() < 0.5 else "array"
    return Workload(rows, width, k, round(random.uniform(3, 8) / width**0.5, 2), layout)


WORKLOADS = {
    "tall": Workload(5_000_000, 16, 20),
    "mid": Workload(1_000_000, 64, 100, 0.5),
    "wide": Workload(200_000, 384, 512, 0.3),
    "flat": Workload(10_000_000, 2, 200, 30.0),
    "table": Workload(2_000_000, 30, 10, layout="columns"),
    "text": Workload(200_000, 50_000, 50, layout="sparse"),
    "manyk": Workload(500_000, 32, 5000),
    **{f"drawn{SEED}{letter}": drawn(number) for number, letter in enumerate("ab")},
    "kdd": Workload(494_021, 35, 50, layout="columns", source="kddcup99_10pct"),
    "mnist": Workload(5000, 784, 50, source="mnist_5k"),
    "birch1": Workload(100_000, 2, 100, layout="columns", source="birch1"),
}
GENERATED = [name for name, workload in WORKLOADS.items() if not workload.source]


def public(name):
    table = pq.read_table(PUBLIC / f"{name}.parquet").to_pandas()
    return np.ascontiguousarray(table.drop(columns="label", errors="ignore"), np.float64)


def generate(name, rows=None):
    """Unit Gaussians around 2k groups of unequal size; for `text`, documents on 2k topics."""
    w = WORKLOADS[name]
    if w.source:
        return public(w.source)
    rows, random = rows or w.rows, np.random.default_rng(0)
    shares = random.dirichlet(np.full(2 * w.k, 3.0))
    centres = random.normal(0, w.spread, (2 * w.k, w.width))
    groups = random.choice(2 * w.k, rows, p=shares)
    if w.layout == "sparse":
        return _documents(groups, w.width, random)
    kind = np.float64 if w.layout == "columns" else np.float32
    return centres.astype(kind)[groups] + random.standard_normal((rows, w.width), kind)


def _documents(groups, width, random, length=110):
    """Unit rows of Zipf-distributed terms, half in a common order and half in the topic's."""
    ranks = (width ** random.random((len(groups), length))).astype(np.int32)
    topical = random.random(ranks.shape) < 0.5
    terms = (ranks + topical * random.integers(width, size=groups.max() + 1)[groups, None]) % width
    offsets = np.arange(0, terms.size + 1, length, dtype=np.int32)
    rows = sparse.csr_array((np.ones(terms.size), terms.ravel().astype(np.int32), offsets))
    rows.resize(len(groups), width)
    rows.sum_duplicates()
    rows.data /= np.repeat(np.sqrt((rows * rows).sum(axis=1)), np.diff(rows.indptr))
    return rows


def parquet(name, files=4, rows=None):
    """The workload as a folder of Parquet files, written on first use."""
    folder = WORK / f"{name}-{rows or 'all'}-{files}"
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        table = _table(generate(name, rows), WORKLOADS[name].layout)
        size = -(-len(table) // files)
        for i in range(files):
            part = table.slice(i * size, size)
            pq.write_table(part, folder / f"{i:04}.parquet", use_dictionary=False)
        (folder / "_SUCCESS").touch()
    return str(folder)


def _table(rows, layout):
    if layout == "columns":
        return pa.table({f"x{j}": rows[:, j] for j in range(rows.shape[1])})
    if layout == "array":
        offsets = np.arange(0, rows.size + 1, rows.shape[1], dtype=np.int32)
        return pa.table({"features": pa.ListArray.from_arrays(offsets, rows.ravel())})
    from pyspark.ml.linalg import VectorUDT
    from pyspark.sql.types import StructType

    count = rows.shape[0]
    parts = [np.zeros(count, np.int8), np.full(count, rows.shape[1], np.int32)]
    parts += [pa.ListArray.from_arrays(rows.indptr, part) for part in (rows.indices, rows.data)]
    vectors = pa.StructArray.from_arrays(parts, ["type", "size", "indices", "values"])
    schema = StructType().add("features", VectorUDT()).json()
    return pa.table(
        {"features": vectors}, metadata={"org.apache.spark.sql.parquet.row.metadata": schema}
    )


def read_matrix(path):
    """A workload's Parquet as a single-machine peer would load it."""
    table = pq.read_table(path)
    if "features" not in table.column_names:
        return np.ascontiguousarray(table.to_pandas().to_numpy())
    column = table["features"].combine_chunks()
    return column.flatten().to_numpy().reshape(len(column), -1)


def inputs(df):
    """Our estimators' column options for a workload's DataFrame."""
    return {} if "features" in df.columns else {"featuresCols": df.columns}


def as_vectors(df):
    """A workload's DataFrame with the Vector column that MLlib needs."""
    from pyspark.ml.feature import VectorAssembler
    from pyspark.ml.functions import array_to_vector

    if "features" not in df.columns:
        return VectorAssembler(inputCols=df.columns, outputCol="features").transform(df)[
            ["features"]
        ]
    if df.schema["features"].dataType.typeName() == "array":
        return df.select(array_to_vector("features").alias("features"))
    return df


def session(**settings):
    """Local Spark on all cores, with its defaults."""
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    quiet = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    builder = SparkSession.builder.master("local[*]").config("spark.driver.host", "127.0.0.1")
    with one_blas_thread():
        spark = builder.config(map=quiet | MEMORY | settings).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    return spark


def one_blas_thread():
    """For starting a JVM: MLlib is fastest if each of its tasks has one."""
    return mock.patch.dict(os.environ, OPENBLAS_NUM_THREADS="1")


def timed(function, repeats=1):
    """The best time in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def best(function):
    """As `timed`, of three runs; or of one, if it is too long for warming up to matter."""
    first, result = timed(function)
    return (first if first > 15 else min(first, timed(function, 2)[0])), result


@contextmanager
def peak_memory():
    """The most memory, without mapped files, of each kind of process under this one."""
    import psutil

    kinds = {"ExecutorBackend": "executor JVM", "SparkSubmit": "driver JVM", "daemon": "worker"}
    peaks, done, me = {}, threading.Event(), psutil.Process()

    def poll():
        while not done.wait(0.2):
            for process in [me, *me.children(recursive=True)]:
                with suppress(psutil.Error):
                    command, memory = " ".join(process.cmdline()), process.memory_info()
                    found = [kind for word, kind in kinds.items() if word in command]
                    for kind in ["driver"] if process == me else found[:1]:
                        peaks[kind] = max(peaks.get(kind, 0), memory.rss - memory.shared)

    (thread := threading.Thread(target=poll)).start()
    try:
        yield peaks
    finally:
        done.set()
        thread.join()


def true_cost(rows, centres):
    """The sum of squares in float64, by scikit-learn's search, whoever found the centres."""
    from sklearn.metrics import pairwise_distances_argmin_min

    centres, cost = np.asarray(centres, np.float64), 0.0
    for first in range(0, rows.shape[0], 200_000):
        part = rows[first : first + 200_000].astype(np.float64)
        cost += (pairwise_distances_argmin_min(part, centres)[1] ** 2).sum()
    return float(cost)


def print_row(*cells):
    """A row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
