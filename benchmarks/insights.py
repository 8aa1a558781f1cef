"""What the report, profile and drift add to a large job. The argument is the number of rows."""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from kmeans_spark.pipeline.cli import main
from kmeans_spark.pipeline.config.settings import SessionSettings
from kmeans_spark.pipeline.session.start import session


def seconds(folder: Path, command: str, *flags: str) -> dict[str, float]:
    places = [f"--input={folder}/in.parquet", f"--output={folder / command}"]
    assert main([command, *places, "--overwrite", *flags]) == 0
    return json.loads((folder / command / "summary.json").read_text())["seconds"]


def run(rows: int) -> None:
    random = np.random.default_rng(0)
    values = random.normal(size=(10, 12))[random.integers(10, size=rows)] * 3
    table = pd.DataFrame(values + random.normal(size=values.shape)).add_prefix("x")
    with tempfile.TemporaryDirectory() as name, session(SessionSettings(), False):
        folder = Path(name)
        table.to_parquet(folder / "in.parquet", row_group_size=250_000)
        bare = ("train", "--k=10", "--exclude=x10,x11", "--no-report")
        seconds(folder, *bare)  # warms the JVM
        without = seconds(folder, *bare)
        full = seconds(folder, "train", "--k=10", "--profile=x10,x11")
        later = seconds(folder, "predict", f"--model={folder}/train")
    added = later["drift"] + later["report"]
    print(f"train, bare: {without}\ntrain: {full}\npredict: {later}")
    print(f"train takes {full['total'] / without['total'] - 1:+.0%} with the report and profile")
    print(f"predict takes {added / (later['total'] - added):+.0%} with drift and its page")


if __name__ == "__main__":
    run(int(sys.argv[1]) if sys.argv[1:] else 5_000_000)
