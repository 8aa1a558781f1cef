import kmedoids
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from kmeans_spark import KMedoids
from kmeans_spark.algorithms.variants import kmedoids as ours
from tests.distance_oracles import NAMES, as_distances, centres_of, cost_table, options, positive
from tests.support import blobs, fit_in_memory, score


def row_numbers(model, rows):
    return [int(np.flatnonzero((rows == centre).all(axis=1))[0]) for centre in centres_of(model)]


@pytest.mark.parametrize(
    ("name", "numbers", "mean"),
    [
        ("ruspini", [17, 32, 52], 21.59293),
        ("ruspini", [10, 32, 52, 70], 11.48637),
        ("ruspini", [10, 32, 47, 52, 70], 10.39579),
        ("iris_fisher", [8, 79, 113], 0.6542077),
    ],
)
@pytest.mark.parametrize("seed", [0, 1])
def test_pams_published_results_are_reproduced(dataset, name, numbers, mean, seed):
    rows = dataset(name)[0]
    model = fit_in_memory(KMedoids(k=len(numbers), seed=seed), rows)
    assert model.summary.trainingCost / len(rows) == pytest.approx(mean, rel=1e-6)
    assert sorted(i + 1 for i in row_numbers(model, rows)) == numbers


@pytest.mark.parametrize("name", NAMES)
def test_medoids_are_rows_and_no_single_swap_improves_them(name):
    rows, weights = positive(100)
    model = fit_in_memory(KMedoids(k=4, **options(name)), rows, weights)
    chosen = row_numbers(model, rows)
    table = as_distances(name, np.maximum(cost_table(name, rows, rows), 0))
    cost = weights @ table[:, chosen].min(axis=1)
    assert model.summary.trainingCost == pytest.approx(cost)
    assert model.summary.clusterSizes == np.bincount(score(model, rows)).tolist()
    for out in chosen:
        rest = table[:, [c for c in chosen if c != out]].min(axis=1, keepdims=True)
        assert (weights @ np.minimum(table, rest)).min() >= cost * (1 - 1e-7)


def test_a_search_on_small_samples_comes_within_a_percent_of_fasterpam(dataset, monkeypatch):
    monkeypatch.setattr(ours, "_SAMPLE", 1000)
    monkeypatch.setattr(ours, "_CANDIDATES", 300)
    rows = dataset("letter")[0][:3000]
    peer = kmedoids.fasterpam(cdist(rows, rows), 10, random_state=0, n_cpu=1)
    assert fit_in_memory(KMedoids(k=10), rows).summary.trainingCost <= 1.01 * peer.loss


@pytest.mark.parametrize("refine", [False, True])
def test_starting_on_two_equal_rows_gives_k_clusters(refine):
    rows = np.array([[0.0, 0], [0, 0], [1, 0], [10, 10], [11, 10], [20, 0]])
    model = fit_in_memory(KMedoids(initialCenters=rows[[0, 1, 3]], refine=refine), rows)
    assert sorted(model.summary.clusterSizes) == [1, 2, 3]
    assert model.summary.trainingCost == 2


@pytest.mark.parametrize("scaling", ["standard", "minmax", "whiten"])
def test_scaled_medoids_are_the_inputs_rows_to_the_last_bit(scaling):
    rows = blobs(200)[0] * [1, 1e3, 1e-3, 7]
    model = fit_in_memory(KMedoids(k=3, scaling=scaling), rows)
    assert score(model, rows[row_numbers(model, rows)]).tolist() == [0, 1, 2]


def test_one_medoid_every_row_a_medoid_and_sparse_rows():
    rows = np.array([[0.0, 0], [1, 0], [2, 0], [3, 0], [100, 0]])
    assert row_numbers(fit_in_memory(KMedoids(k=1), sparse.csr_array(rows)), rows) == [2]
    assert sorted(row_numbers(fit_in_memory(KMedoids(k=7), rows), rows)) == [0, 1, 2, 3, 4]


def test_a_far_row_does_not_keep_the_centre_that_k_means_gives_it():
    rows = np.concatenate([np.linspace(0, 1, 50), np.linspace(10, 11, 50), [200]])[:, None]
    assert sorted(fit_in_memory(KMedoids(k=2), rows).summary.clusterSizes) == [50, 51]
