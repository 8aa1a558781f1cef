from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import normalized_mutual_info_score

from kmeans_spark import KMeans
from kmeans_spark.algorithms.lloyd import Stop, lloyd
from kmeans_spark.distances import named
from kmeans_spark.distances.bregman import Bregman
from kmeans_spark.memory import MemoryRows
from kmeans_spark.rows import Block
from tests.distance_oracles import centres_of, cost_table, positive
from tests.support import fit_in_memory, score


@pytest.fixture(scope="module")
def classic3(shared_data):
    counts, topics = load_svmlight_file(shared_data / "classic3.libsvm")
    return sparse.csr_array(counts), topics


# At this seed, KL falls short unless its search is smoothed.
@pytest.mark.parametrize("name", ["cosine", "kl"])
@pytest.mark.slow
def test_the_topics_of_classic3_are_found(classic3, name):
    rows, topics = classic3
    if name == "cosine":
        rows = sparse.csr_array(TfidfTransformer().fit_transform(rows)).sorted_indices()
    model = fit_in_memory(KMeans(k=3, distanceMeasure=name, seed=1, refine=name == "kl"), rows)
    assert normalized_mutual_info_score(topics, score(model, rows)) >= 0.9


def test_opposite_rows_in_one_cluster_give_no_nan():
    model = fit_in_memory(KMeans(k=1, distanceMeasure="cosine"), [[1, 0], [-1, 0]])
    assert np.linalg.norm(centres_of(model)) == pytest.approx(1)
    assert model.summary.trainingCost == pytest.approx(2)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_row_that_shares_no_column_with_any_centre_goes_to_the_first(form):
    centres = np.pad(np.random.default_rng(0).random((20, 30)), [(0, 0), (0, 5)])
    model = fit_in_memory(KMeans(initialCenters=centres, distanceMeasure="cosine"), centres)
    assert score(model, form(np.eye(35)[30:])).tolist() == [0] * 5


def test_cosine_ignores_length_however_extreme():
    rows = np.array([[3, 1], [1, 7]] * 4) * 2.0 ** np.repeat([-1000, 0, 1, 490], 2)[:, None]
    rows[4] *= 3
    model = fit_in_memory(KMeans(k=4, distanceMeasure="cosine"), rows)
    assert model.summary.clusterSizes == [4, 4]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cosine", [0, 0, 1, 0]),
        ("kl", [0, 0, 1, 1]),
        ("generalized-i", [0, 0, 0, 1]),
        ("itakura-saito", [0, 1, 1, 1]),
    ],
)
@pytest.mark.parametrize("form", [np.array, np.float32, sparse.csr_array])
def test_rows_outside_the_domain_are_found(name, expected, form):
    rows = form(np.array([[1.0, 2.0], [0, 2], [0, 0], [1, -2]]))
    assert named(name).outside(rows).tolist() == expected


@pytest.mark.parametrize("name", ["kl", "generalized-i"])
def test_a_column_of_zeros_stays_zero_and_an_unseen_one_costs_a_finite_amount(name):
    rows = [[3, 1, 0, 0], [5, 1, 0, 0], [4, 2, 0, 0], [0, 1, 4, 0], [0, 2, 6, 0]]
    model = fit_in_memory(KMeans(k=2, distanceMeasure=name), rows)
    assert (centres_of(model) == 0).tolist() == [[0, 0, 1, 1], [1, 0, 0, 1]]
    costs = cost_table(name, np.array(rows), centres_of(model)).min(axis=1)
    assert model.summary.trainingCost == pytest.approx(costs.sum())
    labels, distances = score(model, np.array([[0.0, 1, 5, 1]]), "prediction", "distance")
    assert labels.tolist() == [1]
    assert costs.max() < distances[0] < np.inf


SHAPES = {
    "columns of unlike size": lambda rows: rows * np.logspace(-40, 40, rows.shape[1]),
    "values of many sizes": lambda rows: rows**12,
    "far from zero": lambda rows: rows + 1e4,
    "one huge row": lambda rows: np.vstack([rows[:1] * 1e60, rows[1:-1], rows[-1:] * 1e120]),
}


@pytest.mark.parametrize("name", ["generalized-i", "itakura-saito"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_float32_filter_never_costs_a_row_its_best_centre(name, shape):
    rows = SHAPES[shape](positive(2000, 7)[0])
    centres = np.vstack([rows[:20], rows[10:20] * (1 + 1e-7), rows[:3]])
    labels = named(name).assign(Block.of(rows), centres, {})
    x, c = np.longdouble(rows[:, None]), np.longdouble(centres)
    log, gap = np.log(x / c), x - c
    table = (gap / c - log if name == "itakura-saito" else x * log - gap).sum(axis=2)
    assert (table[np.arange(2000), labels] <= table.min(axis=1) * (1 + 1e-9) + 1e-14).all()
    assert labels.max() < 30


@dataclass(frozen=True)
class Exponential(Bregman):
    def generator(self, values):
        return np.exp(values)

    gradient = generator


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_another_divergence_needs_only_its_generator_and_gradient(form):
    rows = np.maximum(np.random.default_rng(0).normal(size=(300, 4)), 0)
    (run,) = lloyd(MemoryRows.of(form(rows), parts=2), Exponential(), [rows[:3]], Stop(tol=0))
    x, c = rows[:, None], run.centres
    table = (np.exp(x) - np.exp(c) * (1 + x - c)).sum(axis=2)
    assert run.cost == pytest.approx(table.min(axis=1).sum())
    means = [rows[table.argmin(axis=1) == i].mean(axis=0) for i in range(3)]
    np.testing.assert_allclose(run.centres, means)
