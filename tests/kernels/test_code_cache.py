"""A kernel is compiled once, wherever the package lies and whatever can be written."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import kmeans_spark
from kmeans_spark.kernels import code_cache
from kmeans_spark.kernels.jit import compiled

WORKER = """
import numpy as np
from numba.core import event
from kmeans_spark.kernels.euclidean import sums
with event.install_recorder("numba:compile") as compiling:
    cost = sums.row_costs(np.full((1, 1), 3.0), np.zeros(1, np.int32), np.zeros((1, 1)))[0]
print(int(cost), int(bool(compiling.buffer)), sums.__file__)
"""


def twice(x):
    return 2 * x


def compilations(argument):
    """As a new process would find the kernel."""
    kernel = compiled(twice)
    assert kernel(argument) == 2 * argument
    return sum(kernel.stats.cache_misses.values())


def test_a_full_disk_is_passed_over_and_a_damaged_file_is_replaced(tmp_path, monkeypatch):
    full, spare, write = tmp_path / "full", tmp_path / "spare", Path.write_bytes
    monkeypatch.setattr(code_cache, "_folders", lambda: [Path("/dev/null/home"), full, spare])
    monkeypatch.setattr(
        Path,
        "write_bytes",
        lambda at, data: write(Path("/dev/full") if full in at.parents else at, data),
    )
    assert [compilations(3), compilations(4)] == [1, 0]
    (saved,) = tmp_path.rglob("*.nbc")
    assert saved.parent == spare
    os.truncate(saved, 100)
    assert [compilations(3), compilations(4), compilations(0.5)] == [1, 0, 1]


def test_code_is_never_loaded_from_a_scratch_folder_that_others_share(monkeypatch):
    monkeypatch.setenv("SPARK_LOCAL_DIRS", "/shared,/app/blockmgr-1")
    parents = [each.parent for each in code_cache._folders()]
    assert Path("/app/blockmgr-1") in parents and Path("/shared") not in parents


@pytest.mark.slow
def test_the_workers_of_an_executor_compile_a_zip_once_though_home_cannot_be_written(tmp_path):
    package = Path(kmeans_spark.__file__).parent
    with zipfile.ZipFile(tmp_path / "kmeans_spark.zip", "w") as archive:
        for file in package.rglob("*.py"):
            archive.write(file, file.relative_to(package.parent))
    worker = {"HOME": "/dev/null/home", "PYTHONPATH": archive.filename}
    worker["SPARK_LOCAL_DIRS"] = str(tmp_path / "blockmgr-1")
    command = [sys.executable, "-c", WORKER]
    running = [
        subprocess.Popen(command, env=worker, cwd=tmp_path, stdout=subprocess.PIPE, text=True)
        for _ in range(2)
    ]
    found = sorted(each.communicate(timeout=300)[0].split() for each in running)
    assert [each[:2] for each in found] == [["9", "0"], ["9", "1"]]
    assert found[0][2].startswith(archive.filename)
