"""Faults in one long-lived application. Each must end in the undisturbed model or a clear error."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from pyspark.sql import functions as F

from kmeans_spark import KMeans
from kmeans_spark.engine.choose import stage
from kmeans_spark.engine.spark_compat import SCRATCH_FILES
from kmeans_spark.errors import EngineError
from kmeans_spark.model.decoding import Decoder
from tests.cluster.servers import wait_until
from tests.support import fit_in_memory, score

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def application(cluster):
    with cluster.application() as spark:
        yield spark


@pytest.fixture
def spark(cluster, application):
    cluster.wait_for_both(application)
    yield application
    application.conf.unset(SCRATCH_FILES)
    assert not application.sparkContext._jsc.getPersistentRDDs()


def test_an_undisturbed_run_equals_one_in_memory(spark, cluster, problem):
    places = set()
    df = problem.frame(spark)
    model = problem.estimator(lambda _: places.update(cluster.scratch())).fit(df)
    problem.check(model)
    assert (len(places), cluster.scratch()) == (2, set())
    rows, labels = zip(*model.transform(df).collect(), strict=True)
    np.testing.assert_array_equal(labels, score(problem.expected, np.array(rows)))


def test_fifty_fits_leave_scratch_caches_files_and_memory_where_they_began(spark, cluster, problem):
    df = problem.frame(spark)

    def fit(times):
        for seed in range(times):
            KMeans(k=3, seed=seed, maxIter=0, initMode="random", refine=False).fit(df)
        processes = cluster.processes("faulty_daemon") + cluster.processes("ExecutorBackend")
        maps = "".join((process / "maps").read_text() for process in processes)
        assert not cluster.scratch() and "/kmeans-" not in maps.replace("/kmeans-spark", "")
        descriptors = [f"{process}/fd" for process in [*processes, "/proc/self"]]
        return sum(map(len, map(os.listdir, descriptors))), cluster.worker_memory()

    files, memory = fit(3)
    files_after, memory_after = fit(50)
    assert files_after < files + 25  # Spark's own connections come and go; a leak would add 50.
    assert memory_after < memory + (20 << 20)  # The rows of 50 fits are 70 MB an executor.


@pytest.mark.parametrize("fault", ["kill_worker", "fail", "delete", "truncate"])
def test_a_fault_in_one_task_changes_nothing(spark, problem, faults, fault):
    estimator = problem.estimator(faults.at_iteration("read_block", fault))
    problem.check(estimator.fit(problem.frame(spark)))
    assert faults.fired()


def test_two_fits_at_once_do_not_disturb_each_other(spark, problem):
    df, together = problem.frame(spark), threading.Barrier(2, timeout=180)
    first_done = threading.Event()

    def pause(record):
        if record["iteration"] == 1:
            together.wait()
        if record["iteration"] == 3:  # The other fit cleans up while this one has passes to run.
            assert first_done.wait(180)

    other = KMeans(k=4, maxIter=2, initMode="random", refine=False)
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(problem.estimator(pause).fit, df)
        model = other.copy().watch(lambda r: r["iteration"] == 1 and together.wait()).fit(df)
        first_done.set()
        problem.check(second.result())
    expected = fit_in_memory(other, problem.rows).clusterCenters()
    np.testing.assert_allclose(model.clusterCenters(), expected, rtol=0, atol=1e-9)


def test_cancelling_the_job_group_stops_the_fit_and_releases_it(spark, cluster, problem, faults):
    context = spark.sparkContext

    def fit():
        context.setJobGroup("doomed", "a fit")
        try:
            problem.estimator(faults.at_iteration("read_block", "hang")).fit(problem.frame(spark))
        finally:
            assert context.getLocalProperty("spark.jobGroup.id") == "doomed"

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(fit)
        wait_until(faults.fired)
        if spark.version >= "4":
            context._jsc.sc().cancelJobGroupAndFutureJobs("doomed")
        else:
            context.cancelJobGroup("doomed")
        with pytest.raises(Exception, match=r"cancelled.*job group doomed"):
            running.result()
    assert not cluster.scratch()


def test_a_full_scratch_disk_is_a_clear_error(spark, problem, faults):
    (faults.folder / "full").touch()
    with pytest.raises(EngineError, match=r"scratch disk is full.*spark\.local\.dir"):
        problem.estimator().fit(problem.frame(spark))


def test_a_disk_that_fills_after_staging_costs_only_time(spark, problem, faults):
    estimator = problem.estimator(lambda _: (faults.folder / "full").touch())
    problem.check(estimator.fit(problem.frame(spark)))


def test_a_source_that_gives_other_rows_is_a_clear_error(spark, problem, faults):
    noise = F.expr("array(cast(reflect('java.lang.Math', 'random') as double))")
    df = problem.frame(spark).select(F.concat("features", noise).alias("features"))
    with pytest.raises(EngineError, match="gave different rows"):
        problem.estimator(faults.at_iteration("read_block", "delete")).fit(df)


def test_a_table_overwritten_meanwhile_is_a_clear_error(spark, problem, faults, tmp_path):
    table = str(shutil.copytree(problem.path, tmp_path / "table"))

    def overwrite(record):
        if record["iteration"] == 1:
            problem.frame(spark).limit(100).write.mode("overwrite").parquet(table)
            faults.arm("read_block", "delete")

    with pytest.raises(EngineError, match="gave different rows"):
        problem.estimator(overwrite).fit(spark.read.parquet(table))


def test_empty_and_skewed_partitions_change_nothing(spark, problem):
    skewed = problem.frame(spark).repartition(9, F.col("features")[0] > 3)
    problem.check(problem.estimator().fit(skewed))


@pytest.mark.parametrize("files", [True, False])
@pytest.mark.parametrize("shape", ["one partition", "skewed"])
def test_a_lopsided_input_is_spread_over_both_executors(spark, shape, files):
    def share(block, _):
        return [(os.environ["SPARK_LOCAL_DIRS"], len(block), block.rows[:, 0].sum())]

    spark.conf.set(SCRATCH_FILES, str(files))
    ids = spark.range(24_000, numPartitions=1)
    if shape == "skewed":
        ids = spark.range(47_000, numPartitions=2).where("id < 24000")
    df = ids.select(F.array_repeat(F.col("id").cast("double"), 200).alias("features"))
    with closing(stage(df, Decoder())[0]) as rows:
        places, counts, sums = zip(*rows.aggregate(share, None), strict=True)
    assert (len(set(places)), sum(sums)) == (2, sum(range(24_000))) and min(counts) > 11_000


@pytest.mark.parametrize("phase", ["staging", "seeding", "iterating", "re-sending"])
def test_a_killed_executor_changes_nothing(spark, cluster, problem, faults, phase):
    progress, before = None, set(cluster.processes("ExecutorBackend"))
    if phase == "staging":
        faults.arm("write", "kill_executor")
    elif phase == "seeding":
        faults.arm("read_block", "kill_executor")
    else:
        spark.conf.set(SCRATCH_FILES, str(phase == "iterating"))
        progress = faults.at_iteration("from_parts", "kill_executor")
    # After a shuffle, a partition that is staged again has its rows in another order.
    problem.check(problem.estimator(progress).fit(problem.frame(spark).repartition(4)))
    assert faults.fired() and len(before - set(cluster.processes("ExecutorBackend"))) == 1
