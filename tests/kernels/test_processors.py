"""No model depends on the processor, and no cached kernel outlives its source."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kmeans_spark
from kmeans_spark.kernels.euclidean.gains import gains, margins
from tests.support import squared_distances

FIT = """
import numpy as np
from kmeans_spark.algorithms.fit import Plan, fit
from kmeans_spark.distances import Euclidean
from kmeans_spark.memory import MemoryRows

rows = np.random.default_rng(0).integers(1, 6, (6000, 4)) / np.array([1.0, 1.0, 3.0, 0.7])
print(fit(MemoryRows.of(rows), Euclidean(), Plan(k=40)).centres.round(9).tolist())
"""
MANY = """
import numpy as np
from kmeans_spark.algorithms.large_k.effort import EFFORTS
from kmeans_spark.algorithms.large_k.training import Trainer
from kmeans_spark.distances import Euclidean
from kmeans_spark.memory import MemoryRows

rows = MemoryRows.of(np.random.default_rng(0).standard_normal((3000, 70)))
print(Trainer(rows, Euclidean(), 200, EFFORTS["medium"], 0).means({}).tolist())
"""


def run(code, folder, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        cwd=folder,
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("n", [1, 63, 500])
def test_gains_and_margins_are_those_of_float64(n, offset):
    random = np.random.default_rng(n)
    rows, centres = (random.integers(0, 9, (count, 5)) / 7 + offset for count in (n, 13))
    table, weights = squared_distances(rows, centres), random.uniform(0.1, 2, n)
    saved = weights @ np.maximum(table[:, :1] - table, 0)
    np.testing.assert_allclose(gains(rows, weights, table[:, 0], centres), saved, 1e-12, 1e-12)
    labels, found = margins(rows, centres)
    np.testing.assert_allclose(found, np.diff(np.sort(table)[:, :2]).ravel(), atol=1e-13)
    np.testing.assert_allclose(table[np.arange(n), labels], table.min(axis=1), atol=1e-13)


@pytest.mark.slow
@pytest.mark.parametrize("code", [FIT, MANY], ids=["ratings", "many centres"])
def test_one_model_comes_on_a_processor_without_wide_vectors_or_fused_products(code, tmp_path):
    root = Path(kmeans_spark.__file__).parents[1]
    old = {"NUMBA_CPU_NAME": "generic", "OPENBLAS_CORETYPE": "Nehalem"}
    assert run(code, root) == run(code, root, NUMBA_CACHE_DIR=str(tmp_path), **old)


@pytest.mark.slow
def test_a_change_in_an_inlined_helper_reaches_the_cached_kernel(tmp_path):
    package = Path(kmeans_spark.__file__).parent
    shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    code = (
        "import numpy as np; from kmeans_spark.kernels.euclidean.sums import row_costs;"
        "print(row_costs(np.full((1, 1), 3.0), np.zeros(1, np.int32), np.zeros((1, 1)))[0])"
    )
    assert float(run(code, tmp_path)) == 9
    helper = tmp_path / package.name / "kernels" / "euclidean" / "gemm.py"
    helper.write_text(helper.read_text().replace("sums + gap * gap", "sums + gap"))
    assert float(run(code, tmp_path)) == 3
