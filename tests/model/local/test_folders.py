"""Saving to a local folder with no JVM."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kmeans_spark
from kmeans_spark import InputError, KMeans, KMeansModel
from kmeans_spark.model import files
from kmeans_spark.model.local.folders import LocalFolder
from kmeans_spark.model.parts import Direct


def save(value, path, overwrite=True):
    model = KMeans(k=1, refine=False).fit(np.full((2, 1), float(value)))
    files.write(Direct(LocalFolder(path)), *model.saved().written("4.0.0"), overwrite)


def test_saves_to_one_path_take_turns(tmp_path):
    """Each thread opens the lock for itself, as a process does."""
    start = threading.Barrier(4)

    def racer(value):
        start.wait()
        for _ in range(10):
            save(value, tmp_path / "new/model")

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(racer, range(4)))
    assert kmeans_spark.load(tmp_path / "new").clusterCenters()[0][0] in range(4)
    assert sorted(each.name for each in (tmp_path / "new/model").iterdir()) == ["data", "metadata"]


def test_other_files_are_never_overwritten(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/mine.csv").write_text("kept")
    for path in (tmp_path, tmp_path / "data/mine.csv"):
        with pytest.raises(InputError, match="not a saved model"):
            save(1, path)
    assert (tmp_path / "data/mine.csv").read_text() == "kept"


def test_hadoop_and_this_process_read_and_replace_each_other(spark, tmp_path):
    KMeans(k=1).fit(np.ones((2, 1))).save(str(path := tmp_path / "model"))
    assert kmeans_spark.load(path).clusterCenters() == [1]
    with pytest.raises(InputError, match="already exists"):
        save(2, path, overwrite=False)
    save(3, path)
    assert KMeansModel.load(str(path)).clusterCenters() == [3]
