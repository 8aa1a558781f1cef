import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics

from kmeans_spark import BisectingKMeans, FuzzyCMeans, KMeans, KMedoids, XMeans, choose_k
from kmeans_spark.errors import InputError
from kmeans_spark.memory import MemoryRows
from kmeans_spark.ml.choose_k import choose
from kmeans_spark.ml.data.training import Training
from tests.support import (
    KeptCheckpoints,
    blobs,
    fit_in_memory,
    frame,
    labels_of,
    score,
    squared_distances,
)

CORNERS = np.array([[0, 0], [25, 0], [0, 25], [25, 25], [60, 10]])


def chosen(rows, ks=None, estimator=None, weights=None):
    estimator, held = estimator or KMeans(), MemoryRows.of(rows, weights, 3)
    data = Training.of(held, estimator, ["x"] * rows.shape[1])
    return choose(estimator, data, ks and list(ks))


@pytest.mark.parametrize(
    ("name", "k"),
    [("s1", 15), ("a1", 20), ("r15", 15), ("unbalance", 8), ("dim032", 16), ("a3", 50)],
)
@pytest.mark.slow
def test_the_true_k_of_public_sets_is_found(dataset, name, k):
    choice = chosen(dataset(name)[0])
    assert (choice.k, choice.clustered, choice.model.numClusters) == (k, True, k)


@pytest.mark.parametrize(
    "draw",
    [
        lambda random: random.normal(size=(1500, 2)),
        lambda random: random.normal(size=(150, 60)),
        lambda random: random.normal(size=(1500, 3)) * [10, 2, 1],
        lambda random: random.random((1500, 2)),
        lambda random: random.lognormal(size=(1500, 2)),
        lambda random: random.integers(1, 8, (1500, 2)).astype(float),
    ],
    ids=["round", "wide", "long", "uniform", "skewed", "ratings"],
)
@pytest.mark.slow
def test_one_cloud_of_any_shape_has_no_clusters(draw):
    choice = chosen(draw(np.random.default_rng(5)))
    assert (choice.k, choice.clustered) == (1, False)
    assert "no separate clusters" in choice.model.summary.messages[0]


@pytest.mark.slow
def test_a_million_rows_in_five_skewed_groups_give_five():
    random = np.random.default_rng(0)
    groups = random.choice(5, 1_000_000, p=[0.55, 0.25, 0.12, 0.06, 0.02])
    choice = chosen(CORNERS[groups] + random.lognormal(0, 0.8, (len(groups), 2)))
    assert choice.k == 5
    assert choice.table[-1].bic < choice.table[4].bic, "the BIC alone would run on"
    assert choice.sampled < 100_000 < sum(choice.model.summary.clusterSizes)


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from(["euclidean", "cosine", "manhattan"]))
@pytest.mark.slow
def test_the_cost_never_rises_with_k(seed, distance):
    rows = np.random.default_rng(seed).standard_t(2, (80, 2))
    careless = KMeans(refine=False, initMode="random", maxIter=2, distanceMeasure=distance)
    costs = [trial.cost for trial in chosen(rows, [1, 2, 3, 4, 8, 9], careless).table]
    assert len(costs) == 6
    assert costs == sorted(costs, reverse=True)


def test_each_k_is_about_as_good_as_a_fit_of_its_own():
    rows = blobs(2000, k=12, spread=3)[0]
    for trial in chosen(rows, range(2, 16)).table[1::4]:
        assert trial.cost <= 1.01 * fit_in_memory(KMeans(k=trial.k), rows).summary.trainingCost


@pytest.mark.parametrize(
    "estimator",
    [
        BisectingKMeans(),
        KMedoids(),
        FuzzyCMeans(),
        KMeans(trim=0.02),
        KMeans(distanceMeasure="cosine"),
    ],
    ids=["bisecting", "medoids", "fuzzy", "trimmed", "cosine"],
)
@pytest.mark.parametrize("ks", [range(2, 7), None])
@pytest.mark.slow
def test_other_estimators_are_judged_by_their_own_labels(estimator, ks):
    rows = blobs(300, d=6, k=4)[0]
    choice = chosen(rows, ks, estimator)
    assert choice.k == choice.model.getK() == 4
    assert type(choice.model).__name__ == f"{type(estimator).__name__}Model"
    costs = [trial.cost for trial in choice.table]
    assert costs == sorted(costs, reverse=True)
    points = estimator.distance().prepare(rows)
    expected = metrics.calinski_harabasz_score(points, score(choice.model, rows))
    assert choice.toPandas().calinskiHarabasz[4] == pytest.approx(expected)


def test_sparse_and_weighted_rows_give_the_same_answer():
    rows = blobs(400, d=8, k=5)[0]
    assert chosen(sparse.csr_array(rows), range(2, 9)).k == 5
    for unit in (1e-9, 1e9):
        assert chosen(rows, range(2, 9), weights=unit * np.linspace(1, 3, 400)).k == 5


def test_the_reason_tells_when_the_range_misses_the_answer():
    rows = blobs(600, k=5)[0]
    above, below = chosen(rows, range(12, 15)), chosen(rows, range(2, 4))
    assert (above.k, below.k) == (12, 3)
    assert "only 5 separate groups" in above.reason
    assert "there may be more" in below.reason
    cloud = chosen(np.random.default_rng(0).normal(size=(500, 2)), range(2, 6))
    assert not cloud.clustered
    assert cloud.k == cloud.toPandas().silhouette.idxmax()


@pytest.mark.parametrize(
    ("values", "k"), [([3], 1), ([3] * 9, 1), ([0, 0.1, 0.2, 9, 9.1, 9.2], 2), ([1, 8] * 100, 2)]
)
@pytest.mark.parametrize("ks", [None, range(1, 11)])
def test_tiny_and_repetitive_tables_get_an_answer(values, k, ks):
    choice = chosen(np.array(values, float)[:, None], ks)
    assert choice.k == k
    assert max(choice.models) <= len(set(values))
    assert json.loads(json.dumps(choice.asDict(), allow_nan=False))["k"] == k


def test_an_interrupted_sweep_resumes_only_for_the_same_values():
    rows, store = blobs(300)[0], KeptCheckpoints()
    first, again, other = (
        chosen(rows, ks, KMeans().watch(checkpoints=store)) for ks in ([2, 3], [2, 3], [4, 5])
    )
    assert first.table == again.table
    assert (len(store.kept), store.reads, list(other.models)) == (2, 1, [4, 5])
    # The stored centres are really used: under the other's name, they give the other's values.
    store.kept = dict(zip(store.kept, reversed(store.kept.values()), strict=True))
    assert list(chosen(rows, [4, 5], KMeans().watch(checkpoints=store)).models) == [2, 3]


def test_values_of_k_that_a_least_size_rules_out_are_left_out():
    choice = chosen(np.arange(7.0)[:, None], [2, 3, 4, 5], KMeans(minClusterSize=3))
    assert sorted(choice.models[max(choice.models)].summary.clusterSizes) == [3, 4]
    assert all(model.summary.idMap is None for model in choice.models.values())


def test_a_sweep_on_spark_reads_the_input_once_and_gives_a_true_table(spark):
    rows, groups = blobs(400, k=4)
    reads = spark.sparkContext.accumulator(0)
    source = frame(spark, rows)
    counted = source.mapInArrow(
        lambda batches: (reads.add(len(b)) or b for b in batches), source.schema
    )
    choice = choose_k(KMeans(), counted, range(2, 8))
    assert (choice.k, reads.value) == (4, 400)
    assert metrics.adjusted_rand_score(groups, labels_of(choice.model, source)) == 1
    for trial in choice.table:
        table = squared_distances(rows, choice.models[trial.k].clusterCenters())
        labels = table.argmin(axis=1)
        assert [
            trial.cost,
            trial.silhouette,
            trial.calinskiHarabasz,
            trial.daviesBouldin,
        ] == pytest.approx(
            [
                table.min(axis=1).sum(),
                metrics.silhouette_score(rows, labels, metric="sqeuclidean"),
                metrics.calinski_harabasz_score(rows, labels),
                metrics.davies_bouldin_score(rows, labels),
            ],
            rel=1e-9,
        )
    assert "Recommended: k=4" in str(choice)


@pytest.mark.parametrize(
    ("estimator", "ks", "message"),
    [
        (KMeans(), [], "whole numbers"),
        (KMeans(), 5, "whole numbers"),
        (KMeans(), "2..5", "whole numbers"),
        (KMeans(), [0, 1], "at least 1"),
        (KMeans(), range(1, 10**12), "At most 200"),
        (KMeans(initialCenters=[[0.0]]), [2], "initialCenters"),
        (XMeans(), "auto", "cannot be chosen for XMeans"),
    ],
)
def test_a_bad_request_is_refused_before_any_row_is_read(estimator, ks, message):
    with pytest.raises(InputError, match=message):
        choose_k(estimator, None, ks)
