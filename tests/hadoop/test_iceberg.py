"""The tests of tables on Iceberg, in the environment with Spark 3.5: it has no runtime for 4.3."""

import pytest

from kmeans_spark.filesystem import Location
from tests.cluster.servers import application
from tests.hadoop.test_tables import *  # noqa: F403

pytestmark = pytest.mark.iceberg


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from tests.hadoop.servers import QUICK_JVM, jars

    launch = {
        "spark.driver.extraClassPath": jars("iceberg-*")[0],
        "spark.driver.extraJavaOptions": f"{QUICK_JVM} -XX:ReservedCodeCacheSize=256m",
    }
    settings = {
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": tmp_path_factory.mktemp("iceberg"),
        "spark.sql.warehouse.dir": tmp_path_factory.mktemp("warehouse"),
        "spark.sql.shuffle.partitions": 1,
    }
    with application("local[2]", settings, launch) as spark:
        yield spark


@pytest.fixture
def format():
    return "iceberg"


@pytest.fixture
def hdfs(spark, tmp_path):
    return Location(spark, str(tmp_path / "out"))
