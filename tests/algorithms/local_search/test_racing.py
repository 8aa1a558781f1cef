import numpy as np
import pytest
from sklearn.cluster import KMeans

from kmeans_spark.algorithms.fit import Plan, fit
from kmeans_spark.algorithms.local_search import racing
from kmeans_spark.distances import Euclidean
from kmeans_spark.memory import MemoryRows

ROWS = 25_000


def raced(rows, k, blocks=1, seed=0):
    pool = MemoryRows.of(rows, None, blocks)
    assert racing.small_size(pool, Euclidean(), k)
    return fit(pool, Euclidean(), Plan(k, seed))


@pytest.mark.parametrize(("shape", "k"), [("uniform", 5), ("lognormal", 3), ("exponential", 7)])
@pytest.mark.slow
def test_the_cost_is_as_low_as_that_of_ten_restarts(shape, k):
    rows = getattr(np.random.default_rng(k), shape)(size=(ROWS, 3))
    usual = np.median([raced(rows, k, seed=seed).cost for seed in range(3)])
    assert usual <= 1.0002 * KMeans(k, n_init=10, random_state=0).fit(rows).inertia_


def test_a_few_far_rows_get_their_centre_through_the_small_sample():
    rows = np.random.default_rng(0).normal(size=(ROWS, 2))
    rows[:3] += 300
    assert raced(rows, 3).tally.counts.min() == 3


def test_the_winner_does_not_depend_on_the_blocks_or_the_order():
    rows = np.random.default_rng(1).uniform(size=(ROWS, 2))  # has minima of nearly one cost
    np.testing.assert_allclose(raced(rows[::-1], 5, 7).centres, raced(rows, 5).centres, 1e-9)
