"""One set of servers for the whole tier. Run it in a process of its own: make test-hadoop."""

import json
import uuid
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from kmeans_spark.filesystem import Location
from kmeans_spark.pipeline.cli import main
from tests.cluster.servers import application
from tests.support import blobs


@pytest.fixture(scope="session")
def servers():
    from tests.hadoop import servers  # The other tiers lack psutil.

    with servers.only_loopback():
        yield servers


@pytest.fixture(scope="session")
def site(servers, tmp_path_factory):
    defaults = {
        "spark.driver.defaultJavaOptions": servers.QUICK_JVM,
        "spark.executor.defaultJavaOptions": servers.QUICK_JVM,
        "spark.yarn.am.extraJavaOptions": servers.QUICK_JVM,
        "spark.yarn.scheduler.heartbeat.interval-ms": "500ms",
        "spark.sql.shuffle.partitions": 2,
        "spark.kmeans.driverBytes": 0,
        "spark.site.own": "kept",
    }
    with servers.hadoop(tmp_path_factory.mktemp("hadoop"), defaults) as site:
        yield site


@pytest.fixture(scope="session")
def spark(servers, site, tmp_path_factory):
    """A local session that has HDFS, S3, a Hive metastore and Delta."""
    folder = tmp_path_factory.mktemp("session")
    (folder / "s3").mkdir()
    jars = set(servers.jars("*")) - set(servers.jars("hadoop-client-*", "bc*", "iceberg-*"))
    launch = {
        "spark.driver.extraClassPath": ":".join(sorted(jars)),
        "spark.driver.extraJavaOptions": f"{servers.QUICK_JVM} -XX:ReservedCodeCacheSize=256m"
        f" -Dderby.stream.error.file={folder}/derby.log",
        "spark.driver.memory": "2g",
    }
    settings = {
        "spark.hadoop.dfs.replication": 1,
        "spark.hadoop.dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 20,
        "spark.hadoop.dfs.client.block.write.locateFollowingBlock.retries": 12,
        "spark.hadoop.javax.jdo.option.ConnectionURL": "jdbc:derby:memory:hive;create=true",
        "spark.hadoop.hive.exec.scratchdir": folder / "hive",
        "spark.sql.catalogImplementation": "hive",
        "spark.sql.warehouse.dir": f"{site.hdfs}/warehouse",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": 1,
        "spark.sql.shuffle.partitions": 1,
        "spark.sql.codegen.wholeStage": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.python.unix.domain.socket.enabled": "true",
    }
    with servers.s3(folder / "s3") as s3, application("local[2]", settings | s3, launch) as spark:
        yield spark


@pytest.fixture
def hdfs(spark, site):
    return Location(spark, f"{site.hdfs}/{uuid.uuid4().hex}")


@pytest.fixture
def s3(spark, servers):
    return Location(spark, f"s3a://{servers.BUCKET}/{uuid.uuid4().hex}")


@pytest.fixture(params=["hdfs", "s3"])
def store(request):
    """A new folder on each."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def table():
    """Four groups far apart. `group` is the truth, and no feature."""
    rows, groups = blobs(400, 3, 4, spread=50.0)
    return pd.DataFrame(rows.round(6), columns=list("abc")).assign(group=[f"g{g}" for g in groups])


@dataclass
class Outcome:
    status: int
    err: str
    folder: Location

    @property
    def summary(self):
        assert self.status == 0, self.err
        return json.loads((self.folder / "summary.json").read_bytes())


@pytest.fixture
def command(spark, capsys):
    """Run a command in the shared session. Keywords become flags."""

    def run(name, *arguments, **options):
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        quick = {"train": ["--no-report", "--scaling=none"], "predict": ["--no-report"]}
        status = main([name, "--verbose", *quick.get(name, []), *arguments, *flags])
        return Outcome(status, capsys.readouterr().err, options["output"])

    return run


@pytest.fixture(scope="session")
def check_means(table):
    def check(centres):
        means = table.groupby("group").mean().to_numpy().tolist()
        np.testing.assert_allclose(sorted(centres), sorted(means), rtol=0, atol=1e-9)

    return check
