"""Reading Parquet without the JVM gives what Spark gives, and is tried only where it must."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml.linalg import Vectors

from kmeans_spark import KMeans
from kmeans_spark.engine import spark_compat
from kmeans_spark.engine.mapped import parquet
from kmeans_spark.engine.mapped.staging import LOCAL_PASSES
from kmeans_spark.ml.data.training import training
from tests.support import configured

ROWS = 600
XY = {"featuresCols": ["x", "y"]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two folders of files with several row groups, gaps, and the types that writers choose."""
    random, root = np.random.default_rng(0), tmp_path_factory.mktemp("a 100% odd+name")
    for day in 1, 2:
        values = random.normal(size=(ROWS, 3))
        gaps = random.random(ROWS) < 0.05
        lists = [None if row[0] > 2 else [row[0], None if row[1] > 2 else row[1]] for row in values]
        table = {
            "x": values[:, 0].astype(np.float32),
            "y": pa.array(values[:, 1], mask=gaps),
            "a.b": random.integers(2**60, size=ROWS),
            "small": pa.array(random.integers(9, size=ROWS, dtype=np.int8), mask=gaps),
            "lists": pa.array(lists, pa.large_list(pa.float32())),
            "fixed": pa.FixedSizeListArray.from_arrays(random.integers(99, size=2 * ROWS), 2),
            "unsigned": random.integers(2**32, size=ROWS, dtype=np.uint32),
        }
        (root / f"day={day}").mkdir()
        pq.write_table(pa.table(table), root / f"day={day}" / "0.parquet", row_group_size=170)
    return str(root)


@pytest.fixture
def read_here(spark, monkeypatch):
    """Whether a frame is read without the JVM. Either way, it must give Spark's rows."""
    results, is_whole = [], parquet.Scan.is_whole
    monkeypatch.setattr(
        parquet.Scan, "is_whole", lambda *a: results.append(is_whole(*a)) or results[-1]
    )

    def seen(df, options):
        with training(df, KMeans(handleInvalid="skip", **options)) as data:
            return data.raw.count, data.raw.checksum, data.invalid, data.gaps

    def check(df, options=XY):
        results.clear()
        ours = seen(df, options)
        with monkeypatch.context() as patch:
            patch.setattr(parquet.Scan, "of", lambda *_: None)
            assert ours == seen(df, options)
        assert not list(spark_compat.driver_folder(spark.sparkContext).glob("kmeans-*"))
        return any(results)

    return check


@pytest.mark.parametrize(
    ("options", "here"),
    [
        ({"featuresCols": ["y", "a.b", "x"], "weightCol": "small"}, True),
        ({"featuresCols": ["x", "small"]}, True),
        ({"featuresCol": "lists"}, True),
        ({"featuresCol": "fixed"}, True),
        ({"featuresCols": ["x", "unsigned"]}, False),
        ({"featuresCols": ["x", "day"]}, False),
    ],
)
def test_each_type_gives_the_rows_that_spark_gives(spark, folder, read_here, options, here):
    assert read_here(spark.read.parquet(folder), options) == here


@pytest.mark.parametrize(
    ("change", "here"),
    [
        (lambda df: df.where("day = 2"), True),
        (lambda df: df.where("x > 0"), False),
        (lambda df: df.selectExpr("x as y", "y as x"), False),
        (lambda df: df.sample(0.5, 1), False),
    ],
)
def test_only_a_bare_scan_is_read_here(spark, folder, read_here, change, here):
    assert read_here(change(spark.read.parquet(folder))) == here


@pytest.mark.parametrize("local", ["true", "false"])
def test_a_file_in_several_splits_or_named_twice_has_its_rows_as_often_as_in_spark(
    spark, folder, read_here, local
):
    with configured(spark, {"spark.sql.files.maxPartitionBytes": 20_000, LOCAL_PASSES: local}):
        assert read_here(spark.read.parquet(*[f"{folder}/day=1/0.parquet"] * 2))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_vectors_as_spark_writes_them(spark, tmp_path, read_here):
    cells = [Vectors.dense(np.arange(99.0)), Vectors.sparse(99, [3], [2.0]), None] * 5
    spark.createDataFrame([(each,) for each in cells], ["features"]).write.parquet(
        path := str(tmp_path / "t")
    )
    assert read_here(spark.read.parquet(path), {})


def test_a_column_that_a_file_lacks_is_left_to_spark(spark, tmp_path, read_here):
    pq.write_table(pa.table({"x": [1.0, 2], "y": [3.0, 4]}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"x": [5.0], "Y": [6.0]}), tmp_path / "b.parquet")
    assert not read_here(spark.read.schema("x double, y double").parquet(str(tmp_path)))


@pytest.mark.parametrize("local", ["true", "false"])
def test_a_damaged_page_fails_as_it_does_in_spark(spark, tmp_path, local):
    df = spark.range(2000, numPartitions=1).selectExpr("rand(1) x", "rand(2) y")
    df.write.parquet(str(tmp_path / "t"), compression="none")
    (file,) = (tmp_path / "t").glob("*.parquet")
    df, content = spark.read.parquet(str(tmp_path / "t")), bytearray(file.read_bytes())
    content[5000] ^= 1
    file.write_bytes(content)
    with configured(spark, {LOCAL_PASSES: local}), pytest.raises(Exception, match="Checksum"):
        KMeans(**XY).fit(df)
