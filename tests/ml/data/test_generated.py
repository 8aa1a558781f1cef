import numpy as np
import pyarrow as pa
import pytest
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from kmeans_spark.engine.failures import explained
from kmeans_spark.errors import InputError
from kmeans_spark.ml.data import generated
from kmeans_spark.ml.data.labelling import labelled
from kmeans_spark.model.scaling import Scaling
from tests.sql_cases import case, columns, expected, in_spark, made, under
from tests.support import blobs, configured, squared_distances

KEYS = {"prediction": "my.`id` ${x}", "distance": "distance"}
JIT_LIMIT = 8000  # bytes of a method
slow = pytest.mark.slow


def outputs(df):
    assert "Python" not in df._jdf.queryExecution().executedPlan().toString()
    return [list(each) for each in zip(*sorted(df.collect()), strict=True)][-2:]


def both(predictor, table):
    return [expected(predictor, table, key) for key in KEYS]


@pytest.mark.parametrize(
    "name",
    ["far from zero", "ties"]
    + [pytest.param(name, marks=slow) for name in ("dates", "one centre", "narrow ties imputed")],
)
def test_labels_distances_and_nulls_are_the_kernels_to_the_bit(spark, tmp_path, name):
    predictor, table = case(name)
    with configured(spark, {"spark.sql.ansi.enabled": "true"}):
        found = generated.labelled(predictor, in_spark(spark, table, tmp_path), KEYS)
        assert found.columns == [*table.column_names, *KEYS.values()]
        assert found.dtypes[-2:] == [(KEYS["prediction"], "int"), ("distance", "double")]
        assert outputs(found) == both(predictor, table)


@pytest.mark.parametrize("policy", ["skip", pytest.param("impute", marks=slow)])
def test_dense_and_sparse_vectors_are_scaled_and_labelled(spark, policy):
    scaling = Scaling(np.array([1, 0.3, -2]), np.array([0.7, 3, 1.1]))
    predictor = made(blobs(4, 3, spread=1)[0], scaling=scaling, handleInvalid=policy)
    vectors = [Vectors.dense(row) for row in ([1, 2, 3], [0, np.nan, 1], [1, 2])]
    vectors += [
        Vectors.sparse(3, {}),
        Vectors.sparse(3, {2: -4.5}),
        Vectors.sparse(4, {0: 1}),
        None,
    ]
    schema = StructType().add("row", "long").add("features", VectorUDT())
    df = spark.createDataFrame(list(enumerate(vectors)), schema)
    table = pa.table({"features": [each if each is None else each.toArray() for each in vectors]})
    assert outputs(labelled(predictor, df, KEYS)) == both(predictor, table)


def test_an_invalid_row_is_an_error_that_names_its_column_unless_a_join_removed_it(spark, tmp_path):
    predictor = made([[0, 0], [5, 5]], ["x", "a${x}"], handleInvalid="error")
    table = pa.table({"row": [0, 1, 2], "x": [0, 5, 1], "a${x}": [0, 6, None]})
    df = in_spark(spark, table, tmp_path)
    message = r"1 row has a value that is null.* in column 'a\$\{x\}'.* or \"impute\"\.$"
    with pytest.raises(InputError, match=message), explained(False):
        labelled(predictor, df).collect()
    joined = df.join(spark.createDataFrame([(0,), (1,)], "row long"), "row")
    assert [r.row for r in labelled(predictor, joined).where("prediction = 1").collect()] == [1]


def test_only_what_is_small_and_exact_is_generated(spark):
    names = ["x", "y"]
    df = spark.createDataFrame([], "x double, y double, features array<double>")
    small, keys = made(np.eye(2), names), ["prediction"]
    assert generated.suits(small, df, keys) and generated.suits(made(np.eye(2)), df, keys)
    assert not generated.suits(small, df, ["prediction", "nearest"])
    for other in [
        made(np.ones((21, 2)), names),
        made(np.ones((13, 2))),
        under(small, distanceMeasure="cosine"),
        under(small, featuresCols=["x"]),
        made(np.eye(2), names, scaling=Scaling(None, np.ones(2), np.eye(2))),
        *(case(name)[0] for name in ("long tails", "categories", "bisecting")),
    ]:
        assert not generated.suits(other, df, keys)


@slow
@pytest.mark.parametrize(
    "width", [generated.MAX_WIDTH, generated.MAX_TERMS // generated.MAX_CENTRES]
)
def test_the_largest_models_leave_room_in_each_method(spark, tmp_path, width):
    rows, names = blobs(60, width)[0], [f"x{j}" for j in range(width)]
    centres = rows[: min(generated.MAX_TERMS // width, generated.MAX_CENTRES)]
    scaling = Scaling(np.zeros(width), np.full(width, 2.0))
    predictor = made(centres / 2, names, scaling=scaling, handleInvalid="error")
    df = in_spark(spark, pa.table({"row": range(60), **columns(rows, names, False)}), tmp_path)
    with configured(spark, {"spark.sql.codegen.fallback": "false"}):
        found = labelled(predictor, df, KEYS).where("distance >= 0")
        stages = found._jdf.queryExecution().debug().codegenToSeq()
        sizes = [stages.apply(i)._3().maxMethodCodeSize() for i in range(stages.size())]
        assert outputs(found)[0] == squared_distances(rows, centres).argmin(axis=1).tolist()
    assert 0 < max(sizes) < 0.7 * JIT_LIMIT


@slow
def test_a_stream_is_labelled_and_other_filters_reach_the_files(spark, tmp_path):
    predictor, table = case("far from zero")
    df = in_spark(spark, table, tmp_path / "in")
    plan = labelled(predictor, df).where(F.col("row") > 7)._jdf.queryExecution().executedPlan()
    assert "GreaterThan(row,7)" in plan.toString()
    stream = labelled(
        predictor, spark.readStream.schema(df.schema).parquet(str(tmp_path / "in")), KEYS
    )
    writer = stream.writeStream.format("memory").queryName("generated").trigger(availableNow=True)
    writer.option("checkpointLocation", str(tmp_path / "state")).start().awaitTermination()
    assert outputs(spark.table("generated")) == both(predictor, table)
