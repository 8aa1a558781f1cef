"""Both Spark engines in local mode. Faults that need several executors are in tests/cluster."""

import os
import stat
import sys
import time
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from pyspark import cloudpickle
from pyspark.sql import functions as F

from kmeans_spark import KMeans
from kmeans_spark.engine import partitioning
from kmeans_spark.engine.choose import stage
from kmeans_spark.errors import EngineError, InputError
from kmeans_spark.memory import MemoryRows
from kmeans_spark.model.decoding import Decoder
from tests.conformance import ENGINES
from tests.support import blobs, configured, fit_in_memory, frame

cloudpickle.register_pickle_by_value(sys.modules[__name__])


@pytest.fixture(autouse=True)
def by_jobs(spark):
    """As on a cluster, unless a test asks for another engine."""
    with configured(spark, ENGINES["files"]):
        yield


@pytest.fixture(params=["files", "re-sending"])
def engine(request, spark):
    with configured(spark, ENGINES[request.param]):
        yield request.param


@pytest.fixture
def locally(spark):
    with configured(spark, ENGINES["local"]):
        yield


@pytest.fixture
def scratch(spark):
    """Lists what fits have in the scratch space."""
    root = Path(spark.sparkContext.getConf().get("spark.local.dir"))
    return lambda pattern="": sorted(root.glob(f"*/kmeans-*{pattern}"))


@pytest.fixture
def nothing_is_left(spark, scratch):
    context = spark.sparkContext

    def held():
        return set(context._jsc.getPersistentRDDs()), set(os.listdir(context._temp_dir))

    before = held()
    yield
    assert not scratch()
    assert all(now <= earlier for now, earlier in zip(held(), before, strict=True))


pytestmark = pytest.mark.usefixtures("nothing_is_left")


def numbered(spark, count, partitions=2, width=2):
    """Row i is i, repeated."""
    features = F.array_repeat(F.col("id").cast("double"), width)
    return spark.range(count, numPartitions=partitions).select(features.alias("features"))


@contextmanager
def staged(df):
    with closing(stage(df, Decoder())[0]) as rows:
        yield rows


def firsts(rows):
    return rows.aggregate(lambda block, _: block.rows[:, 0].tolist(), None)


def fickle(df):
    """The rows in an order that is new every time that they are read."""
    return df.sortWithinPartitions(F.expr("reflect('java.lang.Math', 'random')"))


def test_a_fit_equals_one_in_memory(spark, engine):
    rows, _ = blobs(3000, 5, 8, spread=2.0)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(rows))
    estimator = KMeans(k=6, scaling="standard", weightCol="w", maxIter=3, initSteps=2, refine=False)
    model = estimator.fit(frame(spark, rows, 3, w=weights))
    expected = fit_in_memory(estimator, rows, weights)
    np.testing.assert_allclose(model.clusterCenters(), expected.clusterCenters(), atol=1e-9)
    assert model.summary.clusterSizes == expected.summary.clusterSizes


def test_empty_partitions_add_nothing(spark, engine):
    with staged(numbered(spark, 100).where("features[0] >= 90")) as rows:
        assert firsts(rows) == list(range(90, 100))
    with pytest.raises(InputError, match="no rows"):
        KMeans().fit(numbered(spark, 100).where("false"))


@pytest.mark.parametrize(
    ("kept", "limit", "fetched"),
    [("true", 2400, True), ("true", 2399, False), ("features[0] > 40", 2000, False)],
)
def test_only_small_partitions_come_with_the_job_that_reads_them(spark, kept, limit, fetched):
    df = numbered(spark, 100).where(kept)  # 24 bytes a row, with its key
    with closing(stage(df, Decoder(), limit)[0]) as rows:
        assert (type(rows) is MemoryRows) == fetched
        assert firsts(rows) == [row.features[0] for row in df.collect()]


def test_lost_files_are_staged_again_and_only_once(spark, scratch):
    with staged(fickle(numbered(spark, 1000))) as rows:
        doubled = rows.derive(lambda matrix, factor: matrix * factor, 2)
        assert sorted(firsts(doubled)) == list(range(0, 2000, 2))
        for pattern, spoil in [
            ("/*/0-*/0", Path.unlink),
            ("/*/0", lambda path: os.truncate(path, path.stat().st_size // 2)),
            ("/*/manifest", lambda path: os.truncate(path, 0)),
        ]:
            spoil(scratch(pattern)[0])
            assert sorted(firsts(rows)) == list(range(1000))
            assert sorted(firsts(doubled)) == list(range(0, 2000, 2))
            assert len(scratch("/*")) == 2
        assert firsts(rows) == firsts(rows)


@pytest.mark.usefixtures("locally")
def test_in_local_mode_a_pass_is_no_job_and_outlives_its_files(spark, scratch):
    tracker = spark.sparkContext.statusTracker()
    with staged(numbered(spark, 20_000, 1, 450)) as rows:
        jobs, doubled = set(tracker.getJobIdsForGroup()), rows.derive(np.multiply, 2)
        scratch("/*/1")[0].unlink()
        assert firsts(rows) == list(range(20_000))
        assert (firsts(doubled), doubled.info.high[0]) == (list(range(0, 40_000, 2)), 39_998)
        assert not any(rows.aggregate(lambda block, _: [block.rows.flags.owndata], None))
        assert set(tracker.getJobIdsForGroup()) <= jobs


def test_a_source_that_changes_is_refused_when_it_must_be_read_again(spark, engine, scratch):
    noise = F.expr("array(cast(reflect('java.lang.Math', 'random') as double))")
    with staged(spark.range(100, numPartitions=2).select(noise.alias("features"))) as rows:
        assert firsts(rows) == firsts(rows)
        if engine == "files":
            scratch("/*/0")[0].unlink()
        else:
            rows._blocks.unpersist(blocking=True)
        with pytest.raises(EngineError, match="gave different rows"):
            firsts(rows)


def test_a_table_overwritten_meanwhile_is_refused(spark, scratch, tmp_path):
    numbered(spark, 100).write.parquet(str(tmp_path / "table"))
    with staged(spark.read.parquet(str(tmp_path / "table"))) as rows:
        numbered(spark, 200).write.mode("overwrite").parquet(str(tmp_path / "table"))
        assert sorted(firsts(rows)) == list(range(100))
        scratch("/*/0")[0].unlink()
        with pytest.raises(EngineError, match="gave different rows"):
            firsts(rows)


def test_merging_on_executors_keeps_the_order_and_sends_the_driver_few_results(
    spark, engine, scratch, monkeypatch
):
    monkeypatch.setattr(partitioning, "cores", lambda _: 7)
    monkeypatch.setattr(partitioning, "FAN_IN", 4)
    driver, merged_here = os.getpid(), []

    def merge(left, right):
        if os.getpid() == driver:
            merged_here.append(right)
        return left + right

    def run(result_bytes):
        merged_here.clear()
        return rows.aggregate(lambda b, _: b.rows[:, 0].tolist(), None, merge, result_bytes)

    with staged(numbered(spark, 70, 7)) as rows:
        assert (run(0), len(merged_here)) == (list(range(70)), 6)
        assert (run(1 << 30), len(merged_here)) == (list(range(70)), 1)
        if engine == "files":
            for path in scratch("/*/0")[:2]:
                path.unlink()
            assert run(1 << 30) == list(range(70))


@pytest.mark.parametrize("count", [3, 17, 1000, 100_000])
@pytest.mark.parametrize("size", [1, 1 << 20, 1 << 28])
def test_the_driver_gets_two_results_or_a_bounded_number_of_bytes(count, size):
    tasks, width = [(count, 1), *partitioning.merge_levels(count, size)][-1]
    assert tasks <= 2 or tasks * size <= partitioning.DRIVER_BYTES
    assert (tasks - 1) * width < count <= tasks * width


def test_large_arguments_and_results_arrive_whole(spark, engine):
    table = np.arange(300_000.0)
    with staged(numbered(spark, 10)) as rows:
        total = rows.aggregate(lambda block, table: table * len(block), table)
    np.testing.assert_array_equal(total, table * 10)


def test_scratch_files_are_private(spark, scratch):
    with staged(numbered(spark, 10)) as rows:
        firsts(rows.derive(lambda matrix, _: matrix, None))
        (folder,) = scratch()
        modes = {stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.rglob("*")]}
    assert modes == {0o700, 0o600}


@pytest.mark.parametrize("engine", ["local", "files", "re-sending"], indirect=True)
@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_a_fit_that_is_stopped_releases_everything(spark, engine, error):
    def stop(_):
        raise error

    estimator = KMeans(k=3, scaling="standard", initMode="random", refine=False).watch(stop)
    with pytest.raises(error):
        estimator.fit(numbered(spark, 100))


def test_a_failed_pass_releases_its_broadcast(spark):
    def refuse(*_):
        raise InputError("Not these rows.")

    with staged(numbered(spark, 10)) as rows, pytest.raises(InputError, match=r"^Not these rows.$"):
        rows.aggregate(refuse, np.zeros(300_000))


def test_a_full_disk_names_the_setting_and_leaves_nothing(spark, tmp_path):
    def fill_the_disk(rows):
        (tmp_path / uuid.uuid4().hex).touch()
        if rows[0, 0] == 0:
            deadline = time.monotonic() + 120
            while len(os.listdir(tmp_path)) < 2 and time.monotonic() < deadline:
                time.sleep(0.01)  # Until the other task has begun, so that it has files to lose.
            raise OSError(28, os.strerror(28))

    with pytest.raises(EngineError, match=r"scratch disk is full.*spark\.local\.dir"):
        stage(numbered(spark, 10), Decoder(outside=fill_the_disk))


def test_a_later_fit_removes_what_an_ended_one_left_but_not_a_running_one(spark, scratch):
    with staged(numbered(spark, 10)):
        (ended,) = scratch()
    ended.mkdir()
    with staged(numbered(spark, 10)):
        (running,) = scratch()
        with staged(numbered(spark, 10)):
            assert len(scratch()) == 2
        assert scratch() == [running] != [ended]
