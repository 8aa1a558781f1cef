import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest

from kmeans_spark import KMeans
from kmeans_spark.filesystem import Location
from kmeans_spark.ml import stream_folder
from kmeans_spark.ml.registry import load_model
from kmeans_spark.model import saved
from kmeans_spark.pipeline.columns.labelling import ModelInput
from kmeans_spark.pipeline.commands import stream as stream_command
from kmeans_spark.pipeline.input.files import arrivals


@pytest.fixture
def arrive(save):
    """Put a file in the folder `in`, dated long ago and after the one before."""
    dates = iter(range(10**9, 2 * 10**9, 10**7))

    def put(name, text, date=None):
        path = save(text, f"in/{name}")
        os.utime(path, (date or next(dates),) * 2)
        return path

    return put


@pytest.fixture
def compacted_log(spark):
    """Spark's log of files is merged often enough for a test to meet it."""
    spark.conf.set("spark.sql.streaming.fileSource.log.compactInterval", 2)
    yield
    spark.conf.unset("spark.sql.streaming.fileSource.log.compactInterval")


@pytest.mark.usefixtures("on_the_driver", "compacted_log")
def test_files_are_learnt_once_as_people_save_them(command, arrive, tmp_path):
    def stream(**options):
        return command("stream", "--once", input=tmp_path / "in", files_per_batch=1, **options)

    arrive("0 header.csv", "id,x,y\n")
    arrive("a [1] 50%.csv", "id,x,y\n01,0,0\n02,0,2\n03,10,10\n")
    arrive("half.csv.part", "id,x,y\n04,999,9")
    assert stream(k=2).summary["centers"] == [[0, 1], [10, 10]]

    # Older than all that were seen, in another dialect and order, and with a hole.
    arrive("day=2/b.csv", "\ufeffY;X;note\r\n10,5;12,5;a\r\n;3;b\r\n", date=10**8)
    broken = arrive("c.csv", "id,x\n05,1\n")
    assert "needs the column y" in stream().refusal
    assert load_model(str(tmp_path / "out/model")).numRows == 4
    broken.write_text("id,x,y\n05,0,4\n")
    os.utime(broken, (10**9, 10**9))
    summary = stream().summary
    assert summary["centers"] == [[0, 2], [11.25, 10.25]]
    assert (summary["weights"], summary["rows_used"], summary["batches"]) == ([3, 2], 5, 3)

    labelled = command("predict", model=tmp_path / "out", input=broken, output=tmp_path / "labels")
    assert labelled.assignments[["prediction", "distance"]].values.tolist() == [[0, 2]]
    assert "other features" in stream(features="x").refusal
    assert "cannot become" in stream(scaling="standard").refusal
    assert "another input" in command("stream", "--once", input=tmp_path / "in/day=2").refusal


@pytest.mark.usefixtures("on_the_driver")
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"x": 1}\n{"x": 2}\n{"x": 3\n{"x": 4}\n{"x": 5\n{"x": 6}\n'),
        ("a.csv", "x,w\n1,1\n2,\n3,-1\n4,0\n5,1\n6,1\n7,1\n"),
    ],
)
def test_broken_lines_and_bad_weights_count_as_unusable(command, arrive, name, text):
    options = {"weight_col": "w"} if name == "a.csv" else {}
    done = command("stream", "--once", input=arrive(name, text).parent, max_invalid=0.3, **options)
    assert "2 of 6 rows" in done.refusal


@pytest.mark.usefixtures("on_the_driver")
def test_an_interruption_just_after_a_save_leaves_that_models_summary(command, arrive, monkeypatch):
    saved, interrupted = threading.Event(), threading.Event()

    def after_saving(*_):
        saved.set()
        interrupted.wait(60)
        raise InterruptedError  # as stopping the query does to its batch

    def sleep(seconds):
        if saved.wait(seconds):
            interrupted.set()
            raise KeyboardInterrupt

    monkeypatch.setattr(stream_command._Stream, "_saved", after_saving)
    monkeypatch.setattr(stream_command, "time", SimpleNamespace(sleep=sleep))
    assert command("stream", input=arrive("a.csv", "x\n1\n9\n").parent).summary["rows_used"] == 2


@pytest.mark.slow
@pytest.mark.usefixtures("on_the_driver")
def test_a_glob_reads_loose_and_stamped_files_and_no_work_folders(command, arrive, tmp_path):
    arrive("day=1/a.csv", "x\n0\n")
    arrive("day=1/at 12:30.csv", "x\n2\n")
    arrive("late.csv", "x\n10\n")
    arrive("_temporary/0/b.csv", "x\n999\n")
    done = command("stream", "--once", input=tmp_path / "in/*", features="x")
    assert done.summary["centers"] == [[1], [10]]


def test_mistakes_are_refused_before_anything_is_read(command, arrive, tmp_path):
    file = arrive("a.csv", "x\n1\n")
    assert "not a folder" in command("stream", input=file).refusal
    assert (
        "inside the input" in command("stream", input=file.parent, output=file.parent / "o").refusal
    )
    both = command("stream", input=file.parent, half_life=1, decay_factor=0.5)
    assert "--decay-factor or --half-life, not both" in both.refusal
    assert "no model in" in command("stream", input=file.parent, warm_start=file.parent).refusal
    assert "at least 1" in command("stream", input=file.parent, files_per_batch=0).refusal
    (tmp_path / "out/model/metadata").mkdir(parents=True)
    assert "not a stream's" in command("stream", input=file.parent).refusal


def test_a_file_that_is_still_being_written_is_waited_for(spark, save, tmp_path, monkeypatch):
    path, pieces, clock = save("", "in/a b.csv"), ["", "x\n", "1\n", "", "2\n"], [time.time()]
    writer = arrivals.arrivals(spark, str(path.parent), None).writeStream.format("noop")
    checkpoint = Location(spark, str(tmp_path / "checkpoint"))
    writer.trigger(availableNow=True).start(checkpointLocation=str(checkpoint)).awaitTermination()

    def sleep(seconds):
        clock[0] += seconds
        if pieces:
            path.write_text(path.read_text() + pieces.pop(0))
            os.utime(path, (clock[0], clock[0]))

    monkeypatch.setattr(arrivals, "time", SimpleNamespace(time=lambda: clock[0], sleep=sleep))
    batch = (spark, str(path.parent), checkpoint, 0, arrivals.Progress())
    assert arrivals.arrived(*batch)[0].files == [f"file:{path}"]
    assert path.read_text() == "x\n1\n2\n"
    path.unlink()
    files, progress = arrivals.arrived(*batch)
    assert (files.files, progress) == ([], arrivals.Progress(0, ["a b.csv"]))


@pytest.fixture
def released(tmp_path, arrive):
    """A stream that the first release made from in/0.csv and in/1.csv, as if it had run here."""
    out = shutil.copytree(Path(__file__).parents[2] / "released/folders-1/stream", tmp_path / "out")
    for file in out.glob("checkpoint/sources/0/*"):
        file.write_text(file.read_text().replace("/tmp/example", str(tmp_path)))
    for file in out.glob("model/*/metadata/part-00000"):
        document = json.loads(file.read_text().replace("/tmp/example", str(tmp_path)))
        del document["checksum"]
        arrays = saved._arrays(pq.read_table(file.parents[1] / "data")).values()
        file.write_text(json.dumps(document | {"checksum": saved.digest(document, arrays)}))
    arrive("0.csv", "x\n0\n2\n10\n")
    arrive("1.csv", "x\n4\n12\n")
    return out


def log_a_file(out, number, file):
    """What Spark leaves when it is killed after listing a file, and before planning its batch."""
    entry = {
        "path": file.as_uri(),
        "timestamp": int(file.stat().st_mtime * 1000),
        "batchId": number,
    }
    (out / f"checkpoint/sources/0/{number}").write_text(f"v1\n{json.dumps(entry)}")


@pytest.mark.usefixtures("on_the_driver")
def test_a_released_stream_goes_on_after_a_kill_between_sparks_logs(
    command, released, arrive, tmp_path, monkeypatch
):
    monkeypatch.setattr(stream_folder, "_KEPT", 1)
    (released / "model/version-000000000000/notes.txt").write_text("mine")
    log_a_file(released, 2, arrive("2.csv", "x\n6\n"))
    arrive("3.csv", "x\n14\n")
    summary = command("stream", "--once", input=tmp_path / "in").summary
    assert (summary["rows_used"], summary["centers"]) == (7, [[3], [12]])
    files = [file for file in (released / "model").rglob("[!.]*") if file.is_file()]
    assert sorted(file.name for file in files) == ["notes.txt", "part-00000", "part-00000.parquet"]
    assert not any(str(tmp_path).encode() in file.read_bytes() for file in files)

    (released / "summary.json").write_text('{"mine": 1}')
    assert "another result" in command("stream", "--once", input=tmp_path / "in").refusal


@pytest.mark.usefixtures("on_the_driver")
def test_a_released_stream_that_fell_behind_catches_up(command, released, arrive, tmp_path):
    log_a_file(released, 2, arrive("2.csv", "x\n6\n"))
    offsets = released / "checkpoint/offsets/1"
    offsets.write_text(offsets.read_text().replace('"logOffset":1', '"logOffset":2'))
    arrive("3.csv", "x\n14\n")
    assert command("stream", "--once", input=tmp_path / "in").summary["centers"] == [[3], [12]]


@pytest.mark.parametrize("first", [pytest.param(True, marks=pytest.mark.slow), False])
@pytest.mark.usefixtures("on_the_driver")
def test_a_file_that_is_moved_out_mended_and_put_back_is_read(
    command, request, arrive, tmp_path, first
):
    def stream():
        return command("stream", "--once", input=tmp_path / "in", features="x")

    if not first:
        request.getfixturevalue("released")
    broken = arrive("2.csv", "y\n6\n")
    assert "needs the column x" in stream().refusal
    broken.unlink()
    assert "2.csv is gone" in stream().err
    arrive("2.csv", "x\n6\n")
    assert "Nothing has been learnt from 2.csv" in stream().err
    arrive("3.csv", "x\n14\n")
    done = stream()
    assert done.summary["centers"] == ([[6], [14]] if first else [[3], [12]])
    assert "Nothing has been learnt" not in done.err


@pytest.mark.usefixtures("on_the_driver")
def test_a_batch_with_a_row_unaccounted_for_is_not_saved(
    command, released, arrive, tmp_path, monkeypatch
):
    rows = ModelInput.training_rows
    monkeypatch.setattr(ModelInput, "training_rows", lambda self: rows(self).where("x != 6"))
    arrive("2.csv", "x\n6\n14\n")
    done = command("stream", "--once", input=tmp_path / "in")
    assert (done.status, "read 2 rows, but 1 were learnt" in done.err) == (1, True)
    assert load_model(str(released / "model")).numRows == 5


@pytest.mark.parametrize("url", ["nowhere://ann:hunter5@host/in", "nowhere://hunter5@host/in"])
def test_credentials_in_the_input_are_refused_before_spark_can_save_them(command, url):
    done = command("stream", "--once", input=url)
    assert "would save the credentials" in done.refusal
    assert "hunter5" not in done.err and not done.folder.exists()


@pytest.mark.usefixtures("on_the_driver")
def test_a_warm_start_and_a_restart_keep_the_earlier_options(command, spark, arrive, tmp_path):
    rows = spark.createDataFrame(
        [("a", 0.0, 1.0), ("b", 10.0, 1.0)], "key string, x double, w double"
    )
    options = {"weightCol": "w", "idCol": "key", "handleInvalid": "impute"}
    KMeans(featuresCols=["x"], **options).fit(rows).save(str(tmp_path / "first"))

    def stream(**flags):
        flags |= {"input": tmp_path / "in", "warm_start": tmp_path / "first"}
        return command("stream", "--once", **flags)

    arrive("a.csv", "key,x\nc,4\n")
    assert "the earlier model's --weight-col needs the column w" in stream().refusal
    arrive("a.csv", "key,x,w\nc,4,3\nd,10,1\ne,99,0\nf,7,-1\ng,-5,9\n")
    where = "x is null or x > -5"
    assert sorted(stream(where=where).summary["centers"]) == [[3], [10]]
    arrive("b.csv", "key,x,w\nh,,1\ni,3,1\n")
    assert stream().summary["rows_used"] == 4
    model = load_model(str(tmp_path / "out/model"))
    assert {name: model.getOrDefault(name) for name in options} == options


@pytest.mark.slow
def test_a_table_continues_a_trained_model_and_a_broken_batch_stops_it(
    command, spark, blobs, blobs_csv, tmp_path
):
    trained = command("train", "--no-report", input=blobs_csv, k=3, output=tmp_path / "first")
    rows = spark.createDataFrame(blobs)
    rows.write.option("path", str(tmp_path / "table")).saveAsTable("arriving")
    try:
        options = {"table": "arriving", "warm_start": trained.folder}
        summary = command("stream", "--once", **options).summary
        assert summary["weights"] == [60, 40, 20]
        np.testing.assert_allclose(summary["centers"], trained.summary["centers"])
        rows.withColumn("x", rows.x * float("nan")).write.insertInto("arriving")
        assert "60 of 60 rows" in command("stream", "--once", **options).refusal
        assert command("stream", "--once", max_invalid=1, **options).summary["rows_used"] == 60
    finally:
        spark.sql("drop table arriving")


@pytest.mark.slow
@pytest.mark.usefixtures("on_the_driver", "compacted_log")
def test_a_killed_and_restarted_stream_equals_an_unbroken_one(command, arrive, tmp_path):
    random = np.random.default_rng(0)
    for i in range(4):
        rows = random.normal(size=(200, 2)) + 20 * random.integers(i + 1, size=(200, 1))
        arrive(f"{i}.csv", "x,y\n" + "".join(f"{x},{y}\n" for x, y in rows))
    flags = [f"--input={tmp_path / 'in'}", "--k=4", "--half-life=2", "--files-per-batch=1"]
    out, script = tmp_path / "killed", [sys.executable, Path(__file__).parents[1] / "killed.py"]

    def start(*arguments, output=out):
        line = [*script, *arguments, "stream", f"--output={output}", *flags]
        return subprocess.Popen(line, cwd=tmp_path, start_new_session=True)

    def finish(process):
        try:
            return process.wait(120)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)

    # In the middle of saving batch 1; then just after saving batch 2, which Spark offers again.
    assert finish(start("write_bytes", "version-000000000001 data")) == -signal.SIGKILL
    assert load_model(str(out / "model")).numRows == 200
    assert finish(start("rename", "version-000000000002/metadata")) == -signal.SIGKILL
    assert load_model(str(out / "model")).numRows == 600

    # The last run has no end of its own, and its model is read all the while.
    process, deadline = start("rename", "never"), time.monotonic() + 120
    try:
        while load_model(str(out / "model")).numRows < 800 and time.monotonic() < deadline:
            time.sleep(0.05)
        process.terminate()
    finally:
        assert finish(process) == 0
    restarted = json.loads((out / "summary.json").read_text())

    unbroken = command("stream", "--once", *flags).summary
    assert restarted["rows_used"] == 800 and restarted.keys() == unbroken.keys()
    for key in ("centers", "weights"):
        np.testing.assert_array_equal(restarted[key], unbroken[key])
