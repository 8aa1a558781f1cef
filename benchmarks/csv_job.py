"""What the job costs beyond Spark's own work: `python -m benchmarks.csv_job`.

`train` on a CSV file, against Spark reading it with a known schema and writing Parquet, plus the
library's fit on that Parquet. All three run in one session, which starts first.
"""

import argparse
import json
import os
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

WORK = Path(__file__).parent / ".work" / "csv_job"
FEATURES = [f"x{number}" for number in range(8)]
K = 10


def make_csv(rows):
    """An id, a category and eight numbers with four decimals, in K groups."""
    path = WORK / f"{rows}.csv"
    if not path.exists():
        random = np.random.default_rng(0)
        group = random.integers(K, size=rows)
        values = 3 * random.normal(size=(len(FEATURES), K))[:, group]
        values += random.normal(size=values.shape)
        regions = pa.array(["north", "south", "east", "west"]).take(group % 4)
        columns = dict(zip(FEATURES, values.round(4), strict=True))
        table = pa.table({"id": np.arange(rows), "region": regions, **columns})
        csv.write_csv(table, path, csv.WriteOptions(quoting_style="none"))
    return path


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def train_arguments(path):
    return ["train", f"--input={path}", f"--k={K}", f"--output={WORK / 'out'}", "--overwrite"]


def compare(rows):
    from kmeans_spark import KMeans
    from kmeans_spark.pipeline.cli import main
    from kmeans_spark.pipeline.config.settings import SessionSettings
    from kmeans_spark.pipeline.session.start import session

    schema = ", ".join(["id long", "region string", *(f"{name} double" for name in FEATURES)])
    parquet = str(WORK / "plain.parquet")

    def measure(spark, path):
        table = spark.read.csv(str(path), schema, header=True)
        convert = seconds(lambda: table.write.parquet(parquet, mode="overwrite"))
        fit = seconds(lambda: KMeans(k=K, featuresCols=FEATURES).fit(spark.read.parquet(parquet)))
        job = seconds(lambda: main(train_arguments(path)) and sys.exit("the job failed"))
        return convert, fit, job

    with session(SessionSettings(), tables=False) as spark:
        measure(spark, make_csv(600_000))  # so that nobody pays for loading classes and kernels
        convert, fit, job = measure(spark, make_csv(rows))
    stages = json.loads((WORK / "out" / "summary.json").read_text())["seconds"]
    print(f"\n{rows:,} rows: CSV to Parquet {convert:.1f} s, fit {fit:.1f} s, job {job:.1f} s")
    print(f"job / (CSV to Parquet + fit) = {job / (convert + fit):.2f}")
    print(f"(job - fit) / CSV to Parquet = {(job - fit) / convert:.2f}")
    print(f"stages: {stages}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    options = parser.parse_args()
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    WORK.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(WORK / "out", ignore_errors=True)
    compare(options.rows)
