import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from benchmarks.family.shapes import enlarged
from kmeans_spark import KernelKMeans, KernelKMeansModel, LinkedKMeans
from kmeans_spark.algorithms.lloyd import Stop, lloyd
from kmeans_spark.distances import Euclidean
from kmeans_spark.errors import InputError
from kmeans_spark.memory import MemoryRows
from tests.support import blobs, fit_in_memory, frame, labels_of, score

KERNELS = {
    "rbf": lambda rows: rbf_kernel(rows, gamma=1 / (2 * 1.5**2)),
    "polynomial": lambda rows: polynomial_kernel(rows, degree=3, gamma=1 / 1.5**2, coef0=1),
}


def exact_costs(gram, weights, labels):
    """Squared distances in feature space to each cluster's mean, from the whole kernel matrix."""
    shares = np.eye(labels.max() + 1)[labels] * weights[:, None]
    shares /= shares.sum(axis=0)
    return np.diag(gram)[:, None] - 2 * gram @ shares + np.diag(shares.T @ gram @ shares)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("seed", range(3))
def test_with_every_row_a_landmark_it_is_exact_kernel_k_means(kernel, seed):
    random = np.random.default_rng(seed)
    rows, weights = random.normal(size=(120, 3)), random.uniform(0.5, 3, 120)
    rows[:5] = rows[5:10]
    estimator = KernelKMeans(k=4, kernel=kernel, bandwidth=1.5, normalized=False, tol=0)
    model, gram = fit_in_memory(estimator, rows, weights), KERNELS[kernel](rows)
    labels, distances = score(model, rows, "prediction", "distance")
    costs = exact_costs(gram, weights, labels)
    np.testing.assert_array_equal(labels, costs.argmin(axis=1))
    np.testing.assert_allclose(distances**2, costs.min(axis=1), rtol=1e-6, atol=1e-9)
    assert model.summary.trainingCost == pytest.approx(weights @ costs.min(axis=1), rel=1e-8)

    # And from the same poor start, both take the same path.
    points, seeds = model.fitted.nystrom(rows), [20, 21, 22, 23]
    (run,) = lloyd(MemoryRows.of(points, weights), Euclidean(), [points[seeds]], Stop(tol=0))
    expected = (np.diag(gram)[seeds] - 2 * gram[:, seeds]).argmin(axis=1)
    for _ in range(100):
        expected = exact_costs(gram, weights, expected).argmin(axis=1)
    assert run.cost == pytest.approx(weights @ exact_costs(gram, weights, expected).min(axis=1))


def test_with_few_landmarks_the_cost_is_still_that_of_the_distances():
    rows = blobs(900, 6, 3, spread=2)[0]
    model = fit_in_memory(KernelKMeans(k=3, normalized=False, numLandmarks=40, rank=10), rows)
    labels, distances = score(model, rows, "prediction", "distance")
    gram = rbf_kernel(rows, gamma=0.5 / model.getBandwidth() ** 2)
    exact = exact_costs(gram, np.ones(900), labels)[np.arange(900), labels].sum()
    assert model.summary.trainingCost == pytest.approx((distances**2).sum())
    assert exact <= model.summary.trainingCost <= 1.05 * exact


def test_the_normalised_form_is_spectral_clustering():
    rows = make_circles(300, noise=0.04, factor=0.4, random_state=0)[0]
    model = fit_in_memory(KernelKMeans(k=2, bandwidth=0.12), rows)
    gram = rbf_kernel(rows, gamma=0.5 / 0.12**2)
    roots = gram.sum(axis=1) ** -0.5
    vectors = np.linalg.eigh(gram * roots * roots[:, None])[1][:, -2:]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    points = model.fitted.nystrom(rows)
    np.testing.assert_allclose(points @ points.T, vectors @ vectors.T, atol=1e-8)
    theirs = SpectralClustering(2, affinity="precomputed", random_state=0).fit_predict(gram)
    assert ari(theirs, score(model, rows)) == 1


@pytest.mark.parametrize("name", ["chainlink", "atom", "jain", "spiral"])
@pytest.mark.slow
def test_the_defaults_find_the_public_shapes(dataset, name):
    rows, truth = dataset(name)
    model = fit_in_memory(KernelKMeans(k=len(set(truth))), rows)
    assert ari(truth, score(model, rows)) >= 0.99


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "name"),
    [(KernelKMeans, name) for name in ("chainlink", "atom", "jain", "spiral")]
    + [(LinkedKMeans, name) for name in ("chainlink", "atom", "spiral")],
)
def test_the_shapes_are_found_in_a_million_rows(dataset, kind, name):
    rows, truth = enlarged(*dataset(name), 10**6)
    model = fit_in_memory(kind(k=len(set(truth))), rows)
    assert ari(truth[::10], score(model, rows[::10])) >= 0.95


def test_stray_rows_and_far_offsets_do_not_hide_the_shapes():
    rows, truth = make_moons(400, noise=0.05, random_state=0)
    strays = np.array([[40.0, 3], [-7, 900]])
    model = fit_in_memory(KernelKMeans(), np.vstack([rows, strays]) + 1e7)
    assert ari(truth, score(model, rows + 1e7)) == 1
    assert np.isfinite(score(model, np.array([[0.0, -1e9]]), "distance")).all()


@pytest.mark.parametrize("options", [{}, {"normalized": False}, {"kernel": "polynomial"}])
def test_sparse_rows_and_repeated_rows_change_nothing(options):
    rows, weights = blobs(90, 5, 3)[0].clip(0), np.arange(90) % 3 + 1
    weighted = fit_in_memory(KernelKMeans(k=3, **options), rows, weights)
    repeated = fit_in_memory(
        KernelKMeans(k=3, **options), sparse.csr_array(rows.repeat(weights, 0))
    )
    assert weighted.summary.trainingCost == pytest.approx(repeated.summary.trainingCost, abs=1e-9)
    assert ari(score(weighted, rows), score(repeated, sparse.csr_array(rows))) == 1


@pytest.mark.parametrize("options", [{}, {"normalized": False}, {"kernel": "polynomial"}])
@pytest.mark.parametrize(
    ("rows", "k", "sizes"),
    [
        ([[1.0, 2]], 1, [1]),
        ([[0.0, 0]] * 700, 3, [700]),
        ([[0.0, 0]] * 400 + [[1, 1]] * 300, 5, [400, 300]),
        ([[0.0, 0]] * 248 + [[1, 1]], 2, [248, 1]),
        ([[0.0], [1], [3]], 3, [1, 1, 1]),
    ],
)
def test_few_distinct_rows_give_as_many_clusters(rows, k, sizes, options):
    summary = fit_in_memory(KernelKMeans(k=k, **options), rows).summary
    assert summary.clusterSizes == sizes
    assert summary.trainingCost == pytest.approx(0, abs=1e-6)
    assert bool(summary.messages) == (len(sizes) < k)


def test_contradictions_are_refused():
    with pytest.raises(InputError, match="needs the rbf kernel"):
        KernelKMeans(kernel="polynomial", normalized=True).fit(None)
    with pytest.raises(InputError, match="numLandmarks must be at least"):
        KernelKMeans(k=9, numLandmarks=5).fit(None)
    with pytest.raises(InputError, match="overflow"):
        fit_in_memory(KernelKMeans(kernel="polynomial", bandwidth=1e-100), blobs(20)[0])
    model = fit_in_memory(KernelKMeans(), blobs(20)[0])
    with pytest.raises(InputError, match="no centres in the input's units"):
        model.clusterCenters()


def test_a_small_table_whose_points_are_large_stays_on_the_executors(spark, monkeypatch):
    engines, train = [], KernelKMeans.train
    monkeypatch.setattr(
        KernelKMeans, "train", lambda self, data: engines.append(data.rows) or train(self, data)
    )
    df = frame(spark, blobs(100, 2)[0])
    spark.conf.set("spark.kmeans.driverBytes", 20_000)
    try:
        KernelKMeans(maxIter=1).fit(df)
        KernelKMeans(maxIter=1, normalized=False, refine=False).fit(df)
        assert [type(rows) is MemoryRows for rows in engines] == [True, False]
    finally:
        spark.conf.set("spark.kmeans.driverBytes", 0)


def test_on_spark_it_fits_saves_and_labels_new_rows(spark, tmp_path):
    rows, truth = make_circles(900, noise=0.04, factor=0.4, random_state=0)
    rows[:, 0] *= 1000
    estimator = KernelKMeans(scaling="standard", numLandmarks=150, weightCol="w")
    weights = np.arange(600) % 2 + 1.0
    model = estimator.fit(frame(spark, rows[:600], 3, w=weights))
    local = fit_in_memory(estimator, rows[:600], weights)
    assert model.summary.clusterSizes == local.summary.clusterSizes
    model.save(str(tmp_path / "model"))
    loaded = KernelKMeansModel.load(str(tmp_path / "model"))
    assert loaded.getBandwidth() == pytest.approx(local.getBandwidth())
    labels = labels_of(loaded, frame(spark, rows[600:]))
    assert ari(truth[600:], labels) == 1
    assert model.predict(rows[600]) == labels[0]


def test_the_bandwidth_of_many_landmarks_is_chosen_on_fewer(monkeypatch):
    from sklearn.datasets import make_moons

    from kmeans_spark.algorithms.variants import spectral

    sizes, leading = [], spectral._leading
    monkeypatch.setattr(spectral, "_TRIAL_LANDMARKS", 100)
    monkeypatch.setattr(spectral, "_leading", lambda m, *a: sizes.append(len(m)) or leading(m, *a))
    rows, moons = make_moons(1000, noise=0.05, random_state=0)
    labels = score(fit_in_memory(KernelKMeans(numLandmarks=400), rows), rows)
    assert len(set(zip(labels, moons, strict=True))) == 2
    assert sum(size > 100 for size in sizes) == 1
