import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

from kmeans_spark.algorithms.balanced.assignment import Solver
from kmeans_spark.algorithms.balanced.rounding import rounded
from kmeans_spark.algorithms.balanced.sizes import Sizes
from kmeans_spark.rows import Block
from tests.support import blobs, squared_distances


def least_cost(table, weights, low, high):
    n, k = table.shape
    by_cluster = sparse.kron(np.ones((1, n)), sparse.eye(k))
    limits = sparse.vstack([by_cluster, -by_cluster]), [high] * k + [-low] * k
    return linprog(table.ravel(), *limits, sparse.kron(sparse.eye(n), np.ones((1, k))), weights).fun


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6),
    k=st.integers(2, 13),
    weighted=st.booleans(),
    limits=st.sampled_from([(None, None), (0.8, None), (None, 1.3), (0.7, 1.4)]),
    spread=st.sampled_from([1, 10, 1000]),
)
def test_the_optimum_is_the_linear_programs_and_rounds_within_a_row(
    seed, k, weighted, limits, spread
):
    random, rows = np.random.default_rng(seed), blobs(101, 2, 3, seed, spread)[0]
    weights = random.uniform(0.2, 3, len(rows)) if weighted else np.ones(len(rows))
    sizes = Sizes.of(k, weights.sum(), *(x and x / k for x in limits), not weighted)
    solver, centres = Solver(Block.of(rows, weights), sizes), rows[:k] + 0.1
    table, found = squared_distances(rows, centres), solver.solve(centres, random.normal(size=k))
    expected = least_cost(table, weights, max(sizes.low, weights.min()), sizes.high)
    assert found.tally().cost == pytest.approx(expected, rel=1e-8)

    paid = table + rounded(solver, centres, found.offsets).offsets
    held = np.bincount(paid.argmin(axis=1), weights, k)
    assert sizes.low - weights.max() < held.min() <= held.max() < sizes.high + weights.max()
    best, second = np.sort(paid)[:, :2].T
    assert (second - best > 1e-14 * second).all()
