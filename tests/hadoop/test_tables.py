"""Hive and Delta tables on HDFS, as input and as output. test_iceberg.py runs these too."""

import pytest
from pyspark.sql import functions as F

from kmeans_spark.filesystem import Location
from kmeans_spark.pipeline.commands import train
from kmeans_spark.pipeline.output.catalogue import Relocation, Replacement, details
from kmeans_spark.pipeline.output.folder import OutputFolder
from tests.pipeline.output.test_folder import Fault, contents, kill_at_commit, publish, result
from tests.support import configured

pytestmark = pytest.mark.hadoop
CATALOGUES = {"hive": "spark_catalog", "delta": "spark_catalog", "iceberg": "ice"}


@pytest.fixture(params=["hive", "delta"])
def format(request, spark):
    default = "delta" if request.param == "delta" else "parquet"
    with configured(spark, {"spark.sql.sources.default": default}):
        yield request.param


@pytest.fixture
def database(spark, format):
    spark.sql(f"create database if not exists {CATALOGUES[format]}.in_{format}")
    return f"{CATALOGUES[format]}.in_{format}"


def test_a_table_is_read_and_another_is_replaced_in_place(
    spark, format, database, command, table, check_means, hdfs
):
    source, target = f"{database}.rows", f"{database}.segments"
    rows = spark.createDataFrame(table).coalesce(1)
    if format == "hive":
        rows.write.saveAsTable(source, "hive")
    else:  # The deleted rows stay among the files.
        rows.union(rows.limit(5).withColumn("group", F.lit("deleted"))).writeTo(source).using(
            format
        ).create()
        spark.sql(f"delete from {source} where group = 'deleted'")
    options = {"output": hdfs, "output_table": target}
    check_means(command("train", table=source, k=4, **options).summary["centers"])
    spark.sql(f"alter table {target} set tblproperties (reader = 'sales')")

    # By its path this time, and with other columns.
    origin = (
        {"table": source} if format == "hive" else {"input": details(spark, source)["Location"]}
    )
    again = command("train", "--overwrite", k=2, distance_col="how far", **origin, **options)
    found = spark.table(target).toPandas()
    assert again.summary["rows"] == len(found) == len(table)
    assert found.prediction.nunique() == 2 and "how far" in found and "distance" not in found
    assert spark.sql(f"show tblproperties {target} ('reader')").first().value == "sales"
    assert {each.tableName for each in spark.sql(f"show tables in {database}").collect()} == {
        "rows",
        "segments",
    }
    if format != "hive":
        history = f"select snapshot_id from {target}.snapshots order by committed_at"
        first = spark.sql(history).first()[0] if format == "iceberg" else 0
        earlier = spark.sql(f"select distinct prediction from {target} version as of {first}")
        assert earlier.count() == 4
    assert "is an input" in command("train", "--overwrite", table=target, **options).err


def test_a_kill_leaves_the_table_and_the_files_both_old_or_both_new(
    spark, format, database, tmp_path
):
    table = f"{database}.killed"
    kind = Relocation if format == "hive" else Replacement
    publish(spark, tmp_path, "old", table=table)
    for after, survivor in ((False, "old"), (True, "new")):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Fault):
            kill_at_commit(patch, kind, after)
            publish(spark, tmp_path, "new", table=table)
        OutputFolder(spark, str(tmp_path)).mend()
        assert contents(tmp_path) == result(survivor)
        assert spark.table(table).first().asDict() == {survivor: survivor}
    spark.sql(f"drop table {table}")


def test_a_table_that_cannot_be_written_is_found_before_the_fit(
    spark, format, database, command, hdfs, monkeypatch
):
    monkeypatch.setattr(train, "_fit", lambda *_: pytest.fail("too late"))
    spark.sql("select 1.0 x, interval 1 day span").createOrReplaceTempView("odd")
    if format == "hive":
        home = spark.catalog.getDatabase(database).locationUri
        (Location(spark, home) / "taken/theirs").write_bytes(b"theirs")
    done = command("train", table="odd", output=hdfs, output_table=f"{database}.taken")
    assert done.status == 2 and f"--output-table {database}.taken" in done.err, done.err
    assert not spark.sql(f"show tables in {database} like 'taken*'").count()
