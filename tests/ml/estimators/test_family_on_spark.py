"""The distances, robust fits and soft fits through Spark: the same as in memory, and saved."""

import time

import numpy as np
import pytest
from pyspark.ml import clustering
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

from kmeans_spark import FuzzyCMeans, KMeans, KMedoids, SoftKMeans
from kmeans_spark.errors import EngineError, InputError
from kmeans_spark.ml.registry import load_model
from tests.conformance import ENGINES
from tests.distance_oracles import NAMES, centres_of, options, positive
from tests.support import configured, fit_in_memory, frame, labels_of, score

ROWS, WEIGHTS = positive(300)


@pytest.fixture(scope="module")
def df(spark):
    table = frame(spark, ROWS, weight=WEIGHTS, name=[f"row {i}" for i in range(300)]).cache()
    with configured(spark, ENGINES["files"]):
        yield table
    table.unpersist()


def agreeing(estimator, df):
    model = estimator.setWeightCol("weight").fit(df)
    expected = fit_in_memory(estimator, ROWS, WEIGHTS)
    np.testing.assert_allclose(centres_of(model), centres_of(expected), rtol=1e-7)
    assert model.summary.trainingCost == pytest.approx(expected.summary.trainingCost, rel=1e-9)
    assert model.summary.clusterSizes == expected.summary.clusterSizes
    return model, expected


@pytest.mark.parametrize("name", [name for name in NAMES if name != "minkowski 1.3"][1:])
def test_each_distance_gives_the_model_that_it_does_in_memory(df, name):
    model, expected = agreeing(KMeans(initialCenters=ROWS[:3], maxIter=2, **options(name)), df)
    assert np.array_equal(labels_of(model, df), score(expected, ROWS))


@pytest.mark.parametrize(
    ("estimator", "columns"),
    [
        (
            KMeans(trim=0.1, minClusterSize=60, distanceMeasure="manhattan", scaling="minmax"),
            {"outlier": "outlier"},
        ),
        (
            KMeans(distanceMeasure="minkowski", p=np.inf, scaling="whiten", nearestCol="near"),
            {"near": "nearest"},
        ),
        (FuzzyCMeans(m=1.5, distanceMeasure="kl"), {"membership": "shares"}),
        (
            SoftKMeans(nearestDistancesCol="far"),
            {"probability": "shares", "far": "nearestDistances"},
        ),
    ],
)
@pytest.mark.slow
def test_a_saved_model_adds_the_columns_that_it_does_in_memory(df, tmp_path, estimator, columns):
    model, expected = agreeing(estimator.setParams(k=3, maxIter=1), df)
    model.save(str(tmp_path / "model"))
    loaded = load_model(str(tmp_path / "model"))
    assert type(loaded) is type(model)
    found = loaded.transform(df).toPandas().sort_values("row")
    assert set(found) == {*df.columns, "prediction", *columns}
    for column, key in {"prediction": "prediction", **columns}.items():
        np.testing.assert_allclose(found[column].tolist(), score(expected, ROWS, key), atol=1e-7)


@pytest.mark.parametrize("column", ["row", "name"])
def test_medoids_come_with_their_ids_and_are_saved(df, tmp_path, column):
    estimator = KMedoids(k=3, idCol=column, distanceMeasure="cosine", refine=column == "row")
    model = agreeing(estimator, df)[0] if column == "row" else estimator.setMaxIter(0).fit(df)
    model.save(str(tmp_path / "model"))
    loaded = load_model(str(tmp_path / "model"))
    assert loaded.medoidIds == model.summary.asDict()["medoidIds"]
    numbers = [i if column == "row" else int(i.split()[1]) for i in loaded.medoidIds]
    assert np.array_equal(centres_of(loaded), ROWS[numbers])


def test_cosine_equals_mllib_from_equal_centres(spark):
    rows = np.random.default_rng(0).normal(size=(200, 70)) * (np.arange(14000) % 9 == 0).reshape(
        200, 70
    )
    vectors = [
        (i, Vectors.sparse(70, dict(zip(np.flatnonzero(row), row[row != 0], strict=True))))
        for i, row in enumerate(rows)
    ]
    df = spark.createDataFrame(vectors, ["row", "features"]).coalesce(2).cache()
    # With one seed, MLlib's longer fit passes through its shorter one's centres.
    peer = clustering.KMeans(k=4, seed=1, distanceMeasure="cosine", initMode="random", tol=0)
    start, end = peer.setMaxIter(1).fit(df), peer.setMaxIter(3).fit(df)
    model = KMeans(initialCenters=start, distanceMeasure="cosine", maxIter=2, tol=0.0).fit(df)
    assert not np.allclose(centres_of(start), centres_of(end))
    np.testing.assert_allclose(centres_of(model), centres_of(end), atol=1e-12)
    assert np.array_equal(labels_of(model, df), labels_of(end, df))
    df.unpersist()


@pytest.mark.parametrize(
    ("name", "complaint"), [("cosine", "only zeros"), ("itakura-saito", "a zero or neg")]
)
def test_a_row_outside_the_domain_follows_handle_invalid(spark, name, complaint):
    df = frame(spark, np.array([[1.0, 2], [0, 0], [2, 1]]))
    estimator = KMeans(k=1, distanceMeasure=name, refine=False, initMode="random")
    with pytest.raises(InputError, match=f"1 row has {complaint}.* in column 'features'"):
        estimator.fit(df)
    model = estimator.setHandleInvalid("skip").fit(df)
    assert labels_of(model, df).tolist() == [0, None, 0]


@pytest.mark.slow
def test_medoid_ids_of_rows_that_change_are_an_error(spark):
    noise = F.udf(lambda: time.time_ns() % 10**9 / 7, "double").asNondeterministic()
    df = spark.range(6).withColumn("x", noise())
    with pytest.raises(EngineError, match="gave different rows"):
        KMedoids(featuresCols=["x"], idCol="id", refine=False, maxIter=0).fit(df)
