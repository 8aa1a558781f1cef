import numpy as np
import pytest

from kmeans_spark import KMeans
from kmeans_spark.algorithms.variants.trimmed import Trimmed
from kmeans_spark.distances import named
from kmeans_spark.distances.family import Step
from kmeans_spark.memory import MemoryRows
from tests.distance_oracles import NAMES, centres_of, cost_table, options, positive
from tests.support import blobs, fit_in_memory, score, squared_distances


def with_noise(rows, share, reach, seed):
    """Far rows, scattered over a box `reach` times the size of the data."""
    random, span = np.random.default_rng(seed), np.ptp(rows, axis=0)
    noise = random.uniform(-reach, reach, (len(rows), rows.shape[1]))
    noise = noise[abs(noise).max(axis=1) > 1][: round(share * len(rows))]
    return np.vstack([rows, rows.mean(axis=0) + span * noise])


@pytest.mark.parametrize(("reach", "seed"), [(2, 0), (1e4, 2)])
def test_all_of_s1s_clusters_are_found_despite_far_noise(dataset, reach, seed):
    clean, groups = dataset("s1")
    truth = np.array([clean[groups == g].mean(axis=0) for g in np.unique(groups)])
    rows = with_noise(clean, 0.02, reach, seed)
    model = fit_in_memory(KMeans(k=15, trim=0.02, seed=seed), rows)
    assert squared_distances(truth, centres_of(model)).min(axis=1).max() < 5000**2
    flags = score(model, rows, "outlier")
    assert flags[5000:].all()
    assert flags.sum() == 102


@pytest.mark.parametrize("mode", ["k-means||", "k-means++", "random", "subsample", "perturb"])
def test_outliers_do_not_capture_seeds(mode):
    rows = with_noise(blobs(2000, 3, 6)[0], 0.02, 1000, 0)
    model = fit_in_memory(KMeans(k=6, trim=0.02, initMode=mode, refine=False, maxIter=0), rows)
    assert abs(centres_of(model)).max() < 50


def test_outliers_capture_no_centre_that_is_added_or_repaired():
    clean = blobs(2000, 3, 6)[0]
    rows = with_noise(clean, 0.02, 1000, 0)
    earlier = fit_in_memory(KMeans(k=4), clean)
    for start in ({"initialCenters": earlier, "k": 6}, {"initialCenters": clean[[0, 0, 1, 1]]}):
        model = fit_in_memory(KMeans(trim=0.02, **start), rows)
        assert model.summary.k == start.get("k", 4)
        assert abs(centres_of(model)).max() < 50


def test_a_trimmed_fit_of_more_rows_than_the_sample_finds_every_group():
    clean, groups = blobs(65_000, 2, 5, seed=3, spread=30)
    model = fit_in_memory(KMeans(k=5, trim=0.02), with_noise(clean, 0.02, 1000, 0))
    truth = np.array([clean[groups == g].mean(axis=0) for g in range(5)])
    assert squared_distances(truth, centres_of(model)).min(axis=1).max() < 1e-3


@pytest.mark.parametrize("name", NAMES)
def test_the_centres_are_those_of_the_rows_that_are_not_flagged(name):
    rows = positive()[0]
    model = fit_in_memory(KMeans(k=3, trim=0.1, tol=0.0, refine=False, **options(name)), rows)
    labels, flags = score(model, rows, "prediction", "outlier")
    costs = cost_table(name, rows, centres_of(model)).min(axis=1)
    assert (costs[flags] > costs[~flags].max()).all()
    assert flags.sum() == 40 or name == "chebyshev"  # whose farthest rows come in pairs
    assert model.summary.clusterSizes == np.bincount(labels).tolist()
    kept = fit_in_memory(
        KMeans(initialCenters=model, tol=0.0, trim=0, **options(name)), rows[~flags]
    )
    np.testing.assert_allclose(centres_of(kept), centres_of(model), rtol=1e-7)
    assert kept.summary.trainingCost == pytest.approx(model.summary.trainingCost)


def test_the_trimmed_share_is_of_the_weight_and_may_split_a_row():
    model = fit_in_memory(KMeans(k=1, trim=0.2), [[0], [1], [10], [50]], [4, 3, 2, 1])
    assert centres_of(model).tolist() == [[pytest.approx(13 / 8)]]
    assert model.outlierDistance == pytest.approx(10 - 13 / 8)


def groups_at(*places):
    return np.concatenate([at + np.linspace(-1, 1, size) for at, size in places])[:, None]


def test_a_small_cluster_is_dropped_and_its_rows_join_the_nearest():
    rows = groups_at((0, 50), (100, 40), (130, 4))
    model = fit_in_memory(KMeans(k=3, minClusterSize=5), rows)
    assert model.summary.clusterSizes == [50, 44]
    np.testing.assert_allclose(centres_of(model), [[0], [rows[50:].mean()]], atol=1e-12)
    assert "2 clusters, not 3: 1 fell to minClusterSize" in model.summary.messages[0]
    assert model.summary.history[-1]["iteration"] == model.summary.numIter


def test_small_clusters_that_are_large_enough_together_are_not_both_dropped():
    model = fit_in_memory(KMeans(k=3, minClusterSize=10), groups_at((0, 50), (100, 6), (110, 6)))
    assert model.summary.clusterSizes == [50, 12]


def test_one_cluster_is_always_left():
    rows = blobs()[0]
    for limit in ({"minClusterSize": 10**6}, {"mergeDistance": 1e9}):
        assert fit_in_memory(KMeans(k=9, refine=False, **limit), rows).summary.clusterSizes == [600]


@pytest.mark.parametrize("distance", ["euclidean", "manhattan", "chebyshev"])
def test_close_clusters_are_joined_and_the_others_keep_their_ids(distance):
    rows = groups_at((50, 30), (0, 40), (100, 20))
    start = [[50], [-0.5], [100], [0.1], [0.9]]
    estimator = KMeans(initialCenters=start, mergeDistance=5.0, distanceMeasure=distance)
    model = fit_in_memory(estimator, rows)
    np.testing.assert_allclose(centres_of(model), [[50], [0], [100]], atol=1e-12)
    assert [model.summary.idMap[old] for old in (0, 2)] == [0, 2]


@pytest.mark.parametrize("name", ["euclidean", "cosine", "kl"])
def test_both_limits_hold_in_the_end(name):
    rows, gap = positive()[0], 1.5 if name == "euclidean" else 0.05
    estimator = KMeans(
        k=25, refine=False, minClusterSize=15, mergeDistance=gap, trim=0.05, **options(name)
    )
    model = fit_in_memory(estimator, rows)
    assert 1 < model.summary.k < 25
    assert min(model.summary.clusterSizes) >= 15
    assert score(model, centres_of(model), "nearestDistances")[:, 1].min() >= gap


def test_costs_are_capped_at_the_cut_of_the_given_tally_not_of_the_latest():
    rows, trimmed = MemoryRows.of(np.c_[[0.0, 1, 2, 100]]), Trimmed(named("manhattan"), 0.25)
    tally, _ = trimmed.measure(rows, [Step(np.zeros((1, 1))), Step(np.full((1, 1), 50.0))])
    capped, (block,) = trimmed.capped(tally), rows.blocks
    assert capped.nearest(block, np.zeros((1, 1)))[1].tolist() == [0, 1, 2, 1.8]
    assert capped.removal_losses(block, np.c_[[0.0, 100]]).tolist() == [2 + 1 + 0, 2]


def test_centres_that_far_rows_took_go_back_to_the_groups():
    rows = np.concatenate([groups_at((0, 50), (30, 40), (60, 30)), [[5000], [9000], [-20_000]]])
    model = fit_in_memory(KMeans(k=3, minClusterSize=5), rows)
    assert model.summary.clusterSizes == [51, 40, 32]
    assert model.summary.trainingCost == pytest.approx((score(model, rows, "distance") ** 2).sum())
