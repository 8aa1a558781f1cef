import numpy as np
import pytest

from kmeans_spark.algorithms.local_search import breathing
from kmeans_spark.distances import Euclidean
from kmeans_spark.memory import MemoryRows
from tests.support import squared_distances


@pytest.mark.parametrize(("first_groups", "searched"), [([0, 1, 2], False), ([0, 0, 1], True)])
def test_the_search_ends_once_no_swap_can_pay(monkeypatch, first_groups, searched):
    groups = np.arange(21_000) % 3
    rows = np.random.default_rng(0).normal(size=(21_000, 2)) + np.array([[0], [500], [530]])[groups]
    start = np.array([rows[groups == group][i] for i, group in enumerate(first_groups)])
    cycles, survivors = [], breathing.survivors
    monkeypatch.setattr(breathing, "survivors", lambda *a: cycles.append(1) or survivors(*a))
    centres = breathing.improve(MemoryRows.of(rows), Euclidean(), start, 0)
    best = sum(rows[groups == g].var(axis=0).sum() * (groups == g).sum() for g in range(3))
    assert squared_distances(rows, centres).min(axis=1).sum() == pytest.approx(best)
    assert bool(cycles) == searched and len(cycles) < 4
