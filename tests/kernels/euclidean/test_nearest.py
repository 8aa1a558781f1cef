"""Every way of finding the nearest centre gives the labels of float64 brute force."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llvmlite import binding
from scipy.sparse import csr_array

from kmeans_spark.distances import Euclidean
from kmeans_spark.distances.pruning import PRUNING, LastSearch, nearest_labels
from kmeans_spark.rows import Block
from tests.support import blobs, squared_distances

KINDS = {
    "plain": lambda x: x,
    "float32": lambda x: x.astype(np.float32),
    "offset by 1e9": lambda x: x + 1e9,
    "fourth digit": lambda x: (1 + 1e-4 * x).astype(np.float32),
    "near 1e-30": lambda x: (x * 1e-30).astype(np.float32),
    "near 1e30": lambda x: (x * 1e30).astype(np.float32),
    "near 1e140": lambda x: x * 1e140,
    "near 1e-140": lambda x: x * 1e-140,
    "small integers": lambda x: np.round(x / 2),
    "one huge column": lambda x: x * np.r_[1e7, np.ones(x.shape[1] - 1)],
    "far outliers": lambda x: x * np.where(np.arange(len(x)) % 50, 1, 1e30)[:, None],
    "two far groups": lambda x: x + 1e6 * (np.arange(len(x)) % 2)[:, None],
}


def assert_nearest(labels, rows, centres, bias=0.0, exact_ties=False):
    table = squared_distances(rows, centres) + bias
    # Only the order of a float64 sum may separate us from the oracle.
    assert (table[np.arange(len(labels)), labels] <= table.min(axis=1) * (1 + 1e-14)).all()
    if exact_ties:
        assert (labels == table.argmin(axis=1)).all()


@pytest.mark.parametrize("pruning", PRUNING)
@pytest.mark.parametrize("kind", KINDS)
def test_labels_stay_exact_while_centres_move_jump_come_and_go(pruning, kind):
    for seed, (n, d, k) in enumerate(
        [(1, 1, 1), (300, 2, 7), (200, 9, 70), (600, 35, 130), (150, 3, 100), (520, 24, 499)]
    ):
        random = np.random.default_rng(seed)
        rows = KINDS[kind](blobs(n, d, 5, seed, spread=2)[0])
        centres, state = rows[random.integers(n, size=k)].astype(np.float64), {}
        for turn in range(8):
            labels = nearest_labels(rows, centres, state, pruning)
            assert_nearest(labels, rows, centres, exact_ties=kind == "small integers" and not turn)
            targets = rows[random.integers(n, size=len(centres))]
            share = random.choice([0, 1e-9, 0.01, 1], len(centres), p=[0.6, 0.1, 0.27, 0.03])
            centres = centres + share[:, None] * (targets - centres)
            if turn == 3:
                centres = np.concatenate([centres, rows[random.integers(n, size=3)]])
            if turn == 5:
                centres = centres[:-2]


@pytest.mark.parametrize("pruning", PRUNING)
@given(st.integers(0, 2**32), st.integers(1, 300), st.integers(1, 40), st.integers(1, 150))
def test_a_bias_is_added_to_the_squared_distance(pruning, seed, n, d, k):
    random, state = np.random.default_rng(seed), {}
    rows, centres = random.normal(size=(n, d)), random.normal(size=(k, d))
    for _ in range(3):
        bias = random.random(k) * (random.random(k) < 0.3)
        assert_nearest(nearest_labels(rows, centres, state, pruning, bias), rows, centres, bias)
        centres = centres + random.normal(0, 0.01, (k, d))


@pytest.mark.parametrize("pruning", PRUNING)
@given(st.integers(0, 2**32), st.integers(1, 700), st.integers(1, 20), st.integers(1, 40))
def test_sums_are_the_same_to_the_bit_whatever_was_skipped(pruning, seed, n, d, k):
    random, state = np.random.default_rng(seed), {}
    block = Block.of(random.normal(size=(n, d)), random.uniform(0.5, 2, n))
    centres = random.normal(size=(k, d))
    for step in (0.3, 0.02, 0.0, 0.0):
        tally, labels = Euclidean(pruning).gather(block, centres, state)
        gaps, sums = block.rows - centres[labels], np.zeros((k, d))
        np.add.at(sums, labels, block.weights[:, None] * gaps)
        assert (tally.sums == sums).all()
        assert (tally.counts == np.bincount(labels, minlength=k)).all()
        assert tally.cost == pytest.approx(block.weights @ (gaps**2).sum(axis=1), rel=1e-12)
        centres = centres + random.normal(0, step, (k, d))


@pytest.mark.parametrize("d", [31, 64, 65, 200])
def test_labels_stay_exact_at_the_largest_products_of_bytes(d):
    """Rows that are centres, or their opposites, with all values of one size or with one spike."""
    random = np.random.default_rng(d)
    signs = random.choice([-1.0, 1.0], (30, d))
    signs[:3], signs[3:9, 2:] = [[1], [-1], [0.9]], 0
    centres = np.concatenate([signs, -signs, np.zeros((70, d))])[random.permutation(130)]
    rows = np.concatenate([centres, centres + random.normal(0, 0.02, centres.shape)])
    assert_nearest(nearest_labels(rows, centres, {}, "int8"), rows, centres)


def test_float32_rows_get_exact_labels_beside_centres_beyond_their_range():
    rows = np.random.default_rng(0).normal(size=(200, 5)).astype(np.float32) * np.float32(1e37)
    centres = np.concatenate([rows[:20], np.full((1, 5), 1e58)])
    assert_nearest(nearest_labels(rows, centres, {}), rows, centres)


@pytest.mark.parametrize("kind", KINDS)
def test_sparse_rows_get_the_labels_of_dense_ones(kind):
    random = np.random.default_rng(0)
    rows = KINDS[kind](random.normal(size=(300, 90))) * (random.random((300, 90)) < 0.1)
    rows = rows.astype(np.float64)
    centres = np.concatenate([rows[:20], (rows[20:40] + rows[40:60]) / 2, rows[:2]])
    labels = nearest_labels(csr_array(rows), centres, {})
    assert (labels < 40).all()
    table = squared_distances(rows, centres)
    assert (table[np.arange(300), labels] <= table.min(axis=1) * (1 + 1e-11)).all()


@pytest.mark.parametrize(("pruning", "share"), [("hamerly", 0.2), ("movers", 0.1), ("kdtree", 0.1)])
def test_pruning_skips_most_of_the_work_once_centres_settle(pruning, share):
    rows, state = blobs(20_000, 2, 100, spread=50)[0], {}
    nearest_labels(rows, rows[:100], state, pruning)
    nearest_labels(rows, rows[:100] + 0.01, state, pruning)
    assert state[LastSearch].scanned < share * 20_000 * 100


def test_one_far_jump_costs_a_scan_of_that_centre_alone():
    rows, state = blobs(5000, 16, 200)[0], {}
    centres = rows[:200].copy()
    nearest_labels(rows, centres, state, "movers")
    centres[7] = rows[999]
    assert_nearest(nearest_labels(rows, centres, state, "movers"), rows, centres)
    assert state[LastSearch].scanned < 0.1 * 5000 * 200


@pytest.mark.slow
@pytest.mark.parametrize("features", ["", "+avx,+avx2,+fma", "+avx,+avx2,+fma,+avxvnni"])
def test_the_kernels_are_exact_with_each_instruction_set(tmp_path, features):
    host = binding.get_host_cpu_features()
    if not all(host.get(each[1:]) for each in features.split(",") if each):
        pytest.skip("this processor lacks those instructions")
    target = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    environment = os.environ | target | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "labels_stay_exact"]
    assert subprocess.run(command, env=environment, check=False).returncode == 0
