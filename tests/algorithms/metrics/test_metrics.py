import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn import metrics
from sklearn.cluster import KMeans

from kmeans_spark.algorithms.metrics.agreement import adjusted_rand, normalised_information
from kmeans_spark.algorithms.metrics.labelled import Labelled
from kmeans_spark.algorithms.metrics.variance import Undefined
from kmeans_spark.rows import Block
from tests.support import blobs, squared_distances


def labelled(rows, labels, weights=None):
    rows = np.array(rows, float).reshape(len(labels), -1) if isinstance(rows, list) else rows
    return Labelled.of(Block.of(rows, weights), np.asarray(labels))


def measures(found):
    clusters = found.partition
    return [clusters.sse, clusters.r2(), clusters.calinski_harabasz(), found.davies_bouldin()]


@given(st.integers(0, 999), st.integers(2, 9), st.sampled_from([np.asarray, sparse.csr_array]))
def test_measures_equal_those_of_scikit_learn(seed, k, layout):
    rows, labels = blobs(120, 3, k, seed, spread=2)
    labels[0] = k  # a singleton
    found = labelled(layout(rows), labels)
    sse = sum(((rows[labels == c] - rows[labels == c].mean(0)) ** 2).sum() for c in set(labels))
    expected = [
        sse,
        1 - sse / rows.var(axis=0).sum() / len(rows),
        metrics.calinski_harabasz_score(rows, labels),
        metrics.davies_bouldin_score(rows, labels),
    ]
    # scikit-learn puts a singleton about 1e-8 from its own mean.
    np.testing.assert_allclose(measures(found)[:3], expected[:3], rtol=1e-10)
    assert found.davies_bouldin() == pytest.approx(expected[3], rel=1e-6)
    squared = metrics.silhouette_score(rows, labels, metric="sqeuclidean")
    assert found.silhouette() == pytest.approx(squared, abs=1e-10)
    classical = metrics.silhouette_score(rows, labels)
    assert found.classical_silhouette(1000, 0) == pytest.approx(classical, abs=1e-10)


def test_weights_count_as_repeated_rows():
    rows, labels = blobs(90, spread=2)
    times = np.random.default_rng(0).integers(1, 5, len(rows))
    weighted = labelled(rows, labels, times.astype(float))
    repeated = labelled(np.repeat(rows, times, axis=0), np.repeat(labels, times))
    np.testing.assert_allclose(measures(weighted), measures(repeated), rtol=1e-11)
    assert weighted.partition.bic() == pytest.approx(repeated.partition.bic(), rel=1e-11)


def test_weights_that_add_up_to_one_leave_the_number_of_rows():
    rows, labels = blobs(90)
    shares, plain = labelled(rows, labels, np.full(90, 1 / 90)), labelled(rows, labels)
    np.testing.assert_allclose(measures(shares)[1:], measures(plain)[1:])
    assert shares.partition.bic() == pytest.approx(plain.partition.bic())


def test_data_far_from_zero_loses_no_precision():
    rows, labels = blobs(200, spread=2)
    rows = np.round(rows * 1024) / 1024
    near, far = labelled(rows, labels), labelled(rows + 2.0**26, labels)
    np.testing.assert_allclose(measures(far), measures(near), rtol=1e-7)
    assert far.silhouette() == pytest.approx(near.silhouette(), rel=1e-7)


@pytest.mark.parametrize(
    ("k", "r2", "f", "ccc"), [(2, 0.77641, 513.92, 14.806), (3, 0.884275, 561.63, 25.021)]
)
def test_iris_has_the_values_that_sas_prints(dataset, k, r2, f, ccc):
    rows, _ = dataset("iris_fisher")
    clusters = labelled(rows, KMeans(k, n_init=10, random_state=0).fit_predict(rows)).partition
    assert round(clusters.r2(), 6) == r2
    assert round(clusters.calinski_harabasz(), 2) == f
    assert round(clusters.ccc(rows.var(axis=0)), 3) == ccc


def test_the_bic_is_a_penalised_gaussian_likelihood():
    rows, labels = blobs(300, d=2)
    groups = [rows[labels == c] for c in range(3)]
    squares = [squared_distances(g, [g.mean(0)]).sum() / 2 for g in groups]
    likelihood = 0
    for group, own in zip(groups, squares, strict=True):
        variance = (own + 5 * sum(squares) / 297) / (len(group) + 4)
        density = stats.multivariate_normal(group.mean(0), variance).logpdf(group)
        likelihood += (density + np.log(len(group) / 300)).sum()
    assert labelled(rows, labels).partition.bic() == pytest.approx(
        -2 * likelihood + 11 * np.log(300)
    )


def test_a_singleton_has_a_silhouette_of_zero():
    found = labelled([0, 0.1, 10], [0, 0, 1])
    assert found.classical_silhouette(10, 0) == pytest.approx((0.99 + 9.8 / 9.9) / 3)
    assert found.silhouette() == pytest.approx((2 - 0.01 / 100 - 0.01 / 9.9**2) / 3)


def test_a_bounded_sample_estimates_the_classical_silhouette_and_keeps_small_clusters():
    rows, labels = blobs(3000, spread=3)
    rows[:3], labels[:3] = rows[3] + [[0], [0.01], [0.02]], 3
    estimate = labelled(rows, labels).classical_silhouette(500, 0)
    assert estimate == pytest.approx(metrics.silhouette_score(rows, labels), abs=0.03)


def test_one_cluster_has_some_measures_and_says_why_not_others():
    found = labelled([1, 2, 6], [0, 0, 0])
    assert (found.partition.sse, found.partition.r2()) == (14, 0)
    assert np.isfinite(found.partition.bic())
    for measure in (found.silhouette, found.davies_bouldin, found.partition.calinski_harabasz):
        with pytest.raises(Undefined, match="at least two clusters"):
            measure()


def test_clusters_without_variance_score_well_but_finitely():
    found = labelled([0.1] * 3 + [0.7] * 3, [0] * 3 + [1] * 3)
    clusters = found.partition
    assert (clusters.sse, clusters.r2(), found.silhouette(), found.davies_bouldin()) == (0, 1, 1, 0)
    assert 1e20 < clusters.calinski_harabasz() < np.inf
    assert np.isfinite([clusters.bic(), clusters.ccc(np.array([0.09]))]).all()


def test_equal_rows_and_lone_rows_are_defined_or_refused():
    equal, lone = labelled([0.1] * 4, [0, 0, 1, 1]), labelled([1, 2, 4], [0, 1, 2])
    assert equal.silhouette() == equal.davies_bouldin() == lone.silhouette() == 0
    assert np.isfinite([equal.partition.bic(), lone.partition.bic()]).all()
    with pytest.raises(Undefined, match="All the rows are equal"):
        equal.partition.ccc(np.zeros(1))
    with pytest.raises(Undefined, match="each row is alone"):
        lone.partition.calinski_harabasz()


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_agreements_equal_those_of_scikit_learn(pairs):
    table = metrics.cluster.contingency_matrix(*zip(*pairs, strict=True))
    cells = (*np.nonzero(table), table[table > 0].astype(float))
    for ours, theirs in [
        (adjusted_rand, metrics.adjusted_rand_score),
        (normalised_information, metrics.normalized_mutual_info_score),
    ]:
        assert ours(*cells) == pytest.approx(theirs(*zip(*pairs, strict=True)), abs=1e-12)
