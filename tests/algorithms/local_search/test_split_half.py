import numpy as np
import pytest

from kmeans_spark.algorithms.lloyd import Stop, lloyd
from kmeans_spark.algorithms.local_search.breathing import improve
from kmeans_spark.algorithms.local_search.split_half import search
from kmeans_spark.algorithms.seeding.kmeans_pp import kmeans_plus_plus
from kmeans_spark.distances import DISTANCES, Euclidean
from kmeans_spark.memory import MemoryRows
from tests.support import blobs

K = 42  # with 21,000 rows of 256 values, enough for rows to stick


def finished(method, rows, distance):
    pool = MemoryRows.of(distance.prepare(rows.astype(np.float32)))
    start = method(pool, distance, kmeans_plus_plus(pool, distance, K, 0), 0)
    return lloyd(pool, distance, [start], Stop())[0]


@pytest.mark.parametrize("name", ["euclidean", "cosine"])
def test_shaking_frees_wide_rows_on_which_swaps_alone_stall(name):
    rows, distance = blobs(21_000, 256, 2 * K, spread=0.2)[0], DISTANCES[name]()
    assert finished(search, rows, distance).cost < finished(improve, rows, distance).cost


def test_a_far_row_keeps_its_centre_though_one_half_lacks_it():
    rows = blobs(21_000, 256, K, spread=0.5)[0]
    rows[0] += 100
    assert finished(search, rows, Euclidean()).tally.counts.min() == 1


def test_fewer_distinct_rows_than_centres_are_all_found():
    rows = np.tile(blobs(30, 256, 3)[0], (700, 1))
    pool = MemoryRows.of(rows)
    (run,) = lloyd(pool, Euclidean(), [search(pool, Euclidean(), rows[[0] * K], 0)], Stop())
    assert (len(run.centres), run.cost) == (30, 0)
