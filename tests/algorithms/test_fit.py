"""Seeding, the swap search, repeatability and ids, on the in-memory engine."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris

from kmeans_spark import KMeans
from kmeans_spark.algorithms import sampling
from kmeans_spark.algorithms.local_search import breathing
from kmeans_spark.algorithms.seeding.modes import SEEDINGS, Seeding
from kmeans_spark.distances import Euclidean
from kmeans_spark.memory import MemoryRows
from tests.support import blobs, fit_in_memory, score, squared_distances


def centres(model):
    return np.array(model.clusterCenters())


def test_iris_reaches_its_known_optimum():
    summary = fit_in_memory(KMeans(k=3), load_iris().data).summary
    assert summary.trainingCost == pytest.approx(78.8514, abs=1e-4)
    assert summary.clusterSizes == [62, 50, 38]


@pytest.mark.parametrize("mode", SEEDINGS)
@pytest.mark.parametrize("refine", [False, True])
def test_every_seeding_gives_as_many_clusters_as_the_rows_allow(mode, refine):
    def summary(k, rows, weights=None):
        return fit_in_memory(KMeans(k=k, initMode=mode, refine=refine), rows, weights).summary

    two = summary(5, [[0.1, 0.7]] * 100 + [[0.3, 0.2]] * 100)
    assert (two.clusterSizes, two.trainingCost) == ([100, 100], 0)
    assert "2 clusters, not 5" in two.messages[0]
    lone = summary(2, [[0.1]] * 248 + [[0.7]])
    assert (lone.clusterSizes, lone.trainingCost) == ([248, 1], 0)
    assert summary(1, [[3.0]]).clusterSizes == summary(4, [[3.0]]).clusterSizes == [1]
    assert summary(1, [[0.0], [2.0]]).trainingCost == 2
    assert summary(30, np.eye(30)).clusterSizes == [1] * 30


@pytest.mark.parametrize("mode", ["k-means||", "k-means++", "subsample"])
def test_weights_count_in_seeding(mode):
    rows, weights = [[1.0], [1], [5], [5], [100], [100]], [1e8] * 4 + [1e-8] * 2
    for seed in range(5):
        model = fit_in_memory(KMeans(k=2, initMode=mode, refine=False, seed=seed), rows, weights)
        assert sorted(centres(model).ravel()) == pytest.approx([1, 5])


@pytest.mark.parametrize("mode", ["k-means||", "k-means++", "subsample"])
def test_careful_seedings_put_one_seed_in_each_separate_group(mode):
    rows, groups = blobs(3000, 5, 40, spread=100)
    seeds = Seeding(mode).centres(MemoryRows.of(rows, parts=4), Euclidean(), 40, seed=1)
    assert len(set(groups[squared_distances(rows, seeds).argmin(axis=0)])) == 40


def test_restarts_keep_the_best():
    rows = blobs(1000, 2, 25)[0]
    once, often = (
        fit_in_memory(KMeans(k=25, initMode="random", refine=False, nInit=n), rows) for n in (1, 8)
    )
    assert often.summary.trainingCost < once.summary.trainingCost


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.slow
def test_twenty_far_rows_among_a_million_get_their_own_centre(refine):
    rows = blobs(1_000_000, 2, 4, spread=30)[0].astype(np.float32)
    rows[:20] += 3000
    assert fit_in_memory(KMeans(k=5, refine=refine), rows).summary.clusterSizes[-1] == 20


@pytest.mark.parametrize("n", [2000, 100_000])
def test_row_order_and_blocks_do_not_change_the_model(n):
    rows = blobs(n, 3, 12, spread=2)[0]
    first, again = (fit_in_memory(KMeans(k=5, scaling="standard"), rows) for _ in range(2))
    other = fit_in_memory(KMeans(k=5, scaling="standard"), rows[::-1].copy(), parts=7)
    assert np.array_equal(centres(first), centres(again))
    np.testing.assert_allclose(centres(other), centres(first), rtol=0, atol=1e-9)
    assert other.summary.clusterSizes == sorted(first.summary.clusterSizes, reverse=True)


def test_a_row_that_is_half_the_data_keeps_its_weight():
    rows = blobs(80_000, 2, 30)[0]
    repeated = fit_in_memory(KMeans(k=8), np.concatenate([rows, np.tile(rows[0], (80_000, 1))]))
    weighted = fit_in_memory(KMeans(k=8), rows, np.r_[80_001, np.ones(79_999)])
    assert repeated.summary.trainingCost == pytest.approx(weighted.summary.trainingCost, rel=0.005)


def test_a_row_of_weight_zero_changes_nothing():
    rows = blobs(200, 2, 2)[0]
    plain = fit_in_memory(KMeans(k=2), rows)
    extra = fit_in_memory(KMeans(k=2), np.r_[rows, [[1e6, 1e6]]], np.r_[np.ones(200), 0])
    assert np.array_equal(centres(plain), centres(extra))


def test_given_centres_keep_their_order_and_are_not_refined_unless_asked():
    rows = np.array([[0.0], [1], [50], [51], [100], [101]])
    start = [[75.0], [1], [0]]
    assert centres(fit_in_memory(KMeans(initialCenters=start), rows)).tolist() == [[75.5], [1], [0]]
    assert (
        fit_in_memory(KMeans(initialCenters=start, refine=True), rows).summary.trainingCost == 1.5
    )


@pytest.mark.parametrize("refine", [None, True])
def test_a_warm_start_keeps_ids_when_one_row_in_a_hundred_changes(refine):
    rows = blobs(5000, 4, 12, spread=4)[0]
    old = fit_in_memory(KMeans(k=12, scaling="standard"), rows)
    changed = np.concatenate([rows[50:], blobs(50, 4, 12, seed=1, spread=4)[0]])
    new = fit_in_memory(KMeans(initialCenters=old, refine=refine, seed=5), changed)
    assert (score(old, rows) == score(new, rows)).mean() >= 0.99
    assert new.summary.idMap == {i: i for i in range(12)}
    moves = np.linalg.norm((centres(new) - centres(old)) / rows.std(axis=0), axis=1)
    assert list(new.summary.centerShifts.values()) == pytest.approx(moves)


@pytest.mark.parametrize("k", [4, 9])
def test_a_warm_start_with_another_k_keeps_the_ids_that_fit(k):
    rows = blobs(3000, 3, 6, spread=30)[0]
    old = fit_in_memory(KMeans(k=6), rows)
    new = fit_in_memory(KMeans(k=k, initialCenters=old), rows)
    before, after = score(old, rows), score(new, rows)
    assert set(after) == set(range(k))
    kept = {was: now for was, now in new.summary.idMap.items() if now is not None}
    assert len(kept) == min(k, 6)
    for was, now in kept.items():
        assert now == was or was >= k
        assert (after[before == was] == now).mean() > 0.3


def test_the_driver_holds_no_more_than_the_sample_limit(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_BYTES", 8000)
    rows, groups = blobs(5000, 4, 30, spread=100)
    held = MemoryRows.of(rows, parts=3)
    assert sampling.sample(held, 10**6, 0).nbytes <= 8000
    assert not Seeding().suits_sample(held, 30)
    sizes = fit_in_memory(KMeans(k=30, refine=False), rows).summary.clusterSizes
    assert sizes == sorted(np.bincount(groups), reverse=True)


def test_samples_estimate_weighted_sums_without_bias():
    rows = blobs(20_000, 1, 3)[0]
    weights = np.random.default_rng(0).pareto(1.5, 20_000)
    held = MemoryRows.of(rows, weights, parts=3)
    pilot = sampling.sample(held, 200, 0)
    for draw in (
        lambda seed: sampling.sample(held, 500, seed),
        lambda seed: sampling.coreset(held, Euclidean(), rows[:3], pilot, 500, seed),
    ):
        sums = [block.weights @ block.rows[:, 0] ** 2 for block in map(draw, range(1, 41))]
        assert np.mean(sums) == pytest.approx(weights @ rows[:, 0] ** 2, rel=0.03)


@pytest.mark.slow
def test_many_centres_and_very_wide_sparse_rows_need_no_huge_table():
    import tracemalloc

    flat = np.random.default_rng(0).random((60_000, 2))
    wide = sparse.csr_array(
        sparse.random(5000, 50_000, 5e-4, random_state=np.random.default_rng(0))
    )
    for rows, k, most in [(flat, 20_000, 0.5e9), (wide, 100, 0.7e9)]:
        tracemalloc.start()
        summary = fit_in_memory(KMeans(k=k, maxIter=3), rows, parts=2).summary
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert summary.k == k and peak < most


@pytest.mark.parametrize("name", ["s1", "s3", "a3", "unbalance", "birch1"])
def test_every_true_cluster_is_found(name, dataset, shared_data):
    truth = pd.read_csv(shared_data / "true_centres" / f"{name}.csv").to_numpy()
    table = squared_distances(truth, centres(fit_in_memory(KMeans(k=len(truth)), dataset(name)[0])))
    assert len(set(table.argmin(axis=0))) == len(set(table.argmin(axis=1))) == len(truth)


def test_the_search_ends_early_only_where_groups_are_clear_cut(monkeypatch):
    def cycles(rows):
        with monkeypatch.context() as patch:
            patch.setattr(breathing, "survivors", Mock(wraps=breathing.survivors))
            fit_in_memory(KMeans(k=9), rows)
            return breathing.survivors.call_count

    assert cycles(blobs(900, 5, 9, spread=50)[0]) < 20
    assert cycles(np.random.default_rng(0).random((900, 5))) > 50


def test_a_default_fit_is_near_the_published_optimum(dataset):
    for name, k, best in [("gr666", 10, 224_183), ("pcb3038", 50, 98_400_000)]:
        assert fit_in_memory(KMeans(k=k), dataset(name)[0]).summary.trainingCost < 1.01 * best


def test_seeding_in_many_dimensions_leaves_few_clusters_of_one_row():
    rows = blobs(8000, 256, 80, spread=0.3)[0].astype(np.float32)
    sizes = fit_in_memory(KMeans(k=40, refine=False, maxIter=5), rows).summary.clusterSizes
    assert sizes.count(1) <= 4
