import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import cut_tree, fcluster, is_valid_linkage, linkage
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score as ari

from kmeans_spark import LinkedKMeans, LinkedKMeansModel
from kmeans_spark.errors import InputError
from tests.support import blobs, fit_in_memory, frame, labels_of, score, squared_distances


@given(st.integers(2, 40), st.integers(1, 6), st.floats(0.1, 1.5), st.integers(0, 99))
def test_with_a_cell_for_every_row_it_is_scipys_single_link(count, k, reach, seed):
    rows = np.random.default_rng(seed).normal(size=(count, 2))
    model, tree = fit_in_memory(LinkedKMeans(k=k), rows), linkage(rows, "single")
    np.testing.assert_allclose(model.hierarchy[:, 2], tree[:, 2], rtol=1e-12)
    assert ari(cut_tree(tree, k).ravel(), score(model, rows)) == 1
    cut = model.cut(mergeDistance=reach)
    assert ari(fcluster(tree, reach, "distance"), score(cut, rows)) == 1


@pytest.mark.parametrize("name", ["chainlink", "atom", "spiral"])
def test_the_public_shapes_are_found_with_or_without_k(dataset, name):
    rows, truth = dataset(name)
    model = fit_in_memory(LinkedKMeans(), rows)
    assert ari(truth, score(model, rows)) == 1
    assert model.cut(k=len(set(truth))).cellGroups == model.cellGroups


def test_the_summary_and_the_centres_describe_the_groups():
    rows, truth = blobs(1500, 3, 4, spread=30)
    weights = np.random.default_rng(0).uniform(1, 5, 1500)
    model = fit_in_memory(LinkedKMeans(numCells=60, tol=0), rows, weights)
    labels, cells, distances = score(model, rows, "prediction", "cell", "distance")
    assert ari(truth, labels) == 1 and is_valid_linkage(model.hierarchy)
    assert model.summary.clusterSizes == np.bincount(labels).tolist()
    assert model.summary.clusterSizes == sorted(model.summary.clusterSizes, reverse=True)
    assert model.cellSizes == np.bincount(cells).tolist()
    np.testing.assert_allclose(distances**2, squared_distances(rows, model.cellCenters()).min(1))
    assert model.summary.trainingCost == pytest.approx(weights @ distances**2)
    means = [np.average(rows[labels == c], 0, weights[labels == c]) for c in range(4)]
    np.testing.assert_allclose(model.clusterCenters(), means)


def test_strays_join_the_nearest_shape_unless_plain_single_link_is_asked_for():
    rows, truth = make_moons(400, noise=0.04, random_state=0)
    both = np.vstack([rows, [[-9, 0], [11, 0.5]]])
    model = fit_in_memory(LinkedKMeans(k=2), both)
    assert ari([*truth, 0, 1], score(model, both)) == 1
    assert "(2) were joined" in model.summary.messages[0]
    plain = fit_in_memory(LinkedKMeans(k=2, minClusterSize=0), both)
    assert plain.summary.clusterSizes == [401, 1]


@pytest.mark.parametrize(
    ("rows", "options", "sizes", "remark"),
    [
        ([[1.0]], {}, [1], ""),
        ([[1.0]] * 600, {"k": 3}, [600], "no more distinct rows"),
        ([[0.0]] * 248 + [[1]], {"k": 2}, [248, 1], ""),
        ([[0.0], [1], [2], [3]], {}, [4], ""),
        ([[0.0], [1], [2], [3]], {"k": 4}, [1, 1, 1, 1], ""),
        ([[0.0], [1], [2], [3.5]], {"mergeDistance": 1}, [3, 1], ""),
        ([[0.0], [1], [2], [9]], {"k": 2, "minClusterSize": 3}, [4], "groups of minClusterSize"),
        ([[0.0], [1], [8], [9]], {"mergeDistance": 2, "numCells": 2}, [2, 2], "Most cells"),
    ],
)
def test_small_cases(rows, options, sizes, remark):
    summary = fit_in_memory(LinkedKMeans(**options), rows).summary
    assert summary.clusterSizes == sizes
    assert remark in "".join(summary.messages) and bool(summary.messages) == bool(remark)


def test_tied_links_still_give_exactly_k_groups():
    grid = np.indices((5, 5)).reshape(2, -1).T.astype(float)
    assert fit_in_memory(LinkedKMeans(k=3), grid).numClusters == 3


def test_cells_can_be_linked_by_angle():
    random = np.random.default_rng(0)
    truth = random.integers(2, size=300)
    angles = 2.0 * truth + random.random(300)
    rows = np.column_stack([np.cos(angles), np.sin(angles)]) * random.lognormal(0, 3, (300, 1))
    model = fit_in_memory(LinkedKMeans(distanceMeasure="cosine", numCells=30), rows)
    assert ari(truth, score(model, rows)) == 1


def test_contradictions_are_refused():
    with pytest.raises(InputError, match="k or mergeDistance, not both"):
        LinkedKMeans(k=2, mergeDistance=1).fit(None)
    with pytest.raises(InputError, match="numCells must be at least"):
        LinkedKMeans(k=9, numCells=5).fit(None)


def test_on_spark_it_fits_saves_and_labels_new_rows(spark, tmp_path):
    rows, truth = make_moons(1200, noise=0.04, random_state=0)
    estimator = LinkedKMeans(numCells=80, cellCol="cell")
    model = estimator.fit(frame(spark, rows[:900], 3))
    np.testing.assert_allclose(model.hierarchy, fit_in_memory(estimator, rows[:900]).hierarchy)
    model.save(str(tmp_path / "model"))
    loaded, new = LinkedKMeansModel.load(str(tmp_path / "model")), frame(spark, rows[900:])
    assert ari(truth[900:], labels_of(loaded, new)) == 1
    nearest = squared_distances(rows[900:], model.cellCenters()).argmin(axis=1)
    np.testing.assert_array_equal(labels_of(loaded, new, "cell"), nearest)
    assert loaded.cut(k=5).cellGroups == model.cut(k=5).cellGroups
