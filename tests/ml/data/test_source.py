"""pandas and NumPy input, against the same rows through Spark and against scikit-learn."""

import copy
import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics

import kmeans_spark
from kmeans_spark import ClusteringEvaluator, InputError, KMeans, KMedoids, SequenceKMeans, choose_k
from kmeans_spark.ml.registry import ESTIMATORS
from tests.support import blobs, configured, squared_distances


@pytest.fixture(scope="module")
def people():
    """Awkward names, quotes, gaps, dates, and numbers far from zero."""
    random, groups = np.random.default_rng(0), np.arange(120) % 3
    frame = pd.DataFrame(
        {
            "a.b `c`": 1e9 + 10 * groups + random.normal(size=120),
            "n": pd.array(groups * 5 + random.integers(3, size=120), "Int64"),
            "day": [datetime.date(2024, 1 + 4 * g, 1 + i % 28) for i, g in enumerate(groups)],
            "kind": np.array(["it's", 'a "b"', "<c>"], object)[groups],
            "size": np.array([1.0, 2.5e7, 1e-5])[groups],
            "member": groups == 1,
            "w": random.integers(3, size=120).astype(float),
            "id": np.arange(120)[::-1],
        }
    )
    frame.loc[5, "n"], frame.loc[7, "kind"] = None, None
    return frame.set_axis(np.arange(120) // 2)


NAMED = {
    "featuresCols": ["a.b `c`", "n", "day"],
    "categoricalCols": ["kind", "size", "member"],
    "scaling": "standard",
    "distanceCol": "far",
    "refine": False,
    "k": 3,
}


def in_spark(spark, frame):
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return spark.createDataFrame(rows, list(frame))


@pytest.mark.parametrize(
    "estimator",
    [
        KMeans(**NAMED, handleInvalid="impute", weightCol="w"),
        KMedoids(**NAMED, handleInvalid="skip", idCol="id"),
    ],
    ids=["impute", "skip"],
)
def test_a_pandas_frame_gives_the_model_and_the_labels_that_spark_does(spark, people, estimator):
    df = in_spark(spark, people)
    with configured(spark, {"spark.kmeans.driverBytes": "1000000"}):
        theirs, ours = estimator.fit(df), estimator.fit(people)
    assert ours.featureNames == theirs.featureNames
    assert ours.summary.clusterSizes == theirs.summary.clusterSizes
    assert getattr(ours, "medoidIds", None) == getattr(theirs, "medoidIds", None)
    np.testing.assert_allclose(ours.clusterCenters(), theirs.clusterCenters(), 1e-12, 1e-12)
    expected, found = theirs.transform(df).collect(), theirs.transform(people)
    assert found.index.equals(people.index) and "prediction" not in people
    ids = [row.prediction for row in expected]
    assert [None if each is pd.NA else each for each in found.prediction] == ids
    assert [theirs.predict(row) for _, row in people.iterrows()] == ids
    assert theirs.predict(people).tolist() == [-1 if each is None else each for each in ids]
    np.testing.assert_allclose(found.far, np.array([row.far for row in expected], float), 1e-12)
    twin = pickle.loads(pickle.dumps(theirs))
    assert twin.summary.clusterSizes == theirs.summary.clusterSizes
    assert twin.setPredictionCol("other").transform(people).other.equals(found.prediction)
    assert copy.deepcopy(theirs).predict(people.assign(day=people.day.map(str)))[0] == ids[0]


@pytest.mark.slow
def test_pandas_on_spark_comes_back_with_its_index(spark):
    import pyspark.pandas as ps

    rows, groups = blobs(90, 2)
    frame = pd.DataFrame(rows, pd.Index(np.arange(90) * 3, name="who"), ["x", "y"])
    with configured(spark, {"spark.sql.ansi.enabled": "false"}):
        model = choose_k(KMeans(refine=False), ps.from_pandas(frame), [2, 3]).models[3]
        found = model.transform(ps.from_pandas(frame))
        assert isinstance(found, ps.DataFrame) and isinstance(model.summary.cluster, ps.DataFrame)
        pd.testing.assert_frame_equal(found.to_pandas().sort_index(), model.transform(frame))
        assert ClusteringEvaluator().evaluate(found) == pytest.approx(
            metrics.silhouette_score(rows, groups, metric="sqeuclidean")
        )


@pytest.mark.slow
def test_sequences_give_the_model_that_spark_does(spark):
    frame = pd.DataFrame({"features": ["a b a b a", "c c d c", "b a b", "d c c c e"] * 5})
    estimator = SequenceKMeans(symbolSeparator=" ", maxSymbols=4, numStates=2)
    ours, theirs = estimator.fit(frame), estimator.fit(spark.createDataFrame(frame))
    assert ours.alphabet == theirs.alphabet == list("abcd")
    np.testing.assert_allclose(ours.emissionProbabilities, theirs.emissionProbabilities, atol=1e-9)
    assert ours.predict(frame.features).tolist() == [ours.predict(x) for x in frame.features]


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(ESTIMATORS.keys() - {"sequence"}))
def test_every_estimator_takes_an_array_and_a_frame(name):
    rows, groups = blobs(90, 2, seed=3)
    estimator = ESTIMATORS[name]()
    given = {"k": 3, "maxSize": 0.5}  # The groups are not of one size.
    estimator.setParams(**{key: value for key, value in given.items() if estimator.hasParam(key)})
    ids = estimator.fit(rows).transform(rows)
    assert isinstance(ids, np.ndarray) and metrics.adjusted_rand_score(ids, groups) > 0.9
    model = pickle.loads(pickle.dumps(estimator)).fit(pd.DataFrame(rows, columns=["x", "y"]))
    assert model.featureNames == ["x", "y"] and not estimator.isSet("featuresCols")
    assert model.summary.predictions.prediction.tolist() == ids.tolist()
    assert pickle.loads(pickle.dumps(model)).predict(rows).tolist() == ids.tolist()
    assert "<table" in model._repr_html_()


def test_unseen_categories_are_counted(people):
    model = KMeans(categoricalCols=["kind", "member"], refine=False).fit(people.dropna())
    assert model.unseenCategories(people.replace({"kind": {"<c>": "new"}})) == {"kind": 40}


def test_a_stream_learns_from_arrays():
    rows, estimator = blobs(90, 2)[0], kmeans_spark.StreamingKMeans(k=1)
    for batch in (rows[:0], rows[:30], rows[30:]):
        model = estimator.update(batch)
    np.testing.assert_allclose(model.clusterCenters(), [rows.mean(axis=0)])


def test_rows_in_any_container_get_their_nearest_centre():
    rows = np.round(blobs(70_000, 2)[0])
    model = KMeans(k=3, refine=False, handleInvalid="skip", nearestCol="two").fit(rows[:300])
    expected = squared_distances(rows, model.clusterCenters()).argmin(axis=1)
    forms = (np.asfortranarray, pd.DataFrame, sparse.csr_matrix, np.float32, np.int16, np.ma.array)
    for form in (*forms, np.ndarray.tolist):
        assert model.predict(form(rows[:50])).tolist() == expected[:50].tolist()
    rows[:66_000:1, 0], expected[:66_000] = np.nan, -1  # The first batch has no valid row.
    assert np.array_equal(model.predict(rows), expected)
    two = model.transform(pd.DataFrame(rows)).two
    assert two[0] is None and two[69_999][0] == expected[-1]
    assert model.predict(rows[0]) is None and model.predict(rows[:0]).shape == (0,)


def test_names_decide_and_a_row_that_does_not_fit_is_refused():
    model = KMeans(refine=False).fit(pd.DataFrame({"x": [0.0, 0, 9], "y": [9.0, 9, 0]}))
    assert model.predict(pd.DataFrame({"y": [9.0, 0], "x": [0.0, 9]})).tolist() == [0, 1]
    bad = {
        "holds lists": {"x": [0, 9], "y": [9, 0]},
        "no column 'y'": pd.DataFrame({"x": [0.0], "z": [9.0]}),
        "has 3 values": np.ones((2, 3)),
        "holds text": {"x": "1,5", "y": 2},
        "null, NaN": {"x": None, "y": 2},
        "one length": [[1, 2], [3]],
    }
    for message, value in bad.items():
        with pytest.raises(InputError, match=message):
            model.predict(value)


def test_the_evaluator_agrees_with_scikit_learn():
    rows, groups = blobs(200, 3, 4)
    frame = pd.DataFrame(rows, columns=list("xyz"))
    model = KMeans(k=3, refine=False, distanceCol="far").fit(frame)
    ids, evaluator = model.predict(rows), ClusteringEvaluator(metricName="calinskiHarabasz")
    expected = pytest.approx(metrics.calinski_harabasz_score(rows, ids))
    labelled = model.transform(frame).assign(label=[f"class {g}" for g in groups])
    for data in (labelled, (rows, ids), (frame, ids), (sparse.csr_array(rows), ids)):
        assert evaluator.evaluate(data) == expected
    assert evaluator.metrics(rows, model)["calinskiHarabasz"] == expected
    for data in (labelled, (rows, ids, groups)):
        found = ClusteringEvaluator(metricName="ari").evaluate(data)
        assert found == pytest.approx(metrics.adjusted_rand_score(groups, ids))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (
            pd.DataFrame({"x": [1, 2], "code": ["007", "1"]}),
            {},
            "'code' holds text.*categoricalCols",
        ),
        (pd.DataFrame({"age": [1, 2]}), {"featuresCols": ["Age"]}, "did you mean age"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), {"featuresCols": ["x"]}, "2 columns named"),
        (pd.DataFrame({"x": [1, np.nan, 3]}), {}, "1 row has a value that is null.*'x'"),
        (np.arange(5.0), {}, "reshape"),
        (np.ones((0, 2)), {}, "no rows"),
        ([[1, 2], [3, 4], [5]], {}, "a length other than 2"),
        (np.ones((3, 2)), {"featuresCols": ["x"]}, "each row needs 1 values"),
        ("rows.csv", {}, "pandas frame, a 2-D array or a list"),
    ],
)
def test_bad_rows_are_refused_with_the_cause(data, options, message):
    with pytest.raises(InputError, match=message):
        KMeans(**options).fit(data)
