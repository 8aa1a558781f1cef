"""The manual's promises about results, models and streams, on HDFS and on S3."""

import itertools
import json
from functools import partial

import numpy as np
import pytest

from kmeans_spark import KMeans, KMeansModel
from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.pipeline.input.files import arrivals
from kmeans_spark.pipeline.output import lock, writing
from kmeans_spark.pipeline.output.folder import OutputFolder
from kmeans_spark.pipeline.output.handover import InPlace
from kmeans_spark.replacing import files_in
from tests.pipeline.output.test_folder import Fault, break_at
from tests.support import fit_in_memory

pytestmark = pytest.mark.hadoop


def put(place, table):
    place.write_bytes(table.to_csv(index=False).encode())
    return place


def contents(root):
    names = [each.name for each in root.children() if each.name[0] != "."]
    return {file: (root / file).read_bytes() for name in names for file in files_in(root, name)}


def result(version):
    return dict.fromkeys([f"assignments/part-{version}", "summary.json"], version.encode())


def publish(spark, root, version):
    """As a command does on that store, but with one small file for Spark's job."""
    folder, (part, summary) = OutputFolder(spark, str(root)), result(version)
    with folder.held():
        if root.renames_by_copying():
            files = folder.in_place(InPlace.note_on(root, "assignments"))
            write = (root / part).write_bytes
            folder.hand_over(files, lambda: files.commit(lambda _: write(version.encode()), len))
        else:
            (folder.stage / part).write_bytes(version.encode())
        (folder.stage / summary).write_bytes(version.encode())
        folder.publish(["assignments", summary], True)


def test_a_kill_at_each_step_of_publishing_leaves_one_whole_result(spark, store, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 6000)  # No renewal counts as a step.
    publish(spark, store, current := "first")
    survivors = []
    for step in itertools.count(1):
        with pytest.MonkeyPatch.context() as patch:
            break_at(patch, step, lasting=True)
            try:
                publish(spark, store, str(step))
                break
            except Fault:
                pass
        either = result(current), result(str(step))
        assert not (store / "summary.json").exists() or contents(store) in either
        for lease in (store / ".kmeans-spark/lease-*").glob():  # as if it had run out
            lease.delete()
        with OutputFolder(spark, str(store)).held():
            survivors.append(either.index(contents(store)))
        current = str(step) if survivors[-1] else current
    assert contents(store) == result(str(step))
    assert survivors == sorted(survivors) and survivors.count(0) > 6 and survivors.count(1) > 1


def test_a_live_run_keeps_the_folder_and_a_dead_ones_lease_runs_out(spark, store, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 12.0)  # renewed each second, S3's finest time
    first = OutputFolder(spark, str(store))
    with pytest.raises(lock.Busy), first.held():
        with pytest.raises(lock.Busy):
            publish(spark, store, "second")
        first._lock._released.set()  # as if killed
        first._lock._renewal.join()
        monkeypatch.setattr(lock, "LEASE_SECONDS", 0.5)
        publish(spark, store, "third")
    assert contents(store) == result("third")


def test_train_overwrite_and_predict(spark, store, command, table, check_means, monkeypatch):
    rows, out, renamed = put(store / "rows.csv", table), store / "out", []
    rename = Location.rename
    monkeypatch.setattr(Location, "rename", lambda a, b: renamed.append(a.name) or rename(a, b))
    assert command("train", input=rows, k=2, output=out, output_format="csv").summary["k"] == 2
    assert spark.read.csv(str(out / "assignments"), header=True).count() == len(table)
    assert command("train", input=rows, k=4, output=out).status == 2
    check_means(command("train", "--overwrite", input=rows, k=4, output=out).summary["centers"])
    found = spark.read.parquet(str(out / "assignments")).toPandas()
    assert len(found) == len(table) and len(found.groupby(["group", "prediction"])) == 4
    assert ("assignments" in renamed) == (not store.renames_by_copying())
    assert set(contents(out)) <= set(json.loads((out / ".kmeans-spark-files.json").read_bytes()))
    labelled = command("predict", model=out, input=rows, output=store / "labels")
    assert sorted(labelled.summary["sizes"]) == sorted(table.group.value_counts())

    (out / "assignments/part-of-mine").write_bytes(b"mine")
    assert "did not write" in command("train", "--overwrite", input=rows, k=4, output=out).err


def test_on_s3_a_file_is_copied_by_its_task_and_not_again_by_the_driver(spark, s3):
    copies = partial(s3._fs.getStorageStatistics().getLong, "files_copied")
    before, options = copies(), writing._committer(OutputFolder(spark, str(s3)))
    writing._write(spark.range(2, numPartitions=2), "parquet", options, str(s3))
    assert copies() - before == len((s3 / "part-*").glob()) == 2


@pytest.mark.parametrize("fault", ["a lost part", "an interrupt"])
def test_on_s3_a_failed_commit_leaves_the_previous_result(spark, s3, command, table, fault):
    publish(spark, out := s3 / "out", "old")
    fit_in_memory(KMeans(featuresCols=["a"]), [[0], [9]]).save(str(s3 / "model"))
    write = writing._write

    def failing(frame, format, options, path):
        write(frame, format, options, path)
        if path == str(out / "assignments"):
            if fault == "an interrupt":
                raise KeyboardInterrupt
            frame.limit(1).write.parquet(path, "append")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writing, "_write", failing)
        options = {"model": s3 / "model", "input": put(s3 / "rows.csv", table), "output": out}
        done = command("predict", "--overwrite", **options)
    assert done.status == 1 and ("401 were written" in done.err or fault == "an interrupt")
    assert contents(out) == result("old")


def test_a_model_is_saved_replaced_and_loaded(store):
    path = str(store / "model")
    old, new = (fit_in_memory(KMeans(k=k), np.eye(3)) for k in (2, 3))
    old.save(path)
    with pytest.raises(InputError, match="already exists"):
        new.save(path)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Fault):
        rename = Location.rename

        def dying(source, target):
            rename(source, target)
            if source.name == "data":
                break_at(patch, 0, lasting=True)

        patch.setattr(Location, "rename", dying)
        new.write().overwrite().save(path)
    np.testing.assert_array_equal(KMeansModel.load(path).clusterCenters(), old.clusterCenters())
    new.write().overwrite().save(path)
    np.testing.assert_array_equal(KMeansModel.load(path).clusterCenters(), new.clusterCenters())


def test_a_stream_goes_on_where_it_stopped(store, command, table, check_means, monkeypatch):
    monkeypatch.setattr(arrivals, "_QUIET_SECONDS", 0.1)
    options = {"input": store / "in", "output": store / "out", "k": 4, "scaling": "none"}
    for name, rows, total in (("a", table[:250], 250), ("b", table[250:], 400)):
        put(store / f"in/{name}.csv", rows)
        summary = command("stream", "--once", **options).summary
        assert summary["rows_used"] == total
    check_means(summary["centers"])


def test_a_stream_leaves_a_file_that_hdfs_has_open_for_later(hdfs, monkeypatch):
    monkeypatch.setattr(arrivals, "_QUIET_SECONDS", 0.1)
    monkeypatch.setattr(arrivals, "_EMPTY_SECONDS", 0.3)
    file, unread = hdfs / "a.csv", arrivals.Progress(unread=["a.csv"])
    file.write_bytes(b"x\n1\n")
    writer = file._fs.append(file._path)
    writer.write(bytearray(b"2\n"))
    writer.hflush()
    assert arrivals._once_quiet([file]) == arrivals.returned(hdfs, unread) == []
    writer.close()
    assert [each.size() for each in arrivals._once_quiet(arrivals.returned(hdfs, unread))] == [6]


def test_an_output_that_the_store_refuses_is_bad_input(spark, hdfs, command):
    (hdfs / "file").write_bytes(b"")
    for output in (hdfs / "file/out", "s3a://no-such-bucket/out"):
        done = command("train", input=hdfs / "unread.csv", output=output)
        assert (done.status, "cannot write to" in done.err) == (2, True), done.err
