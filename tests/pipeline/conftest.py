import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kmeans_spark.pipeline.columns.selection import choose
from kmeans_spark.pipeline.config.settings import FeatureSettings, InputSettings, SessionSettings
from kmeans_spark.pipeline.input.files.listing import Listing
from kmeans_spark.pipeline.input.opening import open_source
from kmeans_spark.pipeline.session.start import session


@pytest.fixture
def on_the_driver(spark):
    """As under the defaults; the library's tests cover the distributed passes."""
    spark.conf.unset("spark.kmeans.driverBytes")
    yield
    spark.conf.set("spark.kmeans.driverBytes", "0")


@pytest.fixture
def save(tmp_path):
    def write(content, name="input.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@dataclass
class Reading:
    source: object
    features: object
    names: list
    rows: list

    def column(self, name):
        return [row[self.names.index(name)] for row in self.rows]

    @property
    def flaws(self):
        return [row[-2] for row in self.rows]


@pytest.fixture
def read(spark):
    """Read a path as `train` would, up to the fit."""

    def read_path(path, choice=None, keep=True, **options):
        with session(SessionSettings(), False):
            settings = InputSettings(input=str(path), **options)
            source = open_source(spark, settings, Listing(spark, str(path)), {}, keep)
            features = choose(source, FeatureSettings(**(choice or {})), None)
            table = source.table(features.numeric, features.identifiers)
            rows = table.frame.collect()
            source.close()
        return Reading(source, features, table.names, rows)

    return read_path


@dataclass
class Outcome:
    status: int
    out: str
    err: str
    folder: Path

    @property
    def summary(self):
        assert self.status == 0, self.err
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def assignments(self):
        assert self.status == 0, self.err
        return pd.read_parquet(self.folder / "assignments")

    @property
    def report(self):
        return (self.folder / "report.html").read_text(encoding="utf-8")

    @property
    def refusal(self):
        assert self.status == 2, self.err
        assert "Traceback" not in self.err
        return self.err.strip().splitlines()[-1]


@pytest.fixture
def command(spark, tmp_path, capsys):
    """Run a command in this process. Keywords become flags; the output defaults to tmp_path/out."""
    from kmeans_spark.pipeline.cli import main

    def run(name, *arguments, output=tmp_path / "out", **options):
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        status = main([name, f"--output={output}", *map(str, arguments), *flags])
        return Outcome(status, *capsys.readouterr(), Path(output))

    return run


@pytest.fixture(scope="session")
def blobs():
    """Three groups far apart, of 30, 20 and 10 rows, with a padded id and a category."""
    group = np.repeat([0, 1, 2], [30, 20, 10])
    noise = np.random.default_rng(0).normal(size=(60, 2))
    points = (np.array([[0, 0], [50, 10], [10, 50]])[group] + noise).round(3)
    return pd.DataFrame(
        {
            "id": [f"{row:04d}" for row in range(60)],
            "x": points[:, 0],
            "y.z": points[:, 1],
            "kind": np.array(["red", "green", "blue"])[group],
        }
    )


@pytest.fixture
def blobs_csv(blobs, save):
    return save(blobs.to_csv(index=False), "blobs.csv")
