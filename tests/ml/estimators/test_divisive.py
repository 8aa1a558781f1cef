"""XMeans, LBG and ISODATA: the estimators that grow a flat clustering by splits."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist, pdist

from kmeans_spark import ISODATA, LBG, KMeans, XMeans
from kmeans_spark.distances import DISTANCES
from kmeans_spark.errors import InputError
from tests.support import blobs, fit_in_memory, frame, score, squared_distances

EIGHT = blobs(1600, d=5, k=8)[0]


@pytest.mark.parametrize(
    ("name", "k"),
    [("s1", 15), ("a1", 20), ("r15", 15), ("unbalance", 8), ("dim032", 16), ("a3", 50)],
)
@pytest.mark.slow
def test_xmeans_finds_the_true_k_of_public_sets(dataset, name, k):
    assert fit_in_memory(XMeans(), dataset(name)[0]).numClusters == k


@pytest.mark.parametrize("shape", [(40, 2), (2000, 1), (2000, 2), (300, 40), (60_000, 3)])
def test_xmeans_leaves_a_round_gaussian_whole(shape):
    rows = np.random.default_rng(3).normal(size=shape)
    assert fit_in_memory(XMeans(kMax=30), rows).numClusters == 1


def test_xmeans_keeps_to_its_limits():
    assert fit_in_memory(XMeans(kMin=11), EIGHT).numClusters == 11
    capped = fit_in_memory(XMeans(kMax=5), EIGHT).summary
    assert capped.k == 5
    assert "near kMax" in capped.messages[0]
    with pytest.raises(InputError, match="more than kMax"):
        XMeans(kMin=5, kMax=4).fit(None)


def test_xmeans_scores_identical_rows_finitely():
    rows = np.concatenate([blobs(200, d=2, k=2)[0], np.full((50, 2), 70.1)])
    for table, k in [(rows, 3), (rows[200:], 1), (rows[:1], 1)]:
        model = fit_in_memory(XMeans(), table)
        assert (model.numClusters, np.isfinite(model.bic)) == (k, True)


def test_lbg_finds_the_optimal_quantiser_of_a_gaussian():
    # Max (1960): the levels and the distortion for four outputs.
    model = fit_in_memory(LBG(k=4, tol=1e-6), np.random.default_rng(0).normal(size=(200_000, 1)))
    levels = np.sort(np.ravel(model.clusterCenters()))
    np.testing.assert_allclose(levels, [-1.510, -0.4528, 0.4528, 1.510], atol=0.02)
    assert model.distortion == pytest.approx(0.1175, rel=0.02)


@pytest.mark.parametrize("k", [1, 5, 8, 37])
@pytest.mark.slow
def test_lbg_reaches_any_size_even_around_the_origin(k):
    rows = EIGHT - EIGHT.mean(axis=0)
    plain, refined = (fit_in_memory(LBG(k=k, refine=how), rows).summary for how in (False, True))
    assert plain.k == refined.k == k
    assert refined.trainingCost <= 1.02 * fit_in_memory(KMeans(k=k), rows).summary.trainingCost


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.slow
def test_lbg_takes_any_distance(distance):
    rows = np.random.default_rng(0).uniform(0.1, 3, (200, 2 if distance == "haversine" else 3))
    four, six = (fit_in_memory(LBG(k=k, distanceMeasure=distance), rows) for k in (4, 6))
    assert six.numClusters == 6
    assert six.distortion < four.distortion


def test_lbg_stops_doubling_at_the_target():
    rows = np.random.default_rng(0).random((4000, 2))
    model = fit_in_memory(LBG(targetDistortion=0.004), rows)
    assert model.getK() == 64  # A square cut in k has a distortion near 1 / (6k).
    assert squared_distances(rows, model.clusterCenters()).min(axis=1).mean() <= 0.004
    short = fit_in_memory(LBG(k=10, targetDistortion=0.004), rows).summary
    assert short.k == 10
    assert "above the target" in short.messages[0]


@pytest.mark.parametrize(("name", "target"), [("chebyshev", 0.1), ("manhattan", 0.15)])
def test_lbgs_distortion_is_the_mean_cost_whatever_the_distance_minimises(name, target):
    random = np.random.default_rng(0)
    rows, weights = random.random((600, 2)), random.uniform(1, 3, 600)
    estimator = LBG(targetDistortion=target, distanceMeasure=name, refine=False)
    model = fit_in_memory(estimator, rows, weights)
    table = cdist(rows, model.clusterCenters(), name.replace("manhattan", "cityblock"))
    assert model.distortion == pytest.approx(np.average(table.min(axis=1), weights=weights))
    assert target / 2 < model.distortion <= target


def test_lbg_goes_on_over_all_rows_when_the_sample_is_too_small(monkeypatch):
    monkeypatch.setattr("kmeans_spark.algorithms.sampling.SAMPLE_BYTES", 20_000)
    assert fit_in_memory(LBG(k=50), EIGHT).numClusters == 50


@pytest.mark.parametrize("k", [None, 1, 3, 8, 30])
@pytest.mark.slow
def test_isodata_reaches_the_groups_from_any_start(k):
    assert fit_in_memory(ISODATA(k=k), EIGHT * 1e-3).numClusters == 8


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_isodata_splits_merges_and_discards_by_its_thresholds(layout):
    line = np.repeat([0.0, 1, 20, 30, 45], [50, 50, 50, 50, 2])
    rows = layout(np.column_stack([np.full(202, 3.0), line]))

    def found(k, std, gap, size):
        estimator = ISODATA(k=k, maxStd=std, mergeDistance=gap, minClusterSize=size)
        return sorted(
            round(centre[1], 1) for centre in fit_in_memory(estimator, rows).clusterCenters()
        )

    assert found(1, 0.4, 0, 1) == [0, 1, 20, 30, 45]
    assert found(1, 1, 0, 1) == found(5, 1, 2, 1) == [0.5, 20, 30, 45]
    assert found(5, 9, 2, 3) == [0.5, 20, 30.6]
    assert found(5, 1, 0, 1000) == [13.1]


@settings(max_examples=12)
@given(st.floats(0, 2), st.floats(0, 4), st.integers(0, 40), st.integers(0, 99))
@pytest.mark.slow
def test_isodata_ends_and_keeps_its_limits_whatever_the_thresholds(std, gap, size, seed):
    rows = np.random.default_rng(seed).standard_t(3, (200, 2))
    options = {"maxStd": std, "mergeDistance": gap, "minClusterSize": size}
    model = fit_in_memory(ISODATA(k=4, kMax=25, **options), rows)
    assert model.numClusters <= 25
    assert np.bincount(score(model, rows)).min() >= size
    assert pdist(model.clusterCenters()).min(initial=gap) >= gap


@pytest.mark.parametrize("estimator", [XMeans(kMin=4), LBG(k=5), ISODATA(k=5), ISODATA()])
@pytest.mark.parametrize("values", [[2.0], [2.0, 7.0] * 50])
def test_there_are_no_more_clusters_than_distinct_rows(estimator, values):
    model = fit_in_memory(estimator, np.array(values)[:, None])
    assert sorted(np.ravel(model.clusterCenters())) == sorted(set(values))


@pytest.mark.parametrize(
    "estimator", [XMeans(kMax=12), LBG(k=8), ISODATA(k=2)], ids=["xmeans", "lbg", "isodata"]
)
@pytest.mark.slow
def test_spark_agrees_with_memory_and_the_model_is_saved(spark, tmp_path, monkeypatch, estimator):
    monkeypatch.setattr("kmeans_spark.algorithms.sampling.SAMPLE_BYTES", 15_000)
    weights = np.linspace(1, 2, len(EIGHT))
    model = estimator.copy().setWeightCol("w").fit(frame(spark, EIGHT, w=weights))
    model.save(str(tmp_path / "model"))
    loaded = type(model).load(str(tmp_path / "model"))
    local = fit_in_memory(estimator, EIGHT, weights)
    assert loaded.numClusters == 8
    np.testing.assert_allclose(loaded.clusterCenters(), local.clusterCenters(), atol=1e-9)
