import numpy as np
import pytest
from pyspark.ml import evaluation as mllib
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel
from sklearn import metrics
from sklearn.preprocessing import scale

from kmeans_spark import ClusteringEvaluator, KMeans
from kmeans_spark.errors import InputError
from tests.support import blobs, frame

ROWS, GROUPS = blobs(240, d=3, k=4, spread=3)
CLASSES = np.random.default_rng(1).integers(2, size=240) * (GROUPS > 0)
WEIGHTS = np.random.default_rng(2).uniform(0.1, 3, 240)


@pytest.fixture(scope="module")
def df(spark):
    names = np.array(["a", "b", "c", "d"])[GROUPS]
    columns = {"prediction": GROUPS, "name": names, "label": CLASSES, "w": WEIGHTS}
    table = frame(spark, ROWS, **columns, x=ROWS[:, 0], y=ROWS[:, 1] * 100).cache()
    yield table
    table.unpersist()


def test_every_measure_equals_that_of_scikit_learn(df):
    found = ClusteringEvaluator(predictionCol="name", labelCol="label").metrics(df)
    expected = {
        "silhouette": metrics.silhouette_score(ROWS, GROUPS, metric="sqeuclidean"),
        "classicalSilhouette": metrics.silhouette_score(ROWS, GROUPS),
        "calinskiHarabasz": metrics.calinski_harabasz_score(ROWS, GROUPS),
        "daviesBouldin": metrics.davies_bouldin_score(ROWS, GROUPS),
        "ari": metrics.adjusted_rand_score(CLASSES, GROUPS),
        "nmi": metrics.normalized_mutual_info_score(CLASSES, GROUPS),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-9)
    assert (found.k, found.rows, found.undefined) == (4, 240, {})


@pytest.mark.parametrize("distance", ["squaredEuclidean", "cosine"])
def test_the_weighted_silhouette_equals_that_of_mllib(df, distance):
    vectors = df.withColumn("features", array_to_vector("features"))
    options = {"weightCol": "w", "distanceMeasure": distance}
    expected = mllib.ClusteringEvaluator(**options).evaluate(vectors)
    assert ClusteringEvaluator(**options).evaluate(vectors) == pytest.approx(expected, rel=1e-9)


def test_sparse_and_dense_vectors_share_a_column_and_unlabelled_rows_are_left_out(spark):
    rows = np.zeros((40, 300))
    rows[:, [0, 150, 299]] = ROWS[:40]
    vectors = [Vectors.sparse(300, [0, 150, 299], row) for row in ROWS[:39]] + [
        Vectors.dense(rows[39])
    ]
    data = [
        *zip(vectors, (GROUPS[:40] / 2).tolist(), strict=True),
        (None, None),
        (vectors[0], float("nan")),
    ]
    found = ClusteringEvaluator().evaluate(spark.createDataFrame(data, ["features", "prediction"]))
    assert found == pytest.approx(metrics.silhouette_score(rows, GROUPS[:40], metric="sqeuclidean"))


def test_plain_columns_are_scaled_as_in_training(df):
    evaluator = ClusteringEvaluator(featuresCols=["x", "y"], scaling="standard")
    expected = metrics.calinski_harabasz_score(scale(ROWS[:, :2]), GROUPS)
    assert evaluator.setMetricName("calinskiHarabasz").evaluate(df) == pytest.approx(expected)


def test_agreement_takes_weights_and_needs_no_features(df):
    rows = df.selectExpr("prediction", "label", "cast(w as int) w")
    times = WEIGHTS.astype(int)
    expected = metrics.adjusted_rand_score(np.repeat(CLASSES, times), np.repeat(GROUPS, times))
    found = ClusteringEvaluator(metricName="ari", weightCol="w").evaluate(rows)
    assert found == pytest.approx(expected, rel=1e-9)


@pytest.mark.slow
def test_cross_validation_minimises_a_loss_and_saves_the_evaluator(df, tmp_path):
    kmeans, evaluator = (
        KMeans(predictionCol="c"),
        ClusteringEvaluator(metricName="sse", predictionCol="c"),
    )
    grid = [{kmeans.k: k} for k in (4, 1)]
    search = CrossValidator(
        estimator=kmeans, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2
    )
    search.fit(df).save(str(tmp_path / "search"))
    loaded = CrossValidatorModel.load(str(tmp_path / "search"))
    assert loaded.bestModel.getK() == 4
    assert loaded.getEvaluator().getMetricName() == "sse"


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ({"predictionCol": "predicton"}, ["*"], "did you mean prediction"),
        ({"predictionCol": "features"}, ["*"], "not single values"),
        ({}, ["features", "0 prediction"], "at least two clusters"),
        ({}, ["if(row = 7, null, features) features", "prediction"], "1 row has null"),
        ({"distanceMeasure": "cosine"}, ["array(0.0) features", "prediction"], "only zeros"),
        ({"metricName": "nmi", "weightCol": "x"}, ["*"], "negative or missing weight"),
        ({"metricName": "ari"}, ["prediction", "cast(null as int) label"], "No row has both"),
    ],
)
def test_bad_input_is_named(df, options, columns, message):
    with pytest.raises(InputError, match=message):
        ClusteringEvaluator(**options).evaluate(df.selectExpr(*columns))
