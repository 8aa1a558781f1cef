"""A client of a Spark Connect server. Run it in a process of its own: pytest -m connect."""

import os
import shutil
import uuid
from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from pyspark import SparkContext
from pyspark.errors import AnalysisException
from pyspark.ml import Pipeline, PipelineModel, clustering
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

from kmeans_spark import KMeans, KMeansModel
from kmeans_spark.engine import delivery
from kmeans_spark.engine.choose import stage
from kmeans_spark.engine.spark_compat import SCRATCH_FILES
from kmeans_spark.errors import EngineError, InputError
from kmeans_spark.ml.data import generated, training
from kmeans_spark.model.decoding import Decoder
from kmeans_spark.pipeline.cli import main
from tests.cluster import servers
from tests.conformance import NAMES, check_estimator, write_table
from tests.ml.groups.test_fitting import fit as fit_groups
from tests.ml.groups.test_fitting import shops
from tests.support import blobs, configured, fit_in_memory, frame, labels_of, score

pytestmark = pytest.mark.connect
ROWS = blobs(3000, 5, 8, spread=2.0)[0]
QUICK = {"k": 5, "maxIter": 2, "initSteps": 1, "refine": False}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.kmeans.driverBytes": 0,
        "spark.sql.shuffle.partitions": 2,
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    folder = tmp_path_factory.mktemp("connect")
    with servers.connect(folder, servers.properties("local") | settings) as session:
        yield session
    assert SparkContext._gateway is None


@pytest.fixture
def scratch(spark):
    """Lists what fits have in the server's scratch space."""
    return lambda: sorted(Path(spark.conf.get("spark.local.dir")).glob("*/kmeans-*"))


@pytest.fixture
def service(spark, monkeypatch):
    """A serverless service. No setting can be read there, so a default keeps the rows on it."""
    from tests.connect.serverless import serverless  # Other tiers have no gRPC.

    monkeypatch.setattr(training, "_DRIVER_BYTES", 0)
    with serverless(spark) as found:
        yield found


@pytest.fixture(scope="module")
def model():
    return fit_in_memory(KMeans(k=5), ROWS)


def assert_same(model, expected):
    np.testing.assert_allclose(model.clusterCenters(), expected.clusterCenters(), rtol=0, atol=1e-9)


def test_fit_and_transform_give_what_memory_gives(spark):
    df, estimator = frame(spark, ROWS, 3), KMeans(k=6, scaling="standard", maxIter=3)
    model, expected = estimator.fit(df), fit_in_memory(estimator, ROWS)
    assert_same(model, expected)
    assert model.summary.clusterSizes == expected.summary.clusterSizes
    np.testing.assert_array_equal(labels_of(model, df), score(expected, ROWS))


def test_sparse_vectors_stay_sparse_and_bad_rows_are_named(spark):
    rows = [(Vectors.sparse(1000, {i % 2: 1.0 + i}),) for i in range(6)]
    df = spark.createDataFrame([*rows, (None,)], ["features"])
    with pytest.raises(InputError, match="1 row has null in column 'features'"):
        KMeans().fit(df)
    with closing(
        stage(df.select(F.unwrap_udt("features").alias("features")), Decoder())[0]
    ) as held:
        assert held.info.sparse and held.aggregate(lambda b, _: b.rows.sum(), None) == 21


@pytest.mark.parametrize("files", ["true", "false"])
def test_the_source_is_read_once_and_all_is_released(spark, scratch, tmp_path, files):
    decoder = Decoder(outside=lambda _: (tmp_path / uuid.uuid4().hex).touch())
    with (
        configured(spark, {SCRATCH_FILES: files}),
        closing(stage(frame(spark, ROWS), decoder)[0]) as rows,
    ):
        doubled = rows.derive(lambda matrix, _: 2 * matrix, None)
        for result_bytes in (0, 1 << 30):
            total = doubled.aggregate(lambda b, _: b.rows.sum(), None, result_bytes=result_bytes)
            assert total == pytest.approx(2 * ROWS.sum())
        assert len(os.listdir(tmp_path)) == 2
        assert bool(scratch()) == (files == "true")
        held = [getattr(each, "resent", each)._blocks for each in (rows, doubled)]
        assert all(each.is_cached for each in held)
    assert not scratch() and not any(each.is_cached for each in held)


def test_state_stays_on_the_workers_and_lost_files_cost_only_time(spark, scratch):
    def visit(block, _):
        with block.state(0) as state:
            state[int] = state.get(int, 0) + 1
        return np.array([state[int] * len(block), block.rows.sum()])

    with closing(stage(frame(spark, ROWS), Decoder())[0]) as rows:
        doubled = rows.derive(lambda matrix, _: 2 * matrix, None)
        seen = [doubled.aggregate(visit, None) for _ in range(2)]
        shutil.rmtree(next(scratch()[0].iterdir()))
        seen.append(doubled.aggregate(visit, None))
    np.testing.assert_allclose(seen, [[times * len(ROWS), 2 * ROWS.sum()] for times in (1, 2, 1)])
    assert not scratch()


def test_a_large_payload_goes_in_pieces_and_only_the_last_is_kept(spark, scratch, monkeypatch):
    monkeypatch.setattr(delivery, "PIECE_BYTES", 50_000)
    with closing(stage(frame(spark, ROWS), Decoder())[0]) as rows:
        for size in (9000, 15_000):
            values = np.arange(size, dtype=float)
            total = rows.aggregate(lambda block, given: len(block) * given, values)
            np.testing.assert_array_equal(total, len(ROWS) * values)
        assert len(list(scratch()[0].glob("*.payload/*"))) == 3
        shutil.rmtree(scratch()[0])
        assert rows.aggregate(lambda block, given: len(block) * given[1], values) == len(ROWS)
    assert not scratch()


def test_a_large_model_labels_from_an_artifact_that_is_sent_once(spark, model, monkeypatch):
    monkeypatch.setattr(delivery, "PIECE_BYTES", 0)
    expected, df = score(model, ROWS), frame(spark, ROWS)
    with mock.patch.object(spark, "addArtifact", wraps=spark.addArtifact) as adding:
        for _ in range(2):
            np.testing.assert_array_equal(labels_of(model, df), expected)
    assert adding.call_count == 1


def test_a_later_fit_removes_what_a_killed_client_left(spark, scratch):
    with closing(stage(frame(spark, ROWS), Decoder())[0]):
        old, recent = (scratch()[0].with_name(f"kmeans-{name}-1") for name in ("old", "recent"))
    for folder in old, recent:
        folder.mkdir()
    os.utime(old, (0, 0))
    stage(frame(spark, ROWS), Decoder())[0].close()
    assert scratch() == [recent]
    recent.rmdir()


def test_a_serverless_service_fits_labels_saves_and_loads(service, tmp_path):
    spark, refused = service
    df, estimator = frame(spark, ROWS), KMeans(scaling="standard", **QUICK)
    estimator.fit(df).write().session(spark).save(str(tmp_path / "model"))
    model = KMeansModel.read().session(spark).load(str(tmp_path / "model"))
    assert_same(model, expected := fit_in_memory(estimator, ROWS))
    np.testing.assert_array_equal(labels_of(model, df), score(expected, ROWS))
    assert "spark.kmeans.maxWidth is not available" in str(refused)
    with pytest.raises(AnalysisException, match="persist is not supported"):
        df.persist()
    with pytest.raises(InputError, match="takes the columns 'a' and 'A' for one"):
        KMeans(featuresCols=["a"]).fit(spark.sql("select 1.0 a, 2.0 A"))


def test_without_caching_a_source_that_changes_is_refused(service):
    noise = F.expr("array(cast(reflect('java.lang.Math', 'random') as double))")
    with pytest.raises(EngineError, match="gave different rows"):
        KMeans().fit(service[0].range(100).select(noise.alias("features")))


def test_a_command_says_at_once_that_it_needs_a_classic_session(spark, tmp_path, capsys):
    assert main(["train", "--table=t", f"--output={tmp_path}/out"]) == 2
    assert "cannot run over Spark Connect" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_pipeline_fits_saves_loads_and_labels(spark, tmp_path):
    df = frame(spark, ROWS, a=ROWS[:, 0], b=ROWS[:, 1]).drop("features")
    assembler = VectorAssembler(inputCols=["a", "b"], outputCol="features")
    Pipeline(stages=[assembler, KMeans(**QUICK)]).fit(df).save(str(tmp_path / "pipeline"))
    expected = fit_in_memory(KMeans(**QUICK), ROWS[:, :2].copy())
    labels = labels_of(PipelineModel.load(str(tmp_path / "pipeline")), df)
    np.testing.assert_array_equal(labels, score(expected, ROWS[:, :2].copy()))


def test_an_overwrite_that_fails_keeps_the_old_model(spark, model, tmp_path, monkeypatch):
    path, other = str(tmp_path / "model [1]"), fit_in_memory(KMeans(k=2), ROWS)
    model.save(path)
    with pytest.raises(InputError, match="already exists"):
        other.save(path)
    writer = type(spark.range(1).write)
    parquet = writer.parquet

    def failing(self, target):
        """Spark deletes the old files before its job fails."""
        if target == f"{path}/data":
            self = spark.range(1).selectExpr("string(raise_error('disk'))").write.mode("overwrite")
        parquet(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(writer, "parquet", failing)
        for _ in range(2):
            with pytest.raises(Exception, match="disk"):
                other.write().overwrite().save(path)
    assert_same(KMeansModel.load(path), model)
    other.write().overwrite().save(path)
    assert_same(KMeansModel.load(path), other)
    (data,) = (tmp_path / "model [1]").rglob("part-*.parquet")
    os.truncate(data, 100)
    with pytest.raises(InputError, match="damaged"):
        KMeansModel.load(path)


def test_what_is_not_a_model_is_neither_loaded_nor_overwritten(spark, model, tmp_path):
    (tmp_path / "notes.txt").write_text("kept")
    with pytest.raises(InputError, match="no saved model"):
        KMeansModel.load(str(tmp_path))
    with pytest.raises(InputError, match="not a saved model"):
        model.write().overwrite().save(str(tmp_path))
    path = tmp_path / "model"
    model.save(str(path))
    (path / "data/notes.txt").write_text("kept")
    with pytest.raises(InputError, match=r"data/notes\.txt"):
        model.write().overwrite().save(str(path))
    (path / "data/notes.txt").unlink()
    (line,) = path.glob("metadata/part-*")
    line.with_name(f".{line.name}.crc").unlink()
    line.write_text('{"class": "somebody.Else"}')
    with pytest.raises(InputError, match="not a saved model"):
        model.write().overwrite().save(str(path))
    assert line.exists()


def test_models_pass_to_mllib_and_back(spark, model, tmp_path):
    with pytest.raises(InputError, match=r"toMLlib\(path\)"):
        model.toMLlib()
    theirs = model.toMLlib(str(tmp_path / "mllib"))
    assert isinstance(theirs, clustering.KMeansModel)
    vectors = frame(spark, ROWS).withColumn("features", array_to_vector("features"))
    np.testing.assert_array_equal(labels_of(theirs, vectors), score(model, ROWS))
    assert_same(fit_in_memory(KMeans(initialCenters=theirs, maxIter=0), ROWS), model)


def test_a_small_scaled_model_needs_no_python_and_passes_to_mllib(spark, tmp_path):
    model = fit_in_memory(KMeans(scaling="standard", **QUICK), ROWS)
    vectors = frame(spark, ROWS).withColumn("features", array_to_vector("features"))
    assert generated.suits(model.predictor(), vectors, ["prediction"])
    for labeller in model, model.toMLlib(str(tmp_path / "pipeline")):
        np.testing.assert_array_equal(labels_of(labeller, vectors), score(model, ROWS))


@pytest.fixture(scope="module")
def table(spark, tmp_path_factory):
    write_table(spark, folder := tmp_path_factory.mktemp("conformance") / "table")
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_every_estimator_conforms(spark, table, tmp_path, name):
    check_estimator(spark, name, table, tmp_path / "model")


def test_groups_small_and_large_fit_save_and_label(spark, tmp_path):
    table = shops([300, 30, 2]).assign(row=range(332))
    df, expected = spark.createDataFrame(table), fit_groups(table, scaling="standard")
    with configured(spark, {"spark.kmeans.groupBytes": "2000"}):
        fit_groups(df, scaling="standard").save(str(tmp_path / "model"))
    model = KMeansModel.load(str(tmp_path / "model"))
    np.testing.assert_allclose(model.centers(), expected.centers())
    assert labels_of(model, df).tolist() == expected.predict(table).tolist()
