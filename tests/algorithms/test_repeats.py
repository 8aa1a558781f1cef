"""Equal rows act as one row with their summed weight, however the table is cut or ordered."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kmeans_spark import (
    ISODATA,
    LBG,
    BisectingKMeans,
    FuzzyCMeans,
    KernelKMeans,
    KMeans,
    KMedoids,
    LinkedKMeans,
    XMeans,
)
from kmeans_spark.algorithms import repeats, sampling
from kmeans_spark.memory import MemoryRows
from tests.support import fit_in_memory, score

ESTIMATORS = {
    "default": KMeans(k=7),
    "many": KMeans(k=40),
    "scaled": KMeans(k=9, scaling="standard"),
    "parallel": KMeans(k=12, refine=False),
    "random": KMeans(k=12, refine=False, initMode="random", nInit=3),
    "subsample": KMeans(k=5, refine=False, initMode="subsample"),
    "manhattan": KMeans(k=5, distanceMeasure="manhattan", refine=False),
    "cosine": KMeans(k=5, distanceMeasure="cosine", refine=False),
    "trimmed": KMeans(k=5, trim=0.05, refine=False),
    "medoids": KMedoids(k=5, refine=False),
    "fuzzy": FuzzyCMeans(k=3, maxIter=10, refine=False),
    "bisecting": BisectingKMeans(k=9),
    "lbg": LBG(k=8, refine=False),
    "kernel": KernelKMeans(k=3, numLandmarks=40, refine=False),
    "linked": LinkedKMeans(k=3, numCells=30),
    "xmeans": XMeans(kMax=6),
    "isodata": ISODATA(k=4, maxStd=1.1, mergeDistance=1.0, minClusterSize=5),
}


def ratings(n, seed=0):
    return np.random.default_rng(seed).integers(1, 6, (n, 4)).astype(float)


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.slow
def test_ratings_give_one_model_in_any_order_and_any_blocks(name, weighted):
    rows, random = ratings(3000), np.random.default_rng(1)
    weights = random.uniform(0.5, 2, 3000) if weighted else np.ones(3000)
    order = random.permutation(3000)
    first = fit_in_memory(ESTIMATORS[name], rows, weights, parts=1)
    second = fit_in_memory(ESTIMATORS[name], rows[order], weights[order], parts=7)
    np.testing.assert_array_equal(score(first, rows), score(second, rows))


@pytest.mark.parametrize("name", ["default", "parallel", "random", "medoids", "lbg", "bisecting"])
def test_repeated_rows_give_the_centres_of_weighted_ones(name):
    rows = np.random.default_rng(0).poisson([1, 2, 6], (70_000, 3)).astype(float)
    different, times = np.unique(rows, axis=0, return_counts=True)
    found = [fit_in_memory(ESTIMATORS[name], *table) for table in ([rows], [different, times])]
    first, second = (sorted(np.round(model.clusterCenters(), 9).tolist()) for model in found)
    assert first == second


@given(st.integers(0, 999), st.integers(1, 9), st.sampled_from([16, 64, 4096]))
def test_the_totals_are_exactly_those_of_the_heavy_rows(seed, parts, counters):
    random = np.random.default_rng(seed)
    values, weights = random.zipf(1.4, 900).astype(float), random.integers(1, 4, 900)
    held = MemoryRows.of(values[:, None], weights, parts)
    keys = np.concatenate([block.keys for block in held.blocks])
    truth = pd.Series(weights).groupby(keys).sum()
    if len(truth) > counters:
        truth = truth[truth > 2 * weights.sum() / counters]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(repeats, "COUNTERS", counters)
        found = repeats.totals(held)
    assert dict(zip(found.keys.tolist(), found.weights, strict=True)) == truth.to_dict()


@pytest.mark.parametrize("weighted", [False, True])
def test_a_sample_of_very_many_rows_keeps_the_heavy_ones_and_is_unbiased(monkeypatch, weighted):
    monkeypatch.setattr(repeats, "COUNTERS", 256)
    random = np.random.default_rng(0)
    rows = np.concatenate([np.zeros(2000), random.integers(1, 4000, 8000)])[:, None]
    weights = random.integers(1, 4, len(rows)) if weighted else np.ones(len(rows))
    order = random.permutation(len(rows))
    tables = MemoryRows.of(rows, weights, 1), MemoryRows.of(rows[order], weights[order], 9)
    sums = []
    for seed in range(30):
        first, second = (sampling.sample(table, 300, seed) for table in tables)
        np.testing.assert_array_equal(first.rows, second.rows)
        np.testing.assert_allclose(first.weights, second.weights, rtol=1e-12)
        assert first.weights[first.rows[:, 0] == 0].tolist() == [weights[:2000].sum()]
        sums.append(first.weights @ first.rows[:, 0])
    assert np.mean(sums) == pytest.approx(weights @ rows[:, 0], rel=0.04)


def test_rows_whose_weights_are_each_others_values_stay_apart():
    block = sampling.draw(MemoryRows.of(np.array([[3.0], [5.0]]), [5, 3]), 2, 0)
    assert sorted(zip(block.rows[:, 0], block.weights, strict=True)) == [(3, 5), (5, 3)]
