"""MLlib's models, streams, and the limits on size."""

import numpy as np
import pytest
from pyspark.ml import clustering
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import Vectors

from kmeans_spark import BisectingKMeans, KMeans
from kmeans_spark.errors import InputError
from kmeans_spark.ml.data.limits import MAX_CENTER_VALUES
from tests.support import blobs, fit_in_memory, frame, labels_of, score

ROWS = blobs(300, 4, 6, spread=2.0)[0]


@pytest.fixture(scope="module")
def vectors(spark):
    return frame(spark, ROWS).withColumn("features", array_to_vector("features"))


@pytest.mark.parametrize("measure", ["euclidean", "cosine"])
def test_the_mllib_model_gives_the_same_labels_after_mllib_saves_it(vectors, tmp_path, measure):
    model = fit_in_memory(KMeans(k=5, distanceMeasure=measure, predictionCol="id"), ROWS)
    model.toMLlib().save(str(tmp_path / "model"))
    theirs = clustering.KMeansModel.load(str(tmp_path / "model"))
    assert (theirs.getK(), theirs.getDistanceMeasure()) == (5, measure)
    np.testing.assert_array_equal(theirs.clusterCenters(), model.clusterCenters())
    np.testing.assert_array_equal(labels_of(theirs, vectors, "id"), score(model, ROWS))


def test_the_mllib_model_can_be_written_directly_and_replaces_nothing(spark, tmp_path):
    model = fit_in_memory(KMeans(k=1), ROWS)
    theirs = model.toMLlib(tmp_path / "model")
    np.testing.assert_array_equal(theirs.clusterCenters(), model.clusterCenters())
    model.save(str(tmp_path / "ours"))
    with pytest.raises(Exception, match="already exists"):
        model.toMLlib(tmp_path / "ours")


@pytest.mark.parametrize(
    ("estimator", "reason"),
    [
        (KMeans(scaling="whiten"), "whitens its features"),
        (KMeans(distanceMeasure="manhattan"), "only the Euclidean and cosine"),
        (BisectingKMeans(), "nearest centre"),
    ],
)
def test_a_model_that_mllib_cannot_express_says_why(estimator, reason):
    with pytest.raises(InputError, match=f"no MLlib equivalent: .*{reason}"):
        fit_in_memory(estimator, ROWS).toMLlib()


def test_an_mllib_model_is_a_start(vectors):
    theirs = clustering.KMeans(k=4, maxIter=1, initMode="random", seed=1).fit(vectors)
    model = fit_in_memory(KMeans(initialCenters=theirs, maxIter=0), ROWS)
    np.testing.assert_array_equal(model.clusterCenters(), theirs.clusterCenters())


def test_transform_labels_a_stream(spark, tmp_path):
    model, df = fit_in_memory(KMeans(k=5), ROWS), frame(spark, ROWS)
    df.write.parquet(str(tmp_path / "rows"))
    stream = model.transform(spark.readStream.schema(df.schema).parquet(str(tmp_path / "rows")))
    writer = stream.writeStream.format("memory").queryName("labelled_stream")
    writer.trigger(availableNow=True).start().awaitTermination()
    labels = [row.prediction for row in sorted(spark.table("labelled_stream").collect())]
    spark.catalog.dropTempView("labelled_stream")
    assert labels == score(model, ROWS).tolist()


def test_too_wide_a_row_is_refused_before_anything_dense_is_made(spark):
    df = spark.createDataFrame([(Vectors.sparse(2**31 - 1, {1: 1.0}),)], ["features"])
    with pytest.raises(InputError, match=r"^Rows have 2,147,483,647 .* spark\.kmeans\.maxWidth"):
        KMeans().fit(df)


def test_too_many_centres_are_refused_without_reading_a_row(spark):
    df = spark.range(9).selectExpr("id", "cast(raise_error('read') as double) as x")
    with pytest.raises(InputError, match=rf"40,000,000 numbers.*{MAX_CENTER_VALUES}"):
        KMeans(k=10**7, nInit=2, featuresCols=["id", "x"]).fit(df)


@pytest.mark.parametrize(("value", "message"), [("3", "limit is 3"), ("1g", "a whole number")])
def test_the_limit_is_a_setting(spark, value, message):
    spark.conf.set(MAX_CENTER_VALUES, value)
    try:
        with pytest.raises(InputError, match=message):
            KMeans(k=4, featuresCols=["id"]).fit(spark.range(9))
    finally:
        spark.conf.unset(MAX_CENTER_VALUES)
