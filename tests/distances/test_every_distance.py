"""What must hold whatever the distance is."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from kmeans_spark import KMeans
from kmeans_spark.algorithms.variants.trimmed import Trimmed
from kmeans_spark.distances.family import Step
from kmeans_spark.errors import InputError
from kmeans_spark.memory import MemoryRows
from kmeans_spark.rows import Block
from tests.distance_oracles import NAMES, as_distances, centres_of, cost_table, options, positive
from tests.support import fit_in_memory, score

every_distance = pytest.mark.parametrize("name", NAMES)


def total(name, costs, weights):
    return costs.max() if name == "chebyshev" else weights @ costs


@every_distance
def test_labels_distances_sizes_and_cost_equal_brute_force(name):
    rows, weights = positive(d=11)
    model = fit_in_memory(KMeans(k=7, refine=False, **options(name)), rows, weights)
    table = cost_table(name, rows, centres_of(model))
    labels, distances = score(model, rows, "prediction", "distance")
    assert np.array_equal(labels, table.argmin(axis=1))
    np.testing.assert_allclose(distances, as_distances(name, table.min(axis=1)), 1e-9, 1e-14)
    assert model.summary.clusterSizes == np.bincount(labels).tolist()
    assert model.summary.trainingCost == pytest.approx(total(name, table.min(axis=1), weights))


@every_distance
def test_the_search_finds_groups_that_differ_in_direction(name):
    groups = np.repeat(np.arange(3), [80, 30, 10])
    rows = 1 + 20 * np.eye(3)[groups] + np.random.default_rng(0).random((120, 3))
    model = fit_in_memory(KMeans(k=3, initMode="random", **options(name)), rows)
    assert np.array_equal(score(model, rows), groups)


@every_distance
def test_no_nudge_of_a_centre_lowers_its_clusters_cost(name):
    rows, weights = positive()
    model = fit_in_memory(KMeans(k=3, tol=0.0, refine=False, **options(name)), rows, weights)
    labels, random = score(model, rows), np.random.default_rng(0)
    for c, centre in enumerate(centres_of(model)):
        nudged = centre * np.exp(random.normal(size=(60, 5)) * np.logspace(-5, -1, 60)[:, None])
        table = cost_table(name, rows[labels == c], [centre, *nudged])
        costs = np.array([total(name, line, weights[labels == c]) for line in table.T])
        assert costs[0] <= costs.min() * (1 + 1e-11)


@every_distance
@settings(max_examples=12)
@given(
    seed=st.integers(0, 10**6),
    k=st.integers(1, 9),
    d=st.integers(2, 10),
    coarse=st.booleans(),
    trim=st.sampled_from([0.0, 0.15]),
)
def test_the_objective_never_worsens(name, seed, k, d, coarse, trim):
    """Step by step, since the loop itself would hide a rise by stopping."""
    rows, weights = positive(120, d, seed=seed)
    distance = KMeans(**options(name)).distance()
    points = distance.prepare(np.ceil(rows * 2) if coarse else rows)
    held, family = MemoryRows.of(points, weights, 2), Trimmed(distance, trim) if trim else distance
    centres, costs = points[:k], []
    for i in range(6):
        (tally,) = family.measure(held, [step := Step(centres, 0, f"step {i}")])
        costs.append(tally.cost)
        filled = tally.counts > 0
        centres = family.refit(held, step, tally) if filled.all() else centres[filled]
    assert (np.diff(costs) <= 1e-12 * costs[0]).all()


@every_distance
def test_weights_act_as_repeated_rows(name):
    rows = positive(150)[0]
    times = np.random.default_rng(0).integers(0, 4, 150)
    estimator = KMeans(initialCenters=rows[:4], tol=0.0, **options(name))
    weighted = fit_in_memory(estimator, rows, times)
    repeated = fit_in_memory(estimator, np.repeat(rows, times, axis=0), parts=2)
    np.testing.assert_allclose(centres_of(weighted), centres_of(repeated), rtol=1e-7)


@every_distance
def test_sparse_and_float32_rows_give_the_dense_model(name):
    rows = positive(300, 12)[0].astype(np.float32).astype(float)
    if name != "itakura-saito":
        rows[:, 1:] *= np.random.default_rng(0).random((300, 11)) < 0.6
    estimator = KMeans(initialCenters=rows[:4] + 0.1, **options(name))
    expected = fit_in_memory(estimator, rows)
    for other in (sparse.csr_array(rows), rows.astype(np.float32)):
        model = fit_in_memory(estimator, other)
        np.testing.assert_allclose(centres_of(model), centres_of(expected), 1e-6, 1e-9)
        assert model.summary.trainingCost == pytest.approx(expected.summary.trainingCost)
        assert np.array_equal(score(model, other), score(expected, rows))


@every_distance
def test_copies_of_two_rows_make_two_clusters(name):
    rows = np.repeat([[1.1, 2.3, 0.7], [3.3, 0.1, 0.9]], 100, axis=0)
    model = fit_in_memory(KMeans(k=5, **options(name)), rows)
    assert model.summary.clusterSizes == [100, 100]
    assert model.summary.trainingCost == pytest.approx(0, abs=1e-20)
    assert "no more distinct rows" in model.summary.messages[0]


@every_distance
@pytest.mark.parametrize("mode", ["k-means++", "random", "subsample", "perturb"])
def test_every_seeding_works(name, mode):
    rows = positive(120)[0]
    model = fit_in_memory(KMeans(k=3, initMode=mode, refine=False, **options(name)), rows)
    assert len(np.unique(score(model, rows))) == 3


@every_distance
def test_state_from_any_earlier_centres_never_changes_the_labels(name):
    distance, random, state = KMeans(**options(name)).distance(), np.random.default_rng(1), {}
    rows = distance.prepare(positive(1500, 3)[0])
    centres = rows[:12]
    for turn in range(16):
        moves = random.normal(size=centres.shape) * random.choice(
            [0, 1e-3, 0.3], (len(centres), 1), p=[0.6, 0.3, 0.1]
        )
        centres = distance.prepare(centres * np.exp(moves))
        if turn % 4 == 1:
            centres = np.concatenate([centres, rows[100 + turn : 102 + turn]])
        elif turn % 8 == 3:
            centres = centres[1:]
        labels = distance.assign(Block.of(rows), centres, state)
        assert np.array_equal(labels, cost_table(name, rows, centres).argmin(axis=1))


@every_distance
def test_the_nearest_centres_equal_brute_force(name):
    rows = positive()[0]
    model = fit_in_memory(KMeans(k=9, numNearest=4, refine=False, **options(name)), rows)
    table = cost_table(name, rows, centres_of(model))
    labels, distances = score(model, rows, "nearest", "nearestDistances")
    np.testing.assert_allclose(distances, as_distances(name, np.sort(table)[:, :4]), 1e-9, 1e-14)
    assert np.array_equal(labels, table.argsort(axis=1, kind="stable")[:, :4])


def test_equally_near_centres_are_listed_by_id_even_far_from_zero():
    grid = np.array([[x, y] for x in range(5) for y in range(5)], float) + 1e9 + 0.25
    model = fit_in_memory(KMeans(initialCenters=grid, maxIter=0, numNearest=3), grid)
    expected = cost_table("euclidean", grid + 0.5, grid).argsort(axis=1, kind="stable")
    assert np.array_equal(score(model, grid + 0.5, "nearest"), expected[:, :3])
    assert np.array_equal(score(model.setNumNearest(99), grid + 0.5, "nearest"), expected)


@pytest.mark.parametrize("name", ["manhattan", "chebyshev"])
def test_sizes_agree_with_predictions_where_ties_are_common(name):
    rows = np.random.default_rng(0).integers(0, 5, (500, 3)).astype(float)
    model = fit_in_memory(KMeans(k=6, refine=False, **options(name)), rows)
    assert model.summary.clusterSizes == np.bincount(score(model, rows)).tolist()


def test_starting_centres_outside_the_domain_are_named():
    with pytest.raises(InputError, match="1 of the initialCenters have a negative value"):
        fit_in_memory(KMeans(initialCenters=[[1, 1], [1, -1]], **options("kl")), [[1, 2], [2, 1]])
