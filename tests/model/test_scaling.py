import numpy as np
import pytest
from scipy import sparse
from sklearn import cluster, decomposition, pipeline, preprocessing

from kmeans_spark import KMeans
from kmeans_spark.errors import InputError
from tests.distance_oracles import centres_of, positive
from tests.support import blobs, fit_in_memory, score

PEERS = {
    "standard": preprocessing.StandardScaler,
    "minmax": preprocessing.MinMaxScaler,
    "whiten": lambda: decomposition.PCA(4, whiten=True, svd_solver="full"),
}


def skewed():
    mix = np.random.default_rng(0).normal(size=(4, 4))
    return blobs(spread=2)[0] @ mix * [1, 10, 1000, 0.1] + [0, 1e4, -5, 3]


@pytest.mark.parametrize("name", PEERS)
@pytest.mark.parametrize("degenerate", [False, True])
def test_a_scaled_fit_equals_a_scikit_learn_pipeline(name, degenerate):
    rows = skewed()
    if degenerate:  # a constant column, and one that is the sum of two others
        rows = np.column_stack([rows, np.full(600, 0.1), rows[:, 0] + rows[:, 1]])
    scaler = PEERS[name]().fit(rows)
    means = cluster.KMeans(5, init=scaler.transform(rows[:5]), tol=0)
    peer = pipeline.make_pipeline(scaler, means).fit(rows)
    model = fit_in_memory(KMeans(initialCenters=rows[:5], scaling=name, tol=0.0), rows)
    assert np.array_equal(score(model, rows), peer.predict(rows))
    expected = scaler.inverse_transform(means.cluster_centers_)
    np.testing.assert_allclose(centres_of(model), expected, rtol=1e-7)
    correction = 600 / 599 if name == "whiten" else 1  # PCA divides by n - 1
    assert model.summary.trainingCost == pytest.approx(means.inertia_ * correction)


def test_whitening_takes_weights_and_gives_the_mahalanobis_distance():
    rows, weights = skewed(), np.random.default_rng(0).uniform(0.1, 5, 600)
    model = fit_in_memory(KMeans(k=1, scaling="whiten"), rows, weights)
    gaps = rows - np.average(rows, axis=0, weights=weights)
    inverse = np.linalg.inv(np.cov(rows.T, aweights=weights, bias=True))
    np.testing.assert_allclose(score(model, rows, "distance") ** 2, (gaps @ inverse * gaps).sum(1))


@pytest.mark.parametrize("name", PEERS)
def test_identical_rows_can_be_scaled(name):
    model = fit_in_memory(KMeans(k=1, scaling=name), [[0.1, 7.0]] * 9)
    np.testing.assert_allclose(centres_of(model), [[0.1, 7.0]])


@pytest.mark.parametrize("name", ["standard", "minmax"])
def test_sparse_rows_are_only_divided_and_give_the_dense_clusters(name):
    rows = skewed() * (np.random.default_rng(1).random((600, 4)) < 0.5)
    estimator = KMeans(initialCenters=rows[:3], scaling=name)
    model = fit_in_memory(estimator, sparse.csr_array(rows))
    assert model.fitted.space.scaling.shift is None
    np.testing.assert_allclose(
        centres_of(model), centres_of(fit_in_memory(estimator, rows)), atol=1e-7
    )


@pytest.mark.parametrize("distance", ["cosine", "kl", "generalized-i"])
@pytest.mark.parametrize("name", ["standard", "minmax"])
def test_distances_that_depend_on_the_origin_keep_it(distance, name):
    rows = positive()[0]
    rows[np.arange(5), np.arange(5)] = 0
    scale = rows.std(axis=0) if name == "standard" else rows.max(axis=0)
    model = fit_in_memory(
        KMeans(initialCenters=rows[5:8], distanceMeasure=distance, scaling=name), rows
    )
    plain = fit_in_memory(
        KMeans(initialCenters=rows[5:8] / scale, distanceMeasure=distance), rows / scale
    )
    np.testing.assert_allclose(centres_of(model), centres_of(plain) * scale)


@pytest.mark.parametrize(
    ("scaling", "distance", "form", "reason"),
    [
        ("whiten", "cosine", np.array, "depends on the origin"),
        ("whiten", "euclidean", sparse.csr_array, "fill sparse ones in"),
        ("minmax", "itakura-saito", np.array, "moves the origin"),
        ("whiten", "euclidean", lambda _: np.eye(3, 5000), "at most 4,096 columns"),
    ],
)
def test_a_scaling_that_cannot_work_is_refused(scaling, distance, form, reason):
    with pytest.raises(InputError, match=reason):
        fit_in_memory(KMeans(scaling=scaling, distanceMeasure=distance), form(positive()[0]))


def test_an_earlier_models_centring_is_refused_under_cosine():
    rows = positive()[0]
    earlier = fit_in_memory(KMeans(scaling="standard"), rows)
    with pytest.raises(InputError, match="moves the origin"):
        fit_in_memory(KMeans(initialCenters=earlier, distanceMeasure="cosine"), rows)
