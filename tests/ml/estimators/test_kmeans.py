"""KMeans through Spark, as its users meet it."""

import inspect
from decimal import Decimal

import numpy as np
import pytest
from chispa import assert_df_equality
from pyspark.ml import Pipeline, PipelineModel, clustering
from pyspark.ml.evaluation import ClusteringEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from scipy import sparse
from sklearn.cluster import KMeans as Peer
from sklearn.preprocessing import StandardScaler

import kmeans_spark
from kmeans_spark import KMeans
from kmeans_spark.ml.options import option
from tests.support import blobs, fit_in_memory, frame, labels_of, squared_distances

NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize("library", [clustering, kmeans_spark], ids=["mllib", "ours"])
def test_a_program_for_mllib_runs_after_changing_the_import(spark, tmp_path, library):
    points = [[0.0, 0.0], [1.0, 1.0], [9.0, 8.0], [8.0, 9.0]]
    df = spark.createDataFrame([(Vectors.dense(p), 2.0) for p in points], ["features", "w"])
    estimator = library.KMeans(k=2, solver="block").setSeed(1).setWeightCol("w").setMaxIter(10)
    assert (estimator.getMaxIter(), estimator.getTol(), estimator.getK()) == (10, 1e-4, 2)
    assert estimator.copy({estimator.k: 3}).getK() == 3 and "initSteps" in estimator.explainParams()
    estimator.clear(estimator.maxIter)
    model = estimator.setParams(initSteps=3).fit(df)
    assert model.getDistanceMeasure() == "euclidean" and model.getInitSteps() == 3
    assert sorted(c.tolist() for c in model.clusterCenters()) == [[0.5, 0.5], [8.5, 8.5]]
    summary = model.summary
    assert (summary.k, summary.clusterSizes, summary.trainingCost) == (2, [2, 2], 4.0)
    assert summary.cluster.columns == ["prediction"] and summary.predictions.count() == 4
    labelled = model.setPredictionCol("id").transform(df)
    assert [row.id for row in labelled.collect()] == [
        model.predict(Vectors.dense(p)) for p in points
    ]
    path = str(tmp_path / "saved")
    estimator.save(path)
    assert library.KMeans.load(path).getWeightCol() == "w"
    model.write().overwrite().save(path)
    loaded = library.KMeansModel.load(path)
    assert model.hasSummary and not loaded.hasSummary and loaded.uid == model.uid
    assert_df_equality(loaded.transform(df), labelled)


@pytest.mark.slow
def test_it_works_in_a_pipeline_under_cross_validation_and_is_saved_with_them(spark, tmp_path):
    df = spark.createDataFrame(blobs(90, 2, 3, spread=30)[0].tolist(), ["a", "b"]).coalesce(1)
    kmeans = KMeans(refine=False)
    pipeline = Pipeline(
        stages=[VectorAssembler(inputCols=["a", "b"], outputCol="features"), kmeans]
    )
    grid = ParamGridBuilder().addGrid(kmeans.k, [3, 7]).build()
    tuned = CrossValidator(
        estimator=pipeline, estimatorParamMaps=grid, evaluator=ClusteringEvaluator(), numFolds=2
    ).fit(df)
    assert tuned.bestModel.stages[1].getK() == 3
    tuned.save(str(tmp_path / "tuned"))
    loaded = CrossValidatorModel.load(str(tmp_path / "tuned")).bestModel
    assert isinstance(loaded, PipelineModel)
    assert_df_equality(loaded.transform(df), tuned.transform(df))


def test_scaling_weights_labels_and_distances_match_scikit_learn(spark):
    rows = blobs(900, 3, 5, spread=2)[0] * [1, 100, 0.01] + [0, 1e4, 0]
    weights = np.random.default_rng(0).uniform(0.5, 2, 900)
    scaler = StandardScaler().fit(rows, sample_weight=weights)
    points = scaler.transform(rows)
    peer = Peer(5, init=points[:5], n_init=1, tol=0).fit(points, sample_weight=weights)
    df = frame(spark, rows, 5, w=weights)
    options = {"weightCol": "w", "scaling": "standard", "distanceCol": "far", "tol": 0}
    model = KMeans(initialCenters=rows[:5], **options).fit(df)
    expected = scaler.inverse_transform(peer.cluster_centers_)
    np.testing.assert_allclose(model.clusterCenters(), expected, rtol=1e-9)
    assert np.array_equal(labels_of(model, df), peer.labels_)
    np.testing.assert_allclose(labels_of(model, df, "far"), peer.transform(points).min(axis=1))


def test_any_partitioning_and_the_driver_give_the_model_of_the_in_memory_engine(spark):
    rows = blobs(25_000, 2, 9, spread=3)[0]  # more than the seeding's sample
    estimator = KMeans(k=6, refine=False, maxIter=4)
    expected = fit_in_memory(estimator, rows).clusterCenters()
    for partitions, limit in [(1, 0), (7, 0), (3, 10**7)]:
        spark.conf.set("spark.kmeans.driverBytes", limit)
        try:
            found = estimator.fit(frame(spark, rows, partitions)).clusterCenters()
        finally:
            spark.conf.set("spark.kmeans.driverBytes", 0)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def test_repeated_rows_give_one_model_under_any_partitioning(spark):
    rows = np.round(blobs(400, 2, 1)[0])
    estimator = KMeans(k=5, initMode="random", refine=False, maxIter=1)
    first, second = (estimator.fit(frame(spark, rows, n)).clusterCenters() for n in (1, 5))
    np.testing.assert_allclose(first, second, rtol=0, atol=1e-9)


@pytest.mark.parametrize("width", [5, 300])
def test_dense_and_sparse_vectors_may_share_a_column(spark, width):
    rows = sparse.random(120, width, 3 / width, random_state=0).toarray()
    vectors = [
        (
            i,
            Vectors.sparse(width, {j: v for j, v in enumerate(row) if v})
            if i % 30
            else Vectors.dense(row),
        )
        for i, row in enumerate(rows)
    ]
    df = spark.createDataFrame(vectors, ["row", "features"])
    model = KMeans(k=4, refine=False, distanceCol="far").fit(df)
    table = squared_distances(rows, model.clusterCenters())
    assert model.summary.trainingCost == pytest.approx(table.min(axis=1).sum())
    assert np.array_equal(labels_of(model, df), table.argmin(axis=1))
    np.testing.assert_allclose(labels_of(model, df, "far") ** 2, table.min(axis=1), atol=1e-12)


def test_columns_of_any_numeric_type_and_name_are_found_by_name(spark):
    names = ["a.b", "c `d`", "é (k$)", "x'y\"", "flag", "kind"]
    data = [(i, 2**40 + i, Decimal(i) / 4, i / 2, i > 4, "ab"[i > 4]) for i in (1, 2, 8, 9)]
    types = "a tinyint, b long, c decimal(9,2), d float, e boolean, f string"
    df = spark.createDataFrame(data, types).toDF(*names)
    model = KMeans(featuresCols=names[:5], categoricalCols=["kind"], predictionCol="p.q").fit(df)
    assert model.featureNames == [*names[:5], "kind=a", "kind=b"]
    assert min(c.tolist() for c in model.clusterCenters()) == [
        1.5,
        2**40 + 1.5,
        0.375,
        0.75,
        0,
        1,
        0,
    ]
    assert model.transform(df).columns == [*names, "p.q"]
    turned = spark.createDataFrame([row[::-1] for row in data], names[::-1])
    again = KMeans(initialCenters=model, featuresCols=names[4::-1]).fit(turned)
    assert np.array_equal(again.clusterCenters(), model.clusterCenters())


@pytest.fixture(params=["udf", "expressions"])
def way(request, monkeypatch):
    """Each way in which `transform` can label with a small model."""
    if request.param == "udf":
        monkeypatch.setattr("kmeans_spark.ml.data.generated.MAX_CENTRES", 0)
    return request.param


def test_transform_runs_no_job_and_sends_only_the_features_to_python(spark, way):
    model = fit_in_memory(KMeans(featuresCols=["a"], distanceCol="far"), [[0.0], [9.0]])
    df = spark.range(3).selectExpr("id as a", "raise_error('evaluated') as other")
    labelled = model.transform(df)
    plan = labelled._jdf.queryExecution().executedPlan().toString()
    assert plan.count("ArrowEvalPython") == (way == "udf")
    assert [row.far for row in labelled.select("far").collect()] == [0, 1, 2]


BAD = [[0.0, 0.0], [2.0, 4.0], None, [NAN, 8.0], [1.0, None], [INF, 0.0], [1.0], [1.0, 2.0, 3.0]]


@pytest.mark.parametrize("format", ["parquet", "orc"])
@pytest.mark.parametrize("features", ["vector", "array"])
def test_rows_straight_from_a_file_are_labelled_and_kept(way, spark, tmp_path, format, features):
    points = [[i // 5 * 100.0, float(i)] for i in range(10)]
    rows = [(i, Vectors.dense(point), point, {"n": Decimal(i)}) for i, point in enumerate(points)]
    table = spark.createDataFrame(rows, ["row", "vector", "array", "map"])
    table.write.save(str(tmp_path / "rows"), format)
    df = spark.read.load(str(tmp_path / "rows"), format, table.schema)
    model = kmeans_spark.KMedoids(k=2, featuresCol=features, idCol="row").fit(df)
    labelled = model.transform(df)
    assert [row[:4] for row in sorted(labelled.collect())] == rows
    assert [model.medoidIds[label] for label in labels_of(model, df)] == [2] * 5 + [7] * 5
    plan = labelled.where("row = 3")._jdf.queryExecution().executedPlan().toString()
    assert "EqualTo(row,3)" in plan


def test_a_filter_on_the_prediction_does_not_label_rows_that_a_join_removed(way, spark):
    df = spark.range(10).selectExpr("id", "if(id < 8, id div 4 * 100.0, null) as x")
    valid = df.join(spark.range(1, 8), "id")
    model = KMeans(k=2, featuresCols=["x"], refine=False).fit(valid)
    largest = model.transform(valid).where("prediction = 0")
    assert sorted(row.id for row in largest.collect()) == [4, 5, 6, 7]


def test_bad_rows_are_counted_in_one_short_error(spark):
    df = spark.createDataFrame([(row,) for row in BAD], "v array<double>")
    with pytest.raises(ValueError) as raised:
        KMeans(featuresCol="v").fit(df)
    message = str(raised.value)
    for part in (
        "3 rows have a value",
        "1 row has null",
        "2 rows have a length other than 2",
        "'v'",
    ):
        assert part in message
    assert len(message) < 400


def test_bad_rows_can_be_skipped_or_imputed(spark):
    df = spark.createDataFrame(list(enumerate(BAD)), "row int, features array<float>")
    skipped = KMeans(k=1, handleInvalid="skip").fit(df)
    assert skipped.clusterCenters()[0].tolist() == [1, 2] and skipped.summary.numInvalid == 6
    assert labels_of(skipped, df).tolist() == [0, 0, *[None] * 6]
    imputed = KMeans(k=1, handleInvalid="impute", distanceCol="far").fit(df)
    assert imputed.clusterCenters()[0].tolist() == pytest.approx([1, 3])
    assert labels_of(imputed, df, "far")[2:6].tolist() == pytest.approx([0, 5, 0, 3])
    with pytest.raises(Exception, match="handleInvalid"):
        skipped.setHandleInvalid("error").transform(df).collect()


@pytest.mark.parametrize(
    ("options", "where", "message"),
    [
        ({"featuresCols": ["x", "gap"]}, "true", r"2 rows have .* column 'gap' \(2\)"),
        ({"featuresCols": ["x"], "weightCol": "w"}, "true", "1 row has a negative .* 'w'"),
        ({"featuresCols": ["x"], "weightCol": "w"}, "x = 1", "all have weight 0"),
        ({"featuresCols": ["x"]}, "x > 9", "no rows"),
        ({"featuresCols": ["x"]}, "false", "no rows"),
        ({"featuresCols": ["gap"], "handleInvalid": "impute"}, "x < 2", "'gap' has no value"),
        ({"featuresCols": ["gaps"]}, "true", "no column 'gaps'; did you mean gap"),
        ({"featuresCols": ["text"]}, "true", "'text' holds string"),
        ({"featuresCols": ["x", "x"]}, "true", "'x' is named as a feature 2 times"),
        ({"featuresCol": "x"}, "true", "use featuresCols"),
        ({"featuresCols": ["x"], "initialCenters": [[0, 1]]}, "true", "2 values, but rows have 1"),
        ({"featuresCols": ["x"], "k": 3, "initialCenters": [[0]]}, "true", "k is 3"),
    ],
)
def test_bad_input_is_named(spark, options, where, message):
    columns = ["id as x", "if(id < 2, null, id) as gap", "id - 1 as w", "'a' as text"]
    with pytest.raises(ValueError, match=message):
        KMeans(**options).fit(spark.range(4).selectExpr(*columns).where(where))


def test_a_model_refuses_rows_of_another_width_and_a_column_that_exists(spark):
    model = fit_in_memory(KMeans(), [[0.0], [9.0]])
    with pytest.raises(ValueError, match="'features' has 2 values, but the model has 1"):
        model.transform(frame(spark, np.ones((3, 2))))
    with pytest.raises(ValueError, match="has 3 values"):
        model.predict([1, 2, 3])
    with pytest.raises(ValueError, match="'prediction' already exists"):
        model.transform(frame(spark, np.ones((3, 1)), prediction=1))


@pytest.mark.parametrize(
    "options",
    [
        {"k": 0},
        {"k": 2.5},
        {"k": "3"},
        {"tol": NAN},
        {"maxIter": -1},
        {"movedTol": 2},
        {"initMode": "best"},
        {"refine": "no"},
        {"featuresCols": "age"},
        {"initialCenters": [[1], [1, 2]]},
        {"initialCenters": [[NAN]]},
        {"maxIters": 3},
    ],
)
def test_a_bad_parameter_is_refused_by_name(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        KMeans(**options)


def test_editors_see_the_arguments_and_numpy_numbers_are_accepted():
    assert inspect.signature(KMeans).parameters["initMode"].default == "k-means||"
    assert KMeans(k=np.int64(3), tol=np.float32(0.5)).getK() == 3


def test_ragged_first_rows_are_skipped_like_any_others(spark):
    model = fit_in_memory(KMeans(handleInvalid="skip"), [[0, 0], [0, 1], [9, 9]])
    rows = [([1.0],)] * 6 + [([9.0, 9.0],)]
    df = spark.createDataFrame(rows, ["features"]).coalesce(1)
    assert [row.prediction for row in model.transform(df).collect()] == [None] * 6 + [1]


def test_the_summary_keeps_the_names_of_its_fit(spark):
    model = KMeans().fit(frame(spark, blobs(20)[0])).setPredictionCol("other")
    assert model.summary.cluster.columns == ["prediction"]


class Rounded(KMeans):
    digits = option(default=1, doc="A subclass's own option.")


def test_a_subclass_loads_as_itself(spark, tmp_path):
    Pipeline(stages=[Rounded(k=7, digits=3)]).save(str(tmp_path / "pipeline"))
    (stage,) = Pipeline.load(str(tmp_path / "pipeline")).getStages()
    assert (type(stage), stage.getK(), stage.getDigits()) == (Rounded, 7, 3)


@pytest.mark.parametrize(
    "name", ["KMeans", "KMeansModel", "BisectingKMeans", "BisectingKMeansModel"]
)
def test_everything_that_mllib_has_is_there(name):
    public = {member for member in dir(getattr(clustering, name)) if not member.startswith("_")}
    assert public <= set(dir(getattr(kmeans_spark, name)))
