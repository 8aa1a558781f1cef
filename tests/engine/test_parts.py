"""The parts of the engines that need no Spark."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyspark import cloudpickle

import kmeans_spark
from kmeans_spark.engine import frames, partitioning
from kmeans_spark.engine.failures import explained, portable
from kmeans_spark.engine.mapped import blockfiles, tasks
from kmeans_spark.errors import EngineError
from kmeans_spark.pipeline.console.failures import explain
from kmeans_spark.rows import Block


@given(st.lists(st.integers(0, 300), max_size=5), st.integers(1, 200), st.integers(1, 30))
def test_values_survive_any_batching_of_their_rows(sizes, row_bytes, batch_rows):
    batches = [frames.cut(i, np.arange(size), row_bytes) for i, size in enumerate(sizes)]
    table = pa.Table.from_batches(batches or [frames.cut(0, None, 1)[:0]]).combine_chunks()
    found = list(frames.joined(table.to_batches(batch_rows)))
    assert [(tag, value.tolist()) for tag, value in found] == [
        (i, list(range(size))) for i, size in enumerate(sizes)
    ]


def test_a_file_cut_at_any_length_is_lost(tmp_path):
    path = tmp_path / "block"
    blockfiles.write(path, np.arange(20.0))
    assert blockfiles.read(path).tolist() == list(range(20))
    for size in reversed(range(path.stat().st_size)):
        os.truncate(path, size)
        with pytest.raises(blockfiles.Lost):
            blockfiles.read(path)


def test_state_is_lost_rather_than_shared_or_half_written(tmp_path):
    blockfiles.write_blocks(tmp_path / "part", [Block.of(np.zeros((2, 2)))])
    one, other = (blockfiles.read_block(tmp_path / "part" / "0") for _ in range(2))
    with one.state(0) as state:
        state["tag"] = "kept"
    with pytest.raises(KeyboardInterrupt), one.state(0) as state:
        with other.state(0) as meanwhile:
            assert (state, meanwhile) == ({"tag": "kept"}, {})
        raise KeyboardInterrupt
    with one.state(0) as state:
        assert state == {}


def test_a_repair_moves_blocks_between_scratch_disks(tmp_path, monkeypatch):
    roots = [tmp_path / "even", tmp_path / "odd"]
    for root in roots:
        root.mkdir()
    monkeypatch.setenv("SPARK_LOCAL_DIRS", ",".join(map(str, roots)))
    rename = os.rename

    def within_a_disk(source, target):
        if ("even" in str(source)) != ("even" in str(target)):
            raise OSError(18, os.strerror(18))
        rename(source, target)

    monkeypatch.setattr(os, "rename", within_a_disk)
    monkeypatch.setattr("kmeans_spark.engine.workers.spare_the_collector", lambda: None)
    old, new = tasks.Handle("0", 2, (3, 0)), tasks.Handle("1", 1, (3, 0))
    blockfiles.write_blocks(blockfiles.fit_folder("fit", new.name), [Block.of(np.ones((3, 1)))])
    count = tasks.Pass("fit", (), cloudpickle.dumps(len), int.__add__)
    task = tasks.Task(count, [(3, 0)])
    assert task(0, [old]) == [(0, ("lost", []))]
    assert tasks.Repair("fit", task)(0, [(old, new)]) == task(0, [old]) == [(0, ("done", [3]))]


@pytest.mark.parametrize(
    ("rows", "cores", "megabytes", "parts"),
    [
        ([100], 8, 1000, 8),
        ([97, 1, 1, 1], 4, 1000, 4),
        ([100], 1000, 100, 50),
        ([100], 8, 10, None),
        ([2, 1], 2, 1000, None),
        ([1] * 100, 8, 1000, None),
    ],
)
def test_only_large_lopsided_inputs_are_shuffled(rows, cores, megabytes, parts):
    assert (
        partitioning.better_parts(partitioning.parallelism(rows), cores, megabytes << 20) == parts
    )


def test_a_worker_without_the_package_names_it_and_the_remedy():
    run = "import pickle, sys; pickle.load(sys.stdin.buffer)(1)"
    bare = [sys.executable, "-I", "-S", "-c"]
    pyspark_zip = os.path.join(os.path.dirname(cloudpickle.__path__[0]), "python", "lib")
    paths = [os.path.join(pyspark_zip, name) for name in os.listdir(pyspark_zip)]
    worker = subprocess.run(
        [*bare, f"import sys; sys.path += {paths}; {run}"],
        input=cloudpickle.dumps(portable(tasks.unpack)),
        capture_output=True,
    )
    with (
        pytest.raises(EngineError, match=r"no package 'kmeans_spark'.*--py-files"),
        explained(False),
    ):
        raise RuntimeError(worker.stderr.decode())


def test_a_job_names_a_package_that_its_readers_lack():
    status, message = explain(RuntimeError("...\nModuleNotFoundError: No module named 'a.b'"))
    assert status == 1 and message.startswith("The executors' Python has no package 'a'. Install")


def test_a_worker_with_another_release_is_refused(monkeypatch):
    function = pickle.loads(cloudpickle.dumps(portable(abs)))
    monkeypatch.setattr(kmeans_spark, "__version__", "0.0.1")
    with pytest.raises(RuntimeError, match=r"executors have kmeans_spark 0\.0\.1"):
        function(-1)
