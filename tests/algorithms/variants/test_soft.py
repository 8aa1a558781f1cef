import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special, stats

from kmeans_spark import FuzzyCMeans, KMeans, SoftKMeans
from kmeans_spark.algorithms.variants.soft import Fuzzy, Mixture
from kmeans_spark.distances import named
from kmeans_spark.distances.family import Step
from kmeans_spark.errors import InputError
from kmeans_spark.memory import MemoryRows
from tests.distance_oracles import AVERAGED, centres_of, cost_table, options, positive
from tests.support import blobs, fit_in_memory, score

both = pytest.mark.parametrize("kind", [FuzzyCMeans, SoftKMeans])


def test_fuzzy_c_means_gives_the_published_values_for_iris(dataset):
    rows = dataset("iris_fisher")[0]
    model = fit_in_memory(FuzzyCMeans(k=3), rows)
    shares = score(model, rows, "shares")
    assert model.summary.trainingCost == pytest.approx(60.50571, abs=5e-6)
    assert (shares**2).sum() / 150 == pytest.approx(0.7833975, abs=1e-5)
    np.testing.assert_allclose(
        np.sort(centres_of(model)[:, 0]), [5.003966, 5.888932, 6.775011], 1e-4
    )


def means(name, pulls, rows):
    if name in ("cosine", "kl"):
        rows = rows / np.linalg.norm(rows, 2 if name == "cosine" else 1, axis=1, keepdims=True)
    found = pulls.T @ rows / pulls.sum(axis=0)[:, None]
    return found / np.linalg.norm(found, axis=1, keepdims=True) if name == "cosine" else found


@pytest.mark.parametrize("name", AVERAGED)
@pytest.mark.parametrize("m", [1.3, 2.0])
def test_fuzzy_iterations_equal_the_textbooks(name, m):
    rows, weights = positive()
    centres = rows[:4] + 0.1
    estimator = FuzzyCMeans(initialCenters=centres, m=m, maxIter=5, **options(name))
    model = fit_in_memory(estimator, rows, weights)
    for _ in range(6):
        last, table = centres, cost_table(name, rows, centres)
        shares = 1 / ((table[:, :, None] / table[:, None, :]) ** (1 / (m - 1))).sum(axis=2)
        centres = means(name, weights[:, None] * shares**m, rows)
    np.testing.assert_allclose(centres_of(model), last, rtol=1e-9)
    np.testing.assert_allclose(score(model, rows, "shares"), shares, rtol=1e-7)
    assert model.summary.trainingCost == pytest.approx(weights @ (shares**m * table).sum(axis=1))
    assert model.summary.clusterSizes == np.bincount(shares.argmax(axis=1)).tolist()


@pytest.mark.parametrize("name", AVERAGED)
@pytest.mark.parametrize("stiffness", [None, 9.0])
def test_soft_iterations_equal_em(name, stiffness):
    rows, weights = positive()
    centres = rows[:4] + 0.1
    estimator = SoftKMeans(initialCenters=centres, stiffness=stiffness, maxIter=5, **options(name))
    model, table = fit_in_memory(estimator, rows, weights), cost_table(name, rows, centres)
    shares = np.eye(4)[table.argmin(axis=1)]
    for _ in range(6):
        last, table = centres, cost_table(name, rows, centres)
        beta = stiffness or 2.5 / np.average((shares * table).sum(axis=1), weights=weights)
        shares = special.softmax(-beta * table, axis=1)
        centres = means(name, weights[:, None] * shares, rows)
    np.testing.assert_allclose(centres_of(model), last, rtol=1e-9)
    assert model.fittedStiffness == pytest.approx(beta)
    np.testing.assert_allclose(score(model, rows, "shares"), shares, atol=1e-9)


def test_the_soft_cost_is_minus_the_log_likelihood_of_round_gaussians():
    rows = blobs(3000, 3, 4, spread=2)[0]
    model = fit_in_memory(SoftKMeans(k=4), rows)
    variance = 0.5 / model.fittedStiffness
    density = np.mean(
        [stats.multivariate_normal(c, variance).pdf(rows) for c in centres_of(model)], 0
    )
    assert model.summary.trainingCost == pytest.approx(-np.log(density).sum())
    assert variance == pytest.approx(1, rel=0.05)


def test_generalized_i_at_a_stiffness_of_one_is_a_poisson_mixture():
    rows = np.random.default_rng(0).poisson(np.repeat([[1, 6], [5, 2]], 100, axis=0)).astype(float)
    model = fit_in_memory(SoftKMeans(distanceMeasure="generalized-i", stiffness=1.0), rows)
    logs = stats.poisson.logpmf(rows[:, None], centres_of(model)).sum(axis=2)
    np.testing.assert_allclose(score(model, rows, "shares"), special.softmax(logs, axis=1))


@pytest.mark.parametrize("name", AVERAGED)
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6), k=st.integers(1, 6), m=st.floats(1.05, 6))
def test_the_objective_never_worsens(name, seed, k, m):
    (rows, weights), distance = positive(100, seed=seed), named(name)
    points = distance.prepare(rows)
    held, mixture = MemoryRows.of(points, weights, 2), Mixture(distance)
    starts = {Fuzzy(distance, m): points[:k], mixture: mixture.stiffened(points[:k], m, 10)}
    for family, centres in starts.items():
        costs = []
        for _ in range(8):
            (tally,) = family.measure(held, [Step(centres)])
            centres, costs = family.refit(held, Step(centres), tally), [*costs, tally.cost]
        assert (np.diff(costs) <= 1e-11 * np.abs(costs).max()).all()


@pytest.mark.parametrize("estimator", [FuzzyCMeans(m=1.00001), SoftKMeans(stiffness=1e9)])
def test_the_limit_is_hard_k_means(estimator):
    rows = blobs(spread=2)[0]
    hard = fit_in_memory(KMeans(initialCenters=rows[:4], tol=0.0), rows)
    model = fit_in_memory(estimator.setInitialCenters(rows[:4]), rows)
    np.testing.assert_allclose(centres_of(model), centres_of(hard))
    np.testing.assert_allclose(
        score(model, rows, "shares"), np.eye(4)[score(hard, rows)], atol=1e-9
    )


def test_a_row_on_a_centre_belongs_to_it_alone():
    model = fit_in_memory(FuzzyCMeans(k=3), blobs()[0] + 1e6)
    assert np.array_equal(score(model, centres_of(model), "shares"), np.eye(3))


@both
def test_copies_of_two_rows_make_two_certain_clusters(kind):
    rows = np.repeat([[0.1, 0.7], [3.3, 1e5]], [30, 20], axis=0)
    model = fit_in_memory(kind(k=5), rows)
    assert model.summary.clusterSizes == [30, 20]
    assert np.isfinite(model.summary.trainingCost)
    assert np.array_equal(score(model, rows[[0, -1]], "shares"), np.eye(2))


@both
def test_equal_starting_centres_come_apart_and_a_far_row_has_shares(kind):
    rows = blobs()[0]
    model = fit_in_memory(kind(initialCenters=rows[[0, 0, 1]]), rows)
    assert len(np.unique(score(model, rows))) == 3
    assert score(model, rows[:1] * 1e100, "shares").sum() == pytest.approx(1)


@both
@pytest.mark.parametrize("name", ["euclidean", "cosine", "kl"])
def test_sparse_rows_give_the_dense_model(kind, name):
    rows = positive(200, 8)[0]
    rows[:, 1:] *= np.random.default_rng(0).random((200, 7)) < 0.6
    estimator = kind(initialCenters=rows[:3] + 0.1, maxIter=6, **options(name))
    found = [
        centres_of(fit_in_memory(estimator, form(rows))) for form in (np.array, sparse.csr_array)
    ]
    np.testing.assert_allclose(*found, rtol=1e-8)


@both
def test_a_distance_without_a_mean_is_refused(kind):
    with pytest.raises(InputError, match=r"centre is a mean .* not 'manhattan'"):
        fit_in_memory(kind(distanceMeasure="manhattan"), blobs()[0])


@both
@pytest.mark.slow
def test_settling_on_a_sample_starts_lower_and_reaches_the_same_optimum(kind, monkeypatch):
    monkeypatch.setattr("kmeans_spark.algorithms.sampling.SAMPLE_BYTES", 100_000)
    rows = np.concatenate([blobs(20_000, 2, 3, seed=1, spread=1.5)[0], np.full((3, 2), 500.0)])
    quick = fit_in_memory(kind(k=4), rows).summary
    hard = fit_in_memory(KMeans(k=4, maxIter=0), rows)
    plain = fit_in_memory(kind(initialCenters=centres_of(hard)), rows).summary
    assert quick.history[0]["cost"] < plain.history[0]["cost"]
    assert quick.trainingCost == pytest.approx(plain.trainingCost, rel=1e-4)
    assert quick.clusterSizes[-1] == 3
