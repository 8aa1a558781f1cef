import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyspark.ml import clustering as mllib
from pyspark.ml.functions import array_to_vector
from scipy import sparse
from sklearn import cluster

from kmeans_spark import BisectingKMeans, BisectingKMeansModel
from kmeans_spark.errors import InputError
from tests.support import (
    KeptCheckpoints,
    blobs,
    fit_in_memory,
    frame,
    labels_of,
    score,
    squared_distances,
)


def descend(tree, row):
    node = tree[0]
    while node.children:
        node = min((tree[i] for i in node.children), key=lambda n: ((row - n.center) ** 2).sum())
    return node.cluster


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(1, 12), st.sampled_from(["cost", "size"]))
def test_the_tree_is_that_of_one_greedy_split_at_a_time(seed, k, by):
    rows = blobs(150, d=2, k=5, seed=seed, spread=3)[0]
    weights = np.random.default_rng(seed).uniform(0.5, 2, 150)
    model = fit_in_memory(BisectingKMeans(k=k, splitBy=by, tol=0), rows, weights)
    tree, labels, centres = model.tree, score(model, rows), np.array(model.clusterCenters())
    assert labels.tolist() == [descend(tree, row) for row in rows]
    assert np.bincount(labels).tolist() == model.summary.clusterSizes
    means = [np.average(rows[labels == c], 0, weights[labels == c]) for c in range(k)]
    np.testing.assert_allclose(centres, means, atol=1e-9)
    cost = weights @ ((rows - centres[labels]) ** 2).sum(axis=1)
    assert model.summary.trainingCost == pytest.approx(cost)
    for made in range(1, k):
        leaves = [node for node in model.cut(made).tree if not node.children and node.size > 1]
        first = max(leaves, key=lambda node: node.cost if by == "cost" else node.weight)
        assert tree[2 * made - 1].parent == first.id


def test_a_cut_merges_whole_leaves_and_has_its_own_summary():
    rows = blobs(400, k=8)[0]
    model = fit_in_memory(BisectingKMeans(k=8), rows)
    cut, fine = model.cut(3), score(model, rows)
    coarse, distances = score(cut, rows, "prediction", "distance")
    assert len(set(zip(fine, coarse, strict=True))) == 8
    assert cut.summary.clusterSizes == np.bincount(coarse).tolist()
    assert cut.summary.trainingCost == pytest.approx((distances**2).sum())
    assert (cut.getK(), model.getK(), model.numClusters) == (3, 8, 8)
    for k in (0, 9):
        with pytest.raises(InputError):
            model.cut(k)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_groups_of_identical_rows_give_as_many_clusters(layout, distance):
    rows = np.repeat([[0.1, 0.7], [0.3, 0.2], [5.0, 0.9]], [40, 25, 1], axis=0)
    summary = fit_in_memory(BisectingKMeans(k=7, distanceMeasure=distance), layout(rows)).summary
    assert summary.clusterSizes == [40, 25, 1]
    assert summary.trainingCost == pytest.approx(0, abs=1e-12)
    assert "3 clusters, not 7" in summary.messages[0]


@pytest.mark.parametrize("least", [60, 0.2])
def test_small_clusters_are_not_divided(least):
    model = fit_in_memory(BisectingKMeans(k=50, minDivisibleClusterSize=least), blobs(300)[0])
    assert all((node.size >= 60) == bool(node.children) for node in model.tree)


def test_rows_that_the_sample_missed_are_still_split_off():
    rows, weights = np.repeat([[0.0], [100.0], [100.5]], [120_000, 120_000, 1], 0), np.ones(240_001)
    weights[-1] = 1e-9
    model = fit_in_memory(BisectingKMeans(k=4), rows, weights)
    assert model.summary.clusterSizes == [120_000, 120_000, 1]


@pytest.mark.slow
def test_the_cost_is_no_worse_than_that_of_scikit_learn():
    ratios = []
    for seed in range(8):
        rows = blobs(1000, d=8, k=24, seed=seed, spread=1.5)[0]
        peer = cluster.BisectingKMeans(12, random_state=0).fit(rows).inertia_
        ratios.append(fit_in_memory(BisectingKMeans(k=12), rows).summary.trainingCost / peer)
    assert np.mean(ratios) < 1


def test_an_interrupted_fit_resumes_at_its_level():
    def interrupt(record):
        if record["iteration"] == 2:
            raise KeyboardInterrupt

    rows, store, levels = blobs(400, k=9)[0], KeptCheckpoints(), []
    with pytest.raises(KeyboardInterrupt):
        fit_in_memory(BisectingKMeans(k=9).watch(interrupt, store), rows)
    resumed = fit_in_memory(BisectingKMeans(k=9).watch(levels.append, store), rows)
    assert levels[0]["iteration"] == 3
    assert resumed.summary.history == fit_in_memory(BisectingKMeans(k=9), rows).summary.history


def test_a_resumed_fit_remembers_that_a_level_did_not_converge():
    rows, store = blobs(400, k=1)[0], KeptCheckpoints()
    estimator = BisectingKMeans(k=4, maxIter=0).watch(checkpoints=store)
    whole, levels = fit_in_memory(estimator, rows).summary, []
    resumed = fit_in_memory(estimator.watch(levels.append, store), rows).summary
    assert not levels
    assert whole.stopReason == resumed.stopReason == "maxIter"


def test_a_checkpoint_that_holds_only_the_tree_resumes():
    """As release 0.1.0 wrote them."""
    rows, store = blobs(400, k=9)[0], KeptCheckpoints()
    estimator = BisectingKMeans(k=9).watch(checkpoints=store)
    whole = fit_in_memory(estimator, rows)
    ((fingerprint, snapshot),), buffer = store.kept.items(), io.BytesIO()
    np.savez(buffer, *(np.load(io.BytesIO(snapshot))[f"arr_{i}"] for i in range(7)))
    store.kept[fingerprint] = buffer.getvalue()
    levels = []
    resumed = fit_in_memory(estimator.watch(levels.append, store), rows)
    assert (resumed.summary.history, levels) == (whole.summary.history, [])


def test_on_spark_it_beats_mllib_and_survives_saving(spark, tmp_path):
    rows = blobs(300, k=6)[0]
    df = frame(spark, rows).withColumn("features", array_to_vector("features"))
    model = BisectingKMeans().fit(df)
    peer = mllib.BisectingKMeans(maxIter=5).fit(df)
    assert model.summary.trainingCost <= peer.summary.trainingCost * (1 + 1e-9)
    assert model.computeCost(df) == pytest.approx(model.summary.trainingCost)
    local = fit_in_memory(BisectingKMeans(), rows)
    assert (
        squared_distances(np.array(model.clusterCenters()), local.clusterCenters()).trace() < 1e-18
    )
    model.save(str(tmp_path / "tree"))
    cut = BisectingKMeansModel.load(str(tmp_path / "tree")).cut(3)
    assert labels_of(cut, df).tolist() == score(local.cut(3), rows).tolist()
    assert model.cut(2).summary.cluster.distinct().count() == 2
