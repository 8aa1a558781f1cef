"""The properties that a command gives a local session."""

import math
import os
import subprocess
import sys

import pytest

from kmeans_spark.pipeline.session import tuning

WORKERS = """
import os, sys
from kmeans_spark.pipeline.session.start import session
from kmeans_spark.pipeline.config.settings import SessionSettings

def seen(_):
    return f"{os.getppid()} {'kmeans_spark.ml.estimators.kmeans' in sys.modules}"

with session(SessionSettings(), False, 0) as spark:
    spark.udf.register("seen", seen)
    print(spark.sparkContext.parallelize([0], 1).map(seen).collect()[0])
    print(spark.sql("select seen(0)").first()[0])
"""


def test_an_input_has_a_size_only_if_all_of_it_is_in_sight(tmp_path):
    (tmp_path / "a.csv").write_bytes(bytes(1 << 20))
    assert tuning.input_bytes(str(tmp_path)) == tuning.input_bytes(f"{tmp_path}/a.csv") == 1 << 20
    (tmp_path / "day=1").mkdir()
    (tmp_path / "day=1" / "b.csv").write_bytes(bytes(1 << 21))
    for path in (tmp_path, tmp_path / "*.csv", "hdfs:///a.csv"):
        assert tuning.input_bytes(str(path)) == math.inf


def test_code_is_generated_from_two_megabytes(tmp_path):
    for size, interpreted in (1 << 20, True), (1 << 21, False):
        (tmp_path / "a.csv").write_bytes(bytes(size))
        properties = tuning.for_queries(tuning.input_bytes(str(tmp_path)), [])
        assert ("spark.sql.codegen.wholeStage" in properties) == interpreted


def test_the_users_properties_are_left_alone():
    given = ["spark.sql.shuffle.partitions", "spark.executorEnv.PYTHONPATH"]
    assert tuning.for_queries(0, given).keys().isdisjoint([*given, tuning.DAEMON_KEY])


def test_workers_in_another_python_start_as_spark_starts_them(monkeypatch, tmp_path):
    (tmp_path / "python").symlink_to(sys.executable)  # as in another virtual environment
    monkeypatch.setenv("PYSPARK_PYTHON", str(tmp_path / "python"))
    assert tuning.DAEMON_KEY not in tuning.for_queries(0, [])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux preloads")
def test_all_workers_come_from_one_daemon_that_has_done_their_imports(tmp_path):
    environment = {key: os.environ[key] for key in os.environ.keys() - {"PYSPARK_PYTHON"}}
    command = [sys.executable, "-c", WORKERS]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    of_rdds, of_sql = done.stdout.splitlines()
    assert of_rdds == of_sql and of_sql.endswith("True")
